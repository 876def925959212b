package guard

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"belay/allowlist"
	"belay/audit"
	"belay/audit/recording"
	"belay/credentials/redact"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/ident"
	"belay/internal/money"
)

const (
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
	// NeverRetries says that a call made twice means two actions, as two like rows of a job's loop do.
	NeverRetries bool
	// OnCard is told of each of the run's cards, and OnVerdict of each verdict. Neither may block.
	OnCard    func(Card)
	OnVerdict func(policy.Facts, policy.Verdict)
	// OnHelp, if set, tells a person that the run waits for them to take over its page. It must not block.
	OnHelp func(runID string)
	// OnWait is called when a call begins to wait for a person, and its result when that wait ends.
	OnWait func() (done func())
}

// Run is one piece of agent work.
type Run struct {
	g       *Guard
	id      string
	options RunOptions
	started time.Time
	step    atomic.Pointer[stepping]
	policy  policy.Named // as it was at the start

	ending      context.Context // ends when the run takes no more calls
	beginEnd    context.CancelCauseFunc
	pageChanges sync.WaitGroup
	ctx         context.Context
	cancel      context.CancelCauseFunc
	work        context.Context // of its changes at outside services, which finish even if the agent leaves
	stopWork    context.CancelCauseFunc
	closed      sync.Once
	secrets     atomic.Pointer[redact.Matcher] // see Mask
	line        line

	mu          sync.Mutex
	mode        policy.Mode
	trusted     bool
	holder      string               // the person who has its page
	underWay    int                  // approved changes in a page
	amounts     map[string]money.Sum // by approval, for the actions that it covers
	unanswered  map[string]*receipt  // by approval: of the requests that belong to no call
	calls       int
	limit       *time.Timer
	awaiting    map[string]*awaited
	ended       []*awaited      // the latest few
	approved    map[string]Role // by card: the role that it demanded
	joins       []*join
	handles     map[string]*awaited // of the calls that go on after their replies
	callsMade   int
	permitted   map[string]bool // by Approval.ID
	permitUses  map[string]int
	lastCall    string
	activeCalls map[string]*activeCall
	repeats     map[string]int // by call, if the run never retries
	blocked     map[string]bool
	onSites     []func()
}

func (g *Guard) newRun(id string, o RunOptions) *Run {
	r := &Run{
		g: g, id: id, options: o, started: g.now(), policy: g.Rulebook().PolicyOf(o.Room),
		awaiting: map[string]*awaited{}, approved: map[string]Role{}, permitted: map[string]bool{}, permitUses: map[string]int{},
		handles:     map[string]*awaited{},
		activeCalls: map[string]*activeCall{}, repeats: map[string]int{}, blocked: map[string]bool{},
		amounts: map[string]money.Sum{}, unanswered: map[string]*receipt{},
	}
	r.work, r.stopWork = context.WithCancelCause(context.Background())
	r.ending, r.beginEnd = context.WithCancelCause(context.Background())
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	return r
}

// CheckRun reports whether belay.yaml permits a run with these options.
func CheckRun(cfg *config.Config, o RunOptions) error {
	return policy.CheckRun(cfg, policy.Situation{Room: o.Room, Job: o.Job, Unattended: o.Unattended})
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

// Context ends when the run is stopped, runs out of time or is closed, but not before what is approved
// in a page has finished. Its cause says which.
func (r *Run) Context() context.Context { return r.ctx }

func (r *Run) situation() policy.Situation {
	o := &r.options
	s := policy.Situation{Room: o.Room, Door: o.Door, Person: o.Person, Job: o.Job, ReadOnly: o.ReadOnly, Unattended: o.Unattended, Began: &r.policy}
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
	grant := r.g.Rulebook().ReadsGrant(r.options.Room, operation)
	if grant != nil && !r.options.DryRun {
		r.g.usage.use(grant.ID, r.g.now())
	}
	return grant != nil
}

// TypesFreely reports whether agents may type at an origin without a card.
func (r *Run) TypesFreely(origin string) bool {
	free, grant := r.g.Rulebook().TypesFreely(r.options.Room, origin)
	if grant != nil && !r.options.DryRun {
		r.g.usage.use(grant.ID, r.g.now())
	}
	return free
}

// Reached notes the last use of the grant, if there is one, that added a site's rule or one of its assets.
// asset is empty for the site itself.
func (r *Run) Reached(site, asset string) {
	for _, grant := range r.g.Rulebook().Added(r.options.Room, site) {
		if grant.Asset == asset && !r.options.DryRun {
			r.g.usage.use(grant.ID, r.g.now())
		}
	}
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

// NameClient records what the agent's program calls itself.
func (r *Run) NameClient(name string) {
	if !r.options.DryRun {
		r.g.recorder.NameClient(r.id, name)
	}
}

// Picture adds a JPEG of the page to the run's recording.
func (r *Run) Picture(jpeg []byte) {
	if !r.options.DryRun {
		r.g.recorder.Picture(r.id, jpeg)
	}
}
