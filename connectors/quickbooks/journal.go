package quickbooks

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"belay/guard"
)

const keepJournals = 180 * 24 * time.Hour

// journal is the stored account of one approved change.
type journal struct {
	ID       string  `json:"id"` // the approval's
	Card     string  `json:"card"`
	Realm    string  `json:"realm"`
	Planned  int     `json:"planned"` // how many steps there are to be
	Steps    []*step `json:"steps"`   // those that may have been sent
	Problem  string  `json:"problem,omitempty"`
	Finished bool    `json:"finished"`
	Told     string  `json:"told,omitempty"` // what Recover last put on the card
}

// inDoubt returns the step that may or may not have taken effect, if there is one.
func (j *journal) inDoubt() *step {
	for _, s := range j.Steps {
		if s.Record == "" && !s.Refused {
			return s
		}
	}
	return nil
}

func (j *journal) state() string {
	if j.inDoubt() != nil {
		return "in doubt"
	}
	return "clear"
}

var pastTense = map[string]string{creating: "Created", uploading: "Uploaded", voiding: "Voided", deleting: "Deleted"}

// outcome says what is known to have happened.
func (j *journal) outcome() guard.Outcome {
	status, value := guard.Done, map[string]string{}
	var sentences []string
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for i, s := range j.Steps {
		noun := nounOf(s.Entity)
		switch {
		case s.Record != "":
			value[[]string{"id", "receipt_id"}[i]] = s.Record
			if say("%s %s %s in QuickBooks.", pastTense[s.Operation], noun, s.Record); s.Mismatch != "" {
				status = guard.Failed
				say("But %s: a person must correct it there.", s.Mismatch)
			}
		case s.Refused:
			status = guard.Failed
			say("Could not %s the %s: %s", s.Operation, noun, sentence(s.Problem))
		default:
			status = guard.Unknown
			say("The request to %s the %s may or may not have gone through: %s belay has not found it in the books. "+
				"Do not call again until a person has looked there%s.", s.Operation, noun, sentence(s.Problem), s.clue())
		}
	}
	if status == guard.Done && len(j.Steps) < j.Planned {
		status = guard.Failed
		say("%s was not sent: %s", []string{"The change", "Its receipt"}[len(j.Steps)], sentence(j.Problem))
	}
	if status != guard.Done && j.Planned > 1 && value["id"] != "" {
		say("Do not record it again; a receipt can be attached by itself.")
	}
	start := map[guard.Status]string{guard.Failed: "Error: ", guard.Unknown: "Unknown: "}[status]
	return guard.Outcome{Status: status, Text: start + strings.Join(sentences, " "), Value: value}
}

func (s *step) clue() string {
	if s.noteField() == "" {
		return ""
	}
	return " for the note " + s.mark()
}

func sentence(text string) string { return strings.TrimSuffix(text, ".") + "." }

// begin stores a journal. Its key is the approval's id, so no approval can begin twice.
func (b *books) begin(ctx context.Context, j *journal, intent string) error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	now := time.Now()
	return b.link.DB.Write(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO quickbooks_writes (id, connection, digest, state, journal, told, updated)
			VALUES ($1, $2, $3, $4, $5, 0, $6)`, j.ID, b.link.Name, intent, j.state(), string(data), now.UnixMilli())
		if err == nil {
			_, err = tx.ExecContext(ctx, `DELETE FROM quickbooks_writes WHERE connection = $1 AND told = 1 AND updated < $2`,
				b.link.Name, now.Add(-keepJournals).UnixMilli())
		}
		return err
	})
}

// save works on after ctx has ended: a daemon that is stopping must still note what it knows.
func (b *books) save(ctx context.Context, j *journal) error {
	data, err := json.Marshal(j)
	if err == nil {
		_, err = b.link.DB.Change(context.WithoutCancel(ctx), `UPDATE quickbooks_writes SET state = $1, journal = $2, updated = $3 WHERE id = $4`,
			j.state(), string(data), time.Now().UnixMilli(), j.ID)
	}
	return err
}

// saveOrLog is for after a request, when failing to save changes nothing: Recover works it out again.
func (b *books) saveOrLog(ctx context.Context, j *journal) {
	if err := b.save(ctx, j); err != nil {
		slog.Warn("store the outcome of a QuickBooks change", "connection", b.link.Name, "card", j.Card, "error", err)
	}
}

// warnOfDoubt warns when the same change was tried before and nobody knows how that ended.
func (b *books) warnOfDoubt(ctx context.Context, p *plan) error {
	var earlier int
	err := b.link.DB.QueryRowContext(ctx, `SELECT COUNT(*) FROM quickbooks_writes WHERE digest = $1 AND state = 'in doubt'`, p.intent()).Scan(&earlier)
	if earlier > 0 {
		p.warn("Possible duplicate: this very change was approved before, and it is not known whether it went through. Look in QuickBooks first.")
	}
	return err
}
