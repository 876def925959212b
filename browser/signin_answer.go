package browser

import (
	"context"
	"fmt"
	"slices"
	"time"

	"belay/browser/signin"
	"belay/browser/tools"
	"belay/guard"
	"belay/internal/plain"
)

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
	wasSent, denied, trouble, unanswered := s.sent, s.denied, s.trouble, len(s.waiting) > 0
	shownIn := s.shownIn
	g.mu.Unlock()
	frame, _ := g.pages.Frame(shownIn)
	inNewTab := frame.Main && frame.Tab != g.pages.CurrentTab()
	if inNewTab {
		if there, err := g.secretsPage().Look(ctx, []string{shownIn}, true); err == nil {
			now = there
		}
	}
	step, result := sent.Step, now.After(sent)
	switch secret := step.Password != nil || step.Code != nil; {
	case trouble != "":
		return nil, g.report(ctx, t, guard.Failed, "The sign-in did not get through: "+trouble+". Try again later.")
	case unanswered:
		return nil, g.report(ctx, t, guard.Failed, "The site has not answered the sign-in.")
	case result == signin.Onward && inNewTab:
		return nil, g.report(ctx, t, guard.Failed, "The sign-in goes on in another tab. Select it with browser_tabs, then call again.")
	case result == signin.Onward:
		return &now, guard.Outcome{}
	case result == signin.Through && step.Code == nil && now.WantsSecondFactor():
		return nil, g.report(ctx, t, guard.Failed, "The site wants a further proof. Choose the authenticator app if it offers one, and call again. "+takeOverAdvice+".")
	case result == signin.Through && secret && denied && !now.OffersSignOut():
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
