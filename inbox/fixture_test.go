package inbox

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/argon2"

	"belay/agent"
	"belay/audit"
	"belay/audit/recording"
	"belay/connectors"
	"belay/credentials"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/plain"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

const password = "a passphrase for tests"

const testConfig = `
sites: [vendor.example, bank.example]
approvals: {wait: 1ms, offer_after: 2}
connections:
  books: {type: quickbooks}
rooms:
  payables: {sites: [vendor.example], connections: [books]}
  wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww: {connections: [books]}
`

var testTools = []guard.Tool{
	{Connection: "books", Name: "books_list_bills", Description: "List the company's unpaid bills.", Effect: guard.Reads},
	{Connection: "books", Name: "books_add_note", Description: "Attach a note to a record.", Effect: guard.Changes},
	{Connection: "books", Name: "books_pay_bill", Description: "Pay a bill from a bank account.", Effect: guard.MovesMoney, AlwaysAsks: true},
	{Connection: "browser", Name: "browser_snapshot", Description: "Read the page.", Effect: guard.Reads},
	{Connection: "belay", Name: "note_save", Description: "Keep a note for later runs.", Effect: guard.KeepsInside},
}

func TestMain(m *testing.M) {
	_ = os.Setenv("BELAY_KEYCHAIN", "off")
	os.Exit(m.Run())
}

// fixture is an inbox on a real guard and database, with the test as the agent.
type fixture struct {
	*Server
	t     testing.TB
	url   string
	owner string // a token

	mu  sync.Mutex
	ran []string // the arguments and parts of each action that was carried out
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t testing.TB, moreConfig ...string) *fixture {
	t.Helper()
	f := &fixture{t: t}
	f.Server = f.newServer(storetest.Open(t), "workspace: "+t.TempDir()+testConfig+strings.Join(moreConfig, "\n"))
	server := httptest.NewServer(f.Server)
	t.Cleanup(server.Close)
	f.url = server.URL
	f.owner = f.join(guard.Owner)
	return f
}

func (f *fixture) newServer(db *store.DB, yaml string) *Server {
	ctx, key := context.Background(), bytes.Repeat([]byte{7}, 32)
	o := Options{DB: db, Vault: must(credentials.Open(ctx, db, home.Dir(f.t.TempDir())))}
	o.Log = must(audit.Open(ctx, db, key, audit.Options{Redact: o.Vault.Redact}))
	o.Recorder = must(recording.Open(db, recording.Options{Summarize: Summarizer(db), Redact: o.Vault.Redact, RedactJSON: o.Vault.RedactJSON}))
	o.Guard = must(guard.New(ctx, guard.Options{
		DB: db, Log: o.Log, Recorder: o.Recorder, Key: key, Config: must(config.Parse([]byte(yaml))),
		Redact: o.Vault.Redact, RedactJSON: o.Vault.RedactJSON,
		Describe: func(_ context.Context, _ string, call guard.Call) (guard.Action, error) {
			return f.note(call.Args), nil
		},
	}))
	o.Tools = func(context.Context, string) []guard.Tool { return testTools }
	o.Door = agent.New(agent.Options{Home: home.Dir(f.t.TempDir()), DB: db, Log: o.Log, Guard: o.Guard, Registry: connectors.NewRegistry(connectors.Env{})})
	o.Tokens = o.Door.Tokens
	s := must(New(o))
	f.t.Cleanup(func() {
		s.Close()
		o.Guard.Close()
		_ = o.Recorder.Close()
		_ = o.Log.Close()
	})
	return s
}

func (f *fixture) signIn(name string) string {
	f.t.Helper()
	var reply tokenReply
	f.expect(http.StatusOK, "", "POST /api/login", credentialsBody{name, password}).into(&reply)
	return reply.Token
}

// join adds a person named after their role, and returns their token. Their hash is a cheap one, for speed.
func (f *fixture) join(role guard.Role) string {
	f.t.Helper()
	hash := "$argon2id$v=19$m=8,t=1,p=1$c2FsdHNhbHQ$" + base64.RawStdEncoding.EncodeToString(argon2.IDKey([]byte(password), []byte("saltsalt"), 1, 8, 1, 32))
	must(f.DB.Change(context.Background(), `INSERT INTO people VALUES ($1, $1, $2, $3)`, role, hash, time.Now().UnixMilli()))
	return f.signIn(string(role))
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) into(value any) { must(0, json.Unmarshal([]byte(r.body), value)) }

// send makes a request such as "GET /path". A string body goes as it is. headers are names and values.
func (f *fixture) send(token, line string, body any, headers ...string) response {
	method, path, _ := strings.Cut(line, " ")
	text, isText := body.(string)
	if !isText && body != nil {
		text = string(must(json.Marshal(body)))
	}
	request := must(http.NewRequest(method, f.url+path, strings.NewReader(text)))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	reply, err := http.DefaultTransport.RoundTrip(request)
	must(0, err)
	defer reply.Body.Close()
	return response{reply.StatusCode, reply.Header, string(must(io.ReadAll(reply.Body)))}
}

func (f *fixture) expect(status int, token, line string, body any, headers ...string) response {
	f.t.Helper()
	reply := f.send(token, line, body, headers...)
	if reply.status != status {
		f.t.Fatalf("%s: status %d, want %d: %s", line, reply.status, status, plain.Cut(reply.body, 400))
	}
	return reply
}

func (f *fixture) start(o guard.RunOptions) *guard.Run {
	if o.Door == "" {
		o.Door = "mcp"
	}
	return must(f.Guard.Start(context.Background(), o))
}

// do makes a call whose one action is a, as a door would.
func (f *fixture) do(run *guard.Run, a guard.Action) guard.Outcome {
	if a.Run == nil {
		a.Run = f.carryOut(a.Args)
	}
	return run.Call(context.Background(), a.Call, func(ctx context.Context) guard.Outcome { return run.Do(ctx, a) })
}

// ask files a card.
func (f *fixture) ask(run *guard.Run, a guard.Action) guard.Card {
	f.t.Helper()
	outcome := f.do(run, a)
	if outcome.Status != guard.Held {
		f.t.Fatalf("%s was not held: %s", a.View.Title, outcome.Text)
	}
	return must(f.Guard.Card(context.Background(), outcome.Card))
}

func (f *fixture) carryOut(args json.RawMessage) func(context.Context, guard.Approval) guard.Outcome {
	return func(_ context.Context, approval guard.Approval) guard.Outcome {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.ran = append(f.ran, string(args)+strings.Join(approval.Parts, ","))
		return guard.Success("Stored.")
	}
}

func (f *fixture) carriedOut() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return strings.Join(f.ran, " ")
}

// answer decides a card as the owner, and waits until it has ended.
func (f *fixture) answer(run *guard.Run, card guard.Card, choice guard.Choice) {
	f.t.Helper()
	f.expect(http.StatusOK, f.owner, "POST /api/approvals/"+card.ID+"/decision", guard.Decision{Choice: choice, Digest: card.Digest})
	run.Wait(context.Background(), card.ID)
	run.Await(context.Background(), card.ID)
}

func args(name, value string) json.RawMessage {
	return must(json.Marshal(map[string]string{name: value}))
}

// payment is a click that always asks.
func payment(amount string) guard.Action {
	return guard.Action{
		Call: guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_click", Args: args("element", "Pay "+amount)},
		Kind: guard.KindClick, Effect: guard.Changes, Account: "https://vendor.example", AlwaysAsks: "the control looks final",
		Data: map[string]string{"amount": amount, "to": "acct-one"},
		View: guard.View{
			Title: "Click “Pay " + amount + "”", Where: "https://vendor.example/bills/1042", Approve: "Pay " + amount, Irreversible: true,
			Fields: []guard.Field{{Label: "to", Value: "acct-one", Hidden: true}, {Label: "Amount", Value: amount}},
		},
	}
}

// note is an ordinary change with a field that can be edited.
func (f *fixture) note(arguments json.RawMessage) guard.Action {
	var fields struct{ Text string }
	must(0, json.Unmarshal(arguments, &fields))
	return guard.Action{
		Call: guard.Call{Connection: "books", Tool: "books_add_note", Args: arguments},
		Kind: guard.KindTool, Effect: guard.Changes, Account: "Practice Co", Data: fields, Run: f.carryOut(arguments),
		View: guard.View{
			Title: "Add a note to bill 1042", Where: "Practice Co", Approve: "Add note",
			Fields: []guard.Field{{Label: "Text", Value: fields.Text, Arg: "text"}},
		},
	}
}

func visit(host string) guard.Action {
	return guard.Action{
		Call: guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_navigate", Args: args("url", "https://"+host+"/login")},
		Kind: guard.KindSite, Effect: guard.Reads, Account: "https://" + host, AlwaysAsks: "the site is not listed", Site: host, Data: host,
		View: guard.View{Title: "Open a site that is not on the list?", Where: "https://" + host + "/login", Approve: "Open it once"},
	}
}

func pageRequest(path string) guard.Action {
	return guard.Action{
		Call: guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_navigate", Args: args("url", path)},
		Kind: guard.KindRequest, Effect: guard.Changes, Account: "https://vendor.example", AlwaysAsks: "it may change something",
		Operations: []string{"POST https://vendor.example" + path}, Data: path,
		View: guard.View{Title: "Send a request to " + path, Where: "https://vendor.example" + path, Approve: "Send it"},
	}
}

func edits() guard.Action {
	return guard.Action{
		Call: guard.Call{Connection: "books", Tool: "books_edit", Args: json.RawMessage(`{}`)},
		Kind: guard.KindTool, Effect: guard.Changes, Account: "Practice Co", Data: "two edits",
		View: guard.View{
			Title: "Make 2 changes to terms.txt", Approve: "Make the changes",
			Diff: "--- terms.txt\n+++ terms.txt\n@@ -1,3 +1,3 @@\n Terms\n-Net 30\n+Net 45\n",
			Parts: []guard.Part{
				{ID: "a", Label: "Payment terms", Before: "Net 30", After: "Net 45"},
				{ID: "b", Label: "Late fee", Before: "1.5% a month", After: "None"},
			},
		},
	}
}
