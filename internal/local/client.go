package local

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"belay/internal/home"
)

// URL starts every address on the socket. The inbox answers to its host name.
const URL = "http://localhost"

const (
	startLimit = time.Minute
	// rivalTime is how long another daemon that holds the home gets to answer. It may be on its way out.
	rivalTime = 500 * time.Millisecond
)

// Running reports whether the home's daemon answers.
func Running(ctx context.Context, dir home.Dir) bool {
	conn, err := dial(ctx, dir)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

// Client returns a client for the home's daemon, which it starts if need be.
func Client(ctx context.Context, dir home.Dir) (*http.Client, error) {
	for deadline := time.Now().Add(startLimit); !Running(ctx, dir); {
		if err := start(ctx, dir, deadline); err != nil {
			return nil, err
		}
	}
	return clientOf(dir), nil
}

func clientOf(dir home.Dir) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, dir) },
	}}
}

// Send makes a request of the home's daemon, and ignores the reply. It never starts one.
func Send(ctx context.Context, dir home.Dir, method, path string) error {
	request, err := http.NewRequestWithContext(ctx, method, URL+path, nil)
	if err != nil {
		return err
	}
	response, err := clientOf(dir).Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// StartError is the failure of a daemon that a command started.
type StartError struct {
	Output string
	Status int
}

func (e *StartError) Error() string { return strings.TrimPrefix(e.Output, "belay: ") }

// start runs "belay serve" in a session of its own, so that it outlives the command, and waits until
// a daemon answers or it is time to try again.
func start(ctx context.Context, dir home.Dir, deadline time.Time) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	logPath := filepath.Join(string(dir), LogName)
	log, err := os.OpenFile(logPath, os.O_CREATE|os.O_RDWR|os.O_APPEND, 0o600)
	if os.IsNotExist(err) {
		return &StartError{Output: fmt.Sprintf("%s is not set up: run belay init", dir), Status: 2}
	} else if err != nil {
		return err
	}
	defer log.Close()
	from, err := log.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	daemon := exec.Command(self, "serve", "--unless-running") //nolint:noctx // it must outlive this command
	daemon.Dir, daemon.Stdout, daemon.Stderr = string(dir), log, log
	daemon.Env = append(os.Environ(), "BELAY_HOME="+string(dir))
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := daemon.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() { exited <- daemon.Wait() }()
	var retry <-chan time.Time
	for late := time.After(time.Until(deadline)); !Running(ctx, dir); {
		select {
		case err := <-exited: // without an error, another command's daemon won the race
			if err != nil {
				output, _ := io.ReadAll(io.NewSectionReader(log, from, 4096))
				silent := fmt.Sprintf("the daemon stopped (%v) and could write nothing to %s: check that the disk is not full, with belay doctor", err, logPath)
				return &StartError{Output: cmp.Or(strings.TrimSpace(string(output)), silent), Status: daemon.ProcessState.ExitCode()}
			}
			retry = time.After(rivalTime)
		case <-retry:
			return nil
		case <-late:
			return fmt.Errorf("the daemon did not start in %s: see %s", startLimit, logPath)
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
	return nil
}
