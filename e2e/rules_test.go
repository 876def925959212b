package e2e

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay/e2e/rig"
	"belay/guard"
	"belay/guard/policy"
)

// TestEveryExampleOfARule tries each condition that the Rules page or the manual offers on real clicks and QuickBooks changes.
func TestEveryExampleOfARule(t *testing.T) {
	t.Parallel()
	company, site := startQuickBooks(t), rig.NewSite(t)
	b := rig.Start(t, fmt.Sprintf("sites: [%s]\napprovals: {wait: 1ms}\nconnections:\n  books: %s", site.URL, company.Settings()))
	connectBooks(t, b, company)
	bill := company.Add("Bill", `{"VendorRef": {"value": "8"}, "Line": [{"Amount": 3000, "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]}`)
	if err := os.WriteFile(filepath.Join(b.Workspace, "scan.txt"), []byte("a receipt"), 0o600); err != nil {
		t.Fatal(err)
	}
	agent, alone := b.Agent(), b.Agent("--unattended", "deny")
	open := func(a *rig.Agent, control string) {
		site.Page("/", `<form method=post action=/x><input type=hidden name=bill value=7>`+control+`</form>`)
		a.Go(site.URL)
	}
	for _, label := range []string{"Pay $2,450.00", "Pay $184.00", "Pay 50,00 €", "Pay now", "Send"} {
		open(agent, "<button id=t>"+label+"</button>")
		agent.Expect("^Held", "browser_click", rig.Args{"target": "#t"})
	}
	open(agent, "<input type=file id=t aria-label=Scan>")
	agent.Expect("^Held", "browser_fill_form", rig.Args{"fields": []rig.Args{{"target": "#t", "name": "Scan", "type": "file", "value": "scan.txt"}}})
	open(alone, "<button id=t>Delete</button>")
	alone.Expect("^Skipped", "browser_click", rig.Args{"target": "#t"})
	agent.Expect("^Held", "books_pay_bill", rig.Args{"bill": bill, "amount": "$1,240.00", "paid_from": "Checking", "date": "2026-03-05"})
	agent.Expect("^Held", "books_import_expense", rig.Args{"amount": "18.40", "category": "71", "paid_from": "Checking", "date": "2026-03-05"})
	alone.Expect("^Skipped", "books_delete", rig.Args{"kind": "bill", "id": bill})

	// Each call is known by a part of its title.
	const payments = "2,450.00|184.00|50,00|Pay now|1240.00"
	applies := map[string]string{
		`effect == "moves-money"`:                  payments,
		`effect == "moves-money" && amount > 1000`: "2,450.00|Pay now|1240.00",
		`amount > 0`:                                        payments + "|18.40|Delete bill",
		`amount > 0 && currency != "USD"`:                   "50,00|Pay now",
		`effect == "deletes"`:                               "“Delete”|Delete bill",
		`effect == "deletes" && !attended`:                  "“Delete”|Delete bill",
		`effect == "sends"`:                                 "“Send”",
		`kind == "upload"`:                                  "scan.txt",
		`!(effect in ["reads", "keeps-inside"])`:            payments + "|“Send”|scan.txt|“Delete”|18.40|Delete bill",
		`tool == "books_import_expense" && !has(args.memo)`: "18.40",
	}
	for _, when := range exampleConditions(t, b) {
		var trial guard.RuleTrial
		status, want := b.API(http.MethodPost, "/api/rules/try", map[string]string{"when": when}, &trial), strings.Split(applies[when], "|")
		missing := slices.ContainsFunc(want, func(part string) bool {
			return part == "" || !slices.ContainsFunc(trial.Matches, func(call guard.TriedCall) bool { return strings.Contains(call.Title, part) })
		})
		if status != http.StatusOK || missing || trial.Matched != len(want) || trial.Failed > 0 {
			t.Errorf("%s should apply to %q, and gives %d %+v", when, want, status, trial)
		}
	}
}

func exampleConditions(t *testing.T, b *rig.Belay) (conditions []string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, b.URL+"/rules", nil)
	request.Header.Set("Authorization", "Bearer "+b.Token())
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	for pattern, text := range map[string]string{`example">([^<]+)<`: string(page), `(?m)^    when: (.*)`: manual(t)["docs/approvals.md"]} {
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
		if len(found) == 0 {
			t.Fatalf("no example fits %s", pattern)
		}
		for _, match := range found {
			conditions = append(conditions, html.UnescapeString(match[1]))
		}
	}
	for _, topic := range policy.Topics {
		when, _, _ := policy.Condition{Topic: topic.Name}.Write()
		conditions = append(conditions, when)
	}
	return conditions
}
