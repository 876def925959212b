package config

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// IsFixed reports whether this user cannot write a file, nor get leave to: it is on a read-only
// mount, or another user's. Whoever could put it there needs no card.
func IsFixed(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 { // those of /proc have no size
		return false
	}
	var disk unix.Statfs_t
	if unix.Statfs(path, &disk) == nil && disk.Flags&1 != 0 { // read-only, on Linux and macOS alike
		return true
	}
	return errors.Is(unix.Access(path, unix.W_OK), os.ErrPermission) && int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid()
}
