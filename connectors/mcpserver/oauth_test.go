package mcpserver

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/connectors/oauthtest"
	"belay/guard"
)

// oauthPeer is the SDK's server behind the SDK's own check of tokens.
func oauthPeer(t *testing.T, more string) (f fixture, authority *oauthtest.Server, address string) {
	dir, mux := t.TempDir(), http.NewServeMux()
	authority = oauthtest.Start(t, "owner")
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	address = server.URL + "/mcp"
	peer := newPeer(dir, nil)
	verify := func(_ context.Context, token string, _ *http.Request) (*auth.TokenInfo, error) {
		grant, live := authority.GrantOf(token)
		if !live || grant.Asked.Get("resource") != address {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{UserID: grant.Account, Scopes: strings.Fields(grant.Asked.Get("scope"))}, nil
	}
	protect := auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: server.URL + "/about", Scopes: []string{"chat"}, AllowMissingExpiration: true})
	mux.Handle("/mcp", protect(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return peer }, nil)))
	mux.Handle("/about", auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{Resource: address, AuthorizationServers: []string{authority.URL}}))
	return fixture{connectortest.NewRig(t, Type, fmt.Sprintf(`{type: mcp, url: %q, %s}`, address, more)), t, dir}, authority, address
}

func (f fixture) connectByConsent() {
	f.t.Helper()
	if err := f.Another().Finish(f.Consent()); err != nil {
		f.t.Fatal(err)
	}
	f.ExpectState(connectors.StateConnected, "connected")
}

func TestAServerThatTakesOAuth(t *testing.T) {
	f, authority, _ := oauthPeer(t, "oauth: true")
	f.expect(f.Call("post", `{}`), guard.Failed, "needs a person's consent")
	f.connectByConsent()
	if scope := authority.Grants()[0].Asked.Get("scope"); scope != "chat offline_access" {
		t.Errorf("it asked for %q", scope)
	}
	f.Do("post", `{}`)
	session := f.Connector().(*Server).session

	action := f.Action("post", `{}`)
	authority.Expire(false)
	f.expect(f.Press(action), guard.Done, "got")
	if f.expectCalls("post post"); authority.Refreshes() != 1 || f.Connector().(*Server).session != session {
		t.Errorf("%d refreshes, or a new token ended the session", authority.Refreshes())
	}

	authority.Change(func(b *oauthtest.Behaviour) { b.Cancels = true })
	if f.Finish(f.Consent()) == nil {
		t.Error("a cancelled consent counted")
	}
	authority.Expire(false)
	f.Do("post", `{}`)

	authority.Change(func(b *oauthtest.Behaviour) { b.Cancels, b.Account = false, "colleague" })
	authority.Expire(true)
	f.expect(f.Call("post", `{}`), guard.Withdrawn, "needs new consent")
	f.ExpectState(connectors.StateRevoked, "revoked")
	f.connectByConsent()
	f.Do("post", `{}`)
	if err := f.Registry.Disconnect(t.Context(), "owner", connectortest.Name, false); err != nil || len(authority.Grants()) > 0 {
		t.Errorf("disconnecting did not revoke: %v", err)
	}
}

func TestACallWithNoTokenFailsAndIsNotUnknown(t *testing.T) {
	f, authority, _ := oauthPeer(t, "oauth: true")
	f.connectByConsent()
	f.mark("env", "read") // it is sent with no new list of tools before it
	authority.Expire(false)
	authority.Change(func(b *oauthtest.Behaviour) { b.Down = true })
	f.expect(f.Action("env", `{}`).Run(t.Context(), guard.Approval{}), guard.Failed, "503")
	f.ExpectState(connectors.StateFailing, "")
	authority.Change(func(b *oauthtest.Behaviour) { b.Down = false })
	f.Do("post", `{}`)
	f.ExpectState(connectors.StateConnected, "")
	f.expectCalls("post")
}

func TestAnAppThatAPersonRegistered(t *testing.T) {
	f, authority, address := oauthPeer(t, "oauth: true")
	authority.Change(func(b *oauthtest.Behaviour) { b.NoRegistration, b.NoRefresh = true, true })
	if _, err := f.Registry.BeginConsent(t.Context(), "owner", connectortest.Name); err == nil || !strings.Contains(err.Error(), "client_id") {
		t.Errorf("got %v", err)
	}
	f.Configure(fmt.Sprintf(`{type: mcp, url: %q, oauth: true, client_id: %s}`, address, oauthtest.ClientID))
	f.Connect(map[string]string{connectors.ClientSecret: oauthtest.ClientSecret})
	if err := f.Finish(strings.Replace(f.Consent(), "iss=", "iss=x", 1)); err == nil || !strings.Contains(err.Error(), "did not come from") {
		t.Errorf("an answer from another issuer gives %v", err)
	}
	f.connectByConsent()
	f.Do("post", `{}`)

	f.Configure(fmt.Sprintf(`{type: mcp, url: "%s/other", oauth: true, client_id: %s}`, address, oauthtest.ClientID))
	f.expect(f.Call("post", `{}`), guard.Failed, "needs a person's consent")
	f.Configure(fmt.Sprintf(`{type: mcp, url: %q}`, address))
	f.expect(f.Call("post", `{}`), guard.Failed, "oauth: true")
}

func TestWhereAServerMaySendBelay(t *testing.T) {
	link := connectors.Link{Env: connectors.Env{OwnPorts: func() []int { return []int{7417} }}}
	for _, c := range []struct {
		server, offered string
		allowed         bool
	}{
		{"https://chat.example/mcp", "https://login.example/token", true},
		{"https://chat.example/mcp", "http://login.example/token", false},
		{"https://chat.example/mcp", "http://localhost:9000/token", false},
		{"https://chat.example/mcp", "file:///token", false},
		{"http://localhost:9000/mcp", "http://localhost:9001/token", true},
		{"http://localhost:9000/mcp", "http://127.0.0.1:7417/api", false},
	} {
		if err := (discovery{link, &settings{URL: c.server}}).checkOffered(c.offered); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
