// Package background holds the work that the audit log and the recorder do off their callers' path:
// writing in batches, and removing what is old. It knows nothing of what it writes.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

const (
	gather = 100 * time.Millisecond // how long the first item of a batch waits for others
	retry  = time.Second
)

// Loss counts the items that a queue had no room for.
type Loss struct {
	Items       int
	First, Last time.Time
}

// Write stores a batch, all or nothing.
type Write[T any] func(ctx context.Context, items []T, lost Loss) error

// Queue keeps items in order until they are written. A failed write is tried again.
type Queue[T any] struct {
	name    string
	limit   int
	write   Write[T]
	turn    chan struct{} // held while writing
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu    sync.Mutex
	items []T
	size  int // of the items, with those being written
	lost  Loss
}

// NewQueue starts a queue that holds up to limit bytes. The name is for log messages.
func NewQueue[T any](name string, limit int, write Write[T]) *Queue[T] {
	ctx, stop := context.WithCancel(context.Background())
	q := &Queue[T]{
		name: name, limit: limit, write: write, stop: stop,
		turn: make(chan struct{}, 1), wake: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go q.run(ctx)
	return q
}

// Add never waits. An item that does not fit is counted as lost.
func (q *Queue[T]) Add(item T, size int, now time.Time) {
	q.mu.Lock()
	if q.size+size <= q.limit {
		q.items, q.size = append(q.items, item), q.size+size
	} else {
		q.lost = q.lost.then(Loss{1, now, now})
	}
	q.mu.Unlock()
	q.signal()
}

func (l Loss) then(later Loss) Loss {
	switch {
	case l.Items == 0:
		return later
	case later.Items == 0:
		return l
	}
	return Loss{l.Items + later.Items, l.First, later.Last}
}

func (q *Queue[T]) signal() {
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// Drain hands all that waits, even nothing, to write in place of the queue's own.
// If write fails, the items keep their place.
func (q *Queue[T]) Drain(ctx context.Context, write Write[T]) error {
	select {
	case q.turn <- struct{}{}:
		defer func() { <-q.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	q.mu.Lock()
	items, size, lost := q.items, q.size, q.lost
	q.items, q.lost = nil, Loss{}
	q.mu.Unlock()

	err := write(ctx, items, lost)

	q.mu.Lock()
	defer q.mu.Unlock()
	if err != nil {
		q.items, q.lost = append(items, q.items...), lost.then(q.lost)
		return err
	}
	q.size -= size
	return nil
}

// Flush returns once all that was added before it is stored.
func (q *Queue[T]) Flush(ctx context.Context) error {
	return q.Drain(ctx, func(ctx context.Context, items []T, lost Loss) error {
		if len(items) == 0 && lost.Items == 0 {
			return nil
		}
		// A write that is cut short may have been stored, and would then be stored twice.
		return q.write(context.WithoutCancel(ctx), items, lost)
	})
}

func (q *Queue[T]) run(ctx context.Context) {
	defer close(q.stopped)
	for delay := gather; ; {
		select {
		case <-q.wake:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return
		}
		err := q.Flush(ctx)
		if err == nil || ctx.Err() != nil {
			delay = gather
			continue
		}
		if delay != retry {
			slog.Warn("cannot write the "+q.name+"; trying again", "error", err)
		}
		delay = retry
		q.signal()
	}
}

// Close stops the queue and writes what is left.
func (q *Queue[T]) Close() error {
	q.stop()
	<-q.stopped
	return q.Flush(context.Background())
}
