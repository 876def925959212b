package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"belay/guard/cards"
	"belay/internal/store"
)

// A durable card belongs to no daemon until it is pressed. Runs only watch it.

// watch gives the run an awaited item for a durable card.
func (r *Run) watch(ctx context.Context, c *cards.Record) (*awaited, error) {
	wait := c.Expires.Sub(r.g.now())
	if r.options.Unattended != "" {
		wait = min(wait, r.unattendedWait())
	}
	t := r.newAwaited(c.ID)
	t.card, t.watches = c, true
	err := t.open(wait, func() error { return nil })
	if errors.Is(err, errWatched) {
		return r.find(ctx, c.ID)
	}
	if err != nil {
		return nil, err
	}
	t.catchUp(ctx) // it may have ended before the awaited item was there to be told
	return t, nil
}

// catchUp ends the awaited item if its durable card has ended, and returns the card as it is now.
func (t *awaited) catchUp(ctx context.Context) *cards.Record {
	c, err := t.run.g.record(ctx, t.id)
	if err != nil {
		return nil
	}
	if !c.State.Open() {
		t.finish(c.Outcome, true)
	}
	return c
}

// stopWatching lets the run go on, unless the card is being carried out.
func (t *awaited) stopWatching(ctx context.Context, c *cards.Record) {
	g := t.run.g
	switch now := t.catchUp(ctx); {
	case now != nil && now.State == StateExecuting:
	case t.run.options.Unattended != "":
		t.finish(g.leftWith(skip(c.View.Title, c.Reason), c), false)
	default:
		logFailure("expire a card", g.expire(ctx, c))
	}
}

// endDurable ends a pending durable card.
func (g *Guard) endDurable(ctx context.Context, c *cards.Record, m cards.Move) error {
	m.Outcome = g.redactOutcome(m.Outcome)
	m.Outcome.Card = cmp.Or(m.Outcome.Card, c.ID)
	if err := g.cards.Commit(ctx, c, m); err != nil {
		return err
	}
	g.tellWatchers(ctx, c, m.Outcome)
	return nil
}

func (g *Guard) tellWatchers(ctx context.Context, c *cards.Record, o Outcome) {
	g.amendReceipt(ctx, c, o, needsAttention(o, true))
	for _, r := range g.liveRuns() {
		if t := r.awaited(c.ID); t != nil && c.Durable {
			t.finish(o, true)
		}
	}
}

// expire ends a pending card whose time is up.
func (g *Guard) expire(ctx context.Context, c *cards.Record) error {
	if t := g.awaited(c); t != nil {
		t.lapse()
		return nil
	}
	return g.endDurable(ctx, c, cards.Move{From: StatePending, To: StateExpired, Outcome: expiry(c.View.Title)})
}

// WithdrawCards withdraws a connection's pending cards whose raw data is about something that is gone.
// One that a run of another daemon holds is left to its Recheck.
func (g *Guard) WithdrawCards(ctx context.Context, connection, why string, concerned func(raw json.RawMessage) bool) error {
	pending, err := g.cards.List(ctx, CardFilter{State: StatePending})
	for _, c := range pending {
		if c.Connection != connection || !concerned(c.Raw) {
			continue
		}
		if t := g.awaited(&c); t != nil {
			t.run.Withdraw(c.ID, why)
		} else if c.Durable {
			if endErr := g.endDurable(ctx, &c, withdrawing(why)); !errors.Is(endErr, store.ErrNoRow) {
				err = errors.Join(err, endErr)
			}
		}
	}
	return err
}

// WithdrawPending withdraws every pending card of a database that no guard is using, such as
// a restored copy, whose cards may have been carried out since it was made.
func WithdrawPending(ctx context.Context, tx *sql.Tx, now time.Time, why string) error {
	return cards.WithdrawPending(ctx, tx, now, withdrawal(why))
}
