package connectors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"belay/credentials"
	"belay/credentials/redact"
)

type secrets = map[string]credentials.Secret

// trial stands in for the vault while secrets that are not saved yet are tried.
type trial struct {
	mu      sync.Mutex
	secrets secrets
}

func (t *trial) read() secrets {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.secrets)
}

// try checks secrets on a connector of their own, and returns them as it left them.
func (e *entry) try(ctx context.Context, candidate secrets) (secrets, error) {
	link := e.link
	link.trial = &trial{secrets: maps.Clone(candidate)}
	connector, err := e.setup.Open(link)
	if err != nil {
		return candidate, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	err = errors.Join(connector.Check(ctx), connector.Close())
	left := link.trial.read()
	return left, e.link.masked(err, candidate, left)
}

// masked hides secrets that the vault does not know yet from an error that may quote them.
func (l Link) masked(err error, unsaved ...secrets) error {
	if err == nil {
		return nil
	}
	text := causeOf(err)
	for _, values := range unsaved {
		for name, value := range values {
			if !credentials.IsLabel(name) && !value.IsZero() {
				text = strings.ReplaceAll(text, value.Reveal(), redact.Mask)
			}
		}
	}
	if errors.Is(err, ErrNotConnected) {
		return l.NotConnected(text)
	}
	return errors.New(text)
}

// complete reports whether the connection has all that it needs to reach its service.
func (e *entry) complete(saved secrets) bool {
	lacks := slices.ContainsFunc(e.setup.Secrets, func(s Secret) bool { return !s.Optional && saved[s.Name].IsZero() })
	return !lacks && (e.link.oauth == nil || e.link.granted(saved))
}

// SetSecrets saves some or all of a connection's secrets for a person, and keeps the others. It
// tries them first. Those that the service refuses are never saved, and those that it could not be
// asked about are saved only if they replace none.
func (r *Registry) SetSecrets(ctx context.Context, actor, name string, values map[string]credentials.Secret) error {
	found, err := r.entry(name)
	if err != nil {
		return err
	}
	if err := cmp.Or(found.checkSecrets(values), found.link.install(ctx, found.kind.Title)); err != nil {
		return err
	}
	names := strings.Join(slices.Sorted(maps.Keys(values)), ", ")
	var failure error
	var complete, replaces bool
	err = found.link.ChangeSecrets(ctx, func(saved secrets) error {
		for key := range values {
			replaces = replaces || !saved[key].IsZero()
		}
		maps.Copy(saved, values)
		if found.link.oauth != nil {
			failure = found.link.tryApp(ctx, saved, values)
		} else if found.complete(saved) {
			_, failure = found.try(ctx, saved)
		}
		if complete = found.complete(saved); errors.Is(failure, ErrNotConnected) || failure != nil && replaces {
			return errNotSaved
		}
		return nil
	})
	switch {
	case errors.Is(err, errNotSaved):
		return found.recordRefused(ctx, actor, names, failure, replaces)
	case err != nil:
		return err
	case !complete:
		return found.link.Record(ctx, Updated, actor, "saved "+names)
	case found.link.oauth != nil && failure == nil:
		failure = r.Check(ctx, name) // only now, as the trial has replaced the refresh token
	}
	return found.recordSaved(ctx, actor, "saved "+names, failure)
}

var errNotSaved = errors.New("not saved")

// madeUpToken lets a client secret be tried before any consent: a service judges the app before the token.
const madeUpToken = "none"

// tryApp tries a client secret or refresh token that a person gave, and leaves new tokens in saved.
func (l Link) tryApp(ctx context.Context, saved, given secrets) error {
	app, _ := l.appIn(saved)
	switch {
	case app.TokenURL == "" || saved[RefreshToken].IsZero() && given[ClientSecret].IsZero():
		return nil
	case !given[RefreshToken].IsZero():
		forgetTokens(saved)
		maps.Copy(saved, given)
	}
	tried := saved
	if saved[RefreshToken].IsZero() {
		tried = maps.Clone(saved)
		tried[RefreshToken] = credentials.NewSecret(madeUpToken)
	}
	err := l.refresh(ctx, tried)
	switch {
	case !errors.Is(err, errDeadGrant):
		return l.masked(err, given)
	case !given[RefreshToken].IsZero():
		return l.NotConnected(l.oauth.Service + " does not accept the refresh token")
	}
	return nil
}

func (e *entry) recordSaved(ctx context.Context, actor, detail string, failure error) error {
	event := Connected
	if failure != nil {
		event = Updated
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(e.link.storeResult(ctx, failure, 0), e.link.Record(ctx, event, actor, detail))
}

func (e *entry) recordRefused(ctx context.Context, actor, names string, failure error, replaces bool) error {
	cause := e.link.Vault.Redact(causeOf(failure))
	if err := e.link.Record(ctx, Tried, actor, fmt.Sprintf("the new %s was not saved: %s", names, cause)); err != nil {
		return err
	}
	if replaces {
		return Invalid("not saved, and the earlier one is kept: %s", cause)
	}
	return Invalid("not saved: %s", cause)
}

func (e *entry) checkSecrets(values secrets) error {
	var known []string
	for _, secret := range e.setup.Secrets {
		known = append(known, secret.Name)
	}
	if len(values) == 0 {
		return Invalid("give at least one secret of %s%s", e.link.Name, choices("", known))
	}
	for key, value := range values {
		if !slices.Contains(known, key) {
			return Invalid("%s has no secret %.40q%s", e.link.Name, key, choices(key, known))
		}
		if strings.TrimSpace(value.Reveal()) == "" {
			return Invalid("%s is empty: give its value, or leave it out to keep the saved one", key)
		}
	}
	return nil
}
