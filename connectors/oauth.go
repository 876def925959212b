package connectors

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"belay/credentials"
)

const (
	tokenTimeout = 30 * time.Second
	// tokenMargin is the least life that an access token has left when it is used.
	tokenMargin = 30 * time.Second
)

// The names in the vault of what OAuth keeps. Those that end in _id or _at are not masked.
const (
	ClientSecret = "client_secret"
	RefreshToken = "refresh_token"
	AccessToken  = "access_token"
	// ConsentedAt changes with each consent, which may be for another account.
	ConsentedAt = "consented_at"

	accessExpires    = "access_expires_at"
	consentEnds      = "grant_ends_at"
	foundApp         = "app_id" // as JSON
	registeredSecret = "registered_secret"
)

// OAuth describes a service at which a person connects belay by giving consent.
type OAuth struct {
	Service     string // for people: Intuit
	RedirectURL string // the inbox's callback if empty
	App         App
	// Discover finds the App at each consent, and its secret if the service issues one. It may be nil.
	Discover func(ctx context.Context, link Link, redirect string) (App, credentials.Secret, error)

	ConsentParams url.Values
	// Returned maps further parameters that a consent must come back with to their names in the vault.
	Returned    map[string]string
	TokenHeader http.Header
	// EndsField is the member of a token reply that holds the seconds until the consent ends for good.
	EndsField    string
	RevokeAsJSON bool // in place of the form of RFC 7009
}

// App is belay's registration at a service.
type App struct {
	For         string   `json:"for,omitempty"` // the address that it was discovered for, and the only one to get its tokens
	ClientID    string   `json:"client_id"`
	ConsentURL  string   `json:"consent_url"`
	TokenURL    string   `json:"token_url"`
	RevokeURL   string   `json:"revoke_url,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`
	BasicAuth   bool     `json:"basic_auth,omitempty"` // the secret goes in a header, not in the form
	NoPKCE      bool     `json:"no_pkce,omitempty"`
	Resource    string   `json:"resource,omitempty"`     // RFC 8707
	Issuer      string   `json:"issuer,omitempty"`       // RFC 9207
	NamesItself bool     `json:"names_itself,omitempty"` // every consent comes back with the issuer
}

var (
	// ErrNoToken means that the service gave no token, for a reason that may pass.
	ErrNoToken = errors.New("no token could be got")

	errDeadGrant = errors.New("the code or refresh token is no longer good")
)

// appIn returns the app that the saved tokens were issued to, and its secret.
func (l Link) appIn(saved secrets) (App, credentials.Secret) {
	app := l.oauth.App
	if l.oauth.Discover != nil {
		app = App{}
		_ = json.Unmarshal([]byte(saved[foundApp].Reveal()), &app) // there is none before the first consent
	}
	if secret := saved[registeredSecret]; !secret.IsZero() {
		return app, secret
	}
	return app, saved[ClientSecret]
}

// granted reports whether saved holds tokens that may be used under the present settings.
func (l Link) granted(saved secrets) bool {
	app, _ := l.appIn(saved)
	return app.For == l.oauth.App.For && (!saved[RefreshToken].IsZero() || !saved[AccessToken].IsZero())
}

func timeIn(saved secrets, name string) time.Time {
	at, _ := time.Parse(time.RFC3339, saved[name].Reveal()) // zero if there is none
	return at
}

func setTime(saved secrets, name string, at time.Time) {
	if delete(saved, name); !at.IsZero() {
		saved[name] = credentials.NewSecret(at.Format(time.RFC3339Nano))
	}
}

// WithToken calls use with an access token. If use reports that the service turned the token away,
// and so did nothing, it is called once more with a new one.
func (l Link) WithToken(ctx context.Context, use func(token credentials.Secret) (turnedAway bool)) error {
	saved, err := l.Secrets(ctx)
	if err != nil {
		return err
	}
	if !l.granted(saved) {
		return l.noConsent()
	}
	token, expires := saved[AccessToken], timeIn(saved, accessExpires)
	spent := token.IsZero() || !expires.IsZero() && time.Until(expires) < tokenMargin && !saved[RefreshToken].IsZero()
	if !spent && !use(token) {
		return nil
	}
	if token, err = l.renew(ctx, token); err == nil {
		use(token)
	}
	return err
}

func (l Link) noConsent() error { return unsent{l.NotConnected("it needs a person's consent")} }

// renew replaces a stale access token, unless another call or daemon already has. The new
// refresh token is on disk before the access token is returned.
func (l Link) renew(ctx context.Context, stale credentials.Secret) (fresh credentials.Secret, err error) {
	var ended string
	err = l.ChangeSecrets(ctx, func(saved secrets) error {
		if !l.granted(saved) {
			return l.noConsent()
		}
		if fresh = saved[AccessToken]; !fresh.IsZero() && fresh.Reveal() != stale.Reveal() {
			return nil
		}
		err := errDeadGrant
		if !saved[RefreshToken].IsZero() {
			err = l.refresh(ctx, saved)
		}
		if fresh = saved[AccessToken]; !errors.Is(err, errDeadGrant) {
			return err
		}
		ended, err = l.endGrant(ctx, saved)
		return err
	})
	if err == nil && ended != "" {
		err = unsent{l.NotConnected(ended + ", so it needs new consent")}
	}
	return fresh, err
}

// endGrant drops tokens that the service no longer takes, and says why.
func (l Link) endGrant(ctx context.Context, saved secrets) (why string, err error) {
	why = l.oauth.Service + " no longer accepts belay's token"
	if ends := timeIn(saved, consentEnds); !ends.IsZero() && time.Now().After(ends) {
		why = fmt.Sprintf("the consent that was given at %s ran out on %s", l.oauth.Service, ends.Format(time.DateOnly))
	}
	forgetTokens(saved)
	if l.trial != nil {
		return why, nil
	}
	return why, errors.Join(l.Record(ctx, Revoked, "", why), l.storeState(ctx, StateRevoked, why, 0))
}

func forgetTokens(saved secrets) {
	for _, name := range []string{RefreshToken, AccessToken, accessExpires, consentEnds} {
		delete(saved, name)
	}
}

func (l Link) refresh(ctx context.Context, saved secrets) error {
	return l.obtain(ctx, saved, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {saved[RefreshToken].Reveal()}})
}

// obtain trades a grant for tokens and puts them in saved. It outlasts its caller, because a token
// whose successor was issued and not read is lost.
func (l Link) obtain(ctx context.Context, saved secrets, grant url.Values) error {
	client := *l.Route.Client()
	client.Transport = withHeader{client.Transport, l.oauth.TokenHeader}
	ctx, cancel := context.WithTimeout(context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &client), tokenTimeout)
	defer cancel()
	app, secret := l.appIn(saved)
	if app.Resource != "" {
		grant.Set("resource", app.Resource)
	}
	// Of the library's configurations only this one takes further parameters for every kind of grant.
	request := clientcredentials.Config{
		ClientID: app.ClientID, ClientSecret: secret.Reveal(), TokenURL: app.TokenURL, EndpointParams: grant, AuthStyle: oauth2.AuthStyleInParams,
	}
	if app.BasicAuth && !secret.IsZero() {
		request.AuthStyle = oauth2.AuthStyleInHeader
	}
	l.NoteSecretUse(app.TokenURL)
	token, err := request.Token(ctx)
	if err != nil {
		return l.explainGrant(err, grant)
	}
	saved[AccessToken] = credentials.NewSecret(token.AccessToken)
	if token.RefreshToken != "" {
		saved[RefreshToken] = credentials.NewSecret(token.RefreshToken)
	}
	setTime(saved, accessExpires, token.Expiry)
	if seconds, given := token.Extra(l.oauth.EndsField).(float64); given && seconds > 0 {
		setTime(saved, consentEnds, time.Now().Add(time.Duration(seconds)*time.Second))
	}
	return nil
}

type withHeader struct {
	next   http.RoundTripper
	header http.Header
}

func (w withHeader) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, w.header)
	return w.next.RoundTrip(request)
}

// explainGrant leaves out the reply's body, which may repeat a token.
func (l Link) explainGrant(err error, grant url.Values) error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("%w from %s: %w", ErrNoToken, l.oauth.Service, err)
	}
	switch status := refused.Response.StatusCode; {
	case slices.Contains([]string{"invalid_grant", "interaction_required"}, refused.ErrorCode):
		return errDeadGrant
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("%w: %s answered %s", ErrNoToken, l.oauth.Service, refused.Response.Status)
	}
	if grant.Get("refresh_token") == madeUpToken && refused.ErrorCode != "invalid_client" && refused.Response.StatusCode != http.StatusUnauthorized {
		return errDeadGrant
	}
	return l.NotConnected(fmt.Sprintf("%s answered %.60s to the app's client id and secret", l.oauth.Service, cmp.Or(refused.ErrorCode, refused.Response.Status)))
}

// revoke ends belay's access at the service, and reports whether there was any that it could end.
func (l Link) revoke(ctx context.Context, saved secrets) (bool, error) {
	app, secret := l.appIn(saved)
	token := cmp.Or(saved[RefreshToken].Reveal(), saved[AccessToken].Reveal())
	if token == "" || app.RevokeURL == "" {
		return false, nil
	}
	basic, form := app.BasicAuth && !secret.IsZero(), url.Values{"token": {token}}
	if !basic {
		if form.Set("client_id", app.ClientID); !secret.IsZero() {
			form.Set("client_secret", secret.Reveal())
		}
	}
	kind, body := "application/x-www-form-urlencoded", []byte(form.Encode())
	if l.oauth.RevokeAsJSON {
		kind = "application/json"
		body, _ = json.Marshal(map[string]string{"token": token}) // text always marshals
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, app.RevokeURL, bytes.NewReader(body))
	if err != nil {
		return false, err
	}
	request.Header = http.Header{"Accept": {"application/json"}, "Content-Type": {kind}}
	if basic {
		request.SetBasicAuth(url.QueryEscape(app.ClientID), url.QueryEscape(secret.Reveal()))
	}
	l.NoteSecretUse(app.RevokeURL)
	response, err := l.Route.Client().Do(request)
	if err != nil {
		return false, err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return false, fmt.Errorf("%s answered %s", l.oauth.Service, response.Status)
	}
	return true, nil
}

// redirect is where the service sends a person after consent. Intuit and Microsoft take "localhost" and no number.
func (l Link) redirect() string {
	inbox := strings.Replace(l.Config().InboxURL(), "//127.0.0.1:", "//localhost:", 1)
	return cmp.Or(l.oauth.RedirectURL, inbox+"/connections/"+l.Name+"/callback")
}
