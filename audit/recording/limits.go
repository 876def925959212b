package recording

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"log/slog"
	"math"

	"belay/internal/plain"
	"belay/internal/store"
)

// Limits on one receipt, in bytes.
const (
	maxName    = 1 << 10
	maxText    = 64 << 10
	maxArgs    = 256 << 10
	maxActions = 1 << 20
	maxValues  = 8 << 10
	maxClient  = 40
)

// deleteBatch keeps each transaction short, because decisions wait behind it.
const deleteBatch = 500

// clean takes out secrets, and only then cuts to size: half a secret would not be recognised.
func (r *Recorder) clean(receipt Receipt) Receipt {
	text := func(value string, limit int) string {
		value = r.options.Redact(value)
		receipt.Clipped = receipt.Clipped || len(value) > limit
		return plain.Clip(value, limit)
	}
	data := func(value json.RawMessage, limit int) json.RawMessage {
		if len(value) == 0 {
			return nil
		}
		if value = r.options.RedactJSON(value); len(value) <= limit && json.Valid(value) {
			return value
		}
		quoted, _ := json.Marshal(text(string(value), maxText)) // cannot fail
		return quoted
	}
	receipt.Tool, receipt.Text = text(receipt.Tool, maxName), text(receipt.Text, maxText)
	receipt.Args = data(receipt.Args, maxArgs)
	if len(receipt.Actions) > 0 {
		if receipt.Actions = r.options.RedactJSON(receipt.Actions); len(receipt.Actions) > maxActions || !json.Valid(receipt.Actions) {
			receipt.Actions, receipt.Clipped = nil, true // its readers expect the guard's shape or nothing
		}
	}
	var files []string
	for _, file := range receipt.Files {
		files = append(files, text(file, maxName))
	}
	receipt.Files = files
	return receipt
}

func (r *Recorder) summarize(ctx context.Context, receipt Receipt) (Summary, error) {
	s, err := r.options.Summarize(ctx, receipt)
	for _, text := range []*string{&s.Title, &s.Site, &s.Page, &s.Amount, &s.Currency, &s.Payee} {
		*text = plain.Clip(*text, maxName)
	}
	s.Values = plain.Clip(s.Values, maxValues)
	return s, err
}

func (r *Recorder) sizeLimit() int64 {
	return cmp.Or(int64(r.options.Settings().RecordingMB)<<20, math.MaxInt64)
}

// keepToSize checks the size each time that the recordings have grown by a twentieth of the limit.
func (r *Recorder) keepToSize(ctx context.Context) {
	if r.grown.Load() < r.sizeLimit()/20 {
		return
	}
	if err := r.shrink(ctx); err != nil {
		slog.Warn("cannot remove the oldest recordings", "error", err)
	}
}

// prune removes what is past the age or the size limit.
func (r *Recorder) prune(ctx context.Context) error {
	cutoff := r.options.Now().Add(-cmp.Or(r.options.Settings().RecordingAge, math.MaxInt64))
	for _, table := range []string{"recorded_pictures", "receipts"} {
		if err := r.deleteThrough(ctx, table, cutoff.UnixMicro()); err != nil {
			return err
		}
	}
	if _, err := r.db.Change(ctx, `DELETE FROM recorded_runs WHERE position <= $1 AND ended BETWEEN 1 AND $2`,
		cutoff.UnixMicro(), cutoff.UnixMilli()); err != nil {
		return err
	}
	return r.shrink(ctx)
}

// shrink removes the oldest pictures first: a receipt says more in a hundredth of the space.
// Pictures keep a quarter of the limit, so that new runs still have some.
func (r *Recorder) shrink(ctx context.Context) error {
	r.grown.Store(0)
	var pictures, receipts int64
	if err := r.db.QueryRowContext(ctx, `SELECT
		(SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM recorded_pictures),
		(SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM receipts)`).Scan(&pictures, &receipts); err != nil {
		return err
	}
	limit := r.sizeLimit()
	keepPictures := min(pictures, max(limit-receipts, limit/4))
	return errors.Join(
		r.free(ctx, "recorded_pictures", pictures-keepPictures),
		r.free(ctx, "receipts", receipts-(limit-keepPictures)))
}

// free deletes the oldest rows of a table that add up to excess bytes.
func (r *Recorder) free(ctx context.Context, table string, excess int64) error {
	if excess <= 0 {
		return nil
	}
	var position int64
	err := r.db.QueryRowContext(ctx, `SELECT position FROM
		(SELECT position, SUM(size) OVER (ORDER BY position) AS total FROM `+table+`) AS sizes
		WHERE total >= $1 LIMIT 1`, excess).Scan(&position)
	if errors.Is(err, sql.ErrNoRows) {
		return nil // another daemon was first
	}
	if err != nil {
		return err
	}
	return r.deleteThrough(ctx, table, position)
}

func (r *Recorder) deleteThrough(ctx context.Context, table string, position int64) error {
	for {
		err := r.change(ctx, func(tx *sql.Tx) error {
			return store.ChangeOne(ctx, tx, `DELETE FROM `+table+` WHERE id IN
				(SELECT id FROM `+table+` WHERE position <= $1 LIMIT $2)`, position, deleteBatch)
		})
		if err != nil {
			return store.OrElse(err, nil)
		}
	}
}
