package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/connectors"
	"belay/guard"
	"belay/internal/version"
)

const instructions = `belay guards this browser and these accounts. Reading listed sites is free. Anything that may change something waits for a person.
A reply that starts with "Held for approval" has not run: give the person its link, then call approval_wait. For "Still running", call approval_wait too. "Rejected", "Expired", "Skipped" and "Refused" are final: do not look for another way to do the same.
To fill in and send a form, use browser_fill_form with submit, so that the person is asked once.`

const newBrowser = "Note: your earlier run has ended, because belay was restarted or the run was idle. This browser is new: " +
	"its tabs, references and unanswered cards are gone, and you may need to sign in again."

// progressEvery is how often a waiting call shows its client that it is alive.
const progressEvery = 750 * time.Millisecond

// runSource gives the run that an MCP session's calls belong to.
type runSource func(ctx context.Context, session *mcp.ServerSession) (*Run, error)

type runSourceKey struct{}

func withRunSource(ctx context.Context, source runSource) context.Context {
	return context.WithValue(ctx, runSourceKey{}, source)
}

func (r *Run) source(context.Context, *mcp.ServerSession) (*Run, error) { return r, nil }

// streamRunKey holds the run of a session on a stream, which has one before its first call.
type streamRunKey struct{}

func (r *Run) nameAfter(client *mcp.Implementation) {
	if client != nil {
		r.named.Do(func() { r.guard.NameClient(cmp.Or(client.Title, client.Name)) })
	}
}

// roomServer is the MCP server that a room's runs share. It holds tools, and nothing of any run.
type roomServer struct {
	*mcp.Server
	door *Door
	room string

	mu        sync.Mutex
	connected map[string]guard.Tool // the connections' tools that it offers; nil until a client has wanted them
}

func (d *Door) server(room string) *mcp.Server {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.servers[room]
	if s == nil {
		s = &roomServer{door: d, room: room}
		s.Server = mcp.NewServer(&mcp.Implementation{Name: "belay", Version: version.String()},
			&mcp.ServerOptions{
				Instructions: instructions, Capabilities: &mcp.ServerCapabilities{},
				// What a client is told depends on its room, so no shared cache may keep it.
				SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
			})
		for _, tool := range Tools() {
			s.offer(tool)
		}
		s.AddReceivingMiddleware(s.followConnections)
		d.servers[room] = s
	}
	return s.Server
}

// followConnections brings the connections' tools up to date when a client lists or wants them.
// Asking a connection can be slow, so a client that only browses never waits for it.
func (s *roomServer) followConnections(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		list, isList := request.(*mcp.ListToolsRequest)
		if run, started := ctx.Value(streamRunKey{}).(*Run); started && isList {
			run.nameAfter(list.ClientInfo())
		}
		call, isCall := request.(*mcp.CallToolRequest)
		unoffered := func() bool { return isCall && call.Params != nil && !s.offers(call.Params.Name) }
		if !isList && !unoffered() {
			return next(ctx, method, request)
		}
		switch connected := s.refresh(ctx); {
		case !unoffered():
			return next(ctx, method, request)
		case s.door.connectionOf(call.Params.Name) != "":
			return callTool(ctx, call) // the run says why, and keeps a record: it is another room's, or its server is down
		default:
			unknown := connectors.UnknownTool(call.Params.Name, append(Tools(), connected...))
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: unknown.Error()}
		}
	}
}

func callTool(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	run, err := ctx.Value(runSourceKey{}).(runSource)(ctx, request.Session)
	if err != nil {
		return result(guard.Failure(err)), nil
	}
	run.nameAfter(request.ClientInfo())
	if token := request.Params.GetProgressToken(); token != nil {
		defer reportProgress(ctx, request.Session, token)()
	}
	tool, args := request.Params.Name, request.Params.Arguments
	if card := request.Params.RequestState; card != "" { // the client has shown the card's link, and comes back for the result
		tool = "approval_wait"
		args, _ = json.Marshal(map[string]string{"id": card})
	}
	links := linkSender{run: run, request: request}
	client := &guard.Client{Placed: func() { placed(ctx, request.Extra) }, OnCard: func(card guard.Card) bool { return links.send(ctx, card) }}
	outcome := run.Call(guard.WithClient(ctx, client), tool, args)
	if links.asked != nil && outcome.Status == guard.Held {
		return links.asked, nil
	}
	if run.succeeds.Swap(false) {
		outcome = outcome.With(newBrowser)
	}
	return result(outcome), nil
}

func result(outcome guard.Outcome) *mcp.CallToolResult {
	content := []mcp.Content{&mcp.TextContent{Text: outcome.Text}}
	for _, image := range outcome.Images {
		content = append(content, &mcp.ImageContent{MIMEType: image.MIME, Data: image.Data})
	}
	return &mcp.CallToolResult{Content: content, IsError: outcome.IsError()}
}

func reportProgress(ctx context.Context, session *mcp.ServerSession, token any) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		ticks := time.NewTicker(progressEvery)
		defer ticks.Stop()
		for count := 1.0; ; count++ {
			select {
			case <-ctx.Done():
				return
			case <-ticks.C:
				_ = session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
					ProgressToken: token, Progress: count, Message: "Waiting for the page or for a person",
				})
			}
		}
	})
	return func() { cancel(); reporter.Wait() }
}
