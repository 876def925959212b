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
	return r.redactor().redactOutcome(r.collect(ctx, held, time.Now(), ""))
}

// collect waits for a held outcome. Once the caller has the result, the same call is a new action.
// own is the caller's own handle, which it gets only when its time is up.
func (r *Run) collect(ctx context.Context, o Outcome, began time.Time, own string) Outcome {
	if o.Status != Held || o.Card == own && own != "" {
		return o
	}
	if r.options.OnWait != nil {
		defer r.options.OnWait()()
	}
	patient, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	client := clientIn(ctx)
	if limit, limited := r.waitLimit(client, began); limited {
		defer time.AfterFunc(limit, stopWaiting).Stop()
	}
	var current *awaited
	o, last := r.follow(patient, o, func(t *awaited) {
		if current = t; client == nil || ctx.Err() != nil {
			return
		}
		r.markCancelled(ctx, t, false)
		if now, c, _ := t.state(); now == waiting && c != nil && client.OnCard(c.Card) {
			stopWaiting()
		}
	})
	if client != nil && current != nil && ctx.Err() != nil {
		r.markCancelled(ctx, current, true)
	}
	if o.Status == Held || ctx.Err() != nil {
		return o
	}
	r.unjoin(last)
	if rec := r.awaited(last); rec == nil || rec.watches {
		logFailure("mark a result as collected", r.g.cards.MarkCollected(ctx, last))
	}
	return o
}

// waitLimit says for how much longer a call waits for a card. A job's waits until the card ends, as does that of a
// run whose cards lapse by themselves.
func (r *Run) waitLimit(client *Client, began time.Time) (limit time.Duration, limited bool) {
	wait := r.g.Config().Approvals.Wait
	lapses := r.options.Unattended != "" && r.options.Unattended != policy.UnattendedPark
	if client == nil {
		return wait, r.options.Door != policy.DoorJob && !lapses
	}
	left := max(wait, r.g.leastPatience) - time.Since(began)
	if lapses { // the card began a moment after the call did
		return left + lapseSlack, true
	}
	return min(wait, left), true
}

// follow waits for a card, and for each that its action raises in turn, of which it tells onEach if that is set.
// It also returns the last one's id.
func (r *Run) follow(ctx context.Context, o Outcome, onEach func(*awaited)) (_ Outcome, last string) {
	for o.Status == Held && o.Card != last {
		if last != "" {
			r.rejoin(last, o.Card)
		}
		last = o.Card
		t, err := r.find(ctx, last)
		if err != nil {
			return Failure(err), last
		}
		if onEach != nil {
			onEach(t)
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
	case t.isHandle:
		return notOver(t.id), running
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
	unknown := errors.New("this run has no such card: give the id from the reply that said Held for approval or Still running")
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
