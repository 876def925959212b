package guard

import (
	"errors"
	"strings"
	"testing"

	"belay/allowlist"
)

func TestReconfigure(t *testing.T) {
	r := newRig(t, base+"sites: [a.example]\npolicy: autonomous")
	run := r.start(RunOptions{})
	allowed := func(rule string) bool { return run.Sites().Match(allowlist.Example(rule)).Allowed }
	change := func(text string) { r.Reconfigure(t.Context(), parse(t, base+text), nil) }

	r.Reconfigure(t.Context(), parse(t, "\ufeff"+strings.ReplaceAll(base+"sites: [b.example]", "\n", "\r\n")), nil) // as Notepad saves it
	first := r.pending()[0]
	if view := first.View; !strings.HasSuffix(view.Diff, "\n approvals: {wait: 20ms}\n-sites: [a.example]\n-policy: autonomous\n+sites: [b.example]\n") ||
		len(view.Fields) != 1 || view.Fields[0].Value != "Agents may open b.example." {
		t.Errorf("the card shows %+v", view)
	}
	if allowed("a.example") || allowed("b.example") || r.Problem() == "" || first.Kind != KindCheckpoint {
		t.Fatal("the removal must hold at once, and the addition wait")
	}
	r.held(run, `{"text":"tighter at once"}`)
	r.fails(r.press(lead, first, Once), ErrForbidden)
	r.fails(r.press(owner, first, Always), ErrNotOffered)

	change("sites: [c.example]")
	r.fails(r.press(owner, first, Once), ErrConflict)
	r.Reconfigure(t.Context(), nil, errors.New("line 3 is wrong"))
	if !strings.Contains(r.Problem(), "3 is wrong") {
		t.Errorf("the problem is %q", r.Problem())
	}
	change("sites: [c.example]")
	cards := r.pending()
	if len(cards) != 2 {
		t.Fatalf("%d cards wait", len(cards))
	}
	r.must(r.press(owner, cards[1], Once))
	r.until("it is in force", func() bool { return allowed("c.example") && r.Problem() == "" })
}

func TestWhatTheFileSaysButIsNotInForceIsReported(t *testing.T) {
	r := newRig(t, base)
	r.Reconfigure(t.Context(), parse(t, base+"listen: 127.0.0.1:1"), nil)
	if !strings.Contains(r.Problem(), "restarted") || r.Config().Listen == "127.0.0.1:1" || len(r.pending()) != 0 {
		t.Errorf("it listens at %s, with the problem %q", r.Config().Listen, r.Problem())
	}
	r.Reconfigure(t.Context(), parse(t, base+"sites: [a.example]"), nil)
	card := r.pending()[0]
	r.expect(r.answer(r.own, card, Reject), Rejected)
	r.Reconfigure(t.Context(), parse(t, base+"sites: [a.example] # please"), nil)
	if len(r.pending()) != 1 || len(r.Config().Sites) != 0 || !strings.Contains(r.Problem(), "not in force") {
		t.Errorf("%d cards, with the problem %q", len(r.pending()), r.Problem())
	}
}

func TestALooserPolicyHoldsOnlyForNewRuns(t *testing.T) {
	r := newRig(t, base)
	old := r.start(RunOptions{})
	r.Reconfigure(t.Context(), parse(t, base+"policy: autonomous"), nil)
	card := r.pending()[0]
	r.must(r.press(owner, card, Once))
	r.reaches(card, StateDone)
	r.held(old, `{"text":"old"}`)
	r.call(r.start(RunOptions{}), `{"text":"new"}`, Done)
	r.must(r.SetAutomatic(t.Context(), member, old.ID(), true))
	r.call(old, `{"text":"switched"}`, Done)
	r.Reconfigure(t.Context(), parse(t, base), nil)
	r.held(old, `{"text":"tightened"}`)
	r.sent("new", "switched")
}
