package secrets

import (
	"strings"

	"belay/internal/lazy"
)

// Part is one value of a sign-in.
type Part string

// The parts that a placeholder can name.
const (
	Username Part = "username"
	Password Part = "password"
	Code     Part = "totp"
)

// placeholder stands for a part of a saved sign-in in what the agent types.
type placeholder struct {
	Text string // as written: {{bank.password}}
	Name string
	Part Part
}

var placeholderPattern = lazy.Regexp(`\{\{ *([A-Za-z0-9][A-Za-z0-9._-]*)\.(username|password|totp) *\}\}`)

// placeholders lists those in a text.
func placeholders(text string) []placeholder {
	if !strings.Contains(text, "{{") {
		return nil
	}
	var found []placeholder
	for _, match := range placeholderPattern().FindAllStringSubmatch(text, -1) {
		found = append(found, placeholder{Text: match[0], Name: match[1], Part: Part(match[2])})
	}
	return found
}
