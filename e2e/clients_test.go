package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/rig"
)

// wire is a client that writes its own lines to "belay mcp", and so decides what is sent together.
type wire struct {
	t       *testing.T
	in      io.Writer
	out     *bufio.Reader
	lastID  int
	replies map[int]string
}

func newWire(t *testing.T, b *rig.Belay) *wire {
	t.Helper()
	command := b.Command("mcp")
	in := sure(command.StdinPipe())(t)
	w := &wire{t: t, in: in, out: bufio.NewReader(sure(command.StdoutPipe())(t)), replies: map[int]string{}}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = in.Close(), command.Wait() })
	w.reply(w.request("initialize", rig.Args{"protocolVersion": "2025-06-18", "capabilities": rig.Args{}}))
	w.write(rig.Args{"method": "notifications/initialized"})
	return w
}

func (w *wire) write(message rig.Args) {
	message["jsonrpc"] = "2.0"
	if err := json.NewEncoder(w.in).Encode(message); err != nil {
		w.t.Fatal(err)
	}
}

func (w *wire) request(method string, params rig.Args) (id int) {
	w.lastID++
	w.write(rig.Args{"id": w.lastID, "method": method, "params": params})
	return w.lastID
}

func (w *wire) send(tool string, args rig.Args) (id int) {
	return w.request("tools/call", rig.Args{"name": tool, "arguments": args})
}

func (w *wire) cancel(id int) {
	w.write(rig.Args{"method": "notifications/cancelled", "params": rig.Args{"requestId": id}})
}

func (w *wire) reply(id int) string {
	for w.replies[id] == "" {
		line := sure(w.out.ReadString('\n'))(w.t)
		var reply struct{ ID int }
		if err := json.Unmarshal([]byte(line), &reply); err != nil {
			w.t.Fatalf("%v: %s", err, line)
		}
		w.replies[reply.ID] = line
	}
	return w.replies[id]
}

// expect checks the reply to a call, once that is no longer held.
func (w *wire) expect(pattern string, id int) {
	w.t.Helper()
	reply := w.reply(id)
	for held := regexp.MustCompile(`"(?:Held|Still running).*?((?:card|call)_\w+)`); held.MatchString(reply); {
		reply = w.reply(w.send("approval_wait", rig.Args{"id": held.FindStringSubmatch(reply)[1]}))
	}
	if !regexp.MustCompile(pattern).MatchString(reply) {
		w.t.Fatalf("want a reply matching %q, got %s", pattern, reply)
	}
}

func TestCallsSentTogetherRunInOrder(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "approvals: {wait: 500ms}")
	var buttons strings.Builder
	for _, letter := range "abcdefgh" {
		fmt.Fprintf(&buttons, `<button id=%c onclick="word.append('%[1]c')">Tab %[1]c</button>`, letter)
	}
	s.listed.Page("/", "<p id=word>Word:</p>"+transferForm+buttons.String())
	w := newWire(t, b)
	for range 3 {
		w.send("browser_navigate", rig.Args{"url": s.listed.URL})
		for _, letter := range "abbcdefgha" {
			w.send("browser_click", rig.Args{"target": "#" + string(letter)})
		}
		w.expect("Word:abbcdefgha", w.send("browser_snapshot", nil))
	}

	typeAndPay := func(sum string) (paying int, typing rig.Card) {
		w.send("browser_type", rig.Args{"target": "[name=amount]", "text": sum})
		paying = w.send("browser_click", rig.Args{"target": "#go"})
		if reply := w.reply(paying); !strings.Contains(reply, "Still running") {
			t.Fatalf("the click did not wait its turn: %s", reply)
		}
		return paying, b.Card()
	}
	paying, typing := typeAndPay("11")
	b.Decide(typing, "reject")
	w.expect("was not run", paying)

	paying, typing = typeAndPay("12")
	b.Decide(typing, "once")
	b.Decide(b.Card(), "once")
	w.expect("Stored", paying)
	if s.stores(t, 1); !strings.Contains(s.changes()[0].Body, "amount=12&") {
		t.Errorf("the site got %v", s.changes())
	}
}

func TestACancelledCall(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	arrived, stopped := make(chan bool, 1), make(chan bool, 1)
	s.listed.Page("/", `<a id=slow href=/slow>Report</a>`+transferForm)
	s.listed.Handle("/slow", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		arrived <- true
		<-r.Context().Done()
		stopped <- true
	}))
	w := newWire(t, b)
	w.expect("Report", w.send("browser_navigate", rig.Args{"url": s.listed.URL}))
	for tool, args := range map[string]rig.Args{"browser_navigate": {"url": s.listed.URL + "/slow"}, "browser_click": {"target": "#slow"}} {
		id := w.send(tool, args)
		<-arrived
		w.cancel(id)
		rig.Eventually(t, tool+" has stopped loading", func() bool { return len(stopped) > 0 })
		<-stopped
		w.expect("Report", w.send("browser_snapshot", nil))
	}

	id := w.send("browser_click", rig.Args{"target": "#go"})
	b.Card()
	w.cancel(id)
	rig.Eventually(t, "the card says so", func() bool { return strings.Contains(b.Card().JSON, "was cancelled") })
	id = w.send("browser_click", rig.Args{"target": "#go"})
	rig.Eventually(t, "a call waits again", func() bool { return !strings.Contains(b.Card().JSON, "was cancelled") })
	b.Decide(b.Card(), "once")
	w.expect("Stored", id)
	s.stores(t, 1)
}

func TestARepeatedCallJoinsItsCardOnlyOnTheSamePage(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	bill := func(n int) string {
		return fmt.Sprintf(`<h1>Bill %d</h1><form method=post action=/store/pay%[1]d><button id=go>Pay</button></form>`, n)
	}
	open := func(path string) step {
		return step{tool: "browser_navigate", args: rig.Args{"url": s.listed.URL + path}}
	}
	for name, c := range map[string]struct {
		start   string
		between []step
		isNew   bool
	}{
		"at once":                 {start: "/1"},
		"after a look":            {start: "/1", between: []step{{tool: "browser_snapshot"}, {tool: "browser_hover", args: rig.Args{"target": "h1"}}}},
		"back on its page":        {start: "/1", between: []step{open("/2"), open("/1")}},
		"on another page":         {start: "/1", between: []step{open("/2")}, isNew: true},
		"in another tab":          {start: "/1", between: []step{{tool: "browser_tabs", args: rig.Args{"action": "new"}}, open("/2")}, isNew: true},
		"on another record, here": {start: "/app", between: []step{{tool: "browser_click", args: rig.Args{"target": "#next"}}}, isNew: true},
	} {
		s.listed.Reset()
		s.listed.Page("/1", bill(1))
		s.listed.Page("/2", bill(2))
		s.listed.Page("/store/pay1", "Stored. "+bill(3))
		s.listed.Page("/app", `<h1 id=title>Bill 1</h1><a id=next href=# onclick="document.querySelector('h1').innerText='Bill 2';return false">Next</a>
			<button id=go onclick="fetch('/store/pay',{method:'POST'})">Pay</button>`)
		agent := b.Agent()
		agent.Go(s.listed.URL + c.start)
		agent.Expect("^Held", "browser_click", rig.Args{"target": "#go"})
		card := b.Card()
		b.Decide(card, "once")
		s.stores(t, 1)
		for _, each := range c.between {
			agent.Call(each.tool, each.args)
		}
		reply := agent.Click("#go").Text
		if isNew := len(b.Pending()) > 0; isNew != c.isNew || !isNew && !strings.Contains(reply, "Stored") {
			t.Errorf("%s: %s", name, reply)
		}
		agent.Close()
		b.RunsOver()
		s.stores(t, 1)
	}
}

func TestAClientOutlivesItsDaemon(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	s.listed.Page("/", transferForm)
	s.listed.Handle("/store/transfer", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	var agents []*rig.Agent
	var announced atomic.Int32
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		options := &mcp.ClientOptions{ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announced.Add(1) }}
		agents = append(agents, rig.ConnectWith(t, &mcp.CommandTransport{Command: b.Command("mcp")}, version, options))
	}
	agents[0].Go(s.listed.URL)
	paid := make(chan rig.Reply)
	go func() { paid <- agents[0].Click("#go") }()
	b.Decide(b.Card(), "once")
	rig.Eventually(t, "the payment has arrived", func() bool { return len(s.changes()) == 1 })
	b.Kill(syscall.SIGKILL)
	if reply := <-paid; !reply.IsError || !strings.HasPrefix(reply.Text, "Unknown") {
		t.Errorf("the call in flight gave %+v", reply)
	}
	if err := agents[0].Ping(t.Context(), nil); err != nil {
		t.Errorf("a ping with no daemon: %v", err)
	}
	b.Serve()
	for _, agent := range agents {
		agent.Expect("(?s)Transfer.*browser is new", "browser_navigate", rig.Args{"url": s.listed.URL})
		if reply := agent.Call("browser_snapshot", nil); reply.IsError || strings.Contains(reply.Text, "browser is new") {
			t.Errorf("the second call gave %+v", reply)
		}
	}
	rig.Eventually(t, "both are told to list the tools again", func() bool { return announced.Load() >= 2 })
	if s.stores(t, 1); len(b.Pending()) > 0 {
		t.Errorf("the call was made again: %v", b.Pending())
	}
}

func TestALinkIsHandedToAClientAndDecidesNothing(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for _, version := range []string{"2025-11-25", "2026-07-28"} {
		s.listed.Reset()
		s.listed.Page("/", transferForm)
		links := make(chan string, 2)
		agent := rig.ConnectWith(t, &mcp.CommandTransport{Command: b.Command("mcp")}, version, &mcp.ClientOptions{
			Capabilities: &mcp.ClientCapabilities{Elicitation: &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}},
			ElicitationHandler: func(_ context.Context, request *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				links <- request.Params.URL
				return &mcp.ElicitResult{Action: "accept"}, nil
			},
		})
		for choice, want := range map[string]string{"reject": "^Rejected", "once": "Stored"} {
			agent.Go(s.listed.URL)
			paid := make(chan rig.Reply)
			go func() { paid <- agent.Click("#go") }()
			rig.Eventually(t, "the client has the link", func() bool { return len(links) > 0 })
			card := b.Card()
			if link := <-links; link != b.URL+"/approvals/"+card.ID {
				t.Errorf("%s: the link is %s", version, link)
			}
			b.Decide(card, choice)
			if reply := <-paid; !regexp.MustCompile(want).MatchString(reply.Text) {
				t.Errorf("%s, %s: %s", version, choice, reply.Text)
			}
		}
		s.stores(t, 1)
	}
}

func TestTheListOfTools(t *testing.T) {
	t.Parallel()
	outside := mcp.NewServer(&mcp.Implementation{Name: "outside"}, nil)
	add := func(name string) {
		outside.AddTool(&mcp.Tool{Name: name, InputSchema: rig.Args{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	}
	add("first")
	server := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return outside }, nil))
	t.Cleanup(server.Close)
	connections := fmt.Sprintf("connections:\n  crm: {type: mcp, url: %q}\n", server.URL)
	b := rig.Start(t, connections)

	command, said := b.Command("mcp"), filepath.Join(t.TempDir(), "stderr")
	command.Stderr = sure(os.Create(said))(t)
	var announced atomic.Int32
	agent := rig.ConnectWith(t, &mcp.CommandTransport{Command: command}, "", &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { announced.Add(1) },
	})
	list := sure(agent.ListTools(t.Context(), nil))(t)
	var readOnly []string
	for _, tool := range list.Tools {
		if tool.InputSchema.(map[string]any)["properties"] == nil {
			t.Errorf("%s has no properties", tool.Name)
		}
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			readOnly = append(readOnly, tool.Name)
		}
	}
	// Each of the browser's other tools acts on the page or can write a file.
	if want := []string{"approval_wait", "ask_person", "browser_wait_for", "note_list", "read_document", "reply_continue"}; !slices.Equal(readOnly, want) {
		t.Errorf("said to be read-only: %v", readOnly)
	}
	if list.CacheScope != "private" {
		t.Errorf("the cache scope is %q", list.CacheScope)
	}

	announces := func(change func(), tool string) {
		t.Helper()
		rig.Eventually(t, "the last change is announced", func() bool { return announced.Load() > 0 })
		announced.Store(0)
		change()
		rig.Eventually(t, tool+" is announced", func() bool {
			return announced.Load() > 0 && slices.ContainsFunc(sure(agent.ListTools(t.Context(), nil))(t).Tools, func(listed *mcp.Tool) bool { return listed.Name == tool })
		})
	}
	announces(func() { b.Accept(connections + "  work: {type: workspace}") }, "work_read_file")
	announces(func() {
		for i := range 100 {
			add(fmt.Sprint("more", i))
		}
	}, "crm_more99")
	rig.Eventually(t, "the long list is reported", func() bool {
		return strings.Contains(string(sure(os.ReadFile(said))(t)), "at most 128") && strings.Contains(b.Log(), "fewer connections")
	})
	if found := b.Run("", "doctor").Stdout; !strings.Contains(found, "at most 128") {
		t.Errorf("belay doctor says:\n%s", found)
	}
}
