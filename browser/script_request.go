package browser

import (
	"context"
	"errors"
	"time"

	"belay/guard"
)

// sequel is what an input or a navigation makes its tab send at once. The script waits for those cards.
type sequel struct {
	ctx        context.Context // ends when the script moves on
	tab        string
	navigation bool

	outcomes []chan guard.Outcome
}

// Follow starts watching a tab. Call the result once the input has been handled: it waits for the cards
// of the requests that the input caused, and fails if one did not go. When ctx ends they are withdrawn.
func (s *Script) Follow(ctx context.Context, tab string, navigation bool) (wait func() error) {
	g := s.gate
	q := &sequel{ctx: ctx, tab: tab, navigation: navigation}
	reached := func(context.Context) {}
	if !navigation {
		reached = g.pages.WatchRequests(tab)
	}
	g.mu.Lock()
	s.sequels[q] = struct{}{}
	g.mu.Unlock()
	return func() error {
		reached(g.ctx)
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
		time.Sleep(100 * time.Millisecond)
	}
}
