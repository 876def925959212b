package browser

import (
	"context"
	"sync"
)

// queue runs functions one at a time, in order. It lets the DevTools reader hand over events
// without ever waiting, and keeps a page's requests in the order that the page made them.
type queue struct {
	mu    sync.Mutex
	items []func()
	wake  chan struct{}
}

func newQueue() *queue { return &queue{wake: make(chan struct{}, 1)} }

func (q *queue) push(item func()) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// drain returns when everything pushed before it has run.
func (q *queue) drain(ctx context.Context) {
	done := make(chan struct{})
	q.push(func() { close(done) })
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (q *queue) serve(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.wake:
		}
		q.mu.Lock()
		items := q.items
		q.items = nil
		q.mu.Unlock()
		for _, item := range items {
			item()
		}
	}
}
