// Command belay is a safety sandbox for AI agents that use a browser and outside accounts.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"belay/audit/recording"
	"belay/daemon"
	"belay/internal/config"
	"belay/internal/local"
	"belay/internal/plain"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := rootCommand().ExecuteContext(ctx)
	os.Exit(report(os.Stderr, err))
}

// exitError gives a command's exit status. Without a cause, it prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// exit ends a command that has already said what it has to say.
func exit(status int) error { return &exitError{status: status} }

// wrongCall marks an error as the caller's, which exits 2.
func wrongCall(err error) error { return &exitError{status: 2, cause: err} }

// report prints an error, and returns the exit status for it.
func report(w io.Writer, err error) int {
	if err == nil {
		return 0
	}
	if message := err.Error(); message != "" {
		lines := strings.Split(strings.TrimSpace(message), "\n")
		for i, line := range lines {
			lines[i] = plain.Visible(line)
		}
		fmt.Fprintln(w, "belay:", strings.Join(lines, "\n"))
	}
	return statusOf(err)
}

func statusOf(err error) int {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit.status
	}
	if start, ok := errors.AsType[*local.StartError](err); ok {
		return max(start.Status, 1)
	}
	refused, isRefusal := errors.AsType[*local.RefusedError](err)
	_, badConfig := errors.AsType[*config.Error](err)
	_, ran := errors.AsType[runError](err)
	if !ran || badConfig || isRefusal && refused.WrongCall || errors.Is(err, daemon.ErrNotSetUp) || errors.Is(err, recording.ErrNotFound) {
		return 2
	}
	return 1
}
