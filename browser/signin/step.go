package signin

import (
	"context"
	"net/http"
	"slices"
	"time"

	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/protocol"
	"belay/browser/secrets"
	"belay/browser/signin/forms"
	"belay/credentials"
	"belay/guard"
)

// How long a page is given, once it has settled, for what it may still be about to show.
const (
	formWait   = 1500 * time.Millisecond // the first form, or the one for a code
	answerWait = 4 * time.Second         // any sign of what became of a step
	serverWait = 30 * time.Second        // the answer to a request that is on its way
	lookEvery  = 40 * time.Millisecond
)

// submission is a step of a sign-in while belay sends it.
type submission struct {
	forms.Submission
	attempt *attempt
	saved   credentials.SignIn
	form    forms.Tab          // before the step was sent
	mailed  credentials.Secret // its code, if that came by mail

	// Guarded by Signer.mu.
	traffic
	waiting map[string]bool // by network id, its requests that have no answer yet
}

// traffic is what became of a submission's requests.
type traffic struct {
	progress   Progress
	unanswered int
	shownIn    string // the frame that loads its answer, if any
	denied     bool   // the last answer said that the sender is not let in
	trouble    string // why one failed through no fault of the password
}

func (s *Signer) trafficOf(sub *submission) traffic {
	s.mu.Lock()
	defer s.mu.Unlock()
	sub.unanswered = len(sub.waiting)
	return sub.traffic
}

func (s *Signer) holding(ctx context.Context, sub *submission) bool {
	before := s.trafficOf(sub).progress
	held := s.gate.Holding(ctx, before)
	if now := s.trafficOf(sub).progress; now != before { // it was sent while the gate caught up
		return s.gate.Holding(ctx, now)
	}
	return held
}

// sendStep fills a step and sends it. It returns the next step, or else how the sign-in ended.
func (s *Signer) sendStep(ctx context.Context, t *attempt, tab forms.Tab, origins []string) (*forms.Tab, guard.Outcome) {
	saved, release, err := s.reserve(ctx, t.name)
	if err != nil {
		return nil, secrets.Outcome(err)
	}
	defer release()
	step := tab.Step
	var mailed credentials.Secret
	if byMail(saved, step) {
		if mailed, err = s.awaitCode(ctx, saved); err != nil {
			return nil, s.needPerson(ctx, t, "the site asks for a code, and "+err.Error(), "")
		}
	}
	sub := &submission{
		Submission: forms.Submission{Target: step.Target(), Username: saved.Username},
		attempt:    t, saved: saved, form: tab, mailed: mailed, waiting: map[string]bool{},
	}
	return s.follow(ctx, sub, func(ctx context.Context, await func(context.Context) error) guard.Outcome {
		return s.gate.Give(ctx, Input{
			Call: t.call, Control: &control.Facts{Frame: step.View.Frame, Page: step.View.URL, Role: "sign-in", Name: saved.Name},
			Do: func(ctx context.Context) error {
				if err := s.watch.Pages.Act(ctx, func(ctx context.Context) error { return s.fillAndPress(ctx, sub, origins) }); err != nil {
					return err
				}
				return await(ctx)
			},
		})
	})
}

// reserve waits for other runs' attempts with a sign-in, and returns it if none of them was refused.
func (s *Signer) reserve(ctx context.Context, name string) (saved credentials.SignIn, release func(), err error) {
	if release, err = s.watch.Vault.Reserve(ctx, name); err != nil {
		return saved, nil, err
	}
	if saved, err = s.watch.Usable(ctx, name); err != nil {
		release()
	}
	return saved, release, err
}

// Sender sends a step as Gate.Give does, and calls await before its input ends.
type Sender func(ctx context.Context, await func(context.Context) error) guard.Outcome

// follow sends a step, and sees what becomes of it. It returns the next step, or else how the sign-in ended.
func (s *Signer) follow(ctx context.Context, sub *submission, send Sender) (*forms.Tab, guard.Outcome) {
	t := sub.attempt
	defer set(s, &s.attempt, t)()
	defer set(s, &s.submission, sub)()
	set(s, &s.paused, nil)
	var after forms.Tab
	outcome := send(ctx, func(ctx context.Context) (err error) {
		after, err = s.awaitAnswer(ctx, sub)
		s.holding(ctx, sub) // so that what the page sent meanwhile is its own
		return err
	})
	if outcome.Status == guard.Held {
		set(s, &s.paused, sub)
	}
	if outcome.Status != guard.Done {
		return nil, outcome
	}
	t.steps, t.notes = t.steps+1, t.notes+outcome.Text
	return s.conclude(ctx, sub, after)
}

// Resume is called when held requests of a sign-in's input are approved. If a step stopped at them, it has
// send let them go, and follows the sign-in to its end: a password that the site then refuses must not be tried
// again. Otherwise resumed is false. If the sign-in may no longer be used, send is not called.
func (s *Signer) Resume(ctx context.Context, requests []secrets.Request, send Sender) (outcome guard.Outcome, resumed bool) {
	first := requests[0]
	s.mu.Lock()
	sub := s.paused
	continues := sub != nil && (first.Type == protocol.Document || sub.waiting[first.NetworkID])
	s.mu.Unlock()
	if sub != nil && !continues && first.Method == http.MethodPost {
		continues = s.watch.Judge(ctx, first).Holds(sub.saved.Name) && sub.Includes(first.Request, first.Finding, true)
	}
	if !continues {
		return outcome, false
	}
	_, release, err := s.reserve(ctx, sub.saved.Name)
	if err != nil {
		return secrets.Outcome(err), true
	}
	s.mu.Lock()
	sub.progress, sub.waiting = Sent, map[string]bool{}
	for _, r := range slices.DeleteFunc(slices.Clone(requests), func(r secrets.Request) bool { return r.NetworkID == "" }) {
		sub.waiting[r.NetworkID] = true
	}
	s.mu.Unlock()
	next, outcome := s.follow(ctx, sub, send)
	release()
	if next != nil {
		outcome = s.advance(ctx, sub.attempt, *next)
	}
	return outcome, true
}

func (s *Signer) fillAndPress(ctx context.Context, sub *submission, origins []string) error {
	step, saved := sub.form.Step, sub.saved
	frame := step.View.Frame
	for _, each := range []struct {
		part  secrets.Part
		field *forms.Field
	}{{secrets.Username, step.Username}, {secrets.Password, step.Password}, {secrets.Code, step.Code}} {
		if each.part == secrets.Password && step.Username != nil && !s.comesAlive(ctx, frame, each.field) {
			step.Password, step.Code = nil, nil // the user name is a step of its own
			break
		}
		if each.field == nil || each.part == secrets.Username && saved.Username == "" {
			continue
		}
		var err error
		if to := (secrets.Target{Frame: frame, Field: *each.field, Origins: origins}); each.part == secrets.Code && !sub.mailed.IsZero() {
			err = s.watch.FillCode(ctx, saved, sub.mailed, to)
		} else {
			err = s.watch.Fill(ctx, saved, each.part, to)
		}
		if err != nil {
			return err
		}
	}
	if step.Code != nil && step.Password == nil && s.sendsItself(ctx, sub) {
		return nil
	}
	if step.Button == nil {
		return s.pressEnter(ctx)
	}
	button, err := s.watch.Pages.Node(ctx, frame, step.Button.Node, page.Want{Use: page.ToClick})
	if err != nil {
		return err
	}
	return button.Click(ctx, "left", 1, 0)
}

// comesAlive reports whether a field takes text, now that the one before it is filled.
func (s *Signer) comesAlive(ctx context.Context, frame string, field *forms.Field) bool {
	if field == nil || !field.Fixed {
		return true
	}
	s.watch.Pages.Settle(ctx)
	now, err := s.script.Field(ctx, frame, field.Node)
	return err == nil && !now.Fixed
}

// sendsItself reports whether a page sent its code as soon as the last digit was in, as many do.
func (s *Signer) sendsItself(ctx context.Context, sub *submission) bool {
	step := sub.form.Step
	s.watch.Pages.Settle(ctx)
	_, gone := s.script.Field(ctx, step.View.Frame, step.Code.Node)
	return s.holding(ctx, sub) || gone != nil || s.trafficOf(sub).progress != Unsent
}

func (s *Signer) pressEnter(ctx context.Context) error {
	enter, err := page.ParseKey("Enter")
	if err != nil {
		return err
	}
	field, err := s.watch.Pages.Focused(ctx)
	if err != nil {
		return err
	}
	return field.Press(ctx, enter)
}

// pause waits, and reports whether ctx lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
