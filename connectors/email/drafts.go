package email

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/audit"
	"belay/connectors"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/store"
)

const (
	maxDrafts = 500
	// keepGone is how long a sent message's digest warns of sending it again.
	keepGone = 30 * 24 * time.Hour
)

// The states of a row of email_drafts.
const (
	waiting = "waiting"
	gone    = "gone" // sent or discarded
)

// maybeSent is a draft's note from the moment that sending begins, so a crash leaves it true.
const maybeSent = "Sending began and no answer is known: it may have been sent."

var errSentMeanwhile = errors.New("this message has been sent meanwhile, or is being sent")

// Draft is a message that waits inside belay.
type Draft struct {
	ID      string    `json:"id"`
	Message Message   `json:"message"`
	Note    string    `json:"note,omitempty"` // why it waits
	Tries   int64     `json:"tries"`          // how often it was, or may have been, sent
	Updated time.Time `json:"updated"`

	state string
}

func (m *Mailbox) queryDrafts(ctx context.Context, condition string, value string) ([]Draft, error) {
	return store.Rows(ctx, m.link.DB, func(rows *sql.Rows, d *Draft) error {
		var message []byte
		var updated int64
		if err := rows.Scan(&d.ID, &message, &d.state, &d.Note, &d.Tries, &updated); err != nil {
			return err
		}
		d.Updated = time.UnixMilli(updated)
		return json.Unmarshal(message, &d.Message)
	}, `SELECT id, message, state, note, tries, updated FROM email_drafts WHERE connection = $1 AND `+condition+` ORDER BY updated DESC, id`,
		m.link.Name, store.Text(value))
}

// Drafts returns the drafts that wait, newest first.
func (m *Mailbox) Drafts(ctx context.Context) ([]Draft, error) {
	return m.queryDrafts(ctx, "state = $2", waiting)
}

// draft returns the zero Draft for a message that belay has not seen.
func (m *Mailbox) draft(ctx context.Context, id string) (Draft, error) {
	found, err := m.queryDrafts(ctx, "id = $2", id)
	if len(found) == 0 {
		return Draft{}, err
	}
	return found[0], err
}

func noDraft(id string) error {
	return connectors.Invalid("there is no draft %.40q: it may have been sent or discarded", id)
}

func (m *Mailbox) waitingDraft(ctx context.Context, id string) (Draft, error) {
	draft, err := m.draft(ctx, id)
	switch {
	case err != nil:
		return Draft{}, err
	case draft.state != waiting:
		return Draft{}, noDraft(id)
	case draft.Message.From != m.settings.Address:
		return Draft{}, connectors.Invalid("that draft is from %s, which is no longer this connection's address", draft.Message.From)
	}
	return draft, nil
}

func (m *Mailbox) saveDraft(_ context.Context, args messageArgs) (guard.Action, error) {
	message, err := m.newMessage(args)
	action := connectors.Simple("Keep a draft", func(ctx context.Context) (guard.Outcome, error) {
		return connectors.Result("Kept as "+message.id()+". Nothing was sent.", map[string]string{"id": message.id()}), m.keep(ctx, message, "")
	})
	action.Data, action.View.Fields = message, message.Fields()
	return action, err
}

func (m *Mailbox) listDrafts(_ context.Context, args listArgs) (guard.Action, error) {
	return connectors.Simple("List the drafts", func(ctx context.Context) (guard.Outcome, error) {
		drafts, err := m.Drafts(ctx)
		if err != nil {
			return guard.Outcome{}, err
		}
		skip := args.skip(len(drafts))
		var rows []map[string]string
		for _, d := range drafts[skip:] {
			rows = append(rows, map[string]string{
				"id": d.ID, "to": strings.Join(d.Message.recipients(), ", "), "subject": d.Message.Subject,
				"text": fmt.Sprintf("%.200s", d.Message.Text), "note": d.Note,
			})
		}
		return connectors.Page(rows, skip+1, false)
	}), nil
}

// insert makes sure that the message has a row, and clears out old ones.
func (m *Mailbox) insert(ctx context.Context, tx *sql.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO email_drafts (connection, id, message, state, note, tries, updated)
		VALUES ($1, $2, '{}', $3, '', 0, 0) ON CONFLICT DO NOTHING`, m.link.Name, id, gone)
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM email_drafts WHERE connection = $1 AND state = $2 AND updated < $3 AND id <> $4`,
			m.link.Name, gone, time.Now().Add(-keepGone).UnixMilli(), id)
	}
	return err
}

// keep stores a draft. One that already waits keeps its note, which may say that it could have been sent.
func (m *Mailbox) keep(ctx context.Context, message Message, note string) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	return m.link.DB.Write(ctx, func(tx *sql.Tx) error {
		var others int
		err := tx.QueryRowContext(ctx, `SELECT COUNT(*) FROM email_drafts WHERE connection = $1 AND state = $2 AND id <> $3`,
			m.link.Name, waiting, message.id()).Scan(&others)
		if err == nil && others >= maxDrafts {
			err = fmt.Errorf("%d drafts wait already: a person must send or discard some", others)
		}
		if err == nil {
			err = m.insert(ctx, tx, message.id())
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `UPDATE email_drafts SET message = $1, state = $2, note = $3, updated = $4
				WHERE connection = $5 AND id = $6 AND state <> $2`, string(data), waiting, note, time.Now().UnixMilli(), m.link.Name, message.id())
		}
		return err
	})
}

// claim counts a try before it is made. Of several who saw the same count, one succeeds.
func (m *Mailbox) claim(ctx context.Context, message Message, tries int64, entry *audit.Entry) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	change := func(tx *sql.Tx) error {
		if err := m.insert(ctx, tx, message.id()); err != nil {
			return err
		}
		err := store.ChangeOne(ctx, tx, `UPDATE email_drafts SET message = $1, state = $2, note = $3, updated = $4, tries = tries + 1
			WHERE connection = $5 AND id = $6 AND tries = $7`,
			string(data), waiting, maybeSent, time.Now().UnixMilli(), m.link.Name, message.id(), tries)
		return store.OrElse(err, errSentMeanwhile)
	}
	if entry != nil {
		return m.link.Log.Commit(ctx, change, *entry)
	}
	return m.link.DB.Write(ctx, change)
}

const forget = `UPDATE email_drafts SET message = '{}', note = '', state = '` + gone + `' WHERE connection = $1 AND id = $2`

// conclude notes how a try ended.
func (m *Mailbox) conclude(ctx context.Context, id string, sendErr error) (err error) {
	switch {
	case sendErr == nil:
		_, err = m.link.DB.Change(ctx, forget, m.link.Name, id)
	case !errors.Is(sendErr, errMaybeSent):
		note := store.Text("Not sent: " + m.link.Vault.Redact(sendErr.Error()))
		_, err = m.link.DB.Change(ctx, `UPDATE email_drafts SET note = $1, tries = tries - 1 WHERE connection = $2 AND id = $3`, note, m.link.Name, id)
		return err
	}
	return errors.Join(err, m.withdrawCards(ctx, id, errSentMeanwhile.Error()))
}

// SendDraft sends a draft for a person who saw it with that many tries, so a second press does nothing.
func (m *Mailbox) SendDraft(ctx context.Context, actor, id string, tries int64) (guard.Outcome, error) {
	draft, err := m.waitingDraft(ctx, id)
	if err != nil {
		return guard.Outcome{}, err
	}
	if m.link.Is(policy.SwitchSimulate, "") || m.link.Is(policy.SwitchOff, "send") || m.link.Is(policy.SwitchOff, "send_draft") {
		return guard.Outcome{}, connectors.Invalid("%s is in simulation or has sending switched off, so nothing was sent", m.link.Name)
	}
	entry := audit.Entry{Event: "draft.approved", Actor: actor, Connection: m.link.Name, Account: draft.Message.From, Digest: id, Data: draft.Message}
	// A person who closes the page must not cut the message off half way.
	return m.deliver(context.WithoutCancel(ctx), draft.Message, tries, &entry), nil
}

// withdrawCards ends the cards that would send a message.
func (m *Mailbox) withdrawCards(ctx context.Context, id, why string) error {
	if m.link.WithdrawCards == nil {
		return nil
	}
	return m.link.WithdrawCards(ctx, m.link.Name, why, func(raw json.RawMessage) bool {
		var card sending
		return json.Unmarshal(raw, &card) == nil && card.id() == id
	})
}

// DiscardDraft deletes a draft for a person. Its cards go first, so that a crash leaves none that could send it.
func (m *Mailbox) DiscardDraft(ctx context.Context, actor, id string) error {
	if draft, _ := m.draft(ctx, id); draft.state == waiting {
		if err := m.withdrawCards(ctx, id, actor+" discarded the draft"); err != nil {
			return err
		}
	}
	return m.link.Log.Commit(ctx, func(tx *sql.Tx) error {
		err := store.ChangeOne(ctx, tx, forget+` AND state = $3`, m.link.Name, store.Text(id), waiting)
		return store.OrElse(err, noDraft(id))
	}, audit.Entry{Event: "draft.deleted", Actor: actor, Connection: m.link.Name, Digest: id})
}
