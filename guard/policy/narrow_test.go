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
		{"sites: [a.example]", "sites: [b.example]", "Every run: Agents may open b.example."},
		{"sites: [a.example]", "sites: [{site: a.example, reads: [POST /x], private: true}]", "Every run: a.example may lead to an address inside your network.\nEvery run: On a.example, the request POST /x counts as a read and needs no card."},
		{"rooms: {a: {sites: []}}", "rooms: {a: {sites: [{site: a.example, safe: [Pay]}]}}", "Room a: Agents may open a.example.\nRoom a: On a.example, the control “Pay” needs no card."},
		{"", "policy: autonomous\nunattended: allow", "Every run: Runs follow the policy autonomous in place of standard, so most changes at connections need no card.\n" +
			"Every run: When nobody is there, most changes at connections run without a card."},
		{"sites: [a.example]", "sites: [{site: a.example, typing: free}]", "Every run: Agents may type on a.example without a card."},
		{"sites: [{site: a.example, typing: free}]", "sites: [{site: a.example, typing: ask}]", ""},
		{"sites: [{site: a.example, typing: free}]", "sites: [{site: a.example, typing: free}]", ""},
		{"workspace: /w", "workspace: /", "Workspace: Agents may read, write and upload the files in / in place of /w."},
		{"browser: {off: [browser_evaluate], simulate: true}", "", "Browser: The browser's tool browser_evaluate is no longer switched off.\n" +
			"Browser: Changes in the browser are made for real, and no longer simulated."},
		{"rules: [{name: r, when: 'true', then: owner}]", "", "Rules: The rule “r” no longer holds as it was written."},
		{"", "connections: {c: {type: t, url: x}}", "Connections: Agents may use a new connection, c."},
		{"connections: {c: {type: t, url: x}}", "connections: {c: {type: t, url: y}}", "Connections: The setting connections › c › url changes from x to y."},
		{"connections: {c: {type: t, run: [a, b]}}", "connections: {c: {type: t, run: [b, a]}}", "Connections: The setting connections › c › run changes from a, b to b, a."},
		{"", "records: {audit_values: true}", "Records: The audit log keeps the values of actions."},
		{"", "approvals: {expire: 2h}", "Approvals: A card can be approved for 2h in place of 1h."},
		{job, strings.Replace(job, "a.example", "b.example", 1), "Jobs: The job j has new or changed steps."},
		{"", "jobs: {j: {schedule: '0 2 * * *', steps: [{for_each: rows, steps: [{browser_click: {target: x}, permit: 5}]}]}}", "Jobs: There is a new job, j.\n" +
			"Jobs: The job j starts by itself, on the schedule 0 2 * * *.\nJobs: The job j has a new or changed step with a permit, whose change needs no card."},
		{"rooms: {a: {}}", "sites: [b.example]\nrooms: {a: {}}", "Room a, No room: Agents may open b.example."},
	} {
		old, next := parse(t, test.old), parse(t, test.next)
		if waits := inLines(Differences(Narrowed(old, next), next)); waits != test.waits {
			t.Errorf("from %s\nto %s\nwaits for %q\nwant      %q", test.old, test.next, waits, test.waits)
		}
	}
}
