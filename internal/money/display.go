package money

import (
	"strings"

	"github.com/dustin/go-humanize"
)

// Display gives the sum as a person reads it, such as "$2,450.00" or "2,450.00 CHF".
func (s Sum) Display() string {
	_, fraction, _ := strings.Cut(Sum{Value: s.Value}.String(), ".")
	digits, sign := humanize.BigComma(s.Value.Abs().BigInt())+"."+fraction, ""
	if s.Value.IsNegative() {
		sign = "-"
	}
	if symbol, known := map[string]string{"USD": "$", "EUR": "€", "GBP": "£"}[s.Currency]; known {
		return sign + symbol + digits
	}
	return strings.TrimSpace(sign + digits + " " + s.Currency)
}
