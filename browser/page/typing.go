package page

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/go-rod/rod/lib/proto"
)

// fieldKind is how a field's text is replaced, as focusField in edit.js names it.
type fieldKind string

const (
	selectedField fieldKind = "selected" // its content is selected already
	standInField  fieldKind = "standIn"  // it takes the keys for an editor that draws its own text
)

func keyEvents(names ...string) (events []proto.Request) {
	for _, name := range names {
		key, _ := ParseKey(name) // the callers' names are valid
		events = append(events, key.events()...)
	}
	return events
}

const selectAll = "ControlOrMeta+a"

// Fit returns text as the field will hold it, or says why it cannot. A line break in a one-line field
// would submit its form, so it becomes a space.
func (e *Element) Fit(ctx context.Context, text string) (string, error) {
	text = e.oneLine(text)
	if e.Facts.Type != "number" && !e.isPicked() {
		return text, nil
	}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{{") {
		return text, nil // a placeholder, for the gate to fill or refuse
	}
	return text, e.named(e.run(ctx, nil, "checkText", text))
}

func (e *Element) oneLine(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if e.Facts.Tag != "input" {
		return text
	}
	return strings.ReplaceAll(strings.TrimRight(text, "\n"), "\n", " ")
}

// isPicked reports whether the field's value is picked from a control rather than typed.
func (e *Element) isPicked() bool {
	switch e.Facts.Type {
	case "date", "time", "datetime-local", "month", "week", "color", "range":
		return true
	}
	return false
}

// Type replaces the field's content with text, and notes if the field then holds something else.
// If slowly, it adds to the content one key at a time.
func (e *Element) Type(ctx context.Context, text string, slowly bool) error {
	text = e.oneLine(text)
	outcome, err := e.guarded(ctx, params{"append": slowly}, func(point) error {
		switch {
		case e.isPicked():
			return e.change(ctx, "setValue", text)
		case slowly:
			return e.typeKeys(ctx, text)
		}
		return e.replace(ctx, text)
	})
	switch {
	case err != nil:
		return err
	case outcome.Missed:
		return fmt.Errorf("%s lost the focus, and not all of the text was typed", e.name)
	case !slowly && !e.isPicked():
		e.compareHeld(ctx, outcome.Held, text)
	}
	return nil
}

// replace selects everything with the keyboard, as a person would: an editor keeps a selection of its own.
func (e *Element) replace(ctx context.Context, text string) error {
	var events []proto.Request
	if e.kind != selectedField {
		events = keyEvents(selectAll)
	}
	if text == "" {
		return e.dispatch(ctx, append(events, keyEvents("Delete")...)...)
	}
	if e.kind == standInField {
		var pasted bool
		if err := e.dispatch(ctx, events...); err != nil {
			return err
		}
		if err := e.b.run(ctx, e.doc, &pasted, "paste", text); err != nil || pasted {
			return delivered(err)
		}
		events = nil
	}
	return e.dispatch(ctx, append(events, proto.InputInsertText{Text: text})...)
}

func (e *Element) typeKeys(ctx context.Context, text string) error {
	if e.kind == standInField {
		if err := e.dispatch(ctx, keyEvents(selectAll, "ArrowRight")...); err != nil {
			return err
		}
	}
	for _, r := range text {
		events := []proto.Request{proto.InputInsertText{Text: string(r)}}
		if c, ok := findKey(string(r)); ok && unicode.IsGraphic(r) { // never Enter or Tab
			events = Key{cap: c}.events()
		}
		if err := e.dispatch(ctx, events...); err != nil {
			return err
		}
	}
	return nil
}

// heldText is what readBack in edit.js returns.
type heldText struct {
	Text     string
	IsEditor bool
}

func (h *heldText) differsFrom(typed string) bool {
	return h != nil && withoutSpace(h.Text) != withoutSpace(typed)
}

// compareHeld notes what a field holds if that is not what was typed. A field that has gone on to something else is left alone.
func (e *Element) compareHeld(ctx context.Context, held *heldText, text string) {
	if !held.differsFrom(text) {
		return
	}
	if held.IsEditor { // it draws only some of its text, and gives all of it when that is copied
		stillDiffers := false
		_, err := e.guarded(ctx, nil, func(point) error {
			if err := e.dispatch(ctx, keyEvents(selectAll)...); err != nil {
				return err
			}
			held = nil
			stillDiffers = e.b.run(ctx, e.doc, &held, "readBack", true) == nil && held.differsFrom(text)
			return e.dispatch(ctx, keyEvents("ArrowRight")...)
		})
		if err != nil || !stillDiffers {
			return
		}
	}
	now := e.b.Options().Redact(held.Text)
	e.b.update(func() { e.b.note(fmt.Sprintf("%s does not hold what was typed. It holds %q.", e.name, now)) })
}

// withoutSpace leaves out what editors write in their own way.
func withoutSpace(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }), "")
}
