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

func (f fixture) expectState(state, lastEvents string) {
	f.t.Helper()
	status, err := f.Registry.Status(f.t.Context(), connectortest.Name)
	var events []string
	for _, event := range status.History {
		events = append(events, event.Event)
	}
	if err != nil || status.State != state || !strings.HasPrefix(strings.Join(events, " "), lastEvents) {
		f.t.Fatalf("the connection is %q after %q (%v), want %q after %q", status.State, events, err, state, lastEvents)
	}
}

// consent plays a person who agrees, and returns where they are sent.
func (f fixture) consent() string {
	f.t.Helper()
	address, err := f.Connector().(connectors.Authorizer).Begin(f.t.Context(), "owner")
	if err != nil {
		f.t.Fatal(err)
	}
	request, _ := http.NewRequestWithContext(f.t.Context(), http.MethodGet, address, nil)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		f.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.Header.Get("Location")
}

func TestConsentAndDisconnect(t *testing.T) {
	f := setUp(t)
	ctx, app := t.Context(), f.Connector().(connectors.Authorizer)
	f.Do("company", "")

	f.server.Inject(fake.Mishap{Route: "POST revoke", Reply: fake.Body(503, "")})
	if err := f.Registry.Disconnect(ctx, "owner", connectortest.Name, false); !errors.Is(err, connectors.ErrNotRevoked) {
		t.Fatalf("got %v", err)
	}
	f.expectState(connectors.StateConnected, "connected")
	if err := f.Registry.Disconnect(ctx, "owner", connectortest.Name, false); err != nil || f.server.Connected() {
		t.Fatalf("the token was not revoked: %v", err)
	}
	f.expectState(connectors.StateNotConnected, "disconnected revoked")
	f.expect(f.Call("company", ""), guard.Failed, "belay connections connect test")
	if _, err := app.Begin(ctx, "owner"); err == nil {
		t.Error("consent began with no client secret")
	}

	f.Connect(map[string]string{clientSecret: fake.ClientSecret})
	earlier, back := f.consent(), f.consent()
	if !strings.HasPrefix(back, "http://localhost:7417/connections/test/callback?") {
		t.Errorf("the person is sent to %s", back)
	}
	exchanges := len(f.server.Requests("POST token"))
	for _, bad := range []string{"", "abc", earlier, strings.Replace(back, "state=", "state=x", 1), "http://localhost/?state="} {
		if _, ok := errors.AsType[connectors.InputError](app.Finish(ctx, bad)); !ok {
			t.Errorf("%q was not refused", bad)
		}
	}
	if err := f.Another().Connector().(connectors.Authorizer).Finish(ctx, " "+back+"\n"); err != nil {
		t.Fatal(err)
	}
	if app.Finish(ctx, back) == nil || len(f.server.Requests("POST token")) != exchanges+1 {
		t.Error("a code was exchanged more than once")
	}
	f.expectState(connectors.StateConnected, "connected updated")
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
	f.expectState(connectors.StateRevoked, "revoked")
	sent := len(f.server.Requests(""))
	if f.expect(f.Call("vendors", ""), guard.Failed, "not connected"); len(f.server.Requests("")) != sent {
		t.Error("the dead token was tried again")
	}
}

func TestACardNeverReachesAnotherCompany(t *testing.T) {
	f := setUp(t)
	action := f.Action("import_expense", expense+"}")
	f.server.Inject(fake.Mishap{Route: "POST purchase", Reply: func(w http.ResponseWriter, r *http.Request) {
		f.Connect(map[string]string{realmID: "77"})
		fake.Disconnect(w, r)
	}})
	if f.expect(f.Press(action), guard.Unknown, "connected to another company"); len(f.server.Requests("POST purchase")) != 1 {
		t.Error("it was sent again")
	}
}

func TestAWrongClientSecretKeepsTheToken(t *testing.T) {
	f := setUp(t)
	f.Connect(map[string]string{clientSecret: "mistyped-secret"})
	f.expect(f.Call("vendors", ""), guard.Failed, "client id and secret")
	f.Connect(map[string]string{clientSecret: fake.ClientSecret})
	f.Do("vendors", "")
}
