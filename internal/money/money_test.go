package money

import (
	"fmt"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"$2,450.00": "2450.00 USD", "1.234,56 €": "1234.56 EUR", "CHF 1'200.–": "1200.00 CHF", "1\u202f234,5\u00a0zł": "1234.50 PLN",
		" 12 ": "12.00", "1234.567": "1234.567", "0.125": "0.125", "1,234,567": "1234567.00", "$1,000": "1000.00 USD", "$.50": "0.50 USD",
		"₹1,23,456.00": "123456.00 INR", "¥1,200": "1200.00 JPY", "R$ 1.500": "1500.00 BRL", "$40 CAD": "40.00 CAD", "40 usd": "40.00 USD",
		"($40.00)": "-40.00 USD", "-$40": "-40.00 USD", "$-40": "-40.00 USD", "40,00-": "-40.00", "+5": "5.00", "1.200,- €": "1200.00 EUR", "99 kr": "99.00",
		"1,234": "two ways", "1.234": "two ways", "1.234 €": "two ways", "$3.499": "two ways", "KWD 1.250": "two ways",
		"12,34,5": "grouped", "1.2.3": "grouped", "31.12.2026": "grouped", strings.Repeat("9", 40): "grouped",
		"": "not a sum", "1e9": "not a sum", "(40": "not a sum", "$1 $2": "not a sum", "40 apples": "currency", "€40 USD": "currency", "$5k": "currency",
	} {
		sum, err := Parse(text)
		if err == nil && sum.String() != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, %v; want %s", text, sum, err, want)
		}
	}
}

func TestFind(t *testing.T) {
	for text, want := range map[string]string{
		"Invoice 7 $40.00":                  "[40.00 USD] true",
		"Invoice 7 $ 40.00":                 "[40.00 USD] true",
		"Invoice 7 EUR 40.00":               "[40.00 EUR] true",
		"Invoice 7 € 40,00":                 "[40.00 EUR] true",
		"Rechnung 7 40,00 €":                "[40.00 EUR] true",
		"40,00 € 12,50 €":                   "[40.00 EUR 12.50 EUR] true",
		"40,00 € 2026-01-05":                "[40.00 EUR] true",
		"Pay $2,450.00, then $5.":           "[2450.00 USD 5.00 USD] true",
		"Total: CHF 1'200.– netto":          "[1200.00 CHF] true",
		"Summe 1 234,56 EUR.":               "[1234.56 EUR] true",
		"$10-$20, or -$5":                   "[10.00 USD 20.00 USD -5.00 USD] true",
		"Send $40 CAD to 12 Elm St":         "[40.00 CAD] true",
		"$40 €35":                           "[40.00 USD 35.00 EUR] true",
		"合計 1,200円です":                       "[1200.00 JPY] true",
		"TOP 10, try 3, INV-100, USD-7, 5%": "[] true",
		"3 European offices, AMATEUR 5":     "[] true",
		"Pay 1.234 € or $5":                 "[5.00 USD] false",
		"Pay 5000 € 3 times":                "[5000.00 EUR 3.00 EUR] true",
		"Wire $5k":                          "[] false",
		"Wire $1.2 million":                 "[] false",
	} {
		if got := fmt.Sprintln(Scan(text)); got != want+"\n" {
			t.Errorf("%q gives %swant %s", text, got, want)
		}
	}
}

func TestASumWithCentsReadsTheSameInEveryStyle(t *testing.T) {
	for seed := range 500 {
		cents := rapid.Int64Range(0, 1e13).Example(seed)
		for _, style := range [][3]string{{",", ".", "$%s"}, {".", ",", "%s €"}, {"\u00a0", ",", "%s EUR"}, {"'", ".", "CHF %s"}, {"", ".", "GBP%s"}} {
			whole := fmt.Sprint(cents / 100)
			for i := len(whole) - 3; i > 0; i -= 3 {
				whole = whole[:i] + style[0] + whole[i:]
			}
			text := fmt.Sprintf(style[2], fmt.Sprintf("%s%s%02d", whole, style[1], cents%100))
			sum, err := Parse(text)
			if found := Find("Bill 7: " + text + ", due 2026-01-05"); err != nil || !sum.Value.Equal(decimal.New(cents, -2)) || fmt.Sprint(found) != fmt.Sprint([]Sum{sum}) {
				t.Fatalf("%q gives %v, %v and %v", text, sum, err, found)
			}
		}
	}
}
