package jobs

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/agent"
	"belay/audit"
	"belay/audit/recording"
	"belay/guard"
	"belay/internal/store"
	"belay/jobs/schedule"
	"belay/jobs/steps"
)

const (
	actorBelay = "belay"
	// connectionJob is the connection of the receipts that a job writes of its own work.
	connectionJob = "job"
)

// execution is a run that this daemon has claimed.
type execution struct {
	s       *Scheduler
	id      string
	ctx     context.Context
	cancel  context.CancelCauseFunc
	yielded chan struct{} // closed once it first parks, or ends
	yield   func()

	// For the goroutine that carries it out.
	record  Run
	plan    *plan
	run     *agent.Run
	tally   steps.Tally
	calls   int
	pressed []string // the approved cards that a follow-up began with

	doing         atomic.Pointer[string] // for whoever follows the run
	waitsForCards atomic.Bool            // or else it leaves those that can outlive it

	mu    sync.Mutex
	waits int // calls that wait for a person
	over  bool
}

// claim takes a queued run for this daemon, in the transaction of its audit entry. It returns nil if
// the run is no longer queued.
func (s *Scheduler) claim(id string) (*execution, error) {
	e := &execution{s: s, id: id, yielded: make(chan struct{})}
	e.ctx, e.cancel = context.WithCancelCause(s.ctx)
	e.yield = sync.OnceFunc(func() { close(e.yielded) })
	s.mu.Lock()
	_, taken := s.live[id]
	if !taken {
		s.live[id] = e // before the commit, or repair would take the run for an orphan
	}
	s.mu.Unlock()
	if taken {
		e.cancel(nil)
		return nil, nil //nolint:nilnil // see above
	}
	err := e.markRunning()
	if err == nil {
		return e, nil
	}
	e.forget()
	if errors.Is(err, store.ErrNoRow) || errors.Is(err, guard.ErrNotFound) {
		err = nil
	}
	return nil, err
}

func (e *execution) markRunning() (err error) {
	s := e.s
	if e.record, err = s.Run(s.ctx, e.id); err != nil {
		return err
	}
	e.record.daemon, e.record.Started = s.Guard.Daemon(), s.Now()
	ctx := context.WithoutCancel(s.ctx) // a commit that is cut short may have been stored all the same
	return s.Log.Commit(ctx, func(tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE job_runs SET state = $1, started = $2, daemon = $3 WHERE id = $4 AND state = $5`,
			Running, e.record.Started.UnixMilli(), e.record.daemon, e.id, Queued)
	}, e.record.entry("job.started", e.record.Cause))
}

func (r Run) entry(event, actor string) audit.Entry {
	return audit.Entry{Event: event, Actor: actor, Subject: r.Job, Run: r.Recording, Reason: r.ID}
}

func (e *execution) forget() {
	e.cancel(nil)
	e.s.mu.Lock()
	defer e.s.mu.Unlock()
	delete(e.s.live, e.id)
}

// carryOut does the work, and records how it ended.
func (e *execution) carryOut() {
	words, err := e.work()
	e.record.State, e.record.Summary = e.conclude(words, err)
	e.record.skipped = e.tally.Skipped - e.tally.Waiting
	e.leaveCards(errors.Is(err, steps.ErrGoesOnAfresh))
	if e.run != nil {
		e.run.Guard().Close(string(e.record.State)) // from here on it can do nothing, though its browser takes a moment to go
	}
	e.stopCounting()
	e.storeEnd()
	e.forget()
	if e.run != nil {
		e.run.Close(string(e.record.State))
	}
	e.s.slots.add(-1)
	e.yield()
}

// storeEnd outlasts a database that is full or away: what the run did must not go down as interrupted.
func (e *execution) storeEnd() {
	for {
		err := e.s.finish(context.WithoutCancel(e.ctx), e.record, actorBelay)
		if err == nil {
			return
		}
		slog.Error("the end of a job's run cannot be stored", "job", e.record.Job, "error", err)
		if !e.s.pause() {
			return
		}
	}
}

func (e *execution) work() (words string, err error) {
	if e.plan, err = e.s.planOf(e.record.Job); err != nil {
		return "", err
	}
	if e.record.Follows != "" && e.plan.program == nil {
		return "", errors.New("the job no longer has steps")
	}
	e.waitsForCards.Store(e.mayWait() && e.record.Follows == "") // whoever pressed may have left, and one new card must not hold up the other rows
	e.run, err = e.s.Start(e.ctx, guard.RunOptions{
		Door: "job", Job: e.record.Job, Room: e.plan.Room.Text, Unattended: e.unattended(),
		Deadline: time.Now().Add(e.plan.Timeout), OnWait: e.park, OnHelp: e.reportHelp, NeverRetries: e.plan.program != nil,
	})
	if err != nil {
		return "", err
	}
	guarded := e.run.Guard()
	e.record.Recording = guarded.ID()
	if _, err := e.s.DB.Change(e.ctx, `UPDATE job_runs SET run = $1 WHERE id = $2`, guarded.ID(), e.id); err != nil {
		return "", err
	}
	e.s.Guard.Changed()
	defer context.AfterFunc(e.ctx, func() {
		state, _ := e.cutOff(context.Cause(e.ctx))
		guarded.Close(string(state))
	})()
	switch ctx := guarded.Context(); {
	case e.plan.program != nil:
		return "", e.runSteps(ctx)
	case len(e.plan.Command) > 0:
		return e.runCommand(ctx)
	default:
		return e.runPrompt(ctx)
	}
}

func (s *Scheduler) planOf(name string) (*plan, error) {
	cfg := s.Guard.Config()
	job, err := jobNamed(cfg, name)
	if err != nil {
		return nil, err
	}
	planner, err := newPlanner(cfg, s.Types)
	if err != nil {
		return nil, err
	}
	return planner.plan(job)
}

func (e *execution) localTime() time.Time {
	zone, _ := schedule.Zone(e.plan.Job) // checked at load
	return e.s.Now().In(zone)
}

// park gives up the run's slot while a call waits for a person.
func (e *execution) park() (done func()) {
	e.countWaits(1)
	return func() { e.countWaits(-1) }
}

func (e *execution) countWaits(change int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := e.waits > 0
	if e.waits += change; e.over || before == (e.waits > 0) {
		return
	}
	state := Running
	if e.waits > 0 {
		state = Parked
		e.s.slots.add(-1)
		e.yield()
	} else {
		e.s.slots.retake(e.run.Guard().Context())
	}
	// This is only for show, so a failure changes nothing.
	_, _ = e.s.DB.Change(e.ctx, `UPDATE job_runs SET state = $1 WHERE id = $2 AND ended = 0`, state, e.id)
	e.s.Guard.Changed()
}

// stopCounting leaves the run with its slot, whatever a command left waiting.
func (e *execution) stopCounting() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.over = true; e.waits > 0 {
		e.s.slots.add(1)
	}
}

// note adds a step that is the job's own, and no tool call, to the run's log.
func (e *execution) note(receipt recording.Receipt) {
	receipt.Run, receipt.Room, receipt.Connection = e.record.Recording, e.plan.Room.Text, connectionJob
	if !receipt.Started.IsZero() {
		receipt.Took = time.Since(receipt.Started)
	}
	e.s.Recorder.Record(receipt)
}

// finish ends a run in run.State, unless it has ended or changed hands since it was read.
func (s *Scheduler) finish(ctx context.Context, run Run, actor string) error {
	now, entry := s.Now(), run.entry("job."+string(run.State), actor)
	run.Summary = store.Text(s.Vault.Redact(run.Summary))
	left := s.leftBy(ctx, run)
	err := s.Log.Commit(ctx, func(tx *sql.Tx) error {
		err := store.ChangeOne(ctx, tx, `UPDATE job_runs SET state = $1, ended = $2, summary = $3, input_tokens = $4, output_tokens = $5, cost = $6,
			skipped = $9, went_on = $10, cards = $11
			WHERE id = $7 AND ended = 0 AND daemon = $8`,
			run.State, now.UnixMilli(), run.Summary, run.Usage.InputTokens, run.Usage.OutputTokens, run.Usage.Cost.String(), run.ID, run.daemon,
			run.skipped, flag(run.State == Skipped), strings.Join(left, " "))
		if err != nil {
			return err
		}
		return s.trimHistory(ctx, tx, run.Job, now)
	}, entry)
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	if err == nil && (run.State == Failed || run.State == Interrupted) {
		s.reportFailure(run)
	}
	if err == nil && (len(left) > 0 || run.skipped > 0) && run.State != Stopped {
		s.reportReady(ctx, run)
	}
	s.Guard.Changed()
	return err
}

// trimHistory gives a job's runs the life of recordings, but keeps the last hundred however old.
func (s *Scheduler) trimHistory(ctx context.Context, tx *sql.Tx, job string, now time.Time) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM job_runs WHERE id IN (SELECT id FROM job_runs
		WHERE job = $1 AND id < (SELECT id FROM job_runs WHERE job = $1 ORDER BY id DESC LIMIT 1 OFFSET 99) ORDER BY id LIMIT 10)
		AND ended BETWEEN 1 AND $2 AND cards = ''`, job, now.Add(-s.Guard.Config().Records.RecordingAge).UnixMilli())
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM job_rows WHERE job = $1 AND lasts = 0 AND run < (SELECT MIN(id) FROM job_runs WHERE job = $1)`, job)
	}
	return err
}
