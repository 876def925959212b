package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A placeholder is known by its time of change. So one that a killed run left is removed by the next,
// and one that the user has filled is the user's.
var placeholderTime = time.Unix(1_000_000, 0)

// holdPlace makes a placeholder at path if nothing is there, and keeps other runs from removing it,
// which would undo this run's mount. It returns nil where there is nothing to hold.
func holdPlace(path string, content *string) (*os.File, error) {
	for range 100 {
		switch err := makePlaceholder(path, content); {
		case errors.Is(err, syscall.EROFS), errors.Is(err, fs.ErrPermission):
			return nil, nil // nor can the command make it
		case err != nil && !errors.Is(err, fs.ErrExist):
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, nil //nolint:nilerr // a link, or otherwise no placeholder
		}
		if !errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK) && isStillThere(file) {
			return file, nil
		}
		_ = file.Close() // another run is removing it
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errors.New("another program has locked it")
}

func makePlaceholder(path string, content *string) (err error) {
	if content == nil {
		err = os.Mkdir(path, 0o700)
	} else {
		var file *os.File
		if file, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			_, err = file.WriteString(*content)
			err = errors.Join(err, file.Close())
		}
	}
	if err != nil {
		return err
	}
	return os.Chtimes(path, placeholderTime, placeholderTime)
}

func isStillThere(file *os.File) bool {
	held, _ := file.Stat()
	there, _ := os.Lstat(file.Name())
	return os.SameFile(held, there)
}

// releasePlace removes a placeholder that no other run holds.
func releasePlace(file *os.File) {
	defer file.Close()
	if syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil || !isStillThere(file) {
		return
	}
	if info, err := file.Stat(); err == nil && info.ModTime().Equal(placeholderTime) {
		_ = os.Remove(file.Name())
	}
}
