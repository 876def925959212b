package e2e

import (
	"fmt"
	"testing"

	"belay/e2e/rig"
)

func TestEachClickOnNextPassesTheGate(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	agent := b.Agent()
	const table = `<table><tr><th>Bill<tr><td>B%d</table>`
	s.listed.Page("/1", fmt.Sprintf(table, 1)+`<a id=next href=/2>Next</a>`)
	s.listed.Page("/2", fmt.Sprintf(table, 2))
	s.listed.Page("/pays", fmt.Sprintf(table, 1)+`<button id=next onclick="`+sendChange+`">Pay</button>`)

	agent.Go(s.listed.URL + "/1")
	agent.Expect(`(?s)^Pages: 2.*B1.*B2`, "browser_table", rig.Args{"next": "#next"})
	agent.Go(s.listed.URL + "/pays")
	agent.Expect(`not read past page 1.*waits for a person`, "browser_table", rig.Args{"next": "#next"})
	b.Decide(b.Card(), "reject")
	s.stores(t, 0)
}
