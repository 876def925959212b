package browser

import (
	"context"
	"errors"
	"time"

	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/signin"
	"belay/browser/tools"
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
	shownIn string          // the frame that loads its answer, if any
	denied  bool            // the last answer said that the sender is not let in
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

// pause waits, and reports whether ctx lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
