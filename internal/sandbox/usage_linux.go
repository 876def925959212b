package sandbox

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

func machineMemory() uint64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info)                       // it fails only for a bad pointer
	return uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // not on every processor
}

// processTree gives each process's children. An orphan stays below its sandbox, which adopts it.
func processTree(context.Context) (map[int][]int, error) {
	entries, err := os.ReadDir("/proc")
	children := map[int][]int{}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > 1 {
			parent, _ := strconv.Atoi(fields[1])
			children[parent] = append(children[parent], pid)
		}
	}
	return children, err
}

// memoryOf leaves out mapped files, and adds the sandbox's temporary folders, which are kept in memory.
func memoryOf(_ context.Context, family []int) (total uint64) {
	for _, pid := range family {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		for line := range strings.Lines(string(status)) {
			if fields := strings.Fields(line); len(fields) == 3 && (fields[0] == "RssAnon:" || fields[0] == "RssShmem:") {
				kilobytes, _ := strconv.ParseUint(fields[1], 10, 64)
				total += kilobytes << 10
			}
		}
	}
	if len(family) < 3 { // bubblewrap, the supervisor and the program: until then, the folders are the machine's
		return total
	}
	for _, folder := range []string{"/tmp", "/run", "/dev"} {
		inner := fmt.Sprintf("/proc/%d/root%s", family[2], folder)
		var usage syscall.Statfs_t
		theirs, _ := os.Stat(inner)
		if ours, _ := os.Stat(folder); !os.SameFile(theirs, ours) && syscall.Statfs(inner, &usage) == nil {
			total += (usage.Blocks - usage.Bfree) * uint64(usage.Bsize) //nolint:gosec // a size
		}
	}
	return total
}
