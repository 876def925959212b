package connectors

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/internal/exactjson"
)

func schemaOf[A any]() *jsonschema.Schema {
	schema, err := jsonschema.For[A](nil)
	if err != nil {
		panic(err) // a fault in the Go type, which any test of the tool finds
	}
	refine(schema, reflect.TypeFor[A]())
	return schema
}

// refine adds the enum tags, and gives each value one type: some clients refuse a list of them.
func refine(schema *jsonschema.Schema, goType reflect.Type) {
	if len(schema.Types) > 0 {
		schema.Type, schema.Types = schema.Types[len(schema.Types)-1], nil
	}
	switch goType.Kind() {
	case reflect.Pointer:
		refine(schema, goType.Elem())
	case reflect.Slice:
		if schema.Items != nil {
			refine(schema.Items, goType.Elem())
		}
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(goType) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			property := schema.Properties[name]
			if property == nil {
				continue
			}
			refine(property, field.Type)
			for value := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
				property.Enum = append(property.Enum, value)
			}
		}
	default:
	}
}

// ParseArgs reads a call's arguments, with their numbers as written. None at all are an empty object.
func ParseArgs(raw json.RawMessage) (map[string]any, error) {
	object := map[string]any{}
	if trimmed := bytes.TrimSpace(raw); len(trimmed) == 0 || string(trimmed) == "null" {
		return object, nil
	}
	if exactjson.Unmarshal(raw, &object) != nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	return object, nil
}

// decodeArgs is stricter than encoding/json, which ignores unknown names and their letter case.
// Its errors name the argument and never quote its value, which may be a secret.
func decodeArgs(schema *jsonschema.Schema, raw json.RawMessage, into any) error {
	object, err := ParseArgs(raw)
	if err != nil {
		return err
	}
	if err := checkObject(schema, object, ""); err != nil {
		return err
	}
	// Decoding what was checked, not raw, leaves no room for a name that is given twice.
	checked, err := json.Marshal(object)
	if err != nil {
		return err
	}
	err = json.Unmarshal(checked, into)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("argument %q has the wrong type or is out of range", mismatch.Field)
	}
	return err
}

func checkObject(schema *jsonschema.Schema, object map[string]any, prefix string) error {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		property := schema.Properties[name]
		if property == nil {
			if property = schema.AdditionalProperties; property != nil && property.Not != nil {
				return fmt.Errorf("unknown argument %.60q%s", prefix+name, choices(name, schema.PropertyOrder))
			}
		}
		if property == nil || object[name] == nil { // models often write null for what they leave out
			continue
		}
		object[name] = asText(property, object[name])
		if err := checkValue(property, object[name], prefix+name); err != nil {
			return err
		}
	}
	for _, name := range schema.Required {
		if object[name] == nil {
			return fmt.Errorf("argument %q is missing: give %s", prefix+name, wanted(schema.Properties[name]))
		}
	}
	return nil
}

// asText takes a number, digit for digit, where text is wanted: models leave the quotes off ids and amounts.
func asText(schema *jsonschema.Schema, value any) any {
	if number, ok := value.(json.Number); ok && schema.Type == "string" {
		return number.String()
	}
	return value
}

func checkValue(schema *jsonschema.Schema, value any, path string) error {
	var fits bool
	switch value := value.(type) {
	case string:
		fits = schema.Type == "string" && (schema.Enum == nil || slices.Contains(schema.Enum, any(value)))
	case bool:
		fits = schema.Type == "boolean"
	case json.Number:
		_, err := value.Int64()
		fits = schema.Type == "number" || schema.Type == "integer" && err == nil
	case map[string]any:
		if schema.Type == "object" {
			return checkObject(schema, value, path+".")
		}
	case []any:
		if schema.Type == "array" {
			return checkItems(schema.Items, value, path)
		}
	}
	if !fits && schema.Type != "" {
		return fmt.Errorf("argument %q must be %s", path, wanted(schema))
	}
	return nil
}

func checkItems(schema *jsonschema.Schema, items []any, path string) error {
	for i, item := range items {
		items[i] = asText(schema, item)
		if err := checkValue(schema, items[i], fmt.Sprintf("%s[%d]", path, i)); err != nil {
			return err
		}
	}
	return nil
}

var typeWords = map[string]string{
	"": "a value", "string": "text in quotes", "boolean": "true or false", "integer": "a whole number",
	"number": "a number", "array": "a list", "object": "an object",
}

func wanted(schema *jsonschema.Schema) string {
	words := typeWords[schema.Type]
	if schema.Enum != nil {
		words = "one of " + strings.Trim(fmt.Sprintf("%q", schema.Enum), "[]")
	}
	if schema.Description != "" {
		words += " (" + strings.TrimSuffix(schema.Description, ".") + ")"
	}
	return words
}
