// Package storetest gives tests an empty, migrated database.
package storetest

import (
	"path/filepath"
	"testing"

	"belay/internal/store"
)

// Open returns a SQLite database that is closed when the test ends.
func Open(t testing.TB) *store.DB {
	t.Helper()
	return OpenSource(t, sqlitePath(t))
}

// OpenSource opens a SQLite file or a Postgres URL until the test ends.
func OpenSource(t testing.TB, source string) *store.DB {
	t.Helper()
	db, err := store.Open(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// Each runs test on an empty database of each kind.
func Each(t *testing.T, test func(t *testing.T, db *store.DB)) {
	t.Helper()
	EachSource(t, func(t *testing.T, source string) { test(t, OpenSource(t, source)) })
}

// EachSource is Each for a test that opens the database itself, as several daemons would.
func EachSource(t *testing.T, test func(t *testing.T, source string)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, sqlitePath(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, PostgresURL(t)) })
}

func sqlitePath(t testing.TB) string { return filepath.Join(t.TempDir(), "belay.db") }
