package guard

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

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
		if pr.ticket != nil {
			pr.ticket.run.Withdraw(next.ID, "the card before it had already ended")
		}
		return err
	}
	pr.announceKept(next)
	return Problemf(ErrConflict, "nothing was done, because a detail changed while the card waited. A new card asks again: %s", pr.g.Link(next.ID))
}

// renew makes m, which ends the pressed card, lead to a card for the action as it is now, and returns
// that card. It returns nil if there is none: a checkpoint is void once its commits move.
func (pr *press) renew(ctx context.Context, m *move) *record {
	if !pr.action.Durable || pr.action.Effect == Checkpoint {
		return nil
	}
	action, err := pr.describe(ctx, pr.action.Call)
	if err != nil {
		return nil
	}
	v := pr.judge(action)
	if digest, _, _ := pr.g.digest(pr.card.Room, action); digest == pr.card.Digest || v.Ruling == Refuse || v.Ruling == Simulate {
		return nil
	}
	if !v.Needs.AtLeast(pr.card.Needs) {
		v.Needs = pr.card.Needs
	}
	action.View.Warnings = append(slices.Clip(action.View.Warnings), whatChanged(pr.card.View, pr.g.redactView(action.View)))
	file := pr.renewKept
	if pr.ticket != nil {
		file = pr.renewHeld
	}
	next, err := file(ctx, action, v, m)
	if err != nil {
		logFailure("file a new card for a changed action", err)
		return nil
	}
	m.outcome, m.reason = pr.g.held(next), "a detail changed, and "+next.ID+" asks again"
	m.outcome = m.outcome.with(fmt.Sprintf("It replaces card %s, whose details changed while it waited.", pr.card.ID))
	return next
}

func (pr *press) renewHeld(ctx context.Context, action *Action, v Verdict, _ *move) (*record, error) {
	t := pr.ticket
	t.mu.Lock()
	p := passage{Run: t.run, action: action, call: t.call, book: pr.g.Rulebook(), verdict: v, edited: pr.card.Edited}
	t.mu.Unlock()
	if p.call == nil {
		return nil, store.ErrNoRow // it was withdrawn meanwhile
	}
	return p.fileHeld(ctx)
}

// renewKept files the new card in m's transaction, so that no crash leaves both cards or neither.
func (pr *press) renewKept(ctx context.Context, action *Action, v Verdict, m *move) (*record, error) {
	g, old := pr.g, pr.card
	next := g.newRecord(old.Card, cmp.Or(action.Lifetime, old.Expires.Sub(old.Created)))
	next.Receipt, next.Edited = old.Receipt, old.Edited
	if err := g.show(next, action, v); err != nil {
		return nil, err
	}
	g.sign(next)
	twin, err := g.twin(ctx, next.Digest)
	if err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	m.also = func(tx *sql.Tx) error {
		var key string // from here on, the same call collects the new card
		if err := tx.QueryRowContext(ctx, `SELECT call_key FROM cards WHERE id = $1`, old.ID).Scan(&key); err != nil {
			return err
		}
		if err := store.ChangeOne(ctx, tx, `UPDATE cards SET call_key = '' WHERE id = $1`, old.ID); err != nil || twin != nil {
			return err
		}
		return insertCard(ctx, tx, next, key)
	}
	if twin != nil {
		return twin, nil
	}
	filed := next.entry("card.filed", actorBelay)
	filed.Reason, filed.Data = "it replaces "+old.ID, next.Raw
	m.entries = append(m.entries, filed)
	return next, nil
}

// announceKept tells people of a kept card once it is stored. A held one was announced when it was filed.
func (pr *press) announceKept(next *record) {
	if next != nil && pr.ticket == nil {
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
	if len(without(now.Warnings, old.Warnings)) > 0 {
		changes = append(changes, "It has a new warning.")
	}
	return "This card replaces one whose details changed while it waited. " +
		cmp.Or(strings.Join(changes, " "), "Something in its exact data differs, such as a file's content.")
}
