package guard

import (
	"context"
	"sync"
	"time"

	"belay/guard/policy"
)

// Step is one step of a job that an owner wrote. A later run can come to it again, so its card need not hold a page open.
type Step struct {
	Place    string // names the step and its row, alike in every run
	Row      string // names the row for a person
	Staged   string // stands for what earlier steps put into the page, which it may send unseen, as it does a file's content
	Approved string // the deferred card that a person has approved for it
	Permit   string // the name of its permit
	Barred   string // why it may change nothing in a page
	Leaves   bool   // it leaves a card at once, and waits for nobody

	// Note is called before its card is filed or carried out, and with no card before a change that needs none.
	// partly says that something was sent before. If Note fails, nothing happens.
	Note func(card string, partly bool) error
}

// StepOutcome is the outcome of a step's call.
type StepOutcome struct {
	Outcome
	Used bool // Step.Approved was carried out, or gave way to a new card
	Sent bool // a change in a page has left
}

// stepping is the step that a run is taking.
type stepping struct {
	Step
	mu   sync.Mutex
	over bool
	ran  bool // one of its cards has run, so a later run could not come as far
	used bool
	sent bool
}

// TakeStep makes the call of one step. A run takes one at a time.
func (r *Run) TakeStep(step Step, call func() Outcome) StepOutcome {
	s := &stepping{Step: step}
	r.step.Store(s)
	o := call()
	r.step.Store(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.over = true
	return StepOutcome{Outcome: o, Used: s.used, Sent: s.sent || o.Before() != ""}
}

// Patience is how long the run waits for a person to answer a card.
func (r *Run) Patience() time.Duration {
	if r.options.Unattended != "" {
		return r.unattendedWait()
	}
	return r.beforeDeadline(r.g.Config().Approvals.Expire)
}

// isChange leaves out opening a site and signing in, which every run needs to do again.
func isChange(kind Kind, effect Effect) bool {
	return effect != Reads && kind != KindSite && kind != KindCredential
}

// stepOf returns the step whose change an action is, or nil.
func (r *Run) stepOf(a *Action) *stepping {
	if a.Background || !isChange(a.Kind, a.Effect) {
		return nil
	}
	return r.step.Load()
}

func (s *stepping) update(change func()) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		change()
	}
}

func (s *stepping) note(card string) (err error) {
	s.update(func() {
		if !s.over && s.Note != nil {
			err = s.Note(card, s.sent)
		}
	})
	return err
}

// noteCardRuns is called as an approved card's action begins.
func (s *stepping) noteCardRuns(kind Kind) {
	s.update(func() { s.ran, s.sent = true, s.sent || kind == KindRequest })
}

// isFresh reports whether nothing has come of the step yet, so that a later run can take it again.
func (s *stepping) isFresh() (fresh bool) {
	s.update(func() { fresh = !s.ran && !s.sent })
	return fresh
}

// noteAllowed tells the step of a change that is about to run with no card of its own.
func (p *attempt) noteAllowed() error {
	a, s := p.action, p.step
	if a.CoveredBy == "" && (!a.InPage || p.permit != nil) { // anything else in a page only fills it in
		if err := s.note(""); err != nil {
			return err
		}
	}
	s.update(func() { s.sent = s.sent || a.Kind == KindRequest && (s.ran || p.permit != nil) })
	return nil
}

// obeyStep deals with what is particular to a step's change. If it is not handled, the verdict is obeyed as usual.
func (p *attempt) obeyStep(ctx context.Context) (_ Outcome, handled bool, err error) {
	a, s, ruling := p.action, p.step, p.verdict.Ruling
	asks := ruling == policy.Ask || ruling == policy.Skip
	switch {
	case s == nil || p.options.DryRun || ruling == policy.Simulate:
		return Outcome{}, false, nil
	case asks && a.InPage && s.Barred != "":
		p.verdict = policy.Verdict{Ruling: policy.Refuse, Row: policy.RowRefused, Reason: s.Barred}
		return Outcome{}, false, nil
	case s.Approved != "" && s.isFresh() && a.CoveredBy == "" && (asks || !a.InPage):
		return p.redeem(ctx)
	case asks && a.Essence != nil && s.isFresh() && (s.Leaves || ruling == policy.Skip || p.hasDeferred(ctx)):
		o, err := p.deferToJob(ctx)
		return o, true, err
	case ruling == policy.Ask && s.Leaves && p.canOutliveRun() && !p.goesOnAlone():
		p.verdict.Ruling = policy.Skip
	}
	return Outcome{}, false, nil
}
