package browser

import (
	"context"
	"fmt"
	"time"

	"belay/guard"
)

const (
	// gatherTime is how long a page's own writes are collected before they go on a card.
	gatherTime = 100 * time.Millisecond
	// maxBackgroundCards is how many such cards a run has pending, so that a page cannot flood the inbox.
	maxBackgroundCards = 2
	// maxDeclined is how many declined requests are remembered.
	maxDeclined = 1000
)

// backlog holds the changes that a page tries by itself. They share a card that blocks no call.
// Its fields are guarded by gate.mu.
type backlog struct {
	waiting   []*request
	gathering bool
	declined  map[requestKey]bool // until a page is left, so that one that retries does not ask again
}

func (g *gate) addToBacklog(r *request) {
	key := r.key()
	g.mu.Lock()
	declined := g.background.declined[key]
	if !declined {
		g.background.waiting = append(g.background.waiting, r)
		if !g.background.gathering {
			g.background.gathering = true
			time.AfterFunc(gatherTime, func() { g.events.push(g.fileBacklog) })
		}
	}
	g.mu.Unlock()
	if declined {
		g.notes.once("declined "+r.URL, fmt.Sprintf("The page repeated %s %s, which was not approved before, so it was not sent.", r.Method, r.shown().URL))
		g.drop([]*request{r})
	}
}

// declined remembers the requests of a background card that did not run.
func (g *gate) declined(c *card) {
	if !c.background {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.background.declined) > maxDeclined {
		clear(g.background.declined)
	}
	for _, r := range c.requests {
		if r.card == c {
			g.background.declined[r.key()] = true
		}
	}
}

// fileBacklog puts the waiting requests on a card, with those of a card that nobody has seen yet.
func (g *gate) fileBacklog() {
	g.mu.Lock()
	g.background.gathering = false
	empty := len(g.background.waiting) == 0
	g.mu.Unlock()
	if empty {
		return
	}
	recalled, shown := g.recallUnseen()
	g.mu.Lock()
	requests := append(recalled, g.background.waiting...)
	g.background.waiting = nil
	if shown >= maxBackgroundCards {
		g.background.waiting, requests = requests, nil
	}
	g.mu.Unlock()
	if requests = g.stillHeld(requests); len(requests) == 0 {
		return
	}
	action := requestAction(&act{call: pageCall}, requests)
	action.Background = true
	action.Run = func(context.Context, guard.Approval) guard.Outcome { return g.release(requests) }
	outcome := g.submit(g.ctx, &card{requests: requests, background: true}, action)
	fate := "were not sent"
	if outcome.Status == guard.Held {
		fate = "wait for a person on card " + outcome.Card
	}
	g.notes.replace("background", fmt.Sprintf("The page's own requests that may change something (%d, such as %s %s) %s. You can go on.",
		len(requests), requests[0].Method, requests[0].shown().URL, fate))
}

// recallUnseen takes back the background cards that nobody was shown, and counts the others.
func (g *gate) recallUnseen() (requests []*request, shown int) {
	var pending []*card
	g.mu.Lock()
	for c := range g.cards {
		if c.background {
			c.recalled = true
			pending = append(pending, c)
		}
	}
	g.mu.Unlock()
	for _, c := range pending {
		if g.run.Recall(c.id) {
			requests = append(requests, c.requests...)
			continue
		}
		shown++
		g.mu.Lock()
		c.recalled = false
		g.mu.Unlock()
	}
	return requests, shown
}
