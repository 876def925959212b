package guard

import (
	"context"
	"slices"
)

// join ties a call to its card or handle until the result is collected, so that a retry does nothing twice.
type join struct {
	key      string
	card     string
	underWay bool // card is the handle of a call that is still at work
	number   int  // of that call

	// A call in a page means something else once the agent itself has moved to another page. Where the
	// call's own action or the site takes the tab is no such move: the agent may not know of it yet.
	moved bool
	pages []string // where it was made, and where that has led
}

// joinOf returns the card or handle that a call joins, or "".
func (r *Run) joinOf(ctx context.Context, key string, rec *receipt) string {
	if handle := r.handleOf(key, rec); handle != "" {
		return handle
	}
	r.mu.Lock()
	var candidates []join
	for _, j := range slices.Backward(r.joins) {
		if j.key == key && j.card != rec.id && !j.underWay {
			candidates = append(candidates, *j)
		}
	}
	r.mu.Unlock()
	for _, j := range candidates {
		if !j.moved || slices.Contains(j.pages, rec.call.page(ctx)) {
			return j.card
		}
	}
	return ""
}

// handleOf returns the handle of the same call, if one that came earlier is still at work.
func (r *Run) handleOf(key string, rec *receipt) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.joins {
		if j.key == key && j.underWay && j.number < rec.number {
			return j.card
		}
	}
	return ""
}

func (c Call) page(ctx context.Context) string {
	if c.Page == nil {
		return ""
	}
	return c.Page(context.WithoutCancel(ctx))
}

// watchForMove returns the function that notes, after a call, whether it took the agent off the page of the calls before.
func (r *Run) watchForMove(ctx context.Context, call Call) (after func(Outcome)) {
	r.mu.Lock()
	earlier := slices.DeleteFunc(slices.Clone(r.joins), func(j *join) bool { return j.moved || j.pages == nil })
	r.mu.Unlock()
	if call.Page == nil || call.OnlyLooks || len(earlier) == 0 {
		return func(Outcome) {}
	}
	before := call.page(ctx)
	return func(o Outcome) {
		moved := o.Status == Held || call.page(ctx) != before // a card may move it at any time
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, j := range earlier {
			if j.moved = j.moved || moved; !slices.Contains(j.pages, before) {
				j.pages = append(j.pages, before)
			}
		}
	}
}

// newJoin ties a call to a card, on the page that is open now.
func newJoin(ctx context.Context, key, cardID string, call Call) *join {
	j := &join{key: key, card: cardID}
	if call.Page != nil {
		j.pages = []string{call.page(ctx)}
	}
	return j
}

// handleEnded ties a slow call's result to the page that it ended on. If that is a card, the card stands in for it.
func (r *Run) handleEnded(handle string, call Call, o Outcome) {
	if o.Status == Held {
		r.unjoin(handle)
		return
	}
	pages := newJoin(r.ctx, "", "", call).pages
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.joins {
		if j.card == handle {
			j.underWay, j.pages = false, pages
		}
	}
}

// comesBackTo reports whether a call still joins its card after other calls. A withdrawn card did nothing,
// and an old look at a page is of no use, so those give way. Any other's result says that it is old.
func (r *Run) comesBackTo(ctx context.Context, cardID string, rec *receipt) bool {
	t, err := r.find(ctx, cardID)
	if err != nil {
		return true // collecting it reports the error
	}
	select {
	case <-t.done:
	default:
		return true
	}
	if t.outcome.Status == Withdrawn || rec.call.OnlyLooks && t.isHandle {
		return false
	}
	if t.outcome.Status != Held {
		old := "That is the result of your earlier call, with the id " + cardID + ". Nothing new was done"
		if t.outcome.Status != Unknown {
			old += ": to do it again, call again"
		}
		rec.amend(func() { rec.advice = append(rec.advice, old+".") })
	}
	return true
}

// unjoin makes the call that raised a card a new action from now on.
func (r *Run) unjoin(cardID string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.joins = slices.DeleteFunc(r.joins, func(j *join) bool { return j.card == cardID })
}

// rejoin makes the calls that joined one card join the card that it raised.
func (r *Run) rejoin(from, to string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range r.joins {
		if j.card == from {
			j.card = to
		}
	}
}
