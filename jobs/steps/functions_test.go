package steps

import (
	"strings"
	"testing"
)

func TestValuesAreReadOrRefusedButNeverGuessed(t *testing.T) {
	functions := map[string]func(string, string) (string, error){"amount": amount, "date": date, "find": find}
	for _, c := range [][4]string{
		{"amount", "$1,240.50", "", "1240.50"}, {"amount", "1.240,5 €", "", "1240.50"}, {"amount", "(40)", "", "-40.00"},
		{"amount", "1,240", "", "!two ways"}, {"amount", "1,240", ".", "1240.00"}, {"amount", "1,245", ",", "1.245"}, {"amount", "soon", "", "!not a sum"},
		{"date", "2027-03-01T09:30:00Z", "", "2027-03-01"}, {"date", "20270301", "", "2027-03-01"}, {"date", "Mon, March 1st, 2027", "", "2027-03-01"},
		{"date", "1 de marzo de 2027", "", "2027-03-01"}, {"date", "31.01.2027 14:00", "", "2027-01-31"}, {"date", "1/31/2027", "", "2027-01-31"},
		{"date", "01/03/2027", "", "!2027-03-01 or 2027-01-03"}, {"date", "01/03/27", "dmy", "2027-03-01"}, {"date", "01-Mar-27", "", "!or"},
		{"date", "30 Feb 2027", "", "!not a date"}, {"date", "March 2027", "", "!not a date"}, {"date", "1/31/2027", "DMY", "!not a date"},
		{"find", "Total | $9\nTotal | $9", `Total \| (.+)`, "$9"}, {"find", "No. 12", `\d+`, "12"},
		{"find", "Subtotal 8 total 9", `total (\d)`, `!both "8" and "9"`}, {"find", "Sum 9", "Total", "!nothing matches"},
	} {
		got, err := functions[c[0]](c[1], c[2])
		if problem, refused := strings.CutPrefix(c[3], "!"); refused && (err == nil || !strings.Contains(err.Error(), problem)) || !refused && (err != nil || got != c[3]) {
			t.Errorf("%s(%q, %q) = %q, %v; want %s", c[0], c[1], c[2], got, err, c[3])
		}
	}
}
