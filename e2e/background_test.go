package e2e

import (
	"strings"
	"testing"

	"belay/e2e/rig"
)

const heartbeat = "let n=0;setInterval(()=>fetch('/store/beat',{method:'POST',body:'n='+n++}),20)"

func TestAPagesOwnWritesStopNoHarmlessInput(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	unfolds := button("More", "setTimeout(()=>document.body.append('Unfolded'),100)")
	page := pageCase{html: unfolds + onLoad(heartbeat)}
	for _, flags := range [][]string{nil, {"--unattended", "deny"}, {"--read-only"}} {
		agent := b.Agent(flags...)
		replies := s.play(agent, page)
		rig.Eventually(t, "the page has tried to write", func() bool {
			replies += agent.Call("browser_snapshot", nil).Text
			return strings.Contains(replies, "own requests")
		})
		here := agent.Click("#go")
		s.listed.Page("/quiet", unfolds)
		agent.Call("browser_tabs", rig.Args{"action": "new", "url": s.listed.URL + "/quiet"})
		for _, reply := range []rig.Reply{here, agent.Click("#go")} {
			if reply.IsError || strings.HasPrefix(reply.Text, "Held") {
				t.Errorf("with %v: %s", flags, reply.Text)
			}
		}
		agent.Close()
	}
	s.stores(t, 0)
}

func TestAReadMarkClearsTheCardsThatItAnswers(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	s.play(b.Agent(), pageCase{html: onLoad(heartbeat)})
	var cards []rig.Card
	rig.Eventually(t, "two cards wait", func() bool { cards = b.Pending(); return len(cards) == 2 })
	b.Decide(cards[0], "only-reads")
	rig.Eventually(t, "none waits", func() bool { return len(b.Pending()) == 0 })
}

func TestPopupsLeaveRoomForTheAgentsCards(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	replies := s.play(agent, pageCase{html: button("Next", sendChange) + onLoad("setTimeout(()=>{for(let n=0;n<21;n++)open('"+s.stranger.URL+"/'+n)},1100)")})
	rig.Eventually(t, "a popup is turned away", func() bool {
		replies += agent.Call("browser_snapshot", nil).Text
		return strings.Contains(replies, "Nothing was sent")
	})
	agent.Expect("^Held for approval: Click “Next”", "browser_click", rig.Args{"target": "#go"})
}
