package signin

import (
	"context"
	"fmt"

	"belay/audit"
	"belay/credentials"
)

// markRefused keeps every run from trying a password again, and says so.
func (s *Signer) markRefused(ctx context.Context, saved credentials.SignIn, origin string) string {
	entry := audit.Entry{Event: "credential.refused", Subject: saved.Name, Account: origin}
	verdict := fmt.Sprintf("%s refused the sign-in %q", origin, saved.Name)
	if err := s.watch.Vault.Refuse(context.WithoutCancel(ctx), s.watch.Audited(entry), saved, origin); err != nil {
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
	if now, err := s.watch.Look(ctx, true); err == nil && now.SaysWrong(s.watch.BeforeTyping()) {
		s.gate.Note(s.markRefused(ctx, try.saved, try.origin))
	}
}
