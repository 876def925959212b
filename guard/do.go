package guard

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/ident"
	"belay/internal/store"
)

// Do judges an action and records the verdict. Then it runs the action, or files a
// card and returns Held at once. It never waits for a person.
func (r *Run) Do(ctx context.Context, a Action) Outcome {
	call := r.callIn(ctx)
	ownReceipt := !r.options.DryRun && a.Background || call == nil
	if a.Sends != nil && ownReceipt {
		call = r.receiptOfCard(a.CoveredBy)
		ownReceipt = call == nil
	}
	if ownReceipt {
		call = r.newReceipt(a.Call)
	}
	a.repeat = call.repeat
	p := attempt{Run: r, action: &a, call: call, ownReceipt: ownReceipt, step: r.stepOf(&a)}
	o := p.through(ctx)
	if !p.handedOver && a.Drop != nil {
		a.Drop(o)
	}
	if !a.Background {
		r.Picture(a.View.Picture) // for the replay: a skipped action has no card, and a card's picture goes after a day
	}
	if p.ownReceipt && (a.Effect != Reads || a.Kind == KindHost || o.Status != Done) && (o.Status != Held || o.Card != "") {
		call.finish(o)
	}
	return o
}

// attempt is one action on its way through Do.
type attempt struct {
	*Run
	action     *Action
	call       *receipt
	step       *stepping // nil unless the action is the change of a job's step
	permit     *policy.Grant
	book       *policy.Rulebook
	situation  policy.Situation
	verdict    policy.Verdict
	edited     []string // what the agent is told of edits to the card that this one replaces
	ownReceipt bool     // call is no tool call, so Do stores its receipt
	handedOver bool     // the action has run, or an awaited item has it
}

func (p *attempt) through(ctx context.Context) Outcome {
	// What is approved in a page goes on while its run ends, with the pages that it loads.
	goesOn := p.ctx.Err() == nil && p.action.InPage && (p.action.CoveredBy != "" || p.action.Effect == Reads)
	if why := p.whyOver(); why != "" && !goesOn {
		return Refusal("%s.", why)
	}
	p.inheritAmount()
	facts := p.action.Facts()
	p.mu.Lock()
	facts.Covered = p.approved[p.action.CoveredBy]
	p.mu.Unlock()
	if p.action.ByPerson != "" {
		facts.Covered = Member
	}
	var (
		o   Outcome
		err = errStale
	)
	for try := 0; errors.Is(err, errStale) && try < 5; try++ {
		if try > 0 {
			logFailure("read the standing approvals", p.g.reload(ctx))
		}
		p.book, p.situation = p.g.Rulebook(), p.Run.situation()
		p.applyPermit(&facts)
		if p.verdict = p.book.Judge(p.situation, facts); p.verdict.Grant != facts.Permit {
			p.permit = nil
		}
		if p.action.NoCard && !p.options.DryRun && (p.verdict.Ruling == policy.Ask || p.verdict.Ruling == policy.Skip) {
			return Outcome{Status: Held, Text: "Held for approval: " + sentence(p.g.redact(p.verdict.Reason))}
		}
		if !p.onlyReads() {
			if joined, ok := p.call.joinDurable(ctx); ok {
				return joined
			}
		}
		p.report(facts)
		o, err = p.obey(ctx)
	}
	if err != nil {
		return unrecorded(err)
	}
	return o
}

// onlyReads reports whether the action is a read that needs nobody's word.
func (p *attempt) onlyReads() bool {
	return p.verdict.Ruling == policy.Allow && p.action.Effect == Reads && p.action.CoveredBy == "" && p.action.Sends == nil
}

func (p *attempt) report(facts policy.Facts) {
	p.call.judged(facts, p.verdict, p.action.Evidence)
	if p.options.OnVerdict != nil {
		p.options.OnVerdict(facts, p.verdict)
	}
}

// obey gives an error if the verdict could not be recorded, in which case nothing has run.
func (p *attempt) obey(ctx context.Context) (Outcome, error) {
	if o, handled, err := p.obeyStep(ctx); handled {
		return o, err
	}
	a, v := p.action, p.verdict
	switch {
	case p.onlyReads():
		if a.Kind == KindHost { // what is sent over it is not known to read
			p.note("action.allowed")
		} else if a.Kind != KindRequest || a.FreedBy != "" { // one visit can be a thousand requests
			p.note("action.read")
		}
		return p.perform(ctx, ident.New("action")), nil
	case v.Ruling == policy.Refuse:
		return p.refuse(ctx), nil
	case p.options.DryRun && (v.Ruling == policy.Ask || v.Ruling == policy.Skip):
		return skip(a.View.Title, v.Reason), nil
	case p.options.DryRun || v.Ruling == policy.Simulate:
		p.note("action.simulated")
		return simulation(p.g.redactView(a.View)), nil
	case v.Ruling == policy.Allow && a.Sends != nil:
		return p.send(ctx)
	case v.Ruling == policy.Allow:
		return p.allow(ctx)
	case v.Ruling == policy.Skip && !p.canOutliveRun():
		p.deny(ctx, "action.skipped")
		return skip(a.View.Title, v.Reason), nil
	}
	return p.ask(ctx)
}

func (p *attempt) entry(event string) audit.Entry {
	a := p.action
	entry := p.Run.entry(event, fmt.Sprintf("row %d: %s", p.verdict.Row, cmp.Or(p.verdict.Ground, p.verdict.Reason)))
	entry.Connection, entry.Tool, entry.Account, entry.Card = a.Connection, a.Tool, a.Account, a.CoveredBy
	entry.Actor, entry.Subject, entry.Data = cmp.Or(a.ByPerson, entry.Actor), p.verdict.Grant, a.Data
	if own := p.secrets.Load(); own != nil { // the log knows only the saved ones
		entry.Data = json.RawMessage(own.ReplaceJSON([]byte(store.JSON(a.Data))))
	}
	return entry
}

func (p *attempt) note(event string) {
	if !p.options.DryRun {
		p.g.log.Note(p.entry(event))
	}
}

// deny records that a call's action does not run before the agent is told. A page's own can be a flood.
func (p *attempt) deny(ctx context.Context, event string) {
	if p.options.DryRun || p.action.Background || p.g.log.Commit(context.WithoutCancel(ctx), nil, p.entry(event)) != nil {
		p.note(event)
	}
}

// refuse leaves a card if only the want of a person stands in the way.
func (p *attempt) refuse(ctx context.Context) Outcome {
	p.deny(ctx, "action.refused")
	a := p.action
	o := Refusal("%s. It was not done; do not try to do it another way.", strings.TrimSuffix(p.verdict.Reason, "."))
	if a.NeedsOwner == "" || p.options.DryRun || !p.canOutliveRun() {
		return o
	}
	attended := p.situation
	attended.Unattended = ""
	if p.verdict = p.book.Judge(attended, a.Facts()); p.verdict.Ruling != policy.Ask && p.verdict.Ruling != policy.Allow {
		return o
	}
	p.verdict.Reason, p.verdict.Ground = a.NeedsOwner, "an unattended run may not do it"
	if c, err := p.keep(ctx); err == nil {
		o = p.g.leftWith(o, c)
	}
	return o
}

// allowedEntry is the audit entry of a change that needs no card of its own.
func (p *attempt) allowedEntry() audit.Entry {
	entry := p.entry("action.allowed")
	entry.Digest, _, _ = p.g.digest(p.options.Room, p.action) // too large for a card is not too large to be allowed
	return entry
}

// allow records a change, and only then runs it.
func (p *attempt) allow(ctx context.Context) (Outcome, error) {
	g, entry := p.g, p.allowedEntry()
	if p.action.Durable {
		if running, err := g.supersede(ctx, entry.Digest); err != nil || running != "" {
			return Outcome{Status: Held, Card: running}, err
		}
	}
	lasting, done := p.lasting(ctx, p.action)
	if lasting == nil {
		return Refusal("%s.", p.whyOver()), nil
	}
	defer done()
	if c, err := p.continued(ctx); err != nil {
		return Outcome{}, err
	} else if c != nil {
		return p.resume(lasting, c, entry)
	}
	if err := g.log.Commit(ctx, func(tx *sql.Tx) error { return stillCurrent(ctx, tx, p.book) }, entry); err != nil {
		return Outcome{}, err
	}
	if err := p.noteAllowed(); err != nil {
		return Outcome{}, err
	}
	if p.verdict.Grant != "" {
		g.usage.use(p.verdict.Grant, g.now())
	}
	if !p.action.InPage {
		p.call.noteChange()
	}
	o := p.perform(lasting, ident.New("action"))
	entry.Event, entry.Reason, entry.Data = "action."+string(stateAfter(o)), "", nil
	if o.Status == Held {
		entry.Event = "action.held"
	}
	g.log.Note(entry)
	return o, nil
}

func (p *attempt) perform(ctx context.Context, id string) Outcome {
	p.handedOver = true
	approval := Approval{ID: id, Parts: partIDs(p.action.View.Parts)}
	p.usePermit(&approval)
	return carryOut(ctx, p.action, approval)
}

// carryOut is the only caller of Action.Run.
func carryOut(ctx context.Context, a *Action, approval Approval) (o Outcome) {
	defer func() {
		if recover() != nil {
			slog.Error("an action panicked", "tool", a.Tool, "stack", string(debug.Stack()))
			o = uncertainty("belay failed while it was running")
		}
	}()
	if o = a.Run(ctx, approval); a.InPage && a.Sends == nil && a.Effect != Reads && o.Status == Failed && ctx.Err() != nil {
		return uncertainty("it was stopped while it was under way")
	}
	return o
}

func partIDs(parts []Part) (ids []string) {
	for _, part := range parts {
		ids = append(ids, part.ID)
	}
	return ids
}
