package cluster

import (
	"context"
	"crypto/hmac"
	"database/sql"
	"errors"
	"time"

	"belay/internal/ident"
	"belay/internal/store"
)

const (
	replyWait = 30 * time.Second
	replyPoll = 25 * time.Millisecond
)

// ErrGone means that the daemon that a message was for has stopped.
var ErrGone = errors.New("the daemon has stopped")

// Send has another daemon handle a message, and returns its reply, which is never empty.
func (m *Member) Send(ctx context.Context, daemon int64, body string) (string, error) {
	id := ident.New("message")
	if err := m.exec(ctx, `INSERT INTO daemon_errands (id, daemon, body, signature) VALUES ($1, $2, $3, $4)`, id, daemon, body, m.sign(id, body)); err != nil {
		return "", err
	}
	defer m.exec(context.WithoutCancel(ctx), `DELETE FROM daemon_errands WHERE id = $1`, id) //nolint:errcheck // only litter is left
	ctx, cancel := context.WithTimeout(ctx, replyWait)
	defer cancel()
	for poll := time.Tick(replyPoll); ; <-poll {
		replies, err := store.Column[string](ctx, m.db, `SELECT reply FROM daemon_errands WHERE id = $1 AND reply <> ''`, id)
		switch {
		case err != nil:
			return "", err
		case len(replies) > 0:
			return replies[0], nil
		case m.Dead(ctx, daemon):
			return "", ErrGone
		}
	}
}

func (m *Member) sign(id, body string) string { return m.mac("errand "+id, []byte(body)) }

// Message is what another daemon sent to this one.
type Message struct {
	ID, Body string
	Genuine  bool // a daemon with the key signed it
}

// Receive returns the messages for this daemon, each once.
func (m *Member) Receive(ctx context.Context) ([]Message, error) {
	return store.Rows(ctx, m.db, func(rows *sql.Rows, message *Message) error {
		var signature string
		err := rows.Scan(&message.ID, &message.Body, &signature)
		message.Genuine = hmac.Equal([]byte(signature), []byte(m.sign(message.ID, message.Body)))
		return err
	}, `UPDATE daemon_errands SET taken = 1 WHERE daemon = $1 AND taken = 0 RETURNING id, body, signature`, m.ID)
}

// Reply answers a message.
func (m *Member) Reply(ctx context.Context, message Message, reply string) error {
	return m.exec(ctx, `UPDATE daemon_errands SET reply = $1 WHERE id = $2`, reply, message.ID)
}
