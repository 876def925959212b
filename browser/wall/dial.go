package wall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"syscall"
	"time"

	"belay/allowlist"
	"belay/internal/egress"
)

const (
	dialTimeout   = 20 * time.Second
	headStart     = 250 * time.Millisecond // of one address over the next, as in RFC 8305
	rememberFor   = 30 * time.Second       // a name's addresses; Go's resolver has no cache
	maxRemembered = 4096                   // names, and failures
)

// Dialer resolves a name once and connects only to addresses that it has checked, or else to the office's proxy.
type Dialer struct {
	resolver Resolver
	route    *egress.Route
	ownPorts func() []int

	mu    sync.Mutex
	names map[string]answer
}

type answer struct {
	addresses []netip.Addr
	at        time.Time
}

// NewDialer returns a dialer for n.
func NewDialer(n Network) *Dialer {
	return &Dialer{resolver: cmp.Or(n.Resolver, Resolver(net.DefaultResolver)), route: n.Route, ownPorts: n.OwnPorts, names: map[string]answer{}}
}

// Dial connects to an address that the list has admitted.
func (d *Dialer) Dial(ctx context.Context, a allowlist.Address, mayBePrivate bool) (net.Conn, error) {
	proxy, err := d.route.Proxy(ctx, a.HostPort(), false)
	if err != nil {
		return nil, err
	}
	return d.dial(ctx, a, mayBePrivate, proxy, false)
}

// dial goes through proxy unless that is nil. With forwarded, the caller will send it plain requests, in no tunnel.
func (d *Dialer) dial(ctx context.Context, a allowlist.Address, mayBePrivate bool, proxy *url.URL, forwarded bool) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if proxy == nil {
		return d.dialDirectly(ctx, a, mayBePrivate)
	}
	// The proxy looks the name up, and in many offices nothing else can. But one on this machine could reach belay.
	if d.ownPort(a.Port) {
		if _, err := d.checked(ctx, a, true); errors.Is(err, errOwnPort) {
			return nil, err
		}
	}
	if forwarded {
		return d.route.DialProxy(ctx, proxy)
	}
	return d.route.Tunnel(ctx, proxy, a.HostPort())
}

func (d *Dialer) dialDirectly(ctx context.Context, a allowlist.Address, mayBePrivate bool) (net.Conn, error) {
	addresses, err := d.checked(ctx, a, mayBePrivate)
	if err != nil {
		return nil, err
	}
	server, err := race(ctx, addresses, uint16(a.Port)) //nolint:gosec // the parser bounds it
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("nothing answers at %s; check the port, and that its server is running", a.HostPort())
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not answer within %v", a.HostPort(), dialTimeout)
	}
	return server, err
}

// checked returns a's addresses if every one of them may be dialled.
func (d *Dialer) checked(ctx context.Context, a allowlist.Address, mayBePrivate bool) ([]netip.Addr, error) {
	addresses := fixedAddresses(a)
	mayBePrivate = mayBePrivate || addresses != nil // whoever listed it knew where it leads
	if addresses == nil {
		var err error
		if addresses, err = d.lookUp(ctx, a.Host); err != nil {
			return nil, err
		}
	}
	for _, ip := range addresses {
		switch {
		case d.own(ip, a.Port):
			return nil, fmt.Errorf("%s is %w", a.HostPort(), errOwnPort)
		case !mayBePrivate && isPrivate(ip):
			return nil, fmt.Errorf("%s resolves to the private address %s; if that is meant, give its entry in belay.yaml private: true", a.Host, ip)
		}
	}
	return addresses, nil
}

// fixedAddresses returns the addresses of a host that needs no look-up, and nil for any other.
func fixedAddresses(a allowlist.Address) []netip.Addr {
	if ip, ok := a.IP(); ok {
		return []netip.Addr{ip}
	}
	if a.Loopback() {
		return []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	}
	return nil
}

func (d *Dialer) lookUp(ctx context.Context, host string) ([]netip.Addr, error) {
	d.mu.Lock()
	known := d.names[host]
	d.mu.Unlock()
	if time.Since(known.at) < rememberFor {
		return known.addresses, nil
	}
	found, err := d.resolver.LookupNetIP(ctx, "ip", host)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound || err == nil && len(found) == 0 {
		return nil, fmt.Errorf("the name %s does not exist; check its spelling", host)
	}
	if err != nil {
		return nil, fmt.Errorf("the name %s could not be looked up: %w", host, err)
	}
	known = answer{alternate(found), time.Now()}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.names) >= maxRemembered {
		clear(d.names)
	}
	d.names[host] = known
	return known.addresses, nil
}

// alternate moves an address of the other family into second place, in case the first family is unreachable.
func alternate(found []netip.Addr) []netip.Addr {
	addresses := make([]netip.Addr, len(found))
	for i, ip := range found {
		addresses[i] = ip.Unmap().WithZone("")
	}
	if i := slices.IndexFunc(addresses, func(ip netip.Addr) bool { return ip.Is4() != addresses[0].Is4() }); i > 1 {
		addresses[1], addresses[i] = addresses[i], addresses[1]
	}
	return addresses
}

// race returns the first connection made. Each address is tried when the one before has failed or had its head start.
func race(ctx context.Context, addresses []netip.Addr, port uint16) (net.Conn, error) {
	first := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", netip.AddrPortFrom(addresses[0], port).String())
	}
	if len(addresses) == 1 {
		return first(ctx)
	}
	ctx, decided := context.WithCancel(ctx)
	defer decided()
	turn, giveTurn := context.WithTimeout(ctx, headStart)
	defer giveTurn()
	others := make(chan net.Conn, 1)
	go func() {
		defer close(others)
		if <-turn.Done(); ctx.Err() == nil {
			if other, err := race(ctx, addresses[1:], port); err == nil {
				others <- other
				decided()
			}
		}
	}()
	server, err := first(ctx)
	if err == nil {
		decided()
	}
	giveTurn()
	switch other := <-others; {
	case other == nil:
		return server, err
	case err == nil:
		_ = server.Close()
		fallthrough
	default:
		return other, nil
	}
}

var errOwnPort = errors.New("one of belay's own ports, which no rule can open")

// Own reports whether a is plainly one of belay's ports. A name that hides one is refused when it is looked up.
func (d *Dialer) Own(a allowlist.Address) bool {
	return slices.ContainsFunc(fixedAddresses(a), func(ip netip.Addr) bool { return d.own(ip, a.Port) })
}

func (d *Dialer) ownPort(port int) bool {
	_, isWall := wallPorts.Load(port)
	return isWall || d.ownPorts != nil && slices.Contains(d.ownPorts(), port)
}

// own reports whether ip and port would reach belay itself.
func (d *Dialer) own(ip netip.Addr, port int) bool {
	if !d.ownPort(port) {
		return false
	}
	if ip = embedded(ip); ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	local, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(local, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}
