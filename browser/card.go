package browser

import (
	"context"
	"encoding/json"
	"slices"

	"belay/guard"
)

// card ties an action that may wait for a person to the page that it is about, so that the action
// is withdrawn when the page moves on. Its fields are guarded by gate.mu.
type card struct {
	id         string     // empty until the guard has filed it
	frames     []string   // the frames of the controls that it is about
	requests   []*request // or the held requests
	background bool
	recalled   bool   // its requests move to another card, and stay held
	void       string // why it must be withdrawn as soon as it has an id
}

// submit puts an action to the guard. If it never runs, its requests fail.
func (g *gate) submit(ctx context.Context, c *card, action guard.Action) guard.Outcome {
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

// abandon fails the held requests that match, and withdraws the cards that are left with none.
func (g *gate) abandon(why string, match func(*request) bool) {
	var gone []*request
	g.mu.Lock()
	for r := range g.held {
		if match(r) {
			gone = append(gone, r)
		}
	}
	g.mu.Unlock()
	if len(gone) == 0 {
		return
	}
	g.drop(gone)
	g.withdraw(why, func(c *card) bool {
		return len(c.requests) > 0 && !slices.ContainsFunc(c.requests, func(r *request) bool { return r.card == c })
	})
}

// onLeave is called when a frame shows another document or is gone.
func (g *gate) onLeave(frame string) {
	g.signIns.leave(frame)
	isTab := frame == g.pages.CurrentTab()
	g.mu.Lock()
	if isTab {
		clear(g.background.declined)
	}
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
	g.abandon(why, func(r *request) bool { return r.frame == frame })
	g.withdraw(why, func(c *card) bool { return slices.Contains(c.frames, frame) })
}

// onAbandoned is called when a request fails, which for a held one means that the page gave up on it.
func (g *gate) onAbandoned(params json.RawMessage) {
	var failed struct {
		RequestID string `json:"requestId"`
	}
	if json.Unmarshal(params, &failed) == nil && failed.RequestID != "" {
		g.abandon("the page stopped waiting for its request", func(r *request) bool { return r.networkID == failed.RequestID })
	}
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
