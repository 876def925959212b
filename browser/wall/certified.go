package wall

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"belay/allowlist"
	"belay/internal/egress"
)

// secure starts TLS with a server and verifies it, for a connection whose TLS the browser does not hold.
func (l *link) secure(ctx context.Context, server net.Conn, a allowlist.Address, m allowlist.Match) (net.Conn, error) {
	settings, err := l.wall.dialer.route.TLS(a.Host)
	if err != nil {
		return nil, l.wall.note(a, err)
	}
	settings.NextProtos = []string{"http/1.1"}
	if m.ClientCertificate != "" {
		certificate, err := egress.ReadClientCertificate(m.ClientCertificate)
		if err != nil {
			return nil, l.wall.note(a, fmt.Errorf("client_certificate: %w", err))
		}
		settings.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }
		settings.Renegotiation = tls.RenegotiateFreelyAsClient // IIS and Apache ask for it only then
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	secure := tls.Client(server, settings)
	if err := secure.HandshakeContext(ctx); err != nil {
		return nil, l.wall.note(a, fmt.Errorf("no secure connection to %s: %w", a.Host, err))
	}
	return secure, nil
}

// presentCertificate makes a site's TLS connection in the browser's place, and returns what the browser
// is to take for the server. The headless shell can present no certificate, and this way no browser holds its key.
func (l *link) presentCertificate(ctx context.Context, server net.Conn, a allowlist.Address, m allowlist.Match) (net.Conn, error) {
	site, err := l.secure(ctx, server, a, m)
	if err != nil {
		return nil, err
	}
	outer, inner := net.Pipe()
	context.AfterFunc(ctx, func() { _ = outer.Close() })
	browser := tls.Server(inner, l.wall.identity)
	l.wall.running.Go(func() {
		_, _ = io.Copy(site, browser)
		_, _ = io.Copy(io.Discard, browser) // an early answer may be on its way
	})
	l.wall.running.Go(func() {
		defer browser.Close()
		_, err := io.Copy(browser, site)
		if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" { // TLS 1.3 refuses after the handshake
			_ = l.wall.note(a, fmt.Errorf("%s did not take the client certificate: %w", a.Host, alert.Err))
		}
	})
	return outer, nil
}
