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
		return pr.g.granting(pr.person, policy.Grant{Kind: policy.GrantSite, Room: c.Room, Site: c.Site})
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
	unhold := g.hold(c.ID)
	var err error
	if pr.awaited != nil {
		err = pr.awaited.advance(running, commit)
	} else {
		err = commit()
	}
	if err != nil {
		unhold()
		return err
	}
	if len(grants) > 0 {
		logFailure("read the standing approvals", g.reload(ctx))
	}
	if pr.awaited != nil {
		pr.awaited.run.noteApproval(ctx, c, pr.Choice)
	}
	g.spawn(func() {
		defer unhold()
		pr.execute()
	})
	return nil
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
	r.mu.Lock()
	r.approved[c.ID] = cmp.Or(c.Needs, Member)
	r.mu.Unlock()
	if choice == ForRun {
		r.change(ctx, func() { r.trusted = true })
	}
}

// execute carries out an approved card, stores how it went, and then tells those who wait.
func (pr *press) execute() {
	g, c, t := pr.g, pr.card, pr.awaited
	ctx, until := context.Background(), g.life
	if t != nil {
		ctx, until = context.WithValue(ctx, receiptKey{}, t.call), t.run.work
		if pr.action.InPage {
			until = t.run.ctx
		}
	}
	running, done := g.outlasting(ctx, until)
	defer done()
	o := pr.run(running)
	m := cards.Move{From: StateExecuting, To: stateAfter(o), Outcome: o}
	if o.Status == Withdrawn {
		m.Outcome.Status = Failed // and so it needs attention, unless a new card takes its place
		defer pr.announceDurable(pr.renew(running, &m))
		o = m.Outcome
	}
	err := g.cards.Commit(ctx, c, m)
	if t != nil {
		t.release(o, true)
	} else {
		g.tellWatchers(ctx, c, o)
	}
	if m.To == StateUnknown {
		g.announceUnknown(c, o)
	}
	g.persist(ctx, c, m, err)
}

// run carries out the action, and adds to its outcome what the person changed and said.
func (pr *press) run(ctx context.Context) Outcome {
	c := pr.card
	accepted, notes := pr.acceptedParts()
	o := carryOut(ctx, pr.action, Approval{ID: c.ID, Card: c.ID, Choice: pr.Choice, Parts: accepted, Waited: true})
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

func (g *Guard) announceUnknown(c *cards.Record, o Outcome) {
	card := c.Card
	card.State, card.Result, card.Background = StateUnknown, o.Text, false
	g.announce(card)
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
