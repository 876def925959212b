// Package guard is the approval core. Every action, from any door or connector, passes through
// [Run.Do], which judges it, records it and only then lets it run, or files a card for a person.
// It knows nothing of browsers or services, and never runs an action twice or without its audit entry.
package guard

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/audit"
	"belay/audit/recording"
	"belay/guard/cards"
	"belay/guard/cluster"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
)

const actorBelay = "belay"

// Options are a guard's surroundings. Describe and all after it may be left out.
type Options struct {
	DB         *store.DB
	Log        *audit.Log
	Recorder   *recording.Recorder
	Key        []byte         // signs cards; the same for every daemon on the database
	Config     *config.Config // in force at the start
	Home       home.Dir       // whose belay.yaml Reconfigure is given
	Redact     func(string) string
	RedactJSON func([]byte) []byte
	Describe   Describe
	Now        func() time.Time
	// OnCard is told of each new card but a page's background ones, of each whose outcome is unknown,
	// and of each of those that then turns out done or failed. It must not block.
	OnCard func(Card)
}

// Guard is the approval core of one daemon.
type Guard struct {
	redactor

	db            *store.DB // nil in a dry guard
	log           *audit.Log
	recorder      *recording.Recorder
	key           []byte
	describe      Describe
	now           func() time.Time
	onCard        func(Card)
	grace         time.Duration // closingGrace
	leastPatience time.Duration

	cards   *cards.Store
	cluster *cluster.Member
	daemon  int64           // its ID in the cluster
	life    context.Context // of approved actions
	end     context.CancelFunc
	closing context.Context // ends when Close begins
	shut    context.CancelFunc
	work    sync.WaitGroup

	bookMu  sync.Mutex
	book    atomic.Pointer[policy.Rulebook]
	file    fileState
	own     *Run         // holds the cards about belay.yaml
	watched atomic.Int64 // Unix milliseconds
	usage   usage
	replies [cards.StatusCount]atomic.Uint64

	mu          sync.Mutex
	waitedFor   bool // Close is waiting for work
	runs        map[string]*Run
	holding     map[string]int // the cards that an awaited item or an execution of this daemon answers for
	subscribers map[chan struct{}]bool
}

// New starts a guard. It settles the cards that dead daemons left: on SQLite, those of every other.
func New(ctx context.Context, o Options) (*Guard, error) {
	if o.DB == nil || o.Log == nil || o.Recorder == nil || o.Redact == nil || o.RedactJSON == nil || len(o.Key) < 32 {
		return nil, errors.New("the guard needs a database, an audit log, a recorder, both redactors and a key of 32 bytes")
	}
	stored, err := LoadStored(ctx, o.DB)
	if err != nil {
		return nil, err
	}
	g := newGuard(o, stored)
	if err := g.takeOver(ctx); err != nil {
		g.Close()
		return nil, err
	}
	g.file.home = o.Home
	g.log.Note(audit.Entry{Event: "config.loaded", Actor: actorBelay, Digest: o.Config.Digest()})
	g.spawn(g.maintain)
	return g, nil
}

// NewDry returns a guard that has no database. Each of its runs is a dry run, and it has no side for people.
// It has no vault either, so there is no secret to mask.
func NewDry(cfg *config.Config, stored policy.Stored) *Guard {
	return newGuard(Options{Config: cfg, Redact: strings.Clone, RedactJSON: bytes.Clone}, stored)
}

func newGuard(o Options, stored policy.Stored) *Guard {
	g := &Guard{
		db: o.DB, log: o.Log, recorder: o.Recorder, key: o.Key, redactor: redactor{o.Redact, o.RedactJSON},
		describe: o.Describe, now: o.Now, onCard: o.OnCard, grace: closingGrace, leastPatience: leastPatience,
		runs: map[string]*Run{}, holding: map[string]int{}, subscribers: map[chan struct{}]bool{},
	}
	if g.now == nil {
		g.now = time.Now
	}
	g.cluster = cluster.New(g.db, g.mac)
	g.daemon = g.cluster.ID
	g.cards = &cards.Store{DB: g.db, Log: g.log, MAC: g.mac, Daemon: g.daemon, Now: g.now, Changed: g.Changed}
	g.life, g.end = context.WithCancel(context.Background())
	g.closing, g.shut = context.WithCancel(context.Background())
	g.book.Store(policy.NewRulebook(o.Config, stored))
	g.own = g.newRun("", RunOptions{})
	return g
}

// Shutdown refuses new runs and approvals, and gives what is approved in a page a moment to finish.
// It comes first when a daemon stops, since until then closing a run waits for as long as that takes.
func (g *Guard) Shutdown() {
	g.shut()
	for _, r := range g.liveRuns() {
		r.cutOffSoon()
	}
}

// Close ends the runs, gives approved actions a moment to finish, and waits for all of its goroutines.
func (g *Guard) Close() {
	g.Shutdown()
	for _, r := range g.liveRuns() {
		r.Close(stateInterrupted)
	}
	g.own.halt(errEnded)
	g.mu.Lock()
	g.waitedFor = true
	g.mu.Unlock()
	impatience := time.AfterFunc(g.grace, g.end)
	g.work.Wait()
	impatience.Stop()
	if g.db != nil {
		g.flushUsage(context.Background())
	}
	g.end()
	g.cluster.Leave()
}

// spawn runs f on a goroutine that Close waits for; once Close is waiting, on the caller's.
func (g *Guard) spawn(f func()) {
	g.mu.Lock()
	late := g.waitedFor
	if !late {
		g.work.Go(f)
	}
	g.mu.Unlock()
	if late {
		f()
	}
}

func (g *Guard) liveRuns() []*Run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.runs))
}

// run returns nil if this daemon does not hold the run.
func (g *Guard) run(id string) *Run {
	if id == "" {
		return g.own
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[id]
}

// hold keeps the sweep from taking a card for an orphan.
func (g *Guard) hold(cardID string) (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holding[cardID]++
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.holding[cardID]--; g.holding[cardID] == 0 {
			delete(g.holding, cardID)
		}
	})
}

func (g *Guard) holds(cardID string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.holding[cardID] > 0
}

// Subscribe signals that something a person can see has changed, on any daemon. Signals coalesce.
func (g *Guard) Subscribe() (changed <-chan struct{}, cancel func()) {
	signal := make(chan struct{}, 1)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.subscribers[signal] = true
	return signal, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.subscribers, signal)
	}
}

// Changed signals the subscribers.
func (g *Guard) Changed() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for signal := range g.subscribers {
		select {
		case signal <- struct{}{}:
		default:
		}
	}
}

// Watching says that a person is using a visible inbox page, so unattended runs offer their cards first.
func (g *Guard) Watching() { g.watched.Store(g.now().UnixMilli()) }

func (g *Guard) isWatched() bool { return g.recent(g.watched.Load()) }

// recent is false for a time far ahead too, which a clock that has since been set back may have left.
func (g *Guard) recent(millis int64) bool {
	return g.now().Sub(time.UnixMilli(millis)).Abs() < watchedFor
}

// Counts returns how many calls this daemon has answered, by the status of the reply.
func (g *Guard) Counts() map[string]uint64 {
	counts := map[string]uint64{}
	for status := range g.replies {
		counts[Status(status).String()] = g.replies[status].Load()
	}
	return counts
}

// Link returns the address of a card's page.
func (g *Guard) Link(cardID string) string { return g.Config().InboxURL() + "/approvals/" + cardID }

// logFailure is for writes whose failure leaves things safe, and which the sweep repeats where it matters.
func logFailure(doing string, err error) {
	if err != nil && !errors.Is(err, store.ErrNoRow) && !errors.Is(err, context.Canceled) {
		slog.Error("could not "+doing, "error", err)
	}
}

// exec is for bookkeeping, which has no audit entry.
func (g *Guard) exec(ctx context.Context, text string, args ...any) error {
	_, err := g.db.Change(ctx, text, args...)
	return err
}
