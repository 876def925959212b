package signin

import (
	"context"
	"fmt"
	"net/http"

	"belay/guard"
)

// maxHelps is how often one sign-in may need a person, as for a CAPTCHA and then a code.
const maxHelps = 3

const askedCaptcha = "the site asks for a CAPTCHA"

// needPerson stops a sign-in at a problem. A job waits for a person to take over, and then goes on.
// Any other agent is told how to reach one, after advice on what it could try itself.
func (s *Signer) needPerson(ctx context.Context, t *attempt, problem, advice string) guard.Outcome {
	problem = fmt.Sprintf("the sign-in %q stopped: %s", t.name, problem)
	if t.helps++; t.helps <= maxHelps && ctx.Err() == nil {
		then := func(ctx context.Context, person string) (outcome guard.Outcome) {
			if err := s.gate.BetweenCalls(ctx, func() error { outcome = s.afterHelp(ctx, t, person); return nil }); err != nil {
				return guard.Failure(err)
			}
			return outcome
		}
		if outcome, asked := s.watch.Run.AskForHelp(ctx, problem, then); asked {
			return outcome
		}
	}
	if advice != "" {
		problem += ". " + advice
	}
	return s.report(ctx, t, guard.Failed, problem+". A person can take over this page from the run's page in the inbox; ask_person reaches them.")
}

// afterHelp goes on from where a person left the page.
func (s *Signer) afterHelp(ctx context.Context, t *attempt, person string) guard.Outcome {
	defer set(s, &s.attempt, t)()
	t.steps = 0
	switch tab, err := s.firstLook(ctx, false); {
	case err != nil:
		return s.watch.Gate.Failure(err)
	case tab.Step != nil:
		return s.advance(ctx, t, tab)
	case tab.IsCaptcha() || tab.WantsSecondFactor() || tab.AsksForCode():
		return s.needPerson(ctx, t, "the page was handed back, and the site still asks who is there", "")
	case tab.Views[0].Status >= http.StatusBadRequest:
		return s.report(ctx, t, guard.Failed, fmt.Sprintf("%s handed the page back, and it has status %d.", person, tab.Views[0].Status))
	}
	return s.report(ctx, t, guard.Done, person+" took over the page, and it no longer asks for a sign-in.")
}
