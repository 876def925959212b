package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"belay/internal/exactjson"
)

// A row is taken up again by going through its steps from the first. Reading is repeated, so that
// the page is reached and new values are seen. A change is not: its kept result stands in for it.

// visit is a row while this run works on it.
type visit struct {
	*Row
	outer *visit
	steps []*step
	name  string // by which the keys of its inner rows begin
	once  string // the keys of once_per that lead to it
	place string // like name, but the same in every run

	followsUp bool   // only what a person's answer lets go on is taken up
	settled   int    // how many of its first steps led to what is done, and so are not repeated
	barred    string // why it may change nothing in the browser
	staged    string // the digest of what it has put into the open page
	skipped   bool   // a change in the open page was not repeated, so the page may not be as it was
	moved     bool   // it has left the page that it began on
	unsaved   bool
	stored    bool
}

func (v *visit) set(s *step, e Entry) {
	e.Line, e.Tool = s.line, s.label
	v.Steps[s.id], v.unsaved = &e, true
}

func (v *visit) state(s *step) StepState {
	if e := v.Steps[s.id]; e != nil {
		return e.State
	}
	return ""
}

// store writes the row, and those around it that have changed.
func (r *runner) store(ctx context.Context, v *visit) error {
	var rows []*Row
	for ; v != nil; v = v.outer {
		if v.unsaved {
			rows = append(rows, v.Row)
		}
		v.unsaved, v.stored = false, true
	}
	return r.Store(ctx, rows...)
}

// visit takes a row's steps, and stores how far it came.
func (r *runner) visit(ctx context.Context, v *visit, f *frame) error {
	f.row, v.Run, v.Problem, v.unsaved, v.stored = v, r.Origin, "", true, len(v.Steps) > 0
	if v.Steps == nil {
		v.Steps = map[string]*Entry{}
	}
	err := v.dropLostSteps()
	if err == nil {
		err = r.list(ctx, v, f)
	}
	cutOff := ctx.Err() != nil || errors.Is(err, ErrGoesOnAfresh)
	if err != nil {
		v.Problem = err.Error()
	}
	// A run that was cut off leaves the row due, so that the next start goes on with it.
	v.Due, v.unsaved = v.Due && cutOff, true
	if v.Lasts || v.stored || v.any(func(e *Entry) bool { return e.Card != "" }) {
		if storeErr := r.store(ctx, v); err == nil {
			err = storeErr
		}
	}
	return err
}

// dropLostSteps forgets the steps that are no longer in the job. If one of them made a change, any new step could be it.
func (v *visit) dropLostSteps() error {
	for id, e := range v.Steps {
		switch {
		case slices.ContainsFunc(v.steps, func(s *step) bool { return s.id == id }), e.State == Approved, e.State == Declined:
		case e.State == Changed || e.State == Unknown || e.State == Waiting:
			return fmt.Errorf("%s was edited or removed after it had made its change or its card, so belay cannot tell what is left to do: "+
				"on the job's page, mark the row as finished or make it new again", e.Tool)
		default:
			delete(v.Steps, id)
		}
	}
	return nil
}

// countSettled finds the last change in the browser, or approved pause, after which the steps no longer need its page.
// The pages up to there may be gone, as a paid bill's form is, and what they said then is what counts.
func (v *visit) countSettled() (settled int) {
	anchored := false
	for i, s := range v.steps {
		e := v.Steps[s.id]
		switch {
		case e == nil || s.usesBrowser() && !e.State.final():
			return settled
		case e.Anchor && (e.State == Changed || e.State == Approved && s.question != nil):
			anchored = true
		}
		if anchored && !needsPage(v.steps[i+1:]) {
			settled, anchored = i+1, false
		}
	}
	return settled
}

// needsPage reports whether steps go on in the page that is open. A loop does: its rows are to be read afresh.
func needsPage(steps []*step) bool {
	i := slices.IndexFunc(steps, (*step).usesBrowser)
	return i >= 0 && !steps[i].opensPage
}

// recall reports whether an earlier run's outcome stands for the step, and then takes its result.
func (r *runner) recall(s *step, index int, f *frame) (bool, error) {
	v := f.row
	e, settled := v.Steps[s.id], index < v.settled
	switch {
	case e == nil:
		return false, nil
	case e.State == Unneeded && settled:
		f.markMissing(s, nil)
		return true, nil
	case e.State == Changed && (s.question == nil || settled):
		v.skipped = v.skipped || s.inBrowser()
		r.pageChanged = r.pageChanged || s.inBrowser()
	case e.State != Read, s.leadsIn && slices.ContainsFunc(v.steps[max(v.settled, index+1):], (*step).usesBrowser):
		return false, nil
	case !settled && (!v.skipped || s.label != waitFor && s.label != handleDialog):
		return false, nil
	}
	if s.as == "" || s.rows != nil {
		return true, nil
	}
	if e.Result == nil {
		return true, fmt.Errorf("it was done before it had the name %q, so its result was not kept: on the job's page, mark the row as finished", s.as)
	}
	var err error
	f.results[s.as], err = decode(e.Result)
	return true, err
}

func decode(data json.RawMessage) (any, error) {
	var decoded any
	err := exactjson.Unmarshal(data, &decoded)
	return withNumbers(decoded), err
}
