package email

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"belay/credentials"
)

// sendTimeout is what RFC 5321 gives a server to accept a message.
const sendTimeout = 10 * time.Minute

// errMaybeSent marks a message that was handed over with no answer.
var errMaybeSent = errors.New("the server took the whole message and did not answer, so it may or may not have been sent")

// dialSMTP signs in. The connection ends with ctx or hangUp.
func (m *Mailbox) dialSMTP(ctx context.Context) (client *smtp.Client, hangUp func(), err error) {
	err = m.withSecret(ctx, func(secret credentials.Secret) (err error) {
		client, hangUp, err = m.signInToSMTP(ctx, secret)
		return err
	})
	return client, hangUp, err
}

func (m *Mailbox) signInToSMTP(ctx context.Context, secret credentials.Secret) (client *smtp.Client, hangUp func(), err error) {
	at := m.settings.smtp
	conn, secure, err := m.dial(ctx, at)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer time.AfterFunc(2*dialTimeout, cancel).Stop()
	if at.startTLS {
		client, err = smtp.NewClientStartTLS(conn, secure)
	} else {
		client = smtp.NewClient(conn)
	}
	if err == nil {
		err = client.Noop() // finishes the handshake, whose failure Auth would hide
	}
	if err = explainConnect(at, err); err == nil {
		err = m.authenticate(client, secret)
	}
	if err != nil {
		cancel()
		return nil, nil, err
	}
	return client, cancel, nil
}

func (m *Mailbox) authenticate(client *smtp.Client, secret credentials.Secret) error {
	mechanism := sasl.NewPlainClient("", m.settings.Username, secret.Reveal())
	if m.settings.OAuth != "" {
		mechanism = m.bearer(secret, client.SupportsAuth)
	} else if !client.SupportsAuth(sasl.Plain) && client.SupportsAuth(sasl.Login) { // Microsoft's servers
		mechanism = sasl.NewLoginClient(m.settings.Username, secret.Reveal())
	}
	m.link.NoteSecretUse(m.settings.smtp.String())
	err := client.Auth(mechanism)
	if refused, ok := errors.AsType[*smtp.SMTPError](err); ok && !refused.Temporary() {
		return m.refusedSignIn(m.settings.smtp, err)
	}
	return explainConnect(m.settings.smtp, err)
}

// transmit sends a message to all of its recipients or to none, and returns it as it was sent.
// Unless its error is errMaybeSent, nothing was sent.
func (m *Mailbox) transmit(ctx context.Context, message Message) ([]byte, error) {
	content, err := m.compose(message)
	if err != nil {
		return nil, err
	}
	client, hangUp, err := m.dialSMTP(ctx)
	if err != nil {
		return nil, err
	}
	defer hangUp()
	if err := client.Mail(message.From, &smtp.MailOptions{Size: int64(len(content))}); err != nil {
		return nil, err
	}
	for _, recipient := range message.recipients() {
		if err := client.Rcpt(recipient, nil); err != nil {
			return nil, fmt.Errorf("the server did not take %s: %w", recipient, err)
		}
	}
	data, err := client.Data()
	if err == nil {
		_, err = data.Write(content)
	}
	if err != nil {
		return nil, err
	}
	err = data.Close()
	if refused, ok := errors.AsType[*smtp.SMTPError](err); err != nil && (!ok || refused.Code == closingDown) {
		return nil, fmt.Errorf("%w (%w)", errMaybeSent, err)
	}
	client.CommandTimeout = time.Second
	_ = client.Quit()
	return content, err
}

// closingDown is the reply of a server, or of a relay in front of one, that loses its connection.
// It says nothing of the message.
const closingDown = 421
