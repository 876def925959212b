package guard

import (
	"context"
	"slices"
	"sync"
)

// line keeps an agent's calls in the order in which it sent them.
type line struct {
	mu      sync.Mutex
	places  []*place
	changed chan struct{} // closed and replaced whenever a place changes
}

type progress int

const (
	queued progress = iota
	working
	onCard
	ended
)

// place is one call in the line, from its arrival until its work and its cards have ended.
type place struct {
	key  string
	call Call

	// Guarded by line.mu.
	progress  progress
	sentWith  []*place // the earlier calls that had no reply yet when it came
	replied   bool
	cancelled bool
	declined  bool   // its card ended without being done
	release   func() // stops following its card

	behindCard bool // it, or a call that it waits for, waits for a person
	blocked    bool
}

func (l *line) enter(key string, call Call) *place {
	p := &place{key: key, call: call}
	l.update(func() {
		for _, earlier := range l.places {
			if !earlier.replied {
				p.sentWith = append(p.sentWith, earlier)
			}
		}
		l.places = append(l.places, p)
	})
	return p
}

// update changes places, and works out again which of them must wait.
func (l *line) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.places = slices.DeleteFunc(l.places, func(p *place) bool { return p.progress == ended })
	for i, p := range l.places {
		awaitsIt := func(later *place) bool { return slices.Contains(later.sentWith, p) }
		if p.progress == onCard && p.replied && !slices.ContainsFunc(l.places[i+1:], awaitsIt) {
			p.release() // no call can come to wait for it now
		}
		p.blocked, p.behindCard = false, p.progress == onCard
		for _, earlier := range l.places[:i] {
			if p.progress == queued && p.waitsFor(earlier) {
				p.blocked, p.behindCard = true, p.behindCard || earlier.behindCard
			}
		}
	}
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// waitsFor is the order. A call waits for those that were sent with it, and for their cards if they use the same
// connection. An agent that has had its reply is free to do something else, but a page takes one call at a time.
func (p *place) waitsFor(earlier *place) bool {
	together := slices.Contains(p.sentWith, earlier) && !earlier.cancelled
	switch {
	case earlier.key == p.key && (!p.call.InPage || earlier.progress == onCard || earlier.replied && !earlier.cancelled):
		return false // it joins that call
	case earlier.behindCard:
		return together && earlier.call.Connection == p.call.Connection
	}
	return together || earlier.call.InPage && p.call.InPage
}

// until waits until holds does, and reports whether it did before ctx ended. holds may read any place.
func (l *line) until(ctx context.Context, holds func() bool) bool {
	for {
		l.mu.Lock()
		if holds() {
			l.mu.Unlock()
			return true
		}
		if l.changed == nil {
			l.changed = make(chan struct{})
		}
		changed := l.changed
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// awaitTurn returns once the call may start. If it never may, it says why.
func (l *line) awaitTurn(ctx context.Context, p *place) (_ Outcome, ok bool) {
	if !l.until(ctx, func() bool { return !p.blocked }) || ctx.Err() != nil {
		return Failure(context.Cause(ctx)), false
	}
	l.update(func() {
		ok = !p.call.InPage || p.call.OnlyLooks ||
			!slices.ContainsFunc(p.sentWith, func(e *place) bool { return e.declined && e.call.InPage && !e.cancelled && e.key != p.key })
		p.progress, p.sentWith = working, nil
	})
	if !ok { // it was meant for the page that the other call would have left
		return Failure(errNotRun), false
	}
	return Outcome{}, true
}
