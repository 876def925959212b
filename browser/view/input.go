// Package view describes a page's inputs and requests to the guard, and so to a person, and words how they ended.
// It does no I/O and decides nothing.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
	"belay/browser/secrets"
	"belay/browser/words"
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
	Opener   *Step                 // the last one outside the dialog or menu that this one answers
	Previous *Step                 // the click just before it in its page, if that had no card
	ByScript bool                  // its author's typing is not in Entered
	Given    bool                  // the page has had it, and may have changed since
}

func (s Step) control() *control.Facts {
	if len(s.Gestures) == 0 {
		return nil
	}
	return s.Gestures[len(s.Gestures)-1].Control
}

// IsInRow reports whether the step's control is in a row of a table or list.
func (s Step) IsInRow() bool { return s.control() != nil && s.control().Row != "" }

func (s Step) act() words.Act { return s.Findings[weightiest(s.Findings)].Act }

// form returns the form whose values the step may send.
func (s Step) form() *control.Form {
	last := len(s.Gestures) - 1
	if c := s.control(); c != nil && (s.Gestures[last].Submits() || s.Findings[last].Final) {
		return c.Form
	}
	return nil
}

// contents are what a card says about a step.
type contents struct {
	effect guard.Effect
	values values
	billed bill // what the page asks for, if the card shows that
	bill   bill // what the step pays or books
}

func (s Step) contents(act words.Act) contents {
	c, fields := contents{effect: EffectOf(act), billed: s.billed()}, s.fieldValues()
	if act == words.Pays {
		c.bill = c.billed
	} else if !slices.ContainsFunc(c.billed.lines, isDue) || len(c.billed.lines) > mostPrinted {
		c.billed = bill{}
	}
	if row := s.control(); row != nil {
		for i, v := range fields {
			if v.selects && v.Value == row.Row && !v.pending {
				fields[i].Value = "this row"
			}
		}
	}
	c.bill = c.bill.withFields(fields, act == words.Pays)
	c.bill.unreadable = c.bill.unreadable || act == words.Pays && s.Around != nil && s.Around.More > 0
	c.values = append(s.pageValues(fields, c.billed), fields...)
	if last := s.Gestures[len(s.Gestures)-1]; last.Enters() && s.control() != nil && s.control().Shown.Selects {
		c.values = fields // the row is its value
	}
	return c
}

// Input describes the inputs of one step as one action, named after the weightiest.
func Input(step Step) guard.Action {
	main := weightiest(step.Findings)
	finding, c := step.Findings[main], step.contents(step.act())
	action := guard.Action{Call: step.Call, Kind: kindOf(step.Gestures[main]), Effect: guard.Reads, View: step.heading()}
	if site, err := allowlist.ParseURL(step.Page); err == nil {
		action.Account = site.Origin()
	}
	raw := step.raw(c)
	if action.Data = raw; finding.Asks {
		action.Effect, action.AlwaysAsks = c.effect, cmp.Or(finding.Reason, "it may change something")
		action.Essence = essenceOfInput(raw, step.form(), step.substance(c))
		setMoney(&action, c.bill)
	}
	step.show(&action.View, c)
	warnOfOtherSite(&action.View, step)
	return action
}

// heading says what a step does, and to what.
func (s Step) heading() guard.View {
	gestures, main := s.Gestures, weightiest(s.Findings)
	finding, last := s.Findings[main], gestures[len(gestures)-1]
	view := guard.View{
		Title: cmp.Or(finding.Title, plainTitle(gestures[main])), Subject: s.subject(), Where: s.Page,
		Approve: cmp.Or(finding.Button, "Allow"), Irreversible: finding.Irreversible,
	}
	switch {
	case len(gestures) > 1 && last.Verb == control.Click:
		view.Title = fmt.Sprintf("Fill in the form and click “%s”", plain.Cut(last.Control.Name, 60))
		view.Approve = cmp.Or(plain.Cut(last.Control.Name, 30), "Fill in and click")
	case len(gestures) > 1 && last.Verb == control.Press:
		view.Title = cmp.Or(s.Findings[0].Title, plainTitle(gestures[0])) + " and press " + last.Text
	case len(gestures) > 1:
		view.Title, view.Approve = fmt.Sprintf("Fill in %d fields", len(gestures)), "Fill in"
	case last.Verb == control.Click && s.dialogName() != "" && !strings.HasSuffix(view.Title, "?”"):
		view.Title, view.Subject = fmt.Sprintf("%s in “%s”", plainTitle(last), plain.Cut(s.dialogName(), 80)), ""
		if s.Opener != nil {
			view.Subject = s.Opener.subject()
		}
	}
	if s.Around != nil && view.Subject == "" {
		view.Subject = s.Around.Title
	}
	if question := s.question(); question != "" && !strings.Contains(view.Title, question) {
		view.Detail = "The page says: " + question
	}
	return view
}

// show puts a step's contents on its card.
func (s Step) show(view *guard.View, c contents) {
	layOut(view, c.values, c.effect)
	last := s.Gestures[len(s.Gestures)-1]
	if c.effect == guard.MovesMoney {
		view.Payee = cmp.Or(view.Payee, payeeIn(strings.TrimSuffix(view.Title, "”"), s.question()))
	}
	view.Payee = plain.Cut(view.Payee, 200)
	if last.Verb == control.Click && last.Text != "" {
		describeClick(view, last.Text)
	}
	if s.Around != nil && s.Around.More > 0 {
		view.Warnings = append(view.Warnings, fmt.Sprintf("%d more fields or selected rows are not listed.", s.Around.More))
	}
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
	control.Check: "Set", control.Drag: "Drag onto",
}

// plainTitle names an input that is free in itself, for when its requests, a rule or an unlisted site have it ask.
func plainTitle(gesture control.Gesture) string {
	c := gesture.Control
	switch {
	case gesture.Dialog != nil:
		return "Answer OK to “" + plain.Cut(gesture.Dialog.Message, 120) + "”"
	case c == nil:
		return "Answer the page's dialog"
	}
	name := "a control with no name"
	if label := cmp.Or(c.Name, c.Shown.Label); label != "" {
		name = "“" + plain.Cut(label, 60) + "”"
	}
	switch {
	case gesture.Verb == control.Press && (c.Tag == "body" || c.Tag == "html"):
		return "Press " + gesture.Text
	case gesture.Verb == control.Press && c.Type != "password":
		return "Press " + gesture.Text + " on " + name
	case c.Role == "checkbox" && c.Shown.Selects:
		return "Tick or untick a row"
	case c.Role == "checkbox" && gesture.Enters():
		return map[bool]string{true: "Tick ", false: "Untick "}[tickOf(gesture) == "ticked"] + name
	case gesture.Verb == control.Select:
		return "Choose “" + plain.Cut(gesture.Text, 60) + "” in " + name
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

func (s Step) raw(c contents) rawInput {
	raw := rawInput{Page: s.Page}
	for _, gesture := range WithoutPasswords(s.Gestures) {
		input := rawGesture{Verb: gesture.Verb, Text: gesture.Text, Files: gesture.Files}
		if facts := gesture.Control; facts != nil {
			input.Role, input.Name, input.Href = facts.Role, facts.Name, facts.Href
		}
		if gesture.Dialog != nil {
			input.Dialog = gesture.Dialog.Message
		}
		raw.Inputs = append(raw.Inputs, input)
	}
	for _, sum := range slices.Concat(c.billed.sums, c.billed.extras) {
		last := &raw.Inputs[len(raw.Inputs)-1]
		last.Amounts = append(last.Amounts, sum.Display())
	}
	if form := s.form(); form != nil {
		raw.Form = &rawForm{Method: form.Method, Action: form.Action, Fields: [][2]string{}}
		for _, field := range form.Fields {
			raw.Form.Fields = append(raw.Form.Fields, [2]string{field.Name, field.Value})
		}
		for _, editor := range form.Editors {
			raw.Form.Editors = append(raw.Form.Editors, editor.Value)
		}
	}
	for _, v := range c.values {
		if v.File.Path != "" && !v.pending {
			raw.Beside = append(raw.Beside, [2]string{v.File.Path, "sha256:" + v.File.SHA256})
		} else if v.inForm == nil && !v.pending {
			raw.Beside = append(raw.Beside, [2]string{v.Label, v.Value})
		}
	}
	return raw
}

func warnOfOtherSite(view *guard.View, step Step) {
	c := step.control()
	if c == nil {
		return
	}
	target := c.Href
	if form := step.form(); form != nil {
		target = form.Action
	}
	from, _ := allowlist.ParseURL(step.Page)
	if to, err := allowlist.ParseURL(target); err == nil && to.Origin() != from.Origin() {
		view.Warnings = append(view.Warnings, "It goes to another site: "+to.Origin())
	}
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
