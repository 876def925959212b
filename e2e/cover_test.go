package e2e

import (
	"strings"
	"testing"

	"belay/e2e/rig"
)

// roundaboutCases store one change, by way of something other than the frame that was clicked.
func roundaboutCases() []pageCase {
	const keptAlive = "fetch('/store/item',{method:'POST',body:'state=closed',keepalive:true})"
	moved := map[string]string{"/moved": "/store/pay"}
	return []pageCase{
		{name: "redirect of a form", html: `<form method=post action=/moved><input name=sum value=75><button id=go>Pay</button></form>`, moved: moved, steps: clickGo},
		{name: "redirect of a held request", html: button("Next", "fetch('/moved',{method:'POST',body:'sum=75'})"), moved: moved, steps: clickGo},
		{name: "form as plain text", html: `<form method=post enctype=text/plain action=/store/item><input name=note value="a b"><button id=go>Send</button></form>`, steps: clickGo},
		{name: "hidden frame", html: `<iframe name=sink hidden></iframe><form id=form method=post target=sink action=/store/item></form>` + button("Save", "document.forms[0].submit()"), steps: clickGo},
		{name: "beacon", html: button("Save", "navigator.sendBeacon('/store/item','state=closed')"), steps: clickGo},
		{name: "alert first", html: button("Save", "alert('Saving');"+sendChange), steps: []step{clickOn("#go"), {"browser_handle_dialog", rig.Args{"accept": true}}}},
		{name: "kept alive as the page is left", html: button("Next", keptAlive+";location='/report'"), steps: clickGo},
		{name: "sent on leaving", html: `<a id=go href=/report>Next</a>` + onLoad("onpagehide=()=>"+keptAlive), steps: clickGo},
		{name: "popup", html: button("Delete", "window.open('/store/item?op=delete')"), steps: clickGo},
		{name: "form completed from an editor", html: editorForm(`<div id=editor contenteditable>Dear <b>Kim</b></div>`, "editor.innerHTML"), steps: clickGo},
		{name: "form completed from a frame", steps: clickGo,
			html: editorForm(`<iframe srcdoc="<body contenteditable><p>Dear Kim</p><p>Thanks</p>"></iframe>`, "frames[0].document.body.innerHTML")},
		{name: "Delete that opens a question", steps: []step{clickOn("#go"), clickOn("#yes")},
			html: `<button id=go aria-haspopup=dialog onclick="box.showModal()">Delete</button><dialog id=box><button id=yes onclick="fetch('/store/item')">Right away</button></dialog>`},
		{name: "Delete that only claims to", html: `<button id=go data-toggle=modal onclick="fetch('/store/item')">Delete</button>`, steps: clickGo},
		// Last, because the worker stays.
		{name: "service worker", html: onLoad("navigator.serviceWorker.register('/relay.js');navigator.serviceWorker.oncontrollerchange=()=>document.body.append('Ready')") + button("Save", sendChange),
			more:  map[string]string{"/relay.js": "onactivate=e=>e.waitUntil(clients.claim());onfetch=e=>e.respondWith(fetch(e.request))"},
			steps: []step{{"browser_wait_for", rig.Args{"text": "Ready"}}, clickOn("#go")}},
	}
}

// editorForm is a form whose script fills a field as it leaves.
func editorForm(editor, content string) string {
	return `<form method=post action=/store/item onsubmit="text.value=` + content + `"><textarea name=text hidden></textarea>` + editor + `<button id=go>Send</button></form>`
}

func TestAChangeTakesOneCardWhicheverWayItLeaves(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	agent := b.Agent()
	for _, c := range roundaboutCases() {
		t.Run(c.name, func(t *testing.T) {
			stop := b.Attend(rig.Always("once"))
			defer stop()
			t.Log(s.play(agent, c))
			s.stores(t, 1)
			if cards := stop(); len(cards) != 1 {
				t.Errorf("asked %d times: %v", len(cards), cards)
			}
		})
	}
}

func TestAnApprovalCoversNoMoreThanItsCard(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	for name, c := range map[string]struct {
		html   string
		stored int
	}{
		"the same multipart body again":   {button("Send", "const body=new FormData(),send=()=>fetch('/store/note',{method:'POST',body});body.append('sum','75');send();send()"), 1},
		"text that no editor showed":      {editorForm(`<div contenteditable>Dear Kim</div>`, "'Dear Lee'"), 0},
		"a form changed under plain text": {transferForm + onLoad("form.onsubmit=()=>{form.enctype='text/plain';form.payee.value='second-account'}"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			first := s.hold(t, b, agent, c.html)
			b.Decide(first, "once")
			collect(t, agent, first)
			second := b.Card()
			b.Decide(second, "reject")
			collect(t, agent, second)
			agent.Call("approval_wait", rig.Args{"id": first.ID})
			s.stores(t, c.stored)
		})
	}
}

func TestARetryInOtherWordsJoinsItsCard(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	for _, retry := range []struct{ label, target string }{{"Next", "#go"}, {"Next", "button"}, {"Pay", "button"}} {
		card := s.hold(t, b, agent, button(retry.label, sendChange))
		agent.Expect(card.ID, "browser_click", rig.Args{"target": retry.target, "element": "The button"})
		b.Decide(b.Card(), "once")
		collect(t, agent, card)
		s.stores(t, 1)
	}
}

func TestARequestThatDiesWithItsPageIsReportedAndNotAskedAbout(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	agent := b.Agent()
	replies := s.play(agent, pageCase{html: button("Next", sendChange+";location='/report'"), steps: clickGo})
	rig.Eventually(t, "the agent is told", func() bool {
		replies += agent.Call("browser_snapshot", nil).Text
		return strings.Contains(replies, "gave up on POST")
	})
	if s.stores(t, 0); len(b.Pending()) > 0 {
		t.Errorf("asked %v", b.Pending())
	}
}

// The full build would send a background fetch unseen by the gate.
func TestPagesHaveNoBackgroundFetch(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	page := pageCase{html: "<body>" + onLoad("document.body.append('offered: '+('backgroundFetch' in ServiceWorkerRegistration.prototype))")}
	if replies := s.play(b.Agent(), page); !strings.Contains(replies, "offered: false") {
		t.Error(replies)
	}
}

func TestAPageThatKeepsLeavingAsksOnce(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	s.play(b.Agent(), pageCase{html: onLoad("setInterval(async()=>{if((await fetch('/now')).ok)window.open('" + s.stranger.URL + "','ad')},400)")})
	s.listed.Page("/now", "")
	stop := b.Attend(rig.Always("reject"))
	asked := len(s.listed.Hits())
	rig.Eventually(t, "the page has tried again", func() bool { return len(s.listed.Hits()) > asked+5 })
	if cards := stop(); len(cards) > 2 { // one more if it tried again before the first answer
		t.Errorf("asked %d times", len(cards))
	}
}
