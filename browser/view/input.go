// Package view describes a page's inputs and requests to the guard, and so to a person, and words how they ended.
// It does no I/O and decides nothing.
package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
	"belay/browser/secrets"
	"belay/guard"
	"belay/internal/plain"
)

// rawInput is the exact data of a card about input to a page.
type rawInput struct {
	Page   string       `json:"page"`
	Inputs []rawGesture `json:"inputs"`
	Form   *rawForm     `json:"form,omitempty"`
	Beside [][2]string  `json:"beside,omitempty"`
}

type rawGesture struct {
	Verb    control.Verb   `json:"verb"`
	Text    string         `json:"text,omitempty"`
	Role    string         `json:"role,omitempty"`
	Name    string         `json:"name,omitempty"`
	Href    string         `json:"href,omitempty"`
	Amounts []string       `json:"amounts,omitempty"`
	Files   []control.File `json:"files,omitempty"`
	Dialog  string         `json:"dialog,omitempty"`
}

type rawForm struct {
	Method  string      `json:"method"`
	Action  string      `json:"action"`
	Fields  [][2]string `json:"fields"`
	Editors []string    `json:"editors,omitempty"`
}

// Step is the inputs of one call, with what has been read about them.
type Step struct {
	Call     guard.Call
	Page     string
	Gestures []control.Gesture
	Findings []intent.Finding
	Around   *control.Surroundings // of the last control, if they were read
	Entered  []control.Gesture     // what was typed, ticked or chosen in the page before
}

// Input describes the inputs of one step as one action, named after the weightiest.
func Input(step Step) guard.Action {
	page, gestures, findings := step.Page, WithoutPasswords(step.Gestures), step.Findings
	main := weightiest(findings)
	finding := findings[main]
	form := formShown(gestures, findings)
	raw := rawInputOf(page, gestures, form)
	action := guard.Action{
		Call: step.Call, Kind: kindOf(gestures[main]), Effect: guard.Reads,
		View: guard.View{
			Title: cmp.Or(finding.Title, plainTitle(gestures[main])), Where: page, Approve: cmp.Or(finding.Button, "Allow"),
			Irreversible: finding.Irreversible, Fields: gestureFields(gestures, form),
		},
	}
	if site, err := allowlist.ParseURL(page); err == nil {
		action.Account = site.Origin()
	}
	beside := step.beside(form)
	for _, field := range beside {
		raw.Beside = append(raw.Beside, [2]string{field.Label, field.Value})
	}
	action.Data, action.View.Fields = raw, append(action.View.Fields, formFields(beside)...)
	if step.Around != nil && step.Around.More > 0 {
		action.View.Warnings = append(action.View.Warnings, fmt.Sprintf("%d more fields or selected rows are not listed.", step.Around.More))
	}
	if finding.Asks {
		action.Effect, action.AlwaysAsks = EffectOf(finding.Act), cmp.Or(finding.Reason, "it may change something")
		action.Essence = essenceOfInput(raw, form)
		setMoney(&action, step.sumsPaid())
	}
	last := gestures[len(gestures)-1]
	switch {
	case len(gestures) > 1 && last.Verb == control.Click:
		action.View.Title = fmt.Sprintf("Fill in the form and click “%s”", plain.Cut(last.Control.Name, 60))
		action.View.Approve = cmp.Or(plain.Cut(last.Control.Name, 30), "Fill in and click")
	case len(gestures) > 1 && last.Verb == control.Press:
		action.View.Title = cmp.Or(findings[0].Title, plainTitle(gestures[0])) + " and press " + last.Text
	case len(gestures) > 1:
		action.View.Title, action.View.Approve = fmt.Sprintf("Fill in %d fields", len(gestures)), "Fill in"
	}
	if last.Verb == control.Click && last.Text != "" {
		describeClick(&action.View, last.Text)
	}
	describeSurroundings(&action.View, page, last, form)
	return action
}

// describeClick says how a click differs from a plain one.
func describeClick(view *guard.View, manner string) {
	view.Fields = append(view.Fields, guard.Field{Label: "Kind of click", Value: manner})
	if strings.Contains(manner, "double") {
		view.Title = strings.Replace(view.Title, "Click", "Double-click", 1)
	}
}

var verbTitles = map[control.Verb]string{
	control.Click: "Click", control.Type: "Type into", control.Press: "Press a key on",
	control.Select: "Choose an option of", control.Check: "Set", control.Drag: "Drag onto",
}

// plainTitle names an input that is free in itself, for when a rule or an unlisted site has it ask.
func plainTitle(gesture control.Gesture) string {
	if gesture.Control == nil {
		return "Answer the page's dialog"
	}
	name := "a control with no name"
	if gesture.Control.Name != "" {
		name = "“" + plain.Cut(gesture.Control.Name, 60) + "”"
	}
	return cmp.Or(verbTitles[gesture.Verb], "Act on") + " " + name
}

// weightiest picks the last final-looking input, or else the last one that asks.
func weightiest(findings []intent.Finding) int {
	best := len(findings) - 1
	for i, finding := range findings {
		if finding.Asks && (finding.Final || !findings[best].Final) {
			best = i
		}
	}
	return best
}

func kindOf(gesture control.Gesture) guard.Kind {
	switch {
	case gesture.Verb == control.Script:
		return guard.KindScript
	case gesture.Verb == control.Upload || len(gesture.Files) > 0:
		return guard.KindUpload
	case gesture.Verb == control.Type || gesture.Verb == control.Drop:
		return guard.KindType
	}
	return guard.KindClick
}

// formShown returns the form whose values the step may send.
func formShown(gestures []control.Gesture, findings []intent.Finding) *control.Form {
	last := len(gestures) - 1
	if gestures[last].Control != nil && (gestures[last].Submits() || findings[last].Final) {
		return gestures[last].Control.Form
	}
	return nil
}

func rawInputOf(page string, gestures []control.Gesture, form *control.Form) rawInput {
	raw := rawInput{Page: page}
	for _, gesture := range gestures {
		input := rawGesture{Verb: gesture.Verb, Text: gesture.Text, Files: gesture.Files}
		if facts := gesture.Control; facts != nil {
			input.Role, input.Name, input.Href, input.Amounts = facts.Role, facts.Name, facts.Href, facts.Amounts
		}
		if gesture.Dialog != nil {
			input.Dialog = gesture.Dialog.Message
		}
		raw.Inputs = append(raw.Inputs, input)
	}
	if form != nil {
		raw.Form = &rawForm{Method: form.Method, Action: form.Action, Fields: [][2]string{}}
		for _, field := range form.Fields {
			raw.Form.Fields = append(raw.Form.Fields, [2]string{field.Name, field.Value})
		}
		for _, editor := range form.Editors {
			raw.Form.Editors = append(raw.Form.Editors, editor.Value)
		}
	}
	return raw
}

// gestureFields lists every value once: what is entered, then the rest of the form.
func gestureFields(gestures []control.Gesture, form *control.Form) []guard.Field {
	var fields []guard.Field
	var entered []string
	for _, gesture := range gestures {
		for _, file := range gesture.Files {
			fields = append(fields, guard.Field{Label: "File", Value: fmt.Sprintf("%s (%d bytes)", filepath.Base(file.Path), file.Size)})
		}
		switch gesture.Verb {
		case control.Script:
			fields = append(fields, guard.Field{Label: "Script", Value: gesture.Text})
		case control.Accept:
			if gesture.Text != "" {
				fields = append(fields, guard.Field{Label: "Answer", Value: gesture.Text})
			}
		case control.Type, control.Select, control.Check, control.Drop:
			if facts := gesture.Control; facts != nil && (gesture.Text != "" || gesture.Verb == control.Type) {
				fields = append(fields, guard.Field{Label: cmp.Or(facts.Name, facts.Attrs["name"], "Text"), Value: gesture.Text, Arg: gesture.Arg})
				entered = append(entered, facts.Node)
			}
		default:
		}
	}
	if form != nil {
		rest := slices.DeleteFunc(slices.Concat(form.Editors, form.Fields), func(field control.Field) bool {
			return slices.Contains(entered, field.Node)
		})
		fields = append(fields, formFields(rest)...)
	}
	return fields
}

func formFields(fields []control.Field) []guard.Field {
	shown := make([]guard.Field, len(fields))
	for i, field := range fields {
		shown[i] = guard.Field{
			Label: cmp.Or(field.Label, field.Name), Value: field.Value,
			Hidden: field.Type == "hidden" || field.Type == "submit",
		}
	}
	return shown
}

// describeSurroundings adds what the page says around the control, and where it leads if that is elsewhere.
func describeSurroundings(view *guard.View, page string, gesture control.Gesture, form *control.Form) {
	if gesture.Control == nil {
		return
	}
	if prompt := gesture.Control.Prompt; prompt != "" {
		view.Detail = "The page asks: " + prompt
	} else if amounts := gesture.Control.Amounts; len(amounts) > 0 {
		view.Detail = "Amounts shown beside it: " + strings.Join(amounts, ", ")
	}
	target := gesture.Control.Href
	if form != nil {
		target = form.Action
	}
	from, _ := allowlist.ParseURL(page)
	if to, err := allowlist.ParseURL(target); err == nil && to.Origin() != from.Origin() {
		view.Warnings = append(view.Warnings, "It goes to another site: "+to.Origin())
	}
}

// beside lists a control's row, the fields around it, and what was entered in its page, less what the step or its form shows.
func (s Step) beside(form *control.Form) (fields []control.Field) {
	shown := map[string]bool{}
	for _, gesture := range s.Gestures {
		if gesture.Control != nil && gesture.Enters() {
			shown[gesture.Control.Node] = true
		}
	}
	if form != nil {
		for _, field := range slices.Concat(form.Fields, form.Editors) {
			shown[field.Node] = true
		}
	}
	add := func(field control.Field) {
		if !shown[field.Node] || field.Node == "" {
			fields, shown[field.Node] = append(fields, field), true
		}
	}
	if s.Around == nil {
		return nil
	}
	if s.Around.Record != "" {
		add(control.Field{Label: "In the row", Value: s.Around.Record})
	}
	for _, field := range s.Around.Fields {
		add(field)
	}
	for _, gesture := range WithoutPasswords(s.Entered) {
		add(control.Field{Label: cmp.Or(gesture.Control.Name, gesture.Control.Attrs["name"], "Text"), Value: enteredValue(gesture), Node: gesture.Control.Node})
	}
	return fields
}

func enteredValue(gesture control.Gesture) string {
	var names []string
	for _, file := range gesture.Files {
		names = append(names, filepath.Base(file.Path))
	}
	if gesture.Verb == control.Click {
		return "clicked"
	}
	return cmp.Or(strings.Join(names, ", "), gesture.Text)
}

// Free turns an input's action into that of one that needs no card. What it sends is still judged.
func Free(action *guard.Action) {
	action.Effect, action.AlwaysAsks, action.OffersTyping = guard.Reads, "", false
	action.Essence, action.Same = nil, ""
	action.Amount, action.Currency, action.AmountUnknown = decimal.Zero, "", false
}

// AddDestination puts on a card where its input leads.
func AddDestination(action *guard.Action, step Step) {
	last := step.Gestures[len(step.Gestures)-1]
	switch c := last.Control; {
	case last.Submits():
		action.View.Fields = append(action.View.Fields, guard.Field{Label: "Sent as", Value: c.Form.Method + " " + c.Form.Action})
	case c != nil && c.Href != "":
		action.View.Fields = append(action.View.Fields, guard.Field{Label: "Opens", Value: c.Href})
	}
}

// WithoutPasswords copies gestures for a card or a record. The page reader hides those in forms.
func WithoutPasswords(gestures []control.Gesture) []control.Gesture {
	copied := slices.Clone(gestures)
	for i, gesture := range copied {
		if gesture.Verb == control.Type && gesture.Control.Type == "password" && !secrets.IsPlaceholder(gesture.Text) {
			copied[i].Text = control.Hidden
		}
	}
	return copied
}

// MarkUnlisted makes an action on a page that was loaded just once ask, as each one there does.
func MarkUnlisted(action *guard.Action, site allowlist.Address) {
	action.View.Warnings = append(action.View.Warnings, site.Rule()+" is not on your list.")
	if action.AlwaysAsks == "" {
		action.Kind, action.Site, action.AlwaysAsks = guard.KindSite, site.Rule(), "the site is not listed"
	}
}
