package chromium

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

func launch(t *testing.T, o Options) *Process {
	t.Helper()
	p, err := Launch(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}

func TestLoopbackGoesThroughTheProxy(t *testing.T) {
	site := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the site was reached directly") }))
	defer site.Close()
	asked := make(chan string, 100)
	proxy := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { asked <- r.RequestURI }))
	defer proxy.Close()

	p := launch(t, Options{Proxy: proxy.Listener.Addr().String()})
	if err := p.Conn().Call(t.Context(), "", proto.TargetCreateTarget{URL: site.URL + "/a"}, nil); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the proxy is asked", func() bool { return len(asked) > 0 && <-asked == site.URL+"/a" })

	p.Close()
	if !missing(p.Dir()) {
		t.Error("the profile is still there")
	}
	if err := p.Conn().Call(t.Context(), "", proto.BrowserGetVersion{}, nil); !errors.Is(err, ErrClosed) {
		t.Errorf("a call after Close gave %v", err)
	}
}

func TestACrashEndsTheProcess(t *testing.T) {
	p := launch(t, Options{})
	if err := syscall.Kill(p.pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	<-p.Done()
	if !missing(p.Dir()) {
		t.Error("the profile is still there")
	}
}

func TestAKilledOwnerLeavesNothing(t *testing.T) {
	if os.Getenv("OWN_A_BROWSER") != "" {
		p := launch(t, Options{})
		fmt.Println(p.pid, p.Dir())
		<-p.Done()
		return
	}
	owner := exec.Command(os.Args[0], "-test.run="+t.Name())
	owner.Env = append(os.Environ(), "OWN_A_BROWSER=1")
	out, _ := owner.StdoutPipe()
	if err := owner.Start(); err != nil {
		t.Fatal(err)
	}
	var pid, dir string
	_, err := fmt.Fscan(out, &pid, &dir)
	_, _ = owner.Process.Kill(), owner.Wait()
	if err != nil || !filepath.IsAbs(dir) {
		t.Fatal(pid, dir, err)
	}
	eventually(t, "the profile and the browser go", func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		return missing(dir) && (len(state) == 0 || state[0] == 'Z')
	})
}

func TestAFailedLaunchNamesTheFix(t *testing.T) {
	t.Setenv("BELAY_KEY", "private")
	for script, want := range map[string]string{
		"echo 'No usable sandbox!' >&2": "user namespaces",
		`echo "key=[$BELAY_KEY]" >&2`:   "key=[]",
	} {
		path := filepath.Join(t.TempDir(), "chromium")
		if err := os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700); err != nil {
			t.Fatal(err)
		}
		if _, err := Launch(t.Context(), Options{Path: path}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestConnSurvivesWhatABrowserMaySend(t *testing.T) {
	in, browserOut := io.Pipe()
	browserIn, out := io.Pipe()
	defer browserIn.Close()
	c := newConn(in, out)
	var events []string
	c.On("A.b", func(session string, params json.RawMessage) { events = append(events, session+string(params)) })
	refused, detached, orphaned := c.Start("", Raw{Method: "X.y"}), c.Start("s", Raw{Method: "X.y"}), c.Start("t", Raw{Method: "X.y"})

	if first, _ := bufio.NewReader(browserIn).ReadString(0); first != `{"id":1,"method":"X.y"}`+"\x00" {
		t.Errorf("sent %q", first)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := c.Call(ctx, "", Raw{Method: "X.y"}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("with a browser that has stopped reading: %v", err)
	}
	for _, m := range []string{
		`{broken`, ``, `{"id":99,"result":{}}`, `{"method":"A.b","params":{"n":1},"sessionId":"s"}`,
		`{"id":1,"error":{"code":-1,"message":"no"}}`, `{"method":"Target.detachedFromTarget","params":{"sessionId":"s"}}`,
	} {
		fmt.Fprint(browserOut, m, "\x00")
	}
	browserOut.Close()

	var refusal *Error
	if err := refused(t.Context(), nil); !errors.As(err, &refusal) || refusal.Message != "no" {
		t.Errorf("refused call: %v", err)
	}
	if err := detached(t.Context(), nil); !errors.Is(err, ErrDetached) {
		t.Errorf("detached call: %v", err)
	}
	if err := orphaned(t.Context(), nil); !errors.Is(err, ErrClosed) {
		t.Errorf("orphaned call: %v", err)
	}
	if got := strings.Join(events, ","); got != `s{"n":1}` {
		t.Errorf("events: %s", got)
	}
}

func TestWhatAPageHoldsStaysOffTheDisk(t *testing.T) {
	const secret = "balance-of-4017"
	done := make(chan struct{}, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/done" {
			done <- struct{}{}
		}
		w.Header().Set("Cache-Control", "max-age=600")
		fmt.Fprintf(w, `<script>localStorage.a=%q;setTimeout(()=>fetch("/done"),300)</script>`, secret)
	}))
	defer site.Close()
	p := launch(t, Options{})
	p.Conn().Send("", proto.TargetCreateTarget{URL: site.URL})
	<-done
	if found, _ := exec.Command("grep", "-rl", secret, p.Dir()).Output(); len(found) > 0 {
		t.Errorf("written to %s", found)
	}
}

func TestParseAgreesWithJSON(t *testing.T) {
	for _, text := range []string{
		`{"id":7,"result":{}}`, `{"id":7,"result":{"a":{},"sessionId":"X"}}`, `{"id":7,"result":{"sessionId":"X"},"sessionId":"Y"}`,
		`{"id":7,"error":{"code":1,"message":"a,b"},"sessionId":"Y"}`, `{"method":"A.b"}`, `{"method":"A.b","sessionId":"Y"}`,
		`{"method":"A.b","params":{"text":"},\"sessionId\":\"Z"},"sessionId":"Y"}`, `{"sessionId":"Y","method":"A.b","params":{}}`,
	} {
		var want message
		_ = json.Unmarshal([]byte(text), &want)
		if got, ok := parse([]byte(text)); !ok || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

func TestOnlyAbandonedFoldersAreSwept(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	live := launch(t, Options{}).Dir()
	abandoned, err := newFolder(Options{})
	old := time.Now().Add(-time.Hour)
	if err = errors.Join(err, os.Chtimes(live, old, old), os.Chtimes(abandoned, old, old)); err != nil {
		t.Fatal(err)
	}
	if sweep(); missing(live) || !missing(abandoned) {
		t.Errorf("live gone: %v, abandoned gone: %v", missing(live), missing(abandoned))
	}
}
