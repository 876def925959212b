package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/guard"
	"belay/guard/policy"
)

// Caller is the run in which steps take place.
type Caller interface {
	// Call and Approve return once the outcome is final.
	Call(ctx context.Context, tool string, args json.RawMessage) guard.Outcome
	Approve(ctx context.Context, question string) guard.Outcome
	// Save makes a new file in the workspace, and returns the name that it got.
	Save(name string, content []byte) (string, error)
	// LeftOut records that a step did not run because it depends on one that did not.
	LeftOut(step, why string)
	// Progress, Mark and Unmark keep the keys of once_per from one run to the next. A mark that
	// names a card goes if that card ends with nothing done. Unmark takes back the one that names none.
	Progress(ctx context.Context, key string) (Progress, error)
	Mark(ctx context.Context, key, card string) error
	Unmark(ctx context.Context, key string) error
}

// Tally counts how a run's steps ended.
type Tally struct {
	Done, Simulated int
	Skipped         int // for want of a person
	Waiting         int // of the skipped, those that left a card
	Rejected        int
	LeftOut         int
}

// Count adds a call's outcome, and reports whether it was one of the ways to end without failing.
func (t *Tally) Count(outcome guard.Outcome) bool {
	if leftCard(outcome) {
		t.Skipped++
		t.Waiting++
		return true
	}
	switch outcome.Status {
	case guard.Done:
		t.Done++
	case guard.Simulated:
		t.Simulated++
	case guard.Rejected:
		t.Rejected++
	case guard.Skipped, guard.Expired:
		t.Skipped++
	default:
		return false
	}
	return true
}

// unfinished counts the steps that neither ran nor wait on a card.
func (t *Tally) unfinished() int { return t.Simulated + t.Skipped - t.Waiting + t.LeftOut }

// Run takes the steps in order, and stops at the first that fails. today is the date that expressions see.
func (p *Program) Run(ctx context.Context, caller Caller, today string) (Tally, error) {
	r := runner{caller: caller}
	err := r.list(ctx, p.steps, &frame{results: map[string]any{"today": today}, missing: map[string]*step{}})
	if err == nil {
		err = r.unanswered()
	}
	return r.tally, err
}

// unanswered keeps a click that only opened a dialog from counting as the change that it was meant to make.
func (r *runner) unanswered() error {
	if r.asking == nil {
		return nil
	}
	return &Failure{Line: r.asking.line, Step: r.asking.label, Cause: errors.New("it opened a dialog that no step answers: add browser_handle_dialog after it")}
}

type runner struct {
	caller Caller
	tally  Tally
	// pageOff is the browser step without which the page is not what later steps expect.
	pageOff *step
	// asking is the step whose dialog is open.
	asking *step
}

// frame is what one list of steps knows. Each *step in it is one that did not happen.
type frame struct {
	results    map[string]any
	missing    map[string]*step // for each name without a result, why; nil if only its "if" was false
	row        *keyedRow        // of the innermost loop with once_per
	unapproved *step
	undone     *step // in the browser: a change in an account must not record what never took place
}

func (r *runner) list(ctx context.Context, steps []*step, f *frame) error {
	for _, s := range steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := r.step(ctx, s, f); err != nil {
			if _, placed := errors.AsType[*Failure](err); placed {
				return err
			}
			return &Failure{Line: s.line, Step: s.label, Cause: err}
		}
	}
	return nil
}

// forPerson rewords what a tool tells an agent, which can take a snapshot, for the author of a job, who cannot.
func forPerson(text string) string {
	return strings.Replace(strings.TrimPrefix(text, "Error: "),
		"Take a snapshot and use a reference from it", "A name must match whole, in the same letter case. The run's log shows the page", 1)
}

// Failure is the step at which a run stopped.
type Failure struct {
	Line  int
	Step  string
	Cause error
}

func (f *Failure) Error() string { return fmt.Sprintf("%s at line %d: %v", f.Step, f.Line, f.Cause) }
func (f *Failure) Unwrap() error { return f.Cause }

func (r *runner) step(ctx context.Context, s *step, f *frame) error {
	if cause := r.blocker(s, f); cause != nil {
		r.tally.LeftOut++
		r.caller.LeftOut(s.label, fmt.Sprintf("The step at line %d depends on %s at line %d, which did not happen.", s.line, cause.label, cause.line))
		r.markUndone(s, cause, f)
		return nil
	}
	wanted, err := isWanted(ctx, s, f)
	if err != nil || !wanted {
		f.markMissing(s, nil)
		return err
	}
	if s.rows != nil {
		return r.loop(ctx, s, f)
	}
	if s.label == "browser_handle_dialog" {
		r.asking = nil
	} else if r.asking != nil && (s.inBrowser() || s.changesAccount()) {
		return r.unanswered()
	}
	return r.take(ctx, s, f)
}

// take makes a step's call or pause, and notes what came of it.
func (r *runner) take(ctx context.Context, s *step, f *frame) error {
	outcome, err := r.perform(ctx, s, f)
	if outcome.PageAsks {
		r.asking = s
	}
	switch {
	case err != nil:
		return err
	case !r.tally.Count(outcome):
		return errors.New(forPerson(outcome.Text))
	case outcome.BrokenPage != "":
		return errors.New(outcome.BrokenPage)
	case outcome.Status == guard.Simulated:
		f.markMissing(s, s)
		return nil
	case outcome.Status != guard.Done:
		r.markUndone(s, s, f)
		return nil
	}
	if s.label == "browser_navigate" {
		r.pageOff = nil
	}
	return r.keep(ctx, s, outcome, f)
}

// blocker returns the step that s depends on and that did not happen, if there is one.
func (r *runner) blocker(s *step, f *frame) *step {
	for _, name := range s.uses {
		if cause := f.missing[name]; cause != nil {
			return cause
		}
	}
	switch {
	case s.ownNeeds:
		return nil
	case f.unapproved != nil:
		return f.unapproved
	case s.inBrowser() && s.label != "browser_navigate":
		return r.pageOff
	case s.question != nil || s.changesAccount():
		return f.undone
	}
	return nil
}

func (s *step) changesAccount() bool {
	return s.args != nil && !s.inBrowser() && s.tool.Effect != guard.Reads && s.tool.Effect != guard.KeepsInside
}

func (s *step) inBrowser() bool { return s.tool.Connection == policy.BrowserConnection }

func (s *step) usesBrowser() bool {
	return s.inBrowser() || slices.ContainsFunc(s.inner, (*step).usesBrowser)
}

func (r *runner) markUndone(s, cause *step, f *frame) {
	f.markMissing(s, cause)
	if s.usesBrowser() {
		r.pageOff, f.undone, r.asking = cause, cause, nil
	}
	if s.question != nil || s.label == "submit_plan" {
		f.unapproved = cause
	}
}

func (f *frame) markMissing(s, cause *step) {
	if s.as != "" && s.rows == nil {
		f.missing[s.as] = cause
	}
}

// isWanted is false if the step's "if" is, or if it uses the result of a step whose "if" was.
func isWanted(ctx context.Context, s *step, f *frame) (bool, error) {
	if slices.ContainsFunc(s.uses, func(name string) bool { _, missing := f.missing[name]; return missing }) {
		return false, nil
	}
	if s.condition == nil {
		return true, nil
	}
	result, err := s.condition(ctx, f.results)
	wanted, ok := result.(bool)
	if err == nil && !ok {
		err = fmt.Errorf(`"if" gives %s, not true or false`, kindOf(result))
	}
	return wanted, err
}

func (r *runner) perform(ctx context.Context, s *step, f *frame) (guard.Outcome, error) {
	if s.question != nil {
		question, err := evalText(ctx, s.question, f.results)
		if err != nil {
			return guard.Outcome{}, err
		}
		return r.caller.Approve(ctx, question), nil
	}
	args, err := s.args(ctx, f.results)
	if err != nil {
		return guard.Outcome{}, err
	}
	data, err := json.Marshal(args)
	if err != nil {
		return guard.Outcome{}, err
	}
	return r.callOnce(ctx, s, data, f.row)
}

// keep saves a step's result, and gives it its name.
func (r *runner) keep(ctx context.Context, s *step, outcome guard.Outcome, f *frame) error {
	if s.as == "" && s.saveTo == nil {
		return nil
	}
	result, err := newResult(outcome)
	if err != nil {
		return err
	}
	if s.saveTo != nil {
		name, err := evalText(ctx, s.saveTo, f.results)
		if err != nil {
			return err
		}
		content, err := result.encode(name)
		if err != nil {
			return err
		}
		if name, err = r.caller.Save(name, content); err != nil {
			return err
		}
		result.files = append(result.files, name)
	}
	f.results[s.as] = result.variable()
	return nil
}
