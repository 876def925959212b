package mcpserver

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/connectors"
	"belay/guard"
)

// call is a card's raw data.
type call struct {
	Tool      string         `json:"tool"` // the server's own name for it
	Version   string         `json:"version"`
	Arguments map[string]any `json:"arguments"`

	name string
	standing
}

// Describe builds the action for a call. It asks the server for no more than its list of tools.
func (s *Server) Describe(ctx context.Context, tool string, args json.RawMessage) (guard.Action, error) {
	_, tools, err := s.current(ctx, listLife)
	if err != nil {
		return guard.Action{}, err
	}
	d := tools[tool]
	if d == nil {
		return guard.Action{}, connectors.UnknownTool(tool, tools.listings())
	}
	c := call{Tool: d.Name, Version: d.listing.Version, name: tool}
	if c.Arguments, err = d.check(args); err != nil {
		return guard.Action{}, err
	}
	if c.standing, err = s.standingOf(ctx, d); err != nil {
		return guard.Action{}, err
	}
	var alwaysAsks string
	if c.lapsed {
		alwaysAsks = "it was marked as moving money or delegating until its definition changed, so it asks until it is marked again"
	}
	action := guard.Action{
		AlwaysAsks: alwaysAsks,
		Effect:     effects[c.mark], Account: s.account(), Version: c.Version, Data: c, View: s.view(c), Durable: true,
		Recheck: func(ctx context.Context) error {
			_, err := s.confirm(ctx, c, 0)
			return err
		},
		Run: func(ctx context.Context, _ guard.Approval) guard.Outcome { return s.run(ctx, c) },
	}
	d.addAmount(&action, c)
	return action, nil
}

// account leaves out the path and query of an address, and a command's arguments.
func (s *Server) account() string {
	if address, err := url.Parse(s.settings.URL); err == nil && address.Host != "" {
		return address.Scheme + "://" + address.Host
	}
	return s.link.Name
}

// check returns the arguments, with their numbers as written.
func (d *definition) check(raw json.RawMessage) (map[string]any, error) {
	args, err := connectors.ParseArgs(raw)
	if err != nil || d.schema() == nil {
		return args, err
	}
	instance := map[string]any{} // the library reads a json.Number as text
	_ = json.Unmarshal(raw, &instance)
	if err := d.schema().Validate(instance); err != nil {
		return nil, fmt.Errorf("the arguments do not fit the tool's schema: %.500s", strings.ReplaceAll(err.Error(), "validating root: ", ""))
	}
	return args, nil
}

var details = map[Mark]string{
	"":         "Nobody has marked what this tool does, so it counts as a change.",
	"send":     "This tool is marked as sending something.",
	"delete":   "This tool is marked as deleting something.",
	"money":    "This tool is marked as moving money.",
	"delegate": "This tool is marked as handing work to another agent.",
}

// view shows none of the server's description, which could talk a person into approving.
func (s *Server) view(c call) guard.View {
	view := guard.View{
		Title: fmt.Sprintf("Run %s on %s", c.name, s.link.Name), Where: s.account(), Approve: "Run " + c.name, Detail: details[c.mark],
		Irreversible: c.mark == "send" || c.mark == "delete" || c.mark == "money",
	}
	for _, name := range slices.Sorted(maps.Keys(c.Arguments)) {
		text, isText := c.Arguments[name].(string)
		if !isText {
			text = asJSON(c.Arguments[name])
		}
		view.Fields = append(view.Fields, guard.Field{Label: name, Value: text, Arg: name})
	}
	return view
}

func asJSON(value any) string {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(out.String())
}

// confirm returns a session in which the tool is still what was judged.
func (s *Server) confirm(ctx context.Context, c call, maxAge time.Duration) (*session, error) {
	n, tools, err := s.current(ctx, maxAge)
	if err != nil {
		return nil, err
	}
	d := tools[c.name]
	if d == nil || d.listing.Version != c.Version {
		return nil, fmt.Errorf("the server has changed the definition of %s: list its tools and call again", c.name)
	}
	if now, err := s.standingOf(ctx, d); err != nil || now != c.standing {
		return nil, cmp.Or(err, fmt.Errorf("the mark of %s has changed: call again", c.name))
	}
	return n, nil
}

func (s *Server) run(ctx context.Context, c call) guard.Outcome {
	var maxAge time.Duration // a server need not announce a new definition, so a change asks it first
	if c.mark == "read" {
		maxAge = listLife
	}
	result, err := s.send(ctx, c, maxAge)
	if errors.Is(err, mcp.ErrSessionMissing) && !errors.Is(err, errUnanswered) {
		result, err = s.send(ctx, c, 0)
	}
	switch {
	case errors.Is(err, errUnanswered) && c.mark != "read":
		return guard.Outcome{Status: guard.Unknown, Text: fmt.Sprintf(
			"Unknown: %v. It may or may not have happened, and was not repeated. Check before calling again.", err)}
	case err != nil:
		return guard.Failure(err)
	}
	return outcomeOf(result)
}

var errUnanswered = errors.New("the server did not answer")

// unansweredCodes are what the SDKs report when a transport fails, whether or not the call arrived.
var unansweredCodes = []int64{-32000, -32001, -32003, -32004, -32005}

// send makes the call once. Its error is errUnanswered if the call may have been carried out.
func (s *Server) send(ctx context.Context, c call, maxAge time.Duration) (*mcp.CallToolResult, error) {
	n, err := s.confirm(ctx, c, maxAge)
	if err != nil {
		return nil, err
	}
	ctx, cancel := n.bound(ctx, s.settings.Timeout)
	defer cancel()
	result, err := n.client.CallTool(ctx, &mcp.CallToolParams{Name: c.Tool, Arguments: c.Arguments})
	answer, answered := errors.AsType[*jsonrpc.Error](err)
	dial, failed := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return result, nil
	case answered && !slices.Contains(unansweredCodes, answer.Code):
		return nil, fmt.Errorf("the server answered with an error: %.2000s", answer.Message)
	case errors.Is(err, errDenied), failed && dial.Op == "dial":
		err = s.explain(n, err)
		s.link.NoteResult(ctx, err)
		return nil, err
	case errors.Is(err, mcp.ErrSessionMissing) && c.mark == "read": // the server restarted, and turned the call away unread
		return nil, err
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%w within %s", errUnanswered, s.settings.Timeout)
	case s.settings.URL == "" && ctx.Err() == nil && !answered: // its pipe is broken, so the next call must not use it
		n.end()
	}
	return nil, fmt.Errorf("%w: %w", errUnanswered, s.explain(n, err))
}
