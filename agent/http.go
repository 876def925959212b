package agent

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
)

const (
	// idleLimit ends the run of an HTTP client that has gone without a word.
	idleLimit = 30 * time.Minute
	// reconnectTime is how long a client whose event stream broke has to come back.
	reconnectTime = 15 * time.Second
	// firstStateless is the first version of MCP that has no sessions.
	firstStateless = "2026-07-28"
	sessionHeader  = "Mcp-Session-Id"
)

// mcpOverHTTP serves both the versions of MCP that have sessions and those that have none.
func mcpOverHTTP(server func(*http.Request) *mcp.Server) http.Handler {
	// Every request needs a secret, which a rebound name does not give. So a proxy may pass any Host.
	sessions := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{DisableLocalhostProtection: true, SessionTimeout: idleLimit})
	single := mcp.NewStreamableHTTPHandler(server, &mcp.StreamableHTTPOptions{
		DisableLocalhostProtection: true, Stateless: true, PropagateRequestCancellation: true,
	})
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if stateless(r) {
			single.ServeHTTP(w, r)
		} else {
			sessions.ServeHTTP(w, r)
		}
	}))
}

func stateless(r *http.Request) bool { return r.Header.Get("Mcp-Protocol-Version") >= firstStateless }

// Handler serves MCP over HTTP to holders of an agent token. Each session is a run; without
// sessions, all calls with one token are.
func (d *Door) Handler() http.Handler {
	tokenOf := func(r *http.Request) Token { return auth.TokenInfoFromContext(r.Context()).Extra["token"].(Token) }
	serve := mcpOverHTTP(func(r *http.Request) *mcp.Server { return d.server(tokenOf(r).Room) })
	var known sync.Map // *client by session id, or by token where there are no sessions
	return auth.RequireBearerToken(d.verify, nil)(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := tokenOf(r)
		c := &client{door: d, token: token.Name, known: &known, key: r.Header.Get(sessionHeader),
			options: guard.RunOptions{Room: token.Room, Door: "mcp", Person: token.CreatedBy}}
		if stateless(r) {
			c.key = token.Name + "\x00" + token.Created.String()
			known.LoadOrStore(c.key, c)
		}
		if found, ok := known.Load(c.key); ok && found.(*client).token == token.Name {
			c = found.(*client)
		}
		defer c.visit(r.Method == http.MethodGet)()
		serve.ServeHTTP(w, r.WithContext(withRunSource(r.Context(), c.source)))
	}))
}

func (d *Door) verify(ctx context.Context, secret string, _ *http.Request) (*auth.TokenInfo, error) {
	token, err := d.Tokens.lookUp(ctx, secret)
	if errors.Is(err, ErrNoToken) {
		return nil, fmt.Errorf("%w: make one with belay tokens create", auth.ErrInvalidToken)
	}
	// The SDK wants an expiry. A token has none, and is looked up again for each request.
	return &auth.TokenInfo{UserID: token.Name, Expiration: time.Now().Add(time.Hour), Extra: map[string]any{"token": token}}, err
}

// client is one agent on HTTP. Its run starts with its first call and ends when it has gone.
type client struct {
	door    *Door
	token   string
	options guard.RunOptions
	known   *sync.Map

	mu       sync.Mutex
	key      string
	run      *Run
	session  *mcp.ServerSession // nil without sessions
	requests int                // under way
	absence  *time.Timer
}

func (c *client) source(ctx context.Context, session *mcp.ServerSession) (*Run, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.run != nil {
		return c.run, nil
	}
	run, err := c.door.Start(ctx, c.options)
	if err != nil {
		return nil, err
	}
	c.run = run
	c.door.Tokens.clients.Store(c, nil)
	if session.ID() != "" {
		c.session, c.key = session, session.ID()
		c.known.Store(c.key, c)
		go func() { _ = session.Wait(); c.close() }()
	}
	return run, nil
}

// visit counts a request as a sign of life until the function that it returns is called.
func (c *client) visit(stream bool) (done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.requests++
	if c.absence != nil {
		c.absence.Stop()
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.requests--; c.requests > 0 || c.run == nil {
			return
		}
		patience := idleLimit
		if stream {
			patience = reconnectTime
		}
		c.absence = time.AfterFunc(patience, c.close)
	}
}

func (c *client) close() {
	c.mu.Lock()
	run, session := c.run, c.session
	c.known.CompareAndDelete(c.key, c)
	if c.absence != nil {
		c.absence.Stop()
	}
	c.mu.Unlock()
	c.door.Tokens.clients.Delete(c)
	run.Close(stateDone)
	if session != nil {
		_ = session.Close()
	}
}

// MCPHandler serves MCP for this run alone. Whoever mounts it decides who may reach it.
func (r *Run) MCPHandler() http.Handler {
	serve := mcpOverHTTP(func(*http.Request) *mcp.Server { return r.door.server(r.guard.Room()) })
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
		serve.ServeHTTP(w, request)
	})}
	context.AfterFunc(r.guard.Context(), func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // ends with the run
	return "http://" + listener.Addr().String() + path, nil
}
