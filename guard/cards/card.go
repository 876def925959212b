// Package cards stores cards and moves them from state to state, each move in one transaction with
// its audit entry. It judges nothing and runs nothing.
package cards

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"belay/guard/policy"
)

// State is where a card stands.
type State string

// A card goes from pending through executing to one of the next three, or straight to one of the last three.
const (
	StatePending   State = "pending"
	StateExecuting State = "executing"
	StateDone      State = "done"
	StateFailed    State = "failed"
	StateUnknown   State = "unknown"
	StateRejected  State = "rejected"
	StateExpired   State = "expired"
	StateWithdrawn State = "withdrawn"
)

// Open reports whether the card has yet to end.
func (s State) Open() bool { return s == StatePending || s == StateExecuting }

// Card is a request for a person's decision on one exact action. Secrets are masked in all of it.
type Card struct {
	ID            string          `json:"id"`
	Kind          policy.Kind     `json:"kind"`
	State         State           `json:"state"`
	Digest        string          `json:"digest"`
	Choices       []Choice        `json:"choices"`
	Raw           json.RawMessage `json:"raw"`
	View          View            `json:"view"`
	Proposed      *View           `json:"proposed,omitempty"` // as the agent had it, if a person has edited it
	HasPicture    bool            `json:"has_picture"`
	Run           string          `json:"run"`
	Room          string          `json:"room"`
	Door          string          `json:"door"`
	Person        string          `json:"person"`
	Job           string          `json:"job,omitempty"`
	Row           string          `json:"row,omitempty"` // of the job's loop
	Connection    string          `json:"connection"`
	Tool          string          `json:"tool"`
	Account       string          `json:"account"`
	Effect        policy.Effect   `json:"effect"`
	Amount        decimal.Decimal `json:"amount,omitzero"` // the largest sum that it pays or books
	Currency      string          `json:"currency,omitempty"`
	AmountUnknown bool            `json:"amount_unknown,omitempty"`
	Reason        string          `json:"reason"`            // why it asks
	Needs         policy.Role     `json:"needs,omitempty"`   // the lowest role that can approve
	Blocked       string          `json:"blocked,omitempty"` // why nobody can approve it, by a setting made while it waited
	Site          string          `json:"site,omitempty"`
	Operations    []string        `json:"operations,omitempty"`
	Background    bool            `json:"background"`
	Durable       bool            `json:"durable"`              // it outlives its run and restarts
	Deferred      bool            `json:"deferred,omitempty"`   // once it is approved, a run of its job carries it out
	AwaitsJob     bool            `json:"awaits_job,omitempty"` // it is approved, and no run has begun it
	Created       time.Time       `json:"created"`
	Expires       time.Time       `json:"expires"`
	Decided       time.Time       `json:"decided,omitzero"`
	DecidedBy     string          `json:"decided_by,omitempty"`
	Choice        Choice          `json:"choice,omitempty"`
	Parts         []string        `json:"parts,omitempty"` // the ids of the accepted View.Parts; nil accepts all
	Note          string          `json:"note,omitempty"`
	Result        string          `json:"result,omitempty"`      // what the agent was told
	Next          string          `json:"next,omitempty"`        // the card that its action raised in turn
	Sent          []Sent          `json:"sent,omitempty"`        // each change that left a browser under it; only where one card is read
	ResolvedBy    string          `json:"resolved_by,omitempty"` // who said how it ended, where belay could not tell
	Seen          bool            `json:"seen"`                  // a person has checked its unknown outcome
	Erased        bool            `json:"erased,omitempty"`      // its values were deleted with its run's recording
}

// Unattended stands in DecidedBy when nobody pressed, and the run was allowed to go on alone.
const Unattended = "unattended"

// Offers reports whether the card offers a choice.
func (c Card) Offers(choice Choice) bool { return slices.Contains(c.Choices, choice) }

// Choice is a person's answer to a card.
type Choice string

// The answers that a card can offer.
const (
	Once       Choice = "once"
	Reject     Choice = "reject"
	ForRun     Choice = "run"
	Always     Choice = "always"
	AddSite    Choice = "add-site"
	OnlyReads  Choice = "only-reads"
	FillForm   Choice = "fill-form"
	AlwaysType Choice = "always-type"
)
