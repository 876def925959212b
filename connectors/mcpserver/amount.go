package mcpserver

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/shopspring/decimal"

	"belay/guard"
	"belay/internal/lazy"
	"belay/internal/money"
)

// amountName fits amount, total_amount, grandTotal and amount_cents. A price is not one: it may be that of a single item.
var amountName = lazy.Regexp(`^(?i:amount)|(?:^|[_-])(?i:amount|total|sum)(?:$|[_-]?(?i:cents)$)|[a-z](?:Amount|Total|Sum)(?:Cents)?$`)

// addAmount gives rules the sum in a change's arguments. Only those that the tool declares count,
// so that an agent cannot add a small one for a rule to read.
func (d *definition) addAmount(action *guard.Action, c call) {
	if action.Effect == guard.Reads {
		return
	}
	var found amounts
	if declared := d.schema(); declared != nil {
		action.Amount = found.in("", c.Arguments, declared.Schema())
	}
	action.AmountUnknown = found.unreadable || !found.any && (action.Effect == guard.MovesMoney || c.lapsed)
	if found.any {
		action.Currency = found.currency
	}
	if action.Effect == guard.MovesMoney {
		action.Same = asJSON([]any{action.Account, c.Tool, c.Arguments})
	}
}

// amounts is what a walk through arguments has met.
type amounts struct {
	any, unreadable bool
	currency        string
}

// in returns the largest sum in a value. The items of a list add up, as the payments of a batch do.
func (a *amounts) in(name string, value any, schema *jsonschema.Schema) (sum decimal.Decimal) {
	if schema == nil {
		return sum
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			inner := key
			if key == "value" { // as in amount: {value, currency}
				inner = name
			}
			sum = decimal.Max(sum, a.in(inner, value[key], schema.Properties[key]))
		}
	case []any:
		for _, item := range value {
			sum = sum.Add(a.in(name, item, schema.Items))
		}
	case string, json.Number:
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "currency") {
			a.currency = strings.ToUpper(fmt.Sprint(value))
		} else if amountName().MatchString(name) {
			read, err := money.Parse(fmt.Sprint(value))
			a.any, a.unreadable, a.currency = true, a.unreadable || err != nil, cmp.Or(a.currency, read.Currency)
			if sum = read.Value.Abs(); strings.HasSuffix(lower, "cents") {
				sum = sum.Shift(-2)
			}
		}
	}
	return sum
}
