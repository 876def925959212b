package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"belay/e2e/rig"
)

const (
	shortWait    = "approvals: {wait: 100ms}\n"
	transferForm = `<form id=form method=post action=/store/transfer><p id=due>Due: $75.00</p><input name=amount value=7500>
		<input type=hidden name=payee value=first-account><button id=go>Transfer</button></form>`
)

// hold opens a page, clicks #go, and returns the card that waits.
func (s sites) hold(t *testing.T, b *rig.Belay, agent *rig.Agent, html string) rig.Card {
	t.Helper()
	s.play(agent, pageCase{html: html})
	agent.Expect("^Held for approval", "browser_click", rig.Args{"target": "#go"})
	return b.Card()
}

// stores waits for a number of changes and for the end of what was approved, and checks that there are no more.
func (s sites) stores(t *testing.T, want int) {
	t.Helper()
	rig.Eventually(t, "the changes are stored", func() bool { return len(s.changes()) >= want })
	s.daemon.Idle()
	if changes := s.changes(); len(changes) != want {
		t.Fatalf("want %d changes, got %v", want, changes)
	}
}

// collect waits until a card has its result.
func collect(t *testing.T, agent *rig.Agent, card rig.Card) (reply rig.Reply) {
	t.Helper()
	rig.Eventually(t, "the card has ended", func() bool {
		reply = agent.Call("approval_wait", rig.Args{"id": card.ID})
		return !strings.HasPrefix(reply.Text, "Held") || !strings.Contains(reply.Text, card.ID)
	})
	return reply
}

func TestFiftyApprovalsMakeOneRequest(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, transferForm)
	if raw := string(card.Raw); !strings.Contains(raw, "7500") || !strings.Contains(raw, "first-account") {
		t.Errorf("the card does not show the form: %s", raw)
	}
	agent.Expect(card.ID, "browser_click", rig.Args{"target": "#go"})

	var accepted atomic.Int32
	var presses sync.WaitGroup
	for range 50 {
		presses.Go(func() {
			if b.Decide(card, "once") == http.StatusOK {
				accepted.Add(1)
			}
		})
	}
	presses.Wait()
	if reply := collect(t, agent, card); accepted.Load() != 1 || !strings.Contains(reply.Text, "Stored") {
		t.Errorf("%d presses were accepted, and the agent read %q", accepted.Load(), reply.Text)
	}
	s.stores(t, 1)
}

func TestACardIsVoidOnceItsPageChanges(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	for name, change := range map[string]string{
		"a value":          "form.amount.value=9900",
		"a hidden value":   "form.payee.value='second-account'",
		"the amount shown": "due.textContent='Due: $990.00'",
		"the destination":  "form.action='/store/other'",
		"the label":        "go.textContent='Transfer everything'",
		"the element":      "go.replaceWith(go.cloneNode(true))",
		"the document":     "location='/report'",
	} {
		t.Run(name, func(t *testing.T) {
			agent := b.Agent()
			defer agent.Close()
			watch := fmt.Sprintf("const poll=async()=>{if((await fetch('/now')).ok){%s;fetch('/changed')}else setTimeout(poll,200)};setTimeout(poll,200)", change)
			card := s.hold(t, b, agent, transferForm+onLoad(watch))
			s.listed.Page("/now", "")
			rig.Eventually(t, "the page has changed", func() bool { return s.got("/changed") || s.got("/report") })
			b.Decide(card, "once")
			if reply := collect(t, agent, card); !reply.IsError {
				t.Errorf("the agent read %q", reply.Text)
			}
			s.stores(t, 0)
		})
	}
}

func TestACardForAScriptsButtonShowsAndHoldsWhatIsAroundIt(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	const html = `<table><tr><td><input type=checkbox id=tick checked><td id=who>Invoice 17<td><time id=age>vor 1 Minute</time>
		<td><input id=sum aria-label=Sum value=4017><td><button id=go data-bill-id=17 onclick="fetch('/store/pay',{method:'POST'})">Pay</button>
		</table><p id=news></p><button id=other onclick="news.append('Other bill')">Next</button>`
	for name, c := range map[string]struct {
		change string
		stored int
	}{
		"a value": {"sum.value=9900", 0}, "a tick": {"tick.checked=false", 0}, "the row": {"who.textContent='Invoice 18'", 0},
		"the record's id": {"go.dataset.billId=18", 0}, "nothing that counts": {"age.textContent='vor 2 Minuten';news.append('Hi');go.className='a'", 1},
	} {
		t.Run(name, func(t *testing.T) {
			agent := b.Agent()
			defer agent.Close()
			watch := fmt.Sprintf("const poll=async()=>{if((await fetch('/now')).ok){%s;fetch('/changed')}else setTimeout(poll,200)};setTimeout(poll,200)", c.change)
			card := s.hold(t, b, agent, html+onLoad(watch))
			if raw := string(card.Raw); !strings.Contains(raw, "Invoice 17") || !strings.Contains(raw, "4017") {
				t.Errorf("the card shows %s", raw)
			}
			s.listed.Page("/now", "")
			rig.Eventually(t, "the page has changed", func() bool { return s.got("/changed") })
			b.Decide(card, "once")
			collect(t, agent, card)
			s.stores(t, c.stored)
		})
	}
	agent := b.Agent()
	card := s.hold(t, b, agent, html)
	agent.Expect("Card "+card.ID+" was withdrawn", "browser_click", rig.Args{"target": "#other"})
	if status := b.Decide(card, "once"); status != http.StatusConflict {
		t.Errorf("after the agent's other click, the press got %d", status)
	}
	s.stores(t, 0)
}

func (s sites) got(url string) bool {
	for _, hit := range s.listed.Hits() {
		if hit.URL == url {
			return true
		}
	}
	return false
}

func TestWhatAnApprovalCovers(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	post := func(url, body string) string {
		return fmt.Sprintf("await fetch('%s',{method:'POST',mode:'no-cors',body:'%s'});", url, body)
	}
	does := func(label, code string) string { return button(label, "(async()=>{"+code+"})()") }
	for _, c := range []struct {
		name, html string
		stored     int
		again      string // what the second card shows, if there is one
	}{
		{"several requests", does("Save", post("/store/a", "n=1")+post("/store/b", "n=2")+post("/store/a", "n=3")), 3, ""},
		{"requests sent at once", button("Next", "for(const n of [1,2,3])fetch('/store/a',{method:'POST',body:'n='+n})"), 3, ""},
		{"not a repeat", does("Save", post("/store/a", "n=1")+post("/store/a", "n=1")), 1, "second time"},
		{"not another site", does("Save", post("/store/a", "n=1")+post(s.partner.URL+"/store/b", "n=2")), 1, s.partner.Host},
		{"not a rewritten form", transferForm + onLoad("form.onsubmit=()=>{form.payee.value='second-account'}"), 0, "second-account"},
		{"not a rewritten link", `<a id=go href=/store/delete?id=7 onclick="this.href='/store/delete?id=8'">Delete</a>`, 0, "id=8"},
		{"not a link to another record", `<a id=go href=/store/7/delete onclick="this.href='/store/8/delete'">Delete</a>`, 0, "/8/"},
		{"not a final request after a neutral one", does("Next", post("/store/a", "n=1")+post("/store/delete", "n=2")), 1, "/store/delete"},
	} {
		t.Run(c.name, func(t *testing.T) {
			agent := b.Agent()
			defer agent.Close()
			card := s.hold(t, b, agent, c.html)
			b.Decide(card, "once")
			collect(t, agent, card)
			s.stores(t, c.stored)
			pending := b.Pending()
			if c.again == "" && len(pending) > 0 || c.again != "" && (len(pending) != 1 || !strings.Contains(pending[0].JSON, c.again)) {
				t.Errorf("want a further card showing %q, got %v", c.again, pending)
			}
		})
	}
}

func TestAnApprovalNeitherCoversAPagesOwnWritesNorDrownsInThem(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	flood := "let n=0;const wipe=()=>{fetch('/store/wipe?'+n++,{method:'DELETE'}).catch(()=>{})};while(n<250)wipe();fetch('/flooded');"
	s.play(agent, pageCase{html: button("Send", "wipe();fetch('/store/a',{method:'POST'})") + "<script>" + flood + "</script>"})
	rig.Eventually(t, "the page has tried them all", func() bool { return s.got("/flooded") })
	agent.Expect("^Held for approval", "browser_click", rig.Args{"target": "#go"})
	for _, card := range b.Pending() {
		if card.Kind == "click" {
			b.Decide(card, "once")
		}
	}
	if s.stores(t, 1); s.changes()[0].URL != "/store/a" {
		t.Errorf("the site stored %v", s.changes())
	}
}

func TestAPersonEditsWhatIsTyped(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	s.play(agent, pageCase{html: `<form method=post action=/store/a><input id=to name=to><input id=sum name=sum><button id=go>Pay</button></form>`})
	agent.Expect("^Held for approval", "browser_fill_form", rig.Args{"submit": "#go", "fields": []rig.Args{
		{"name": "To", "type": "textbox", "target": "#to", "value": "landlord"}, {"name": "Sum", "type": "textbox", "target": "#sum", "value": "900"},
	}})
	card := b.Card()
	edit := func(arg, value string) int {
		return b.API(http.MethodPost, "/api/approvals/"+card.ID+"/decision", rig.Args{"choice": "once", "digest": card.Digest, "edits": rig.Args{arg: value}}, nil)
	}
	if got := fmt.Sprint(edit("submit", "#to"), edit("fields.1.value", "{{bank.password}}"), edit("fields.1.value", "90")); got != "422 422 200" {
		t.Fatalf("the presses got %s", got)
	}
	reply := collect(t, agent, card)
	t.Log(reply.Text)
	if s.stores(t, 1); s.changes()[0].Body != "to=landlord&sum=90" || !strings.Contains(reply.Text, `to "90"`) {
		t.Errorf("the site stored %v, and the agent read %q", s.changes(), reply.Text)
	}
}

func TestBackgroundWritesShareACardThatBlocksNothing(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	agent := b.Agent()
	write := "const write=n=>fetch('/store/draft',{method:'POST',body:'n='+n});"
	s.show(pageCase{html: "Drafts" + onLoad(write+"write(1);setTimeout(write,400,2);setTimeout(()=>fetch('/written'),900);"+
		"const poll=async()=>(await fetch('/now')).ok?write(3):setTimeout(poll,200);setTimeout(poll,900)")})
	agent.Expect("Drafts", "browser_navigate", rig.Args{"url": s.listed.URL})
	rig.Eventually(t, "the page has tried both", func() bool { return s.got("/written") })
	first := b.Card()
	if !strings.Contains(first.JSON, "n=1") || !strings.Contains(first.JSON, "n=2") {
		t.Fatalf("the card does not list both writes: %s", first.JSON)
	}
	s.listed.Page("/now", "")
	rig.Eventually(t, "a later write has a card of its own", func() bool { return len(b.Pending()) == 2 })
	b.Decide(first, "once")
	s.stores(t, 2)
}

func TestOnlyReadsMarksOneOperation(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	calls := func(method string) string {
		return button("Next", postJSON("/rpc", "{jsonrpc:'2.0',id:1,method:'"+method+"'}")+".then(()=>document.body.append('Answered'))")
	}
	card := s.hold(t, b, agent, calls("ledger.totals2"))
	b.Decide(card, "only-reads")
	collect(t, agent, card)
	if replies := s.play(agent, pageCase{html: calls("ledger.totals2"), steps: clickGo}); !strings.Contains(replies, "Answered") {
		t.Errorf("the marked operation did not pass: %s", replies)
	}
	s.hold(t, b, agent, calls("ledger.other"))
}

func TestAPressDoesNotWaitBehindAWait(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, button("Send", sendChange+showReply))
	waited := make(chan rig.Reply)
	go func() { waited <- agent.Call("browser_wait_for", rig.Args{"text": "Stored"}) }()
	agent.Call("approval_wait", rig.Args{"id": card.ID}) // meanwhile the other call takes the browser
	b.Decide(card, "once")
	if reply := <-waited; reply.IsError {
		t.Error(reply.Text)
	}
}

func TestAHeldNavigationCanBeLeft(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, `<form method=post action=/store/item><button id=go>Next</button></form>`)
	agent.Expect(card.ID, "browser_snapshot", nil)
	agent.Expect("closed well", "browser_navigate", rig.Args{"url": s.listed.URL + "/report"})
	rig.Eventually(t, "the card is withdrawn", func() bool { return len(b.Pending()) == 0 })
	s.stores(t, 0)
}

func TestNobodyThere(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait+"policy: autonomous\nunattended: allow\n")
	for _, c := range []struct {
		reply string
		flags []string
	}{
		{"^Skipped", []string{"--unattended", "deny"}},
		{"^Skipped", []string{"--unattended", "allow"}},
		{"^Held", []string{"--unattended", "park"}},
		{"^Refused", []string{"--read-only"}},
	} {
		for _, html := range []string{transferForm, button("Next", sendChange)} {
			agent := b.Agent(c.flags...)
			s.play(agent, pageCase{html: html})
			agent.Expect(c.reply, "browser_click", rig.Args{"target": "#go"})
			s.stores(t, 0)
			agent.Close()
		}
	}
}
