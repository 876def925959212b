package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"syscall"
	"time"

	"modernc.org/sqlite"
)

// file is a SQLite database's place on disk, as it was when opened.
type file struct {
	path  string
	parts map[string]fs.FileInfo // by suffix: the database, its write-ahead log and that log's index
	// anchor stays open, so that the log is never removed and the data outlives its file's name.
	anchor *sql.Conn
	header header
}

// connector refuses to connect once the file is lost: it would pair another file with this one's log.
type connector struct {
	name string
	file *file
}

func (c connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	if err := c.file.check(); err != nil {
		return nil, err
	}
	return c.Driver().Open(c.name)
}

func openSQLite(ctx context.Context, path string) (*DB, error) {
	unlock, err := lockFile(path + ".lock")
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := createPrivate(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	f := &file{path: path}
	name := "file:" + (&url.URL{Path: path}).EscapedPath() + "?mode=rw&_pragma=busy_timeout(5000)&_pragma=foreign_keys(1)"
	db := &DB{
		DB: sql.OpenDB(connector{name + "&_pragma=query_only(1)", f}),
		// Without a limit, the log would stay as large as the largest transaction.
		Writer: sql.OpenDB(connector{name + "&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=journal_size_limit(16777216)&_txlock=immediate", f}),
		file:   f,
	}
	db.Writer.SetMaxOpenConns(1)
	db.SetMaxOpenConns(9)
	db.SetMaxIdleConns(4)
	if err = db.migrate(ctx); err == nil {
		err = f.hold(ctx, db.DB)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// lockFile makes processes take turns at creating and migrating a database, for which SQLite does not wait.
func lockFile(path string) (unlock func(), err error) {
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
}

// createPrivate makes an empty file. SQLite gives its log the mode of the main file.
func createPrivate(path string) error {
	created, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return created.Close()
}

func (f *file) hold(ctx context.Context, pool *sql.DB) (err error) {
	if f.anchor, err = pool.Conn(ctx); err != nil {
		return err
	}
	if _, err := f.anchor.ExecContext(ctx, `PRAGMA query_only = 0; SELECT count(*) FROM sqlite_schema`); err != nil {
		return err
	}
	parts := map[string]fs.FileInfo{}
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if parts[suffix], err = os.Stat(f.path + suffix); err != nil {
			return err
		}
	}
	if f.header.File, err = os.Open(f.path); err != nil {
		return err
	}
	if f.header.seen, err = f.header.stored(); err == nil {
		f.parts = parts
	}
	return err
}

func (f *file) inPlace(suffix string) bool {
	now, err := os.Stat(f.path + suffix)
	return err == nil && os.SameFile(now, f.parts[suffix])
}

func (f *file) check() error {
	if f == nil {
		return nil
	}
	for suffix := range f.parts {
		if !f.inPlace(suffix) {
			return ErrLost
		}
	}
	return nil
}

func (f *file) saveAs(ctx context.Context, path string) error {
	if err := createPrivate(path); err != nil {
		return err
	}
	_, err := f.anchor.ExecContext(ctx, `VACUUM INTO $1`, path)
	return explain(err)
}

func (db *DB) closeSQLite() error {
	f := db.file
	defer func() { f.parts = nil }()
	closePools := func() error {
		defer f.header.Close()
		if f.anchor != nil {
			_ = f.anchor.Close() // it only returns to its pool
		}
		return errors.Join(db.DB.Close(), db.Writer.Close())
	}
	if f.parts == nil {
		return closePools()
	}
	if !f.inPlace("") {
		rescued := f.path + ".rescued-" + stamp()
		if err := errors.Join(f.saveAs(context.Background(), rescued), closePools()); err != nil {
			return err
		}
		return f.putBack(rescued)
	}
	if _, err := f.header.writes(context.Background(), f.anchor); errors.Is(err, ErrLost) {
		return f.closeOverwritten(closePools)
	}
	return closePools()
}

func stamp() string { return time.Now().UTC().Format("20060102T150405.000") }

// putBack gives a deleted database its name again. One that was replaced stays beside its successor.
func (f *file) putBack(rescued string) error {
	// SQLite would apply the old file's log to whichever file now has the name.
	for _, suffix := range []string{"-wal", "-shm"} {
		if f.inPlace(suffix) {
			if err := os.Remove(f.path + suffix); err != nil {
				return err
			}
		}
	}
	switch err := os.Link(rescued, f.path); {
	case errors.Is(err, fs.ErrExist):
		slog.Warn("the database file was replaced; what it held before is kept", "in", rescued)
		return nil
	case err != nil:
		return fmt.Errorf("the deleted database is saved as %s: %w", rescued, err)
	}
	slog.Warn("the database file was deleted and has been written again", "file", f.path)
	return os.Remove(rescued)
}

// SetAside renames a SQLite database with its log, which must never meet another database.
func SetAside(path, to string) error {
	for _, suffix := range []string{"-wal", "-shm", ""} {
		if err := os.Rename(path+suffix, to+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
