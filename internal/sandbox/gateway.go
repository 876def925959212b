package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

// gateway is a sandbox's only way to the network.
type gateway struct {
	ctx    context.Context
	cancel context.CancelFunc
	dialer net.Dialer
	work   sync.WaitGroup
}

func newGateway(ctx context.Context, ports []int) *gateway {
	g := &gateway{dialer: net.Dialer{Timeout: 30 * time.Second}}
	g.ctx, g.cancel = context.WithCancel(ctx)
	// Control sees the very address that is dialled, so a name cannot resolve to another afterwards.
	g.dialer.Control = func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		own, err := net.InterfaceAddrs()
		if err != nil {
			return err
		}
		return admit(to, own, ports)
	}
	return g
}

var errLocal = errors.New("belay's sandbox does not reach this machine, except at the ports that it is given")

// admit keeps all of this machine out of reach, not only belay's ports: its database and its browsers' proxies are there too.
func admit(to netip.AddrPort, own []net.Addr, ports []int) error {
	ip := to.Addr().Unmap().WithZone("")
	if ip.IsLoopback() && slices.Contains(ports, int(to.Port())) {
		return nil
	}
	isOwn := slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
	if isOwn || !ip.IsGlobalUnicast() {
		return errLocal
	}
	return nil
}

func (g *gateway) close() {
	g.cancel()
	g.work.Wait()
}

// forward joins each connection to a port of this machine.
func (g *gateway) forward(listener net.Listener, port int) {
	context.AfterFunc(g.ctx, func() { _ = listener.Close() })
	g.work.Go(func() {
		for {
			inner, err := listener.Accept()
			if err != nil {
				return
			}
			g.work.Go(func() {
				defer inner.Close()
				if outer, err := g.dialer.DialContext(g.ctx, "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
					g.splice(inner, inner, outer)
				}
			})
		}
	})
}

// proxy serves as an HTTP proxy.
func (g *gateway) proxy(listener net.Listener) {
	transport := &http.Transport{DialContext: g.dialer.DialContext}
	quiet := log.New(io.Discard, "", 0)
	refuse := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, err.Error(), http.StatusBadGateway)
	}
	plain := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: transport, ErrorHandler: refuse, ErrorLog: quiet, FlushInterval: -1}
	server := &http.Server{
		ReadHeaderTimeout: time.Minute, ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return g.ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodConnect {
				plain.ServeHTTP(w, r)
			} else if err := g.tunnel(w, r); err != nil {
				refuse(w, r, err)
			}
		}),
	}
	context.AfterFunc(g.ctx, func() {
		_ = server.Close()
		transport.CloseIdleConnections()
	})
	g.work.Go(func() { _ = server.Serve(listener) })
}

func (g *gateway) tunnel(w http.ResponseWriter, r *http.Request) error {
	outer, err := g.dialer.DialContext(r.Context(), "tcp", r.Host)
	if err != nil {
		return err
	}
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return errors.Join(err, outer.Close())
	}
	_, _ = io.WriteString(inner, "HTTP/1.1 200 OK\r\n\r\n") // if that fails, so does the splice
	g.splice(inner, buffered, outer)
	return nil
}

// splice copies both ways until both sides have finished or the sandbox ends, and closes them.
func (g *gateway) splice(inner net.Conn, fromInner io.Reader, outer net.Conn) {
	closeBoth := func() { _, _ = inner.Close(), outer.Close() }
	defer context.AfterFunc(g.ctx, closeBoth)()
	defer closeBoth()
	pass := func(to net.Conn, from io.Reader) {
		_, _ = io.Copy(to, from)
		if tcp, ok := to.(*net.TCPConn); ok {
			_ = tcp.CloseWrite()
		}
	}
	var back sync.WaitGroup
	back.Go(func() { pass(inner, outer) })
	pass(outer, fromInner)
	back.Wait()
}
