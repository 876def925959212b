package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Attached is a user's own command. It runs in the current folder, with belay's streams and
// environment, and reads the user's files but for those that hold keys.
type Attached struct {
	Argv      []string
	Env       []string // NAME=value, all of it
	Dir       string
	Workspace string   // it can change this, as it can Dir
	Write     []string // and these
	Read      []string // what it can read among what is hidden
	Hide      []string // files and folders with keys, beside the usual ones
	Home      string   // belay's
	UserHome  string   // the user's, if not HOME
	Private   []string // folders in whose place it gets empty ones
	JoinURL   string   // what Surrounding gives inside
	Network   Network

	Streams [3]*os.File
	Tell    func(text string) // gets what the user should know
}

const (
	joinVariable = "BELAY_SANDBOX"
	joinFile     = "/run/belay-sandbox" // for programs that are started with a clean environment
)

// Surrounding returns the JoinURL of the sandbox that this process is in, or "".
func Surrounding() string {
	if url := os.Getenv(joinVariable); url != "" {
		return url
	}
	url, _ := os.ReadFile(joinFile)
	return string(url)
}

// Run runs the command as a shell runs a job, and returns its exit status. The end of ctx sends it SIGTERM.
func (a Attached) Run(ctx context.Context) (status int, err error) {
	files, settings, err := a.layout()
	defer func() {
		for _, text := range settings.close() {
			a.Tell(text)
		}
	}()
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, append([]os.Signal{syscall.SIGTSTP, syscall.SIGCONT}, passedOn...)...)
	defer signal.Stop(signals)

	j := job{}
	if j.terminal, err = openTerminal(a.Streams[:]); err != nil {
		return 0, fmt.Errorf("open the sandbox's terminal: %w", err)
	}
	// A server of this machine has a port inside too, so that a connection to it can be judged.
	a.Network.Ports = slices.Concat(a.Network.Ports, portsInUse())
	l := launch{
		files: files, dir: resolved(a.Dir), network: &a.Network, joinURL: a.JoinURL, orders: orders{Argv: a.Argv},
		env: func(string) []string { return a.environment(files) }, stdin: a.Streams[0], stdout: a.Streams[1], stderr: a.Streams[2],
	}
	if t := j.terminal; t != nil {
		defer t.close()
		l.terminalPath, l.orders.Terminal, l.orders.Foreground = t.inner.Name(), new(slices.Index(a.Streams[:], t.inner)), t.take()
	}
	runtime.LockOSThread() // as in Run
	defer runtime.UnlockOSThread()
	if j.process, err = start(context.WithoutCancel(ctx), l); errors.Is(err, errNoStart) {
		err = cmp.Or(Check(ctx), err)
	}
	if err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() {
		j.tell(signalProgram, syscall.SIGTERM)
		j.tell(signalGroup, syscall.SIGCONT)
	})()
	j.control(signals)
	return j.wait(), nil
}

// environment leaves out the variables that hold keys or lead to the user's sockets.
func (a Attached) environment(files layout) []string {
	env := slices.DeleteFunc(slices.Clone(a.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(secretVariables, name)
	})
	for name, folder := range caches {
		if files.at(resolved(os.Getenv(name))) != writable {
			env = append(env, name+"="+a.Workspace+"/"+cacheFolder+"/"+folder)
		}
	}
	if a.JoinURL != "" {
		env = append(env, joinVariable+"="+a.JoinURL)
	}
	return env
}

// job joins a sandbox to the shell that started belay.
type job struct {
	*process
	terminal   *terminal // nil without one
	suspending bool      // belay was told to stop, and has passed that on
}

// control passes signals in and stops out, until the sandbox ends.
func (j *job) control(signals <-chan os.Signal) {
	stops := make(chan syscall.Signal)
	go func() {
		defer close(stops)
		for stop := make([]byte, 1); ; stops <- syscall.Signal(stop[0]) {
			if _, err := j.supervisor.Read(stop); err != nil {
				return
			}
		}
	}()
	for {
		select {
		case received := <-signals:
			j.pass(received.(syscall.Signal))
		case stop, running := <-stops:
			if !running {
				return
			}
			j.stopped(stop)
		}
	}
}

func (j *job) pass(received syscall.Signal) {
	switch t := j.terminal; {
	case received == syscall.SIGCONT:
		if t != nil {
			t.release() // the shell may have set its own modes
		}
		j.resume()
	case received == syscall.SIGTSTP:
		j.suspending = true
		j.tell(signalGroup, received)
	case received == syscall.SIGWINCH && t != nil:
		t.resize()
	case t != nil && (received == syscall.SIGINT || received == syscall.SIGQUIT): // as its keys would
		j.tell(signalGroup, received)
	default:
		j.tell(signalProgram, received)
	}
}

func (j *job) resume() {
	what := signalGroup
	if t := j.terminal; t != nil {
		if t.resize(); t.take() {
			what = giveTerminal
		}
	}
	j.suspending = false
	j.tell(what, syscall.SIGCONT)
}

// stopped makes belay stop with its program, so that the shell sees a stopped job.
func (j *job) stopped(by syscall.Signal) {
	t := j.terminal
	if t == nil && !j.suspending {
		return
	}
	// Only the user's key may stop the other programs of belay's job, among which a daemon could be.
	target := os.Getpid()
	if t != nil {
		if t.wanted = t.wanted || by == syscall.SIGTTIN || by == syscall.SIGTTOU; t.stopRelaying == nil && !j.suspending && t.take() {
			j.resume()
			return
		}
		t.catchUp()
		if t.release(); t.suspendTyped.Swap(false) {
			target = 0
		}
	}
	if session, _ := unix.Getsid(0); t != nil && session == syscall.Getpgrp() { // no shell is there to continue it
		j.resume()
		return
	}
	_ = syscall.Kill(target, syscall.SIGSTOP)
}
