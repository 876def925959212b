package sandbox

import (
	"bufio"
	"os"
	"strconv"
	"strings"
)

// portsInUse lists the ports at which something on this machine listens.
func portsInUse() (ports []int) {
	const listening = "0A"
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		file, err := os.Open(table)
		if err != nil {
			continue
		}
		rows := bufio.NewScanner(file)
		for rows.Scan(); rows.Scan(); {
			fields := strings.Fields(rows.Text())
			if len(fields) < 4 || fields[3] != listening {
				break // those come first, and the rest can be very many
			}
			_, hex, _ := strings.Cut(fields[1], ":")
			if port, err := strconv.ParseUint(hex, 16, 16); err == nil {
				ports = append(ports, int(port))
			}
		}
		_ = file.Close()
	}
	return ports
}

// unguardedSockets lists the socket files that only hiding keeps a program from.
func unguardedSockets() []string {
	if kernelGuardsSockets() {
		return nil
	}
	return socketFiles()
}

// socketFiles lists those that are being served.
func socketFiles() (paths []string) {
	table, _ := os.ReadFile("/proc/net/unix") // without /proc, no sandbox starts
	for row := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(strings.TrimSuffix(row, "\n"), " /"); named && isSocket("/"+path) {
			paths = append(paths, "/"+path)
		}
	}
	return paths
}
