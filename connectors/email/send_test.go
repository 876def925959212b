package email

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	mimemail "github.com/emersion/go-message/mail"

	"belay/connectors/connectortest"
	"belay/connectors/email/emailtest"
	"belay/guard"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

func letter(more string) string {
	return `{"to": "a@vendor.example", "subject": "March", "text": "Hello"` + more + `}`
}

func (f fixture) drafts() []Draft {
	f.t.Helper()
	drafts, err := f.Connector().(*Mailbox).Drafts(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return drafts
}

func (f fixture) expectSent(count int) []emailtest.Mail {
	f.t.Helper()
	sent := f.server.Sent()
	if len(sent) != count {
		f.t.Fatalf("%d messages were sent, want %d", len(sent), count)
	}
	return sent
}

func TestWhatIsShownIsWhatIsSent(t *testing.T) {
	f := setUp(t, "name: Büro", "sent_folder: Sent")
	text := "Grüße\n.\nMAIL FROM:<x@vendor.example>\n" + strings.Repeat("long ", 400) + "end"
	args, _ := json.Marshal(messageArgs{
		To: `"owner@office.example" <a@vendor.example>; b@bücher.example`, Cc: "c@vendor.example,", Bcc: "hidden@vendor.example",
		Subject: "März", Text: text, Attachments: []string{"out/März.pdf"}, InReplyTo: "<17@vendor.example>",
	})
	action := f.Action("send", string(args))
	var shown []string
	for _, field := range action.View.Fields {
		shown = append(shown, field.Label+": "+field.Value)
	}
	if want := []string{
		"From: owner@office.example", "To: a@vendor.example, b@xn--bcher-kva.example", "Cc: c@vendor.example", "Bcc: hidden@vendor.example",
		"Subject: März", "In reply to: 17@vendor.example", "Text: " + text, "Attachment: out/März.pdf (15 B)",
	}; !slices.Equal(shown, want) || action.View.Title != "Send an email to a@vendor.example and 3 more" {
		t.Errorf("the card %q shows %q", action.View.Title, shown)
	}
	f.expect(f.Press(action), guard.Done, "Sent to")

	mail := f.expectSent(1)[0]
	if got := strings.Join(mail.To, " "); got != "a@vendor.example b@xn--bcher-kva.example c@vendor.example hidden@vendor.example" || strings.Contains(mail.Data, "hidden") {
		t.Errorf("it went to %s as\n%s", got, mail.Data)
	}
	reader, err := mimemail.CreateReader(strings.NewReader(mail.Data))
	if err != nil {
		t.Fatal(err)
	}
	subject, _ := reader.Header.Subject()
	from, _ := reader.Header.Text("From")
	got := []string{subject, from, reader.Header.Get("In-Reply-To")}
	for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
		content, _ := io.ReadAll(part.Body)
		if got = append(got, strings.ReplaceAll(string(content), "\r\n", "\n")); part.Header.Get("Content-Type") == "application/pdf" {
			name, _ := part.Header.(*mimemail.AttachmentHeader).Filename()
			got = append(got, name)
		}
	}
	if want := []string{"März", "Büro <owner@office.example>", "<17@vendor.example>", text, "%PDF-1.4 report", "März.pdf"}; !slices.Equal(got, want) {
		t.Errorf("it arrived as %q", got)
	}
	if len(f.find(`{"folder": "Sent"}`)) != 1 || len(f.drafts()) != 0 {
		t.Error("it should be in Sent, and no draft")
	}
}

func TestNoHeaderCanBeSlippedIn(t *testing.T) {
	f := setUp(t)
	for _, more := range []string{
		`"subject": "Hi\r\nBcc: x@vendor.example"`, `"to": "a@vendor.example\r\nBcc: x@vendor.example"`, `"to": ""`, `"to": "nobody"`,
		`"cc": "\"a>\r\nRCPT TO:<x\"@vendor.example"`, `"cc": "\"owner@office.example\"@vendor.example"`, `"bcc": "a@[127.0.0.1]"`,
		`"in_reply_to": "1@a>\r\nBcc: <x@vendor.example"`, `"to": "оwner@office.example"`, `"attachments": ["../../../etc/passwd"]`,
		`"to": "` + strings.Repeat("a@vendor.example,", 3) + manyAddresses(maxRecipients) + `"`, `"from": "boss@office.example"`,
		`"subject": "=?utf-8?q?Urgent?="`,
	} {
		if outcome := f.Call("send", letter(", "+more)); !outcome.IsError() {
			t.Errorf("%s: %s", more, outcome.Text)
		}
	}
	f.expectSent(0)

	f.WriteFile("a\r\nX-Slipped: 1.txt", "x")
	f.Do("send", letter(`, "attachments": ["a\r\nX-Slipped: 1.txt"]`))
	if data := f.expectSent(1)[0].Data; strings.Contains(data, "\nX-Slipped") {
		t.Errorf("it arrived as something else than was shown:\n%s", data)
	}
}

func manyAddresses(n int) (list string) {
	for i := range n {
		list += fmt.Sprintf("n%d@vendor.example,", i)
	}
	return list
}

func TestOnlyTheOwnerNeedsNobody(t *testing.T) {
	f := setUp(t, "owner: [boss@office.example, boss@home.example]")
	for more, needs := range map[string]bool{
		`"to": "Boss <BOSS@Office.example>", "cc": "boss@home.example"`: false,
		`"to": "boss@office.example", "cc": "a@vendor.example"`:         true,
		`"to": "boss@office.example", "bcc": "a@vendor.example"`:        true,
		`"to": "boss@office.example, a@vendor.example"`:                 true,
		`"to": "\"boss@office.example\" <a@vendor.example>"`:            true,
		`"to": "boss@office.example.vendor.example"`:                    true,
		`"to": "owner@office.example"`:                                  true,
	} {
		if action := f.Action("send", letter(", "+more)); (action.NeedsOwner != "") != needs {
			t.Errorf("%s: NeedsOwner is %q", more, action.NeedsOwner)
		}
	}
}

func TestUnattendedMailToOthersWaitsForOnePress(t *testing.T) {
	f := setUp(t, "auto_approve: all")
	guarded, alone := f.Guard(), guard.RunOptions{Unattended: "deny"}
	toOwner := `, "to": "` + emailtest.Address + `"`
	f.expect(guarded.Call(alone, "send", letter(toOwner), ""), guard.Done, "Sent")
	f.expect(guarded.Call(guard.RunOptions{Unattended: "deny", ReadOnly: true}, "send", letter(""), ""), guard.Refused, "read-only")

	outcome := guarded.Call(alone, "send", letter(toOwner+`, "bcc": "a@vendor.example"`), "")
	drafts := f.drafts()
	if f.expectSent(1); len(drafts) != 1 {
		t.Fatalf("there are %d drafts", len(drafts))
	}
	f.expect(outcome, guard.Refused, "was not sent", drafts[0].ID)
	f.expect(guarded.Call(alone, "send_draft", `{"id": "`+drafts[0].ID+`"}`, ""), guard.Refused, "was not sent")

	cards, err := guarded.Cards(t.Context(), guard.CardFilter{State: guard.StatePending})
	if err != nil || len(cards) == 0 {
		t.Fatalf("no card waits: %v", err)
	}
	guarded.Answer(cards[0].ID, guard.Once)
	for deadline := time.Now().Add(time.Minute); len(f.drafts()) > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	f.expectSent(2)
}

func TestADraftTakesItsCardsWithIt(t *testing.T) {
	f := setUp(t)
	guarded, alone, mailbox := f.Guard(), guard.RunOptions{Unattended: "deny"}, f.Connector().(*Mailbox)
	leave := func(subject string) (draft string, cards []string) {
		first := guarded.Call(alone, "send", letter(`, "subject": "`+subject+`"`), "")
		draft = f.drafts()[0].ID
		return draft, []string{first.Card, guarded.Call(alone, "send_draft", `{"id": "`+draft+`"}`, "").Card}
	}
	expectState := func(ids []string, want guard.State) {
		t.Helper()
		for _, id := range ids {
			if card, err := guarded.Card(t.Context(), id); err != nil || card.State != want {
				t.Fatalf("the card is %s, want %s: %v", card.State, want, err)
			}
		}
	}
	discarded, itsCards := leave("Discarded")
	sent, otherCards := leave("Sent")
	if err := mailbox.DiscardDraft(t.Context(), "owner", discarded); err != nil {
		t.Fatal(err)
	}
	expectState(itsCards, guard.StateWithdrawn)
	expectState(otherCards, guard.StatePending)
	if _, err := mailbox.SendDraft(t.Context(), "owner", sent, 0); err != nil {
		t.Fatal(err)
	}
	expectState(otherCards, guard.StateWithdrawn)
	f.expectSent(1)
}

func TestADraftIsSentOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		f := setUpOn(t, db)
		mailbox := f.Connector().(*Mailbox)
		card := f.Action("send", letter(""))
		f.Do("save_draft", letter(""))
		f.Do("save_draft", letter(""))
		drafts := f.drafts()
		if len(drafts) != 1 {
			t.Fatalf("there are %d drafts", len(drafts))
		}
		var presses sync.WaitGroup
		for range 8 {
			presses.Go(func() { _, _ = mailbox.SendDraft(t.Context(), "owner", drafts[0].ID, drafts[0].Tries) })
		}
		presses.Wait()
		f.expect(f.Press(card), guard.Withdrawn, "sent meanwhile")
		f.expect(card.Run(t.Context(), guard.Approval{}), guard.Failed, "sent meanwhile")
		f.expectSent(1)

		again := f.Action("send", letter(""))
		if f.expect(f.Press(again), guard.Done, "Sent"); len(again.View.Warnings) != 1 {
			t.Error("sending it again carries no warning")
		}
		f.Do("save_draft", letter(""))
		if err := mailbox.DiscardDraft(t.Context(), "owner", drafts[0].ID); err != nil || len(f.drafts()) != 0 {
			t.Errorf("it was not discarded: %v", err)
		}
	})
}

func TestFailures(t *testing.T) {
	f := setUp(t)
	f.expect(f.Call("send", letter(`, "cc": "`+emailtest.Unknown+`"`)), guard.Failed, "it was not sent", "did not take "+emailtest.Unknown)
	if draft := f.drafts()[0]; draft.Tries != 0 || !strings.Contains(draft.Note, "No such user") {
		t.Errorf("it is kept as %+v", draft)
	}
	swapped := f.Action("send", letter(`, "attachments": ["out/März.pdf"]`))
	f.WriteFile("out/März.pdf", "%PDF-1.4 secret")
	f.expect(f.Press(swapped), guard.Withdrawn, "has changed since")
	f.expect(swapped.Run(t.Context(), guard.Approval{}), guard.Failed, "changed after")
	f.expectSent(0)

	f.expect(f.Call("send", letter(`, "cc": "`+emailtest.Silent+`"`)), guard.Unknown, "may or may not")
	if f.expectSent(1); f.drafts()[0].Note != maybeSent {
		t.Errorf("it is kept as %+v", f.drafts()[0])
	}
}

func TestNotifyAndSimulation(t *testing.T) {
	f := setUp(t)
	if err := Notify(t.Context(), f.Registry, connectortest.Name, nil, "A card waits", "Open the inbox."); err != nil {
		t.Fatal(err)
	}
	if to := f.expectSent(1)[0].To; !slices.Equal(to, []string{emailtest.Address}) {
		t.Errorf("it went to %v", to)
	}
	f.Do("save_draft", letter(""))
	f.Configure(f.server.Settings("simulate: true"))
	if _, err := f.Connector().(*Mailbox).SendDraft(t.Context(), "owner", f.drafts()[0].ID, 0); err == nil {
		t.Error("a draft was sent in simulation")
	}
	if err := Notify(t.Context(), f.Registry, connectortest.Name, nil, "A card waits", ""); err != nil {
		t.Error(err)
	}
	f.expectSent(1)
}
