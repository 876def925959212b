// Package control holds the facts that belay reads about an element and the input about to reach it.
// It judges nothing: the page reader fills these in, and the gate judges them.
package control

import "slices"

// Verb is a kind of input.
type Verb string

// The kinds of input that a tool can give.
const (
	Click    Verb = "click"    // Text is empty, or such as "Control+double" or "right"
	Type     Verb = "type"     // Text goes into the control
	Press    Verb = "press"    // Text is the key, such as "Control+s"; the control has the focus
	Select   Verb = "select"   // Text is the chosen options' labels
	Check    Verb = "check"    // a form fill sets a checkbox, radio button or slider to Text
	Drag     Verb = "drag"     // the control is where it is dropped; Text names what is dragged
	Drop     Verb = "drop"     // Text or Files are dropped on the control from outside
	Upload   Verb = "upload"   // Files go into the control
	Accept   Verb = "accept"   // Dialog is accepted; Text answers a prompt
	Script   Verb = "script"   // Text is the agent's own code
	Navigate Verb = "navigate" // Text is the address
)

// Gesture is one input and the element that would get it.
type Gesture struct {
	Verb    Verb    `json:"verb"`
	Text    string  `json:"text,omitempty"`
	Arg     string  `json:"-"` // the call's argument that holds Text, if a person may edit it
	Control *Facts  `json:"control,omitempty"`
	From    *Facts  `json:"from,omitempty"` // what is dragged
	Files   []File  `json:"files,omitempty"`
	Dialog  *Dialog `json:"dialog,omitempty"`
}

// Facts describe the element that would act on an input: for a click on an icon, its button.
type Facts struct {
	Node  string `json:"node"`  // the same for as long as it is the same element
	Frame string `json:"frame"` // its frame's DevTools id
	Page  string `json:"page"`  // its frame's address
	Lang  string `json:"lang,omitempty"`
	// Selector matched only the target, when a call named that by a reference. It is empty if none was unique.
	Selector string `json:"selector,omitempty"`

	Tag  string `json:"tag"`
	Type string `json:"type,omitempty"` // of an input or button, as the browser resolves it
	Role string `json:"role,omitempty"`
	Name string `json:"name,omitempty"` // accessible name
	Text string `json:"text,omitempty"` // visible text, where it differs from Name

	// Attrs holds id, class, name, title, placeholder, autocomplete, inputmode, download, target,
	// rel, onclick, formaction, formmethod and the aria-* and data-* attributes, each cut to 200 characters.
	Attrs map[string]string `json:"attrs,omitempty"`
	// Within holds the roles of its ancestors, nearest first, such as navigation, search, tablist,
	// menu, dialog, row, heading and article.
	Within []string `json:"within,omitempty"`
	// Around holds the ids and classes of its nearest ancestors, nearest first.
	Around []string `json:"around,omitempty"`
	// Column holds the text of the same control in some other rows of its table or list, if they lead to like addresses.
	Column []string `json:"column,omitempty"`
	// Icon says that it shows no letter or digit. Repeated says that other rows have the same control, each for its own record.
	Icon     bool `json:"icon,omitempty"`
	Repeated bool `json:"repeated,omitempty"`
	// Prompt is the start of the text of the dialog element around it.
	Prompt string `json:"prompt,omitempty"`
	// Row is the text of the row that it is in, without buttons and times.
	Row string `json:"row,omitempty"`
	// Shown is how a field reads before the input.
	Shown Shown `json:"shown,omitzero"`

	Editable bool   `json:"editable,omitempty"`
	Href     string `json:"href,omitempty"`    // absolute
	Submits  bool   `json:"submits,omitempty"` // a click on it submits Form
	Form     *Form  `json:"form,omitempty"`
}

// MayActOnRow reports whether the element is an icon or a control that each row repeats. It is false if f is nil.
func (f *Facts) MayActOnRow() bool { return f != nil && (f.Icon || f.Repeated) }

// IsWithin reports whether the element is inside one with any of these roles. It is false if f is nil.
func (f *Facts) IsWithin(roles ...string) bool {
	return f != nil && slices.ContainsFunc(f.Within, func(role string) bool { return slices.Contains(roles, role) })
}

// Form is a form as it would be sent by this control or, from a field, by Enter.
type Form struct {
	Action string            `json:"action"` // absolute, after the submitter's formaction
	Method string            `json:"method"` // upper case, after the submitter's formmethod
	Role   string            `json:"role,omitempty"`
	Attrs  map[string]string `json:"attrs,omitempty"` // id, class, name, aria-label, enctype
	// Charset is the character set in which the browser sends it.
	Charset string  `json:"charset,omitempty"`
	Button  string  `json:"button,omitempty"` // the name of the button that Enter would press
	Fields  []Field `json:"fields,omitempty"` // in the order of FormData, the submitter included
	// Editors are its rich-text editors. They have no Name: a script copies their text into a field.
	Editors []Field `json:"editors,omitempty"`
}

// Hidden stands for the value of a password field, or of one that was: such values are never read.
const Hidden = "[redacted]"

// Field is one entry of a form.
type Field struct {
	Name  string `json:"name"`
	Value string `json:"value"` // of a file field, the file's name
	Type  string `json:"type"`  // hidden, password, search, select, textarea, file, submit...
	Label string `json:"label,omitempty"`
	Node  string `json:"node,omitempty"`
	Shown Shown  `json:"shown,omitzero"`
}

// Shown is a field as a person reads it.
type Shown struct {
	Key     string `json:"key,omitempty"`     // its node; the radio buttons of a group share one
	Label   string `json:"label,omitempty"`   // or else its column, or the text before it
	Value   string `json:"value,omitempty"`   // in words: an option's label, "ticked". It may be cut short.
	Was     string `json:"was,omitempty"`     // what the page's markup gave it, if that differs
	Touched bool   `json:"touched,omitempty"` // it has had input, or no longer has its default
	Selects bool   `json:"selects,omitempty"` // it selects a row, and Value is that row's text
	Unseen  bool   `json:"unseen,omitempty"`
	Closed  bool   `json:"closed,omitempty"` // it is in a dialog that is not open
}

// Surroundings are what a page shows around a control.
type Surroundings struct {
	Headings []string // those that it stands under, the outer first
	Title    string   // of the selected tab of the application, or else of the document
	Lines    []Line   // nearest first
	Fields   []Field  // those near it that are filled or ticked, and that its form would not send
	Given    []Field  // those anywhere in its frame that have had input
	More     int      // how many fields were left out
}

// Line is a piece of a page's text, with the label that is printed before or above it.
type Line struct {
	Label, Text string
	Level       int  // how many ancestors up from the control it is
	Own         bool // it is in the control's own row
	Listed      bool // it is another row of a table or list
	Guessed     bool // only its place makes the label one
}

// File is a workspace file, hashed when it was chosen.
type File struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`
}

// Dialog is an open alert, confirm, prompt or beforeunload dialog.
type Dialog struct {
	ID      string `json:"id"` // differs for each opening
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"default,omitempty"` // a prompt's answer
	Frame   string `json:"frame"`
	Page    string `json:"page"`
}

// Link is a control that leads to an address by GET.
type Link struct {
	Href string `json:"href"` // absolute
	Name string `json:"name"`
	Form bool   `json:"form,omitempty"` // the submit button of a form; Href is its action, with the button's own value as the query
}
