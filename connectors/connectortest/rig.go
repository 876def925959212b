// Package connectortest is the one suite that every connector passes, and a rig for a connector's
// own tests. Only tests import it.
package connectortest

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"belay/audit"
	"belay/connectors"
	"belay/credentials"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/ident"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

// Name is the name of a rig's connection.
const Name = "test"

// Rig is one connection on a real database, vault and audit log.
type Rig struct {
	Env       connectors.Env
	Registry  *connectors.Registry
	Workspace string
	// Settled holds what the connector last said of each card whose outcome was unknown.
	Settled sync.Map

	t      testing.TB
	kind   connectors.Type
	config *atomic.Pointer[config.Config]
	guard  atomic.Pointer[guard.Guard] // nil until Guard is called
}

// NewRig sets up a connection whose entry in belay.yaml is settings, written on one line.
func NewRig(t testing.TB, kind connectors.Type, settings string) *Rig {
	t.Helper()
	return NewRigOn(t, storetest.Open(t), kind, settings)
}

// NewRigOn is NewRig on a given database.
func NewRigOn(t testing.TB, db *store.DB, kind connectors.Type, settings string) *Rig {
	t.Helper()
	r := &Rig{t: t, kind: kind, Workspace: t.TempDir(), config: new(atomic.Pointer[config.Config])}
	r.Configure(settings)
	dir := home.Dir(t.TempDir())
	vault, err := credentials.Open(t.Context(), db, dir)
	r.must(err)
	key, err := vault.Key(t.Context(), "audit")
	r.must(err)
	log, err := audit.Open(t.Context(), db, key, audit.Options{Redact: vault.Redact})
	r.must(err)
	t.Cleanup(func() { log.Close() }) //nolint:errcheck // the test is over
	r.Env = connectors.Env{DB: db, Log: log, Vault: vault, Config: r.config.Load, Home: dir, OwnPorts: func() []int { return nil }}
	r.start()
	return r
}

func (r *Rig) start() {
	r.Env.Settle = func(_ context.Context, card string, outcome guard.Outcome) error {
		r.Settled.Store(card, outcome)
		return nil
	}
	r.Env.Redefined = func(ctx context.Context, tools ...guard.Tool) {
		if g := r.guard.Load(); g != nil {
			g.Redefined(ctx, tools...)
		}
	}
	r.Env.WithdrawCards = func(ctx context.Context, connection, why string, concerned func(json.RawMessage) bool) error {
		if g := r.guard.Load(); g != nil {
			return g.WithdrawCards(ctx, connection, why, concerned)
		}
		return nil
	}
	r.Env.Switched = func(s policy.Switch) (bool, bool) { return guard.NewDry(r.Env.Config(), policy.Stored{}).Switched(s) }
	r.Registry = connectors.NewRegistry(r.Env, r.kind)
	r.t.Cleanup(r.Registry.Close)
}

// Another is a second daemon on the same home, or the first one after a restart.
func (r *Rig) Another() *Rig {
	r.t.Helper()
	other := &Rig{t: r.t, kind: r.kind, config: r.config, Env: r.Env, Workspace: r.Workspace}
	var err error
	other.Env.Vault, err = credentials.Open(r.t.Context(), r.Env.DB, r.Env.Home)
	r.must(err)
	other.start()
	return other
}

func (r *Rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// Configure changes the connection's entry, as an edit of belay.yaml would.
func (r *Rig) Configure(settings string) {
	r.t.Helper()
	text := fmt.Sprintf("workspace: %q\nconnections:\n  %s: %s\n", r.Workspace, Name, settings)
	cfg, err := config.Parse([]byte(text), connectors.CheckConfig(r.kind))
	r.must(err)
	r.config.Store(cfg)
}

// Connect saves the connection's secrets as a person does.
func (r *Rig) Connect(values map[string]string) {
	r.t.Helper()
	r.must(r.TryToConnect(values))
}

// TryToConnect is Connect for secrets that may be refused.
func (r *Rig) TryToConnect(values map[string]string) error {
	return r.Registry.SetSecrets(r.t.Context(), "owner", Name, asSecrets(values))
}

// Store puts secrets in the vault untried, as if the service had changed since they were saved.
func (r *Rig) Store(values map[string]string) {
	r.t.Helper()
	r.must(connectors.Link{Env: r.Env, Name: Name}.ChangeSecrets(r.t.Context(), func(saved map[string]credentials.Secret) error {
		maps.Copy(saved, asSecrets(values))
		return nil
	}))
}

func asSecrets(values map[string]string) map[string]credentials.Secret {
	secrets := map[string]credentials.Secret{}
	for name, value := range values {
		secrets[name] = credentials.NewSecret(value)
	}
	return secrets
}

// Consent begins a consent, opens its page, and returns where the service then sends the person.
func (r *Rig) Consent() string {
	r.t.Helper()
	address, err := r.Registry.BeginConsent(r.t.Context(), "owner", Name)
	r.must(err)
	request, err := http.NewRequestWithContext(r.t.Context(), http.MethodGet, address, nil)
	r.must(err)
	response, err := r.Env.Route.Client().Do(request)
	r.must(err)
	defer response.Body.Close()
	return response.Header.Get("Location")
}

// Finish ends a consent with the address that the person was sent to.
func (r *Rig) Finish(address string) error {
	return r.Registry.FinishConsent(r.t.Context(), Name, address)
}

// ExpectState fails the test unless the connection is in that state, and its history starts with those events.
func (r *Rig) ExpectState(state, lastEvents string) connectors.Status {
	r.t.Helper()
	status, err := r.Registry.Status(r.t.Context(), Name)
	var events []string
	for _, event := range status.History {
		events = append(events, event.Event)
	}
	if err != nil || status.State != state || !strings.HasPrefix(strings.Join(events, " "), lastEvents) {
		r.t.Fatalf("the connection is %q after %q (%+v, %v), want %q after %q", status.State, events, status.Contact, err, state, lastEvents)
	}
	return status
}

// Connector returns the open connector.
func (r *Rig) Connector() connectors.Connector {
	r.t.Helper()
	connector, err := r.Registry.Connector(Name)
	r.must(err)
	return connector
}

// WriteFile puts a file in the workspace.
func (r *Rig) WriteFile(name, content string) {
	r.t.Helper()
	path := filepath.Join(r.Workspace, name)
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o600))
}

func callOf(tool, args string) guard.Call {
	return guard.Call{Connection: Name, Tool: Name + "_" + tool, Args: []byte(args)}
}

// Describe describes a call of a tool, which is named without the connection's prefix.
func (r *Rig) Describe(tool, args string) (guard.Action, error) {
	return r.Registry.Describe(r.t.Context(), "", callOf(tool, args))
}

// Action is Describe for a call that must be valid.
func (r *Rig) Action(tool, args string) guard.Action {
	r.t.Helper()
	action, err := r.Describe(tool, args)
	r.must(err)
	return action
}

// Press does to an action what a person's approval does, with no guard in between.
func (r *Rig) Press(action guard.Action) guard.Outcome {
	if action.Forbidden != "" {
		return guard.Refusal("%s", action.Forbidden)
	}
	if err := action.Recheck(r.t.Context()); err != nil {
		return guard.Outcome{Status: guard.Withdrawn, Text: err.Error()}
	}
	card := ident.New("card")
	approval := guard.Approval{ID: card, Card: card, Choice: guard.Once}
	for _, part := range action.View.Parts {
		approval.Parts = append(approval.Parts, part.ID)
	}
	outcome := action.Run(r.t.Context(), approval)
	outcome.Card = card
	return outcome
}

// Call describes a call and approves it.
func (r *Rig) Call(tool, args string) guard.Outcome {
	action, err := r.Describe(tool, args)
	if err != nil {
		return guard.Failure(err)
	}
	return r.Press(action)
}

// Do is Call for a call that must succeed.
func (r *Rig) Do(tool, args string) guard.Outcome {
	r.t.Helper()
	outcome := r.Call(tool, args)
	if outcome.Status != guard.Done {
		r.t.Fatalf("%s %s: %s", tool, args, outcome.Text)
	}
	return outcome
}
