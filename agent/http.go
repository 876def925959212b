package agent

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/internal/local"
)

const (
	// idleLimit ends the run of an HTTP client that has gone without a word.
	idleLimit = 30 * time.Minute
	// sessionLimit is how long a session, which outlives its runs, is kept with no request.
	sessionLimit = 7 * 24 * time.Hour
	// firstStateless is the first version of MCP that has no sessions.
	firstStateless = "2026-07-28"
	sessionHeader  = "Mcp-Session-Id"
	// maxMessage is the same as over stdio, and leaves it to the guard to refuse long arguments.
	maxMessage = mcp.DefaultMaxLineLength
)

// mcpOverHTTP serves both the versions of MCP that have sessions and those that have none.
func (d *Door) mcpOverHTTP(server func(*http.Request) *mcp.Server) http.Handler {
	// Every request needs a secret, which a rebound name does not give. So a proxy may pass any Host.
	sessions := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		DisableLocalhostProtection: true, MaxRequestBodyBytes: maxMessage, SessionTimeout: sessionLimit,
	})
	single := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		DisableLocalhostProtection: true, MaxRequestBodyBytes: maxMessage, Stateless: true, PropagateRequestCancellation: true,
	})
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !d.isOwnOrigin(r.Header.Get("Origin")):
			http.Error(w, "a web page may not call belay's MCP: leave out the Origin header", http.StatusForbidden)
		case stateless(r):
			single.ServeHTTP(w, r)
		default:
			sessions.ServeHTTP(w, r)
		}
	}))
}

// isOwnOrigin is false for a page whose name has been rebound to this machine, which looks same-origin to a browser.
func (d *Door) isOwnOrigin(origin string) bool {
	page, err := url.Parse(origin)
	return origin == "" || origin == d.Guard.Config().InboxURL() ||
		err == nil && (page.Hostname() == "localhost" || net.ParseIP(page.Hostname()).IsLoopback())
}

func stateless(r *http.Request) bool { return r.Header.Get("Mcp-Protocol-Version") >= firstStateless }

// Handler serves MCP over HTTP to holders of an agent token. Each session is a run; without
// sessions, all calls with one token are.
func (d *Door) Handler() http.Handler {
	tokenOf := func(r *http.Request) Token { return auth.TokenInfoFromContext(r.Context()).Extra["token"].(Token) }
	serve := d.mcpOverHTTP(func(r *http.Request) *mcp.Server { return d.server(tokenOf(r).Room) })
	return auth.RequireBearerToken(d.verify, nil)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, session := tokenOf(r), r.Header.Get(sessionHeader)
		if stateless(r) {
			session = ""
		}
		isStream := r.Method == http.MethodGet && session != "" || r.Header.Get("Mcp-Method") == methodListen
		c := d.clients.arrive(token, session, isStream)
		defer d.clients.leave(c, isStream)
		if r.Method == http.MethodDelete && session != "" {
			c.endRun() // first, because the SDK waits for calls, and they may be waiting on cards
		}
		// A session keeps the context of the request that began it, when it had no id.
		source := func(ctx context.Context, session *mcp.ServerSession) (*Run, error) {
			return d.clients.runOf(ctx, token, session)
		}
		serve.ServeHTTP(w, r.WithContext(withRunSource(r.Context(), source)))
	}))
}

func (d *Door) verify(ctx context.Context, secret string, _ *http.Request) (*auth.TokenInfo, error) {
	token, err := d.Tokens.lookUp(ctx, secret)
	if errors.Is(err, ErrNoToken) {
		return nil, fmt.Errorf("%w: make one with belay tokens create", auth.ErrInvalidToken)
	}
	// The SDK wants an expiry. A token has none, and is looked up again for each request.
	return &auth.TokenInfo{UserID: token.id(), Expiration: time.Now().Add(time.Hour), Extra: map[string]any{"token": token}}, err
}

// MCPHandler serves MCP for this run alone. Whoever mounts it decides who may reach it.
func (r *Run) MCPHandler() http.Handler {
	serve := r.door.mcpOverHTTP(func(*http.Request) *mcp.Server { return r.door.server(r.guard.Room()) })
	var sessions sync.Map
	source := func(_ context.Context, session *mcp.ServerSession) (*Run, error) {
		if _, seen := sessions.LoadOrStore(session.ID(), nil); !seen {
			context.AfterFunc(r.guard.Context(), func() { _ = session.Close() })
		}
		return r, nil
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		serve.ServeHTTP(w, request.WithContext(withRunSource(request.Context(), source)))
	})
}

// MCPURL returns a secret loopback address at which this run alone is served, until it ends.
func (r *Run) MCPURL() (string, error) { return r.address() }

// MCPPort returns the port of MCPURL, once that has been called.
func (r *Run) MCPPort() int { return int(r.port.Load()) }

func (r *Run) listen() (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(r.guard.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	r.port.Store(int64(listener.Addr().(*net.TCPAddr).Port))
	path, serve := "/mcp/"+rand.Text(), r.MCPHandler()
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if subtle.ConstantTimeCompare([]byte(request.URL.Path), []byte(path)) != 1 {
			http.NotFound(w, request)
			return
		}
		if local.WantsStream(request) {
			r.serveJoin(w, request)
			return
		}
		serve.ServeHTTP(w, request)
	})}
	context.AfterFunc(r.guard.Context(), func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // ends with the run
	return "http://" + listener.Addr().String() + path, nil
}
