package inbox

import (
	"archive/zip"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"belay/audit"
	"belay/guard"
)

func TestDecisionsGiveTheContractsStatuses(t *testing.T) {
	f := newFixture(t)
	if body := f.expect(http.StatusOK, f.owner, "GET /api/approvals?state=pending", nil).body; body != "{\"approvals\":[]}\n" {
		t.Errorf("with no cards: %s", body)
	}
	run := f.start(guard.RunOptions{})
	card := f.ask(run, payment("$40"))
	decide := "POST /api/approvals/" + card.ID + "/decision"
	f.expect(http.StatusBadRequest, f.owner, "GET /api/approvals?state=waiting", nil)
	f.expect(http.StatusNotFound, f.owner, "POST /api/approvals/none/decision", guard.Decision{Choice: guard.Once})
	f.expect(http.StatusConflict, f.owner, decide, guard.Decision{Choice: guard.Once, Digest: "0"})
	f.expect(http.StatusUnprocessableEntity, f.owner, decide, guard.Decision{Choice: guard.Always, Digest: card.Digest})
	f.expect(http.StatusBadRequest, f.owner, decide, `{"choice":"once","digest":"`+card.Digest+`","edit":{"amount":"$4"}}`)

	var accepted atomic.Int32
	var presses sync.WaitGroup
	for range 50 {
		presses.Go(func() {
			if f.send(f.owner, decide, guard.Decision{Choice: guard.Once, Digest: card.Digest}).status == http.StatusOK {
				accepted.Add(1)
			}
		})
	}
	presses.Wait()
	run.Await(t.Context(), card.ID)
	if accepted.Load() != 1 || f.carriedOut() != `{"element":"Pay $40"}` {
		t.Errorf("%d presses were accepted, and this ran: %s", accepted.Load(), f.carriedOut())
	}
}

func TestAFloodLeavesAnotherRunsCardOpen(t *testing.T) {
	f := newFixture(t)
	flooder := f.start(guard.RunOptions{})
	for i := range 15 {
		f.ask(flooder, payment(fmt.Sprint("$", i)))
	}
	wanted := f.ask(f.start(guard.RunOptions{}), payment("$4,017"))
	page := f.expect(http.StatusOK, f.owner, "GET /", nil).body
	if open := strings.Count(page, "<article"); open != openCardsPerRun+1 || !strings.Contains(page, `<article id="`+wanted.ID) {
		t.Errorf("%d cards are open, and the other run's must be one", open)
	}
	if !strings.Contains(page, "12 more cards") || !strings.Contains(page, "<title>(16) Home") {
		t.Error("the rest are not counted")
	}
}

func TestTextFromAPageStaysVisibleText(t *testing.T) {
	f := newFixture(t)
	const hostile = "<script>alert(1)</script>\"'\u202E\u200B"
	run := f.start(guard.RunOptions{Person: hostile})
	action := f.note(args("text", hostile))
	action.View.Title, action.View.Approve, action.View.Where, action.View.Diff = hostile, hostile, "javascript:"+hostile, hostile
	card := f.ask(run, action)
	for _, path := range []string{"/", "/approvals/" + card.ID, "/runs/" + run.ID(), "/receipts", "/rooms/-"} {
		page := f.expect(http.StatusOK, f.owner, "GET "+path, nil).body
		if strings.Contains(page, "<script>") || strings.Contains(page, `="javascript:`) || strings.ContainsAny(page, "\u202E\u200B") || !strings.Contains(page, "⟨U+202E⟩") {
			t.Errorf("%s does not show it as text:\n%s", path, page)
		}
	}
}

func TestLookAlikeHostsAreCalledOut(t *testing.T) {
	f := newFixture(t)
	run := f.start(guard.RunOptions{})
	for host, want := range map[string]string{
		"xn--bnk-6cd.example":     "This is not bank.example",
		"bank.example.other.test": "This is not bank.example",
		"xn--bcher-kva.example":   "drawn as “bücher.example”",
	} {
		if page := f.expect(http.StatusOK, f.owner, "GET /approvals/"+f.ask(run, visit(host)).ID, nil).body; !strings.Contains(page, want) {
			t.Errorf("the card for %s does not say %q", host, want)
		}
	}
	if page := f.expect(http.StatusOK, f.owner, "GET /approvals/"+f.ask(run, visit("api.bank.example")).ID, nil).body; strings.Contains(page, "notice warn") {
		t.Error("a listed site's own subdomain gets a warning")
	}
	if p, _ := splitPlace("https://bank.example@other.test/"); p != (place{Host: "other.test", IsSite: true}) {
		t.Errorf("a user name passes for the host: %+v", p)
	}
}

func TestALongValueIsNeverCutShortSilently(t *testing.T) {
	f := newFixture(t)
	card := f.ask(f.start(guard.RunOptions{}), f.note(args("text", strings.Repeat("x", 2*textInList)+"the end")))
	list := f.expect(http.StatusOK, f.owner, "GET /", nil).body
	if strings.Contains(list, "the end") || !strings.Contains(list, "only the start") || strings.Contains(list, "edits.text") {
		t.Error("the list must say that it shortened the value, and not offer the stump for editing")
	}
	if own := f.expect(http.StatusOK, f.owner, "GET /approvals/"+card.ID, nil).body; !strings.Contains(own, "the end</textarea>") {
		t.Error("the card's own page lacks the whole value")
	}
}

func TestHiddenValuesFoldButAreAllThere(t *testing.T) {
	f := newFixture(t)
	action := payment("$40")
	for i := range 20 {
		action.View.Fields = append(action.View.Fields, guard.Field{Label: "state", Value: fmt.Sprint("value-", i), Hidden: true})
	}
	action.View.Fields = append(action.View.Fields, guard.Field{Label: "Memo", Value: "thanks" + strings.Repeat("\n", 50) + "and more"})
	f.ask(f.start(guard.RunOptions{}), action)
	open, folded, _ := strings.Cut(f.expect(http.StatusOK, f.owner, "GET /", nil).body, "15 more values")
	if !strings.Contains(open, "51 lines") || !strings.Contains(folded, "value-19") {
		t.Error("what the page shows must stay open with its extent, and the rest be folded")
	}
}

func TestOnlyAPageInUseCountsAsWatching(t *testing.T) {
	f := newFixture(t)
	job := f.start(guard.RunOptions{Door: "job", Unattended: "deny"})
	f.expect(http.StatusOK, f.owner, "GET /", nil)
	f.expect(http.StatusOK, f.owner, "GET /api/approvals?state=pending", nil)
	if outcome := f.do(job, payment("$1")); outcome.Status != guard.Skipped || outcome.Card != "" {
		t.Errorf("with only programs polling: %+v", outcome)
	}
}

func TestTheRulesPagesExamplesAreAccepted(t *testing.T) {
	f := newFixture(t)
	page := f.expect(http.StatusOK, f.owner, "GET /rules", nil).body
	for _, example := range regexp.MustCompile(`<pre class="code example">([^<]+)`).FindAllStringSubmatch(page, -1) {
		f.expect(http.StatusOK, f.owner, "POST /api/rules", ruleBody{Name: fmt.Sprint(len(f.Guard.Rules())), When: html.UnescapeString(example[1]), Then: "owner"})
	}
	if rules := f.Guard.Rules(); len(rules) != len(ruleExamples) {
		t.Errorf("%d examples", len(rules))
	}
}

func TestChangesAreAuditedAndTheExportVerifies(t *testing.T) {
	f := newFixture(t)
	f.expect(http.StatusOK, f.owner, "POST /api/users", userBody{"member", guard.Member, password})
	member := f.signIn("member")
	f.expect(http.StatusUnauthorized, "", "POST /api/login", credentialsBody{"my-password-in-the-name-field", ""})
	f.expect(http.StatusOK, f.owner, "PUT /api/users/member/role", roleBody{guard.Lead})
	f.expect(http.StatusOK, member, "POST /api/rules", ruleBody{Name: "money", When: `effect == "moves-money"`, Then: "lead"})
	f.expect(http.StatusForbidden, member, "PUT /api/users/member/password", passwordBody{"not it", "another long password"})
	f.expect(http.StatusOK, member, "PUT /api/users/member/password", passwordBody{password, "another long password"})
	f.expect(http.StatusUnauthorized, member, "GET /api/me", nil)
	f.expect(http.StatusOK, f.owner, "DELETE /api/users/member", nil)

	log := f.expect(http.StatusOK, f.owner, "GET /api/audit", nil).body
	for _, event := range []string{"person.added", "person.signed-in", "person.sign-in-refused", "person.role-changed", "person.password-changed", "person.removed", "rule."} {
		if !strings.Contains(log, `"event":"`+event) {
			t.Errorf("no %s in the log", event)
		}
	}
	if strings.Contains(log, "my-password") || strings.Contains(log, password) {
		t.Error("the log holds a password")
	}
	for search, want := range map[string]int{"ROLE-changed": 1, "%25": 0} {
		var found auditReply
		if f.expect(http.StatusOK, f.owner, "GET /api/audit?search="+search, nil).into(&found); len(found.Entries) != want {
			t.Errorf("searching for %s found %d entries", search, len(found.Entries))
		}
	}
	export := f.expect(http.StatusOK, f.owner, "GET /api/audit/export.zip", nil).body
	if _, err := audit.Verify(must(zip.NewReader(strings.NewReader(export), int64(len(export)))), f.Log.Fingerprint()); err != nil {
		t.Error(err)
	}
}

func TestWaitingDoesNotFillTheReceipts(t *testing.T) {
	f := newFixture(t)
	run := f.start(guard.RunOptions{})
	f.ask(run, payment("$1"))
	f.ask(run, payment("$1")) // joins the first
	for _, line := range []string{"GET /receipts", "GET /receipts?outcome=joined"} {
		if rows := strings.Count(f.expect(http.StatusOK, f.owner, line, nil).body, "<tr id="); rows != 1 {
			t.Errorf("%s lists %d calls, want 1", line, rows)
		}
	}
}
