package guard

import (
	"context"
	"errors"
	"fmt"

	"belay/guard/cards"
	"belay/internal/store"
)

// A card whose outcome is unknown stays so until an answer comes late, or a person says how it ended.

var errStillRunning = errors.New("the card is still running")

// Acknowledge says that a person has seen an unknown outcome and cannot tell either. The card stays unknown.
func (g *Guard) Acknowledge(ctx context.Context, p Person, cardID string) error {
	if err := p.may(Member, "acknowledge a card"); err != nil {
		return err
	}
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	if err = g.cards.Acknowledge(ctx, c, p.Name); err == nil {
		_ = g.recorder.Dismiss(ctx, c.Receipt) // it may have aged out
	}
	return orProblem(err, ErrConflict, "the outcome of this card is known")
}

// Resolve stores a person's word on whether the action of an unknown card happened.
func (g *Guard) Resolve(ctx context.Context, p Person, cardID string, happened bool) error {
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	if err := p.may(c.Needs, "say how this card ended"); err != nil {
		return err
	}
	o := Outcome{Status: Failed, Text: fmt.Sprintf("Failed: %s checked, and it did not happen: %s", p.Name, sentence(c.View.Title))}
	if happened {
		o = Success(fmt.Sprintf("%s checked, and it happened: %s", p.Name, sentence(c.View.Title)))
	}
	o.ResolvedBy = p.Name
	m := cards.Move{From: StateUnknown, Answer: cards.Answer{By: p.Name}, Outcome: o, Reason: "a person said how it ended"}
	return orProblem(g.amendOutcome(ctx, c, m), ErrConflict, "the outcome of this card is not unknown: look at it again")
}

// Settle stores what was found out later about a card whose outcome was unknown. That also corrects
// a person's word. It gives an error while the card is running, and leaves any other card as it is.
func (g *Guard) Settle(ctx context.Context, cardID string, o Outcome) error {
	c, err := g.cards.Get(ctx, cardID)
	if c == nil {
		return err
	}
	o = g.redactorOf(c.Run).redactOutcome(asEnded(o))
	switch {
	case c.State == StateExecuting:
		return errStillRunning
	case c.State != StateUnknown && (c.ResolvedBy == "" || o.Status == Unknown || stateAfter(o) == c.State):
		return nil
	}
	return store.OrElse(g.amendOutcome(ctx, c, cards.Move{From: c.State, Outcome: o, Reason: "established later"}), nil)
}

// Settle gives one of the run's unknown cards the outcome that a late answer shows. If the card is
// still executing, that follows once its own outcome is stored.
func (r *Run) Settle(cardID string, o Outcome) {
	if t := r.awaited(cardID); !r.options.DryRun && (t == nil || !t.settleAfterwards(o)) {
		logFailure("store a late answer", r.g.Settle(r.g.life, cardID, o))
	}
}

func (t *awaited) settleAfterwards(o Outcome) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase == running {
		t.late = &o
	}
	return t.phase == running
}

// amendOutcome gives an ended card another outcome, and tells all who had the first.
func (g *Guard) amendOutcome(ctx context.Context, c *cards.Record, m cards.Move) error {
	m.To, m.Outcome.Card = stateAfter(m.Outcome), c.ID
	if err := g.cards.Commit(ctx, c, m); err != nil {
		return err
	}
	o := m.Outcome
	isNews := o.ResolvedBy == "" // whoever was told "unknown" should hear of it
	g.settleReceipts(ctx, c, o, isNews)
	if m.To != StateUnknown {
		g.announceOutcome(c, m)
	}
	return nil
}

// settleReceipts gives a card's new outcome to each call that has its old one: that which raised it,
// and any that went on with it, as the answer to a dialog or a job's next run does.
func (g *Guard) settleReceipts(ctx context.Context, c *cards.Record, o Outcome, attention bool) {
	sent, err := g.cards.SentUnder(ctx, c.ID)
	logFailure("read what left under a card", err)
	ids := map[string]bool{c.Receipt: true}
	for _, request := range sent {
		ids[request.Receipt] = true
	}
	for id := range ids {
		found, err := g.recorder.Receipt(ctx, id)
		if err != nil && id == c.Receipt || err == nil && found.Card == c.ID && found.Status != StatusJoined {
			ofCall := *c
			ofCall.Receipt = id
			g.amendReceipt(ctx, &ofCall, o, attention)
		}
	}
	for _, r := range g.liveRuns() { // or a call that is still in memory would store the old one again
		if t := r.awaited(c.ID); t != nil {
			if call := t.receipt(); call != nil {
				call.settle(o, attention)
			}
		}
	}
}

// announceOutcome tells people of an unknown outcome, or of how one has turned out.
func (g *Guard) announceOutcome(c *cards.Record, m cards.Move) {
	card := c.Card
	card.State, card.Result, card.ResolvedBy, card.Background = m.To, m.Outcome.Text, m.Outcome.ResolvedBy, false
	g.announce(card)
}
