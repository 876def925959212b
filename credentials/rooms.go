package credentials

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"belay/internal/store"
)

// Kept is what a room's browser left for its next run. The vault does not look inside State.
type Kept struct {
	Room  string
	State json.RawMessage // nil if nothing is kept

	clears int64
}

// keptRoom is the ciphertext's content. It names its room, so that it opens for no other.
type keptRoom struct {
	Room  string          `json:"room"`
	State json.RawMessage `json:"state"`
}

// KeptRoom is a room that has something kept.
type KeptRoom struct {
	Room  string    `json:"room"`
	Saved time.Time `json:"saved"`
}

// Kept returns what a room has kept. The empty name stands for runs without a room.
func (v *Vault) Kept(ctx context.Context, room string) (Kept, error) {
	kept := Kept{Room: room}
	var sealed []byte
	var keyID string
	err := v.db.QueryRowContext(ctx, `SELECT r.sealed, r.clears, v.key_id FROM kept_rooms r, vault v WHERE r.room = $1`,
		room).Scan(&sealed, &kept.clears, &keyID)
	if errors.Is(err, sql.ErrNoRows) || err == nil && sealed == nil {
		return kept, nil
	}
	if err != nil {
		return kept, err
	}
	now, err := v.load(ctx)
	if err != nil {
		return kept, err
	}
	if now.key.id != keyID {
		return v.Kept(ctx, room) // rotated between the two reads
	}
	kept.State, err = openRoom(now.key, room, sealed)
	return kept, err
}

// Keep changes what a room keeps: merge gets the latest state and returns the next. It does
// nothing if a person cleared the room after since was read.
func (v *Vault) Keep(ctx context.Context, since Kept, merge func(latest json.RawMessage) (json.RawMessage, error)) error {
	return v.db.Write(ctx, func(tx *sql.Tx) error {
		now, err := v.lock(ctx, tx)
		if err != nil {
			return err
		}
		var sealed []byte
		var clears int64
		err = tx.QueryRowContext(ctx, `INSERT INTO kept_rooms (room, saved, clears) VALUES ($1, 0, 0)
			ON CONFLICT (room) DO UPDATE SET room = $1 RETURNING sealed, clears`, since.Room).Scan(&sealed, &clears)
		if err != nil || clears != since.clears {
			return err
		}
		state, err := openRoom(now.key, since.Room, sealed)
		if err != nil {
			return err
		}
		if state, err = merge(state); err != nil {
			return err
		}
		if sealed, err = now.key.seal(keptRoom{Room: since.Room, State: state}); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE kept_rooms SET sealed = $1, saved = $2 WHERE room = $3`, sealed, time.Now().UnixMilli(), since.Room)
		return err
	})
}

// KeptRooms lists the rooms that have something kept, by name.
func (v *Vault) KeptRooms(ctx context.Context) ([]KeptRoom, error) {
	return store.Rows(ctx, v.db, func(rows *sql.Rows, room *KeptRoom) error {
		var saved int64
		err := rows.Scan(&room.Room, &saved)
		room.Saved = time.UnixMilli(saved)
		return err
	}, `SELECT room, saved FROM kept_rooms WHERE sealed IS NOT NULL ORDER BY room`)
}

// ClearRoom forgets a room's cookies and storage, and whatever its open runs would still save.
func (v *Vault) ClearRoom(ctx context.Context, commit Commit, room string) error {
	return v.update(ctx, commit, func(tx *sql.Tx, _ *version) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO kept_rooms (room, saved, clears) VALUES ($1, 0, 1)
			ON CONFLICT (room) DO UPDATE SET sealed = NULL, clears = kept_rooms.clears + 1`, room)
		return err
	})
}

func openRoom(k key, room string, sealed []byte) (json.RawMessage, error) {
	if sealed == nil {
		return nil, nil
	}
	var kept keptRoom
	if k.open(sealed, &kept) != nil || kept.Room != room {
		return nil, errors.New("the cookies kept for room \"" + room + "\" are damaged: clear them in the inbox, under Sign-ins")
	}
	return kept.State, nil
}

// resealRooms goes a room at a time, since each may hold megabytes.
func resealRooms(ctx context.Context, tx *sql.Tx, old, next key) error {
	for done := 0; ; done++ {
		var room string
		var sealed []byte
		err := tx.QueryRowContext(ctx, `SELECT room, sealed FROM kept_rooms WHERE sealed IS NOT NULL ORDER BY room LIMIT 1 OFFSET $1`,
			done).Scan(&room, &sealed)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		state, err := openRoom(old, room, sealed)
		if err != nil {
			return err
		}
		if sealed, err = next.seal(keptRoom{Room: room, State: state}); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE kept_rooms SET sealed = $1 WHERE room = $2`, sealed, room); err != nil {
			return err
		}
	}
}
