package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"belay/guard/cards"
	"belay/guard/policy"
)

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
	return r.redactor().redactOutcome(r.collect(ctx, held))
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
	if r.options.Door != policy.DoorJob && (r.options.Unattended == "" || r.options.Unattended == policy.UnattendedPark) {
		var cancel func()
		patient, cancel = context.WithTimeout(ctx, r.g.Config().Approvals.Wait)
		defer cancel()
	}
	o, last := r.follow(patient, o)
	if o.Status == Held || ctx.Err() != nil {
		return o
	}
	r.unjoin(last)
	if rec := r.awaited(last); rec == nil || rec.watches {
		logFailure("mark a result as collected", r.g.cards.MarkCollected(ctx, last))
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
		next, now := t.wait(ctx)
		if now == over && next.IsError() && o.Before() != "" {
			next = next.After(o.Before())
		}
		if now != waiting || o.Text == "" {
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

// wait returns what can be said when the item ends or ctx does, and the phase that it is true of.
func (t *awaited) wait(ctx context.Context) (Outcome, phase) {
	select {
	case <-t.done:
		return t.outcome, over
	case <-ctx.Done():
	}
	var stored *cards.Record
	if t.watches { // another daemon may have pressed it
		patient, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		stored = t.catchUp(patient)
	}
	switch now, c, _ := t.state(); {
	case now == over:
		<-t.done
		return t.outcome, over
	case t.question != nil:
		return t.run.g.heldQuestion(t.question), waiting
	case now == running || stored != nil && stored.State == StateExecuting:
		return stillRunning(t.id), running
	default:
		return t.run.g.held(c), waiting
	}
}

func stillRunning(cardID string) Outcome {
	return Outcome{Status: Held, Card: cardID, Text: fmt.Sprintf(
		"Held for approval: card %s is approved, and its action is still running. Call approval_wait with this id to get the result.", cardID)}
}

func (t *awaited) isRunning() bool {
	phase, _, _ := t.state()
	return phase == running
}

func (t *awaited) endedUnknown() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.phase == over && t.outcome.Status == Unknown
}

// find returns the awaited item of one of the run's cards, or of a durable card of its room.
func (r *Run) find(ctx context.Context, cardID string) (*awaited, error) {
	// An unknown outcome is read again, since a late answer or a person may have settled it.
	known := r.awaited(cardID)
	if known != nil && !known.endedUnknown() {
		return known, nil
	}
	unknown := errors.New("this run has no such card: give the id from the reply that said Held for approval")
	if r.options.DryRun {
		return nil, unknown
	}
	c, err := r.g.record(context.WithoutCancel(ctx), cardID)
	switch {
	case known != nil && (err != nil || c.State == StateUnknown || c.State.Open()):
		return known, nil
	case errors.Is(err, ErrNotFound) || err == nil && c.Run != r.id && (!c.Durable || c.Room != r.options.Room):
		return nil, unknown
	case err != nil:
		return nil, err
	case c.Durable && c.State.Open():
		return r.watch(ctx, c)
	}
	t := r.newAwaited(cardID)
	t.phase, t.watches, t.outcome = over, c.Durable, c.Outcome
	if t.outcome.Text == "" {
		t.outcome = uncertainty("the result of this card could not be stored")
	}
	close(t.done)
	return t, nil
}
