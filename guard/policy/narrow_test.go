package policy

import (
	"strings"
	"testing"
)

func inLines(fields []Difference) string {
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
		{"sites: [a.example]", "sites: [{site: a.example, typing: free}]", "sites › a.example › typing: Set to free"},
		{"sites: [{site: a.example, typing: free}]", "sites: [{site: a.example, typing: ask}]", ""},
		{"sites: [{site: a.example, typing: free}]", "sites: [{site: a.example, typing: free}]", ""},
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
		if waits := inLines(Differences(Narrowed(old, next), next)); waits != test.waits {
			t.Errorf("from %s\nto %s\nwaits for %q\nwant      %q", test.old, test.next, waits, test.waits)
		}
	}
}
