package jobs

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"

	"belay/guard"
	"belay/internal/store"
	"belay/jobs/steps"
)

// Progress says how far earlier runs of the job came with a row.
func (e *execution) Progress(ctx context.Context, key string) (steps.Progress, error) {
	var first sql.NullString
	err := e.s.DB.QueryRowContext(ctx, `SELECT MIN(card) FROM job_rows_done WHERE job = $1 AND digest = $2`, e.record.Job, rowDigest(key)).Scan(&first)
	switch {
	case !first.Valid:
		return steps.Untouched, err
	case first.String == "":
		return steps.Finished, nil
	}
	return steps.OnCard, nil
}

// Mark keeps later runs from a row, even if this one is being stopped.
func (e *execution) Mark(ctx context.Context, key, card string) error {
	_, err := e.s.DB.Change(context.WithoutCancel(ctx), `INSERT INTO job_rows_done (job, digest, card) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		e.record.Job, rowDigest(key), card)
	return err
}

// Unmark takes back a mark that named no card.
func (e *execution) Unmark(ctx context.Context, key string) error {
	_, err := e.s.DB.Change(context.WithoutCancel(ctx), `DELETE FROM job_rows_done WHERE job = $1 AND digest = $2 AND card = ''`, e.record.Job, rowDigest(key))
	return err
}

func rowDigest(key string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }

// settleRows frees the rows whose cards ended with nothing done, and marks for good those whose cards ended otherwise.
func (s *Scheduler) settleRows(ctx context.Context) error {
	ids, err := store.Rows(ctx, s.DB, func(rows *sql.Rows, id *string) error { return rows.Scan(id) }, `SELECT DISTINCT card FROM job_rows_done WHERE card <> ''`)
	for _, id := range ids {
		card, err := s.Guard.Card(ctx, id)
		if err != nil && !errors.Is(err, guard.ErrNotFound) { // one that is gone may have run
			return err
		}
		if card.State == guard.StatePending || card.State == guard.StateExecuting {
			continue
		}
		lapsed := card.State == guard.StateExpired || card.State == guard.StateWithdrawn || card.State == guard.StateFailed
		if err := s.DB.Write(ctx, func(tx *sql.Tx) (err error) {
			if !lapsed {
				_, err = tx.ExecContext(ctx, markForGood+`card = $1 ON CONFLICT DO NOTHING`, id)
			}
			if err == nil {
				_, err = tx.ExecContext(ctx, `DELETE FROM job_rows_done WHERE card = $1`, id)
			}
			return err
		}); err != nil {
			return err
		}
	}
	return err
}

const markForGood = `INSERT INTO job_rows_done (job, digest, card) SELECT job, digest, '' FROM job_rows_done WHERE `
