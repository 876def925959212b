package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"belay/guard"
	"belay/guard/policy"
)

// The browser's tools that a run treats in a way of their own.
const (
	navigate     = "browser_navigate"
	waitFor      = "browser_wait_for"
	handleDialog = "browser_handle_dialog"
	signIn       = "browser_sign_in"
)

// Caller is the run in which steps take place.
type Caller interface {
	// Call and Approve return once the outcome is final. browserDone says that no later step uses the browser.
	Call(ctx context.Context, step guard.Step, tool string, args json.RawMessage) guard.StepOutcome
	Approve(ctx context.Context, step guard.Step, question string, browserDone bool) guard.StepOutcome
	// Draft returns the card that a call on a connection would raise, or nil. It does nothing.
	Draft(ctx context.Context, step guard.Step, tool guard.Tool, args json.RawMessage) *guard.Draft
	// Save makes a new file in the workspace, and returns the name that it got.
	Save(name string, content []byte) (string, error)
	// Hash returns the SHA-256 of a workspace file, or nothing if there is none.
	Hash(name string) string
	// Log records how a step ended that made no call.
	Log(step, status, text string)
}

// Options say which run of a job the steps belong to.
type Options struct {
	Caller
	Ledger
	Origin    string // the run's id, or that of the run that it follows up
	FollowsUp bool   // it only goes on with what people have answered since
	Today     string // the date that expressions see
}

// Run takes the steps in order, and stops at the first that fails.
func (p *Program) Run(ctx context.Context, o Options) (Tally, error) {
	r := runner{Options: o}
	v := &visit{Row: &Row{Key: RunKey(o.Origin)}, steps: p.steps, name: o.Origin, followsUp: o.FollowsUp}
	if o.FollowsUp {
		stored, err := r.Row(ctx, v.Key)
		if err != nil || stored == nil {
			return r.tally, errors.Join(err, errors.New("what its run did has been forgotten"))
		}
		v.Row = stored
		v.settled = v.countSettled()
	}
	err := r.visit(ctx, v, &frame{results: map[string]any{"today": o.Today}, missing: map[string]*step{}})
	if err == nil {
		err = r.unanswered()
	}
	return r.tally, errors.Join(append(r.failures, err)...)
}

// unanswered keeps a click that only opened a dialog from counting as the change that it was meant to make.
func (r *runner) unanswered() error {
	if r.asking == nil {
		return nil
	}
	return &Failure{Line: r.asking.line, Step: r.asking.label, Cause: errors.New("it opened a dialog that no step answers: add browser_handle_dialog after it")}
}

type runner struct {
	Options
	tally    Tally
	failures []error // of the rows that the run went on without
	// pageOff is the browser step without which the page is not what later steps expect.
	pageOff *step
	// pageChanged says that a change led to the open page, which a later run could not reach again.
	pageChanged bool
	asking      *dialog
	inDoubt     bool // a row's change has ended unknown
}

// frame is what one list of steps knows. Each *step in it is one that did not happen.
type frame struct {
	results    map[string]any
	missing    map[string]*step // for each name without a result, why; nil if only its "if" was false
	row        *visit
	unapproved *step
	undone     *step // in the browser: a change in an account must not record what never took place
}

func (r *runner) list(ctx context.Context, v *visit, f *frame) error {
	// A follow-up goes no further than its run came, unless that was cut off while a card waited.
	bounded := v.followsUp && v.outer == nil && !v.Ended
	for i, s := range v.steps {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if bounded && v.state(s) == "" && i > 0 && v.Steps[v.steps[i-1].id].Card != "" {
			bounded = false
		} else if bounded && (v.state(s) == "" || v.state(s) == Undone) {
			return nil
		}
		recalled, err := r.recall(s, i, f)
		if err == nil && !recalled {
			err = r.step(ctx, s, f)
		}
		if _, placed := errors.AsType[*Failure](err); err != nil && !placed {
			err = &Failure{Line: s.line, Step: s.label, Cause: err}
		}
		if err != nil {
			return err
		}
	}
	v.Ended = true
	return nil
}

// Failure is the step at which a run stopped.
type Failure struct {
	Line  int
	Step  string
	Cause error
}

func (f *Failure) Error() string { return fmt.Sprintf("%s at line %d: %v", f.Step, f.Line, f.Cause) }
func (f *Failure) Unwrap() error { return f.Cause }

// failedCall is an error that the log has already, as the reply to a call.
type failedCall struct{ error }

func (r *runner) step(ctx context.Context, s *step, f *frame) (err error) {
	defer func() {
		_, placed := errors.AsType[*Failure](err)
		if _, logged := errors.AsType[failedCall](err); err != nil && !logged && !placed && ctx.Err() == nil && !errors.Is(err, ErrGoesOnAfresh) {
			r.Log(s.label, guard.Failed.String(), fmt.Sprintf("Line %d: %v", s.line, err))
		}
	}()
	switch state := f.row.state(s); {
	case state == Waiting || state == Declined || state == Unknown:
		r.markUndone(s, s, f)
		return nil
	case r.blocker(s, f) != nil:
		r.leaveOut(ctx, s, r.blocker(s, f), f)
		return nil
	}
	wanted, err := isWanted(ctx, s, f)
	switch {
	case err != nil:
		return err
	case !wanted:
		if f.markMissing(s, nil); f.row.state(s) != Approved && f.row.state(s) != Changed {
			f.row.set(s, Entry{State: Unneeded})
		}
		return nil
	case s.rows != nil:
		return r.loop(ctx, s, f)
	case s.formula != nil:
		return r.compute(ctx, s, f)
	case r.asking != nil && s.label != handleDialog && (s.inBrowser() || s.changesAccount()):
		return r.unanswered()
	}
	return r.take(ctx, s, f)
}

// compute takes a step that is only an expression.
func (r *runner) compute(ctx context.Context, s *step, f *frame) error {
	result, err := s.formula(ctx, f.results)
	if err != nil {
		return err
	}
	f.results[s.as] = result
	kept, err := json.Marshal(result)
	f.row.set(s, Entry{State: Read, Result: kept})
	return err
}

// leaveOut notes that a step depends on one that did not happen. If that one has a card, a person
// can approve both together.
func (r *runner) leaveOut(ctx context.Context, s, cause *step, f *frame) {
	v := f.row
	r.tally.LeftOut++
	r.Log(s.label, "not run", fmt.Sprintf("The step at line %d depends on %s at line %d, which did not happen.", s.line, cause.label, cause.line))
	// What was approved ahead of a card that now asks anew is shown again with that card.
	redrafted := v.state(s) == Approved && v.Steps[s.id].Draft != nil && slices.Contains(v.steps, cause) && v.state(cause) == Waiting
	if state := v.state(s); redrafted || state != Approved && state != Changed && state != RowsOpen && (s.rows == nil || state != Read) {
		entry := Entry{State: LeftOut}
		if slices.Contains(v.steps, cause) {
			entry.After = cause.id
		}
		if entry.After != "" && v.state(cause) == Waiting && s.changesAccount() {
			entry.Card, entry.Draft = r.draft(ctx, s, f)
		}
		v.set(s, entry)
	}
	r.markUndone(s, cause, f)
}

// draft gives nothing for a step that cannot be worked out yet. It then asks in its turn.
func (r *runner) draft(ctx context.Context, s *step, f *frame) (card string, _ json.RawMessage) {
	if wanted, _ := isWanted(ctx, s, f); !wanted {
		return "", nil
	}
	args, err := s.arguments(ctx, f.results)
	if err != nil {
		return "", nil
	}
	draft := r.Draft(ctx, r.describe(s, f.row), s.tool, args)
	if draft == nil {
		return "", nil
	}
	data, _ := json.Marshal(draft) // it holds only text
	return draft.Card().ID, data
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
	case s.inBrowser() && !s.opensPage:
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
