package devtools

import (
	"context"
	"sync"
	"time"
)

// hands is what a client is doing in one tab. Its inputs keep their order while one of them is judged.
type hands struct {
	client context.Context

	mu      sync.Mutex
	moment  context.Context // ends when the script moves on, which withdraws the cards that it waited for
	end     context.CancelFunc
	queue   []func()
	busy    bool // the queue is being served
	waiting int  // commands that may wait for a card

	attempt   attempt
	linksRead time.Time // in this moment

	// Used only by the client's reader.
	typed time.Time // when a character was typed, if the tab has had only keys since

	// Used only by the queue's steps.
	failed context.Context // the moment in which a press did not go through
}

func newHands(client context.Context) *hands {
	h := &hands{client: client}
	h.moment, h.end = context.WithCancel(client)
	return h
}

// moveOn ends the present moment, and returns the next.
func (h *hands) moveOn() context.Context {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end()
	h.linksRead = time.Time{}
	h.moment, h.end = context.WithCancel(h.client)
	return h.moment
}

// drop ends the last moment, when the tab has gone.
func (h *hands) drop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.end()
}

func (h *hands) now() (moment context.Context, waiting bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.moment, h.waiting > 0
}

// wait counts a command that may wait for a card, until done is called.
func (h *hands) wait() (done func()) {
	count := func(change int) {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.waiting += change
	}
	count(1)
	return func() { count(-1) }
}

// inOrder runs a step after those before it. A quick one runs at once if there are none.
func (h *hands) inOrder(start func(func()), quick bool, step func()) {
	h.mu.Lock()
	idle := !h.busy
	if !idle || !quick {
		h.queue, h.busy = append(h.queue, step), true
	}
	h.mu.Unlock()
	switch {
	case idle && quick:
		step()
	case idle:
		start(func() {
			for step := h.next(); step != nil; step = h.next() {
				step()
			}
		})
	}
}

func (h *hands) next() (step func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.busy = len(h.queue) > 0; h.busy {
		step, h.queue = h.queue[0], h.queue[1:]
	}
	return step
}
