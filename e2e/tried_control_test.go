package e2e

import (
	"testing"

	"belay/e2e/rig"
)

func TestTheAgentMovesOnAfterATriedControlIsSkipped(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent("--unattended", "deny")
	s.listed.Page("/bill", button("Delete", "location='/store/item'"))
	s.listed.Page("/next", "The next bill")
	agent.Go(s.listed.URL + "/bill")
	agent.Expect("^Skipped", "browser_click", rig.Args{"target": "#go"})
	agent.Expect("The next bill", "browser_navigate", rig.Args{"url": s.listed.URL + "/next"})
	s.stores(t, 0)
}
