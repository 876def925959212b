package words

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// pause stands between two clauses of a folded text.
const pause = "|"

// fold reduces text to what the vocabulary is matched against: lower-case words without accents,
// one space between them, and a pause for punctuation that ends a clause. Symbols are dropped.
func fold(text string) string {
	var out strings.Builder
	text = norm.NFKD.String(text)
	for i, r := range text {
		switch {
		case r == acute && endsParticiple(text[:i], text[i+len(string(acute)):]):
			out.WriteByte('e')
		case ignored(r):
		case unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r):
			out.WriteRune(plainLetter(r))
		case strings.ContainsRune(",;:&+/()[]!?.|–—、。،؟", r):
			out.WriteString(" " + pause + " ")
		default:
			out.WriteByte(' ')
		}
	}
	return strings.Trim(strings.Join(strings.Fields(norm.NFC.String(out.String())), " "), " "+pause)
}

const acute = '\u0301'

// endsParticiple reports whether an accent is on a word's final e. That one counts: "Archivé" is no "Archive".
func endsParticiple(before, after string) bool {
	next, _ := utf8.DecodeRuneInString(after)
	return !unicode.IsLetter(next) && next != '*' && (strings.HasSuffix(before, "e") || strings.HasSuffix(before, "E"))
}

// ignored reports whether r is an accent, an Arabic vowel sign or stretch, or invisible.
func ignored(r rune) bool {
	return r >= 0x300 && r <= 0x36f || r >= 0x64b && r <= 0x65f || r == 0x640 ||
		r > unicode.MaxASCII && unicode.In(r, unicode.Cf, unicode.Variation_Selector)
}

// plainLetter merges the letters that writers use for one another.
func plainLetter(r rune) rune {
	switch r = unicode.ToLower(r); r {
	case 'ı':
		return 'i'
	case 'ł':
		return 'l'
	case 'ة':
		return 'ه'
	case 'ى':
		return 'ي'
	}
	return r
}

// length estimates the number of words in folded text, at two characters a word where a script has no spaces.
func length(text string) int {
	count := 0
	for word := range strings.FieldsSeq(text) {
		dense := 0
		for _, r := range word {
			if unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) {
				dense++
			}
		}
		if word != pause {
			count += max(1, dense*2/5)
		}
	}
	return count
}

// Length estimates the number of words in text, in any script.
func Length(text string) int { return length(fold(clip(text))) }

// clip bounds the work spent on one text. No label is this long, and a question says what it asks early.
func clip(text string) string { return text[:min(len(text), 1000)] }

// A phrase is folded text. A space at either end means that a word must end there.
type phrase string

// The methods below take a clause with a space at each end, and give what is left of it in the same form.

func (p phrase) cutStart(clause string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(clause[1:], strings.TrimPrefix(string(p), " "))
	if !ok {
		return clause, false
	}
	return pad(rest), true
}

func (p phrase) cutEnd(clause string) (rest string, ok bool) {
	rest, ok = strings.CutSuffix(clause[:len(clause)-1], strings.TrimSuffix(string(p), " "))
	if !ok {
		return clause, false
	}
	return pad(rest), true
}

func pad(text string) string { return " " + strings.TrimSpace(text) + " " }

func blank(clause string) bool { return strings.TrimSpace(clause) == "" }

type phrases []phrase

func (ps phrases) within(clause string) bool {
	return slices.ContainsFunc(ps, func(p phrase) bool { return strings.Contains(clause, string(p)) })
}

func (ps phrases) start(clause string) bool {
	return slices.ContainsFunc(ps, func(p phrase) bool { _, ok := p.cutStart(clause); return ok })
}

func (ps phrases) end(clause string) bool {
	return slices.ContainsFunc(ps, func(p phrase) bool { _, ok := p.cutEnd(clause); return ok })
}

func (ps phrases) whole(clause string) bool {
	return slices.ContainsFunc(ps, func(p phrase) bool { rest, ok := p.cutStart(clause); return ok && blank(rest) })
}

// trim removes the phrases from both ends of a clause, for as long as any is there.
func (ps phrases) trim(clause string) string {
	for before := ""; before != clause; {
		before = clause
		for _, p := range ps {
			clause, _ = p.cutStart(clause)
			clause, _ = p.cutEnd(clause)
		}
	}
	return clause
}
