package plain

import (
	"fmt"
	"strings"
	"sync"
	"unicode"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// Host returns a host name in a form that cannot pass for another. A name with letters beyond
// a to z is given in Punycode, followed by how it is drawn: xn--pple-43d.com (drawn as “аpple.com”).
func Host(host string) string {
	ascii, drawn := forms(host)
	if ascii == drawn {
		return Line(ascii)
	}
	return Line(fmt.Sprintf("%s (drawn as “%s”)", ascii, drawn))
}

// Imitates reports whether host is not known but could be misread as it:
// "paypa1.com", "pаypal.com" with a Cyrillic letter, or "paypal.com.other.example".
func Imitates(host, known string) bool {
	_, host = forms(host)
	_, known = forms(known)
	if within(host, known) {
		return false
	}
	seen, wanted := skeleton(host), skeleton(known)
	return within(seen, wanted) || strings.Contains(known, ".") && strings.Contains("."+seen, "."+wanted+".")
}

func within(host, domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) }

// forms returns a name in Punycode and in Unicode. A label that does not convert is kept as it is.
func forms(host string) (ascii, drawn string) {
	ascii, _ = idna.Punycode.ToASCII(strings.ToLower(host))
	drawn, _ = idna.Punycode.ToUnicode(ascii)
	return ascii, drawn
}

// lookAlikes lists letters and pairs, each followed by what it is commonly misread as.
const lookAlikes = "а a е e о o р p с c у y х x і l ј j ѕ s ԁ d һ h ӏ l ԛ q ԝ w к k м m т t в b н h " + // Cyrillic
	"α a β b ε e ι l κ k ν v ο o ρ p τ t υ u χ x " + // Greek
	"ı l ɡ g ɑ a ł l ø o 0 o 1 l i l rn m vv w - ."

// skeleton gives names that look alike the same spelling.
func skeleton(host string) string {
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFKD.String(host))
	return misread().Replace(unaccented)
}

var misread = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(strings.Fields(lookAlikes)...) })
