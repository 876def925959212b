package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"os"
	"sync"
)

// SQLite does not notice a file that is copied onto its own, and would mix its log into it.
// So each write counts itself in the file's header, where the count only ever catches up with the log's.

// header watches that count.
type header struct {
	// It stays open until SQLite is done: closing any handle on a file ends the process's locks on it.
	*os.File

	mu      sync.Mutex
	seen    int32
	foreign bool
}

type rowQuerier interface {
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// stored returns the count in the file itself, or -1 if that is no database with a log.
func (h *header) stored() (int32, error) {
	const formatAt, logFormat, countAt = 18, 2, 60
	var start [countAt + 4]byte
	if _, err := h.ReadAt(start[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	} else if start[formatAt] != logFormat {
		return -1, nil
	}
	return int32(binary.BigEndian.Uint32(start[countAt:])), nil //nolint:gosec // SQLite stores it signed
}

// writes returns the count to go on from, or ErrLost if the file has been overwritten. The log may
// have a lower count than a file that has not changed: another program restored through SQLite.
func (h *header) writes(ctx context.Context, q rowQuerier) (count int32, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	stored, err := h.stored()
	if err != nil {
		return 0, err
	}
	err = q.QueryRowContext(ctx, `PRAGMA user_version`).Scan(&count)
	if h.foreign = h.foreign || stored < h.seen || err == nil && stored > max(count, h.seen); h.foreign {
		return 0, ErrLost
	}
	h.seen = stored
	return max(count, stored), err
}

// countWrite starts at random, so that two databases do not pass for each other.
func (f *file) countWrite(ctx context.Context, tx *sql.Tx) error {
	if f == nil {
		return nil
	}
	count, err := f.header.writes(ctx, tx)
	if err == nil {
		_, err = tx.ExecContext(ctx, fmt.Sprint(`PRAGMA user_version = `, cmp.Or(count, rand.Int32N(1<<29))+1)) //nolint:gosec // no secret
	}
	return err
}

// closeOverwritten hides the file while SQLite closes, which then keeps its log to itself.
func (f *file) closeOverwritten(closePools func() error) error {
	aside := f.path + ".overwritten-" + stamp()
	if err := SetAside(f.path, aside); err != nil {
		return errors.Join(err, closePools())
	}
	slog.Warn("another file was copied onto the database and is now in use; only the log of the old one is left", "in", aside+"-wal")
	return errors.Join(closePools(), os.Rename(aside, f.path), os.Remove(aside+"-shm"))
}
