package cards

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"belay/audit"
	"belay/internal/config"
	"belay/internal/store"
)

// Move is one step of a card.
type Move struct {
	From, To State
	Answer   Answer  // when it leaves pending
	Outcome  Outcome // when it ends
	Reason   string  // for the audit log: no values
	Data     any
	Also     func(tx *sql.Tx) error
	Entries  []audit.Entry
}

// Commit makes a move: one conditional update, in the transaction of its audit entry.
// It gives store.ErrNoRow if the card is no longer as c has it.
func (s *Store) Commit(ctx context.Context, c *Record, m Move) error {
	entry := c.Entry("card."+string(m.To), cmp.Or(m.Answer.By, "belay"))
	entry.Reason, entry.Data = m.Reason, m.Data
	if m.To == StateExecuting && m.From == StatePending {
		entry.Event = "card.approved"
	} else if m.To == StateExecuting {
		entry.Event = "card.continued"
	}
	m.Outcome.Images = nil
	holder := s.Daemon
	if c.Deferred && m.From == StatePending && m.To == StateExecuting {
		holder, m.Answer.Proof = 0, s.proof(c, m.Answer.By)
	}
	update := `UPDATE cards SET state = $1, daemon = $2, outcome = $3, seen = 0`
	args := []any{m.To, holder, store.JSON(m.Outcome), c.ID, m.From, c.signature}
	if m.From == StatePending {
		update, args = update+`, answer = $7, decided = $8`, append(args, store.JSON(m.Answer), s.Now().UnixMilli())
	}
	update += ` WHERE id = $4 AND state = $5 AND signature = $6`
	if c.AwaitsJob {
		update += ` AND daemon = 0` // or a run has begun it meanwhile
	}
	return s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		err := store.ChangeOne(ctx, tx, update, args...)
		if err != nil || m.Also == nil {
			return err
		}
		return m.Also(tx)
	}, append([]audit.Entry{entry}, m.Entries...)...)
}

// File stores a new card. While callKey is set, the same call from any run may collect its result.
// It gives store.ErrNoRow if a durable card for the same action already waits.
func (s *Store) File(ctx context.Context, c *Record, callKey string, picture []byte, entry audit.Entry) error {
	return s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		err := insert(ctx, tx, c, callKey)
		if err != nil || !c.HasPicture {
			return err
		}
		return store.ChangeOne(ctx, tx, `INSERT INTO card_pictures (card, taken, jpeg) VALUES ($1, $2, $3)`, c.ID, c.Created.UnixMilli(), picture)
	}, entry)
}

func insert(ctx context.Context, tx *sql.Tx, c *Record, callKey string) error {
	flag := map[bool]int{true: 1}
	return store.ChangeOne(ctx, tx, `INSERT INTO cards (id, state, daemon, run, room, digest, call_key, background, created, expires, signature, terms, same, in_page)
		VALUES ($1, 'pending', $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING`,
		c.ID, c.Daemon, c.Run, c.Room, c.Digest, callKey, flag[c.Background], c.Created.UnixMilli(), c.Expires.UnixMilli(), c.signature, c.signed,
		c.Same, flag[c.InPage])
}

// Replace makes the call that raised old collect next from here on, and files next.
// With a nil next, the call only stops collecting old.
func Replace(ctx context.Context, tx *sql.Tx, old, next *Record) error {
	var key string
	if err := tx.QueryRowContext(ctx, `SELECT call_key FROM cards WHERE id = $1`, old.ID).Scan(&key); err != nil {
		return err
	}
	if err := store.ChangeOne(ctx, tx, `UPDATE cards SET call_key = '' WHERE id = $1`, old.ID); err != nil || next == nil {
		return err
	}
	return insert(ctx, tx, next, key)
}

// Revise gives a pending card the terms that a person's edits led to.
func (s *Store) Revise(ctx context.Context, old, revised *Record, by string) error {
	entry := revised.Entry("card.edited", by)
	entry.Data = revised.Raw
	return s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE cards SET digest = $1, signature = $2, terms = $3, same = $6 WHERE id = $4 AND state = 'pending' AND signature = $5`,
			revised.Digest, revised.signature, revised.signed, revised.ID, old.signature, revised.Same)
	}, entry)
}

// Acknowledge notes that a person has seen an unknown outcome. Any other card gives store.ErrNoRow.
func (s *Store) Acknowledge(ctx context.Context, c *Record, by string) error {
	return s.change(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE cards SET seen = 1 WHERE id = $1 AND state = 'unknown'`, c.ID)
	}, c.Entry("card.acknowledged", by))
}

// MarkShown tells other daemons that a person has a pending card before them.
func (s *Store) MarkShown(ctx context.Context, id string) error {
	return s.exec(ctx, `UPDATE cards SET seen = 1 WHERE id = $1 AND state = 'pending'`, id)
}

// MarkCancelled stores whether the call that waited for a pending card was cancelled.
func (s *Store) MarkCancelled(ctx context.Context, id string, cancelled bool) error {
	return s.exec(ctx, `UPDATE cards SET cancelled = CASE WHEN $2 THEN 1 ELSE 0 END WHERE id = $1 AND state = 'pending'`, id, cancelled)
}

// MarkCollected makes the call that raised an ended card a new action from now on.
func (s *Store) MarkCollected(ctx context.Context, id string) error {
	return s.exec(ctx, `UPDATE cards SET call_key = '' WHERE id = $1 AND state NOT IN ('pending', 'executing')`, id)
}

// WithdrawPending withdraws every card that is pending, or approved and not begun, in a database that no daemon is using.
func WithdrawPending(ctx context.Context, tx *sql.Tx, now time.Time, o Outcome) error {
	_, err := tx.ExecContext(ctx, `UPDATE cards SET state = 'withdrawn', decided = $1, outcome = $2 WHERE state = 'pending' OR `+awaitsJob, now.UnixMilli(), store.JSON(o))
	return err
}

const (
	collectWithin = time.Hour // after its answer, the same call collects a durable card's result
	pictureAge    = 24 * time.Hour
)

// prunable are the cards that nobody will need again. An unknown outcome stays until a person has seen it.
const prunable = `state NOT IN ('pending', 'executing') AND (state <> 'unknown' OR seen = 1) AND (call_key = '' OR decided < $1)`

// Prune gives ended cards, which hold values, the age and size limits of recordings.
func (s *Store) Prune(ctx context.Context, limits config.Records) error {
	now := s.Now()
	collectable := now.Add(-collectWithin).UnixMilli()
	var lastOver string
	err := s.DB.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), '') FROM (
		SELECT id, SUM(octet_length(terms) + octet_length(outcome) + COALESCE(octet_length(jpeg), 0)) OVER (ORDER BY id DESC) AS total
		FROM cards LEFT JOIN card_pictures ON card = id WHERE `+prunable+`) AS sizes WHERE total > $2`,
		collectable, int64(limits.RecordingMB)<<20).Scan(&lastOver)
	if err != nil {
		return err
	}
	return cmp.Or(
		s.pruneSent(ctx, limits),
		s.exec(ctx, `DELETE FROM cards WHERE `+prunable+` AND (decided < $2 OR id <= $3)`, collectable, now.Add(-limits.RecordingAge).UnixMilli(), lastOver),
		s.exec(ctx, `DELETE FROM card_pictures WHERE NOT EXISTS (SELECT 1 FROM cards WHERE id = card AND (state = 'pending' OR taken > $1))`,
			now.Add(-pictureAge).UnixMilli()))
}
