package browser

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"belay/guard"
)

// sequelTime is the longest that an input's reply waits for the requests that it started to reach the gate.
const sequelTime = 500 * time.Millisecond

// sequel is what an input or a navigation makes its tab send at once. The script waits for those cards.
type sequel struct {
	ctx        context.Context // ends when the script moves on
	tab        string
	navigation bool

	mu       sync.Mutex
	unseen   map[string]bool // by network id or frame, whether a started request has yet to reach the gate
	changed  chan struct{}
	outcomes []chan guard.Outcome
}

// Follow starts watching a tab. Call the result once the input has been handled: it waits for the cards
// of the requests that the input caused, and fails if one did not go. When ctx ends they are withdrawn.
func (s *Script) Follow(ctx context.Context, tab string, navigation bool) (wait func() error) {
	g := s.gate
	q := &sequel{ctx: ctx, tab: tab, navigation: navigation, unseen: map[string]bool{}, changed: make(chan struct{}, 1)}
	g.mu.Lock()
	s.sequels[q] = struct{}{}
	g.mu.Unlock()
	return func() error {
		if !navigation {
			s.settle(q)
		}
		g.events.drain(g.ctx)
		g.mu.Lock()
		delete(s.sequels, q)
		g.mu.Unlock()
		for _, ended := range q.outcomes {
			if outcome := <-ended; outcome.Status != guard.Done {
				return errors.New(outcome.Text)
			}
		}
		return nil
	}
}

// settle waits until the page has told of the requests that it started, and the gate has seen them.
func (s *Script) settle(q *sequel) {
	ctx, cancel := context.WithTimeout(s.gate.ctx, sequelTime)
	defer cancel()
	var answered <-chan struct{}
	for first := true; ; first = false {
		q.mu.Lock()
		heard, waiting := len(q.unseen) > 0, false
		for _, unseen := range q.unseen {
			waiting = waiting || unseen
		}
		q.mu.Unlock()
		if first && !heard {
			answered = s.gate.pages.Ping(q.tab) // the page's events come before its answer, unless a navigation holds that back
		}
		if !waiting && (heard || answered == nil) {
			return
		}
		select {
		case <-answered:
			answered = nil
		case <-q.changed:
		case <-ctx.Done():
			return
		}
	}
}

func (q *sequel) note(id string, started bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, known := q.unseen[id]; !started || !known {
		q.unseen[id] = started
	}
	select {
	case q.changed <- struct{}{}:
	default:
	}
}

// expect adds an outcome to wait for. It is called with gate.mu held, and only until the wait begins.
func (q *sequel) expect() chan<- guard.Outcome {
	ended := make(chan guard.Outcome, 1)
	q.outcomes = append(q.outcomes, ended)
	return ended
}

// join calls each with the sequels of a tab, under gate.mu.
func (s *Script) join(tab string, each func(*sequel)) {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	for q := range s.sequels {
		if q.tab == tab || tab == "" {
			each(q)
		}
	}
}

// listen tells the sequels of requests as they start and as they reach the gate.
func (s *Script) listen() {
	type event struct{ RequestID, NetworkID, FrameID, Type, Disposition, URL string }
	on := func(method string, handle func(q *sequel, e event)) {
		s.gate.conn.On(method, func(_ string, params json.RawMessage) {
			var inputs []*sequel
			s.join("", func(q *sequel) {
				if !q.navigation {
					inputs = append(inputs, q)
				}
			})
			var e event
			if len(inputs) == 0 || json.Unmarshal(params, &e) != nil {
				return
			}
			frame, _ := s.gate.pages.Frame(e.FrameID)
			for _, q := range inputs {
				if _, known := q.unseen[e.RequestID]; known || frame.Tab == q.tab {
					handle(q, e)
				}
			}
		})
	}
	on("Page.frameRequestedNavigation", func(q *sequel, e event) {
		if e.Disposition == "currentTab" && strings.HasPrefix(e.URL, "http") {
			q.note(e.FrameID, true)
		}
	})
	on("Network.requestWillBeSent", func(q *sequel, e event) {
		if slices.Contains([]string{"Fetch", "XHR", "Ping", typeDocument}, e.Type) {
			q.note(e.RequestID, true)
		}
		if e.Type == typeDocument {
			q.note(e.FrameID, false)
		}
	})
	on("Fetch.requestPaused", func(q *sequel, e event) { q.note(e.NetworkID, false) })
	// Those that a service worker or the script's own routing answers never reach the gate.
	on("Network.responseReceived", func(q *sequel, e event) { q.note(e.RequestID, false) })
	on("Network.loadingFailed", func(q *sequel, e event) { q.note(e.RequestID, false) })
}

func (s *Script) tabOf(r *request) string {
	frame, _ := s.gate.pages.Frame(r.frame)
	return frame.Tab
}

// hold gives a held request a card of its own, which names the control that was last used.
func (s *Script) hold(r *request) {
	g, tab := s.gate, s.tabOf(r)
	cause, ctx := &act{ctx: g.ctx, call: pageCall}, g.ctx
	if last := s.lastInput(tab).act; last != nil && last.control != nil && last.control.Frame == r.frame {
		cause.call, cause.control, cause.input = last.call, last.control, true
	}
	var waiters []chan<- guard.Outcome
	s.join(tab, func(q *sequel) {
		if tab != "" && (!q.navigation || r.Type == typeDocument && r.frame == tab) {
			ctx, waiters, r.awaited = q.ctx, append(waiters, q.expect()), true
		}
	})
	g.workers.Go(func() {
		var outcome guard.Outcome
		s.showing(tab, func() { outcome = g.ask(cause, []*request{r}, false) })
		outcome = s.await(ctx, outcome)
		for _, waiter := range waiters {
			waiter <- outcome
		}
	})
}

// abandonOnceGone watches a held request whose page has let go of it. One that is kept alive, as by
// a Save that leaves the page at once, can still be approved.
func (g *gate) abandonOnceGone(why string, r *request) {
	for g.ctx.Err() == nil && g.stillWanted([]*request{r}) == nil {
		if g.isGone(r) {
			g.abandon(why, func(held *request) bool { return held == r })
			return
		}
		time.Sleep(sequelTime / 5)
	}
}
