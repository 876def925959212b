package inbox

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"belay/guard"
	"belay/inbox/people"
)

// Cookies ignore ports, so every other server on this host receives the inbox's cookie, an agent's
// development server included. The cookie alone therefore opens nothing. It needs the page key,
// which the page makes at sign-in and keeps in storage that only this origin can read.
const (
	pageKeyHeader   = "Belay-Key"
	newKeyHeader    = "Belay-New-Key"          // at sign-in
	socketKeyHeader = "Sec-Websocket-Protocol" // the only header that a page can set on a socket
)

const hostOnlyPrefix = "__Host-"

type credentialsBody struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

type tokenReply struct {
	Token string `json:"token,omitempty"`
}

func (s *Server) sessionRoutes() {
	api(s, anyone, "POST /api/login", "Sign in, for a token that lasts 12 hours", s.signIn)
	api(s, guard.Member, "POST /api/logout", "End the session that makes this request", func(r *request, _ none) (none, error) {
		setCookie(r, people.Browser, "")
		return none{}, s.team.SignOut(r.Context(), r.session)
	})
}

// signIn gives a program a token, and the inbox's own page a cookie.
func (s *Server) signIn(r *request, in credentialsBody) (tokenReply, error) {
	attempt := attemptOf(r, in.Name, in.Password)
	tokens, err := s.team.SignIn(r.Context(), attempt)
	if err != nil || attempt.NewKey == "" {
		return tokenReply{Token: tokens.Session}, err
	}
	setCookie(r, people.Browser, tokens.Session)
	setCookie(r, people.Device, tokens.Device)
	return tokenReply{}, nil
}

func attemptOf(r *request, name, password string) people.Attempt {
	return people.Attempt{
		Name: name, Password: password, Address: hostName(r.RemoteAddr),
		Device: cookie(r.Request, people.Device), PageKey: r.Header.Get(pageKeyHeader), NewKey: r.Header.Get(newKeyHeader),
	}
}

// authenticate finds the person behind a request, or returns people.ErrNoSession.
func (s *Server) authenticate(r *http.Request) (people.Session, error) {
	token, kind := cookie(r, people.Browser), people.Browser
	if bearer := bearerToken(r); bearer != "" {
		token, kind = bearer, people.API
	}
	session, err := s.team.Session(r.Context(), token)
	if err != nil {
		return people.Session{}, err
	}
	if session.Kind != kind || kind == people.Browser && !holdsKey(r, session) {
		return people.Session{}, people.ErrNoSession
	}
	return session, nil
}

func holdsKey(r *http.Request, session people.Session) bool {
	return session.HasKey(cmp.Or(r.Header.Get(pageKeyHeader), r.Header.Get(socketKeyHeader))) ||
		r.Method == http.MethodGet && session.HasPass(r.URL.Path, r.URL.Query().Get("pass"))
}

// linkTo is the address of a picture or a download, which a browser fetches with no header of ours.
// Its pass stands in for the page key, at that path alone.
func (r *request) linkTo(path string) string { return path + "?pass=" + r.session.Pass(path) }

// admit fills in who is asking, and checks that they have at least the role.
func (s *Server) admit(r *request, role guard.Role) (err error) {
	if role == anyone {
		return nil
	}
	if r.session, err = s.authenticate(r.Request); err != nil {
		return err
	}
	r.Person = r.session.Person
	if r.Person.Role.AtLeast(role) {
		return nil
	}
	if role == guard.Lead {
		return refuse(http.StatusForbidden, "this needs a lead or an owner")
	}
	return refuse(http.StatusForbidden, "this needs an owner")
}

// askToSignIn answers a request for a page that proved no session. A browser that follows a link
// cannot send the page key, so it first gets the same empty page at every address, whose script
// asks again with the key. If that fails too, the sign-in form takes the page's place.
func (s *Server) askToSignIn(r *request) error {
	if r.Header.Get(pageKeyHeader) == "" {
		send(r.reply, http.StatusOK, htmlType, openingPage)
		return nil
	}
	return s.render(r, http.StatusUnauthorized, "login", view{Title: "Sign in", Bare: true})
}

func bearerToken(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

// cookieName holds the port, so that two daemons on one host do not sign each other out.
func cookieName(r *http.Request, kind people.Kind) string {
	return "belay_" + string(kind) + (&url.URL{Host: r.Host}).Port()
}

func cookie(r *http.Request, kind people.Kind) string {
	for _, prefix := range []string{hostOnlyPrefix, ""} {
		if found, err := r.Cookie(prefix + cookieName(r, kind)); err == nil {
			return found.Value
		}
	}
	return ""
}

// setCookie stores a token in the browser, or removes it if it is empty.
func setCookie(r *request, kind people.Kind, token string) {
	c := &http.Cookie{ //nolint:gosec // Secure is set below, wherever the browser uses TLS
		Name: cookieName(r.Request, kind), Value: token, Path: "/", MaxAge: int(kind.Lifetime().Seconds()),
		HttpOnly: true, SameSite: http.SameSiteLaxMode, // Lax, so that a card's link works from a mail
	}
	// Behind a proxy that ends TLS, only the page's origin tells.
	if r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") {
		c.Name, c.Secure = hostOnlyPrefix+c.Name, true
	}
	if token == "" {
		c.MaxAge = -1
	}
	http.SetCookie(r.reply, c)
}
