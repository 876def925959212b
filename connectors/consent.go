package connectors

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"belay/credentials"
)

// ConsentLife is how long a person has to give a consent.
const ConsentLife = 15 * time.Minute

// A consent that has begun is kept in the vault, so that any daemon can finish it. It stays apart
// from the tokens and app in use, which go on working if it is never given.
const (
	begun         = "consent_"
	begunState    = begun + "id" // not masked: it must show in the consent page's address
	begunActor    = begun + "actor_id"
	begunEnds     = begun + "ends_at"
	begunVerifier = begun + "verifier"
)

// ConsentError is why a consent came to nothing. The connection's history has it too.
type ConsentError struct{ error }

func (e ConsentError) Unwrap() error { return e.error }

var errStaleConsent = Invalid("this consent is not the latest one, has been used, or is over 15 minutes old: connect again")

func (r *Registry) byConsent(name string) (*entry, error) {
	found, err := r.entry(name)
	if err == nil && found.link.oauth == nil {
		return nil, Invalid("%s takes no consent: save its secrets instead", name)
	}
	return found, err
}

// BeginConsent returns the address of the service's consent page. It ends any earlier consent that was not finished.
func (r *Registry) BeginConsent(ctx context.Context, actor, name string) (string, error) {
	found, err := r.byConsent(name)
	if err != nil {
		return "", err
	}
	l, state, verifier := found.link, rand.Text(), oauth2.GenerateVerifier()
	waiting := secrets{begunState: credentials.NewSecret(state), begunActor: credentials.NewSecret(actor), begunVerifier: credentials.NewSecret(verifier)}
	setTime(waiting, begunEnds, time.Now().Add(ConsentLife))
	app, err := l.findApp(ctx, waiting)
	if err != nil {
		return "", err
	}
	err = l.ChangeSecrets(ctx, func(saved secrets) error {
		for _, secret := range found.setup.Secrets {
			if !secret.Issued && !secret.Optional && saved[secret.Name].IsZero() {
				return Invalid("save the %s of %s first", strings.ToLower(secret.Label), name)
			}
		}
		takeBegun(saved)
		maps.Copy(saved, waiting)
		return nil
	})
	if err != nil {
		return "", err
	}
	return l.consentPage(app, state, verifier), nil
}

// findApp returns the app for a new consent, and puts what it had to discover in waiting.
func (l Link) findApp(ctx context.Context, waiting secrets) (App, error) {
	if l.oauth.Discover == nil {
		return l.oauth.App, nil
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	app, secret, err := l.oauth.Discover(ctx, l, l.redirect())
	if err != nil {
		return App{}, err
	}
	data, err := json.Marshal(app)
	if waiting[begun+foundApp] = credentials.NewSecret(string(data)); !secret.IsZero() {
		waiting[begun+registeredSecret] = secret
	}
	return app, err
}

func (l Link) consentPage(app App, state, verifier string) string {
	var options []oauth2.AuthCodeOption
	for name := range l.oauth.ConsentParams {
		options = append(options, oauth2.SetAuthURLParam(name, l.oauth.ConsentParams.Get(name)))
	}
	if app.Resource != "" {
		options = append(options, oauth2.SetAuthURLParam("resource", app.Resource))
	}
	if !app.NoPKCE {
		options = append(options, oauth2.S256ChallengeOption(verifier))
	}
	page := oauth2.Config{ClientID: app.ClientID, Endpoint: oauth2.Endpoint{AuthURL: app.ConsentURL}, RedirectURL: l.redirect(), Scopes: app.Scopes}
	return page.AuthCodeURL(state, options...)
}

// takeBegun moves the consent that has begun out of saved.
func takeBegun(saved secrets) secrets {
	taken := secrets{}
	for name, value := range saved {
		if strings.HasPrefix(name, begun) {
			taken[name] = value
			delete(saved, name)
		}
	}
	return taken
}

func awaits(saved secrets, state string) bool {
	return time.Now().Before(timeIn(saved, begunEnds)) && subtle.ConstantTimeCompare([]byte(state), []byte(saved[begunState].Reveal())) == 1
}

// FinishConsent takes the address that the service sent the person to, which is good once.
func (r *Registry) FinishConsent(ctx context.Context, name, address string) error {
	found, err := r.byConsent(name)
	if err != nil {
		return err
	}
	l := found.link
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !parsed.Query().Has("state") {
		return Invalid("give the whole address that %s sent you to, with its code and state", l.oauth.Service)
	}
	query := parsed.Query()
	if saved, _ := l.Secrets(ctx); !awaits(saved, query.Get("state")) { // anyone can get this far, so without the lock
		return errStaleConsent
	}
	var waiting, granted secrets
	err = l.ChangeSecrets(ctx, func(saved secrets) error {
		if !awaits(saved, query.Get("state")) {
			return errStaleConsent
		}
		waiting, granted = takeBegun(saved), maps.Clone(saved)
		return nil
	})
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx) // the state is spent, so a person who closes the page must not lose the consent
	actor := waiting[begunActor].Reveal()
	if err = l.redeem(ctx, waiting, granted, query); err == nil {
		err = found.adoptGrant(ctx, actor, granted)
	}
	if err != nil {
		cause := l.Vault.Redact(causeOf(err))
		return cmp.Or[error](l.Record(ctx, Failed, actor, cause), ConsentError{Invalid("%s: connect again", cause)})
	}
	return nil
}

// redeem trades the code that a consent came back with for tokens, which it puts in granted.
func (l Link) redeem(ctx context.Context, waiting, granted secrets, query url.Values) error {
	forgetTokens(granted)
	for _, name := range []string{foundApp, registeredSecret} {
		if delete(granted, name); !waiting[begun+name].IsZero() {
			granted[name] = waiting[begun+name]
		}
	}
	app, _ := l.appIn(granted)
	switch issuer := query.Get("iss"); {
	case query.Has("error"):
		return fmt.Errorf("consent was not given at %s (%.300s)", l.oauth.Service, cmp.Or(query.Get("error_description"), query.Get("error")))
	case app.For != l.oauth.App.For:
		return errors.New("the connection's settings changed during the consent")
	case app.Issuer != "" && issuer != app.Issuer && (issuer != "" || app.NamesItself):
		return fmt.Errorf("the answer did not come from %s, where the consent was asked for", app.Issuer)
	case query.Get("code") == "":
		return errors.New("the address lacks its code")
	}
	for parameter, name := range l.oauth.Returned {
		if query.Get(parameter) == "" {
			return fmt.Errorf("the address lacks its %s", parameter)
		}
		granted[name] = credentials.NewSecret(query.Get(parameter))
	}
	grant := url.Values{"grant_type": {"authorization_code"}, "code": {query.Get("code")}, "redirect_uri": {l.redirect()}}
	if !app.NoPKCE {
		grant.Set("code_verifier", waiting[begunVerifier].Reveal())
	}
	setTime(granted, ConsentedAt, time.Now())
	err := l.obtain(ctx, granted, grant)
	if errors.Is(err, errDeadGrant) {
		return fmt.Errorf("%s did not accept the code, which is good once and briefly", l.oauth.Service)
	}
	return err
}

// adoptGrant saves a consent's tokens unless the service refuses them, as it does those of another
// mailbox. They are kept if it cannot be reached, since a new consent may have ended the old one.
func (e *entry) adoptGrant(ctx context.Context, actor string, granted secrets) error {
	if !e.complete(granted) {
		return fmt.Errorf("%s gave no refresh token, so belay could not stay connected", e.link.oauth.Service)
	}
	granted, failure := e.try(ctx, granted)
	if errors.Is(failure, ErrNotConnected) {
		return failure
	}
	err := e.link.ChangeSecrets(ctx, func(saved secrets) error {
		clear(saved)
		maps.Copy(saved, granted)
		return nil
	})
	if err != nil {
		return err
	}
	return e.recordSaved(ctx, actor, "gave consent at "+e.link.oauth.Service, failure)
}
