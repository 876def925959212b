package e2e

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

const inboxBill = `<h1>Bill 1042</h1><form method=post action=/store/pay>
	<label>Amount <input name=sum value=40.17></label><input type=hidden name=to value=acct-one><button id=pay>Pay &#x202E;&#x1b;[2J</button></form>`

// The connection has no secrets, so nothing calls the service.
const inboxExtras = `
connections: {books: {type: quickbooks, client_id: id}}
jobs: {bills: {schedule: "0 0 1 1 *", steps: [{note_list: {}}]}}`

func startWithBill(t *testing.T, config string) (*rig.Belay, *rig.Site, *rig.Agent) {
	t.Helper()
	site := rig.NewSite(t)
	site.Page("/", inboxBill)
	b := rig.Start(t, "approvals: {wait: 1ms}\nsites: ["+site.URL+"]\n"+config)
	agent := b.Agent()
	agent.Go(site.URL)
	agent.Expect("^Held", "browser_click", rig.Args{"target": "#pay"})
	return b, site, agent
}

func TestInboxApprovesAPaymentFromAPhone(t *testing.T) {
	b, site, agent := startWithBill(t, inboxExtras)
	card := b.Card()
	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.Must(phone.SetViewportSize(375, 700))
	phone.SignIn("/approvals/"+card.ID, "owner", rig.Password)
	phone.Sees("acct-one")
	rig.Eventually(t, "the page's picture shows", func() bool {
		shown, _ := phone.Evaluate(`document.querySelector('.shot img').naturalWidth > 0`)
		return shown == true
	})
	if len(site.Changes()) != 0 {
		t.Fatal("it was paid before the press")
	}
	phone.Must(phone.Locator(".decide .primary").Click())
	rig.Eventually(t, "the agent has the outcome", func() bool {
		return strings.Contains(agent.Call("approval_wait", rig.Args{"id": card.ID}).Text, "Stored")
	})
	if changes := site.Changes(); len(changes) != 1 || changes[0].Body != "sum=40.17&to=acct-one" {
		t.Errorf("the site received %+v", changes)
	}

	phone.Visit("/tokens")
	phone.Enter("Name", "laptop")
	phone.Push("Make token")
	phone.Sees("belay_agent_")

	// These pages need the whole daemon; the inbox's own tests inspect the others.
	b.API(http.MethodPut, "/api/credentials/bank", map[string]any{"username": "payables", "password": "a saved password", "destinations": []string{site.URL}}, nil)
	b.Run("", "jobs", "run", "bills")
	var run struct{ Run string }
	b.API(http.MethodGet, "/api/approvals/"+card.ID, nil, &run)
	for name, path := range map[string]string{
		"tokens": "/tokens", "sign-ins": "/credentials", "connections": "/connections", "connection": "/connections/books", "jobs": "/jobs",
		"job": "/jobs/bills", "sign-in": "/credentials/bank", "take-over": "/runs/" + run.Run + "/takeover",
	} {
		phone.Inspect(name, path)
	}
}

func TestInboxRepliesFitTheOpenAPIDescription(t *testing.T) {
	t.Parallel()
	b, _, _ := startWithBill(t, inboxExtras)
	b.Run("", "jobs", "run", "bills")
	var description struct {
		Paths map[string]map[string]struct {
			Responses map[string]struct {
				Content map[string]struct{ Schema *jsonschema.Schema }
			}
		}
	}
	if b.API(http.MethodGet, "/api/openapi.json", nil, &description); description.Paths["/api/approvals/{id}/decision"] == nil {
		t.Fatalf("the description has %d paths, and not the decision's", len(description.Paths))
	}
	for path, operations := range description.Paths {
		operation, exists := operations["get"]
		if !exists || strings.Contains(path, "{") {
			continue
		}
		var reply any
		status := b.API(http.MethodGet, path, nil, &reply)
		schema, err := operation.Responses["200"].Content["application/json"].Schema.Resolve(nil)
		if err == nil {
			err = schema.Validate(reply)
		}
		if status != http.StatusOK || err != nil {
			t.Errorf("GET %s: status %d, %v", path, status, err)
		}
	}
}

func TestInboxIsServedOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1, and a client that trusts it
	defer lender.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file := filepath.Join(t.TempDir(), "inbox.pem")
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	b := rig.Init(t, "inbox: {tls_cert: "+file+", tls_key: "+file+"}")
	asUser(t, b, 0, rig.Password, "approvals") // which starts the daemon

	request, _ := http.NewRequest(http.MethodPost, strings.Replace(b.URL, "http", "https", 1)+"/api/login", strings.NewReader(`{"name":"owner","password":"`+rig.Password+`"}`))
	request.Header.Set("Belay-New-Key", "a page's key")
	response, err := lender.Client().Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if cookies := response.Cookies(); len(cookies) == 0 || !cookies[0].Secure {
		t.Errorf("status %d, cookies %v", response.StatusCode, cookies)
	}
}

func asUser(t *testing.T, b *rig.Belay, status int, stdin string, args ...string) string {
	t.Helper()
	result := b.Run(stdin, append(args, "--password-stdin")...)
	if result.Status != status {
		t.Fatalf("belay %v: status %d, want %d: %s%s", args, result.Status, status, result.Stdout, result.Stderr)
	}
	return result.Stdout
}

func TestInboxCommandsDecideOnlyWithAPassword(t *testing.T) {
	t.Parallel()
	b, site, _ := startWithBill(t, "")
	card, owner := b.Card(), rig.Password+"\r\n"
	asUser(t, b, 2, "", "approvals", "decide", card.ID, "once")
	asUser(t, b, 1, "a guess\n", "approvals", "decide", card.ID, "once")
	asUser(t, b, 2, owner, "approvals", "decide", card.ID, "always")
	asUser(t, b, 2, owner, "approvals", "--inbox", "http://other.example")

	shown := asUser(t, b, 0, owner, "approvals") + asUser(t, b, 0, owner, "approvals", "show", card.ID, "--inbox", b.URL)
	if !strings.Contains(shown, card.ID) || !strings.Contains(shown, "acct-one") || !strings.Contains(shown, "⟨U+202E⟩") {
		t.Errorf("the card is shown as:\n%s", shown)
	}
	asJSON := asUser(t, b, 0, owner, "approvals", "show", card.ID, "--json")
	if !json.Valid([]byte(asJSON)) || strings.ContainsAny(shown+asJSON, "\x1b\u202E") {
		t.Errorf("the page's text reaches the terminal: %q", shown+asJSON)
	}
	if len(site.Changes()) != 0 {
		t.Fatal("it was paid without a decision")
	}
	asUser(t, b, 0, owner, "approvals", "decide", card.ID, "once")
	asUser(t, b, 1, owner, "approvals", "decide", card.ID, "once")
	if changes := site.Changes(); len(changes) != 1 {
		t.Errorf("the site received %+v", changes)
	}
	files, _ := filepath.Glob(filepath.Join(b.Home, "*"))
	for _, file := range files {
		if content, _ := os.ReadFile(file); strings.Contains(string(content), "belay_api_") || strings.Contains(string(content), rig.Password) {
			t.Errorf("%s holds a token or the password", file)
		}
	}
}

func TestInboxCommandsManageTheTeam(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, "rooms: {payables: {}}")
	owner, second := rig.Password+"\n", "the second password\n"
	asUser(t, b, 2, owner+"short\n", "users", "add", "second")
	asUser(t, b, 0, owner+second, "users", "add", "second")
	rule := []string{"rules", "add", "money", "--when", `effect == "moves-money"`, "--then", "owner", "--user", "second"}
	asUser(t, b, 1, second, rule...)
	asUser(t, b, 0, owner, "users", "role", "second", "lead")
	asUser(t, b, 0, second, rule...)
	var listed struct{ Rules []struct{ ID, By string } }
	if err := json.Unmarshal([]byte(asUser(t, b, 0, owner, "rules", "list", "--json")), &listed); err != nil || len(listed.Rules) != 1 || listed.Rules[0].By != "second" {
		t.Fatalf("rules: %+v, %v", listed, err)
	}
	asUser(t, b, 0, owner, "rules", "delete", listed.Rules[0].ID)
	asUser(t, b, 0, second+"the third password\n", "users", "password", "second", "--user", "second")
	asUser(t, b, 1, second, "grants", "list", "--user", "second")
	asUser(t, b, 0, "the third password", "grants", "list", "--user", "second")
	asUser(t, b, 0, owner, "users", "remove", "second")

	token := strings.TrimSpace(asUser(t, b, 0, owner, "tokens", "create", "laptop", "--room", "payables"))
	if tokens := asUser(t, b, 0, owner, "tokens", "list"); !strings.Contains(tokens, "payables") || strings.Contains(tokens, token) {
		t.Errorf("tokens:\n%s", tokens)
	}
	for _, path := range []string{"/api/approvals", "/api/me", "/metrics"} {
		request, _ := http.NewRequest(http.MethodGet, b.URL+path, nil)
		request.Header.Set("Authorization", "Bearer "+token)
		if response, err := http.DefaultClient.Do(request); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusUnauthorized {
			t.Errorf("an agent's token at %s: %v, %v", path, response, err)
		}
	}
	asUser(t, b, 0, owner, "tokens", "revoke", "laptop")
	asUser(t, b, 2, owner, "tokens", "revoke", "laptop")
}
