package guard

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"
)

// send makes a client's call, and returns once it has its place.
func send(ctx context.Context, run *Run, call Call, do func(context.Context) Outcome) <-chan Outcome {
	placed, reply := make(chan struct{}), make(chan Outcome, 1)
	client := &Client{Placed: func() { close(placed) }, OnCard: func(Card) bool { return false }}
	go func() { reply <- run.Call(WithClient(ctx, client), call, do) }()
	<-placed
	return reply
}

func (r *rig) send(ctx context.Context, run *Run, args string) <-chan Outcome {
	call := Call{Connection: "svc", Tool: "svc_send", Args: []byte(args)}
	return send(ctx, run, call, func(ctx context.Context) Outcome {
		action, _ := r.service.describe(ctx, run.Room(), call)
		return run.Do(ctx, action)
	})
}

func (r *rig) resultOf(run *Run, o Outcome) Outcome {
	for o.Status == Held {
		o = run.Wait(r.t.Context(), o.Card)
	}
	return o
}

func TestASlowCallGivesAHandleAndRunsOnce(t *testing.T) {
	r := newRig(t, base)
	r.leastPatience = 0
	run, proceed, runs := r.start(RunOptions{}), make(chan struct{}), 0
	call := Call{Connection: "browser", Tool: "browser_navigate", InPage: true}
	slow := func(ctx context.Context) Outcome {
		runs++
		<-proceed
		if ctx.Err() != nil {
			return Failure(ctx.Err())
		}
		return Success("loaded, with " + secret)
	}
	request, answered := context.WithCancel(t.Context())
	first := r.expect(<-send(request, run, call, slow), Held, "Still running", "approval_wait")
	answered()
	r.leastPatience = time.Minute
	if retry := r.expect(<-send(t.Context(), run, call, slow), Held); retry.Card != first.Card {
		t.Errorf("the retry has the handle %s, not %s", retry.Card, first.Card)
	}
	close(proceed)
	if o := r.expect(r.resultOf(run, first), Done, "loaded"); runs != 1 || strings.Contains(o.Text, secret) {
		t.Errorf("%d runs gave %q", runs, o.Text)
	}
	if r.expect(<-send(t.Context(), run, call, slow), Done); runs != 2 {
		t.Errorf("once collected, the call is a new one; it has run %d times", runs)
	}
}

func TestACancelledCallsCardSaysSoUntilItIsJoined(t *testing.T) {
	onEach(t, strings.Replace(base, "20ms", "1m", 1), cancelAndJoin)
}

func cancelAndJoin(t *testing.T, r *rig) {
	run := r.start(RunOptions{})
	says := func(cardID string) bool {
		return slices.ContainsFunc(r.card(cardID).View.Warnings, func(warning string) bool { return strings.Contains(warning, "cancelled") })
	}
	call := Call{Connection: "svc", Tool: "svc_send", Args: []byte(`{"text":"a"}`)}
	request, cancel := context.WithCancel(t.Context())
	held := run.Call(WithClient(request, &Client{Placed: func() {}, OnCard: func(Card) bool { cancel(); return false }}), call, func(ctx context.Context) Outcome {
		action, _ := r.service.describe(ctx, "", call)
		return run.Do(ctx, action)
	})
	if !says(held.Card) {
		t.Errorf("the card does not say so: %+v", r.card(held.Card).View)
	}
	again := run.Call(WithClient(t.Context(), &Client{Placed: func() {}, OnCard: func(Card) bool { return true }}), call, nil)
	if again.Card != held.Card || says(held.Card) {
		t.Errorf("the retry gave %q, and the card is %+v", again.Text, r.card(held.Card).View)
	}
}

func TestCardsComeInTheOrderOfTheirCalls(t *testing.T) {
	r := newRig(t, strings.Replace(base, "20ms", "1m", 1))
	filed := make(chan Card, 3)
	run := r.start(RunOptions{OnCard: func(c Card) { filed <- c }})
	var replies []<-chan Outcome
	for _, text := range []string{"a", "b", "c"} {
		replies = append(replies, r.send(t.Context(), run, `{"text":"`+text+`"}`))
	}
	for i, choice := range []Choice{Once, Reject, Once} {
		card := <-filed
		if waiting, _ := r.Pending(t.Context()); len(waiting) != 1 {
			t.Fatalf("%d cards wait at turn %d", len(waiting), i)
		}
		r.must(r.press(owner, card, choice))
		<-replies[i]
	}
	if got := r.got(); !slices.Equal(got, []string{"a", "c"}) {
		t.Errorf("the service got %v", got)
	}
}
