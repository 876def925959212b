// Package jobs starts runs by itself, on schedules and on demand, and tells people what needs them.
// A job is an agent like any other: all that it does goes through the agent's door. It never decides
// a card, never starts a run twice, and never repeats a change to get to another.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"belay/agent"
	"belay/audit/recording"
	"belay/connectors"
	"belay/gateway"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/egress"
)

const (
	tendEvery   = time.Second
	repairEvery = 5 * time.Second
)

// Options are the parts of belay that jobs use, beside those that the door has.
type Options struct {
	*agent.Door
	Recorder *recording.Recorder
	Types    []connectors.Type
	OwnPorts func() []int
	Dialer   gateway.Dialer // for commands
	Route    *egress.Route
	Cards    <-chan guard.Card // each that people should hear of
	Now      func() time.Time  // may be left out
}

// Scheduler is one daemon's share of the work on jobs. Any number may use one Postgres database.
type Scheduler struct {
	Options
	ctx     context.Context // ends with Close
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	queue     queue
	timetable timetable
	slots     slots
	notices   chan notice

	answering sync.Mutex // held while cards are answered together, or followed up
	permitsMu sync.Mutex
	permitsOf *config.Config

	mu   sync.Mutex
	live map[string]*execution // by the id of the job's run
}

var errShutDown = errors.New("belay was shut down")

// New starts a scheduler. Until belay.yaml has a job or a notification, it does no periodic work.
func New(o Options) *Scheduler {
	if o.Now == nil {
		o.Now = time.Now
	}
	s := &Scheduler{Options: o, live: map[string]*execution{}, notices: make(chan notice, maxNotices)}
	s.ctx, s.end = context.WithCancelCause(context.Background())
	s.slots.free = sync.NewCond(&s.slots.mu)
	s.workers.Go(s.tend)
	s.workers.Go(s.queueNotices)
	s.workers.Go(s.followAnswers)
	return s
}

// Close interrupts the runs of this daemon, and waits until that is recorded. Queued ones stay queued.
func (s *Scheduler) Close() {
	s.end(errShutDown)
	s.queue.close()
	s.workers.Wait()
	s.queueLastNotices()
}

// tend looks at the clock every second, where a timer would sleep through a jump or a suspend.
func (s *Scheduler) tend() {
	changed, unsubscribe := s.Guard.Subscribe()
	defer unsubscribe()
	var repaired time.Time
	for failing := false; ; {
		cfg := s.Guard.Config()
		err := errors.Join(s.startDue(cfg), s.followPermits(cfg))
		if time.Since(repaired) >= repairEvery {
			err, repaired = errors.Join(err, s.repair(cfg)), time.Now()
		}
		if err = errors.Join(err, s.obeyOtherDaemons()); err != nil && !failing && s.ctx.Err() == nil {
			slog.Error("jobs cannot be scheduled; trying again", "error", err)
		}
		failing = err != nil

		var tick <-chan time.Time
		wake := changed
		if failing || hasWork(cfg) || len(s.executions()) > 0 {
			tick, wake = time.After(tendEvery), nil
		}
		select {
		case <-tick:
		case <-wake:
		case <-s.ctx.Done():
			return
		}
	}
}

// pause waits before another try at the database, and reports whether there should be one.
func (s *Scheduler) pause() bool {
	select {
	case <-time.After(repairEvery):
		return true
	case <-s.ctx.Done():
		return false
	}
}

func hasWork(cfg *config.Config) bool { return len(cfg.Jobs)+len(cfg.Notify) > 0 }
