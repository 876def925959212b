package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	remedy      = "sandbox-exec comes with macOS, and cannot run inside another sandbox."
	sandboxExec = "/usr/bin/sandbox-exec"
)

const getModes, setModes, setModesAndFlush = unix.TIOCGETA, unix.TIOCSETA, unix.TIOCSETAF

var (
	systemFolders  = seatbeltFolders
	privateFolders = []string{"/private/tmp", "/private/var/run"}
)

// The profile says all that a program may do, and it shares the machine's ports.
func restrict() error            { return nil }
func portsInUse() []int          { return nil }
func unguardedSockets() []string { return nil }

func wrap(files layout, _ string) ([]string, error) {
	program, err := find(sandboxExec, files)
	return append([]string{program}, seatbelt(files, nil, "")...), err
}

func wrapWithout(folder string) ([]string, error) {
	program, err := find(sandboxExec, nil)
	const profile = `(version 1) (allow default) (deny file-read* file-write* network-outbound (subpath (param "P")))`
	return []string{program, "-D", "P=" + folder, "-p", profile}, err
}

func (p *process) command(ctx context.Context, l *launch, outside *os.File) (*exec.Cmd, error) {
	program, err := find(sandboxExec, l.files)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	temp, err := os.MkdirTemp("", "belay-sandbox-")
	if err != nil {
		return nil, err
	}
	p.cleanUp = append(p.cleanUp, func() { _ = os.RemoveAll(temp) })
	l.files[resolved(self)], l.files[resolved(temp)] = readOnly, writable
	env := l.env(resolved(temp))
	var ports []int
	if l.network != nil {
		proxy, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		p.listeners, p.cleanUp = []net.Listener{proxy}, append(p.cleanUp, func() { _ = proxy.Close() })
		var direct []string
		for _, port := range l.network.Ports {
			direct = append(direct, fmt.Sprintf("127.0.0.1:%d,localhost:%[1]d", port))
		}
		ports = append([]int{proxy.Addr().(*net.TCPAddr).Port}, l.network.Ports...)
		env = append(env, proxyVariables(ports[0], strings.Join(direct, ","))...)
	}
	cmd := exec.CommandContext(ctx, program, slices.Concat(seatbelt(l.files, ports, l.terminalPath), l.orders.line(self))...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = l.dir, env, []*os.File{outside}
	return cmd, nil
}

// seatbeltFolders are readable in every sandbox on macOS.
var seatbeltFolders = []string{
	"/usr", "/bin", "/sbin", "/opt", "/System/Library", "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Developer",
	"/Library/Frameworks", "/Applications/Xcode.app", "/private/etc/ssl", "/private/var/db/timezone", "/private/var/select", "/nix/store",
}
