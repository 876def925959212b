package guard

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/internal/store"
)

const (
	listenEvery = 200 * time.Millisecond
	sweepEvery  = time.Second
	pruneEvery  = 10 * time.Minute
)

// takeOver settles what dead daemons left, before any card can be pressed.
func (g *Guard) takeOver(ctx context.Context) error {
	filter := recording.RunFilter{State: recording.Running}
	for more := !g.db.Postgres; more; more = filter.After != "" {
		runs, next, err := g.recorder.Runs(ctx, filter)
		if err != nil {
			return fmt.Errorf("look for interrupted runs: %w", err)
		}
		for _, run := range runs {
			g.recorder.End(run.ID, stateInterrupted)
		}
		filter.After = next
	}
	if err := g.sweep(ctx); err != nil {
		return fmt.Errorf("settle the cards of the last start: %w", err)
	}
	return nil
}

// tend does the guard's chores until it closes. Each chore can fail and be done again.
func (g *Guard) tend() {
	var (
		listens <-chan time.Time
		last    peers
		failing bool
	)
	if g.db.Postgres {
		listens = time.Tick(listenEvery)
	}
	sweeps, prunes := time.Tick(sweepEvery), time.Tick(pruneEvery)
	for chore := g.prune; ; {
		ctx, cancel := store.Patience(g.life)
		err := chore(ctx)
		cancel()
		if !failing {
			logFailure("tend the cards", err)
		}
		failing = err != nil
		select {
		case <-listens:
			chore = func(ctx context.Context) error { return g.listen(ctx, &last) }
		case <-sweeps:
			chore = g.sweep
		case <-prunes:
			chore = g.prune
		case <-g.closing.Done():
			return
		}
	}
}

// sweep expires cards, and settles those that nobody answers for: their daemon died, or their end could not be stored.
func (g *Guard) sweep(ctx context.Context) error {
	if g.db.Postgres {
		if err := g.sweepDaemons(ctx); err != nil {
			return err
		}
	}
	type row struct {
		id      string
		state   State
		daemon  int64
		expires int64
	}
	now := g.now().UnixMilli()
	open, err := store.Rows(ctx, g.db, func(rows *sql.Rows, r *row) error { return rows.Scan(&r.id, &r.state, &r.daemon, &r.expires) },
		`SELECT id, state, daemon, expires FROM cards WHERE state IN ('pending', 'executing') AND (daemon <> 0 OR expires <= $1)`, now)
	if err != nil {
		return err
	}
	gone := map[int64]bool{0: false}
	for _, r := range open {
		if _, known := gone[r.daemon]; !known {
			gone[r.daemon] = g.Dead(ctx, r.daemon)
		}
		own := r.daemon == g.daemon
		switch {
		case gone[r.daemon] || own && !g.holds(r.id):
			err = errors.Join(err, g.settleOrphan(ctx, r.id, r.state))
		case r.state == StatePending && r.expires <= now && (own || r.daemon == 0):
			if c, _ := g.record(ctx, r.id); c != nil && c.State == StatePending {
				g.spawn(func() { logFailure("expire a card", g.expire(g.life, c)) })
			}
		}
	}
	g.flushTallies(ctx)
	return cmp.Or(err, g.keepCurrent(ctx))
}

func (g *Guard) settleOrphan(ctx context.Context, cardID string, state State) error {
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	m := withdrawing("its run was cut off")
	if state == StateExecuting {
		m = move{from: StateExecuting, to: StateUnknown, outcome: uncertainty("belay stopped while it was running")}
	}
	m.reason = "its daemon stopped, or could not store how it ended"
	err = g.endKept(ctx, c, m)
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	if err == nil && m.to == StateUnknown {
		g.announceUnknown(c, m.outcome)
	}
	return err
}

// sweepDaemons keeps this daemon known as alive, clears what dead ones published,
// and notices durable cards that other daemons ended.
func (g *Guard) sweepDaemons(ctx context.Context) error {
	anew, err := g.presence.assert(ctx, g.db, g.daemon)
	if err != nil {
		return err
	}
	for _, r := range g.liveRuns() {
		if anew && !r.options.DryRun {
			r.change(ctx, func() {})
		}
		r.mu.Lock()
		tickets := slices.Collect(maps.Values(r.tickets))
		r.mu.Unlock()
		for _, t := range tickets {
			if t.watches {
				t.catchUp(ctx)
			} else if _, _, action := t.state(); anew && action != nil {
				t.withdrawIfGivenUp(ctx)
			}
		}
	}
	others, err := store.Rows(ctx, g.db, scanOne[int64], `SELECT DISTINCT daemon FROM daemon_items WHERE daemon <> $1`, g.daemon)
	for _, daemon := range others {
		if !g.Dead(ctx, daemon) {
			continue
		}
		ids, deleteErr := store.Rows(ctx, g.db, scanOne[string], `DELETE FROM daemon_items WHERE daemon = $1 RETURNING id`, daemon)
		for _, id := range ids {
			g.recorder.End(id, stateInterrupted)
		}
		err = errors.Join(err, deleteErr)
	}
	return err
}

// withdrawIfGivenUp ends a ticket whose card another daemon withdrew while this one was out of touch.
func (t *ticket) withdrawIfGivenUp(ctx context.Context) {
	if c, err := t.run.g.record(ctx, t.id); err == nil && !c.State.open() {
		t.run.Withdraw(t.id, "belay lost its database for a moment")
	}
}

// prunable are the cards that nobody will need again. An unknown outcome stays until a person has seen it.
const prunable = `state NOT IN ('pending', 'executing') AND (state <> 'unknown' OR seen = 1) AND (call_key = '' OR decided < $1)`

// prune gives ended cards, which hold values, the age and size limits of recordings.
func (g *Guard) prune(ctx context.Context) error {
	now, limits := g.now(), g.Config().Records
	collectable := now.Add(-collectWithin).UnixMilli()
	var lastOver string
	err := g.db.QueryRowContext(ctx, `SELECT COALESCE(MAX(id), '') FROM (
		SELECT id, SUM(octet_length(terms) + octet_length(outcome) + COALESCE(octet_length(jpeg), 0)) OVER (ORDER BY id DESC) AS total
		FROM cards LEFT JOIN card_pictures ON card = id WHERE `+prunable+`) AS sizes WHERE total > $2`,
		collectable, int64(limits.RecordingMB)<<20).Scan(&lastOver)
	if err != nil {
		return err
	}
	return cmp.Or(
		g.exec(ctx, `DELETE FROM cards WHERE `+prunable+` AND (decided < $2 OR id <= $3)`, collectable, now.Add(-limits.RecordingAge).UnixMilli(), lastOver),
		g.exec(ctx, `DELETE FROM card_pictures WHERE NOT EXISTS (SELECT 1 FROM cards WHERE id = card AND (state = 'pending' OR taken > $1))`,
			now.Add(-pictureAge).UnixMilli()))
}
