package view

import (
	"net/http"

	"belay/browser/control"
	"belay/browser/protocol"
)

// inputEssence is what an input would do, the same in a fresh browser if it is the same change.
type inputEssence struct {
	Page   []control.Field   `json:"page"`
	Inputs []rawGesture      `json:"inputs"`
	Links  [][]control.Field `json:"links,omitempty"`
	Form   []control.Field   `json:"form,omitempty"`
	Beside [][2]string       `json:"beside,omitempty"`
}

func essenceOfInput(raw rawInput, form *control.Form) inputEssence {
	ofAddress := func(address string) []control.Field {
		return protocol.Essence(protocol.Request{Method: http.MethodGet, URL: address})
	}
	essence := inputEssence{Page: ofAddress(raw.Page), Beside: raw.Beside}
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
