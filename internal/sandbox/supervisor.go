package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// The supervisor is belay's own binary, started as a sandbox's first process. It opens the sandbox's
// ports and hands them out, starts the program, and stands to it as a shell does to a job.
const (
	superviseFlag = "--supervise-belay-sandbox"
	outsideFD     = 3 // the line to the belay outside
	binaryFD      = 4
)

// orders say what the supervisor is to do.
type orders struct {
	Argv        []string `json:"-"`
	Ports       []int    // to listen at. The first is the proxy's.
	MaxFileSize int64    // 0 for no limit
	Terminal    *int     // the descriptor that is the sandbox's terminal
	Foreground  bool     // the program has that terminal from the start
}

// request is the first of the two bytes of a message to the supervisor. The second is a signal.
// The supervisor sends one byte back whenever the program stops: the signal that stopped it.
type request byte

const (
	signalProgram request = iota
	signalGroup
	giveTerminal // and signal the group
)

// passedOn are the signals that belay gives to its program in place of acting on them.
var passedOn = []os.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH}

func init() { //nolint:gochecknoinits // every binary that can start a sandbox must be able to supervise one
	if len(os.Args) > 3 && os.Args[1] == superviseFlag {
		o := orders{Argv: os.Args[3:]}
		status, err := 0, json.Unmarshal([]byte(os.Args[2]), &o)
		if err == nil {
			status, err = o.supervise()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, "belay:", err)
			status = 127
		}
		os.Exit(status)
	}
}

func (o orders) supervise() (status int, err error) {
	runtime.LockOSThread() // the restrictions hold for this thread, and so for the program that it starts
	syscall.CloseOnExec(outsideFD)
	syscall.CloseOnExec(binaryFD)
	if err := errors.Join(o.limit(), restrict()); err != nil {
		return 0, err
	}
	if err := o.handOutPorts(); err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, len(passedOn))
	signal.Notify(signals, passedOn...)
	pid, err := o.startProgram()
	if err != nil {
		return 0, err
	}
	defer syscall.Kill(-pid, syscall.SIGKILL) //nolint:errcheck // it may have left nothing behind
	go func() {
		for received := range signals {
			_ = syscall.Kill(pid, received.(syscall.Signal))
		}
	}()
	outside := os.NewFile(outsideFD, "outside")
	go o.obey(outside, pid)
	for {
		var end syscall.WaitStatus
		switch child, err := syscall.Wait4(-1, &end, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR), err == nil && child != pid: // an orphan
		case err != nil:
			return 0, err
		case end.Stopped():
			_, _ = outside.Write([]byte{byte(end.StopSignal())})
		default:
			return ExitStatus(end), nil
		}
	}
}

func (o orders) limit() error {
	var size syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &size); err != nil || o.MaxFileSize == 0 {
		return err
	}
	most := min(size.Cur, uint64(o.MaxFileSize)) //nolint:gosec // a size
	return errors.Join(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: most, Max: most}), syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}))
}

// handOutPorts also tells the outside that the sandbox is complete.
func (o orders) handOutPorts() error {
	var listeners []int
	for _, port := range o.Ports {
		fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
		if err == nil {
			defer syscall.Close(fd)
			err = syscall.Bind(fd, &syscall.SockaddrInet4{Port: port, Addr: [4]byte{127, 0, 0, 1}})
		}
		if err == nil {
			err = syscall.Listen(fd, syscall.SOMAXCONN)
		}
		if err != nil {
			return fmt.Errorf("open port %d in the sandbox: %w", port, err)
		}
		listeners = append(listeners, fd)
	}
	return syscall.Sendmsg(outsideFD, []byte{0}, rights(listeners), nil, 0)
}

func (o orders) startProgram() (pid int, err error) {
	path, err := exec.LookPath(o.Argv[0])
	if err != nil {
		return 0, err
	}
	job := &syscall.SysProcAttr{Setpgid: true}
	if o.Terminal != nil {
		if err := unix.IoctlSetInt(*o.Terminal, unix.TIOCSCTTY, 0); err != nil {
			return 0, fmt.Errorf("take the sandbox's terminal: %w", err)
		}
		job.Foreground, job.Ctty = o.Foreground, *o.Terminal
	}
	if pid, err = syscall.ForkExec(path, o.Argv, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: job}); err != nil {
		return 0, fmt.Errorf("start %s: %w", path, err)
	}
	return pid, nil
}

// obey carries out the outside's requests, and ends the program if the outside goes.
func (o orders) obey(outside io.Reader, pid int) {
	defer syscall.Kill(-pid, syscall.SIGKILL) //nolint:errcheck // it may have ended
	hasTerminal := o.Foreground
	for message := make([]byte, 2); ; {
		if _, err := io.ReadFull(outside, message); err != nil {
			return
		}
		what, target := request(message[0]), -pid
		if what == signalProgram {
			target = pid
		}
		if what == giveTerminal && !hasTerminal {
			hasTerminal = unix.IoctlSetPointerInt(*o.Terminal, unix.TIOCSPGRP, pid) == nil
		}
		_ = syscall.Kill(target, syscall.Signal(message[1]))
	}
}
