package guard

import (
	"cmp"
	"context"
	"database/sql"
	"sync"
	"time"

	"belay/internal/store"
)

// usage holds the counts that reads make, which wait in memory so that a read never waits for the disk.
type usage struct {
	flushing sync.Mutex // so that a reader who flushes sees what another flush is still writing
	mu       sync.Mutex
	used     map[string]time.Time // by grant
	blocked  []BlockedHost
	broken   []RuleFailure
}

func (t *usage) use(grantID string, at time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.used == nil {
		t.used = map[string]time.Time{}
	}
	t.used[grantID] = at
}

func (g *Guard) flushUsage(ctx context.Context) {
	t := &g.usage
	t.flushing.Lock()
	defer t.flushing.Unlock()
	t.mu.Lock()
	used, blocked, broken := t.used, t.blocked, t.broken
	t.used, t.blocked, t.broken = nil, nil, nil
	t.mu.Unlock()
	if len(used)+len(blocked)+len(broken) == 0 {
		return
	}
	ctx, cancel := store.Patience(context.WithoutCancel(ctx))
	defer cancel()
	logFailure("store last uses, blocked assets and failed rules", g.db.Write(ctx, func(tx *sql.Tx) error {
		for id, at := range used {
			if _, err := tx.ExecContext(ctx, `UPDATE grants SET last_used = $1 WHERE id = $2`, at.UnixMilli(), id); err != nil {
				return err
			}
		}
		return cmp.Or(storeBlocked(ctx, tx, blocked), storeRuleFailures(ctx, tx, broken))
	}))
}
