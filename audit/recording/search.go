package recording

import (
	"context"
	"database/sql"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"belay/internal/store"
)

// ErrSearch says that a search cannot be made as it was typed.
var ErrSearch = fmt.Errorf("search for 1 to %d words or numbers: signs and punctuation are left out", maxSearchWords)

// AnyApprover is the Approver of a filter for all that a person approved.
const AnyApprover = "*"

const (
	maxSearchWords = 20
	// These keep each transaction short, because decisions wait behind it.
	indexBatch    = 2000
	backfillBatch = 200
)

// matching keeps the receipts that have every word of a search. It returns the words.
func (r *Recorder) matching(c *conditions, search string) ([]string, error) {
	if strings.TrimSpace(search) == "" {
		return nil, nil
	}
	words := wordsOf(search)
	if len(words) == 0 || len(words) > maxSearchWords {
		return nil, ErrSearch
	}
	if r.db.Postgres {
		c.add(`string_to_array(words, ' ') @> string_to_array($%d, ' ')`, strings.Join(words, " "))
		return words, nil
	}
	for _, word := range words {
		c.add(`instr(words, $%d) > 0`, " "+word+" ")
	}
	return words, nil
}

// indexedDocument is what SQLite's index holds of a receipt. Each filter is a word in it too, one that
// no text can hold, so that a common word with a rare filter is settled without reading a row.
const indexedDocument = `words || 'run_' || hex(run) || ' room_' || hex(room) || ' person_' || hex(person) ||
	' connection_' || hex(connection) || ' status_' || hex(status) || ' approver_' || hex(approver) ||
	iif(approver <> '', ' any_approver', '') || iif(attention, ' needs_attention', '')`

// throughIndex makes SQLite start from its text index, which finds the positions of one page.
func throughIndex(c *conditions, f ReceiptFilter, words []string) {
	for column, value := range f.columns() {
		if value != "" {
			words = append(words, column+"_"+hex.EncodeToString([]byte(stored(column, value))))
		}
	}
	if f.Approver == AnyApprover {
		words = append(words, "any_approver")
	}
	if f.Attention {
		words = append(words, "needs_attention")
	}
	inTime := strings.Join(append([]string{"1"}, c.bounds...), " AND rowid ")
	// Receipts that share a position share a document, so the conditions are tested on each.
	c.add(fmt.Sprintf(`position IN (SELECT rowid FROM search_receipts WHERE search_receipts MATCH $%%d AND %s AND
		(SELECT count(*) FROM receipts INDEXED BY receipts_by_position WHERE position = search_receipts.rowid AND %s) > 0
		ORDER BY rowid DESC LIMIT %d)`, inTime, strings.Join(c.terms, " AND "), f.size()+1), `"`+strings.Join(words, `" "`)+`"`)
}

// change writes to the receipts, and lets the index follow: one batch at once, and any more soon after.
func (r *Recorder) change(ctx context.Context, write func(*sql.Tx) error) error {
	err := r.db.Write(ctx, func(tx *sql.Tx) error {
		if err := write(tx); err != nil {
			return err
		}
		return r.renewIndex(ctx, tx)
	})
	if err == nil {
		select {
		case r.written <- struct{}{}:
		default:
		}
	}
	return err
}

// renewIndex works off one batch of SQLite's backlog. Postgres keeps its index current by itself.
func (r *Recorder) renewIndex(ctx context.Context, tx *sql.Tx) error {
	if r.db.Postgres {
		return nil
	}
	const batch = `search_backlog WHERE rowid < (SELECT min(rowid) FROM search_backlog) + $1`
	for _, query := range []string{
		`DELETE FROM search_receipts WHERE rowid IN (SELECT position FROM ` + batch + `)`,
		`INSERT INTO search_receipts (rowid, words) SELECT position, group_concat(` + indexedDocument + `, ' ')
			FROM receipts WHERE position IN (SELECT position FROM ` + batch + `) GROUP BY position`,
		`DELETE FROM ` + batch,
	} {
		if _, err := tx.ExecContext(ctx, query, indexBatch); err != nil {
			return err
		}
	}
	return nil
}

// Indexing reports whether a search would still miss receipts, as it may just after an upgrade or a restore.
func (r *Recorder) Indexing(ctx context.Context) (indexing bool, err error) {
	query := `SELECT EXISTS (SELECT 1 FROM receipts WHERE words = '')`
	if !r.db.Postgres {
		query += ` OR EXISTS (SELECT 1 FROM search_backlog)`
	}
	err = r.db.QueryRowContext(ctx, query).Scan(&indexing)
	return indexing, err
}

// keepIndexing catches up whenever a write leaves more to do, and once at the start.
func (r *Recorder) keepIndexing(ctx context.Context) {
	for {
		var again <-chan time.Time
		if err := r.catchUpIndex(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrLost) {
			slog.Warn("cannot index the receipts; trying again in a minute", "error", err)
			again = time.After(time.Minute)
		}
		select {
		case <-r.written:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (r *Recorder) catchUpIndex(ctx context.Context) error {
	for {
		if indexing, err := r.Indexing(ctx); err != nil || !indexing {
			return err
		}
		statements, err := r.backfill(ctx)
		if err == nil {
			err = r.execute(ctx, statements)
		}
		if err != nil {
			return err
		}
	}
}

// backfill gives a summary and words to the oldest receipts that were stored without.
func (r *Recorder) backfill(ctx context.Context) (statements []statement, err error) {
	type old struct{ id, body string }
	found, err := store.Rows(ctx, r.db, func(rows *sql.Rows, o *old) error { return rows.Scan(&o.id, &o.body) },
		`SELECT id, body FROM receipts WHERE words = '' ORDER BY position LIMIT $1`, backfillBatch)
	for _, o := range found {
		var receipt Receipt
		if json.Unmarshal([]byte(o.body), &receipt) == nil {
			if receipt.Summary, err = r.summarize(ctx, receipt); err != nil {
				return nil, err
			}
			o.body = receipt.body()
		}
		words := receipt.words()
		statements = append(statements, statement{
			`UPDATE receipts SET size = $1, approver = $2, words = $3, body = $4 WHERE id = $5 AND words = ''`,
			[]any{storedSize(o.body, words), store.Text(receipt.Approver), words, o.body, o.id},
		})
		statements = append(statements, receipt.namingItsRun()...)
	}
	return statements, err
}

// Approvers lists those who approved something that still has a receipt.
func (r *Recorder) Approvers(ctx context.Context) ([]string, error) {
	return store.Rows(ctx, r.db, func(rows *sql.Rows, name *string) error { return rows.Scan(name) },
		`SELECT DISTINCT approver FROM receipts WHERE approver <> '' ORDER BY approver`)
}
