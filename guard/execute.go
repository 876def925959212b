package guard

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/plain"
	"belay/internal/store"
)

func (pr *press) always() policy.Grant {
	c := pr.card
	return policy.Grant{Kind: policy.GrantAlways, Room: c.Room, Connection: c.Connection, Tool: c.Tool, Account: c.Account, Version: c.Version}
}

func (pr *press) grants() granting {
	switch c := pr.card; pr.Choice {
	case Always:
		grant := pr.always()
		grant.Jobs = pr.Jobs
		return pr.g.granting(pr.person, grant)
	case AddSite:
		if c.Kind == KindHost {
			return pr.g.granting(pr.person, policy.Grant{Kind: policy.GrantHost, Room: c.Room, Site: c.Site})
		}
		return pr.g.granting(pr.person, policy.Grant{Kind: policy.GrantSite, Room: c.Room, Site: c.Site})
	case AlwaysType:
		return pr.g.granting(pr.person, policy.Grant{Kind: policy.GrantTyping, Room: c.Room, Account: c.Account})
	case OnlyReads:
		return pr.g.granting(pr.person, readsGrants(c.Room, c.Operations)...)
	default:
		return nil
	}
}

// start stores the approval with all that it grants, and only then sets the action going.
func (pr *press) start(ctx context.Context) error {
	ctx = context.WithoutCancel(ctx)
	g, c, grants := pr.g, pr.card, pr.grants()
	commit := func() error {
		return g.cards.Commit(ctx, c, cards.Move{
			From: StatePending, To: StateExecuting, Answer: pr.answer(), Reason: string(pr.Choice), Entries: grants.entries(),
			Data: map[string]any{"parts": pr.Parts}, Also: func(tx *sql.Tx) error { return pr.store(ctx, tx, grants) },
		})
	}
	lasting, done := pr.lasting()
	if lasting == nil {
		return store.ErrNoRow
	}
	unhold := g.hold(c.ID)
	var err error
	if pr.awaited != nil {
		err = pr.awaited.advance(running, commit)
	} else {
		err = commit()
	}
	if err != nil {
		unhold()
		done()
		return err
	}
	if len(grants) > 0 {
		logFailure("read the standing approvals", g.reload(ctx))
	}
	if pr.awaited != nil {
		pr.awaited.run.noteApproval(ctx, c, pr.Choice)
		pr.awaited.run.noteAmount(c.ID, pr.action)
	}
	g.spawn(func() {
		defer unhold()
		pr.execute(lasting, done)
	})
	return nil
}

// lasting returns the context of the approved action, or nil if it needs a run that has ended.
func (pr *press) lasting() (_ context.Context, done func()) {
	t := pr.awaited
	if t == nil {
		return pr.g.outlasting(context.Background(), pr.g.life)
	}
	return t.run.lasting(context.WithValue(context.Background(), receiptKey{}, t.receipt()), pr.action)
}

func (pr *press) store(ctx context.Context, tx *sql.Tx, grants granting) error {
	if len(grants) > 0 {
		return cmp.Or(raiseVersion(ctx, tx), grants.store(ctx, tx))
	}
	if pr.card.Offers(Always) && !pr.alone {
		return countApproval(ctx, tx, pr.always())
	}
	return nil
}

func (r *Run) noteApproval(ctx context.Context, c *cards.Record, choice Choice) {
	if isChange(c.Kind, c.Effect) && !c.Background {
		r.step.Load().noteCardRuns(c.Kind)
	}
	r.mu.Lock()
	r.approved[c.ID] = cmp.Or(c.Needs, Member)
	r.mu.Unlock()
	if choice == ForRun && c.Kind != KindHost {
		r.change(ctx, func() { r.trusted = true })
	}
}

// execute carries out an approved card, and ends it.
func (pr *press) execute(ctx context.Context, done func()) {
	o := pr.run(ctx)
	m := ending(pr.action, o)
	if o.Status == Withdrawn { // it fails, and so needs attention, unless a new card takes its place
		defer pr.announceDurable(pr.renew(ctx, &m))
	}
	pr.g.conclude(pr.card, pr.awaited, m, done)
}

// ending is the move that ends a card whose action ran.
func ending(a *Action, o Outcome) cards.Move {
	m := cards.Move{From: StateExecuting, To: stateAfter(o), Outcome: asEnded(o)}
	if sendsNothing := a.Effect == Reads || a.Kind == KindSite || a.Kind == KindCredential; o.Status == Held {
		m.Reason = "it went on in " + o.Card
		if slices.Contains([]State{StateDone, StateFailed, StateUnknown, StateWithdrawn}, o.CardEnds) {
			m.To = o.CardEnds
		} else if !sendsNothing {
			m.To = StateFailed
		}
	}
	return m
}

// conclude stores how an executing card ended, and tells those who wait. t is nil for a durable card.
// done is called once they know.
func (g *Guard) conclude(c *cards.Record, t *awaited, m cards.Move, done func()) {
	ctx := context.Background()
	err := g.cards.Commit(ctx, c, m)
	if m.To == StateUnknown {
		g.announceOutcome(c, m)
	}
	if t != nil {
		t.release(m.Outcome, true)
	} else {
		g.tellWatchers(ctx, c, m.Outcome)
	}
	done()
	g.persist(ctx, c, m, err)
	if t != nil && t.late != nil { // nobody writes it after the release
		logFailure("store a late answer", g.Settle(ctx, c.ID, *t.late))
	}
}

// run carries out the action, and adds to its outcome what the person changed and said.
func (pr *press) run(ctx context.Context) Outcome {
	c := pr.card
	accepted, notes := pr.acceptedParts()
	o := carryOut(ctx, pr.action, Approval{ID: c.ID, Card: c.ID, Choice: pr.Choice, Parts: accepted, Waited: !pr.inside})
	for _, note := range slices.Concat(c.Edited, notes) {
		o = o.With(note)
	}
	if pr.Note != "" {
		o = o.With(fmt.Sprintf("Note from %s: %s", pr.person.Name, pr.Note))
	}
	o.Card = cmp.Or(o.Card, c.ID)
	return pr.g.redactorOf(pr.card.Run).redactOutcome(o)
}

// persist keeps trying to store an outcome that the disk refused, or that came after
// another daemon had given this one up for dead.
func (g *Guard) persist(ctx context.Context, c *cards.Record, m cards.Move, err error) {
	for pause := 100 * time.Millisecond; err != nil; pause = min(2*pause, 10*time.Second) {
		logFailure("store the outcome of a card", err)
		if errors.Is(err, store.ErrNoRow) {
			if m.From == StateUnknown {
				return
			}
			m.From = StateUnknown
		}
		select {
		case <-time.After(pause):
			err = g.cards.Commit(ctx, c, m)
		case <-g.life.Done():
			return // the next start shows it as unknown
		}
	}
}

func (pr *press) acceptedParts() (ids, notes []string) {
	for _, part := range pr.card.View.Parts {
		if pr.Parts == nil || slices.Contains(pr.Parts, part.ID) {
			ids = append(ids, part.ID)
		} else {
			notes = append(notes, fmt.Sprintf("%s rejected this part, which was not done: %s", pr.person.Name, plain.Clip(part.Label, 200)))
		}
	}
	return ids, notes
}
