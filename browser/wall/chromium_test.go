package wall

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"

	"belay/browser/chromium"
	"belay/internal/testca"
)

// tab is a page in a real Chromium with no other guard than a wall.
type tab struct {
	t       testing.TB
	conn    *chromium.Conn
	session string
	loaded  chan struct{}
}

func newTab(t testing.TB, options chromium.Options) *tab {
	process, err := chromium.Launch(t.Context(), options)
	must(t, err)
	t.Cleanup(process.Close)
	b := &tab{t: t, conn: process.Conn(), loaded: make(chan struct{}, 8)}
	var target proto.TargetCreateTargetResult
	var attached proto.TargetAttachToTargetResult
	b.call(proto.TargetCreateTarget{URL: "about:blank"}, &target)
	b.call(proto.TargetAttachToTarget{TargetID: target.TargetID, Flatten: true}, &attached)
	b.session = string(attached.SessionID)
	b.run("document.readyState")
	b.call(proto.PageEnable{}, nil)
	b.conn.On("Page.loadEventFired", func(string, json.RawMessage) { b.loaded <- struct{}{} })
	return b
}

func (r *rig) tab() *tab {
	return newTab(r.t, chromium.Options{Proxy: r.Proxy(), SocketProxy: r.SocketProxy(), SPKI: r.SPKI(), Authorities: []*x509.Certificate{testca.Certificate()}})
}

func (b *tab) call(request proto.Request, result any) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.t.Context(), 30*time.Second)
	defer cancel()
	must(b.t, b.conn.Call(ctx, b.session, request, result))
}

// open returns the network's error, if there was one.
func (b *tab) open(address string) string {
	var reply proto.PageNavigateResult
	b.call(proto.PageNavigate{URL: address}, &reply)
	<-b.loaded
	return reply.ErrorText
}

func (b *tab) run(format string, args ...any) string {
	b.t.Helper()
	var reply proto.RuntimeEvaluateResult
	b.call(proto.RuntimeEvaluate{Expression: fmt.Sprintf(format, args...), AwaitPromise: true}, &reply)
	return reply.Result.Value.String()
}

// connect opens the page's socket s, and says whether it opened.
func (b *tab) connect(site string) bool {
	return b.run(`new Promise(done => { s = new WebSocket(%q); s.onopen = s.onerror = e => done(e.type) })`, "ws"+site[len("http"):]+"/live?a=1") == "open"
}

// socketServer records each message, and the answer to each ping that it is told to send.
func (r *rig) socketServer(pings <-chan struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		if offer := request.Header.Get("Sec-WebSocket-Extensions"); offer != "" {
			r.t.Errorf("the server was offered %s", offer)
		}
		socket, _, _, err := ws.UpgradeHTTP(request, w)
		if err != nil {
			return
		}
		defer socket.Close()
		go func() {
			for range pings {
				_, _ = socket.Write(ws.CompiledPing)
			}
		}()
		for {
			messages, err := wsutil.ReadClientMessage(socket, nil)
			if err != nil {
				r.record(&r.received, "closed -1")
				return
			}
			switch m := messages[0]; m.OpCode {
			case ws.OpPong:
				r.record(&r.received, "pong")
			case ws.OpClose:
				code, _ := ws.ParseCloseFrameData(m.Payload)
				r.record(&r.received, fmt.Sprint("closed ", code))
				return
			default:
				r.record(&r.received, fmt.Sprintf("%d:%d:%.4s", m.OpCode, len(m.Payload), m.Payload))
				_ = wsutil.WriteServerText(socket, []byte("got it"))
			}
		}
	}
}

func TestSocketMessagesPassTheGateInOrder(t *testing.T) {
	bothSchemes(t, func(t *testing.T, secure bool) {
		r := newRig(t)
		pings, held, release := make(chan struct{}), make(chan Message), make(chan bool)
		defer close(pings)
		page, site := r.site(false, nil), under(r.site(secure, r.socketServer(pings)), "example.com")
		r.allow(page.URL, site+" private")
		set(r, &r.judge, func(_ context.Context, m Message) bool {
			if strings.HasPrefix(string(m.Data), "pay") {
				held <- m
				return <-release
			}
			return true
		})
		b := r.tab()
		b.open(page.URL)
		set(r, &r.received, nil)
		if !b.connect(site) || b.run("s.extensions") != "" {
			t.Fatal("no plain socket opened:", r.failure(site))
		}
		if got := b.run(`new Promise(done => { s.onmessage = e => done(e.data); s.send("") })`); got != "got it" {
			t.Errorf("the page got %q", got)
		}
		if heard := locked(r, &r.heard); !slices.Equal(heard, []string{"1 false"}) {
			t.Errorf("the gate heard %q", heard)
		}
		b.run(`s.send("pay1"); s.send("pay2" + "x".repeat(1e6)); s.send(new Uint8Array([65, 66])); s.close(4000)`)
		if m := <-held; m.URL != "ws"+site[len("http"):]+"/live?a=1" || m.Origin != page.URL || m.Binary {
			t.Errorf("the gate saw %+v", m)
		}
		release <- false
		if m := <-held; len(m.Data) != 1_000_004 {
			t.Errorf("the gate saw %d bytes of a message in many frames", len(m.Data))
		}
		r.expect("GET /live?a=1", "1:0:")
		release <- true
		r.expect("GET /live?a=1", "1:0:", "1:1000004:pay2", "2:2:AB", "closed 4000")
	})
}

func TestAHeldSocketStaysAliveUntilItsPageLeaves(t *testing.T) {
	r := newRig(t)
	pings, held := make(chan struct{}), make(chan context.Context, 1)
	defer close(pings)
	site := r.site(false, r.socketServer(pings)).URL
	r.allow(site)
	set(r, &r.judge, func(ctx context.Context, m Message) bool {
		if m.Data != nil {
			held <- ctx
			<-ctx.Done()
		}
		return m.Data == nil
	})
	b := r.tab()
	b.connect(site)
	b.run(`s.send("pay")`)
	waiting := <-held
	pings <- struct{}{}
	r.expect("GET /live?a=1", "pong")
	b.conn.Send(b.session, proto.PageClose{})
	<-waiting.Done()
	r.expect("GET /live?a=1", "pong", "closed -1")
	must(t, r.Close())
	if !slices.Equal(r.heard, []string{"1 true"}) {
		t.Errorf("the gate heard %q", r.heard)
	}
}

func TestSocketsThatMustNotOpen(t *testing.T) {
	r := newRig(t)
	site := r.site(true, r.socketServer(nil))
	declined, impostor := under(site, "example.com"), under(site, "other.example")
	r.allow(declined+" private", impostor+" private")
	set(r, &r.judge, func(_ context.Context, m Message) bool { return !strings.Contains(m.URL, "example.com") })
	b := r.tab()
	for address, why := range map[string]string{site.URL: "is not allowed", impostor: "certificate", declined: ""} {
		if b.connect(address) || !strings.Contains(r.failure(address), why) {
			t.Errorf("%s opened, or failed because %q", address, r.failure(address))
		}
	}
	r.expect()
	if names := locked(r, &r.lookedUp); len(names) != 1 {
		t.Errorf("looked up %q", names)
	}
}

func TestAChangeWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	r := newRig(t)
	site := r.site(false, func(w http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodPost {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, `<link rel=icon href="data:,">`)
	})
	r.allow(site.URL)
	b := r.tab()
	b.open(site.URL)
	if got := b.run(`fetch("/pay", {method: "POST", body: "40"}).then(r => r.status, e => e.name)`); got != "TypeError" {
		t.Errorf("the page got %s", got)
	}
	r.expect("GET /", "POST /pay")
}

// BenchmarkPageLoad compares Chromium behind the wall with Chromium alone, in turns.
func BenchmarkPageLoad(b *testing.B) {
	for _, images := range []int{0, 30, 1000} {
		b.Run(fmt.Sprint(images, " images"), func(b *testing.B) {
			r := newRig(b)
			site := r.site(false, func(w http.ResponseWriter, request *http.Request) {
				w.Header().Set("Cache-Control", "no-store")
				if request.URL.Path != "/" {
					w.Header().Set("Content-Type", "image/svg+xml")
					_, _ = io.WriteString(w, `<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>`)
					return
				}
				_, _ = io.WriteString(w, "<!doctype html><h1>Bills</h1>")
				for i := range images {
					fmt.Fprintf(w, "<img src=/%d.svg>", i)
				}
			})
			r.allow(site.URL)
			tabs := []*tab{r.tab(), newTab(b, chromium.Options{})}
			var took [2]time.Duration
			for b.Loop() {
				for i, tab := range tabs {
					start := time.Now()
					tab.open(site.URL)
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[0])/float64(took[1]), "x-unguarded")
		})
	}
}

func BenchmarkDownloadOfAGigabyte(b *testing.B) {
	for _, secure := range []bool{false, true} {
		b.Run(fmt.Sprint("TLS ", secure), func(b *testing.B) {
			r := newRig(b)
			site := r.site(secure, func(w http.ResponseWriter, _ *http.Request) {
				for part, i := make([]byte, 1<<20), 0; i < 1<<10; i++ {
					_, _ = w.Write(part)
				}
			})
			r.allow(site.URL)
			b.SetBytes(1 << 30)
			for b.Loop() {
				reply, err := r.client(r.Proxy()).Get(site.URL)
				must(b, err)
				_, err = io.CopyN(io.Discard, reply.Body, 1<<30)
				must(b, err)
				_ = reply.Body.Close()
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.HeapSys)/(1<<20), "peak-heap-MB")
		})
	}
}
