// Package workdir confines file names from agents and pages to the workspace.
// It never follows a link out of it, never reaches belay's own home, and never replaces a file.
package workdir

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrOutside marks a name that leads out of the workspace or into a part of it that is off limits.
var ErrOutside = errors.New("outside the workspace")

// maxLinks bounds a chain of links whose end does not exist yet.
const maxLinks = 40

// Dir is an open workspace.
type Dir struct {
	path   string // absolute, with no links
	root   *os.Root
	hidden []fs.FileInfo
}

// Open opens the workspace at path, creating it if need be. No name resolves into a hidden folder.
func Open(path string, hidden ...string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("create the workspace: %w", err)
	}
	abs, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{}
	if d.path, err = filepath.EvalSymlinks(abs); err != nil {
		return nil, fmt.Errorf("open the workspace: %w", err)
	}
	for _, name := range hidden {
		info, err := os.Stat(name)
		if err != nil {
			return nil, fmt.Errorf("open the workspace: %w", err)
		}
		d.hidden = append(d.hidden, info)
	}
	if d.hides(d.path) {
		return nil, fmt.Errorf("the workspace %s is inside belay's own home: set workspace to another folder", path)
	}
	if d.root, err = os.OpenRoot(d.path); err != nil {
		return nil, fmt.Errorf("open the workspace: %w", err)
	}
	return d, nil
}

// Close releases the folder.
func (d *Dir) Close() error { return d.root.Close() }

// Path is the workspace's absolute path.
func (d *Dir) Path() string { return d.path }

// Root opens files by the names that Resolve returns.
func (d *Dir) Root() *os.Root { return d.root }

// Resolve turns a name, relative to the workspace or absolute, into a relative one with no links.
// The file need not exist.
func (d *Dir) Resolve(name string) (string, error) {
	if name == "" || strings.ContainsRune(name, 0) {
		return "", fmt.Errorf("%q is not a file name", name)
	}
	full := filepath.Clean(name)
	if rest, found := strings.CutPrefix(name, "~/"); found { // never a folder called ~
		own, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("resolve %q: %w", name, err)
		}
		full = filepath.Join(own, rest)
	}
	if !filepath.IsAbs(full) {
		full = filepath.Join(d.path, full)
	}
	full, err := withoutLinks(full, maxLinks)
	if err != nil {
		return "", fmt.Errorf("resolve %q: %w", name, err)
	}
	rel, err := filepath.Rel(d.path, full)
	if err != nil || !filepath.IsLocal(rel) {
		return "", fmt.Errorf("%q is %w: use a file under %s", name, ErrOutside, d.path)
	}
	if d.hides(full) {
		return "", fmt.Errorf("%q is one of belay's own files, which count as %w", name, ErrOutside)
	}
	return rel, nil
}

// withoutLinks is filepath.EvalSymlinks for a path whose end may not exist.
func withoutLinks(path string, links int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return resolved, err
	}
	parent, err := withoutLinks(filepath.Dir(path), links)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	target, _ := os.Readlink(path)
	switch {
	case target == "":
		return path, nil
	case links == 0:
		return "", syscall.ELOOP
	case !filepath.IsAbs(target):
		target = filepath.Join(parent, target)
	}
	return withoutLinks(filepath.Clean(target), links-1)
}

// hides compares folders by identity, since a file system may ignore the case of their names.
func (d *Dir) hides(path string) bool {
	for ; len(d.hidden) > 0 && path != filepath.Dir(path); path = filepath.Dir(path) {
		info, err := os.Stat(path)
		for _, hidden := range d.hidden {
			if err == nil && os.SameFile(info, hidden) {
				return true
			}
		}
	}
	return false
}

// CreateNew creates a file and returns its relative name, which is numbered if name is taken.
// It refuses dot files and dot folders, which other programs obey.
func (d *Dir) CreateNew(name string) (*os.File, string, error) {
	rel, err := d.Resolve(name)
	if err != nil {
		return nil, "", err
	}
	if strings.HasPrefix(rel, ".") || strings.Contains(rel, "/.") {
		return nil, "", fmt.Errorf("%q is a dot file or in a dot folder, which count as %w: choose another name", name, ErrOutside)
	}
	if err := d.root.MkdirAll(filepath.Dir(rel), 0o700); err != nil {
		return nil, "", err
	}
	ext := filepath.Ext(rel)
	stem := strings.TrimSuffix(rel, ext)
	for n := 2; ; n++ {
		file, err := d.root.OpenFile(rel, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return file, rel, err
		}
		rel = fmt.Sprintf("%s-%d%s", stem, n, ext)
	}
}

// OpenFile opens a regular file for reading. It does not wait on a named pipe.
func (d *Dir) OpenFile(name string) (*os.File, error) {
	rel, err := d.Resolve(name)
	if err != nil {
		return nil, err
	}
	file, err := d.root.OpenFile(rel, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%q in the workspace %s: %w", rel, d.path, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%q is not a regular file", rel), file.Close())
	}
	return file, nil
}

// Hash returns a file's size and its SHA-256 in hexadecimal.
func (d *Dir) Hash(name string) (size int64, digest string, err error) {
	return d.Copy(io.Discard, name)
}

// Copy writes a file to w, and returns the size and SHA-256 of exactly what it wrote.
func (d *Dir) Copy(w io.Writer, name string) (size int64, digest string, err error) {
	file, err := d.OpenFile(name)
	if err != nil {
		return 0, "", err
	}
	defer file.Close()
	hash := sha256.New()
	size, err = io.Copy(io.MultiWriter(w, hash), file)
	return size, hex.EncodeToString(hash.Sum(nil)), err
}
