package guard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// flight is a call that is under way and has no card yet.
type flight struct {
	done    chan struct{}
	outcome Outcome
	changed bool // it made a change with no card, which its twin must not repeat
}

// Call makes a tool call by way of do, which passes its actions to Do with the context that it is given.
// A call whose card is uncollected joins that card, and do is not called. Call waits for a card as long
// as approvals.wait allows, masks secrets in the outcome and keeps the receipt.
func (r *Run) Call(ctx context.Context, call Call, do func(ctx context.Context) Outcome) Outcome {
	rec := r.newReceipt(call)
	key, o, admitted := r.enter(call, rec)
	if admitted {
		defer r.exit()
		o = r.collect(ctx, r.joinOrDo(context.WithValue(ctx, receiptKey{}, rec), key, rec, do))
	}
	o = r.g.redactOutcome(rec.advised(o))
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
	p := passage{Run: r, action: &Action{Call: call, Kind: KindTool, Effect: Reads}, call: rec}
	if p.verdict = r.g.Rulebook().judge(r.situation(), p.action.Facts(), nil); p.verdict.Ruling == Refuse {
		p.report(p.action.Facts())
		return "", p.refuse(r.ctx), false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.calls >= maxCalls {
		return "", Refusal("this run has %d calls in progress, the most that it may: wait for one to finish.", maxCalls), false
	}
	r.calls++
	return key, Outcome{}, true
}

func (r *Run) exit() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls--
}

// callKey is the same for two calls that differ only in how their JSON is written.
func (r *Run) callKey(call Call) (string, error) {
	args := json.RawMessage("{}")
	if len(call.Args) > 0 && string(call.Args) != "null" {
		var err error
		if args, err = canonical(call.Args); err != nil {
			return "", err
		}
	}
	return r.g.mac("call "+toJSON([]string{r.options.Room, call.Connection, call.Tool}), args), nil
}

func (r *Run) joinOrDo(ctx context.Context, key string, rec *receipt, do func(context.Context) Outcome) Outcome {
	for {
		r.mu.Lock()
		cardID, twin := r.joins[key], r.flights[key]
		own := &flight{done: make(chan struct{})}
		if cardID == "" && twin == nil {
			r.flights[key] = own
		}
		r.mu.Unlock()
		switch {
		case cardID != "":
			return rec.join(Outcome{Status: Held, Card: cardID})
		case twin == nil:
			return r.fly(ctx, key, own, rec, do)
		}
		select {
		case <-twin.done:
		case <-ctx.Done():
			return Failure(context.Cause(ctx))
		}
		if twin.changed {
			return rec.join(twin.outcome)
		}
	}
}

func (r *Run) fly(ctx context.Context, key string, f *flight, rec *receipt, do func(context.Context) Outcome) (o Outcome) {
	defer func() { r.land(ctx, key, f, rec, o) }()
	if connection := rec.call.Connection; connection != BrowserConnection && !r.options.DryRun {
		if cardID := r.g.uncollected(ctx, key); cardID != "" {
			return rec.join(Outcome{Status: Held, Card: cardID})
		}
	}
	return do(ctx)
}

func (r *Run) land(ctx context.Context, key string, f *flight, rec *receipt, o Outcome) {
	changed, waits := rec.did()
	cardID := ""
	switch {
	case o.Status == Held && !waits:
		cardID = o.Card
	case changed && ctx.Err() != nil:
		// The client gave up on a change that needed no card. Its retry gets this result.
		t := r.newTicket(rec.id)
		t.release(o, true)
		cardID = t.id
	}
	r.mu.Lock()
	if delete(r.flights, key); cardID != "" {
		r.joins[key] = cardID
	}
	r.mu.Unlock()
	f.outcome, f.changed = o, changed && cardID == ""
	close(f.done)
}

// Wait is approval_wait: it waits for a card as a call does, and collects its result.
func (r *Run) Wait(ctx context.Context, cardID string) Outcome {
	if _, err := r.find(ctx, cardID); err != nil {
		return Failure(err)
	}
	held := Outcome{Status: Held, Card: cardID}
	if rec := r.callIn(ctx); rec != nil {
		rec.onlyWaits()
		return held // Call does the waiting
	}
	return r.g.redactOutcome(r.collect(ctx, held))
}

// collect waits for a held outcome. Once the caller has the result, the same call is a new action.
func (r *Run) collect(ctx context.Context, o Outcome) Outcome {
	if o.Status != Held {
		return o
	}
	if r.options.OnWait != nil {
		defer r.options.OnWait()()
	}
	patient := ctx
	if r.options.Door != doorJob && (r.options.Unattended == "" || r.options.Unattended == unattendedPark) {
		var cancel func()
		patient, cancel = context.WithTimeout(ctx, r.g.Config().Approvals.Wait)
		defer cancel()
	}
	o, last := r.follow(patient, o)
	if o.Status == Held || ctx.Err() != nil {
		return o
	}
	r.mu.Lock()
	maps.DeleteFunc(r.joins, func(_, cardID string) bool { return cardID == last })
	r.mu.Unlock()
	if rec := r.ticket(last); rec == nil || rec.watches {
		logFailure("mark a result as collected",
			r.g.exec(ctx, `UPDATE cards SET call_key = '' WHERE id = $1 AND state NOT IN ('pending', 'executing')`, last))
	}
	return o
}

// follow waits for a card, and for each that its action raises in turn. It also returns the last one's id.
func (r *Run) follow(ctx context.Context, o Outcome) (_ Outcome, last string) {
	for o.Status == Held && o.Card != last {
		if last != "" {
			r.rejoin(last, o.Card)
		}
		last = o.Card
		t, err := r.find(ctx, last)
		if err != nil {
			return Failure(err), last
		}
		next, ended := t.wait(ctx)
		if ended || o.Text == "" || next.Status == Held && t.isRunning() {
			o = next
		}
	}
	return o, last
}

// rejoin makes the calls that joined one card join the card that it raised.
func (r *Run) rejoin(from, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, cardID := range r.joins {
		if cardID == from {
			r.joins[key] = to
		}
	}
}

// Await waits until a card ends or ctx does, and returns its own outcome. It collects nothing.
func (r *Run) Await(ctx context.Context, cardID string) Outcome {
	t, err := r.find(ctx, cardID)
	if err != nil {
		return Failure(err)
	}
	o, _ := t.wait(ctx)
	return o
}

func (t *ticket) wait(ctx context.Context) (o Outcome, ended bool) {
	select {
	case <-t.done:
		return t.outcome, true
	case <-ctx.Done():
	}
	switch phase, c, _ := t.state(); {
	case phase == over:
		<-t.done
		return t.outcome, true
	case t.question != nil:
		return t.run.g.heldQuestion(t.question), false
	case phase == running:
		return Outcome{Status: Held, Card: t.id, Text: fmt.Sprintf(
			"Held for approval: card %s is approved, and its action is still running. Call approval_wait with this id to get the result.", t.id)}, false
	default:
		return t.run.g.held(c), false
	}
}

func (t *ticket) isRunning() bool {
	phase, _, _ := t.state()
	return phase == running
}

// find returns the ticket of one of the run's cards, or of a durable card of its room.
func (r *Run) find(ctx context.Context, cardID string) (*ticket, error) {
	if t := r.ticket(cardID); t != nil {
		return t, nil
	}
	unknown := errors.New("this run has no such card: give the id from the reply that said Held for approval")
	if r.options.DryRun {
		return nil, unknown
	}
	c, err := r.g.record(context.WithoutCancel(ctx), cardID)
	switch {
	case errors.Is(err, ErrNotFound) || err == nil && c.Run != r.id && (!c.Durable || c.Room != r.options.Room):
		return nil, unknown
	case err != nil:
		return nil, err
	case c.Durable && c.State.open():
		return r.watch(ctx, c)
	}
	t := r.newTicket(cardID)
	t.phase, t.watches, t.outcome = over, c.Durable, c.outcome
	t.outcome.Text = cmp.Or(t.outcome.Text, "Error: the result of this card could not be stored.")
	close(t.done)
	return t, nil
}

func (g *Guard) redactOutcome(o Outcome) Outcome {
	o.Text = g.redact(o.Text)
	files := o.Files
	o.Files = nil
	for _, name := range files {
		o.Files = append(o.Files, g.redact(name))
	}
	if o.Value == nil {
		return o
	}
	data, err := json.Marshal(o.Value)
	if masked := g.redactJSON(data); err != nil || string(masked) != string(data) {
		o.Value = nil
		_ = decodeExactly(masked, &o.Value) // what cannot be masked is left out
	}
	return o
}
