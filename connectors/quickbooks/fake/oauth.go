package fake

import (
	"crypto/rand"
	"maps"
	"net/http"
	"net/url"
	"time"
)

const (
	day          = 24 * time.Hour
	accessLife   = time.Hour
	refreshLife  = 100 * day
	consentLife  = 5 * 365 * day
	accountScope = "com.intuit.quickbooks.accounting"
)

// grants holds what the server has issued.
type grants struct {
	codes   map[string]string // to the redirect address that each was sent to
	refresh map[string]token
	access  map[string]token
	ends    map[string]time.Time // of each consent
}

type token struct {
	consent string // which consent it descends from
	expires time.Time
}

func newGrants() grants {
	return grants{codes: map[string]string{}, refresh: map[string]token{}, access: map[string]token{}, ends: map[string]time.Time{}}
}

func (g grants) grant(now time.Time) string {
	refresh := "RT1-" + rand.Text()
	g.refresh[refresh] = token{consent: refresh, expires: now.Add(refreshLife)}
	g.ends[refresh] = now.Add(consentLife)
	return refresh
}

// consent plays a person who answers at once.
func (s *Server) consent(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("client_id") != ClientID || query.Get("response_type") != "code" || query.Get("scope") != accountScope ||
		query.Get("state") == "" || query.Get("redirect_uri") == "" {
		http.Error(w, "The consent request is not valid.", http.StatusBadRequest)
		return
	}
	code := "XAB-" + rand.Text()
	s.mu.Lock()
	back := url.Values{"error": {"access_denied"}, "state": {query.Get("state")}}
	if !s.switches.PersonCancels {
		s.grants.codes[code] = query.Get("redirect_uri")
		back = url.Values{"code": {code}, "state": {query.Get("state")}, "realmId": {Realm}}
	}
	s.mu.Unlock()
	http.Redirect(w, r, query.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func oauthError(status int, code string) *reply {
	return &reply{status: status, body: encode(Record{"error": code})}
}

func isClient(r *http.Request) bool {
	id, secret, _ := r.BasicAuth()
	return id == ClientID && secret == ClientSecret
}

func (s *Server) token(r *http.Request, _ []byte) *reply {
	if !isClient(r) {
		return oauthError(http.StatusUnauthorized, "invalid_client")
	}
	refresh := r.PostFormValue("refresh_token")
	switch r.PostFormValue("grant_type") {
	case "authorization_code":
		code := r.PostFormValue("code")
		redirect, issued := s.grants.codes[code]
		delete(s.grants.codes, code)
		if !issued || redirect != r.PostFormValue("redirect_uri") {
			return oauthError(http.StatusBadRequest, "invalid_grant")
		}
		refresh = s.grants.grant(s.now())
	case "refresh_token":
	default:
		return oauthError(http.StatusBadRequest, "unsupported_grant_type")
	}
	return s.rotate(refresh, r.Header.Get("X-Include-Refresh-Token-Hard-Expires-In") == "true")
}

// rotate changes the refresh token on every use, which is harsher than Intuit's once a day.
func (s *Server) rotate(old string, tellEnd bool) *reply {
	now, used := s.now(), s.grants.refresh[old]
	left := s.grants.ends[used.consent].Sub(now)
	if !used.expires.After(now) || left <= 0 {
		return oauthError(http.StatusBadRequest, "invalid_grant")
	}
	if grace := now.Add(day); !s.switches.OldRefreshTokenLives {
		delete(s.grants.refresh, old)
	} else if grace.Before(used.expires) {
		s.grants.refresh[old] = token{used.consent, grace}
	}
	refresh, access := "RT1-"+rand.Text(), "AT1-"+rand.Text()
	s.grants.refresh[refresh] = token{used.consent, now.Add(refreshLife)}
	s.grants.access[access] = token{used.consent, now.Add(accessLife)}
	tokens := Record{
		"token_type": "bearer", "access_token": access, "expires_in": accessLife.Seconds(),
		"refresh_token": refresh, "x_refresh_token_expires_in": refreshLife.Seconds(),
	}
	if tellEnd {
		tokens["x_refresh_token_hard_expires_in"] = int(left.Seconds())
	}
	return &reply{status: http.StatusOK, body: encode(tokens)}
}

func (s *Server) revoke(r *http.Request, body []byte) *reply {
	if !isClient(r) {
		return oauthError(http.StatusUnauthorized, "invalid_client")
	}
	revoked, known := s.grants.refresh[parseRecord(body).Text("token")]
	if !known {
		return &reply{status: http.StatusBadRequest}
	}
	sameConsent := func(_ string, t token) bool { return t.consent == revoked.consent }
	maps.DeleteFunc(s.grants.refresh, sameConsent)
	maps.DeleteFunc(s.grants.access, sameConsent)
	return &reply{status: http.StatusOK}
}

// RevokeAll plays a person who disconnects the app in QuickBooks.
func (s *Server) RevokeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants = newGrants()
}

// Connected reports whether any refresh token is still good.
func (s *Server) Connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.grants.refresh {
		if t.expires.After(s.now()) {
			return true
		}
	}
	return false
}
