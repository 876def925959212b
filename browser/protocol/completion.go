package protocol

import (
	"html"
	"slices"
	"strings"
	"unicode"

	"belay/browser/control"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
)

// Approved is a form as a card showed it.
type Approved struct {
	*control.Form
	Label string // of the control that the card was about
}

// completedBy reports whether a script only finished a field as the form left, with nothing that the card did not show:
// it copied an editor's text, named the button's action, repeated a value, or said something about the browser.
func (a Approved) completedBy(shown []control.Field, given []*Value) bool {
	sent := given[0]
	if len(shown) > 1 || slices.ContainsFunc(given, func(v *Value) bool { return v.Kind >= Object || v.Text != sent.Text }) {
		return false
	}
	field := control.Field{Type: "hidden"}
	if len(shown) == 1 {
		field = shown[0]
	}
	unseen := field.Type == "hidden"
	blank := field.Value == "" || field.Type == "select" && oneOf(field.Value, "0", "-1")
	switch key := words.Squeeze(sent.Key); {
	case len(shown) == 1 && sameText(field.Value, sent.Text), field.Type == "submit" && sent.Text == "1":
		return true
	case blank && (unseen || field.Type == "select") && (shapes.ActionKeys[key] || key == "task"):
		act := words.Method(sent.Text).Act
		return act <= words.Changes || act == words.Label(a.Label, "", words.Button)
	case blank && unseen && aboutBrowser(sent.Key):
		return true
	case field.Type == "textarea", unseen && (blank || strings.Contains(field.Value, "<")):
		text := prose(html.UnescapeString(tags().ReplaceAllString(sent.Text, "")))
		return slices.ContainsFunc(a.Editors, func(editor control.Field) bool {
			return prose(editor.Value) == text || prose(editor.Value) == prose(sent.Text)
		})
	}
	return false
}

// aboutBrowser reports whether a field's name is that of a proof or a trait of the browser, which no person could check.
func aboutBrowser(key string) bool {
	name := words.Squeeze(key)
	return strings.Contains(name, "captcha") || strings.Contains(name, "turnstile") ||
		shapes.BrowserTraits[name]
}

var tags = lazy.Regexp(`<[a-zA-Z/!][^<>]*>`)

// prose drops the spaces and Markdown marks in which an editor and its source differ.
func prose(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("*_#>`\u200b\ufeff", r) {
			return -1
		}
		return r
	}, text)
}
