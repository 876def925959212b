package secrets

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/allowlist"
	"belay/audit"
	"belay/browser/signin/forms"
	"belay/credentials"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/plain"
)

// refusal is an error for what is never allowed.
type refusal string

func (r refusal) Error() string { return string(r) }

// Outcome words an error of this package for the agent.
func Outcome(err error) guard.Outcome {
	if never, ok := errors.AsType[refusal](err); ok {
		return guard.Refusal("%s.", never)
	}
	return guard.Failure(err)
}

// Usable returns a sign-in whose secrets may be put into this browser now.
func (w *Watch) Usable(ctx context.Context, name string) (credentials.SignIn, error) {
	saved, err := w.saved(ctx, name)
	if err == nil && saved.Refused != nil {
		err = refusedBefore(saved)
	}
	if err == nil {
		err = w.CheckUnscripted()
	}
	return saved, err
}

func (w *Watch) saved(ctx context.Context, name string) (credentials.SignIn, error) {
	if w.HandedOver() {
		return credentials.SignIn{}, refusal("a script has this browser, and could read a saved sign-in. Use belay run --sign-in, which signs in first")
	}
	saved, err := w.Vault.SignIn(ctx, name)
	if errors.Is(err, credentials.ErrNotFound) {
		err = fmt.Errorf("no sign-in is saved as %q. %s", plain.Cut(name, 80), w.usableNames(ctx))
	}
	return saved, err
}

func refusedBefore(saved credentials.SignIn) error {
	return refusal(fmt.Sprintf("%s turned down the %s of the sign-in %q, so belay does not try it again: that could lock the account. "+
		"A person can change it or allow another try in the inbox, under Sign-ins", saved.Refused.Origin, saved.Refused.What(), saved.Name))
}

// ForSites lists the sign-ins that have a destination among the run's sites. The agent has no business with the others.
func (w *Watch) ForSites(ctx context.Context) ([]credentials.SignIn, error) {
	all, err := w.Vault.SignIns(ctx)
	return slices.DeleteFunc(all, func(saved credentials.SignIn) bool { return !slices.ContainsFunc(saved.Origins(), w.Listed) }), err
}

// NoneSaved tells the agent that ForSites is empty.
const NoneSaved = "No sign-in is saved for this run's sites; a person can add one in the inbox"

func (w *Watch) usableNames(ctx context.Context) string {
	const most = 20
	all, _ := w.ForSites(ctx) // this only adds to an error
	var names []string
	for _, saved := range all[:min(len(all), most)] {
		names = append(names, saved.Name)
	}
	if names == nil {
		return NoneSaved
	}
	return "For this run's sites there are: " + strings.Join(names, ", ")
}

// Listed reports whether an address is on the run's list of sites.
func (w *Watch) Listed(address string) bool {
	parsed, err := allowlist.ParseURL(address)
	return err == nil && w.Run.Sites().Match(parsed).Allowed
}

// Audited stores an entry of this run, together with a change to the vault if there is one.
func (w *Watch) Audited(entry audit.Entry) credentials.Commit {
	entry.Room, entry.Run, entry.Connection = w.Run.Room(), w.Run.ID(), policy.BrowserConnection
	return func(ctx context.Context, change func(*sql.Tx) error) error { return w.Log.Commit(ctx, change, entry) }
}

// recordUse is the last check before a secret leaves the vault, and puts the use on record first.
func (w *Watch) recordUse(ctx context.Context, saved credentials.SignIn, what string, origins ...string) error {
	if unknown := unknownTo(saved, origins); len(unknown) > 0 {
		return refusal(fmt.Sprintf("%s is not a destination of %q. Call again to ask for it", unknown[0], saved.Name))
	}
	for _, origin := range origins {
		entry := audit.Entry{Event: "credential.used", Subject: saved.Name, Account: origin, Reason: what}
		if err := w.Vault.Used(ctx, w.Audited(entry), saved.Name, origin); err != nil {
			return err
		}
		w.mu.Lock()
		w.recorded[[2]string{saved.Name, origin}] = true
		w.mu.Unlock()
	}
	return nil
}

// Target is a field, and the origins that its value goes to.
type Target struct {
	Frame   string
	Field   forms.Field
	Origins []string
}

// Fill puts one part of a sign-in into a field.
func (w *Watch) Fill(ctx context.Context, saved credentials.SignIn, part Part, to Target) error {
	switch part {
	case Username:
		return w.script.Fill(ctx, to.Frame, to.Field, saved.Username, false)
	case Code:
		code, err := freshCode(ctx, saved)
		if err != nil {
			return err
		}
		return w.FillCode(ctx, saved, code, to)
	}
	if err := w.recordUse(ctx, saved, string(Password), to.Origins...); err != nil {
		return err
	}
	w.Expect(saved)
	w.markFilled(to.Frame, saved.Name)
	return w.script.Fill(ctx, to.Frame, to.Field, saved.Password.Reveal(), true)
}

// FillCode puts a sign-in's one-time code into a field.
func (w *Watch) FillCode(ctx context.Context, saved credentials.SignIn, code credentials.Secret, to Target) error {
	if err := w.recordUse(ctx, saved, "one-time code", to.Origins...); err != nil {
		return err
	}
	w.expectCode(saved.Name, code)
	w.markFilled(to.Frame, saved.Name)
	return w.script.Fill(ctx, to.Frame, to.Field, code.Reveal(), true)
}

// freshCode returns a code that will still be valid when it arrives.
func freshCode(ctx context.Context, saved credentials.SignIn) (credentials.Secret, error) {
	const travelTime = 2 * time.Second
	code, until, err := saved.Code(time.Now())
	if err != nil || time.Until(until) >= travelTime {
		return code, err
	}
	select {
	case <-time.After(time.Until(until)):
		code, _, err = saved.Code(until)
		return code, err
	case <-ctx.Done():
		return code, context.Cause(ctx)
	}
}

// Authenticate records that a sign-in is about to answer an origin's HTTP challenge, and watches for its password.
func (w *Watch) Authenticate(ctx context.Context, saved credentials.SignIn, origin string) error {
	if err := w.recordUse(ctx, saved, "HTTP authentication", origin); err != nil {
		return err
	}
	w.Expect(saved)
	return nil
}

// Repeats notes the sign-in that Chromium now adds to an origin's requests by itself, or with no name that it adds none.
func (w *Watch) Repeats(origin, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.repeated[origin] = name
}
