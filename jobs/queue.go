package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
)

const (
	runQueue    = "runs"
	noticeQueue = "notifications"
)

// queue is River, started at its first use.
type queue struct {
	mu     sync.Mutex
	client *river.Client[*sql.Tx]
}

// quietSQLite has no listener. River's would poll a table twenty times a second for the work of
// other processes, and a file has one daemon, whose inserts River then passes on directly.
type quietSQLite struct{ *riversqlite.Driver }

func (quietSQLite) SupportsListener() bool     { return false }
func (quietSQLite) SupportsListenNotify() bool { return false }

func (s *Scheduler) river() (*river.Client[*sql.Tx], error) {
	q := &s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.client == nil {
		if s.ctx.Err() != nil {
			return nil, errShutDown
		}
		client, err := s.startRiver()
		if err != nil {
			return nil, fmt.Errorf("start the queue: %w", err)
		}
		q.client = client
	}
	return q.client, nil
}

func (s *Scheduler) startRiver() (*river.Client[*sql.Tx], error) {
	var driver riverdriver.Driver[*sql.Tx] = quietSQLite{riversqlite.New(s.DB.Writer)}
	poll := 5 * time.Second
	if s.DB.Postgres {
		driver, poll = riverdatabasesql.New(s.DB.Writer), time.Second
	}
	logger := slog.New(warningsOnly{slog.Default().Handler(), s.ctx})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err != nil {
		return nil, err
	}
	if err := s.DB.Alone(s.ctx, func() error {
		_, err := migrator.Migrate(s.ctx, rivermigrate.DirectionUp, nil)
		return err
	}); err != nil {
		return nil, err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(s.takeRun))
	river.AddWorker(workers, river.WorkFunc(s.deliver))
	client, err := river.NewClient(driver, &river.Config{
		Workers: workers, Logger: logger,
		Queues:        map[string]river.QueueConfig{runQueue: {MaxWorkers: maxAtOnce}, noticeQueue: {MaxWorkers: 8}},
		FetchCooldown: time.Millisecond, FetchPollInterval: poll,
		// No worker lasts long, so what a dead daemon had taken is soon given to another.
		JobTimeout: time.Minute, RescueStuckJobsAfter: 2 * time.Minute,
		ReindexerSchedule: river.NeverSchedule(),
	})
	if err != nil {
		return nil, err
	}
	return client, client.Start(s.ctx)
}

// close waits for River, which stops with the scheduler's context.
func (q *queue) close() {
	q.mu.Lock()
	client := q.client
	q.mu.Unlock()
	if client != nil {
		<-client.Stopped()
	}
}

// warningsOnly keeps River's account of its own workings, and of being stopped, out of the daemon's log.
type warningsOnly struct {
	slog.Handler
	life context.Context
}

func (h warningsOnly) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.life.Err() == nil
}

// ticket invites a daemon to claim a queued run. A lost ticket is replaced, and a second one claims nothing.
type ticket struct {
	Run string `json:"run"`
}

func (ticket) Kind() string { return "job_run" }

func (ticket) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: runQueue, MaxAttempts: 1} }

func (s *Scheduler) offer(ids ...string) error {
	if len(ids) == 0 {
		return nil
	}
	defer s.Guard.Changed()
	client, err := s.river()
	if err != nil {
		return err
	}
	tickets := make([]river.InsertManyParams, len(ids))
	for i, id := range ids {
		tickets[i].Args = ticket{id}
	}
	_, err = client.InsertMany(s.ctx, tickets)
	return err
}

// takeRun stays River's worker while the run works, so that River gives further runs to daemons with room.
func (s *Scheduler) takeRun(ctx context.Context, job *river.Job[ticket]) error {
	if !s.slots.take(ctx) {
		return river.JobSnooze(0)
	}
	e, err := s.claim(job.Args.Run)
	if e == nil {
		s.slots.add(-1)
		return err
	}
	s.workers.Go(e.carryOut)
	select {
	case <-e.yielded:
	case <-ctx.Done():
	}
	return nil
}

// maxAtOnce is how many runs work at once on one daemon.
const maxAtOnce = 8

// slots counts the runs that work. A parked run does not count, and goes on ahead of those yet to start.
type slots struct {
	mu       sync.Mutex
	free     *sync.Cond
	used     int
	resuming int
}

// take waits for a slot to start a run in.
func (s *slots) take(ctx context.Context) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wait(ctx, func() bool { return s.used+s.resuming < maxAtOnce })
	if ctx.Err() != nil {
		return false
	}
	s.used++
	return true
}

// retake waits for a slot to go on in. A run that has been cut off gets one at once, only to end.
func (s *slots) retake(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.resuming++
	s.wait(ctx, func() bool { return s.used < maxAtOnce })
	s.resuming--
	s.used++
}

func (s *slots) wait(ctx context.Context, room func() bool) {
	defer context.AfterFunc(ctx, func() { s.add(0) })()
	for !room() && ctx.Err() == nil {
		s.free.Wait()
	}
}

// add returns how many slots are then free.
func (s *slots) add(runs int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used += runs
	s.free.Broadcast()
	return maxAtOnce - s.used
}
