package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
)

// SaveAs writes the database, as it is at one instant, to a new SQLite file. Writers go on meanwhile.
func (db *DB) SaveAs(ctx context.Context, path string) error {
	if !db.Postgres {
		return db.file.saveAs(ctx, path)
	}
	saved, err := Open(ctx, path)
	if err != nil {
		return err
	}
	return errors.Join(saved.Replace(ctx, db), saved.Close())
}

// Replace gives the database another's contents in one transaction. One of the two must be SQLite.
// Everyone who has the database open, the caller too, then finds it lost and must open it again.
func (db *DB) Replace(ctx context.Context, with *DB) error {
	tables, err := tablesOf(ctx, db, with)
	if err != nil {
		return err
	}
	return with.Snapshot(ctx, func(from *sql.Tx) error { return db.fill(ctx, from, tables) })
}

// MoveTo copies a SQLite database into an empty Postgres one, and leaves a note that Open follows.
// Nothing can be written in between.
func (db *DB) MoveTo(ctx context.Context, url string, isUsed func(context.Context, *DB) (bool, error)) error {
	switch {
	case db.Postgres:
		return errors.New("this home is on Postgres already")
	case !IsPostgres(url):
		return errors.New("give a URL such as postgres://belay@db.example/belay")
	}
	target, err := Open(ctx, url)
	if err != nil {
		return err
	}
	defer target.Close()
	tables, err := tablesOf(ctx, db, target)
	if err != nil {
		return err
	}
	if used, err := isUsed(ctx, target); err != nil || used {
		return cmp.Or(err, errors.New("that database already holds a belay home: give an empty one"))
	}
	return db.write(ctx, func(tx *sql.Tx) error {
		if err := target.fill(ctx, tx, tables); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE store_identity SET generation = generation + 1, moved_to = $1`, url)
		return err
	})
}

// tablesOf lists belay's tables in the order of their making, which puts a table before those that refer to it.
// River's and the search index are left out: they differ between the two databases, and can be filled again.
func tablesOf(ctx context.Context, a, b *DB) ([]string, error) {
	if a.Postgres {
		a = b
	}
	return Rows(ctx, a, func(rows *sql.Rows, name *string) error { return rows.Scan(name) },
		`SELECT '"' || name || '"' FROM sqlite_schema WHERE type = 'table' AND name NOT IN ('store_identity', 'goose_db_version')
		AND name NOT GLOB 'river_*' AND name NOT GLOB 'search_*' AND name NOT GLOB 'sqlite_*' ORDER BY rowid`)
}

func (db *DB) fill(ctx context.Context, from *sql.Tx, tables []string) error {
	empty := `PRAGMA defer_foreign_keys = ON; DELETE FROM ` + strings.Join(tables, `; DELETE FROM `)
	if db.Postgres {
		empty = `TRUNCATE ` + strings.Join(tables, ", ")
	}
	return db.write(ctx, func(to *sql.Tx) error {
		if _, err := to.ExecContext(ctx, empty); err != nil {
			return err
		}
		for _, table := range tables {
			if err := copyTable(ctx, to, from, table); err != nil {
				return fmt.Errorf("copy %s: %w", table, err)
			}
		}
		_, err := to.ExecContext(ctx, `UPDATE store_identity SET generation = generation + 1`)
		return err
	})
}

func copyTable(ctx context.Context, to, from *sql.Tx, table string) error {
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+table) //nolint:gosec // a name from the schema
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = `"` + column.Name() + `"`
	}
	into := `INSERT INTO ` + table + ` (` + strings.Join(names, ", ") + `)`
	var batch [][]any
	for rows.Next() {
		row, err := scanAny(rows, columns)
		if err != nil {
			return err
		}
		if batch = append(batch, row); len(batch) == insertBatch {
			if err := Insert(ctx, to, into, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
	}
	return errors.Join(rows.Err(), Insert(ctx, to, into, batch))
}

// scanAny gives each value its column's type. SQLite keeps whichever it was handed, and Postgres is strict.
func scanAny(rows *sql.Rows, columns []*sql.ColumnType) ([]any, error) {
	row, places := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		places[i] = &row[i]
	}
	if err := rows.Scan(places...); err != nil {
		return nil, err
	}
	for i, column := range columns {
		switch row[i].(type) {
		case string, []byte:
			content := fmt.Sprintf("%s", row[i])
			if row[i] = Text(content); column.DatabaseTypeName() == "BYTEA" {
				row[i] = []byte(content)
			}
		}
	}
	return row, nil
}
