package credentials

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func imported(t *testing.T, v *Vault, export string) string {
	t.Helper()
	report, err := v.Import(t.Context(), nil, strings.NewReader(export))
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, added := range report.Added {
		s := must(v.SignIn(t.Context(), added.Name))
		lines = append(lines, fmt.Sprintf("%s %s <%s> %v %v %.28s", s.Name, s.Username, s.Password.Reveal(), added.Destinations, s.HasTOTP, added.Note))
	}
	for _, left := range report.LeftOut {
		lines = append(lines, fmt.Sprintf("%d %s: %.26s", left.Line, left.Title, left.Reason))
	}
	return strings.Join(lines, "|")
}

func TestImportReadsExportsHoweverSaved(t *testing.T) {
	for file, want := range map[string]string{
		"chrome": "bank.example kim <p@ss, wörd&9> [https://www.bank.example] false |" +
			"bank.example-2 lee <second-password> [https://www.bank.example] false |" +
			"5 : it has no web address for |6 shop.example: it has no password",
		"bitwarden": `cafe-portal kim@work.example <say "hi" twice> [https://portal.example https://sso.portal.example] true |` +
			"games kim <games-password> [https://games.example] false saved without one-time codes|" +
			"3 Door code: it is not a sign-in but a ",
		"1password": "vendor kim <vendor-password> [https://vendor.example] true |" +
			`3 Old vendor: it is archived|4 Vendor again: "vendor" has the same site`,
	} {
		clean := string(must(os.ReadFile("testdata/" + file + ".csv")))
		for form, export := range map[string]string{
			"clean":      clean,
			"windows":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
			"utf-16":     must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
			"empty rows": clean + "\n,,,,\n\n",
		} {
			if got := imported(t, open(t), export); got != want {
				t.Errorf("%s, %s:\n got %s\nwant %s", file, form, got, want)
			}
		}
	}
}

func TestImportNamesWhatIsWrong(t *testing.T) {
	v := open(t)
	for _, c := range [][2]string{
		{"url, username, password\rz.example, kim, \"padded, row\"\r", "z.example kim <padded, row> [https://z.example] false "},
		{"sep=;\nURL; User name ;Password\na.example;kim; spaced, out \n", "a.example kim < spaced, out > [https://a.example] false "},
		{"url,username,password\na.example,kim,\" spaced, out \"\n", "2 : it is already saved as \"a."},
		{"url,username,password\nb.example,kim,split,password\n", "2 : it has more cells than the"},
		{"url,username,password\nb.example,kim,w\xf6rd-one\n", "2 : it is not UTF-8 text; save"},
		{"url,username,password\nb.example,kim,pa\"ss\nc.example,kim,fine-7\n", "c.example kim <fine-7> [https://c.example] false |2 : a quotation mark is out of"},
		{"url,password\n\"https://d.example/?to=a,evil.example\",fine-7\n", "d.example  <fine-7> [https://d.example] false "},
		{"url;username;password\ne.example;kim;#NAME?\nf.example;1,23457E+15;fine\n", "2 : a spreadsheet took its use|3 : a spreadsheet"},
		{"a.example,kim,no-header\n", "no row names a password column"},
		{strings.Repeat("x", MaxExport+1), "the file is over 10 MB"},
	} {
		if got := imported(t, v, c[0]); !strings.HasPrefix(got, c[1]) {
			t.Errorf("%.60q:\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}
