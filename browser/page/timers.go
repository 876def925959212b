package page

import (
	"context"
	"time"
)

const (
	// idleBinding is how timers.js says that a document only waits for a timer.
	idleBinding = "belayIdle"
	// idleWait is how long another frame may take to say that it is idle too.
	idleWait = 100 * time.Millisecond
)

type promptKey struct{}

// Promptly lets an action skip the waits for the page's timers, and reply without those that the pointer set once
// its outcome shows. It is for input that is expected to send no change. A patient browser waits all the same.
func Promptly(ctx context.Context) context.Context { return context.WithValue(ctx, promptKey{}, true) }

func (b *Browser) followTimers() {
	b.onBinding(idleBinding, func(t *tab, waiting *document, wait string) {
		if waiting == nil || !b.maySkip(t) {
			return
		}
		go b.skipWait(waiting, wait, waiting.frame.otherDocuments()) // ends within idleWait
	})
}

// skipWait lets a document's next timer run now, unless another of its tab's is at work.
func (b *Browser) skipWait(d *document, wait string, others []*document) {
	t := d.frame.tab
	var calls []*call
	for _, other := range others {
		c := b.start(t, other.session, other.operation("isIdle"))
		c.limit = idleWait
		calls = append(calls, c)
	}
	for _, c := range calls {
		var idle bool
		if b.collect(context.Background(), c, &idle) != nil || !idle {
			return
		}
	}
	b.update(func() {
		if b.maySkip(t) {
			d.ranAhead = true
			b.conn.Send(d.session, d.operation("skipWait", wait))
		}
	})
}

// maySkip reports whether an action is settling promptly, with nothing under way that a tab's timer could be meant to outlast.
// No timer outlasts a person, so parked requests do not count.
func (b *Browser) maySkip(t *tab) bool {
	now := time.Now()
	parked, _ := b.parkedIn(t)
	for id, r := range b.requests {
		if r.tab == t && !parked[id] && r.hold.After(now) {
			return false
		}
	}
	return b.skipping && len(b.action.tabs) == 0 && !t.popup && !b.hold().After(now)
}

// runClocks sets going the clocks that are ahead. After the outermost caller's rest they stand still until the real time has caught up.
func (b *Browser) runClocks() (rest func()) {
	if locked(b, func() bool { return b.clocksRun }) {
		return func() {}
	}
	set := func(state string) {
		b.update(func() {
			b.clocksRun = state == "run"
			for _, d := range b.documents {
				if d.ranAhead {
					b.conn.Send(d.session, d.operation("setClock", state))
				}
			}
		})
	}
	set("run")
	return func() { set("rest") }
}
