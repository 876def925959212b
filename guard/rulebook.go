package guard

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"belay/audit"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/store"
)

// LoadStored reads it. It changes nothing, so it may be called beside a running daemon.
func LoadStored(ctx context.Context, db *store.DB) (policy.Stored, error) {
	var s policy.Stored
	// The version goes first: a change in between then only makes the result look out of date.
	err := db.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&s.Version)
	if err == nil {
		s.Grants, err = store.JSONRows[policy.Grant](ctx, db, `SELECT body FROM grants ORDER BY id`)
	}
	if err == nil {
		s.Switches, err = store.JSONRows[policy.Switch](ctx, db, `SELECT body FROM switches`)
	}
	if err == nil {
		s.Rules, err = store.JSONRows[policy.Rule](ctx, db, `SELECT body FROM rules ORDER BY id`)
	}
	if err != nil {
		return policy.Stored{}, fmt.Errorf("read the standing approvals: %w", err)
	}
	return s, nil
}

// Rulebook returns the one in force.
func (g *Guard) Rulebook() *policy.Rulebook { return g.book.Load() }

// Config returns the configuration in force. While a widening waits for an owner it is a mix of two
// files, so notice a change by the pointer and not by the digest.
func (g *Guard) Config() *config.Config { return g.Rulebook().Config() }

// Treatment says how a tool is treated in a room now.
func (g *Guard) Treatment(room string, tool Tool) policy.Treatment {
	return g.Rulebook().Treatment(room, tool)
}

// replaceBook puts a new rulebook in force, and tells the runs.
func (g *Guard) replaceBook(next func(old *policy.Rulebook) *policy.Rulebook) {
	g.bookMu.Lock()
	g.book.Store(next(g.Rulebook()))
	g.bookMu.Unlock()
	for _, r := range g.liveRuns() {
		r.sitesChanged()
	}
	g.Changed()
}

func (g *Guard) reload(ctx context.Context) error {
	stored, err := LoadStored(ctx, g.db)
	if err != nil {
		return err
	}
	g.replaceBook(func(old *policy.Rulebook) *policy.Rulebook {
		if stored.Version <= old.Stored().Version {
			return old
		}
		return policy.NewRulebook(old.Config(), stored)
	})
	return nil
}

// changeStored records a change of a grant, a switch or a rule, and puts it in force.
func (g *Guard) changeStored(ctx context.Context, change func(tx *sql.Tx) error, entries ...audit.Entry) error {
	ctx = context.WithoutCancel(ctx)
	err := g.log.Commit(ctx, func(tx *sql.Tx) error {
		if err := raiseVersion(ctx, tx); err != nil {
			return err
		}
		return change(tx)
	}, entries...)
	if err != nil {
		return err
	}
	return g.reload(ctx)
}

func raiseVersion(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `UPDATE guard_state SET version = version + 1`)
	return err
}

var errStale = errors.New("the standing approvals keep changing")

// stillCurrent makes a revocation hold from the next action on, on every daemon.
func stillCurrent(ctx context.Context, tx *sql.Tx, b *policy.Rulebook) error {
	var version int64
	if err := tx.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&version); err != nil {
		return err
	}
	if version > b.Stored().Version {
		return errStale
	}
	return nil
}

// keepCurrent reloads the grants, switches and rules if they have changed.
func (g *Guard) keepCurrent(ctx context.Context) error {
	var version int64
	err := g.db.QueryRowContext(ctx, `SELECT version FROM guard_state`).Scan(&version)
	if err == nil && version > g.Rulebook().Stored().Version {
		return g.reload(ctx)
	}
	return err
}
