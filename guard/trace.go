package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"belay/audit/recording"
	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/store"
)

// Trace is a receipt's Actions: enough to judge the call again under another configuration.
type Trace struct {
	Situation policy.Situation  `json:"situation"`
	Actions   []Judged          `json:"actions,omitempty"`
	Evidence  []json.RawMessage `json:"evidence,omitempty"` // from Run.Evidence
}

// Judged is one action with its verdict. Args, data and evidence are left out when they are very large.
type Judged struct {
	Facts    policy.Facts    `json:"facts"`
	Verdict  policy.Verdict  `json:"verdict"`
	Evidence json.RawMessage `json:"evidence,omitempty"` // Action.Evidence
}

// ParseTrace reads a receipt's Actions. It is empty if they are.
func ParseTrace(actions json.RawMessage) Trace {
	var trace Trace
	if json.Unmarshal(actions, &trace) != nil {
		return Trace{}
	}
	return trace
}

// Readable returns the operations that needed a person and that a person may mark as reads.
func (t Trace) Readable() (operations []string) {
	for _, judged := range t.Actions {
		if judged.Verdict.Row > policy.RowDemanded && judged.Verdict.Ruling != policy.Allow {
			operations = append(operations, judged.Facts.Operations...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(operations)))
}

// Asked returns the last action that needed a person, if any did.
func (t Trace) Asked() (Judged, bool) {
	for _, judged := range slices.Backward(t.Actions) {
		if judged.Verdict.Ruling == policy.Ask || judged.Verdict.Ruling == policy.Skip {
			return judged, true
		}
	}
	return Judged{}, false
}

// ReceiptOf returns the id of the receipt of the call that raised a card. It may be called beside a running daemon.
func ReceiptOf(ctx context.Context, db *store.DB, cardID string) (string, error) {
	c, err := (&cards.Store{DB: db}).Get(ctx, cardID)
	if c == nil {
		return "", cmp.Or(err, Problemf(ErrNotFound, "there is no such card"))
	}
	return c.Receipt, nil
}

// MarkReads gives "only-reads" for the requests of a receipt.
func (g *Guard) MarkReads(ctx context.Context, p Person, receiptID string) error {
	found, err := g.recorder.Receipt(ctx, receiptID)
	if err != nil {
		return Problemf(ErrNotFound, "the receipt cannot be read: %v", err)
	}
	operations := ParseTrace(found.Actions).Readable()
	if len(operations) == 0 {
		return Problemf(ErrNotOffered, "this receipt has no request that can be marked as a read")
	}
	if err := g.grant(ctx, p, readsGrants(found.Room, operations)...); err != nil {
		return err
	}
	return g.recorder.Dismiss(ctx, receiptID)
}

func readsGrants(room string, operations []string) (grants []policy.Grant) {
	for _, operation := range operations {
		grants = append(grants, policy.Grant{Kind: policy.GrantReads, Room: room, Operation: operation})
	}
	return grants
}

// Sent returns the changes that left a browser in a call, or under its card, in order.
func (g *Guard) Sent(ctx context.Context, receipt recording.Receipt) ([]Sent, error) {
	return g.cards.SentIn(ctx, receipt.ID, receipt.Card)
}
