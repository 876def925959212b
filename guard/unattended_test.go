package guard

import (
	"context"
	"errors"
	"testing"
	"time"

	"belay/internal/store/storetest"
)

func TestASkippedChangeCanBeApprovedInTheMorning(t *testing.T) {
	onEach(t, base, func(t *testing.T, r *rig) {
		job := r.start(RunOptions{Door: "job", Job: "night", Unattended: "deny"})
		card := r.card(r.call(job, `{"text":"expense"}`, Skipped, "Skipped", "one press").Card)
		stale := r.card(r.call(job, `{"text":"stale"}`, Skipped).Card)
		old := r.card(r.call(job, `{"text":"old"}`, Skipped).Card)
		if again := r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"expense"}`, Skipped); again.Card != card.ID {
			t.Fatal("the next night's run left a second card")
		}
		r.close()

		r = r.another()
		r.skew.Store(int64(48 * time.Hour))
		r.must(r.press(member, card, Once))
		r.reaches(card, StateDone)
		r.until("its receipt is amended", func() bool { c := r.receipts(job)[0]; return c.Status == "done" && !c.Attention })
		r.state = "the file changed"
		r.fails(r.press(member, stale, Once), ErrConflict)
		r.skew.Store(int64(73 * time.Hour))
		r.reaches(old, StateExpired)
		r.sent("expense")
	})
}

func TestTheNextRunDoesNotTakeAnAnsweredCardForItsOwnWork(t *testing.T) {
	r := newRig(t, base)
	for _, choice := range []Choice{Once, Reject, Once} {
		card := r.card(r.call(r.start(RunOptions{Door: "job", Unattended: "deny"}), `{"text":"hourly"}`, Skipped).Card)
		r.must(r.press(member, card, choice))
		r.until("it ends", func() bool { return !r.card(card.ID).State.Open() })
	}
	r.sent("hourly", "hourly")
}

func TestTwoLikeRowsOfAJobLeaveTwoCards(t *testing.T) {
	r := newRig(t, base)
	for range 2 { // the next night finds the same two
		job := r.start(RunOptions{Door: "job", Unattended: "deny", NeverRetries: true})
		r.call(job, `{"text":"parking"}`, Skipped)
		r.call(job, `{"text":"parking"}`, Skipped)
	}
	for _, card := range r.pending() {
		r.must(r.press(member, card, Once))
		r.reaches(card, StateDone)
	}
	r.sent("parking", "parking")
}

func TestAKeptCardIsWithdrawnWhenItsActionRunsAnyway(t *testing.T) {
	r := newRig(t, base)
	card := r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"pay"}`, Skipped).Card)
	run := r.start(RunOptions{})
	r.must(r.SetAutomatic(t.Context(), member, run.ID(), true))
	r.call(run, `{"text":"pay"}`, Done)
	r.fails(r.press(owner, card, Once), ErrConflict)
	r.sent("pay")
}

func TestAnAttendedRunJoinsAKeptCard(t *testing.T) {
	r := newRig(t, base)
	kept := r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"pay"}`, Skipped)
	run := r.start(RunOptions{})
	if card := r.held(run, `{"text":"pay"}`); card.ID != kept.Card {
		t.Fatal("one payment has two cards")
	}
	r.expect(r.answer(run, r.card(kept.Card), Once), Done)
	r.sent("pay")
}

func TestUnattendedMailToOthersIsRefusedButCanBeSent(t *testing.T) {
	r := newRig(t, base+"policy: autonomous\nunattended: allow")
	o := r.call(r.start(RunOptions{Unattended: "allow"}), `{"text":"mail","owner":true}`, Refused, "stranger")
	if o := r.call(r.start(RunOptions{Unattended: "allow", ReadOnly: true}), `{"text":"other","owner":true}`, Refused); o.Card != "" {
		t.Error("a read-only run left a card")
	}
	r.sent()
	r.must(r.press(member, r.card(o.Card), Once))
	r.until("it is sent", func() bool { return len(r.got()) == 1 })
}

func TestAWatcherIsAskedFirst(t *testing.T) {
	r := newRig(t, base+"unattended: allow")
	var offered int
	count := func(Card) { offered++ }
	deny, allow := r.start(RunOptions{Unattended: "deny", OnCard: count}), r.start(RunOptions{Unattended: "allow", OnCard: count})
	r.expect(deny.Do(t.Context(), r.request("unwatched")), Skipped)
	r.call(allow, `{"text":"unwatched"}`, Done)
	r.Watching()
	r.expect(deny.Await(t.Context(), r.expect(deny.Do(t.Context(), r.request("click")), Held).Card), Skipped)
	r.expect(allow.Await(t.Context(), r.expect(allow.Do(t.Context(), r.request("click")), Held).Card), Skipped)
	r.call(allow, `{"text":"watched"}`, Done)
	r.call(deny, `{"text":"kept"}`, Skipped, "one press")
	r.skew.Store(int64(3 * time.Minute))
	r.expect(deny.Do(t.Context(), r.request("gone again")), Skipped)
	if r.sent("unwatched", "watched"); offered != 4 {
		t.Errorf("%d cards were offered", offered)
	}
}

func TestAParkedJobWaitsToTheEnd(t *testing.T) {
	r := newRig(t, base)
	job, outcome := r.start(RunOptions{Door: "job", Unattended: "park"}), make(chan Outcome)
	go func() { outcome <- r.callWith(t.Context(), job, `{"text":"pay"}`) }()
	r.until("it parks", func() bool { return len(r.pending()) == 1 && time.Since(r.pending()[0].Created) > 100*time.Millisecond })
	r.must(r.press(member, r.pending()[0], Once))
	r.expect(<-outcome, Done)

	hurried := r.start(RunOptions{Door: "job", Unattended: "park", Deadline: time.Now().Add(1300 * time.Millisecond)})
	r.expect(hurried.Await(t.Context(), hurried.Do(t.Context(), r.request("late")).Card), Skipped)
	<-hurried.Context().Done()
	r.call(hurried, `{}`, Refused, "time limit")
	r.sent("pay")
}

func TestACardThatARuleDemandsOutlivesItsRun(t *testing.T) {
	onEach(t, base+`rules: [{name: big, when: "args.count > 10", then: lead}]`, func(t *testing.T, r *rig) {
		first := r.start(RunOptions{})
		card := r.held(first, `{"text":"pay","count":11}`)
		first.Close("done")
		if card.Expires.Sub(card.Created) != 24*time.Hour || card.Offers(Always) || card.Offers(ForRun) {
			t.Errorf("card: %+v", card)
		}
		r.fails(r.press(member, card, Once), ErrForbidden)
		r.must(r.press(lead, card, Once))
		r.reaches(card, StateDone)
		r.held(r.start(RunOptions{Room: "a"}), `{"text":"pay","count":11}`)
		later := r.start(RunOptions{})
		r.call(later, `{"text":"pay","count":11}`, Done, "sent pay")
		r.sent("pay")

		card = r.held(later, `{"text":"pay","count":11}`)
		later.Close("done")
		r.must(r.press(lead, card, Once))
		r.reaches(card, StateDone)
		r.skew.Store(int64(61 * time.Minute))
		r.held(r.start(RunOptions{}), `{"text":"pay","count":11}`)
	})
}

func TestAResultIsCollectedThoughItsCallCanNoLongerBeDescribed(t *testing.T) {
	r := newRig(t, base+`rules: [{name: all, when: "true", then: lead}]`)
	card := r.card(r.call(r.start(RunOptions{Unattended: "deny"}), `{"text":"vendor"}`, Skipped).Card)
	r.must(r.press(lead, card, Once))
	r.reaches(card, StateDone)
	call := Call{Connection: "svc", Tool: "svc_send", Args: []byte(`{"text":"vendor"}`)}
	exists := func(context.Context) Outcome { return Failure(errors.New("it already exists")) }
	o := r.expect(r.start(RunOptions{Door: "job"}).Call(t.Context(), call, exists), Done, "sent vendor")
	if r.expect(r.start(RunOptions{}).Call(t.Context(), call, exists), Failed); o.Value == nil {
		t.Error("a job got no value")
	}
}

func TestDaemonsShareCards(t *testing.T) {
	t.Parallel()
	a := openRig(t, storetest.OpenSource(t, storetest.PostgresURL(t)), parse(t, base), &service{})
	run := a.start(RunOptions{})
	card := a.held(run, `{"text":"1"}`)
	b := a.another()
	changed, cancel := b.Subscribe()
	defer cancel()

	b.fails(b.Decide(t.Context(), member, card.ID, Decision{Choice: Once, Digest: card.Digest, Edits: map[string]any{"text": "invalid"}}), ErrInvalid)
	b.must(b.press(member, card, Always))
	a.expect(a.result(run, card), Done)
	<-changed
	a.call(run, `{"text":"2"}`, Done)
	b.must(b.Revoke(t.Context(), member, b.grants()[0].ID))
	card = a.held(run, `{"text":"3"}`)

	question := run.Ask(t.Context(), "Which?", nil, "this")
	if questions, _ := b.Questions(t.Context()); len(questions) != 1 {
		t.Fatalf("questions: %v", questions)
	}
	b.must(b.Answer(t.Context(), member, question.Card, "that"))
	a.expect(run.Await(t.Context(), question.Card), Done, "that")

	b.Watching()
	a.until("the other daemon knows of the watcher", a.isWatched)
	job := a.start(RunOptions{Door: "job", Unattended: "park"})
	action, _ := a.service.describe(t.Context(), "", Call{Connection: "svc", Tool: "svc_send", Args: []byte(`{"text":"kept"}`)})
	kept := job.Do(t.Context(), action)
	b.must(b.press(member, b.card(kept.Card), Once))
	a.expect(job.Await(t.Context(), kept.Card), Done)

	b.must(b.SetAutomatic(t.Context(), member, run.ID(), true))
	if runs, _ := b.Runs(t.Context()); len(runs) != 2 || !runs[0].Automatic {
		t.Fatalf("runs: %+v", runs)
	}
	b.must(b.Stop(t.Context(), member, run.ID()))
	<-run.Context().Done()
	b.fails(b.press(member, card, Once), ErrConflict)
	a.sent("1", "2", "kept")
}
