package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"belay/internal/home"
	"belay/internal/local"
	"belay/internal/sandbox"
)

// Script is what "belay run" is asked to run. It gets belay's own streams.
type Script struct {
	RunFlags
	Argv      []string
	SignIns   []string
	NoSandbox bool
	Tell      func(string) // gets the lines for the terminal
}

// Run runs the command in a new run of the home's daemon, and returns its exit status once the run's cards are withdrawn.
func (s Script) Run(ctx context.Context, dir home.Dir) (status int, err error) {
	query := s.query()
	if query["sign_in"] = s.SignIns; s.NoSandbox {
		query.Set("no_sandbox", "true")
	}
	stream, err := local.Stream(ctx, dir, "/run?"+query.Encode())
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	if stream.Notice != "" {
		s.Tell(stream.Notice)
	}
	news := json.NewDecoder(stream)
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	start, err := relayNews(news, s.Tell)
	if stop(); start == nil {
		return 0, errors.Join(context.Cause(ctx), err)
	}

	// From here on, signals are the command's.
	running, runEnded := context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer runEnded()
		_, _ = relayNews(news, s.Tell)
	}()
	keepQuiet := context.AfterFunc(running, func() { s.Tell("The run was stopped, so its command is being ended.") })
	if s.NoSandbox {
		status, err = s.runUnconfined(running, start)
	} else {
		status, err = s.runConfined(running, dir, start, stream)
	}
	keepQuiet()
	state := "done"
	if status != 0 || err != nil {
		state = "failed"
	}
	_ = json.NewEncoder(stream).Encode(state)
	<-running.Done()
	return status, err
}

// relayNews passes lines to the terminal until the daemon lets the command start, or has no more to say.
func relayNews(news *json.Decoder, tell func(string)) (*scriptStart, error) {
	for {
		var line scriptNews
		switch err := news.Decode(&line); {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the run was ended")
		case err != nil:
			return nil, err
		case line.Error != "":
			return nil, errors.New(line.Error)
		case line.Start != nil:
			return line.Start, nil
		case line.Text != "":
			tell(line.Text)
		}
	}
}

func (start *scriptStart) environment() []string {
	isOwnSecret := func(variable string) bool { return strings.HasPrefix(variable, "BELAY_VAULT_KEY=") }
	// Playwright puts socket files in TMPDIR, whose path in the workspace may be too long for one.
	sockets := fmt.Sprint("PWTEST_SOCKETS_DIR=", filepath.Join(os.TempDir(), "playwright-"), os.Getuid())
	return slices.Concat([]string{sockets}, slices.DeleteFunc(os.Environ(), isOwnSecret), start.Env)
}

// runConfined passes the sandbox's ports to the daemon, which then serves them with nothing in between.
func (s Script) runConfined(ctx context.Context, dir home.Dir, start *scriptStart, daemon *local.Conn) (int, error) {
	here, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	handOver := func(listeners []net.Listener) error { return sandbox.SendListeners(daemon.Socket(), listeners) }
	status, err := sandbox.Attached{
		Argv: s.Argv, Env: start.environment(), Dir: here, Workspace: start.Workspace, Write: start.Write, Read: start.Read, Hide: start.Hide,
		Home: string(dir), Private: []string{start.Temp, os.TempDir()}, JoinURL: start.MCPURL, Network: sandbox.Network{Ports: start.Ports, Serve: handOver},
		Streams: [3]*os.File{os.Stdin, os.Stdout, os.Stderr}, Tell: s.Tell,
	}.Run(ctx)
	if err != nil {
		err = fmt.Errorf("%w\nbelay run --no-sandbox runs the command outside, where it can read belay's keys and go around it", err)
	}
	return status, err
}

// runUnconfined waits for the command, passing signals on. The end of ctx sends it SIGTERM.
func (s Script) runUnconfined(ctx context.Context, start *scriptStart) (int, error) {
	command := exec.CommandContext(ctx, s.Argv[0], s.Argv[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = start.environment(), os.Stdin, os.Stdout, os.Stderr
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return 0, err
	}
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			hasKey := received == syscall.SIGINT || received == syscall.SIGQUIT
			if !hasKey || !term.IsTerminal(int(os.Stdin.Fd())) { // a terminal sends its keys' signals to both of us
				_ = command.Process.Signal(received)
			}
		case <-exited:
			return sandbox.ExitStatus(command.ProcessState.Sys().(syscall.WaitStatus)), nil
		}
	}
}
