package quickbooks

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"belay/internal/store"
)

const (
	// reportTime is how long a live daemon has to put a finished change's outcome on its card.
	reportTime = time.Minute
	lockWait   = time.Second
)

// untold is a journal whose card may not show its outcome.
type untold struct {
	journal
	updated time.Time
}

func (b *books) untold(ctx context.Context) ([]untold, error) {
	before := max(b.opened.UnixMilli(), time.Now().Add(-reportTime).UnixMilli())
	return store.Rows(ctx, b.link.DB, func(rows *sql.Rows, u *untold) error {
		var data []byte
		var updated int64
		if err := rows.Scan(&data, &updated); err != nil {
			return err
		}
		u.updated = time.UnixMilli(updated)
		return json.Unmarshal(data, &u.journal)
	}, `SELECT journal, updated FROM quickbooks_writes WHERE connection = $1 AND told = 0 AND updated <= $2 ORDER BY updated`, b.link.Name, before)
}

// Recover looks in the books for changes that a crash cut off or whose outcome stayed unknown, and
// tells people what it finds. It sends no change.
func (b *books) Recover(ctx context.Context) error {
	if waiting, err := b.untold(ctx); err != nil || len(waiting) == 0 {
		return err
	}
	briefly, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	unlock, err := b.link.Lock(briefly, writeLock)
	if errors.Is(err, context.DeadlineExceeded) { // a change is under way
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	waiting, err := b.untold(ctx)
	for _, u := range waiting {
		err = errors.Join(err, b.settle(ctx, &u.journal, time.Since(u.updated) > b.pace.search))
	}
	return err
}

// settle stops looking once it is late, since nothing can still be in flight by then.
func (b *books) settle(ctx context.Context, j *journal, late bool) error {
	cutOff, doubt := !j.Finished, j.inDoubt()
	if cutOff {
		j.Finished, j.Problem = true, "belay stopped first"
	}
	if doubt != nil {
		if cutOff {
			doubt.Problem = "belay stopped while it waited for the reply"
		}
		if err := b.lookUp(ctx, j.Realm, doubt); err != nil && (!late || mayPass(err)) {
			return err
		}
		if j.Problem == "" {
			j.Problem = "the reply to the request before it came too late"
		}
	}
	if outcome := j.outcome(); outcome.Text != j.Told {
		if b.link.Settle != nil {
			if err := b.link.Settle(ctx, j.Card, outcome); err != nil {
				return err
			}
		}
		j.Told = outcome.Text
		if err := b.save(ctx, j); err != nil {
			return err
		}
	}
	if j.inDoubt() != nil && !late {
		return nil
	}
	_, err := b.link.DB.Change(ctx, `UPDATE quickbooks_writes SET told = 1 WHERE id = $1`, j.ID)
	return err
}
