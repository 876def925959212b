package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// access is what a program can do with a path and with what is below it.
type access int

const (
	absent access = iota
	readOnly
	writable
	hidden    // it looks empty, and cannot be changed
	scratch   // an empty folder of the sandbox's own
	copied    // a file whose changes end with the sandbox
	noServers // a read-only list of MCP servers, with none on it
)

// layout is a sandbox's view of the files, by real paths. Of two entries that hold a path, the inner one counts.
type layout map[string]access

func (l layout) set(a access, paths ...string) {
	for _, path := range paths {
		l[path] = a
	}
}

func (l layout) at(path string) access {
	for ; filepath.IsAbs(path); path = filepath.Dir(path) {
		if a, ok := l[path]; ok || path == "/" {
			return a
		}
	}
	return absent
}

func (l layout) shows(path string) bool { return l.at(path) == readOnly || l.at(path) == writable }

// outerFirst lists the entries so that each comes after those that hold it.
func (l layout) outerFirst() []string { return slices.Sorted(maps.Keys(l)) }

// pin gives an entry to each writable folder on the way to path, which keeps it from being renamed.
// If one could be, something else could take path's place.
func (l layout) pin(path string) {
	for parent := filepath.Dir(path); parent != "/" && l.at(parent) == writable; parent = filepath.Dir(parent) {
		l[parent] = writable
	}
}

// hideOwn hides belay's own folders, of which no part may be given to a program.
func (l layout) hideOwn(folders ...string) error {
	for path := range l {
		if l.shows(path) && inside(path, folders...) {
			return fmt.Errorf("%s is belay's own, and cannot be given to a command", path)
		}
	}
	for _, folder := range folders {
		if l.shows(folder) {
			l[folder] = hidden
			l.pin(folder)
		}
	}
	return nil
}

func inside(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
	})
}

func realPaths(folders ...string) (paths []string, err error) {
	for _, folder := range folders {
		path, err := filepath.Abs(folder)
		if err == nil {
			path, err = filepath.EvalSymlinks(path)
		}
		if err != nil {
			return nil, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// resolved follows the links of as much of a full path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isSocket(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Type() == os.ModeSocket
}

func existing(paths ...string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !exists(path) })
}
