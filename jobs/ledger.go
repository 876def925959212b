package jobs

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"belay/audit/recording"
	"belay/guard"
	"belay/internal/store"
	"belay/jobs/steps"
)

// storedRow is a row with what only the database knows of it.
type storedRow struct {
	steps.Row
	job     string
	cards   string
	changed time.Time
	version int64
}

func selectRows(ctx context.Context, from store.Querier, condition string, args ...any) ([]storedRow, error) {
	return store.Rows(ctx, from, func(rows *sql.Rows, r *storedRow) error {
		var changed int64
		err := rows.Scan(&r.job, &r.Key, &r.Parent, &r.Group, &r.Run, &r.Label, &r.Lasts, &r.cards, &r.Due, &changed, &r.version, store.FromJSON(&r.Row))
		r.changed = store.Time(changed)
		return err
	}, `SELECT job, digest, parent, siblings, run, label, lasts, cards, due, changed, version, record FROM job_rows WHERE `+condition, args...)
}

// anyVersion is for a run's own writes, which must not be lost.
const anyVersion = -1

// writeRow gives store.ErrNoRow if the stored row no longer has the version.
func (s *Scheduler) writeRow(ctx context.Context, tx *sql.Tx, job string, row *steps.Row, version int64) error {
	record, err := row.Record()
	if err != nil {
		return err
	}
	var watched []string
	for _, e := range row.Steps {
		if e.Card != "" && (e.State == steps.Waiting || e.State == steps.Approved || e.State == steps.Unknown) {
			watched = append(watched, e.Card)
		}
	}
	args := []any{
		job, row.Key, row.Parent, row.Group, row.Run, store.Text(row.Label), flag(row.Lasts), row.State(), strings.Join(watched, " "), flag(row.Due),
		s.Now().UnixMilli(), string(s.Vault.RedactJSON(record)),
	}
	const set = `SET parent = $3, siblings = $4, run = $5, label = $6, lasts = $7, state = $8, cards = $9, due = $10, changed = $11, record = $12,
		version = job_rows.version + 1`
	if version != anyVersion {
		return store.ChangeOne(ctx, tx, `UPDATE job_rows `+set+` WHERE job = $1 AND digest = $2 AND version = $13`, append(args, version)...)
	}
	return store.ChangeOne(ctx, tx, `INSERT INTO job_rows (job, digest, parent, siblings, run, label, lasts, state, cards, due, changed, record)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) ON CONFLICT (job, digest) DO UPDATE `+set, args...)
}

func flag(set bool) int {
	if set {
		return 1
	}
	return 0
}

// catchUp gives a row's steps the states of their cards, and reports whether one has changed.
// A step that turns out to be done makes the row due.
func (s *Scheduler) catchUp(ctx context.Context, row *steps.Row) (changed bool, _ error) {
	for _, e := range row.Steps {
		before := e.State
		if e.Card == "" || !slices.Contains([]steps.StepState{steps.Waiting, steps.Approved, steps.Unknown, steps.LeftOut, steps.Undone}, before) {
			continue
		}
		card, outcome, err := s.Guard.OutcomeOf(ctx, e.Card)
		switch {
		case errors.Is(err, guard.ErrNotFound) && (before == steps.LeftOut || before == steps.Undone): // as a draft that nobody approved
		case errors.Is(err, guard.ErrNotFound): // it may have run
			e.State, e.Card = steps.Unknown, ""
		case err != nil:
			return false, err
		case card.Next != "": // another asks in its place
			e.State, e.Card, changed = steps.Waiting, card.Next, true
			if _, err := s.catchUp(ctx, row); err != nil {
				return false, err
			}
		default:
			followCard(e, card, outcome)
		}
		if changed = changed || e.State != before; e.State != before && e.State == steps.Changed {
			row.Due, row.Problem = true, ""
		}
	}
	return changed, nil
}

func followCard(e *steps.Entry, card guard.Card, outcome guard.Outcome) {
	switch {
	case card.AwaitsJob:
		e.State = steps.Approved
	case card.State.Open():
		e.State = steps.Waiting
	case card.State == guard.StateDone && !outcome.PageAsks:
		e.Settle(outcome)
	case card.State == guard.StateUnknown:
		e.State = steps.Unknown
	case e.Partly || card.State == guard.StateDone:
		e.State, e.Card = steps.Unknown, ""
	case card.State == guard.StateRejected:
		e.State = steps.Declined
	case e.Draft != nil:
		e.State, e.Card, e.Draft = steps.LeftOut, "", nil
	default:
		e.State = steps.Undone
	}
}

// ledger is a run's access to the rows of its job.
type ledger struct{ *execution }

func (l ledger) Row(ctx context.Context, key string) (*steps.Row, error) {
	rows, err := l.current(ctx, `digest = $2`, key)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

func (l ledger) Rows(ctx context.Context, group string, throughToo bool) ([]*steps.Row, error) {
	condition := `siblings = $2`
	if !throughToo {
		condition += ` AND state <> 'through'`
	}
	return l.current(ctx, condition+` ORDER BY label`, group)
}

func (l ledger) current(ctx context.Context, condition, value string) (rows []*steps.Row, _ error) {
	stored, err := selectRows(ctx, l.s.DB, `job = $1 AND `+condition, l.record.Job, value)
	for _, row := range stored {
		if _, err := l.s.catchUp(ctx, &row.Row); err != nil {
			return nil, err
		}
		rows = append(rows, &row.Row)
	}
	return rows, err
}

func (l ledger) Store(ctx context.Context, rows ...*steps.Row) error {
	ctx = context.WithoutCancel(ctx)
	return l.s.DB.Write(ctx, func(tx *sql.Tx) error {
		for _, row := range rows {
			if err := l.s.writeRow(ctx, tx, l.record.Job, row, anyVersion); err != nil {
				return err
			}
		}
		return nil
	})
}

// Found tells people once when a loop falls empty: a changed page looks just like a night with no work.
func (l ledger) Found(ctx context.Context, loop string, line, rows int) error {
	var before int
	err := l.s.DB.QueryRowContext(ctx, `SELECT found FROM job_loops WHERE job = $1 AND step = $2`, l.record.Job, loop).Scan(&before)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	} else if rows == before {
		return nil
	}
	if rows == 0 {
		l.note(recording.Receipt{
			Tool: fmt.Sprintf("The job “%s” found no rows", l.record.Job), Status: "empty", Attention: true,
			Text: fmt.Sprintf("The loop at line %d had %d in the run before, and has none now. If there should be some, the page may have changed.", line, before),
		})
	}
	_, err = l.s.DB.Change(ctx, `INSERT INTO job_loops (job, step, found) VALUES ($1, $2, $3) ON CONFLICT (job, step) DO UPDATE SET found = $3`,
		l.record.Job, loop, rows)
	return err
}

// doubtRows makes unknown every step of a restored backup that waited on a card: it may have happened since.
func doubtRows(ctx context.Context, tx *sql.Tx) error {
	rows, err := selectRows(ctx, tx, `cards <> ''`)
	for _, row := range rows {
		for _, e := range row.Steps {
			if e.Card != "" && e.State != steps.Changed && e.State != steps.Declined {
				*e = steps.Entry{State: steps.Unknown, Line: e.Line, Tool: e.Tool, Anchor: e.Anchor}
			}
		}
		record, _ := json.Marshal(row.Row) // it came from JSON
		if _, err := tx.ExecContext(ctx, `UPDATE job_rows SET state = $1, cards = '', record = $2 WHERE job = $3 AND digest = $4`,
			row.State(), string(record), row.job, row.Key); err != nil {
			return err
		}
	}
	if err == nil {
		_, err = tx.ExecContext(ctx, `UPDATE job_rows SET due = 0 WHERE due = 1`)
	}
	return err
}
