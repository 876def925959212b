package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/rig"
	"belay/guard"
	"belay/inbox/inboxtest"
	"belay/internal/money"
	"belay/internal/practice"
)

const (
	payNow    = `<form method=post action=/store/pay><button id=go>Pay now</button></form>`
	billsHead = `<table><thead><tr><th></th><th>Bill</th><th>Vendor</th><th>Amount</th><th></th></thead>`
)

func billRows(count int, control string) (rows string) {
	for i := 1; i <= count; i++ {
		rows += fmt.Sprintf(`<tr><td><input type=checkbox id=t%d><td>B-%d<td>Vendor %c<td>$%d00.00<td>%s`, i, i, 'A'+i-1, i,
			strings.ReplaceAll(control, "ID", fmt.Sprint("b", i)))
	}
	return billsHead + rows + "</table>"
}

// cardAfter plays a page, lets the agent type, and returns the card that then waits.
func (s sites) cardAfter(t *testing.T, agent *rig.Agent, html string, steps ...step) (card guard.Card) {
	t.Helper()
	s.play(agent, pageCase{html: html})
	rig.Eventually(t, "the last page's card is withdrawn", func() bool { return len(s.daemon.Pending()) == 0 })
	for _, each := range steps {
		if reply := agent.Call(each.tool, each.args); strings.HasPrefix(reply.Text, "Held") && s.daemon.Card().Kind == "type" {
			typing := s.daemon.Card()
			s.daemon.Decide(typing, "always-type")
			collect(t, agent, typing)
		}
	}
	waiting := s.daemon.Card()
	if err := json.Unmarshal([]byte(waiting.JSON), &card); err != nil {
		t.Fatal(err)
	}
	return card
}

// face is what a person reads on a card without unfolding anything.
func face(card guard.Card) string {
	lines := []string{card.View.Title}
	if card.View.Subject != "" {
		lines = append(lines, card.View.Subject)
	}
	for _, field := range card.View.Fields {
		if line := field.Label + ": " + field.Value; !field.Folded && field.Label != "Sent as" {
			lines = append(lines, strings.TrimSuffix(line+" < "+field.Before, " < "))
		}
	}
	return strings.Join(lines, " | ")
}

func TestACardSaysWhoWhatAndHowMuch(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	accept := step{"browser_handle_dialog", rig.Args{"accept": true}}
	for _, c := range []struct {
		name, html  string
		steps       []step
		want, payee string
	}{
		{"a description list", `<nav>Balance: $9,000.00</nav><main><h1>Bill 7</h1><dl><dt>Amount<dd>$184.00<dt>Payee<dd>Acme Paper</dl>` + payNow, clickGo,
			"Click “Pay now” | Bill 7 | Payee: Acme Paper | Amount: $184.00", "Acme Paper"},
		{"a table of pairs", `<table><tr><td>Pay to<td>Acme<tr><td>IBAN<td>DE02 1203<tr><td>Total<td>184.00</table>` + payNow, clickGo,
			"Click “Pay now” | Pay to: Acme | Total: 184.00 | IBAN: DE02 1203", "Acme"},
		{"labels in running text", `<p><b>Vendor</b> Acme<br>Amount due: 12,50 €</p>` + payNow, clickGo,
			"Click “Pay now” | Vendor: Acme | Amount due: 12,50 €", "Acme"},
		{"a row by its columns", billRows(16, `<button id=ID onclick="`+sendChange+`">Pay</button>`), []step{clickOn("#b2")},
			"Click “Pay” | Vendor: Vendor B | Amount: $200.00 | Bill: B-2", "Vendor B"},
		{"one of several boxes", `<div><div><p>Payee: Oak</p><p>$900.00</p><button>Pay</button></div><div><p>Payee: Elm</p><p>$5.00</p><button id=go>Pay</button></div></div>`, clickGo,
			"Click “Pay” | Payee: Elm | In the row: $5.00", "Elm"},
		{"an addressee behind a drawn list", `<h1>Mail</h1><form><textarea name=to hidden>kim@example.test</textarea><label>Subject <input value=Lunch></label></form><button id=go>Send</button>`,
			clickGo, "Click “Send” | Mail | to: kim@example.test | Subject: Lunch", "kim@example.test"},
		{"changes first, in words", `<form method=post action=/store/a><input type=hidden name=csrf_token value=abcdefghij0123456789><label>Colour <input name=c value=Red></label>
			<label>Note <input name=n></label><label>Shelf <select id=s name=s><option value=3>Oak<option value=4>Larch</select></label>
			<label><input id=e name=e type=checkbox checked>Enabled</label><label>Name <input id=a name=a value=Mug></label><button id=go>Save</button></form>`,
			[]step{typeInto("#a", "Cup", false), typeInto("#a", "Blue mug", false), clickOn("#e"), {"browser_select_option", rig.Args{"target": "#s", "values": []string{"Larch"}}}, clickOn("#go")},
			"Click “Save” | Name: Blue mug < Mug | Enabled: not ticked < ticked | Shelf: Larch < Oak", ""},
		{"a toolbar, with each value once", `<header>` + button("Update", postJSON("/store/a", "{item:{name:a.value,enabled:e.checked,rev:7}}")) + `</header>
			<main><form>Name <input id=a value=Mug><label><input id=e type=checkbox>Enabled</label></form>
			<dialog><label><input type=checkbox checked>Wipe all</label></dialog></main>`, []step{typeInto("#a", "Blue mug", false), clickOn("#e"), clickOn("#go")},
			"Click “Update” | Name: Blue mug < Mug | Enabled: ticked < not ticked | item.rev: 7", ""},
		{"a request that differs from its form", `<form id=f>Town <input id=a name=town value=York>` + button("Save", "fetch('/store/a',{method:'POST',body:new URLSearchParams('town=Hull')})") + `</form>`,
			clickGo, "Click “Save” | Town: Hull", ""},
		{"a control that does not look final", billRows(3, `<button id=ID onclick="fetch('/store/yes',{method:'POST'})">Next</button>`), []step{clickOn("#b3")},
			"Click “Next” | Bill: B-3 | Vendor: Vendor C | Amount: $300.00", "Vendor C"},
		{"a confirm() from a row", `<ul><li>Draft 1 <button>×</button><li>Draft 2 <button id=go onclick="if(confirm('Sure?'))` + sendChange + `">×</button></ul>`,
			[]step{clickOn("#go"), accept}, "Answer yes to “Sure?” | Opened from the row: Draft 2", ""},
		{"a dialog from a row", `<ul><li>Draft 1 <button>Remove</button><li>Draft 2 <button id=go onclick="d.showModal()">Remove</button></ul>
			<dialog id=d><h2>Remove draft</h2><p>It is gone for good.</p><button id=yes onclick="fetch('/store/yes',{method:'POST'})">Yes</button></dialog>`,
			[]step{clickOn("#go"), clickOn("#yes")}, "Click “Yes” in “Remove draft” | Opened from the row: Draft 2", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := b.Agent()
			defer agent.Close()
			card := s.cardAfter(t, agent, c.html, c.steps...)
			if got := face(card); got != c.want || card.View.Payee != c.payee {
				t.Errorf("the card says\n%s, to %q; want\n%s, to %q", got, card.View.Payee, c.want, c.payee)
			}
			if shown := fmt.Sprint(card.View); strings.Contains(shown, "abcdefghij") || strings.Contains(shown, "Wipe all") || strings.Contains(shown, "No click") {
				t.Errorf("the card has %s", shown)
			}
		})
	}
}

func TestAPaymentsSumIsItsOwnAndNeverTooLow(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	form := func(fields string) string { return strings.Replace(payNow, "<button", fields+"<button", 1) }
	for _, c := range []struct {
		name, html, want string
		before           []step
	}{
		{name: "a number before it", html: `<span>Invoice 7 $40.00</span>` + payNow, want: "40.00 USD"},
		{name: "beside a balance and a history", html: `<dl><dt>Balance<dd>$9,000.00<dt>Amount<dd>$184.00</dl>` + billRows(16, "") + payNow, want: "184.00 USD"},
		{name: "a fee on top", html: `<dl><dt>Amount<dd>$990.00<dt>Fee<dd>$25.00</dl>` + payNow, want: "1015.00 USD"},
		{name: "a total further out", html: `<p>Total: $1,200.00</p>` + form("<p>Amount: $100.00</p>"), want: "1200.00 USD"},
		{name: "selected rows", html: billRows(6, "") + payNow, before: []step{clickOn("#t5"), clickOn("#t6")}, want: "1100.00 USD"},
		{name: "hidden in cents", html: `<p>Due: $75.00</p>` + form("<input type=hidden name=amount value=7500>"), want: "75.00 USD"},
		{name: "typed, and no cents", html: `<p>Due: $75.00</p>` + form("<input name=amount value=7500>"), want: "7500.00 USD"},
		{name: "more than the label", html: `<form method=post><input type=hidden name=amount value=5000><button id=go>Pay $5.00</button></form>`, want: "5000.00 USD"},
		{name: "several lines", html: form("<input name=amount_1 value=600><input name=amount_2 value=700>"), want: "1300.00"},
		{name: "two readings", html: form("<input name=amount value=1.500>"), want: "1500.00"},
		{name: "a list with no total", html: billRows(16, "") + payNow, want: "unknown"},
		{name: "only a fee", html: `<p>Fee: $1.00</p>` + payNow, want: "unknown"},
		{name: "shorthand", html: `<p>Amount: $2k</p><p>Tax $3.00</p>` + payNow, want: "unknown"},
	} {
		t.Run(c.name, func(t *testing.T) {
			card := s.cardAfter(t, agent, c.html, append(c.before, clickOn("#go"))...)
			got := money.Sum{Value: card.Amount, Currency: card.Currency}.String()
			if card.AmountUnknown {
				got = "unknown"
			}
			if got != c.want || strings.Count(fmt.Sprint(card.View.Fields), "$") > 3 {
				t.Errorf("the sum is %s, want %s, on %s", got, c.want, face(card))
			}
		})
	}
}

func TestACardOutlastsAClockButNotItsPayee(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	const html = `<h1 id=head>Bills (3)</h1><dl><dt>Payee<dd id=who>Acme<dt>Amount<dd id=sum>$184.00<dt>Balance<dd id=left>$9,000.00<dt>Signed out in<dd id=clock>299 s</dl>` + payNow
	for change, stored := range map[string]int{
		"who.textContent='Oak'": 0, "sum.textContent='$185.00'": 0, "head.textContent='Bills (4)';left.textContent='$8,000.00';clock.textContent='298 s'": 1,
	} {
		agent := b.Agent()
		card := s.hold(t, b, agent, html+onLoad("const poll=async()=>{if((await fetch('/now')).ok){"+change+";fetch('/changed')}else setTimeout(poll,200)};setTimeout(poll,200)"))
		s.listed.Page("/now", "")
		rig.Eventually(t, "the page has changed", func() bool { return s.got("/changed") })
		b.Decide(card, "once")
		collect(t, agent, card)
		s.stores(t, stored)
		agent.Close()
	}
}

func TestAFileOnACardOpensWhileItIsTheSameFile(t *testing.T) {
	b, s := startWithSites(t, shortWait)
	agent, invoice := b.Agent(), filepath.Join(b.Workspace, "invoice.pdf")
	write := func(total string) {
		if err := os.WriteFile(invoice, practice.PDF(practice.PDFText(72, 700, "Invoice 7"), practice.PDFText(72, 700, total)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("Total 184.00")
	s.play(agent, pageCase{html: `<h1>New bill</h1><form method=post enctype=multipart/form-data action=/store/a><label>Scan <input id=f name=f type=file></label><button id=go>Save</button></form>`})
	stop := b.Attend(rig.Always("once"))
	agent.Click("#f")
	agent.Call("browser_file_upload", rig.Args{"paths": []string{"invoice.pdf"}})
	rig.Eventually(t, "the file is chosen", func() bool { return len(b.Pending()) == 0 })
	b.Idle()
	stop()
	agent.Expect("^Held", "browser_click", rig.Args{"target": "#go"})
	card := b.Card()

	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.Must(phone.SetViewportSize(375, 700))
	phone.SignIn("/approvals/"+card.ID, "owner", rig.Password)
	widthOf := func(what, image, condition string) {
		rig.Eventually(t, what, func() bool {
			shown, _ := phone.Evaluate("document.querySelector('" + image + "')?.naturalWidth" + condition)
			return shown == true
		})
	}
	widthOf("the picture is a close-up", ".shot img", "== 520")
	phone.Glance("card-with-file")
	phone.Must(phone.Text("invoice.pdf (").Click())
	phone.Sees("Page 2 of 2")
	widthOf("the second page is drawn", ".file-page:last-of-type img", "> 1000")
	phone.Glance("card-file")

	file := "/api" + strings.TrimPrefix(phone.URL(), b.URL)
	same := b.API(http.MethodGet, file, nil, nil)
	write("Total 1.00")
	other := "/api/approvals/" + card.ID + "/files/" + strings.Repeat("0", 64)
	if got := fmt.Sprint(same, b.API(http.MethodGet, file, nil, nil), b.API(http.MethodGet, file+"/pages/1", nil, nil), b.API(http.MethodGet, other, nil, nil)); got != "200 409 409 404" {
		t.Errorf("the file, the changed file, its page and another file got %s", got)
	}
}

func TestARequestCardHidesAPasswordThatThePageCopied(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	card := s.cardAfter(t, b.Agent(), `<input id=p type=password oninput="c.value=this.value"><input id=c name=copy>`+
		button("Next", "fetch('/store/a',{method:'POST',body:new URLSearchParams({copy:c.value})})"), typeInto("#p", "tulip-harbour-42", false), clickOn("#go"))
	if shown := fmt.Sprint(card.View); strings.Contains(shown, "tulip") {
		t.Errorf("the card has %s", shown)
	}
}
