package wall

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"belay/allowlist"
	"belay/internal/egress"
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
			if server, ok := current.server.(interface{ CloseWrite() error }); ok {
				_ = server.CloseWrite()
			}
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
	proxy      *url.URL // set when server is the office's proxy, which takes the requests as they are
	hangUp     context.CancelFunc
	done       chan struct{}
	asked      atomic.Bool // the next bytes start a reply
	unanswered atomic.Bool // a request that is unsafe to repeat has had no reply yet
}

func (l *link) connect(ctx context.Context, a allowlist.Address, m allowlist.Match) (*upstream, error) {
	proxy, err := l.wall.dialer.route.Proxy(ctx, a.HostPort(), true)
	if err != nil {
		return nil, l.wall.note(a, err)
	}
	ctx, hangUp := context.WithCancel(ctx)
	u := &upstream{hostPort: a.HostPort(), hangUp: hangUp, done: make(chan struct{})}
	if proxy != nil && !egress.IsSOCKS(proxy) {
		u.proxy = proxy // few proxies open a tunnel to any port but 443
	}
	u.server, err = l.dialWith(ctx, a, m, func() (net.Conn, error) { return l.wall.dialer.dial(ctx, a, m.Private, proxy, u.proxy != nil) })
	if err != nil {
		hangUp()
		return nil, err
	}
	l.wall.running.Go(func() {
		defer close(u.done)
		err := u.passReplies(l.browser)
		if ctx.Err() != nil {
			return
		}
		if err == nil && u.unanswered.Load() {
			err = errUnanswered(a)
		}
		if err != nil {
			_ = l.wall.note(a, err)
			_, _ = io.WriteString(l.browser, broken)
		}
		l.cut()
	})
	return u, nil
}

// passReplies stops at the end of the connection, and at a reply on which Chromium would repeat an unsafe
// request. Its only error is the proxy's demand for a password, which no page may take for its site's.
func (u *upstream) passReplies(browser io.Writer) error {
	replies := bufio.NewReader(u.server)
	for buffer := new(growingBuffer); ; {
		if _, err := replies.Peek(1); err != nil {
			return nil //nolint:nilerr // the end
		}
		if u.asked.Swap(false) {
			switch status := finalStatus(replies); {
			case status == http.StatusProxyAuthRequired && u.proxy != nil:
				return egress.Refusal(u.proxy, u.hostPort, status)
			case u.unanswered.Load() && (status == 0 || status == http.StatusRequestTimeout || status == http.StatusMisdirectedRequest):
				return nil
			}
			u.unanswered.Store(false)
		}
		data, err := buffer.read(replies)
		if err == nil {
			_, err = browser.Write(data)
		}
		if err != nil {
			return nil //nolint:nilerr // as above
		}
	}
}

// finalStatus drops interim replies, and returns the status of the one that follows, or 0 if none does.
func finalStatus(replies *bufio.Reader) int {
	for {
		start, _ := replies.Peek(len("HTTP/1.1 200"))
		_, digits, _ := strings.Cut(string(start), " ")
		if status, _ := strconv.Atoi(digits); status/100 != 1 {
			return status
		}
		if _, err := readHead(replies); err != nil {
			return 0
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
	request.replace("Host", "Host: "+authority)
	if request.get("Proxy-Connection") != "" {
		request.replace("Proxy-Connection", "Connection: keep-alive")
	}
	request.remove("Proxy-Authorization")
	if u.proxy == nil {
		request.start[1] = "/" + path
	} else {
		request.start[1] = a.Origin() + "/" + path // the host as it was admitted
		if value := egress.Authorization(u.proxy); value != "" {
			request.headers = append(request.headers, "Proxy-Authorization: "+value)
		}
	}

	u.unanswered.Store(request.start[0] != http.MethodGet && request.start[0] != http.MethodHead || l.wall.changing(a))
	u.asked.Store(true)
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
