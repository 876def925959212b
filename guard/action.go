package guard

import (
	"context"
	"encoding/json"
	"time"

	"github.com/shopspring/decimal"

	"belay/guard/policy"
)

// Call is one use of a tool.
type Call struct {
	Connection string
	Tool       string
	Args       json.RawMessage
	Gist       json.RawMessage `json:"-"` // if set, the part of Args that tells one call from another
	// InPage says that it acts on a page that the run has open, so the same arguments can mean another action later.
	InPage bool `json:"-"`
	// Page, if set, names the page that is open now. The call joins an earlier one only on the same page.
	Page func(context.Context) string `json:"-"`
	// OnlyLooks says that it gives the page no input.
	OnlyLooks bool `json:"-"`
	// OutOfOrder says that it concerns other calls, and so does not wait its turn behind them.
	OutOfOrder bool `json:"-"`
}

// Action is one exact thing that a run wants done, described by the code that would do it.
// Nothing in it comes from the agent's own account of its intent.
type Action struct {
	Call    // for a page's request, the call that caused it, if any
	Kind    Kind
	Effect  Effect
	Account string // whom it acts on: a site's origin, a company, a mailbox
	Version string // Tool.Version

	// Data is exactly what will be done, and is the card's "raw". It marshals to JSON, with money
	// and ids as strings. The card's digest and signature cover it.
	Data any
	View View
	// Essence is what a change in a page would do, as JSON data that is equal in a fresh browser if it is the same
	// change: it has no tokens, time stamps or node ids. With it, the card of a job's step can outlive its run.
	Essence any
	// Evidence is kept beside the verdict in the receipt, so that a replay can describe the action again.
	Evidence any

	// Amount is the largest sum that it pays or books. A payment with no sum and no currency counts as AmountUnknown.
	// An action that a card covers, and whose own sum cannot be read, has that of the card.
	Amount        decimal.Decimal
	Currency      string // an ISO 4217 code, if it is known
	AmountUnknown bool   // it involves a sum that cannot be read, which is above every limit
	// Same is equal for two payments that look the same, so that the second warns. It is stored only keyed.
	Same string
	// NamesPayment says that a request holds its sum or its record, so that an equal Same is the same payment.
	// One that only confirms what the site has in its session looks the same for every payment.
	NamesPayment bool

	// Sends is the request that Run only starts. It is stored with the audit entry under Approval.ID,
	// and [Run.Answered] says how it ended.
	Sends *Sent
	// Continues says that it is a later step of the ended card CoveredBy, such as the answer to its dialog.
	// The card is executing again while Run runs, and then ends as Run does.
	Continues bool
	// NoCard makes Do return Held with no card, where it would file one or skip.
	NoCard       bool
	FreedBy      string // for a request that reads only on someone's word: the site's entry, or a mark
	OffersTyping bool   // its card offers "fill-form" and "always-type"

	AlwaysAsks string        // why no policy or standing approval may let it run; empty if one may
	Forbidden  string        // why it is never allowed, such as belay's own ports; empty otherwise
	NeedsOwner string        // why an unattended run may not do it, such as mail to others; empty otherwise
	CoveredBy  string        // the approved card whose action this is part of; it stands in for asking
	ByPerson   string        // who did it by hand, in a page that they took over; it stands in for asking too
	Site       string        // the rule that "add-site" would add; empty if that is not offered
	Operations []string      // what "only-reads" would mark; empty if that is not offered
	Background bool          // no call waits for it, and skipping it fails no step
	Durable    bool          // its card can outlive the run, because Describe can rebuild it from Call
	Lifetime   time.Duration // how long its card waits; zero means approvals.expire

	// Recheck, if set, is called at the press. An error withdraws the card and says why.
	// A Durable action that is then described differently gets a new card, unless it is a checkpoint.
	Recheck func(ctx context.Context) error
	// Describe, if set, builds the action for edited values, in place of the guard's own.
	Describe Describe
	// Run carries it out, at most once, after its audit entry is stored. It may return a Held
	// outcome when what it did raised another card.
	Run func(ctx context.Context, approval Approval) Outcome
	// Drop, if set, is called once if Run never will be.
	Drop func(outcome Outcome)

	repeat int    // how often its run, which never retries, has made the same call before
	place  string // of the job's step, if its card is deferred
}

// Approval is what let an action run.
type Approval struct {
	ID     string   // unique to this one execution, so it can serve as an idempotency key
	Card   string   // empty when it ran without one
	Permit string   // the job's permit that stood in for a card; its parts are CoveredBy ID
	Waited bool     // it runs after a press, on another goroutine, and not inside Do
	Choice Choice   // empty without a card
	Parts  []string // the ids of the accepted View.Parts; all of them unless the person chose
}

// Describe builds the action for a connection's or belay's own call without carrying it out.
// The guard calls it again for edited values and for a card that outlived its run.
type Describe func(ctx context.Context, room string, call Call) (Action, error)

// Facts returns the action's facts, as if no card covered it.
func (a *Action) Facts() policy.Facts {
	return policy.Facts{
		Connection: a.Connection, Tool: a.Tool, Args: a.Args, Kind: a.Kind, Effect: a.Effect,
		Account: a.Account, Version: a.Version, Title: a.View.Title, Where: a.View.Where, Payee: a.View.Payee, Data: a.Data,
		AlwaysAsks: a.AlwaysAsks, Forbidden: a.Forbidden, NeedsOwner: a.NeedsOwner,
		Site: a.Site, Operations: a.Operations, Background: a.Background, FreedBy: a.FreedBy,
		Amount: a.Amount, Currency: a.Currency, AmountUnknown: a.AmountUnknown,
	}
}
