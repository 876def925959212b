package protocol

import (
	"html"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"belay/browser/control"
	"belay/browser/words"
)

// Approved is a form as a card showed it.
type Approved struct {
	*control.Form
	Label string // of the control that the card was about
}

// completedBy reports whether a script only finished a field as the form left, with nothing that the card did not show:
// it copied an editor's text, named the button's action, repeated a value, or said something about the browser.
func (a Approved) completedBy(shown []control.Field, given []*value) bool {
	sent := given[0]
	if len(shown) > 1 || slices.ContainsFunc(given, func(v *value) bool { return v.kind >= object || v.text != sent.text }) {
		return false
	}
	field := control.Field{Type: "hidden"}
	if len(shown) == 1 {
		field = shown[0]
	}
	unseen := field.Type == "hidden"
	blank := field.Value == "" || field.Type == "select" && oneOf(field.Value, "0", "-1")
	switch key := squeeze(sent.key); {
	case len(shown) == 1 && sameText(field.Value, sent.text), field.Type == "submit" && sent.text == "1":
		return true
	case blank && (unseen || field.Type == "select") && (primaryKeys.has(key) || key == "task"):
		act := methodSense(sent.text).Act
		return act <= words.Changes || act == words.Label(a.Label, "", words.Button)
	case blank && unseen && aboutBrowser(sent.key):
		return true
	case field.Type == "textarea", unseen && (blank || strings.Contains(field.Value, "<")):
		text := prose(html.UnescapeString(tags.ReplaceAllString(sent.text, "")))
		return slices.ContainsFunc(a.Editors, func(editor control.Field) bool {
			return prose(editor.Value) == text || prose(editor.Value) == prose(sent.text)
		})
	}
	return false
}

// aboutBrowser reports whether a field's name is that of a proof or a trait of the browser, which no person could check.
func aboutBrowser(key string) bool {
	name := squeeze(key)
	return strings.Contains(name, "captcha") || strings.Contains(name, "turnstile") ||
		set("token timezone tz tzoffset timezoneoffset js javascript jsenabled hasjs fingerprint scrolltop scrollposition idempotencykey").has(name)
}

var tags = regexp.MustCompile(`<[a-zA-Z/!][^<>]*>`)

// prose drops the spaces and Markdown marks in which an editor and its source differ.
func prose(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("*_#>`\u200b\ufeff", r) {
			return -1
		}
		return r
	}, text)
}
