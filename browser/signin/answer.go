package signin

import (
	"context"
	"fmt"
	"time"

	"belay/browser/signin/forms"
	"belay/browser/tools"
	"belay/guard"
	"belay/internal/plain"
)

// awaitAnswer looks at the tab until it shows what became of a step, or a request needs a person.
func (s *Signer) awaitAnswer(ctx context.Context, sub *submission) (now forms.Tab, err error) {
	sent, hasCodes := sub.form, sub.saved.HasCodes()
	for began, quiet := time.Now(), time.Now(); ; {
		if s.holding(ctx, sub) {
			return now, nil
		}
		traffic := s.trafficOf(sub)
		if dialog := s.watch.Pages.Dialog(); dialog != nil {
			if now = (forms.Tab{Views: []forms.View{{Text: dialog.Message}}}); now.After(sent) == forms.Declined {
				return now, nil
			}
			return now, fmt.Errorf("the page opened a dialog: %q. Answer it with browser_handle_dialog", plain.Cut(s.watch.Redact(dialog.Message), 200))
		}
		if traffic.unanswered > 0 && time.Since(began) < serverWait {
			quiet = time.Now()
		} else if now, err = s.watch.Look(ctx, true); err == nil {
			if traffic.trouble != "" || time.Since(quiet) >= patience(sent, now, hasCodes) {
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

// patience is how long a tab that looks as it does now may yet show something else.
func patience(sent, now forms.Tab, hasCodes bool) time.Duration {
	switch result := now.After(sent); {
	case result == forms.Unmoved, result == forms.Through && now.Views[0].HandsOff:
		return answerWait
	case result != forms.Through || now.OffersSignOut() || sent.Step.Code != nil:
		return 0
	case sent.Step.Password == nil:
		return answerWait
	case hasCodes:
		return formWait
	}
	return 0
}

// conclude says what a step came to.
func (s *Signer) conclude(ctx context.Context, sub *submission, now forms.Tab) (*forms.Tab, guard.Outcome) {
	t, saved, sent := sub.attempt, sub.saved, sub.form
	traffic := s.trafficOf(sub)
	frame, _ := s.watch.Pages.Frame(traffic.shownIn)
	inNewTab := frame.Main && frame.Tab != s.watch.Pages.CurrentTab()
	if inNewTab {
		if there, err := s.script.Look(ctx, []string{traffic.shownIn}, true); err == nil {
			now = there
		}
	}
	step, result := sent.Step, now.After(sent)
	switch secret := step.Password != nil || step.Code != nil; {
	case traffic.trouble != "":
		return nil, s.report(ctx, t, guard.Failed, "The sign-in did not get through: "+traffic.trouble+". Try again later.")
	case traffic.unanswered > 0:
		return nil, s.report(ctx, t, guard.Failed, "The site has not answered the sign-in.")
	case result == forms.Onward && inNewTab:
		return nil, s.report(ctx, t, guard.Failed, "The sign-in goes on in another tab. Select it with browser_tabs, then call again.")
	case result == forms.Onward:
		return &now, guard.Outcome{}
	case result == forms.Through && step.Code == nil && now.WantsSecondFactor():
		return nil, s.needPerson(ctx, t, "the site wants a further proof", "Choose the authenticator app or a mailed code if it offers one, and call again")
	case now.DemandsCaptcha(sent) && (result != forms.Through || now.IsCaptcha()):
		return nil, s.needPerson(ctx, t, askedCaptcha, "")
	case result == forms.Through && secret && traffic.denied && !now.OffersSignOut():
	case result == forms.Through && secret:
		s.Keep(ctx)
		set(s, &s.mailbox, nil)
		return nil, s.report(ctx, t, guard.Done, fmt.Sprintf("Signed in with %q.", t.name))
	case result == forms.Through:
		return nil, s.report(ctx, t, guard.Done, "The user name was sent, and the site asked for no password. If it asks later, call again.")
	case !secret:
		return nil, s.report(ctx, t, guard.Failed, "The site did not go on after the user name. No password was sent.")
	case traffic.progress == Unsent:
		return nil, s.needPerson(ctx, t, "the form was filled in, but the page sent nothing. It may wait for a CAPTCHA", "")
	case step.Code != nil && t.codeMayBeOld && !byMail(saved, step) && now.Step != nil:
		// Sites take each code once.
		t.codeMayBeOld = false
		if _, until, _ := saved.Code(time.Now()); pause(ctx, time.Until(until)) {
			return &now, guard.Outcome{}
		}
		return nil, guard.Failure(context.Cause(ctx))
	}
	return nil, s.report(ctx, t, guard.Failed, s.markRefused(ctx, saved, step.Last().Origin, step.Password != nil, step.Code != nil))
}

// report ends a sign-in with a verdict and the page as it is.
func (s *Signer) report(ctx context.Context, t *attempt, status guard.Status, verdict string) guard.Outcome {
	if status == guard.Failed {
		verdict = "Error: " + verdict
	}
	if reply, err := tools.Report(ctx, s.watch.Pages); err == nil {
		verdict += "\n" + reply.Text
	}
	return guard.Outcome{Status: status, Text: plain.Cut(verdict+t.notes, 10_000)}
}
