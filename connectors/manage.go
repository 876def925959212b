package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"belay/credentials"
	"belay/guard/policy"
)

const checkTimeout = 20 * time.Second

// The states of a connection, as far as belay can tell without contacting its service.
const (
	StateReady        = "ready" // it takes no secrets
	StateConnected    = "connected"
	StateNotConnected = "not connected"
	StateRevoked      = "revoked"
)

// Status is what people are shown about a connection. It holds no secret.
type Status struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Title    string `json:"title"`
	State    string `json:"state"`
	Simulate bool   `json:"simulate"`
	// Redirect is set if a person connects it by consent at its service, which then sends them there.
	Redirect string        `json:"redirect_url,omitempty"`
	Secrets  []SavedSecret `json:"secrets"`
	History  []Event       `json:"history"` // newest first
}

// SavedSecret says whether one of a connection's secrets is there.
type SavedSecret struct {
	Secret
	Saved bool `json:"saved"`
}

// InputError is a fault in what a person gave, as opposed to one of belay or of the service.
type InputError struct{ error }

// Invalid returns an InputError.
func Invalid(format string, args ...any) error { return InputError{fmt.Errorf(format, args...)} }

// List returns the status of every connection, by name. It contacts no service.
func (r *Registry) List(ctx context.Context) ([]Status, error) {
	r.mu.Lock()
	err := r.follow()
	names := slices.Sorted(maps.Keys(r.entries))
	r.mu.Unlock()
	if err != nil {
		return nil, err
	}
	all := make([]Status, len(names))
	for i, name := range names {
		if all[i], err = r.Status(ctx, name); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Status returns one connection's status. It contacts no service.
func (r *Registry) Status(ctx context.Context, name string) (Status, error) {
	found, connector, err := r.open(name)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Name: name, Type: found.kind.Name, Title: found.kind.Title, State: StateNotConnected,
		Simulate: found.link.Is(policy.SwitchSimulate, ""),
	}
	if authorizer, ok := connector.(Authorizer); ok {
		status.Redirect = authorizer.Redirect()
	}
	if err := found.link.install(ctx, found.kind.Title); err != nil {
		return Status{}, err
	}
	if status.History, err = found.link.history(ctx); err != nil {
		return Status{}, err
	}
	if status.Secrets, err = found.savedSecrets(ctx); err != nil {
		return Status{}, err
	}
	switch {
	case len(status.Secrets) == 0:
		status.State = StateReady
	case !slices.ContainsFunc(status.Secrets, func(s SavedSecret) bool { return !s.Saved }):
		status.State = StateConnected
	case status.History[0].Event == Revoked:
		status.State = StateRevoked
	}
	return status, nil
}

func (e *entry) savedSecrets(ctx context.Context) ([]SavedSecret, error) {
	secrets, err := e.link.Secrets(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]SavedSecret, len(e.setup.Secrets))
	for i, secret := range e.setup.Secrets {
		_, saved := secrets[secret.Name]
		all[i] = SavedSecret{secret, saved}
	}
	return all, nil
}

// Check tries a connection against its service.
func (r *Registry) Check(ctx context.Context, name string) error {
	connector, err := r.Connector(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	return connector.Check(ctx)
}

// SetSecrets saves some or all of a connection's secrets for a person, and keeps the others.
func (r *Registry) SetSecrets(ctx context.Context, actor, name string, values map[string]credentials.Secret) error {
	found, err := r.entry(name)
	if err != nil {
		return err
	}
	if err := found.checkSecrets(values); err != nil {
		return err
	}
	before, err := r.Status(ctx, name)
	if err != nil {
		return err
	}
	event := Connected
	if slices.ContainsFunc(before.Secrets, func(s SavedSecret) bool { _, given := values[s.Name]; return !s.Saved && !given }) {
		event = Updated
	}
	if err := found.link.Record(ctx, event, actor, "saved "+strings.Join(slices.Sorted(maps.Keys(values)), ", ")); err != nil {
		return err
	}
	return found.link.ChangeSecrets(ctx, func(secrets map[string]credentials.Secret) error {
		// What the connector derived from the old secrets, such as an access token, goes with them.
		maps.DeleteFunc(secrets, func(key string, _ credentials.Secret) bool { return !slices.Contains(found.secretNames(), key) })
		maps.Copy(secrets, values)
		return nil
	})
}

func (e *entry) secretNames() []string {
	names := make([]string, len(e.setup.Secrets))
	for i, secret := range e.setup.Secrets {
		names[i] = secret.Name
	}
	return names
}

func (e *entry) checkSecrets(values map[string]credentials.Secret) error {
	known := e.secretNames()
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

// ErrNotRevoked means that a connection is still connected because its service did not take back
// belay's access.
var ErrNotRevoked = errors.New("the service did not revoke belay's access, so its secrets were kept")

// Disconnect revokes belay's access at the service, where the service can, and deletes the
// connection's secrets. With force it deletes them even if revoking fails.
func (r *Registry) Disconnect(ctx context.Context, actor, name string, force bool) error {
	found, connector, err := r.open(name)
	if err != nil {
		return err
	}
	if len(found.setup.Secrets) == 0 {
		return Invalid("%s has no secrets to delete: remove it from belay.yaml to switch it off", name)
	}
	if err := found.link.install(ctx, found.kind.Title); err != nil {
		return err
	}
	err = found.link.ChangeSecrets(ctx, func(secrets map[string]credentials.Secret) error {
		detail, err := revoke(ctx, found.link, connector, actor, force)
		if err != nil {
			return err
		}
		clear(secrets)
		return found.link.Record(ctx, Disconnected, actor, detail)
	})
	if err != nil {
		return err
	}
	r.reopen(name)
	if found.link.WithdrawCards == nil {
		return nil
	}
	return found.link.WithdrawCards(ctx, name, actor+" disconnected "+name, func(json.RawMessage) bool { return true })
}

func revoke(ctx context.Context, link Link, connector Connector, actor string, force bool) (detail string, err error) {
	revoker, ok := connector.(Revoker)
	if !ok {
		return "", nil
	}
	revoked, err := revoker.Revoke(ctx)
	switch {
	case err != nil && force:
		return "its access could not be revoked at the service", nil
	case err != nil:
		return "", fmt.Errorf("%w: %w", ErrNotRevoked, err)
	case revoked:
		return "", link.Record(ctx, Revoked, actor, "at the service")
	}
	return "", nil
}
