package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"

	"belay/internal/config"
)

var errGivenUp = errors.New("its daemon lost touch with the database, and another took it for dead")

// repair ends the runs of dead daemons, and offers again the queued runs that may have lost their tickets.
func (s *Scheduler) repair(cfg *config.Config) error {
	runs, err := selectRuns(s.ctx, s.DB, `ended = 0 ORDER BY id`)
	if err != nil {
		return err
	}
	if hasWork(cfg) {
		_, err = s.river()
	}
	var overdue []string
	dead := map[int64]bool{}
	for _, run := range runs {
		if run.State == Queued {
			// With a slot free, a run that had its ticket would have started by now.
			if s.Now().Sub(run.Queued).Abs() > repairEvery/2 && len(overdue) < s.slots.add(0) {
				overdue = append(overdue, run.ID)
			}
			continue
		}
		if _, known := dead[run.daemon]; !known {
			dead[run.daemon] = s.Guard.Dead(s.ctx, run.daemon)
		}
		// One of this daemon's own that is not live had a claim or an end that could not be stored.
		if dead[run.daemon] || run.daemon == s.Guard.Daemon() && s.execution(run.ID) == nil {
			run.State, run.Summary = Interrupted, "belay ended while this run was under way. Its log shows how far it came; it is not run again."
			err = errors.Join(err, s.finish(s.ctx, run, actorBelay))
		}
	}
	return errors.Join(err, s.offer(overdue...))
}

// obeyOtherDaemons ends the live runs that were stopped on another daemon, or given up by one.
func (s *Scheduler) obeyOtherDaemons() error {
	if !s.DB.Postgres {
		return nil
	}
	for _, e := range s.executions() {
		run, err := s.Run(s.ctx, e.id)
		switch {
		case err != nil:
			return err
		case run.stoppedBy != "":
			e.cancel(stoppedError{run.stoppedBy})
		case !run.Active() && run.daemon == s.Guard.Daemon():
			e.cancel(errGivenUp)
		}
	}
	return nil
}

func (s *Scheduler) execution(id string) *execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.live[id]
}

func (s *Scheduler) executions() []*execution {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.live))
}

// Abandon ends the runs in a restored backup, forgets its starts, and doubts the rows that waited
// on its cards: all of them may have happened since.
func Abandon(ctx context.Context, tx *sql.Tx, now time.Time) error {
	_, runs := tx.ExecContext(ctx, `UPDATE job_runs SET state = $1, ended = $2, summary = $3 WHERE ended = 0`,
		Interrupted, now.UnixMilli(), "A backup from before this run's end was restored.")
	_, starts := tx.ExecContext(ctx, `UPDATE job_schedules SET spec = '', next = 0`)
	return cmp.Or(runs, starts, doubtRows(ctx, tx))
}
