package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"belay/audit"
	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/signin"
	"belay/browser/tools"
	"belay/credentials"
	"belay/guard"
	"belay/internal/plain"
)

// How long a page is given, once it has settled, for what it may still be about to show.
const (
	formWait   = 1500 * time.Millisecond // the first form, or the one for a code
	answerWait = 4 * time.Second         // any sign of what became of a step
	serverWait = 30 * time.Second        // the answer to a request that is on its way
	lookEvery  = 40 * time.Millisecond
)

// submission is a step of a sign-in while belay sends it. Its fields are guarded by gate.mu.
type submission struct {
	signin.Submission
	name    string
	attempt *attempt
	saved   credentials.SignIn
	form    signin.Sight // the tab before the step was sent
	act     *act

	sent    bool
	waiting map[string]bool // by network id, its requests that have no answer yet
	trouble string          // why one failed through no fault of the password
}

func (g *gate) secretsPage() signin.Page { return g.pages.Eval }

func (g *gate) tabFrames() (ids []string) {
	for _, frame := range g.pages.Frames(g.pages.CurrentTab()) {
		ids = append(ids, frame.ID)
	}
	return ids
}

func (g *gate) look(ctx context.Context, following bool) (signin.Sight, error) {
	return g.secretsPage().Look(ctx, g.tabFrames(), following)
}

// firstSight gives a page a moment to draw its form, or a way to it if that will do.
func (g *gate) firstSight(ctx context.Context, orEntrance bool) (signin.Sight, error) {
	for began, read := time.Now(), false; ; read = true {
		sight, err := g.look(ctx, false)
		if err != nil || sight.Step != nil || g.challenged() != nil || time.Since(began) > formWait {
			return sight, err
		}
		if !read {
			_, _ = g.pages.Read(ctx, page.ReadOptions{}) // finds closed shadow roots; the next look reports any error
		} else if sight.OffersSignOut() && len(g.signIns.names()) > 0 || orEntrance && sight.Entrance() != "" ||
			!errors.Is(sight.Problem, signin.ErrNoForm) || !pause(ctx, lookEvery) {
			return sight, nil
		}
	}
}

// openEntrance clicks a page's own way to its sign-in, as the agent could.
func (g *gate) openEntrance(ctx context.Context, t *attempt, sight signin.Sight) guard.Outcome {
	entrance, err := g.pages.Node(ctx, sight.Views[0].Frame, sight.Entrance(), page.Want{Use: page.ToClick})
	if err != nil {
		return g.failure(err)
	}
	click := func(ctx context.Context) error { return entrance.Click(ctx, "left", 1, 0) }
	return g.perform(ctx, t.call, &tools.Step{
		Gestures: []control.Gesture{{Verb: control.Click, Control: entrance.Facts}},
		Do:       func(ctx context.Context) error { return g.pages.Act(ctx, click) },
		Reply:    noReply,
	})
}

func noReply(context.Context) (tools.Reply, error) { return tools.Reply{}, nil }

// sendStep fills a step and sends it. It returns the next step, or else how the sign-in ended.
func (g *gate) sendStep(ctx context.Context, t *attempt, sight signin.Sight, origins []string) (*signin.Sight, guard.Outcome) {
	saved, release, err := g.reserve(ctx, t.name)
	if err != nil {
		return nil, outcomeOf(err)
	}
	defer release()
	step := sight.Step
	s := &submission{
		Submission: signin.Submission{Target: step.Target(), Username: saved.Username},
		name:       saved.Name, attempt: t, saved: saved, form: sight,
		act: &act{call: t.call, input: true}, waiting: map[string]bool{},
	}
	s.act.control = &control.Facts{Frame: step.View.Frame, Page: step.View.URL, Role: "sign-in", Name: saved.Name}
	return g.follow(ctx, s, func(ctx context.Context) error {
		return g.pages.Act(ctx, func(ctx context.Context) error { return g.fillAndPress(ctx, saved, step, origins) })
	})
}

// reserve waits for other runs' attempts with a sign-in, and returns it if none of them was refused.
func (g *gate) reserve(ctx context.Context, name string) (saved credentials.SignIn, release func(), err error) {
	if release, err = g.vault().Reserve(ctx, name); err != nil {
		return saved, nil, err
	}
	if saved, err = g.usable(ctx, name); err != nil {
		release()
	}
	return saved, release, err
}

// follow calls send, and sees what becomes of the step. It returns the next step, or else how the sign-in ended.
func (g *gate) follow(ctx context.Context, s *submission, send func(context.Context) error) (*signin.Sight, guard.Outcome) {
	defer g.submitting(s)()
	var after signin.Sight
	outcome := g.carryOut(ctx, s.act, func(ctx context.Context) (err error) {
		if err = send(ctx); err == nil {
			after, err = g.awaitAnswer(ctx, s)
			g.setAside(s)
		}
		return err
	}, noReply)
	g.mu.Lock()
	if g.signIns.paused = nil; outcome.Status == guard.Held {
		g.signIns.paused = s
	}
	g.mu.Unlock()
	if outcome.Status != guard.Done {
		return nil, outcome
	}
	t := s.attempt
	t.steps, t.notes = t.steps+1, t.notes+outcome.Text
	return g.conclude(ctx, s, after)
}

func (g *gate) fillAndPress(ctx context.Context, saved credentials.SignIn, step *signin.Step, origins []string) error {
	frame := step.View.Frame
	for _, each := range []struct {
		part  signin.Part
		field *signin.Field
	}{{signin.Username, step.Username}, {signin.Password, step.Password}, {signin.Code, step.Code}} {
		if each.part == signin.Password && step.Username != nil && !g.comesAlive(ctx, frame, each.field) {
			step.Password, step.Code = nil, nil // the user name is a step of its own
			break
		}
		if each.field != nil && (each.part != signin.Username || saved.Username != "") {
			if err := g.fill(ctx, saved, each.part, frame, *each.field, origins); err != nil {
				return err
			}
		}
	}
	if step.Code != nil && step.Password == nil && g.sendsItself(ctx, step) {
		return nil
	}
	if step.Button == nil {
		return g.pressEnter(ctx)
	}
	button, err := g.pages.Node(ctx, frame, step.Button.Node, page.Want{Use: page.ToClick})
	if err != nil {
		return err
	}
	return button.Click(ctx, "left", 1, 0)
}

// comesAlive reports whether a field takes text, now that the one before it is filled.
func (g *gate) comesAlive(ctx context.Context, frame string, field *signin.Field) bool {
	if field == nil || !field.Fixed {
		return true
	}
	g.pages.Settle(ctx)
	now, err := g.secretsPage().Field(ctx, frame, field.Node)
	return err == nil && !now.Fixed
}

// sendsItself reports whether a page sent its code as soon as the last digit was in, as many do.
func (g *gate) sendsItself(ctx context.Context, step *signin.Step) bool {
	g.pages.Settle(ctx)
	_, gone := g.secretsPage().Field(ctx, step.View.Frame, step.Code.Node)
	g.events.drain(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	return gone != nil || g.signIns.submission.sent || len(g.act.held) > 0
}

func (g *gate) pressEnter(ctx context.Context) error {
	enter, err := page.ParseKey("Enter")
	if err != nil {
		return err
	}
	field, err := g.pages.Focused(ctx)
	if err != nil {
		return err
	}
	return field.Press(ctx, enter)
}

// fill puts one part of a sign-in into a field.
func (g *gate) fill(ctx context.Context, saved credentials.SignIn, part signin.Part, frame string, field signin.Field, origins []string) error {
	if part == signin.Username {
		return g.secretsPage().Fill(ctx, frame, field, saved.Username, false)
	}
	if err := g.recordUse(ctx, saved, string(part), origins...); err != nil {
		return err
	}
	secret := saved.Password
	if part == signin.Code {
		var err error
		if secret, err = freshCode(ctx, saved); err != nil {
			return err
		}
	}
	g.signIns.give(g.vault(), saved.Name, secret, part == signin.Code, origins...)
	g.signIns.hold(frame)
	return g.secretsPage().Fill(ctx, frame, field, secret.Reveal(), true)
}

// freshCode returns a code that will still be valid when it arrives.
func freshCode(ctx context.Context, saved credentials.SignIn) (credentials.Secret, error) {
	const travelTime = 2 * time.Second
	code, until, err := saved.Code(time.Now())
	if err == nil && time.Until(until) < travelTime && pause(ctx, time.Until(until)) {
		code, _, err = saved.Code(until)
	}
	return code, err
}

// awaitAnswer looks at the tab until it shows what became of a step, or a request needs a person.
func (g *gate) awaitAnswer(ctx context.Context, s *submission) (now signin.Sight, err error) {
	sent, hasCodes := s.form, s.saved.HasTOTP
	for began, quiet := time.Now(), time.Now(); ; {
		g.setAside(s)
		g.mu.Lock()
		held, waiting, failed := len(s.act.held) > 0, len(s.waiting) > 0, s.trouble != ""
		g.mu.Unlock()
		if held {
			return now, nil
		}
		if dialog := g.pages.Dialog(); dialog != nil {
			if now = (signin.Sight{Views: []signin.View{{Text: dialog.Message}}}); now.After(sent) == signin.Declined {
				return now, nil
			}
			return now, fmt.Errorf("the page opened a dialog: %q. Answer it with browser_handle_dialog", plain.Cut(g.vault().Redact(dialog.Message), 200))
		}
		if waiting && time.Since(began) < serverWait {
			quiet = time.Now()
		} else if now, err = g.look(ctx, true); err == nil {
			if failed || time.Since(quiet) >= patience(sent, now, hasCodes) {
				return now, nil
			}
		} else if time.Since(quiet) > answerWait {
			return now, err
		}
		if !pause(ctx, lookEvery) {
			return now, context.Cause(ctx)
		}
	}
}

// setAside makes the changes that a page sent beside a sign-in its own doing, for which no call
// waits. Otherwise one of them would keep belay from seeing that the password was refused.
func (g *gate) setAside(s *submission) {
	g.events.push(func() {
		var aside []*request
		g.mu.Lock()
		if s.sent {
			s.act.held = slices.DeleteFunc(s.act.held, func(r *request) bool {
				beside := r.ruling.route == change && r.Type != typeDocument
				if beside {
					aside = append(aside, r)
				}
				return beside
			})
		}
		g.mu.Unlock()
		for _, r := range g.stillHeld(aside) {
			g.addToBacklog(r)
		}
	})
	g.events.drain(g.ctx)
}

// patience is how long a tab that looks as it does now may yet show something else.
func patience(sent, now signin.Sight, hasCodes bool) time.Duration {
	switch result := now.After(sent); {
	case result == signin.Unmoved:
		return answerWait
	case result != signin.Through || now.OffersSignOut() || sent.Step.Code != nil:
		return 0
	case sent.Step.Password == nil:
		return answerWait
	case hasCodes:
		return formWait
	}
	return 0
}

// conclude says what a step came to.
func (g *gate) conclude(ctx context.Context, s *submission, now signin.Sight) (*signin.Sight, guard.Outcome) {
	t, saved, sent := s.attempt, s.saved, s.form
	g.mu.Lock()
	wasSent, trouble, unanswered := s.sent, s.trouble, len(s.waiting) > 0
	g.mu.Unlock()
	step, result := sent.Step, now.After(sent)
	switch secret := step.Password != nil || step.Code != nil; {
	case trouble != "":
		return nil, g.report(ctx, t, guard.Failed, "The sign-in did not get through: "+trouble+". Try again later.")
	case unanswered:
		return nil, g.report(ctx, t, guard.Failed, "The site has not answered the sign-in.")
	case result == signin.Onward:
		return &now, guard.Outcome{}
	case result == signin.Through && secret:
		g.keepNow(ctx)
		return nil, g.report(ctx, t, guard.Done, fmt.Sprintf("Signed in with %q.", t.name))
	case result == signin.Through:
		return nil, g.report(ctx, t, guard.Done, "The user name was sent, and the site asked for no password. If it asks later, call again.")
	case !secret:
		return nil, g.report(ctx, t, guard.Failed, "The site did not go on after the user name. No password was sent.")
	case !wasSent:
		return nil, g.report(ctx, t, guard.Failed, "The form was filled in, but the page sent nothing. For a CAPTCHA, a person can take over from the run's page in the inbox.")
	case step.Code != nil && t.codeMayBeOld && now.Step != nil:
		// Sites take each code once.
		t.codeMayBeOld = false
		if _, until, _ := saved.Code(time.Now()); pause(ctx, time.Until(until)) {
			return &now, guard.Outcome{}
		}
		return nil, guard.Failure(context.Cause(ctx))
	}
	return nil, g.turnedDown(ctx, t, saved, step.Last().Origin)
}

func (g *gate) turnedDown(ctx context.Context, t *attempt, saved credentials.SignIn, origin string) guard.Outcome {
	entry := audit.Entry{Event: "credential.refused", Subject: saved.Name, Account: origin}
	if err := g.vault().Refuse(context.WithoutCancel(ctx), g.audited(entry), saved, origin); err != nil {
		return guard.Failure(err)
	}
	return g.report(ctx, t, guard.Failed, fmt.Sprintf("%s refused the sign-in %q. belay will not try it again until a person "+
		"changes it or allows another try, so that the account is not locked.", origin, saved.Name))
}

// report ends a sign-in with a verdict and the page as it is.
func (g *gate) report(ctx context.Context, t *attempt, status guard.Status, verdict string) guard.Outcome {
	if status == guard.Failed {
		verdict = "Error: " + verdict
	}
	if reply, err := tools.Report(ctx, g.pages); err == nil {
		verdict += "\n" + reply.Text
	}
	return guard.Outcome{Status: status, Text: plain.Cut(verdict+t.notes, 10_000)}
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
