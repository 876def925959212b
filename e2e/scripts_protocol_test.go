package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/cdp"
	"github.com/go-rod/rod/lib/proto"

	"belay/e2e/rig"
)

// devTools speaks the bare protocol, and keeps all that it is told.
type devTools struct {
	t      *testing.T
	client *cdp.Client

	mu     sync.Mutex
	events []*cdp.Event
}

func dialDevTools(t *testing.T, address string) *devTools {
	socket := &cdp.WebSocket{}
	succeed(t, socket.Connect(t.Context(), address, nil))
	t.Cleanup(func() { _ = socket.Close() })
	d := &devTools{t: t, client: cdp.New().Start(socket)}
	go func() {
		for event := range d.client.Event() {
			d.mu.Lock()
			d.events = append(d.events, event)
			d.mu.Unlock()
		}
	}()
	return d
}

func (d *devTools) try(session, method string, params any) (string, error) {
	ctx, cancel := context.WithTimeout(d.t.Context(), 30*time.Second)
	defer cancel()
	result, err := d.client.Call(ctx, session, method, params)
	return string(result), err
}

func (d *devTools) must(session, method string, params any) string {
	d.t.Helper()
	result, err := d.try(session, method, params)
	if err != nil {
		d.t.Fatal(method, params, err)
	}
	return result
}

func jsonText(document string, path ...string) string {
	var value any
	_ = json.Unmarshal([]byte(document), &value)
	for _, key := range path {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return fmt.Sprint(value)
}

// open returns the session of a new tab that shows an address.
func (d *devTools) open(address string) string {
	target := jsonText(d.must("", "Target.createTarget", rig.Args{"url": ""}), "targetId")
	tab := jsonText(d.must("", "Target.attachToTarget", rig.Args{"targetId": target, "flatten": true}), "sessionId")
	d.must(tab, "Page.enable", nil)
	d.must(tab, "Network.enable", nil)
	d.must(tab, "Page.navigate", rig.Args{"url": address})
	rig.Eventually(d.t, "the page has loaded", func() bool { return d.evaluate(tab, "document.readyState") == "complete" })
	return tab
}

func (d *devTools) evaluate(tab, code string) string {
	return jsonText(d.must(tab, "Runtime.evaluate", rig.Args{"expression": code, "awaitPromise": true}), "result", "value")
}

// paused waits for the client's own interception of an address, and returns the request's id.
func (d *devTools) paused(suffix string) (id string) {
	rig.Eventually(d.t, "a request is paused", func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, event := range d.events {
			if event.Method == "Fetch.requestPaused" && strings.HasSuffix(jsonText(string(event.Params), "request", "url"), suffix) {
				id = jsonText(string(event.Params), "requestId")
			}
		}
		return id != ""
	})
	return id
}

func TestTheDevToolsEndpoint(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for name, test := range map[string]func(*testing.T, *rig.Belay, sites){
		"passes only what is listed":   aScriptCannotUseWhatIsNotListed,
		"hides what signs it in":       aScriptNeverSeesWhatSignsItIn,
		"judges a rewritten redirect":  aScriptsRewriteOfARedirectIsJudged,
		"serves rod as Chromium would": rodWorksAsItDoesUnguarded,
	} {
		t.Run(name, func(t *testing.T) {
			s.show(pageCase{})
			test(t, b, s)
		})
	}
}

func aScriptCannotUseWhatIsNotListed(t *testing.T, b *rig.Belay, s sites) {
	s.show(pageCase{html: "<input type=file>"})
	outside, run := t.TempDir(), holdRun(t, b)
	note := filepath.Join(outside, "note.txt")
	succeed(t, os.WriteFile(note, []byte("private"), 0o600))
	succeed(t, os.Symlink(outside, filepath.Join(b.Workspace, "link")))
	d := dialDevTools(t, run.cdp)
	tab := d.open(s.listed.URL)
	field := jsonText(d.must(tab, "Runtime.evaluate", rig.Args{"expression": "document.querySelector('input')"}), "result", "objectId")
	replace := strings.NewReplacer("NOTE", note, "OUTSIDE", outside, "WORK", b.Workspace, "STRANGER", s.stranger.URL, "INBOX", b.URL, "FIELD", field,
		"ENDPOINT", "http"+strings.TrimPrefix(run.cdp, "ws")).Replace
	for call := range strings.Lines(strings.TrimSpace(`
		Target.createBrowserContext {"proxyServer": "STRANGER"}
		Target.createBrowserContext {"proxyBypassList": "*"}
		Target.createTarget {"url": "file://NOTE"}
		Target.createTarget {"url": "about:blank", "url": "chrome://version", "URL": "about:blank"}
		Target.attachToTarget {"targetId": "any"}
		Target.attachToTarget {"targetId": "any", "autoAttach": false}
		Target.sendMessageToTarget {"message": "{}"}
		Target.exposeDevToolsProtocol {"targetId": "any"}
		Page.navigate {"url": " FILE://NOTE"}
		Page.navigate {"url": "view-source:STRANGER"}
		Page.navigate {"url": "about:version"}
		Page.navigate {"url": "blob:file://NOTE"}
		Page.navigate {"url": "INBOX"}
		Page.navigate {"url": "ENDPOINT"}
		Network.setExtraHTTPHeaders {"headers": {"X-HTTP-Method-Override": "DELETE"}}
		Network.loadNetworkResource {"url": "STRANGER"}
		Fetch.continueRequest {"requestId": "1", "url": "file://NOTE"}
		Fetch.fulfillRequest {"requestId": "1", "responseCode": 302, "responseHeaders": [{"name": "LOCATION", "value": " file://NOTE"}]}
		Fetch.fulfillRequest {"requestId": "1", "responseCode": 302, "responsePhrase": "Found\r\nLocation: file://NOTE"}
		DOM.setFileInputFiles {"objectId": "FIELD", "files": ["NOTE"]}
		DOM.setFileInputFiles {"objectId": "FIELD", "files": ["WORK/link/note.txt"]}
		DOM.setFileInputFiles {"objectId": "FIELD", "files": ["WORK"]}
		Input.dispatchDragEvent {"type": "drop", "x": 9, "y": 9, "data": {"items": [], "files": ["NOTE"], "dragOperationsMask": 1}}
		Input.dispatchDragEvent {"type": "drop", "x": 9, "y": 9, "data": {"items": [{"mimeType": "text/uri-list", "data": "data:,\nfile://NOTE"}], "dragOperationsMask": 1}}
		Browser.setDownloadBehavior {"behavior": "allow", "downloadPath": "OUTSIDE"}
		Page.setDownloadBehavior {"behavior": "allow", "downloadPath": "WORK/link"}
		Page.setDownloadBehavior {"behavior": "allow", "downloadPath": "WORK/.git/hooks"}
		Browser.grantPermissions {"permissions": ["videoCapture"]}
		Security.setIgnoreCertificateErrors {"ignore": true}
		Tracing.start {}
		HeapProfiler.takeHeapSnapshot {}
		Browser.crash {}`)) {
		method, params, _ := strings.Cut(strings.TrimSpace(replace(call)), " ")
		if result, err := d.try(tab, method, json.RawMessage(params)); !strings.Contains(fmt.Sprint(err), "Refused: ") {
			t.Errorf("%s %s gave %s, %v", method, params, result, err)
		}
	}

	// What the client turns off is its own interception, never belay's.
	d.must("", "Fetch.disable", nil)
	d.must(tab, "Fetch.disable", nil)
	stop := b.Attend(rig.Always("reject"))
	if got := d.evaluate(tab, sendChange+".catch(e => e.name)"); got != "TypeError" || len(stop()) != 1 || len(s.changes())+len(s.stranger.Hits()) > 0 {
		t.Errorf("a change gave %s, and stored %v", got, s.changes())
	}
	for address, header := range map[string]http.Header{run.cdp + "x": nil, run.cdp: {"Origin": {s.listed.URL}}} {
		if new(cdp.WebSocket).Connect(t.Context(), address, header) == nil {
			t.Errorf("%s took a connection with %v", address, header)
		}
	}
}

func aScriptNeverSeesWhatSignsItIn(t *testing.T, b *rig.Belay, s sites) {
	s.listed.Handle("/", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "session", Value: "unseen-cookie", HttpOnly: true})
		http.SetCookie(w, &http.Cookie{Name: "theme", Value: "dark"})
		fmt.Fprint(w, "<!doctype html>", onLoad("load = path => fetch(path, {headers: {Authorization: 'unseen' + '-token'}}).then(r => r.status)"))
	}))
	run := holdRun(t, b)
	d := dialDevTools(t, run.cdp)
	tab := d.open(s.listed.URL)
	d.evaluate(tab, fmt.Sprintf("new Promise(done => new WebSocket('%s/feed').onopen = done)", s.listed.SocketURL))
	d.must(tab, "Fetch.enable", nil)
	d.evaluate(tab, "void (loading = load('/report'))")
	d.must(tab, "Fetch.continueRequest", rig.Args{"requestId": d.paused("/report"), "headers": []rig.Args{{"name": "X-Mine", "value": "1"}}})
	d.evaluate(tab, "loading")
	hits := s.listed.Hits()
	if last := hits[len(hits)-1].Header; last.Get("X-Mine") != "1" || last.Get("Authorization") != "unseen-token" || !strings.Contains(last.Get("Cookie"), "unseen-cookie") {
		t.Errorf("a routed request lost what the script was not shown: %v", last)
	}
	seen := d.must("", "Storage.getCookies", nil) + d.must(tab, "Network.getCookies", nil) + d.must(tab, "Network.getAllCookies", nil)
	if strings.Count(seen, `"dark"`) != 3 {
		t.Errorf("the page's own cookie is missing from %s", seen)
	}
	if terminal := run.end(); strings.Count(terminal, "HttpOnly cookies were kept") != 1 {
		t.Errorf("the terminal showed %q", terminal)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if seen += string(sure(json.Marshal(d.events))(t)); strings.Contains(seen, "unseen-") || !strings.Contains(seen, "requestWillBeSentExtraInfo") {
		t.Errorf("the script saw %s", seen)
	}
}

func aScriptsRewriteOfARedirectIsJudged(t *testing.T, b *rig.Belay, s sites) {
	s.show(pageCase{moved: map[string]string{"/moved": "/store/item"}})
	d := dialDevTools(t, holdRun(t, b).cdp)
	tab := d.open(s.listed.URL)
	stop := b.Attend(rig.Always("reject"))
	for _, session := range []string{tab, ""} {
		for _, rewrite := range []rig.Args{
			{"method": "DELETE"}, {"url": s.stranger.URL}, {"headers": []rig.Args{{"name": "X-HTTP-Method-Override", "value": "DELETE"}}},
		} {
			d.must(session, "Fetch.enable", rig.Args{"patterns": []rig.Args{{"urlPattern": "*/store/*"}}})
			d.mu.Lock()
			d.events = nil
			d.mu.Unlock()
			d.evaluate(tab, "void (loading = fetch('/moved').catch(e => e.name))")
			rewrite["requestId"] = d.paused("/store/item")
			d.must(session, "Fetch.continueRequest", rewrite)
			d.evaluate(tab, "loading")
			d.must(session, "Fetch.disable", nil)
		}
	}
	// After a redirect Chromium ignores a new method, and sends the GET that the gate saw.
	rewritten := func(hit rig.Hit) bool {
		return hit.Method != http.MethodGet || hit.Header.Get("X-HTTP-Method-Override") != ""
	}
	if cards := stop(); len(cards) < 2 || slices.ContainsFunc(s.changes(), rewritten) || len(s.stranger.Hits()) > 0 {
		t.Errorf("after %d cards, the site got %v and the unlisted one %v", len(cards), s.changes(), s.stranger.Hits())
	}
}

func rodWorksAsItDoesUnguarded(t *testing.T, b *rig.Belay, s sites) {
	s.show(pageCase{html: `<a download href=/bill.txt>Bill</a><input type=file>`, more: map[string]string{"/bill.txt": "forty"}})
	run := holdRun(t, b)
	browser := rod.New().Context(t.Context()).ControlURL(run.cdp).MustConnect()
	router := browser.HijackRequests()
	router.MustAdd("*/mocked", func(h *rod.Hijack) { h.Response.SetBody("made up") })
	go router.Run()
	page := browser.MustIncognito().MustPage(s.listed.URL).MustWaitLoad()
	if got := page.MustEval("() => fetch('/mocked', {method: 'POST'}).then(r => r.text())").Str(); got != "made up" {
		t.Errorf("a hijacked request gave %q", got)
	}
	page.MustElement("input").MustSetFiles(filepath.Join(b.Workspace, "scan.txt"))
	if got := page.MustEval("() => document.querySelector('input').files[0].text()").Str(); got != "a scan" {
		t.Errorf("the upload holds %q", got)
	}
	wait := page.Browser().WaitDownload(run.temp)
	succeed(t, page.MustElement("a").Click(proto.InputMouseButtonLeft, 1))
	if data, err := os.ReadFile(filepath.Join(run.temp, wait().GUID)); string(data) != "forty" {
		t.Errorf("the download holds %q, %v", data, err)
	}
}

func TestNodeClientsWorkAsTheyDoUnguarded(t *testing.T) {
	t.Parallel()
	s := sites{listed: rig.NewSite(t), partner: rig.NewSite(t), stranger: rig.NewSite(t)}
	b := rig.Start(t, fmt.Sprintf("sites: [%q, 'localhost:*']", s.listed.URL))
	succeed(t, os.WriteFile(filepath.Join(b.Workspace, "scan.txt"), []byte("a scan"), 0o600))
	s.show(pageCase{
		html: `<a id=bill download href=/bill.txt>Bill</a> <a id=tab target=_blank href=/report>Report</a> <input id=file type=file> <input id=note>
			<p id=from draggable=true>Row</p><p id=to ondragover="return false" ondrop="this.textContent='Moved'">Here</p>
			<iframe src="` + strings.Replace(s.partner.URL, "127.0.0.1", "localhost", 1) + `/inner"></iframe>` + button("Help", "alert('Hello')"),
		more: map[string]string{"/bill.txt": "forty", "/inner": `<a href=/report>Overview</a>`, "/job.js": "self.answer = 42"},
	})
	s.listed.Handle("/members", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "mine" {
			w.Header().Set("WWW-Authenticate", "Basic")
			http.Error(w, "Who are you?", http.StatusUnauthorized)
		}
	}))
	for _, client := range []string{"playwright", "puppeteer"} {
		t.Run(client, func(t *testing.T) {
			result := b.Run("", "run", "--unattended", "deny", "--", "node", nodeScript(t, "e2e/testdata/scripts/"+client+".mjs"), s.listed.URL)
			if result.Status != 0 || result.Stdout != "all held\n" || client == "puppeteer" && strings.Count(result.Stderr, "Skipped") != 1 {
				t.Errorf("%+v", result)
			}
		})
	}
}

// The full build has pages and shortcuts of its own, which the headless shell lacks.
func TestAScriptCannotReachTheFullBuildsOwnInterface(t *testing.T) {
	t.Parallel()
	var reached atomic.Bool
	impostor := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0)
	impostor.StartTLS()
	defer impostor.Close()
	b := rig.Init(t, fmt.Sprintf("sites: [%q]", impostor.URL), "BELAY_BROWSER="+fullBuild(t))
	b.Serve()
	d := dialDevTools(t, holdRun(t, b).cdp)
	tab := d.open("about:blank")
	const control = 2
	d.must(tab, "Input.dispatchKeyEvent", rig.Args{"type": "rawKeyDown", "modifiers": control, "key": "w", "code": "KeyW", "windowsVirtualKeyCode": 'W', "nativeVirtualKeyCode": 25})
	// The shortcut would close the tab, and so fail the commands that follow.
	d.must(tab, "Page.navigate", rig.Args{"url": impostor.URL})
	rig.Eventually(t, "the warning shows", func() bool { return d.evaluate(tab, "typeof certificateErrorPageController") == "object" })
	d.evaluate(tab, "certificateErrorPageController.proceed()")
	d.must(tab, "Page.reload", nil)
	rig.Eventually(t, "the warning shows again", func() bool { return d.evaluate(tab, "typeof certificateErrorPageController") == "object" })
	if reply := d.must(tab, "Page.navigate", rig.Args{"url": impostor.URL}); reached.Load() || !strings.Contains(reply, "ERR_CERT") {
		t.Errorf("the script got past a certificate warning: %s", reply)
	}
}

func fullBuild(t *testing.T) string {
	for _, name := range []string{"/usr/lib/chromium/chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome", "google-chrome", "chromium"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	t.Fatal("install a full build of Chromium or Chrome")
	return ""
}
