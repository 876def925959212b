// Package egress is the daemon's way out: through the office's proxy, trusting the office's authorities.
// The browser's wall and every connection use it. It decides nothing about where they may go.
package egress

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"belay/internal/config"
)

// Route follows proxy and ca_file in the configuration in force. A nil Route dials directly and trusts the system.
type Route struct {
	config   func() *config.Config
	password func(ctx context.Context, proxy string) (string, error)

	client *http.Client

	mu    sync.Mutex
	trust *Trust
}

// New returns the route that config describes. password gives the proxy's, if its address has a user name.
func New(config func() *config.Config, password func(ctx context.Context, proxy string) (string, error)) *Route {
	r := &Route{config: config, password: password}
	r.client = r.NewClient(nil)
	return r
}

// Trust is what ca_file held when its path was first seen.
type Trust struct {
	Authorities []*x509.Certificate
	Roots       *x509.CertPool // those and the system's; nil for the system's alone
	path        string
}

var systemTrust = &Trust{}

// Trust returns the same value for as long as ca_file names the same file.
func (r *Route) Trust() (*Trust, error) {
	if r == nil {
		return systemTrust, nil
	}
	path := r.config().CAFile
	if path == "" {
		return systemTrust, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trust != nil && r.trust.path == path {
		return r.trust, nil
	}
	authorities, err := ReadAuthorities(path)
	if err != nil {
		return nil, fmt.Errorf("ca_file: %w", err)
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("read the system's authorities: %w", err)
	}
	for _, authority := range authorities {
		roots.AddCert(authority)
	}
	r.trust = &Trust{Authorities: authorities, Roots: roots, path: path}
	return r.trust, nil
}

// TLS returns the settings for a secure connection to a host.
func (r *Route) TLS(host string) (*tls.Config, error) {
	trust, err := r.Trust()
	if err != nil {
		return nil, err
	}
	return &tls.Config{ServerName: host, RootCAs: trust.Roots}, nil
}

// Proxy returns the proxy for a host and port, with its password, or nil if they are dialled directly,
// as loopback and what NO_PROXY names are. plain says that it is for a request over plain HTTP.
func (r *Route) Proxy(ctx context.Context, hostPort string, plain bool) (*url.URL, error) {
	if r == nil {
		return nil, nil
	}
	if host, _, _ := net.SplitHostPort(hostPort); strings.HasSuffix(host, ".localhost") {
		return nil, nil
	}
	named, rules := r.config().Proxy, httpproxy.FromEnvironment()
	if plain {
		rules.HTTPSProxy = cmp.Or(rules.HTTPProxy, rules.HTTPSProxy)
	}
	rules.HTTPSProxy = cmp.Or(named, rules.HTTPSProxy)
	if named == config.NoProxy {
		return nil, nil
	}
	proxy, err := rules.ProxyFunc()(&url.URL{Scheme: "https", Host: hostPort})
	if err != nil || proxy == nil {
		return nil, err
	}
	if named != "" && proxy.User != nil { // an address in the environment holds its own password
		password, err := r.password(ctx, Origin(proxy))
		if err != nil {
			return nil, err
		}
		proxy.User = url.UserPassword(proxy.User.Username(), password)
	}
	return proxy, nil
}

// ProxyFor is Proxy for a web address.
func (r *Route) ProxyFor(ctx context.Context, address *url.URL) (*url.URL, error) {
	return r.Proxy(ctx, withPort(address), address.Scheme == "http")
}

const dialTimeout = 30 * time.Second

// Dial connects to a host and port, through the proxy if there is one for them.
func (r *Route) Dial(ctx context.Context, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	proxy, err := r.Proxy(ctx, hostPort, false)
	switch {
	case err != nil:
		return nil, err
	case proxy != nil:
		return r.Tunnel(ctx, proxy, hostPort)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", hostPort)
}

var directClient = (*Route)(nil).NewClient(nil)

// Client returns the HTTP client that callers share. It follows no redirect, which would take a key
// or a run's pages somewhere that nobody configured.
func (r *Route) Client() *http.Client {
	if r == nil {
		return directClient
	}
	return r.client
}

// NewClient returns such a client with connections of its own. adjust, which may be nil, changes their settings.
func (r *Route) NewClient(adjust func(*http.Transport)) *http.Client {
	return &http.Client{
		Transport:     &transport{route: r, adjust: adjust},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// Environment returns the variables that tell a program of the proxy and the authorities. It gives no
// password away, and so leaves out a proxy that needs one.
func (r *Route) Environment() (env []string) {
	if r == nil {
		return nil
	}
	cfg, rules := r.config(), httpproxy.FromEnvironment()
	if proxy := cmp.Or(cfg.Proxy, rules.HTTPSProxy); proxy != "" && proxy != config.NoProxy && !strings.Contains(proxy, "@") {
		direct := strings.TrimSuffix("localhost,127.0.0.1,::1,"+rules.NoProxy, ",")
		env = []string{"HTTPS_PROXY=" + proxy, "https_proxy=" + proxy, "NO_PROXY=" + direct, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1"}
	}
	if cfg.CAFile != "" {
		env = append(env, "NODE_EXTRA_CA_CERTS="+cfg.CAFile)
	}
	return env
}

// transport starts a new pool when the authorities change.
type transport struct {
	route  *Route
	adjust func(*http.Transport)

	mu    sync.Mutex
	trust *Trust
	pool  *http.Transport
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	trust, err := t.route.Trust()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	return t.poolFor(trust).RoundTrip(request)
}

func (t *transport) poolFor(trust *Trust) *http.Transport {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.trust == trust {
		return t.pool
	}
	t.trust, t.pool = trust, http.DefaultTransport.(*http.Transport).Clone()
	t.pool.TLSClientConfig = &tls.Config{RootCAs: trust.Roots}
	t.pool.Proxy = func(request *http.Request) (*url.URL, error) { return t.route.ProxyFor(request.Context(), request.URL) }
	t.pool.OnProxyConnectResponse = func(_ context.Context, proxy *url.URL, request *http.Request, reply *http.Response) error {
		return Refusal(proxy, request.Host, reply.StatusCode)
	}
	if t.adjust != nil {
		t.adjust(t.pool)
	}
	return t.pool
}

// CloseIdleConnections is what http.Client's method of that name calls.
func (t *transport) CloseIdleConnections() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pool != nil {
		t.pool.CloseIdleConnections()
	}
}

func withPort(address *url.URL) string {
	usual := map[string]string{"http": "80", "https": "443"}
	return net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), usual[address.Scheme], "1080"))
}
