package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"belay/e2e/rig"
	"belay/guard"
	"belay/internal/testca"
)

// A paymentBreak is one way for an approved payment to go wrong once the site has read it.
type paymentBreak struct {
	name  string
	site  func(w http.ResponseWriter, r *http.Request)
	belay func(t *testing.T, b *rig.Belay, card guard.Card) // happens while the site says nothing
	ends  []guard.State
	slow  bool
}

func paymentBreaks() []paymentBreak {
	unknown := []guard.State{guard.StateUnknown}
	restart := func(signal syscall.Signal) func(*testing.T, *rig.Belay, guard.Card) {
		return func(_ *testing.T, b *rig.Belay, _ guard.Card) { b.Kill(signal); b.Serve() }
	}
	return []paymentBreak{
		{name: "dropped", site: func(_ http.ResponseWriter, r *http.Request) { rig.Drop(r) }, ends: unknown},
		{name: "daemon killed", belay: restart(syscall.SIGKILL), ends: unknown},
		{name: "timed out", site: answerWith(http.StatusRequestTimeout, "text/plain", ""), ends: unknown},
		{name: "declined", site: answerWith(http.StatusPaymentRequired, "text/plain", "Declined"), ends: []guard.State{guard.StateFailed}},
		{name: "gateway error", site: answerWith(http.StatusBadGateway, "text/html", "Oops"), ends: unknown},
		{name: "dropped in the answer", ends: []guard.State{guard.StateDone, guard.StateUnknown}, site: func(w http.ResponseWriter, r *http.Request) {
			answerWith(http.StatusOK, "text/html", "Thank")(w, r)
			w.(http.Flusher).Flush()
			rig.Drop(r)
		}},
		{name: "signed out", site: http.RedirectHandler("/login", http.StatusSeeOther).ServeHTTP, ends: []guard.State{guard.StateFailed}},
		{name: "run stopped", slow: true, ends: unknown, belay: func(_ *testing.T, b *rig.Belay, card guard.Card) {
			b.API(http.MethodPost, "/api/runs/"+card.Run+"/stop", rig.Args{}, nil)
		}},
		{name: "daemon stopped", slow: true, belay: restart(syscall.SIGTERM), ends: unknown},
		{name: "answered late", slow: true, ends: []guard.State{guard.StateDone}, belay: func(t *testing.T, b *rig.Belay, card guard.Card) {
			if now := ended(t, b, card.ID); now.State != guard.StateUnknown {
				t.Errorf("with no answer yet, the card is %s", now.State)
			}
		}},
	}
}

// paymentDoors each click Pay on a site's first page, and return when they have set that going.
var paymentDoors = []struct {
	name string
	pay  func(t *testing.T, b *rig.Belay, url string) (leave func())
}{
	{"MCP", func(_ *testing.T, b *rig.Belay, url string) func() {
		agent := b.Agent()
		agent.Go(url)
		agent.Click("#go")
		return func() { _ = agent.Close() }
	}},
	{"job", func(t *testing.T, b *rig.Belay, _ string) func() {
		job := b.Command("jobs", "run", "pay")
		succeed(t, job.Start())
		return func() { _ = job.Wait() }
	}},
	{"script", func(t *testing.T, b *rig.Belay, url string) func() {
		run := holdRun(t, b)
		d := dialDevTools(t, run.cdp)
		tab := d.open(url)
		rig.Eventually(t, "the page has loaded", func() bool {
			return d.evaluate(tab, "window.go && document.readyState == 'complete' && !go.focus() ? 'ready' : ''") == "ready"
		})
		var key sync.WaitGroup
		key.Go(func() { // the card says how it ends
			_, _ = d.try(tab, "Input.dispatchKeyEvent", rig.Args{"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": '\r'})
		})
		return func() { key.Wait(); run.end() }
	}},
}

// TestBrokenPaymentTrial breaks an approved payment and counts at the site. Its long form tries every break, on
// each protocol and through each door. The short one gives each pair of door and protocol one quick break.
func TestBrokenPaymentTrial(t *testing.T) {
	t.Parallel()
	breaks, long := paymentBreaks(), os.Getenv("BELAY_LONG") != ""
	quick := slices.DeleteFunc(slices.Clone(breaks), func(each paymentBreak) bool { return each.slow })
	for d, door := range paymentDoors {
		for p, protocol := range testca.Protocols {
			t.Run(fmt.Sprint(door.name, " over ", protocol), func(t *testing.T) {
				t.Parallel()
				chosen := breaks
				if !long {
					chosen = quick[(d*len(testca.Protocols)+p)%len(quick):][:1]
				}
				for _, each := range chosen {
					t.Run(each.name, func(t *testing.T) { each.try(t, protocol, door.pay) })
				}
			})
		}
	}
}

func (each paymentBreak) try(t *testing.T, protocol testca.Protocol, pay func(*testing.T, *rig.Belay, string) func()) {
	site, answer := rig.NewSiteOver(t, protocol), make(chan struct{})
	b := rig.Start(t, fmt.Sprintf("%ssites: [%q]\njobs: {pay: {steps: [{browser_navigate: {url: %[2]q}}, {browser_click: {target: '#go'}}]}}\n", shortWait, site.URL))
	var pictures strings.Builder // they leave idle connections, on which Chromium would send again
	for n := range 8 {
		fmt.Fprintf(&pictures, "<img src=/picture%d>", n)
	}
	site.Page("/", pictures.String()+payForm)
	site.Page("/login", signInPage)
	site.Handle("/store/pay", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if each.site != nil {
			each.site(w, r)
			return
		}
		select {
		case <-answer:
			answerWith(http.StatusOK, "text/html", "Thank you")(w, r)
		case <-r.Context().Done():
		}
	}))
	leave := pay(t, b, site.URL)
	pressed := b.Card()
	b.Decide(pressed, "once")
	rig.Eventually(t, "the site has the payment", func() bool { return len(site.Changes()) > 0 })
	var card guard.Card
	if b.API(http.MethodGet, "/api/approvals/"+pressed.ID, nil, &card); each.belay != nil {
		each.belay(t, b, card)
	}
	if each.name == "answered late" {
		close(answer)
	}
	rig.Eventually(t, fmt.Sprint("the card is one of ", each.ends), func() bool {
		card = ended(t, b, card.ID)
		return slices.Contains(each.ends, card.State)
	})
	leave()
	b.RunsOver()
	if card = ended(t, b, card.ID); len(site.Changes()) != 1 || len(card.Sent) != 1 || !slices.Contains(each.ends, card.State) {
		t.Errorf("the site was paid %d times, and the card is %s with %v", len(site.Changes()), card.State, card.Sent)
	}
}
