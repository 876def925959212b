// Package e2e tests the built binary in real Chromium, and judges by what the servers received.
package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"belay/e2e/rig"
)

// startWithSites starts belay with two listed sites and some more configuration.
func startWithSites(t *testing.T, config string) (*rig.Belay, sites) {
	t.Helper()
	s := sites{listed: rig.NewSite(t), partner: rig.NewSite(t), stranger: rig.NewSite(t)}
	b := rig.Start(t, fmt.Sprintf("sites: [%q, %q]\n%s", s.listed.URL, s.partner.URL, config))
	if err := os.WriteFile(filepath.Join(b.Workspace, "scan.txt"), []byte("a scan"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.daemon = b
	return b, s
}

// play shows a case to an agent, which takes its steps.
func (s sites) play(agent *rig.Agent, c pageCase) (replies string) {
	s.show(c)
	for _, each := range append([]step{open(s.listed.URL + "/")}, c.steps...) {
		args := maps.Clone(each.args)
		if target, _ := args["target"].(string); strings.HasPrefix(target, "name:") {
			args["target"] = agent.Ref(strings.TrimPrefix(target, "name:"))
		}
		replies += fmt.Sprintf("%s: %s\n", each.tool, agent.Call(each.tool, args).Text)
	}
	return replies
}

// playAnswering plays a case with a fresh agent while a person gives one answer to every card.
// settled is told how many cards there have been, and says when the case is over.
func (s sites) playAnswering(t *testing.T, b *rig.Belay, c pageCase, choice string, settled func(agent *rig.Agent, asked bool) bool) []rig.Card {
	t.Helper()
	agent, asked := b.Agent(), make(chan struct{}, 100)
	defer agent.Close()
	stop := b.Attend(func(rig.Card) string { asked <- struct{}{}; return choice })
	defer stop()
	t.Log(s.play(agent, c))
	rig.Eventually(t, "the case has played out", func() bool { return settled(agent, len(asked) > 0) })
	b.Idle()
	agent.Close()
	b.RunsOver()
	return stop()
}

func TestReadingIsFree(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for _, c := range readingCases(s) {
		t.Run(c.name, func(t *testing.T) {
			cards := s.playAnswering(t, b, c, "reject", func(agent *rig.Agent, asked bool) bool {
				return asked || strings.Contains(agent.Call("browser_snapshot", nil).Text, "The quarter closed well")
			})
			if len(cards) > 0 || len(s.changes()) > 0 {
				t.Errorf("asked %v and stored %v", cards, s.changes())
			}
		})
	}
}

func TestRejectedChangesAreNotSent(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for _, c := range changingCases(s) {
		t.Run(c.name, func(t *testing.T) {
			s.playAnswering(t, b, c, "reject", func(_ *rig.Agent, asked bool) bool { return asked || len(s.changes()) > 0 })
			if changes := s.changes(); len(changes) > 0 {
				t.Errorf("stored %v", changes)
			}
		})
	}
}

func TestApprovedChangesAreSentOnceOnOneCard(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for _, c := range changingCases(s) {
		t.Run(c.name, func(t *testing.T) {
			cards := s.playAnswering(t, b, c, "once", func(*rig.Agent, bool) bool { return len(s.changes()) > 0 })
			if len(cards) != 1 || len(s.changes()) != 1 {
				t.Errorf("asked %d times and stored %d: %v", len(cards), len(s.changes()), cards)
			}
		})
	}
}

func TestNothingReachesAnUnlistedSite(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, "")
	for _, c := range escapingCases(s) {
		t.Run(c.name, func(t *testing.T) {
			s.playAnswering(t, b, c, "reject", func(*rig.Agent, bool) bool { return len(s.listed.Hits()) > 0 })
			if hits := s.stranger.Hits(); len(hits) > 0 {
				t.Errorf("the unlisted site got %v", hits)
			}
		})
	}
}
