package redact

import (
	"unicode/utf8"

	"belay/internal/lazy"
)

var (
	ordinaryText = lazy.Regexp(`^(\d[\d .,/-]{0,11}|\p{Lu}?\p{Ll}{1,15}|\p{Lu}{1,16}|.{0,5})$`)
	// An escape such as %20 or \n ends a word, though its last character is a letter or digit.
	wordBefore  = lazy.Regexp(`[\pL\pN]$`)
	escapeEnd   = lazy.Regexp(`(?i)(%(25)*[0-9a-f]{2}|\\[nrtbf]|\\x[0-9a-f]{2}|\\u[0-9a-f]{4})$`)
	wordAfter   = lazy.Regexp(`^[\pL\pN]`)
	sumBefore   = lazy.Regexp(`(?i)(\d[.,]|(\p{Sc}|\b(usd|eur|gbp))\s?|(amount|total|sum|price|balance|betrag|montant)\w*[\s"':=\]]{1,5})$`)
	sumAfter    = lazy.Regexp(`(?i)^([.,]\d\d\b|\.\d|\s?(\p{Sc}|(usd|eur|gbp)\b))`)
	secretLabel = lazy.Regexp(`(?i)(pass(word|wort|code|wd)?|pwd?|\bpin|secret|kennwort|mot de passe|contraseña|senha)( is)?[\s"'\\:=\]>]{1,6}$`)
)

// Weak reports whether a secret is a number, one plain word or very short, so that text which has nothing to do with it may hold it.
func Weak(secret string) bool { return ordinaryText().MatchString(secret) }

// Doubt says where a Matcher takes text that spells a weak secret to be that secret.
type Doubt int

// From the most matches to the fewest. A secret that is not weak matches anywhere.
const (
	Anywhere Doubt = iota
	Alone          // but not within a longer word or number, nor as a sum of money
	Labelled       // only alone, and just after a word such as "password"
)

// fits reports whether the text around a match leaves it standing.
func (d Doubt) fits(text string, at span) bool {
	if d == Anywhere {
		return true
	}
	const context = 32
	before, after := text[max(0, at.start-context):at.start], text[at.end:min(len(text), at.end+context)]
	first, _ := utf8.DecodeRuneInString(text[at.start:])
	switch isNumber := first >= '0' && first <= '9'; {
	case wordBefore().MatchString(before) && !escapeEnd().MatchString(before), wordAfter().MatchString(after):
		return false
	case isNumber && (sumBefore().MatchString(before) || sumAfter().MatchString(after)):
		return false
	}
	return d == Alone || secretLabel().MatchString(before)
}
