package audit

import (
	"context"
	"database/sql"
	"errors"

	"belay/internal/store"
)

// Enlist says that this log is a daemon's until Close, and records a gap for each earlier daemon that
// is dead and never closed its log: the notes that it held went with it.
func (l *Log) Enlist(ctx context.Context, daemon int64, dead func(context.Context, int64) bool) error {
	others, err := store.Rows(ctx, l.db, func(rows *sql.Rows, other *int64) error { return rows.Scan(other) }, `SELECT daemon FROM audit_daemons`)
	if err != nil {
		return err
	}
	for _, other := range others {
		if !dead(ctx, other) {
			continue
		}
		err := l.Commit(ctx, func(tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `DELETE FROM audit_daemons WHERE daemon = $1 RETURNING daemon`, other).Scan(&other)
		}, Entry{Event: gapEvent, Reason: "a daemon ended without closing the log, so entries of its last reads may be missing"})
		if err != nil && !errors.Is(err, sql.ErrNoRows) { // with no row, another daemon has recorded it
			return err
		}
	}
	l.daemon = daemon
	_, err = l.db.Change(ctx, `INSERT INTO audit_daemons (daemon) VALUES ($1)`, daemon)
	return err
}
