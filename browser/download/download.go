// Package download follows a browser's downloads and moves finished ones into the workspace, for agents and
// scripts alike. Chromium writes only in its private folder, so no name from a site leads outside.
package download

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"

	"belay/internal/plain"
	"belay/internal/workdir"
)

// Limits on the downloads of one browser.
const (
	MaxFiles         = 1000
	maxBytes         = 10 << 30 // for each
	wholeName        = 200      // bytes of a name that is kept as it is
	longestStem      = 60       // characters before the extension, of any other
	longestExtension = 12
)

// Why a file is not in the workspace.
var (
	ErrNoWorkspace = errors.New("there is no workspace. Set workspace in belay.yaml")
	errBroken      = errors.New("the site did not send all of it. Try again")
	errTooMany     = fmt.Errorf("a run may make at most %d downloads", MaxFiles)
	errTooLarge    = fmt.Errorf("a download may have at most %d GB", maxBytes>>30)
)

// Error says that a download is not in the workspace. The input that asked for it was given.
type Error struct {
	Name  string
	Cause error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the download of %q failed: %v", e.Name, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }

// Event is DevTools' downloadWillBegin or downloadProgress.
type Event struct {
	GUID, FrameID, URL, SuggestedFilename, State string
	TotalBytes, ReceivedBytes                    float64
}

// Ended reports whether the event is a download's last.
func (e *Event) Ended() bool { return e.State == "completed" || e.State == "canceled" }

// Tracker knows a browser's downloads by their ids. Its zero value is ready.
type Tracker struct {
	mu    sync.Mutex
	files map[string]*File
}

// File is one download.
type File struct {
	Name string // the site's suggestion, made plain

	guid   string
	number int
	once   sync.Once
	path   string
	err    error
}

// Follow takes an event, whose file name must be redacted. It calls cancel if the download passes a limit.
func (t *Tracker) Follow(e *Event, cancel func()) *File {
	t.mu.Lock()
	f := t.files[e.GUID]
	if f == nil {
		if t.files == nil {
			t.files = map[string]*File{}
		}
		f = &File{Name: Name(e.SuggestedFilename), guid: e.GUID, number: len(t.files) + 1}
		t.files[e.GUID] = f
	}
	t.mu.Unlock()
	switch {
	case f.number > MaxFiles:
		f.once.Do(func() { f.err = &Error{f.Name, errTooMany}; cancel() })
	case max(e.TotalBytes, e.ReceivedBytes) > maxBytes:
		f.once.Do(func() { f.err = &Error{f.Name, errTooLarge}; cancel() })
	case e.State == "canceled":
		f.once.Do(func() { f.err = &Error{f.Name, errBroken} })
	}
	return f
}

// Keep moves a download that has ended from Chromium's folder to a name in the workspace, and returns its
// name there. Later calls return the same.
func (f *File) Keep(workspace *workdir.Dir, folder, name string) (string, error) {
	f.once.Do(func() {
		source, err := os.OpenInRoot(folder, f.guid)
		if err == nil {
			defer os.Remove(source.Name())
			defer source.Close()
			f.path, err = SaveOnce(workspace, name, source)
		}
		if err != nil {
			f.err = &Error{f.Name, fmt.Errorf("it could not be saved: %w", err)}
		}
	})
	return f.path, f.err
}

// Save writes a new file in the workspace and returns its name there, which is numbered if name is taken.
func Save(workspace *workdir.Dir, name string, content io.Reader) (string, error) {
	if workspace == nil {
		return "", ErrNoWorkspace
	}
	file, name, err := workspace.CreateNew(name)
	if err != nil {
		return "", err
	}
	_, err = io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(err, workspace.Root().Remove(name))
	}
	return name, nil
}

// SaveOnce is Save, unless the same content is there already under that name or a numbered one.
func SaveOnce(workspace *workdir.Dir, name string, content io.ReadSeeker) (string, error) {
	if workspace == nil {
		return "", ErrNoWorkspace
	}
	first, err := workspace.Resolve(name)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	size, err := io.Copy(hash, content)
	if err != nil {
		return "", err
	}
	ext := filepath.Ext(first)
	for n, earlier := 2, first; ; n, earlier = n+1, fmt.Sprintf("%s-%d%s", strings.TrimSuffix(first, ext), n, ext) {
		info, err := workspace.Root().Lstat(earlier)
		if err != nil {
			break
		}
		if info.Size() != size {
			continue
		}
		if _, digest, err := workspace.Hash(earlier); err == nil && digest == hex.EncodeToString(hash.Sum(nil)) {
			return earlier, nil
		}
	}
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return "", err
	}
	return Save(workspace, name, content)
}

// Name makes a site's suggestion a plain, visible file name.
func Name(suggested string) string {
	name := strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || r == '/' || r == '\\' {
			return '_'
		}
		return r
	}, suggested)
	name = strings.TrimLeft(name, ".- ")
	if len(name) <= wholeName {
		return cmp.Or(name, "download")
	}
	ext := filepath.Ext(name)
	if len(ext) > longestExtension {
		ext = ""
	}
	return plain.Cut(strings.TrimSuffix(name, ext), longestStem) + ext
}
