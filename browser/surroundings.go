package browser

import (
	"context"
	"sync"
	"time"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/links"
	"belay/browser/view"
)

// lateLookTime is how long a request's card waits to read a page, which that request may be blocking.
const lateLookTime = time.Second

// lookAround reads what is around a control that is about to be used. Typing shows only itself.
func (b *guarded) lookAround(ctx context.Context, t *task) error {
	in := t.input
	if in.Control == nil {
		return nil
	}
	if verb := in.Gestures[len(in.Gestures)-1].Verb; in.Weight < gate.Scripted && verb != control.Click && verb != control.Press {
		return nil
	}
	around, err := b.pages.Surroundings(ctx, in.Control, t.shown.Entered)
	t.shown.Around = &around
	return err
}

// causeOnCard gives a task as the cause of requests, with what is around its control now if that was not read before.
func (b *guarded) causeOnCard(ctx context.Context, t *task) view.Cause {
	cause := t.cause()
	if step := &cause.Step; step.Around == nil && t.input.Control != nil {
		ctx, cancel := context.WithTimeout(ctx, lateLookTime)
		defer cancel()
		step.Given = true
		if around, err := b.pages.Surroundings(ctx, t.input.Control, step.Entered); err == nil {
			step.Around = &around
		}
	}
	return cause
}

// trail remembers the last inputs in each tab, so that a card can say what led to it.
type trail struct {
	mu   sync.Mutex
	tabs map[string]lastSteps
}

type lastSteps struct {
	last   *view.Step
	opener *view.Step // the last outside any dialog or menu
	asked  bool       // the last had a card, or was a card's sequel
}

// inPopUp reports whether an input goes to something that an earlier one opened.
func inPopUp(in *gate.Input) bool {
	return in.AnswersDialog || in.Control.IsWithin("dialog", "menu")
}

func (tr *trail) note(t *task, asked bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if gestures := t.input.Gestures; len(t.shown.Gestures) == 0 {
		if len(gestures) > 0 && gestures[0].Verb == control.Navigate {
			delete(tr.tabs, t.input.Tab)
		}
		return
	}
	if tr.tabs == nil {
		tr.tabs = map[string]lastSteps{}
	}
	in, step := t.input, t.shown
	step.Opener, step.Previous = nil, nil
	steps := lastSteps{last: &step, opener: t.shown.Opener, asked: asked}
	if c := in.Control; c != nil {
		// A row in a dialog can open a question too, and a menu's item knows more than a toolbar's button that opened it.
		knowsMore := step.Around != nil && !c.IsWithin("dialog") && (steps.opener == nil || !steps.opener.IsInRow())
		if !inPopUp(in) || c.Row != "" || knowsMore {
			steps.opener = &step
		}
	}
	tr.tabs[in.Tab] = steps
}

// leadUpTo tells a task's step of those before it in its page.
func (tr *trail) leadUpTo(t *task) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	steps := tr.tabs[t.input.Tab]
	if steps.last == nil || links.WithoutFragment(steps.last.Page) != links.WithoutFragment(t.shown.Page) {
		return
	}
	if inPopUp(t.input) {
		t.shown.Opener = steps.opener
	}
	if !steps.asked && steps.last.Gestures[0].Verb == control.Click {
		t.shown.Previous = steps.last
	}
}

// hadInput reports whether a frame's tab has had input since it was last sent to an address. A worker serves every tab.
func (tr *trail) hadInput(frame gate.Frame) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return frame.Tab == "" && len(tr.tabs) > 0 || tr.tabs[frame.Tab].last != nil
}
