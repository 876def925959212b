package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// ErrOverLimit is wrapped by the error for a program that was stopped for its memory or processes.
var ErrOverLimit = errors.New("it was stopped")

const (
	maxProcesses = 1000
	maxFileSize  = 16 << 30
	watchEvery   = 100 * time.Millisecond
)

// limits hold for a program with all that it starts. The kernel's own count one process's memory
// and all of a user's processes, and none of root's, so belay watches these two itself.
type limits struct {
	memory    uint64
	processes int
	fileSize  int64
}

func usualLimits() limits { return limits{machineMemory() / 2, maxProcesses, maxFileSize} }

// watch returns when ctx ends, or with why the program must stop.
func (l limits) watch(ctx context.Context, pid int) error {
	for ticks := time.Tick(watchEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		children, err := processTree(ctx)
		if err != nil {
			return fmt.Errorf("watch the sandbox: %w", err)
		}
		family := []int{pid}
		for i := 0; i < len(family) && len(family) <= l.processes; i++ {
			family = append(family, children[family[i]]...)
		}
		if len(family) > l.processes {
			return fmt.Errorf("%w for running over %d processes at once", ErrOverLimit, l.processes)
		}
		if memoryOf(ctx, family) > l.memory {
			return fmt.Errorf("%w for using over %s of memory", ErrOverLimit, humanize.Bytes(l.memory))
		}
	}
}
