package cards

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"encoding/json"

	"belay/audit"
	"belay/internal/store"
)

// A deferred card that is approved and not begun is executing, and no daemon holds it.
const awaitsJob = `state = 'executing' AND daemon = 0`

// proof signs an approval that is acted on later, so that a write to the database cannot give one.
func (s *Store) proof(c *Record, by string) string {
	return s.MAC("approval", []byte(store.JSON([]string{c.signature, by})))
}

// ApprovalGenuine reports whether a deferred card and its approval are as they were signed.
func (s *Store) ApprovalGenuine(c *Record) bool {
	return s.Genuine(c) && hmac.Equal([]byte(c.proof), []byte(s.proof(c, c.DecidedBy)))
}

// AwaitingJobs lists the deferred cards that are approved and not begun.
func (s *Store) AwaitingJobs(ctx context.Context) ([]Record, error) {
	return s.where(ctx, awaitsJob+` ORDER BY id`)
}

// Start takes an approved deferred card for this daemon, once. From then on a crash leaves it unknown.
func (s *Store) Start(ctx context.Context, c *Record, entry audit.Entry) error {
	err := s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE cards SET daemon = $1, answer = $2 WHERE id = $3 AND signature = $4 AND `+awaitsJob,
			s.Daemon, store.JSON(Answer{By: c.DecidedBy, Choice: c.Choice, Note: c.Note}), c.ID, c.signature)
	}, entry)
	if err == nil {
		c.Daemon, c.AwaitsJob = s.Daemon, false
	}
	return err
}

// Draft is a signed card that is not stored.
type Draft struct {
	Terms     string `json:"terms"`
	Signature string `json:"signature"`
}

// Draft returns a signed card as a draft.
func (c *Record) Draft() Draft { return Draft{c.signed, c.signature} }

// Record returns the card to be filed. Whether it is genuine is for the store to say.
func (d Draft) Record() *Record {
	c := &Record{signed: d.Terms, signature: d.Signature}
	_ = json.Unmarshal([]byte(d.Terms), &c.Terms) // no signature fits what cannot be read
	return c
}

// Card returns what a person is shown.
func (d Draft) Card() Card { return d.Record().Card }
