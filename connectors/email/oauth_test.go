package email

import (
	"net/url"
	"strings"
	"testing"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/connectors/email/emailtest"
	"belay/connectors/oauthtest"
	"belay/guard"
	"belay/internal/config"
)

const aMessage = `{"to": "a@vendor.example", "subject": "S", "text": "T"}`

func TestAMailboxThatTakesOnlyTokens(t *testing.T) {
	for provider, mechanism := range map[string]string{"microsoft": "xoauth2", "google": "oauthbearer"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			authority := oauthtest.Start(t, emailtest.Address)
			server := emailtest.StartWithOAuth(t, authority, mechanism)
			f := fixture{connectortest.NewRig(t, Type, server.Settings(emailtest.OAuthKeys(provider, authority), "sent_folder: Sent")), t, server}
			f.expect(f.Call("folders", ""), guard.Failed, "not connected")
			if f.TryToConnect(map[string]string{connectors.ClientSecret: "mistyped"}) == nil {
				t.Error("a wrong client secret was saved")
			}
			f.Connect(map[string]string{connectors.ClientSecret: oauthtest.ClientSecret})
			f.ExpectState(connectors.StateNotConnected, "updated")
			if err := f.Finish(f.Consent()); err != nil {
				t.Fatal(err)
			}
			f.ExpectState(connectors.StateConnected, "connected")
			f.expect(f.Call("folders", ""), guard.Done, "INBOX")

			authority.Expire(false) // before its time, so that only the server's refusal tells
			f.Do("send", aMessage)
			authority.Expire(false)
			if err := f.Another().Registry.Check(t.Context(), connectortest.Name); err != nil || len(server.Sent()) != 1 || authority.Refreshes() != 2 {
				t.Fatalf("%v, after %d messages and %d refreshes", err, len(server.Sent()), authority.Refreshes())
			}
			if !strings.Contains(server.Log(), "method="+strings.ToUpper(mechanism)) {
				t.Errorf("Dovecot saw no %s", mechanism)
			}

			authority.Change(func(b *oauthtest.Behaviour) { b.Account = "other@office.example" })
			if err := f.Finish(f.Consent()); err == nil || !strings.Contains(err.Error(), "refused the sign-in of "+emailtest.Address) {
				t.Errorf("the consent of another mailbox gives %v", err)
			}
			f.Do("send", aMessage)

			authority.Expire(true)
			f.expect(f.Call("send", aMessage), guard.Failed, "not sent", "needs new consent")
			f.ExpectState(connectors.StateRevoked, "revoked failed")
		})
	}
}

func TestTheProvidersAddresses(t *testing.T) {
	for keys, wants := range map[string][]string{
		"oauth: microsoft": {
			"https://login.microsoftonline.com/office.example/oauth2/v2.0/authorize?", "login_hint=me@office.example",
			"scope=offline_access https://outlook.office.com/IMAP.AccessAsUser.All https://outlook.office.com/SMTP.Send&",
		},
		"oauth: microsoft, tenant: t1, imap: mail.example": {"/t1/oauth2/", "IMAP.AccessAsUser.All&"},
		"oauth: google": {"https://accounts.google.com/", "access_type=offline", "prompt=consent", "scope=https://mail.google.com/&"},
	} {
		rig := connectortest.NewRig(t, Type, "{type: email, address: me@office.example, client_id: A, "+keys+"}")
		rig.Store(map[string]string{connectors.ClientSecret: "the-secret"})
		page, err := rig.Registry.BeginConsent(t.Context(), "owner", connectortest.Name) // it contacts nobody
		page, _ = url.QueryUnescape(page)
		for _, want := range append(wants, "code_challenge_method=S256") {
			if !strings.Contains(page, want) {
				t.Errorf("%s: %s lacks %s (%v)", keys, page, want, err)
			}
		}
	}
	for keys, want := range map[string]string{
		"oauth: google": "client_id", "imap: a.example, client_id: A": `need "oauth"`, "oauth: other, client_id: A": "token_url",
		"oauth: gmail, client_id: A": "google", "oauth: google, client_id: A, tenant: t": "tenant",
		`oauth: other, client_id: A, consent_url: "https://a.example", token_url: "http://a.example"`: "must use https",
	} {
		_, err := config.Parse([]byte("connections:\n  mail: {type: email, address: me@office.example, "+keys+"}"), connectors.CheckConfig(Type))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %s", keys, err, want)
		}
	}
}

func TestAPasswordIsTriedBeforeItIsSaved(t *testing.T) {
	f := setUp(t)
	if err := f.TryToConnect(map[string]string{password: "mistyped"}); err == nil || !strings.Contains(err.Error(), "earlier one is kept") {
		t.Errorf("a wrong password gives %v", err)
	}
	f.ExpectState(connectors.StateConnected, "tried connected")
	f.Do("send", aMessage)
}
