package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay/guard/cards"
	"belay/internal/store"
)

type phase int

const (
	waiting phase = iota
	running
	over
)

// awaited is something that a run waits for: a card whose action it holds, a durable card, or a question.
type awaited struct {
	id        string
	run       *Run
	call      *receipt
	question  *Question
	filedBy   *attempt // if it is the held card of a job's step
	fromPage  bool
	uncalled  bool // no call caused it
	watches   bool // its card is durable
	isHandle  bool // it stands for a call that goes on after its reply
	unhold    func()
	cancelled atomic.Bool // no call waits for it, because the last was cancelled
	shown     atomic.Bool
	done      chan struct{}
	outcome   Outcome // set before done closes

	deciding sync.Mutex // one press at a time; withdrawing does not wait for it

	mu     sync.Mutex // held across each commit, so that memory and the database move together
	phase  phase
	card   *cards.Record
	action *Action // nil unless the run holds it
	timer  *time.Timer
	late   *Outcome // an answer that came before its own outcome was stored
}

func (r *Run) newAwaited(id string) *awaited {
	return &awaited{id: id, run: r, done: make(chan struct{}), unhold: func() {}}
}

func (r *Run) awaited(id string) *awaited {
	r.mu.Lock()
	defer r.mu.Unlock()
	if t := r.handles[id]; t != nil {
		return t
	}
	if i := slices.IndexFunc(r.ended, func(t *awaited) bool { return t.id == id }); i >= 0 && r.awaiting[id] == nil {
		return r.ended[i]
	}
	return r.awaiting[id]
}

// awaited returns the awaited item that holds a card's action on this daemon, or nil.
func (g *Guard) awaited(c *cards.Record) *awaited {
	if r := g.run(c.Run); r != nil && !c.Durable {
		return r.awaited(c.ID)
	}
	return nil
}

var errWatched = errors.New("the run already waits for this card")

// open counts the awaited item against the run's limits, stores it, and starts its timer. That timer is
// monotonic, so a clock that jumps back does not lengthen a card's life.
func (t *awaited) open(lifetime time.Duration, save func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.run.admit(t)
	if err == nil {
		if err = save(); err != nil {
			t.run.retire(t, false)
		}
	}
	if err != nil {
		t.phase, t.outcome = over, unrecorded(err)
		t.unhold()
		close(t.done)
		return err
	}
	t.timer = time.AfterFunc(lifetime, func() { t.run.g.spawn(t.lapse) })
	return nil
}

func (r *Run) admit(t *awaited) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	fromPage, uncalled := 0, 0
	for _, other := range r.awaiting {
		if other.fromPage {
			fromPage++
		}
		if other.uncalled {
			uncalled++
		}
	}
	switch {
	case r.ending.Err() != nil:
		return refusal{errors.New(r.whyOver())}
	case r.awaiting[t.id] != nil:
		return errWatched
	case len(r.awaiting) >= maxCards:
		return refusal{fmt.Errorf("this run already has %d cards waiting, the most that it may: wait for an answer first", maxCards)}
	case t.fromPage && fromPage >= maxPageCards || t.uncalled && uncalled >= maxUncalled:
		return refusal{fmt.Errorf("this run's pages already have %d requests waiting, the most that they may", fromPage)}
	}
	r.awaiting[t.id] = t
	return nil
}

func (r *Run) retire(t *awaited, remember bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.awaiting, t.id)
	delete(r.handles, t.id)
	if remember {
		r.ended = slices.DeleteFunc(r.ended, func(old *awaited) bool { return old.id == t.id }) // its card was continued
		r.ended = append(slices.Delete(r.ended, 0, max(0, len(r.ended)+1-endedOutcomes)), t)
	}
}

// advance moves a waiting awaited on if commit succeeds. It gives store.ErrNoRow if the awaited item no longer waits.
func (t *awaited) advance(to phase, commit func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.phase != waiting {
		return store.ErrNoRow
	}
	if err := commit(); err != nil {
		return err
	}
	if t.phase = to; to != waiting {
		t.timer.Stop()
	}
	return nil
}

// release gives the outcome to those who wait. It is called once, by whoever advanced the awaited item.
func (t *awaited) release(o Outcome, remember bool) {
	if !t.isHandle {
		o.Card = cmp.Or(o.Card, t.id)
	}
	t.mu.Lock()
	if t.phase, t.outcome, t.action, t.card = over, o, nil, nil; o.Status != Unknown {
		t.call = nil // otherwise a late answer needs it
	}
	t.mu.Unlock()
	t.run.retire(t, remember)
	t.unhold()
	close(t.done)
}

func (t *awaited) state() (phase, *cards.Record, *Action) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.phase, t.card, t.action
}

func (t *awaited) receipt() *receipt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.call
}

func withdrawing(why string) cards.Move {
	return cards.Move{From: StatePending, To: StateWithdrawn, Outcome: withdrawal(why), Data: map[string]string{"why": why}}
}

// end ends a card whose action the run holds. Unless a person's answer is at stake it ends even if
// that cannot be stored: the action is gone from memory, and the sweep closes the row later.
func (t *awaited) end(ctx context.Context, m cards.Move) error {
	g := t.run.g
	m.Outcome = g.redactOutcome(m.Outcome)
	m.Outcome.Card = cmp.Or(m.Outcome.Card, t.id)
	var drop func(Outcome)
	err := t.advance(over, func() error {
		drop = t.action.Drop
		err := g.cards.Commit(ctx, t.card, m)
		if m.Answer.By != "" {
			return err
		}
		logFailure("store the end of a card", err)
		return nil
	})
	if err != nil {
		return err
	}
	g.spawn(func() {
		if drop != nil {
			drop(m.Outcome)
		}
		t.release(m.Outcome, true)
	})
	return nil
}

// finish ends an awaited item that holds no action.
func (t *awaited) finish(o Outcome, remember bool) bool {
	if t.advance(over, func() error { return nil }) != nil {
		return false
	}
	t.release(o, remember)
	return true
}

// lapse is what happens when nobody has answered in time.
func (t *awaited) lapse() {
	r, ctx := t.run, context.Background()
	_, c, action := t.state()
	switch {
	case t.question != nil:
		t.answer(t.question.unanswered("Nobody answered in time"))
	case c == nil:
	case action == nil:
		t.stopWatching(ctx, c)
	case t.leaveAtLapse(ctx):
	case r.options.Unattended == "":
		_ = t.end(ctx, cards.Move{From: StatePending, To: StateExpired, Outcome: expiry(c.View.Title)})
	case t.goOnAlone(ctx) != nil:
		_ = t.end(ctx, cards.Move{From: StatePending, To: StateExpired, Outcome: skip(c.View.Title, c.Reason), Reason: "skipped: nobody is there"})
	}
}

// abandon is what happens when the run ends.
func (t *awaited) abandon() {
	why := t.run.whyOver()
	switch _, c, action := t.state(); {
	case t.question != nil:
		t.answer(withdrawal(why))
	case action != nil:
		_ = t.end(context.Background(), withdrawing(why))
	case c != nil:
		t.finish(t.run.g.held(c), false)
	}
}

// Withdraw ends one of the run's pending cards, so that a late press does nothing. It ignores any other.
func (r *Run) Withdraw(cardID, why string) { r.withdraw(cardID, why) }

func (r *Run) withdraw(cardID, why string) bool {
	t := r.awaited(cardID)
	if t == nil {
		return false
	}
	_, _, action := t.state()
	return action != nil && t.end(context.Background(), withdrawing(why)) == nil
}

// Recall withdraws a background card that no person has been shown yet, and reports whether it did.
func (r *Run) Recall(cardID string) bool {
	if t := r.awaited(cardID); t == nil || t.shown.Load() {
		return false
	}
	if r.g.db.Postgres {
		if c, err := r.g.record(r.ctx, cardID); err != nil || c.Seen {
			return false
		}
	}
	return r.withdraw(cardID, "it moved to a newer card")
}
