package inbox

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/shopspring/decimal"

	"belay/e2e/rig"
	"belay/guard"
	"belay/internal/config"
)

var ruleScenes = map[string]func(*testing.T, scene){
	"a common rule is tried, saved and edited":         commonRule,
	"a rule that cannot be evaluated is on Home":       brokenRule,
	"the card for belay.yaml has sentences and a diff": settingsCard,
}

func paymentOf(dollars int64) guard.Action {
	a := payment(fmt.Sprintf("$%d.00", dollars))
	a.Effect, a.Amount, a.Currency = guard.MovesMoney, decimal.NewFromInt(dollars), "USD"
	return a
}

func commonRule(t *testing.T, s scene) {
	large, small := s.ask(s.run, paymentOf(2450)), s.ask(s.run, paymentOf(184))
	try := func(limit string) {
		s.Enter("Only over", limit)
		s.Must(s.Locator("#common-rule button").Click())
	}
	s.Visit("/rules")
	try("1.000")
	s.Sees("can be read in two ways")
	try("$1,000")
	s.Sees("tried on 2 recent calls, and applies to 1")
	s.Sees("Pay $2450.00")
	s.Inspect("rule-tried", strings.TrimPrefix(s.URL(), s.url))
	if len(s.Guard.Rules()) != 0 {
		t.Fatal("trying saved the rule")
	}
	s.Push("Save rule")
	s.Sees("Written by owner")
	needs := func(card guard.Card) guard.Role { return must(s.Guard.Card(t.Context(), card.ID)).Needs }
	if needs(large) != guard.Owner || needs(small) != "" {
		t.Errorf("the cards need %q and %q", needs(large), needs(small))
	}

	s.Must(s.Locator(`a:text-is("Edit")`).Click())
	s.Enter("When", "amount > 100")
	s.Push("Try it on recent calls")
	s.Sees("applies to 2")
	s.Push("Save rule")
	rig.Eventually(t, "the small payment needs an owner", func() bool { return needs(small) == guard.Owner })
	if rules := s.Guard.Rules(); len(rules) != 1 || rules[0].Name != "Payments over $1,000" {
		t.Errorf("the rules are %+v", rules)
	}
}

func brokenRule(t *testing.T, s scene) {
	const when = "args.sum > 5"
	s.expect(http.StatusOK, s.owner, "POST /api/rules", ruleBody{Name: "Large sums", When: when, Then: "block"})
	if o := s.do(s.run, payment("$40")); o.Status != guard.Refused {
		t.Fatal(o.Text)
	}
	s.Sees("The rule “Large sums” cannot be evaluated")
	s.Inspect("home-broken-rule", "/")
	s.Inspect("rule-failing", "/rules?then=block&when="+url.QueryEscape(when))
	s.Sees("would have refused")
	s.Visit("/")
	s.Push("Dismiss")
	s.Lacks("cannot be evaluated")
	s.do(s.run, payment("$41"))
	s.Sees("cannot be evaluated")
	s.expect(http.StatusOK, s.owner, "PUT /api/rules/"+s.Guard.Rules()[0].ID, ruleBody{Name: "Large sums", When: "amount > 5", Then: "block"})
	s.Lacks("cannot be evaluated")
	s.expect(http.StatusForbidden, s.join(guard.Member), "POST /api/rules/try", conditionBody{when})
}

func settingsCard(t *testing.T, s scene) {
	wider := strings.Replace(testConfig, "{sites: [vendor.example],", "{policy: autonomous, sites: [{site: vendor.example, safe: [Pay]}],", 1)
	s.Guard.Reconfigure(t.Context(), must(config.Parse([]byte(wider))), nil)
	s.Inspect("settings-card", "/")
	s.Sees("On vendor.example, the control “Pay” needs no card.")
	s.Must(s.Locator(`.diff .added:has-text("policy: autonomous")`).WaitFor())
}
