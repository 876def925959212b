package quickbooks

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"belay/connectors"
	"belay/credentials"
)

const (
	tokenTimeout = 30 * time.Second
	consentLife  = 15 * time.Minute
)

// A consent that has begun is kept in the vault, so that any daemon can finish it. The vault does
// not mask values with such names, and the state must show in the consent page's address.
const (
	consentState = "consent_id"
	consentActor = "consent_actor_id"
	consentEnds  = "consent_ends_at"
)

type secrets = map[string]credentials.Secret

func (b *books) app(saved secrets) *oauth2.Config {
	return &oauth2.Config{
		ClientID:     b.settings.ClientID,
		ClientSecret: saved[clientSecret].Reveal(),
		Endpoint:     oauth2.Endpoint{AuthURL: b.settings.ConsentURL, TokenURL: b.settings.TokenURL, AuthStyle: oauth2.AuthStyleInHeader},
		RedirectURL:  b.Redirect(),
		Scopes:       []string{"com.intuit.quickbooks.accounting"},
	}
}

// Redirect is where Intuit sends a person after consent. Its sandbox takes "localhost" and no number.
func (b *books) Redirect() string {
	inbox := strings.Replace(b.link.Config().InboxURL(), "//127.0.0.1:", "//localhost:", 1)
	return cmp.Or(b.settings.RedirectURL, inbox+"/connections/"+b.link.Name+"/callback")
}

// obtain gets tokens and puts them in saved. It outlasts its caller, because a token whose
// successor was issued and not read is lost.
func (b *books) obtain(ctx context.Context, saved secrets, grant func(context.Context, *oauth2.Config) (*oauth2.Token, error)) error {
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, b.http), tokenTimeout)
	defer cancel()
	b.link.NoteSecretUse(b.settings.TokenURL)
	token, err := grant(ctx, b.app(saved))
	if err != nil {
		return b.explainGrant(err)
	}
	if token.RefreshToken == "" {
		return errors.New("Intuit's reply holds no refresh token") //nolint:staticcheck // a proper name
	}
	saved[accessToken], saved[refreshToken] = credentials.NewSecret(token.AccessToken), credentials.NewSecret(token.RefreshToken)
	return nil
}

var errDeadGrant = errors.New("invalid_grant")

// explainGrant leaves out the reply's body, which may repeat a token.
func (b *books) explainGrant(err error) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !ok:
		return fmt.Errorf("%w: get a token: %w", errUnsent, err)
	case refused.ErrorCode == errDeadGrant.Error():
		return errDeadGrant
	case refused.Response.StatusCode >= http.StatusInternalServerError || refused.Response.StatusCode == http.StatusTooManyRequests:
		return fmt.Errorf("%w: its token service answered %s", errUnsent, refused.Response.Status)
	}
	return b.link.NotConnected(fmt.Sprintf("Intuit answered %s to the app's client id and secret", refused.Response.Status))
}

// refresh replaces a stale access token, unless another call or daemon already has. The new
// refresh token is on disk before the access token is returned.
func (b *books) refresh(ctx context.Context, stale credentials.Secret) (fresh credentials.Secret, err error) {
	dead := false
	err = b.link.ChangeSecrets(ctx, func(saved secrets) error {
		if fresh = saved[accessToken]; !fresh.IsZero() && fresh.Reveal() != stale.Reveal() {
			return nil
		}
		if saved[refreshToken].IsZero() {
			return b.link.NotConnected("its access has ended")
		}
		err := b.obtain(ctx, saved, func(ctx context.Context, app *oauth2.Config) (*oauth2.Token, error) {
			return app.TokenSource(ctx, &oauth2.Token{RefreshToken: saved[refreshToken].Reveal()}).Token()
		})
		if dead = errors.Is(err, errDeadGrant); dead {
			delete(saved, refreshToken)
			delete(saved, accessToken)
			return b.link.Record(ctx, connectors.Revoked, "", "Intuit no longer accepts the refresh token")
		}
		fresh = saved[accessToken]
		return err
	})
	if dead {
		return fresh, b.link.NotConnected("Intuit no longer accepts its token, so it needs new consent")
	}
	return fresh, err
}

// Begin starts a consent, and ends any earlier one that was not finished.
func (b *books) Begin(ctx context.Context, actor string) (address string, err error) {
	err = b.link.ChangeSecrets(ctx, func(saved secrets) error {
		if saved[clientSecret].IsZero() {
			return connectors.Invalid("save the client secret of %s first", b.link.Name)
		}
		state := rand.Text()
		saved[consentState], saved[consentActor] = credentials.NewSecret(state), credentials.NewSecret(actor)
		saved[consentEnds] = credentials.NewSecret(time.Now().Add(consentLife).Format(time.RFC3339))
		address = b.app(saved).AuthCodeURL(state)
		return nil
	})
	return address, err
}

// Finish trades the code in a consent's redirect for tokens.
func (b *books) Finish(ctx context.Context, address string) error {
	parsed, err := url.Parse(strings.TrimSpace(address))
	if err != nil || !parsed.Query().Has("state") {
		return connectors.Invalid("give the whole address that Intuit sent you to, with its code, state and realmId")
	}
	query := parsed.Query()
	if !b.awaits(ctx, query.Get("state")) { // anyone can get this far, so without the lock
		return errStaleConsent
	}
	var actor string
	var refused error
	err = b.link.ChangeSecrets(ctx, func(saved secrets) error {
		if !b.awaits(ctx, query.Get("state")) {
			return errStaleConsent
		}
		actor = saved[consentActor].Reveal()
		for _, name := range []string{consentState, consentActor, consentEnds} {
			delete(saved, name)
		}
		refused = b.redeem(ctx, saved, query) // the state is spent either way: a code is exchanged once
		return nil
	})
	if err = cmp.Or(err, refused); err != nil {
		return err
	}
	return b.link.Record(ctx, connectors.Connected, actor, "company "+query.Get("realmId"))
}

var errStaleConsent = connectors.Invalid("this consent is not the latest one, has been used, or is over 15 minutes old: connect again")

func (b *books) awaits(ctx context.Context, state string) bool {
	saved, _ := b.link.Secrets(ctx) // an unreadable vault awaits nothing
	ends, err := time.Parse(time.RFC3339, saved[consentEnds].Reveal())
	return err == nil && time.Now().Before(ends) && subtle.ConstantTimeCompare([]byte(state), []byte(saved[consentState].Reveal())) == 1
}

func (b *books) redeem(ctx context.Context, saved secrets, query url.Values) error {
	switch {
	case query.Has("error"):
		return connectors.Invalid("consent was not given (%.40s): connect again", query.Get("error"))
	case query.Get("code") == "" || !isID(query.Get("realmId")):
		return connectors.Invalid("the address lacks its code or realmId: connect again, and give all of it")
	}
	err := b.obtain(ctx, saved, func(ctx context.Context, app *oauth2.Config) (*oauth2.Token, error) {
		return app.Exchange(ctx, query.Get("code"))
	})
	switch {
	case errors.Is(err, errDeadGrant):
		return connectors.Invalid("Intuit did not accept the code, which is good once and briefly: connect again")
	case err == nil:
		saved[realmID] = credentials.NewSecret(query.Get("realmId"))
	}
	return err
}

// Revoke ends belay's access at Intuit.
func (b *books) Revoke(ctx context.Context) (bool, error) {
	saved, err := b.link.Secrets(ctx)
	if err != nil || saved[refreshToken].IsZero() {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	body, err := json.Marshal(map[string]string{"token": saved[refreshToken].Reveal()})
	if err != nil {
		return false, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.settings.RevokeURL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.SetBasicAuth(b.settings.ClientID, saved[clientSecret].Reveal())
	request.Header.Set("Accept", "application/json")
	request.Header.Set("Content-Type", "application/json")
	b.link.NoteSecretUse(b.settings.RevokeURL)
	response, err := b.http.Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return false, fmt.Errorf("its revoke service answered %s", response.Status)
	}
	return true, nil
}
