package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func machineMemory() uint64 {
	size, _ := unix.SysctlUint64("hw.memsize") // every Mac has it
	return size
}

// processTree takes the members of a group for its leader's children, since launchd adopts orphans.
func processTree(ctx context.Context) (map[int][]int, error) {
	table, err := exec.CommandContext(ctx, "/bin/ps", "-axo", "pid=,ppid=,pgid=").Output()
	children := map[int][]int{}
	for line := range strings.Lines(string(table)) {
		var pid, parent, leader int
		if _, err := fmt.Sscan(line, &pid, &parent, &leader); err != nil {
			continue
		}
		if pid != leader {
			parent = leader
		}
		children[parent] = append(children[parent], pid)
	}
	return children, err
}

func memoryOf(ctx context.Context, family []int) (total uint64) {
	pids := strings.ReplaceAll(strings.Trim(fmt.Sprint(family), "[]"), " ", ",")
	table, _ := exec.CommandContext(ctx, "/bin/ps", "-o", "rss=", "-p", pids).Output() // they may have ended
	for field := range strings.FieldsSeq(string(table)) {
		kilobytes, _ := strconv.ParseUint(field, 10, 64)
		total += kilobytes << 10
	}
	return total
}
