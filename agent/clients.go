package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
)

// reconnectTime is how long a client whose event stream broke has to come back.
const reconnectTime = 15 * time.Second

// clients are the agents on HTTP that have a run, or a request under way.
type clients struct {
	door *Door

	mu    sync.Mutex
	known map[clientKey]*client
}

type clientKey struct{ token, session string }

// client is one agent on HTTP. Its run starts with its first call and ends when it has gone.
type client struct {
	key   clientKey
	token string // its name

	// Guarded by clients.mu.
	requests int  // under way
	cutOff   bool // its event stream has ended, and it has not been heard from since
	absence  *time.Timer

	mu      sync.Mutex
	run     *Run
	session *mcp.ServerSession // nil without sessions
}

// arrive counts a request as a sign of life until leave.
func (all *clients) arrive(token Token, session string) *client {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := clientKey{token.id(), session}
	c := all.known[key]
	if c == nil {
		c = &client{key: key, token: token.Name}
		all.known[key] = c
	}
	c.requests, c.cutOff = c.requests+1, false
	if c.absence != nil {
		c.absence.Stop()
	}
	return c
}

func (all *clients) leave(c *client, stream bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	c.requests, c.cutOff = c.requests-1, c.cutOff || stream
	if c.requests > 0 || all.known[c.key] != c {
		return
	}
	switch run, _ := c.state(); {
	case run == nil:
		delete(all.known, c.key)
	case c.cutOff:
		c.absence = time.AfterFunc(reconnectTime, func() { all.close(c) })
	default:
		c.absence = time.AfterFunc(idleLimit, func() { all.close(c) })
	}
}

// runOf returns the run of a session, or of a token where there are no sessions, and starts it if need be.
func (all *clients) runOf(ctx context.Context, token Token, session *mcp.ServerSession) (*Run, error) {
	c := all.arrive(token, session.ID())
	defer all.leave(c, false)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.run != nil {
		return c.run, nil
	}
	run, err := all.door.Start(ctx, guard.RunOptions{Room: token.Room, Door: "mcp", Person: token.CreatedBy})
	if err != nil {
		return nil, err
	}
	if c.run = run; session.ID() != "" {
		c.session = session
		go func() { _ = session.Wait(); all.close(c) }()
	}
	return run, nil
}

// closeToken ends the clients of a token.
func (all *clients) closeToken(name string) {
	all.mu.Lock()
	known := slices.Collect(maps.Values(all.known))
	all.mu.Unlock()
	for _, c := range known {
		if c.token == name {
			all.close(c)
		}
	}
}

func (all *clients) close(c *client) {
	all.mu.Lock()
	if all.known[c.key] == c {
		delete(all.known, c.key)
	}
	if c.absence != nil {
		c.absence.Stop()
	}
	all.mu.Unlock()
	c.endRun()
	if _, session := c.state(); session != nil {
		_ = session.Close()
	}
}

func (c *client) state() (*Run, *mcp.ServerSession) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run, c.session
}

func (c *client) endRun() {
	if run, _ := c.state(); run != nil {
		run.Close(stateDone)
	}
}
