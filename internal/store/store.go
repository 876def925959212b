// Package store opens belay's database, SQLite or Postgres, and keeps its schema current.
// It knows no table: each package writes its own queries, one set for both databases,
// with $1 placeholders, TEXT, BIGINT and BYTEA columns, and times as Unix milliseconds.
package store

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"

	_ "github.com/jackc/pgx/v5/stdlib" // registers "pgx"
	_ "modernc.org/sqlite"             // registers "sqlite"
)

// DB is an open database. Read through its embedded pool, and write through Write.
type DB struct {
	*sql.DB
	// Writer is the pool that writes. On SQLite it is one connection, so that writers queue in Go.
	Writer   *sql.DB
	Postgres bool
}

// Open opens a Postgres URL or a SQLite file, and migrates it.
func Open(ctx context.Context, source string) (*DB, error) {
	open := openSQLite
	if strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://") {
		open = openPostgres
	}
	db, err := open(source)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", err)
	}
	if err := db.migrate(ctx); err != nil {
		_ = db.Close()
		return nil, err
	}
	return db, nil
}

func openPostgres(source string) (*DB, error) {
	pool, err := sql.Open("pgx", source)
	if err != nil {
		return nil, err
	}
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(12)
	return &DB{DB: pool, Writer: pool, Postgres: true}, nil
}

func openSQLite(path string) (*DB, error) {
	// SQLite gives its journal the mode of the main file.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !os.IsExist(err) {
		return nil, err
	}
	name := "file:" + (&url.URL{Path: path}).EscapedPath() + "?_pragma=busy_timeout(5000)&_pragma=foreign_keys(1)"
	writer, err := sql.Open("sqlite", name+"&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	writer.SetMaxOpenConns(1)
	reader, err := sql.Open("sqlite", name+"&_pragma=query_only(1)")
	if err != nil {
		return nil, err
	}
	reader.SetMaxOpenConns(8)
	reader.SetMaxIdleConns(4)
	return &DB{DB: reader, Writer: writer}, nil
}

// Write runs change in one transaction, which is on disk when Write returns nil.
// change must use only tx: on SQLite a nested Write would wait for ever.
func (db *DB) Write(ctx context.Context, change func(tx *sql.Tx) error) error {
	tx, err := db.Writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// Close closes both pools.
func (db *DB) Close() error {
	if db.Writer != db.DB {
		_ = db.DB.Close()
	}
	return db.Writer.Close()
}
