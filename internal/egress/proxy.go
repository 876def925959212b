package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	socks "golang.org/x/net/proxy"
)

// Origin is what a proxy's password is bound to.
func Origin(proxy *url.URL) string { return proxy.Scheme + "://" + proxy.Host }

// IsSOCKS reports whether a proxy carries only tunnels, and so takes no plain HTTP request.
func IsSOCKS(proxy *url.URL) bool { return strings.HasPrefix(proxy.Scheme, "socks") }

// DialProxy connects to an HTTP or HTTPS proxy itself.
func (r *Route) DialProxy(ctx context.Context, proxy *url.URL) (conn net.Conn, err error) {
	if proxy.Scheme == "https" {
		var secure *tls.Config
		if secure, err = r.TLS(proxy.Hostname()); err == nil {
			conn, err = (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", withPort(proxy))
		}
	} else {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", withPort(proxy))
	}
	if err != nil {
		return nil, fmt.Errorf("the proxy %s cannot be reached: %w", proxy.Host, err)
	}
	return conn, nil
}

// Authorization returns the value of Proxy-Authorization, or "" if the proxy has no user.
func Authorization(proxy *url.URL) string {
	if proxy.User == nil {
		return ""
	}
	password, _ := proxy.User.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password))
}

// Refusal explains a proxy's status. It is nil for success.
func Refusal(proxy *url.URL, hostPort string, status int) error {
	switch {
	case status/100 == 2:
		return nil
	case status != http.StatusProxyAuthRequired:
		return fmt.Errorf("the proxy %s did not connect to %s: %d %s", proxy.Host, hostPort, status, http.StatusText(status))
	case proxy.User == nil:
		return fmt.Errorf("the proxy %[1]s wants a password; in belay.yaml set proxy: %s://USER@%[1]s, and run belay jobs secret proxy.password", proxy.Host, proxy.Scheme)
	}
	return fmt.Errorf("the proxy %s did not take the user name and password; run belay jobs secret proxy.password", proxy.Host)
}

// Tunnel connects to a host and port through a proxy, which looks up the name.
func (r *Route) Tunnel(ctx context.Context, proxy *url.URL, hostPort string) (net.Conn, error) {
	if IsSOCKS(proxy) {
		dialer, err := socks.FromURL(proxy, socks.Direct)
		if err != nil {
			return nil, err
		}
		return dialer.(socks.ContextDialer).DialContext(ctx, "tcp", hostPort)
	}
	conn, err := r.DialProxy(ctx, proxy)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err = connect(conn, proxy, hostPort); !stop() {
		err = fmt.Errorf("the proxy %s did not answer: %w", proxy.Host, ctx.Err())
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func connect(conn net.Conn, proxy *url.URL, hostPort string) error {
	const maxReply = 64 << 10
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: hostPort}, Host: hostPort, Header: http.Header{}}
	if value := Authorization(proxy); value != "" {
		request.Header.Set("Proxy-Authorization", value)
	}
	_ = request.Write(conn)                                                                               // the read fails too
	reply, err := http.ReadResponse(bufio.NewReader(io.LimitReader(byteByByte{conn}, maxReply)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return fmt.Errorf("the proxy %s gave no HTTP answer: %w", proxy.Host, err)
	}
	return Refusal(proxy, hostPort, reply.StatusCode)
}

// byteByByte keeps a buffer from reading past the proxy's reply, into a mail server's greeting.
type byteByByte struct{ io.Reader }

func (b byteByByte) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }
