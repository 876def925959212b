package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// projectDepth is how many folders down settings are looked for, in the current folder and the workspace.
const projectDepth = 3

// settingsGuard keeps a command from planting what runs later outside its sandbox. A mount keeps a
// path that exists from being changed. So the likeliest of the missing ones get a placeholder, and
// any other that appears is set aside at the end.
type settingsGuard struct {
	files        layout
	placeholders placeholders
	links        map[string]string // no mount holds a link, so each is put back if it has changed
	depths       map[string]int    // the folders to look through
	known        map[identity]bool // what was found there at the start
}

// identity is a file, or with a name a place in a folder. A file is known by either: its folder may be
// renamed, and the user's editor may replace it.
type identity struct {
	device, inode uint64
	name          string
}

func identify(path, name string) (id identity) {
	if info, err := os.Lstat(path); err == nil {
		stat := info.Sys().(*syscall.Stat_t)
		id = identity{uint64(stat.Dev), stat.Ino, name} //nolint:unconvert,gosec // not on every system
	}
	return id
}

func placeOf(path string) identity { return identify(filepath.Dir(path), filepath.Base(path)) }

// keep makes a path read-only, if it exists and the command could change it.
func (g *settingsGuard) keep(path string) {
	if target, err := os.Readlink(path); err == nil && g.files.at(resolved(filepath.Dir(path))) == writable {
		g.links[path] = target
	}
	if path = resolved(path); g.files.at(path) == writable && exists(path) {
		g.files[path] = readOnly
	}
}

// reserve is keep for a path that may be missing.
func (g *settingsGuard) reserve(path string, fill filler) error {
	target := resolved(path)
	for !exists(filepath.Dir(target)) {
		target, fill = filepath.Dir(target), emptyFolder
	}
	if g.files.at(filepath.Dir(target)) == writable {
		if err := g.placeholders.hold(target, fill); err != nil {
			return fmt.Errorf("keep the command from making %s: %w", path, err)
		}
	}
	g.keep(path)
	g.keep(target)
	return nil
}

func (g *settingsGuard) keepUserSettings(homes []string, binary string) (err error) {
	for _, path := range inHomes(homes, userSettingFolders...) {
		err = errors.Join(err, g.reserve(path, emptyFolder))
	}
	for name, content := range userSettingFiles {
		for _, path := range inHomes(homes, name) {
			err = errors.Join(err, g.reserve(path, fileOf(content)))
		}
	}
	for _, path := range append(inHomes(homes, "Library"), binary) { // macOS keeps its settings and services in Library
		g.keep(path)
	}
	return err
}

// keepProjects keeps the settings in the current folder dir, in the other roots, and at the top of the given folders.
func (g *settingsGuard) keepProjects(dir string, roots, given, homes []string) (err error) {
	for _, folder := range given {
		g.depths[folder] = 0
	}
	for _, folder := range roots {
		g.depths[folder] = projectDepth
	}
	for _, home := range homes {
		if _, ok := g.depths[resolved(home)]; ok {
			g.depths[resolved(home)] = 0 // below it, what is new is mostly the user's own
		}
	}
	// Agents report an error if this one is no file.
	servers := filepath.Join(dir, mcpServersFile)
	if err = g.reserve(servers, deadSocket); g.files[servers] == readOnly && isSocket(servers) {
		g.files[servers] = noServers
	}
	for _, name := range commonProjectSettings {
		if path := filepath.Join(dir, name); !slices.Contains(given, path) {
			err = errors.Join(err, g.reserve(path, emptyFolder))
		}
	}
	for _, folder := range roots {
		if repository := filepath.Join(folder, ".git"); isFolder(repository) && g.files.at(resolved(repository)) == writable {
			g.files[resolved(repository)] = writable // which keeps it from being renamed
			g.keep(filepath.Join(repository, "config"))
			// Git takes its settings from the folder that commondir names.
			err = errors.Join(err, g.reserve(filepath.Join(repository, "hooks"), emptyFolder), g.reserve(filepath.Join(repository, "commondir"), fileOf(".\n")))
		}
	}
	for _, path := range g.find() {
		g.known[identify(path, "")], g.known[placeOf(path)] = true, true
		if slices.Contains(given, path) || slices.Contains(roots, path) {
			continue
		}
		g.keep(path)
		for _, named := range namedByGitSettings(path) {
			g.keep(named)
		}
	}
	return err
}

// find lists the settings that there are now.
func (g *settingsGuard) find() (paths []string) {
	var look func(folder string, depth int)
	look = func(folder string, depth int) {
		entries, _ := os.ReadDir(folder)
		if isGitFolder(entries) {
			paths = append(paths, gitSettings(folder)...)
		}
		for _, entry := range entries {
			switch name, path := entry.Name(), filepath.Join(folder, entry.Name()); {
			case slices.Contains(projectSettings, name), name == ".git" && !entry.IsDir():
				paths = append(paths, path)
			case name == ".git":
				paths = append(paths, gitSettings(path)...)
			case entry.IsDir() && depth > 0 && name != "node_modules" && name != cacheFolder && g.files.at(path) == writable:
				look(path, depth-1)
			}
		}
	}
	for folder, depth := range g.depths {
		look(folder, depth)
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// close undoes what the command planted, removes the placeholders, and says what it did.
func (g *settingsGuard) close() (news []string) {
	for path, target := range g.links {
		if now, _ := os.Readlink(path); now != target {
			news = append(news, setAside(path)...)
			_ = os.Symlink(target, path)
		}
	}
	for _, path := range g.find() {
		if g.isPlanted(path) {
			news = append(news, setAside(path)...)
		}
	}
	g.placeholders.release()
	return news
}

// isPlanted reports whether a setting is new, and could run something.
func (g *settingsGuard) isPlanted(path string) bool {
	if isSocket(path) || g.known[identify(path, "")] || g.known[placeOf(path)] {
		return false
	}
	if led, ok := gitSettingsBehind(path); ok {
		return slices.ContainsFunc(led, g.isPlanted)
	}
	return !isHarmless(path)
}

func setAside(path string) []string {
	if folder, err := os.Stat(filepath.Dir(path)); err == nil { // the command may have taken away the leave to rename
		_ = os.Chmod(filepath.Dir(path), folder.Mode()|0o700)
	}
	aside := path + ".set-aside"
	for n := 2; identify(aside, "") != (identity{}); n++ {
		aside = fmt.Sprint(path, ".set-aside-", n)
	}
	switch err := os.Rename(path, aside); {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return []string{fmt.Sprintf("%s appeared during the run and could run something outside the sandbox. Remove it, as belay could not: %v", path, err)}
	}
	return []string{fmt.Sprintf("%s appeared during the run and could run something outside the sandbox, so it is now %s. Read it before you rename it back.",
		path, strings.TrimPrefix(aside, filepath.Dir(path)+"/"))}
}
