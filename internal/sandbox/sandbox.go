// Package sandbox runs a program where it can change only the folders that it is given: under
// bubblewrap on Linux and sandbox-exec on macOS. It never runs one without a sandbox, and passes
// on none of belay's environment.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrTooMuchOutput is why a program that passed Spec.MaxOutput was stopped.
var ErrTooMuchOutput = errors.New("it printed too much")

// Spec says what a program may reach. Beside it, the program can read the system's programs and
// libraries, and write to a temporary folder that is also its HOME.
type Spec struct {
	Argv  []string
	Env   []string // NAME=value, beside PATH, HOME, TMPDIR and LANG
	Dir   string   // where it starts
	Write []string // folders that it can change
	Read  []string // folders that it can read
	Hide  []string // folders that it cannot see, even inside the others

	// Network lets it reach other machines, through the proxy that HTTP_PROXY and HTTPS_PROXY name.
	// Of this machine it reaches only Ports, at 127.0.0.1, whether Network is on or off.
	Network bool
	Ports   []int

	Stdin     io.Reader
	Output    io.Writer // gets both streams
	MaxOutput int64     // 0 for no limit

	limits limits // the usual ones, but in tests
}

// Run runs the program and returns its exit status. It ends the program, and all that the program
// started, when it passes a limit or ctx ends, and then gives the cause.
func Run(ctx context.Context, spec Spec) (status int, err error) {
	if err := spec.resolve(); err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	gateway := newGateway(ctx, spec.Ports)
	defer gateway.close()
	cmd, started, cleanUp, err := confine(ctx, spec, gateway)
	if err != nil {
		return 0, err
	}
	defer cleanUp()
	limits := cmp.Or(spec.limits, usualLimits())
	cmd.Args = limits.around(cmd.Args)
	cmd.Path = cmd.Args[0]
	output := &meter{to: spec.Output, limit: spec.MaxOutput, stop: stop}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = spec.Stdin, output, output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second

	// Linux ties a child's death to the thread that started it, so that thread must outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("start the sandbox: %w", err)
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() { stop(limits.watch(ctx, cmd.Process.Pid)) })
	if err := started(); err != nil {
		stop(err)
	}
	err = cmd.Wait()
	_ = cmd.Cancel() // whatever it left behind
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	if cmd.ProcessState == nil {
		return 0, err
	}
	if wait, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// Check tries the sandbox, and says how to fix it if it does not work.
func Check(ctx context.Context) error {
	var output bytes.Buffer
	status, err := Run(ctx, Spec{Argv: []string{"true"}, Dir: "/", Output: &output})
	if err == nil && status != 0 {
		err = fmt.Errorf("the sandbox does not start (%s): %s", strings.TrimSpace(output.String()), remedy)
	}
	return err
}

// resolve replaces each folder by its real path, which is what a sandbox goes by.
func (s *Spec) resolve() error {
	if len(s.Argv) == 0 || s.Argv[0] == "" {
		return errors.New("there is no program to run")
	}
	given := s.Write
	var errs [4]error
	s.Write, errs[0] = realPaths(s.Write...)
	// A folder inside a writable one is there already, and a command could have put a link in its place.
	s.Read, errs[1] = realPaths(slices.DeleteFunc(slices.Clone(s.Read), func(f string) bool { return inside(f, slices.Concat(given, s.Write)...) })...)
	s.Hide, errs[2] = realPaths(s.Hide...)
	s.Dir, errs[3] = filepath.EvalSymlinks(s.Dir)
	if err := errors.Join(errs[:]...); err != nil {
		return fmt.Errorf("a folder of the sandbox: %w", err)
	}
	return nil
}

func realPaths(folders ...string) (paths []string, err error) {
	for _, folder := range folders {
		path, err := filepath.Abs(folder)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

func inside(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
	})
}

// pinned returns the writable folders on the way to a hidden one. If one could be renamed,
// the next sandbox would hide the wrong path.
func (s *Spec) pinned() (folders []string) {
	for _, hidden := range s.Hide {
		for parent := filepath.Dir(hidden); parent != "/" && inside(parent, s.Write...); parent = filepath.Dir(parent) {
			folders = append(folders, parent)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(folders)))
}

// environment keeps, of belay's own, only the parts of PATH that the program can read but not write.
func (s *Spec) environment(scratch string, proxyPort int) []string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !inside(dir, slices.Concat(systemFolders, s.Read)...) || inside(dir, s.Write...)
	})
	path = append(path, "/usr/local/bin", "/usr/bin", "/bin")
	env := []string{"PATH=" + strings.Join(path, ":"), "HOME=" + scratch, "TMPDIR=" + scratch, "LANG=C.UTF-8"}
	if s.Network {
		proxy, own := fmt.Sprintf("http://127.0.0.1:%d", proxyPort), "localhost,127.0.0.1,::1"
		env = append(env, "HTTP_PROXY="+proxy, "HTTPS_PROXY="+proxy, "NO_PROXY="+own,
			"http_proxy="+proxy, "https_proxy="+proxy, "no_proxy="+own, "NODE_USE_ENV_PROXY=1")
	}
	return append(env, s.Env...)
}

// meter passes output on up to a limit, and then stops the program.
type meter struct {
	to             io.Writer
	limit, written int64
	stop           context.CancelCauseFunc
}

func (m *meter) Write(data []byte) (int, error) {
	fits := data
	if room := m.limit - m.written; m.limit > 0 && int64(len(data)) > room {
		fits = data[:room]
		m.stop(ErrTooMuchOutput)
	}
	m.written += int64(len(fits))
	if m.to == nil {
		return len(data), nil
	}
	_, err := m.to.Write(fits)
	return len(data), err
}

func find(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("belay runs commands only in a sandbox, and %s is missing: %s", program, remedy)
	}
	return path, nil
}

// Wrap returns the command line that runs a program in a sandbox with no network, for another
// program to start. That program must give it a clean environment and a time limit.
func Wrap(spec Spec) ([]string, error) {
	if err := spec.resolve(); err != nil {
		return nil, err
	}
	return wrap(spec)
}
