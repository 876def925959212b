package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"belay/e2e/rig"
	"belay/guard"
)

const (
	payForm     = `<form method=post action=/store/pay><input type=hidden name=sum value=40.00><button id=go>Pay $40.00</button></form>`
	signInPage  = `<title>Sign in</title><form method=post><input name=u><input name=p type=password><button>Sign in</button></form>`
	payByScript = "fetch('/store/pay',{method:'POST',headers:{'content-type':'application/json'},body:JSON.stringify({amount:4000,iban:'XX11BANK0007'})})"
)

func answerWith(status int, kind, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// ended waits until a card has one of its last states, and returns it.
func ended(t *testing.T, b *rig.Belay, id string) (card guard.Card) {
	t.Helper()
	rig.Eventually(t, "the card has ended", func() bool {
		b.API(http.MethodGet, "/api/approvals/"+id, nil, &card)
		return card.State != "" && card.State != guard.StatePending && card.State != guard.StateExecuting
	})
	return card
}

func TestACardEndsAsItsChangeDid(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	scripted := button("Pay $40.00", payByScript)
	for _, c := range []struct {
		name, html string
		site       http.Handler
		state      guard.State
		says       string
	}{
		{"taken", scripted, nil, guard.StateDone, "200"},
		{"declined", payForm, answerWith(402, "text/plain", "Card declined"), guard.StateFailed, "402: “Card declined”"},
		{"refused in JSON", scripted, answerWith(200, "application/json", `{"errors":[{"message":"No funds"}]}`), guard.StateFailed, "No funds"},
		{"signed out", payForm, http.RedirectHandler("/login", http.StatusFound), guard.StateFailed, "sign in"},
		{"a server error", scripted, answerWith(500, "text/html", "<h1>Oops</h1>"), guard.StateUnknown, "Do not repeat"},
		{"given up by the page", button("Pay $40.00", "fetch('/store/pay',{method:'POST',signal:AbortSignal.timeout(1500)})"),
			http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), guard.StateUnknown, "stopped waiting"},
		{"turned down by the browser", strings.Replace(payForm, "<button", "<input name=memo aria-label=Memo required><button", 1), nil, guard.StateFailed, "Memo"},
		{"only moved on", button("Pay $40.00", "document.body.append('Choose a card')"), nil, guard.StateDone, "Nothing was sent"},
		{"sent late", button("Pay $40.00", "setTimeout(()=>"+payByScript+",1500)"), nil, guard.StateDone, "200"},
	} {
		t.Run(c.name, func(t *testing.T) {
			card := s.hold(t, b, agent, c.html+"<!--"+c.name+"-->")
			s.listed.Page("/login", signInPage)
			if c.site != nil {
				s.listed.Handle("/store/pay", c.site)
			}
			b.Decide(card, "once")
			reply, now := collect(t, agent, card), ended(t, b, card.ID)
			if now.State != c.state || reply.IsError == (c.state == guard.StateDone) || !strings.Contains(reply.Text, c.says) || len(now.Sent) != len(s.changes()) {
				t.Errorf("the card is %s and sent %v, the site stored %v, and the agent read %q", now.State, now.Sent, s.changes(), reply.Text)
			}
			if c.html == scripted && !strings.Contains(fmt.Sprint(now.Sent), "XX11BANK0007") {
				t.Errorf("the card does not keep what left: %v", now.Sent)
			}
		})
	}
}

func TestTheAnswerToAConfirmedChangeEndsItsCard(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	card := s.hold(t, b, agent, button("Pay $40.00", "confirm('Sure?')&&"+payByScript))
	s.listed.Handle("/store/pay", answerWith(402, "text/plain", "Card declined"))
	b.Decide(card, "once")
	collect(t, agent, card)
	agent.Expect("^Failed.*Card declined", "browser_handle_dialog", rig.Args{"accept": true})
	if now := ended(t, b, card.ID); now.State != guard.StateFailed || len(now.Sent) != 1 {
		t.Errorf("the card is %s, and sent %v", now.State, now.Sent)
	}
}

func TestAPressClicksAgainForAPageThatGaveUp(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	for body, stored := range map[string]int{"'note=a'": 1, "'note='+Math.random()": 0} {
		agent := b.Agent()
		save := "window.limit=new AbortController;fetch('/store/note',{method:'POST',body:" + body + ",signal:limit.signal}).catch(()=>new Image().src='/gave-up.png')"
		card := s.hold(t, b, agent, button("Save", save)+onLoad("const poll=async()=>(await fetch('/now')).ok?limit.abort():setTimeout(poll,200);poll()"))
		s.listed.Page("/now", "")
		rig.Eventually(t, "the page has given up", func() bool { return s.got("/gave-up.png") })
		b.Decide(card, "once")
		collect(t, agent, card)
		s.stores(t, stored)
		agent.Close()
		b.RunsOver()
	}
}

func TestAPressSendsOneRetryOfARequestThatThePageGaveUpOn(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	save := "window.tries=[0,1,2].map(()=>new AbortController);for(const {signal} of tries)fetch('/store/note',{method:'POST',body:'note=a',signal}).catch(()=>new Image().src='/gave-up.png')"
	giveUp := "const poll=async()=>(await fetch('/now')).ok?tries.slice(0,2).forEach(each=>each.abort()):setTimeout(poll,200);poll()"
	card := s.hold(t, b, agent, button("Save", save)+onLoad(giveUp))
	s.listed.Page("/now", "")
	rig.Eventually(t, "the page has given up", func() bool { return s.got("/gave-up.png") })
	b.Decide(card, "once")
	collect(t, agent, card)
	if now := ended(t, b, card.ID); now.State != guard.StateDone {
		t.Errorf("the card is %s", now.State)
	}
	s.stores(t, 1)
}

func TestACardEndsWhenItsPageIsLeft(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	for _, send := range []string{"fetch('/store/note',{method:'POST'})", "x=new XMLHttpRequest;x.open('POST','/store/note');x.send()"} {
		card := s.hold(t, b, agent, button("Update", send))
		s.play(agent, pageCase{html: "Another page"})
		if now := ended(t, b, card.ID); now.State != guard.StateWithdrawn {
			t.Errorf("the card of %s is %s", send, now.State)
		}
	}
}
