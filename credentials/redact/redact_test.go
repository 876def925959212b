package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"
)

const password = `p@ss wörd&9-Zq`

func TestReplace(t *testing.T) {
	m := New(password, `a"b\c/<d>`, "over-lap", "lap-over", "two  spaces ", "key😀face€", "abc", "+plus+")
	for text, want := range map[string]string{
		"nothing here, abc":                                 "nothing here, abc",
		"is p@ss wörd&9-Zq.":                                "is #.",
		"p@ss wörd&9-Z":                                     "p@ss wörd&9-Z",
		"p=p%40ss+w%C3%B6rd%269-Zq&x":                       "p=#&x",
		"p@ss%20w%c3%b6rd&9-Zq":                             "#",
		"p%40ss+w%F6rd%269-Zq":                              "#",
		"p%2540ss%2Bw%25C3%25B6rd%25269-Zq":                 "#",
		`p@ss w\u00f6rd\u00269-Zq`:                          "#",
		`p@ss w\xf6rd&9-Zq`:                                 "#",
		"p&#64;ss w&ouml;rd&amp;9&#x2D;Zq":                  "#",
		"p@ss&nbsp;wörd&amp;amp;9-Zq":                       "#",
		"p@ss\n   wörd&9-Zq":                                "#",
		"p@ss wÃ¶rd&9-Zq":                                   "#",
		"P@SS WÖRD&9-ZQ":                                    "#",
		"name: p@ss wörd…":                                  "name: #…",
		"p@ss…":                                             "p@ss…",
		`a\&quot;b\\c\/&lt;d&gt;`:                           "#",
		`a\\\"b\\\\c/\\u003cd\\u003e`:                       "#",
		"a_b_c__d_.pdf":                                     "#.pdf",
		"over-lap-over and over-lap":                        "# and #",
		"[two spaces]":                                      "[#]",
		`key\ud83d\ude00face\u20ac`:                         "#",
		"key%26%23128512%3Bface%80":                         "#",
		"x+plus+ %2Bplus%2B":                                "x# #",
		"Basic a2ltOnBAc3Mgd8O2cmQmOS1acQ==":                "Basic a2ltO#",
		"a2ltOnBAc3Mgd8\r\nO2cmQmOS1acQ==":                  "a2ltO#",
		"p@sswörd&9-Zq":                                     "#",
		"x=704073732077c3b6726426392d5a71":                  "x=#",
		"Y0VCemN5QjN3N1p5WkNZNUxWcHg=":                      "#",
		"cEBzcyB39nJkJjktWnE=":                              "#",
		strings.Repeat(`\`, 64) + strings.Repeat("%25", 64): strings.Repeat(`\`, 64) + strings.Repeat("%25", 64),
	} {
		if got := m.Replace(text); got != strings.ReplaceAll(want, "#", Mask) {
			t.Errorf("Replace(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestReplaceJSONStaysValid(t *testing.T) {
	m := New("name", "401723", `q"uote`)
	got := m.ReplaceJSON([]byte(`{"a": ["x\name", 401723, 12.50, "q\"uote", "{\"p\":\"q\\\"uote\"}"], "name": null}`))
	want := `{"a": ["x\name", "#", 12.50, "#", "{\"p\":\"#\"}"], "#": null}`
	if string(got) != strings.ReplaceAll(want, "#", Mask) {
		t.Errorf("got %s", got)
	}
}

// escapers each encode a character in the ways of one family of encoders.
var escapers = []func(r rune) []string{
	func(r rune) []string {
		return []string{url.QueryEscape(string(r)), url.PathEscape(string(r))}
	},
	func(r rune) []string {
		quoted, _ := json.Marshal(string(r))
		var units []byte
		for _, unit := range utf16.Encode([]rune{r}) {
			units = fmt.Appendf(units, `\u%04x`, unit)
		}
		return []string{string(quoted[1 : len(quoted)-1]), string(units)}
	},
	func(r rune) []string {
		return []string{html.EscapeString(string(r)), fmt.Sprintf("&#%d;", r), fmt.Sprintf("&#x%X;", r)}
	},
}

func secrets() *rapid.Generator[string] {
	return rapid.StringOfN(rapid.RuneFrom([]rune(`abnuxZ0245 %&\"'+/<;#=ö€😀`)), 6, 20, -1).
		Filter(func(s string) bool { return Findable(s) && strings.TrimSpace(s) == s })
}

func TestAnyMixOfEscapesIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := secrets().Draw(t, "secret")
		text := secret
		for range rapid.IntRange(0, 2).Draw(t, "layers") {
			escape := escapers[rapid.IntRange(0, len(escapers)-1).Draw(t, "family")]
			var next strings.Builder
			for _, r := range text {
				ways := []string{string(r)}
				if r > 127 || !isAlphanumeric(byte(r)) {
					ways = append(ways, escape(r)...)
				}
				next.WriteString(rapid.SampledFrom(ways).Draw(t, "way"))
			}
			text = next.String()
		}
		before := rapid.SampledFrom([]string{"(", "(%", `(\`, "(&", "(%4"}).Draw(t, "before")
		got := New(secret).Replace(before + text + ")")
		if !strings.HasSuffix(got, Mask+")") || !strings.HasPrefix(before, strings.Split(got, Mask)[0]) {
			t.Fatalf("%q in %q gave %q", secret, text, got)
		}
	})
}

func TestBase64IsFoundAtAnyAlignment(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := secrets().Draw(t, "secret")
		around := rapid.StringN(0, 5, -1)
		encoding := rapid.SampledFrom([]*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding}).Draw(t, "encoding")
		text := encoding.EncodeToString([]byte(around.Draw(t, "before") + secret + around.Draw(t, "after")))
		if m := New(secret); !m.Contains(text) || !m.Contains(url.QueryEscape(text)) || m.Contains(m.Replace(text)) {
			t.Fatalf("%q in %q", secret, text)
		}
	})
}

func randomSecrets(count int) []string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789!@#$%&*+-"
	random := rand.New(rand.NewPCG(1, 2))
	all := make([]string, count)
	for i := range all {
		for range 10 + random.IntN(14) {
			all[i] += string(alphabet[random.IntN(len(alphabet))])
		}
	}
	return all
}

// BenchmarkThousandSecrets reports the time with 1,000 secrets over the time with one.
func BenchmarkThousandSecrets(b *testing.B) {
	all := randomSecrets(1000)
	one, thousand := New(all[0]), New(all...)
	for name, line := range map[string]string{
		"snapshot": "    - row \"Invoice %d from Elm & Cedar, due 3 March\" [ref=e%[1]d]\n      - link \"Open\" /bills?id=%[1]d&sort=due\n",
		"escaped":  `{\"id\":%d,\"url\":\"https:\/\/vendor.example\/a%%20b?q=caf%%C3%%A9+%[1]d\",\"html\":\"&lt;b&gt;\"}`,
	} {
		var page strings.Builder
		for i := 0; page.Len() < 10_000; i++ {
			fmt.Fprintf(&page, line, i*7919)
		}
		text := page.String() + all[0]
		b.Run(name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, m := range []*Matcher{one, thousand} {
					start := time.Now()
					m.Replace(text)
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "x-one-secret")
			b.ReportMetric(float64(took[1].Microseconds())/float64(b.N), "µs/10KB")
		})
	}
}

func BenchmarkNewThousand(b *testing.B) {
	all := randomSecrets(1000)
	for b.Loop() {
		New(all...)
	}
}

func BenchmarkOnlyEscapes(b *testing.B) {
	m := New(randomSecrets(1000)...)
	for name, unit := range map[string]string{"backslash": `\`, "plus": "+", "percent": "%25", "entity": "&amp;", "newline": `\n`} {
		text := "abc" + strings.Repeat(unit, 100_000/len(unit))
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				m.Contains(text)
			}
		})
	}
}
