package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"belay/audit"
	"belay/credentials"
	"belay/gateway"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/internal/home"
	"belay/internal/store"
	"belay/internal/workdir"
)

// Env is what connectors use of the rest of belay.
type Env struct {
	DB       *store.DB
	Log      *audit.Log
	Vault    *credentials.Vault
	Config   func() *config.Config // the one in force
	Home     home.Dir
	OwnPorts func() []int

	// A command's network: the hosts that a room's programs may reach, and the way to them. Both may be nil.
	Hosts  func(room string) []config.Site
	Dialer gateway.Dialer
	Route  *egress.Route // every connection's way out

	// These are the guard's methods of the same names. Each may be nil.
	Settle        func(ctx context.Context, cardID string, outcome guard.Outcome) error
	Redefined     func(ctx context.Context, tools ...guard.Tool)
	Switched      func(policy.Switch) (on, inFile bool)
	WithdrawCards func(ctx context.Context, connection, why string, concerned func(raw json.RawMessage) bool) error

	toolsChanged chan struct{} // set by the registry
}

// Link is one connection's share of the Env.
type Link struct {
	Env
	Name string

	oauth    *OAuth
	settings string // a digest of them
	noted    *noted
	trial    *trial // nil but while secrets are tried
}

type roomKey struct{}

// ProgramHosts lists the hosts that programs may reach, in the room of the call that is being described or rechecked.
func (l Link) ProgramHosts(ctx context.Context) []config.Site {
	if room, ok := ctx.Value(roomKey{}).(string); ok && l.Hosts != nil {
		return l.Hosts(room)
	}
	return nil
}

// Workspace opens the workspace. The caller closes it.
func (l Link) Workspace() (*workdir.Dir, error) {
	return workdir.Open(l.Config().Workspace, string(l.Home))
}

// ToolsChanged says that the connection may now have other tools than agents were last given.
func (l Link) ToolsChanged() {
	select {
	case l.toolsChanged <- struct{}{}:
	default:
	}
}

// Redefine tells the guard what the connection's tools now are, which ends the standing approvals
// of those that have changed.
func (l Link) Redefine(ctx context.Context, tools []guard.Tool) {
	if l.Redefined != nil {
		l.Redefined(ctx, prefixed(l.Name, tools)...)
	}
}

// Is reports whether a setting holds for the connection, or for the tool if one is named. It is for
// the little that happens outside a run, where the guard does not judge.
func (l Link) Is(setting policy.Setting, tool string) bool {
	if l.Switched == nil {
		return false
	}
	if tool != "" {
		tool = l.Name + "_" + tool
	}
	on, _ := l.Switched(policy.Switch{Setting: setting, Connection: l.Name, Tool: tool})
	return on
}

// Secrets returns the connection's saved secrets, or ErrNotConnected if one of the needed is missing.
func (l Link) Secrets(ctx context.Context, needed ...string) (map[string]credentials.Secret, error) {
	secrets, err := l.allSecrets(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range needed {
		if _, saved := secrets[name]; !saved {
			return nil, unsent{l.NotConnected("its " + name + " is not saved")}
		}
	}
	return secrets, nil
}

func (l Link) allSecrets(ctx context.Context) (secrets, error) {
	if l.trial != nil {
		return l.trial.read(), nil
	}
	return l.Vault.Connection(ctx, l.Name)
}

// NotConnected is an ErrNotConnected that says why, and where a person can mend it.
func (l Link) NotConnected(why string) error { return notConnected{l.Name, why} }

type notConnected struct{ name, why string }

func (notConnected) Unwrap() error { return ErrNotConnected }

func (n notConnected) Error() string {
	return fmt.Sprintf("%s is %v: %s. A person can connect it in the inbox, under Connections, or with `belay connections connect %[1]s`",
		n.name, ErrNotConnected, n.why)
}

// causeOf words an error for a person who is already where it is mended.
func causeOf(err error) string {
	if n, ok := errors.AsType[notConnected](err); ok {
		return n.why
	}
	return err.Error()
}

// ChangeSecrets lets change edit the saved secrets, and stores them durably if it returns nil.
// One change runs at a time, across daemons too, so none overwrites a token that another just rotated.
func (l Link) ChangeSecrets(ctx context.Context, change func(map[string]credentials.Secret) error) error {
	if l.trial != nil {
		l.trial.mu.Lock()
		defer l.trial.mu.Unlock()
		return change(l.trial.secrets)
	}
	unlock, err := l.Lock(ctx, "secrets")
	if err != nil {
		return err
	}
	defer unlock()
	secrets, err := l.Secrets(ctx)
	if err != nil {
		return err
	}
	if err := change(secrets); err != nil {
		return err
	}
	// By now the old token may be dead, so a caller that gave up must not lose the new one.
	ctx = context.WithoutCancel(ctx)
	if len(secrets) == 0 {
		return l.Vault.DeleteConnection(ctx, l.Name)
	}
	return l.Vault.SetConnection(ctx, l.Name, secrets)
}

// NoteSecretUse records that the connection's secrets were given to destination.
func (l Link) NoteSecretUse(destination string) {
	l.Log.Note(audit.Entry{Event: "secret.used", Connection: l.Name, Account: destination})
}
