package steps

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Ledger keeps rows from one run to the next.
type Ledger interface {
	// Row returns nil for a new row. Like Rows, it brings each step up to date with its card.
	Row(ctx context.Context, key string) (*Row, error)
	// Rows returns those of one group.
	Rows(ctx context.Context, group string, throughToo bool) ([]*Row, error)
	// Store writes rows together, even if the run is being stopped.
	Store(ctx context.Context, rows ...*Row) error
	// Found is told how many rows an outermost loop has.
	Found(ctx context.Context, loop string, line, rows int) error
}

// Row is how far one list of steps has come: for an item of a loop, or for a run's outermost steps.
type Row struct {
	Key    string `json:"-"`
	Parent string `json:"-"` // the key of the row around it
	Group  string `json:"-"` // the same for the rows of one loop
	Run    string `json:"-"` // that last took it up
	Label  string `json:"-"` // its once_per, or else its number
	Lasts  bool   `json:"-"` // beyond its run, because of once_per
	Due    bool   `json:"-"` // a person's answer lets it go on

	Name    string            `json:"name,omitempty"` // what tells it from the other rows of its loop
	Steps   map[string]*Entry `json:"steps,omitempty"`
	Item    json.RawMessage   `json:"item,omitempty"`
	Ended   bool              `json:"ended,omitempty"` // its last step was reached
	Problem string            `json:"problem,omitempty"`
}

// Entry is how one step of a row ended.
type Entry struct {
	State  StepState       `json:"state"`
	Line   int             `json:"line,omitempty"`
	Tool   string          `json:"tool,omitempty"`
	Card   string          `json:"card,omitempty"`
	Draft  json.RawMessage `json:"draft,omitempty"`  // of Card, which a person can approve ahead of its turn
	After  string          `json:"after,omitempty"`  // the step that it was left out for
	Partly bool            `json:"partly,omitempty"` // something was sent before Card asked about the rest
	Anchor bool            `json:"anchor,omitempty"` // a change in the browser or a pause: what led to it is kept
	Asked  string          `json:"asked,omitempty"`  // the digest of a pause's question
	Saved  string          `json:"saved,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
}

// StepState says how a step ended.
type StepState string

// The first four are final.
const (
	Read     StepState = "read" // it changed nothing, so it can be repeated
	Unneeded StepState = "unneeded"
	Changed  StepState = "changed" // it is never repeated
	Declined StepState = "declined"
	Waiting  StepState = "waiting"  // for an answer to its card
	Approved StepState = "approved" // for a run to carry its card out
	Unknown  StepState = "unknown"  // it was begun, and only a person can say how it ended
	Undone   StepState = "undone"   // it failed, or was skipped and left no card
	LeftOut  StepState = "left out"
	RowsOpen StepState = "rows open" // a loop, some of whose rows are not through
)

func (s StepState) final() bool { return s == Read || s == Unneeded || s == Changed || s == Declined }

// RowState says what a row waits for.
type RowState string

// A row that is open or has failed comes up in the next run.
const (
	RowThrough  RowState = "through"
	RowUnknown  RowState = "unknown"
	RowApproved RowState = "approved"
	RowWaiting  RowState = "waiting"
	RowFailed   RowState = "failed"
	RowOpen     RowState = "open"
)

// Has reports whether one of its steps is in one of the states.
func (row *Row) Has(states ...StepState) bool {
	return row.any(func(e *Entry) bool { return slices.Contains(states, e.State) })
}

func (row *Row) any(fits func(*Entry) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(row.Steps)), fits)
}

// State is RowThrough once every step has ended for good, or follows one that a person declined.
func (row *Row) State() RowState {
	switch {
	case row.Has(Unknown):
		return RowUnknown
	case row.Pressed():
		return RowApproved
	case row.Has(Waiting):
		return RowWaiting
	case row.Problem != "":
		return RowFailed
	case !row.Ended || row.any(func(e *Entry) bool { return !e.State.final() && !row.followsDeclined(e) }):
		return RowOpen
	}
	return RowThrough
}

func (row *Row) followsDeclined(e *Entry) bool {
	cause := row.Steps[e.After]
	return e.State == LeftOut && cause != nil && cause.State == Declined
}

// Pressed reports whether a person has approved a step whose turn it is.
func (row *Row) Pressed() bool {
	return row.any(func(e *Entry) bool { return e.State == Approved && e.Draft == nil })
}

// HasFollowers reports whether some of its steps wait for an earlier one.
func (row *Row) HasFollowers() bool {
	return row.any(func(e *Entry) bool { return e.State == LeftOut || e.State == Approved && e.Draft != nil })
}

// onlyWaits reports whether nothing can be done for the row until its cards are answered.
func (row *Row) onlyWaits() bool {
	return row.Ended && !row.Due && (row.Has(Waiting) || row.Pressed()) && !row.Has(Undone, RowsOpen)
}

// begun reports whether a change in the browser, or a pause, is behind it.
func (row *Row) begun() bool {
	return row.any(func(e *Entry) bool { return e.Anchor && e.State == Changed })
}

// Record is the row as it is stored: with only those values that a later run may need.
func (row *Row) Record() ([]byte, error) {
	kept := *row
	kept.Steps = map[string]*Entry{}
	through, anchored := row.State() == RowThrough, row.any(func(e *Entry) bool { return e.Anchor })
	if through || !anchored {
		kept.Item = nil
	}
	for id, e := range row.Steps {
		entry := *e
		// A run's outermost steps are taken again for each answer, however they ended.
		if through && row.Parent != "" || !anchored && e.State != Changed {
			entry.Result = nil
		}
		kept.Steps[id] = &entry
	}
	return json.Marshal(kept)
}

// RunKey is the key of the row that holds a run's outermost steps.
func RunKey(run string) string { return digest("run " + run) }

func digest(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
