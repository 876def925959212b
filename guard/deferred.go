package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/ident"
	"belay/internal/store"
)

// A deferred card is one whose action only a run of its job can build again, in a fresh page. The press
// stores the approval and no more. The run that next comes to its step carries it out, if it is still the same.

// approvalLasts is how long an approved card waits for its job.
const approvalLasts = 24 * time.Hour

// atStep returns the action as a deferred card stands for it.
func atStep(a *Action, place string) *Action {
	deferred := *a
	deferred.place, deferred.View.Fields = place, slices.Clone(a.View.Fields)
	for i := range deferred.View.Fields {
		deferred.View.Fields[i].Arg = "" // the job would not make an edited action
	}
	return &deferred
}

func (p *attempt) deferred() *attempt {
	deferred := *p
	deferred.action = atStep(p.action, p.options.Job+" "+p.step.Place+p.step.Staged)
	return &deferred
}

func (p *attempt) deferredDigest() string {
	digest, _, _ := p.g.digest(p.options.Room, p.deferred().action)
	return digest
}

// hasDeferred reports whether an earlier run left a card for the same change: two could both be approved.
func (p *attempt) hasDeferred(ctx context.Context) bool {
	earlier, _ := p.g.cards.OpenDurable(ctx, p.deferredDigest()) // if the database fails, so does the filing
	return earlier != nil
}

// deferToJob leaves a deferred card for the action, unless an earlier run has.
func (p *attempt) deferToJob(ctx context.Context) (Outcome, error) {
	c, err := p.deferred().keep(ctx)
	if refused, ok := errors.AsType[refusal](err); ok {
		return Refusal("%v.", refused), nil
	} else if err != nil {
		return Outcome{}, err
	}
	return p.g.leftWith(skip(c.View.Title, c.Reason), c), p.step.note(c.ID)
}

// leaveAtLapse turns a step's held card, which nobody answered, into one that outlives the run. It reports whether it did.
func (t *awaited) leaveAtLapse(ctx context.Context) bool {
	t.deciding.Lock()
	defer t.deciding.Unlock()
	p := t.filedBy
	if phase, _, action := t.state(); phase != waiting || p == nil || action != p.action || !p.step.isFresh() || p.goesOnAlone() {
		return false
	}
	if p.action.Essence != nil {
		p = p.deferred()
	} else if !p.canOutliveRun() {
		return false
	}
	c, err := p.keep(ctx)
	if err != nil {
		return false
	}
	left := p.g.leftWith(skip(c.View.Title, c.Reason), c)
	_ = t.end(ctx, cards.Move{From: StatePending, To: StateExpired, Outcome: left, Reason: "it waits on as " + c.ID})
	return true
}

// approveDeferred stores the approval for the job to find.
func (pr *press) approveDeferred(ctx context.Context) error {
	if len(pr.Edits) > 0 || pr.Parts != nil && len(pr.Parts) != len(pr.card.View.Parts) {
		return Problemf(ErrInvalid, "this card is approved as it is, or not at all")
	}
	if _, exists := pr.g.Config().Jobs[pr.card.Job]; !exists {
		return pr.withdraw(ctx, fmt.Sprintf("belay.yaml no longer has the job %q", pr.card.Job))
	}
	now := pr.g.asJudgedNow(pr.card) // its run judges it again, with all the facts
	if now.Blocked != "" {
		return pr.withdraw(ctx, now.Blocked)
	}
	if err := pr.person.may(now.Needs, "approve this card"); err != nil {
		return err
	}
	return pr.g.cards.Commit(ctx, pr.card, cards.Move{From: StatePending, To: StateExecuting, Answer: pr.answer(), Reason: string(pr.Choice)})
}

// approvedCard returns a deferred card that a person has approved and no run has begun, or nil.
func (g *Guard) approvedCard(ctx context.Context, id string) (*cards.Record, error) {
	c, err := g.cards.Get(ctx, id)
	if err != nil || c == nil || !c.AwaitsJob || !g.cards.ApprovalGenuine(c) || g.now().Sub(c.Decided).Abs() > approvalLasts {
		return nil, err
	}
	return c, nil
}

// redeem carries out the step's approved card if the action is the one on it. Otherwise a new card says what changed.
func (p *attempt) redeem(ctx context.Context) (_ Outcome, handled bool, _ error) {
	g, s := p.g, p.step
	c, err := g.approvedCard(ctx, s.Approved)
	if err != nil {
		return Outcome{}, true, err
	} else if c == nil {
		return Refusal("its approval no longer holds."), true, nil
	}
	attended := p.situation
	attended.Unattended = ""
	v := p.book.Judge(attended, p.action.Facts())
	if v.Ruling == policy.Refuse {
		return Outcome{}, false, nil
	}
	if c.Digest == p.deferredDigest() && c.Needs.AtLeast(v.Needs) {
		o, err := p.carryOutDeferred(ctx, c)
		return o, true, err
	}
	if p.verdict = v; !v.Needs.AtLeast(c.Needs) {
		p.verdict.Needs = c.Needs
	}
	p.verdict.Ruling = policy.Ask
	p.action.View.Warnings = append(slices.Clip(p.action.View.Warnings), whatChanged(withoutTokens(c.View, p.action), g.redactorOf(p.id).redactView(p.deferred().action.View)))
	m := withdrawing("what it would do has changed since the card was made, so a new card asks again")
	m.From = StateExecuting
	if err := g.endDurable(ctx, c, m); err != nil {
		return Outcome{}, true, err
	}
	s.update(func() { s.used = true })
	o, err := p.deferToJob(ctx)
	return o, true, err
}

// withoutTokens drops the hidden fields that differ in every browser, so that a person is told only of real changes.
func withoutTokens(old View, now *Action) View {
	essence := store.JSON(now.Essence)
	old.Fields = slices.DeleteFunc(slices.Clone(old.Fields), func(field Field) bool {
		return field.Hidden && slices.ContainsFunc(now.View.Fields, func(f Field) bool { return f.Label == field.Label && !strings.Contains(essence, f.Value) })
	})
	return old
}

func (p *attempt) carryOutDeferred(ctx context.Context, c *cards.Record) (Outcome, error) {
	if err := p.step.note(c.ID); err != nil {
		return Outcome{}, err
	}
	lasting, done := p.lasting(ctx, p.action)
	if lasting == nil {
		return Refusal("%s.", p.whyOver()), nil
	}
	g, t, action := p.g, p.newAwaited(c.ID), *p.action
	action.Durable = false // only its job can ask again
	t.phase, t.card, t.action, t.call, t.unhold = running, c, &action, p.call, g.hold(c.ID)
	entry := c.Entry("card.started", actorBelay)
	entry.Run, entry.Data = p.id, p.entry("").Data
	if err := g.cards.Start(ctx, c, entry); err != nil {
		t.unhold()
		done()
		return Outcome{}, err
	}
	p.mu.Lock()
	p.awaiting[c.ID], p.handedOver = t, true
	p.mu.Unlock()
	p.step.update(func() { p.step.used = true })
	p.noteApproval(ctx, c, Once)
	p.noteAmount(c.ID, &action)
	p.takeOverReceipt(ctx, c)
	pr := &press{g: g, Decision: Decision{Choice: Once, Note: c.Note}, person: Person{Name: c.DecidedBy}, card: c, awaited: t, action: &action, inside: true}
	pr.execute(lasting, done)
	return t.outcome, nil
}

// takeOverReceipt leaves the card's outcome to the receipt of the call that carries it out.
func (p *attempt) takeOverReceipt(ctx context.Context, c *cards.Record) {
	g := p.g
	if found, err := g.recorder.Receipt(ctx, c.Receipt); err == nil {
		found.Status, found.Text, found.Attention = StatusJoined, "A later run carried it out.", false
		g.recorder.Record(found)
	}
	c.Run, c.Receipt = p.id, p.call.id // in memory only
}

// WithdrawDeferred withdraws a deferred card that no run has begun. It leaves any other as it is.
func (g *Guard) WithdrawDeferred(ctx context.Context, cardID, why string) error {
	return g.endDeferred(ctx, cardID, withdrawing(why))
}

// FailDeferred is WithdrawDeferred for a card whose person expects it to be done, and must hear that it was not.
func (g *Guard) FailDeferred(ctx context.Context, cardID, why string) error {
	return g.endDeferred(ctx, cardID, cards.Move{To: StateFailed, Outcome: Outcome{Status: Failed, Text: "Failed: nothing was done. " + sentence(why)}})
}

func (g *Guard) endDeferred(ctx context.Context, cardID string, m cards.Move) error {
	c, err := g.cards.Get(ctx, cardID)
	if err != nil || c == nil || !c.Deferred || c.State != StatePending && !c.AwaitsJob {
		return err
	}
	m.From = c.State
	return store.OrElse(g.endDurable(ctx, c, m), nil)
}

// AwaitingJobs lists the approved cards that no run has begun, after ending those that have waited too long.
func (g *Guard) AwaitingJobs(ctx context.Context) (waiting []Card, err error) {
	found, err := g.cards.AwaitingJobs(ctx)
	for _, c := range found {
		if g.now().Sub(c.Decided).Abs() > approvalLasts {
			err = errors.Join(err, g.FailDeferred(ctx, c.ID, "its job did not run within a day of the approval"))
		} else {
			waiting = append(waiting, c.Card)
		}
	}
	return waiting, err
}

// OutcomeOf returns a card with what came of it.
func (g *Guard) OutcomeOf(ctx context.Context, cardID string) (Card, Outcome, error) {
	c, err := g.record(ctx, cardID)
	if err != nil {
		return Card{}, Outcome{}, err
	}
	return c.Card, c.Outcome, nil
}

// Draft is the signed card of a step whose turn has not come. It is in no list until a person approves it.
type Draft = cards.Draft

// Draft returns the card that an action would raise at a step, or nil if it would need none.
func (r *Run) Draft(step Step, a Action) *Draft {
	p := &attempt{Run: r, action: &a, call: &receipt{id: ident.New("call")}, book: r.g.Rulebook(), situation: r.situation(), step: &stepping{Step: step}}
	p.situation.Watched = false
	facts := a.Facts()
	p.applyPermit(&facts)
	if p.verdict = p.book.Judge(p.situation, facts); p.verdict.Ruling != policy.Ask && p.verdict.Ruling != policy.Skip {
		return nil
	}
	c, err := p.deferred().newCard(true, p.lifetime(true))
	if err != nil {
		return nil
	}
	return new(c.Draft())
}

// ApproveDraft files a draft's card and approves it. digest is that of the card as it was shown.
func (g *Guard) ApproveDraft(ctx context.Context, p Person, draft Draft, digest string) error {
	c := draft.Record()
	if !g.cards.Genuine(c) || !c.Deferred || c.Digest != digest || !g.now().Before(c.Expires) {
		return Problemf(ErrConflict, "this step has changed since the page was shown: look at it again")
	}
	if err := p.may(cmp.Or(c.Needs, Member), "approve this card"); err != nil {
		return err
	}
	if approved, err := g.approvedCard(ctx, c.ID); err != nil || approved != nil {
		return err
	}
	entry := c.Entry("card.filed", actorBelay)
	entry.Reason, entry.Data = "it follows an earlier step of its row", c.Raw
	if err := g.cards.File(ctx, c, c.Digest, nil, entry); err != nil && !errors.Is(err, store.ErrNoRow) {
		return err
	}
	return g.Decide(ctx, p, c.ID, Decision{Choice: Once, Digest: digest})
}
