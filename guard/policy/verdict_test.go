package policy

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"belay/allowlist"
	"belay/internal/config"
)

func parse(t rapid.TB, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), CheckConfig)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return cfg
}

func addressUnder(host string) allowlist.Address {
	address, _ := allowlist.ParseURL("https://" + host)
	return address
}

func TestTheTable(t *testing.T) {
	const svc = "connections: {svc: {type: test}}\nrooms: {a: {}, none: {connections: []}}\n"
	const own = svc + "policy: mine\npolicies: {mine: {%s}}"
	effect := func(e Effect) Facts { return Facts{Effect: e} }
	for _, test := range []struct {
		config string
		in     Situation
		facts  Facts
		ruling Ruling
		row    int
	}{
		{svc, Situation{}, Facts{Effect: Reads, Forbidden: "own port"}, Refuse, 1},
		{svc, Situation{Room: "gone"}, effect(Reads), Refuse, 1},
		{svc, Situation{Room: "none"}, effect(Reads), Refuse, 1},
		{svc, Situation{ReadOnly: true, Mode: Automatic}, effect(KeepsInside), Refuse, 1},
		{svc + "policy: read-only", Situation{Trusted: true}, effect(Changes), Refuse, 1},
		{svc, Situation{Unattended: "park"}, Facts{Effect: Sends, NeedsOwner: "to others"}, Refuse, 1},
		{"connections: {svc: {type: test, off: [send]}}", Situation{}, effect(Reads), Refuse, 1},
		{"browser: {off: [browser_evaluate]}", Situation{}, Facts{Connection: "browser", Tool: "browser_evaluate"}, Refuse, 1},
		{fmt.Sprintf(own, "refuse: ['svc_*'], allow: [svc_send]"), Situation{}, effect(Reads), Refuse, 1},
		{"connections: {svc: {type: test, simulate: true}}", Situation{}, effect(MovesMoney), Simulate, 2},
		{svc + "rules: [{name: r, when: 'true', then: lead}]", Situation{Trusted: true}, effect(Reads), Ask, 3},
		{svc + "rules: [{name: r, when: 'true', then: lead}]", Situation{}, Facts{Covered: Lead}, Allow, 7},
		{svc + "policy: autonomous", Situation{}, effect(MovesMoney), Ask, 4},
		{svc + "policy: autonomous", Situation{}, Facts{Connection: "browser", Effect: Changes}, Ask, 4},
		{svc + "policy: autonomous", Situation{Room: "a"}, effect(Deletes), Ask, 4},
		{svc + "policy: autonomous", Situation{Room: "a"}, effect("new-kind"), Ask, 4},
		{svc + "policy: autonomous", Situation{Room: "a"}, effect(RunsCommand), Ask, 4},
		{svc + "policy: autonomous", Situation{}, effect(Deletes), Allow, 7},
		{fmt.Sprintf(own, "base: autonomous, ask: [svc_send]"), Situation{}, effect(Reads), Ask, 4},
		{fmt.Sprintf(own, "allow: ['*']"), Situation{Trusted: true}, effect(Checkpoint), Ask, 5},
		{svc + "policy: autonomous", Situation{}, effect(Checkpoint), Allow, 7},
		{svc + "policy: autonomous", Situation{Mode: Asking}, effect(Changes), Ask, 8},
		{svc + "policy: read-only", Situation{}, effect(Reads), Allow, 6},
		{svc, Situation{}, effect(KeepsInside), Allow, 6},
		{fmt.Sprintf(own, "base: read-only, allow: [svc_send]"), Situation{}, effect(Changes), Allow, 7},
		{"connections: {svc: {type: test, auto_approve: all}}", Situation{}, effect(Sends), Allow, 7},
		{"connections: {svc: {type: test, auto_approve: all}}\nrooms: {a: {}}", Situation{Room: "a"}, effect(Sends), Ask, 8},
		{svc, Situation{}, effect(Unclassified), Ask, 8},
		{svc, Situation{Unattended: "deny"}, effect(Changes), Skip, 8},
		{svc, Situation{Unattended: "deny", Watched: true}, effect(Changes), Ask, 8},
		{svc, Situation{Unattended: "allow"}, effect(Changes), Skip, 8},
		{svc + "unattended: allow", Situation{Unattended: "allow"}, effect(Changes), Allow, 8},
		{svc + "unattended: allow", Situation{Unattended: "allow"}, effect(Checkpoint), Skip, 5},
	} {
		if test.facts.Connection == "" {
			test.facts.Connection, test.facts.Tool = "svc", "svc_send"
		}
		v := NewRulebook(parse(t, test.config), Stored{}).Judge(test.in, test.facts)
		if v.Ruling != test.ruling || v.Row != test.row || v.Reason == "" {
			t.Errorf("%s\n%+v %+v\ngives %+v, want %v by row %d", test.config, test.in, test.facts, v, test.ruling, test.row)
		}
	}
}

func TestBadConfigurationsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"rooms:\n  a: {policy: standrad}":                                `line 2: there is no policy "standrad"; did you mean "standard"?`,
		"policies:\n  standard: {}":                                      "line 2: the policy \"standard\" is built in",
		"policies:\n  p: {ask: ['[']}":                                   "line 2: policy \"p\"",
		"sites:\n  - example.com/path":                                   "line 2: the site",
		"rules:\n  - {name: r, when: 'tol == 1', then: block}":           "line 2: rule \"r\": the condition is not valid CEL",
		"rules:\n  - {name: r, when: tool, then: block}":                 "true or false",
		"rules:\n  - {name: r, when: 'tool.matches(\"(\")', then: lead}": "not valid CEL",
		"rules:\n  - {name: r, when: 'true', then: advise}":              "needs a message",
	} {
		if _, err := config.Parse([]byte(text), CheckConfig); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestAMisspeltToolIsAnError(t *testing.T) {
	tools := func() (map[string][]Tool, error) {
		return map[string][]Tool{"browser": {{Name: "browser_evaluate"}}, "work": {{Name: "work_run_command"}}, "chat": nil}, nil
	}
	for text, want := range map[string]string{
		"browser: {off: [evaluate]}\npolicies: {p: {refuse: ['work_run_*', chat_send]}}": "<nil>",
		"browser: {off: [browser_evalute]}":                                              `did you mean "browser_evaluate"`,
		"policies: {p: {ask: [work_run_comand]}}":                                        `did you mean "work_run_command"`,
		"policies: {p: {refuse: ['wrok_*']}}":                                            "no tool is called",
	} {
		if err := CheckToolNames(parse(t, text), tools); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", text, err, want)
		}
	}
}

// BenchmarkVerdict reports how much longer a site's match and a verdict take with 10,000 sites and grants than with 10.
func BenchmarkVerdict(b *testing.B) {
	timeWith := func(n int) float64 {
		cfg, stored := parse(b, "connections: {svc: {type: test}}"), Stored{}
		for i := range n {
			cfg.Sites = append(cfg.Sites, config.Site{Rule: fmt.Sprintf("site%d.example", i)})
			stored.Grants = append(stored.Grants, Grant{Kind: GrantAlways, Connection: "svc", Tool: "svc_send", Account: fmt.Sprint("account", i)})
		}
		book, page := NewRulebook(cfg, stored), addressUnder("site7.example")
		facts := Facts{Connection: "svc", Tool: "svc_send", Account: "account7", Effect: Changes}
		book.Sites("")
		start := time.Now()
		for range 200_000 {
			if !book.Sites("").Match(page).Allowed || book.Judge(Situation{}, facts).Ruling != Allow {
				b.Fatal("not allowed")
			}
		}
		return float64(time.Since(start).Nanoseconds()) / 200_000
	}
	var small, large float64
	for b.Loop() {
		small, large = small+timeWith(10), large+timeWith(10_000)
	}
	b.ReportMetric(large/float64(b.N), "ns/verdict")
	b.ReportMetric(large/small, "x-of-10")
}
