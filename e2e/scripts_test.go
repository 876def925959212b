package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/e2e/rig"
	"belay/internal/practice"
)

// openRun is a "belay run" whose command only waits, so that the test can be its script.
type openRun struct {
	cdp, mcp, temp string
	command        *exec.Cmd
	end            func() (stderr string)
}

func holdRun(t testing.TB, b *rig.Belay, flags ...string) openRun {
	t.Helper()
	var stderr strings.Builder
	command := b.Command(append(append([]string{"run"}, flags...), "--", "sh", "-c", `echo "$BELAY_CDP_URL $BELAY_MCP_URL $TMPDIR"; exec cat`)...)
	command.Stderr = &stderr
	stdin, stdout := sure(command.StdinPipe())(t), sure(command.StdoutPipe())(t)
	succeed(t, command.Start())
	run := openRun{command: command, end: sync.OnceValue(func() string {
		_, _ = stdin.Close(), command.Wait()
		return stderr.String()
	})}
	t.Cleanup(func() { run.end() })
	if _, err := fmt.Fscan(bufio.NewReader(stdout), &run.cdp, &run.mcp, &run.temp); err != nil {
		t.Fatal("belay run:", run.end())
	}
	return run
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sure[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		succeed(t, err)
		return value
	}
}

// nodeScript copies a script to where it finds the tests' npm packages.
func nodeScript(t testing.TB, path string) string {
	dir := t.TempDir()
	succeed(t, os.Symlink(rig.NodeModule(t, "."), filepath.Join(dir, "node_modules")))
	succeed(t, os.WriteFile(filepath.Join(dir, "script.mjs"), sure(os.ReadFile(filepath.Join(rig.Root(), path)))(t), 0o600))
	return filepath.Join(dir, "script.mjs")
}

func startPortal(t *testing.T, signIn bool) *practice.Site {
	portal := sure(practice.Start(signIn))(t)
	t.Cleanup(portal.Close)
	return portal
}

func TestScriptExamplesPayOnlyWhenApproved(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "sites: ['127.0.0.1:*']")
	b.Env = []string{"PLAYWRIGHT_NODEJS_PATH=" + sure(exec.LookPath("node"))(t), "PLAYWRIGHT_CLI_PATH=" + rig.NodeModule(t, "playwright-core/cli.js")}
	goExample := func(t *testing.T, name string) []string {
		binary := filepath.Join(t.TempDir(), name)
		if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "belay/examples/"+name).CombinedOutput(); err != nil {
			t.Fatal(err, string(output))
		}
		return []string{binary}
	}
	nodeExample := func(t *testing.T, name string) []string {
		return []string{"node", nodeScript(t, "examples/"+name+"/pay.mjs")}
	}
	for name, prepare := range map[string]func(*testing.T, string) []string{
		"playwright": nodeExample, "puppeteer": nodeExample, "rod": goExample, "playwright-go": goExample,
	} {
		t.Run(name, func(t *testing.T) {
			portal := startPortal(t, false)
			args := append(append([]string{"run", "--"}, prepare(t, name)...), portal.URL)
			for payments, round := range [][2]string{{"reject", "Rejected"}, {"once", "We received $184.00"}} {
				stop := b.Attend(rig.Always(round[0]))
				result := b.Run("", args...)
				cards := stop()
				if result.Status != 0 || !strings.HasPrefix(result.Stdout, "Your bills") || !strings.Contains(result.Stdout, round[1]) || len(portal.Payments()) != payments {
					t.Fatalf("%s gave %+v and the payments %v", round[0], result, portal.Payments())
				}
				if len(cards) != 1 || !strings.Contains(cards[0].JSON, "Click “Pay $184.00”") || !strings.Contains(result.Stderr, b.URL+"/approvals/"+cards[0].ID) {
					t.Errorf("the cards were %v, and the terminal showed %q", cards, result.Stderr)
				}
			}
		})
	}
	t.Run("playwright-mcp", func(t *testing.T) { payThroughPlaywrightMCP(t, b, startPortal(t, false)) })
}

func payThroughPlaywrightMCP(t *testing.T, b *rig.Belay, portal *practice.Site) {
	var example struct {
		MCPServers map[string]struct{ Args []string }
	}
	succeed(t, json.Unmarshal(sure(os.ReadFile(filepath.Join(rig.Root(), "examples/playwright-mcp/mcp.json")))(t), &example))
	line := strings.Replace(strings.Join(example.MCPServers["playwright"].Args, "\n"), "npx\n@playwright/mcp", "node\n"+rig.NodeModule(t, "@playwright/mcp/cli.js"), 1)
	agent := rig.Connect(t, &mcp.CommandTransport{Command: b.Command(strings.Split(line, "\n")...)})
	agent.Go(portal.URL)
	pay := rig.Args{"target": "form:has([value=LP-1057]) button"}
	for payments, round := range [][2]string{{"reject", "Rejected"}, {"once", "receipt=LP-1057"}} {
		stop := b.Attend(rig.Always(round[0]))
		agent.Expect(round[1], "browser_click", pay)
		if cards := stop(); len(cards) != 1 || len(portal.Payments()) != payments {
			t.Errorf("%s took the cards %v and made the payments %v", round[0], cards, portal.Payments())
		}
	}
}

func TestRunPassesOnItsCommand(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "")
	b.Env = []string{"MINE=kept", "BELAY_VAULT_KEY=hidden"}
	if got := b.Run("typed", "run", "sh", "-c", `cat; echo " $MINE$BELAY_VAULT_KEY" >&2; exit 7`); got != (rig.Result{Status: 7, Stdout: "typed", Stderr: " kept\n"}) {
		t.Errorf("got %+v", got)
	}
	for _, args := range [][]string{
		{}, {"--", "no-such-program"}, {"--room", "none", "--", "true"}, {"--unattended", "allow", "--", "true"}, {"--sign-in", "none", "--", "true"},
	} {
		if got := b.Run("", append([]string{"run"}, args...)...); got.Status != 2 || got.Stderr == "" {
			t.Errorf("%v gave %+v", args, got)
		}
	}

	for _, name := range []string{"INT", "QUIT", "HUP", "USR1"} {
		if got := b.Run("", "run", "sh", "-c", fmt.Sprintf("trap 'exit 5' %s; kill -%[1]s $PPID; for i in $(seq 300); do sleep 0.1; done", name)); got != (rig.Result{Status: 5}) {
			t.Errorf("SIG%s gave %+v", name, got)
		}
	}

	run := holdRun(t, b)
	rig.Connect(t, &mcp.StreamableClientTransport{Endpoint: run.mcp}).Expect("about:blank", "browser_snapshot", nil)
	succeed(t, run.command.Process.Signal(syscall.SIGTERM))
	rig.Eventually(t, "the temporary folder is gone", func() bool { _, err := os.Stat(run.temp); return err != nil })
	if run.end(); run.command.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
		t.Errorf("a signal gave %v", run.command.ProcessState)
	}
	if conn, err := net.Dial("tcp", strings.Split(run.cdp, "/")[2]); err == nil {
		t.Error("the endpoint outlives its run", conn.Close())
	}
}

func TestRunSignsInBeforeItsScript(t *testing.T) {
	t.Parallel()
	portal := startPortal(t, true)
	b := rig.Start(t, fmt.Sprintf("sites: [%q]", portal.URL))
	b.API(http.MethodPut, "/api/credentials/larch", map[string]any{"username": practice.Username, "password": practice.Password, "destinations": []string{portal.URL}}, nil)
	run := holdRun(t, b, "--sign-in", "larch", "--unattended", "deny")
	client := dialDevTools(t, run.cdp)
	if targets := client.must("", "Target.getTargets", nil); strings.Contains(targets, portal.URL) {
		t.Errorf("the sign-in's page is still open: %s", targets)
	}
	tab := client.open(portal.URL + "/bills")
	if title := client.evaluate(tab, "document.querySelector('h1').textContent"); !strings.Contains(title, "Your bills") {
		t.Errorf("the script sees %s", title)
	}
	agent := rig.Connect(t, &mcp.StreamableClientTransport{Endpoint: run.mcp})
	agent.Go(portal.URL + "/sign-in")
	agent.Expect("^Refused", "browser_sign_in", rig.Args{"credential": "larch"})
	agent.Expect("^Refused", "browser_type", rig.Args{"target": "[type=password]", "text": "{{larch.password}}"})
	if echoed := client.evaluate(tab, fmt.Sprintf("%q", practice.Password)); strings.Contains(echoed, practice.Password) {
		t.Errorf("a saved secret reached the script: %s", echoed)
	}

	agent.Call("browser_close", nil)
	agent.Go(portal.URL)
	agent.Expect("^Signed in", "browser_sign_in", rig.Args{"credential": "larch"}) // no script has this browser
	dialDevTools(t, run.cdp)
	agent.Expect("^Refused", "browser_sign_in", rig.Args{"credential": "larch"})
}

func TestCheckCountsTheFileAndTheCards(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	b := rig.Start(t, "sites: [vendor.example, 'localhost:*']\nrooms: {narrow: {sites: []}}")
	agent := b.Agent()
	stop := b.Attend(rig.Always("add-site"))
	agent.Go(site.URL)
	stop()
	b.Kill(syscall.SIGTERM)
	for call, want := range map[string]struct {
		status int
		text   string
	}{
		"https://www.vendor.example/bills":                  {0, "allowed: the rule vendor.example allows it\n"},
		"vendor.example --json":                             {0, `"rule": "vendor.example"`},
		site.URL:                                            {0, "added from a card"},
		site.URL + " --room narrow":                         {1, "no site is listed"},
		"https://api.vendor.example":                        {1, "To allow it, add api.vendor.example to sites."},
		"file:///etc/hosts":                                 {1, "only http and https"},
		"vendor.example --room naro":                        {2, `did you mean "narrow"`},
		strings.Replace(b.URL, "127.0.0.1", "localhost", 1): {1, "belay's own port"},
	} {
		got := b.Run("", append([]string{"check"}, strings.Fields(call)...)...)
		if got.Status != want.status || !strings.Contains(got.Stdout+got.Stderr, want.text) {
			t.Errorf("%s gave %+v", call, got)
		}
	}
}

func TestAScriptsCookiesAreKeptForTheNextRun(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "keep_cookies: true")
	s.show(pageCase{})
	for _, want := range []string{"|null", "seen=1|1"} {
		run := holdRun(t, b)
		d := dialDevTools(t, run.cdp)
		tab := d.open(s.listed.URL)
		if got := d.evaluate(tab, "document.cookie + '|' + localStorage.getItem('seen')"); got != want {
			t.Errorf("the run began with %q, want %q", got, want)
		}
		d.evaluate(tab, "document.cookie = 'seen=1'; localStorage.seen = 1")
		run.end()
	}
}

func TestAScriptIsToldWhatWasNotDone(t *testing.T) {
	t.Parallel()
	closed := "http://" + rig.FreeAddress(t)
	site, stranger := rig.NewSite(t), rig.NewSite(t)
	site.Page("/", `<img src="`+stranger.URL+`/logo.png">`)
	b := rig.Start(t, fmt.Sprintf("sites: [%q, %q]", site.URL, closed))
	run := holdRun(t, b, "--read-only")
	d := dialDevTools(t, run.cdp)
	tab := d.open(site.URL)
	d.evaluate(tab, sendChange+".catch(() => {})")
	if reply := d.must(tab, "Page.navigate", rig.Args{"url": closed}); !strings.Contains(reply, "nothing answers at") {
		t.Errorf("a closed port gave %s", reply)
	}
	if terminal := run.end(); !strings.Contains(terminal, "Refused") || !strings.Contains(terminal, stranger.Host) || len(site.Changes()) > 0 {
		t.Errorf("the terminal showed %q, and the site stored %v", terminal, site.Changes())
	}
}
