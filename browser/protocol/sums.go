package protocol

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/browser/control"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
)

const maxSumLength = 40

// Sums gives the values that look like sums of money, as they are written: in units or in cents. Zeros are left out.
func (v *Value) Sums() []decimal.Decimal {
	var sums []decimal.Decimal
	v.Leaves(func(path string, leaf *Value) bool {
		sum, ok := leaf.sum()
		if ok && !sum.IsZero() && (NamesSum(path) || currencyOf(leaf.Text) != "") {
			sums = append(sums, sum)
		}
		return true
	})
	return sums
}

// SumsIn gives the same of a form's fields, going by their names or their labels.
func SumsIn(fields []control.Field) []decimal.Decimal {
	form := &Value{Kind: Object}
	for _, field := range fields {
		if NamesSum(field.Label) {
			field.Name = field.Label
		}
		form.add(field.Name, field.Value, String)
	}
	return form.Sums()
}

// sum reads a value as a number. One in JSON has no separators, and may have an exponent.
func (v *Value) sum() (decimal.Decimal, bool) {
	if v.Kind != Scalar {
		return parseSum(v.Text)
	}
	sum, err := decimal.NewFromString(v.Text[:min(len(v.Text), maxSumLength)])
	return sum, err == nil && max(sum.Exponent(), -sum.Exponent()) < maxSumLength
}

// NamesSum reports whether a field's name ends in a word for money, as lines[0][unit_price] and amount.value do and amount_id does not.
func NamesSum(path string) bool {
	for _, word := range slices.Backward(words.Split(path)) {
		if !shapes.AfterMoney[word] {
			return shapes.Money[word]
		}
	}
	return false
}

var (
	currency = lazy.Regexp(`\p{Sc}|\b(USD|EUR|GBP|CHF|JPY|CAD|AUD)\b`)
	// A sum's groups of three have one separator throughout, and its fraction has another.
	sumFormats = []func() *regexp.Regexp{
		lazy.Regexp(`^([1-9]\d{0,2}(?:[,'’ ]\d{3})+)(?:\.(\d+))?$`),
		lazy.Regexp(`^([1-9]\d{0,2}(?:[.'’ ]\d{3})+),(\d+)$`),
		lazy.Regexp(`^([1-9]\d{0,2}(?:\.\d{3}){2,})()$`),
		lazy.Regexp(`^(\d+)(?:[.,](\d+))?$`),
	}
	nonDigit = lazy.Regexp(`\D`)
)

func currencyOf(text string) string { return currency().FindString(text) }

// parseSum reads a number as people in any country write it, with or without its currency.
func parseSum(text string) (decimal.Decimal, bool) {
	if len(text) > maxSumLength || !strings.ContainsAny(text, "0123456789") {
		return decimal.Zero, false
	}
	text = strings.Join(strings.Fields(currency().ReplaceAllString(text, "")), " ")
	text, negative := strings.CutPrefix(text, "-")
	for _, format := range sumFormats {
		if parts := format().FindStringSubmatch(strings.TrimSpace(text)); parts != nil {
			sum, err := decimal.NewFromString(strings.TrimSuffix(nonDigit().ReplaceAllString(parts[1], "")+"."+parts[2], "."))
			if negative {
				sum = sum.Neg()
			}
			return sum, err == nil
		}
	}
	return decimal.Zero, false
}
