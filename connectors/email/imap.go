package email

import (
	"context"
	"errors"
	"mime"
	"time"

	"github.com/emersion/go-imap/v2"
	"github.com/emersion/go-imap/v2/imapclient"
	"golang.org/x/net/html/charset"

	"belay/credentials"
)

const (
	imapTimeout = 2 * time.Minute
	idleLife    = 2 * time.Minute
)

// session is a signed-in IMAP connection, kept between calls because signing in takes longer than reading.
type session struct {
	client   *imapclient.Client
	identity credentials.Secret
	idle     *time.Timer // closes client
}

func (m *Mailbox) endSession() {
	if m.session != nil {
		m.session.idle.Stop()
		_ = m.session.client.Close()
		m.session = nil
	}
}

// withIMAP gives use the session to itself. use must be safe to repeat: a kept session may turn out
// to have been dropped by the server.
func (m *Mailbox) withIMAP(ctx context.Context, use func(*imapclient.Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, imapTimeout)
	defer cancel()
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	identity, err := m.identity(ctx)
	if err != nil {
		m.endSession()
		return err
	}
	if kept := m.session; kept != nil && kept.idle.Stop() && kept.identity.Reveal() == identity.Reveal() {
		if err := kept.run(ctx, use); err == nil || kept.client.State() != imap.ConnStateLogout {
			return err
		}
	}
	m.endSession()
	client, err := m.dialIMAP(ctx)
	if err != nil {
		return err
	}
	m.session = &session{client: client, identity: identity, idle: time.AfterFunc(imapTimeout+idleLife, func() { _ = client.Close() })}
	return m.session.run(ctx, use)
}

func (s *session) run(ctx context.Context, use func(*imapclient.Client) error) error {
	defer s.idle.Reset(idleLife)
	defer context.AfterFunc(ctx, func() { _ = s.client.Close() })()
	return use(s.client)
}

func (m *Mailbox) dialIMAP(ctx context.Context) (client *imapclient.Client, err error) {
	err = m.withSecret(ctx, func(secret credentials.Secret) (err error) {
		client, err = m.signInToIMAP(ctx, secret)
		return err
	})
	return client, err
}

func (m *Mailbox) signInToIMAP(ctx context.Context, secret credentials.Secret) (*imapclient.Client, error) {
	at := m.settings.imap
	conn, secure, err := m.dial(ctx, at)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*dialTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	options := &imapclient.Options{TLSConfig: secure, WordDecoder: &mime.WordDecoder{CharsetReader: charset.NewReaderLabel}}
	var client *imapclient.Client
	if !at.startTLS {
		client = imapclient.New(conn, options)
	} else if client, err = imapclient.NewStartTLS(conn, options); err != nil {
		return nil, explainConnect(at, err)
	}
	m.link.NoteSecretUse(at.String())
	if m.settings.OAuth == "" {
		err = client.Login(m.settings.Username, secret.Reveal()).Wait()
	} else {
		err = client.Authenticate(m.bearer(secret, func(mechanism string) bool { return client.Caps().Has(imap.AuthCap(mechanism)) }))
	}
	if err == nil {
		return client, nil
	}
	_ = client.Close()
	if refused, ok := errors.AsType[*imap.Error](err); ok && refused.Code != imap.ResponseCodeUnavailable {
		return nil, m.refusedSignIn(at, err)
	}
	return nil, explainConnect(at, err)
}

// fileCopy puts a sent message in the sent folder. It has a connection of its own, since it must not be repeated.
func (m *Mailbox) fileCopy(ctx context.Context, message []byte) error {
	client, err := m.dialIMAP(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	command := client.Append(m.settings.SentFolder, int64(len(message)), &imap.AppendOptions{Flags: []imap.Flag{imap.FlagSeen}})
	_, writeErr := command.Write(message)
	closeErr := command.Close()
	_, err = command.Wait()
	return errors.Join(err, writeErr, closeErr)
}
