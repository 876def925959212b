package background

import (
	"context"
	"log/slog"
	"time"
)

const sweepEvery = 10 * time.Minute

// Sweep calls remove every ten minutes until stop is called. It leaves out a round in which the
// clock jumped, so that a date that is briefly wrong does not make every record look old.
func Sweep(name string, now func() time.Time, remove func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			before := now().Round(0) // without its monotonic reading, which hides jumps
			select {
			case <-time.After(sweepEvery):
			case <-ctx.Done():
				return
			}
			if drift := now().Sub(before) - sweepEvery; drift.Abs() > time.Minute {
				continue
			}
			if err := remove(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("cannot remove old parts of the "+name, "error", err)
			}
		}
	}()
	return func() { cancel(); <-stopped }
}
