package config

import (
	"encoding/json"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"
	"go.yaml.in/yaml/v3"
)

func loadSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	var schema jsonschema.Schema
	data, err := Schema()
	if err == nil {
		err = json.Unmarshal(data, &schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &schema
}

func TestTheSchemaAndTheLoaderAgree(t *testing.T) {
	schema, err := loadSchema(t).Resolve(&jsonschema.ResolveOptions{ValidateDefaults: true})
	if err != nil {
		t.Fatal(err)
	}
	for text, valid := range map[string]bool{
		Starter:            true,
		"sites: a.example": true,
		"sites: [a.example, {site: b.example, assets: c.example, private: true}]":                    true,
		"approvals: {wait: 0, keep: 1d12h, offer_after: 0}":                                          true,
		"connections: {books: {type: quickbooks, client_id: A}}\nrooms: {a: {connections: [books]}}": true,
		"jobs: {a: {steps: [{for_each: rows, steps: [{browser_click: {target: a}}]}]}}":              true,
		"sties: []":                       false,
		"sites: [{assets: [a.example]}]":  false,
		"approvals: {wait: 45}":           false,
		"approvals: {wait: soon}":         false,
		"rooms: {a: {unattended: maybe}}": false,
		"rooms: {a: {listen: x}}":         false,
	} {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			t.Fatal(err)
		}
		_, loadErr := Parse([]byte(text))
		if schemaErr := schema.Validate(value); (schemaErr == nil) != valid || (loadErr == nil) != valid {
			t.Errorf("%q: the schema says %v, the loader %v", text, schemaErr, loadErr)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(Starter))
	f.Add([]byte(`{"sites": [{"site": "a\/"}], "rooms": {"a": {"connections": "b"}}}`))
	f.Add([]byte("rooms: {a: &a {sites: x}, b: {<<: *a}}\njobs: {j: {steps: [{t: {}}], timeout: 1d}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, err := Parse(data); err == nil && mustParse(t, string(c.Source())).Digest() != c.Digest() {
			t.Error("the same text has two digests")
		}
	})
}
