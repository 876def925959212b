package redact

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// distinctive is the length from which a secret in another letter case, or cut short, is still
// unlikely to be an ordinary word.
const distinctive = 8

// A pattern is one way to write a secret, with each run of white space as one space.
type pattern struct {
	text string
	// Base64 shares its first and last characters between the secret and its neighbours.
	sharesFirst, sharesLast bool
	doubt                   Doubt
}

var (
	jsonEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	// uriComponent turns QueryEscape's output into that of JavaScript's encodeURIComponent.
	uriComponent = strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
	urlAlphabet  = strings.NewReplacer("+", "-", "/", "_")
)

func patternsOf(secret string, doubt Doubt) []pattern {
	if !Weak(secret) {
		doubt = Anywhere
	}
	var patterns []pattern
	add := func(p pattern) {
		p.text = collapse(p.text)
		if Findable(p.text) {
			patterns = append(patterns, p)
		}
	}
	for _, text := range spellings(secret) {
		add(pattern{text: text, doubt: doubt})
	}
	digits := hex.EncodeToString([]byte(secret))
	add(pattern{text: digits, doubt: doubt})
	add(pattern{text: strings.ToUpper(digits), doubt: doubt})
	if doubt == Labelled {
		return patterns // a few characters of base64 are in many an id
	}
	form, once := url.QueryEscape(secret), base64At(secret, 0).text
	for _, inner := range distinct(secret, legacy(secret), jsonEscaper.Replace(secret), form, uriComponent.Replace(form), once, base64At(legacy(secret), 0).text) {
		for offset := range 3 {
			p := base64At(inner, offset)
			add(p)
			p.text = urlAlphabet.Replace(p.text)
			add(p)
		}
	}
	return patterns
}

// spellings are what a page or server may make of a secret without escaping it.
func spellings(secret string) []string {
	words := strings.Fields(secret)
	misread, _ := charmap.Windows1252.NewDecoder().String(secret) // every byte decodes
	all := []string{
		secret, strings.Join(words, " "), strings.Join(words, "\u00a0"),
		legacy(secret), misread, fileName(secret), norm.NFC.String(secret), norm.NFD.String(secret),
	}
	if utf8.RuneCountInString(secret) > distinctive {
		all = append(all, strings.ToUpper(secret), strings.ToLower(secret), strings.Join(words, ""))
	}
	return distinct(all...)
}

// fileName is the secret as Chromium writes it in a download's name.
func fileName(secret string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(`"*/:<>?\|~`, r) {
			return '_'
		}
		return r
	}, strings.Trim(secret, ". "))
}

// legacy is the secret as a form sends it from a page that declares no character set, and as
// btoa and escape read it. Characters outside that set stay, to match the entities sent for them.
func legacy(secret string) string {
	var out []byte
	for _, r := range secret {
		if b, ok := charmap.Windows1252.EncodeRune(r); ok {
			out = append(out, b)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return string(out)
}

// base64At returns the characters that depend on text alone when offset bytes come before it.
func base64At(text string, offset int) pattern {
	data := append(make([]byte, offset), text...)
	encoded := base64.RawStdEncoding.EncodeToString(data)
	return pattern{
		text:        encoded[(offset*8+5)/6 : len(data)*8/6],
		sharesFirst: offset != 0,
		sharesLast:  len(data)%3 != 0,
	}
}

func collapse(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r < utf8.RuneSelf && classes[r] == space })
	return strings.Join(words, " ")
}

func distinct(texts ...string) []string {
	slices.Sort(texts)
	return slices.Compact(texts)
}
