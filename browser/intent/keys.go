package intent

import (
	"strings"
	"unicode/utf8"

	"belay/browser/control"
	"belay/browser/words"
)

// A chord is a key, in lower case, and what is held with it.
type chord struct {
	key            string
	command, shift bool
}

// parseChord reads a key as the browser tools write it, such as "Control+Shift+KeyS".
func parseChord(text string) chord {
	var k chord
	for {
		modifier, rest, found := strings.Cut(text, "+")
		if !found || rest == "" {
			break
		}
		modifier = strings.ToLower(modifier)
		k.shift = k.shift || strings.HasPrefix(modifier, "shift")
		k.command = k.command || !strings.HasPrefix(modifier, "shift") && !strings.HasPrefix(modifier, "alt")
		text = rest
	}
	k.key = strings.TrimPrefix(strings.ToLower(text), "key")
	switch k.key {
	case "numpadenter", "return", "\n", "\r":
		k.key = "enter"
	case " ", "spacebar":
		k.key = "space"
	}
	return k
}

// edits reports whether the chord may change the text of a field. A key that is not known to be idle does.
func (k chord) edits() bool {
	if k.command {
		return !oneOf(k.key, "a", "c", "f", "insert") && !k.moves()
	}
	return !k.moves()
}

func (k chord) moves() bool {
	for _, prefix := range []string{"arrow", "page", "shift", "control", "alt", "meta"} {
		if strings.HasPrefix(k.key, prefix) {
			return true
		}
	}
	function := strings.HasPrefix(k.key, "f") && utf8.RuneCountInString(k.key) > 1
	return function || oneOf(k.key, "tab", "escape", "home", "end", "capslock", "contextmenu")
}

func (j judge) press(c *control.Facts, text string) Finding {
	k := parseChord(text)
	title := "Press " + text
	switch {
	case k.command && k.key == "s":
		return final(words.Changes, text, title+" to save", "Save")
	case k.command && k.key == "enter" && !leadsAway(c) && !searchBox(c):
		return final(words.Sends, text, title+" to send", "Send")
	case k.key == "enter" && c.Tag == "input" && !oneOf(c.Type, "submit", "image", "button", "reset", "file"),
		k.key == "enter" && (c.Tag == "select" || searchBox(c)):
		return j.enter(c)
	case c.Editable && k.edits():
		return j.typing(c, title+" in "+called(c, "a field"))
	case c.Editable:
		return free("the key changes no text")
	case k.key == "enter", k.key == "space":
		if oneOf(c.Tag, "", "body", "html") {
			return free("no control has the focus")
		}
		f := j.click(c)
		if f.Asks {
			f.Title = strings.Replace(f.Title, "Click ", "Press ", 1)
		}
		return f
	case k.key == "delete", k.key == "backspace" && k.command:
		return probed(final(words.Deletes, text, title+" on "+called(c, "the page"), "Press it"))
	}
	return free("the key does not look final")
}

// enter judges Enter in a one-line field, which presses its form's default button.
func (j judge) enter(c *control.Facts) Finding {
	form := c.Form
	switch {
	case form == nil:
		return free("the field has no form")
	case searchForm(form, form.Button, c):
		return Finding{Reason: "it submits a search form", Search: form}
	}
	switch act := words.Label(form.Button, c.Lang, words.Button); {
	case j.declared(form.Button):
		return Finding{Reason: declaredSafe(form.Button).Reason, Act: act}
	case act != words.None:
		return final(act, form.Button, "Press "+quote(form.Button)+" with Enter", buttonFor(form.Button, "Press it"))
	}
	return free("the form's button does not look final")
}
