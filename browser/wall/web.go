package wall

import (
	"bufio"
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

// The wall never makes up a status that a page or the gate could take for the site's.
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
			l.serveTunnel(ctx, request.start[1])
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
		if l.forward(current, a, request) != nil {
			// The server may have answered early, as to a file that is too large: let that arrive.
			_ = current.server.(*net.TCPConn).CloseWrite()
			l.wall.running.Go(func() { _, _ = io.Copy(io.Discard, l.in); l.cut() })
			<-current.done
			return
		}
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
			_ = l.wall.note(a, errUnanswered(a))
			_, _ = io.WriteString(l.browser, broken)
		}
		l.cut()
	})
	return u, nil
}

// passReplies stops at the end of the connection, and at a reply on which Chromium would repeat an unsafe request.
func (u *upstream) passReplies(browser io.Writer) {
	replies := bufio.NewReader(u.server)
	for buffer := new(growingBuffer); ; {
		if _, err := replies.Peek(1); err != nil || u.unanswered.Load() && !skipToAnswer(replies) {
			return
		}
		u.unanswered.Store(false)
		data, err := buffer.read(replies)
		if err != nil {
			return
		}
		if _, err := browser.Write(data); err != nil {
			return
		}
	}
}

// skipToAnswer drops interim replies, and reports whether a final one follows that Chromium takes as final.
func skipToAnswer(replies *bufio.Reader) bool {
	for {
		start, err := replies.Peek(len("HTTP/1.1 200"))
		_, status, _ := strings.Cut(string(start), " ")
		if err != nil || status == "408" || status == "421" {
			return false
		}
		if !strings.HasPrefix(status, "1") {
			return true
		}
		if _, err := readHead(replies); err != nil {
			return false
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
func (l *link) forward(u *upstream, a allowlist.Address, request head) error {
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

	u.unanswered.Store(request.start[0] != http.MethodGet && request.start[0] != http.MethodHead || l.wall.changing(a))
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
