package quickbooks

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/connectors/quickbooks/fake"
	"belay/guard"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

func TestConsentAndDisconnect(t *testing.T) {
	f := setUp(t)
	ctx := t.Context()
	f.Do("company", "")

	f.server.Inject(fake.Mishap{Route: "POST revoke", Reply: fake.Body(503, "")})
	if err := f.Registry.Disconnect(ctx, "owner", connectortest.Name, false); !errors.Is(err, connectors.ErrNotRevoked) {
		t.Fatalf("got %v", err)
	}
	f.ExpectState(connectors.StateConnected, "connected")
	if err := f.Registry.Disconnect(ctx, "owner", connectortest.Name, false); err != nil || f.server.Connected() {
		t.Fatalf("the token was not revoked: %v", err)
	}
	f.ExpectState(connectors.StateNotConnected, "disconnected revoked")
	f.expect(f.Call("company", ""), guard.Failed, "belay connections connect test")
	if _, err := f.Registry.BeginConsent(ctx, "owner", connectortest.Name); err == nil {
		t.Error("consent began with no client secret")
	}

	f.Connect(map[string]string{clientSecret: fake.ClientSecret})
	earlier, back := f.Consent(), f.Consent()
	if !strings.HasPrefix(back, "http://localhost:7417/connections/test/callback?") {
		t.Errorf("the person is sent to %s", back)
	}
	exchanges := len(f.server.Requests("POST token"))
	for _, bad := range []string{"", "abc", earlier, strings.Replace(back, "state=", "state=x", 1), "http://localhost/?state="} {
		if _, ok := errors.AsType[connectors.InputError](f.Finish(bad)); !ok {
			t.Errorf("%q was not refused", bad)
		}
	}
	if err := f.Another().Finish(" " + back + "\n"); err != nil {
		t.Fatal(err)
	}
	if f.Finish(back) == nil || len(f.server.Requests("POST token")) != exchanges+1 {
		t.Error("a code was exchanged more than once")
	}
	f.ExpectState(connectors.StateConnected, "connected updated")
	f.expect(f.Call("company", ""), guard.Done, fake.CompanyName)
}

func TestTokensRotateOnceAcrossDaemons(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		f := setUpOn(t, db, brisk)
		daemons := []*connectortest.Rig{f.Rig, f.Another(), f.Another()}
		for hour := 1; hour <= 4; hour++ {
			f.server.Set(fake.Switches{OldRefreshTokenLives: hour > 2})
			var reads sync.WaitGroup
			for i := range 12 {
				reads.Go(func() {
					if outcome := daemons[i%len(daemons)].Call("vendors", ""); outcome.Status != guard.Done {
						t.Error(outcome.Text)
					}
				})
			}
			reads.Wait()
			if refreshes := len(f.server.Requests("POST token")); refreshes != hour {
				t.Fatalf("%d refreshes in %d hours", refreshes, hour)
			}
			f.server.Advance(time.Hour)
		}
	})
}

func TestATokenExpiresDuringAChange(t *testing.T) {
	f := setUp(t)
	f.server.Inject(fake.Mishap{Route: "POST purchase", Reply: func(w http.ResponseWriter, r *http.Request) {
		f.server.Inject(fake.Mishap{Route: "POST token", Reply: fake.Body(503, "")})
		fake.Fault(401, fake.LowerCase, "3200", "AuthenticationFailed")(w, r)
	}})
	f.expect(f.Call("import_expense", expense+"}"), guard.Done, "expense 201")
	f.expectOneRequestID("POST purchase")
}

func TestADeadRefreshTokenStopsEverything(t *testing.T) {
	f := setUp(t)
	f.Do("vendors", "")
	f.server.Advance(101 * 24 * time.Hour)
	f.expect(f.Call("vendors", ""), guard.Failed, "needs new consent")
	f.ExpectState(connectors.StateRevoked, "revoked")
	sent := len(f.server.Requests(""))
	if f.expect(f.Call("vendors", ""), guard.Failed, "not connected"); len(f.server.Requests("")) != sent {
		t.Error("the dead token was tried again")
	}
}

func TestACardNeverReachesAnotherCompany(t *testing.T) {
	f := setUp(t)
	action := f.Action("import_expense", expense+"}")
	f.server.Inject(fake.Mishap{Route: "POST purchase", Reply: func(w http.ResponseWriter, r *http.Request) {
		f.Store(map[string]string{realmID: "77"})
		fake.Disconnect(w, r)
	}})
	if f.expect(f.Press(action), guard.Unknown, "connected to another company"); len(f.server.Requests("POST purchase")) != 1 {
		t.Error("it was sent again")
	}
}

func TestAWrongSecretReplacesNothing(t *testing.T) {
	f := setUp(t)
	for name, want := range map[string]string{clientSecret: "client id and secret", refreshToken: "does not accept the refresh token"} {
		if err := f.TryToConnect(map[string]string{name: "mistyped"}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a wrong %s gives %v", name, err)
		}
	}
	f.server.Inject(fake.Mishap{Route: "POST token", Reply: fake.Body(503, "")})
	if f.TryToConnect(map[string]string{clientSecret: "untried"}) == nil {
		t.Error("a secret that could not be tried replaced the working one")
	}
	f.ExpectState(connectors.StateConnected, "tried tried tried connected")
	f.server.Advance(2 * time.Hour)
	f.Do("vendors", "")
}

func TestTheStateFollowsWhatCallsFind(t *testing.T) {
	f := setUp(t)
	f.server.Inject(fake.Mishap{Route: "GET query", Reply: fake.Fault(400, fake.Plain, "6190", "Invalid Company Status")})
	f.Call("vendors", "")
	if status := f.ExpectState(connectors.StateFailing, ""); !strings.Contains(status.Contact.Problem, "subscription has lapsed") {
		t.Errorf("the cause is %q", status.Contact.Problem)
	}
	f.expect(f.Call("query", `{"query": "SELECT * FROM Nothing"}`), guard.Failed, "4001")
	f.ExpectState(connectors.StateConnected, "")
	f.Configure(strings.Replace(f.server.Settings(), "}", ", environment: sandbox}", 1))
	f.ExpectState(connectors.StateUntried, "")
}

func TestACancelledConsentLeavesTheWorkingOne(t *testing.T) {
	f := setUp(t)
	f.server.Set(fake.Switches{PersonCancels: true})
	if _, ok := errors.AsType[connectors.ConsentError](f.Finish(f.Consent())); !ok {
		t.Error("a cancelled consent was not reported")
	}
	f.ExpectState(connectors.StateConnected, "failed connected")
	f.Do("vendors", "")
}

func TestWhatWasRevokedAtIntuitCanBeDisconnected(t *testing.T) {
	f := setUp(t)
	f.server.RevokeAll()
	if err := f.Registry.Disconnect(t.Context(), "owner", connectortest.Name, false); err != nil {
		t.Fatal(err)
	}
	if f.ExpectState(connectors.StateNotConnected, "disconnected").HasSecrets {
		t.Error("a secret is left")
	}
}

func TestAConsentEndsAfterFiveYears(t *testing.T) {
	const day = 24 * time.Hour
	f := setUp(t)
	for used := 90 * day; used < 5*365*day; used += 90 * day {
		if f.ExpectState(connectors.StateConnected, "").EndsSoon() {
			t.Fatalf("there is a warning after %v", used)
		}
		f.server.Advance(90 * day)
		f.Do("vendors", "")
	}
	if !f.ExpectState(connectors.StateConnected, "").EndsSoon() {
		t.Error("there is no warning 25 days before the end")
	}
	f.server.Advance(26 * day)
	f.expect(f.Call("vendors", ""), guard.Failed, "needs new consent")
	if err := f.Finish(f.Consent()); err != nil || f.ExpectState(connectors.StateConnected, "connected revoked").EndsSoon() {
		t.Errorf("a new consent does not start afresh: %v", err)
	}
}
