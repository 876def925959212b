package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/store"
)

// Decision is a person's answer to a card.
type Decision struct {
	Choice Choice         `json:"choice"`
	Digest string         `json:"digest"`          // of the card as it was shown
	Edits  map[string]any `json:"edits,omitempty"` // new values, by Field.Arg
	Note   string         `json:"note,omitempty"`  // for the agent
	Parts  []string       `json:"parts,omitzero"`  // the ids of the accepted parts; nil accepts all
	Jobs   bool           `json:"jobs,omitempty"`  // "always" also covers jobs
}

const alreadyAnswered = "this card is no longer waiting"

// Decide answers a card. An approval returns once it is stored, while the action runs on.
func (g *Guard) Decide(ctx context.Context, p Person, cardID string, d Decision) error {
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	if err := g.answerable(ctx, c, p, d); err != nil {
		return err
	}
	pr := &press{g: g, person: p, Decision: d, card: c, awaited: g.awaited(c)}
	pr.Note = g.redact(strings.TrimSpace(d.Note))
	switch {
	case c.Durable:
		err = pr.onDurable(ctx)
	case pr.awaited != nil:
		err = pr.onHeld(ctx)
	case c.Daemon != g.daemon && g.db.Postgres:
		err = g.relay(ctx, c.Daemon, remoteCommand{Task: taskDecide, Person: p, ID: cardID, Decision: d})
	default:
		err = store.ErrNoRow
	}
	return orProblem(err, ErrConflict, alreadyAnswered)
}

// ApproveAll approves, once each, those of the cards on show that offer "run". shown maps their ids to their digests.
func (g *Guard) ApproveAll(ctx context.Context, p Person, shown map[string]string) (approved int, err error) {
	for _, id := range slices.Sorted(maps.Keys(shown)) {
		c, err := g.record(ctx, id)
		if err == nil && c.Offers(ForRun) && c.Kind != KindHost {
			if err = g.Decide(ctx, p, id, Decision{Choice: Once, Digest: shown[id]}); err == nil {
				approved++
			}
		}
		if _, leftOut := errors.AsType[*problem](err); err != nil && !leftOut {
			return approved, err
		}
	}
	return approved, nil
}

func (g *Guard) answerable(ctx context.Context, c *cards.Record, p Person, d Decision) error {
	now := g.now()
	switch {
	case c.State != StatePending:
		return Problemf(ErrConflict, "your press did nothing, because %s: it is %s", alreadyAnswered, c.State)
	case !now.Before(c.Expires) && g.cards.Genuine(c):
		if c.Durable || c.Daemon == g.daemon {
			logFailure("expire a card", g.expire(ctx, c))
		}
		return Problemf(ErrConflict, "this card has expired")
	case d.Digest != c.Digest:
		return Problemf(ErrConflict, "the digest is not this card's: look at the card again")
	case !c.Offers(d.Choice):
		return Problemf(ErrNotOffered, "this card does not offer %q; it offers %s", d.Choice, strings.Trim(fmt.Sprint(c.Choices), "[]"))
	case utf8.RuneCountInString(d.Note) > maxNoteCharacters:
		return Problemf(ErrInvalid, "a note has at most %d characters", maxNoteCharacters)
	case d.Choice == Reject:
		return p.may(Member, "reject a card")
	case c.Durable && now.Before(c.Created.Add(-clockSlack)):
		return Problemf(ErrConflict, "the clock has gone back since this card was made, so its age is unknown: set the clock, then press again")
	}
	return p.may(c.Needs, "approve this card")
}

// press is one answer on its way to one card.
type press struct {
	g *Guard
	Decision
	person    Person
	card      *cards.Record
	awaited   *awaited // nil for a durable card
	action    *Action
	situation policy.Situation
	inside    bool // it is carried out within a call, as a deferred card is
	alone     bool // nobody pressed: the run may go on unattended
}

func (pr *press) onHeld(ctx context.Context) error {
	t := pr.awaited
	t.deciding.Lock()
	defer t.deciding.Unlock()
	phase, held, action := t.state()
	if phase != waiting || held.Digest != pr.card.Digest && pr.g.cards.Genuine(pr.card) {
		return store.ErrNoRow
	}
	if pr.Choice == Reject {
		return pr.reject(ctx)
	}
	pr.action, pr.situation = action, t.run.situation()
	return pr.approve(ctx)
}

func (pr *press) onDurable(ctx context.Context) error {
	c := pr.card
	if pr.Choice == Reject {
		return pr.reject(ctx)
	}
	if !pr.g.cards.Genuine(c) {
		return pr.withdraw(ctx, tampered)
	}
	if c.Deferred {
		return pr.approveDeferred(ctx)
	}
	pr.situation = policy.Situation{Room: c.Room, Door: c.Door, Person: c.Person, Job: c.Job}
	action, err := pr.describe(ctx, Call{Connection: c.Connection, Tool: c.Tool, Args: c.Args})
	if err != nil {
		return Problemf(ErrInvalid, "it cannot be done as things stand, and the card still waits: %v", err)
	}
	pr.action = action
	return pr.approve(ctx)
}

// goOnAlone runs the action of a card that was offered to a watcher, if the run may do it unattended.
func (t *awaited) goOnAlone(ctx context.Context) error {
	t.deciding.Lock()
	defer t.deciding.Unlock()
	phase, c, action := t.state()
	if phase != waiting {
		return store.ErrNoRow
	}
	pr := &press{
		g: t.run.g, Decision: Decision{Choice: Once}, person: Person{Name: cards.Unattended, Role: Member},
		card: c, awaited: t, action: action, situation: t.run.situation(), alone: true,
	}
	pr.situation.Watched = false
	if t.run.options.Unattended != policy.UnattendedAllow || pr.g.Rulebook().Judge(pr.situation, action.Facts()).Ruling != policy.Allow {
		return store.ErrNoRow
	}
	return pr.approve(ctx)
}

func (pr *press) describe(ctx context.Context, call Call) (*Action, error) {
	describe := pr.g.describe
	if pr.action != nil && pr.action.Describe != nil {
		describe = pr.action.Describe
	}
	if describe == nil {
		return nil, errors.New("this daemon cannot describe the action")
	}
	action, err := describe(ctx, pr.card.Room, call)
	if err != nil {
		return nil, errors.New(pr.g.redact(err.Error()))
	}
	action.repeat = pr.card.Repeat
	return &action, nil
}

func (pr *press) end(ctx context.Context, m cards.Move) error {
	if pr.awaited != nil {
		return pr.awaited.end(ctx, m)
	}
	return pr.g.endDurable(ctx, pr.card, m)
}

func (pr *press) answer() cards.Answer {
	return cards.Answer{By: pr.person.Name, Choice: pr.Choice, Note: pr.Note, Parts: pr.Parts}
}

func (pr *press) reject(ctx context.Context) error {
	return pr.end(ctx, cards.Move{
		From: StatePending, To: StateRejected, Answer: pr.answer(), Data: map[string]string{"note": pr.Note},
		Outcome: rejection(pr.person.Name, pr.card.View.Title, pr.Note),
	})
}

const tampered = "its signature does not fit: it was altered after it was made"

func (pr *press) withdraw(ctx context.Context, why string) error {
	why = pr.g.redact(why)
	if err := pr.end(ctx, withdrawing(why)); err != nil {
		return err
	}
	return Problemf(ErrConflict, "the card was withdrawn, and nothing was done: %s", why)
}

func (pr *press) approve(ctx context.Context) error {
	if pr.g.closing.Err() != nil {
		return Problemf(ErrConflict, "belay is shutting down")
	}
	if pr.g.db.Postgres {
		if err := pr.g.keepCurrent(ctx); err != nil {
			return err
		}
	}
	pr.situation.Unattended = "" // a person is here now
	if why := pr.objection(); why != "" {
		return pr.withdraw(ctx, why)
	}
	if why := pr.whyOutdated(ctx); why != "" {
		if ctx.Err() != nil {
			return ctx.Err() // a press that was given up says nothing about the action
		}
		return pr.askAgain(ctx, why)
	}
	if err := cmp.Or(pr.permitted(pr.judge(pr.action)), pr.checkParts()); err != nil {
		return err
	}
	if err := pr.edit(ctx); err != nil {
		return err
	}
	return pr.start(ctx)
}

func (pr *press) judge(a *Action) policy.Verdict {
	return pr.g.Rulebook().Judge(pr.situation, a.Facts())
}

// objection says why the card may no longer run, if it may not.
func (pr *press) objection() string {
	if !pr.g.cards.Genuine(pr.card) {
		return tampered
	}
	if v := pr.judge(pr.action); v.Ruling == policy.Refuse || v.Ruling == policy.Simulate {
		return v.Reason
	}
	return ""
}

// whyOutdated says why the card no longer stands for its action, if it does not.
func (pr *press) whyOutdated(ctx context.Context) string {
	if recheck := pr.action.Recheck; recheck != nil {
		if err := recheck(ctx); err != nil {
			return err.Error()
		}
	}
	if digest, _, _ := pr.g.digest(pr.card.Room, pr.action); digest != pr.card.Digest {
		return "what it would do has changed since the card was made"
	}
	return ""
}

// permitted applies the verdict of this moment to the person and the choice.
func (pr *press) permitted(v policy.Verdict) error {
	unlifted := pr.Choice == ForRun && !v.LiftableForRun(pr.card.Kind) || pr.Choice == Always && !v.Liftable()
	if unlifted || pr.Choice != Once && v.Row == policy.RowDemanded {
		return Problemf(ErrNotOffered, "it can only be approved once, because %s", pr.g.redact(v.Reason))
	}
	return pr.person.may(v.Needs, "approve this card")
}

func (pr *press) checkParts() error {
	all := partIDs(pr.card.View.Parts)
	if pr.Parts == nil || len(all) == 0 && len(pr.Parts) == 0 {
		return nil
	}
	if len(pr.Parts) == 0 {
		return Problemf(ErrInvalid, "accept at least one change, or reject the card")
	}
	for _, id := range pr.Parts {
		if !slices.Contains(all, id) {
			return Problemf(ErrInvalid, "the card has no change %q", id)
		}
	}
	return nil
}
