package quickbooks

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"belay/internal/lazy"
)

const maxWholeDigits = 11

// money is an amount in a currency. It is text in JSON, so that nothing reads it as a float.
type money struct {
	amount   decimal.Decimal
	currency string
}

func (m money) MarshalText() ([]byte, error) { return []byte(m.digits()), nil }
func (m money) String() string               { return m.digits() + " " + m.currency }

func (m money) digits() string {
	places := decimals(m.currency)
	if !m.amount.Equal(m.amount.Round(places)) { // never hide part of what QuickBooks holds
		return m.amount.String()
	}
	return m.amount.StringFixed(places)
}

// decimals is how many places the currency has in QuickBooks, which keeps no more than two.
func decimals(code string) int32 {
	if slices.Contains([]string{"CLP", "ISK", "JPY", "KRW", "VND"}, code) {
		return 0
	}
	return 2
}

var (
	markedAmount    = lazy.Regexp(`^([\pL\p{Sc}]*) ?([\d.,' ]*\d) ?([\pL\p{Sc}]*)$`)
	ambiguousNumber = lazy.Regexp(`^[1-9]\d{0,2}[.,]\d{3}$`)
	wholeNumber     = lazy.Regexp(`^(\d*|[1-9]\d{0,2}((,\d{3})+|(\.\d{3})+|( \d{3})+|('\d{3})+)|[1-9]\d?(,\d\d)+,\d{3})$`)
)

// parseAmount reads an amount as invoices write it, such as "$1,240.50" or "1.240,50 EUR". It
// refuses one that can be read in two ways.
func parseAmount(text, code string) (money, error) {
	parts := markedAmount().FindStringSubmatch(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "’", "'"))
	if parts == nil {
		return money{}, fmt.Errorf("%.40q is not an amount above zero: write it like 1240.50", text)
	}
	for _, mark := range []string{parts[1], parts[3]} {
		if mark != "" && !marks(code, mark) {
			return money{}, fmt.Errorf("the amount %.40q is not marked as %s, which this record is in: give it in %[2]s, like 1240.50", text, code)
		}
	}
	plain, err := plainNumber(parts[2])
	if err != nil {
		return money{}, fmt.Errorf("the amount %.40q %w", text, err)
	}
	amount, err := decimal.NewFromString(plain)
	switch {
	case err != nil || !amount.IsPositive():
		return money{}, fmt.Errorf("the amount %.40q must be above zero", text)
	case !amount.Equal(amount.Round(decimals(code))):
		return money{}, fmt.Errorf("the amount %.40q has a fraction that %s does not have", text, code)
	}
	return money{amount, code}, nil
}

// parseSignedAmount also reads a negative one: -5.00, $-5.00 or (5.00).
func parseSignedAmount(text, code string) (money, error) {
	text = strings.TrimSpace(strings.ReplaceAll(text, "−", "-"))
	unsigned := text
	if before, after, found := strings.Cut(text, "-"); found && !strings.ContainsAny(before, "0123456789") {
		unsigned = before + after
	} else if strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		unsigned = text[1 : len(text)-1]
	}
	m, err := parseAmount(unsigned, code)
	if unsigned != text {
		m.amount = m.amount.Neg()
	}
	return m, err
}

// plainNumber removes a number's grouping and gives it a decimal point.
func plainNumber(number string) (string, error) {
	if ambiguousNumber().MatchString(number) {
		return "", fmt.Errorf("is ambiguous, since its %q may group thousands or start a fraction: write it with no grouping and two decimals", number[len(number)-4:][:1])
	}
	whole, cents := number, "0"
	if at := strings.LastIndexAny(number, ".,"); at >= 0 && strings.Count(number, number[at:at+1]) == 1 {
		whole, cents = number[:at], number[at+1:]
	}
	digits := strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return r
		}
		return -1
	}, whole)
	switch {
	case !wholeNumber().MatchString(whole) || !isID(cents):
		return "", errors.New("has separators in the wrong places: write it like 1240.50")
	case len(cents) > 2:
		return "", errors.New("has more than two decimals: round it to the cent")
	case len(digits) > maxWholeDigits:
		return "", fmt.Errorf("has more than %d digits", maxWholeDigits)
	}
	return "0" + digits + "." + cents, nil
}

// marks reports whether mark is the currency's code or one of its signs, such as $, US$ or USD.
func marks(code, mark string) bool {
	unit, err := currency.ParseISO(code)
	if err != nil {
		return strings.EqualFold(mark, code)
	}
	printer := message.NewPrinter(language.English)
	narrow := printer.Sprint(currency.NarrowSymbol(unit))
	signs := []string{code, narrow, printer.Sprint(currency.Symbol(unit)), code[:2] + narrow, code + narrow}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.EqualFold(sign, mark) })
}

var dateLayouts = []string{"2006 1 2", "1 2 2006", "2 1 2006", "Jan 2 2006", "January 2 2006", "2 Jan 2006", "2 January 2006"}

// parseDate returns a date as YYYY-MM-DD. It refuses one that can be read in two ways.
func parseDate(arg, text string) (string, error) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("-/.,", r) })
	if len(words) == 4 && isWeekday(words[0]) {
		words = words[1:]
	}
	for i, word := range words {
		if day := strings.TrimRight(word, "stndrh"); isID(day) { // 1st, 22nd
			words[i] = day
		} else if word == "sept" {
			words[i] = "sep"
		}
	}
	var readings []string
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, strings.Join(words, " ")); err == nil && date.Year() >= 1900 && date.Year() < 2200 {
			readings = append(readings, date.Format(time.DateOnly))
		}
	}
	switch readings = slices.Compact(readings); len(readings) {
	case 0:
		return "", fmt.Errorf("%s %.40q is not a date with a four-digit year and no time: write it as YYYY-MM-DD", arg, text)
	case 1:
		return readings[0], nil
	}
	return "", fmt.Errorf("%s %q is ambiguous: write %s", arg, text, strings.Join(readings, " or "))
}

func isWeekday(word string) bool {
	for day := range time.Saturday + 1 {
		if len(word) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), word) {
			return true
		}
	}
	return false
}

func shiftDate(date string, days int) string {
	parsed, _ := time.Parse(time.DateOnly, date) // it came from parseDate
	return parsed.AddDate(0, 0, days).Format(time.DateOnly)
}

func isID(text string) bool {
	_, err := strconv.ParseUint(text, 10, 64)
	return err == nil
}

// checkText refuses text that QuickBooks would refuse, or that could pass for belay's own mark.
func checkText(arg, text string, most int) error {
	switch {
	case utf8.RuneCountInString(text) > most:
		return fmt.Errorf("%s is longer than the %d characters that fit: shorten it", arg, most)
	case strings.Contains(text, markStart):
		return fmt.Errorf("%s holds %q, which belay adds itself: leave that part out", arg, markStart+"…]")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }):
		return fmt.Errorf("%s holds a control character: remove it", arg)
	}
	return nil
}
