package guard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"belay/audit/recording"
	"belay/guard/policy"
	"belay/internal/exactjson"
	"belay/internal/store"
)

func TestFiftyPressesRunItOnce(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		run := r.start(RunOptions{})
		card := r.held(run, `{"text":"pay"}`)
		var accepted atomic.Int32
		var presses sync.WaitGroup
		for range 50 {
			presses.Go(func() {
				if err := r.press(member, card, Once); err == nil {
					accepted.Add(1)
				} else if !errors.Is(err, ErrConflict) {
					t.Error(err)
				}
			})
		}
		presses.Wait()
		r.expect(r.result(run, card), Done, "sent pay")
		r.sent("pay")
		if accepted.Load() != 1 || r.drops.Load() != 0 {
			t.Errorf("%d presses were accepted and %d actions dropped", accepted.Load(), r.drops.Load())
		}
	})
}

func TestARepeatedCallJoinsAndThenCollects(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	var calls sync.WaitGroup
	for range 10 {
		calls.Go(func() { r.callWith(t.Context(), run, `{"text":"pay","count":1}`) })
	}
	calls.Wait()
	card := r.held(run, `{ "count": 1, "text": "pay" }`)
	if cards := r.pending(); len(cards) != 1 {
		t.Fatalf("%d cards", len(cards))
	}
	r.must(r.press(member, card, Once))
	run.Await(t.Context(), card.ID)
	r.call(run, `{"text":"pay","count":1}`, Done, "sent pay")
	if r.held(run, `{"text":"pay","count":1}`).ID == card.ID {
		t.Error("a collected call joined its old card")
	}
	r.sent("pay")
	r.until("one receipt has the outcome", func() bool {
		return len(slices.DeleteFunc(r.receipts(run), func(c recording.Receipt) bool { return c.Status != "done" })) == 1
	})
}

func TestACallThatComesBackAfterOthersGetsNoStaleNews(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	paid, left, retried := r.held(run, `{"text":"paid"}`), r.held(run, `{"text":"left"}`), r.held(run, `{"text":"retried"}`)
	r.must(r.press(member, paid, Once))
	run.Await(t.Context(), paid.ID)
	for _, card := range []Card{left, retried} {
		run.Withdraw(card.ID, "the page changed")
		run.Await(t.Context(), card.ID)
	}
	r.call(run, `{"text":"retried"}`, Withdrawn)
	r.call(run, `{"text":"paid"}`, Done, "sent paid", "Nothing new was done")
	if r.held(run, `{"text":"left"}`).ID == left.ID {
		t.Error("the call joined a withdrawn card")
	}
	r.sent("paid")
}

func TestARetryGetsTheResultOfAChangeThatNeededNoCard(t *testing.T) {
	r := newRig(t, base+"policy: autonomous")
	r.gate = make(chan struct{})
	run := r.start(RunOptions{})
	impatient, giveUp := context.WithCancel(t.Context())
	first := make(chan Outcome)
	go func() { first <- r.callWith(impatient, run, `{"text":"slow"}`) }()
	r.until("it is running", func() bool { return len(r.got()) == 1 })
	giveUp()
	close(r.gate)
	r.expect(<-first, Done)
	r.call(run, `{"text":"slow"}`, Done, "sent slow")
	r.sent("slow")
	r.call(run, `{"text":"slow"}`, Done)
	r.sent("slow", "slow")
}

func TestACallFollowsItsCardToTheNext(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	click := r.request("click")
	click.Run = func(ctx context.Context, _ Approval) Outcome { return run.Do(ctx, r.request("rewritten")) }
	call := func() Outcome {
		return run.Call(t.Context(), click.Call, func(ctx context.Context) Outcome { return run.Do(ctx, click) })
	}
	first := r.card(call().Card)
	r.must(r.press(member, first, Once))
	second := r.card(r.expect(run.Await(t.Context(), first.ID), Held).Card)
	if o := call(); o.Card != second.ID || second.ID == first.ID {
		t.Fatalf("the repeated call waits for %s, want %s", o.Card, second.ID)
	}
	r.expect(r.answer(run, second, Once), Done)
	r.expect(call(), Held)
	r.sent("rewritten")
}

func TestWrongAnswersAreRefused(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	card := r.held(run, `{"text":"pay","effect":"moves-money"}`)
	r.fails(r.Decide(t.Context(), owner, card.ID, Decision{Choice: Once, Digest: "00"}), ErrConflict)
	for _, choice := range []Choice{Always, ForRun, AddSite, OnlyReads, "", "yes"} {
		r.fails(r.press(owner, card, choice), ErrNotOffered)
	}
	r.fails(r.press(Person{Name: "agent"}, card, Once), ErrForbidden)
	r.fails(r.press(owner, Card{ID: "card_\x00"}, Once), ErrNotFound)
	r.must(r.Decide(t.Context(), member, card.ID, Decision{Choice: Reject, Digest: card.Digest, Note: "wrong payee"}))
	r.expect(r.result(run, card), Rejected, "Rejected: max", "wrong payee")
	r.fails(r.press(owner, card, Once), ErrConflict)
	r.expect(r.start(RunOptions{}).Wait(t.Context(), card.ID), Failed, "no such card")
	r.sent()
	if r.drops.Load() != 1 {
		t.Errorf("Drop was called %d times", r.drops.Load())
	}
}

func TestACardEndsWithoutRunning(t *testing.T) {
	for name, test := range map[string]struct {
		meanwhile func(r *rig, run *Run, a *Action, card Card)
		want      State
	}{
		"its page changed": {func(_ *rig, _ *Run, a *Action, _ Card) { a.Data.(map[string]any)["text"] = "other" }, StateWithdrawn},
		"recheck fails":    {func(r *rig, _ *Run, _ *Action, _ Card) { r.state = "moved" }, StateWithdrawn},
		"it is withdrawn":  {func(_ *rig, run *Run, _ *Action, card Card) { run.Withdraw(card.ID, "gone") }, StateWithdrawn},
		"its run closes":   {func(_ *rig, run *Run, _ *Action, _ Card) { run.Close("done") }, StateWithdrawn},
		"its run is stopped": {func(r *rig, run *Run, _ *Action, _ Card) {
			r.must(r.Stop(r.t.Context(), member, run.ID()))
		}, StateWithdrawn},
		"the clock jumps ahead": {func(r *rig, _ *Run, _ *Action, _ Card) { r.skew.Store(int64(2 * time.Hour)) }, StateExpired},
		"its row is altered": {func(r *rig, _ *Run, _ *Action, _ Card) {
			r.sql(`UPDATE cards SET terms = replace(terms, 'Send pay', 'Send nothing')`)
		}, StateWithdrawn},
		"its tool is switched off": {func(r *rig, _ *Run, _ *Action, _ Card) {
			r.must(r.SetSwitch(r.t.Context(), member, policy.Switch{Setting: policy.SwitchOff, Connection: "browser", Tool: "browser_click"}, true))
		}, StateWithdrawn},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, base)
			run, action := r.start(RunOptions{}), r.request("pay")
			action.Recheck = func(context.Context) error {
				if r.state != "" {
					return errors.New("the amount changed")
				}
				return nil
			}
			card := r.card(run.Do(t.Context(), action).Card)
			test.meanwhile(r, run, &action, card)
			r.fails(r.press(owner, card, Once), ErrConflict)
			if o := run.Await(t.Context(), card.ID); !strings.HasPrefix(o.Text, "Expired") || !o.IsError() || r.drops.Load() != 1 {
				t.Errorf("the agent is told %q, after %d drops", o.Text, r.drops.Load())
			}
			r.reaches(card, test.want)
			r.sent()
		})
	}
}

func TestAClockThatGoesBackLengthensNoCard(t *testing.T) {
	r := newRig(t, "connections: {svc: {type: test}}\napprovals: {wait: 1ms, expire: 300ms}")
	kept := r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"kept"}`, Skipped).Card)
	run := r.start(RunOptions{})
	live := run.Do(t.Context(), r.request("live"))
	r.skew.Store(int64(-24 * time.Hour))
	r.expect(run.Await(t.Context(), live.Card), Expired)
	r.fails(r.press(owner, kept, Once), ErrConflict)
	r.sent()
	r.skew.Store(0)
	r.must(r.press(owner, kept, Once))
}

func TestNothingRunsWithoutItsEntry(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	card, doomed := r.held(run, `{"text":"pay"}`), r.held(run, `{"text":"doomed"}`)
	automatic := r.start(RunOptions{})
	r.must(r.SetAutomatic(t.Context(), member, automatic.ID(), true))
	r.sql(`CREATE TRIGGER full BEFORE INSERT ON audit_entries BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	if err := r.press(owner, card, Once); err == nil || !strings.Contains(err.Error(), "disk full") {
		t.Errorf("the press gave %v", err)
	}
	r.call(run, `{"text":"new"}`, Refused, "could not record", "disk full")
	r.call(automatic, `{"text":"allowed"}`, Refused, "could not record")
	r.call(run, `{"text":"x","effect":"reads"}`, Done)
	run.Withdraw(doomed.ID, "gone")
	r.sent()

	r.sql(`DROP TRIGGER full`)
	r.fails(r.press(owner, doomed, Once), ErrConflict)
	r.expect(r.answer(run, card, Once), Done)
	r.reaches(doomed, StateWithdrawn)
	r.sent("pay")
}

func TestAnOutcomeIsStoredOnceTheDiskRecovers(t *testing.T) {
	r := newRig(t, base)
	r.gate = make(chan struct{})
	run := r.start(RunOptions{})
	card := r.held(run, `{"text":"pay"}`)
	r.must(r.press(owner, card, Once))
	r.expect(run.Wait(t.Context(), card.ID), Held, "still running")
	r.sql(`CREATE TRIGGER full BEFORE INSERT ON audit_entries BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	close(r.gate)
	r.expect(r.result(run, card), Done)
	r.sql(`DROP TRIGGER full`)
	r.reaches(card, StateDone)
}

func TestAfterACrash(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		r.gate = make(chan struct{})
		defer close(r.gate)
		run := r.start(RunOptions{})
		waiting, running := r.held(run, `{"text":"waiting"}`), r.held(run, `{"text":"running"}`)
		r.must(r.press(owner, running, Once))
		r.until("it is running", func() bool { return len(r.got()) == 1 })
		r.crash()

		next := r.another()
		next.reaches(waiting, StateWithdrawn)
		next.reaches(running, StateUnknown)
		next.fails(next.press(owner, waiting, Once), ErrConflict)
		next.until("the run is interrupted", func() bool {
			recorded, _ := next.recorder.Run(t.Context(), run.ID())
			return recorded.State == "interrupted"
		})
		unseen := func() int {
			cards, err := next.Cards(t.Context(), CardFilter{State: StateUnknown, Unseen: true})
			next.must(err)
			return len(cards)
		}
		before := unseen()
		next.must(next.Acknowledge(t.Context(), member, running.ID))
		if before != 1 || unseen() != 0 {
			t.Errorf("%d unknown cards need a person, then %d", before, unseen())
		}
		next.must(next.Settle(t.Context(), running.ID, Success("it was sent")))
		next.must(next.Settle(t.Context(), waiting.ID, Success("it was sent")))
		if next.card(running.ID).State != StateDone || next.card(waiting.ID).State != StateWithdrawn {
			t.Error("Settle must move an unknown card, and no other")
		}
		next.sent("running")
	})
}

func TestAPanicIsAnUnknownOutcome(t *testing.T) {
	r := newRig(t, base)
	run, action := r.start(RunOptions{}), r.request("pay")
	action.Run = func(context.Context, Approval) Outcome { panic("boom") }
	card := r.card(run.Do(t.Context(), action).Card)
	r.expect(r.answer(run, card, Once), Unknown)
	r.reaches(card, StateUnknown)
}

func TestEdits(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		run := r.start(RunOptions{})
		card := r.held(run, `{"text":"draft","count":1}`)
		edit := func(card Card, edits map[string]any) error {
			return r.Decide(t.Context(), member, card.ID, Decision{Choice: Once, Digest: card.Digest, Edits: edits})
		}
		for _, bad := range []map[string]any{{"text": "invalid"}, {"text": "forbidden"}, {"effect": "reads"}, {"count": "many"}, {"": "x"}} {
			r.fails(edit(card, bad), ErrInvalid)
		}
		r.must(edit(card, map[string]any{"text": "final", "count": "3"}))
		r.expect(r.result(run, card), Done, "sent final x3", `max changed “Text” to "final"`)
		if now := r.card(card.ID); now.Digest == card.Digest || !strings.Contains(string(now.Raw), "final") {
			t.Errorf("the card was not signed again: %s", now.Raw)
		}

		masked := r.held(run, `{"text":"key `+secret+`"}`)
		r.fails(edit(masked, map[string]any{"text": "the " + masked.View.Fields[0].Value}), ErrInvalid)

		card = r.held(run, `{"text":"new"}`)
		r.fails(edit(card, map[string]any{"text": "existing"}), ErrConflict)
		r.fails(r.press(member, card, Once), ErrConflict)
		r.sent("final")
		r.expect(r.answer(run, r.card(card.ID), Once), Done, "sent existing", "changed “Text”")

		kept := r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"night"}`, Skipped).Card)
		r.must(edit(kept, map[string]any{"text": "morning", "count": "0"}))
		r.reaches(kept, StateDone)
		r.sent("final", "existing", "morning")
	})
}

func TestAnEditIsJudgedAgain(t *testing.T) {
	r := newRig(t, base+`rules: [{name: big, when: "args.count > 10", then: owner}]`)
	card := r.held(r.start(RunOptions{}), `{"text":"pay","count":1}`)
	r.fails(r.Decide(t.Context(), member, card.ID, Decision{Choice: Once, Digest: card.Digest, Edits: map[string]any{"count": 99}}), ErrForbidden)
	r.sent()
}

func TestSetArg(t *testing.T) {
	var args map[string]any
	_ = exactjson.Unmarshal([]byte(`{"lines":[{"amount":"1"}],"to":["a"],"a.b":true,"id":12345678901234567890}`), &args)
	for path, value := range map[string]string{"lines.0.amount": "2", "to": `["b"]`, "a.b": "false"} {
		if err := setArg(args, path, value); err != nil {
			t.Error(err)
		}
	}
	if got, want := store.JSON(args), `{"a.b":false,"id":12345678901234567890,"lines":[{"amount":"2"}],"to":["b"]}`; got != want {
		t.Errorf("got %s", got)
	}
	if setArg(args, "lines.1.amount", "2") == nil || setArg(args, "to", "b, c") == nil {
		t.Error("a missing line, or a list that is not JSON, was accepted")
	}
}

func TestParts(t *testing.T) {
	r := newRig(t, base)
	run, action := r.start(RunOptions{}), r.request("edit")
	action.View.Parts = []Part{{ID: "1", Label: "first"}, {ID: "2", Label: "second"}}
	action.Run = func(_ context.Context, a Approval) Outcome { return Success(fmt.Sprint(a.Parts)) }
	card := r.card(run.Do(t.Context(), action).Card)
	choose := func(parts ...string) error {
		return r.Decide(t.Context(), member, card.ID, Decision{Choice: Once, Digest: card.Digest, Parts: append([]string{}, parts...)})
	}
	r.fails(choose(), ErrInvalid)
	r.fails(choose("3"), ErrInvalid)
	r.must(choose("2"))
	r.expect(r.result(run, card), Done, "[2]", "not done: first")
}

func TestSecretsAreNeitherShownNorStored(t *testing.T) {
	r := newRig(t, base)
	run, args := r.start(RunOptions{}), fmt.Sprintf(`{"text":"my %s"}`, secret)
	held := r.call(run, args, Held)
	r.must(r.Decide(t.Context(), owner, held.Card, Decision{Choice: Once, Digest: r.card(held.Card).Digest, Note: secret}))
	done := r.expect(r.result(run, r.card(held.Card)), Done)
	skipped := r.call(r.start(RunOptions{Unattended: "deny"}), args, Skipped)
	r.sent("my " + secret)
	all, _ := json.Marshal([]any{held, done, skipped, r.card(held.Card), r.receipts(run), r.column(`SELECT terms || answer || outcome FROM cards`)})
	if strings.Contains(string(all), secret) || skipped.Card != "" {
		t.Errorf("the secret shows: %s", all)
	}
	if log := r.auditLog(); strings.Contains(log, "my ") || !strings.Contains(log, held.Card) {
		t.Errorf("the audit log must name the card and hold no value:\n%s", log)
	}
}

func TestAFloodBuriesNoCard(t *testing.T) {
	r := newRig(t, base)
	flooder := r.start(RunOptions{})
	for i := range maxPageCards {
		r.expect(flooder.Do(t.Context(), r.request(fmt.Sprint(i))), Held)
	}
	r.expect(flooder.Do(t.Context(), r.request("more")), Refused, "requests waiting")
	for i := range maxCards - maxPageCards {
		r.held(flooder, fmt.Sprintf(`{"count":%d}`, i))
	}
	r.call(flooder, `{"text":"more"}`, Refused, "cards waiting")
	r.call(flooder, `{"text":"`+strings.Repeat("x", maxArgsBytes)+`"}`, Refused, "MB")
	wanted := r.held(r.start(RunOptions{}), `{"text":"real"}`)
	if cards := r.pending(); cards[1].ID != wanted.ID {
		t.Errorf("the second of %d cards is %s", len(cards), cards[1].View.Title)
	}
	for len(r.liveRuns()) < maxRuns {
		r.start(RunOptions{})
	}
	if _, err := r.Start(t.Context(), RunOptions{}); err == nil {
		t.Error("a run past the limit started")
	}
}

func TestEndedCardsKeepToTheRecordingsLimits(t *testing.T) {
	onEach(t, base+"records: {recording_mb: 1, recording_age: 2d}", func(t *testing.T, r *rig) {
		run := r.start(RunOptions{})
		file := func() Card {
			action := r.request("pay")
			action.View.Picture = make([]byte, 600<<10)
			return r.card(run.Do(t.Context(), action).Card)
		}
		waiting, older, newer := file(), file(), file()
		run.Withdraw(older.ID, "gone")
		run.Withdraw(newer.ID, "gone")
		left := func(want ...string) {
			t.Helper()
			r.must(r.prune(t.Context()))
			for _, query := range []string{`SELECT id FROM cards ORDER BY id`, `SELECT card FROM card_pictures ORDER BY card`} {
				if got := r.column(query); got != strings.Join(want, "\n") {
					t.Fatalf("%s gives %q, want %q", query, got, want)
				}
			}
		}
		left(waiting.ID, newer.ID)
		r.sql(`UPDATE cards SET decided = 1`)
		left(waiting.ID)
	})
}

func TestOnlyAnUnshownCardIsRecalled(t *testing.T) {
	r := newRig(t, base)
	run, action := r.start(RunOptions{}), r.request("autosave")
	action.Background = true
	if !run.Recall(run.Do(t.Context(), action).Card) {
		t.Error("an unshown card was not recalled")
	}
	second := run.Do(t.Context(), action)
	if len(r.pending()) != 1 || run.Recall(second.Card) {
		t.Error("a card that a person may be reading was recalled")
	}
}

func TestACoveredActionMeetsTheFirstThreeRows(t *testing.T) {
	r := newRig(t, base+`rules:
  - {name: no deleting, when: "kind == 'request' && data.text == 'delete'", then: block}
  - {name: wires, when: "kind == 'request' && data.text == 'wire'", then: owner}`)
	run := r.start(RunOptions{})
	card := r.card(run.Do(t.Context(), r.request("click")).Card)
	covered := func(text string) Outcome {
		action := r.request(text)
		action.CoveredBy = card.ID
		return run.Do(t.Context(), action)
	}
	r.expect(covered("early"), Held)
	r.answer(run, card, Once)
	r.expect(covered("save"), Done)
	r.expect(covered("delete"), Refused, "no deleting")
	r.expect(covered("wire"), Held, "an owner")
	r.sent("click", "save")
	if !strings.Contains(r.auditLog(), "action.allowed") {
		t.Error("the covered action has no entry")
	}
}

func TestQuestions(t *testing.T) {
	r := newRig(t, base)
	run := r.start(RunOptions{})
	ask := func(run *Run, recommended string) Outcome {
		return run.Call(t.Context(), Call{Connection: OwnConnection, Tool: "ask_person"}, func(ctx context.Context) Outcome {
			return run.Ask(ctx, "Which account?", []string{"Checking", "Card"}, recommended)
		})
	}
	r.expect(ask(run, "Cash"), Failed, "recommend one")
	id := r.expect(ask(run, "Card"), Held).Card
	if questions, _ := r.Questions(t.Context()); len(questions) != 1 || questions[0].ID != id || len(r.pending()) != 0 {
		t.Fatalf("questions: %v", questions)
	}
	r.must(r.Answer(t.Context(), member, id, "Checking"))
	r.fails(r.Answer(t.Context(), member, id, "Card"), ErrConflict)
	r.expect(ask(run, "Card"), Done, "max answered: Checking")
	r.expect(ask(r.start(RunOptions{Unattended: "deny"}), "Card"), Done, "recommended option", "Card")
	r.Watching()
	r.expect(ask(r.start(RunOptions{Unattended: "deny"}), "Card"), Done, "Nobody answered", "Card")
}
