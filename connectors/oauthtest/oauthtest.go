// Package oauthtest is an authorization server on loopback. It insists on PKCE, rotates refresh
// tokens, binds tokens to their resource, and lets apps register. Only tests import it.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"golang.org/x/oauth2"
)

// The app that is registered from the start.
const (
	ClientID     = "office-app"
	ClientSecret = "office-app-secret"
)

// Behaviour is what a test may change.
type Behaviour struct {
	Account        string // that the person signs in to
	Cancels        bool   // the person does
	Down           bool   // the token service answers 503
	NoRegistration bool
	NoRefresh      bool // it issues only access tokens
	Life           int  // of an access token, in seconds, as it is announced
}

// Grant is what a code or token stands for.
type Grant struct {
	Account string
	Asked   url.Values // on the consent page
}

// Server is safe for concurrent use.
type Server struct {
	URL string

	mu                     sync.Mutex
	is                     Behaviour
	clients                map[string]string // to their secrets
	codes, refresh, access map[string]Grant
	refreshes              int
}

// Start serves until the test ends.
func Start(t testing.TB, account string) *Server {
	s := &Server{
		is: Behaviour{Account: account, Life: 3600}, clients: map[string]string{ClientID: ClientSecret},
		codes: map[string]Grant{}, refresh: map[string]Grant{}, access: map[string]Grant{},
	}
	mux := http.NewServeMux()
	for pattern, answer := range map[string]func(*http.Request) (int, object){
		"GET /.well-known/oauth-authorization-server": s.metadata,
		"POST /register": s.register, "POST /token": s.token, "POST /revoke": s.revoke, "POST /introspect": s.introspect,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			status, body := answer(r)
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body)
		})
	}
	mux.HandleFunc("GET /authorize", s.authorize)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

type object = map[string]any

// Change alters the server's behaviour.
func (s *Server) Change(change func(*Behaviour)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.is)
}

// GrantOf returns what a live access token stands for.
func (s *Server) GrantOf(token string) (Grant, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	grant, live := s.access[token]
	return grant, live
}

// Grants returns those that a refresh token still stands for.
func (s *Server) Grants() (live []Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, grant := range s.refresh {
		live = append(live, grant)
	}
	return live
}

// Refreshes counts the refresh tokens that were traded.
func (s *Server) Refreshes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refreshes
}

// Expire ends every access token, and with forGood every refresh token too.
func (s *Server) Expire(forGood bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if clear(s.access); forGood {
		clear(s.refresh)
	}
}

func (s *Server) metadata(*http.Request) (int, object) {
	said := object{
		"issuer": s.URL, "authorization_endpoint": s.URL + "/authorize", "token_endpoint": s.URL + "/token", "revocation_endpoint": s.URL + "/revoke",
		"response_types_supported": []string{"code"}, "code_challenge_methods_supported": []string{"S256"}, "scopes_supported": []string{"offline_access"},
		"token_endpoint_auth_methods_supported": []string{"none", "client_secret_basic"}, "authorization_response_iss_parameter_supported": true,
	}
	if !s.is.NoRegistration {
		said["registration_endpoint"] = s.URL + "/register"
	}
	return http.StatusOK, said
}

func (s *Server) register(r *http.Request) (int, object) {
	var client object
	if json.NewDecoder(r.Body).Decode(&client) != nil || client["redirect_uris"] == nil || client["token_endpoint_auth_method"] != "none" {
		return http.StatusBadRequest, object{"error": "invalid_client_metadata"}
	}
	id := rand.Text()
	s.clients[id], client["client_id"] = "", id
	return http.StatusCreated, client
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	asked := r.URL.Query()
	if _, known := s.clients[asked.Get("client_id")]; !known || asked.Get("response_type") != "code" || asked.Get("code_challenge_method") != "S256" {
		http.Error(w, "The consent request is not valid.", http.StatusBadRequest)
		return
	}
	back := url.Values{"state": {asked.Get("state")}, "iss": {s.URL}}
	if code := rand.Text(); s.is.Cancels {
		back.Set("error", "access_denied")
	} else {
		s.codes[code] = Grant{s.is.Account, asked}
		back.Set("code", code)
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (s *Server) client(r *http.Request) (id string, proven bool) {
	id, secret, basic := r.BasicAuth()
	if !basic {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	want, known := s.clients[id]
	return id, known && secret == want
}

func (s *Server) token(r *http.Request) (int, object) {
	client, proven := s.client(r)
	switch {
	case s.is.Down:
		return http.StatusServiceUnavailable, nil
	case !proven:
		return http.StatusUnauthorized, object{"error": "invalid_client"}
	}
	issued, key := s.refresh, r.PostFormValue("refresh_token")
	byCode := r.PostFormValue("grant_type") == "authorization_code"
	if byCode {
		issued, key = s.codes, r.PostFormValue("code")
	}
	grant := issued[key]
	delete(issued, key)
	asked := grant.Asked
	if asked.Get("client_id") != client || asked.Get("resource") != r.PostFormValue("resource") || byCode &&
		(asked.Get("redirect_uri") != r.PostFormValue("redirect_uri") || asked.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))) {
		return http.StatusBadRequest, object{"error": "invalid_grant"}
	}
	if !byCode {
		s.refreshes++
	}
	access, refresh := "AT-"+strings.Repeat(rand.Text(), 60), "RT-"+rand.Text() // as long as Microsoft's
	tokens := object{"token_type": "Bearer", "access_token": access, "expires_in": s.is.Life}
	if s.access[access] = grant; !s.is.NoRefresh {
		s.refresh[refresh], tokens["refresh_token"] = grant, refresh
	}
	return http.StatusOK, tokens
}

func (s *Server) revoke(r *http.Request) (int, object) {
	client, proven := s.client(r)
	if !proven {
		return http.StatusUnauthorized, object{"error": "invalid_client"}
	}
	delete(s.refresh, r.PostFormValue("token"))
	maps.DeleteFunc(s.access, func(_ string, grant Grant) bool { return grant.Asked.Get("client_id") == client })
	return http.StatusOK, nil
}

func (s *Server) introspect(r *http.Request) (int, object) {
	grant, live := s.access[r.PostFormValue("token")]
	if !live {
		return http.StatusOK, object{"active": false}
	}
	return http.StatusOK, object{"active": true, "email": grant.Account}
}
