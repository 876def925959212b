package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"

	"belay/internal/config"
	"belay/internal/ident"
	"belay/internal/store"
	"belay/jobs/schedule"
)

const (
	bySchedule = "schedule"
	// clockCorrection is how far back a clock must go to count as having been wrong, as in cron.
	// After a smaller step, the starts that it passes again are not repeated.
	clockCorrection = 3 * time.Hour
)

// timetable is what the scheduler remembers so that an idle second needs no database.
type timetable struct {
	config   *config.Config
	earliest int64 // the next start of any job
	looked   time.Time
}

// entry is a job's row in job_schedules.
type entry struct {
	job, spec      string
	next, reckoned int64
	pausedBy       string
}

func (s *Scheduler) entries(ctx context.Context, from store.Querier) (map[string]entry, error) {
	rows, err := store.Rows(ctx, from, func(rows *sql.Rows, e *entry) error {
		return rows.Scan(&e.job, &e.spec, &e.next, &e.reckoned, &e.pausedBy)
	}, `SELECT job, spec, next, reckoned, paused_by FROM job_schedules`)
	entries := make(map[string]entry, len(rows))
	for _, e := range rows {
		entries[e.job] = e
	}
	return entries, err
}

func specOf(job config.Job) string {
	if job.Schedule.Line == 0 {
		return ""
	}
	return job.Schedule.Text + " " + job.Timezone.Text
}

// startDue queues each job whose time has come, in the transaction that moves its next start on.
func (s *Scheduler) startDue(cfg *config.Config) error {
	t, now := &s.timetable, s.Now().Round(0)
	reloaded := cfg != t.config
	if !reloaded && now.UnixMilli() < t.earliest && t.looked.Sub(now) < clockCorrection {
		return nil
	}
	var queued []string
	earliest := int64(math.MaxInt64)
	err := s.DB.Write(s.ctx, func(tx *sql.Tx) error {
		entries, err := s.lockEntries(tx, cfg)
		if err != nil {
			return err
		}
		for name, e := range entries {
			// Another daemon may have a newer belay.yaml. The last to load one decides the schedule.
			if job := cfg.Jobs[name]; reloaded || e.spec == specOf(job) {
				id, err := s.advance(tx, &e, job, now)
				if err != nil {
					return err
				}
				if id != "" {
					queued = append(queued, id)
				}
				if e.next != 0 {
					earliest = min(earliest, e.next)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	*t = timetable{cfg, earliest, now}
	return s.offer(queued...)
}

// lockEntries gives each job a row, and returns all rows. Daemons take turns from here to the commit.
func (s *Scheduler) lockEntries(tx *sql.Tx, cfg *config.Config) (map[string]entry, error) {
	if s.DB.Postgres {
		if _, err := tx.ExecContext(s.ctx, `LOCK TABLE job_schedules IN SHARE ROW EXCLUSIVE MODE`); err != nil {
			return nil, err
		}
	}
	entries, err := s.entries(s.ctx, tx)
	if err != nil {
		return nil, err
	}
	var missing [][]any
	for name := range cfg.Jobs {
		if _, ok := entries[name]; !ok {
			entries[name], missing = entry{job: name}, append(missing, []any{name, "", 0, 0, ""})
		}
	}
	return entries, store.Insert(s.ctx, tx, `INSERT INTO job_schedules (job, spec, next, reckoned, paused_by)`, missing)
}

// advance brings an entry up to now. However many starts have passed, they make one run, whose id it returns.
func (s *Scheduler) advance(tx *sql.Tx, e *entry, job config.Job, now time.Time) (queued string, err error) {
	same := e.spec == specOf(job) && store.Time(e.reckoned).Sub(now) < clockCorrection
	due := same && e.next != 0 && e.next <= now.UnixMilli()
	if same && !due {
		return "", nil
	}
	// A follow-up takes only the rows that were answered, so the start waits for it.
	if following, err := selectRuns(s.ctx, tx, `job = $1 AND ended = 0 AND follows <> ''`, e.job); err != nil || due && len(following) > 0 {
		return "", err
	}
	e.spec, e.next = specOf(job), 0
	if times, _ := schedule.Of(job); times != nil { // checked at load
		e.next = times.Next(now).UnixMilli()
	}
	_, err = tx.ExecContext(s.ctx, `UPDATE job_schedules SET spec = $1, next = $2, reckoned = $3 WHERE job = $4`, e.spec, e.next, now.UnixMilli(), e.job)
	if err != nil || !due || e.pausedBy != "" {
		return "", err
	}
	id, added, err := s.enqueue(s.ctx, tx, e.job, bySchedule, false)
	if !added {
		id = ""
	}
	return id, err
}

// enqueue adds a run, unless the job has one that has not ended. It returns the id of either.
func (s *Scheduler) enqueue(ctx context.Context, tx *sql.Tx, job, cause string, attended bool) (id string, added bool, err error) {
	fresh, leftOut := ident.New("job"), 0
	if cause == bySchedule {
		leftOut = 1
	}
	err = tx.QueryRowContext(ctx, `INSERT INTO job_runs (id, job, cause, state, queued, attended) VALUES ($1, $2, $3, $4, $5, $7)
		ON CONFLICT (job) WHERE ended = 0 DO UPDATE SET overlaps_left_out = job_runs.overlaps_left_out + $6 RETURNING id`,
		fresh, job, cause, Queued, s.Now().UnixMilli(), leftOut, flag(attended)).Scan(&id)
	return id, id == fresh, err
}

// NextStarts returns a job's next starts, in its time zone. from is a time in that zone unless it
// gives its own, or empty for now.
func NextStarts(cfg *config.Config, name, from string, count int) ([]time.Time, error) {
	job, err := jobNamed(cfg, name)
	if err != nil {
		return nil, err
	}
	zone, _ := schedule.Zone(job) // both checked at load
	times, _ := schedule.Of(job)
	after, err := parseTime(from, zone)
	starts := []time.Time{}
	for err == nil && times != nil && len(starts) < count {
		after = times.Next(after)
		starts = append(starts, after)
	}
	return starts, err
}

func parseTime(text string, zone *time.Location) (time.Time, error) {
	if text == "" {
		return time.Now(), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), zone); err == nil {
			return parsed, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time: write 2027-03-13, 2027-03-13T09:00 or 2027-03-13T09:00:00-05:00", text)
}
