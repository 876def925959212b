package browser

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"belay/allowlist"
	"belay/browser/control"
	"belay/guard"
)

// card ties an action that may wait for a person to the page that it is about, so that the action
// is withdrawn when the page moves on. Its fields are guarded by gate.mu.
type card struct {
	id         string            // empty until the guard has filed it
	gestures   []control.Gesture // the input that it is about, or that caused its requests
	site       allowlist.Address // where it acts, if that was listed when it was made
	frames     []string          // the frames of its controls
	tab        string            // the tab in which other input makes it void, if any
	requests   []*request        // or the held requests
	background bool              // it is the backlog's
	uncalled   bool              // the page asked by itself
	recalled   bool              // its requests move to another card, and stay held
	void       string            // why it must be withdrawn as soon as it has an id
}

// submit puts an action to the guard. If it never runs, its requests fail.
func (g *gate) submit(ctx context.Context, c *card, action guard.Action) guard.Outcome {
	if site, err := allowlist.ParseURL(action.Account); err == nil && action.Effect != guard.Reads && g.run.Sites().Match(site).Allowed {
		c.site = site
	}
	g.mu.Lock()
	g.cards[c] = struct{}{}
	for _, r := range c.requests {
		r.card = c
	}
	g.mu.Unlock()

	run := action.Run
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		g.forget(c)
		return run(ctx, approval)
	}
	action.Drop = func(outcome guard.Outcome) {
		if recalled := g.forget(c); !recalled || outcome.Status != guard.Withdrawn {
			g.declined(c)
			g.drop(c.requests)
		}
	}
	if len(c.requests) > 0 {
		action.Recheck = func(context.Context) error { return g.stillWanted(c.requests) }
	}
	outcome := g.run.Do(ctx, action)

	g.mu.Lock()
	_, pending := g.cards[c]
	if pending {
		c.id = outcome.Card
	}
	void := c.void
	g.mu.Unlock()
	if pending && void != "" {
		g.run.Withdraw(outcome.Card, void)
	}
	return outcome
}

// cardFor returns the id of the pending card for the same input to the same controls, however the
// agent named them this time: with two cards, it could be done twice.
func (g *gate) cardFor(gestures []control.Gesture) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for c := range g.cards {
		if len(gestures) > 0 && c.void == "" && slices.EqualFunc(c.gestures, gestures, sameGesture) {
			return c.id
		}
	}
	return ""
}

func (g *gate) forget(c *card) (recalled bool) {
	g.mu.Lock()
	delete(g.cards, c)
	recalled = c.recalled
	g.mu.Unlock()
	if c.background && !recalled {
		g.events.push(g.fileBacklog)
	}
	return recalled
}

// withdraw takes back the pending cards that match. match is called with gate.mu held.
func (g *gate) withdraw(why string, match func(*card) bool) {
	var ids []string
	g.mu.Lock()
	for c := range g.cards {
		if match(c) {
			c.void = why
			if c.id != "" {
				ids = append(ids, c.id)
			}
		}
	}
	g.mu.Unlock()
	for _, id := range ids {
		g.run.Withdraw(id, why)
	}
}

func (g *gate) withdrawAll(why string) {
	g.withdraw(why, func(*card) bool { return true })
}

func (g *gate) noteAbandoned(r *request) {
	g.notes.replace("abandoned", "The page gave up on "+r.brief()+" before it was sent.")
}

// abandon fails the held requests that match, and withdraws the cards that are left with none.
// match is called with gate.mu held.
func (g *gate) abandon(why string, match func(*request) bool) {
	var gone, untold []*request
	g.mu.Lock()
	for r := range g.held {
		if !match(r) {
			continue
		}
		if gone = append(gone, r); r.card == nil && r.ruling.route == change {
			untold = append(untold, r)
		}
	}
	g.mu.Unlock()
	if len(gone) == 0 {
		return
	}
	if len(untold) > 0 {
		g.noteAbandoned(untold[0])
	}
	for _, r := range g.unhold(gone) {
		g.block(r)
	}
	g.judgeRepeats(gone)
	g.withdrawEmptied(why)
}

func (g *gate) withdrawEmptied(why string) {
	g.withdraw(why, func(c *card) bool {
		return len(c.requests) > 0 && !slices.ContainsFunc(c.requests, func(r *request) bool { return r.card == c })
	})
}

// letGo abandons the requests that the page seems to have given up, but for those that are on no
// card yet and may live on: the backlog finds out.
func (g *gate) letGo(why string, match func(*request) bool) {
	g.abandon(why, func(r *request) bool {
		if !match(r) {
			return false
		}
		if r.awaited && r.Type != typeDocument {
			g.workers.Go(func() { g.abandonOnceGone(why, r) })
			return false
		}
		r.outlived = r.card == nil && r.Type != typeDocument && !g.isScripted()
		return !r.outlived
	})
}

// onLeave is called when a frame shows another document or is gone.
func (g *gate) onLeave(frame string) {
	g.watch.FrameLeft(frame)
	isTab := frame == g.pages.CurrentTab()
	g.mu.Lock()
	if isTab {
		clear(g.background.declined)
	}
	maps.DeleteFunc(g.background.own, func(_, tab string) bool { return tab == frame || tab == "" && isTab })
	if a := g.act; a != nil {
		if a.control != nil && a.control.Frame == frame {
			a.input, a.search = false, nil
		}
		if a.cover != nil {
			a.cover.leave(frame)
		}
	}
	g.mu.Unlock()
	const why = "the page changed while the card waited"
	g.letGo(why, func(r *request) bool { return r.frame == frame })
	g.withdraw(why, func(c *card) bool { return slices.Contains(c.frames, frame) })
}

// onAbandoned is called when a request fails, which for a held one means that the page gave up on it.
func (g *gate) onAbandoned(params json.RawMessage) {
	var failed struct {
		RequestID string `json:"requestId"`
	}
	if json.Unmarshal(params, &failed) == nil && failed.RequestID != "" {
		g.letGo("the page stopped waiting for its request", func(r *request) bool { return r.networkID == failed.RequestID })
	}
}

// onRules follows a change to the run's sites and marks, which holds for what already waits too.
func (g *gate) onRules() {
	sites := g.run.Sites()
	g.mu.Lock()
	maps.DeleteFunc(g.visits, func(_ string, site allowlist.Address) bool { return sites.Match(site).Allowed }) // or it would outlast revoking
	g.mu.Unlock()
	g.wall.Recheck()
	g.withdraw("its site is no longer listed", func(c *card) bool { return c.site.Host != "" && !sites.Match(c.site).Allowed })
	g.events.push(g.freeMarked)
}

// navigationCard returns the id of a card that keeps a tab from loading its next page.
func (g *gate) navigationCard() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	for r := range g.held {
		if r.Type == typeDocument && r.card != nil {
			return r.card.id
		}
	}
	return ""
}
