// Package cluster lets several daemons share a Postgres database: which of them live, what each
// holds, and messages from one to another. On SQLite there is one daemon, and nothing is stored.
// It does not read what it carries.
package cluster

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math/rand/v2"
	"sync"

	"belay/internal/store"
)

// Member is one daemon among those of a database.
type Member struct {
	ID int64 // new at each start, and never 0

	db  *store.DB
	mac func(purpose string, data []byte) string

	mu       sync.Mutex
	presence *sql.Conn // holds an advisory lock on ID
}

// New returns a member that has not joined yet. mac signs its messages.
func New(db *store.DB, mac func(purpose string, data []byte) string) *Member {
	return &Member{ID: rand.Int64() | 1, db: db, mac: mac} //nolint:gosec // a name, not a secret
}

// Join takes the lock by which others know that the daemon lives, or takes it again after a lost
// connection, which it reports. Postgres frees the lock when the connection drops, so telling a
// dead daemon from a slow one needs no clock.
func (m *Member) Join(ctx context.Context) (anew bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.presence != nil && m.presence.PingContext(ctx) == nil {
		return false, nil
	}
	m.disconnect()
	if m.presence, err = m.db.Conn(ctx); err != nil {
		return false, err
	}
	if _, err = m.presence.ExecContext(ctx, `SELECT pg_advisory_lock($1)`, m.ID); err != nil {
		m.disconnect()
	}
	return err == nil, err
}

// Leave gives up the lock.
func (m *Member) Leave() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disconnect()
}

// disconnect closes the connection, where giving it back to the pool would keep the lock.
func (m *Member) disconnect() {
	if m.presence != nil {
		_ = m.presence.Raw(func(any) error { return driver.ErrBadConn })
		m.presence = nil
	}
}

// Dead reports whether a daemon is known to be gone. One that cannot be looked for is not.
func (m *Member) Dead(ctx context.Context, daemon int64) bool {
	if daemon == m.ID || !m.db.Postgres {
		return daemon != m.ID
	}
	var free bool
	return m.db.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock_shared($1)`, daemon).Scan(&free) == nil && free
}

// exec changes nothing where there are no other daemons to tell.
func (m *Member) exec(ctx context.Context, statement string, args ...any) (err error) {
	if m.db.Postgres {
		_, err = m.db.Change(ctx, statement, args...)
	}
	return err
}

// Publish shows the other daemons something that this one holds.
func (m *Member) Publish(ctx context.Context, kind, id string, item any) error {
	return m.exec(ctx, `INSERT INTO daemon_items (id, kind, daemon, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (id) DO UPDATE SET body = excluded.body`, id, kind, m.ID, store.JSON(item))
}

// Unpublish takes it away again.
func (m *Member) Unpublish(ctx context.Context, id string) error {
	return m.exec(ctx, `DELETE FROM daemon_items WHERE id = $1`, id)
}

// Published returns the other daemons' items of a kind.
func Published[T any](ctx context.Context, m *Member, kind string) ([]T, error) {
	if !m.db.Postgres {
		return []T{}, nil
	}
	return store.JSONRows[T](ctx, m.db, `SELECT body FROM daemon_items WHERE kind = $1 AND daemon <> $2`, kind, m.ID)
}

// Holder returns the other daemon that published an item, or 0.
func (m *Member) Holder(ctx context.Context, id string) (daemon int64, err error) {
	err = m.db.QueryRowContext(ctx, `SELECT COALESCE(MAX(daemon), 0) FROM daemon_items WHERE id = $1 AND daemon <> $2`, store.Text(id), m.ID).Scan(&daemon)
	return daemon, err
}

// ClearDead removes what dead daemons published, and returns the ids.
func (m *Member) ClearDead(ctx context.Context) (cleared []string, err error) {
	others, err := store.Column[int64](ctx, m.db, `SELECT DISTINCT daemon FROM daemon_items WHERE daemon <> $1`, m.ID)
	for _, daemon := range others {
		if m.Dead(ctx, daemon) {
			ids, deleteErr := store.Column[string](ctx, m.db, `DELETE FROM daemon_items WHERE daemon = $1 RETURNING id`, daemon)
			cleared, err = append(cleared, ids...), errors.Join(err, deleteErr)
		}
	}
	return cleared, err
}

// News is what the daemons have in common at one moment.
type News struct {
	Fingerprint string // changes with what is published, and with the grants, switches and rules
	Watched     int64  // when a person last used an inbox page, in Unix milliseconds
}

// News reads it.
func (m *Member) News(ctx context.Context) (n News, err error) {
	err = m.db.QueryRowContext(ctx, `SELECT watched, md5(concat(version, (SELECT string_agg(body, '' ORDER BY id) FROM daemon_items)))
		FROM guard_state`).Scan(&n.Watched, &n.Fingerprint)
	return n, err
}

// SetWatched tells the others when a person last used an inbox page here.
func (m *Member) SetWatched(ctx context.Context, millis int64) error {
	return m.exec(ctx, `UPDATE guard_state SET watched = $1`, millis)
}
