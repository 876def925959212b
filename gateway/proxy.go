// Package gateway is a confined program's only way out. It serves the ports of the program's sandbox,
// and opens a connection only to a listed host or with a person's leave. It never reads what is sent.
package gateway

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"belay/allowlist"
)

// maxConnections is how many one port of a sandbox has open at once. Further ones wait.
const maxConnections = 512

// readAhead is the most that is kept of what a program sends while its connection waits.
const readAhead = 256 << 10

// Dialer makes connections as the browser's wall does.
type Dialer interface {
	Dial(ctx context.Context, a allowlist.Address, mayBePrivate bool) (net.Conn, error)
	// Own reports whether a is plainly one of belay's ports.
	Own(a allowlist.Address) bool
}

// Gateway serves one sandbox.
type Gateway struct {
	// open connects to a destination, if that is allowed. ctx ends with the program's side of the connection.
	open     func(ctx context.Context, to destination) (net.Conn, error)
	runPorts []int // of this machine, at which the program's own run answers

	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup
}

func newGateway(ctx context.Context, runPorts []int, open func(context.Context, destination) (net.Conn, error)) *Gateway {
	g := &Gateway{open: open, runPorts: runPorts}
	g.ctx, g.stop = context.WithCancel(ctx)
	return g
}

// Serve serves a sandbox's listeners until Close. The first is an HTTP proxy, and each other stands
// for the same port of this machine.
func (g *Gateway) Serve(listeners []net.Listener) error {
	for i, listener := range listeners {
		context.AfterFunc(g.ctx, func() { _ = listener.Close() })
		if limited := netutil.LimitListener(listener, maxConnections); i == 0 {
			g.work.Go(func() { g.serveProxy(limited) })
		} else {
			g.work.Go(func() { g.servePort(limited) })
		}
	}
	return nil
}

// Close cuts every connection.
func (g *Gateway) Close() {
	g.stop()
	g.work.Wait()
}

func (g *Gateway) connect(ctx context.Context, to destination) (net.Conn, error) {
	if to.isLocalhost() && slices.Contains(g.runPorts, to.Port) {
		return new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprint("127.0.0.1:", to.Port))
	}
	return g.open(ctx, to)
}

func (g *Gateway) servePort(listener net.Listener) {
	port := allowlist.Address{Scheme: "http", Host: "localhost", Port: listener.Addr().(*net.TCPAddr).Port}
	for {
		inner, err := listener.Accept()
		if err != nil {
			return
		}
		g.work.Go(func() {
			ctx, done := context.WithCancel(g.ctx)
			defer done()
			defer inner.Close()
			left, stopWatching := watchForEnd(inner)
			outer, err := g.connect(ctx, destination{Address: port, opaque: true, left: left})
			if sent := stopWatching(); err == nil {
				splice(ctx, inner, sent, outer)
			}
		})
	}
}

// watchForEnd reads ahead, to notice a program that gives up. stop returns a reader of all that it sends.
func watchForEnd(inner net.Conn) (left <-chan struct{}, stop func() io.Reader) {
	ahead, ended := bufio.NewReaderSize(inner, readAhead), make(chan struct{})
	var reading sync.WaitGroup
	reading.Go(func() {
		if _, err := ahead.Peek(ahead.Size()); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			close(ended)
		}
	})
	return ended, func() io.Reader {
		_ = inner.SetReadDeadline(time.Now())
		reading.Wait()
		_ = inner.SetReadDeadline(time.Time{})
		return ahead
	}
}

var quiet = log.New(io.Discard, "", 0)

func (g *Gateway) serveProxy(listener net.Listener) {
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return g.ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := g.proxy(w, r); err != nil {
				refuse(w, r, err)
			}
		}),
	}
	context.AfterFunc(g.ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

// notAllowed is the error of a connection that was not even tried.
type notAllowed string

func (e notAllowed) Error() string { return string(e) }

func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if _, ok := errors.AsType[notAllowed](err); ok {
		status = http.StatusForbidden
	}
	http.Error(w, "belay: "+err.Error(), status)
}

// proxy gives each request a connection of its own, so that each is judged and recorded.
func (g *Gateway) proxy(w http.ResponseWriter, r *http.Request) error {
	to, err := destinationOf(r)
	if err != nil {
		return err
	}
	if r.ContentLength > 0 && r.ContentLength <= readAhead { // the server notices a program that gives up only after its body
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	outer, err := g.connect(r.Context(), to)
	if err != nil {
		return err
	}
	defer outer.Close()
	if !to.opaque {
		dial := func(context.Context, string, string) (net.Conn, error) { return outer, nil }
		plain := &httputil.ReverseProxy{
			Rewrite:   func(p *httputil.ProxyRequest) { p.Out.URL.RawQuery = p.In.URL.RawQuery },
			Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true}, ErrorHandler: refuse, ErrorLog: quiet, FlushInterval: -1,
		}
		plain.ServeHTTP(w, r)
		return nil
	}
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	_, _ = io.WriteString(inner, "HTTP/1.1 200 OK\r\n\r\n") // if that fails, so does the splice
	splice(g.ctx, inner, buffered, outer)
	return nil
}

// splice copies both ways until the server has finished or ctx ends, and closes both sides.
func splice(ctx context.Context, inner net.Conn, fromInner io.Reader, outer net.Conn) {
	closeBoth := func() { _, _ = inner.Close(), outer.Close() }
	defer context.AfterFunc(ctx, closeBoth)()
	var sending sync.WaitGroup
	defer sending.Wait()
	defer closeBoth()
	sending.Go(func() {
		_, err := io.Copy(outer, fromInner)
		if half, ok := outer.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			closeBoth()
		}
	})
	_, _ = io.Copy(inner, outer)
}
