package wall

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"

	"github.com/gobwas/ws"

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
	message := Message{Socket: int(l.wall.lastSocket.Add(1)), URL: a.String(), Origin: request.get("Origin"), Head: request.headers}
	var incoming sync.WaitGroup
	defer func() {
		l.cut()
		incoming.Wait()
		gate.Heard(message.Socket, nil, true)
	}()
	if !gate.Message(ctx, message) {
		return
	}
	server, err := l.dialSocket(ctx, a, m)
	if err != nil {
		return
	}
	replies, socket := bufio.NewReader(server), message.Socket
	if !l.shakeHands(server, replies, request) {
		return
	}
	incoming.Go(func() {
		defer l.cut()
		passFrames(l.browser, replies, func(said []byte) { gate.Heard(socket, said, false) })
	})
	outgoing.send(ctx, server, func(binary bool, data []byte) bool {
		message.Head, message.Binary, message.Data = nil, binary, data
		return gate.Message(ctx, message)
	})
}

// readHandshake accepts the browser's tunnel without dialling, since only its first byte tells ws from wss.
func (l *link) readHandshake() (allowlist.Address, head, error) {
	connect, err := readHead(l.in)
	if err != nil || connect.start[0] != http.MethodConnect || !l.answer("200 OK") {
		return allowlist.Address{}, head{}, io.ErrUnexpectedEOF
	}
	scheme := "ws://"
	if first, err := l.in.Peek(1); err == nil && first[0] == handshakeRecord {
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
	return l.secure(ctx, server, a, m)
}

// shakeHands passes on the handshake and its reply, and reports whether the socket opened.
func (l *link) shakeHands(server io.Writer, replies *bufio.Reader, request head) bool {
	if _, err := server.Write(request.bytes()); err != nil {
		return false
	}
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
	_, err = l.browser.Write(reply.bytes())
	return opened && err == nil
}

// maxHeard is the longest message from a server that the gate gets to read.
const maxHeard = 16 << 10

// passFrames copies a server's frames until either side has gone, and calls heard before each message.
func passFrames(browser io.Writer, server io.Reader, heard func(said []byte)) {
	out := bufio.NewWriter(struct{ io.Writer }{browser}) // with no ReadFrom, a header and its payload are one write
	for {
		header, err := ws.ReadHeader(server)
		if err != nil {
			return
		}
		var said []byte
		if header.OpCode == ws.OpText || header.OpCode == ws.OpBinary {
			if header.Fin && header.Length <= maxHeard {
				said = make([]byte, header.Length)
			}
			if _, err := io.ReadFull(server, said); err != nil {
				return
			}
			heard(said)
		}
		_ = ws.WriteHeader(out, header) // Flush reports it
		_, _ = out.Write(said)
		if _, err := io.CopyN(out, server, header.Length-int64(len(said))); err != nil || out.Flush() != nil {
			return
		}
	}
}
