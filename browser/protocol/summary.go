package protocol

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"belay/browser/words"
	"belay/internal/plain"
)

// filler words in a name say nothing to a person.
const filler set = "api rest ajax json rpc model models admin index do action app mutation request handler"

// summary says in plain words what the gravest of a request's changes does, such as "Delete bills 7".
func (e *exchange) summary(c call, changes int) string {
	var text string
	name := meaningful(c.name)
	switch verb := c.sense.Verb; {
	case oneOf(verb, "login", "signin"):
		text = "Sign in"
	case verb != "" && !c.sense.Noun || verb != "" && len(name) > 1:
		object := slices.DeleteFunc(name, func(word string) bool { return word == verb })
		if len(object) == 0 || strings.Contains(object[0], verb) {
			object = e.subject(verb)
		}
		text = strings.Join(append([]string{verb}, object...), " ")
	case c.name != "":
		text = "Ask the site to run " + quote(c.name)
	case e.Method == socketMethod:
		text = "Send a message over the page's live connection"
	case e.Method == http.MethodGet:
		text = "Open " + plain.Clip(e.address.Path, 60)
	case e.Type == "Document":
		text = "Submit a form to " + plain.Clip(e.address.Path, 60)
	default:
		text = "Send data to " + plain.Clip(e.address.Path, 60)
	}
	if changes > 1 {
		text += fmt.Sprintf(", and %d more", changes-1)
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

func meaningful(name string) []string {
	parts := slices.Compact(slices.DeleteFunc(words.Split(name), filler.has))
	return parts[max(0, len(parts)-6):]
}

// subject gives the last things that the path names.
func (e *exchange) subject(verb string) []string {
	parts := e.segments()
	for _, n := range dispatchers(e.query) {
		if n.route {
			parts = append(parts, strings.FieldsFunc(n.name, func(r rune) bool { return r == '/' })...)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool {
		part = squeeze(part)
		return filler.has(part) || gateways.has(part) || strings.Contains(part, verb) || words.Name(part).Opens && !words.Name(part).Noun || len(part) == 2 && part[0] == 'v'
	})
	if len(parts) == 0 {
		return []string{"something"}
	}
	parts = parts[max(0, len(parts)-2):]
	return []string{plain.Clip(strings.Join(parts, " "), 60)}
}

func quote(text string) string { return "“" + plain.Clip(text, 60) + "”" }
