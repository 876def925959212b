package browser

import (
	"context"
	"slices"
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
	if in.Control == nil || in.Weight < gate.Scripted && in.Gestures[len(in.Gestures)-1].Verb != control.Click && in.Gestures[len(in.Gestures)-1].Verb != control.Press {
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
	mu      sync.Mutex
	openers map[string]view.Step // the last outside any dialog or menu
	pages   map[string]string    // the address of the page that last had one
}

// inPopUp reports whether an input goes to something that an earlier one opened.
func inPopUp(in *gate.Input) bool {
	return in.AnswersDialog || in.Control != nil && (slices.Contains(in.Control.Within, "dialog") || slices.Contains(in.Control.Within, "menu"))
}

func (tr *trail) note(t *task) {
	if len(t.shown.Gestures) == 0 {
		return
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if tr.pages == nil {
		tr.openers, tr.pages = map[string]view.Step{}, map[string]string{}
	}
	in, step := t.input, t.shown
	// A row in a dialog can open a question too.
	if tr.pages[in.Tab] = links.WithoutFragment(step.Page); in.Control != nil && (!inPopUp(in) || in.Control.Row != "") {
		step.Opener = nil
		tr.openers[in.Tab] = step
	}
}

func (tr *trail) openerOf(t *task) *view.Step {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	opener, known := tr.openers[t.input.Tab]
	if !known || !inPopUp(t.input) || links.WithoutFragment(opener.Page) != links.WithoutFragment(t.shown.Page) {
		return nil
	}
	return &opener
}

// hadInput reports whether the page in a frame has had input. A worker, which has no frame, serves every page.
func (tr *trail) hadInput(frame gate.Frame) bool {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return frame.Tab == "" && len(tr.pages) > 0 || frame.URL != "" && tr.pages[frame.Tab] == links.WithoutFragment(frame.URL)
}
