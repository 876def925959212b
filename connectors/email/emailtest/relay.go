package emailtest

import (
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-smtp"
)

// Recipients that make the relay misbehave.
const (
	Unknown = "unknown@elsewhere.example" // is refused
	Silent  = "silent@elsewhere.example"  // the message is taken, and the connection dropped without an answer
)

// Mail is a message that Dovecot passed on.
type Mail struct {
	From string
	To   []string
	Data string
}

// Relay stands for the rest of the world.
type Relay struct {
	port string

	mu    sync.Mutex
	mails []Mail
}

func startRelay(t testing.TB) *Relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	relay := &Relay{port: strings.TrimPrefix(listener.Addr().String(), "127.0.0.1:")}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) { return &session{relay: relay, conn: conn}, nil }))
	server.Domain = "elsewhere.example"
	go server.Serve(listener) //nolint:errcheck // ends with Close
	t.Cleanup(func() { _ = server.Close() })
	return relay
}

// Sent returns what has been sent.
func (r *Relay) Sent() []Mail {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.mails)
}

type session struct {
	relay *Relay
	conn  *smtp.Conn
	mail  Mail
}

func (s *session) Reset()        { s.mail = Mail{} }
func (s *session) Logout() error { return nil }

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	s.mail.From = from
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if to == Unknown {
		return &smtp.SMTPError{Code: 550, Message: "No such user"}
	}
	s.mail.To = append(s.mail.To, to)
	return nil
}

func (s *session) Data(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	mail := Mail{s.mail.From, s.mail.To, string(data)}
	s.relay.mu.Lock()
	s.relay.mails = append(s.relay.mails, mail)
	s.relay.mu.Unlock()
	if slices.Contains(mail.To, Silent) {
		return s.conn.Conn().Close()
	}
	return nil
}
