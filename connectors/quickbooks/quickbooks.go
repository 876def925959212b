// Package quickbooks connects one QuickBooks Online company. One approval makes one record: it
// never sends a change that it has not stored, never resends under another request id, and never
// resends after a crash. It never asks QuickBooks to transfer real money.
package quickbooks

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"belay/connectors"
	"belay/guard"
	"belay/internal/config"
)

// Type is "type: quickbooks".
var Type = newType(pace{
	request:   130 * time.Second, // Intuit gives up at 120 s, so nothing is still in flight afterwards
	backoff:   250 * time.Millisecond,
	throttled: time.Minute,
	resend:    3 * time.Minute,
	search:    10 * time.Minute,
})

// pace says how long the connector waits.
type pace struct {
	request   time.Duration // for the reply to a change
	backoff   time.Duration // before the first retry; it doubles
	throttled time.Duration // after a 429 that names no time
	resend    time.Duration // how long a change is resent
	search    time.Duration // how long a change with an unknown outcome is looked for afterwards
}

// Intuit allows an app ten requests at once.
const mostAtOnce = 8

// The names of the connection's values in the vault.
const (
	clientSecret = connectors.ClientSecret
	refreshToken = connectors.RefreshToken
	realmID      = "realm_id"
)

type settings struct {
	ClientID    string `yaml:"client_id" config:"required" doc:"Your app's id at Intuit."`
	Environment string `yaml:"environment" enum:"production,sandbox" default:"production" doc:"Which of the app's two sets of keys that is."`
	RedirectURL string `yaml:"redirect_url" doc:"Where the service sends you after consent. Left out, it is the inbox."`
	APIURL      string `yaml:"api_url" doc:"A stand-in for Intuit's API."`
	TokenURL    string `yaml:"token_url" doc:"A stand-in for Intuit's token endpoint."`
	ConsentURL  string `yaml:"consent_url" doc:"A stand-in for Intuit's consent page. Left out, it is on the token endpoint's host."`
	RevokeURL   string `yaml:"revoke_url" doc:"A stand-in for where Intuit ends a consent. Left out, it is on the token endpoint's host."`
}

// Validate checks the addresses and fills in those left out.
func (s *settings) Validate() error {
	api := "https://quickbooks.api.intuit.com"
	if s.Environment == "sandbox" {
		api = "https://sandbox-quickbooks.api.intuit.com"
	}
	consent, revoke := "https://appcenter.intuit.com", "https://developer.api.intuit.com"
	if other, err := url.Parse(s.TokenURL); err == nil && s.TokenURL != "" { // another server's tokens never go to Intuit
		consent = other.Scheme + "://" + other.Host
		revoke = consent
	}
	for _, address := range []struct {
		key      string
		value    *string
		fallback string
	}{
		{"api_url", &s.APIURL, api},
		{"token_url", &s.TokenURL, "https://oauth.platform.intuit.com/oauth2/v1/tokens/bearer"},
		{"consent_url", &s.ConsentURL, consent + "/connect/oauth2"},
		{"revoke_url", &s.RevokeURL, revoke + "/v2/oauth2/tokens/revoke"},
		{"redirect_url", &s.RedirectURL, ""},
	} {
		if *address.value = cmp.Or(*address.value, address.fallback); *address.value == "" {
			continue
		}
		if err := connectors.CheckURL(address.key, *address.value); err != nil {
			return err
		}
	}
	s.APIURL = strings.TrimSuffix(s.APIURL, "/")
	return nil
}

func (s *settings) oauth() *connectors.OAuth {
	return &connectors.OAuth{
		Service: "Intuit", RedirectURL: s.RedirectURL,
		App: connectors.App{
			ClientID: s.ClientID, ConsentURL: s.ConsentURL, TokenURL: s.TokenURL, RevokeURL: s.RevokeURL,
			Scopes: []string{"com.intuit.quickbooks.accounting"}, BasicAuth: true, NoPKCE: true,
		},
		Returned: map[string]string{"realmId": realmID}, RevokeAsJSON: true,
		// A consent ends after five years however often it is used. Intuit says when only if asked.
		TokenHeader: http.Header{"X-Include-Refresh-Token-Hard-Expires-In": {"true"}}, EndsField: "x_refresh_token_hard_expires_in",
	}
}

func newType(p pace) connectors.Type {
	return connectors.Type{Name: "quickbooks", Title: "QuickBooks Online", Settings: settings{}, Parse: func(c config.Connection) (connectors.Setup, error) {
		var s settings
		err := config.Decode(&c.Settings, &s)
		return connectors.Setup{
			Tools: tools.List(),
			OAuth: s.oauth(),
			Secrets: []connectors.Secret{
				{Name: clientSecret, Label: "Client secret"},
				{Name: refreshToken, Label: "Refresh token", Issued: true},
				{Name: realmID, Label: "Company id", Issued: true},
			},
			Open: func(link connectors.Link) (connectors.Connector, error) { return open(link, s, p), nil },
		}, err
	}}
}

var tools = connectors.Toolset[*books]{
	read("company", "Get the company's name, country, home currency and closing date.", (*books).readCompany),
	read("accounts", "List the chart of accounts: bank and card accounts to pay from, and categories.", (*books).readAccounts),
	read("tax_codes", "List the tax codes for expenses and bills. A US company has none.", (*books).readTaxCodes),
	read("vendors", "List or search vendors.", (*books).readVendors),
	read("bills", "List bills, newest first.", (*books).readBills),
	read("expenses", "List expenses, newest first.", (*books).readExpenses),
	read("payments", "List bill payments, newest first.", (*books).readPayments),
	read("query", "Run a QuickBooks query and get whole records.", (*books).readQuery),
	change("import_expense", "Record an expense that is already paid, with its receipt if given.", guard.Changes, (*books).importExpense),
	change("create_vendor", "Create a vendor.", guard.Changes, (*books).createVendor),
	change("attach_receipt", "Attach a workspace file to a record.", guard.Changes, (*books).attachReceipt),
	change("attach_note", "Attach a note to a record.", guard.Changes, (*books).attachNote),
	change("create_bill", "Record a bill that is still to be paid.", guard.Changes, (*books).createBill),
	change("pay_bill", "Record the payment of a bill. It does not transfer money.", guard.MovesMoney, (*books).payBill),
	change("void", "Void a bill payment or an invoice. It stays in the books, at zero.", guard.Deletes, (*books).void),
	change("delete", "Delete an expense, bill, bill payment or attachment for good.", guard.Deletes, (*books).delete),
}

// books is an open connection to one company.
type books struct {
	link     connectors.Link
	settings settings
	pace     pace
	opened   time.Time

	http        *http.Client
	slots       *semaphore.Weighted
	pausedUntil atomic.Int64 // in Unix milliseconds, after a 429
}

func open(link connectors.Link, s settings, p pace) *books {
	client := link.Route.NewClient(func(transport *http.Transport) { transport.MaxIdleConnsPerHost = mostAtOnce })
	return &books{link: link, settings: s, pace: p, opened: time.Now(), http: client, slots: semaphore.NewWeighted(mostAtOnce)}
}

func (b *books) Tools(context.Context) ([]guard.Tool, error) { return tools.List(), nil }

func (b *books) Describe(ctx context.Context, tool string, args json.RawMessage) (guard.Action, error) {
	return tools.Describe(ctx, b, tool, args)
}

func (b *books) Check(ctx context.Context) error {
	_, err := b.company(ctx)
	return err
}

func (b *books) Close() error {
	b.http.CloseIdleConnections()
	return nil
}
