package connectors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay/guard/policy"
)

const checkTimeout = 20 * time.Second

// endingNotice is how long before a consent ends that people are warned.
const endingNotice = 30 * 24 * time.Hour

// The states of a connection.
const (
	StateReady        = "ready"         // it takes no secrets
	StateNotConnected = "not connected" // a secret or a consent is missing
	StateUntried      = "untried"       // its service has not been asked under these settings
	StateConnected    = "connected"     // its service accepted it at the latest contact
	StateFailing      = "failing"       // the latest contact failed
	StateRevoked      = "revoked"       // its service has ended the consent
)

// Status is what people are shown about a connection. It holds no secret.
type Status struct {
	Name     string   `json:"name"`
	Type     string   `json:"type"`
	Title    string   `json:"title"`
	State    string   `json:"state"`
	Contact  *Contact `json:"last_contact,omitempty"` // that the state rests on
	Simulate bool     `json:"simulate"`
	// Redirect is set if a person connects it by consent at Service, which then sends them there.
	Redirect   string        `json:"redirect_url,omitempty"`
	Service    string        `json:"service,omitempty"`
	Registers  bool          `json:"registers,omitempty"`   // belay tells the service of Redirect by itself
	Ends       time.Time     `json:"consent_ends,omitzero"` // if the service has said
	Secrets    []SavedSecret `json:"secrets"`
	HasSecrets bool          `json:"has_secrets"` // that disconnecting would delete
	History    []Event       `json:"history"`     // newest first
}

// EndsSoon reports whether a person should give consent again now.
func (s Status) EndsSoon() bool { return !s.Ends.IsZero() && time.Until(s.Ends) < endingNotice }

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
	found, err := r.entry(name)
	if err != nil {
		return Status{}, err
	}
	l := found.link
	status := Status{Name: name, Type: found.kind.Name, Title: found.kind.Title, Simulate: l.Is(policy.SwitchSimulate, ""), Secrets: []SavedSecret{}}
	if err := l.install(ctx, found.kind.Title); err != nil {
		return Status{}, err
	}
	if status.History, err = l.history(ctx); err != nil {
		return Status{}, err
	}
	saved, err := l.Secrets(ctx)
	if err != nil {
		return Status{}, err
	}
	for _, secret := range found.setup.Secrets {
		status.Secrets = append(status.Secrets, SavedSecret{secret, !saved[secret.Name].IsZero()})
	}
	if l.oauth != nil {
		status.Service, status.Redirect, status.Ends = l.oauth.Service, l.redirect(), timeIn(saved, consentEnds)
		status.Registers = l.oauth.App.ClientID == ""
	}
	takeBegun(saved)
	status.HasSecrets = len(saved) > 0 && (len(status.Secrets) > 0 || l.oauth != nil)
	last, err := l.lastContact(ctx)
	status.State, status.Contact = found.state(saved, last)
	return status, err
}

// state also returns the contact that it rests on, if any.
func (e *entry) state(saved secrets, last Contact) (string, *Contact) {
	tried := last.settings == e.link.settings && (last.state == StateConnected || last.state == StateFailing)
	switch complete, open := e.complete(saved), len(e.setup.Secrets) == 0 && e.link.oauth == nil; {
	case !complete && last.state == StateRevoked:
		return StateRevoked, &last
	case !complete:
		return StateNotConnected, nil
	case open && !tried:
		return StateReady, nil
	case !tried:
		return StateUntried, nil
	case open && last.state == StateConnected:
		return StateReady, &last
	}
	return last.state, &last
}

// Check tries a connection against its service, and makes the result its state.
func (r *Registry) Check(ctx context.Context, name string) error {
	found, connector, err := r.open(name)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	failure := connector.Check(ctx)
	return errors.Join(failure, found.link.storeResult(ctx, failure, 0))
}
