package classify

import (
	"cmp"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/plain"
)

// summary says in plain words what the gravest of a request's changes does, such as "Delete bills 7".
// Where the request does not say, neither does the summary.
func (e *exchange) summary(c call, changes int) string {
	name, verb := meaningful(c.name), c.sense.Verb
	object := slices.DeleteFunc(slices.Clone(name), func(word string) bool { return word == verb })
	if len(object) == 0 || strings.Contains(object[0], verb) {
		object = e.subject(verb)
	}
	text, at := c.summary, plain.Clip(e.Address.Path, 60)
	switch {
	case text != "":
	case oneOf(verb, "login", "signin"):
		text = "Sign in"
	case verb != "" && len(object) > 0 && !slices.ContainsFunc(object, joins) && (!c.sense.Noun || len(name) > 1 || c.sense.Final && identifies(object[0])):
		text = verb + " " + strings.Join(object, " ")
	case isProcedure(c):
		text = "Ask the site to run " + quote(c.name)
	case e.Method == protocol.SocketMethod && c.name != "":
		text = "Send " + quote(c.name) + " over the page's live connection"
	case c.sense.Final || verb != "" && !c.sense.Noun:
		text = "Send " + quote(cmp.Or(verb, c.name)) + " to " + at
	case e.Method == protocol.SocketMethod:
		text = "Send a message over the page's live connection"
	case e.Fetches():
		text = "Open " + at
	case e.Type == protocol.Document:
		text = "Submit a form to " + at
	default:
		text = "Send data to " + at
	}
	if changes > 1 {
		text += fmt.Sprintf(", and %d more", changes-1)
	}
	first, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(first)) + text[size:]
}

// isProcedure reports whether a call's name is that of a procedure, unlike a button's "yes" or "Continue".
func isProcedure(c call) bool {
	switch c.Shape {
	case protocol.Procedure, protocol.Mutation, protocol.Stored:
		return c.name != ""
	default:
		return len(words.Split(c.name)) > 1 && !strings.Contains(c.name, " ") && !identifies(c.name)
	}
}

// joins reports whether a word shows that a name has two verbs, as getOrCreate does.
func joins(word string) bool { return oneOf(word, "and", "or", "get") }

func meaningful(name string) []string {
	parts := slices.Compact(slices.DeleteFunc(words.Split(name), func(word string) bool { return shapes.Filler[word] || shapes.AroundVerbs[word] }))
	return parts[max(0, len(parts)-6):]
}

// subject gives what the path says is acted on: a kind of thing, and its record if it has one.
// A script's name says so only in the plural: /bills.php, unlike /doku.php.
func (e *exchange) subject(verb string) []string {
	if e.Method == protocol.SocketMethod {
		return nil
	}
	parts := slices.Clone(e.segments)
	if folder, record := path.Split(e.Address.EscapedPath()); strings.Contains(strings.ToUpper(record), "%2F") { // one name, though it has slashes
		name, _ := url.PathUnescape(record) // the address was parsed
		parts = []string{path.Base(folder), name}
	}
	if script := path.Base(e.Address.Path); isScript(script) && !plural(e.lastSegment()) && ending(script) != "json" {
		parts = nil
	}
	for _, n := range dispatchers(e.Query) {
		if n.route {
			parts = append(parts, strings.FieldsFunc(n.name, func(r rune) bool { return r == '/' })...)
		}
	}
	parts = slices.DeleteFunc(parts, func(part string) bool {
		name, sense := words.Squeeze(part), words.Name(part)
		return shapes.Filler[name] || shapes.Gateways[name] || verb != "" && strings.Contains(name, verb) || sense.Reads || sense.Opens && !sense.Noun || isVersion(part)
	})
	const shortestThing = 4
	switch n := len(parts); {
	case n > 1 && (plural(parts[n-2]) || identifies(parts[n-1]) && len(parts[n-2]) >= shortestThing && !identifies(parts[n-2])):
		return []string{plain.Clip(parts[n-2]+" "+parts[n-1], 60)}
	case n > 0 && len(parts[n-1]) >= shortestThing && !identifies(parts[n-1]):
		return []string{plain.Clip(parts[n-1], 60)}
	}
	return nil
}
