package protocol

import (
	"bytes"
	"cmp"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/charset"

	"belay/browser/words"
)

var (
	invalidClasses = answerWords("invalid classes")
	messageClasses = answerWords("message classes")
	signingIn      = answerWords("signing in")
	beforeSignIn   = answerWords("leads to signing in")
)

// A sign-in page that does not say what it is has no more text than this beside its form.
const maxBareText = 80

// An answerPage is an answer in HTML. A nil one shows nothing.
type answerPage struct{ root *html.Node }

func parsePage(a Answer) *answerPage {
	media := cmp.Or(a.Header.Get("Content-Type"), http.DetectContentType(a.Body))
	if len(a.Body) == 0 || len(a.Body) > maxBody || !strings.Contains(media, "html") || looksLikeJSON(a.Body) {
		return nil
	}
	text, err := charset.NewReader(bytes.NewReader(a.Body), media)
	if err != nil {
		return nil
	}
	root, err := html.Parse(text)
	if err != nil {
		return nil
	}
	return &answerPage{root}
}

// asksToSignIn reports whether signing in is what a page is for, unlike one with a sign-in box at its side.
func (p *answerPage) asksToSignIn(address string) bool {
	if p == nil {
		return false
	}
	passwords := find(p.root, func(n *html.Node) bool { return strings.EqualFold(attribute(n, "type"), "password") })
	if len(passwords) != 1 || attribute(passwords[0], "autocomplete") == "new-password" {
		return false
	}
	if namesSignIn(address) {
		return true
	}
	titled := slices.ContainsFunc(find(p.root, tagged("title", "h1")), func(n *html.Node) bool { return mentionsAny(textOf(n), signingIn) })
	for form := range passwords[0].Ancestors() {
		if form.Data == "form" {
			bare := len(textOf(p.root))-len(textOf(form)) <= maxBareText
			return titled || bare && slices.ContainsFunc(find(form, tagged("button", "input")), func(n *html.Node) bool {
				return mentionsAny(textOf(n)+" "+attribute(n, "value"), signingIn)
			})
		}
	}
	return titled
}

// turnsDown reports whether a page is the form that was sent, still filled in and with fields marked as invalid.
func (p *answerPage) turnsDown(change Request) bool {
	if p == nil {
		return false
	}
	sent := parseBody(change).byKey()
	return slices.ContainsFunc(find(p.root, tagged("form")), func(form *html.Node) bool {
		shared, kept, filled := map[string]bool{}, false, false
		for _, field := range find(form, tagged("input", "textarea", "select")) {
			name := attribute(field, "name")
			if sent[name] == nil || oneOf(attribute(field, "type"), "hidden", "submit") {
				continue
			}
			shared[name] = true
			if typed := sent[name][0].Text; typed != "" && field.Data != "select" && !oneOf(attribute(field, "type"), "password", "checkbox", "radio") {
				filled, kept = true, kept || strings.TrimSpace(typed) == strings.TrimSpace(attribute(field, "value")+textOf(field))
			}
		}
		return len(shared) > 0 && (kept || !filled) && len(find(form, markedInvalid)) > 0
	})
}

func markedInvalid(n *html.Node) bool {
	field := tagged("input", "textarea", "select")
	return attribute(n, "aria-invalid") == "true" || hasClass(n, invalidClasses) && (field(n) || textOf(n) != "" || len(find(n, field)) > 0)
}

// message gives what a page says went wrong: its error message, or else its heading.
func (p *answerPage) message() string {
	if p == nil {
		return ""
	}
	alert := func(n *html.Node) bool { return hasClass(n, messageClasses) || attribute(n, "role") == "alert" }
	for _, n := range slices.Concat(find(p.root, alert), find(p.root, tagged("h1")), find(p.root, tagged("title"))) {
		if text := textOf(n); text != "" {
			return text
		}
	}
	return ""
}

func namesSignIn(address string) bool {
	to, err := url.Parse(address)
	return err == nil && mentionsAny(to.Path, signingIn)
}

// leadsToSigningIn reports whether a change may rightly end on the sign-in page: it signs in or out, or sets a password.
func leadsToSigningIn(change Request) bool {
	to, err := url.Parse(change.URL)
	if err != nil || mentionsAny(to.Path+" "+to.RawQuery, beforeSignIn) {
		return true
	}
	for key, values := range parseBody(change).byKey() {
		if IsPassword(key) && values[0].Text != "" || len(values[0].Text) < 20 && beforeSignIn[words.Squeeze(values[0].Text)] {
			return true
		}
	}
	return false
}

// mentionsAny reports whether one word of a text, or two in a row, is in a set.
func mentionsAny(text string, set words.Set) bool {
	previous := ""
	for _, word := range words.Split(text) {
		if set[word] || set[previous+word] || set[strings.TrimSuffix(word, "s")] {
			return true
		}
		previous = word
	}
	return false
}

// visible yields what is below a node, but for the parts that its markup hides.
func visible(n *html.Node) iter.Seq[*html.Node] {
	var walk func(n *html.Node, yield func(*html.Node) bool) bool
	walk = func(n *html.Node, yield func(*html.Node) bool) bool {
		for child := range n.ChildNodes() {
			hidden := tagged("script", "style", "template")(child) || hasClass(child, words.Set{"hidden": true, "d-none": true}) ||
				slices.ContainsFunc(child.Attr, func(a html.Attribute) bool { return a.Key == "hidden" }) ||
				strings.Contains(words.Squeeze(attribute(child, "style")), "displaynone")
			if !hidden && (!yield(child) || !walk(child, yield)) {
				return false
			}
		}
		return true
	}
	return func(yield func(*html.Node) bool) { walk(n, yield) }
}

func find(below *html.Node, test func(*html.Node) bool) []*html.Node {
	var found []*html.Node
	for n := range visible(below) {
		if n.Type == html.ElementNode && test(n) {
			found = append(found, n)
		}
	}
	return found
}

func tagged(tags ...string) func(*html.Node) bool {
	return func(n *html.Node) bool { return n.Type == html.ElementNode && slices.Contains(tags, n.Data) }
}

func attribute(n *html.Node, key string) string {
	for _, a := range n.Attr {
		if a.Key == key {
			return a.Val
		}
	}
	return ""
}

func hasClass(n *html.Node, classes words.Set) bool {
	return slices.ContainsFunc(strings.Fields(attribute(n, "class")), func(class string) bool { return classes[class] })
}

func textOf(n *html.Node) string {
	var parts []string
	for child := range visible(n) {
		if child.Type == html.TextNode {
			parts = append(parts, strings.Fields(child.Data)...)
		}
	}
	return strings.Join(parts, " ")
}
