package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"belay/guard/cards"
	"belay/guard/policy"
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
	c.Sent, err = g.cards.SentUnder(ctx, c.ID)
	return g.shown(ctx, c), err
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
	logFailure("look for an earlier payment", g.warnOfRepeat(ctx, c)) // one may have been made while it waited
	warnOfCancelling(c)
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
	case !v.LiftableForRun(card.Kind):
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

// CardCounts counts the stored cards in each state.
func (g *Guard) CardCounts(ctx context.Context) (map[State]int, error) {
	return g.cards.CountByState(ctx)
}

// Waiting counts the pending cards of each room.
func (g *Guard) Waiting(ctx context.Context) (map[string]int, error) {
	waiters, err := g.Pending(ctx)
	counts := map[string]int{}
	for _, w := range waiters {
		counts[w.Room]++
	}
	return counts, err
}

func (g *Guard) announce(c Card) {
	if g.onCard != nil && !c.Background {
		g.onCard(c)
	}
}
