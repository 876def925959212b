package audit

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"belay/audit/internal/background"
)

// pruneBatch keeps each transaction short, because decisions wait behind it.
const pruneBatch = 5000

// prune removes the entries past their age. The head then vouches for the new start,
// and an entry says what went.
func (l *Log) prune(ctx context.Context) error {
	age := l.options.Settings().AuditAge
	if age == 0 {
		return nil
	}
	cutoff := l.options.Now().Add(-age)
	for removed := int64(pruneBatch); removed == pruneBatch; {
		err := l.notes.Drain(ctx, func(ctx context.Context, notes []pending, lost background.Loss) error {
			return l.db.Write(ctx, func(tx *sql.Tx) (err error) {
				removed, err = l.pruneBatch(ctx, tx, cutoff, l.withGap(notes, lost))
				return err
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *Log) pruneBatch(ctx context.Context, tx *sql.Tx, cutoff time.Time, entries []pending) (int64, error) {
	h, err := l.lockHead(ctx, tx)
	if err != nil {
		return 0, err
	}
	start, err := lastBefore(ctx, tx, h.start, cutoff)
	removed := start.seq - h.start.seq
	if err != nil || removed == 0 && len(entries) == 0 {
		return 0, err
	}
	if removed > 0 {
		entries = append(entries, l.capture(Entry{Event: "audit.pruned", Reason: fmt.Sprintf(
			"entries %d to %d were from before %s", h.start.seq+1, start.seq, stamp(cutoff))}))
	}
	for _, table := range []string{"audit_entries", "audit_checkpoints"} {
		if _, err := tx.ExecContext(ctx, `DELETE FROM `+table+` WHERE seq <= $1`, start.seq); err != nil { //nolint:gosec // fixed names
			return 0, err
		}
	}
	h.start = start
	return removed, l.extend(ctx, tx, h, l.encode(entries))
}

// lastBefore finds the place of the last entry, in the next batch after start, that is older than cutoff.
// It checks the entries on its way, so that removing them cannot hide a change to them.
func lastBefore(ctx context.Context, tx *sql.Tx, start link, cutoff time.Time) (link, error) {
	rows, err := tx.QueryContext(ctx, `SELECT line FROM audit_entries WHERE seq > $1 ORDER BY seq LIMIT $2`, start.seq, pruneBatch)
	if err != nil {
		return link{}, err
	}
	defer rows.Close()
	for rows.Next() {
		var line []byte
		var entry struct{ Time time.Time }
		if err := rows.Scan(&line); err != nil {
			return link{}, err
		}
		next, err := start.follow(line)
		if err != nil {
			return link{}, fmt.Errorf("entry %d is bad: %w", start.seq+1, err)
		}
		if err := json.Unmarshal(line, &entry); err != nil {
			return link{}, err
		}
		if !entry.Time.Before(cutoff) {
			break
		}
		start = next
	}
	return start, rows.Err()
}
