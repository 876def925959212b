package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"belay/guard/policy"
)

func TestOptionsOnlyTighten(t *testing.T) {
	cfg := parse(t, "rooms: {loose: {unattended: allow}}\njobs: {j: {unattended: allow, prompt: x}}")
	for _, o := range []RunOptions{{Unattended: "allow"}, {Unattended: "yes"}, {Room: "lose"}} {
		if CheckRun(cfg, o) == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
	for _, o := range []RunOptions{{Unattended: "park"}, {Room: "loose", Unattended: "allow"}, {Job: "j", Unattended: "allow"}} {
		if err := CheckRun(cfg, o); err != nil {
			t.Error(err)
		}
	}
}

func TestAReceiptCanBeJudgedAgain(t *testing.T) {
	r := newRig(t, base+"policy: autonomous")
	run := r.start(RunOptions{Room: "a"})
	r.call(run, `{"text":"pay","count":500}`, Done)
	trace := ParseTrace(r.receipts(run)[0].Actions)
	stricter := policy.NewRulebook(parse(t, base+`rules: [{name: big, when: "data.count > 100 && args.text == 'pay' && room == 'a'", then: owner}]`), policy.Stored{})
	if was, now := trace.Actions[0].Verdict, stricter.Judge(trace.Situation, trace.Actions[0].Facts); was.Ruling != policy.Allow || now.Rule != "big" || now.Ruling != policy.Ask {
		t.Errorf("it was %+v and would be %+v", was, now)
	}
}

func TestADryRunChangesNothing(t *testing.T) {
	r := &rig{Guard: NewDry(parse(t, base+"policy: autonomous"), policy.Stored{}), service: &service{}, t: t}
	defer r.Close()
	var rulings []policy.Ruling
	run := r.start(RunOptions{OnVerdict: func(_ policy.Facts, v policy.Verdict) { rulings = append(rulings, v.Ruling) }})
	r.call(run, `{"effect":"reads"}`, Done)
	r.call(run, `{}`, Simulated)
	r.call(run, `{"effect":"moves-money"}`, Skipped)
	if r.sent(); fmt.Sprint(rulings) != "[allow allow ask]" {
		t.Errorf("rulings: %v", rulings)
	}
}

// BenchmarkRead is a whole call that reads: joining, the verdict, its audit note and its receipt.
func BenchmarkRead(b *testing.B) {
	r := newRig(b, base)
	run := r.start(RunOptions{})
	action := Action{
		Call: Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_snapshot", Args: json.RawMessage(`{"target":"e5"}`)}, Effect: Reads,
		Run: func(context.Context, Approval) Outcome { return Success("page") },
	}
	for b.Loop() {
		run.Call(b.Context(), action.Call, func(ctx context.Context) Outcome { return run.Do(ctx, action) })
	}
}

// BenchmarkCard is a card's whole life: filed, approved and carried out.
func BenchmarkCard(b *testing.B) {
	r := newRig(b, base)
	run := r.start(RunOptions{})
	for b.Loop() {
		r.answer(run, r.card(run.Do(b.Context(), r.request("pay")).Card), Once)
	}
}
