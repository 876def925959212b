package money

import (
	"slices"
	"strings"

	"golang.org/x/text/currency"
)

// unit matches whatever could name a currency: a sign with its country's letters, or a short word.
const unit = `(?:\b[A-Z]{1,3})?\p{Sc}|\p{Latin}+\.?|[円元]`

// signs gives each sign or word its usual currency, or none where several share it about equally.
var signs = map[string]string{
	"$": "USD", "US$": "USD", "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD", "S$": "SGD",
	"MX$": "MXN", "R$": "BRL", "NT$": "TWD", "€": "EUR", "£": "GBP", "¥": "JPY", "￥": "JPY", "円": "JPY", "CN¥": "CNY", "元": "CNY",
	"₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₫": "VND", "₴": "UAH", "₦": "NGN", "₱": "PHP", "฿": "THB",
	"zł": "PLN", "Kč": "CZK", "Ft": "HUF", "Fr.": "CHF", "Rp": "IDR", "RM": "MYR", "Rs": "", "kr": "", "Kr": "",
	"dollars": "USD", "euros": "EUR", "euro": "EUR", "Euro": "EUR",
}

// alsoWords are the codes that a text in capitals more often means as words: "ALL 12", "TOP 10".
var alsoWords = []string{"ALL", "TOP", "CUP", "PHP", "SOS", "GEL", "MOP", "BOB", "XXX", "XTS"}

var (
	dollars       = []string{"USD", "CAD", "AUD", "NZD", "HKD", "SGD", "MXN", "TWD"}
	groupByComma  = slices.Concat(dollars, []string{"GBP", "INR", "CNY", "ILS", "NGN", "PHP", "THB", "MYR"})
	groupByPeriod = []string{"BRL", "TRY", "DKK", "ARS", "COP"}
)

func isCode(name string) bool {
	_, err := currency.ParseISO(name)
	return err == nil
}

// isUnit reports whether a word in running text names a currency.
func isUnit(name string) bool {
	_, known := lookUp(name)
	name = strings.TrimSuffix(name, ".")
	return known && (!isCode(name) || name == strings.ToUpper(name) && !slices.Contains(alsoWords, name))
}

func lookUp(name string) (code string, known bool) {
	bare := strings.TrimSuffix(name, ".")
	for _, spelling := range []string{name, bare} {
		if code, known = signs[spelling]; known {
			return code, true
		}
	}
	if bare = strings.TrimSuffix(bare, "$"); isCode(bare) {
		return strings.ToUpper(bare), true
	}
	return "", name == ""
}

// currencyOf reads the names on both sides of a number. A code says which dollar, yen or crown a sign means.
func currencyOf(before, after string) (code string, ok bool) {
	first, firstKnown := lookUp(before)
	second, secondKnown := lookUp(after)
	switch {
	case !firstKnown || !secondKnown:
		return "", false
	case second == "":
		return first, true
	}
	return second, first == "" || first == second || (before == "$" || before == "¥") && isCode(strings.TrimSuffix(after, "."))
}

// leads reports whether a name is usually written before its number.
func leads(name string) bool { return strings.ContainsAny(name, "$£¥₹") || name == "CHF" }

// groupsWith reports whether a lone mark before three digits surely groups thousands in a currency.
func groupsWith(code string, mark byte) bool {
	unit, err := currency.ParseISO(code)
	if err != nil {
		return false
	}
	switch decimals, _ := currency.Standard.Rounding(unit); {
	case decimals == 0:
		return true
	case mark == ',':
		return slices.Contains(groupByComma, code)
	default:
		return slices.Contains(groupByPeriod, code)
	}
}
