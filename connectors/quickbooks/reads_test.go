package quickbooks

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"belay/connectors/quickbooks/fake"
	"belay/guard"
)

func TestPagingReachesEveryRowOnce(t *testing.T) {
	f := setUp(t)
	for i := range largestPage + 20 {
		f.server.Add("Vendor", fmt.Sprintf(`{"DisplayName": "Paper mill %04d"}`, i))
	}
	seen := map[string]int{}
	for start := "1"; start != ""; {
		text := f.Do("vendors", `{"name": "mill", "limit": 500, "start": `+start+`}`).Text
		if len(text) > 10_000 {
			t.Fatalf("a reply has %d characters", len(text))
		}
		for _, name := range regexp.MustCompile(`mill \d+`).FindAllString(text, -1) {
			seen[name]++
		}
		_, start, _ = strings.Cut(strings.TrimSuffix(text, "."), "start=")
	}
	for name, times := range seen {
		if times != 1 || len(seen) != largestPage+20 {
			t.Fatalf("%s came %d times, among %d", name, times, len(seen))
		}
	}
	if action := f.Action("import_expense", expense+`, "vendor": "Paper mill 1019"}`); !strings.Contains(action.View.Title, "mill 1019") {
		t.Errorf("a vendor on the second page was not found: %s", action.View.Title)
	}
}

func TestReads(t *testing.T) {
	f := setUp(t)
	f.addBill()
	f.server.Add("Vendor", `{"DisplayName": "Jo's Cafe", "Active": false}`)
	for _, c := range []struct{ tool, args, want string }{
		{"bills", `{"unpaid": true, "vendor": "Larch Paper", "to": "Jan 10, 2026"}`, `{"id":"201","date":"2026-01-10","vendor":"Larch Paper",` +
			`"amount":"18.40","balance":"18.40","currency":"USD","number":"INV-7","category":"Office Supplies"}` + "\nRows 1 to 1. There are no more."},
		{"bills", `{"from": "2026-01-11"}`, "No rows."},
		{"vendors", `{"name": "Jo's"}`, "No rows."},
		{"vendors", `{"name": "Jo's", "inactive": true}`, `"inactive":true`},
		{"accounts", `{"limit": 1}`, `{"id":"11","name":"Checking","type":"Bank","balance":"5200.50"}` + "\nRows 1 to 1. For more, call again with start=2."},
		{"accounts", `{"limit": 1001}`, "limit from 1 to 1000"},
		{"query", `{"query": "select count(*) from Account;"}`, "Count: 5"},
		{"query", `{"query": "SELECT * FROM Bill"}`, `"TotalAmt":"18.4"`},
		{"query", `{"query": "SELECT * FROM Vendor WHERE DisplayName IN ('Jo\\'s Cafe', 'this or that') AND Active = false"}`, `"Id":"202"`},
		{"query", `{"query": "SELECT * FROM Vendor WHERE Id = '1' or Id = '2'"}`, "no OR"},
		{"query", `{"query": "SELECT * FROM Vendor WHERE DisplayName = 'Jo's'"}`, "open quote"},
		{"query", `{"query": "SELECT * FROM Vendor MAXRESULTS 5"}`, "start and limit"},
		{"query", `{"query": "DELETE FROM Vendor"}`, "reads like SELECT"},
		{"query", `{"query": "SELECT * FROM Bill WHERE PrivateNote = 'x'"}`, "fault 4001"},
	} {
		if got := f.Call(c.tool, c.args).Text; !strings.Contains(got, c.want) {
			t.Errorf("%s %s:\n got %s\nwant %s", c.tool, c.args, got, c.want)
		}
	}
	if value, _ := json.Marshal(f.Do("expenses", "").Value); string(value) != `{"rows":[]}` {
		t.Errorf("a job would get %s", value)
	}
}

func TestAFaultIsNeverAnEmptyList(t *testing.T) {
	f := setUp(t)
	f.Do("vendors", "")
	for _, shape := range []fake.Shape{fake.Plain, fake.InQuery, fake.InUpload, fake.LowerCase, fake.XML} {
		for _, status := range []int{200, 400} {
			f.server.Inject(fake.Mishap{Route: "GET query", Reply: fake.Fault(status, shape, "6190", "Subscription ended")})
			f.expect(f.Call("vendors", ""), guard.Failed, "Subscription ended (fault 6190)")
		}
	}
	for name, reply := range troubles {
		f.server.Inject(fake.Mishap{Route: "GET query", Reply: reply, Times: 2 * readTries})
		if outcome := f.Call("vendors", ""); outcome.Status != guard.Failed {
			t.Errorf("%s: %s", name, outcome.Text)
		}
		f.server.Recover()
		f.server.Inject(fake.Mishap{Route: "GET query", Reply: reply})
		f.expect(f.Call("vendors", ""), guard.Done, "Larch Paper")
	}
}
