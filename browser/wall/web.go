package wall

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"belay/allowlist"
)

// broken is a reply that Chromium reports as a failed request and does not send again. After a
// connection that merely closes it would repeat the request, even a POST, and a status would be shown as a page.
const broken = "HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\nContent-Length: 1\r\n\r\n"

// serveWeb forwards plain HTTP requests, each admitted on its own, or becomes a tunnel for HTTPS.
func (l *link) serveWeb(ctx context.Context) {
	var current *upstream
	for {
		request, err := readHead(l.in)
		if err != nil {
			return
		}
		if request.start[0] == http.MethodConnect {
			current.leave()
			l.tunnel(ctx, request.start[1])
			return
		}
		a, err := allowlist.ParseURL(request.start[1])
		if err != nil || a.Scheme != "http" {
			return
		}
		_, m, err := l.admit(a)
		if err != nil {
			return
		}
		if current == nil || current.hostPort != a.HostPort() {
			current.leave()
			if current, err = l.connect(ctx, a, m); err != nil {
				return
			}
		}
		if l.forward(current, request) != nil {
			// The server may have answered early, as to a file that is too large: let that arrive.
			_ = current.server.(*net.TCPConn).CloseWrite()
			l.wall.running.Go(func() { _, _ = io.Copy(io.Discard, l.in); l.cut() })
			<-current.done
			return
		}
	}
}

func (l *link) tunnel(ctx context.Context, target string) {
	a, err := allowlist.ParseURL("https://" + target)
	var m allowlist.Match
	if err == nil {
		_, m, err = l.admit(a)
	}
	if err != nil {
		l.answer("403 Forbidden")
		return
	}
	server, err := l.dial(ctx, a, m)
	if err != nil {
		l.answer("502 Bad Gateway")
		return
	}
	if l.answer("200 OK") {
		l.relay(l.browser, server)
		_, _ = l.in.WriteTo(server)
	}
}

// upstream is a link's connection to one server. Replies are passed on unread, as they arrive:
// a browser sends a request only when it has the whole of the last reply.
type upstream struct {
	hostPort   string
	server     net.Conn
	hangUp     context.CancelFunc
	done       chan struct{}
	unanswered atomic.Bool // a request that is unsafe to repeat has had no reply yet
}

func (l *link) connect(ctx context.Context, a allowlist.Address, m allowlist.Match) (*upstream, error) {
	ctx, hangUp := context.WithCancel(ctx)
	server, err := l.dial(ctx, a, m)
	if err != nil {
		hangUp()
		return nil, err
	}
	u := &upstream{hostPort: a.HostPort(), server: server, hangUp: hangUp, done: make(chan struct{})}
	l.wall.running.Go(func() {
		defer close(u.done)
		u.passReplies(l.browser)
		if ctx.Err() != nil {
			return
		}
		if u.unanswered.Load() {
			_ = l.wall.note(a, errors.New(a.Host+" closed the connection without answering; it may have carried out the request"))
			_, _ = io.WriteString(l.browser, broken)
		}
		l.cut()
	})
	return u, nil
}

func (u *upstream) passReplies(browser io.Writer) {
	const largest = 512 << 10
	for buffer := make([]byte, 8<<10); ; {
		n, err := u.server.Read(buffer)
		if err != nil {
			return
		}
		u.unanswered.Store(false)
		if _, err := browser.Write(buffer[:n]); err != nil {
			return
		}
		if n == len(buffer) && n < largest { // only a download earns a large buffer
			buffer = make([]byte, 4*n)
		}
	}
}

// leave ends the connection, so that nothing more from its server can pass for another's reply.
func (u *upstream) leave() {
	if u != nil {
		u.hangUp()
		<-u.done
	}
}

// forward sends a request as the browser would have with no proxy. Chromium streams a body of unknown
// length only over HTTP/2, so here each has a Content-Length.
func (l *link) forward(u *upstream, request head) error {
	length, err := strconv.ParseUint("0"+request.get("Content-Length"), 10, 63)
	if err != nil || request.get("Transfer-Encoding") != "" {
		l.cut()
		return errors.New("the request's length is unknown")
	}
	_, rest, _ := strings.Cut(request.start[1], "://")
	authority, path, _ := strings.Cut(rest, "/")
	request.start[1] = "/" + path
	request.replace("Host", "Host: "+authority)
	if request.get("Proxy-Connection") != "" {
		request.replace("Proxy-Connection", "Connection: keep-alive")
	}
	request.remove("Proxy-Authorization")

	u.unanswered.Store(request.start[0] != http.MethodGet && request.start[0] != http.MethodHead)
	ready, _ := l.in.Peek(min(l.in.Buffered(), int(length)))
	if _, err := u.server.Write(append(request.bytes(), ready...)); err != nil {
		return err
	}
	sent, _ := l.in.Discard(len(ready))
	if int(length) > sent {
		_, err = io.CopyN(u.server, l.browser, int64(length)-int64(sent))
	}
	return err
}
