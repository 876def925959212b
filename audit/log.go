// Package audit keeps the record of decisions: a hash chain with signed checkpoints, which can be
// exported and checked anywhere. It never stores a secret, and no values unless the owner turns them on.
package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"belay/audit/internal/background"
	"belay/internal/config"
	"belay/internal/store"
)

// maxWaiting is how many bytes of notes wait for a failing database before a gap begins.
const maxWaiting = 16 << 20

const gapEvent = "audit.gap"

// Options are a log's surroundings. All but Redact may be left out.
type Options struct {
	Now      func() time.Time
	Redact   func(string) string
	Settings func() config.Records
}

// Log is the writing end of the chain. Any number of them may share a database.
type Log struct {
	db        *store.DB
	options   Options
	signer    ed25519.PrivateKey
	digestKey []byte
	notes     *background.Queue[pending]
	stopSweep func()
	daemon    int64 // 0 unless enlisted

	// The head that this log wrote last, whose signature needs no check. Only for the one who drains notes.
	ownSigned string
	ownHead   head
}

// Open returns the log in db, and begins its chain if there is none. key is 32 secret, stable bytes.
func Open(ctx context.Context, db *store.DB, key []byte, options Options) (*Log, error) {
	if len(key) != ed25519.SeedSize {
		return nil, errors.New("the audit key must have 32 bytes")
	}
	if options.Redact == nil {
		return nil, errors.New("the audit log needs a redactor, or it would store secrets")
	}
	digestKey, err := hkdf.Expand(sha256.New, key, "belay audit digests", sha256.Size)
	if err != nil {
		return nil, err
	}
	l := &Log{db: db, options: options.orDefaults(), signer: ed25519.NewKeyFromSeed(key), digestKey: digestKey}
	if err := l.begin(ctx); err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	l.notes = background.NewQueue("audit log", maxWaiting, func(ctx context.Context, notes []pending, lost background.Loss) error {
		return l.write(ctx, nil, l.withGap(notes, lost))
	})
	l.stopSweep = background.Sweep("audit log", l.options.Now, l.prune)
	return l, nil
}

func (o Options) orDefaults() Options {
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Settings == nil {
		o.Settings = func() config.Records { return config.Records{} }
	}
	return o
}

// Commit stores change and its entries in one transaction, which is on disk when Commit returns nil.
// change may be nil. It must use only tx, and its error is returned as it is.
func (l *Log) Commit(ctx context.Context, change func(tx *sql.Tx) error, entries ...Entry) error {
	ctx, cancel := store.Patience(ctx)
	defer cancel()
	// Earlier notes go first, so that the chain has the order in which things happened.
	return l.notes.Drain(ctx, func(ctx context.Context, notes []pending, lost background.Loss) error {
		all := l.withGap(notes, lost)
		for _, entry := range entries {
			all = append(all, l.capture(entry))
		}
		return l.write(ctx, change, all)
	})
}

// Note stores the entry of a read soon, without waiting for the disk.
// If the database fails for so long that it is lost, the log records a gap.
func (l *Log) Note(entry Entry) {
	note := l.capture(entry)
	l.notes.Add(note, note.size(), note.at)
}

// Fingerprint names the key that signs this log.
func (l *Log) Fingerprint() string { return fingerprint(l.publicKey()) }

// Close writes the notes that still wait.
func (l *Log) Close() error {
	l.stopSweep()
	err := l.notes.Close()
	if err == nil && l.daemon != 0 {
		_, err = l.db.Change(context.Background(), `DELETE FROM audit_daemons WHERE daemon = $1`, l.daemon)
	}
	return err
}

func (l *Log) publicKey() ed25519.PublicKey { return ed25519.PublicKey(l.signer[ed25519.SeedSize:]) }

// withGap returns a slice that may be appended to.
func (l *Log) withGap(notes []pending, lost background.Loss) []pending {
	notes = notes[:len(notes):len(notes)]
	if lost.Items == 0 {
		return notes
	}
	return append(notes, l.capture(Entry{Event: gapEvent, Reason: fmt.Sprintf(
		"%d entries of reads, from %s to %s, could not be written", lost.Items, stamp(lost.First), stamp(lost.Last))}))
}

func (l *Log) write(ctx context.Context, change func(tx *sql.Tx) error, entries []pending) error {
	bodies := l.encode(entries)
	return l.db.Write(ctx, func(tx *sql.Tx) error {
		if change != nil {
			if err := change(tx); err != nil {
				return err
			}
		}
		// The head is every transaction's last lock, so no two can wait for each other.
		current, err := l.lockHead(ctx, tx)
		if err != nil {
			return err
		}
		return l.extend(ctx, tx, current, bodies)
	})
}
