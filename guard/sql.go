package guard

import (
	"context"
	"database/sql"
	"encoding/json"

	"belay/internal/store"
)

// queryJSON reads one column of JSON.
func queryJSON[T any](ctx context.Context, db *store.DB, text string, args ...any) ([]T, error) {
	return store.Rows(ctx, db, func(rows *sql.Rows, item *T) error { return rows.Scan(asJSON{item}) }, text, args...)
}

func scanOne[T any](rows *sql.Rows, item *T) error { return rows.Scan(item) }

// asJSON scans a column of JSON into a value.
type asJSON struct{ into any }

func (j asJSON) Scan(column any) error {
	var text sql.NullString
	if err := text.Scan(column); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), j.into)
}

// toJSON is for the guard's own types, which always marshal.
func toJSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// orProblem turns store.ErrNoRow into what a person is told.
func orProblem(err, kind error, message string) error {
	return store.OrElse(err, Problemf(kind, "%s", message))
}

// exec is for bookkeeping, which has no audit entry.
func (g *Guard) exec(ctx context.Context, text string, args ...any) error {
	_, err := g.db.Change(ctx, text, args...)
	return err
}
