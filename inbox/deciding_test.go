package inbox

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"

	"belay/audit/recording"
	"belay/e2e/rig"
	"belay/guard"
	"belay/guard/policy"
	"belay/inbox/inboxtest"
)

var decidingScenes = map[string]func(*testing.T, scene){
	"approve all leaves out what was touched":     approveAllLeavesTouched,
	"a card that ends on screen says why":         endedCardsSayWhy,
	"a press that comes too late is told so":      latePress,
	"a card and its receipt show what ran":        whatRanIsShown,
	"controls follow a rule added meanwhile":      controlsFollowRules,
	"errors use the card's words, and then go":    errorsInTheCardsWords,
	"a banner never sits above Nothing needs you": bannersTellTheTruth,
}

func (s scene) colleague(t *testing.T, role guard.Role) *inboxtest.Person {
	s.join(role)
	other := inboxtest.Open(t, s.browser, s.url)
	other.SignIn("/", string(role), password)
	return other
}

func (s scene) receiptOf(t *testing.T, card guard.Card) (found recording.Receipt) {
	rig.Eventually(t, "its receipt has the outcome", func() bool {
		receipts, _, _ := s.Recorder.Receipts(t.Context(), recording.ReceiptFilter{NotStatus: "held"})
		for _, found = range receipts {
			if found.Card == card.ID {
				return true
			}
		}
		return false
	})
	return found
}

func approveAllLeavesTouched(t *testing.T, s scene) {
	s.ask(s.run, s.note(args("text", "edited")))
	s.ask(s.run, edits())
	s.Must(s.Text("Edit fields").Click())
	s.Enter("Text", "mine")
	s.Must(s.GetByLabel("Late fee").Uncheck())
	s.ask(s.run, s.note(args("text", "untouched"))) // and so the page is drawn again
	s.Push("Approve the 1 untouched")
	s.Sees("Approved 1")
	s.waitFor(t, `{"text":"untouched"}`)
	if waiting := must(s.Guard.Pending(t.Context())); len(waiting) != 2 || must(s.GetByLabel("Late fee").IsChecked()) {
		t.Errorf("%d cards wait, or the tick came back", len(waiting))
	}
}

func endedCardsSayWhy(t *testing.T, s scene) {
	failing := payment("$3")
	failing.Run = func(context.Context, guard.Approval) guard.Outcome {
		return guard.Failure(errors.New("the site answered 422"))
	}
	withdrawn, answered := s.ask(s.run, payment("$1")), s.ask(s.run, payment("$2"))
	s.ask(s.run, failing)
	s.Sees("Pay $3")
	s.run.Withdraw(withdrawn.ID, "the page changed")
	s.expect(http.StatusOK, s.join(guard.Lead), "POST /api/approvals/"+answered.ID+"/decision", guard.Decision{Choice: guard.Reject, Digest: answered.Digest, Note: "Paid by cheque"})
	if late := s.expect(http.StatusConflict, s.owner, "POST /api/approvals/"+answered.ID+"/decision", guard.Decision{Choice: guard.Once}); !strings.Contains(late.body, "lead had already answered") {
		t.Errorf("a late press is told %s", late.body)
	}
	s.Push("Pay $3")
	for _, reason := range []string{"It failed. The site answered 422", "The page changed.", "Note: Paid by cheque"} {
		s.Sees(reason)
	}
	s.Lacks("Nothing needs you")
	s.Must(s.Locator("#" + withdrawn.ID).GetByText("Dismiss").Click())
	s.Lacks("The page changed.")
	s.Sees("Note: Paid by cheque")
}

func latePress(_ *testing.T, s scene) {
	card := s.ask(s.run, payment("$1"))
	s.Must(s.Route("**/decision", func(route playwright.Route) {
		s.run.Withdraw(card.ID, "the agent moved on")
		_ = route.Continue()
	}))
	s.Push("Pay $1")
	s.Sees("The agent moved on.")
	s.Must(s.Locator("#refusal").GetByText("Your press did nothing").WaitFor())
	s.Push("Close")
	s.Lacks("Your press did nothing")
	s.Push("Dismiss")
	s.Sees("Nothing needs you")
}

func whatRanIsShown(t *testing.T, s scene) {
	edited, partly := s.ask(s.run, s.note(args("text", "draft"))), s.ask(s.run, edits())
	s.Must(s.Text("Edit fields").Click())
	s.Enter("Text", "final")
	s.Must(s.GetByLabel("Late fee").Uncheck())
	for _, card := range []guard.Card{edited, partly} {
		s.Must(s.Locator("#" + card.ID + " .primary").Click())
	}
	for card, texts := range map[*guard.Card][]string{
		&edited: {"Approved with edits by owner", "final", "Edited. The agent had: draft"},
		&partly: {"Make the changes: only Payment terms (1 of 2)", "Late fee Left out, so not done"},
	} {
		for _, path := range []string{"/receipts/" + s.receiptOf(t, *card).ID, "/approvals/" + card.ID} {
			s.Visit(path)
			for _, text := range texts {
				s.Sees(text)
			}
		}
	}
	s.Visit("/receipts")
	s.Sees("Text: final")
	s.Lacks("draft")
}

func controlsFollowRules(t *testing.T, s scene) {
	member := s.colleague(t, guard.Member)
	card := s.ask(s.run, s.note(args("text", "one")))
	member.Sees("Always allow")
	s.expect(http.StatusOK, s.owner, "POST /api/rules", ruleBody{Name: "notes", When: `args.text == "one"`, Then: "owner"})
	member.Sees("Only an owner can approve this")
	s.Sees("Add note")
	s.Lacks("Always allow")
	if must(member.Button("Add note").Count()) != 0 {
		t.Error("a member is still offered the button")
	}
	s.Must(s.Guard.SetSwitch(t.Context(), guard.Person{Name: "owner", Role: guard.Owner}, policy.Switch{Setting: policy.SwitchOff, Connection: "books", Tool: "books_add_note"}, true))
	s.Sees("Nobody can approve this now: books_add_note is switched off")

	note := strings.Repeat("請求書", 1000) // 9,000 bytes
	member.Must(member.Text("Reject with a note").Click())
	member.Enter("What should the agent do instead?", note)
	member.Push("Reject and send the note")
	if outcome := s.run.Await(t.Context(), card.ID); !strings.Contains(outcome.Text, note) {
		t.Errorf("the agent is told: %.200s", outcome.Text)
	}
}

func errorsInTheCardsWords(_ *testing.T, s scene) {
	action := s.note(json.RawMessage(`{"fields": [{"value": "a"}, {"value": "40"}]}`))
	action.View.Fields = []guard.Field{{Label: "Amount", Value: "40", Arg: "fields.1.value"}}
	action.Describe = func(context.Context, string, guard.Call) (guard.Action, error) {
		return guard.Action{}, errors.New(`argument "fields[1].value" must be a number, and fields.1.value is not`)
	}
	s.ask(s.run, action)
	s.Must(s.Text("Edit fields").Click())
	s.Enter("Amount", "forty")
	s.Push("Approve with my changes")
	s.Sees("“Amount” must be a number, and “Amount” is not")
	s.Enter("Amount", "41")
	s.Lacks("must be a number")
}

func bannersTellTheTruth(t *testing.T, s scene) {
	s.Guard.Reconfigure(t.Context(), nil, errors.New("belay.yaml, line 4: unknown key"))
	s.Sees("line 4")
	s.Lacks("Nothing needs you")
	s.Guard.Reconfigure(t.Context(), s.Guard.Config(), nil)
	s.Sees("Nothing needs you")
	s.Lacks("line 4")

	lost := payment("$1")
	lost.Run = func(context.Context, guard.Approval) guard.Outcome { return guard.Outcome{Status: guard.Unknown} }
	card := s.ask(s.run, lost)
	s.answer(s.run, card, guard.Once)
	s.Sees("Outcome unknown")
	s.receiptOf(t, card)
	s.expect(http.StatusOK, s.owner, "POST /api/approvals/"+card.ID+"/checked", nil)
	s.Sees("Nothing needs you")
}
