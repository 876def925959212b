package guard

import "fmt"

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

// Success is the outcome of an action that ran.
func Success(text string) Outcome { return Outcome{Status: Done, Text: text} }

// Failure is the outcome of an action that could not be carried out.
func Failure(err error) Outcome { return Outcome{Status: Failed, Text: "Error: " + err.Error()} }

// Refusal is the outcome of an action that is never allowed.
func Refusal(format string, args ...any) Outcome {
	return Outcome{Status: Refused, Text: "Refused: " + fmt.Sprintf(format, args...)}
}
