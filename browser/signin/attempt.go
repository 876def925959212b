package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/secrets"
	"belay/browser/signin/forms"
	"belay/browser/tools"
	"belay/credentials"
	"belay/guard"
)

// maxSteps is the most pages that one sign-in may have, such as two user names, a password and a code.
const maxSteps = 6

// attempt is one call of browser_sign_in, which may outlast cards.
type attempt struct {
	call  guard.Call
	name  string
	steps int
	helps int    // how often a person was asked to take over
	notes string // the gate's notes from earlier steps

	codeMayBeOld bool // the sign-in was used while the present code was valid
}

func (s *Signer) signIn(ctx context.Context, call guard.Call) guard.Outcome {
	var args struct{ Credential, URL string }
	if json.Unmarshal(call.Args, &args) != nil || args.Credential == "" && args.URL != "" {
		return guard.Failure(errors.New(`give the name of a saved sign-in as "credential", or no arguments to list them`))
	}
	if args.Credential == "" {
		return s.list(ctx)
	}
	saved, err := s.watch.Usable(ctx, args.Credential)
	if err != nil {
		return secrets.Outcome(err)
	}
	t := &attempt{call: call, name: saved.Name, codeMayBeOld: saved.UsedThisPeriod()}
	defer set(s, &s.attempt, t)()
	release, err := s.watchMail(ctx, saved)
	if err != nil {
		return guard.Failure(err)
	}
	defer release()
	if args.URL != "" {
		if outcome := s.open(ctx, t, args.URL); outcome.Status != guard.Done && s.challenged() == nil {
			return outcome
		}
	}
	tab, err := s.firstLook(ctx, true)
	if err == nil && tab.Step == nil && !errors.Is(tab.Problem, forms.ErrCovered) && s.challenged() == nil && !tab.OffersSignOut() && tab.Entrance() != "" {
		if outcome := s.openEntrance(ctx, t, tab); outcome.Status != guard.Done && s.challenged() == nil {
			return outcome
		}
		tab, err = s.firstLook(ctx, false)
	}
	switch asked := s.challenged(); {
	case asked != nil && (asked.frame == asked.tab || tab.Step == nil):
		return s.answerChallenge(ctx, t, saved, asked)
	case err != nil:
		return s.watch.Gate.Failure(err)
	case tab.Step != nil:
		return s.advance(ctx, t, tab)
	case tab.IsCaptcha():
		return s.needPerson(ctx, t, askedCaptcha, "")
	}
	return s.withoutForm(saved, tab)
}

// withoutForm says why nothing was filled in.
func (s *Signer) withoutForm(saved credentials.SignIn, tab forms.Tab) guard.Outcome {
	shown := tab.Views[0]
	usedEarlier := slices.Contains(s.watch.Given(), saved.Name) && s.watch.Listed(shown.URL) && shown.Status < http.StatusBadRequest
	switch {
	case tab.OffersSignOut():
		return guard.Success("Nothing was filled in: this page offers to sign out, so someone is signed in already.")
	case shown.HandsOff:
		return guard.Failure(errors.New("this page passes the sign-in to another site. Call again with the address of the site that you want as \"url\""))
	case errors.Is(tab.Problem, forms.ErrNoForm) && usedEarlier:
		return guard.Success(fmt.Sprintf("Nothing was filled in: this page asks for no sign-in, and %q was used earlier.", saved.Name))
	case errors.Is(tab.Problem, forms.ErrCovered):
		return guard.Failure(tab.Problem)
	case errors.Is(tab.Problem, forms.ErrNoForm):
		return guard.Failure(fmt.Errorf("%w. Open the site's sign-in page, then call again", tab.Problem))
	}
	return guard.Refusal("%v. browser_sign_in sends only sign-ins. To send this form, fill it with {{%s.password}}, which asks a person.", tab.Problem, saved.Name)
}

// list names the sign-ins that the agent may use, each with its destinations among the run's sites.
func (s *Signer) list(ctx context.Context) guard.Outcome {
	const most = 200
	all, err := s.watch.ForSites(ctx)
	if err != nil {
		return guard.Failure(err)
	}
	if len(all) == 0 {
		return guard.Success(secrets.NoneSaved + ".")
	}
	lines := []string{"Sign-ins for this run's sites:"}
	for _, saved := range all[:min(len(all), most)] {
		origins := slices.DeleteFunc(saved.Origins(), func(origin string) bool { return !s.watch.Listed(origin) })
		line := "- " + saved.Name + ": " + strings.Join(origins, ", ")
		if saved.Refused != nil {
			line += " (refused by the site; a person must change it first)"
		}
		lines = append(lines, line)
	}
	if len(all) > most {
		lines = append(lines, fmt.Sprintf("%d more are not listed.", len(all)-most))
	}
	return guard.Success(strings.Join(lines, "\n"))
}

// open loads a page as the agent could, but within the sign-in, so that its hand-offs pass.
func (s *Signer) open(ctx context.Context, t *attempt, address string) guard.Outcome {
	args, _ := json.Marshal(map[string]string{"url": address}) // strings always marshal
	step, err := tools.Plan(ctx, s.watch.Pages, "browser_navigate", args)
	if err != nil {
		return s.watch.Gate.Failure(err)
	}
	step.Reply = approach
	return s.watch.Gate.Perform(ctx, t.call, step)
}

// openEntrance clicks a page's own way to its sign-in, as the agent could.
func (s *Signer) openEntrance(ctx context.Context, t *attempt, tab forms.Tab) guard.Outcome {
	pages := s.watch.Pages
	entrance, err := pages.Node(ctx, tab.Views[0].Frame, tab.Entrance(), page.Want{Use: page.ToClick})
	if err != nil {
		return s.watch.Gate.Failure(err)
	}
	click := func(ctx context.Context) error { return entrance.Click(ctx, "left", 1, 0) }
	return s.watch.Gate.Perform(ctx, t.call, &tools.Step{
		Gestures: []control.Gesture{{Verb: control.Click, Control: entrance.Facts}},
		Do:       func(ctx context.Context) error { return pages.Act(ctx, click) },
		Reply:    approach,
	})
}

// approach is the reply of a step that only leads to the form. The agent gets it if that step had a card.
func approach(context.Context) (tools.Reply, error) {
	return tools.Reply{Text: "The page is open, and nothing was filled in yet. Call browser_sign_in again."}, nil
}

// firstLook gives a page a moment to draw its form, or a way to it if that will do.
func (s *Signer) firstLook(ctx context.Context, orEntrance bool) (forms.Tab, error) {
	for began, read := time.Now(), false; ; read = true {
		tab, err := s.watch.Look(ctx, false)
		if err != nil || tab.Step != nil || s.challenged() != nil || time.Since(began) > formWait {
			return tab, err
		}
		if !read {
			_, _ = s.watch.Pages.Read(ctx, page.ReadOptions{}) // finds closed shadow roots; the next look reports any error
		} else if tab.OffersSignOut() && len(s.watch.Given()) > 0 || orEntrance && tab.Entrance() != "" ||
			!errors.Is(tab.Problem, forms.ErrNoForm) || !pause(ctx, lookEvery) {
			return tab, nil
		}
	}
}

// advance puts one step of a sign-in to the guard, and goes on to the next when it has been sent.
func (s *Signer) advance(ctx context.Context, t *attempt, tab forms.Tab) guard.Outcome {
	step := tab.Step
	saved, err := s.watch.Usable(ctx, t.name)
	if err != nil {
		return secrets.Outcome(err)
	}
	if step.Password != nil && step.Code != nil && !step.Code.Required && !saved.HasTOTP {
		step.Code = nil // it is for accounts that have one
	}
	if outcome, stopped := s.obstacle(ctx, t, saved, step); stopped {
		return outcome
	}
	origins, err := s.watch.DestinationsOf(step.View.Frame, step.Last().Origin, step.Target())
	if err != nil {
		return secrets.Outcome(err)
	}
	unchanged := func(ctx context.Context) (err error) {
		tab, err = s.watch.Look(ctx, t.steps > 0)
		if err == nil && (tab.Step == nil || !tab.Step.Fills(step.Last().Node) || tab.Step.Target() != step.Target()) {
			err = errors.New("the sign-in form changed while the card waited")
		}
		tab.Step = step
		return err
	}
	use := secrets.Use{Call: t.call, SignIn: saved, Origins: origins, Page: step.View.URL, Frame: step.View.Frame, Recheck: unchanged}
	return s.watch.Allow(ctx, use, func(ctx context.Context) guard.Outcome {
		next, outcome := s.sendStep(ctx, t, tab, origins)
		if next != nil {
			return s.advance(ctx, t, *next)
		}
		return outcome
	})
}

// obstacle gives the outcome of a step that belay cannot complete by itself.
func (s *Signer) obstacle(ctx context.Context, t *attempt, saved credentials.SignIn, step *forms.Step) (_ guard.Outcome, stopped bool) {
	switch {
	case t.steps >= maxSteps:
		return s.needPerson(ctx, t, "the site keeps asking for more", ""), true
	case step.Code != nil && !byMail(saved, step) && (step.CodeIsSent || !saved.HasTOTP):
		return s.needPerson(ctx, t, "the site asks for a code that belay cannot get", ""), true
	case step.Missing != "":
		return s.needPerson(ctx, t, fmt.Sprintf("the field “%s” must be filled first", step.Missing), "Unless it is a CAPTCHA, fill it and call again"), true
	case step.Username != nil && saved.Username == "" && !step.Username.Filled:
		return guard.Failure(fmt.Errorf("the form asks for a user name, and %q has none. Type it, then call again", saved.Name)), true
	}
	return guard.Outcome{}, false
}
