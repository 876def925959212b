package browser

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"belay/browser/gate"
	"belay/browser/tools"
	"belay/browser/view"
	"belay/guard"
)

// submit puts an action to the guard, and keeps the gate told of what becomes of its question, if it has one.
func (b *guarded) submit(ctx context.Context, q *gate.Question, action guard.Action) guard.Outcome {
	if q == nil {
		return b.run.Do(ctx, action)
	}
	var ran atomic.Bool
	b.tie(q, &action, &ran)
	outcome := b.run.Do(ctx, action)
	if outcome.Status == guard.Held && !ran.Load() {
		b.step(gate.Filed{Question: q, Card: outcome.Card})
	} else if !ran.Load() {
		b.step(gate.Declined{Question: q})
	}
	return outcome
}

// tie makes an action's press fail once its question is void, and ends the question with the action.
func (b *guarded) tie(q *gate.Question, action *guard.Action, ran *atomic.Bool) {
	recheck, run := action.Recheck, action.Run
	action.Recheck = func(ctx context.Context) error {
		b.checkHeld(ctx, q)
		void := errClosed.Error()
		b.do(func() {
			b.feed(gate.Pressed{Question: q})
			void = q.Void
		})
		if void != "" {
			return errors.New(void)
		}
		if recheck == nil {
			return nil
		}
		return recheck(ctx)
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		ran.Store(true)
		defer b.step(gate.Declined{Question: q}) // in case it ended before it began
		return run(ctx, approval)
	}
	action.Drop = func(outcome guard.Outcome) {
		if !outcome.Edited {
			b.step(gate.Declined{Question: q, Rejected: outcome.Status == guard.Rejected})
		}
	}
}

// askAbout files the card of held requests. Its approval sends them, and covers what the page does next.
// first says that their input has sent nothing yet, so that giving it again in another browser would repeat nothing.
func (b *guarded) askAbout(ctx context.Context, q *gate.Question, first bool) guard.Outcome {
	return b.submit(ctx, q, b.actionOn(ctx, q, first, func() {}))
}

// actionOn describes held requests. released is called once they have left.
func (b *guarded) actionOn(ctx context.Context, q *gate.Question, first bool, released func()) guard.Action {
	t := b.taskBehind(q.Input)
	cause := b.causeOnCard(ctx, t)
	var action guard.Action
	b.do(func() { action = b.describe(cause, q) }) // the loop may put a twin in a request's place
	if action.Background = q.Uncalled; q.Uncalled || !first {
		action.Essence = nil
	}
	if t.input.Control != nil {
		b.pictures.illustrate(ctx, &action.View, t.input)
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		next := b.sequel(t)
		var head *gate.Request
		if !b.do(func() { head = q.Requests[0] }) {
			return guard.Failure(errClosed)
		}
		if err := b.admitDestination(ctx, head, approval); err != nil {
			return guard.Failure(err)
		}
		switch {
		case b.script.Load() != nil && next.input.Author != gate.AgentBesideScript:
			next.input.Author = gate.Script
			return b.watchOver(ctx, next, q, consentOf(approval), released)
		case q.Uncalled && head.Class == gate.Change && !head.LoadsTab:
			next.input.Author = gate.Page
			return b.watchOver(ctx, next, q, consentOf(approval), released)
		case q.Uncalled:
			next.input.Author = b.author()
		}
		return b.inTurn(ctx, approval, func() guard.Outcome { return b.resume(ctx, next, q, consentOf(approval)) })
	}
	return action
}

func (b *guarded) describe(cause view.Cause, q *gate.Question) guard.Action {
	head := q.Requests[0]
	cause.Late, cause.AfterInput = q.Uncalled, q.Input == nil && b.trail.hadInput(head.Frame)
	var action guard.Action
	if head.Class == gate.NewSite {
		action = view.Site(cause, head)
	} else {
		action = view.RequestCard(cause, q.Requests, q.Warnings)
	}
	action.Evidence = evidenceOf(q.Requests...)
	if head.Class == gate.NewDestination {
		passageOf(head).signIn.Describe(&action)
	}
	return action
}

// admitDestination carries out a person's yes to where a request goes.
func (b *guarded) admitDestination(ctx context.Context, r *gate.Request, approval guard.Approval) error {
	switch r.Class {
	case gate.NewSite:
		b.openVisit(r.Address)
	case gate.NewDestination:
		p := passageOf(r)
		b.do(func() { p.admitted = !r.Finding.Final })
		return p.signIn.NewDestination.Admit(ctx, approval)
	default:
	}
	return nil
}

// resume goes on with a task whose requests were approved. The caller has the turn.
func (b *guarded) resume(ctx context.Context, t *task, q *gate.Question, consent gate.Consent) guard.Outcome {
	settle := func(ctx context.Context, again bool) error {
		if !again {
			b.pages.Settle(ctx)
			return nil
		}
		if err := b.lookAgain(ctx, t, t.step.Look); err != nil {
			return fmt.Errorf("nothing was sent: the page gave up on its request, and %w", err)
		}
		return t.step.Do(ctx)
	}
	if outcome, resumed := b.resumeSignIn(ctx, t, q, consent); resumed {
		return outcome
	}
	err := b.give(ctx, t, q, consent, settle)
	return b.finish(ctx, t, err, func(ctx context.Context) (tools.Reply, error) { return tools.Report(ctx, b.pages) })
}

// watchOver lets in a task whose author does not wait for the page, and waits only for how its approval ends.
func (b *guarded) watchOver(ctx context.Context, t *task, q *gate.Question, consent gate.Consent, given func()) guard.Outcome {
	if _, ok := b.begin(ctx, t, q, consent); !ok {
		return guard.Failure(t.void())
	}
	given()
	if q == nil {
		return guard.Success("Given to the page.")
	}
	select {
	case <-t.ended:
	case <-ctx.Done():
		if !b.step(gate.Interrupted{Input: t.input}) {
			return view.Outcome(gate.Result{Outcome: gate.Unknown})
		}
	}
	result := t.result
	switch refusal, refused := result.Refusal.(guard.Outcome); {
	case refused:
		return view.Stopped(result, refusal)
	case result.Outcome != gate.NothingSent:
		outcome := view.Outcome(result)
		outcome.Text = b.watch.Redact(outcome.Text)
		return outcome
	case result.Expected:
		return view.NothingSent(result, b.complaint(ctx, t), false)
	}
	return guard.Success("Given to the page.")
}

// askUncalled files a card that no call is waiting to file. It runs on the loop.
func (b *guarded) askUncalled(q *gate.Question) {
	if script := b.script.Load(); script != nil {
		script.ask(q)
		return
	}
	var requests []*gate.Request
	for _, r := range q.Requests {
		requests = append(requests, new(*r)) // the loop may judge it again while the note is written
	}
	head := requests[0]
	topic, note := head.Brief(), func(fate string) string {
		return fmt.Sprintf("By itself, the page asked for %s. %s", head.Brief(), fate)
	}
	if head.Class == gate.Change && !head.LoadsTab {
		topic, note = gate.BacklogTopic, func(fate string) string { return gate.BacklogNote(requests, fate) }
	}
	b.workers.Go(func() {
		fate := "Nothing was sent."
		if outcome := b.askAbout(b.ctx, q, false); outcome.Status == guard.Held {
			fate = "That waits for a person on card " + outcome.Card + "."
		}
		b.notes.replace(topic, note(fate))
	})
}
