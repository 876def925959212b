package e2e

import (
	"strings"
	"testing"

	"belay/e2e/rig"
)

func TestOnePressNeverSendsARequestTwice(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	const numbered = "fetch('/store/item',{method:'POST',body:'id='+Math.random()})"
	for name, c := range map[string]pageCase{
		"a page that retries": {html: button("Next", strings.Repeat(sendChange+";", 3)), steps: clickGo},
		"a double click":      {html: button("Pay", numbered), steps: []step{{"browser_click", rig.Args{"target": "#go", "doubleClick": true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			s.play(agent, c)
			first := b.Card()
			b.Decide(first, "once")
			if reply := collect(t, agent, first); !strings.Contains(reply.Text, "reached the site") {
				t.Errorf("the agent is not told of the first request: %s", reply.Text)
			}
			second := b.Card()
			if !strings.Contains(second.JSON, "a second time") {
				t.Errorf("no warning on %s", second.JSON)
			}
			b.Decide(second, "reject")
			agent.Expect("(?s)^Rejected.*reached the site", "approval_wait", rig.Args{"id": first.ID})
			if s.stores(t, 1); len(b.Pending()) > 0 {
				t.Errorf("asked again: %v", b.Pending())
			}
		})
	}
}

func TestAnApprovalAnswersOneQuestion(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent, accept := b.Agent(), rig.Args{"accept": true}
	card := s.hold(t, b, agent, button("Send", "confirm('Sure?')&&!alert('Going')&&confirm('Erase the backups too?')&&"+sendChange))
	b.Decide(card, "once")
	collect(t, agent, card)
	agent.Expect("dialog is open.*Going", "browser_handle_dialog", accept)
	agent.Expect("dialog is open.*backups", "browser_handle_dialog", accept)
	agent.Expect("^Held for approval.*backups", "browser_handle_dialog", accept)
	s.stores(t, 0)
}

func TestAnApprovalRunsThoughItsClientLeavesAtOnce(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	b.Decide(s.hold(t, b, agent, transferForm), "once")
	agent.Close()
	s.stores(t, 1)
}
