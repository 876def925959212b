package rig

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Args are a tool's arguments.
type Args = map[string]any

// Reply is what an agent reads.
type Reply struct {
	Text    string
	IsError bool
	Images  [][]byte
}

// Agent is an MCP client.
type Agent struct {
	*mcp.ClientSession
	t testing.TB
}

// Agent connects through "belay mcp" with flags.
func (b *Belay) Agent(flags ...string) *Agent {
	b.t.Helper()
	return Connect(b.t, &mcp.CommandTransport{Command: b.Command(append([]string{"mcp"}, flags...)...)})
}

// Connect connects to any MCP server.
func Connect(t testing.TB, transport mcp.Transport) *Agent {
	t.Helper()
	return ConnectAt(t, transport, "")
}

// ConnectAt connects with one version of the protocol.
func ConnectAt(t testing.TB, transport mcp.Transport, version string) *Agent {
	t.Helper()
	return ConnectWith(t, transport, version, nil)
}

// ConnectWith connects as a client that can do more, such as show links.
func ConnectWith(t testing.TB, transport mcp.Transport, version string, options *mcp.ClientOptions) *Agent {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	must(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return &Agent{ClientSession: session, t: t}
}

// Call uses a tool. A failure of the protocol is a reply too.
func (a *Agent) Call(tool string, args Args) Reply {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	result, err := a.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return Reply{Text: "protocol error: " + err.Error(), IsError: true}
	}
	reply := Reply{IsError: result.IsError}
	for _, content := range result.Content {
		switch part := content.(type) {
		case *mcp.TextContent:
			reply.Text += part.Text
		case *mcp.ImageContent:
			reply.Images = append(reply.Images, part.Data)
		}
	}
	return reply
}

// Expect uses a tool, and fails the test unless the reply matches a regular expression.
func (a *Agent) Expect(pattern, tool string, args Args) Reply {
	a.t.Helper()
	reply := a.Call(tool, args)
	if !regexp.MustCompile(pattern).MatchString(reply.Text) {
		a.t.Fatalf("%s %v: want a reply matching %q, got:\n%s", tool, args, pattern, reply.Text)
	}
	return reply
}

// Go opens an address.
func (a *Agent) Go(url string) Reply { return a.Call("browser_navigate", Args{"url": url}) }

// Click clicks a reference or selector.
func (a *Agent) Click(target string) Reply { return a.Call("browser_click", Args{"target": target}) }

// Ref returns the reference that a fresh snapshot gives to the control with a name.
func (a *Agent) Ref(name string) string {
	a.t.Helper()
	view := a.Call("browser_snapshot", nil).Text
	for line := range strings.Lines(view) {
		if found := reference.FindStringSubmatch(line); found != nil && strings.Contains(line, `"`+name+`"`) {
			return found[1]
		}
	}
	a.t.Fatalf("no control named %q in:\n%s", name, view)
	return ""
}

var reference = regexp.MustCompile(`\[ref=(\w+)\]`)
