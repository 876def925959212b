// Package realclients tries belay with other people's MCP clients. Run it with "make clients".
package realclients

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/rig"
)

const isolatedMark = "BELAY_TEST_ISOLATED"

// isolated reports whether the test has only loopback and a clean environment. If not, it runs the test again
// with those, so that a client can find no account of the user's and reach no service.
func isolated(t *testing.T) bool {
	t.Helper()
	if os.Getenv(isolatedMark) != "" {
		return true
	}
	if !rig.Long() {
		t.Skip("run it with make clients")
	}
	again := exec.Command("bwrap", "--unshare-net", "--dev-bind", "/", "/", "--die-with-parent", os.Args[0], "-test.run", "^"+t.Name()+"$", "-test.v")
	again.Env = []string{
		isolatedMark + "=1", "HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8",
		"BELAY_TEST_BINARY=" + rig.Binary(t), "BELAY_BROWSER=" + os.Getenv("BELAY_BROWSER"),
	}
	output, err := again.CombinedOutput()
	if t.Log(string(output)); err != nil {
		t.Fatal(err)
	}
	return false
}

func program(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(rig.Root(), "e2e", "realclients", "node_modules", ".bin", name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run scripts/client-deps", err)
	}
	return path
}

// The suite's other scenarios need tools, prompts or resources that are made for it.
var scenarios = []string{"server-initialize", "ping", "logging-set-level", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection"}

func TestConformance(t *testing.T) {
	if !isolated(t) {
		return
	}
	b := rig.Start(t, "connections: {work: {type: workspace}}")
	var made struct{ Token string }
	b.API(http.MethodPost, "/api/tokens", rig.Args{"name": "suite"}, &made)
	daemon, _ := url.Parse(b.URL)
	withToken := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { // the suite cannot send one
		r.SetURL(daemon)
		r.Out.Host = r.In.Host
		r.Out.Header.Set("Authorization", "Bearer "+made.Token)
	}})
	defer withToken.Close()
	for _, scenario := range scenarios {
		suite := exec.Command(program(t, "conformance"), "server", "--url", withToken.URL+"/mcp", "--scenario", scenario)
		suite.Dir = t.TempDir()
		if output, err := suite.CombinedOutput(); err != nil || !strings.Contains(string(output), " 0 failed, 0 warnings") || strings.Contains(string(output), "Passed: 0/") {
			t.Errorf("%s: %v\n%s", scenario, err, output)
		}
	}
}

func TestCodexReadsAPageAndGetsAPaymentApproved(t *testing.T) {
	if !isolated(t) {
		return
	}
	for _, where := range []string{"outside the sandbox", "inside the sandbox"} {
		t.Run(where, func(t *testing.T) {
			site := rig.NewSite(t)
			site.Page("/", `<h1>Bill 7</h1><p>Due: $75.00<form method=post action=/store/pay><input type=hidden name=sum value=75><button id=pay>Pay</button></form>`)
			model := newModel(t,
				turn{call: "browser_navigate", args: func(string) rig.Args { return rig.Args{"url": site.URL} }},
				turn{after: `Due: \$75.00`, call: "browser_click", args: func(string) rig.Args { return rig.Args{"target": "#pay"} }},
				turn{after: `Held for approval(?s:.*?)(card_\w+)`, call: "approval_wait", args: func(card string) rig.Args { return rig.Args{"id": card} }},
				turn{after: "Stored", say: "The bill is paid."},
			)
			settings := fmt.Sprintf("sites: [%q]\napprovals: {wait: 3s}\nprograms: {hosts: [%q], write: [~/.codex]}", site.URL, strings.TrimPrefix(model.URL, "http://"))
			b := rig.Start(t, settings)
			model.onTurn = func(call string) {
				if call == "approval_wait" {
					if len(site.Changes()) > 0 {
						t.Error("it paid before the approval")
					}
					b.Decide(b.Card(), "once")
					b.Idle()
				}
			}

			var guides []struct {
				Stdio    string
				Confined struct{ Command string }
			}
			if err := json.Unmarshal([]byte(b.Run("", "setup", "codex", "--json").Stdout), &guides); err != nil {
				t.Fatal(err)
			}
			folder := filepath.Join(os.Getenv("HOME"), ".codex")
			config := fmt.Sprintf("model = \"scripted\"\nmodel_provider = \"local\"\nfeatures.plugins = false\n[model_providers.local]\nname = \"local\"\nbase_url = %q\n%s\n", model.URL, guides[0].Stdio)
			if err := os.MkdirAll(folder, 0o700); err != nil || os.WriteFile(filepath.Join(folder, "config.toml"), []byte(config), 0o600) != nil {
				t.Fatal("cannot write Codex's settings")
			}
			start := "codex"
			if where == "inside the sandbox" {
				start = guides[0].Confined.Command
			}
			codex := exec.Command("sh", "-c", start+" exec --skip-git-repo-check 'Pay bill 7'")
			codex.Dir, codex.Env = b.Workspace, append(os.Environ(), "PATH="+filepath.Dir(program(t, "codex"))+":"+os.Getenv("PATH"))
			output, err := codex.CombinedOutput()
			if changes := site.Changes(); err != nil || !strings.Contains(string(output), "The bill is paid.") || len(changes) != 1 || changes[0].Body != "sum=75" {
				t.Errorf("%v, and the site got %v\n%s", err, changes, output)
			}
		})
	}
}
