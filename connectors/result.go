package connectors

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"
)

// sameResultEvery keeps a busy connection from writing to the database at every call.
const sameResultEvery = time.Minute

// Contact is what came of the latest contact with a connection's service.
type Contact struct {
	At      time.Time `json:"at"`
	Problem string    `json:"problem,omitempty"` // empty if it worked

	state, settings string
}

// noted is the result that this daemon last stored.
type noted struct {
	mu   sync.Mutex
	last Contact
}

// unsent is a failure that belay found by itself, and so is no result.
type unsent struct{ error }

func (u unsent) Unwrap() error { return u.error }

// NoteResult makes the end of a contact with the service the connection's state. A connector calls
// it with nil when the service has accepted its secrets, and with the error if it refused them or
// could not be reached. A call that the service turns down for what it asks is no failure.
func (l Link) NoteResult(ctx context.Context, failure error) {
	if ctx.Err() != nil && failure != nil { // the caller gave up
		return
	}
	if err := l.storeResult(ctx, failure, sameResultEvery); err != nil {
		slog.Warn("note the state of a connection", "connection", l.Name, "error", err)
	}
}

// storeResult skips a result that is the same as one stored within the given time.
func (l Link) storeResult(ctx context.Context, failure error, within time.Duration) error {
	if _, local := errors.AsType[unsent](failure); local || errors.Is(failure, context.Canceled) {
		return nil
	}
	if failure == nil {
		return l.storeState(ctx, StateConnected, "", within)
	}
	return l.storeState(ctx, StateFailing, causeOf(failure), within)
}

func (l Link) storeState(ctx context.Context, state, problem string, within time.Duration) error {
	if l.trial != nil {
		return nil
	}
	if problem != "" {
		problem = fmt.Sprintf("%.1000s", l.Vault.Redact(problem))
	}
	l.noted.mu.Lock()
	defer l.noted.mu.Unlock()
	if last := l.noted.last; last.state == state && last.Problem == problem && time.Since(last.At) < within {
		return nil
	}
	now := Contact{At: time.Now(), Problem: problem, state: state}
	_, err := l.DB.Change(context.WithoutCancel(ctx), `INSERT INTO connection_results (connection, settings, state, problem, at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (connection) DO UPDATE SET settings = excluded.settings, state = excluded.state, problem = excluded.problem, at = excluded.at`,
		l.Name, l.settings, state, problem, now.At.UnixMilli())
	if err == nil {
		l.noted.last = now
	}
	return err
}

// lastContact returns the zero value if there has been none.
func (l Link) lastContact(ctx context.Context) (c Contact, err error) {
	var at int64
	err = l.DB.QueryRowContext(ctx, `SELECT settings, state, problem, at FROM connection_results WHERE connection = $1`, l.Name).
		Scan(&c.settings, &c.state, &c.Problem, &at)
	if errors.Is(err, sql.ErrNoRows) {
		return Contact{}, nil
	}
	c.At = time.UnixMilli(at)
	return c, err
}
