package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/guard/cards"
	"belay/guard/cluster"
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

// maintain does the guard's chores until it closes. Each chore can fail and be done again.
func (g *Guard) maintain() {
	var (
		listens <-chan time.Time
		last    cluster.News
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
			logFailure("maintain the cards", err)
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
	open, err := g.cards.Unfinished(ctx)
	if err != nil {
		return err
	}
	gone := map[int64]bool{0: false}
	for _, r := range open {
		if _, known := gone[r.Daemon]; !known {
			gone[r.Daemon] = g.Dead(ctx, r.Daemon)
		}
		own := r.Daemon == g.daemon
		switch {
		case gone[r.Daemon] || own && !g.holds(r.ID):
			err = errors.Join(err, g.settleOrphan(ctx, r.ID, r.State))
		case r.State == StatePending && r.Expired && (own || r.Daemon == 0):
			if c, _ := g.record(ctx, r.ID); c != nil && c.State == StatePending {
				g.spawn(func() { logFailure("expire a card", g.expire(g.life, c)) })
			}
		}
	}
	g.flushUsage(ctx)
	return cmp.Or(err, g.keepCurrent(ctx))
}

func (g *Guard) settleOrphan(ctx context.Context, cardID string, state State) error {
	c, err := g.record(ctx, cardID)
	if err != nil {
		return err
	}
	m := withdrawing("its run was cut off")
	if state == StateExecuting {
		m = cards.Move{From: StateExecuting, To: StateUnknown, Outcome: uncertainty("belay stopped while it was running")}
	}
	m.Reason = "its daemon stopped, or could not store how it ended"
	err = g.endDurable(ctx, c, m)
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	if err == nil && m.To == StateUnknown {
		g.announceOutcome(c, m)
	}
	return err
}

// sweepDaemons keeps this daemon known as alive, clears what dead ones published,
// and notices durable cards that other daemons ended.
func (g *Guard) sweepDaemons(ctx context.Context) error {
	anew, err := g.cluster.Join(ctx)
	if err != nil {
		return err
	}
	for _, r := range g.liveRuns() {
		if anew && !r.options.DryRun {
			r.change(ctx, func() {})
		}
		r.mu.Lock()
		awaiting := slices.Collect(maps.Values(r.awaiting))
		r.mu.Unlock()
		for _, t := range awaiting {
			if t.watches {
				t.catchUp(ctx)
			} else if _, _, action := t.state(); anew && action != nil {
				t.withdrawIfGivenUp(ctx)
			}
		}
	}
	orphans, err := g.cluster.ClearDead(ctx)
	for _, id := range orphans {
		g.recorder.End(id, stateInterrupted)
	}
	return err
}

// withdrawIfGivenUp ends an awaited item whose card another daemon withdrew while this one was out of touch.
func (t *awaited) withdrawIfGivenUp(ctx context.Context) {
	if c, err := t.run.g.record(ctx, t.id); err == nil && !c.State.Open() {
		t.run.Withdraw(t.id, "belay lost its database for a moment")
	}
}

func (g *Guard) prune(ctx context.Context) error { return g.cards.Prune(ctx, g.Config().Records) }
