package signin

import (
	"regexp"
	"strings"
	"sync"
)

// Part is one value of a sign-in.
type Part string

// The parts that a placeholder can name.
const (
	Username Part = "username"
	Password Part = "password"
	Code     Part = "totp"
)

// Placeholder stands for a part of a saved sign-in in what the agent types.
type Placeholder struct {
	Text string // as written: {{bank.password}}
	Name string
	Part Part
}

var placeholder = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\{\{ *([A-Za-z0-9][A-Za-z0-9._-]*)\.(username|password|totp) *\}\}`)
})

// Placeholders lists those in a text.
func Placeholders(text string) []Placeholder {
	if !strings.Contains(text, "{{") {
		return nil
	}
	var found []Placeholder
	for _, match := range placeholder().FindAllStringSubmatch(text, -1) {
		found = append(found, Placeholder{Text: match[0], Name: match[1], Part: Part(match[2])})
	}
	return found
}
