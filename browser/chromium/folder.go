package chromium

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const folderPrefix = "belay-browser-"

func newFolder(o Options) (string, error) {
	dir, err := os.MkdirTemp("", folderPrefix)
	if err != nil {
		return "", err
	}
	profile := filepath.Join(dir, "profile", "Default")
	if err := os.MkdirAll(profile, 0o700); err != nil {
		return "", err
	}
	if len(o.Authorities) > 0 {
		err = trustAuthorities(dir, o.Authorities)
	}
	return dir, errors.Join(err,
		os.WriteFile(filepath.Join(profile, "Preferences"), []byte(preferences), 0o600),
		// No flag turns off the full build's disk cache, but a file in its folder's place does.
		os.WriteFile(filepath.Join(profile, "Cache"), nil, 0o600),
	)
}

func lockFolder(dir string) (*os.File, error) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

// sweep removes this user's folders whose janitor died with them, as in a power cut or a killed container.
func sweep() {
	dirs, _ := filepath.Glob(filepath.Join(os.TempDir(), folderPrefix+"*"))
	for _, dir := range dirs {
		info, err := os.Lstat(dir)
		if err != nil || time.Since(info.ModTime()) < launchTimeout || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
			continue // a new one may not be locked yet
		}
		if lock, err := lockFolder(dir); err == nil {
			_, _ = os.RemoveAll(dir), lock.Close() // the next launch tries again
		}
	}
}
