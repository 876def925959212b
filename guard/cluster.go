package guard

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"belay/internal/exactjson"
	"belay/internal/ident"
	"belay/internal/store"
)

// Several daemons can share a Postgres database. On SQLite there is one, and none of this is stored.

const (
	itemRun      = "run"
	itemQuestion = "question"

	errandWait = 30 * time.Second
	errandPoll = 25 * time.Millisecond
)

// presence is an advisory lock that a daemon holds while it lives. Postgres frees it when the
// connection drops, so telling a dead daemon from a slow one needs no clock.
type presence struct {
	mu   sync.Mutex
	conn *sql.Conn
}

// assert takes the lock, or takes it again after a lost connection, which it reports.
func (p *presence) assert(ctx context.Context, db *store.DB, daemon int64) (anew bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn != nil && p.conn.PingContext(ctx) == nil {
		return false, nil
	}
	p.drop()
	if p.conn, err = db.Conn(ctx); err != nil {
		return false, err
	}
	if _, err = p.conn.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, daemon); err != nil {
		p.drop()
	}
	return err == nil, err
}

func (p *presence) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.drop()
}

// drop closes the connection, where giving it back to the pool would keep the lock.
func (p *presence) drop() {
	if p.conn != nil {
		_ = p.conn.Raw(func(any) error { return driver.ErrBadConn })
		p.conn = nil
	}
}

// Daemon returns the number by which other daemons know this one. It is new at each start.
func (g *Guard) Daemon() int64 { return g.daemon }

// Dead reports whether a daemon is known to be gone.
func (g *Guard) Dead(ctx context.Context, daemon int64) bool {
	free := daemon != g.daemon && !g.db.Postgres
	if daemon != g.daemon && g.db.Postgres {
		logFailure("look for other daemons", g.db.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock_shared($1)`, daemon).Scan(&free))
	}
	return free
}

// publish shows a run or a question to people, on every daemon.
func (g *Guard) publish(ctx context.Context, kind, id string, item any) {
	if g.db.Postgres {
		logFailure("show a "+kind+" to other daemons", g.exec(ctx, `INSERT INTO daemon_items (id, kind, daemon, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (id) DO UPDATE SET body = excluded.body`, id, kind, g.daemon, toJSON(item)))
	}
	g.Changed()
}

func (g *Guard) unpublish(id string) {
	if g.db.Postgres {
		logFailure("tell other daemons of an end", g.exec(context.Background(), `DELETE FROM daemon_items WHERE id = $1`, id))
	}
	g.Changed()
}

// published returns the items of the other daemons.
func published[T any](ctx context.Context, g *Guard, kind string) ([]T, error) {
	if !g.db.Postgres {
		return []T{}, nil
	}
	return queryJSON[T](ctx, g.db, `SELECT body FROM daemon_items WHERE kind = $1 AND daemon <> $2`, kind, g.daemon)
}

const (
	taskDecide = "decide"
	taskStop   = "stop"
	taskSwitch = "switch"
	taskAnswer = "answer"
)

// errand is what a person asked of a run that another daemon holds.
type errand struct {
	Task      string   `json:"task"`
	Person    Person   `json:"person"`
	ID        string   `json:"id"`
	Decision  Decision `json:"decision"`
	Automatic bool     `json:"automatic"`
	Answer    string   `json:"answer"`
}

// errandReply carries an error between daemons. Kind is its place in problemKinds, or -1.
type errandReply struct {
	Kind    int    `json:"kind"`
	Message string `json:"message"`
}

var problemKinds = []error{ErrNotFound, ErrConflict, ErrNotOffered, ErrInvalid, ErrForbidden}

// relayToHolder sends an errand to the daemon that published its run or question, or gives missing.
func (g *Guard) relayToHolder(ctx context.Context, e errand, missing error) error {
	holders, err := store.Rows(ctx, g.db, scanOne[int64], `SELECT daemon FROM daemon_items WHERE id = $1 AND daemon <> $2`, store.Text(e.ID), g.daemon)
	if err != nil {
		return err
	}
	if len(holders) == 0 {
		return missing
	}
	return g.relay(ctx, holders[0], e)
}

// relay has another daemon do an errand, and returns its answer.
func (g *Guard) relay(ctx context.Context, daemon int64, e errand) error {
	id, body := ident.New("errand"), toJSON(e)
	if g.redact(body) != body {
		return Problemf(ErrInvalid, "your answer holds a saved secret: take it out")
	}
	if err := g.exec(ctx, `INSERT INTO daemon_errands (id, daemon, body, signature) VALUES ($1, $2, $3, $4)`,
		id, daemon, body, g.mac("errand "+id, []byte(body))); err != nil {
		return err
	}
	defer func() {
		logFailure("clear an errand", g.exec(context.WithoutCancel(ctx), `DELETE FROM daemon_errands WHERE id = $1`, id))
	}()
	ctx, cancel := context.WithTimeout(ctx, errandWait)
	defer cancel()
	for poll := time.Tick(errandPoll); ; <-poll {
		replies, err := queryJSON[errandReply](ctx, g.db, `SELECT reply FROM daemon_errands WHERE id = $1 AND reply <> ''`, id)
		switch {
		case err != nil:
			return fmt.Errorf("the daemon that holds this run did not answer; look again before you repeat it: %w", err)
		case len(replies) > 0:
			return replies[0].err()
		case g.Dead(ctx, daemon):
			return Problemf(ErrConflict, "the daemon that held this run has stopped")
		}
	}
}

func (r errandReply) err() error {
	switch {
	case r.Message == "":
		return nil
	case r.Kind >= 0 && r.Kind < len(problemKinds):
		return Problemf(problemKinds[r.Kind], "%s", r.Message)
	}
	return errors.New(r.Message)
}

// runErrands takes this daemon's errands, each once, and does them side by side.
func (g *Guard) runErrands(ctx context.Context) error {
	type row struct{ id, body, signature string }
	taken, err := store.Rows(ctx, g.db, func(rows *sql.Rows, r *row) error { return rows.Scan(&r.id, &r.body, &r.signature) },
		`UPDATE daemon_errands SET taken = 1 WHERE daemon = $1 AND taken = 0 RETURNING id, body, signature`, g.daemon)
	for _, r := range taken {
		g.spawn(func() {
			var e errand
			err := Problemf(ErrForbidden, "the errand's signature does not fit")
			if hmac.Equal([]byte(r.signature), []byte(g.mac("errand "+r.id, []byte(r.body)))) && exactjson.Unmarshal(json.RawMessage(r.body), &e) == nil {
				err = g.runErrand(g.life, e)
			}
			reply := errandReply{Kind: slices.IndexFunc(problemKinds, func(kind error) bool { return errors.Is(err, kind) })}
			if err != nil {
				reply.Message = err.Error()
			}
			logFailure("answer an errand", g.exec(g.life, `UPDATE daemon_errands SET reply = $1 WHERE id = $2`, toJSON(reply), r.id))
		})
	}
	return err
}

func (g *Guard) runErrand(ctx context.Context, e errand) error {
	switch e.Task {
	case taskDecide:
		return g.Decide(ctx, e.Person, e.ID, e.Decision)
	case taskStop:
		return g.Stop(ctx, e.Person, e.ID)
	case taskSwitch:
		return g.SetAutomatic(ctx, e.Person, e.ID, e.Automatic)
	case taskAnswer:
		return g.Answer(ctx, e.Person, e.ID, e.Answer)
	}
	return Problemf(ErrInvalid, "the daemon that holds this run does not know the task %q", e.Task)
}

// peers is what a daemon last saw of the others.
type peers struct {
	fingerprint string
	watched     int64
}

// listen catches up with what the other daemons did.
func (g *Guard) listen(ctx context.Context, last *peers) error {
	if own := g.watched.Load(); g.recent(own) && (own > last.watched || !g.recent(last.watched)) {
		if err := g.exec(ctx, `UPDATE guard_state SET watched = $1`, own); err != nil {
			return err
		}
	}
	var now peers
	err := g.db.QueryRowContext(ctx, `SELECT watched, md5(concat(version,
		(SELECT string_agg(signature || state, '' ORDER BY id) FROM cards WHERE state IN ('pending', 'executing') OR state = 'unknown' AND seen = 0),
		(SELECT string_agg(body, '' ORDER BY id) FROM daemon_items))) FROM guard_state`).Scan(&now.watched, &now.fingerprint)
	if err != nil {
		return err
	}
	if g.recent(now.watched) && (now.watched > g.watched.Load() || !g.isWatched()) {
		g.watched.Store(now.watched)
	}
	if now.fingerprint != last.fingerprint {
		if err := g.keepCurrent(ctx); err != nil {
			return err
		}
		g.Changed()
	}
	*last = now
	return g.runErrands(ctx)
}

// keepCurrent reloads the grants, switches and rules if they have changed.
func (g *Guard) keepCurrent(ctx context.Context) error {
	var version int64
	err := g.db.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&version)
	if err == nil && version > g.Rulebook().stored.version {
		return g.reload(ctx)
	}
	return err
}
