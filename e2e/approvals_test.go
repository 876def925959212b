package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"belay/connectors/quickbooks/fake"
	"belay/e2e/rig"
)

const withWorkspace = shortWait + "connections: {work: {type: workspace}}\n"

func TestExplain(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, withWorkspace+`rooms: {desk: {}}
rules: [{name: no keys, when: "tool == 'work_write_file' && args.path.endsWith('.key')", then: block}]
jobs: {night: {room: desk, steps: [work_list_files: {}]}}`)
	agent := b.Agent("--room", "desk")
	agent.Expect("^Held", "work_write_file", rig.Args{"path": "a.txt", "content": "text"})
	card := b.Card()
	b.Decide(card, "always")
	collect(t, agent, card)
	write := func(path string) string { return `work_write_file {"path":"` + path + `","content":""}` }
	for args, want := range map[string]string{
		write("b.txt"):                      `ask, by row 8`,
		write("b.txt") + " --room desk":     `allow, by row 7 .*owner always allows it \(grant_`,
		write("b.txt") + " --job night":     `skip, by row 8`,
		write("a.txt") + " --room desk":     `Overwrite a.txt\s+ask, by row 4`,
		write("b.key") + " --json":          `"rule": "no keys"`,
		write("../b.txt"):                   `refuse, by row 1 .*outside the workspace`,
		"note_save --read-only":             `refuse, by row 1`,
		card.ID:                             `allow, by row 7 .*\s+At the time: ask, by row 8`,
		"work_wirte_file":                   `did you mean "work_write_file"`,
		`browser_click {"target":"button"}`: `depends on its page`,
	} {
		var result rig.Result
		rig.Eventually(t, "the receipt is on the disk", func() bool {
			result = b.Run("", strings.Fields("explain "+args)...)
			return result.Status != 1
		})
		if !regexp.MustCompile(want).MatchString(result.Stdout + result.Stderr) {
			t.Errorf("explain %s gives %+v, want %s", args, result, want)
		}
	}
	if _, err := os.Stat(filepath.Join(b.Workspace, "b.txt")); err == nil {
		t.Error("explaining a call ran it")
	}
}

func TestTheManualsRulesHoldOnRealCalls(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "approvals.md"))
	books, fakeErr := fake.Start()
	if err != nil || fakeErr != nil {
		t.Fatal(err, fakeErr)
	}
	defer books.Close()
	rules := regexp.MustCompile("(?s)\nrules:\n[^`]+").Find(manual)
	b := rig.Start(t, shortWait+"connections:\n  books: "+books.Settings()+string(rules))
	b.API(http.MethodPut, "/api/connections/books/secret", books.Secrets(), nil)
	agent := b.Agent()
	expense := rig.Args{"vendor": "Larch Paper", "amount": "999.99", "date": "2026-03-04", "paid_from": "Checking", "category": "Travel"}
	bill := books.Add("Bill", `{"VendorRef": {"value": "8"}, "Line": [{"Amount": 3000, "AccountBasedExpenseLineDetail": {"AccountRef": {"value": "71"}}}]}`)
	agent.Expect("Larch Paper", "books_vendors", nil)
	agent.Expect("(?s)^Held.*anyone on the team", "books_create_vendor", rig.Args{"name": "Alder"})
	agent.Expect("(?s)^Held.*anyone on the team.*in the memo", "books_import_expense", expense)
	agent.Expect("(?s)^Held.*large payments.*by an owner", "books_pay_bill", rig.Args{"bill": bill, "amount": "$1,240.00", "paid_from": "Checking", "date": "2026-03-05"})
}

func TestAPersonEditsAndPicksWhatIsWritten(t *testing.T) {
	t.Parallel()
	b := rig.Start(t, withWorkspace)
	agent := b.Agent()
	approve := func(more rig.Args, told, file string) {
		t.Helper()
		card := b.Card()
		more["choice"], more["digest"] = "once", card.Digest
		status := b.API(http.MethodPost, "/api/approvals/"+card.ID+"/decision", more, nil)
		reply := collect(t, agent, card)
		if got, _ := os.ReadFile(filepath.Join(b.Workspace, "a.txt")); status != http.StatusOK || string(got) != file || !strings.Contains(reply.Text, told) {
			t.Fatalf("status %d, the file holds %q, and the agent is told %q", status, got, reply.Text)
		}
	}
	agent.Expect("^Held", "work_write_file", rig.Args{"path": "a.txt", "content": "draft"})
	approve(rig.Args{"edits": rig.Args{"content": "one\ntwo\n"}}, "owner changed “Content”", "one\ntwo\n")
	agent.Expect("^Held", "work_edit_file", rig.Args{"path": "a.txt", "edits": []rig.Args{{"old": "one", "new": "1"}, {"old": "two", "new": "2"}}})
	approve(rig.Args{"parts": []string{"2"}}, "not done: Line 1", "one\n2\n")
}
