package signin

import (
	"context"
	"fmt"

	"belay/audit"
	"belay/browser/secrets"
	"belay/credentials"
)

// markRefused keeps every run from trying a sign-in again, and says so. password and code say what was sent.
func (s *Signer) markRefused(ctx context.Context, saved credentials.SignIn, origin string, password, code bool) string {
	refusal := credentials.Refusal{Origin: origin}
	if code && password {
		refusal.Part = "password or code"
	} else if code {
		refusal.Part = "code"
	}
	entry := audit.Entry{Event: "credential.refused", Subject: saved.Name, Account: origin, Reason: "the " + refusal.What()}
	verdict := fmt.Sprintf("%s refused the sign-in %q: it did not take the %s", origin, saved.Name, refusal.What())
	if err := s.watch.Vault.Refuse(context.WithoutCancel(ctx), s.watch.Audited(entry), saved, refusal); err != nil {
		return fmt.Sprintf("%s, which could not be recorded: %v", verdict, err)
	}
	return verdict + ". belay will not try it again until a person changes it or allows another try, so that the account is not locked."
}

// typedTry is a filled password that was sent outside browser_sign_in.
type typedTry struct {
	saved  credentials.SignIn
	origin string
}

func (s *Signer) takeTypedTry() *typedTry {
	s.mu.Lock()
	defer s.mu.Unlock()
	try := s.typed
	s.typed = nil
	return try
}

// AfterInput is called when an input's page has settled, before its reply is made. It sees whether the site
// refused a password that was typed as a placeholder. The form may be for anything, so only plain words count.
func (s *Signer) AfterInput(ctx context.Context) {
	try := s.takeTypedTry()
	if try == nil || s.watch.Pages.Dialog() != nil {
		return
	}
	typed := s.watch.LastTyped()
	if now, err := s.watch.Look(ctx, true); err == nil && now.SaysWrong(typed.Before) {
		s.gate.Note(s.markRefused(ctx, try.saved, try.origin, typed.Part != secrets.Code, typed.Part == secrets.Code))
	}
}
