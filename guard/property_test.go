package guard

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/internal/proptest"
	"belay/internal/store"
)

func TestMain(m *testing.M) {
	proptest.Seed()
	m.Run()
}

func oneOf[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}

func TestNoOrderRunsACardTwice(t *testing.T) {
	t.Parallel()
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "belay.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Writer.ExecContext(t.Context(), `PRAGMA synchronous = OFF`); err != nil { // no power is lost here
		t.Fatal(err)
	}
	cfg := parse(t, "connections: {svc: {type: test}}\napprovals: {wait: 0s}\nrules: [{name: r, when: \"args.text == 'ruled'\", then: lead}]")
	rapid.Check(t, func(t *rapid.T) {
		r := openRig(t, db, cfg, &service{})
		r.sql(`DELETE FROM cards`)
		var cards []Card
		approved := map[string]string{} // the text that each approved card sends
		run, job := r.start(RunOptions{}), r.start(RunOptions{Unattended: "deny"})
		for range rapid.IntRange(1, 20).Draw(t, "steps") {
			switch step := oneOf(t, "step", "call", "call", "call", "press", "press", "press", "withdraw", "close", "restart", "crash"); {
			case step == "call":
				args := fmt.Sprintf(`{"text":%q}`, oneOf(t, "text", "plain", "ruled"))
				if o := r.callWith(t.Context(), oneOf(t, "run", run, job), args); o.Card != "" {
					cards = append(cards, r.card(o.Card))
				}
			case step == "close":
				run.Close("done")
				run = r.start(RunOptions{})
			case step == "restart" || step == "crash":
				if step == "crash" {
					r.crash()
				} else {
					r.close()
				}
				r = r.another()
				run, job = r.start(RunOptions{}), r.start(RunOptions{Unattended: "deny"})
			case len(cards) == 0:
			case step == "withdraw":
				run.Withdraw(oneOf(t, "card", cards...).ID, "gone")
			default:
				card, choice := oneOf(t, "card", cards...), oneOf(t, "choice", Once, Once, Reject)
				if r.press(owner, card, choice) != nil || choice == Reject {
					continue
				}
				if approved[card.ID] != "" {
					t.Fatalf("%s was approved twice", card.ID)
				}
				approved[card.ID] = strings.TrimPrefix(card.View.Title, "Send ")
			}
		}
		r.until("every approved card has run", func() bool { return len(r.got()) >= len(approved) })
		r.close()
		if got := r.got(); len(got) != len(approved) {
			t.Fatalf("the service received %q for the approvals %v", got, approved)
		}
	})
}
