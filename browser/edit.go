package browser

import (
	"context"
	"errors"
	"slices"

	"belay/browser/control"
	"belay/browser/secrets"
	"belay/browser/tools"
	"belay/guard"
)

// offerEdits lets a person change what a step types. A step that involves a secret stays as it is:
// its call no longer holds the real values.
func (g *gate) offerEdits(action *guard.Action, gestures []control.Gesture) {
	if involvesSecret(action.Call, gestures) {
		for i := range action.View.Fields {
			action.View.Fields[i].Arg = ""
		}
		return
	}
	action.Describe = func(ctx context.Context, _ string, edited guard.Call) (guard.Action, error) {
		if err := g.session.turn.takeForPress(ctx); err != nil {
			return guard.Action{}, err
		}
		defer g.session.turn.release()
		step, err := tools.Plan(ctx, g.pages, edited.Tool, edited.Args)
		switch {
		case err != nil:
		case involvesSecret(edited, step.Gestures):
			err = errors.New("an edit cannot hold a sign-in's placeholder")
		case !slices.EqualFunc(gestures, step.Gestures, func(then, now control.Gesture) bool { return then.Control.Node == now.Control.Node }):
			err = errors.New("the page changed while the card waited")
		default:
			err = g.watch.KeepSecrecy(ctx, edited, step)
		}
		if err != nil {
			return guard.Action{}, err
		}
		revised, _, err := g.actionFor(ctx, edited, step)
		return revised, err
	}
}

func involvesSecret(call guard.Call, gestures []control.Gesture) bool {
	return secrets.HasPlaceholder(string(call.Args)) || slices.ContainsFunc(gestures, func(gesture control.Gesture) bool {
		return gesture.Verb == control.Type && gesture.Control.Type == "password"
	})
}
