// Package wall is a browser's only way out: a proxy that refuses every address that its gate does not admit.
// It looks up no name that was not admitted, dials only the addresses that it checked, and never
// reaches belay's own ports. It judges nothing itself, and reads no HTTPS request.
package wall

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"belay/allowlist"
	"belay/internal/egress"
)

// Gate is a run's say in what passes. Its methods are called from many goroutines.
type Gate interface {
	// Admit is asked about each request, tunnel and socket, and again by Recheck. A tunnel has no path.
	Admit(a allowlist.Address) allowlist.Match
	// Message is asked about each outgoing WebSocket message, in order, and may wait for a person.
	// ctx ends with the socket. False drops the message.
	Message(ctx context.Context, m Message) bool
	// Heard is told of each message from a socket's server before the page gets it, and once when the
	// socket has closed. said is empty for a long message. It must not block.
	Heard(socket int, said []byte, closed bool)
}

// Message is what a page sends over a WebSocket. The handshake comes first, with nil Data, before any dial.
type Message struct {
	Socket int      // tells its connection from the others, and is above 0
	URL    string   // the socket's
	Origin string   // the page's
	Head   []string // a handshake's header lines
	Binary bool
	Data   []byte
}

// Resolver looks up a name's addresses.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// Network is the outside as a wall sees it. The zero value is the system's.
type Network struct {
	Resolver Resolver
	Route    *egress.Route
	OwnPorts func() []int // belay's other ports, which no rule can open
}

// Wall serves one browser. It refuses everything until Open.
type Wall struct {
	dialer       *Dialer
	web, sockets net.Listener
	identity     *tls.Config
	spki         string
	stop         context.CancelFunc
	running      sync.WaitGroup
	lastSocket   atomic.Int32

	mu        sync.Mutex
	gate      Gate
	links     map[*link]allowlist.Address // where each admitted connection leads
	changes   map[*change]bool
	histories map[string]*history // by host and port
	forgotAt  time.Time           // when histories last made room
}

// wallPorts holds the ports of every wall in this process: through another's, a page would reach that run's sites.
var wallPorts sync.Map

// Ports returns the ports of every wall in this process.
func Ports() []int {
	var ports []int
	for port := range wallPorts.Range {
		ports = append(ports, port.(int))
	}
	return ports
}

// New starts a wall on loopback, in front of n.
func New(n Network) (*Wall, error) {
	w := &Wall{dialer: NewDialer(n), links: map[*link]allowlist.Address{}, changes: map[*change]bool{}, histories: map[string]*history{}}
	var err error
	if w.identity, w.spki, err = throwawayIdentity(); err != nil {
		return nil, err
	}
	var ctx context.Context
	ctx, w.stop = context.WithCancel(context.Background())
	if w.web, err = w.listen(ctx, (*link).serveWeb); err == nil {
		w.sockets, err = w.listen(ctx, (*link).serveSocket)
	}
	if err != nil {
		_ = w.Close()
		return nil, fmt.Errorf("start the browser's proxy: %w", err)
	}
	return w, nil
}

func (w *Wall) listen(ctx context.Context, serve func(*link, context.Context)) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	port := listener.Addr().(*net.TCPAddr).Port
	wallPorts.Store(port, listener)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	w.running.Go(func() {
		defer wallPorts.CompareAndDelete(port, listener)
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // out of file descriptors, for now
				time.Sleep(10 * time.Millisecond)
			default:
				w.running.Go(func() { w.serve(ctx, conn, serve) })
			}
		}
	})
	return listener, nil
}

// Proxy returns the host and port for HTTP and HTTPS.
func (w *Wall) Proxy() string { return w.web.Addr().String() }

// SocketProxy returns the host and port for WebSockets.
func (w *Wall) SocketProxy() string { return w.sockets.Addr().String() }

// SPKI returns the hash of the key with which the wall ends TLS, for the browser to trust.
func (w *Wall) SPKI() string { return w.spki }

// Open lets through what g admits, and nothing when g is nil.
func (w *Wall) Open(g Gate) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gate = g
}

// Close cuts every connection, and returns when no call to the gate is left.
func (w *Wall) Close() error {
	// Connections end one by one, and Chromium would send a change again on one that is still open.
	w.Open(nil)
	w.stop()
	w.running.Wait()
	return nil
}

// Own reports whether a is plainly one of belay's ports.
func (w *Wall) Own(a allowlist.Address) bool { return w.dialer.Own(a) }

// Recheck cuts the connections that the gate no longer admits.
func (w *Wall) Recheck() {
	w.mu.Lock()
	gate, links := w.gate, maps.Clone(w.links)
	w.mu.Unlock()
	for l, a := range links {
		if m, err := admit(gate, a); err != nil || l.outranks(m) {
			l.cut()
		}
	}
}

var errNoRun = errors.New("the browser has no run")

func admit(gate Gate, a allowlist.Address) (allowlist.Match, error) {
	if gate == nil {
		return allowlist.Match{}, errNoRun
	}
	switch m := gate.Admit(a); {
	case !m.Allowed:
		return m, fmt.Errorf("%s is not allowed: %s", a.Origin(), m.Reason)
	case m.Upgrade:
		return m, fmt.Errorf("%s is allowed only over TLS; use %s", a.Origin(), a.Upgraded().Origin())
	default:
		return m, nil
	}
}
