package guard

import (
	"errors"
	"strings"
	"testing"
)

func inLines(fields []Field) string {
	var lines []string
	for _, field := range fields {
		lines = append(lines, field.Label+": "+field.Value)
	}
	return strings.Join(lines, "\n")
}

func TestWhatWaitsForAnOwner(t *testing.T) {
	const job = "jobs:\n  j: {steps: [{browser_navigate: {url: 'https://a.example'}}]}\n"
	for _, test := range []struct{ old, next, waits string }{
		{"sites: [a.example, b.example]", "# moved\nsites: [' B.example/', a.example]", ""},
		{"sites: [{site: a.example, safe: [Pay], private: true}]", "sites: [a.example]", ""},
		{"policy: autonomous\nunattended: allow\nkeep_cookies: true", "policy: read-only\nunattended: park\napprovals: {wait: 2m}", ""},
		{"connections: {c: {type: t, auto_approve: all}, d: {type: t}}\nrooms: {a: {}}", "connections: {c: {type: t, off: [x], simulate: true}}", ""},
		{"", "policy: mine\npolicies: {mine: {ask: [x]}}\nrules: [{name: r, when: 'true', then: block}]", ""},
		{job, "\n\n" + job, ""},
		{job, "", ""},
		{"sites: [a.example]", "sites: [b.example]", "sites: Add b.example"},
		{"sites: [a.example]", "sites: [{site: a.example, reads: [POST /x], private: true}]", "sites › a.example › private: Set to true\nsites › a.example › reads: Add POST /x"},
		{"rooms: {a: {sites: []}}", "rooms: {a: {sites: [{site: a.example, safe: [Pay]}]}}", "rooms › a › sites: Add a.example, with {safe: [Pay]}"},
		{"", "policy: autonomous\nunattended: allow", "policy: Change from standard to autonomous\nunattended: Change from deny to allow"},
		{"workspace: /w", "workspace: /", "workspace: Change from /w to /"},
		{"browser: {off: [browser_evaluate], simulate: true}", "", "browser › off: Remove browser_evaluate\nbrowser › simulate: No longer true"},
		{"rules: [{name: r, when: 'true', then: owner}]", "", "rules: Remove {name: r; then: owner; when: true}"},
		{"", "connections: {c: {type: t, url: x}}", "connections: Add c, with {settings: {url: x}; type: t}"},
		{"connections: {c: {type: t, url: x}}", "connections: {c: {type: t, url: y}}", "connections › c › settings › url: Change from x to y"},
		{"connections: {c: {type: t, run: [a, b]}}", "connections: {c: {type: t, run: [b, a]}}", "connections › c › settings › run: Put in this order: [b, a]"},
		{"", "records: {audit_values: true}", "records › audit_values: Set to true"},
		{"", "approvals: {expire: 2h}", "approvals › expire: Change from 1h0m0s to 2h0m0s"},
		{job, strings.Replace(job, "a.example", "b.example", 1), "jobs › j › steps: Remove {call: {browser_navigate: {url: https://a.example}}}\n" +
			"jobs › j › steps: Add {call: {browser_navigate: {url: https://b.example}}}"},
	} {
		old, next := parse(t, test.old), parse(t, test.next)
		if waits := inLines(differences(narrowed(old, next), next)); waits != test.waits {
			t.Errorf("from %s\nto %s\nwaits for %q\nwant      %q", test.old, test.next, waits, test.waits)
		}
	}
}

func TestReconfigure(t *testing.T) {
	r := newRig(t, base+"sites: [a.example]\npolicy: autonomous")
	run := r.start(RunOptions{})
	allowed := func(rule string) bool { return run.Sites().Match(addressUnder(rule)).Allowed }
	change := func(text string) { r.Reconfigure(t.Context(), parse(t, base+text), nil) }

	change("sites: [b.example]")
	first := r.pending()[0]
	if allowed("a.example") || allowed("b.example") || r.Problem() == "" || first.Kind != KindCheckpoint {
		t.Fatal("the removal must hold at once, and the addition wait")
	}
	r.held(run, `{"text":"tighter at once"}`)
	r.fails(r.press(lead, first, Once), ErrForbidden)
	r.fails(r.press(owner, first, Always), ErrNotOffered)

	change("sites: [c.example]")
	r.fails(r.press(owner, first, Once), ErrConflict)
	r.Reconfigure(t.Context(), nil, errors.New("line 3 is wrong"))
	if !strings.Contains(r.Problem(), "3 is wrong") {
		t.Errorf("the problem is %q", r.Problem())
	}
	change("sites: [c.example]")
	cards := r.pending()
	if len(cards) != 2 {
		t.Fatalf("%d cards wait", len(cards))
	}
	r.must(r.press(owner, cards[1], Once))
	r.until("it is in force", func() bool { return allowed("c.example") && r.Problem() == "" })
}

func TestWhatTheFileSaysButIsNotInForceIsReported(t *testing.T) {
	r := newRig(t, base)
	r.Reconfigure(t.Context(), parse(t, base+"listen: 0.0.0.0:1"), nil)
	if !strings.Contains(r.Problem(), "restarted") || r.Config().Listen == "0.0.0.0:1" || len(r.pending()) != 0 {
		t.Errorf("it listens at %s, with the problem %q", r.Config().Listen, r.Problem())
	}
	r.Reconfigure(t.Context(), parse(t, base+"sites: [a.example]"), nil)
	card := r.pending()[0]
	r.expect(r.answer(r.own, card, Reject), Rejected)
	r.Reconfigure(t.Context(), parse(t, base+"sites: [a.example] # please"), nil)
	if len(r.pending()) != 1 || len(r.Config().Sites) != 0 || !strings.Contains(r.Problem(), "not in force") {
		t.Errorf("%d cards, with the problem %q", len(r.pending()), r.Problem())
	}
}

func TestALooserPolicyHoldsOnlyForNewRuns(t *testing.T) {
	r := newRig(t, base)
	old := r.start(RunOptions{})
	r.Reconfigure(t.Context(), parse(t, base+"policy: autonomous"), nil)
	card := r.pending()[0]
	r.must(r.press(owner, card, Once))
	r.reaches(card, StateDone)
	r.held(old, `{"text":"old"}`)
	r.call(r.start(RunOptions{}), `{"text":"new"}`, Done)
	r.must(r.SetAutomatic(t.Context(), member, old.ID(), true))
	r.call(old, `{"text":"switched"}`, Done)
	r.Reconfigure(t.Context(), parse(t, base), nil)
	r.held(old, `{"text":"tightened"}`)
	r.sent("new", "switched")
}
