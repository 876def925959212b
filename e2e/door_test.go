package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/rig"
)

// processesBelow lists the living descendants of a process, with their command lines.
func processesBelow(t *testing.T, root int) map[int]string {
	t.Helper()
	output, err := exec.Command("ps", "-eww", "-o", "pid=,ppid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	found := map[int]string{}
	for grew := true; grew; {
		grew = false
		for line := range strings.Lines(string(output)) {
			fields := strings.Fields(line)
			pid, _ := strconv.Atoi(fields[0])
			parent, _ := strconv.Atoi(fields[1])
			if (parent == root || found[parent] != "") && found[pid] == "" && fields[2][0] != 'Z' {
				found[pid], grew = line, true
			}
		}
	}
	return found
}

// profilesOf lists the profile folders of a daemon's browsers.
func profilesOf(t *testing.T, b *rig.Belay) []string {
	t.Helper()
	var profiles []string
	for _, command := range processesBelow(t, b.PID()) {
		if found := regexp.MustCompile(`--user-data-dir=(\S+)`).FindStringSubmatch(command); found != nil && !slices.Contains(profiles, found[1]) {
			profiles = append(profiles, found[1])
		}
	}
	return profiles
}

func anyGone(profiles []string) bool {
	return slices.ContainsFunc(profiles, func(path string) bool { return syscall.Access(path, 0) != nil })
}

func TestABrowserGoesWithItsClientOrItsDaemon(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, transferForm)
	profiles := profilesOf(t, b)
	agent.Close()
	rig.Eventually(t, "the run's profile is gone", func() bool { return anyGone(profiles) })
	if status := b.Decide(card, "once"); status != http.StatusConflict {
		t.Errorf("a card outlived its client: %d", status)
	}

	card = s.hold(t, b, b.Agent(), transferForm)
	profiles = profilesOf(t, b)
	b.Kill(syscall.SIGKILL)
	for _, profile := range profiles {
		rig.Eventually(t, "the browser and its profile are gone", func() bool {
			return anyGone([]string{profile}) && exec.Command("pgrep", "-f", profile).Run() != nil
		})
	}
	b.Serve()
	if status := b.Decide(card, "once"); status != http.StatusConflict {
		t.Errorf("a card outlived its daemon: %d", status)
	}
	s.stores(t, 0)
}

func TestARunOutlivesItsBrowser(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	s.hold(t, b, agent, transferForm)
	for pid, command := range processesBelow(t, b.PID()) {
		if strings.Contains(command, "--remote-debugging-pipe") && !strings.Contains(command, "--type=") {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
	rig.Eventually(t, "the card is withdrawn", func() bool { return len(b.Pending()) == 0 })
	agent.Expect("(?s)closed well.*crashed", "browser_navigate", rig.Args{"url": s.listed.URL + "/report"})
	agent.Expect("closed", "browser_close", nil)
	agent.Expect("closed well", "browser_navigate", rig.Args{"url": s.listed.URL + "/report"})
}

func TestMCPStartsTheDaemon(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Page("/", "Started on demand")
	b := rig.Init(t, fmt.Sprintf("sites: [%q]", site.URL))
	agent := b.Agent()
	agent.Expect("Started on demand", "browser_navigate", rig.Args{"url": site.URL})

	listed, err := agent.ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	browserTools := slices.DeleteFunc(listed.Tools, func(tool *mcp.Tool) bool { return !strings.HasPrefix(tool.Name, "browser_") })
	if data, _ := json.Marshal(browserTools); len(browserTools) < 25 || len(data) >= 16_000 {
		t.Errorf("%d browser tools take %d bytes", len(browserTools), len(data))
	}
	for _, flags := range [][]string{{"--unattended", "allow"}, {"--unattended", "maybe"}, {"--room", "attic"}} {
		if result := b.Run("", append([]string{"mcp"}, flags...)...); result.Status != 2 || !strings.Contains(result.Stderr, flags[1]) {
			t.Errorf("%v: %+v", flags, result)
		}
	}
}

func TestABadLineIsAnsweredAndLosesNothing(t *testing.T) {
	t.Parallel()
	lines := []struct{ sent, answer string }{
		{`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-03-26","capabilities":{}}}`, `"serverInfo"`},
		{"\r", ""}, {`{"jsonrpc":`, "is not JSON"}, {`{"id":2}`, "not a JSON-RPC message"}, {`[]`, "batch is empty"},
		{strings.Repeat("x", 17<<20), "less than 16 MB"},
		{`[{"jsonrpc":"2.0","id":3,"method":"ping"}]`, `[{"jsonrpc":"2.0","id":3,"result"`},
		{`{"jsonrpc":"2.0","id":4,"method":"tools/call","params":{"name":"browser_clik"}}`, "browser_click"},
		{` {"jsonrpc":"2.0","id":5,"method":"ping"} `, `"id":5,"result"`},
	}
	var input []string
	for _, line := range lines {
		input = append(input, line.sent)
	}
	result := rig.Start(t, "").Run(strings.Join(input, "\n"), "mcp")
	for _, line := range lines {
		if result.Status != 0 || !strings.Contains(result.Stdout, line.answer) {
			t.Fatalf("want %s in %+v", line.answer, result)
		}
	}
}

func TestAWaitingCallSendsProgress(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	var notices atomic.Int32
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *mcp.ProgressNotificationClientRequest) { notices.Add(1) },
	})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: b.Command("mcp")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	call := &mcp.CallToolParams{Name: "browser_navigate", Arguments: rig.Args{"url": s.stranger.URL}}
	call.SetProgressToken("waiting")
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	go session.CallTool(ctx, call) //nolint:errcheck // only its progress matters
	rig.Eventually(t, "progress arrives", func() bool { return notices.Load() > 0 })
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestMCPOverHTTP(t *testing.T) {
	t.Parallel()
	s := sites{listed: rig.NewSite(t), partner: rig.NewSite(t), stranger: rig.NewSite(t)}
	b := rig.Start(t, fmt.Sprintf("%ssites: [%q]\nrooms: {narrow: {sites: [%q]}}", shortWait, s.partner.URL, s.listed.URL))
	s.daemon = b
	for _, version := range []string{"2025-06-18", "2026-07-28"} {
		t.Run(version, func(t *testing.T) {
			var made struct{ Token string }
			b.API(http.MethodPost, "/api/tokens", rig.Args{"name": "helper", "room": "narrow"}, &made)
			asAgent := &http.Client{Transport: bearer(made.Token)}
			agent := rig.ConnectAt(t, &mcp.StreamableClientTransport{Endpoint: b.URL + "/mcp", HTTPClient: asAgent, MaxRetries: -1}, version)
			card := s.hold(t, b, agent, transferForm)
			agent.Expect(card.ID, "browser_click", rig.Args{"target": "#go"})
			agent.Expect("^Held", "browser_navigate", rig.Args{"url": s.partner.URL})

			response, err := asAgent.Get(b.URL + "/api/approvals")
			if err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusUnauthorized {
				t.Errorf("an agent's token on the API: %v, %v", response, err)
			}
			b.API(http.MethodDelete, "/api/tokens/helper", nil, nil)
			if reply := agent.Call("browser_snapshot", nil); !reply.IsError || len(b.Pending()) > 0 {
				t.Errorf("after revoking: %q, with cards %v", reply.Text, b.Pending())
			}
		})
	}
}

func TestARunEndsWithItsHTTPClientAndItsSessionGoesOn(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	var made struct{ Token string }
	b.API(http.MethodPost, "/api/tokens", rig.Args{"name": "helper"}, &made)
	network, cutOff := context.WithCancel(t.Context())
	defer cutOff()
	client := &http.Client{Transport: severable{bearer(made.Token), network}}
	agent := rig.ConnectAt(t, &mcp.StreamableClientTransport{Endpoint: b.URL + "/mcp", HTTPClient: client, MaxRetries: -1}, "2025-06-18")
	agent.Expect("at most", "note_save", rig.Args{"text": strings.Repeat("x", 5<<20)})
	s.hold(t, b, agent, transferForm)
	session := agent.ID()
	cutOff()
	rig.Eventually(t, "the card is withdrawn", func() bool { return len(b.Pending()) == 0 })

	again := sure(http.NewRequestWithContext(t.Context(), http.MethodPost, b.URL+"/mcp",
		strings.NewReader(`{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{"name":"note_list"}}`)))(t)
	again.Header = http.Header{"Mcp-Session-Id": {session}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response := sure(bearer(made.Token).RoundTrip(again))(t) //nolint:bodyclose // it is, on the next line
	defer response.Body.Close()
	if reply := string(sure(io.ReadAll(response.Body))(t)); !strings.Contains(reply, "browser is new") {
		t.Errorf("the session's next call gave %s", reply)
	}
}

// severable is a transport whose requests all fail once a context has ended.
type severable struct {
	http.RoundTripper
	network context.Context
}

func (s severable) RoundTrip(r *http.Request) (*http.Response, error) {
	return s.RoundTripper.RoundTrip(r.WithContext(s.network))
}

func TestNotesPlansAndLongReplies(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, shortWait+"rooms: {first: {}, second: {}}")
	agent := b.Agent("--room", "first")
	agent.Expect("Saved", "note_save", rig.Args{"name": "long", "text": strings.Repeat("é", 9990) + " the end"})
	if reply := agent.Expect("reply_continue", "note_list", nil); len([]rune(reply.Text)) > 10_000 {
		t.Errorf("a reply of %d characters", len([]rune(reply.Text)))
	}
	agent.Expect("the end", "reply_continue", nil)
	b.Agent("--room", "second").Expect("no notes", "note_list", nil)
	b.Agent("--room", "first", "--read-only").Expect("^Refused", "note_forget", rig.Args{"name": "long"})
	agent.Expect("Removed", "note_forget", rig.Args{"name": "long"})

	agent.Expect("^Held", "submit_plan", rig.Args{"plan": "Pay everything", "steps": []string{"Read", "Pay"}})
	card := b.Card()
	b.API(http.MethodPost, "/api/approvals/"+card.ID+"/decision",
		rig.Args{"choice": "once", "digest": card.Digest, "edits": rig.Args{"plan": "Only read"}, "parts": []string{"1"}}, nil)
	if reply := collect(t, agent, card).Text; !strings.Contains(reply, "Only read") || !strings.Contains(reply, "leave out): Pay") {
		t.Error(reply)
	}
}

func TestThePracticeRunUnattended(t *testing.T) {
	t.Parallel()
	untouched := t.TempDir() + "/home"
	demo := exec.Command(rig.Binary(t), "demo")
	demo.Env = append(demo.Environ(), "BELAY_HOME="+untouched)
	output, err := demo.CombinedOutput()
	if err != nil || !strings.Contains(string(output), "skipped") || !strings.Contains(string(output), "received nothing") || !anyGone([]string{untouched}) {
		t.Errorf("%v\n%s", err, output)
	}
}

// BenchmarkHTTPDoor sets a snapshot over HTTP against the same over stdio.
func BenchmarkHTTPDoor(b *testing.B) {
	site := rig.NewSite(b)
	site.Page("/", strings.Repeat("<p><a href=/bill>A bill</a>", 100))
	belay := rig.Start(b, fmt.Sprintf("sites: [%q]", site.URL))
	var made struct{ Token string }
	belay.API(http.MethodPost, "/api/tokens", rig.Args{"name": "timed"}, &made)
	overHTTP := rig.Connect(b, &mcp.StreamableClientTransport{Endpoint: belay.URL + "/mcp", HTTPClient: &http.Client{Transport: bearer(made.Token)}})
	agents := []*rig.Agent{overHTTP, belay.Agent()}
	var took [2]time.Duration
	for _, agent := range agents {
		agent.Go(site.URL)
	}
	for b.Loop() {
		for i, agent := range agents {
			start := time.Now()
			agent.Expect("A bill", "browser_snapshot", nil)
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(float64(took[0])/float64(took[1]), "x-stdio")
}
