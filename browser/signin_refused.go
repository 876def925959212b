package browser

import (
	"context"
	"fmt"

	"belay/audit"
	"belay/credentials"
	"belay/guard"
)

func refusedBefore(saved credentials.SignIn) error {
	return refusal(fmt.Sprintf("%s turned down the sign-in %q, so belay does not try it again: that could lock the account. "+
		"A person can change it or allow another try in the inbox, under Sign-ins", saved.Refused.Origin, saved.Name))
}

// markRefused keeps every run from trying a password again, and says so.
func (g *gate) markRefused(ctx context.Context, saved credentials.SignIn, origin string) string {
	entry := audit.Entry{Event: "credential.refused", Subject: saved.Name, Account: origin}
	verdict := fmt.Sprintf("%s refused the sign-in %q", origin, saved.Name)
	if err := g.vault().Refuse(context.WithoutCancel(ctx), g.audited(entry), saved, origin); err != nil {
		return fmt.Sprintf("%s, which could not be recorded: %v", verdict, err)
	}
	return verdict + ". belay will not try it again until a person changes it or allows another try, so that the account is not locked."
}

func (g *gate) turnedDown(ctx context.Context, t *attempt, saved credentials.SignIn, origin string) guard.Outcome {
	return g.report(ctx, t, guard.Failed, g.markRefused(ctx, saved, origin))
}

// noteTry is told of each request that leaves, to find those that send a password typed as a placeholder.
func (g *gate) noteTry(r *request) {
	if r.ruling.tries == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.act != nil && g.signIns.submission == nil {
		g.act.tried = r
	}
}

// checkTry sees whether the site refused such a password. The form may be for anything, so only plain words count.
func (g *gate) checkTry(ctx context.Context, a *act) {
	if a.tried == nil || g.pages.Dialog() != nil {
		return
	}
	if now, err := g.look(ctx, true); err == nil && now.SaysWrong(g.signIns.typedIn) {
		g.notes.add(g.markRefused(ctx, *a.tried.ruling.tries, a.tried.address.Origin()))
	}
}
