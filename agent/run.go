package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"belay/browser"
	"belay/connectors"
	"belay/connectors/email"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/workdir"
)

// How a run that the door ends is recorded.
const (
	stateDone        = "done"
	stateInterrupted = "interrupted"
)

// Run is one piece of agent work, with a browser of its own.
type Run struct {
	door     *Door
	guard    *guard.Run
	browser  *browser.Session
	closed   chan struct{}
	named    sync.Once   // by its MCP client
	linked   sync.Map    // the cards whose links its client has been handed
	succeeds atomic.Bool // it follows a run of the same client, which has yet to be told

	address func() (string, error)
	port    atomic.Int64

	mu   sync.Mutex
	rest string // what did not fit in the last reply
}

// Start begins a run. It ends with Close, or when a person stops it.
func (d *Door) Start(ctx context.Context, options guard.RunOptions) (*Run, error) {
	cfg := d.Guard.Config()
	room, err := cfg.RoomNamed(options.Room)
	if err != nil {
		return nil, err
	}
	workspace, err := workdir.Open(cfg.Workspace, string(d.Home))
	if err != nil {
		return nil, err
	}
	guarded, err := d.Guard.Start(ctx, options)
	if err != nil {
		_ = workspace.Close()
		return nil, err
	}
	r := &Run{door: d, guard: guarded, closed: make(chan struct{})}
	r.address = sync.OnceValues(r.listen)
	r.browser = d.Browsers.Open(browser.Options{
		Run: guarded, Workspace: workspace, Vault: d.Vault, Log: d.Log, Mail: email.Arrivals{Registry: d.Registry}, InboxURL: cfg.InboxURL(),
		KeepCookies: room.KeepCookies && !options.DryRun, Steps: options.NeverRetries,
	})
	d.mu.Lock()
	d.runs[guarded.ID()] = r
	d.mu.Unlock()
	d.closing.Go(func() {
		<-guarded.Context().Done()
		r.browser.Close()
		_ = workspace.Close()
		d.mu.Lock()
		delete(d.runs, guarded.ID())
		d.mu.Unlock()
		close(r.closed)
	})
	return r, nil
}

// Guard returns the run as the guard knows it.
func (r *Run) Guard() *guard.Run { return r.guard }

// TellOfNewBrowser has the next reply say that the client's earlier run is gone.
func (r *Run) TellOfNewBrowser() { r.succeeds.Store(true) }

// Browser returns the run's browser.
func (r *Run) Browser() *browser.Session { return r.browser }

// Tools lists what the run can call.
func (r *Run) Tools() []guard.Tool { return r.door.Tools(r.guard.Context(), r.guard.Room()) }

// Close ends the run, recording it in the given state, and waits until its browser is gone.
func (r *Run) Close(state string) {
	r.guard.Close(state)
	<-r.closed
}

// Call uses a tool, and waits as long as the run waits for a person.
func (r *Run) Call(ctx context.Context, tool string, args json.RawMessage) guard.Outcome {
	if len(args) == 0 || string(args) == "null" {
		args = noArgs
	}
	call := guard.Call{Connection: r.door.connectionOf(tool), Tool: tool, Args: args, OutOfOrder: hasTool(runTools(), tool)}
	if call.Connection == policy.BrowserConnection {
		call.InPage, call.Gist = true, browser.Gist(args)
		call.Page, call.OnlyLooks = r.browser.Page, browser.OnlyLooks(tool)
	}
	outcome := r.guard.Call(ctx, call, func(ctx context.Context) guard.Outcome { return r.do(ctx, call) })
	outcome.Text = r.firstPart(outcome.Text)
	return outcome
}

func (r *Run) do(ctx context.Context, call guard.Call) guard.Outcome {
	var action guard.Action
	var err error
	switch {
	case call.Connection == "":
		err = connectors.UnknownTool(call.Tool, r.Tools())
	case call.Connection == policy.BrowserConnection:
		return r.browser.Call(ctx, call)
	case hasTool(runTools(), call.Tool):
		return r.doRunTool(ctx, call)
	default:
		action, err = r.door.Describe(ctx, r.guard.Room(), call)
	}
	if err != nil {
		return guard.Failure(err)
	}
	return r.guard.Do(ctx, action)
}

// connectionOf returns the connection that a tool's name belongs to, in any room, or "".
func (d *Door) connectionOf(tool string) string {
	switch {
	case hasTool(browser.Tools(), tool):
		return policy.BrowserConnection
	case hasTool(runTools(), tool) || hasTool(ownTools.List(), tool):
		return guard.OwnConnection
	}
	for name := range d.Guard.Config().Connections { // no name starts another's tools
		if strings.HasPrefix(tool, name+"_") {
			return name
		}
	}
	return ""
}

func hasTool(tools []guard.Tool, name string) bool {
	return slices.ContainsFunc(tools, func(tool guard.Tool) bool { return tool.Name == name })
}

// maxReply is the most characters in one reply.
const maxReply = 10_000

// firstPart returns as much of a reply as fits, and keeps the rest for reply_continue.
func (r *Run) firstPart(text string) string {
	if len(text) <= maxReply {
		return text
	}
	const keep = maxReply - 100
	count, cut := 0, 0
	for at := range text {
		if count++; count == keep {
			cut = at
		}
		if count > maxReply {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.rest = text[cut:]
			return fmt.Sprintf("%s\n[%d more bytes. Call reply_continue for them.]", text[:cut], len(r.rest))
		}
	}
	return text
}

func (r *Run) takeRest() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	rest := r.rest
	r.rest = ""
	return rest
}
