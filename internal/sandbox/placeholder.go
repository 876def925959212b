package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// A placeholder is known by its time of change. So one that a killed run left is removed by the next,
// and one that the user has filled is the user's.
var placeholderTime = time.Unix(1_000_000, 0)

// placeholders give a mount something to cover, where a path that must not be made is missing.
// Removing one would undo another run's mount, so each run shares a lock on the folders that hold them.
type placeholders struct {
	folders map[string]*os.File
	paths   []string
}

// A filler makes one kind of placeholder.
type filler func(path string) error

// emptyFolder is the kind that git does not see.
func emptyFolder(path string) error { return os.Mkdir(path, 0o700) }

// deadSocket is unseen by git too, and a file can be mounted on it.
func deadSocket(path string) error {
	if err := syscall.Mknod(path, syscall.S_IFSOCK|0o600, 0); err == nil {
		return nil
	}
	return emptyFolder(path) // not every system and disk allows one
}

func fileOf(content string) filler {
	return func(path string) error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = file.WriteString(content)
		return errors.Join(err, file.Close())
	}
}

// hold makes a placeholder at path if nothing is there.
func (p *placeholders) hold(path string, fill filler) error {
	err := p.lock(filepath.Dir(path))
	if err == nil {
		p.paths = append(p.paths, path)
		err = fill(path)
	}
	switch {
	case err == nil:
		return os.Chtimes(path, placeholderTime, placeholderTime)
	case errors.Is(err, fs.ErrExist), errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission): // nor can the command make it
		return nil
	}
	return err
}

func (p *placeholders) lock(folder string) error {
	if p.folders[folder] != nil {
		return nil
	}
	file, err := os.Open(folder)
	if err != nil {
		return err
	}
	if p.folders == nil {
		p.folders = map[string]*os.File{}
	}
	p.folders[folder] = file
	for range 200 {
		if !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			return nil
		}
		time.Sleep(10 * time.Millisecond) // another run is removing its own
	}
	return errors.New("another program has locked its folder")
}

// release removes the placeholders of each folder that no other run holds.
func (p *placeholders) release() {
	for folder, file := range p.folders {
		alone := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
		for _, path := range p.paths {
			if info, err := os.Lstat(path); alone && filepath.Dir(path) == folder && err == nil && info.ModTime().Equal(placeholderTime) {
				_ = os.Remove(path)
			}
		}
		_ = file.Close()
	}
}
