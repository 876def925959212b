// Package plain makes text from pages and agents safe to show: what a person reads is what is there.
// It does no I/O, and knows no markup: callers still escape for HTML, headers and queries.
package plain

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	nonJoiner    = '\u200C'
	joiner       = '\u200D'
	emojiStyle   = '\uFE0F'
	brailleBlank = '\u2800'
)

// Visible spells out control, invisible and direction-changing characters, as in "⟨U+202E⟩".
// It keeps line breaks and tabs, and the joiners that emoji and some scripts are written with.
func Visible(s string) string {
	var out strings.Builder
	copied := 0
	for i := 0; i < len(s); {
		if c := s[i]; c >= ' ' && c <= '~' || c == '\n' || c == '\t' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if spelling, changed := spell(s[:i], r, size, s[i+size:]); changed {
			out.WriteString(s[copied:i])
			out.WriteString(spelling)
			copied = i + size
		}
		i += size
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

// Line is Visible for text that must stay on one line, such as a table's cell or a mail's subject.
func Line(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(Visible(s), "\n", "⏎"), "\t", " ")
}

// JSON writes the hidden characters of a JSON text as escapes. Its value stays the same.
func JSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r <= '~' || !hidden(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
}

func spell(before string, r rune, size int, after string) (spelling string, changed bool) {
	switch {
	case r == utf8.RuneError && size == 1:
		return string(utf8.RuneError), true
	case r == '\r' && strings.HasPrefix(after, "\n"):
		return "", true
	case !hidden(r) || shapes(before, r, after):
		return "", false
	}
	return fmt.Sprintf("⟨U+%04X⟩", r), true
}

func hidden(r rune) bool {
	return !unicode.IsGraphic(r) || r == brailleBlank ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// shapes reports whether r changes how its neighbours are drawn, and so is seen after all.
func shapes(before string, r rune, after string) bool {
	previous, _ := utf8.DecodeLastRuneInString(before)
	next, _ := utf8.DecodeRuneInString(after)
	switch r {
	case emojiStyle:
		return isSymbol(previous)
	case joiner:
		return isSymbol(next) && (isSymbol(previous) || previous == emojiStyle || unicode.Is(unicode.Sk, previous)) ||
			joins(previous) && joins(next)
	case nonJoiner:
		return joins(previous) && joins(next)
	}
	return false
}

func isSymbol(r rune) bool { return r != utf8.RuneError && unicode.Is(unicode.So, r) && !hidden(r) }

func joins(r rune) bool {
	return !hidden(r) && unicode.In(r, unicode.Arabic, unicode.Devanagari, unicode.Bengali, unicode.Kannada,
		unicode.Malayalam, unicode.Sinhala, unicode.Tamil, unicode.Telugu)
}

// Cell returns s as a CSV value that no spreadsheet runs as a formula. Signed numbers stay numbers.
func Cell(s string) string {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeftFunc(s, func(r rune) bool { return unicode.IsSpace(r) || hidden(r) }))
	if strings.ContainsRune("=+-@＝＋－＠", first) && !isSignedNumber(s) {
		return "'" + s
	}
	return s
}

func isSignedNumber(s string) bool {
	return (s[0] == '-' || s[0] == '+') && !strings.ContainsFunc(s[1:], func(r rune) bool {
		return !unicode.IsDigit(r) && !unicode.Is(unicode.Sc, r) && !strings.ContainsRune(".,% ", r)
	})
}

// Clip cuts text to limit bytes and marks the cut. Redact first: a secret cut in two would not be recognised.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// Cut is Clip for a limit in characters, which includes the mark.
func Cut(text string, limit int) string {
	if Start(text, limit) == text {
		return text
	}
	return Start(text, limit-1) + "…"
}

// Start returns the first characters of a text.
func Start(text string, characters int) string {
	for i := range text {
		if characters--; characters < 0 {
			return text[:i]
		}
	}
	return text
}
