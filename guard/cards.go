package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"belay/guard/cards"
	"belay/guard/policy"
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
	if c.State != StatePending {
		return c.Card
	}
	if t := g.awaited(c); c.Background && t != nil {
		t.shown.Store(true)
	} else if c.Background && g.db.Postgres && !c.Seen {
		logFailure("mark a card as shown", g.cards.MarkShown(ctx, c.ID))
	}
	return g.asJudgedNow(c)
}

// asJudgedNow takes from a pending card what a rule or a switch has ruled out since it was filed.
// A press judges again whatever this says.
func (g *Guard) asJudgedNow(c *cards.Record) Card {
	situation, facts := policy.Situation{Room: c.Room, Door: c.Door, Person: c.Person, Job: c.Job}, c.Facts()
	if !c.Durable {
		t := g.awaited(c)
		if t == nil {
			return c.Card // only the daemon that holds it has its arguments
		}
		if _, _, action := t.state(); action != nil {
			situation, facts = t.run.situation(), action.Facts()
		}
	}
	situation.Unattended = ""
	card, v := c.Card, g.Rulebook().Judge(situation, facts)
	switch {
	case v.Ruling == policy.Refuse || v.Ruling == policy.Simulate:
		card.Blocked = g.redact(v.Reason)
	case v.Row == policy.RowDemanded:
		card.Choices, card.Reason = []Choice{Once, Reject}, g.redact(v.Reason)
	case !v.Liftable():
		card.Choices = slices.DeleteFunc(slices.Clone(card.Choices), func(choice Choice) bool { return choice == ForRun || choice == Always })
	}
	if !card.Needs.AtLeast(v.Needs) {
		card.Needs = v.Needs
	}
	return card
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
