package agent

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"belay/connectors"
	"belay/guard"
	"belay/internal/ident"
	"belay/internal/store"
)

const (
	maxNotes     = 500 // in one room
	maxNoteBytes = 20_000
	maxNoteName  = 200
)

type note struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

func (d desk) saveNote(_ context.Context, args struct {
	Text string `json:"text"`
	Name string `json:"name,omitempty" jsonschema:"Replaces the note of that name, if there is one"`
}) (guard.Action, error) {
	if len(args.Text) > maxNoteBytes || len(args.Name) > maxNoteName {
		return guard.Action{}, fmt.Errorf("a note holds at most %d bytes, and its name %d: split it", maxNoteBytes, maxNoteName)
	}
	return connectors.Simple("Save a note", func(ctx context.Context) (guard.Outcome, error) {
		name := store.Text(d.redact(cmp.Or(args.Name, ident.New("note"))))
		saved, err := d.db.Change(ctx, `INSERT INTO notes (room, name, body, saved)
			SELECT $1, $2, $3, $4 WHERE (SELECT count(*) FROM notes WHERE room = $1 AND name <> $2) < $5
			ON CONFLICT (room, name) DO UPDATE SET body = excluded.body, saved = excluded.saved`,
			d.room, name, store.Text(d.redact(args.Text)), time.Now().UnixMilli(), maxNotes)
		if err == nil && saved == 0 {
			err = fmt.Errorf("this room has %d notes: remove one with note_forget", maxNotes)
		}
		return connectors.Result(fmt.Sprintf("Saved the note %q.", name), name), err
	}), nil
}

func (d desk) listNotes(context.Context, struct{}) (guard.Action, error) {
	return connectors.Simple("Read the notes", func(ctx context.Context) (guard.Outcome, error) {
		scan := func(rows *sql.Rows, n *note) error { return rows.Scan(&n.Name, &n.Text) }
		notes, err := store.Rows(ctx, d.db, scan, `SELECT name, body FROM notes WHERE room = $1 ORDER BY saved, name`, d.room)
		var text strings.Builder
		for _, n := range notes {
			fmt.Fprintf(&text, "- %s: %s\n", n.Name, n.Text)
		}
		return connectors.Result(cmp.Or(text.String(), "There are no notes."), notes), err
	}), nil
}

func (d desk) forgetNote(_ context.Context, args struct {
	Name string `json:"name"`
}) (guard.Action, error) {
	return connectors.Simple("Remove a note", func(ctx context.Context) (guard.Outcome, error) {
		removed, err := d.db.Change(ctx, `DELETE FROM notes WHERE room = $1 AND name = $2`, d.room, store.Text(args.Name))
		if err == nil && removed == 0 {
			err = fmt.Errorf("there is no note %q: note_list gives their names", args.Name)
		}
		return guard.Success(fmt.Sprintf("Removed the note %q.", args.Name)), err
	}), nil
}
