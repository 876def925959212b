package connectors

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"belay/audit"
	"belay/internal/store"
)

// The events of a connection's history.
const (
	Installed    = "installed"    // it appeared in belay.yaml
	Connected    = "connected"    // the service accepted new secrets
	Disconnected = "disconnected" // a person removed its secrets
	Revoked      = "revoked"      // the service no longer accepts its token
	Updated      = "updated"      // a person saved secrets that the service has yet to accept
	Tried        = "tried"        // a person gave secrets that did not work, and were not saved
	Failed       = "failed"       // a consent came to nothing
)

const historyShown = 50

// Event is one moment in a connection's history.
type Event struct {
	Event  string    `json:"event"`
	Actor  string    `json:"actor,omitempty"`
	Detail string    `json:"detail,omitempty"`
	At     time.Time `json:"at"`
}

// Record adds an event to the connection's history and to the audit log.
func (l Link) Record(ctx context.Context, event, actor, detail string) error {
	defer l.ToolsChanged() // as when it is connected or disconnected
	return l.Log.Commit(ctx, func(tx *sql.Tx) error {
		var last int64
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(position), 0) FROM connection_events WHERE connection = $1`, l.Name).Scan(&last); err != nil {
			return err
		}
		if event == Installed && last > 0 {
			return errInstalled
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO connection_events (connection, position, event, actor, detail, at)
			VALUES ($1, $2, $3, $4, $5, $6)`, l.Name, last+1, event, actor, detail, time.Now().UnixMilli())
		return err
	}, audit.Entry{Event: "connection." + event, Actor: actor, Connection: l.Name, Reason: detail})
}

var errInstalled = errors.New("already installed")

// install starts the history of a connection that has none.
func (l Link) install(ctx context.Context, title string) error {
	if events, err := l.history(ctx); err != nil || len(events) > 0 {
		return err
	}
	if err := l.Record(ctx, Installed, "", title); !errors.Is(err, errInstalled) {
		return err
	}
	return nil
}

// history returns the latest events, newest first.
func (l Link) history(ctx context.Context) ([]Event, error) {
	return store.Rows(ctx, l.DB, func(rows *sql.Rows, event *Event) error {
		var at int64
		err := rows.Scan(&event.Event, &event.Actor, &event.Detail, &at)
		event.At = time.UnixMilli(at)
		return err
	}, `SELECT event, actor, detail, at FROM connection_events WHERE connection = $1 ORDER BY position DESC LIMIT $2`, l.Name, historyShown)
}
