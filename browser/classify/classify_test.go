package classify_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/corpus"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/internal/config"
)

func judge(line string) classify.Finding { return classify.Request(corpus.Request(line)) }

func TestLimits(t *testing.T) {
	for _, line := range []string{
		"POST /api [" + strings.Repeat(`{"query":"{a}"},`, 1000) + "{}]",
		"POST /x " + strings.Repeat("task=a&", 100_000), "POST /search " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "POST /search q=" + strings.Repeat("a", 8<<20),
	} {
		if f := judge(line); corpus.Verdict(f) != "asks" {
			t.Errorf("%.40s: %s", line, f.Reason)
		}
	}
}

func TestHandshakeIsFreeUnlessItsAddressNamesAChange(t *testing.T) {
	for address, want := range map[string]classify.Class{"/live?_csrf_token=abc": classify.Read, "/bills/7/delete": classify.Change, "/live?action=pay&id=7": classify.Change} {
		if f := classify.Request(protocol.Request{Type: protocol.WebSocket, URL: "wss://books.example" + address}, classify.Context{}); f.Class != want {
			t.Errorf("%s: %+v", address, f)
		}
	}
}

func TestAMarkFreesOnlyTheSameOperation(t *testing.T) {
	for marked, later := range map[string]map[string]bool{
		"post /gl action=Continue&from=2027-01-01&csrf=a": {
			"post /gl csrf=b&from=2027-02-01&action=Continue&sort=name": true, "post /gl action=Continue&from=": true,
			"post /gl action=Continue&id=7": false, "post /gl action=Continue&from=2027-01-01&id=7": false, "post /gl?id=7 action=Continue&from=2027-01-01": false,
			"post /gl action=Yes&from=2027-01-01": false, "PUT /gl action=Continue&from=2027-01-01": false, "post /ar action=Continue&from=2027-01-01": false,
		},
		"POST /manager file=a.txt&what=peek": {"POST /manager file=b.txt&what=peek": true, "POST /manager file=a.txt&what=shred": false, "POST /manager file=a.txt&what=": false},
		`POST /manager {"arg":{"id":7,"how":"peek","dryRun":true}}`: {
			`POST /manager {"arg":{"id":8,"how":"peek","dryRun":true}}`: true,
			`POST /manager {"arg":{"id":7,"how":"zap","dryRun":true}}`:  false, `POST /manager {"arg":{"id":7,"how":"peek","dryRun":false}}`: false,
		},
		"POST /bills/7/totals":           {"POST /bills/8/totals": true, "POST /bills/8/copies": false, "POST /orders/8/totals": false},
		"POST /buttons/7/frob":           {"POST /buttons/8/frob": false},
		"POST /files/a/b.txt/versions":   {"POST /files/c.md/versions": true, "POST /files/c.md/locks": false},
		"POST /totals mode=1&year=2026":  {"POST /totals mode=1&year=2027": true, "POST /totals mode=2&year=2026": false},
		`POST /api {"x":1,"id":7}`:       {`POST /api {"x":1,"id":8}`: true, `POST /api {"x":2,"id":7}`: false},
		"POST /x.php page=totals&id=7":   {"POST /x.php page=totals&id=8": true, "POST /x.php page=frob&id=7": false},
		"POST /totals year=2027&remark=": {"POST /totals year=2027&remark=7+up": false},
		"POST /sql sql=select+1":         {"POST /sql sql=SELECT+*+FROM+bills": true, "POST /sql sql=select+frob()": false, "POST /sql sql=select+1+/*!x*/": false, "POST /sql sql=frob": false},
		`POST /sync {"since":1,"changes":[]}`: {
			`POST /sync {"since":2,"changes":[]}`: true, `POST /sync {"since":2,"changes":[7]}`: false, `POST /sync {"since":2,"changes":"a1b2c3"}`: false,
		},
		`PUT /ui/layout {"panes":{"a":1}}`:          {`PUT /ui/layout {"panes":{"b":["x"]}}`: true, `PUT /ui/layout {"panes":{},"owner":7}`: false},
		"get /t?action=tree_up&id=4 ## row-icon=Up": {"get /t?action=tree_up&id=5 ## row-icon=Up": true, "get /t?action=tree_down&id=4 ## row-icon=Down": false},
	} {
		offer := judge(marked)
		if offer.Operations == nil || offer.Frees == "" {
			t.Errorf("%s: no mark is offered", marked)
		}
		for line, freed := range later {
			r, c := corpus.Request(line)
			c.Marked = func(operation string) bool { return slices.Contains(offer.Operations, operation) }
			if f := classify.Request(r, c); (f.FreedBy == classify.ByMark) != freed || (f.Class == classify.Read) != freed {
				t.Errorf("%q, marked as %q: %q is %+v", marked, offer.Operations, line, f)
			}
		}
	}
}

func TestAMarkThatNamesNoFieldsFreesNoRequestThatHasThem(t *testing.T) {
	r, c := corpus.Request("post /gl action=Continue&from=2027-01-01")
	c.Marked = func(operation string) bool { return operation == "POST "+corpus.Site+"/gl action=Continue" }
	if f := classify.Request(r, c); f.Class != classify.Change || f.Operations == nil {
		t.Errorf("%+v", f)
	}
}

func TestWhatReadsAndMarksFree(t *testing.T) {
	sites, err := allowlist.New([]config.Site{{Rule: corpus.Site, Reads: []string{"POST /x/*"}}})
	if err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"POST /x/a b=1": classify.ByReads, "POST /x/create b=1": classify.ByReads, "POST /x/a b=1 ## header=X-HTTP-Method-Override: GET": classify.ByReads,
		"POST /y b=1": classify.ByMark, "POST /x/a b=1 ## probed=Save": classify.ByMark,
		"POST /x/pay sum=40": "", "POST /x/a action=delete": "", "POST /x/a?_method=DELETE": "", "POST /x/a _method=put": "",
		"POST /x/a b=1 ## probed=Delete": "", "POST /x/paying b=1": "", "POST /paying b=1": "", "POST /x/a text=Hello ## probed=Save": "",
	} {
		r, c := corpus.Request(line)
		c.Sites, c.Marked, c.Paying = sites, func(string) bool { return true }, strings.Contains(line, "paying")
		if f := classify.Request(r, c); f.FreedBy != want || (f.Class == classify.Read) != (want != "") || f.Summary == "" {
			t.Errorf("%s: %+v", line, f)
		}
	}
}

func TestOperationIsTheSameWhateverTheValues(t *testing.T) {
	for _, group := range [][]string{
		{`POST /bills/7/pay {"sum":40,"at":1}`, `POST /bills/8/pay?try=2 {"sum":41}`},
		{`POST /rpc {"jsonrpc":"2.0","method":"pay","params":[1]}`, `POST /rpc {"jsonrpc":"2.0","id":2,"method":"pay"}`},
	} {
		if a, b := judge(group[0]).Operation, judge(group[1]).Operation; a != b {
			t.Errorf("%q and %q", a, b)
		}
	}
	seen := map[string]bool{}
	lines := []string{"POST /a action=pay", "POST /a action=list", "PUT /a", "POST /b", "POST /b ## type=Ping", "GET /b", `POST /a {"jsonrpc":"2.0","method":"pay"}`}
	for _, line := range lines {
		seen[judge(line).Operation] = true
	}
	if len(seen) != len(lines)-1 {
		t.Errorf("got %v", seen)
	}
}

func TestSummariesActsAndSums(t *testing.T) {
	for line, want := range map[string]string{
		"DELETE /api/v1/bills/7":    "Delete bills 7, deletes, []",
		"PUT /notes/team%2Fplan {}": "Update notes team/plan, changes, []",
		"get /issues/3/close":       "Close issues 3, changes, []",
		`POST /db/ {"method":"model.party.party.write","params":[]}`:       "Write party, changes, []",
		`POST /graphql {"query":"mutation{payBill(input:{amount:40.5})}"}`: "Pay bill, pays, [40.5]",
		"DELETE /index.php?route=/shop/bills/7":                            "Delete bills 7, deletes, []",
		"post /bills/7?fee=2 _method=patch&total=40":                       "Update bills 7, changes, [2 40]",
		"post /ar.pl action=yes":                                           "Submit a form to /ar.pl, , []",
		"post /doku.php do[save]=1":                                        "Send “save” to /doku.php, changes, []",
		`WS /live {"type":"send"}`:                                         "Send “send” over the page's live connection, sends, []",
	} {
		f := judge(line)
		act := map[words.Act]string{words.Changes: "changes", words.Sends: "sends", words.Deletes: "deletes", words.Pays: "pays"}[f.Act]
		if got := fmt.Sprintf("%s, %s, %v", f.Summary, act, f.Sums); got != want {
			t.Errorf("%s: %q, want %q", line, got, want)
		}
	}
}

func TestSearchForm(t *testing.T) {
	search := &control.Form{Action: corpus.Site + "/r", Method: "POST", Fields: []control.Field{{Name: "a", Type: "search"}, {Name: "op", Type: "hidden"}, {Name: "submit", Type: "submit"}}}
	for line, want := range map[string]classify.Class{
		"post /r a=delete&csrf=1": classify.Read, "post /r a=tea&submit=Submit": classify.Read, "post /r a=tea&op=generate_totals": classify.Read,
		"post /r a=tea&op=delete": classify.Change, "post /r a=tea&to=kim": classify.Change, "post /other a=tea": classify.Change, "post /r a=tea ## script": classify.Change,
	} {
		r, c := corpus.Request(line)
		c.Search, c.Typed, c.Memory = search, []string{"delete"}, links.New()
		if f := classify.Request(r, c); f.Class != want {
			t.Errorf("%s: %+v", line, f)
		}
		if c.Search = nil; classify.Request(r, c).Class != want && !strings.Contains(line, "delete") && !strings.Contains(line, "Submit") {
			t.Errorf("%s, on going back to it", line)
		}
	}
}

func TestTypedTextNeverMakesARead(t *testing.T) {
	quoted := func(text string) string { data, _ := json.Marshal(text); return string(data) }
	texts := []string{"search", "Get Bills", "{ bills { id } }", "a&action=list", `a","action":"list`, `{"query":"{a}"}`, `{"method":"get","params":[]}`, "a/search", "a&draw=1&start=0&length=1", "page=1&limit=5", "resources", "ping", `{"type":"ping"}`, "2"}
	for _, text := range texts {
		for _, line := range []string{
			"POST /x action=" + url.QueryEscape(text), "POST /x note=" + text, "POST /x/" + url.PathEscape(text) + " a=1", `POST /x {"query":` + quoted(text) + `}`,
			`POST /x {"method":` + quoted(text) + `,"params":[]}`, `POST /x {"note":"` + text + `"}`, "POST /x " + text, "WS /live " + text,
		} {
			if f := judge(line + " ## typed=" + text); f.Class != classify.Change {
				t.Errorf("%s: %+v", line, f)
			}
		}
	}
}

func FuzzRequest(f *testing.F) {
	for row := range corpus.Requests() {
		line, _, _ := strings.Cut(row.Line, " ## ")
		f.Add(line, false)
	}
	f.Fuzz(func(t *testing.T, line string, scripted bool) {
		r, _ := corpus.Request(strings.ReplaceAll(line, " ## ", ""))
		found := classify.Request(r, classify.Context{Scripted: scripted})
		if found.Reason == "" || found.Final && found.Operations != nil || r.Method == http.MethodDelete && found.Class != classify.Change {
			t.Errorf("%+v", found)
		}
	})
}

func BenchmarkRequest(b *testing.B) {
	rows := `{"lines":[` + strings.Repeat(`{"name":"Alder Bakery","number":35},`, 20_000) + `1]}`
	for name, line := range map[string]string{
		"image": "GET /static/img/dot.svg?7", "rpc": `POST /db/ {"id":1,"method":"model.party.read","params":[[1]]}`, "large read": "POST /api/search " + rows, "large change": "POST /api/x " + rows,
	} {
		b.Run(name, func(b *testing.B) {
			r, c := corpus.Request(line)
			for b.Loop() {
				classify.Request(r, c)
			}
		})
	}
}
