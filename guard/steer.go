package guard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay/guard/cluster"
	"belay/guard/policy"
)

// RunInfo is a live run, as a person sees it.
type RunInfo struct {
	ID         string    `json:"id"`
	Room       string    `json:"room"`
	Door       string    `json:"door"`
	Person     string    `json:"person"`
	Job        string    `json:"job,omitempty"`
	Policy     string    `json:"policy"`
	Unattended string    `json:"unattended,omitempty"`
	ReadOnly   bool      `json:"read_only"`
	Automatic  bool      `json:"automatic"`
	Trusted    bool      `json:"trusted"`
	Started    time.Time `json:"started"`
}

func (r *Run) info() RunInfo {
	s, inForce := r.situation(), r.policy
	if now := r.g.Rulebook().PolicyOf(s.Room); !r.policy.Within(now) {
		inForce = now
	}
	return RunInfo{
		ID: r.id, Room: s.Room, Door: s.Door, Person: s.Person, Job: s.Job, Policy: inForce.Name, Unattended: s.Unattended,
		ReadOnly: s.ReadOnly || inForce.ReadOnly(), Trusted: s.Trusted, Started: r.started,
		Automatic: s.Mode == policy.Automatic || s.Mode == "" && inForce.Autonomous(),
	}
}

// Runs returns the live runs of every daemon, oldest first.
func (g *Guard) Runs(ctx context.Context) ([]RunInfo, error) {
	runs, err := cluster.Published[RunInfo](ctx, g.cluster, itemRun)
	for _, r := range g.liveRuns() {
		if r.ctx.Err() == nil && !r.options.DryRun {
			runs = append(runs, r.info())
		}
	}
	slices.SortFunc(runs, func(a, b RunInfo) int { return cmp.Compare(a.ID, b.ID) })
	return runs, err
}

// Stop ends a run and withdraws its cards.
func (g *Guard) Stop(ctx context.Context, p Person, runID string) error {
	return g.onRun(ctx, remoteCommand{Task: taskStop, Person: p, ID: runID}, func(r *Run) error {
		r.stop(ErrStopped) // first: a failing disk must not keep a run going
		r.cutOffSoon()
		g.Changed()
		entry := r.entry("run.stopped", "")
		entry.Actor = p.Name
		if g.log.Commit(context.WithoutCancel(ctx), nil, entry) != nil {
			g.log.Note(entry)
		}
		return nil
	})
}

// SetAutomatic switches a live run between asking and going on by itself. What always asks still does.
func (g *Guard) SetAutomatic(ctx context.Context, p Person, runID string, automatic bool) error {
	return g.onRun(ctx, remoteCommand{Task: taskSwitch, Person: p, ID: runID, Automatic: automatic}, func(r *Run) error {
		mode := policy.Automatic
		if !automatic {
			mode = policy.Asking
			r.change(ctx, func() { r.mode, r.trusted = policy.Asking, false })
		}
		entry := r.entry("run.switched", string(mode))
		entry.Actor = p.Name
		if err := g.log.Commit(ctx, nil, entry); err != nil {
			return err
		}
		r.change(ctx, func() { r.mode = mode })
		return nil
	})
}

func (r *Run) change(ctx context.Context, set func()) {
	r.mu.Lock()
	set()
	r.mu.Unlock()
	if r.ctx.Err() == nil {
		r.g.publish(ctx, itemRun, r.id, r.info())
	}
}

// onRun does a command here if this daemon holds the run, and otherwise sends it to the one that does.
func (g *Guard) onRun(ctx context.Context, e remoteCommand, do func(*Run) error) error {
	if err := e.Person.may(Member, "steer a run"); err != nil {
		return err
	}
	if r := g.run(e.ID); r != nil && r != g.own {
		return do(r)
	}
	return g.relayToHolder(ctx, e, Problemf(ErrNotFound, "this run has ended"))
}
