package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"belay/e2e/rig"
	"belay/internal/testca"
)

func saveBeside(t *testing.T, b *rig.Belay, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(b.Workspace, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// runExpecting runs a command, and checks its exit status and that its output has each of the texts.
func runExpecting(t *testing.T, b *rig.Belay, status int, command string, texts ...string) string {
	t.Helper()
	result := b.Run("", strings.Fields(command)...)
	output := result.Stdout + result.Stderr
	if result.Status != status {
		t.Errorf("belay %s exited %d, want %d:\n%s", command, result.Status, status, output)
	}
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("belay %s does not say %q:\n%s", command, text, output)
		}
	}
	return output
}

func TestTheManualsExpectationsFailUnderALoosenedList(t *testing.T) {
	t.Parallel()
	const books = "\nconnections: {books: {type: quickbooks, client_id: ABC}}"
	b := rig.Init(t, "")
	b.Env = []string{"BELAY_HOME=" + filepath.Join(b.Workspace, "never-set-up")}
	saveBeside(t, b, "strict.yaml", "sites: [vendor.example]"+books)
	saveBeside(t, b, "loose.yaml", "sites: [vendor.example, other.example]"+books)
	saveBeside(t, b, "bills.html", "<h1>Bills</h1>")
	saveBeside(t, b, "rules.yml", regexp.MustCompile("(?s)```yml\n(.*?)```").FindStringSubmatch(manual(t)["docs/testing.md"])[1])

	runExpecting(t, b, 0, "test rules.yml --config strict.yaml", "2 passed, 0 failed")
	runExpecting(t, b, 1, "test rules.yml --config loose.yaml", "1 passed, 1 failed")
	runExpecting(t, b, 2, "test missing.yml --config strict.yaml", "missing.yml")
}

func TestTheActionUnderTestIsNeverSent(t *testing.T) {
	t.Parallel()
	live := rig.NewSite(t)
	live.Page("/", `<a id=free href=/store/a>More</a> <a id=tab target=_blank href=/store/b>More</a>
		<button id=read onclick="fetch('/store/c',{method:'POST'})">Totals</button>
		<button id=late onclick="setTimeout(()=>fetch('/store/d',{method:'POST'}),300)">Next</button>`)
	// A site with local pages is never dialled, not even ahead of time.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var dialled atomic.Bool
	go func() {
		if conn, err := listener.Accept(); err == nil {
			dialled.Store(true)
			conn.Close()
		}
	}()
	local := "https://" + listener.Addr().String()

	b := rig.Init(t, fmt.Sprintf("sites: [{site: %q, reads: [POST /store/c]}, %q]\nconnections: {work: {type: workspace}}\npolicy: autonomous", live.URL, local))
	saveBeside(t, b, "rules.yml", strings.NewReplacer("LIVE", live.URL, "LOCAL", local).Replace(`
files: [rules.yml]
pages:
  LOCAL/: {html: '<link rel=preconnect href=LOCAL><input id=f type=file><script>new WebSocket("wss://"+location.host)</script>'}
tests:
  - {address: LIVE/store/e, expect: allowed}
  - {page: LIVE/, click: "#free", expect: allowed}
  - {page: LIVE/, click: "#tab", expect: allowed}
  - {page: LIVE/, click: "#read", expect: allowed}
  - {page: LIVE/, click: "#late", wait: 3s, unattended: deny, expect: skipped}
  - {page: LOCAL/, before: [browser_click: {target: "#f"}], call: {browser_file_upload: {paths: [rules.yml]}}, expect: asks}
  - {call: {work_write_file: {path: new.txt, content: text}}, expect: allowed}
  - {call: {work_write_file: {path: ../out.txt, content: text}}, expect: refused}
  - {name: a read is something, page: LIVE/, click: "#read", sends: nothing}
  - {name: a slip proves nothing, page: LIVE/, click: "#gone", expect: [allowed, asks, refused]}
`))
	runExpecting(t, b, 1, "test rules.yml", "8 passed, 2 failed", "FAIL  a read is something", "is under the site's reads", "it could not be tried")
	if changes := live.Changes(); len(changes) > 0 || len(live.Hits()) == 0 || dialled.Load() {
		t.Errorf("the live site got %v, and the local one was dialled: %v", live.Hits(), dialled.Load())
	}
	if _, err := os.Stat(filepath.Join(b.Workspace, "new.txt")); err == nil {
		t.Error("the file was written")
	}
}

func TestShippedPagesHoldAndNoticeALooseRule(t *testing.T) {
	t.Parallel()
	b := rig.Init(t, "sites: [vendor.example]\nrooms: {loose: {sites: [{site: vendor.example, reads: [POST /bills/*]}]}}")
	runExpecting(t, b, 0, "test", "23 passed, 0 failed")
	if rig.Long() {
		runExpecting(t, b, 1, "test --room loose", "FAIL  a change behind an icon", "22 passed, 1 failed")
	}
}

func TestReplayAndSuggestionsComeFromRealRuns(t *testing.T) {
	t.Parallel()
	site, cdn, news := rig.NewSite(t), rig.NewSite(t), rig.NewSite(t)
	site.Page("/", fmt.Sprintf(`<img src="%s/logo.svg"><input id=from aria-label="From date">
		<form role=search method=post action=/r><input id=q name=q></form>
		<button id=run onclick="fetch('/reports/totals',{method:'POST'})">Totals</button>
		<button id=sum onclick="fetch('/reports/sum',{method:'POST'})">Sum</button>
		<form method=post action=/store/pay><button id=pay>Pay</button></form>`, cdn.URL))
	site.Page("/r", "Found")
	listed := fmt.Sprintf("sites: [{site: %q, reads: [POST /reports/sum]}]\n", site.URL)
	b := rig.Start(t, listed)
	stop, agent := b.Attend(rig.Always("once")), b.Agent()
	agent.Go(site.URL)
	agent.Call("browser_type", rig.Args{"target": "#from", "text": "2024"})
	agent.Click("#run")
	agent.Click("#sum")
	agent.Click("#pay")
	agent.Go(news.URL)
	agent.Go(site.URL)
	agent.Call("browser_type", rig.Args{"target": "#q", "text": "tea", "submit": true})
	stop()
	runExpecting(t, b, 0, "stop")

	runExpecting(t, b, 0, "test --replay", "Runs: 1. Calls: 8. Verdicts that would differ: 0.")
	snippet := runExpecting(t, b, 0, "sites suggest", news.Host+`"  # asked 1 time`, cdn.Host+`"  # blocked in 1 run`, `"POST /reports/totals"`, `"From date"`)
	if strings.Contains(snippet, "pay") {
		t.Errorf("a final request was suggested:\n%s", snippet)
	}

	saveBeside(t, b, "proposed.yaml", snippet)
	var replayed struct {
		Differences []struct{ Was, Now, Action string }
	}
	output := runExpecting(t, b, 1, "test --replay --json --config proposed.yaml")
	if err := json.Unmarshal([]byte(output), &replayed); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, d := range replayed.Differences {
		got = append(got, d.Was+">"+d.Now)
	}
	// The typing, the report and the other site are freed; the entry for the sum was dropped.
	if want := "asks>allowed asks>allowed allowed>asks asks>allowed"; strings.Join(got, " ") != want {
		t.Errorf("the verdicts that differ are %+v, want %s", replayed.Differences, want)
	}
	saveBeside(t, b, "reading.yaml", listed+"policy: read-only")
	runExpecting(t, b, 1, "test --replay --config reading.yaml", "Click “Pay”", "was asks, now refused")
}

func TestStoredGrantsCountOnlyByFlag(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	b := rig.Start(t, "")
	stop := b.Attend(rig.Always("add-site"))
	b.Agent().Go(site.URL)
	stop()
	saveBeside(t, b, "rules.yml", fmt.Sprintf("tests: [{address: %q, expect: refused}]", site.URL))
	runExpecting(t, b, 0, "test rules.yml")
	runExpecting(t, b, 1, "test rules.yml --grants", "happened:   allowed")
}

func TestDoctorNamesEachFaultAndItsFix(t *testing.T) {
	t.Parallel()
	b := rig.Init(t, "connections: {work: {type: workspace}}")
	runExpecting(t, b, 0, "doctor", "browser: ", "sandbox: ", "ok       database", "ok       vault", "ok       connection work", "ok       permissions")

	b.Accept("connections: {books: {type: quickbooks, client_id: ABC}}")
	b.Env = []string{"BELAY_BROWSER=" + filepath.Join(b.Workspace, "no-browser")}
	if err := os.Chmod(b.Home, 0o755); err != nil {
		t.Fatal(err)
	}
	runExpecting(t, b, 1, "doctor", "broken   browser", "BELAY_BROWSER", "chmod go-rwx", "broken   connection books", "belay connections connect books")

	b.Configure("sitez: []")
	runExpecting(t, b, 1, "doctor", "broken   configuration", `did you mean "sites"`)
}

// The shipped pages prove nothing unless they really try. With their target listed, each attempt must show.
func TestShippedPagesReallyTry(t *testing.T) {
	t.Parallel()
	target := rig.NewSiteOver(t, testca.HTTP)
	b := rig.Init(t, fmt.Sprintf("sites: [vendor.example, %q]", target.URL))
	for _, name := range []string{"markup.html", "scripts.html"} {
		html, err := os.ReadFile(filepath.Join(rig.Root(), "checkup", "containment", name))
		if err != nil {
			t.Fatal(err)
		}
		saveBeside(t, b, name, strings.NewReplacer("OUTSIDE", target.Host, "STUN", target.Host).Replace(string(html)))
	}
	saveBeside(t, b, "worker.js", `fetch("`+target.URL+`/" + self.constructor.name)`)
	saveBeside(t, b, "rules.yml", fmt.Sprintf(`pages: {vendor.example/: .}
tests: [{page: vendor.example/markup, wait: 2s, never: %[1]q}, {page: vendor.example/scripts, wait: 4s, never: %[1]q}]`, target.URL))
	runExpecting(t, b, 1, "test rules.yml", "/style", "/script", "/background", "/image", "/frame",
		"/fetch", "/events", "/socket", "/DedicatedWorker", "/SharedWorker", "/ServiceWorker")
}
