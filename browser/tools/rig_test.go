package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"belay/browser/chromium"
	"belay/browser/control"
	"belay/browser/outline"
	"belay/browser/page"
	"belay/internal/workdir"
)

const (
	secret         = "hunter2-Zq"
	shortHangLimit = 2 * time.Second
)

// shared is the browser of every test that does not need its own.
var shared *page.Browser

func TestMain(m *testing.M) {
	process, err := chromium.Launch(context.Background(), chromium.Options{})
	if err == nil {
		shared, err = page.Attach(context.Background(), process)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	process.Close()
	os.Exit(code)
}

type args = map[string]any

// rig is a browser and a site that is served under two names, and so is also two sites.
type rig struct {
	testing.TB
	b         *page.Browser
	workspace *workdir.Dir
	url, far  string
	mux       *http.ServeMux

	mu       sync.Mutex
	received []string // requests under /x/, with their bodies
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, b: shared, mux: http.NewServeMux()}
	var err error
	r.workspace, err = workdir.Open(t.TempDir())
	r.must(err)
	r.must(r.b.Configure(page.Options{Workspace: r.workspace, Redact: strings.NewReplacer(secret, "[redacted]").Replace}))
	*r.b.Shown() = outline.Shown{}
	r.mux.HandleFunc("/x/", func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.received = append(r.received, strings.TrimSpace(request.RequestURI+" "+string(body)))
		fmt.Fprint(w, "Stored")
	})
	server := httptest.NewServer(r.mux)
	r.url, r.far = server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
	t.Cleanup(func() {
		for tabs, _ := r.b.Tabs(context.Background()); len(tabs) > 1; tabs = tabs[1:] {
			r.must(r.b.CloseTab(new(1)))
		}
		r.b.TakeNotices()
		server.CloseClientConnections()
		server.Close()
		r.must(r.workspace.Close())
	})
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// serve adds a page, in which FAR stands for the other site.
func (r *rig) serve(path, html string) {
	r.mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, "<!doctype html>", strings.NewReplacer("FAR", r.far, "NEAR", r.url).Replace(html))
	})
}

func (r *rig) open(html string) string {
	r.Helper()
	r.serve("/{$}", html)
	return r.call("navigate", args{"url": r.url})
}

func open(t testing.TB, html string) *rig {
	t.Helper()
	r := newRig(t)
	r.open(html)
	return r
}

func (r *rig) plan(tool string, a args) (*Step, error) {
	data, _ := json.Marshal(a)
	return Plan(r.Context(), r.b, "browser_"+tool, data)
}

func (r *rig) gestures(tool string, a args) []control.Gesture {
	r.Helper()
	step, err := r.plan(tool, a)
	r.must(err)
	return step.Gestures
}

// promptly is the context of a call that needs no card.
func (r *rig) promptly() context.Context { return page.Promptly(r.Context()) }

func (r *rig) try(tool string, a args) (Reply, error) {
	ctx, pager := WithPager(r.promptly())
	for {
		reply, err := r.tryIn(ctx, tool, a)
		next := pager.Next()
		if next == nil {
			return reply, err
		}
		var click args
		r.must(json.Unmarshal(next, &click))
		r.call("click", click)
	}
}

func (r *rig) tryIn(ctx context.Context, tool string, a args) (Reply, error) {
	data, _ := json.Marshal(a)
	step, err := Plan(ctx, r.b, "browser_"+tool, data)
	if err == nil {
		err = step.Do(ctx)
	}
	if err != nil {
		return Reply{}, err
	}
	reply, err := step.Reply(ctx)
	if n := utf8.RuneCountInString(reply.Text); n > replyLimit || strings.Contains(reply.Text, secret[:7]) {
		r.Errorf("%s replied with %d characters: %.300s", tool, n, reply.Text)
	}
	return reply, err
}

func (r *rig) call(tool string, a args) string {
	r.Helper()
	reply, err := r.try(tool, a)
	r.must(err)
	return reply.Text
}

func (r *rig) click(target string) string {
	r.Helper()
	return r.call("click", args{"target": target})
}

func (r *rig) snapshot() string {
	r.Helper()
	return r.call("snapshot", nil)
}

func (r *rig) fails(tool string, a args, want string) {
	r.Helper()
	if reply, err := r.try(tool, a); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("%s %v gave %q, %v; want an error with %q", tool, a, reply.Text, err, want)
	}
}

// has checks that text holds each of wants, and none that starts with "!".
func (r *rig) has(text string, wants ...string) {
	r.Helper()
	for _, want := range wants {
		if part, absent := strings.CutPrefix(want, "!"); strings.Contains(text, part) == absent {
			r.Errorf("want %q in:\n%.2000s", want, text)
		}
	}
}

// ref gives the reference of the element with a name.
func (r *rig) ref(name string) string {
	r.Helper()
	view := r.snapshot()
	found := regexp.MustCompile(`"` + regexp.QuoteMeta(name) + `".*\[ref=(e\d+)\]`).FindStringSubmatch(view)
	if found == nil {
		r.Fatalf("no %q in:\n%s", name, view)
	}
	return found[1]
}

func (r *rig) stored(want ...string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.received, want) {
		r.Errorf("the site received %q, want %q", r.received, want)
	}
}

// impatient shortens the waits for what is not going to happen.
func (r *rig) impatient() *rig {
	options := r.b.Options()
	options.HangLimit = shortHangLimit
	r.must(r.b.Configure(options))
	return r
}

// patient makes the browser wait as a job's does.
func (r *rig) patient() *rig {
	options := r.b.Options()
	options.Patient = true
	r.must(r.b.Configure(options))
	return r
}
