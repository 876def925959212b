package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// errNoStart means that the sandbox ended before its program began. Its own output says why.
var errNoStart = errors.New("the sandbox did not start")

// launch is all that one sandbox is made from.
type launch struct {
	files          layout
	dir            string
	env            func(scratch string) []string
	network        *Network
	stdin          io.Reader
	stdout, stderr io.Writer
	orders         orders
	terminalPath   string
	joinURL        string // see Surrounding
}

// process is a sandbox that has started.
type process struct {
	cmd        *exec.Cmd
	supervisor *net.UnixConn
	listeners  []net.Listener // made outside the sandbox
	cleanUp    []func()
}

// start returns once the sandbox is complete and its ports are served. The end of ctx kills it.
func start(ctx context.Context, l launch) (_ *process, err error) {
	p := &process{}
	defer func() {
		if err != nil {
			p.kill()
			p.wait()
		}
	}()
	inner, err := p.connect()
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	if p.cmd, err = p.command(ctx, &l, inner); err != nil {
		return nil, err
	}
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = l.stdin, l.stdout, l.stderr
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.cmd.Cancel, p.cmd.WaitDelay = func() error { p.kill(); return nil }, time.Second
	if err := p.cmd.Start(); err != nil {
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	_ = inner.Close() // so that a sandbox that fails to start ends the wait
	listeners, err := ReceiveListeners(p.supervisor)
	if err != nil {
		return nil, errNoStart
	}
	if l.network != nil {
		err = l.network.Serve(append(p.listeners, listeners...))
	}
	return p, err
}

// connect makes the line to the supervisor, and returns the supervisor's end.
func (p *process) connect() (*os.File, error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	outer, inner := os.NewFile(uintptr(pair[0]), "outer"), os.NewFile(uintptr(pair[1]), "inner")
	defer outer.Close()
	conn, err := net.FileConn(outer)
	if err != nil {
		return nil, errors.Join(err, inner.Close())
	}
	p.supervisor = conn.(*net.UnixConn)
	p.cleanUp = append(p.cleanUp, func() { _ = conn.Close() })
	return inner, nil
}

// line gives the arguments that make belay's binary the supervisor.
func (o orders) line(binary string) []string {
	encoded, _ := json.Marshal(o) // numbers always marshal
	return slices.Concat([]string{"--", binary, superviseFlag, string(encoded)}, o.Argv)
}

func proxyVariables(port int, direct string) []string {
	proxy := fmt.Sprintf("http://127.0.0.1:%d", port)
	return []string{
		"HTTP_PROXY=" + proxy, "HTTPS_PROXY=" + proxy, "ALL_PROXY=" + proxy, "NO_PROXY=" + direct,
		"http_proxy=" + proxy, "https_proxy=" + proxy, "all_proxy=" + proxy, "no_proxy=" + direct, "NODE_USE_ENV_PROXY=1",
	}
}

func (p *process) tell(what request, signal syscall.Signal) {
	_, _ = p.supervisor.Write([]byte{byte(what), byte(signal)}) // it may have ended
}

func (p *process) kill() {
	if p.cmd != nil && p.cmd.Process != nil {
		p.tell(signalGroup, syscall.SIGKILL)
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	}
}

// wait returns the program's exit status once nothing of the sandbox is left.
func (p *process) wait() (status int) {
	if p.cmd != nil && p.cmd.Process != nil {
		_ = p.cmd.Wait() // the status says it
		status = ExitStatus(p.cmd.ProcessState.Sys().(syscall.WaitStatus))
	}
	for _, undo := range p.cleanUp {
		undo()
	}
	return status
}

// ExitStatus gives a process's end as a shell reports it.
func ExitStatus(end syscall.WaitStatus) int {
	if end.Signaled() {
		return 128 + int(end.Signal())
	}
	return end.ExitStatus()
}
