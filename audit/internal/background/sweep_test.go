package background

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestNothingIsRemovedWhileTheClockJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var offset, rounds atomic.Int64
		stop := Sweep("test", func() time.Time { return time.Now().Add(time.Duration(offset.Load())) },
			func(context.Context) error { rounds.Add(1); return nil })
		defer stop()
		time.Sleep(time.Second)
		for i, round := range []struct {
			offset time.Duration
			want   int64
		}{{0, 1}, {10000 * time.Hour, 1}, {0, 1}, {0, 2}} {
			offset.Store(int64(round.offset))
			if time.Sleep(sweepEvery); rounds.Load() != round.want {
				t.Errorf("round %d: %d removals", i, rounds.Load())
			}
		}
	})
}
