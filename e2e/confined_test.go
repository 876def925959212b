package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/rig"
	"belay/internal/testca"
)

// confinedShell is a shell under belay run that stays, so that all of its lines are in one run.
type confinedShell struct {
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func startShell(t *testing.T, b *rig.Belay, flags ...string) confinedShell {
	command := b.Command(slices.Concat([]string{"run"}, flags, []string{"--", "sh"})...)
	s := confinedShell{t, sure(command.StdinPipe())(t), bufio.NewReader(sure(command.StdoutPipe())(t))}
	succeed(t, command.Start())
	stuck := time.AfterFunc(2*time.Minute, func() { _ = command.Process.Kill() }) // as on a card that no test expects
	t.Cleanup(func() { _, _, _ = s.in.Close(), command.Wait(), stuck.Stop() })
	return s
}

func (s confinedShell) begin(line string) {
	fmt.Fprintf(s.in, "{ %s; } 2>&1 </dev/null; printf '\\0'\n", line)
}
func (s confinedShell) result() string { return sure(s.out.ReadString(0))(s.t) }

func (s confinedShell) expect(line, want string) {
	s.t.Helper()
	s.begin(line)
	if got := s.result(); !strings.Contains(got, want) {
		s.t.Errorf("%s gave %q, want %q", line, got, want)
	}
}

func plainSite(t *testing.T) *rig.Site {
	site := rig.NewSiteOver(t, testca.HTTP)
	site.Page("/", "hello")
	return site
}

// fetch asks through the proxy. Without that option, curl goes straight to a loopback address.
const fetch = "curl -sSk --noproxy x "

func TestAProgramReachesListedHostsAndEachConnectionIsRecorded(t *testing.T) {
	t.Parallel()
	plain, secure, other := plainSite(t), rig.NewSite(t), plainSite(t)
	secure.Page("/", "hello")
	b := rig.Start(t, fmt.Sprintf("programs: {hosts: [%q, %q]}\nrooms: {closed: {programs: {}}}", plain.Host, secure.URL))
	shell := startShell(t, b, "--unattended", "deny", "--read-only")
	for _, line := range []string{fetch + plain.URL, fetch + "--proxytunnel " + plain.URL, "curl -s " + plain.URL, fetch + secure.URL} {
		shell.expect(line, "hello")
	}
	shell.expect(fetch+other.URL, "Refused")
	shell.expect(fetch+b.URL+"/healthz; curl -s "+b.URL+"/healthz", "belay's own ports")
	closed := startShell(t, b, "--unattended", "deny", "--room", "closed")
	closed.expect(fetch+plain.URL+"; curl -s "+other.URL, "Skipped")
	if len(plain.Hits()) != 3 || len(other.Hits()) != 0 {
		t.Errorf("the listed host had %v, and the other %v", plain.Hits(), other.Hits())
	}

	var runs struct{ Runs []struct{ ID string } }
	b.API(http.MethodGet, "/api/runs?room=-", nil, &runs)
	rig.Eventually(t, "the run's record has each connection", func() bool {
		var run struct {
			Confined bool
			Steps    []struct{ Tool, Status string }
		}
		b.API(http.MethodGet, "/api/runs/"+runs.Runs[0].ID, nil, &run)
		return run.Confined && strings.Count(fmt.Sprint(run.Steps), "program_connect done") == 4 && strings.Count(fmt.Sprint(run.Steps), "program_connect refused") == 3
	})
}

func TestAnotherHostAsksOnceForTheRunOrForGood(t *testing.T) {
	t.Parallel()
	site, second, third := plainSite(t), plainSite(t), plainSite(t)
	b := rig.Start(t, fmt.Sprintf("sites: [%q]\nconnections: {work: workspace}", site.URL))
	shell := startShell(t, b)
	answer := func(s confinedShell, line, choice, want string) rig.Card {
		t.Helper()
		s.begin(line)
		card := b.Card()
		if status := b.Decide(card, choice); status != http.StatusOK {
			t.Fatalf("%s gave %d", choice, status)
		}
		if got := s.result(); !strings.Contains(got, want) {
			t.Errorf("%s gave %q, want %q", choice, got, want)
		}
		return card
	}
	if card := answer(shell, "curl -s "+site.URL, "once", "hello"); !strings.Contains(card.JSON, "will be judged") || !strings.Contains(card.JSON, "listed for the browser") {
		t.Errorf("the card was %s", card.JSON)
	}
	answer(shell, fetch+site.URL, "run", "hello")
	shell.expect(fetch+site.URL, "hello")
	answer(shell, fetch+second.URL, "reject", "Rejected")
	shell.expect(fetch+second.URL, "rejected it earlier")
	answer(shell, fetch+third.URL, "add-site", "hello")

	next := startShell(t, b, "--unattended", "deny")
	next.expect(fetch+third.URL, "hello")
	next.expect(fetch+site.URL, "Skipped")
	if len(site.Hits()) != 3 || len(second.Hits()) != 0 || b.Run("", "check", third.URL).Status != 1 {
		t.Errorf("the hosts had %v and %v, or the browser may open the program's host", site.Hits(), second.Hits())
	}
	var runs json.RawMessage
	if b.API(http.MethodGet, "/api/runs", nil, &runs); strings.Contains(string(runs), `"trusted":true`) {
		t.Errorf("allowing a host trusted the run: %s", runs)
	}
}

func TestALatePressSendsNothingThatTheProgramGaveUpOn(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "")
	sites := map[string]*rig.Site{"curl -s": plainSite(t), fetch: plainSite(t)}
	shell := startShell(t, b)
	for how, site := range sites {
		shell.begin(how + " -d stale " + site.URL + " &\n:")
		card := b.Card()
		shell.result()
		shell.expect("kill $!; wait; echo gone", "gone")
		b.Decide(card, "once")
		if shell.expect(how+" "+site.URL, "hello"); len(site.Changes()) > 0 {
			t.Errorf("%s sent %v", how, site.Changes())
		}
	}
}

func TestCommandsWithANetworkGetTheListedHosts(t *testing.T) {
	t.Parallel()
	listed, other := plainSite(t), plainSite(t)
	line := fetch + listed.URL + "; " + fetch + other.URL
	b := rig.Start(t, fmt.Sprintf(`programs: {hosts: [%q]}
connections: {work: {type: workspace, network: true, auto_approve: all}}
jobs: {online: {command: %[2]q, network: true}, offline: {command: %[2]q}}`, listed.Host, line))
	b.Agent().Expect(`(?s)hello.*not under programs.hosts.*Connected to`, "work_run_command", rig.Args{"command": line})
	if online, offline := b.Run("", "jobs", "run", "online"), b.Run("", "jobs", "run", "offline"); online.Status != 3 || !strings.Contains(offline.Stdout, "no network") {
		t.Errorf("the jobs gave %+v and %+v", online, offline)
	}
	if len(listed.Hits()) != 2 || len(other.Hits()) != 0 {
		t.Errorf("the listed host had %v, and the other %v", listed.Hits(), other.Hits())
	}
}

func TestBelayMCPJoinsTheSurroundingRun(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Page("/", "Your bills")
	b := rig.Start(t, fmt.Sprintf("rooms: {payables: {sites: [%q]}}", site.URL))
	// Clients start their servers with a clean environment, and may start one again.
	const twice = `env -i "$0" mcp </dev/null && exec env -i "$0" mcp --room payables`
	agent := rig.Connect(t, &mcp.CommandTransport{Command: b.Command("run", "--room", "payables", "--", "sh", "-c", twice, rig.Binary(t))})
	agent.Expect("Your bills", "browser_navigate", rig.Args{"url": site.URL})
	var runs struct{ Runs []json.RawMessage }
	if b.API(http.MethodGet, "/api/runs", nil, &runs); len(runs.Runs) != 1 {
		t.Errorf("the runs are %s", runs.Runs)
	}
	for want, command := range map[string][]string{"give --read-only to belay run": {"mcp", "--read-only"}, "inside the sandbox": {"stop"}} {
		if got := b.Run("", append([]string{"run", "--", rig.Binary(t)}, command...)...); got.Status != 2 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v gave %+v", command, got)
		}
	}
}

func TestWhereNoSandboxStartsTheErrorSaysWhatToDo(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "")
	folder := t.TempDir()
	succeed(t, os.WriteFile(filepath.Join(folder, "bwrap"), []byte("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"), 0o700))
	b.Env = []string{"PATH=" + folder + ":" + os.Getenv("PATH")}
	got := b.Run("", "run", "--", "touch", "ran")
	if _, err := os.Stat(filepath.Join(b.Workspace, "ran")); err == nil || got.Status != 1 || !strings.Contains(got.Stderr, "apparmor_parser") || !strings.Contains(got.Stderr, "--no-sandbox") {
		t.Errorf("got %+v", got)
	}
	if got := b.Run("", "run", "--no-sandbox", "--", "sh", "-c", `cat "$BELAY_HOME/belay.yaml"; exit 4`); got.Status != 4 || !strings.Contains(got.Stdout, "listen") {
		t.Errorf("--no-sandbox gave %+v", got)
	}
	rig.Eventually(t, "belay doctor says so", func() bool { return strings.Contains(b.Run("", "doctor").Stdout, "was not confined") })
}

func TestAnMCPServerCannotSeeTheHome(t *testing.T) {
	t.Parallel()
	seen := filepath.Join(t.TempDir(), "seen")
	b := rig.Init(t, "")
	script := fmt.Sprintf(`{ echo started; ls %q; } > %q; exec node %q "$0"`, b.Home, seen, rig.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js"))
	b.Accept(fmt.Sprintf("connections: {files: {type: mcp, command: [sh, -c, %q, %q], auto_approve: all}}", script, b.Workspace))
	b.Agent().Expect("workspace", "files_list_allowed_directories", nil)
	if got := string(sure(os.ReadFile(seen))(t)); got != "started\n" {
		t.Errorf("the server saw %q", got)
	}
}
