package browser

import (
	"context"
	"fmt"
	"slices"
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
	own       map[string]string   // by operation, the tab that sent one unapproved; blank for a worker
}

// isOwn reports whether a page sends such requests by itself. Then no input caused it, and no approval covers it.
func (b *backlog) isOwn(r *request) bool {
	_, own := b.own[r.operation()]
	return own
}

func (g *gate) addToBacklog(r *request) {
	if g.dropDeclined(r) {
		return
	}
	frame, _ := g.pages.Frame(r.frame)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.background.waiting = append(g.background.waiting, r)
	if !r.outlived && len(g.background.own) < maxDeclined {
		g.background.own[r.operation()] = frame.Tab
	}
	if !g.background.gathering {
		g.background.gathering = true
		time.AfterFunc(gatherTime, func() { g.events.push(g.fileBacklog) })
	}
}

// dropDeclined fails a request that the page has tried by itself before, in vain.
func (g *gate) dropDeclined(r *request) bool {
	g.mu.Lock()
	declined := g.background.declined[r.key()]
	g.mu.Unlock()
	if declined {
		g.notes.once("declined "+r.brief(), "The page repeated "+r.brief()+", which was not approved before, so it was not sent.")
		g.drop([]*request{r})
	}
	return declined
}

// declined remembers the requests of a card that no call asked for and that did not run.
func (g *gate) declined(c *card) {
	if !c.uncalled {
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
	waiting := g.background.waiting
	g.background.waiting, g.background.gathering = nil, false
	g.mu.Unlock()
	for _, r := range waiting {
		if g.hasOutlived(r) && g.isGone(r) {
			g.abandon("the page was left", func(held *request) bool { return held == r })
		}
	}
	if waiting = g.stillHeld(waiting); len(waiting) == 0 {
		return
	}
	recalled, shown := g.recallUnseen()
	requests := append(g.stillHeld(recalled), waiting...)
	if shown >= maxBackgroundCards {
		g.mu.Lock()
		g.background.waiting = append(requests, g.background.waiting...)
		g.mu.Unlock()
		return
	}
	action := requestAction(&act{call: pageCall}, requests)
	action.Background = true
	action.Run = func(context.Context, guard.Approval) guard.Outcome {
		g.mu.Lock()
		for _, r := range requests {
			delete(g.background.own, r.operation())
		}
		g.mu.Unlock()
		return g.release(requests)
	}
	outcome := g.submit(g.ctx, &card{requests: requests, background: true, uncalled: true}, action)
	g.notes.replace("background", fmt.Sprintf("The page's own requests may change something (%d, such as %s). %s You can go on.",
		len(requests), requests[0].brief(), fateOf(outcome)))
}

// freeMarked sends the page's own requests that a person has since marked as reads.
func (g *gate) freeMarked() {
	var own []*request
	g.mu.Lock()
	own = append(own, g.background.waiting...)
	for c := range g.cards {
		if c.background {
			own = append(own, c.requests...)
		}
	}
	g.mu.Unlock()
	if own = slices.DeleteFunc(own, func(r *request) bool { return g.judge(r).route != read }); len(own) > 0 {
		g.release(own)
		g.withdrawEmptied("its requests now count as reads, and were sent")
	}
}

// fateOf says in a note's few words what became of requests that no call waits for.
func fateOf(outcome guard.Outcome) string {
	if outcome.Status == guard.Held {
		return "That waits for a person on card " + outcome.Card + "."
	}
	return "Nothing was sent."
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
		recalled := g.run.Recall(c.id)
		g.mu.Lock()
		if c.recalled = recalled; recalled {
			delete(g.cards, c) // at once: the guard's word of it can come after the next card
			requests = append(requests, c.requests...)
		} else {
			shown++
		}
		g.mu.Unlock()
	}
	return requests, shown
}
