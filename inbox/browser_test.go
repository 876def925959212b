package inbox

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/audit/recording"
	"belay/e2e/rig"
	"belay/guard"
	"belay/inbox/inboxtest"
	"belay/inbox/people"
)

// scene is a fixture, an agent's run, and the owner on Home.
type scene struct {
	*fixture
	*inboxtest.Person
	run     *guard.Run
	browser playwright.Browser
}

func TestInABrowser(t *testing.T) {
	browser := rig.PersonsBrowser(t)
	scenes := map[string]func(*testing.T, scene){
		"a card arrives, and clears on every device":    cardArrivesAndClears,
		"a card that moves under a finger ignores it":   movedCardIgnoresAPress,
		"edits survive a redraw and are what runs":      editsAreWhatRuns,
		"the keyboard is enough, and Enter is no slip":  keyboardIsEnough,
		"always is listed and can be revoked":           alwaysAndRevoke,
		"approve all leaves what always asks":           approveAll,
		"Home's other presses":                          homePresses,
		"a watched unattended run offers its card":      watchedRunAsks,
		"settings keep what was typed on an error":      settings,
		"links, history and downloads work as anywhere": ordinaryBrowsing,
		"look: empty lists":                             emptyListsLookRight,
		"look: full lists":                              fullListsLookRight,
		"look: other pages":                             otherPagesLookRight,
		"a run replays step by step":                    replay,
	}
	maps.Copy(scenes, decidingScenes)
	maps.Copy(scenes, ruleScenes)
	maps.Copy(scenes, outcomeScenes)
	maps.Copy(scenes, lookingBackScenes)
	for name, play := range scenes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			s := scene{f, inboxtest.Open(t, browser, f.url), f.start(guard.RunOptions{}), browser}
			c := f.cookieOf(people.Browser, "k")
			s.Must(s.Context().AddCookies([]playwright.OptionalCookie{{Name: c.Name, Value: c.Value, URL: &f.url}}))
			s.Must(s.AddInitScript(playwright.Script{Content: new(`localStorage.setItem('belay.key', 'k')`)}))
			s.Visit("/")
			play(t, s)
		})
	}
}

func (s scene) waitFor(t *testing.T, ran string) {
	t.Helper()
	rig.Eventually(t, "this has run: "+ran, func() bool { return s.carriedOut() == ran })
}

func cardArrivesAndClears(t *testing.T, s scene) {
	card := s.ask(s.run, payment("$40"))
	s.Sees("This cannot be undone")
	rig.Eventually(t, "the title has the count", func() bool { return must(s.Title()) == "(1) Home · belay" })

	phone := inboxtest.Open(t, s.browser, s.url)
	phone.Must(phone.SetViewportSize(375, 700))
	phone.SignIn("/approvals/"+card.ID, "owner", password)
	phone.Must(phone.Text("View raw request").Click())
	phone.Sees(`"to": "acct-one"`)
	phone.Push("Pay $40")
	phone.Sees("Approved by owner")
	s.Sees("Nothing needs you")
	s.waitFor(t, `{"element":"Pay $40"}`)

	s.ask(s.run, payment("$41"))
	phone.Must(phone.Text("Click “Pay $41”").Click())
	phone.Sees("This cannot be undone")

	phone.Push("Menu")
	phone.Push("Sign out")
	phone.Sees("Sign in")
	s.expect(http.StatusOK, s.owner, "PUT /api/users/owner/password", passwordBody{password, "another long password"})
	s.Visit("/")
	s.Sees("Sign in")
}

func movedCardIgnoresAPress(t *testing.T, s scene) {
	first, second := s.ask(s.run, payment("$1")), s.ask(s.run, payment("$2"))
	s.Must(s.Button("Pay $2").Click(playwright.LocatorClickOptions{Trial: new(true)}))
	// The press lands in the very frame in which the second card takes the first one's place.
	must(s.Evaluate(`([gone, next]) => new MutationObserver((_, observer) => document.getElementById(gone) || (observer.disconnect(), document.querySelector('#' + next + ' .primary').click())).observe(document.body, {subtree: true, childList: true})`,
		[]string{first.ID, second.ID}))
	s.answer(s.run, first, guard.Reject)
	s.Must(s.Button("Pay $1").WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateDetached}))
	s.Push("Reject")
	s.Sees("Nothing needs you")
	if ran := s.carriedOut(); ran != "" {
		t.Errorf("the slipped press ran %s", ran)
	}
}

func editsAreWhatRuns(t *testing.T, s scene) {
	s.ask(s.run, s.note(args("text", "draft")))
	s.Must(s.Text("Edit fields").Click())
	s.Enter("Text", "final\ntext")
	s.ask(s.run, edits())
	s.Sees("Late fee")
	if typing := must(s.Evaluate(`document.activeElement.value`)); typing != "final\ntext" {
		t.Fatalf("after a card arrived, the focus is on %q", typing)
	}
	s.Push("Approve with my changes")
	s.waitFor(t, `{"text":"final\ntext"}`)
	s.Must(s.Button("Approve with my changes").WaitFor(playwright.LocatorWaitForOptions{State: playwright.WaitForSelectorStateDetached}))
	s.Must(s.GetByLabel("Late fee").Uncheck())
	s.Push("Approve with my changes")
	s.waitFor(t, `{"text":"final\ntext"} {}a`)
}

func keyboardIsEnough(t *testing.T, s scene) {
	card := s.ask(s.run, s.note(args("text", "draft")))
	s.Must(s.Button("Add note").Click(playwright.LocatorClickOptions{Trial: new(true)}))
	s.Must(s.GetByLabel("covers jobs too").Press("Enter"))
	s.Must(s.Locator("main").Press("j"))
	tabTo := func(text string) {
		for range 20 {
			if s.Must(s.Keyboard().Press("Tab")); must(s.Evaluate(`document.activeElement.textContent`)) == text {
				return
			}
		}
		t.Fatalf("Tab never reaches %s", text)
	}
	tabTo("Reject with a note")
	s.Must(s.Keyboard().Press("Enter"))
	tabTo("")
	s.Must(s.Keyboard().Type("Ask the vendor first"))
	tabTo("Reject and send the note")
	s.Must(s.Button("Reject and send the note").Click(playwright.LocatorClickOptions{Trial: new(true)}))
	s.Must(s.Keyboard().Press("Enter"))
	if outcome := s.run.Await(t.Context(), card.ID); outcome.Status != guard.Rejected || !strings.Contains(outcome.Text, "Ask the vendor first") {
		t.Errorf("the agent is told: %s", outcome.Text)
	}
}

func alwaysAndRevoke(t *testing.T, s scene) {
	s.ask(s.run, s.note(args("text", "one")))
	s.Must(s.GetByLabel("covers jobs too").Check())
	s.Push("Always allow")
	s.waitFor(t, `{"text":"one"}`)
	if grants := must(s.Guard.Grants(t.Context())); len(grants) != 1 || !grants[0].Jobs {
		t.Fatalf("grants: %+v", grants)
	}
	s.Visit("/grants")
	s.Push("Revoke")
	s.Push("Cancel")
	if outcome := s.do(s.run, s.note(args("text", "two"))); outcome.Status != guard.Done {
		t.Fatalf("after cancelling: %s", outcome.Text)
	}
	s.Push("Revoke")
	s.Confirm()
	s.Sees("Nothing is allowed for good")
	s.ask(s.run, s.note(args("text", "three")))
}

func approveAll(t *testing.T, s scene) {
	s.ask(s.run, s.note(args("text", "one")))
	s.ask(s.run, payment("$40"))
	s.ask(s.run, s.note(args("text", "two")))
	s.Push("Approve all 2")
	s.Sees("Always allow books_add_note?")
	s.Push("Never")
	rig.Eventually(t, "the offer is gone", func() bool { return len(must(s.Guard.Offers(t.Context()))) == 0 })
	if ran := s.carriedOut(); !strings.Contains(ran, "one") || !strings.Contains(ran, "two") || strings.Contains(ran, "Pay") {
		t.Errorf("this ran: %s", ran)
	}
}

func homePresses(t *testing.T, s scene) {
	question := s.run.Ask(t.Context(), "Which account?", []string{"Paper", "Software"}, "Software")
	s.Push("Paper")
	if outcome := s.run.Await(t.Context(), question.Card); !strings.Contains(outcome.Text, "Paper") {
		t.Errorf("the agent is told: %s", outcome.Text)
	}
	s.run.Blocked("https://vendor.example/", "https://cdn.example/app.js", guard.AsAsset)
	s.Push("Allow the ticked hosts")
	rig.Eventually(t, "the asset host is added", func() bool { return len(must(s.Guard.Grants(t.Context()))) == 1 })
	s.Must(s.GetByRole("switch").Click())
	s.Confirm()
	s.Sees("automatic ·")
	s.do(s.run, s.note(args("text", "unasked")))
	s.waitFor(t, `{"text":"unasked"}`)
	s.Push("Stop")
	s.Confirm()
	<-s.run.Context().Done()
}

func watchedRunAsks(t *testing.T, s scene) {
	job := s.start(guard.RunOptions{Door: "job", Job: "bills", Unattended: "deny"})
	request := pageRequest("/reports/run")
	request.Run = s.carryOut(nil)
	rig.Eventually(t, "the card is offered", func() bool { return job.Do(t.Context(), request).Status == guard.Held })
}

func settings(t *testing.T, s scene) {
	s.Visit("/rules?when=tool+%3D%3D&then=owner")
	s.Sees("not valid CEL")
	s.Enter("When", `tool == "books_add_note"`)
	s.Push("Try it on recent calls")
	s.Push("Save rule")
	s.Sees("Written by owner")
	if card := s.ask(s.run, s.note(args("text", "one"))); card.Needs != guard.Owner {
		t.Errorf("the card needs %q", card.Needs)
	}
	s.Visit("/tools")
	s.Must(s.GetByRole("switch", playwright.PageGetByRoleOptions{Name: "Block books_add_note"}).Click())
	s.Must(s.Locator("#tool-books_add_note .badge.bad").WaitFor())
	if outcome := s.do(s.run, s.note(args("text", "two"))); outcome.Status != guard.Refused {
		t.Errorf("a tool that is off gives: %s", outcome.Text)
	}
	s.Visit("/team")
	s.Enter("Name", "second")
	s.Enter("First password", password)
	s.Push("Add person")
	s.Must(s.GetByLabel("Role of second").WaitFor())
	s.signIn("second")
}

func ordinaryBrowsing(t *testing.T, s scene) {
	for _, amount := range []string{"$1", "$2", "$3"} {
		click := payment(amount)
		click.View.Picture = picture()
		s.ask(s.run, click)
	}
	s.Sees("Pay $3")
	must(s.Evaluate(`scrollTo(0, 600)`))
	s.Visit("/audit")
	download := must(s.ExpectDownload(func() error { return s.Text("Export for an auditor").Click() }))
	s.Must(download.Failure())
	for _, move := range []func(){func() { must(s.GoBack()) }, func() { must(s.Reload()) }} {
		move()
		rig.Eventually(t, "Home is as it was left", func() bool {
			return must(s.Evaluate(`scrollY === 600 && document.querySelector('.shot img').naturalWidth > 0`)) == true
		})
	}
	must(s.GoForward())
	s.Sees("Export for an auditor")
}

func replay(t *testing.T, s scene) {
	s.answer(s.run, s.ask(s.run, payment("$1")), guard.Reject)
	s.ask(s.run, pageRequest("/reports/run"))
	s.run.Close("done")
	s.Visit("/runs/" + s.run.ID())
	s.Must(s.GetByRole("slider").Press("Home"))
	s.Sees(`"element": "Pay $1"`)
	s.Sees("1. Click “Pay $1”")
	s.Sees("Rejected by owner")
	s.Push("Next step")
	s.Sees("2 of 2")

	s.Visit("/receipts?outcome=rejected")
	if rows := must(s.Locator("tbody tr").Count()); rows != 1 {
		t.Errorf("%d receipts were rejected", rows)
	}
	receipts, _, _ := s.Recorder.Receipts(t.Context(), recording.ReceiptFilter{})
	s.Visit("/receipts/" + receipts[0].ID)
	s.Push("It only reads: stop asking")
	s.Sees("/reports/run")
	rig.Eventually(t, "it is a read", func() bool { return len(must(s.Guard.Grants(t.Context()))) == 1 })
}
