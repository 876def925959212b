package sandbox

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

const remedy = `Install bubblewrap: sudo apt install bubblewrap, or sudo dnf install bubblewrap.
On Ubuntu 24.04 and later, also let it make user namespaces:
  echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/bwrap
  sudo apparmor_parser --replace /etc/apparmor.d/bwrap
On a system that has switched them off: sudo sysctl user.max_user_namespaces=15000
In Docker, add: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`

const getModes, setModes, setModesAndFlush = unix.TCGETS, unix.TCSETS, unix.TCSETSF

// systemFolders are readable in every sandbox. Most of /etc is not: it can hold keys.
var systemFolders = []string{
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/opt", "/nix/store",
	"/etc/alternatives", "/etc/ld.so.cache", "/etc/passwd", "/etc/group", "/etc/nsswitch.conf", "/etc/hosts", "/etc/localtime",
	"/etc/os-release", "/etc/protocols", "/etc/services", "/etc/mime.types", "/etc/fonts", "/etc/crypto-policies",
	"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs",
}

// privateFolders are each sandbox's own. The machine's hold its sockets, and the profiles of belay's browsers.
var privateFolders = []string{"/tmp", "/run"}

// wrap gives bubblewrap's options. more has those of the files whose content belay passes.
func wrap(files layout, dir string, more ...string) ([]string, error) {
	bwrap, err := find("bwrap", files)
	if err != nil {
		return nil, err
	}
	line := []string{bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--chdir", dir}
	if files["/"] == readOnly {
		line = append(line, "--ro-bind", "/", "/")
	}
	line = append(line, "--proc", "/proc", "--dev", "/dev")
	last := []string{"--remount-ro", "/"}
	for _, path := range files.outerFirst() {
		switch a := files[path]; {
		case path == "/":
		case a == readOnly:
			line = append(line, "--ro-bind", path, path)
		case a == writable:
			line = append(line, "--bind", path, path)
		case a == scratch:
			line = append(line, "--tmpfs", path)
		case a == hidden && isFolder(path):
			line, last = append(line, "--tmpfs", path), append(last, "--remount-ro", path)
		case a == hidden:
			line = append(line, "--ro-bind", os.DevNull, path)
		}
	}
	return slices.Concat(line, more, last), nil
}

func wrapWithout(folder string) ([]string, error) {
	bwrap, err := find("bwrap", nil)
	return []string{bwrap, "--unshare-user", "--cap-drop", "ALL", "--dev-bind", "/", "/", "--tmpfs", folder, "--remount-ro", folder}, err
}

// command prepares bubblewrap. The sandbox has a network of its own, with nothing on it but the supervisor's ports.
func (p *process) command(ctx context.Context, l *launch, outside *os.File) (*exec.Cmd, error) {
	var line []string
	passed := []*os.File{outside}
	pass := func(file *os.File) (descriptor string) {
		passed, p.cleanUp = append(passed, file), append(p.cleanUp, func() { _ = file.Close() })
		return strconv.Itoa(outsideFD + len(passed) - 1)
	}
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil, err
	}
	binary := "/proc/self/fd/" + pass(self)
	texts := map[string]string{}
	if l.joinURL != "" {
		texts[joinFile] = l.joinURL
	}
	for path, a := range l.files {
		switch a {
		case noServers:
			texts[path] = `{"mcpServers": {}}`
		case copied:
			original, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			line = append(line, "--bind-data", pass(original), path)
		}
	}
	for path, text := range texts {
		content, writer, err := os.Pipe()
		if err != nil {
			return nil, err
		}
		line = append(line, "--ro-bind-data", pass(content), path)
		_, _ = io.WriteString(writer, text) // a pipe has room for it
		_ = writer.Close()
	}
	if line, err = wrap(l.files, l.dir, line...); err != nil {
		return nil, err
	}
	env := l.env("/tmp")
	if l.network != nil {
		l.orders.Ports = withProxyPort(l.network.Ports)
		env = append(env, proxyVariables(l.orders.Ports[0], "localhost,127.0.0.1,::1")...)
	}
	line = slices.Concat(line, []string{"--as-pid-1"}, l.orders.line(binary))
	cmd := exec.CommandContext(ctx, line[0], line[1:]...)
	cmd.Env, cmd.ExtraFiles = env, passed
	return cmd, nil
}

// withProxyPort returns a free port for the proxy, and then the first of the ports that a sandbox can open.
func withProxyPort(wanted []int) []int {
	const usualProxyPort, firstUnprivileged = 3128, 1024
	ports := []int{usualProxyPort}
	for slices.Contains(wanted, ports[0]) {
		ports[0]++
	}
	for _, port := range wanted {
		if port >= firstUnprivileged && len(ports) < maxListeners && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}
