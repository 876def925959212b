// Package forms knows what signing in looks like: its forms, its requests and its refusals. Its page
// script puts a secret where it is told to, and finds where one has got to.
// It decides no destination, files no card and opens no vault.
package forms

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// View is what one frame shows.
type View struct {
	Frame    string `json:"-"`
	URL      string `json:"url"`
	Title    string `json:"title"`
	Document string `json:"document"` // differs for each load
	Status   int    `json:"status"`
	Text     string `json:"text"`
	Forms    []Form `json:"forms"`
	Links    []Link `json:"links"`
	HandsOff bool   `json:"handsOff"` // it holds a form that passes a sign-in on to another site
}

// Link is a link or a button. Node is empty unless it shows, outside any form.
type Link struct{ Name, Node string }

// Form is a form, or the fields of a page or dialog that has none.
type Form struct {
	Hints, Heading, Text string
	Covered              bool     // by a dialog
	Hidden               []string // the names of its hidden fields
	Fields               []Field
	Buttons              []Button
}

// Field is a visible field that takes text.
type Field struct {
	Node   string `json:"node"`
	Origin string `json:"origin"` // of its frame
	Action string `json:"action"` // of its form; empty without one

	Type, Label, Hints, Autocomplete string
	Filled, Required, Fixed, Search  bool
	Masked                           bool // it shows dots
	Box                              bool // it is one of a row that take a digit each
}

// Button is something in a form that can be pressed.
type Button struct {
	Node, Name, Action string
	Submits            bool
	After              int // how many of the form's fields come before it
}

// Step is one page of a sign-in. A field that it does not ask for is nil.
type Step struct {
	View                     *View
	Username, Password, Code *Field
	Button                   *Button // nil if Enter sends it
	// CodeIsSent says that the code comes by message rather than from an authenticator.
	CodeIsSent bool
	// Missing is the label of another field that must be filled first.
	Missing string
	guessed bool // nothing but its fields says that it signs in
}

// ErrNoForm means that nothing on the page resembles a sign-in.
var ErrNoForm = errors.New("this page has no sign-in form")

// ErrCovered means that a dialog lies over the sign-in form.
var ErrCovered = errors.New("a dialog covers the sign-in form. Close it, then call again")

// OtherForm is the error for a form that takes a password or code, but is not for signing in.
type OtherForm string

func (e OtherForm) Error() string {
	return "the form on this page does more than sign in: " + string(e)
}

// Recognise finds the step of a sign-in that the frames show. following says that belay has just
// completed the step before, which is evidence for a form that has little to say for itself.
func Recognise(views []View, following bool) (*Step, error) {
	var best *Step
	problem := ErrNoForm
	for i := range views {
		for _, form := range views[i].Forms {
			step, err := recognise(&views[i], form, following)
			if err == nil && (best == nil || step.rank() > best.rank()) {
				best = step
			} else if err != nil && !errors.Is(err, ErrNoForm) {
				problem = err
			}
		}
	}
	if best == nil {
		return nil, problem
	}
	return best, nil
}

// rank prefers the form that is furthest along, and then the one that says what it is.
func (s *Step) rank() int {
	rank := 0
	for i, has := range []bool{s.Button != nil && signingIn.in(s.Button.Name), s.Password != nil, s.Code != nil} {
		if has {
			rank += 1 << i
		}
	}
	return rank
}

// Last returns the last field that the step fills.
func (s *Step) Last() *Field { return cmp.Or(s.Code, s.Password, s.Username) }

// Fills reports whether a node is one of the step's fields.
func (s *Step) Fills(node string) bool {
	return slices.ContainsFunc([]*Field{s.Username, s.Password, s.Code}, func(f *Field) bool { return f != nil && f.Node == node })
}

// Target returns the address that the step's form is sent to; empty if it has none.
func (s *Step) Target() string {
	if s.Button != nil && s.Button.Action != "" {
		return s.Button.Action
	}
	return s.Last().Action
}

func recognise(view *View, form Form, following bool) (*Step, error) {
	step := &Step{View: view}
	others := step.assign(form.untilSignIn(), following)
	if step.Last() == nil {
		return nil, ErrNoForm
	}
	step.Button = form.button(slices.IndexFunc(form.Fields, func(f Field) bool { return f.Node == step.Last().Node }))
	doubt := cmp.Or(step.contradiction(form, others), step.wantOfEvidence(form, others, following))
	switch {
	case doubt != "" && (step.Last() == step.Username || form.Covered):
		return nil, ErrNoForm
	case doubt != "":
		return nil, OtherForm(doubt)
	case form.Covered:
		return nil, ErrCovered
	}
	if i := slices.IndexFunc(others, func(f Field) bool { return !f.Filled && (f.Required || captcha.in(f.Label, f.Hints)) }); i >= 0 {
		step.Missing = cmp.Or(others[i].Label, others[i].Hints, "with no label")
	}
	step.CodeIsSent = step.Code != nil && sentCode.in(form.Heading, form.Text) && !authenticatorApp.in(form.Heading, form.Text)
	return step, nil
}

// untilSignIn leaves out the empty fields after a "Sign in" button: some sites put a whole page into one form.
func (f Form) untilSignIn() Form {
	password := slices.IndexFunc(f.Fields, func(field Field) bool { return field.takesPassword() })
	for _, b := range f.Buttons {
		if password >= 0 && b.After > password && b.Submits && signingIn.is(b.Name) &&
			!slices.ContainsFunc(f.Fields[b.After:], func(field Field) bool { return field.Filled }) {
			f.Fields = f.Fields[:b.After]
			break
		}
	}
	return f
}

// assign gives the step its fields, and returns the form's other ones.
func (s *Step) assign(form Form, following bool) (others []Field) {
	fields := slices.DeleteFunc(slices.Clone(form.Fields), func(f Field) bool { return f.Search || f.Fixed && !f.Box && (f.Filled || !f.takesPassword()) })
	for i, f := range fields {
		lone := len(fields) == 1 && f.Type != "password" &&
			(anyCode.in(f.Label, f.Hints) && oneTimeCode.in(form.Heading, form.Text, s.View.Title) || following && f.AcceptsCode())
		switch {
		case f.Box && s.Code != nil && s.Code.Box:
		case s.Code == nil && (f.TakesCode() || lone):
			s.Code = &fields[i]
		case s.Password == nil && f.takesPassword():
			s.Password, s.Username = &fields[i], usernameAmong(others, true)
		default:
			others = append(others, f)
		}
	}
	if s.Password == nil && s.Code == nil {
		s.Username = usernameAmong(others, false)
	}
	return slices.DeleteFunc(slices.Clone(others), func(f Field) bool { return s.Username != nil && f.Node == s.Username.Node })
}

// usernameAmong picks the best of the fields, and the nearer of equals. Beside a password, any text field will do.
func usernameAmong(fields []Field, besidePassword bool) (best *Field) {
	bestScore := 1
	for _, f := range fields {
		score := 0
		switch {
		case !slices.Contains([]string{"text", "email", "tel", "number"}, f.Type):
		case strings.Contains(f.Autocomplete, "username"):
			score = 3
		case f.namesAccount():
			score = 2
		case besidePassword && !captcha.in(f.Label, f.Hints):
			score = 1
		}
		if score >= bestScore {
			best, bestScore = &f, score
		}
	}
	return best
}

func (f *Field) namesAccount() bool {
	return f.Type == "email" || accountName.in(f.Autocomplete, f.Label, f.Hints)
}

// takesPassword also knows a field that becomes a password field only when it is used, or that is showing its password.
func (f *Field) takesPassword() bool {
	return f.Type == "password" || f.Type == "text" && (f.Masked || f.Autocomplete == "current-password" || passwordName.is(f.Label))
}

// TakesPaymentDetail reports whether the field is for a sum or a payee, which whoever approves it must see.
func (f *Field) TakesPaymentDetail() bool {
	return payment.in(f.Label, f.Hints) && !f.takesPassword() && !anyCode.in(f.Label, f.Hints) && !f.TakesCode()
}

// TakesCode reports whether the field says that it is for a one-time code.
func (f *Field) TakesCode() bool {
	typed := slices.Contains([]string{"text", "tel", "number", "password"}, f.Type)
	return typed && !f.Search && (f.Box || f.Autocomplete != "current-password" && oneTimeCode.in(f.Autocomplete, f.Label, f.Hints))
}

// AcceptsCode is TakesCode for a field that the agent chose, where "Code" alone is enough.
func (f *Field) AcceptsCode() bool {
	return f.TakesCode() || !f.Search && (onlyCode.is(f.Label) || f.Label == "" && onlyCode.is(f.Hints))
}

// button picks what sends the form, given the place of the last field that is filled.
func (f Form) button(last int) *Button {
	follows := func(b Button) bool { return b.After > last }
	signsIn := func(b Button) bool { return signingIn.in(b.Name) && !otherWay.in(b.Name) }
	for _, fits := range []func(Button) bool{
		func(b Button) bool { return b.Submits && signsIn(b) },
		func(b Button) bool { return b.Submits && goingOn.is(b.Name) },
		func(b Button) bool { return follows(b) && (signsIn(b) || goingOn.is(b.Name)) },
		func(b Button) bool { return b.Submits }, // what Enter would press
	} {
		if i := slices.IndexFunc(f.Buttons, fits); i >= 0 {
			return &f.Buttons[i]
		}
	}
	return nil
}
