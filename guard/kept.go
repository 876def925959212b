package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"belay/internal/store"
)

// A durable card belongs to no daemon until it is pressed. Runs only watch it.

// watch gives the run a ticket for a durable card.
func (r *Run) watch(ctx context.Context, c *record) (*ticket, error) {
	wait := c.Expires.Sub(r.g.now())
	if r.options.Unattended != "" {
		wait = min(wait, r.patience())
	}
	t := r.newTicket(c.ID)
	t.card, t.watches = c, true
	err := t.open(wait, func() error { return nil })
	if errors.Is(err, errWatched) {
		return r.find(ctx, c.ID)
	}
	if err != nil {
		return nil, err
	}
	t.catchUp(ctx) // it may have ended before the ticket was there to be told
	return t, nil
}

// catchUp ends the ticket if its durable card has ended, and returns the card as it is now.
func (t *ticket) catchUp(ctx context.Context) *record {
	c, err := t.run.g.record(ctx, t.id)
	if err != nil {
		return nil
	}
	if !c.State.open() {
		t.finish(c.outcome, true)
	}
	return c
}

// stopWatching lets the run go on, unless the card is being carried out.
func (t *ticket) stopWatching(ctx context.Context, c *record) {
	g := t.run.g
	switch now := t.catchUp(ctx); {
	case now != nil && now.State == StateExecuting:
	case t.run.options.Unattended != "":
		t.finish(g.leftWith(skip(c.View.Title, c.Reason), c), false)
	default:
		logFailure("expire a card", g.expire(ctx, c))
	}
}

// endKept ends a pending durable card.
func (g *Guard) endKept(ctx context.Context, c *record, m move) error {
	m.outcome = g.redactOutcome(m.outcome)
	m.outcome.Card = cmp.Or(m.outcome.Card, c.ID)
	if err := g.commit(ctx, c, m); err != nil {
		return err
	}
	g.tellWatchers(ctx, c, m.outcome)
	return nil
}

func (g *Guard) tellWatchers(ctx context.Context, c *record, o Outcome) {
	g.amendReceipt(ctx, c, o, needsAttention(o, true))
	for _, r := range g.liveRuns() {
		if t := r.ticket(c.ID); t != nil && c.Durable {
			t.finish(o, true)
		}
	}
}

// expire ends a pending card whose time is up.
func (g *Guard) expire(ctx context.Context, c *record) error {
	if t := g.ticket(c); t != nil {
		t.lapse()
		return nil
	}
	return g.endKept(ctx, c, move{from: StatePending, to: StateExpired, outcome: expiry(c.View.Title)})
}

// WithdrawCards withdraws a connection's pending cards whose raw data is about something that is gone.
// One that a run of another daemon holds is left to its Recheck.
func (g *Guard) WithdrawCards(ctx context.Context, connection, why string, concerned func(raw json.RawMessage) bool) error {
	pending, err := g.records(ctx, `state = 'pending'`)
	for _, c := range pending {
		if c.Connection != connection || !concerned(c.Raw) {
			continue
		}
		if t := g.ticket(&c); t != nil {
			t.run.Withdraw(c.ID, why)
		} else if c.Durable {
			if endErr := g.endKept(ctx, &c, withdrawing(why)); !errors.Is(endErr, store.ErrNoRow) {
				err = errors.Join(err, endErr)
			}
		}
	}
	return err
}

// WithdrawPending withdraws every pending card of a database that no guard is using, such as
// a restored copy, whose cards may have been carried out since it was made.
func WithdrawPending(ctx context.Context, tx *sql.Tx, now time.Time, why string) error {
	_, err := tx.ExecContext(ctx, `UPDATE cards SET state = 'withdrawn', decided = $1, outcome = $2 WHERE state = 'pending'`,
		now.UnixMilli(), toJSON(withdrawal(why)))
	return err
}

// uncollected returns the durable card that the same call raised, in any run, if it is running, or was
// answered within the hour and a rule demanded it or its outcome is unknown. Its digest would not find it: the
// action has changed the world. Once a skipped change is done, a job's next run means another.
func (g *Guard) uncollected(ctx context.Context, callKey string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, _ := g.records(ctx, `call_key = $1
		AND (state = 'executing' OR state IN ('done', 'failed', 'unknown', 'rejected') AND decided > $2) ORDER BY id`,
		callKey, g.now().Add(-collectWithin).UnixMilli()) // if the database is lost, the change is refused later
	for _, c := range found {
		if c.Needs != "" || c.State == StateExecuting || c.State == StateUnknown {
			return c.ID
		}
	}
	return ""
}
