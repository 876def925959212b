package page

import (
	"strings"
	"unicode/utf8"

	"belay/browser/control"
)

// speller masks a secret that a page draws one character to an element, which no single text shows.
type speller struct {
	redact func(string) string
	run    []*string
	spelt  []byte
}

// add takes the next text: a prefix, then what is drawn. The text must stay where it is until end.
func (s *speller) add(text *string, prefix string) {
	drawn := strings.TrimPrefix(*text, prefix)
	switch _, size := utf8.DecodeRuneInString(drawn); {
	case size < len(drawn):
		s.end()
	case size > 0:
		s.run, s.spelt = append(s.run, text), append(s.spelt, drawn...)
	}
}

func (s *speller) end() {
	if len(s.run) > 1 && s.spellsSecret() {
		for _, text := range s.run {
			_, size := utf8.DecodeLastRuneInString(*text)
			*text = (*text)[:len(*text)-size] + control.Hidden
		}
	}
	s.run, s.spelt = s.run[:0], s.spelt[:0]
}

// spellsSecret spares a longer row of digits, such as a calendar's.
func (s *speller) spellsSecret() bool {
	spelt := string(s.spelt)
	masked := s.redact(spelt)
	return masked != spelt && (masked == control.Hidden || strings.Trim(spelt, "0123456789") != "")
}
