package browser

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/audit"
	"belay/browser/signin"
	"belay/credentials"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/plain"
)

// maxSteps is the most pages that one sign-in may have, such as two user names, a password and a code.
const maxSteps = 6

const takeOverAdvice = "A person can take over this page from the run's page in the inbox; ask_person reaches them"

var signInTool = guard.Tool{
	Connection: policy.BrowserConnection, Name: "browser_sign_in", Effect: guard.Reads,
	Description: "Sign in on the current page with a saved sign-in, one-time code included. You never see its password.",
	Schema:      json.RawMessage(`{"type":"object","properties":{"credential":{"type":"string","description":"The sign-in's name"}},"required":["credential"]}`),
}

// attempt is one call of browser_sign_in, which may outlast cards.
type attempt struct {
	call  guard.Call
	name  string
	steps int
	notes string // the gates' notes from earlier steps

	codeMayBeOld bool // the sign-in was used while the present code was valid
}

// signIn is browser_sign_in. The caller has the turn.
func (g *gate) signIn(ctx context.Context, call guard.Call) guard.Outcome {
	var args struct{ Credential string }
	if json.Unmarshal(call.Args, &args) != nil || args.Credential == "" {
		return guard.Failure(fmt.Errorf("give the name of a saved sign-in as \"credential\". %s", g.usableNames(ctx)))
	}
	saved, err := g.usable(ctx, args.Credential)
	if err != nil {
		return outcomeOf(err)
	}
	t := &attempt{call: call, name: saved.Name, codeMayBeOld: saved.UsedThisPeriod()}
	sight, err := g.firstSight(ctx, true)
	if err == nil && sight.Step == nil && !errors.Is(sight.Problem, signin.ErrCovered) && g.challenged() == nil && !sight.OffersSignOut() && sight.Entrance() != "" {
		if outcome := g.openEntrance(ctx, t, sight); outcome.Status != guard.Done && g.challenged() == nil {
			return outcome
		}
		sight, err = g.firstSight(ctx, false)
	}
	switch asked := g.challenged(); {
	case asked != nil && (asked.frame == asked.tab || sight.Step == nil):
		return g.answerChallenge(ctx, t, saved, asked)
	case err != nil:
		return g.failure(err)
	case sight.Step != nil:
		return g.advance(ctx, t, sight)
	case sight.OffersSignOut():
		return guard.Success("Nothing was filled in: this page offers to sign out, so someone is signed in already.")
	case errors.Is(sight.Problem, signin.ErrNoForm) && g.signedInAt(saved, sight.Views[0]):
		return guard.Success(fmt.Sprintf("Nothing was filled in: this page asks for no sign-in, and %q was used earlier.", t.name))
	case errors.Is(sight.Problem, signin.ErrCovered):
		return guard.Failure(sight.Problem)
	case errors.Is(sight.Problem, signin.ErrNoForm):
		return guard.Failure(fmt.Errorf("%w. Open the site's sign-in page, then call again", sight.Problem))
	}
	return guard.Refusal("%v. browser_sign_in sends only sign-ins. To send this form, fill it with {{%s.password}}, which asks a person.", sight.Problem, t.name)
}

// advance puts one step of a sign-in to the guard, and goes on to the next when it has been sent.
func (g *gate) advance(ctx context.Context, t *attempt, sight signin.Sight) guard.Outcome {
	step := sight.Step
	saved, err := g.usable(ctx, t.name)
	if step.Password != nil && step.Code != nil && !step.Code.Required && !saved.HasTOTP {
		step.Code = nil // it is for accounts that have one
	}
	if err == nil {
		err = t.obstacle(saved, step)
	}
	if err != nil {
		return outcomeOf(err)
	}
	origins, err := destinationsOf(step.View.Frame, g.pages, step.Last().Origin, step.Target())
	if err != nil {
		return outcomeOf(err)
	}
	unchanged := func(ctx context.Context) (signin.Sight, error) {
		now, err := g.look(ctx, t.steps > 0)
		if err == nil && (now.Step == nil || !now.Step.Fills(step.Last().Node) || now.Step.Target() != step.Target()) {
			err = errors.New("the sign-in form changed while the card waited")
		}
		now.Step = step
		return now, err
	}
	return g.withDestinations(ctx, use{
		call: t.call, saved: saved, origins: origins, page: step.View.URL, frame: step.View.Frame,
		recheck: func(ctx context.Context) (err error) { sight, err = unchanged(ctx); return err },
	}, func(ctx context.Context) guard.Outcome {
		next, outcome := g.sendStep(ctx, t, sight, origins)
		if next != nil {
			return g.advance(ctx, t, *next)
		}
		return outcome
	})
}

// obstacle says why belay cannot complete a step by itself.
func (t *attempt) obstacle(saved credentials.SignIn, step *signin.Step) error {
	switch {
	case t.steps >= maxSteps:
		return errors.New("the site keeps asking for more. " + takeOverAdvice)
	case step.Code != nil && (step.CodeIsSent || !saved.HasTOTP):
		return errors.New("the site asks for a code that belay cannot make. " + takeOverAdvice)
	case step.Missing != "":
		return fmt.Errorf("the field “%s” must be filled first; then call again. For a CAPTCHA: %s", step.Missing, takeOverAdvice)
	case step.Username != nil && saved.Username == "" && !step.Username.Filled:
		return fmt.Errorf("the form asks for a user name, and %q has none. Type it, then call again", saved.Name)
	}
	return nil
}

// refusal is an error for what is never allowed.
type refusal string

func (r refusal) Error() string { return string(r) }

func outcomeOf(err error) guard.Outcome {
	if never, ok := errors.AsType[refusal](err); ok {
		return guard.Refusal("%s.", never)
	}
	return guard.Failure(err)
}

// usable returns a sign-in whose secrets may be put into this browser now.
func (g *gate) usable(ctx context.Context, name string) (credentials.SignIn, error) {
	saved, err := g.saved(ctx, name)
	if err == nil && saved.Refused != nil {
		err = refusedBefore(saved)
	}
	if err == nil {
		err = g.unscripted()
	}
	return saved, err
}

func (g *gate) saved(ctx context.Context, name string) (credentials.SignIn, error) {
	if g.isScripted() {
		return credentials.SignIn{}, refusal("a script has this browser, and could read a saved sign-in. Use belay run --sign-in, which signs in first")
	}
	saved, err := g.vault().SignIn(ctx, name)
	if errors.Is(err, credentials.ErrNotFound) {
		err = fmt.Errorf("no sign-in is saved as %q. %s", plain.Cut(name, 80), g.usableNames(ctx))
	}
	return saved, err
}

// usableNames names the sign-ins for this run's sites. The agent has no business with the others.
func (g *gate) usableNames(ctx context.Context) string {
	const most = 20
	all, _ := g.vault().SignIns(ctx) // this only adds to an error
	var names []string
	for _, saved := range all {
		if len(names) < most && slices.ContainsFunc(saved.Origins(), g.listed) {
			names = append(names, saved.Name)
		}
	}
	if names == nil {
		return "None is saved for this run's sites; a person can add one in the inbox"
	}
	return "For this run's sites there are: " + strings.Join(names, ", ")
}

func (g *gate) vault() *credentials.Vault { return g.session.options.Vault }

func (g *gate) entry(entry audit.Entry) audit.Entry {
	entry.Room, entry.Run, entry.Connection = g.run.Room(), g.run.ID(), policy.BrowserConnection
	return entry
}

// audited stores a change to the vault together with its entry.
func (g *gate) audited(entry audit.Entry) credentials.Commit {
	return func(ctx context.Context, change func(*sql.Tx) error) error {
		return g.session.options.Log.Commit(ctx, change, g.entry(entry))
	}
}
