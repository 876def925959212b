package recording

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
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

func (p Page) size() int { return min(cmp.Or(max(p.Limit, 0), 50), 500) }

// RunFilter chooses runs. An empty field matches all.
type RunFilter struct {
	Room, Door, Person, Job, State string
	Page
}

// ReceiptFilter chooses receipts. An empty field matches all.
type ReceiptFilter struct {
	Run, Room, Connection, Person, Status, Approver string
	NotStatus                                       string
	Attention                                       bool   // only those that need it
	Search                                          string // words that a receipt must all have
	From, Before                                    time.Time
	Page
}

// columns are the values that the filter asks for, by column.
func (f ReceiptFilter) columns() map[string]string {
	columns := map[string]string{"run": f.Run, "room": f.Room, "connection": f.Connection, "person": f.Person, "status": f.Status}
	if f.Approver != AnyApprover {
		columns["approver"] = f.Approver
	}
	return columns
}

// NoRoom is the Room of a filter for what ran outside every room.
const NoRoom = "-"

// Step is a receipt within its run.
type Step struct {
	Receipt
	Picture string `json:"picture,omitempty"` // the id of the last picture taken between its start and the next step's
}

// Runs returns a page of runs, and where the next page starts if there is one.
func (r *Recorder) Runs(ctx context.Context, f RunFilter) (runs []Run, next string, err error) {
	c, err := after(f.After)
	if err != nil {
		return nil, "", err
	}
	c.equal(map[string]string{"room": f.Room, "door": f.Door, "person": f.Person, "job": f.Job, "state": f.State})
	return page(ctx, r, selectRuns, c, f.Page, scanRun, func(run Run) (time.Time, string) { return run.Started, run.ID })
}

// Run returns one run.
func (r *Recorder) Run(ctx context.Context, id string) (Run, error) {
	return one(ctx, r, scanRun, selectRuns+` WHERE id = $1`, id)
}

// Receipts returns a page of receipts, and where the next page starts if there is one.
func (r *Recorder) Receipts(ctx context.Context, f ReceiptFilter) (receipts []Receipt, next string, err error) {
	c, err := after(f.After)
	if err != nil {
		return nil, "", err
	}
	c.equal(f.columns())
	if f.NotStatus != "" {
		c.add("status <> $%d", f.NotStatus)
	}
	if f.Attention {
		c.terms = append(c.terms, "attention = 1")
	}
	if f.Approver != "" {
		c.terms = append(c.terms, "approver <> ''")
	}
	if !f.From.IsZero() {
		c.bound(">=", f.From.UnixMicro())
	}
	if !f.Before.IsZero() {
		c.bound("<", f.Before.UnixMicro())
	}
	words, err := r.matching(c, f.Search)
	if err != nil {
		return nil, "", err
	}
	if !r.db.Postgres && (words != nil || f.Approver != "") {
		throughIndex(c, f, words)
	}
	return page(ctx, r, selectReceipts, c, f.Page, scanReceipt, func(r Receipt) (time.Time, string) { return r.Started, r.ID })
}

// Receipt returns one receipt.
func (r *Recorder) Receipt(ctx context.Context, id string) (Receipt, error) {
	return one(ctx, r, scanReceipt, selectReceipts+` WHERE id = $1`, id)
}

// Steps returns a run's calls in order, each with its own picture if one was taken.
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
	steps := make([]Step, len(receipts))
	for i, receipt := range receipts {
		steps[i].Receipt = receipt
		for len(pictures) > 0 && (i == len(receipts)-1 || pictures[0].position < receipts[i+1].Started.UnixMicro()) {
			if pictures[0].position >= receipt.Started.UnixMicro() {
				steps[i].Picture = pictures[0].id
			}
			pictures = pictures[1:]
		}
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
	return store.OrElse(r.change(ctx, func(tx *sql.Tx) error {
		return store.ChangeOne(ctx, tx, `UPDATE receipts SET attention = 0 WHERE id = $1`, store.Text(receiptID))
	}), ErrNotFound)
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
		return r.renewIndex(ctx, tx)
	}
}

// catchUp writes what waits. If that fails, the queue reports it, and what is stored can still be read.
func (r *Recorder) catchUp(ctx context.Context) { _ = r.queue.Flush(ctx) }

const (
	selectRuns     = `SELECT id, position, ended, room, door, person, job, state, client, first_page, confined FROM recorded_runs`
	selectReceipts = `SELECT attention, body FROM receipts`
)

func scanRun(rows *sql.Rows, run *Run) error {
	var position, ended int64
	err := rows.Scan(&run.ID, &position, &ended, &run.Room, &run.Door, &run.Person, &run.Job, &run.State, &run.Client, &run.FirstPage, &run.Confined)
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
	terms  []string
	args   []any
	bounds []string // those on the position, such as "< 1700000000"
}

// after begins the conditions of the page that follows a cursor.
func after(cursor string) (*conditions, error) {
	c := &conditions{}
	if cursor == "" {
		return c, nil
	}
	number, id, _ := strings.Cut(cursor, ".")
	position, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return nil, ErrCursor
	}
	c.bound("<=", position)
	c.add(fmt.Sprintf("(position < %d OR id < $%%d)", position), id)
	return c, nil
}

// add takes a term in which $%d stands for the value.
func (c *conditions) add(term, value string) {
	c.args = append(c.args, store.Text(value))
	c.terms = append(c.terms, fmt.Sprintf(term, len(c.args)))
}

func (c *conditions) bound(operator string, position int64) {
	bound := fmt.Sprint(operator, " ", position)
	c.terms, c.bounds = append(c.terms, "position "+bound), append(c.bounds, bound)
}

func (c *conditions) equal(columns map[string]string) {
	for _, column := range slices.Sorted(maps.Keys(columns)) {
		if value := columns[column]; value != "" {
			c.add(column+" = $%d", stored(column, value))
		}
	}
}

// stored is a filter's value as its column holds it.
func stored(column, value string) string {
	if column == "room" && value == NoRoom {
		return ""
	}
	return store.Text(value)
}

// page reads from a place in an index, so that the last page costs no more than the first.
func page[T any](ctx context.Context, r *Recorder, query string, c *conditions, p Page,
	scan func(*sql.Rows, *T) error, key func(T) (time.Time, string),
) ([]T, string, error) {
	if len(c.terms) > 0 {
		query += " WHERE " + strings.Join(c.terms, " AND ")
	}
	limit := p.size()
	r.catchUp(ctx)
	items, err := store.Rows(ctx, r.db, scan, fmt.Sprintf("%s ORDER BY position DESC, id DESC LIMIT %d", query, limit+1), c.args...)
	if err != nil || len(items) <= limit {
		return items, "", err
	}
	started, id := key(items[limit-1])
	return items[:limit], fmt.Sprintf("%d.%s", started.UnixMicro(), id), nil
}
