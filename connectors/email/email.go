// Package email connects one mailbox: it reads over IMAP, keeps drafts inside belay, and sends over
// SMTP. It never talks to a server without verified TLS, never changes a message or its flags, and
// never sends a message again by itself.
package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"belay/connectors"
	"belay/guard"
	"belay/internal/config"
)

const (
	password    = "password"
	dialTimeout = 15 * time.Second
)

// Type is "type: email".
var Type = connectors.Type{Name: "email", Title: "Email", Settings: settings{}, Parse: func(c config.Connection) (connectors.Setup, error) {
	var s settings
	if err := config.Decode(&c.Settings, &s); err != nil {
		return connectors.Setup{}, err
	}
	secrets, oauth := s.access()
	return connectors.Setup{
		Tools: s.tools().List(), Secrets: secrets, OAuth: oauth,
		Open: func(link connectors.Link) (connectors.Connector, error) {
			return &Mailbox{link: link, settings: s, turn: make(chan struct{}, 1)}, nil
		},
	}, nil
}}

type settings struct {
	Address    string   `yaml:"address" config:"required" doc:"The address that mail is sent from."`
	Name       string   `yaml:"name" doc:"The sender's name."`
	Username   string   `yaml:"username" doc:"The name to sign in with. Left out, it is the address."`
	Owner      []string `yaml:"owner" doc:"The addresses that unattended work may mail. Left out, it is the address."`
	IMAP       string   `yaml:"imap" doc:"The server to read from, as host or host:port. Left out, the connection only sends."`
	SMTP       string   `yaml:"smtp" doc:"The server to send through, as host or host:port. Left out, the connection only reads."`
	SentFolder string   `yaml:"sent_folder" doc:"Where to put a copy of sent mail, if the provider keeps none."`
	CAFile     string   `yaml:"ca_file" config:"path" doc:"The PEM certificate of the servers' private authority."`

	OAuth       string   `yaml:"oauth" enum:"microsoft,google,other" doc:"Connect by consent, not by password. The first two know their servers."`
	ClientID    string   `yaml:"client_id" doc:"Your OAuth app's id."`
	Tenant      string   `yaml:"tenant" doc:"Your Microsoft directory's id, or consumers. Left out, it is the address's domain."`
	Scopes      []string `yaml:"scopes" doc:"What to ask consent for, in place of the provider's scopes."`
	RedirectURL string   `yaml:"redirect_url" doc:"Where the service sends you after consent. Left out, it is the inbox."`
	ConsentURL  string   `yaml:"consent_url" doc:"The provider's consent page. Another provider needs it."`
	TokenURL    string   `yaml:"token_url" doc:"The provider's token endpoint. Another provider needs it."`
	RevokeURL   string   `yaml:"revoke_url" doc:"Where the provider ends a consent."`

	imap, smtp server
}

// Validate checks the settings and fills in those left out.
func (s *settings) Validate() error {
	from, err := parseAddresses("address", s.Address)
	if err != nil || len(from) != 1 {
		return errors.New(`"address" must be one email address`)
	}
	s.Address, s.Username = from[0], cmp.Or(s.Username, from[0])
	if s.Owner, err = parseAddresses("owner", cmp.Or(strings.Join(s.Owner, ","), s.Address)); err != nil {
		return err
	}
	if err := s.validateOAuth(); err != nil {
		return err
	}
	switch {
	case s.IMAP == "" && s.SMTP == "":
		return errors.New(`an email connection needs "imap" to read, "smtp" to send, or both`)
	case s.IMAP == "" && s.SentFolder != "":
		return errors.New(`"sent_folder" needs "imap"`)
	}
	if s.imap, err = parseServer("imap", s.IMAP, "993", "143"); err != nil {
		return err
	}
	s.smtp, err = parseServer("smtp", s.SMTP, "465", "587", "25")
	return err
}

func (s *settings) tools() connectors.Toolset[*Mailbox] {
	var tools connectors.Toolset[*Mailbox]
	if s.IMAP != "" {
		tools = append(tools, readingTools...)
	}
	if s.SMTP != "" {
		tools = append(tools, sendingTools...)
	}
	return tools
}

// server is where to reach a service, and whether TLS starts at once or by STARTTLS.
type server struct {
	host, port string
	startTLS   bool
}

func (s server) String() string { return net.JoinHostPort(s.host, s.port) }

// parseServer reads "host", "host:port", or either after "imaps://" or, for STARTTLS, "imap://".
func parseServer(protocol, text, tlsPort string, startTLSPorts ...string) (server, error) {
	if text == "" {
		return server{}, nil
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = protocol+"s", text
	}
	address, err := url.Parse("//" + strings.TrimSuffix(rest, "/"))
	if err != nil || address.Hostname() == "" || address.String() != "//"+address.Host || scheme != protocol && scheme != protocol+"s" {
		return server{}, fmt.Errorf("%q must be a host with an optional port, such as %[1]s.example.com:%s", protocol, tlsPort)
	}
	s := server{host: address.Hostname(), port: address.Port()}
	if s.startTLS = scheme == protocol || !hasScheme && slices.Contains(startTLSPorts, s.port); s.startTLS {
		s.port = cmp.Or(s.port, startTLSPorts[0])
	}
	s.port = cmp.Or(s.port, tlsPort)
	return s, nil
}

// Mailbox is an open email connection.
type Mailbox struct {
	link     connectors.Link
	settings settings

	turn    chan struct{} // held while session is in use
	session *session
}

// Tools lists what the mailbox's servers allow.
func (m *Mailbox) Tools(context.Context) ([]guard.Tool, error) { return m.settings.tools().List(), nil }

// Describe builds the action for a call. It contacts no server.
func (m *Mailbox) Describe(ctx context.Context, tool string, args json.RawMessage) (guard.Action, error) {
	action, err := m.settings.tools().Describe(ctx, m, tool, args)
	action.Account, action.View.Where = m.settings.Address, m.settings.Address
	return action, err
}

// Check signs in to each server.
func (m *Mailbox) Check(ctx context.Context) error {
	if m.settings.IMAP != "" {
		client, err := m.dialIMAP(ctx) // a kept session would outlive a changed password
		if err != nil {
			return err
		}
		defer client.Close()
		defer context.AfterFunc(ctx, func() { _ = client.Close() })()
		if _, err := client.List("", "INBOX", nil).Collect(); err != nil {
			return explainConnect(m.settings.imap, err)
		}
	}
	if m.settings.SMTP == "" {
		return nil
	}
	client, hangUp, err := m.dialSMTP(ctx)
	if err != nil {
		return err
	}
	defer hangUp()
	return client.Quit()
}

// Close ends the IMAP session.
func (m *Mailbox) Close() error {
	m.turn <- struct{}{}
	defer func() { <-m.turn }()
	m.endSession()
	return nil
}

// dial connects to a server, and starts TLS unless the protocol must ask for it.
func (m *Mailbox) dial(ctx context.Context, to server) (net.Conn, *tls.Config, error) {
	secure, err := m.link.Route.TLS(to.host)
	if err != nil {
		return nil, nil, err
	}
	if m.settings.CAFile != "" {
		certificates, err := os.ReadFile(m.settings.CAFile)
		if err != nil {
			return nil, nil, fmt.Errorf("read ca_file: %w", err)
		}
		if secure.RootCAs = x509.NewCertPool(); !secure.RootCAs.AppendCertsFromPEM(certificates) {
			return nil, nil, fmt.Errorf("ca_file %s holds no PEM certificate", m.settings.CAFile)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	conn, err := m.link.Route.Dial(ctx, to.String())
	if err != nil || to.startTLS {
		return conn, secure, explainConnect(to, err)
	}
	secured := tls.Client(conn, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, nil, explainConnect(to, err)
	}
	return secured, secure, nil
}

func explainConnect(to server, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s: %w. If it has a private authority, name that authority's certificate in ca_file", to, err)
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Errorf("%s does not start with TLS: for STARTTLS, put imap:// or smtp:// before it", to)
	}
	if err != nil {
		return fmt.Errorf("connect to %s: %w", to, err)
	}
	return nil
}

func (m *Mailbox) refusedSignIn(at server, err error) error {
	return m.link.NotConnected(fmt.Sprintf("%s refused the sign-in of %s (%v)", at, m.settings.Username, err))
}
