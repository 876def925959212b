// Package store opens belay's database, SQLite or Postgres, and keeps its schema current.
// It knows no table: each package writes its own queries, one set for both databases,
// with $1 placeholders, TEXT, BIGINT and BYTEA columns, and times as Unix milliseconds.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrLost is the failure of every write after the database was deleted, replaced, restored or moved.
var ErrLost = errors.New("the database was deleted or replaced while in use: belay is opening it again, so try again in a moment")

var errLocked = errors.New("the database is locked by another program: close that program and try again")

// DB is an open database. Read through its embedded pool, and write through Write.
type DB struct {
	*sql.DB
	// Writer is the pool that writes. On SQLite it is one connection, so that writers queue in Go.
	Writer   *sql.DB
	Postgres bool

	file       *file // nil on Postgres
	generation int64
	lost       chan struct{}
	lose       func()
}

// IsPostgres reports whether source is a Postgres URL.
func IsPostgres(source string) bool {
	return strings.HasPrefix(source, "postgres://") || strings.HasPrefix(source, "postgresql://")
}

// Open opens a Postgres URL or a SQLite file, and migrates it.
// A file whose contents were moved to Postgres leads there.
func Open(ctx context.Context, source string) (*DB, error) {
	open := openSQLite
	if IsPostgres(source) {
		open = openPostgres
	}
	db, err := open(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("open the database: %w", explain(err))
	}
	db.lost = make(chan struct{})
	db.lose = sync.OnceFunc(func() { close(db.lost) })
	var movedTo string
	err = db.QueryRowContext(ctx, `SELECT generation, moved_to FROM store_identity`).Scan(&db.generation, &movedTo)
	if err == nil && movedTo == "" {
		return db, nil
	}
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, fmt.Errorf("open the database: %w", explain(err))
	}
	return Open(ctx, movedTo)
}

func openPostgres(ctx context.Context, source string) (*DB, error) {
	settings, err := pgx.ParseConfig(source)
	if err != nil {
		return nil, err
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = 10 * time.Second
	}
	// A daemon whose machine vanishes keeps its locks until Postgres notices, which by default takes two hours.
	pool := stdlib.OpenDB(*settings, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 3`)
		return err
	}))
	pool.SetMaxOpenConns(12)
	pool.SetMaxIdleConns(12)
	db := &DB{DB: pool, Writer: pool, Postgres: true}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return db, nil
}

// Patience bounds the wait for a write, so that a stuck database gives a refusal and not a hang.
func Patience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, 20*time.Second, errLocked)
}

// Write runs change in one transaction, which is on disk when Write returns nil.
// change must use only tx: on SQLite a nested Write would wait for its own end.
func (db *DB) Write(ctx context.Context, change func(tx *sql.Tx) error) error {
	ctx, cancel := Patience(ctx)
	defer cancel()
	err := db.write(ctx, func(tx *sql.Tx) error {
		if err := change(tx); err != nil {
			return err
		}
		return db.stillOurs(tx.QueryRowContext(ctx, selectGeneration)) // last, as change may have waited for a restore
	})
	if errors.Is(err, ErrLost) {
		db.lose()
	}
	if err != nil && errors.Is(context.Cause(ctx), errLocked) {
		return errLocked
	}
	return err
}

const selectGeneration = `SELECT generation FROM store_identity`

func (db *DB) stillOurs(row *sql.Row) error {
	var generation int64
	if err := row.Scan(&generation); err != nil || generation == db.generation {
		return err
	}
	return ErrLost
}

func (db *DB) write(ctx context.Context, change func(tx *sql.Tx) error) error {
	tx, err := db.Writer.BeginTx(ctx, nil)
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := db.file.countWrite(ctx, tx); err != nil {
		return explain(err)
	}
	if err := change(tx); err != nil {
		return explain(err)
	}
	// SQLite would commit to a deleted file without complaint.
	if err := db.file.check(); err != nil {
		return err
	}
	return explain(tx.Commit())
}

// Snapshot runs read on one unchanging view of the database, without holding up writers.
func (db *DB) Snapshot(ctx context.Context, read func(tx *sql.Tx) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if db.Postgres {
		options.Isolation = sql.LevelRepeatableRead
	}
	tx, err := db.BeginTx(ctx, options)
	if err != nil {
		return explain(err)
	}
	defer tx.Rollback() //nolint:errcheck // it wrote nothing
	return explain(read(tx))
}

// Lost is closed once a write or a Check has met ErrLost. To recover, close the database,
// which saves what a deleted file held, and open it again.
func (db *DB) Lost() <-chan struct{} { return db.lost }

// Check returns why the database cannot be used, or nil.
func (db *DB) Check(ctx context.Context) error {
	err := db.file.check()
	if err == nil {
		err = db.stillOurs(db.QueryRowContext(ctx, selectGeneration))
	}
	if errors.Is(err, ErrLost) {
		db.lose()
	}
	return explain(err)
}

// Alone runs work while no other process does, for changes to the schema that are not belay's own.
func (db *DB) Alone(ctx context.Context, work func() error) error {
	if !db.Postgres {
		return work() // only the daemon asks, and a file has one daemon
	}
	return db.write(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(hashtext('belay schema'))`); err != nil {
			return err
		}
		return work()
	})
}

// Close closes both pools.
func (db *DB) Close() error {
	if db.Postgres {
		return db.DB.Close()
	}
	return db.closeSQLite()
}

// IsDamaged reports whether err says that a SQLite file is no longer a whole database.
func IsDamaged(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code()&0xff == sqlite3.SQLITE_CORRUPT || failure.Code()&0xff == sqlite3.SQLITE_NOTADB)
}

// explain adds the cause and the fix to a failure of the database itself.
func explain(err error) error {
	const full = "the disk that holds the database is full: free some space and try again"
	var advice string
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case sqlite3.SQLITE_FULL:
			advice = full
		case sqlite3.SQLITE_BUSY:
			advice = errLocked.Error()
		case sqlite3.SQLITE_IOERR:
			advice = "the database's disk failed or is full: check it and try again"
		case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
			advice = "the database file is damaged: bring back a backup with `belay restore`"
		case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM:
			advice = "the database file cannot be written: check its owner and permissions, and those of its folder"
		}
	} else if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == "53100" {
		advice = full
	} else if _, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		advice = "Postgres cannot be reached: check that it runs, \"database\" in belay.yaml, and PGPASSWORD or ~/.pgpass"
	}
	if advice == "" || strings.Contains(err.Error(), advice) {
		return err
	}
	return fmt.Errorf("%s (%w)", advice, err)
}
