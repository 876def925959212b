package chromium

import (
	"bufio"
	"context"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/internal/testca"
)

// fullBuild returns the Chromium that can have a window, whatever BELAY_BROWSER names.
func fullBuild(t *testing.T) string {
	path, err := firstFit(candidates, Manner{Window: true})
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func onBothBuilds(t *testing.T, test func(t *testing.T, path string)) {
	t.Run("usual", func(t *testing.T) { test(t, "") })
	t.Run("full", func(t *testing.T) { test(t, fullBuild(t)) })
}

// visit opens an address in a new tab, and returns a way to run scripts there as after a click.
func visit(t *testing.T, p *Process, address string) (run func(script string) string) {
	var target proto.TargetCreateTargetResult
	var tab proto.TargetAttachToTargetResult
	call := func(request proto.Request, result any) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
		defer cancel()
		if err := p.conn.Call(ctx, string(tab.SessionID), request, result); err != nil {
			t.Fatal(err)
		}
	}
	call(proto.TargetCreateTarget{URL: "about:blank"}, &target)
	call(proto.TargetAttachToTarget{TargetID: target.TargetID, Flatten: true}, &tab)
	call(proto.EmulationSetFocusEmulationEnabled{Enabled: true}, nil)
	call(proto.PageEnable{}, nil)
	for _, request := range p.TabSetup() {
		call(request, nil)
	}
	call(proto.PageNavigate{URL: address}, nil)
	run = func(script string) string {
		t.Helper()
		var reply proto.RuntimeEvaluateResult
		call(proto.RuntimeEvaluate{Expression: script, AwaitPromise: true, UserGesture: true}, &reply)
		return reply.Result.Value.String()
	}
	run(`new Promise(done => document.readyState == "complete" ? done() : onload = done)`)
	return run
}

// headerSite shows what it hears, and its /frame sets a cookie and tells the parent whether that came back.
func headerSite(t *testing.T) string {
	return testca.Serve(t, testca.HTTPS, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		switch r.URL.Path {
		case "/frame":
			w.Header().Set("Set-Cookie", "session=1; Secure; SameSite=None")
			http.Redirect(w, r, "/framed", http.StatusFound)
		case "/framed":
			fmt.Fprintf(w, `<script>parent.postMessage(%q, "*")</script>`, r.Header.Get("Cookie"))
		default:
			fmt.Fprint(w, r.Header.Get("Accept-Language"), " ", r.UserAgent())
		}
	})).URL
}

var testAuthority = []*x509.Certificate{testca.Certificate()}

func TestBothBuildsBehaveAlike(t *testing.T) {
	site := headerSite(t)
	onBothBuilds(t, func(t *testing.T, path string) {
		manner := Manner{Language: "de-CH", Timezone: "Asia/Tokyo", UserAgent: "OfficeAgent/1 (accounts)"}
		run := visit(t, launch(t, Options{Path: path, Authorities: testAuthority, Manner: manner}), strings.Replace(site, "127.0.0.1", "localhost", 1))
		for script, want := range map[string]string{
			"document.body.innerText.replace(';q=0.9', '')":                   "de-CH,de OfficeAgent/1 (accounts)",
			"navigator.language + ' ' + navigator.userAgent":                  "de-CH OfficeAgent/1 (accounts)",
			"Intl.DateTimeFormat().resolvedOptions().timeZone":                "Asia/Tokyo",
			"Intl.DateTimeFormat().resolvedOptions().locale":                  "de-CH",
			"String(navigator.webdriver)":                                     "true",
			"typeof PublicKeyCredential":                                      "undefined",
			"navigator.clipboard.writeText('a').then(() => 'copied', String)": "copied",
			"navigator.clipboard.readText().catch(e => e.name)":               "NotAllowedError",
			"Promise.race([navigator.credentials.get({publicKey: {challenge: new Uint8Array(16)}}).then(String, e => e.name), new Promise(d => setTimeout(d, 5000, 'stalled'))])": "NotSupportedError",
			`new Promise(done => { onmessage = e => done(e.data); document.body.append(Object.assign(document.createElement("iframe"), {src: "` + site + `/frame"})) })`:          "session=1",
		} {
			if got := run(script); got != want {
				t.Errorf("%s gave %q, want %q", script, got, want)
			}
		}
	})
}

func TestTheSystemsLanguageOrElseEnglish(t *testing.T) {
	for locale, want := range map[string]string{"de_DE.UTF-8": "de-DE", "fr_BE@euro": "fr-BE", "nl": "nl", "C.UTF-8": "en-US", "POSIX": "en-US"} {
		t.Setenv("LC_ALL", locale)
		if got := systemLanguage().String(); got != want {
			t.Errorf("%s gave %s", locale, got)
		}
	}
}

func TestAWindowNeedsADisplayAndHidesNothing(t *testing.T) {
	options := Options{Path: fullBuild(t), Authorities: testAuthority, Manner: Manner{Window: true}}
	screen := exec.CommandContext(t.Context(), "Xvfb", "-displayfd", "1", "-nolisten", "tcp")
	if screen.Err != nil {
		t.Skip("there is no Xvfb")
	}
	t.Setenv("WAYLAND_DISPLAY", "")
	t.Setenv("DISPLAY", "")
	if _, err := Launch(t.Context(), options); err == nil || !strings.Contains(err.Error(), "no DISPLAY") {
		t.Errorf("with no display: %v", err)
	}
	screen.Cancel = func() error { return screen.Process.Signal(os.Interrupt) } // so that it removes its socket
	output, _ := screen.StdoutPipe()
	if err := screen.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = screen.Wait() })
	number, _ := bufio.NewReader(output).ReadString('\n')
	t.Setenv("DISPLAY", ":"+strings.TrimSpace(number))
	run := visit(t, launch(t, options), headerSite(t))
	if got := run(`JSON.stringify([navigator.webdriver, /Headless/.test(document.body.innerText), /Chrome/.test(document.body.innerText)])`); got != "[true,false,true]" {
		t.Errorf("automated, headless, loaded: %s", got)
	}
}

func TestASnapIsPassedOverOrExplained(t *testing.T) {
	dir := t.TempDir()
	script, link, plain, shell := filepath.Join(dir, "chromium-browser"), filepath.Join(dir, "chromium"), filepath.Join(dir, "chrome"), filepath.Join(dir, "headless_shell")
	for path, text := range map[string]string{script: "#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n", filepath.Join(dir, "snap"): "", plain: "", shell: ""} {
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("snap", link); err != nil {
		t.Fatal(err)
	}
	if path, err := firstFit([]string{shell, script, link, plain}, Manner{Window: true}); path != plain {
		t.Errorf("found %q, %v", path, err)
	}
	for _, snap := range []string{script, link} {
		t.Setenv("BELAY_BROWSER", snap)
		if _, err := Find(); err == nil || !strings.Contains(err.Error(), "Install Google Chrome") {
			t.Errorf("%s gave %v", snap, err)
		}
	}
}
