// Package devtools lets a Playwright, Puppeteer or rod script drive a run's browser.
// It passes only the DevTools methods on its list, and never lets a client get around the wall or
// the gate, reach a file outside the workspace, or read what signs the browser in.
// It judges no request and decides no card.
package devtools

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/browser"
	"belay/internal/workdir"
)

// Options are the parts of a run that its endpoint uses.
type Options struct {
	// Browser hands over the run's browser. It is called for each client, so that a run without one starts none.
	Browser    func(ctx context.Context) (*browser.Script, error)
	Workspace  *workdir.Dir
	RedactJSON func([]byte) []byte
	// Tell gets a line for the script's terminal. It must not block.
	Tell func(text string)
}

// Endpoint is a run's DevTools address. Only those who know its secret path can connect.
type Endpoint struct {
	Options
	listener  net.Listener
	path      string
	server    *http.Server
	stop      context.CancelFunc
	downloads *downloads
	connected atomic.Int32
	told      sync.Map // the lines of tellOnce

	mu      sync.Mutex
	closed  bool
	clients sync.WaitGroup
}

// Listen opens an endpoint on loopback.
func Listen(ctx context.Context, options Options) (*Endpoint, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	e := &Endpoint{Options: options, listener: listener, path: "/devtools/browser/" + rand.Text(), downloads: newDownloads()}
	ctx, e.stop = context.WithCancel(ctx)
	e.server = &http.Server{Handler: http.HandlerFunc(e.serve), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	e.clients.Go(func() { _ = e.server.Serve(listener) })
	return e, nil
}

// Serve also takes clients from a listener at the same port in a sandbox's own network, until Close.
func (e *Endpoint) Serve(listener net.Listener) {
	go e.server.Serve(listener) //nolint:errcheck // Close ends it
}

// URL is the WebSocket address that clients take.
func (e *Endpoint) URL() string { return "ws://" + e.listener.Addr().String() + e.path }

// Port is one of belay's own.
func (e *Endpoint) Port() int { return e.listener.Addr().(*net.TCPAddr).Port }

// Close disconnects the clients, and waits until finished downloads are in the workspace.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	e.stop()
	_ = e.server.Close()
	e.clients.Wait()
}

func (e *Endpoint) tellOnce(text string) {
	if _, told := e.told.LoadOrStore(text, nil); !told {
		e.Tell(text)
	}
}

func (e *Endpoint) serve(w http.ResponseWriter, r *http.Request) {
	path, discovery := strings.CutSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/json/version")
	switch {
	case subtle.ConstantTimeCompare([]byte(path), []byte(e.path)) != 1:
		http.Error(w, "Connect to the whole of BELAY_CDP_URL, as a WebSocket address.", http.StatusNotFound)
	case r.Header.Get("Origin") != "":
		http.Error(w, "A web page cannot drive belay's browser. Send no Origin header.", http.StatusForbidden)
	case discovery:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"webSocketDebuggerUrl": e.URL()})
	case !strings.EqualFold(r.Header.Get("Upgrade"), "websocket"):
		http.Error(w, "This is a WebSocket address.", http.StatusUpgradeRequired)
	default:
		if err := e.connect(w, r); err != nil {
			e.Tell("A client could not connect: " + err.Error())
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
}

func (e *Endpoint) connect(w http.ResponseWriter, r *http.Request) error {
	e.mu.Lock()
	closed := e.closed
	if !closed {
		e.clients.Add(1)
	}
	e.mu.Unlock()
	if closed {
		return errors.New("the run has ended")
	}
	defer e.clients.Done()
	script, err := e.Browser(r.Context())
	if err != nil {
		return err
	}
	c, err := newClient(r.Context(), e, script)
	if err != nil {
		return err
	}
	defer c.close()
	if socket, err := accept(w, r); err == nil {
		c.serve(socket)
	}
	return nil
}
