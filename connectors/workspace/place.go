package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"belay/internal/workdir"
)

// place is a name that has been resolved: it is allowed, and holds no link. A command may put a link
// in its way afterwards, so it is opened one folder at a time, and any link that is met is an error.
type place struct {
	dir *workdir.Dir
	rel string
}

// locate resolves a name in the workspace. The caller closes the place.
func (w *workspace) locate(name string) (place, error) {
	dir, err := w.Workspace()
	if err != nil {
		return place{}, err
	}
	return placeIn(dir, name)
}

func placeIn(dir *workdir.Dir, name string) (place, error) {
	rel, err := dir.Resolve(name)
	if err != nil {
		return place{}, errors.Join(err, dir.Close())
	}
	return place{dir, rel}, nil
}

// locateToRead also reaches the rest of the disk if the settings say so, but for
// belay's home and the folders that show a process's memory and environment.
func (w *workspace) locateToRead(name string) (place, error) {
	p, err := w.locate(name)
	if w.Read != "disk" || !errors.Is(err, workdir.ErrOutside) {
		return p, err
	}
	hidden := slices.DeleteFunc([]string{"/proc", "/sys", "/dev"}, func(folder string) bool {
		_, err := os.Stat(folder)
		return err != nil
	})
	disk, err := workdir.Open("/", append(hidden, string(w.Home))...)
	if err != nil {
		return place{}, err
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(w.Config().Workspace, name)
	}
	return placeIn(disk, name)
}

func (p place) close() { _ = p.dir.Close() }

// name is what the agent calls it.
func (p place) name() string {
	if p.dir.Path() == "/" {
		return p.path()
	}
	return p.rel
}

func (p place) path() string            { return filepath.Join(p.dir.Path(), p.rel) }
func (p place) child(name string) place { return place{p.dir, filepath.Join(p.rel, name)} }

var errMoved = errors.New("it was replaced while it was being opened")

// inParent calls use with the folder that holds the place, and its name there. create makes missing folders.
func (p place) inParent(create bool, use func(parent *os.Root, name string) error) error {
	parent, err := p.dir.Root().OpenRoot(".")
	names := strings.Split(p.rel, string(filepath.Separator))
	for _, name := range names[:len(names)-1] {
		if err != nil {
			break
		}
		if create {
			_ = parent.Mkdir(name, 0o700) // entering it tells whether it is there
		}
		outer := parent
		parent, err = enter(outer, name)
		_ = outer.Close()
	}
	if err == nil {
		defer parent.Close()
		err = use(parent, names[len(names)-1])
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", p.name(), failure.Err)
	}
	return err
}

func enter(parent *os.Root, name string) (*os.Root, error) {
	seen, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !seen.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", name)
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(seen, opened) {
		return nil, errors.Join(errMoved, folder.Close())
	}
	return folder, nil
}

// openFile opens a regular file, and never waits on a named pipe.
func openFile(parent *os.Root, name string) (*os.File, fs.FileInfo, error) {
	seen, err := parent.Lstat(name)
	if err != nil {
		return nil, nil, err
	}
	if !seen.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is a %s, not a file", name, kindOf(seen))
	}
	file, err := parent.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(seen, opened) {
		return nil, nil, errors.Join(errMoved, file.Close())
	}
	return file, seen, nil
}

func kindOf(info fs.FileInfo) string {
	switch {
	case info.IsDir():
		return "folder"
	case info.Mode().IsRegular():
		return "file"
	case info.Mode()&fs.ModeSymlink != 0:
		return "link"
	}
	return "special file"
}

// visitor is shown one entry of a folder. It may return fs.SkipDir or fs.SkipAll.
type visitor func(at place, parent *os.Root, info fs.FileInfo) error

// walk visits the place and all below it, in order of name. It follows no link, and passes over
// belay's home and what cannot be read.
func (p place) walk(ctx context.Context, visit visitor) error {
	err := p.inParent(false, func(parent *os.Root, name string) error {
		info, err := parent.Lstat(name)
		if err != nil {
			return err
		}
		return p.descend(ctx, parent, name, info, visit)
	})
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (p place) descend(ctx context.Context, parent *os.Root, name string, info fs.FileInfo, visit visitor) error {
	if info.IsDir() && p.hidden() {
		return nil
	}
	err := visit(p, parent, info)
	if errors.Is(err, fs.SkipDir) {
		return nil
	}
	if err != nil || !info.IsDir() {
		return err
	}
	folder, err := enter(parent, name)
	if err != nil {
		return ctx.Err()
	}
	defer folder.Close()
	entries, _ := fs.ReadDir(folder.FS(), ".")
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			if err := errors.Join(ctx.Err(), p.child(entry.Name()).descend(ctx, folder, entry.Name(), info, visit)); err != nil {
				return err
			}
		}
		if ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

func (p place) hidden() bool {
	_, err := p.dir.Resolve(p.rel)
	return err != nil
}
