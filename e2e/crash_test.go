package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"belay/e2e/rig"
)

// wager is one card of the trial, and what the person was told of their presses.
type wager struct {
	rig.Card
	mark     string // what its action leaves, once for each time that it runs
	mu       sync.Mutex
	accepted []string
}

func (w *wager) press(b *rig.Belay, choice string) {
	if b.Decide(w.Card, choice) == http.StatusOK {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.accepted = append(w.accepted, choice)
	}
}

func stateOf(b *rig.Belay, card rig.Card) string {
	var now struct{ State string }
	b.API(http.MethodGet, "/api/approvals/"+card.ID, nil, &now)
	return now.State
}

// fileWagers raises cards that their run holds, cards that outlive it and, in some rounds, a click.
func fileWagers(t *testing.T, b *rig.Belay, site *rig.Site, round int) (wagers []*wager, agents []*rig.Agent) {
	t.Helper()
	agents = []*rig.Agent{b.Agent(), b.Agent("--unattended", "deny")}
	for i := range 6 {
		agents[i%2].Expect("^Held|^Skipped", "work_run_command", rig.Args{"command": fmt.Sprintf("echo mark-%d-%d. >> ledger", round, i)})
	}
	if round%5 == 0 {
		site.Page("/", fmt.Sprintf(`<form method=post action=/store/pay><input type=hidden name=for value=mark-%d-6.><button id=go>Pay</button></form>`, round))
		agents[0].Go(site.URL)
		agents[0].Expect("^Held", "browser_click", rig.Args{"target": "#go"})
	}
	for _, card := range b.Pending() {
		wagers = append(wagers, &wager{Card: card, mark: regexp.MustCompile(`mark-\d+-\d\.`).FindString(string(card.Raw))})
	}
	return wagers, agents
}

func TestKillingTheDaemonTrial(t *testing.T) {
	t.Parallel()
	rounds := 5
	if rig.Long() {
		rounds = 500
	}
	site, random := rig.NewSite(t), rand.New(rand.NewPCG(1, 2))
	b := rig.Start(t, "approvals: {wait: 0s}\nconnections: {work: {type: workspace}}\nsites: ["+site.URL+"]")
	var all []*wager
	for round := range rounds {
		wagers, agents := fileWagers(t, b, site, round)
		var presses sync.WaitGroup
		for _, w := range wagers {
			for _, choice := range []string{"once", "once", []string{"once", "reject"}[random.IntN(2)]} {
				delay := time.Duration(random.IntN(80)) * time.Millisecond
				presses.Go(func() { time.Sleep(delay); w.press(b, choice) })
			}
		}
		time.Sleep(time.Duration(random.IntN(150_000)) * time.Microsecond)
		b.Kill(syscall.SIGKILL)
		presses.Wait()
		for _, agent := range agents {
			_ = agent.Close()
		}
		b.Serve()
		for _, w := range wagers {
			w.press(b, "once") // as a person who saw no answer would
			rig.Eventually(t, "the card ends", func() bool { return !slices.Contains([]string{"", "pending", "executing"}, stateOf(b, w.Card)) })
		}
		all = append(all, wagers...)
	}

	ledger, _ := os.ReadFile(filepath.Join(b.Workspace, "ledger"))
	effects, states, approvals := string(ledger)+fmt.Sprint(site.Changes()), map[string]int{}, map[string]int{}
	for _, line := range regexp.MustCompile(`"event":"card.approved".*?"card":"(\w+)"`).FindAllStringSubmatch(exportedLog(t, b), -1) {
		approvals[line[1]]++
	}
	for _, w := range all {
		ran, state := strings.Count(effects, w.mark), stateOf(b, w.Card)
		states[state]++
		wasApproved := state == "done" || state == "unknown"
		switch {
		case ran > 1 || len(w.accepted) > 1 || approvals[w.ID] > 1:
			t.Errorf("%s ran %d times after the answers %v", w.ID, ran, w.accepted)
		case ran > approvals[w.ID] || wasApproved != (approvals[w.ID] == 1) || state == "done" && ran == 0:
			t.Errorf("%s is %s, ran %d times and has %d entries", w.ID, state, ran, approvals[w.ID])
		case slices.Contains(w.accepted, "once") && !wasApproved || slices.Contains(w.accepted, "reject") && state != "rejected":
			t.Errorf("%s is %s after the answer %v", w.ID, state, w.accepted)
		}
	}
	if t.Logf("%d kills, %d cards: %v", rounds, len(all), states); states["done"] == 0 || len(all) < 6*rounds {
		t.Error("the trial decided too little")
	}
}
