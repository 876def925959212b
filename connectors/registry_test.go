package connectors_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

// board is the smallest connector: a notice board in memory.
type board struct {
	link           connectors.Link
	notices        []string
	opened, closed atomic.Int32
}

type pinArgs struct {
	Text   string   `json:"text" jsonschema:"What the notice says."`
	Colour string   `json:"colour,omitempty" enum:"red,blue"`
	Days   int      `json:"days,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	Links  []struct {
		URL string `json:"url"`
	} `json:"links,omitempty"`
}

var boardTools = connectors.Toolset[*board]{
	connectors.NewTool(guard.Tool{Name: "list", Description: "List the notices.", Effect: guard.Reads}, (*board).list),
	connectors.NewTool(guard.Tool{Name: "pin", Description: "Pin a notice.", Effect: guard.Changes}, (*board).pin),
}

func (b *board) list(context.Context, struct{}) (guard.Action, error) {
	return connectors.Simple("List the notices", func(context.Context) (guard.Outcome, error) {
		return connectors.Result(fmt.Sprint(b.notices), b.notices), nil
	}), nil
}

func (b *board) pin(_ context.Context, args pinArgs) (guard.Action, error) {
	return connectors.Simple("Pin "+args.Text, func(context.Context) (guard.Outcome, error) {
		b.notices = append(b.notices, args.Text)
		return guard.Success("Pinned."), nil
	}), nil
}

func (b *board) Tools(context.Context) ([]guard.Tool, error) { return boardTools.List(), nil }
func (b *board) Check(context.Context) error                 { return nil }
func (b *board) Close() error                                { b.closed.Add(1); return nil }

func (b *board) Describe(ctx context.Context, tool string, args json.RawMessage) (guard.Action, error) {
	return boardTools.Describe(ctx, b, tool, args)
}

func (b *board) kind() connectors.Type {
	return connectors.Type{Name: "board", Title: "Notice board", Parse: func(c config.Connection) (connectors.Setup, error) {
		var settings struct {
			Wall string `yaml:"wall"`
		}
		return connectors.Setup{
			Tools:   boardTools.List(),
			Secrets: []connectors.Secret{{Name: "key"}, {Name: "pin"}},
			Open: func(link connectors.Link) (connectors.Connector, error) {
				b.link = link
				b.opened.Add(1)
				return b, nil
			},
		}, config.Decode(&c.Settings, &settings)
	}}
}

func TestSuite(t *testing.T) {
	b := &board{}
	connectortest.Exercise(t, connectortest.Subject{
		Rig:   connectortest.NewRig(t, b.kind(), "{type: board}"),
		Calls: []connectortest.Call{{Tool: "pin", Args: `{"text": "Lunch"}`}, {Tool: "list", Args: `{}`}},
		State: func() any { return slices.Clone(b.notices) },
	})
}

func TestArgumentErrors(t *testing.T) {
	rig := connectortest.NewRig(t, (&board{}).kind(), "board")
	for args, want := range map[string]string{
		`{"txt": "a"}`:                         `unknown argument "txt": did you mean "text"?`,
		`{"Text": "a"}`:                        `unknown argument "Text"`,
		``:                                     `argument "text" is missing: give text in quotes (What the notice says)`,
		`{"text": null}`:                       `argument "text" is missing`,
		`{"text": true}`:                       `argument "text" must be text in quotes`,
		`{"text": "a", "days": 1.5}`:           `argument "days" must be a whole number`,
		`{"text": "a", "colour": "green"}`:     `argument "colour" must be one of "red" "blue"`,
		`{"text": "a", "tags": "x"}`:           `argument "tags" must be a list`,
		`{"text": "a", "tags": ["x", null]}`:   `argument "tags[1]" must be text`,
		`{"text": "a", "links": [{"uri": 1}]}`: `unknown argument "links[0].uri": use url`,
	} {
		if _, err := rig.Describe("pin", args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", args, err, want)
		}
	}
	if action := rig.Action("pin", `{"text": "a", "days": null, "text": 18.40}`); action.View.Title != "Pin 18.40" || action.Kind != guard.KindTool {
		t.Errorf("got %+v", action)
	}
}

func TestConfigErrors(t *testing.T) {
	for entry, want := range map[string]string{
		"a: {type: bord}":                     `line 2: unknown connection type "bord": use board`,
		"a: {type: board, wal: x}":            `line 2: unknown key "wal"`,
		"a: {type: board, off: [pn]}":         `did you mean "pin"?`,
		"a: {type: board, off: [all]}":        `no action "all"`,
		"browser: board":                      `belay's own tools start with "browser"`,
		"a/b: board":                          "letters, digits",
		"a: board\n  a_b: board":              "could have the same name",
		"a: {type: board, off: [a_pin]}":      "",
		"a: {type: board, auto_approve: all}": "",
	} {
		_, err := config.Parse([]byte("connections:\n  "+entry), connectors.CheckConfig((&board{}).kind()))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestFollowsTheConfiguration(t *testing.T) {
	b := &board{}
	rig := connectortest.NewRig(t, b.kind(), "{type: board, wall: north}")
	if b.opened.Load() != 0 {
		t.Fatal("the connection was opened before its first use")
	}
	kept, stale := rig.Action("pin", `{"text": "kept"}`), rig.Action("pin", `{"text": "stale"}`)

	rig.Configure("{wall: north, type: board, off: [list]}")
	if outcome := rig.Press(kept); outcome.Status != guard.Done {
		t.Errorf("with the same settings: %s", outcome.Text)
	}
	rig.Configure("{type: board, wall: south}")
	if outcome := rig.Press(stale); outcome.Status != guard.Withdrawn {
		t.Errorf("with other settings: %s", outcome.Text)
	}
	rig.Do("list", "")
	rig.Registry.Close()
	if b.opened.Load() != 2 || b.closed.Load() != 2 || !slices.Equal(b.notices, []string{"kept"}) {
		t.Errorf("opened %d, closed %d, pinned %v", b.opened.Load(), b.closed.Load(), b.notices)
	}
}

func TestARoomUsesOnlyItsConnections(t *testing.T) {
	kind := (&board{}).kind()
	cfg, err := config.Parse([]byte("connections: {a: board}\nrooms: {closed: {connections: []}}"))
	if err != nil {
		t.Fatal(err)
	}
	registry := connectors.NewRegistry(connectors.Env{Config: func() *config.Config { return cfg }}, kind)
	defer registry.Close()
	if _, err := registry.Describe(t.Context(), "closed", guard.Call{Connection: "a", Tool: "a_list"}); !errors.Is(err, connectors.ErrUnknownConnection) {
		t.Errorf("got %v", err)
	}
}

func TestSecretsAndHistory(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		rig := connectortest.NewRigOn(t, db, (&board{}).kind(), "board")
		expect := func(state, history string) {
			t.Helper()
			status, err := rig.Registry.Status(t.Context(), connectortest.Name)
			var events []string
			for _, event := range status.History {
				events = append(events, event.Event)
			}
			if err != nil || status.State != state || strings.Join(events, " ") != history {
				t.Fatalf("got %q %v %v, want %q %q", status.State, events, err, state, history)
			}
		}
		expect(connectors.StateNotConnected, "installed")
		for _, bad := range []map[string]credentials.Secret{{}, {"kee": credentials.NewSecret("x")}, {"key": credentials.NewSecret(" ")}} {
			if _, ok := errors.AsType[connectors.InputError](rig.Registry.SetSecrets(t.Context(), "owner", connectortest.Name, bad)); !ok {
				t.Errorf("%v was not refused as bad input", bad)
			}
		}
		rig.Connect(map[string]string{"key": "first-secret"})
		expect(connectors.StateNotConnected, "updated installed")
		rig.Connect(map[string]string{"pin": "second-secret"})
		expect(connectors.StateConnected, "connected updated installed")
		if err := rig.Registry.Disconnect(t.Context(), "owner", connectortest.Name, false); err != nil {
			t.Fatal(err)
		}
		expect(connectors.StateNotConnected, "disconnected connected updated installed")
	})
}

func TestLockHasOneHolder(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		link := connectors.Link{Env: connectortest.NewRigOn(t, db, (&board{}).kind(), "board").Env, Name: "a"}
		var holders atomic.Int32
		var all sync.WaitGroup
		for range 20 { // more than Postgres's pool has connections
			all.Go(func() {
				unlock, err := link.Lock(t.Context(), "x")
				if err != nil {
					t.Error(err)
					return
				}
				defer unlock()
				defer holders.Add(-1)
				if holders.Add(1) > 1 {
					t.Error("two holders")
				}
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
				defer cancel()
				if _, err := link.Lock(ctx, "x"); err == nil {
					t.Error("a held lock was taken")
				}
			})
		}
		all.Wait()
	})
}
