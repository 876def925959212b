package store

import (
	"context"
	"database/sql"
	"encoding/json"
)

// JSON is the text of a JSON column. It is for belay's own types, which always marshal.
func JSON(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

// FromJSON scans a JSON column into a value.
func FromJSON(into any) sql.Scanner { return jsonScanner{into} }

type jsonScanner struct{ into any }

func (j jsonScanner) Scan(column any) error {
	var text sql.NullString
	if err := text.Scan(column); err != nil {
		return err
	}
	return json.Unmarshal([]byte(text.String), j.into)
}

// JSONRows reads one column of JSON.
func JSONRows[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	return Rows(ctx, q, func(rows *sql.Rows, item *T) error { return rows.Scan(FromJSON(item)) }, query, args...)
}

// Column reads one column of plain values.
func Column[T any](ctx context.Context, q Querier, query string, args ...any) ([]T, error) {
	return Rows(ctx, q, func(rows *sql.Rows, item *T) error { return rows.Scan(item) }, query, args...)
}
