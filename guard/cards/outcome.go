package cards

// Status says how an action ended. The zero value is a refusal.
type Status int

// The ways in which an action ends, or has not yet.
const (
	Refused Status = iota
	Done
	Failed
	Unknown // it may or may not have happened, and a person is told
	Held
	Rejected
	Expired
	Withdrawn
	Skipped
	Simulated
)

// StatusCount is the number of statuses.
const StatusCount = len(statusNames)

var statusNames = [...]string{"refused", "done", "failed", "unknown", "held", "rejected", "expired", "withdrawn", "skipped", "simulated"}

// String is the status as a receipt names it.
func (s Status) String() string { return statusNames[s] }

// Outcome is what the agent is told about an action.
type Outcome struct {
	Status Status  `json:"status"`
	Text   string  `json:"text"` // the whole reply, starting with the status where the action did not run
	Card   string  `json:"card,omitempty"`
	Images []Image `json:"images,omitempty"`
	// Value is the result as JSON data, for a job's later steps.
	Value any `json:"value,omitempty"`
	// Files are the workspace files that the action made.
	Files []string `json:"files,omitempty"`
	// BrokenPage says why an action that ran led to an error page. An agent can read that; a job's steps cannot.
	BrokenPage string `json:"broken_page,omitempty"`
	// PageAsks says that the page waits for the answer to a dialog before it does anything.
	PageAsks bool `json:"page_asks,omitempty"`
	// CardEnds is, for a Held outcome of an approved action, the state that the approved card itself ends in.
	// Left out, it is failed, unless the card was only for a read, a site or a sign-in.
	CardEnds State `json:"-"`
	// Edited tells an action's Drop that its card goes on, with the edited action.
	Edited bool `json:"-"`
	// ResolvedBy is who said how an unknown outcome ended.
	ResolvedBy string `json:"resolved_by,omitempty"`

	before string // set by After
}

// Image is a picture in a reply.
type Image struct {
	MIME string `json:"mime"`
	Data []byte `json:"data"`
}

// IsError reports whether the agent should treat the outcome as a failure.
func (o Outcome) IsError() bool {
	return o.Status != Done && o.Status != Held && o.Status != Simulated
}

// After adds what has already happened to the outcome of an action's later part. If that part is held
// and then never runs, the call that waits for it is told again.
func (o Outcome) After(happened string) Outcome {
	o.before = happened
	return o.With(happened)
}

// With adds a line to the text.
func (o Outcome) With(line string) Outcome {
	if line != "" {
		o.Text += "\n" + line
	}
	return o
}

// Before returns what After added.
func (o Outcome) Before() string { return o.before }
