package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

const remedy = "install bubblewrap, and let it make user namespaces"

// systemFolders are readable in every sandbox. Most of /etc is not: it can hold keys.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/localtime",
	"/etc/os-release", "/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/fonts", "/etc/crypto-policies",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
}

func wrap(spec Spec) ([]string, error) {
	bwrap, err := find("bwrap")
	if err != nil {
		return nil, err
	}
	line := []string{bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"}
	for _, folder := range systemFolders {
		line = append(line, "--ro-bind-try", folder, folder)
	}
	line = append(line, "--tmpfs", "/tmp")
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(spec.Read, spec.Write, spec.pinned())))) { // outer folders first
		bind := "--ro-bind"
		if inside(folder, spec.Write...) {
			bind = "--bind"
		}
		if inside(folder, spec.Hide...) {
			return nil, fmt.Errorf("%s is belay's own, and cannot be given to a command", folder)
		}
		line = append(line, bind, folder, folder)
	}
	for _, folder := range spec.Hide {
		if inside(folder, slices.Concat(systemFolders, spec.Read, spec.Write)...) {
			line = append(line, "--tmpfs", folder, "--remount-ro", folder)
		}
	}
	line = append(line, "--proc", "/proc", "--dev", "/dev", "--remount-ro", "/", "--chdir", spec.Dir, "--")
	return append(line, spec.Argv...), nil
}

// The sandbox has a network of its own, with nothing on it. To give it ports, belay starts itself
// inside: that copy listens there, hands the listeners out through a socket, and becomes the program.
const (
	enterFlag = "--enter-belay-sandbox"
	handOutFD = 3
	selfFD    = 4
)

func confine(ctx context.Context, spec Spec, g *gateway) (cmd *exec.Cmd, started func() error, cleanUp func(), err error) {
	ports, proxyPort := slices.Compact(slices.Sorted(slices.Values(spec.Ports))), 3128
	for slices.Contains(ports, proxyPort) {
		proxyPort++
	}
	if spec.Network {
		ports = append(ports, proxyPort)
	}
	if len(ports) > 0 {
		spec.Argv = slices.Concat([]string{fmt.Sprint("/proc/self/fd/", selfFD), enterFlag, strings.Trim(fmt.Sprint(ports), "[]")}, spec.Argv)
	}
	line, err := wrap(spec)
	if err != nil {
		return nil, nil, nil, err
	}
	cmd = exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env = spec.environment("/tmp", proxyPort)
	if len(ports) == 0 {
		return cmd, func() error { return nil }, func() {}, nil
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, nil, nil, err
	}
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		_ = self.Close()
		return nil, nil, nil, err
	}
	outer, inner := os.NewFile(uintptr(pair[0]), "outer"), os.NewFile(uintptr(pair[1]), "inner")
	cmd.ExtraFiles = []*os.File{inner, self}
	started = func() error {
		_ = inner.Close() // so that a sandbox that fails to start ends the wait
		return receive(pair[0], len(ports), func(i int, listener net.Listener) {
			if ports[i] == proxyPort {
				g.proxy(listener)
			} else {
				g.forward(listener, ports[i])
			}
		})
	}
	return cmd, started, func() { _, _, _ = self.Close(), inner.Close(), outer.Close() }, nil
}

// receive takes the listeners. If none come, the sandbox has failed, and its own output says why.
func receive(socket, count int, serve func(i int, listener net.Listener)) error {
	control := make([]byte, syscall.CmsgSpace(4*count))
	_, size, _, _, err := syscall.Recvmsg(socket, make([]byte, 1), control, syscall.MSG_CMSG_CLOEXEC)
	if err != nil || size == 0 {
		return err
	}
	messages, err := syscall.ParseSocketControlMessage(control[:size])
	if err != nil {
		return err
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "listener")
		listener, listenErr := net.FileListener(file)
		if _ = file.Close(); listenErr != nil {
			err = listenErr
			continue
		}
		serve(i, listener)
	}
	return err
}

func init() { //nolint:gochecknoinits // every binary that can start a sandbox must be able to enter one
	if len(os.Args) > 3 && os.Args[1] == enterFlag {
		fmt.Fprintln(os.Stderr, enter(strings.Fields(os.Args[2]), os.Args[3:]))
		os.Exit(127)
	}
}

// enter returns only if it fails.
func enter(ports, argv []string) error {
	syscall.CloseOnExec(handOutFD)
	syscall.CloseOnExec(selfFD)
	var fds []int
	for _, text := range ports {
		port, _ := strconv.Atoi(text)
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
		if err == nil {
			err = syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
		}
		if err == nil {
			err = syscall.Listen(fd, syscall.SOMAXCONN)
		}
		if err != nil {
			return fmt.Errorf("open port %d in the sandbox: %w", port, err)
		}
		fds = append(fds, fd)
	}
	if err := syscall.Sendmsg(handOutFD, []byte{0}, syscall.UnixRights(fds...), nil, 0); err != nil {
		return err
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(program, argv, os.Environ()) //nolint:gosec // this is inside the sandbox
}
