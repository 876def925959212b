package view

import (
	"net/http"
	"slices"

	"belay/browser/control"
	"belay/browser/protocol"
	"belay/guard"
	"belay/internal/lazy"
)

// inputEssence is what an input would do, the same in a fresh browser if it is the same change.
type inputEssence struct {
	Page   []control.Field   `json:"page"`
	Inputs []rawGesture      `json:"inputs"`
	Links  [][]control.Field `json:"links,omitempty"`
	Form   []control.Field   `json:"form,omitempty"`
	Beside [][2]string       `json:"beside,omitempty"`
}

func essenceOfInput(raw rawInput, form *control.Form, beside [][2]string) inputEssence {
	ofAddress := func(address string) []control.Field {
		return protocol.Essence(protocol.Request{Method: http.MethodGet, URL: address})
	}
	essence := inputEssence{Page: ofAddress(raw.Page), Beside: beside}
	for _, input := range raw.Inputs {
		if input.Href != "" {
			essence.Links, input.Href = append(essence.Links, ofAddress(input.Href)), ""
		}
		essence.Inputs = append(essence.Inputs, input)
	}
	if form != nil {
		essence.Form = protocol.FormEssence(form)
	}
	return essence
}

// What a heading or an untouched field says differently as time passes: a count, a greeting, a clock.
var passing = lazy.Regexp(`\(\d+\)|\b\d{1,2}:\d\d(:\d\d)?\b|(?i:\b(good (morning|afternoon|evening|night)|guten \w+|bonjour|bonsoir|today)\b.*)`)

// substance is what must stay the same around a control for it to be the same change: the record, who, how much, and the fields.
// A page's other text is left out, since it changes by itself.
func (s Step) substance(c contents) [][2]string {
	kept := [][2]string{{"subject", passing().ReplaceAllString(s.subject(), "")}}
	for _, sum := range slices.Concat(c.billed.sums, c.billed.extras) {
		kept = append(kept, [2]string{"sum", sum.String()})
	}
	for _, v := range c.values {
		switch {
		case v.File.SHA256 != "":
			kept = append(kept, [2]string{v.Label, v.File.SHA256})
		case v.inForm != nil || v.pending: // the form and the gestures are compared whole
		case v.source == fromUntouched:
			kept = append(kept, [2]string{v.Label, passing().ReplaceAllString(v.Value, "")})
		case v.source != fromPage, payeeRank(v.Label, v.Value) > 0, isReference(v.Label) && !hasSum(v.Value):
			kept = append(kept, [2]string{v.Label, v.Value})
		case c.effect == guard.MovesMoney && v.Label == unlabelled: // it may be all that names the payee
			kept = append(kept, [2]string{v.Label, withoutDigits(v.Value)})
		}
	}
	return kept
}

func hasSum(text string) bool {
	sums, _ := sumsOf(control.Line{Text: text})
	return len(sums) > 0
}

// SameSurroundings reports whether a step's card still holds for what is around its control now.
func SameSurroundings(step Step, now control.Surroundings) bool {
	later := step
	later.Around = &now
	return step.Around.More == now.More && slices.Equal(step.substance(step.contents(step.act())), later.substance(later.contents(step.act())))
}
