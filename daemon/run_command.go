package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
)

// RunScript runs a command in a new run of the home's daemon, and returns its exit status once the
// run's cards are withdrawn. tell gets the lines for the terminal.
func RunScript(ctx context.Context, dir home.Dir, flags RunFlags, signIns []string, command *exec.Cmd, tell func(string)) (int, error) {
	query := flags.query()
	query["sign_in"] = signIns
	stream, err := local.Stream(ctx, dir, "/run?"+query.Encode())
	if err != nil {
		return 0, err
	}
	defer stream.Close()
	news := json.NewDecoder(stream)
	stop := context.AfterFunc(ctx, func() { _ = stream.Close() })
	env, err := relayNews(news, tell)
	if stop(); env == nil {
		return 0, errors.Join(context.Cause(ctx), err)
	}
	isOwnSecret := func(variable string) bool { return strings.HasPrefix(variable, "BELAY_VAULT_KEY=") }
	// Playwright puts socket files in TMPDIR, whose path in the workspace may be too long for one.
	sockets := fmt.Sprint("PWTEST_SOCKETS_DIR=", filepath.Join(os.TempDir(), "playwright-"), os.Getuid())
	command.Env = slices.Concat([]string{sockets}, slices.DeleteFunc(os.Environ(), isOwnSecret), env)

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2)
	defer signal.Stop(signals)
	if err := command.Start(); err != nil {
		return 0, err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_, _ = relayNews(news, tell)
	}()
	status := supervise(command, signals, ended, tell)
	state := "done"
	if status != 0 {
		state = "failed"
	}
	_ = json.NewEncoder(stream).Encode(state)
	<-ended
	return status, nil
}

// relayNews passes lines to the terminal until the daemon gives the command's variables, or has no more to say.
func relayNews(news *json.Decoder, tell func(string)) (env []string, err error) {
	for {
		var line scriptNews
		switch err := news.Decode(&line); {
		case errors.Is(err, io.EOF):
			return nil, errors.New("the run was ended")
		case err != nil:
			return nil, err
		case line.Error != "":
			return nil, errors.New(line.Error)
		case line.Env != nil:
			return line.Env, nil
		case line.Text != "":
			tell(line.Text)
		}
	}
}

// supervise waits for the command, passing signals on, and ends it if its run ends first.
func supervise(command *exec.Cmd, signals <-chan os.Signal, runEnded <-chan struct{}, tell func(string)) (status int) {
	exited := make(chan error, 1)
	go func() { exited <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			hasKey := received == syscall.SIGINT || received == syscall.SIGQUIT
			if !hasKey || !term.IsTerminal(int(os.Stdin.Fd())) { // a terminal sends its keys' signals to both of us
				_ = command.Process.Signal(received)
			}
		case <-runEnded:
			runEnded = nil
			tell("The run was stopped, so its command is being ended.")
			_ = command.Process.Signal(syscall.SIGTERM)
		case <-exited:
			if how, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && how.Signaled() {
				return 128 + int(how.Signal()) // as a shell reports it
			}
			return command.ProcessState.ExitCode()
		}
	}
}
