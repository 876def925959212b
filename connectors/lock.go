package connectors

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const lockRetry = 20 * time.Millisecond

// Lock waits for the connection's lock of that purpose. It holds against every process on the same
// database, and ends with its holder, so a crash leaves nothing to expire.
func (l Link) Lock(ctx context.Context, purpose string) (unlock func(), err error) {
	try := l.tryFileLock
	if l.DB.Postgres {
		try = l.tryPostgresLock
	}
	for {
		unlock, err := try(ctx, l.Name+"."+purpose)
		if unlock != nil || err != nil {
			return unlock, err
		}
		select {
		case <-ctx.Done():
			return nil, fmt.Errorf("%s is busy with another change: %w", l.Name, ctx.Err())
		case <-time.After(lockRetry):
		}
	}
}

func (l Link) tryFileLock(_ context.Context, name string) (func(), error) {
	dir := filepath.Join(string(l.Home), "locks")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	release := func() { _ = file.Close() }
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return release, nil
	}
	release()
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, nil
	}
	return nil, err
}

func (l Link) tryPostgresLock(ctx context.Context, name string) (func(), error) {
	conn, err := l.DB.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// Ending the session frees its lock whatever state it is in.
	release := func() { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
	var got bool
	if err := conn.QueryRowContext(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, name).Scan(&got); err != nil {
		release()
		return nil, err
	}
	if !got {
		return nil, conn.Close()
	}
	return release, nil
}
