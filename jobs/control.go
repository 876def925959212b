package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"belay/audit"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/store"
	"belay/jobs/schedule"
)

// Job is a job of belay.yaml, as it stands now.
type Job struct {
	Name      string    `json:"name"`
	Kind      string    `json:"kind"` // steps, prompt or command
	Room      string    `json:"room,omitempty"`
	Schedule  string    `json:"schedule,omitempty"`
	Timezone  string    `json:"timezone,omitempty"`
	NextStart time.Time `json:"next_start,omitzero"`
	PausedBy  string    `json:"paused_by,omitempty"`
	Latest    *Run      `json:"latest,omitempty"`
}

func jobNamed(cfg *config.Config, name string) (config.Job, error) {
	job, ok := cfg.Jobs[name]
	if !ok {
		return job, guard.Problemf(guard.ErrNotFound, "the configuration in force has no job %q%s", name, config.Suggest(name, slices.Sorted(maps.Keys(cfg.Jobs))))
	}
	return job, nil
}

// Jobs lists the jobs by name.
func (s *Scheduler) Jobs(ctx context.Context) ([]Job, error) {
	entries, err := s.entries(ctx, s.DB)
	if err != nil {
		return nil, err
	}
	runs, err := selectRuns(ctx, s.DB, `id IN (SELECT (SELECT MAX(id) FROM job_runs WHERE job = s.job) FROM job_schedules AS s)
		UNION ALL SELECT `+runColumns+` FROM job_runs WHERE ended = 0`)
	if err != nil {
		return nil, err
	}
	latest := map[string]*Run{}
	for _, run := range runs {
		if known := latest[run.Job]; known == nil || run.Active() {
			latest[run.Job] = &run
		}
	}
	cfg, jobs := s.Guard.Config(), []Job{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Jobs)) {
		job := cfg.Jobs[name]
		jobs = append(jobs, Job{
			Name: name, Kind: kindsOf(job)[0], Room: job.Room.Text, Schedule: job.Schedule.Text, Timezone: job.Timezone.Text,
			NextStart: s.nextStart(job, entries[name]), PausedBy: entries[name].pausedBy, Latest: latest[name],
		})
	}
	return jobs, nil
}

func (s *Scheduler) nextStart(job config.Job, e entry) time.Time {
	if e.pausedBy != "" || specOf(job) == "" {
		return time.Time{}
	}
	if e.spec == specOf(job) {
		zone, _ := schedule.Zone(job) // checked at load
		return store.Time(e.next).In(zone)
	}
	times, _ := schedule.Of(job) // the timetable has yet to catch up
	return times.Next(s.Now())
}

// Job returns one job.
func (s *Scheduler) Job(ctx context.Context, name string) (Job, error) {
	jobs, err := s.Jobs(ctx)
	if i := slices.IndexFunc(jobs, func(job Job) bool { return job.Name == name }); i >= 0 {
		return jobs[i], nil
	}
	_, missing := jobNamed(s.Guard.Config(), name)
	return Job{}, errors.Join(err, missing)
}

// RunNow queues a run, paused or not. If the job has one under way, it returns that one's id instead.
func (s *Scheduler) RunNow(ctx context.Context, actor, name string, attended bool) (id string, added bool, err error) {
	if _, err := jobNamed(s.Guard.Config(), name); err != nil {
		return "", false, err
	}
	if err := s.DB.Write(ctx, func(tx *sql.Tx) (err error) {
		id, added, err = s.enqueue(ctx, tx, name, actor, attended)
		return err
	}); err != nil || !added {
		return id, false, err
	}
	return id, true, s.offer(id)
}

// Follow returns a run once it has ended. Until then, tell hears once a second what it is doing, if that has changed.
func (s *Scheduler) Follow(ctx context.Context, id string, tell func(doing string)) (Run, error) {
	signal, unsubscribe := s.Guard.Subscribe()
	defer unsubscribe()
	tick := time.NewTicker(tendEvery)
	defer tick.Stop()
	for told, due := "", false; ; {
		run, err := s.Run(ctx, id)
		if err != nil || !run.Active() {
			return run, err
		}
		if doing := s.doing(run); doing != told && (due || run.State == Parked) {
			told = doing
			tell(doing)
		}
		select {
		case <-signal:
			due = false
		case <-tick.C: // also because another daemon may have it
			due = true
		case <-ctx.Done():
			return run, ctx.Err()
		}
	}
}

func (s *Scheduler) doing(run Run) string {
	switch e := s.execution(run.ID); {
	case run.State == Queued:
		return "Waiting for its turn"
	case run.State == Parked:
		return "Waiting for a person at " + s.Guard.Config().InboxURL()
	case e != nil && e.doing.Load() != nil:
		return *e.doing.Load()
	}
	return "Running"
}

// SetPaused stops or restarts a job's schedule. The starts that pass meanwhile are not made up.
func (s *Scheduler) SetPaused(ctx context.Context, actor, name string, paused bool) error {
	if _, err := jobNamed(s.Guard.Config(), name); err != nil {
		return err
	}
	event, pausedBy := "job.resumed", ""
	if paused {
		event, pausedBy = "job.paused", actor
	}
	defer s.Guard.Changed()
	return s.Log.Commit(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO job_schedules (job, spec, next, reckoned, paused_by) VALUES ($1, '', 0, 0, $2)
			ON CONFLICT (job) DO UPDATE SET paused_by = $2`, name, pausedBy)
		return err
	}, audit.Entry{Event: event, Actor: actor, Subject: name})
}

// Stop ends a job's run, on whichever daemon it is, or takes it out of the queue.
func (s *Scheduler) Stop(ctx context.Context, actor, name string) error {
	runs, err := selectRuns(ctx, s.DB, `job = $1 AND ended = 0`, name)
	if err != nil {
		return err
	}
	if len(runs) == 0 {
		if _, err := jobNamed(s.Guard.Config(), name); err != nil {
			return err
		}
		return guard.Problemf(guard.ErrConflict, "the job %q is not running", name)
	}
	run := runs[0]
	if run.State == Queued {
		run.State, run.Summary = Stopped, "Stopped by "+actor+" before it started."
		if run.Follows != "" { // or it would be queued again
			e := &execution{s: s, record: run}
			if e.pressed, err = e.pressedCards(ctx); err == nil {
				_, err = e.endFollowUp(ctx, run.Summary)
			}
		}
		if err := cmp.Or(err, s.finish(ctx, run, actor)); err != nil {
			return err
		}
	}
	// It may have been claimed meanwhile, so this is done either way.
	err = s.Log.Commit(ctx, func(tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE job_runs SET stopped_by = $1 WHERE id = $2 AND ended = 0`, actor, run.ID)
	}, run.entry("job.stopping", actor))
	if e := s.execution(run.ID); e != nil {
		e.cancel(stoppedError{actor}) // stopping is safe whatever the disk does
	}
	if errors.Is(err, store.ErrNoRow) {
		return nil
	}
	return err
}
