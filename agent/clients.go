package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/guard"
)

// reconnectTime is how long a client whose event stream broke has to come back.
const reconnectTime = 15 * time.Second

// clients are the agents on HTTP that have made a call, or have a request under way.
type clients struct {
	door *Door

	mu    sync.Mutex
	known map[clientKey]*client
}

type clientKey struct{ token, session string }

// client is one agent on HTTP. Its run starts with a call, and ends when it is idle or has gone. A later call starts another.
type client struct {
	key   clientKey
	token string // its name

	// Guarded by clients.mu.
	requests int // under way
	streams  int // open, on which it only listens
	absence  *time.Timer

	hadRun atomic.Bool

	mu      sync.Mutex
	run     *Run
	session *mcp.ServerSession // nil without sessions
}

// arrive counts a request or an event stream until leave.
func (all *clients) arrive(token Token, session string, isStream bool) *client {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := clientKey{token.id(), session}
	c := all.known[key]
	if c == nil {
		c = &client{key: key, token: token.Name}
		all.known[key] = c
	}
	if isStream {
		c.streams++
	} else {
		c.requests++
	}
	all.endRunAfter(c, idleLimit)
	return c
}

func (all *clients) leave(c *client, isStream bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	limit := idleLimit
	if !isStream {
		c.requests--
	} else if c.streams--; c.streams == 0 && c.key.session != "" {
		limit = reconnectTime
	}
	all.endRunAfter(c, limit)
	if c.requests+c.streams == 0 && !c.hadRun.Load() && all.known[c.key] == c {
		all.forget(c)
	}
}

// endRunAfter restarts a client's clock, which stands still while it has a request under way. It needs all.mu.
func (all *clients) endRunAfter(c *client, limit time.Duration) {
	if c.absence != nil {
		c.absence.Stop()
	}
	if c.requests == 0 && all.known[c.key] == c {
		c.absence = time.AfterFunc(limit, c.endRun)
	}
}

// forget needs all.mu.
func (all *clients) forget(c *client) {
	if all.known[c.key] == c {
		delete(all.known, c.key)
	}
	all.endRunAfter(c, 0)
}

// runOf returns the run of a session, or of a token where there are no sessions, and starts it if need be.
func (all *clients) runOf(ctx context.Context, token Token, session *mcp.ServerSession) (*Run, error) {
	c := all.arrive(token, session.ID(), false)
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
	if c.hadRun.Swap(true) {
		run.TellOfNewBrowser()
	} else if session.ID() != "" {
		c.session = session
		go func() { _ = session.Wait(); all.close(c) }()
	}
	c.run = run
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
	all.forget(c)
	all.mu.Unlock()
	c.endRun()
	c.mu.Lock()
	session := c.session
	c.mu.Unlock()
	if session != nil {
		_ = session.Close()
	}
}

func (c *client) endRun() {
	c.mu.Lock()
	run := c.run
	c.run = nil
	c.mu.Unlock()
	if run != nil {
		run.Close(stateDone)
	}
}
