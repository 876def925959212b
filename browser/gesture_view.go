package browser

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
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

// gestureAction describes the inputs of one step as one action, named after the weightiest.
func gestureAction(call guard.Call, page string, gestures []control.Gesture, findings []intent.Finding) guard.Action {
	gestures = withoutPasswords(gestures)
	main := weightiest(findings)
	finding := findings[main]
	form := formShown(gestures, findings)
	action := guard.Action{
		Call: call, Kind: kindOf(gestures[main]), Effect: guard.Reads, Data: rawInputOf(page, gestures, form),
		View: guard.View{
			Title: cmp.Or(finding.Title, plainTitle(gestures[main])), Where: page, Approve: cmp.Or(finding.Button, "Allow"),
			Irreversible: finding.Irreversible, Fields: gestureFields(gestures, form),
		},
	}
	if finding.Asks {
		action.Effect, action.AlwaysAsks = guard.Changes, cmp.Or(finding.Reason, "it may change something")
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
	if gestures[last].Control != nil && (submits(gestures[last]) || findings[last].Final) {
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

// addSurroundings lists a control's row, and the fields around it that the step does not itself fill in.
func addSurroundings(action *guard.Action, around control.Surroundings, gestures []control.Gesture) {
	fields := slices.DeleteFunc(slices.Clone(around.Fields), func(field control.Field) bool {
		return slices.ContainsFunc(gestures[:len(gestures)-1], func(earlier control.Gesture) bool { return earlier.Control.Node == field.Node })
	})
	if around.Record != "" {
		fields = slices.Insert(fields, 0, control.Field{Label: "In the row", Value: around.Record})
	}
	raw := action.Data.(rawInput)
	for _, field := range fields {
		raw.Beside = append(raw.Beside, [2]string{field.Label, field.Value})
	}
	action.Data, action.View.Fields = raw, append(action.View.Fields, formFields(fields)...)
	if around.More > 0 {
		action.View.Warnings = append(action.View.Warnings, fmt.Sprintf("%d more fields or selected rows are not listed.", around.More))
	}
}

// markUnlisted makes an action on a page that was loaded just once ask, as each one there does.
func markUnlisted(action *guard.Action, site allowlist.Address) {
	action.View.Warnings = append(action.View.Warnings, site.Rule()+" is not on your list.")
	if action.AlwaysAsks == "" {
		action.Kind, action.Site, action.AlwaysAsks = guard.KindSite, site.Rule(), "the site is not listed"
	}
}
