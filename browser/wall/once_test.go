package wall

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay/allowlist"
	"belay/internal/testca"
)

type connKey struct{}

// bank is a site whose page leaves the browser several idle connections. pay handles /pay.
type bank struct {
	*httptest.Server
	address  allowlist.Address
	payments atomic.Int32
	closing  atomic.Bool // its images end their connections
}

func (r *rig) bank(protocol testca.Protocol, pay func(w http.ResponseWriter, conn net.Conn)) *bank {
	b := &bank{}
	b.Server = testca.Serve(r.t, protocol, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Cache-Control", "no-store")
		switch request.URL.Path {
		case "/pay":
			b.payments.Add(1)
			pay(w, request.Context().Value(connKey{}).(net.Conn))
		case "/":
			_, _ = io.WriteString(w, `<!doctype html><link rel=icon href="data:,">`)
			for i := range 12 {
				fmt.Fprintf(w, "<img src=/%d.png>", i)
			}
		default:
			if b.closing.Load() {
				w.Header().Set("Connection", "close")
			}
			_, _ = io.WriteString(w, "an image")
		}
	}), func(server *httptest.Server) {
		server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		}
	})
	var err error
	b.address, err = allowlist.ParseURL(b.URL + "/pay")
	must(r.t, err)
	r.allow(b.URL)
	return b
}

const (
	post   = `fetch("/pay", {method: "POST", body: "40"}).then(r => r.status, e => e.name)`
	images = `Promise.all(Array.from({length: 20}, (_, i) => fetch("/" + i + ".png?" + (1e6 + Math.floor(Math.random() * 1e6))).then(r => r.text())))`
)

func beneathTLS(conn net.Conn) *net.TCPConn {
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn()
	}
	return conn.(*net.TCPConn)
}

func eachProtocol(t *testing.T, test func(t *testing.T, r *rig, b *tab, protocol testca.Protocol)) {
	r := newRig(t)
	b := r.tab()
	for _, protocol := range testca.Protocols {
		t.Run(string(protocol), func(t *testing.T) {
			r.t, b.t = t, t
			test(t, r, b, protocol)
		})
	}
}

func TestAChangeLeavesOnce(t *testing.T) {
	mishaps := map[string]func(http.ResponseWriter, net.Conn){
		"closed": func(_ http.ResponseWriter, conn net.Conn) { _ = conn.Close() },
		"cut":    func(_ http.ResponseWriter, conn net.Conn) { _ = beneathTLS(conn).Close() },
		"reset": func(_ http.ResponseWriter, conn net.Conn) {
			_, _ = beneathTLS(conn).SetLinger(0), beneathTLS(conn).Close()
		},
		"aborted":           func(http.ResponseWriter, net.Conn) { panic(http.ErrAbortHandler) },
		"answered with 408": func(w http.ResponseWriter, _ net.Conn) { w.WriteHeader(http.StatusRequestTimeout) },
		"hinted, then 408": func(w http.ResponseWriter, _ net.Conn) {
			w.WriteHeader(http.StatusEarlyHints)
			w.WriteHeader(http.StatusRequestTimeout)
		},
	}
	changes := map[string]string{
		"a POST":               post,
		"a GET":                `fetch("/pay").then(r => r.status, e => e.name)`,
		"an upload":            strings.Replace(post, `"40"`, "new Blob([new Uint8Array(300000)])", 1),
		"a POST beside images": images + ".catch(() => {}), " + post,
	}
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		for mishap, pay := range mishaps {
			site := r.bank(protocol, pay)
			for change, script := range changes {
				b.open(site.URL)
				began, ended := time.Now(), r.Once(site.address)
				got := b.run("%s", script)
				ended()
				if n := site.payments.Swap(0); n != 1 || got != "TypeError" && got != "408" || r.NeverLeft(site.address, began) {
					t.Errorf("%s that was %s reached the site %d times, and the page got %s", change, mishap, n, got)
				}
				b.run(`fetch("/after").catch(() => {})`) // behind the images, so that they are over
			}
		}
	})
}

// At a run's end the gate stops following its change, and the connections are cut one by one.
func TestAShutWallLetsNoChangeLeaveAgain(t *testing.T) {
	for _, protocol := range testca.Protocols {
		t.Run(string(protocol), func(t *testing.T) {
			r := newRig(t)
			site := r.bank(protocol, func(_ http.ResponseWriter, conn net.Conn) {
				r.Open(nil)
				_ = conn.Close()
			})
			b := r.tab()
			b.open(site.URL)
			if got := b.run(post); got != "TypeError" || site.payments.Load() != 1 {
				t.Errorf("the site got %d payments, and the page got %s", site.payments.Load(), got)
			}
		})
	}
}

// If this fails, Chromium no longer repeats a request, and the test above shows nothing.
func TestChromiumAloneRepeatsAChange(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		var dropped atomic.Bool
		site := r.bank(protocol, func(_ http.ResponseWriter, conn net.Conn) {
			if !dropped.Swap(true) {
				_ = conn.Close()
			}
		})
		b.open(site.URL)
		if got := b.run(`fetch("/pay").then(r => r.status, e => e.name)`); got != "200" || site.payments.Load() != 2 {
			t.Errorf("the site got %d requests, and the page got %s", site.payments.Load(), got)
		}
	})
}

func TestWhatHappensBesideAChangeDoesNotHarmIt(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		arrived, answer := make(chan net.Conn), make(chan struct{})
		for name, beside := range map[string]func(*bank){
			"images": func(*bank) { b.run("%s", images) },
			"idle connections being closed": func(site *bank) {
				site.Config.SetKeepAlivesEnabled(false)
				b.run("%s", images)
			},
			"images that close theirs": func(site *bank) {
				site.closing.Store(protocol != testca.HTTP2)
				b.run("%s.catch(() => {})", images)
			},
		} {
			// Each case has its own site. One that hangs up on a request before the change has left stops the change too.
			site := r.bank(protocol, func(_ http.ResponseWriter, conn net.Conn) {
				arrived <- conn
				<-answer
			})
			b.open(site.URL)
			ended := r.Once(site.address)
			b.run("%s.catch(() => {}); paid = %s; 0", images, post)
			select {
			case <-arrived:
			case <-time.After(30 * time.Second):
				t.Fatalf("before %s, the payment never reached the site", name)
			}
			beside(site)
			answer <- struct{}{}
			got := b.run("paid")
			ended()
			if n := site.payments.Load(); n != 1 || got != "200" {
				t.Errorf("beside %s, the site got %d payments and the page got %s", name, n, got)
			}
		}
	})
}

func TestAChangeGetsThroughToASiteThatClosesEveryConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		site := r.bank(protocol, func(http.ResponseWriter, net.Conn) {})
		site.closing.Store(protocol != testca.HTTP2)
		b.open(site.URL)
		ended := r.Once(site.address)
		defer ended()
		if got := b.run("%s.catch(() => {}).then(() => %s)", images, post); got != "200" || site.payments.Load() != 1 {
			t.Errorf("the site got %d payments, and the page got %s", site.payments.Load(), got)
		}
	})
}

func TestARequestThatFoundNoSiteNeverLeftAndGetsNoStatus(t *testing.T) {
	eachProtocol(t, func(t *testing.T, r *rig, b *tab, protocol testca.Protocol) {
		site, gone := r.bank(protocol, nil), r.bank(protocol, nil)
		gone.Close()
		missing := under(gone.Server, "missing.example")
		r.allow(site.URL, gone.URL, missing)
		b.open(site.URL)
		for _, to := range []string{gone.URL, missing, under(gone.Server, "unlisted.example")} {
			a, err := allowlist.ParseURL(to)
			must(t, err)
			began := time.Now()
			got := b.run(`fetch(%q, {method: "POST", mode: "no-cors"}).then(r => "an answer", e => e.name)`, to)
			if got != "TypeError" || !r.NeverLeft(a, began) || r.NeverLeft(a, time.Now()) {
				t.Errorf("%s gave %s, because %q", to, got, r.Failure(a))
			}
		}
	})
}
