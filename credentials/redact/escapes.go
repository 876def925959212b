package redact

import (
	"html"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// layers is how many encoders may have been applied one after another.
const layers = 3

type class uint8

const (
	ordinary class = iota
	space
	escape // may begin an escape, or stand for a space
)

var classes = [256]class{
	' ': space, '\t': space, '\n': space, '\r': space, '\f': space,
	'%': escape, '\\': escape, '&': escape, '+': escape,
}

// A reading is one meaning of the text at some position: a byte or a character, and where it ends.
type reading struct {
	bytes [utf8.UTFMax]byte
	size  uint8
	end   int
}

func byteReading(b byte, end int) reading {
	return reading{bytes: [utf8.UTFMax]byte{b}, size: 1, end: end}
}

func runeReading(r rune, end int) reading {
	read := reading{end: end}
	read.size = uint8(utf8.EncodeRune(read.bytes[:], r)) //nolint:gosec // at most 4
	return read
}

// readings appends each meaning of the text at a position: the byte there, what the escape that it
// begins stands for, and so on for that. Whether "%41" is three characters or one cannot be
// known, so both are tried.
func readings(out []reading, text string, at, depth int) []reading {
	if at >= len(text) {
		return out
	}
	from := len(out)
	out = append(out, byteReading(text[at], at+1))
	for ; depth > 0 && from < len(out); depth-- {
		last := len(out)
		for i := from; i < last; i++ {
			out = unescape(out, text, out[i].bytes[0], out[i].end, depth-1)
		}
		from = last
	}
	return out
}

// unescape appends the meanings of an escape whose first character is lead and whose rest is at a
// position. Punctuation in the rest may itself have been escaped, by up to depth encoders.
func unescape(out []reading, text string, lead byte, at, depth int) []reading {
	switch lead {
	case '+':
		return append(out, byteReading(' ', at))
	case '%':
		if value, ok := hexAt(text, at, 2); ok {
			return append(out, byteReading(byte(value), at+2)) //nolint:gosec // two digits
		}
		return unescapeUnicode(out, text, '%', at, depth)
	case '\\':
		return unescapeBackslash(out, text, at, depth)
	case '&':
		return unescapeEntity(out, text, at, depth)
	}
	return out
}

func unescapeBackslash(out []reading, text string, at, depth int) []reading {
	if at >= len(text) {
		return out
	}
	if i := strings.IndexByte("ntrf", text[at]); i >= 0 {
		return append(out, byteReading("\n\t\r\f"[i], at+1))
	}
	if value, ok := hexAt(text, at+1, 2); ok && text[at] == 'x' {
		return append(out, byteReading(byte(value), at+3)) //nolint:gosec // two digits
	}
	known := len(out)
	all := readings(out, text, at, depth)
	out = all[:known]
	for _, next := range all[known:] {
		if strings.IndexByte("\\\"'/`", next.bytes[0]) >= 0 {
			out = append(out, next)
		}
	}
	return unescapeUnicode(out, text, '\\', at, depth)
}

// unescapeUnicode reads the rest of \u20ac or %u20AC, and the second half of a surrogate pair.
func unescapeUnicode(out []reading, text string, lead byte, at, depth int) []reading {
	first, ok := codeUnitAt(text, at)
	if !ok {
		return out
	}
	if !utf16.IsSurrogate(first) {
		return append(out, runeReading(first, at+5))
	}
	if next, ok := skip(text, at+5, lead, depth); ok {
		if second, ok := codeUnitAt(text, next); ok {
			return append(out, runeReading(utf16.DecodeRune(first, second), next+5))
		}
	}
	return out
}

func unescapeEntity(out []reading, text string, at, depth int) []reading {
	const longestName = 32
	prefix := "&"
	if next, ok := skip(text, at, '#', depth); ok {
		prefix, at = "&#", next
	}
	end := at
	for end < len(text) && end-at < longestName && isAlphanumeric(text[end]) {
		end++
	}
	after, ok := skip(text, end, ';', depth)
	if !ok || end == at {
		return out
	}
	meaning := html.UnescapeString(prefix + text[at:end] + ";")
	if r, size := utf8.DecodeRuneInString(meaning); size == len(meaning) {
		return append(out, runeReading(r, after))
	}
	return out
}

// skip returns the position after the punctuation mark that is at a position, escaped or not.
func skip(text string, at int, mark byte, depth int) (end int, ok bool) {
	if at < len(text) && classes[text[at]] != escape {
		return at + 1, text[at] == mark
	}
	for _, r := range readings(nil, text, at, depth) {
		if r.bytes[0] == mark {
			end, ok = r.end, true
		}
	}
	return end, ok
}

func codeUnitAt(text string, at int) (rune, bool) {
	if at >= len(text) || text[at] != 'u' {
		return 0, false
	}
	return hexAt(text, at+1, 4)
}

func hexAt(text string, at, digits int) (rune, bool) {
	if at+digits > len(text) {
		return 0, false
	}
	var value rune
	for _, c := range []byte(text[at : at+digits]) {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			value = value<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			value = value<<4 | rune(lower-'a'+10)
		default:
			return 0, false
		}
	}
	return value, true
}

func isAlphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}
