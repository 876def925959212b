package guard

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync"

	"belay/internal/store"
)

// Several daemons can share a Postgres database. On SQLite there is one, and none of this is stored.

const (
	itemRun      = "run"
	itemQuestion = "question"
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
