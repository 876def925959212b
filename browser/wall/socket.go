package wall

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"

	"belay/allowlist"
)

// serveSocket stands between a page's WebSocket and its server, so that what the page sends can be judged.
func (l *link) serveSocket(ctx context.Context) {
	a, request, err := l.readHandshake()
	if err != nil {
		return
	}
	gate, m, err := l.admit(a)
	if err != nil {
		return
	}
	// Reading starts now, so that a page that leaves ends a wait for its handshake too.
	outgoing := newOutgoing()
	l.wall.running.Go(func() {
		defer l.cut()
		if err := outgoing.read(ctx, l.in); err != nil {
			_ = l.wall.note(a, err)
		}
	})
	message := Message{URL: a.String(), Origin: request.get("Origin"), Head: request.headers}
	if !gate.Message(ctx, message) {
		return
	}
	server, err := l.dialSocket(ctx, a, m)
	if err != nil || !l.shakeHands(server, request) {
		return
	}
	outgoing.send(ctx, server, func(binary bool, data []byte) bool {
		message.Head, message.Binary, message.Data = nil, binary, data
		return gate.Message(ctx, message)
	})
}

// readHandshake accepts the browser's tunnel without dialling, since only its first byte tells ws from wss.
func (l *link) readHandshake() (allowlist.Address, head, error) {
	const tlsHandshake = 0x16
	connect, err := readHead(l.in)
	if err != nil || connect.start[0] != http.MethodConnect || !l.answer("200 OK") {
		return allowlist.Address{}, head{}, io.ErrUnexpectedEOF
	}
	scheme := "ws://"
	if first, err := l.in.Peek(1); err == nil && first[0] == tlsHandshake {
		l.browser = tls.Server(peeked{l.browser, l.in}, l.wall.identity)
		l.in, scheme = bufio.NewReader(l.browser), "wss://"
	}
	request, err := readHead(l.in)
	if err != nil || request.start[0] != http.MethodGet || !strings.HasPrefix(request.start[1], "/") || !strings.EqualFold(request.get("Upgrade"), "websocket") {
		return allowlist.Address{}, head{}, io.ErrUnexpectedEOF
	}
	a, err := allowlist.ParseURL(scheme + connect.start[1] + request.start[1])
	_, authority, _ := strings.Cut(a.Origin(), "://")
	request.replace("Host", "Host: "+authority)
	request.remove("Sec-WebSocket-Extensions") // compressed messages could not be read one by one, nor dropped
	return a, request, err
}

// peeked is a connection whose first bytes are in a reader's buffer.
type peeked struct {
	net.Conn
	in io.Reader
}

func (p peeked) Read(b []byte) (int, error) { return p.in.Read(b) }

// dialSocket verifies the server's certificate, which the browser no longer can.
func (l *link) dialSocket(ctx context.Context, a allowlist.Address, m allowlist.Match) (net.Conn, error) {
	server, err := l.dial(ctx, a, m)
	if err != nil || !a.Secure() {
		return server, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	secure := tls.Client(server, &tls.Config{ServerName: a.Host, RootCAs: l.wall.dialer.roots, NextProtos: []string{"http/1.1"}})
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, l.wall.note(a, fmt.Errorf("no secure connection to %s: %w", a.Host, err))
	}
	return secure, nil
}

// shakeHands passes on the handshake and everything that the server sends. It reports whether the socket opened.
func (l *link) shakeHands(server net.Conn, request head) bool {
	if _, err := server.Write(request.bytes()); err != nil {
		return false
	}
	replies := bufio.NewReader(server)
	reply, err := readHead(replies)
	if err != nil {
		return false
	}
	opened := reply.start[1] == "101"
	if !opened { // a second try, as after a 401, must come as a new handshake
		reply.remove("Transfer-Encoding")
		reply.replace("Content-Length", "Content-Length: 0")
		reply.replace("Connection", "Connection: close")
	}
	if _, err := l.browser.Write(reply.bytes()); err != nil || !opened {
		return false
	}
	l.relay(l.browser, replies)
	return true
}
