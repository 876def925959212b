package cards

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"encoding/json"
	"time"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/store"
)

// Terms are what a card's signature covers: the card as it was filed, and what the press needs.
type Terms struct {
	Card
	Version string          `json:"version,omitempty"`
	Args    json.RawMessage `json:"args,omitempty"` // of a durable card
	Repeat  int             `json:"repeat,omitempty"`
	Receipt string          `json:"receipt,omitempty"` // of the call that raised it
	Edited  []string        `json:"edited,omitempty"`  // what the agent is told of people's edits
	InPage  bool            `json:"in_page,omitempty"`
	Same    string          `json:"same,omitempty"`    // a payment's keyed fingerprint
	Repeats string          `json:"repeats,omitempty"` // the one of View.Warnings that tells of an earlier payment
}

// Answer is the part of a card that a press adds.
type Answer struct {
	By     string   `json:"by,omitempty"`
	Choice Choice   `json:"choice,omitempty"`
	Note   string   `json:"note,omitempty"`
	Parts  []string `json:"parts,omitempty"`
	Proof  string   `json:"proof,omitempty"` // of a deferred card's approval, until that is used
}

// Record is a card's row.
type Record struct {
	Terms
	Daemon  int64 // that holds its action; 0 while any daemon can describe it again
	Outcome Outcome
	// Cancelled says that the client cancelled the last call that waited for it.
	Cancelled bool

	signed    string // Terms, as stored
	signature string
	proof     string
}

// Entry begins an audit entry about the card.
func (c *Record) Entry(event, actor string) audit.Entry {
	return audit.Entry{
		Event: event, Actor: actor, Room: c.Room, Run: c.Run, Card: c.ID,
		Connection: c.Connection, Tool: c.Tool, Account: c.Account, Digest: c.Digest,
	}
}

// Facts are those of the card's action, as far as the card holds them.
func (c *Record) Facts() policy.Facts {
	return policy.Facts{
		Connection: c.Connection, Tool: c.Tool, Args: c.Args, Kind: c.Kind, Effect: c.Effect, Account: c.Account,
		Version: c.Version, Title: c.View.Title, Where: c.View.Where, Payee: c.View.Payee, Data: c.Raw,
		Amount: c.Amount, Currency: c.Currency, AmountUnknown: c.AmountUnknown,
	}
}

// Store is one daemon's access to the cards.
type Store struct {
	DB      *store.DB
	Log     *audit.Log
	MAC     func(purpose string, data []byte) string
	Daemon  int64
	Now     func() time.Time
	Changed func() // called after each change that a person can see
}

// Sign fixes the card's terms as they are now.
func (s *Store) Sign(c *Record) {
	c.signed = store.JSON(c.Terms)
	c.signature = s.MAC("card", []byte(c.signed))
}

// Genuine reports whether the card's terms are still those that were signed.
func (s *Store) Genuine(c *Record) bool {
	return hmac.Equal([]byte(c.signature), []byte(s.MAC("card", []byte(c.signed))))
}

// change stores an update with its audit entries.
func (s *Store) change(ctx context.Context, update func(ctx context.Context, tx *sql.Tx) error, entries ...audit.Entry) error {
	ctx = context.WithoutCancel(ctx) // a cancelled commit may have been stored all the same
	err := s.Log.Commit(ctx, func(tx *sql.Tx) error { return update(ctx, tx) }, entries...)
	if err == nil {
		s.Changed()
	}
	return err
}

// exec is for bookkeeping, which has no audit entry.
func (s *Store) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.DB.Change(ctx, statement, args...)
	return err
}
