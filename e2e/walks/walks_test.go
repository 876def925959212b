package walks

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"belay/e2e/rig"
	"belay/inbox/inboxtest"
)

// A person approves every card, lets the agent type on the site, and marks a request as a read where a reading step offers that.
func TestPrecisionOnWalks(t *testing.T) {
	if !rig.Long() {
		t.Skip("make precision runs this")
	}
	for _, walk := range All {
		t.Run(walk.Name, func(t *testing.T) {
			app := walk.Start(t)
			b := rig.Start(t, fmt.Sprintf("sites: [%q]", app.URL))
			agent, read := b.Agent(), reader(t, b, walk.Name)
			steps, cards := map[Kind]int{}, map[Kind]int{}
			for _, s := range walk.Steps {
				seen := attend(t, b, app, agent, s, read)
				steps[s.Kind]++
				cards[s.Kind] += len(seen)
				for _, card := range seen {
					var shown struct{ View struct{ Title string } }
					_ = json.Unmarshal([]byte(card.JSON), &shown) // it has been read once
					t.Logf("%s: %s", s.Name, shown.View.Title)
				}
			}
			t.Logf("walk: %s: %d cards on %d reads, %d on %d changes, %d on other steps", walk.Name, cards[Read], steps[Read], cards[Write], steps[Write], cards[Prepare])
		})
	}
}

// reader saves each card as a phone shows it, in the folder that BELAY_SCREENSHOTS names, if any.
func reader(t *testing.T, b *rig.Belay, name string) func(rig.Card) {
	if os.Getenv("BELAY_SCREENSHOTS") == "" {
		return func(rig.Card) {}
	}
	phone := inboxtest.Open(t, rig.PersonsBrowser(t), b.URL)
	phone.Must(phone.SetViewportSize(375, 700))
	phone.SignIn("/", "owner", rig.Password)
	return func(card rig.Card) {
		phone.Visit("/approvals/" + card.ID)
		phone.Glance(name + "-" + card.ID)
	}
}

// attend takes a step with a person there, and checks its kind against what the application stores.
func attend(t *testing.T, b *rig.Belay, app *App, agent *rig.Agent, s Step, read func(rig.Card)) []rig.Card {
	liked := []string{"always-type", "once"}
	if s.Kind == Read {
		liked = []string{"always-type", "only-reads", "once"}
	}
	before := app.Stored()
	stop := b.Attend(func(card rig.Card) string {
		read(card)
		return liked[slices.IndexFunc(liked, func(choice string) bool { return choice == "once" || slices.Contains(card.Choices, choice) })]
	})
	defer stop()
	app.Take(agent, s)
	if s.Kind == Write {
		rig.Eventually(t, s.Name+" is stored", func() bool { return app.Stored() != before })
	}
	b.Idle()
	seen := stop()
	switch stored := app.Stored() != before; {
	case stored && len(seen) == 0:
		t.Errorf("%s: stored with no card", s.Name)
	case stored && (s.Kind == Read || s.Kind == Prepare):
		t.Errorf("%s: it stores something, so it is a change", s.Name)
	}
	return seen
}
