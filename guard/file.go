package guard

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/ident"
	"belay/internal/plain"
	"belay/internal/store"
)

// refusal is an error that the agent is told as it is.
type refusal struct{ error }

// ask files a card: one that its run holds, or one that outlives the run.
func (p *attempt) ask(ctx context.Context) (Outcome, error) {
	if a := p.action; a.Version != "" {
		p.g.Redefined(ctx, Tool{Connection: a.Connection, Name: a.Tool, Version: a.Version})
	}
	file := p.hold
	if p.canOutliveRun() && (p.options.Unattended != "" && !p.goesOnAlone() || p.verdict.Ruling == policy.Skip || p.verdict.Row == policy.RowDemanded || p.hasDuplicate(ctx)) {
		file = p.leave
	}
	o, err := file(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		p.verdict = policy.Verdict{Ruling: policy.Refuse, Row: policy.RowRefused, Reason: refused.Error()}
		p.note("action.refused")
		return Refusal("%v.", refused), nil
	}
	return o, err
}

// goesOnAlone reports whether the action runs anyway if nobody answers.
func (p *attempt) goesOnAlone() bool {
	return p.verdict.Row == policy.RowOther && p.book.GoesOnAlone(p.situation)
}

// canOutliveRun reports whether the action can be built again from what may be stored of it.
func (p *attempt) canOutliveRun() bool {
	a := p.action
	return a.Durable && p.g.describe != nil && (len(a.Args) == 0 || bytes.Equal(p.g.redactJSON(a.Args), a.Args))
}

// hasDuplicate reports whether an earlier run left a card for the same action: two could both be approved.
func (p *attempt) hasDuplicate(ctx context.Context) bool {
	digest, _, _ := p.g.digest(p.options.Room, p.action)
	duplicate, _ := p.g.cards.OpenDurable(ctx, digest) // if the database fails, so does the filing
	return duplicate != nil
}

// lifetime is how long the card can be answered.
func (p *attempt) lifetime(durable bool) time.Duration {
	settings := p.book.Config().Approvals
	switch {
	case p.action.Lifetime > 0:
		return p.action.Lifetime
	case p.verdict.Row == policy.RowDemanded:
		return demandWait
	case durable:
		return settings.Keep
	}
	return settings.Expire
}

// unattendedWait is how long an unattended run waits for a person before it goes on without.
func (r *Run) unattendedWait() time.Duration {
	wait := r.g.Config().Approvals.Wait
	if r.options.Unattended == policy.UnattendedPark {
		wait = parkWait
	}
	return r.beforeDeadline(wait)
}

func (r *Run) beforeDeadline(wait time.Duration) time.Duration {
	if !r.options.Deadline.IsZero() {
		wait = min(wait, time.Until(r.options.Deadline)-time.Second) // time to report the skip
	}
	return wait
}

// newRecord begins a pending card for the same run as like.
func (g *Guard) newRecord(like Card, lifetime time.Duration) *cards.Record {
	now := g.now().Truncate(time.Millisecond)
	return &cards.Record{Terms: cards.Terms{Card: Card{
		ID: ident.New("card"), State: StatePending, Created: now, Expires: now.Add(lifetime),
		Run: like.Run, Room: like.Room, Door: like.Door, Person: like.Person, Job: like.Job, Durable: like.Durable, Row: like.Row,
	}}}
}

func (p *attempt) newCard(durable bool, lifetime time.Duration) (*cards.Record, error) {
	o := &p.options
	c := p.g.newRecord(Card{Run: p.id, Room: o.Room, Door: o.Door, Person: o.Person, Job: o.Job, Durable: durable}, lifetime)
	c.Receipt, c.Edited, c.HasPicture = p.call.id, p.edited, len(p.action.View.Picture) > 0
	if p.step != nil {
		c.Row = p.step.Row
	}
	if !durable {
		c.Daemon = p.g.daemon
	}
	if err := p.g.show(c, p.action, p.verdict); err != nil {
		return nil, refusal{err}
	}
	p.g.cards.Sign(c)
	return c, nil
}

// hold files a card whose action stays in memory, with the run.
func (p *attempt) hold(ctx context.Context) (Outcome, error) {
	c, err := p.fileHeld(ctx)
	if err != nil {
		return Outcome{}, err
	}
	return p.g.held(c), nil
}

func (p *attempt) fileHeld(ctx context.Context) (*cards.Record, error) {
	lifetime := p.beforeDeadline(p.lifetime(false))
	if p.options.Unattended != "" {
		lifetime = min(lifetime, p.unattendedWait())
	}
	c, err := p.newCard(false, lifetime)
	if err != nil {
		return nil, err
	}
	t := p.newAwaited(c.ID)
	t.card, t.action, t.call, t.unhold = c, p.action, p.call, p.g.hold(c.ID)
	if p.step != nil {
		t.filedBy = p
	}
	t.fromPage, t.uncalled = c.Kind == KindRequest || c.Background, c.Background
	if err := t.open(lifetime, func() error { return p.insert(ctx, c, "") }); err != nil {
		return nil, err
	}
	p.handedOver = true
	p.tell(c)
	return c, nil
}

// leave files a card that outlives the run, and waits for it as long as the run may.
func (p *attempt) leave(ctx context.Context) (Outcome, error) {
	c, err := p.keep(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if p.verdict.Ruling == policy.Skip && c.State == StatePending {
		return p.g.leftWith(skip(c.View.Title, c.Reason), c), nil
	}
	if _, err := p.watch(ctx, c); err != nil {
		return Outcome{}, err
	}
	return p.g.held(c), nil
}

// keep returns the open durable card for the action, which it files if no run has.
func (p *attempt) keep(ctx context.Context) (*cards.Record, error) {
	c, err := p.newCard(true, p.lifetime(true))
	if err != nil {
		return nil, err
	}
	if duplicate, err := p.g.cards.OpenDurable(ctx, c.Digest); duplicate != nil || err != nil {
		return duplicate, err
	}
	all, own, err := p.g.cards.CountDurable(ctx, p.id)
	if err != nil {
		return nil, err
	}
	if all >= maxDurable || own >= maxDurablePerRun {
		return nil, refusal{fmt.Errorf("too many cards wait for a person (the limit is %d from one run and %d in all): some must be answered first", maxDurablePerRun, maxDurable)}
	}
	key, err := p.callKey(p.action.Call)
	if c.Deferred {
		key = c.Digest // no call collects it
	}
	if err == nil {
		err = p.insert(ctx, c, numbered(key, p.action.repeat))
	}
	if errors.Is(err, store.ErrNoRow) {
		return nil, errStale // another run has just filed it: try again, and find that card
	}
	if err != nil {
		return nil, err
	}
	p.tell(c)
	return c, nil
}

// supersede withdraws the durable card for an action that is about to run without one, so that a late
// press cannot do it again. If that card is already running, it returns its id.
func (g *Guard) supersede(ctx context.Context, digest string) (running string, err error) {
	c, err := g.cards.OpenDurable(ctx, digest)
	switch {
	case c == nil:
		return "", err
	case c.State == StateExecuting:
		return c.ID, nil
	}
	err = g.endDurable(ctx, c, withdrawing("a later run did the same without a card"))
	if errors.Is(err, store.ErrNoRow) {
		return c.ID, nil
	}
	return "", err
}

func (p *attempt) insert(ctx context.Context, c *cards.Record, callKey string) error {
	if err := p.step.note(c.ID); err != nil {
		return err
	}
	entry := p.entry("card.filed")
	entry.Card, entry.Digest, entry.Data = c.ID, c.Digest, c.Raw
	return p.g.cards.File(ctx, c, callKey, p.action.View.Picture, entry)
}

func (p *attempt) tell(c *cards.Record) {
	p.g.announce(c.Card)
	if p.options.OnCard != nil {
		p.options.OnCard(c.Card)
	}
}

func (g *Guard) held(c *cards.Record) Outcome {
	if c.State == StateExecuting {
		return stillRunning(c.ID)
	}
	return Outcome{Status: Held, Card: c.ID, Text: fmt.Sprintf(
		"Held for approval: %s %s It has not been done yet.\nCard %s can be answered by %s at %s\n"+
			"Give the user that link. Then call approval_wait with this id, or make the same call again, to get the result.",
		sentence(plain.Clip(cmp.Or(c.View.Title, c.Tool), 500)), sentence(plain.Clip(c.Reason, 500)), c.ID, c.Needs.Who(), g.Link(c.ID))}
}

// leftWith adds to an outcome that a card remains.
func (g *Guard) leftWith(o Outcome, c *cards.Record) Outcome {
	o.Card = c.ID
	return o.With(fmt.Sprintf("Until %s, %s can still have it done with one press: %s",
		c.Expires.Format("2 Jan 15:04 MST"), c.Needs.Who(), g.Link(c.ID)))
}
