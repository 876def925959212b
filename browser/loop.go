package browser

import (
	"sync"
	"sync/atomic"
	"time"

	"belay/browser/gate"
)

// How many events may wait for the loop. Past the first limit new requests fail, which leaves room for the news of their ends.
const (
	maxQueuedRequests = 4096
	maxQueued         = 3 * maxQueuedRequests
)

// loop is the one goroutine that feeds a browser's gate and carries out its effects, in the order that
// the page made its requests. No other code sends a request on.
type loop struct {
	queue      chan func()
	flooded    sync.Once
	unanswered atomic.Bool // a change has left, and has not ended

	// Only the loop uses the rest.

	gate         *gate.Machine
	followed     map[string]*gate.Request // by id, those whose answer is intercepted
	postedRead   string                   // the id of the last form that only read
	whenAnswered chan struct{}
}

func newLoop() loop {
	return loop{queue: make(chan func(), maxQueued), gate: gate.New(), followed: map[string]*gate.Request{}}
}

func (b *guarded) serve() {
	tick, crashed := time.NewTimer(time.Hour), b.process.Done()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-crashed:
			crashed = nil
			b.feed(gate.Stopped{Why: "the browser crashed"})
		case <-tick.C:
			b.feed(gate.Tick{})
		case work := <-b.queue:
			work()
		}
		if next := b.gate.Next(); !next.IsZero() {
			tick.Reset(time.Until(next))
		}
		if b.whenAnswered != nil && !b.unanswered.Load() {
			close(b.whenAnswered)
			b.whenAnswered = nil
		}
	}
}

// urge queues work that must not be lost, from code that must not wait. A page that leaves no room for it loses its browser.
func (b *guarded) urge(work func()) {
	select {
	case b.queue <- work:
	default:
		b.flooded.Do(func() { go b.process.Close() })
	}
}

// report gives the gate an event, and does not wait.
func (b *guarded) report(event gate.Event) { b.urge(func() { b.feed(event) }) }

// do runs work on the loop, after all that is queued, and reports whether it ran.
func (b *guarded) do(work func()) bool {
	done := make(chan struct{})
	select {
	case b.queue <- func() { work(); close(done) }:
	case <-b.ctx.Done():
		return false
	}
	select {
	case <-done:
		return true
	case <-b.ctx.Done():
		return false
	}
}

// step gives the gate an event, and returns when its effects have been carried out.
func (b *guarded) step(event gate.Event) bool { return b.do(func() { b.feed(event) }) }

// feed gives the gate an event, and then those that its effects bring.
func (b *guarded) feed(event gate.Event) {
	for events := []gate.Event{event}; len(events) > 0; events = events[1:] {
		effects := b.gate.Step(events[0], time.Now())
		b.unanswered.Store(b.gate.Unanswered() > 0)
		for _, effect := range effects {
			if next := b.carry(effect); next != nil {
				events = append(events, next)
			}
		}
	}
}

// carry carries out one effect, and returns the event that answers it at once, if any.
func (b *guarded) carry(effect gate.Effect) gate.Event {
	switch e := effect.(type) {
	case gate.Send:
		return b.send(e.Request, e.Follow)
	case gate.Block:
		b.block(e.Request)
	case gate.Hold:
		b.park(e.Request)
	case gate.Check:
		b.check(e.Request)
	case gate.Rejudge:
		e.Request.Ruling = b.judge(e.Request)
		return gate.Paused(e)
	case gate.Clear:
		return b.clear(e.Request, e.Consent)
	case gate.Record:
		b.record(e.Request)
	case gate.Ask:
		b.askUncalled(e.Question)
	case gate.Withdraw:
		b.run.Withdraw(e.Card, e.Why)
	case gate.Recall:
		return gate.Recalled{Question: e.Question, Unseen: b.run.Recall(e.Question.Card)}
	case gate.Revise:
		b.revise(e)
	case gate.Tell:
		if !e.Once || b.notes.first(e.Topic) {
			b.notes.replace(e.Topic, e.Text)
		}
	case gate.Submit:
		taskOf(e.Input).submit = e
	case gate.Proceed:
		taskOf(e.Input).signal(e)
	case gate.Resettle:
		taskOf(e.Input).signal(e)
	case gate.Concluded:
		taskOf(e.Input).conclude(e.Result)
	}
	return nil
}
