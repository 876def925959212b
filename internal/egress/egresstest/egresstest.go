// Package egresstest is an office's proxy for tests, in which every name leads to loopback.
package egresstest

import (
	"context"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"testing"
)

// Proxy wants the password of the user clerk.
type Proxy struct {
	URL string // with the user name

	mu    sync.Mutex
	asked []string
}

// NewProxy starts a proxy until the test ends.
func NewProxy(t testing.TB, password string) *Proxy {
	p := &Proxy{}
	forward := &httputil.ReverseProxy{
		Rewrite:      func(*httputil.ProxyRequest) {},
		Transport:    &http.Transport{DialContext: dialLoopback, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("clerk:"+password)) {
			w.Header().Set("Proxy-Authenticate", `Basic realm="office"`)
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		p.mu.Lock()
		p.asked = append(p.asked, r.URL.Host)
		p.mu.Unlock()
		if r.Method == http.MethodConnect {
			tunnel(w, r)
		} else {
			forward.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	p.URL = "http://clerk@" + server.Listener.Addr().String()
	return p
}

// Asked returns each host and port that the proxy has connected to, once and in alphabetical order.
func (p *Proxy) Asked() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(p.asked)))
}

func dialLoopback(ctx context.Context, _, hostPort string) (net.Conn, error) {
	_, port, _ := net.SplitHostPort(hostPort)
	return new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+port)
}

func tunnel(w http.ResponseWriter, r *http.Request) {
	server, err := dialLoopback(r.Context(), "tcp", r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go relay(server, client)
	relay(client, server)
}
