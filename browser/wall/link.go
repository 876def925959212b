package wall

import (
	"bufio"
	"context"
	"io"
	"net"
	"sync/atomic"

	"belay/allowlist"
)

// link is one connection from the browser.
type link struct {
	wall    *Wall
	browser net.Conn
	in      *bufio.Reader // reads browser
	cut     context.CancelFunc
	dialled atomic.Pointer[allowlist.Match] // the list's answer at that time
}

// outranks reports whether the link was dialled with a right that m no longer gives.
func (l *link) outranks(m allowlist.Match) bool {
	was := l.dialled.Load()
	return was != nil && (was.Private && !m.Private || was.ClientCertificate != m.ClientCertificate)
}

func (w *Wall) serve(ctx context.Context, conn net.Conn, serve func(*link, context.Context)) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	l := &link{wall: w, browser: conn, in: bufio.NewReader(conn), cut: cut}
	serve(l, ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.links, l)
}

// admit asks the gate about a. The link is listed first, so that no Recheck can miss it.
func (l *link) admit(a allowlist.Address) (Gate, allowlist.Match, error) {
	w := l.wall
	w.mu.Lock()
	gate := w.gate
	w.links[l] = a
	w.mu.Unlock()
	m, err := admit(gate, a)
	if err != nil {
		return nil, m, w.note(a, err)
	}
	return gate, m, nil
}

// dial connects to an admitted address. The connection closes when ctx ends.
func (l *link) dial(ctx context.Context, a allowlist.Address, m allowlist.Match) (net.Conn, error) {
	return l.dialWith(ctx, a, m, func() (net.Conn, error) { return l.wall.dialer.Dial(ctx, a, m.Private) })
}

func (l *link) dialWith(ctx context.Context, a allowlist.Address, m allowlist.Match, dial func() (net.Conn, error)) (net.Conn, error) {
	l.dialled.Store(&m)
	closed := l.wall.opening(a)
	server, err := dial()
	if l.wall.note(a, err) != nil {
		closed(false)
		return nil, err
	}
	context.AfterFunc(ctx, func() {
		_ = server.Close()
		closed(true)
	})
	return acknowledgingAtOnce(server), nil
}

// answer gives the proxy's own reply to a CONNECT.
func (l *link) answer(status string) bool {
	_, err := io.WriteString(l.browser, "HTTP/1.1 "+status+"\r\n\r\n")
	return err == nil
}

// growingBuffer starts small, and only a download earns it its full size.
type growingBuffer struct {
	data []byte
	full bool
}

// read returns the next bytes of from, which hold until the next call.
func (b *growingBuffer) read(from io.Reader) ([]byte, error) {
	const smallest, largest = 4 << 10, 1 << 20
	if b.data == nil || b.full && len(b.data) < largest {
		b.data = make([]byte, max(smallest, 4*len(b.data)))
	}
	n, err := io.ReadAtLeast(from, b.data, 1)
	b.full = n == len(b.data)
	return b.data[:n], err
}
