package e2e

import (
	"fmt"
	"net/http"
	"testing"
	"time"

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

func TestARowsControlAsksForWhatFollowsASeemingPoll(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	s.listed.Handle("/jobs", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("since") != "" {
			time.Sleep(time.Second)
		}
		fmt.Fprint(w, "[]")
	}))
	const row = `<tr><td>%s<td><button id=%[1]s onclick="fetch('/jobs').then((r) => r.text()).then(() => fetch('/jobs?since=7')).then(() => fetch('/store/item?do=up&n=%[1]s'))">^</button>`
	s.listed.Page("/", "<table>"+fmt.Sprintf(row, "oak")+fmt.Sprintf(row, "elm"))
	agent := b.Agent("--unattended", "deny")
	agent.Go(s.listed.URL)
	agent.Expect("^Skipped", "browser_click", rig.Args{"target": "#elm"})
	s.stores(t, 0)
}

func TestARowsControlAsksForWhatItFetchesLate(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	const row = `<tr><td>%s<td><button id=%[1]s onclick="setTimeout(() => fetch('/store/item?do=up&n=%[1]s'), 1200)">^</button>`
	s.listed.Page("/", "<table>"+fmt.Sprintf(row, "oak")+fmt.Sprintf(row, "elm"))
	agent := b.Agent()
	agent.Go(s.listed.URL)
	agent.Click("#elm")
	b.Decide(b.Card(), "reject")
	s.stores(t, 0)
}
