// Package local connects commands to the daemon of their home, over HTTP on a socket file that only
// the home's user can open. It carries what needs no password, so nothing on it may decide a card.
package local

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"belay/internal/home"
)

const (
	socketName = "daemon.sock"
	lockName   = "daemon.lock"
	// LogName is the file in the home that takes the output of a daemon that a command started.
	LogName = "daemon.log"
	// maxSocketPath is the longest socket address that both Linux and macOS take.
	maxSocketPath = 103
)

// ErrRunning means that the home already has a daemon.
var ErrRunning = errors.New("a daemon is already running for this home")

// Lock claims the home for one daemon, until unlock is called or the process ends.
func Lock(dir home.Dir) (unlock func(), err error) {
	file, err := os.OpenFile(filepath.Join(string(dir), lockName), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = file.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("%w (%s): use it, or stop it with belay stop", ErrRunning, dir)
		}
		return nil, err
	}
	return func() { _ = file.Close() }, nil
}

// Listen opens the home's socket. The caller holds the Lock, so an existing one is a dead daemon's.
func Listen(ctx context.Context, dir home.Dir) (listener net.Listener, err error) {
	err = withSocketPath(dir, func(path string) error {
		if err := os.Remove(path); err != nil && !os.IsNotExist(err) {
			return err
		}
		if listener, err = (&net.ListenConfig{}).Listen(ctx, "unix", path); err != nil {
			return err
		}
		return os.Chmod(path, 0o600)
	})
	return listener, err
}

func dial(ctx context.Context, dir home.Dir) (conn net.Conn, err error) {
	err = withSocketPath(dir, func(path string) error {
		conn, err = (&net.Dialer{}).DialContext(ctx, "unix", path)
		return err
	})
	return conn, err
}

// withSocketPath calls use with the socket's path, through a short-lived link if the home's is too long.
func withSocketPath(dir home.Dir, use func(path string) error) error {
	if path := filepath.Join(string(dir), socketName); len(path) <= maxSocketPath {
		return use(path)
	}
	short, err := os.MkdirTemp("/tmp", "belay")
	if err != nil {
		return err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, "home")
	if err := os.Symlink(string(dir), link); err != nil {
		return err
	}
	return use(filepath.Join(link, socketName))
}
