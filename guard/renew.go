package guard

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/plain"
	"belay/internal/store"
)

// When the details of a connection's change move under its card, a new card asks again. The work is
// not lost, and whoever waited for the old card follows to the new one.

// askAgain withdraws a pending card whose action has changed, for a new one if it can have one.
func (pr *press) askAgain(ctx context.Context, why string) error {
	m := withdrawing(pr.g.redact(why))
	next := pr.renew(ctx, &m)
	if next == nil {
		return pr.withdraw(ctx, why)
	}
	if err := pr.end(ctx, m); err != nil {
		if pr.awaited != nil {
			pr.awaited.run.Withdraw(next.ID, "the card before it had already ended")
		}
		return err
	}
	pr.announceDurable(next)
	return Problemf(ErrConflict, "nothing was done, because a detail changed while the card waited. A new card asks again: %s", pr.g.Link(next.ID))
}

// renew makes m, which ends the pressed card, lead to a card for the action as it is now, and returns
// that card. It returns nil if there is none: a checkpoint is void once its commits move.
func (pr *press) renew(ctx context.Context, m *cards.Move) *cards.Record {
	if !pr.action.Durable || pr.action.Effect == Checkpoint {
		return nil
	}
	action, err := pr.describe(ctx, pr.action.Call)
	if err != nil {
		return nil
	}
	v := pr.judge(action)
	if digest, _, _ := pr.g.digest(pr.card.Room, action); digest == pr.card.Digest || v.Ruling == policy.Refuse || v.Ruling == policy.Simulate {
		return nil
	}
	if !v.Needs.AtLeast(pr.card.Needs) {
		v.Needs = pr.card.Needs
	}
	action.View.Warnings = append(slices.Clip(action.View.Warnings), whatChanged(pr.card.View, pr.g.redactView(action.View)))
	file := pr.renewDurable
	if pr.awaited != nil {
		file = pr.renewHeld
	}
	next, err := file(ctx, action, v, m)
	if err != nil {
		logFailure("file a new card for a changed action", err)
		return nil
	}
	m.Outcome, m.Reason = pr.g.held(next), "a detail changed, and "+next.ID+" asks again"
	m.Outcome = m.Outcome.With(fmt.Sprintf("It replaces card %s, whose details changed while it waited.", pr.card.ID))
	return next
}

func (pr *press) renewHeld(ctx context.Context, action *Action, v policy.Verdict, _ *cards.Move) (*cards.Record, error) {
	t := pr.awaited
	t.mu.Lock()
	p := attempt{Run: t.run, action: action, call: t.call, book: pr.g.Rulebook(), verdict: v, edited: pr.card.Edited}
	t.mu.Unlock()
	if p.call == nil {
		return nil, store.ErrNoRow // it was withdrawn meanwhile
	}
	return p.fileHeld(ctx)
}

// renewDurable files the new card in m's transaction, so that no crash leaves both cards or neither.
func (pr *press) renewDurable(ctx context.Context, action *Action, v policy.Verdict, m *cards.Move) (*cards.Record, error) {
	g, old := pr.g, pr.card
	next := g.newRecord(old.Card, cmp.Or(action.Lifetime, old.Expires.Sub(old.Created)))
	next.Receipt, next.Edited = old.Receipt, old.Edited
	if err := g.show(next, action, v); err != nil {
		return nil, err
	}
	g.cards.Sign(next)
	duplicate, err := g.cards.OpenDurable(ctx, next.Digest)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if duplicate != nil {
		m.Also = func(tx *sql.Tx) error { return cards.Replace(ctx, tx, old, nil) }
		return duplicate, nil
	}
	m.Also = func(tx *sql.Tx) error { return cards.Replace(ctx, tx, old, next) }
	filed := next.Entry("card.filed", actorBelay)
	filed.Reason, filed.Data = "it replaces "+old.ID, next.Raw
	m.Entries = append(m.Entries, filed)
	return next, nil
}

// announceDurable tells people of a durable card once it is stored. A held one was announced when it was filed.
func (pr *press) announceDurable(next *cards.Record) {
	if next != nil && pr.awaited == nil {
		pr.g.announce(next.Card)
	}
}

// whatChanged is the new card's warning, so that a person does not take it for the one they just pressed.
func whatChanged(old, now View) string {
	var changes []string
	for _, field := range old.Fields {
		if !slices.Contains(now.Fields, field) {
			changes = append(changes, fmt.Sprintf("%s was “%s”.", field.Label, plain.Clip(field.Value, 100)))
		}
	}
	if hasNewWarning(old, now) {
		changes = append(changes, "It has a new warning.")
	}
	return "This card replaces one whose details changed while it waited. " +
		cmp.Or(strings.Join(changes, " "), "Something in its exact data differs, such as a file's content.")
}
