package config

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/language"
)

// Validate checks the keys that say how the browser appears, and gives the language its usual spelling.
func (b *Browser) Validate() error {
	if b.Language != "" {
		locale, _, _ := strings.Cut(b.Language, ".") // as in de_DE.UTF-8
		tag, err := language.Parse(locale)
		if err != nil || tag.IsRoot() {
			return fmt.Errorf(`"language" must be one language code, such as de-DE or fr, not %q`, b.Language)
		}
		b.Language = tag.String()
	}
	if _, err := time.LoadLocation(b.Timezone); err != nil || b.Timezone == "Local" {
		return fmt.Errorf(`"timezone" must be a name such as Europe/Berlin, not %q`, b.Timezone)
	}
	if strings.ContainsFunc(b.UserAgent, func(r rune) bool { return r > unicode.MaxASCII || unicode.IsControl(r) }) {
		return errors.New(`"user_agent" must be one line of ASCII text`)
	}
	return nil
}
