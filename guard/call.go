package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"belay/guard/policy"
	"belay/internal/exactjson"
	"belay/internal/store"
)

// activeCall is a call that is under way and has no card yet.
type activeCall struct {
	done    chan struct{}
	outcome Outcome
	isRetry bool // the call before it was the same
	joined  bool // it only joined a card
	changed bool // it made a change with no card, which its duplicate must not repeat
}

// Call makes a tool call by way of do, which passes its actions to Do with the context that it is given.
// A call whose card is uncollected joins that card, and nothing runs again. Call waits for a card as long
// as approvals.wait allows, masks secrets in the outcome and keeps the receipt. See also [WithClient].
func (r *Run) Call(ctx context.Context, call Call, do func(ctx context.Context) Outcome) Outcome {
	rec, client, began := r.newReceipt(call), clientIn(ctx), time.Now()
	key, o, admitted := r.enter(call, rec)
	var p *place
	if client != nil {
		if admitted && !call.OutOfOrder {
			p = r.line.enter(key, call)
			defer r.line.update(func() { p.replied, p.cancelled = true, ctx.Err() != nil })
		}
		client.Placed()
	}
	if admitted {
		defer r.exit()
		if inCall := context.WithValue(ctx, receiptKey{}, rec); p != nil {
			o = r.callInOrder(inCall, key, rec, p, do)
		} else {
			o = r.joinOrDo(inCall, key, rec, do)
		}
		o = r.collect(ctx, o, began, rec.id)
	}
	if r.options.Door != policy.DoorJob {
		o.Value = nil // only a job's steps read it, and masking it costs more than all the rest
	}
	o = r.redactor().redactOutcome(rec.advised(o))
	rec.finish(o)
	r.g.replies[o.Status].Add(1)
	return o
}

// enter applies the limits, and refuses a tool that the run may not use before any work is spent on it.
func (r *Run) enter(call Call, rec *receipt) (key string, o Outcome, admitted bool) {
	if why := r.whyOver(); why != "" {
		return "", Refusal("%s.", why), false
	}
	if len(call.Args) > maxArgsBytes {
		rec.call.Args = nil
		return "", Refusal("the arguments are over %d MB, the most that one call may have: send less at a time.", maxArgsBytes>>20), false
	}
	key, err := r.callKey(call)
	if err != nil {
		return "", Failure(fmt.Errorf("the arguments are not valid JSON: %w", err)), false
	}
	p := attempt{Run: r, action: &Action{Call: call, Kind: KindTool, Effect: Reads}, call: rec}
	if p.verdict = r.g.Rulebook().JudgeWithoutRules(r.situation(), p.action.Facts()); p.verdict.Ruling == policy.Refuse {
		p.report(p.action.Facts())
		return "", p.refuse(r.ctx), false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls+len(r.handles) >= maxCalls {
		return "", Refusal("this run has %d calls in progress, the most that it may: wait for one to finish.", maxCalls), false
	}
	r.callsMade++
	rec.number = r.callsMade
	if r.calls++; r.options.NeverRetries && !call.InPage {
		rec.repeat = r.repeats[key]
		r.repeats[key]++
	}
	return numbered(key, rec.repeat), Outcome{}, true
}

// numbered tells a deliberate repeat from the first of its kind.
func numbered(text string, repeat int) string {
	if repeat == 0 {
		return text
	}
	return fmt.Sprintf("%s#%d", text, repeat)
}

func (r *Run) exit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls--
}

// callKey is the same for two calls that differ only in how their JSON is written.
func (r *Run) callKey(call Call) (string, error) {
	args := json.RawMessage("{}")
	if call.Gist != nil {
		call.Args = call.Gist
	}
	if len(call.Args) > 0 && string(call.Args) != "null" {
		var err error
		if args, err = canonical(call.Args); err != nil {
			return "", err
		}
	}
	return r.g.mac("call "+store.JSON([]string{r.options.Room, call.Connection, call.Tool}), args), nil
}

func (r *Run) joinOrDo(ctx context.Context, key string, rec *receipt, do func(context.Context) Outcome) Outcome {
	own := &activeCall{done: make(chan struct{})}
	for {
		r.mu.Lock()
		duplicate := r.activeCalls[key]
		own.isRetry, r.lastCall = r.lastCall == key, key
		if duplicate == nil {
			r.activeCalls[key] = own
		}
		r.mu.Unlock()
		if duplicate == nil {
			return r.doFirst(ctx, key, own, rec, do)
		}
		if handle := r.handleOf(key, rec); handle != "" {
			return rec.join(Outcome{Status: Held, Card: handle})
		}
		select {
		case <-duplicate.done:
		case <-ctx.Done():
			return Failure(context.Cause(ctx))
		}
		if duplicate.changed {
			return rec.join(duplicate.outcome)
		}
	}
}

func (r *Run) doFirst(ctx context.Context, key string, f *activeCall, rec *receipt, do func(context.Context) Outcome) (o Outcome) {
	defer func() { r.endActiveCall(ctx, key, f, rec, o) }()
	for cardID := r.joinOf(ctx, key, rec); cardID != ""; cardID = r.joinOf(ctx, key, rec) {
		if f.isRetry || r.comesBackTo(ctx, cardID, rec) {
			f.joined = true
			return rec.join(Outcome{Status: Held, Card: cardID})
		}
		r.unjoin(cardID)
	}
	if !rec.call.InPage && !r.options.DryRun {
		rec.amend(func() { rec.durableKey = key })
	}
	noteMove := r.watchForMove(ctx, rec.call)
	o = do(ctx)
	noteMove(o)
	if o.Status == Failed { // what an earlier card did may be why the call can no longer be described
		if joined, ok := rec.joinDurable(ctx); ok {
			return joined
		}
	}
	return o
}

// joinDurable joins the durable card that the same call raised and nobody has collected. A call looks
// once, and only when it turns out to be more than an allowed read, which needs no database.
func (rec *receipt) joinDurable(ctx context.Context) (_ Outcome, joined bool) {
	var key string
	rec.amend(func() { key, rec.durableKey = rec.durableKey, "" })
	if key == "" {
		return Outcome{}, false
	}
	if cardID := rec.run.g.cards.Uncollected(ctx, key); cardID != "" {
		return rec.join(Outcome{Status: Held, Card: cardID}), true
	}
	return Outcome{}, false
}

func (r *Run) endActiveCall(ctx context.Context, key string, f *activeCall, rec *receipt, o Outcome) {
	changed, waits := rec.did()
	cardID := ""
	switch {
	case f.joined:
	case o.Status == Held && !waits:
		cardID = o.Card
	case changed && ctx.Err() != nil:
		// The client gave up on a change that needed no card. Its retry gets this result.
		t := r.newAwaited(rec.id)
		t.release(o, true)
		cardID = t.id
	}
	var joins []*join
	if cardID != "" {
		joins = append(joins, newJoin(ctx, key, cardID, rec.call))
	}
	r.mu.Lock()
	delete(r.activeCalls, key)
	r.joins = append(r.joins, joins...)
	r.mu.Unlock()
	f.outcome, f.changed = o, changed && cardID == ""
	close(f.done)
}

func (m redactor) redactOutcome(o Outcome) Outcome {
	o.Text = m.redact(o.Text)
	files := o.Files
	o.Files = nil
	for _, name := range files {
		o.Files = append(o.Files, m.redact(name))
	}
	if o.Value == nil {
		return o
	}
	data, err := json.Marshal(o.Value)
	if masked := m.redactJSON(data); err != nil || string(masked) != string(data) {
		o.Value = nil
		_ = exactjson.Unmarshal(masked, &o.Value) // what cannot be masked is left out
	}
	return o
}
