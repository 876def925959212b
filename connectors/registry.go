package connectors

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.yaml.in/yaml/v3"

	"belay/guard"
	"belay/internal/config"
)

const (
	followEvery  = 2 * time.Second
	recoverEvery = 30 * time.Second
	// toolsWait keeps one slow server from holding up an agent's whole list of tools.
	toolsWait = 15 * time.Second
)

// Registry holds the connections of the configuration in force, and opens each on first use.
type Registry struct {
	env   Env
	types []Type

	mu      sync.Mutex
	config  *config.Config // what entries was made from
	entries map[string]*entry
	closed  bool
	closing sync.WaitGroup // connectors that were replaced
}

// entry is one connection under one version of its settings.
type entry struct {
	link      Link
	kind      Type
	setup     Setup
	settings  string    // flattened, to tell when they change
	connector Connector // nil until first used; guarded by Registry.mu
}

// NewRegistry returns a registry of the given types. Close it to stop what its connectors started.
func NewRegistry(env Env, types ...Type) *Registry {
	env.toolsChanged = make(chan struct{}, 1)
	return &Registry{env: env, types: types}
}

// ToolsChanged signals, to one listener, that a connection may have other tools than it last listed.
func (r *Registry) ToolsChanged() <-chan struct{} { return r.env.toolsChanged }

// Tools lists a connection's tools, named as the agent calls them.
func (r *Registry) Tools(ctx context.Context, connection string) ([]guard.Tool, error) {
	connector, err := r.Connector(connection)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, toolsWait)
	defer cancel()
	tools, err := connector.Tools(ctx)
	return prefixed(connection, tools), err
}

// Describe builds the action for a call in a room without carrying it out. It is a guard.Describe.
func (r *Registry) Describe(ctx context.Context, room string, call guard.Call) (guard.Action, error) {
	setting, err := r.env.Config().RoomNamed(room)
	if err != nil {
		return guard.Action{}, err
	}
	if !slices.Contains(setting.Uses, call.Connection) {
		return guard.Action{}, fmt.Errorf("%w: this run cannot use %q", ErrUnknownConnection, call.Connection)
	}
	current, connector, err := r.open(call.Connection)
	if err != nil {
		return guard.Action{}, err
	}
	tool, ok := strings.CutPrefix(call.Tool, call.Connection+"_")
	if !ok {
		return guard.Action{}, fmt.Errorf("%q is not a tool of %s", call.Tool, call.Connection)
	}
	action, err := connector.Describe(context.WithValue(ctx, roomKey{}, room), tool, call.Args)
	if err != nil {
		return guard.Action{}, err
	}
	action.Call = call
	action.Recheck = r.recheck(current, room, action.Recheck)
	if action.Account == "" {
		action.Account = call.Connection
	}
	if action.View.Where == "" {
		action.View.Where = call.Connection
	}
	return withKind(action), nil
}

// recheck keeps a card from running on settings that are no longer in force.
func (r *Registry) recheck(described *entry, room string, own func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if current, err := r.entry(described.link.Name); err != nil || current != described {
			return fmt.Errorf("the settings of %s changed while the card waited", described.link.Name)
		}
		if own == nil {
			return nil
		}
		return own(context.WithValue(ctx, roomKey{}, room))
	}
}

// Connector returns the open connector of a connection, for what only its own type can do.
func (r *Registry) Connector(name string) (Connector, error) {
	_, connector, err := r.open(name)
	return connector, err
}

func (r *Registry) open(name string) (*entry, Connector, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found, err := r.lookUp(name)
	if err != nil {
		return nil, nil, err
	}
	if found.connector == nil {
		connector, err := found.setup.Open(found.link)
		if err != nil {
			return nil, nil, err
		}
		found.connector = connector
	}
	return found, found.connector, nil
}

func (r *Registry) entry(name string) (*entry, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lookUp(name)
}

func (r *Registry) lookUp(name string) (*entry, error) {
	if err := r.follow(); err != nil {
		return nil, err
	}
	found := r.entries[name]
	if found == nil {
		return nil, fmt.Errorf("belay.yaml has %w as %q%s", ErrUnknownConnection, name, choices(name, slices.Sorted(maps.Keys(r.entries))))
	}
	return found, nil
}

// follow brings the entries in line with the configuration. The caller holds mu.
func (r *Registry) follow() error {
	if r.closed {
		return errors.New("belay is stopping")
	}
	cfg := r.env.Config()
	if cfg == r.config {
		return nil
	}
	next := make(map[string]*entry, len(cfg.Connections))
	for name, connection := range cfg.Connections {
		settings := fmt.Sprintf("%q %q %s", connection.Type, cfg.Workspace, flatten(&connection.Settings))
		if old := r.entries[name]; old != nil && old.settings == settings {
			next[name] = old
			continue
		}
		kind, setup, err := parse(connection, r.types)
		if err != nil {
			return err
		}
		link := Link{Env: r.env, Name: name, oauth: setup.OAuth, settings: fmt.Sprintf("%x", sha256.Sum256([]byte(settings))), noted: &noted{}}
		next[name] = &entry{link: link, kind: kind, setup: setup, settings: settings}
	}
	r.replace(next)
	r.config = cfg
	return nil
}

// flatten writes out a node's values, without its lines and comments.
func flatten(node *yaml.Node) string {
	parts := []string{strconv.Quote(node.Value)}
	for _, child := range node.Content {
		parts = append(parts, flatten(child))
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func (r *Registry) replace(next map[string]*entry) {
	for name, old := range r.entries {
		if connector := old.connector; connector != nil && next[name] != old {
			r.closing.Go(func() {
				if err := connector.Close(); err != nil {
					slog.Warn("close a connection", "connection", name, "error", err)
				}
			})
		}
	}
	r.entries = next
}

// reopen closes a connector, and with it any session or process that still holds the old secrets.
func (r *Registry) reopen(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.entries[name]; old != nil {
		next := maps.Clone(r.entries)
		next[name] = &entry{link: old.link, kind: old.kind, setup: old.setup, settings: old.settings}
		r.replace(next)
	}
}

// Maintain runs until ctx ends. It notes new connections in their history, stops those that left
// the configuration, and has connectors find out what became of changes that a crash cut off.
func (r *Registry) Maintain(ctx context.Context) {
	var recovering sync.WaitGroup
	defer recovering.Wait()
	recovering.Go(func() { every(ctx, recoverEvery, func() { r.recoverAll(ctx) }) })
	var seen *config.Config
	every(ctx, followEvery, func() {
		if cfg := r.env.Config(); cfg != seen {
			if _, err := r.List(ctx); err == nil {
				seen = cfg
			}
		}
	})
}

func every(ctx context.Context, period time.Duration, do func()) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for ctx.Err() == nil {
		do()
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (r *Registry) recoverAll(ctx context.Context) {
	for name := range r.env.Config().Connections {
		connector, _ := r.Connector(name) // one that cannot open says so on its page and to its callers
		if recoverer, ok := connector.(Recoverer); ok {
			if err := recoverer.Recover(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("look up changes whose outcome is unknown", "connection", name, "error", err)
			}
		}
	}
}

// Close closes every open connector and waits for them.
func (r *Registry) Close() {
	r.mu.Lock()
	r.closed = true
	r.replace(nil)
	r.mu.Unlock()
	r.closing.Wait()
}
