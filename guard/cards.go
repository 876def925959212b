package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"belay/guard/cards"
	"belay/internal/store"
)

func (g *Guard) record(ctx context.Context, id string) (*cards.Record, error) {
	c, err := g.cards.Get(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read the card: %w", err)
	}
	if c == nil {
		return nil, Problemf(ErrNotFound, "there is no such card")
	}
	return c, nil
}

// Card returns one card, for a person to see.
func (g *Guard) Card(ctx context.Context, id string) (Card, error) {
	c, err := g.record(ctx, id)
	if err != nil {
		return Card{}, err
	}
	return g.shown(ctx, c), nil
}

// Cards returns cards for a person to see, in the order of [cards.Store.List].
func (g *Guard) Cards(ctx context.Context, f CardFilter) ([]Card, error) {
	found, err := g.cards.List(ctx, f)
	list := make([]Card, len(found))
	for i := range found {
		list[i] = g.shown(ctx, &found[i])
	}
	return list, err
}

// shown notes that a person has the card before them, so that it is no longer recalled.
func (g *Guard) shown(ctx context.Context, c *cards.Record) Card {
	if c.State != StatePending || !c.Background {
		return c.Card
	}
	if t := g.awaited(c); t != nil {
		t.shown.Store(true)
	} else if g.db.Postgres && !c.Seen {
		logFailure("mark a card as shown", g.cards.MarkShown(ctx, c.ID))
	}
	return c.Card
}

// Picture returns a card's JPEG.
func (g *Guard) Picture(ctx context.Context, cardID string) ([]byte, error) {
	jpeg, err := g.cards.Picture(ctx, cardID)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, Problemf(ErrNotFound, "the card has no picture")
	}
	return jpeg, err
}

// Pending lists the pending cards, oldest first, without loading them or counting them as shown.
func (g *Guard) Pending(ctx context.Context) ([]cards.Waiter, error) { return g.cards.Pending(ctx) }

// Waiting counts the pending cards of each room.
func (g *Guard) Waiting(ctx context.Context) (map[string]int, error) {
	waiters, err := g.Pending(ctx)
	counts := map[string]int{}
	for _, w := range waiters {
		counts[w.Room]++
	}
	return counts, err
}

// Acknowledge says that a person has checked what became of a card whose outcome was unknown.
func (g *Guard) Acknowledge(ctx context.Context, p Person, cardID string) error {
	if err := p.may(Member, "acknowledge a card"); err != nil {
		return err
	}
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	err = g.cards.Acknowledge(ctx, c, p.Name)
	return orProblem(err, ErrConflict, "the outcome of this card is known")
}

// Settle stores what a connector found out later about a card whose outcome was unknown.
// It gives an error while the card is running, and leaves any other card as it is.
func (g *Guard) Settle(ctx context.Context, cardID string, o Outcome) error {
	c, err := g.record(ctx, cardID)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err == nil && c.State == StateExecuting {
		return errors.New("the card is still running")
	}
	if err != nil || c.State != StateUnknown {
		return err
	}
	o = g.redactOutcome(o)
	o.Card = c.ID
	err = g.cards.Commit(ctx, c, cards.Move{From: c.State, To: stateAfter(o), Outcome: o, Reason: "established later"})
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	if err == nil {
		g.amendReceipt(ctx, c, o, true)
	}
	return err
}

func (g *Guard) announce(c Card) {
	if g.onCard != nil && !c.Background {
		g.onCard(c)
	}
}
