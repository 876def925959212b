// Package money reads sums as people and sites write them. It guesses nothing that could be wrong
// by a factor of a thousand, and converts no currency.
package money

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/shopspring/decimal"

	"belay/internal/lazy"
	"belay/internal/plain"
)

// Sum is an amount of money.
type Sum struct {
	Value    decimal.Decimal
	Currency string // an ISO 4217 code; empty if the text does not name one
}

// String gives the sum as "2450.00 USD".
func (s Sum) String() string {
	return strings.TrimSpace(s.Value.StringFixed(max(2, -s.Value.Exponent())) + " " + s.Currency)
}

// ErrAmbiguous is the cause when a sum can be read in two ways.
var ErrAmbiguous = errors.New("can be read in two ways")

const (
	gap   = `[ \x{a0}\x{202f}\x{2009}]`
	minus = `[-−]`
	// Spaces group digits only in threes, so that the 7 of "Invoice 7 40,00 €" stays out of the sum.
	number    = `(?:\d{1,3}(?:` + gap + `\d{3})+\b(?:[.,]\d+)?|\d+(?:[.,'’]\d+)*|\B[.,]\d\d\b)(?:[.,][-–—]{1,2})?`
	maxDigits = 30
)

var (
	wholeSum = lazy.Regexp(`^(\(|` + minus + `|\+)?` + gap + `*((?i:` + unit + `))?` + gap + `*(` + minus + `)?(` + number + `)` +
		gap + `*((?i:` + unit + `))?(\)|` + minus + `)?$`)
	numbers    = lazy.Regexp(number)
	unitBefore = lazy.Regexp(`(?:\s(` + minus + `))?(` + unit + `)` + gap + `?(` + minus + `)?$`)
	unitAfter  = lazy.Regexp(`^` + gap + `?(` + unit + `)`)
	signBefore = lazy.Regexp(`\s` + minus + `$`)
	digitNext  = lazy.Regexp(`^` + gap + `?` + minus + `?\d`)
	centsNext  = lazy.Regexp(`^` + gap + `\d+[.,]\d`)
	wordNext   = lazy.Regexp(`^\p{Latin}`)
	magnitude  = lazy.Regexp(`^(?i:(?:k|m|mm|bn|b)\b|` + gap + `(?:thousand|million|billion|mio|mrd|lakh|crore))`)
	grouped    = lazy.Regexp(`^(\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})$`)
	toCommas   = strings.NewReplacer(".", ",", "'", ",", "’", ",", " ", ",", "\u00a0", ",", "\u202f", ",", "\u2009", ",")
)

// Parse reads text that is one sum and nothing else, such as "$2,450.00", "1.234,56 €", "(40.00)" or "12".
func Parse(text string) (Sum, error) {
	quoted := fmt.Sprintf("%q", plain.Clip(text, 60))
	parts := wholeSum().FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || (parts[1] == "(") != (parts[6] == ")") {
		return Sum{}, fmt.Errorf("%s is not a sum of money: write one like 1234.50 or $1,234.50", quoted)
	}
	code, ok := currencyOf(parts[2], parts[5])
	if !ok {
		return Sum{}, fmt.Errorf("%s does not name one known currency: use a code such as USD", quoted)
	}
	value, err := readNumber(parts[4], code)
	if err != nil {
		return Sum{}, fmt.Errorf("%s %w", quoted, err)
	}
	if strings.Trim(parts[1], "+")+parts[3]+parts[6] != "" {
		value = value.Neg()
	}
	return Sum{value, code}, nil
}

// Find returns the sums in a text, in order: each number that has a currency beside it.
// It leaves out one that it cannot read for sure.
func Find(text string) []Sum {
	sums, _ := Scan(text)
	return sums
}

// Scan is Find, and also reports whether it read every number that has a currency beside it.
func Scan(text string) (sums []Sum, all bool) {
	const reach = 24 // bytes on either side of a number in which its currency can be
	all = true
	taken := 0
	text = " " + text // a minus counts only after a space
	for _, at := range numbers().FindAllStringIndex(text, -1) {
		before, digits, after := text[max(taken, at[0]-reach):at[0]], text[at[0]:at[1]], text[at[1]:min(len(text), at[1]+reach)]
		lead, negative := unitAtEnd(before)
		trail, length := unitAtStart(digits, after, lead != "")
		if taken = at[1] + length; lead == "" && trail == "" {
			continue
		}
		code, agree := currencyOf(lead, trail)
		if !agree {
			code, _ = currencyOf(lead, "")
			taken = at[1]
		}
		value, err := readNumber(digits, code)
		if err != nil || magnitude().MatchString(after) {
			all = false
			continue
		}
		if negative || lead == "" && signBefore().MatchString(before) {
			value = value.Neg()
		}
		sums = append(sums, Sum{value, code})
	}
	return sums, all
}

func unitAtEnd(before string) (name string, negative bool) {
	parts := unitBefore().FindStringSubmatch(before)
	if parts == nil || !isUnit(parts[2]) || isCode(parts[2]) && parts[3] != "" && strings.HasSuffix(before, parts[2]+parts[3]) {
		return "", false // USD-100 is more likely an id
	}
	return parts[2], parts[1]+parts[3] != ""
}

// unitAtStart returns the currency after a number, and how much text it uses up. One between two
// numbers goes to the one that looks more like a sum, or else to both, so that no sum is missed.
func unitAtStart(digits, after string, hasLead bool) (name string, length int) {
	parts := unitAfter().FindStringSubmatch(after)
	if parts == nil || !isUnit(parts[1]) {
		return "", 0
	}
	switch name, rest := parts[1], after[len(parts[0]):]; {
	case wordNext().MatchString(rest):
	case !digitNext().MatchString(rest):
		return name, len(parts[0])
	case hasLead || leads(name) || strings.TrimLeftFunc(rest, unicode.IsSpace) == rest:
	case strings.ContainsAny(digits, ".,"):
		return name, len(parts[0])
	case !centsNext().MatchString(rest):
		return name, 0
	}
	return "", 0
}

// readNumber takes the last mark for the decimal one, unless it repeats or can only group.
func readNumber(text, code string) (decimal.Decimal, error) {
	whole, fraction := text, ""
	if trimmed := strings.TrimRight(text, "-–—"); trimmed != text { // 1'200.–
		whole = trimmed[:len(trimmed)-1]
	} else if i := strings.LastIndexAny(text, ".,"); i >= 0 && strings.Count(text, text[i:i+1]) == 1 {
		whole, fraction = text[:i], text[i+1:]
		if len(fraction) == 3 && len(whole) <= 3 && whole != "" && whole[0] != '0' {
			if !groupsWith(code, text[i]) {
				return decimal.Zero, fmt.Errorf("%w, as %s%s or as %s and a fraction: write it with two decimals or with no mark", ErrAmbiguous, whole, fraction, whole)
			}
			whole, fraction = text, ""
		}
	}
	whole = toCommas.Replace(whole)
	if len(text) > maxDigits || whole != "" && !grouped().MatchString(whole) {
		return decimal.Zero, errors.New("has its digits grouped in no usual way: write it like 1234.50")
	}
	return decimal.NewFromString(strings.TrimSuffix("0"+strings.ReplaceAll(whole, ",", "")+"."+fraction, "."))
}

// Largest returns the sum of the greatest size, without its sign. It compares values only.
func Largest(sums []Sum) (largest Sum) {
	for i, sum := range sums {
		if i == 0 || sum.Value.Abs().GreaterThan(largest.Value) {
			largest = Sum{sum.Value.Abs(), sum.Currency}
		}
	}
	return largest
}
