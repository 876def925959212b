package browser

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"belay/browser/control"
	"belay/browser/secrets"
	"belay/browser/tools"
	"belay/guard"
)

// offerEdits lets a person change what a step types. A step that involves a secret stays as it is:
// its call no longer holds the real values.
func (b *guarded) offerEdits(t *task, action *guard.Action) {
	if involvesSecret(t.call, t.step.Gestures) {
		for i := range action.View.Fields {
			action.View.Fields[i].Arg = ""
		}
		return
	}
	action.Describe = func(ctx context.Context, _ string, edited guard.Call) (revised guard.Action, err error) {
		err = b.betweenCalls(ctx, func() error {
			step, err := b.planEdited(ctx, t, edited)
			if err != nil {
				return err
			}
			var next *task
			next, revised = b.plan(edited, t.input.Author, t.input.Tab, step.Gestures)
			next.step, next.submit, next.shown.Entered = step, t.submit, t.shown.Entered
			if err := b.show(ctx, next, &revised); err != nil {
				return err
			}
			revised.Evidence = next.evidence()
			if b.runByTool(next, &revised); t.submit.Question != nil {
				b.tie(t.submit.Question, &revised, new(atomic.Bool))
			}
			return nil
		})
		return revised, err
	}
}

func (b *guarded) planEdited(ctx context.Context, t *task, edited guard.Call) (*tools.Step, error) {
	step, err := tools.Plan(ctx, b.pages, edited.Tool, edited.Args)
	switch {
	case err != nil:
		return nil, err
	case involvesSecret(edited, step.Gestures):
		return nil, errors.New("an edit cannot hold a sign-in's placeholder")
	case !slices.EqualFunc(t.step.Gestures, step.Gestures, func(then, now control.Gesture) bool { return then.Control.Node == now.Control.Node }):
		return nil, errors.New("the page changed while the card waited")
	}
	return step, b.watch.KeepSecrecy(ctx, edited, step)
}

func involvesSecret(call guard.Call, gestures []control.Gesture) bool {
	return secrets.HasPlaceholder(string(call.Args)) || slices.ContainsFunc(gestures, func(gesture control.Gesture) bool {
		return gesture.Verb == control.Type && gesture.Control.Type == "password"
	})
}
