package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/tools"
	"belay/browser/view"
	"belay/guard"
)

// author says whose inputs the tools give.
func (b *guarded) author() gate.Author {
	switch {
	case b.script.Load() != nil:
		return gate.AgentBesideScript
	case b.session.options.Steps:
		return gate.Steps
	}
	return gate.Agent
}

// perform describes a tool's step to the guard, and takes it when told. The caller has the turn.
func (b *guarded) perform(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome {
	t, action := b.plan(call, b.author(), b.pages.CurrentTab(), step.Gestures)
	t.step = step
	if err := b.prepare(ctx, t, &action); err != nil {
		return b.failure(err)
	}
	if t.submit.Joins != "" {
		return guard.Outcome{Status: guard.Held, Card: t.submit.Joins}
	}
	b.runByTool(t, &action)
	return b.submit(ctx, t.submit.Question, action)
}

// prepare asks the gate how an input goes to the guard, and makes its action fit.
func (b *guarded) prepare(ctx context.Context, t *task, action *guard.Action) error {
	if len(t.input.Gestures) == 0 && !t.input.AnswersDialog {
		return nil
	}
	if !b.step(gate.Planned{Input: t.input}) {
		return errClosed
	}
	t.shown.Entered = t.input.Entered
	defer func() { action.Evidence = t.evidence() }()
	switch q := t.submit.Question; {
	case t.submit.Continues != "":
		action.CoveredBy, action.Continues = t.submit.Continues, true
	case q != nil:
		if err := b.show(ctx, t, action); err != nil {
			b.step(gate.Declined{Question: q})
			return err
		}
		action.View.Warnings = append(action.View.Warnings, q.Warnings...)
	default:
		view.Free(action)
		if t.input.Probed() { // the card of its requests shows the page as it was before the click
			return b.lookAround(ctx, t)
		}
	}
	return nil
}

// show adds to a card what a person needs besides the control: the page's picture, and what its script may send.
func (b *guarded) show(ctx context.Context, t *task, action *guard.Action) error {
	if !t.input.Acts {
		return nil
	}
	err := b.lookAround(ctx, t)
	*action = t.action()
	t.input.Sums = view.Sums(t.shown, *action)
	if t.input.Author == gate.Script { // it may have written the label
		view.AddDestination(action, t.shown)
	}
	b.pictures.illustrate(ctx, &action.View, t.input)
	return err
}

// runByTool gives an action the functions that carry out a tool's step.
func (b *guarded) runByTool(t *task, action *guard.Action) {
	if slices.ContainsFunc(t.step.Gestures, func(gesture control.Gesture) bool { return gesture.Arg != "" }) {
		b.offerEdits(t, action)
	}
	action.Recheck = func(ctx context.Context) error {
		return b.betweenCalls(ctx, func() error { return b.lookAgain(ctx, t, t.step.Look) })
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		return b.inTurn(ctx, approval, func() guard.Outcome {
			if approval.Waited { // the agent may have had a turn since the press
				if err := b.lookAgain(ctx, t, t.step.Look); err != nil {
					b.report(gate.Declined{Question: t.submit.Question})
					return guard.Failure(fmt.Errorf("nothing was done: %w", err))
				}
			}
			err := b.give(ctx, t, t.submit.Question, consentOf(approval), func(ctx context.Context, _ bool) error { return t.step.Do(ctx) })
			return b.finish(ctx, t, err, t.step.Reply)
		})
	}
}

func consentOf(approval guard.Approval) gate.Consent {
	consent := gate.Consent{ID: approval.Card, Card: approval.Card, OnlyReads: approval.Choice == guard.OnlyReads, FillForm: approval.Choice == guard.FillForm}
	consent.SendsNone = consent.FillForm || approval.Choice == guard.AlwaysType
	if approval.Card == "" {
		consent.ID = approval.ID
	}
	return consent
}

// betweenCalls runs do once the call under way has ended, and before the next begins.
func (b *guarded) betweenCalls(ctx context.Context, do func() error) error {
	if err := b.session.turn.takeForPress(ctx); err != nil {
		return err
	}
	defer b.session.turn.release()
	return do()
}

// lookAgain fails if an input would no longer do what its card shows.
func (b *guarded) lookAgain(ctx context.Context, t *task, look func(context.Context) ([]control.Gesture, error)) error {
	if look == nil {
		return nil
	}
	now, err := look(ctx)
	if err != nil {
		return fmt.Errorf("the page changed while the card waited: %w", err)
	}
	if !control.SameGestures(t.input.Gestures, now) {
		return errors.New("the control, its form or its row changed while the card waited")
	}
	if t.shown.Around == nil {
		return nil
	}
	if around, err := b.pages.Surroundings(ctx, now[len(now)-1].Control, t.shown.Entered); err != nil || !view.SameSurroundings(t.shown, around) {
		return errors.New("the payee, the amounts or the fields around the control changed while the card waited")
	}
	return nil
}
