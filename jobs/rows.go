package jobs

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"belay/audit"
	"belay/guard"
	"belay/internal/store"
	"belay/jobs/steps"
)

// Row is how far one row of a job's loops has come.
type Row struct {
	ID      string         `json:"id"`
	Key     string         `json:"key"` // its once_per; empty for a run's outermost steps
	State   steps.RowState `json:"state"`
	Changed time.Time      `json:"changed,omitzero"`
	Problem string         `json:"problem,omitempty"`
	Steps   []RowStep      `json:"steps,omitempty"` // but for those that only read
	// NeedsWord says that a step with no card may or may not have happened, and a person must say which.
	NeedsWord bool `json:"needs_word,omitempty"`
}

// RowStep is how one step of a row ended.
type RowStep struct {
	Line  int             `json:"line,omitempty"`
	Tool  string          `json:"tool"`
	State steps.StepState `json:"state"`
	Card  string          `json:"card,omitempty"`
}

func (r storedRow) shown() Row {
	row := Row{ID: r.Key, Key: r.Label, State: r.State(), Changed: r.changed, Problem: r.Problem}
	for _, e := range inOrder(&r.Row) {
		step := RowStep{Line: e.Line, Tool: e.Tool, State: e.State}
		if e.State != steps.LeftOut {
			step.Card = e.Card
		}
		if e.State != steps.Read && e.State != steps.Unneeded {
			row.Steps = append(row.Steps, step)
		}
		row.NeedsWord = row.NeedsWord || e.State == steps.Unknown && e.Card == ""
	}
	return row
}

func inOrder(row *steps.Row) []*steps.Entry {
	return slices.SortedFunc(maps.Values(row.Steps), func(a, b *steps.Entry) int { return a.Line - b.Line })
}

// listed are the rows that a person may want to see: those that last, and any other that is in doubt.
const listed = `job = $1 AND (lasts = 1 OR state = 'unknown')`

// Rows returns a page of a job's rows, the unfinished first and then the newest, and how many there are.
func (s *Scheduler) Rows(ctx context.Context, job string, skip int) (rows []Row, total int, err error) {
	const page = 50
	if err := s.DB.QueryRowContext(ctx, `SELECT COUNT(*) FROM job_rows WHERE `+listed, store.Text(job)).Scan(&total); err != nil {
		return nil, 0, err
	}
	rows, err = s.shownRows(ctx, fmt.Sprintf(`%s ORDER BY state <> 'unknown', state = 'through', changed DESC, digest LIMIT %d OFFSET %d`, listed, page, max(skip, 0)), job)
	return rows, total, err
}

func (s *Scheduler) shownRows(ctx context.Context, condition, job string) ([]Row, error) {
	stored, err := selectRows(ctx, s.DB, condition, store.Text(job))
	rows := []Row{}
	for _, row := range stored {
		_, catchErr := s.catchUp(ctx, &row.Row)
		rows, err = append(rows, row.shown()), cmp.Or(err, catchErr)
	}
	return rows, err
}

// Forget makes a row new again, by its key or its id, with the rows within it. With no key, it does so
// for every row. One with an unknown outcome stays: a person must first say how that ended.
func (s *Scheduler) Forget(ctx context.Context, actor, name, key string) error {
	if _, err := jobNamed(s.Guard.Config(), name); err != nil {
		return err
	}
	rows, err := s.rowsToForget(ctx, name, key)
	if err != nil {
		return err
	}
	for _, row := range rows {
		for _, e := range row.Steps {
			if e.Card != "" && e.State != steps.Changed {
				err = cmp.Or(err, s.Guard.WithdrawDeferred(ctx, e.Card, actor+" made its row new again"))
			}
		}
	}
	if err != nil {
		return err
	}
	defer s.Guard.Changed()
	return s.Log.Commit(ctx, func(tx *sql.Tx) (err error) {
		if key == "" {
			_, err = tx.ExecContext(ctx, `DELETE FROM job_rows WHERE job = $1 AND lasts = 1 AND state = 'through'`, name)
		}
		for i := 0; i < len(rows) && err == nil; i++ {
			_, err = tx.ExecContext(ctx, `DELETE FROM job_rows WHERE job = $1 AND digest = $2`, name, rows[i].Key)
		}
		return err
	}, audit.Entry{Event: "job.rows-forgotten", Actor: actor, Subject: name, Data: map[string]string{"row": key}})
}

// rowsToForget leaves out, when there is no key, those that are through.
func (s *Scheduler) rowsToForget(ctx context.Context, job, key string) (rows []storedRow, err error) {
	if key == "" {
		rows, err = selectRows(ctx, s.DB, `job = $1 AND lasts = 1 AND state <> 'through'`, job)
	} else {
		rows, err = s.rowsCalled(ctx, job, key)
	}
	var certain []storedRow
	for _, row := range rows {
		if _, err := s.catchUp(ctx, &row.Row); err != nil {
			return nil, err
		}
		if !row.Has(steps.Unknown) {
			certain = append(certain, row)
		} else if key != "" {
			return nil, guard.Problemf(guard.ErrConflict, "a change of this row may or may not have happened: first say on the job's page how it ended")
		}
	}
	return certain, err
}

func (s *Scheduler) rowsCalled(ctx context.Context, job, key string) (rows []storedRow, _ error) {
	ids := []string{key}
	if plan, err := s.planOf(job); err == nil && plan.program != nil {
		ids = append(ids, plan.program.RowKeys(key)...)
	}
	for _, id := range ids {
		found, err := selectRows(ctx, s.DB, `job = $1 AND lasts = 1 AND (digest = $2 OR label = $2)`, job, store.Text(id))
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	if len(rows) == 0 {
		return nil, guard.Problemf(guard.ErrNotFound, "the job %q has no row %q: its page lists the rows that it knows", job, key)
	}
	for i := 0; i < len(rows); i++ {
		if !slices.ContainsFunc(slices.Collect(maps.Values(rows[i].Steps)), func(e *steps.Entry) bool { return e.Tool == "for_each" }) {
			continue
		}
		inner, err := selectRows(ctx, s.DB, `job = $1 AND parent = $2`, job, rows[i].Key)
		if err != nil {
			return nil, err
		}
		rows = append(rows, inner...)
	}
	return rows, nil
}

// Word is what a person says of a row.
type Word string

// The first two settle a step whose outcome is unknown and that has no card.
const (
	Happened    Word = "happened"
	NotHappened Word = "not-happened"
	Finished    Word = "finished" // nothing more is to be done for the row
)

// SettleRow takes a person's word on a row.
func (s *Scheduler) SettleRow(ctx context.Context, actor, job, id string, word Word) error {
	if !slices.Contains([]Word{Happened, NotHappened, Finished}, word) {
		return guard.Problemf(guard.ErrInvalid, "the word on a row is %s, %s or %s", Happened, NotHappened, Finished)
	}
	if active, err := selectRuns(ctx, s.DB, `job = $1 AND ended = 0`, store.Text(job)); err != nil || len(active) > 0 {
		return cmp.Or(err, guard.Problemf(guard.ErrConflict, "the job is running: try again when it has ended"))
	}
	s.answering.Lock()
	defer s.answering.Unlock()
	entry := audit.Entry{Event: "job.row-settled", Actor: actor, Subject: job, Reason: string(word), Data: map[string]string{"row": id}}
	err := s.reviseRow(ctx, job, id, func(row *steps.Row) (bool, error) { return true, takeWord(row, word) }, &entry)
	return store.OrElse(err, guard.Problemf(guard.ErrNotFound, "there is no such row, or it has changed meanwhile"))
}

func takeWord(row *steps.Row, word Word) error {
	if word == Finished {
		if row.Has(steps.Waiting, steps.Approved, steps.Unknown) {
			return guard.Problemf(guard.ErrConflict, "this row has a card that waits, or an unknown outcome: see to that first")
		}
		maps.DeleteFunc(row.Steps, func(_ string, e *steps.Entry) bool { return e.State != steps.Changed })
		row.Ended, row.Problem = true, ""
		return nil
	}
	for _, e := range row.Steps {
		if e.State != steps.Unknown || e.Card != "" {
			continue
		}
		if e.State = steps.Undone; word == Happened {
			e.Settle(guard.Success("A person said that it happened."))
			row.Due, row.Problem = true, ""
		}
		return nil
	}
	return guard.Problemf(guard.ErrConflict, "no step of this row waits for that; one that had a card is settled on its card")
}
