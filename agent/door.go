// Package agent is the agent's door: a run and its tools, over MCP. Everything that comes through
// it is put to the guard. It never decides a card, changes a setting or reveals a secret.
package agent

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"belay/audit"
	"belay/browser"
	"belay/connectors"
	"belay/credentials"
	"belay/documents"
	"belay/guard"
	"belay/internal/home"
	"belay/internal/store"
)

// Options are the parts of belay that runs use.
type Options struct {
	Home     home.Dir
	DB       *store.DB
	Log      *audit.Log
	Vault    *credentials.Vault
	Guard    *guard.Guard
	Browsers *browser.Pool
	Registry *connectors.Registry
}

// Door starts runs and keeps those that are live.
type Door struct {
	Options
	Tokens    *Tokens
	clients   *clients
	documents *documents.Reader

	mu            sync.Mutex
	runs          map[string]*Run
	servers       map[string]*roomServer
	closing       sync.WaitGroup // one for each run, until its browser is gone, and the door's own work
	stopFollowing context.CancelFunc
}

// New returns a door with no runs.
func New(options Options) *Door {
	d := &Door{Options: options, runs: map[string]*Run{}, servers: map[string]*roomServer{}}
	d.Tokens, d.clients = &Tokens{door: d}, &clients{door: d, known: map[clientKey]*client{}}
	d.documents = documents.NewReader(filepath.Join(string(d.Home), "cache"))
	var following context.Context
	following, d.stopFollowing = context.WithCancel(context.Background())
	d.closing.Go(func() { d.followTools(following) })
	d.closing.Go(func() { d.server("") }) // so that the first agent does not wait for the tools' schemas
	return d
}

// Tools lists the tools that every run has: the browser's and belay's own.
func Tools() []guard.Tool { return slices.Clip(commonTools()) }

var commonTools = sync.OnceValue(func() []guard.Tool {
	return withProperties(slices.Concat(browser.Tools(), ownTools.List(), runToolset.List()))
})

// Tools lists the tools of a room. A connection that cannot list its own is left out.
func (d *Door) Tools(ctx context.Context, room string) []guard.Tool {
	return append(Tools(), d.connectionTools(ctx, room)...)
}

func (d *Door) connectionTools(ctx context.Context, room string) []guard.Tool {
	settings, _ := d.Guard.Config().RoomNamed(room) // a room that is gone has no connections
	lists := make([][]guard.Tool, len(settings.Uses))
	var group sync.WaitGroup
	for i, name := range settings.Uses {
		group.Go(func() {
			var err error
			if lists[i], err = d.Registry.Tools(ctx, name); err != nil {
				slog.Warn("a connection's tools are left out", "connection", name, "error", err)
			}
		})
	}
	group.Wait()
	tools := slices.Concat(lists...)
	d.Guard.Redefined(ctx, tools...)
	return withProperties(tools)
}

// Describe builds the action for a call of belay's own tools or of a connection's. It is the guard's Describe.
func (d *Door) Describe(ctx context.Context, room string, call guard.Call) (guard.Action, error) {
	if call.Connection != guard.OwnConnection {
		return d.Registry.Describe(ctx, room, call)
	}
	action, err := ownTools.Describe(ctx, desk{db: d.DB, room: room, redact: d.Vault.Redact, workspace: d.openWorkspace, documents: d.documents}, call.Tool, call.Args)
	action.Call = call
	return action, err
}

// Live returns a run that is under way on this daemon.
func (d *Door) Live(id string) (*Run, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	run, ok := d.runs[id]
	return run, ok
}

// Ports lists the ports on which single runs listen.
func (d *Door) Ports() []int {
	var ports []int
	for _, run := range d.live() {
		if port := run.port.Load(); port != 0 {
			ports = append(ports, int(port))
		}
	}
	return ports
}

func (d *Door) live() []*Run {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Values(d.runs))
}

// Close ends every run, and waits until their browsers are gone.
func (d *Door) Close() {
	d.stopFollowing()
	for _, run := range d.live() {
		run.guard.Close(stateInterrupted)
	}
	d.closing.Wait()
	d.documents.Close()
}

// noArgs stands for arguments that a client left out.
var noArgs = json.RawMessage("{}")
