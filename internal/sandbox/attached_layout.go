package sandbox

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// layout works out what the command sees. The caller closes settings when the sandbox has ended, and also after an error.
func (a Attached) layout() (files layout, settings *settingsGuard, err error) {
	files, homes := layout{"/": readOnly}, userHomes(a.UserHome)
	settings = &settingsGuard{files: files, links: map[string]string{}, depths: map[string]int{}, known: map[identity]bool{}}
	self, err := os.Executable()
	if err != nil {
		return nil, settings, err
	}
	private := a.privateFolders()
	files.set(scratch, private...)
	secrets := append(secretsOf(homes), a.Hide...)
	program, _ := exec.LookPath(a.Argv[0])
	a.showNamed(files, slices.Concat(homes, []string{self, program, "/run/current-system", "/run/media"}, a.Argv[1:], filepath.SplitList(os.Getenv("PATH"))))

	dir, roots := resolved(a.Dir), []string{resolved(a.Workspace)}
	if dir == "/" || slices.Contains(private, dir) {
		a.Tell(fmt.Sprintf("Other programs share %s, so the command cannot leave files there. Start it in a folder of its own.", dir))
	} else {
		roots = append(roots, dir)
	}
	if slices.Contains(private, roots[0]) {
		return nil, settings, fmt.Errorf(`%s is shared with belay's browsers: set "workspace" to a folder of its own`, roots[0])
	}
	files.set(writable, roots...)
	for _, secret := range slices.Concat(existing(secrets...), unguardedSockets()) {
		if secret = resolved(secret); inside(dir, secret) {
			return nil, settings, fmt.Errorf("%s holds keys, and is hidden from a command: start it in another folder", secret)
		} else if files.shows(secret) {
			files[secret] = hidden
		}
	}
	for _, home := range homes {
		settings.keepDotEntries(resolved(home), roots)
	}
	given, err := a.give(files, secrets, homes)
	if err == nil {
		err = files.hideOwn(resolved(a.Home))
	}
	if err != nil {
		return nil, settings, err
	}
	if err := settings.keepUserSettings(homes, self); err != nil {
		return nil, settings, err
	}
	for path := range maps.Clone(files) {
		files.pin(path)
	}
	return files, settings, settings.keepProjects(dir, roots, given, homes)
}

func (a Attached) privateFolders() (folders []string) {
	for _, folder := range slices.Concat(privateFolders, a.Private, []string{os.Getenv("XDG_RUNTIME_DIR")}) {
		if filepath.IsAbs(folder) && isFolder(folder) {
			folders = append(folders, resolved(folder))
		}
	}
	return folders
}

// showNamed lets the command read, of a private folder, the entries that hold what it was told to run or read.
func (a Attached) showNamed(files layout, paths []string) {
	for _, path := range paths {
		if path == "" {
			continue
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(a.Dir, path)
		}
		for _, entry := range existing(path, resolved(path)) {
			for files.at(filepath.Dir(entry)) == scratch && files[filepath.Dir(entry)] != scratch {
				entry = filepath.Dir(entry)
			}
			if files[filepath.Dir(entry)] == scratch && (!inside(entry, "/run") || entry == path) {
				files[entry] = readOnly
			}
		}
	}
}

// give adds Read and Write, and returns the real paths of the latter's folders.
func (a Attached) give(files layout, secrets, homes []string) (folders []string, err error) {
	settingFiles := inHomes(homes, slices.Collect(maps.Keys(userSettingFiles))...)
	for i, path := range slices.Concat(a.Write, a.Read) {
		target, toWrite := resolved(path), i < len(a.Write)
		isSettingFile := slices.Contains(settingFiles, path)
		switch {
		case inside(target, resolved(a.Home)):
			return nil, fmt.Errorf(`%s is belay's own, and cannot be given to a command: take it out of "programs"`, path)
		case files[target] == scratch || target == "/":
			return nil, fmt.Errorf(`%s is shared with belay's browsers: name a folder inside it under "programs"`, path)
		case target != path && (files.at(path) == writable || files.at(target) == hidden && !inside(path, secrets...)):
			continue // an earlier command could have put that link there
		case toWrite && !isSettingFile && !exists(target):
			if err := os.MkdirAll(target, 0o700); err != nil {
				return nil, fmt.Errorf(`make a folder of "programs.write": %w`, err)
			}
		}
		switch {
		case !exists(target):
		case toWrite && isSettingFile:
			files[target] = copied
		case toWrite:
			files[target], folders = writable, append(folders, target)
		case !files.shows(target) && files[target] != copied:
			files[target] = readOnly
		}
	}
	return folders, nil
}

// keepDotEntries keeps a home that is the current folder from giving away the settings of every program.
func (g *settingsGuard) keepDotEntries(home string, roots []string) {
	if g.files.at(home) != writable {
		return
	}
	entries, _ := os.ReadDir(home)
	for _, entry := range entries {
		if path := filepath.Join(home, entry.Name()); strings.HasPrefix(entry.Name(), ".") && !slices.Contains(roots, path) {
			g.keep(path)
		}
	}
}
