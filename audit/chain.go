package audit

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"

	"belay/internal/store"
)

// ErrAltered says that the chain's head is not one that this log's key signed.
var ErrAltered = errors.New("the audit log was altered or belongs to another key: bring back a backup with `belay restore`")

// begin signs the head of an empty chain, unless there is one, and checks that the head is ours.
func (l *Log) begin(ctx context.Context) error {
	var signed string
	read := func() error { return l.db.QueryRowContext(ctx, `SELECT signed FROM audit_head`).Scan(&signed) }
	err := read()
	if errors.Is(err, sql.ErrNoRows) {
		empty := head{origin(), origin(), stamp(l.options.Now())}
		if _, err = l.db.Change(ctx, `INSERT INTO audit_head (id, public_key, signed) VALUES (1, $1, $2) ON CONFLICT DO NOTHING`,
			hex.EncodeToString(l.publicKey()), empty.sign(l.signer)); err == nil {
			err = read()
		}
	}
	if err != nil {
		return err
	}
	_, err = l.trust(signed)
	return err
}

// trust refuses a head that this key did not sign. Extending one would sign a forged chain.
func (l *Log) trust(signed string) (head, error) {
	if signed != "" && signed == l.ownSigned {
		return l.ownHead, nil
	}
	h, err := openHead(l.publicKey(), signed)
	if err != nil {
		return head{}, ErrAltered
	}
	return h, nil
}

func (l *Log) lockHead(ctx context.Context, tx *sql.Tx) (head, error) {
	var signed string
	err := tx.QueryRowContext(ctx, `SELECT signed FROM audit_head`+l.db.ForUpdate()).Scan(&signed)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return head{}, err
	}
	return l.trust(signed)
}

// extend adds a line for each body, and signs the new head.
func (l *Log) extend(ctx context.Context, tx *sql.Tx, h head, bodies [][]byte) error {
	var lines, checkpoints [][]any
	for _, body := range bodies {
		var line string
		line, h.end = h.end.line(body)
		lines = append(lines, []any{h.end.seq, line})
		if h.end.seq%checkpointEvery == 0 {
			checkpoints = append(checkpoints, []any{h.end.seq, signCheckpoint(l.signer, h.end)})
		}
	}
	if err := store.Insert(ctx, tx, `INSERT INTO audit_entries (seq, line)`, lines); err != nil {
		return err
	}
	if err := store.Insert(ctx, tx, `INSERT INTO audit_checkpoints (seq, signed)`, checkpoints); err != nil {
		return err
	}
	h.time = stamp(l.options.Now())
	l.ownHead, l.ownSigned = h, h.sign(l.signer)
	_, err := tx.ExecContext(ctx, `UPDATE audit_head SET signed = $1`, l.ownSigned)
	return err
}
