package wall

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/allowlist"
	"belay/internal/config"
	"belay/internal/egress"
	"belay/internal/testca"
)

// rig is a wall with a list for its gate, in a network where every name leads to loopback.
type rig struct {
	*Wall
	t      testing.TB
	config *config.Config

	mu       sync.Mutex
	list     *allowlist.List
	own      []int
	lookedUp []string
	received []string
	heard    []string
	judge    func(context.Context, Message) bool
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, config: &config.Config{Network: config.Network{Proxy: config.NoProxy, CAFile: testca.File(t)}}, list: new(allowlist.List)}
	var err error
	route := egress.New(func() *config.Config { return locked(r, &r.config) }, func(context.Context, string) (string, error) { return "open sesame", nil })
	r.Wall, err = New(Network{Resolver: r, Route: route, OwnPorts: func() []int { return locked(r, &r.own) }})
	must(t, err)
	t.Cleanup(func() { _ = r.Close() })
	r.Open(r)
	return r
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func locked[T any](r *rig, field *T) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *field
}

func set[T any](r *rig, field *T, value T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*field = value
}

func (r *rig) record(list *[]string, entry string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, entry)
}

// allow replaces the list. A rule that ends in " private" has private: true.
func (r *rig) allow(rules ...string) {
	var sites []config.Site
	for _, rule := range rules {
		rule, private := strings.CutSuffix(rule, " private")
		sites = append(sites, config.Site{Rule: rule, Private: private})
	}
	list, err := allowlist.New(sites)
	must(r.t, err)
	set(r, &r.list, list)
}

func (r *rig) Admit(a allowlist.Address) allowlist.Match { return locked(r, &r.list).Reachable(a) }

func (r *rig) Message(ctx context.Context, m Message) bool { return locked(r, &r.judge)(ctx, m) }

func (r *rig) Heard(socket int, _ []byte, closed bool) {
	r.record(&r.heard, fmt.Sprint(socket, closed))
}

func (r *rig) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	r.record(&r.lookedUp, host)
	if strings.HasPrefix(host, "missing.") {
		return nil, &net.DNSError{IsNotFound: true}
	}
	return []netip.Addr{netip.MustParseAddr("::ffff:127.0.0.1")}, nil
}

// site starts a server that records each connection's requests. With TLS its certificate is for example.com.
func (r *rig) site(secure bool, handler http.HandlerFunc) *httptest.Server {
	protocol := testca.HTTP
	if secure {
		protocol = testca.HTTPS
	}
	return testca.Serve(r.t, protocol, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/favicon.ico" { // the full Chromium asks in its own time
			return
		}
		r.record(&r.received, request.Method+" "+request.RequestURI)
		if handler != nil {
			handler(w, request)
		}
	}))
}

// under returns a server's address under another host name.
func under(server *httptest.Server, host string) string {
	return strings.Replace(server.URL, "127.0.0.1", host, 1)
}

func (r *rig) client(proxy string) *http.Client {
	transport := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: proxy}), TLSClientConfig: &tls.Config{RootCAs: testca.Roots()}}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport}
}

func (r *rig) failure(raw string) string {
	a, err := allowlist.ParseURL(raw)
	must(r.t, err)
	return r.Failure(a)
}

// expect waits until the servers have received exactly this.
func (r *rig) expect(want ...string) {
	r.t.Helper()
	for end := time.Now().Add(20 * time.Second); !slices.Equal(locked(r, &r.received), want); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			r.t.Fatalf("the servers received %q, want %q", locked(r, &r.received), want)
		}
	}
}
