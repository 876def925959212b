package wall

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"belay/allowlist"
)

// Chromium sends a request again, unseen by interception, when a connection that it has used before is
// dropped, answers 408, or misses an HTTP/2 ping. Each time it gives up that connection first. So
// when a tunnel ends that may have carried a change, the wall refuses whatever could be that change
// again. It sees only the sizes of TLS records, and goes by these:
const (
	// maxControlRecord holds an alert or an HTTP/2 acknowledgement, and no request.
	maxControlRecord = 41
	// minRequestRecord is less than any HTTP/1.1 request's head, and more than the end of a handshake.
	minRequestRecord = 150
)

// change is a request between Once and its end. The wall's mutex guards it.
type change struct {
	hostPort string
	began    time.Time
	carriers map[*tunnel]map[int]bool // the tunnels that may have carried it, with the sizes of their records since
	repeats  map[int]bool             // the sizes at which an ended HTTP/1.1 tunnel's requests would come again
	dropped  bool                     // it may come again at any size
}

// Once keeps the browser from sending a request to a twice. Call it before the request is let go, and
// ended when the request has its answer's head or has failed. Calls may overlap.
//
// It cannot stop a repeat on the same HTTP/2 connection, nor one that answers a challenge. Those follow only
// a 401, a 421, a refused stream or a GOAWAY, by which the site says that it did not act.
//
// Closing idle connections before a change would not do. They look like those that wait for news, each change
// would cost a handshake, and on HTTP/2 Chromium would repeat the request all the same.
func (w *Wall) Once(a allowlist.Address) (ended func()) {
	c := &change{hostPort: a.HostPort(), began: time.Now(), carriers: map[*tunnel]map[int]bool{}, repeats: map[int]bool{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.changes[c] = true
	return sync.OnceFunc(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.changes, c)
	})
}

// changing reports whether a change to a's host and port is under way.
func (w *Wall) changing(a allowlist.Address) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.changes {
		if c.hostPort == a.HostPort() {
			return true
		}
	}
	return false
}

func errUnanswered(a allowlist.Address) error {
	return fmt.Errorf("the connection to %s ended with no answer that can be used; the site may have carried out the request", a.Host)
}

// mayOpen refuses a new tunnel to a site that has dropped a change.
func (w *Wall) mayOpen(a allowlist.Address) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for c := range w.changes {
		if c.hostPort == a.HostPort() && c.mayRepeat(0) {
			return errUnanswered(a)
		}
	}
	return nil
}

// mayCarry refuses a record that could repeat a change, and notes any other as possibly being one.
func (w *Wall) mayCarry(t *tunnel, size int) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gate == nil {
		return errNoRun
	}
	if size <= maxControlRecord {
		t.multiplexed = true
		return nil
	}
	for c := range w.changes {
		if c.hostPort == t.hostPort && c.mayRepeat(size) {
			return errUnanswered(t.address)
		}
	}
	t.heard.Store(0)
	if size >= minRequestRecord {
		t.requests++
	}
	for c := range w.changes {
		if c.hostPort == t.hostPort && (t.multiplexed || size >= minRequestRecord) {
			if c.carriers[t] == nil {
				c.carriers[t] = map[int]bool{}
			}
			c.carriers[t][size] = true
		}
	}
	return nil
}

// mayRepeat reports whether a record of this size could be the change again.
func (c *change) mayRepeat(size int) bool {
	for t, sizes := range c.carriers {
		if !t.ended() {
			continue
		}
		delete(c.carriers, t)
		switch {
		case t.multiplexed || t.hungUpOn():
			c.dropped = true
		case t.requests == 1 && t.opened.After(c.began):
			// Chromium takes any answer to a new connection's first request as final.
		default: // perhaps a 408, though far more often an image with Connection: close
			for size := range sizes {
				c.repeats[size] = true
			}
		}
	}
	return c.dropped || c.repeats[size]
}

// closedByPeer asks the system, since a goroutine that reads conn may not have noticed yet.
func closedByPeer(conn *net.TCPConn) bool {
	closed := true
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only when conn is closed
			n, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
			closed = n <= 0 && !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR)
		})
	}
	return closed
}
