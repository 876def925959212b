package recording

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"belay/internal/store"
)

// ErrNotFound says that nothing was recorded under an id, or that it has been removed.
var ErrNotFound = errors.New("there is no such recording; it may have passed the age or size limit")

// ErrCursor says that a Page's After did not come from an earlier page.
var ErrCursor = errors.New("that is not a place in the list; start from its first page")

// Page chooses a part of a list, which is newest first.
type Page struct {
	After string // the "next" of the page before; empty for the first
	Limit int    // 50 if zero; at most 500
}

// RunFilter chooses runs. An empty field matches all.
type RunFilter struct {
	Room, Door, Person, Job, State string
	Page
}

// ReceiptFilter chooses receipts. An empty field matches all.
type ReceiptFilter struct {
	Run, Room, Connection, Person, Status string
	NotStatus                             string
	Attention                             bool // only those that need it
	Page
}

// NoRoom is the Room of a filter for what ran outside every room.
const NoRoom = "-"

// Step is a receipt within its run.
type Step struct {
	Receipt
	Picture string `json:"picture,omitempty"` // the id of the last picture taken before the next step began
}

// Runs returns a page of runs, and where the next page starts if there is one.
func (r *Recorder) Runs(ctx context.Context, f RunFilter) (runs []Run, next string, err error) {
	var c conditions
	c.equal("room", f.Room).equal("door", f.Door).equal("person", f.Person).equal("job", f.Job).equal("state", f.State)
	return page(ctx, r, selectRuns, c, f.Page, scanRun, func(run Run) (time.Time, string) { return run.Started, run.ID })
}

// Run returns one run.
func (r *Recorder) Run(ctx context.Context, id string) (Run, error) {
	return one(ctx, r, scanRun, selectRuns+` WHERE id = $1`, id)
}

// Receipts returns a page of receipts, and where the next page starts if there is one.
func (r *Recorder) Receipts(ctx context.Context, f ReceiptFilter) (receipts []Receipt, next string, err error) {
	var c conditions
	c.equal("run", f.Run).equal("room", f.Room).equal("connection", f.Connection).equal("person", f.Person).equal("status", f.Status)
	c.compare("status", "<>", f.NotStatus)
	if f.Attention {
		c.terms = append(c.terms, "attention = 1")
	}
	return page(ctx, r, selectReceipts, c, f.Page, scanReceipt, func(r Receipt) (time.Time, string) { return r.Started, r.ID })
}

// Receipt returns one receipt.
func (r *Recorder) Receipt(ctx context.Context, id string) (Receipt, error) {
	return one(ctx, r, scanReceipt, selectReceipts+` WHERE id = $1`, id)
}

// Steps returns a run's calls in order, each with the picture that shows its outcome.
func (r *Recorder) Steps(ctx context.Context, runID string) ([]Step, error) {
	r.catchUp(ctx)
	receipts, err := store.Rows(ctx, r.db, scanReceipt, selectReceipts+` WHERE run = $1 ORDER BY position, id`, store.Text(runID))
	if err != nil {
		return nil, err
	}
	type picture struct {
		id       string
		position int64
	}
	pictures, err := store.Rows(ctx, r.db, func(rows *sql.Rows, p *picture) error { return rows.Scan(&p.id, &p.position) },
		`SELECT id, position FROM recorded_pictures WHERE run = $1 ORDER BY position`, store.Text(runID))
	if err != nil {
		return nil, err
	}
	steps, latest := make([]Step, len(receipts)), ""
	for i, receipt := range receipts {
		for len(pictures) > 0 && (i == len(receipts)-1 || pictures[0].position < receipts[i+1].Started.UnixMicro()) {
			latest, pictures = pictures[0].id, pictures[1:]
		}
		steps[i] = Step{receipt, latest}
	}
	return steps, nil
}

// JPEG returns the picture that a step names.
func (r *Recorder) JPEG(ctx context.Context, pictureID string) ([]byte, error) {
	return one(ctx, r, func(rows *sql.Rows, jpeg *[]byte) error { return rows.Scan(jpeg) },
		`SELECT jpeg FROM recorded_pictures WHERE id = $1`, pictureID)
}

// Dismiss marks a receipt as needing no more attention.
func (r *Recorder) Dismiss(ctx context.Context, receiptID string) error {
	r.catchUp(ctx)
	changed, err := r.db.Change(ctx, `UPDATE receipts SET attention = 0 WHERE id = $1`, store.Text(receiptID))
	if err == nil && changed == 0 {
		return ErrNotFound
	}
	return err
}

// Deletion returns the change that removes a run's recording, for the audit log's Commit.
func (r *Recorder) Deletion(ctx context.Context, runID string) func(tx *sql.Tx) error {
	r.catchUp(ctx)
	return func(tx *sql.Tx) error {
		for _, query := range []string{
			`DELETE FROM recorded_pictures WHERE run = $1`, `DELETE FROM receipts WHERE run = $1`, `DELETE FROM recorded_runs WHERE id = $1`,
		} {
			if _, err := tx.ExecContext(ctx, query, store.Text(runID)); err != nil {
				return err
			}
		}
		return nil
	}
}

// catchUp writes what waits. If that fails, the queue reports it, and what is stored can still be read.
func (r *Recorder) catchUp(ctx context.Context) { _ = r.queue.Flush(ctx) }

const (
	selectRuns     = `SELECT id, position, ended, room, door, person, job, state FROM recorded_runs`
	selectReceipts = `SELECT attention, body FROM receipts`
)

func scanRun(rows *sql.Rows, run *Run) error {
	var position, ended int64
	err := rows.Scan(&run.ID, &position, &ended, &run.Room, &run.Door, &run.Person, &run.Job, &run.State)
	if run.Started = time.UnixMicro(position); ended != 0 {
		run.Ended = time.UnixMilli(ended)
	}
	return err
}

func scanReceipt(rows *sql.Rows, receipt *Receipt) error {
	var attention int64
	var body []byte
	if err := rows.Scan(&attention, &body); err != nil {
		return err
	}
	err := json.Unmarshal(body, receipt)
	receipt.Attention = attention == 1
	return err
}

func one[T any](ctx context.Context, r *Recorder, scan func(*sql.Rows, *T) error, query, id string) (item T, err error) {
	r.catchUp(ctx)
	items, err := store.Rows(ctx, r.db, scan, query, store.Text(id))
	if err != nil {
		return item, err
	}
	if len(items) == 0 {
		return item, ErrNotFound
	}
	return items[0], nil
}

type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) equal(column, value string) *conditions { return c.compare(column, "=", value) }

func (c *conditions) compare(column, operator, value string) *conditions {
	if value == "" {
		return c
	}
	if column == "room" && value == NoRoom {
		value = ""
	}
	c.args = append(c.args, store.Text(value))
	c.terms = append(c.terms, fmt.Sprintf("%s %s $%d", column, operator, len(c.args)))
	return c
}

// page reads from a place in an index, so that the last page costs no more than the first.
func page[T any](ctx context.Context, r *Recorder, query string, c conditions, p Page,
	scan func(*sql.Rows, *T) error, key func(T) (time.Time, string),
) ([]T, string, error) {
	if p.After != "" {
		number, id, _ := strings.Cut(p.After, ".")
		position, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return nil, "", ErrCursor
		}
		c.args = append(c.args, position, store.Text(id))
		c.terms = append(c.terms, fmt.Sprintf("(position, id) < ($%d, $%d)", len(c.args)-1, len(c.args)))
	}
	if len(c.terms) > 0 {
		query += " WHERE " + strings.Join(c.terms, " AND ")
	}
	limit := min(p.Limit, 500)
	if limit <= 0 {
		limit = 50
	}
	r.catchUp(ctx)
	items, err := store.Rows(ctx, r.db, scan, fmt.Sprintf("%s ORDER BY position DESC, id DESC LIMIT %d", query, limit+1), c.args...)
	if err != nil || len(items) <= limit {
		return items, "", err
	}
	started, id := key(items[limit-1])
	return items[:limit], fmt.Sprintf("%d.%s", started.UnixMicro(), id), nil
}
