package email

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/emersion/go-sasl"

	"belay/connectors"
	"belay/credentials"
)

// provider is what belay knows of a mail service that takes OAuth.
type provider struct {
	name, imap, smtp                string
	consentURL, tokenURL, revokeURL string
	scopes                          []string
	params                          url.Values
	needsSecret                     bool
}

func (s *settings) provider() provider {
	switch s.OAuth {
	case "microsoft":
		domain := s.Address[strings.LastIndex(s.Address, "@")+1:]
		base := "https://login.microsoftonline.com/" + url.PathEscape(cmp.Or(s.Tenant, domain)) + "/oauth2/v2.0/"
		p := provider{
			name: "Microsoft", imap: "outlook.office365.com", smtp: "smtp.office365.com:587", consentURL: base + "authorize", tokenURL: base + "token",
			scopes: []string{"offline_access"}, params: url.Values{"prompt": {"select_account"}},
		}
		if s.IMAP != "" || s.SMTP == "" {
			p.scopes = append(p.scopes, "https://outlook.office.com/IMAP.AccessAsUser.All")
		}
		if s.SMTP != "" || s.IMAP == "" {
			p.scopes = append(p.scopes, "https://outlook.office.com/SMTP.Send")
		}
		return p
	case "google":
		return provider{
			name: "Google", imap: "imap.gmail.com", smtp: "smtp.gmail.com", needsSecret: true,
			consentURL: "https://accounts.google.com/o/oauth2/v2/auth", tokenURL: "https://oauth2.googleapis.com/token", revokeURL: "https://oauth2.googleapis.com/revoke",
			scopes: []string{"https://mail.google.com/"},
			params: url.Values{"access_type": {"offline"}, "prompt": {"consent"}}, // or it gives no refresh token
		}
	}
	return provider{name: "the mail provider", params: url.Values{}}
}

// validateOAuth checks the keys for OAuth, and fills in the provider's addresses.
func (s *settings) validateOAuth() error {
	switch given := s.ClientID+s.Tenant+s.RedirectURL+s.ConsentURL+s.TokenURL+s.RevokeURL != "" || len(s.Scopes) > 0; {
	case s.OAuth == "" && given:
		return errors.New(`"client_id" and the other keys for OAuth need "oauth": microsoft, google or other`)
	case s.OAuth == "":
		return nil
	case s.ClientID == "":
		return errors.New(`"oauth" needs "client_id", from the app that you register with the provider`)
	case s.Tenant != "" && s.OAuth != "microsoft":
		return errors.New(`"tenant" goes with "oauth: microsoft"`)
	}
	p := s.provider()
	if s.TokenURL == "" { // another server's tokens never go to the provider
		s.TokenURL, s.ConsentURL, s.RevokeURL = p.tokenURL, cmp.Or(s.ConsentURL, p.consentURL), cmp.Or(s.RevokeURL, p.revokeURL)
		if s.IMAP == "" && s.SMTP == "" {
			s.IMAP, s.SMTP = p.imap, p.smtp
		}
	}
	if s.TokenURL == "" || s.ConsentURL == "" {
		return errors.New(`give both "consent_url" and "token_url", or neither with "oauth: microsoft" or "oauth: google"`)
	}
	for key, address := range map[string]string{"consent_url": s.ConsentURL, "token_url": s.TokenURL, "revoke_url": s.RevokeURL, "redirect_url": s.RedirectURL} {
		if err := connectors.CheckURL(key, address); address != "" && err != nil {
			return err
		}
	}
	return nil
}

// access returns what a person gives to connect the mailbox.
func (s *settings) access() ([]connectors.Secret, *connectors.OAuth) {
	if s.OAuth == "" {
		return []connectors.Secret{{Name: password, Label: "Password"}}, nil
	}
	p := s.provider()
	if p.params.Set("login_hint", s.Address); len(s.Scopes) > 0 {
		p.scopes = s.Scopes
	}
	secrets := []connectors.Secret{
		{Name: connectors.ClientSecret, Label: "Client secret", Optional: !p.needsSecret},
		{Name: connectors.RefreshToken, Label: "Refresh token", Issued: true},
	}
	return secrets, &connectors.OAuth{
		Service: p.name, RedirectURL: s.RedirectURL, ConsentParams: p.params,
		App: connectors.App{ClientID: s.ClientID, ConsentURL: s.ConsentURL, TokenURL: s.TokenURL, RevokeURL: s.RevokeURL, Scopes: p.scopes},
	}
}

// identity changes whenever a session that was signed in earlier must no longer be used.
func (m *Mailbox) identity(ctx context.Context) (credentials.Secret, error) {
	if m.settings.OAuth == "" {
		saved, err := m.link.Secrets(ctx, password)
		return saved[password], err
	}
	saved, err := m.link.Secrets(ctx, connectors.RefreshToken)
	return saved[connectors.ConsentedAt], err
}

// withSecret calls signIn with the password or an access token, and notes the result.
func (m *Mailbox) withSecret(ctx context.Context, signIn func(credentials.Secret) error) (err error) {
	defer func() { m.link.NoteResult(ctx, err) }()
	if m.settings.OAuth == "" {
		saved, err := m.link.Secrets(ctx, password)
		if err != nil {
			return err
		}
		return signIn(saved[password])
	}
	tokenErr := m.link.WithToken(ctx, func(token credentials.Secret) bool {
		err = signIn(token)
		return errors.Is(err, connectors.ErrNotConnected)
	})
	return cmp.Or(tokenErr, err)
}

const xoauth2 = "XOAUTH2"

// bearer signs in with an access token. Microsoft takes only XOAUTH2, the forerunner of OAUTHBEARER.
type bearer struct{ sasl.Client }

func (m *Mailbox) bearer(token credentials.Secret, offers func(mechanism string) bool) sasl.Client {
	if offers(sasl.OAuthBearer) {
		return bearer{sasl.NewOAuthBearerClient(&sasl.OAuthBearerOptions{Username: m.settings.Username, Token: token.Reveal()})}
	}
	return xoauth2Client(fmt.Sprintf("user=%s\x01auth=Bearer %s\x01\x01", m.settings.Username, token.Reveal()))
}

// Next acknowledges the challenge that precedes a refusal, so that the server goes on to give it.
func (bearer) Next([]byte) ([]byte, error) { return []byte{1}, nil }

type xoauth2Client string

func (c xoauth2Client) Start() (string, []byte, error) { return xoauth2, []byte(c), nil }

func (xoauth2Client) Next([]byte) ([]byte, error) { return []byte{}, nil }
