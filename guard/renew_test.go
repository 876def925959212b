package guard

import (
	"strings"
	"testing"
)

func TestAKeptCardWhoseDetailsChangedAsksAgain(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		job, outcome := r.start(RunOptions{Door: "job", Job: "night", Unattended: "park"}), make(chan Outcome)
		go func() { outcome <- r.callWith(t.Context(), job, `{"text":"expense"}`) }()
		r.until("it parks", func() bool { return len(r.pending()) == 1 })
		old := r.pending()[0]
		r.state = "a likely duplicate"
		r.fails(r.press(member, old, Once), ErrConflict)
		r.fails(r.press(member, old, Once), ErrConflict)
		r.reaches(old, StateWithdrawn)
		r.sent()

		cards := r.pending()
		if len(cards) != 1 || !cards[0].Durable || cards[0].Job != "night" || !strings.Contains(string(cards[0].Raw), r.state) || len(cards[0].View.Warnings) != 1 {
			t.Fatalf("cards: %+v", cards)
		}
		r.must(r.press(member, cards[0], Once))
		r.expect(<-outcome, Done, "sent expense")
		r.sent("expense")
		r.until("its receipt is amended", func() bool { c := r.receipts(job)[0]; return c.Status == "done" && c.Card == cards[0].ID })
		r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"expense"}`, Skipped)
	})
}

func TestAChangedCardLeadsToTheOneThatALaterRunLeft(t *testing.T) {
	r := newRig(t, base)
	leave := func() Card {
		return r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"pay"}`, Skipped).Card)
	}
	old := leave()
	r.state = "renamed"
	later := leave()
	r.fails(r.press(member, old, Once), ErrConflict)
	if cards := r.pending(); len(cards) != 1 || cards[0].ID != later.ID {
		t.Fatalf("cards: %+v", cards)
	}
}

func TestAChangedCheckpointIsVoid(t *testing.T) {
	r := newRig(t, base)
	card := r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"push","effect":"checkpoint"}`, Skipped).Card)
	r.state = "the commits moved"
	if r.fails(r.press(member, card, Once), ErrConflict); len(r.pending()) != 0 {
		t.Fatal("it has a new card")
	}
}
