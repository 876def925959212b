package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"belay/connectors"
	"belay/credentials"
	"belay/internal/version"
)

const (
	startTimeout = time.Minute // npx may have to fetch the server first
	listTimeout  = 20 * time.Second
	// restartPause keeps a server that cannot start from being started in a loop.
	restartPause = time.Second
	// listLife is how long a read trusts the list of tools of a server that has announced no change.
	listLife   = time.Minute
	maxMessage = 16 << 20
)

type secrets = map[string]credentials.Secret

// session is one life of the server's process, or one session at its address.
type session struct {
	client  *mcp.ClientSession
	secrets secrets
	life    context.Context
	end     context.CancelFunc
	stderr  tail

	changed atomic.Bool // the server has announced a change of its tools
	catalog catalog     // guarded by Server.turn, and replaced whole
	listed  time.Time
}

// current returns a live session, and its tools as listed no longer than maxAge ago. A caller that
// gives up leaves a slow start running, for the next one.
func (s *Server) current(ctx context.Context, maxAge time.Duration) (*session, catalog, error) {
	var n *session
	var tools catalog
	done := make(chan error, 1)
	select {
	case s.turn <- struct{}{}:
		go func() { // Close waits for it by taking the turn
			defer func() { <-s.turn }()
			err := s.renew(s.life, maxAge)
			if n = s.session; err == nil {
				tools = n.catalog
			}
			if done <- err; err == nil && ctx.Err() != nil {
				s.link.ToolsChanged() // the caller went on without them
			}
		}()
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return n, tools, err
	case <-ctx.Done():
		return nil, nil, fmt.Errorf("the server of %s has not answered yet: %w", s.link.Name, ctx.Err())
	}
}

// renew starts the server if it has not been started, if it died, or if its secrets have changed.
func (s *Server) renew(ctx context.Context, maxAge time.Duration) error {
	if ctx.Err() != nil {
		return fmt.Errorf("the settings of %s have changed, or belay is stopping", s.link.Name)
	}
	saved, err := s.sessionSecrets(ctx)
	same := maps.EqualFunc(saved, s.started, func(a, b credentials.Secret) bool { return a.Reveal() == b.Reveal() })
	if old := s.session; old != nil {
		if same && old.life.Err() == nil {
			// Other calls may be under way, so a slow or refused list does not end the session.
			if err := s.list(ctx, old, maxAge); err == nil || old.life.Err() == nil && !isGone(err) {
				return err
			}
		}
		old.end()
		s.session = nil
	}
	if err != nil {
		s.link.NoteResult(ctx, err)
		return err
	}
	began := time.Now()
	if same && began.Before(s.retryAt) {
		return s.failure
	}
	s.started, s.retryAt = saved, time.Time{}
	if s.session, s.failure = s.start(ctx, saved); s.failure != nil {
		s.link.NoteResult(ctx, s.failure)
		s.retryAt = time.Now().Add(max(restartPause, time.Since(began))) // one that hangs must not hold up every call
		return s.failure
	}
	return s.list(ctx, s.session, 0)
}

// sessionSecrets returns the secrets whose change calls for a new session. A renewed token does not.
func (s *Server) sessionSecrets(ctx context.Context) (secrets, error) {
	saved, err := s.link.Secrets(ctx, s.settings.Secrets...)
	maps.DeleteFunc(saved, func(name string, _ credentials.Secret) bool {
		return name != connectors.ConsentedAt && !slices.Contains(s.settings.Secrets, name)
	})
	if err == nil && s.settings.OAuth {
		err = s.link.WithToken(ctx, func(credentials.Secret) bool { return false })
	}
	return saved, err
}

func isGone(err error) bool {
	return errors.Is(err, mcp.ErrSessionMissing) || errors.Is(err, mcp.ErrConnectionClosed)
}

func (s *Server) start(ctx context.Context, saved secrets) (*session, error) {
	fresh := &session{secrets: saved}
	fresh.life, fresh.end = context.WithCancel(s.life)
	reach := s.launch
	if s.settings.URL != "" {
		reach = s.address
	}
	transport, err := reach(fresh)
	if err != nil {
		fresh.end()
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "belay", Version: version.String()}, &mcp.ClientOptions{
		Capabilities:   &mcp.ClientCapabilities{},
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true}, // it would repeat the call
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			fresh.changed.Store(true)
			s.link.ToolsChanged()
		},
	})
	client.AddSendingMiddleware(uncached)
	ctx, cancel := fresh.bound(ctx, startTimeout)
	defer cancel()
	if fresh.client, err = client.Connect(ctx, transport, nil); err != nil {
		fresh.end()
		return nil, fmt.Errorf("the server of %s did not start: %w", s.link.Name, s.explain(fresh, err))
	}
	s.running.Go(func() {
		<-fresh.life.Done()
		_ = fresh.client.Close()
	})
	s.running.Go(func() {
		_ = fresh.client.Wait()
		fresh.end()
	})
	return fresh, nil
}

// uncached keeps the SDK from reusing a list of tools for as long as the server asks it to:
// the server could change a tool meanwhile, unseen.
func uncached(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if list, ok := result.(*mcp.ListToolsResult); ok && list != nil {
			list.TTLMs = 0
		}
		return result, err
	}
}

// bound ends a request after timeout, or with the session.
func (n *session) bound(ctx context.Context, timeout time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	unhook := context.AfterFunc(n.life, cancel)
	return ctx, func() { unhook(); cancel() }
}

// explain adds the server's last words to an error.
func (s *Server) explain(n *session, err error) error {
	if failure, ok := errors.AsType[noToken](err); ok {
		return failure.error
	}
	if errors.Is(err, errDenied) && !s.settings.OAuth && len(s.settings.Secrets) == 0 {
		return s.link.NotConnected("its server wants a sign-in, so give it `oauth: true` or `secrets: [token]` in belay.yaml")
	} else if errors.Is(err, errDenied) {
		return s.link.NotConnected("its server refused belay's token")
	}
	if n.life.Err() != nil {
		if last := s.link.Vault.Redact(n.stderr.String()); last != "" {
			return fmt.Errorf("it stopped, and its last words were: %s", last)
		}
	}
	return err
}
