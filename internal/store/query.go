package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Querier is a *DB or a *sql.Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Rows runs a query and scans each row into a new T.
func Rows[T any](ctx context.Context, q Querier, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, explain(err)
	}
	defer rows.Close()
	items := []T{}
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, explain(rows.Err())
}

// Change runs one statement as a Write, and returns the number of rows that it changed.
func (db *DB) Change(ctx context.Context, query string, args ...any) (changed int64, err error) {
	err = db.Write(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, query, args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// ErrNoRow says that the condition of a ChangeOne did not hold.
var ErrNoRow = errors.New("no row matched")

// ChangeOne runs a conditional statement, which must change a row.
func ChangeOne(ctx context.Context, tx *sql.Tx, query string, args ...any) error {
	result, err := tx.ExecContext(ctx, query, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return ErrNoRow
}

// OrElse gives instead in place of ErrNoRow.
func OrElse(err, instead error) error {
	if errors.Is(err, ErrNoRow) {
		return instead
	}
	return err
}

const insertBatch = 50

// Insert adds rows, many to a statement. into reads "INSERT INTO table (columns)".
func Insert(ctx context.Context, tx *sql.Tx, into string, rows [][]any) error {
	for chunk := range slices.Chunk(rows, insertBatch) {
		var args []any
		tuples := make([]string, len(chunk))
		for i, row := range chunk {
			marks := make([]string, len(row))
			for j := range row {
				marks[j] = fmt.Sprintf("$%d", len(args)+j+1)
			}
			tuples[i], args = "("+strings.Join(marks, ",")+")", append(args, row...)
		}
		if _, err := tx.ExecContext(ctx, into+" VALUES "+strings.Join(tuples, ","), args...); err != nil { //nolint:gosec // only placeholders are joined
			return err
		}
	}
	return nil
}

// ForUpdate ends a SELECT, in a Write, whose rows no other writer may change until the commit.
// SQLite has one writer at a time, and no such clause.
func (db *DB) ForUpdate() string {
	if db.Postgres {
		return " FOR UPDATE"
	}
	return ""
}

// Text makes a string from outside fit a TEXT column: Postgres refuses NUL and invalid UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

// Time reads a column of Unix milliseconds, in which 0 stands for no time.
func Time(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds)
}
