package mcpserver

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/connectors"
)

func TestTheSumInACallsArguments(t *testing.T) {
	var schema jsonschema.Schema
	err := json.Unmarshal([]byte(`{"properties": {"amount": {"properties": {"value": {}, "currency_code": {}}}, "total_cents": {}, "price": {},
		"currency": {}, "summary": {}, "payments": {"items": {"properties": {"netAmount": {}}}}}}`), &schema)
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		`{"amount": 2450, "currency": "usd", "summary": "9000"}`:    "2450 {true false USD}",
		`{"amount": "€1.234,56"}`:                                   "1234.56 {true false EUR}",
		`{"amount": {"value": "12.50", "currency_code": "GBP"}}`:    "12.5 {true false GBP}",
		`{"total_cents": 18400}`:                                    "184 {true false }",
		`{"payments": [{"netAmount": 900}, {"netAmount": "-900"}]}`: "1800 {true false }",
		`{"amount": "all of it"}`:                                   "0 {true true }",
		`{"amount": 1e9}`:                                           "0 {true true }",
		`{"price": 5, "total": 1}`:                                  "0 {false false }",
	} {
		parsed, err := connectors.ParseArgs([]byte(args))
		var found amounts
		if sum := found.in("", parsed, &schema); err != nil || fmt.Sprintf("%v %v", sum, found) != want {
			t.Errorf("%s gives %v %v, %v; want %s", args, sum, found, err, want)
		}
	}
}
