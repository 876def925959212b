package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"belay/allowlist"
	"belay/audit"
	"belay/audit/recording"
	"belay/internal/ident"
)

const (
	doorJob          = "job"
	stateStopped     = "stopped"
	stateInterrupted = "interrupted"
)

// ErrStopped is the cause of a run's context when a person stopped it.
var ErrStopped = errors.New("a person stopped this run")

var errEnded = errors.New("the run has ended")

// RunOptions describe a run.
type RunOptions struct {
	Room       string
	Door       string // mcp, script, job or test
	Person     string
	Job        string
	ReadOnly   bool
	Unattended string    // deny, park or allow; empty for an attended run
	Deadline   time.Time // zero for none
	DryRun     bool      // judge, but run no change, file no card and store nothing
	// OnCard is told of each of the run's cards, and OnVerdict of each verdict. Neither may block.
	OnCard    func(Card)
	OnVerdict func(Facts, Verdict)
	// OnWait is called when a call begins to wait for a person, and its result when that wait ends.
	OnWait func() (done func())
}

// Run is one piece of agent work.
type Run struct {
	g       *Guard
	id      string
	options RunOptions
	started time.Time
	policy  policy // as it was at the start

	ctx      context.Context
	cancel   context.CancelCauseFunc
	work     context.Context // of its changes at outside services, which finish even if the agent leaves
	stopWork context.CancelCauseFunc
	closed   sync.Once

	mu       sync.Mutex
	mode     Mode
	trusted  bool
	calls    int
	limit    *time.Timer
	tickets  map[string]*ticket
	ended    []*ticket         // the latest few
	approved map[string]Role   // by card: the role that it demanded
	joins    map[string]string // by call: its uncollected card
	flights  map[string]*flight
	blocked  map[string]bool
	onSites  []func()
}

func (g *Guard) newRun(id string, o RunOptions) *Run {
	room, _ := g.Config().RoomNamed(o.Room)
	r := &Run{
		g: g, id: id, options: o, started: g.now(), policy: policyNamed(g.Config(), room.Policy),
		tickets: map[string]*ticket{}, approved: map[string]Role{}, joins: map[string]string{},
		flights: map[string]*flight{}, blocked: map[string]bool{},
	}
	r.work, r.stopWork = context.WithCancelCause(context.Background())
	r.ctx, r.cancel = context.WithCancelCause(r.work)
	return r
}

// Start opens a run. ctx bounds only the opening: the caller must Close the run.
func (g *Guard) Start(ctx context.Context, o RunOptions) (*Run, error) {
	if err := CheckRun(g.Config(), o); err != nil {
		return nil, err
	}
	o.DryRun = o.DryRun || g.db == nil
	r := g.newRun(ident.New("run"), o)
	if err := g.admit(r); err != nil {
		return nil, err
	}
	if !o.Deadline.IsZero() {
		r.mu.Lock()
		r.limit = time.AfterFunc(time.Until(o.Deadline), func() { r.stop(context.DeadlineExceeded) })
		r.mu.Unlock()
	}
	if !o.DryRun {
		g.recorder.Start(recording.Run{ID: r.id, Room: o.Room, Door: o.Door, Person: o.Person, Job: o.Job, Started: r.started})
		g.log.Note(r.entry("run.started", o.Door))
		g.publish(ctx, itemRun, r.id, r.info())
	}
	return r, nil
}

func (g *Guard) admit(r *Run) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.closing.Err() != nil:
		return errors.New("belay is shutting down")
	case len(g.runs) >= maxRuns:
		return fmt.Errorf("%d runs are open, the most that belay allows: stop some in the inbox", maxRuns)
	}
	g.runs[r.id] = r
	return nil
}

func (r *Run) entry(event, reason string) audit.Entry {
	return audit.Entry{Event: event, Actor: r.options.Person, Room: r.options.Room, Run: r.id, Subject: r.options.Job, Reason: reason}
}

// ID returns the run's id.
func (r *Run) ID() string { return r.id }

// Room returns the name of its room.
func (r *Run) Room() string { return r.options.Room }

// Context ends when the run is stopped, runs out of time or is closed. Its cause says which.
func (r *Run) Context() context.Context { return r.ctx }

// Close withdraws the run's cards and records how it ended. Only the first call counts.
func (r *Run) Close(state string) {
	r.closed.Do(func() {
		r.halt()
		r.g.mu.Lock()
		delete(r.g.runs, r.id)
		r.g.mu.Unlock()
		if r.options.DryRun {
			return
		}
		if errors.Is(context.Cause(r.ctx), ErrStopped) {
			state = stateStopped
		}
		r.g.recorder.End(r.id, state)
		r.g.log.Note(r.entry("run.ended", state))
		r.g.unpublish(r.id)
	})
}

// stop also cuts off what the run is doing at outside services.
func (r *Run) stop(cause error) {
	r.stopWork(cause)
	r.halt()
}

func (r *Run) halt() {
	r.cancel(errEnded)
	r.mu.Lock()
	waiting := slices.Collect(maps.Values(r.tickets))
	if r.limit != nil {
		r.limit.Stop()
	}
	r.mu.Unlock()
	for _, t := range waiting {
		t.abandon()
	}
}

// whyOver is empty while the run goes on.
func (r *Run) whyOver() string {
	switch cause := context.Cause(r.ctx); {
	case cause == nil:
		return ""
	case errors.Is(cause, context.DeadlineExceeded):
		return "the run reached its time limit"
	default:
		return cause.Error()
	}
}

func (r *Run) situation() Situation {
	o := &r.options
	s := Situation{Room: o.Room, Door: o.Door, Person: o.Person, Job: o.Job, ReadOnly: o.ReadOnly, Unattended: o.Unattended, began: &r.policy}
	s.Watched = o.Unattended != "" && !o.DryRun && r.g.isWatched()
	r.mu.Lock()
	defer r.mu.Unlock()
	s.Mode, s.Trusted = r.mode, r.trusted
	return s
}

// Sites returns the room's sites and assets as they are now, with what cards added.
func (r *Run) Sites() *allowlist.List { return r.g.Rulebook().Sites(r.options.Room) }

// OnlyReads reports whether a person has marked an operation as a read.
func (r *Run) OnlyReads(operation string) bool {
	grant := r.g.Rulebook().readsGrant(r.options.Room, operation)
	if grant != nil && !r.options.DryRun {
		r.g.tallies.use(grant.ID, r.g.now())
	}
	return grant != nil
}

// OnSites has changed called whenever Sites may have changed.
func (r *Run) OnSites(changed func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onSites = append(r.onSites, changed)
}

func (r *Run) sitesChanged() {
	r.mu.Lock()
	listeners := r.onSites
	r.mu.Unlock()
	for _, changed := range listeners {
		changed()
	}
}

// Picture adds a JPEG of the page to the run's recording.
func (r *Run) Picture(jpeg []byte) {
	if !r.options.DryRun {
		r.g.recorder.Picture(r.id, jpeg)
	}
}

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
	if room := r.g.Rulebook().rooms[s.Room]; room != nil && !within(r.policy.Policy, room.policy.Policy) {
		inForce = room.policy
	}
	return RunInfo{
		ID: r.id, Room: s.Room, Door: s.Door, Person: s.Person, Job: s.Job, Policy: inForce.name, Unattended: s.Unattended,
		ReadOnly: s.ReadOnly || inForce.Base == readOnly, Trusted: s.Trusted, Started: r.started,
		Automatic: s.Mode == Automatic || s.Mode == "" && inForce.Base == autonomous,
	}
}

// Runs returns the live runs of every daemon, oldest first.
func (g *Guard) Runs(ctx context.Context) ([]RunInfo, error) {
	runs, err := published[RunInfo](ctx, g, itemRun)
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
	return g.onRun(ctx, errand{Task: taskStop, Person: p, ID: runID}, func(r *Run) error {
		r.stop(ErrStopped) // first: a failing disk must not keep a run going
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
	return g.onRun(ctx, errand{Task: taskSwitch, Person: p, ID: runID, Automatic: automatic}, func(r *Run) error {
		mode := Automatic
		if !automatic {
			mode = Asking
			r.change(ctx, func() { r.mode, r.trusted = Asking, false })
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

// onRun does an errand here if this daemon holds the run, and otherwise sends it to the one that does.
func (g *Guard) onRun(ctx context.Context, e errand, do func(*Run) error) error {
	if err := e.Person.may(Member, "steer a run"); err != nil {
		return err
	}
	if r := g.run(e.ID); r != nil && r != g.own {
		return do(r)
	}
	return g.relayToHolder(ctx, e, problemf(ErrNotFound, "this run has ended"))
}
