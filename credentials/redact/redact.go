// Package redact finds secrets in text, however pages and encoders have written them.
// It does no I/O, and never returns a secret or a part of one.
//
// Escapes (URL, JSON, JavaScript, HTML) are read while matching, one character at a time, so any
// mix of them matches. Encodings of the whole secret (base64, other character sets) are
// searched for as further patterns. A filter of fixed size keeps the cost per byte of text the
// same for one secret as for thousands.
package redact

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unsafe"
)

// Mask stands where a secret was.
const Mask = "[redacted]"

// MinLength is the length in bytes, without spaces, of the shortest secret that can be found.
const MinLength = 4

// Matcher finds a fixed set of secrets. It is safe for concurrent use. A nil Matcher finds none.
type Matcher struct {
	patterns []pattern // sorted, so that those with one prefix are a range
	starts   *filter
}

// New returns a Matcher that finds the secrets that are Findable anywhere.
func New(secrets ...string) *Matcher { return Doubting(map[Doubt][]string{Anywhere: secrets}) }

// Doubting is New, with a doubt for those of the secrets that are weak.
func Doubting(secrets map[Doubt][]string) *Matcher {
	var patterns []pattern
	for doubt, some := range secrets {
		for _, secret := range some {
			if Findable(secret) {
				patterns = append(patterns, patternsOf(secret, doubt)...)
			}
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	slices.SortFunc(patterns, func(a, b pattern) int { return cmp.Or(strings.Compare(a.text, b.text), cmp.Compare(a.doubt, b.doubt)) })
	m := &Matcher{
		patterns: slices.CompactFunc(patterns, func(a, b pattern) bool { return a.text == b.text }),
		starts:   new(filter),
	}
	for _, p := range m.patterns {
		m.starts.addPrefixes(p.text)
	}
	return m
}

// Findable reports whether a secret is long enough to be told from other text.
func Findable(secret string) bool {
	return len(strings.Join(strings.Fields(secret), "")) >= MinLength
}

// Contains reports whether text holds a secret.
func (m *Matcher) Contains(text string) bool {
	found := false
	m.scan(text, func(span) bool { found = true; return false })
	return found
}

// ContainsBytes is Contains for a request's body or a file.
func (m *Matcher) ContainsBytes(data []byte) bool {
	return m.Contains(unsafe.String(unsafe.SliceData(data), len(data))) //nolint:gosec // only read, and not kept
}

// Replace returns text with one Mask for each secret, or for each run of overlapping secrets.
func (m *Matcher) Replace(text string) string {
	var spans []span
	m.scan(text, func(s span) bool { spans = append(spans, s); return true })
	if spans == nil {
		return text
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	out.Grow(len(text))
	done := 0
	for _, s := range spans {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Mask)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String()
}

// ReplaceJSON is Replace for each string and number of a JSON document, which stays valid.
// It returns data itself when that holds no secret.
func (m *Matcher) ReplaceJSON(data []byte) []byte {
	if !m.ContainsBytes(data) {
		return data
	}
	if !json.Valid(data) {
		return []byte(m.Replace(string(data)))
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var out []byte
	for done := 0; ; {
		token, err := decoder.Token()
		if err != nil {
			return append(out, data[done:]...)
		}
		raw := data[done:decoder.InputOffset()]
		done += len(raw)
		if value, replaced := m.replaceToken(token); replaced {
			separators := len(raw) - len(bytes.TrimLeft(raw, " \t\r\n,:"))
			quoted, _ := json.Marshal(value) // a string always marshals
			raw = slices.Concat(raw[:separators], quoted)
		}
		out = append(out, raw...)
	}
}

func (m *Matcher) replaceToken(token json.Token) (value string, replaced bool) {
	text, _ := token.(string)
	if number, ok := token.(json.Number); ok {
		text = number.String()
	}
	value = m.Replace(text)
	return value, value != text
}
