package page

import (
	"strings"
	"unicode/utf8"

	"belay/browser/control"
)

// splitSecretMasker masks a secret that a page draws one character to an element, which no single text shows.
type splitSecretMasker struct {
	redact func(string) string
	run    []*string
	joined []byte
}

// add takes the next text: a prefix, then what is drawn. The text must stay where it is until end.
func (s *splitSecretMasker) add(text *string, prefix string) {
	drawn := strings.TrimPrefix(*text, prefix)
	switch _, size := utf8.DecodeRuneInString(drawn); {
	case size < len(drawn):
		s.end()
	case size > 0:
		s.run, s.joined = append(s.run, text), append(s.joined, drawn...)
	}
}

func (s *splitSecretMasker) end() {
	if len(s.run) > 1 && s.joinsToSecret() {
		for _, text := range s.run {
			_, size := utf8.DecodeLastRuneInString(*text)
			*text = (*text)[:len(*text)-size] + control.Hidden
		}
	}
	s.run, s.joined = s.run[:0], s.joined[:0]
}

// joinsToSecret spares a longer row of digits, such as a calendar's.
func (s *splitSecretMasker) joinsToSecret() bool {
	joined := string(s.joined)
	masked := s.redact(joined)
	return masked != joined && (masked == control.Hidden || strings.Trim(joined, "0123456789") != "")
}
