package cards

import (
	"context"
	"database/sql"
	"errors"

	"belay/internal/store"
)

// ErrStillNeeded says that a card cannot be erased, since a person has yet to deal with it.
var ErrStillNeeded = errors.New("this run has a card that still waits, or an unknown outcome that nobody has checked: see to that first")

// Erase deletes the pictures, values and notes of a run's cards, and the requests that it sent. What stays is how each ended and
// who answered it, so that nothing that went by a card is done again.
func Erase(ctx context.Context, tx *sql.Tx, run string) error {
	all, err := store.Rows(ctx, tx, scanRecord, selectRecords+`run = $1`, store.Text(run))
	if err != nil {
		return err
	}
	for _, c := range all {
		if c.State.Open() || c.State == StateUnknown && !c.Seen {
			return ErrStillNeeded
		}
		terms := Terms{Receipt: c.Receipt, InPage: c.InPage, Card: Card{
			ID: c.ID, Kind: c.Kind, Choices: []Choice{}, View: View{Title: "A card whose details were deleted"}, Erased: true,
			Run: c.Run, Room: c.Room, Door: c.Door, Person: c.Person, Job: c.Job, Connection: c.Connection, Tool: c.Tool,
			Needs: c.Needs, Background: c.Background, Durable: c.Durable, Deferred: c.Deferred, Created: c.Created, Expires: c.Expires,
		}}
		outcome := Outcome{Status: c.Outcome.Status, Card: c.Outcome.Card, ResolvedBy: c.ResolvedBy, Text: "This card is " + string(c.State) + ". Its details were deleted."}
		err := store.ChangeOne(ctx, tx, `UPDATE cards SET terms = $1, answer = $2, outcome = $3 WHERE id = $4`,
			store.JSON(terms), store.JSON(Answer{By: c.DecidedBy, Choice: c.Choice}), store.JSON(outcome), c.ID)
		if err != nil {
			return err
		}
	}
	if _, err := tx.ExecContext(ctx, `UPDATE sent_requests SET request = '{}', answer = '{}' WHERE run = $1`, store.Text(run)); err != nil {
		return err
	}
	for _, statement := range []string{
		`DELETE FROM card_pictures WHERE card IN (SELECT id FROM cards WHERE run = $1)`,
		// The rows stay, with no values, to warn of a payment that is made twice.
		`UPDATE sent_requests SET request = '{}', answer = '{}' WHERE run = $1 OR card IN (SELECT id FROM cards WHERE run = $1)`,
	} {
		if _, err := tx.ExecContext(ctx, statement, store.Text(run)); err != nil {
			return err
		}
	}
	return nil
}

// Exists reports whether a card is still kept, without loading it.
func Exists(ctx context.Context, db *store.DB, id string) bool {
	return db.QueryRowContext(ctx, `SELECT 1 FROM cards WHERE id = $1`, store.Text(id)).Scan(new(int)) == nil
}
