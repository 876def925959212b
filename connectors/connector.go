// Package connectors puts outside accounts behind the guard. A connector describes an action and
// carries it out when told. It holds no policy and files no cards.
//
// To add one:
//
//  1. Write each tool as a method that takes a struct of arguments and returns a guard.Action.
//     [NewTool] derives the schema and checks the arguments.
//  2. Export a [Type], which parses the settings and names the secrets. For consent, fill in Setup.OAuth
//     and get tokens with [Link.WithToken]. Report each contact with [Link.NoteResult].
//  3. Call connectortest.Exercise in its tests, with one valid call of each tool.
//  4. List the type in daemon.ConnectorTypes.
//
// registry_test.go starts with a whole connector.
package connectors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

// Connector is one open connection. It names its tools without the connection's prefix, and is
// safe for concurrent use.
type Connector interface {
	Tools(ctx context.Context) ([]guard.Tool, error)
	// Describe may read from the service and changes nothing. The same call in the same state
	// gives the same Data.
	Describe(ctx context.Context, tool string, args json.RawMessage) (guard.Action, error)
	// Check tries the connection and says how to fix what is wrong. Its error is Link.NotConnected
	// if the service refused the secrets.
	Check(ctx context.Context) error
	Close() error
}

// Recoverer is a Connector that can find out what became of changes that a crash cut off.
type Recoverer interface {
	Recover(ctx context.Context) error
}

// Type is one kind of connection, as belay.yaml names it under "type".
type Type struct {
	Name  string
	Title string // for people: QuickBooks Online
	// Settings is the struct that Parse reads, whose tags the manual is made from.
	Settings any
	// Parse checks a connection's settings. It does no I/O, and its errors come from config.Errorf.
	Parse func(config.Connection) (Setup, error)
}

// Setup is what follows from a connection's settings.
type Setup struct {
	Tools   []guard.Tool // nil if only the service knows them
	Secrets []Secret
	OAuth   *OAuth // nil unless a person connects it by consent
	// Open makes the connector. It contacts nothing: the first call does.
	Open func(Link) (Connector, error)
}

// Secret is a value that a person saves for a connection.
type Secret struct {
	Name  string `json:"name"`
	Label string `json:"label"`
	// Issued marks a value that the service hands out on connecting, so forms do not ask for it.
	Issued   bool `json:"issued,omitempty"`
	Optional bool `json:"optional,omitempty"`
}

var (
	// ErrNotConnected means that a person has yet to connect the account, or must do so again.
	ErrNotConnected = errors.New("not connected")
	// ErrUnknownConnection means that belay.yaml has no such connection.
	ErrUnknownConnection = errors.New("no such connection")
)

const (
	maxName        = 24
	nameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
)

var reservedNames = []string{policy.BrowserConnection, guard.OwnConnection, "approval", "ask", "note", "submit"}

// CheckConfig checks every connection's name, type, settings and lists of actions.
func CheckConfig(types ...Type) config.Check {
	return func(cfg *config.Config) error {
		for _, name := range slices.Sorted(maps.Keys(cfg.Connections)) {
			if err := checkConnection(cfg, name, types); err != nil {
				return err
			}
		}
		return nil
	}
}

func checkConnection(cfg *config.Config, name string, types []Type) error {
	settings := cfg.Connections[name]
	if name == "" || len(name) > maxName || strings.Trim(name, nameCharacters) != "" {
		return config.Errorf(settings.Line, "a connection's name starts its tools' names: use up to %d letters, digits, - and _", maxName)
	}
	if first, _, _ := strings.Cut(name, "_"); slices.Contains(reservedNames, first) {
		return config.Errorf(settings.Line, "belay's own tools start with %q: give the connection another name", first)
	}
	for other := range cfg.Connections {
		if strings.HasPrefix(name, other+"_") {
			return config.Errorf(settings.Line, "the tools of connections %q and %q could have the same name: rename one", name, other)
		}
	}
	_, setup, err := parse(settings, types)
	if err != nil || setup.Tools == nil {
		return err
	}
	known := toolNames(setup.Tools)
	approved := slices.DeleteFunc(slices.Clone(settings.AutoApprove), func(s string) bool { return s == "all" || s == "none" })
	for _, action := range slices.Concat(settings.Off, approved) {
		if !slices.Contains(known, action) && !slices.Contains(known, strings.TrimPrefix(action, name+"_")) {
			return config.Errorf(settings.Line, "connection %q has no action %q%s", name, action, choices(action, known))
		}
	}
	return nil
}

func parse(settings config.Connection, types []Type) (Type, Setup, error) {
	var known []string
	for _, kind := range types {
		if kind.Name == settings.Type {
			setup, err := kind.Parse(settings)
			return kind, setup, err
		}
		known = append(known, kind.Name)
	}
	return Type{}, Setup{}, config.Errorf(settings.Line, "unknown connection type %q%s", settings.Type, choices(settings.Type, known))
}

// CheckURL refuses a setting's address unless secrets can safely be sent there.
func CheckURL(key, raw string) error {
	address, err := allowlist.ParseURL(raw)
	switch {
	case err != nil || !strings.HasPrefix(strings.ToLower(raw), "http"):
		return fmt.Errorf("%q must be an address that starts with https://", key)
	case !address.Secure() && !address.Loopback():
		return fmt.Errorf("%q must use https, unless it is on this machine", key)
	}
	if parsed, err := url.Parse(raw); err != nil || parsed.User != nil {
		return fmt.Errorf("%q must be a plain address, with no name or password in it", key)
	}
	return nil
}

// StaticTools lists each connection's tools without opening it. A connection whose tools only its
// service knows is present, with a nil list.
func StaticTools(cfg *config.Config, types ...Type) (map[string][]guard.Tool, error) {
	all := make(map[string][]guard.Tool, len(cfg.Connections))
	for name, settings := range cfg.Connections {
		_, setup, err := parse(settings, types)
		if err != nil {
			return nil, err
		}
		all[name] = prefixed(name, setup.Tools)
	}
	return all, nil
}

func prefixed(connection string, tools []guard.Tool) []guard.Tool {
	tools = slices.Clone(tools)
	for i := range tools {
		tools[i].Connection, tools[i].Name = connection, connection+"_"+tools[i].Name
	}
	return tools
}

func toolNames(tools []guard.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

// choices ends an error about an unknown word with the ones that are known.
func choices(word string, known []string) string {
	if len(known) == 0 {
		return ": there are none"
	}
	list := strings.Join(known, ", ")
	if nearest := config.Nearest(word, known); nearest != "" && len(known) > 1 {
		return fmt.Sprintf(": did you mean %q? The choices are %s", nearest, list)
	}
	return ": use " + list
}
