package guard

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"belay/internal/ident"
	"belay/internal/plain"
	"belay/internal/store"
)

// refusal is an error that the agent is told as it is.
type refusal struct{ error }

// ask files a card: one that its run holds, or one that outlives the run.
func (p *passage) ask(ctx context.Context) (Outcome, error) {
	if a := p.action; a.Version != "" {
		p.g.Redefined(ctx, Tool{Connection: a.Connection, Name: a.Tool, Version: a.Version})
	}
	file := p.hold
	goesOn := p.verdict.Row == rowOther && p.book.goesOnAlone(p.situation)
	if p.keepable() && (p.options.Unattended != "" && !goesOn || p.verdict.Row == rowDemanded || p.hasTwin(ctx)) {
		file = p.leave
	}
	o, err := file(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		p.verdict = decided(Refuse, rowRefused, refused.Error())
		p.note("action.refused")
		return Refusal("%v.", refused), nil
	}
	return o, err
}

// keepable reports whether the action can be built again from what may be stored of it.
func (p *passage) keepable() bool {
	a := p.action
	return a.Durable && p.g.describe != nil && (len(a.Args) == 0 || bytes.Equal(p.g.redactJSON(a.Args), a.Args))
}

// hasTwin reports whether an earlier run left a card for the same action: two could both be approved.
func (p *passage) hasTwin(ctx context.Context) bool {
	digest, _, _ := p.g.digest(p.options.Room, p.action)
	twin, _ := p.g.twin(ctx, digest) // if the database fails, so does the filing
	return twin != nil
}

// lifetime is how long the card can be answered.
func (p *passage) lifetime(durable bool) time.Duration {
	settings := p.book.config.Approvals
	switch {
	case p.action.Lifetime > 0:
		return p.action.Lifetime
	case p.verdict.Row == rowDemanded:
		return demandWait
	case durable:
		return settings.Keep
	}
	return settings.Expire
}

// patience is how long an unattended run waits for a person before it goes on without.
func (r *Run) patience() time.Duration {
	wait := r.g.Config().Approvals.Wait
	if r.options.Unattended == unattendedPark {
		wait = parkWait
	}
	if !r.options.Deadline.IsZero() {
		wait = min(wait, time.Until(r.options.Deadline)-time.Second) // time to report the skip
	}
	return wait
}

// newRecord begins a pending card for the same run as like.
func (g *Guard) newRecord(like Card, lifetime time.Duration) *record {
	now := g.now().Truncate(time.Millisecond)
	return &record{terms: terms{Card: Card{
		ID: ident.New("card"), State: StatePending, Created: now, Expires: now.Add(lifetime),
		Run: like.Run, Room: like.Room, Door: like.Door, Person: like.Person, Job: like.Job, Durable: like.Durable,
	}}}
}

func (p *passage) newCard(durable bool, lifetime time.Duration) (*record, error) {
	o := &p.options
	c := p.g.newRecord(Card{Run: p.id, Room: o.Room, Door: o.Door, Person: o.Person, Job: o.Job, Durable: durable}, lifetime)
	c.Receipt, c.Edited, c.HasPicture = p.call.id, p.edited, len(p.action.View.Picture) > 0
	if !durable {
		c.daemon = p.g.daemon
	}
	if err := p.g.show(c, p.action, p.verdict); err != nil {
		return nil, refusal{err}
	}
	p.g.sign(c)
	return c, nil
}

// hold files a card whose action stays in memory, with the run.
func (p *passage) hold(ctx context.Context) (Outcome, error) {
	c, err := p.fileHeld(ctx)
	if err != nil {
		return Outcome{}, err
	}
	return p.g.held(c), nil
}

func (p *passage) fileHeld(ctx context.Context) (*record, error) {
	lifetime := p.lifetime(false)
	if p.options.Unattended != "" {
		lifetime = min(lifetime, p.patience())
	}
	c, err := p.newCard(false, lifetime)
	if err != nil {
		return nil, err
	}
	t := p.newTicket(c.ID)
	t.card, t.action, t.call, t.unhold = c, p.action, p.call, p.g.hold(c.ID)
	t.fromPage, t.uncalled = c.Kind == KindRequest || c.Background, c.Background
	if err := t.open(lifetime, func() error { return p.insert(ctx, c, "") }); err != nil {
		return nil, err
	}
	p.handedOver = true
	p.tell(c)
	return c, nil
}

// leave files a card that outlives the run, and waits for it as long as the run may.
func (p *passage) leave(ctx context.Context) (Outcome, error) {
	c, err := p.keep(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if p.verdict.Ruling == Skip && c.State == StatePending {
		return p.g.leftWith(skip(c.View.Title, c.Reason), c), nil
	}
	if _, err := p.watch(ctx, c); err != nil {
		return Outcome{}, err
	}
	return p.g.held(c), nil
}

// keep returns the open durable card for the action, which it files if no run has.
func (p *passage) keep(ctx context.Context) (*record, error) {
	c, err := p.newCard(true, p.lifetime(true))
	if err != nil {
		return nil, err
	}
	if twin, err := p.g.twin(ctx, c.Digest); twin != nil || err != nil {
		return twin, err
	}
	var all, own int
	err = p.g.db.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(CASE WHEN run = $1 THEN 1 END) FROM cards
		WHERE state = 'pending' AND daemon = 0`, p.id).Scan(&all, &own)
	if err != nil {
		return nil, err
	}
	if all >= maxKept || own >= maxKeptPerRun {
		return nil, refusal{fmt.Errorf("too many cards wait for a person (the limit is %d from one run and %d in all): some must be answered first", maxKeptPerRun, maxKept)}
	}
	key, err := p.callKey(p.action.Call)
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

// twin returns the open durable card with a digest, or nil.
func (g *Guard) twin(ctx context.Context, digest string) (*record, error) {
	found, err := g.records(ctx, `digest = $1 AND call_key <> '' AND state IN ('pending', 'executing')`, digest)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// supersede withdraws the durable card for an action that is about to run without one, so that a late
// press cannot do it again. If that card is already running, it returns its id.
func (g *Guard) supersede(ctx context.Context, digest string) (running string, err error) {
	c, err := g.twin(ctx, digest)
	switch {
	case c == nil:
		return "", err
	case c.State == StateExecuting:
		return c.ID, nil
	}
	err = g.endKept(ctx, c, withdrawing("a later run did the same without a card"))
	if errors.Is(err, store.ErrNoRow) {
		return c.ID, nil
	}
	return "", err
}

func (p *passage) insert(ctx context.Context, c *record, callKey string) error {
	ctx = context.WithoutCancel(ctx)
	entry := p.entry("card.filed")
	entry.Card, entry.Digest, entry.Data = c.ID, c.Digest, c.Raw
	return p.g.log.Commit(ctx, func(tx *sql.Tx) error {
		err := insertCard(ctx, tx, c, callKey)
		if err != nil || !c.HasPicture {
			return err
		}
		return store.ChangeOne(ctx, tx, `INSERT INTO card_pictures (card, taken, jpeg) VALUES ($1, $2, $3)`,
			c.ID, c.Created.UnixMilli(), p.action.View.Picture)
	}, entry)
}

func insertCard(ctx context.Context, tx *sql.Tx, c *record, callKey string) error {
	background := 0
	if c.Background {
		background = 1
	}
	return store.ChangeOne(ctx, tx, `INSERT INTO cards (id, state, daemon, run, room, digest, call_key, background, created, expires, signature, terms)
		VALUES ($1, 'pending', $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING`,
		c.ID, c.daemon, c.Run, c.Room, c.Digest, callKey, background, c.Created.UnixMilli(), c.Expires.UnixMilli(), c.signature, c.signed)
}

func (p *passage) tell(c *record) {
	p.g.Changed()
	p.g.announce(c.Card)
	if p.options.OnCard != nil {
		p.options.OnCard(c.Card)
	}
}

func (g *Guard) held(c *record) Outcome {
	return Outcome{Status: Held, Card: c.ID, Text: fmt.Sprintf(
		"Held for approval: %s %s It has not been done yet.\nCard %s can be answered by %s at %s\n"+
			"Give the user that link. Then call approval_wait with this id, or make the same call again, to get the result.",
		sentence(plain.Clip(cmp.Or(c.View.Title, c.Tool), 500)), sentence(plain.Clip(c.Reason, 500)), c.ID, c.Needs.who(), g.Link(c.ID))}
}

// leftWith adds to an outcome that a card remains.
func (g *Guard) leftWith(o Outcome, c *record) Outcome {
	o.Card = c.ID
	return o.with(fmt.Sprintf("Until %s, %s can still have it done with one press: %s",
		c.Expires.Format("2 Jan 15:04 MST"), c.Needs.who(), g.Link(c.ID)))
}
