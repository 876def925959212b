// Package sandbox runs a program where it can change only the folders that it is given: under
// bubblewrap on Linux and sandbox-exec on macOS. It never runs one without a sandbox, and opens no
// connection for it: the sandbox's ports are handed to the caller.
package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// ErrTooMuchOutput is why a program that passed Spec.MaxOutput was stopped.
var ErrTooMuchOutput = errors.New("it printed too much")

// ErrUnavailable is wrapped by the error of a machine where no sandbox starts. That error says how to fix it.
var ErrUnavailable = errors.New("belay runs commands only in a sandbox")

// Spec says what a program may reach. Beside it, the program can read the system's programs and
// libraries, and write to a temporary folder that is also its HOME. It gets none of belay's environment.
type Spec struct {
	Argv  []string
	Env   []string // NAME=value, beside PATH, HOME, TMPDIR and LANG
	Dir   string   // where it starts
	Write []string // folders that it can change
	Read  []string // folders that it can read
	Hide  []string // folders that it cannot see, even inside the others

	Network *Network // nil for none

	Stdin     io.Reader
	Output    io.Writer // gets both streams
	MaxOutput int64     // 0 for no limit

	limits limits // the usual ones, but in tests
}

// Network is a sandbox's way out: a proxy's port, which HTTP_PROXY and HTTPS_PROXY name, and some ports of 127.0.0.1.
type Network struct {
	// Ports are ports of this machine that the program may reach. On macOS it reaches them directly.
	Ports []int
	// Serve is given the listeners, the proxy's first, and must close them. It must not block.
	Serve func([]net.Listener) error
}

// Run runs the program and returns its exit status. It ends the program, and all that the program
// started, when it passes a limit or ctx ends, and then gives the cause.
func Run(ctx context.Context, spec Spec) (status int, err error) {
	files, err := spec.layout()
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	limits := cmp.Or(spec.limits, usualLimits())
	output := &meter{to: spec.Output, limit: spec.MaxOutput, stop: stop}

	// Linux ties a child's death to the thread that started it, so that thread must outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	p, err := start(ctx, launch{
		files: files, dir: spec.Dir, network: spec.Network, env: func(scratch string) []string { return spec.environment(files, scratch) },
		stdin: spec.Stdin, stdout: output, stderr: output, orders: orders{Argv: spec.Argv, MaxFileSize: limits.fileSize},
	})
	if err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop(nil)
	watching.Go(func() { stop(limits.watch(ctx, p.cmd.Process.Pid)) })
	status = p.wait()
	return status, context.Cause(ctx)
}

// Check tries the sandbox, and says how to fix it if it does not work.
func Check(ctx context.Context) error {
	var output bytes.Buffer
	_, err := Run(ctx, Spec{Argv: []string{"true"}, Dir: "/", Output: &output})
	if errors.Is(err, errNoStart) {
		return unavailable(output.Bytes())
	}
	return err
}

func unavailable(output []byte) error {
	return fmt.Errorf("%w, and none starts here (%s).\n%s", ErrUnavailable, bytes.TrimSpace(output), remedy)
}

// layout also replaces Dir by its real path, which is what a sandbox goes by.
func (s *Spec) layout() (layout, error) {
	if len(s.Argv) == 0 || s.Argv[0] == "" {
		return nil, errors.New("there is no program to run")
	}
	write, writeErr := realPaths(s.Write...)
	// A folder inside a writable one is there already, and a command could have put a link in its place.
	read, readErr := realPaths(slices.DeleteFunc(slices.Clone(s.Read), func(f string) bool { return inside(f, slices.Concat(s.Write, write)...) })...)
	hide, hideErr := realPaths(s.Hide...)
	dir, dirErr := filepath.EvalSymlinks(s.Dir)
	if err := errors.Join(writeErr, readErr, hideErr, dirErr); err != nil {
		return nil, fmt.Errorf("a folder of the sandbox: %w", err)
	}
	s.Dir = dir
	files := layout{}
	files.set(readOnly, existing(systemFolders...)...)
	files.set(scratch, privateFolders...)
	files.set(readOnly, read...)
	files.set(writable, write...)
	return files, files.hideOwn(hide...)
}

// environment keeps, of belay's own, only the parts of PATH that the program can read but not write.
func (s *Spec) environment(files layout, scratch string) []string {
	path := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return files.at(dir) != readOnly })
	path = append(path, "/usr/local/bin", "/usr/bin", "/bin")
	return append([]string{"PATH=" + strings.Join(path, ":"), "HOME=" + scratch, "TMPDIR=" + scratch, "LANG=C.UTF-8"}, s.Env...)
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

// find looks for the program that makes sandboxes. One that a confined program could have put there is no use.
func find(program string, files layout) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%w, and %s is missing.\n%s", ErrUnavailable, program, remedy)
	}
	if files.at(resolved(filepath.Dir(path))) == writable {
		return "", fmt.Errorf("%w, and %s is in a folder that a command can change: take that folder out of PATH", ErrUnavailable, path)
	}
	return path, nil
}

// Wrap returns the command line that runs a program in a sandbox with no network, for another
// program to start. That program must give it a clean environment and a time limit.
func Wrap(spec Spec) ([]string, error) {
	files, err := spec.layout()
	if err != nil {
		return nil, err
	}
	line, err := wrap(files, spec.Dir)
	return slices.Concat(line, []string{"--"}, spec.Argv), err
}

// Without returns the command line that runs a program as usual, but that it cannot see a folder.
func Without(ctx context.Context, folder string, argv []string) ([]string, error) {
	line, err := wrapWithout(resolved(folder))
	if err == nil {
		if output, failure := exec.CommandContext(ctx, line[0], append(line[1:], "--", "true")...).CombinedOutput(); failure != nil {
			err = cmp.Or(ctx.Err(), unavailable(output))
		}
	}
	return slices.Concat(line, []string{"--"}, argv), err
}
