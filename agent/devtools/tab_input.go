package devtools

import (
	"context"
	"sync"
	"time"
)

// tabInput is what a client is doing in one tab. Its inputs keep their order while one of them is judged.
type tabInput struct {
	client context.Context

	mu      sync.Mutex
	action  context.Context // ends when the script moves on, which withdraws the cards that it waited for
	end     context.CancelFunc
	queue   []func()
	busy    bool // the queue is being served
	waiting int  // commands that may wait for a card

	attempt   attempt
	linksRead time.Time // in this action

	// Used only by the client's reader.
	typed time.Time // when a character was typed, if the tab has had only keys since

	// Used only by the queue's steps.
	failed context.Context // the action in which a press did not go through
}

func newTabInput(client context.Context) *tabInput {
	t := &tabInput{client: client}
	t.action, t.end = context.WithCancel(client)
	return t
}

// nextAction ends the present action, and returns the next.
func (t *tabInput) nextAction() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end()
	t.linksRead = time.Time{}
	t.action, t.end = context.WithCancel(t.client)
	return t.action
}

// drop ends the last action, when the tab has gone.
func (t *tabInput) drop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.end()
}

func (t *tabInput) now() (action context.Context, waiting bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.action, t.waiting > 0
}

// wait counts a command that may wait for a card, until done is called.
func (t *tabInput) wait() (done func()) {
	count := func(change int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.waiting += change
	}
	count(1)
	return func() { count(-1) }
}

// inOrder runs a step after those before it. A quick one runs at once if there are none.
func (t *tabInput) inOrder(start func(func()), quick bool, step func()) {
	t.mu.Lock()
	idle := !t.busy
	if !idle || !quick {
		t.queue, t.busy = append(t.queue, step), true
	}
	t.mu.Unlock()
	switch {
	case idle && quick:
		step()
	case idle:
		start(func() {
			for step := t.next(); step != nil; step = t.next() {
				step()
			}
		})
	}
}

func (t *tabInput) next() (step func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.busy = len(t.queue) > 0; t.busy {
		step, t.queue = t.queue[0], t.queue[1:]
	}
	return step
}
