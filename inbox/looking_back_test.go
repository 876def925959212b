package inbox

import (
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mxschmitt/playwright-go"
	"github.com/shopspring/decimal"

	"belay/audit"
	"belay/audit/recording"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/config"
)

var lookingBackScenes = map[string]func(*testing.T, scene){
	"one search says who approved a payment":       oneSearch,
	"the audit log is searched by what it shows":   auditSearch,
	"a replay shows each step's own page":          ownPages,
	"a run's page has its cards, files and sequel": runsPage,
	"deleting a recording reaches its cards":       deletingARecording,
	"nothing links to what was removed":            noDeadLinks,
	"removing an owner ends their tokens":          removingAnOwner,
	"names and passwords cannot be mistyped":       mistyping,
	"look: long names":                             longNamesLookRight,
}

func (s scene) download(link string) string {
	file := must(s.ExpectDownload(func() error { return s.Text(link).Click() }))
	return string(must(os.ReadFile(must(file.Path()))))
}

func oneSearch(t *testing.T, s scene) {
	// The reader is in Tokyo, where this is already March.
	must(must(s.Context().NewCDPSession(s.Page)).Send("Emulation.setTimezoneOverride", map[string]any{"timezoneId": "Asia/Tokyo"}))
	march, lead := time.Date(2026, 2, 28, 20, 0, 0, 0, time.UTC), s.join(guard.Lead)
	for i, payee := range []string{"Larch Paper", "Larch Paper", "Birch Ink"} {
		click := payment(fmt.Sprint("$", i))
		click.Amount, click.Currency = decimal.New(12405, -1), "USD"
		click.View.Payee, click.View.Fields[0].Value = payee, "=cmd|x;@SUM(1)"
		click.View.Title = "=" + click.View.Title
		card := s.ask(s.run, click)
		s.expect(http.StatusOK, lead, "POST /api/approvals/"+card.ID+"/decision", guard.Decision{Choice: guard.Once, Digest: card.Digest})
		if receipt := s.receiptOf(t, card); i != 1 {
			must(s.DB.Change(t.Context(), `DELETE FROM receipts WHERE id = $1`, receipt.ID))
			receipt.Started = march
			s.Recorder.Record(receipt)
		}
	}
	s.Visit("/receipts")
	s.Enter("Search the receipts", "larch paper")
	s.Enter("From", "2026-03-01")
	s.Enter("To", "2026-03-31")
	must(s.GetByLabel("Approved by").SelectOption(playwright.SelectOptionValues{Labels: &[]string{"lead"}}))
	s.Push("Search")
	s.Sees("Show all receipts")
	row := must(s.Locator("tbody tr").InnerText()) // which fails if there are several
	for _, want := range []string{"Larch Paper", "vendor.example", "1240.50 USD", "lead", "1 Mar 2026, 05:00"} {
		if !strings.Contains(row, want) {
			t.Errorf("the row lacks %s: %s", want, row)
		}
	}
	exported := s.download("Export as CSV")
	rows := must(csv.NewReader(strings.NewReader(strings.TrimPrefix(exported, "\uFEFF"))).ReadAll())
	if len(rows) != 2 || rows[1][0] != "2026-03-01 05:00:00" || !slices.Contains(rows[1], "lead") || rows[1][1][:2] != "'=" || !strings.Contains(exported, ";'@SUM") {
		t.Errorf("exported: %s", exported)
	}
	s.Enter("To", "2026-01-01")
	s.Push("Search")
	s.Sees("The first day is after the last")
}

func auditSearch(t *testing.T, s scene) {
	s.answer(s.run, s.ask(s.run, payment("$1")), guard.Once)
	s.Must(s.Log.Commit(t.Context(), nil, audit.Entry{Event: "person.role-changed", Actor: "owner", Subject: "Özil & Co", Room: "payables"}))
	s.Visit("/audit")
	for _, search := range []string{"Card approved", "Person role changed özil & co in payables", "Card approved " + time.Now().Format("2 Jan 2006")} {
		s.Enter("Search the log", search)
		s.Follow(s.Button("Search"))
		if entry := must(s.Locator(".entry summary").InnerText()); !strings.Contains(entry, search[:13]) || !strings.Contains(entry, time.Now().Format("Jan 2006")) {
			t.Errorf("%s finds %s", search, entry)
		}
	}
	s.Visit("/audit?search=Card+approved+1+Mar+2020")
	s.Sees("No entry matches")
}

func opening(address string, outcome guard.Outcome) guard.Action {
	return guard.Action{
		Call:   guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_navigate", Args: args("url", address)},
		Effect: guard.Reads, Run: func(context.Context, guard.Approval) guard.Outcome { return outcome },
	}
}

func ownPages(t *testing.T, s scene) {
	run, skipped := s.start(guard.RunOptions{ReadOnly: true}), payment("$1")
	run.NameClient("claude-code")
	skipped.View.Picture = []byte("bill 1")
	s.do(run, opening("https://vendor.example/bills/1?session=x", guard.Success("Opened.")))
	s.do(run, skipped)
	s.do(run, opening("https://vendor.example/gone", guard.Outcome{Status: guard.Done, BrokenPage: "the site answered with HTTP status 500"}))
	s.do(run, opening("https://vendor.example/bills/2", guard.Success("Opened.")))
	s.Recorder.Record(recording.Receipt{Run: run.ID(), Tool: "model", Status: "done"})
	run.Picture([]byte("bill 2"))
	run.Close("done")

	s.Visit("/runs")
	s.Must(s.Text("claude-code on vendor.example/bills/1").Click())
	s.Sees("1 failed")
	for step, want := range map[string]string{"1": "", "2": "bill 1", "3": "", "4": "bill 2", "5": ""} {
		s.Visit("/runs/" + run.ID() + "?step=" + step)
		if shown := must(s.Evaluate(`Promise.all([...document.querySelectorAll('.shot img')].map(async (i) => (await fetch(i.src)).text())).then(String)`)); shown != want {
			t.Errorf("step %s shows %q, want %q", step, shown, want)
		}
		if step == "3" && must(s.Locator(".step .good").Count()) > 0 {
			t.Error("the step that failed has something green")
		}
	}
}

func runsPage(t *testing.T, s scene) {
	job, workspace := s.start(guard.RunOptions{Door: "job", Job: "bills", Unattended: "park"}), s.Guard.Config().Workspace
	for _, name := range []string{"März & co.html", "other.txt"} {
		s.Must(os.WriteFile(filepath.Join(workspace, name), []byte("<h1>Bill"), 0o600))
	}
	s.do(job, opening("https://vendor.example/", guard.Outcome{Status: guard.Done, Files: []string{"März & co.html", "deleted.pdf"}}))
	note := s.note(args("text", "one"))
	note.Durable = true
	go s.do(job, note) // it waits, as a parked run does
	s.Visit("/runs/" + job.ID())
	s.Sees("Add a note to bill 1042")
	s.Sees("No longer in the workspace")
	if content := s.download("März & co.html"); content != "<h1>Bill" {
		t.Errorf("the file holds %q", content)
	}
	s.expect(http.StatusNotFound, s.owner, "GET /api/runs/"+job.ID()+"/file?name=other.txt", nil)

	job.Close("skipped")
	s.Push("Add note")
	s.Sees("Settled since it ended")
	s.Sees("2 done")
}

func deletingARecording(t *testing.T, s scene) {
	click, left := payment("$40"), s.note(args("text", "acct-one"))
	click.View.Picture, left.Durable = picture(), true
	job := s.start(guard.RunOptions{Door: "job", Job: "bills", Unattended: "park"})
	go func() { s.do(job, click); s.do(job, left) }()
	s.Push("Pay $40")
	s.Sees("Add note")
	job.Close("skipped")
	s.Visit("/runs/" + job.ID())
	s.Push("Delete recording")
	s.Confirm()
	s.Sees("still waits")
	s.Must(s.Text("Reject with a note").Click())
	s.Enter("What should the agent do instead?", "not acct-one")
	s.Push("Reject and send the note")
	s.Sees("Settled since it ended")
	s.Push("Delete recording")
	s.Confirm()
	s.Sees("Recording deleted")
	for _, card := range must(s.Guard.Cards(t.Context(), guard.CardFilter{Run: job.ID()})) {
		s.Visit("/approvals/" + card.ID)
		s.Sees("by owner")
		s.expect(http.StatusNotFound, s.owner, "GET /api/approvals/"+card.ID+"/picture", nil)
		if kept := s.expect(http.StatusOK, s.owner, "GET /api/approvals/"+card.ID, nil).body; strings.Contains(kept, "acct-one") || strings.Contains(kept, "$40") {
			t.Errorf("the card still holds %s", kept)
		}
	}
	s.Visit("/receipts?search=acct")
	s.Sees("No receipt matches")
}

func noDeadLinks(t *testing.T, s scene) {
	s.run.Close("done")
	pages := []string{"/", "/runs", "/receipts", "/audit", "/grants"}
	for _, deleted := range []bool{false, true} {
		run := s.start(guard.RunOptions{Room: "payables", Job: "gone"})
		card := s.ask(run, s.note(args("text", "one")))
		s.answer(run, card, guard.Reject)
		run.Close("done")
		if pages = append(pages, "/approvals/"+card.ID); deleted {
			s.receiptOf(t, card)
			s.expect(http.StatusOK, s.owner, "DELETE /api/runs/"+run.ID(), nil)
		} else {
			pages = append(pages, "/runs/"+run.ID(), "/receipts/"+s.receiptOf(t, card).ID)
		}
	}
	s.Visit("/rooms/payables")
	before, _, _ := strings.Cut(testConfig, "rooms:")
	s.Guard.Reconfigure(t.Context(), must(config.Parse([]byte("workspace: "+s.Guard.Config().Workspace+before))), nil)
	s.Sees("Not Found") // the open page does not go on showing the room
	for _, page := range pages {
		s.Visit(page)
		for _, link := range must(s.Evaluate(`[...new Set([...document.querySelectorAll('main a[href^="/"]')].map((a) => a.pathname))]`)).([]any) {
			if reply := s.send(s.owner, "GET "+link.(string), nil); reply.status != http.StatusOK {
				t.Errorf("%s links to %s, which gives %d", page, link, reply.status)
			}
		}
	}
}

func removingAnOwner(t *testing.T, s scene) {
	s.expect(http.StatusOK, s.owner, "POST /api/users", userBody{"dana", guard.Owner, password})
	dana := s.signIn("dana")
	s.expect(http.StatusOK, dana, "POST /api/tokens", tokenBody{Name: "her laptop"})
	s.expect(http.StatusOK, dana, "POST /api/metrics-token", nil)
	s.expect(http.StatusOK, s.owner, "POST /api/tokens", tokenBody{Name: "server"})
	s.Visit("/team")
	s.Push("Remove")
	s.Sees("the agent token “her laptop”, and its runs")
	s.Sees("the metrics token")
	s.Confirm()
	s.Sees("Removed")
	if left := must(s.Tokens.List(t.Context())); len(left) != 1 || left[0].Name != "server" {
		t.Errorf("left: %v", left)
	}
}

func mistyping(_ *testing.T, s scene) {
	s.Visit("/tokens")
	s.Enter("Name", "my laptop")
	s.Push("Make token")
	s.Sees("belay_agent_")
	s.Enter("Name", "My  laptop ")
	s.Push("Make token")
	s.Sees("is taken")

	s.Visit("/team")
	s.Enter("Your current password", password)
	s.Enter("New password", "the next password")
	s.Enter("New password again", "the next passwrod")
	s.Push("Change password")
	s.Must(s.Locator("[data-repeats]:invalid").WaitFor())
	s.Enter("New password again", "the next password")
	s.Push("Change password")
	s.Must(s.Button("Sign in").WaitFor())
	s.Sees("Password changed")
}

var longName, longRoom = strings.Repeat("w", 60), strings.Repeat("w", 32)

func longNamesLookRight(t *testing.T, s scene) {
	s.expect(http.StatusOK, s.owner, "POST /api/users", userBody{longName, guard.Owner, password})
	token := s.signIn(longName)
	s.expect(http.StatusOK, token, "POST /api/tokens", tokenBody{longName, longRoom})
	s.expect(http.StatusOK, token, "POST /api/rules", ruleBody{longName, `tool == "` + longName + `"`, "owner", longName})
	run, action := s.start(guard.RunOptions{Room: longRoom, Person: longName}), edits()
	run.NameClient(longName)
	s.do(run, opening("https://"+longName+".example/", guard.Outcome{Status: guard.Done, Files: []string{longName + longName}}))
	action.View.Title, action.View.Payee, action.View.Approve, action.View.Parts[0].Label, action.Account = longName, longName, longName, longName, longName
	done := s.ask(run, action)
	s.expect(http.StatusOK, token, "POST /api/approvals/"+done.ID+"/decision", guard.Decision{Choice: guard.Always, Digest: done.Digest, Parts: []string{"a"}})
	receipt := s.receiptOf(t, done)
	s.ask(run, visit(longName+".example"))
	run.Ask(t.Context(), longName, []string{longName}, longName)
	for _, width := range []int{320, 920} {
		s.Must(s.SetViewportSize(width, 700))
		for _, path := range []string{
			"/", "/rooms", "/rooms/" + longRoom, "/runs", "/runs?room=" + longRoom, "/runs/" + run.ID(), "/receipts", "/receipts/" + receipt.ID,
			"/approvals/" + done.ID, "/audit", "/grants", "/tools?room=" + longRoom, "/rules", "/tokens", "/team",
		} {
			if s.Visit(path); must(s.Evaluate(`document.documentElement.scrollWidth > innerWidth`)) == true {
				t.Errorf("%.20s scrolls sideways at %d, for %v", path, width, must(s.Evaluate(`[...document.querySelectorAll('main *')].findLast((e) => e.getBoundingClientRect().right > innerWidth)?.outerHTML.slice(0, 150)`)))
			}
		}
	}
}
