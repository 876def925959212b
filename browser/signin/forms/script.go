package forms

import (
	"context"
	_ "embed"
	"errors"
)

//go:embed script.js
var source string

// Script runs this package's script in the frames of a browser. It is given the function that
// calls JavaScript in a frame's isolated world.
type Script func(ctx context.Context, frame, function string, result any, args ...any) error

// Look reads a tab, given its frames with the main one first. following is as for Recognise.
func (p Script) Look(ctx context.Context, frames []string, following bool) (Tab, error) {
	var tab Tab
	for i, frame := range frames {
		view := View{Frame: frame}
		if err := p(ctx, frame, source, &view, "look"); err == nil {
			tab.Views = append(tab.Views, view)
		} else if i == 0 {
			return tab, err
		}
	}
	if len(tab.Views) == 0 {
		return tab, errors.New("no page is open")
	}
	tab.Step, tab.Problem = Recognise(tab.Views, following)
	return tab, nil
}

// Field describes an input element.
func (p Script) Field(ctx context.Context, frame, node string) (field Field, err error) {
	err = p(ctx, frame, source, &field, "field", node)
	return field, err
}

// Seal keeps whatever a field will hold from being read out or copied.
func (p Script) Seal(ctx context.Context, frame, node string) error {
	return p(ctx, frame, source, nil, "seal", node)
}

// Fill replaces a field's text, unless its origin or its form's target is no longer as in field.
// A secret's field is sealed. A code is spread over one-digit boxes.
func (p Script) Fill(ctx context.Context, frame string, field Field, text string, secret bool) error {
	var problem string
	if err := p(ctx, frame, source, &problem, "fill", field, text, secret); err != nil || problem == "" {
		return err
	}
	return errors.New("the sign-in could not be filled in: " + problem)
}

// Value returns an element's text if it is a field, and whether it is sealed.
func (p Script) Value(ctx context.Context, frame, node string) (value string, sealed bool, err error) {
	var reply struct {
		Value  string
		Sealed bool
	}
	err = p(ctx, frame, source, &reply, "value", node)
	return reply.Value, reply.Sealed, err
}

// Focused names the field that has the keyboard. Its Node is empty if none in this frame has.
func (p Script) Focused(ctx context.Context, frame string) (field Field, err error) {
	err = p(ctx, frame, source, &field, "focused")
	return field, err
}

// Typed returns the text of a field, or of the row of boxes that it starts.
func (p Script) Typed(ctx context.Context, frame, node string) (text string, err error) {
	err = p(ctx, frame, source, &text, "typed", node)
	return text, err
}

// Contents is what a script in a frame could read.
type Contents struct {
	Markup string // with the values of fields
	Stored string // storage and cookies
	Traces string // addresses, past requests and history
}

// Contents reads a frame whole.
func (p Script) Contents(ctx context.Context, frame string) (contents Contents, err error) {
	err = p(ctx, frame, source, &contents, "contents")
	return contents, err
}

// Veil blanks each field and text that is secret until Unveil, and reports whether there was any.
// The texts come here to be judged, so that no secret goes to a frame that lacks it.
func (p Script) Veil(ctx context.Context, frame string, secret func(string) bool, sealedToo bool) (veiled bool, err error) {
	var texts []string
	if err := p(ctx, frame, source, &texts, "texts"); err != nil {
		return false, err
	}
	indexes := []int{}
	for i, text := range texts {
		if secret(text) {
			indexes = append(indexes, i)
		}
	}
	err = p(ctx, frame, source, &veiled, "veil", indexes, sealedToo)
	return veiled, err
}

// Unveil undoes Veil.
func (p Script) Unveil(ctx context.Context, frame string) error {
	return p(ctx, frame, source, nil, "unveil")
}
