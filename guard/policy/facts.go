package policy

import (
	"encoding/json"
	"math"

	"github.com/shopspring/decimal"
)

// Facts are all that a verdict may know of an action.
type Facts struct {
	Connection string          `json:"connection"`
	Tool       string          `json:"tool"`
	Args       json.RawMessage `json:"args,omitempty"`
	Kind       Kind            `json:"kind"`
	Effect     Effect          `json:"effect"`
	Account    string          `json:"account,omitempty"`
	Version    string          `json:"version,omitempty"`
	Title      string          `json:"title,omitempty"`
	Where      string          `json:"where,omitempty"`
	Payee      string          `json:"payee,omitempty"`
	Data       any             `json:"data,omitempty"`
	AlwaysAsks string          `json:"always_asks,omitempty"`
	Forbidden  string          `json:"forbidden,omitempty"`
	NeedsOwner string          `json:"needs_owner,omitempty"`
	Site       string          `json:"site,omitempty"`
	Operations []string        `json:"operations,omitempty"`
	Background bool            `json:"background,omitempty"`
	FreedBy    string          `json:"freed_by,omitempty"`

	Amount        decimal.Decimal `json:"amount,omitzero"`
	Currency      string          `json:"currency,omitempty"`
	AmountUnknown bool            `json:"amount_unknown,omitempty"`

	Permit string `json:"permit,omitempty"` // the id of its step's permit, if that has uses left
	// Covered is the role that the approved card over this action demanded; empty if no card covers it.
	Covered Role `json:"covered,omitempty"`
}

// Facts returns the facts of a usual call of the tool.
func (t Tool) Facts() Facts {
	facts := Facts{Connection: t.Connection, Tool: t.Name, Kind: KindTool, Effect: t.Effect, Version: t.Version}
	if t.AlwaysAsks {
		facts.AlwaysAsks = "no policy or standing approval lifts it"
	}
	return facts
}

// HasAmount reports whether the sum was read. A payment that gives neither a sum nor a currency has none.
func (f *Facts) HasAmount() bool { return !f.AmountUnknown && (!f.Amount.IsZero() || f.Currency != "") }

// ruleAmount is above every limit for a payment whose sum cannot be read.
func (f *Facts) ruleAmount() float64 {
	if f.AmountUnknown || f.Effect == MovesMoney && !f.HasAmount() {
		return math.Inf(1)
	}
	return f.Amount.Abs().InexactFloat64()
}

// PageLoad reports whether it is something that a page fetched to show itself, which belongs to no tool's list.
func (f *Facts) PageLoad() bool { return f.Kind == KindRequest && f.Effect == Reads }

// Mode is a person's switch on a live run. The zero value leaves it to the policy.
type Mode string

// The modes.
const (
	Asking    Mode = "asking"
	Automatic Mode = "automatic"
)

// Situation is all that a verdict may know of a run.
type Situation struct {
	Room       string `json:"room,omitempty"`
	Door       string `json:"door,omitempty"`
	Person     string `json:"person,omitempty"`
	Job        string `json:"job,omitempty"`
	ReadOnly   bool   `json:"read_only,omitempty"`
	Unattended string `json:"unattended,omitempty"` // empty for an attended run
	Watched    bool   `json:"watched,omitempty"`    // someone is looking at the inbox
	Mode       Mode   `json:"mode,omitempty"`
	Trusted    bool   `json:"trusted,omitempty"` // a person chose "run"

	Began *Named `json:"-"` // the room's policy when the run started, which a looser one does not replace
}
