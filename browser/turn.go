package browser

import (
	"context"
	"errors"
	"sync"
)

// errYield ends a call that was only waiting, so that a person's approval can run.
var errYield = errors.New("an approved action needs the page")

// turn lets one action at a time use a run's browser, so that what was judged is what acts.
type turn struct {
	slot chan struct{}

	mu      sync.Mutex
	presses int                     // approved actions that wait for the slot
	yield   context.CancelCauseFunc // set while the holder is only waiting
}

func newTurn() *turn { return &turn{slot: make(chan struct{}, 1)} }

func (t *turn) take(ctx context.Context) error {
	select {
	case t.slot <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *turn) release() {
	t.mu.Lock()
	t.yield = nil
	t.mu.Unlock()
	<-t.slot
}

// takeForPress takes the turn from a holder that is only waiting: it may be waiting for this very action.
func (t *turn) takeForPress(ctx context.Context) error {
	t.countPress(1)
	defer t.countPress(-1)
	return t.take(ctx)
}

func (t *turn) countPress(change int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.presses += change
	if t.presses > 0 && t.yield != nil {
		t.yield(errYield)
	}
}

// yielding returns a context for the holder that ends with errYield when a press wants the turn.
func (t *turn) yielding(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	t.mu.Lock()
	t.yield = cancel
	t.mu.Unlock()
	t.countPress(0)
	return ctx, func() { cancel(nil) }
}
