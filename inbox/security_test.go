package inbox

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/guard"
	"belay/inbox/people"
	"belay/internal/plain"
)

var wildcard = regexp.MustCompile(`\{\w+\}`)

func (r route) line() string { return r.method + " " + wildcard.ReplaceAllString(r.path, "x") }

// cookieOf signs in as the inbox's page does.
func (f *fixture) cookieOf(kind people.Kind, pageKey string, headers ...string) *http.Cookie {
	f.t.Helper()
	reply := f.expect(http.StatusOK, "", "POST /api/login", credentialsBody{"owner", password}, append(headers, newKeyHeader, pageKey)...)
	for _, line := range reply.header.Values("Set-Cookie") {
		if c := must(http.ParseSetCookie(line)); strings.Contains(c.Name, string(kind)) && !strings.Contains(reply.body, c.Value) {
			return c
		}
	}
	f.t.Fatalf("no %s cookie that is kept from scripts in %v", kind, reply)
	return nil
}

func TestOnlyAPersonsTokenOpensTheAPI(t *testing.T) {
	f := newFixture(t)
	var metrics tokenReply
	f.expect(http.StatusOK, f.owner, "POST /api/metrics-token", nil).into(&metrics)
	lines := []string{"GET /api", "GET /api/nothing", "PATCH /api/approvals", "GET /api/live", "GET /api/login"}
	for _, r := range f.routes {
		if r.path != "/api/login" {
			lines = append(lines, r.line())
		}
	}
	for _, token := range []string{"", "belay_api_guess", metrics.Token, f.cookieOf(people.Device, "k").Value, f.cookieOf(people.Browser, "k").Value} {
		for _, line := range lines {
			f.expect(http.StatusUnauthorized, token, line, "{}")
		}
	}
	f.expect(http.StatusNotFound, f.owner, "GET /api/nothing", nil)
	f.expect(http.StatusOK, "", "GET /healthz", nil)
}

func TestRolesBoundEveryRoute(t *testing.T) {
	f := newFixture(t)
	for role, token := range map[guard.Role]string{guard.Member: f.join(guard.Member), guard.Lead: f.join(guard.Lead)} {
		for _, r := range f.routes {
			if !role.AtLeast(r.role) {
				f.expect(http.StatusForbidden, token, r.line(), "{}")
			}
		}
		f.expect(http.StatusForbidden, token, "POST /api/users", userBody{"extra", guard.Owner, password})
		f.expect(http.StatusForbidden, token, "PUT /api/users/"+string(role)+"/role", roleBody{guard.Owner})
		f.expect(http.StatusForbidden, token, "PUT /api/users/owner/password", passwordBody{password, "another long password"})
	}
	f.expect(http.StatusForbidden, f.signIn("member"), "GET /api/audit/export.zip", nil)
}

var handshake = []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}

var linked = regexp.MustCompile(`(?:href|src)="(/[^"?]*)(\?pass=\w+)?`)

func TestACookieAloneLearnsNothing(t *testing.T) {
	f := newFixture(t)
	c := f.cookieOf(people.Browser, "k")
	jar, passes := c.Name+"="+c.Value, map[string]string{}
	paths := map[string]bool{"/api/live": true, "/metrics": true, "/approvals/none": true}
	for _, page := range append(slices.Collect(maps.Values(f.fill())), "/", "/audit") {
		for _, link := range linked.FindAllStringSubmatch(f.expect(http.StatusOK, "", "GET "+page, nil, "Cookie", jar, pageKeyHeader, "k").body, -1) {
			if paths[link[1]] = true; link[2] != "" {
				passes[link[1]] = link[2]
			}
		}
	}
	for _, r := range f.routes {
		paths[wildcard.ReplaceAllString(r.path, "x")] = true
	}
	if len(passes) != 3 {
		t.Fatalf("want links to a card's picture, a step's and the export: %v", passes)
	}
	for path := range paths {
		for _, headers := range [][]string{nil, {pageKeyHeader, "a guess"}, append(handshake, socketKeyHeader, "a guess")} {
			stranger, holder := f.send("", "GET "+path, nil, headers...), f.send("", "GET "+path, nil, append(headers, "Cookie", jar)...)
			if holder.status != stranger.status || holder.body != stranger.body {
				t.Errorf("%s with %v tells the cookie's holder more than a stranger: %d %s", path, headers, holder.status, plain.Cut(holder.body, 200))
			}
		}
	}
	other := f.cookieOf(people.Browser, "another key")
	for path, pass := range passes {
		f.expect(http.StatusOK, "", "GET "+path+pass, nil, "Cookie", jar)
		f.expect(http.StatusUnauthorized, "", "GET "+path+pass, nil)
		f.expect(http.StatusUnauthorized, "", "GET "+path+pass, nil, "Cookie", other.Name+"="+other.Value)
		f.expect(http.StatusUnauthorized, "", "GET /api/approvals"+pass, nil, "Cookie", jar)
	}
}

func TestACookieAloneChangesNothing(t *testing.T) {
	f := newFixture(t)
	card := f.ask(f.start(guard.RunOptions{}), payment("$40"))
	c := f.cookieOf(people.Browser, "the page's key")
	jar, decide := c.Name+"="+c.Value, "POST /api/approvals/"+card.ID+"/decision"
	once := guard.Decision{Choice: guard.Once, Digest: card.Digest}

	f.expect(http.StatusUnauthorized, "", decide, once, "Cookie", jar)
	f.expect(http.StatusUnauthorized, "", decide, once, "Cookie", jar, pageKeyHeader, "another key")
	for _, from := range [][2]string{{"Sec-Fetch-Site", "same-site"}, {"Sec-Fetch-Site", "cross-site"}, {"Origin", "http://127.0.0.1:1"}} {
		f.expect(http.StatusForbidden, "", decide, once, "Cookie", jar, pageKeyHeader, "the page's key", from[0], from[1])
	}
	f.expect(http.StatusForbidden, "", "GET /api/live", nil, append(handshake, "Cookie", jar, socketKeyHeader, "the page's key", "Origin", "http://127.0.0.1:1")...)
	if now := must(f.Guard.Card(t.Context(), card.ID)); now.State != guard.StatePending {
		t.Fatalf("the card is %s", now.State)
	}
	f.expect(http.StatusOK, "", decide, once, "Cookie", jar, pageKeyHeader, "the page's key")
}

func TestCookiesSuitTheConnection(t *testing.T) {
	f := newFixture(t, "inbox: {url: 'https://belay.example'}")
	if c := f.cookieOf(people.Browser, "k"); c.Secure || !c.HttpOnly || c.SameSite != http.SameSiteLaxMode {
		t.Errorf("on loopback: %v", c)
	}
	c := f.cookieOf(people.Browser, "k", "Host", "belay.example", "Origin", "https://belay.example")
	if !c.Secure || !strings.HasPrefix(c.Name, "__Host-") {
		t.Errorf("behind TLS: %v", c)
	}
	f.expect(http.StatusOK, "", "GET /api/me", nil, "Host", "belay.example", "Cookie", c.Name+"="+c.Value, pageKeyHeader, "k")
}

func TestOnlyItsOwnHostNamesAreAnswered(t *testing.T) {
	f := newFixture(t, "inbox: {url: 'https://belay.example:8443'}")
	for host, want := range map[string]int{
		"127.0.0.1:7417": 200, "localhost:9000": 200, "[::1]:7417": 200, "BELAY.example.:8443": 200,
		"other.example:7417": 403, "127.0.0.1.other.example": 403, "localhost.other.example": 403, "a.belay.example": 403,
	} {
		request, reply := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Host = host
		f.ServeHTTP(reply, request)
		if reply.Code != want || !strings.Contains(reply.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'") {
			t.Errorf("%s: status %d, want %d, with headers %v", host, reply.Code, want, reply.Header())
		}
	}
}

func TestBadBodiesAreRefusedWithoutBeingQuoted(t *testing.T) {
	f := newFixture(t)
	for body, want := range map[string]int{
		`{"name":"owner","password":"` + strings.Repeat("x", largestStrangersBody) + `"}`: http.StatusRequestEntityTooLarge,
		`{"name":"owner","password":hunter2}`:                                             http.StatusBadRequest,
		`{"name":"owner","password":["hunter2"]}`:                                         http.StatusBadRequest,
		`{"name":"owner","pasword":"hunter2"}`:                                            http.StatusBadRequest,
		`{"name":"ow\u0000ner","password":"hunter2"}`:                                     http.StatusUnauthorized,
		"\uFEFF" + `{"name":" Owner ","password":"` + password + `"}`:                     http.StatusOK,
	} {
		if reply := f.expect(want, "", "POST /api/login", body); strings.Contains(reply.body, "hunter2") {
			t.Errorf("the reply quotes the password: %s", reply.body)
		}
	}
}

func TestGuessingIsToldHowLongToWait(t *testing.T) {
	f := newFixture(t)
	for range 5 {
		f.expect(http.StatusUnauthorized, "", "POST /api/login", credentialsBody{"owner", "a wrong guess"})
	}
	if reply := f.expect(http.StatusTooManyRequests, "", "POST /api/login", credentialsBody{"owner", "a wrong guess"}); reply.header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	f.expect(http.StatusOK, f.owner, "GET /api/me", nil)
}

func TestMetricsNeedATokenThatCanBeRevoked(t *testing.T) {
	f := newFixture(t)
	f.ask(f.start(guard.RunOptions{Room: "payables"}), payment("$40"))
	f.expect(http.StatusUnauthorized, "", "GET /metrics", nil)
	var reply tokenReply
	f.expect(http.StatusOK, f.owner, "POST /api/metrics-token", nil).into(&reply)
	text := f.expect(http.StatusOK, reply.Token, "GET /metrics", nil).body
	for _, want := range []string{`belay_cards_waiting{room="payables"} 1`, `belay_cards_waiting{room=""} 0`, `belay_runs_live{room="payables"} 1`} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
	f.expect(http.StatusOK, f.owner, "DELETE /api/metrics-token", nil)
	f.expect(http.StatusUnauthorized, reply.Token, "GET /metrics", nil)
	f.expect(http.StatusOK, f.owner, "GET /metrics", nil)
}
