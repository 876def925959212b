package cards

// View is what a person is shown about an action. All of it is plain text.
type View struct {
	Title        string   `json:"title"`                  // what will happen: Click “Pay $40”
	Subject      string   `json:"subject,omitempty"`      // what it is about, in the page's words: Bill 7
	Where        string   `json:"where,omitempty"`        // the page's address or the account's name
	Payee        string   `json:"payee,omitempty"`        // who is paid or written to
	Detail       string   `json:"detail,omitempty"`       // a sentence more, such as which control caused it
	Approve      string   `json:"approve"`                // the approving button: Pay $40
	Decline      string   `json:"decline,omitempty"`      // the rejecting button, if not "Reject"
	Frees        string   `json:"frees,omitempty"`        // what "only-reads" would let through from now on
	Irreversible bool     `json:"irreversible,omitempty"` // it cannot be undone
	Warnings     []string `json:"warnings,omitempty"`
	Fields       []Field  `json:"fields,omitempty"`
	Parts        []Part   `json:"parts,omitempty"`
	Diff         string   `json:"diff,omitempty"` // in unified format

	// Picture is a JPEG of the page with the target outlined.
	Picture []byte `json:"-"`
	// CloseUp is the part of the picture that the card shows; all of it, if this is zero.
	CloseUp Area `json:"close_up,omitzero"`
}

// Area is a part of a picture, in pixels.
type Area struct {
	X      int `json:"x"`
	Y      int `json:"y"`
	Width  int `json:"width"`
	Height int `json:"height"`
}

// Field is one value that will be sent.
type Field struct {
	Label  string `json:"label"`
	Value  string `json:"value"`
	Arg    string `json:"arg,omitempty"`    // the call's argument that a person may edit here
	Hidden bool   `json:"hidden,omitempty"` // the page does not show it
	// Before is what it was until the agent changed it. It is empty if it was blank, or is not known.
	Before string `json:"before,omitempty"`
	Leads  bool   `json:"leads,omitempty"`  // it says who or how much
	Folded bool   `json:"folded,omitempty"` // it is blank, untouched or technical, so it shows only on request
	File   File   `json:"file,omitzero"`
}

// File is a workspace file that will be sent. It opens only while it still has this hash.
type File struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
}

// Part is one of a card's several changes, which a person can accept or reject singly.
type Part struct {
	ID     string `json:"id"`
	Label  string `json:"label"`
	Before string `json:"before,omitempty"`
	After  string `json:"after"`
}
