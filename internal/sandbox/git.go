package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"belay/internal/lazy"
)

// isGitFolder reports whether git would take a folder that is not called .git for a repository's own.
func isGitFolder(entries []os.DirEntry) bool {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return entry.Name() == name })
	}
	return has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

// gitSettings lists what makes git run programs, in a repository's own folder and those of its submodules and worktrees.
func gitSettings(folder string) (paths []string) {
	for _, name := range []string{"config", "config.worktree", "hooks", "commondir"} {
		if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	var look func(parent string)
	look = func(parent string) {
		entries, _ := os.ReadDir(parent)
		if isGitFolder(entries) {
			paths = append(paths, gitSettings(parent)...)
			return
		}
		for _, entry := range entries {
			if entry.IsDir() {
				look(filepath.Join(parent, entry.Name()))
			}
		}
	}
	for _, name := range []string{"modules", "worktrees"} {
		if info, err := os.Lstat(filepath.Join(folder, name)); err == nil && info.IsDir() {
			look(filepath.Join(folder, name))
		}
	}
	return paths
}

var (
	namesPath = lazy.Regexp(`(?im)^\s*(hookspath|path)\s*=\s*"?([^"\r\n]+)`)
	// plainGitSettings matches what git init, clone, remote and push write, none of which names a program.
	plainGitSettings = sync.OnceValue(func() *regexp.Regexp {
		const (
			section = `\[(core|extensions|user|remote|branch|submodule)( "[^"\\\n]*")?\]`
			key     = `repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|objectformat|refstorage|` +
				`name|email|url|fetch|remote|merge|active|promisor|partialclonefilter|tagopt`
		)
		return regexp.MustCompile(`(?i)\A([ \t]*(` + section + `|(` + key + `) *=[^\\\n]*)?\n)*\z`)
	})
)

// namedByGitSettings lists the folder of hooks and the further settings that a repository's settings name.
func namedByGitSettings(path string) (paths []string) {
	if filepath.Base(path) != "config" {
		return nil
	}
	text, _ := smallText(path)
	for _, match := range namesPath().FindAllStringSubmatch(text, -1) {
		named, base := strings.TrimSpace(match[2]), filepath.Dir(path)
		if strings.EqualFold(match[1], "hookspath") {
			base = filepath.Dir(base)
		}
		if !filepath.IsAbs(named) {
			named = filepath.Join(base, named)
		}
		paths = append(paths, named)
	}
	return paths
}

// isHarmless reports whether a new setting can run nothing: an empty folder, or a part of a fresh clone or worktree.
func isHarmless(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	if info.IsDir() {
		entries, err := os.ReadDir(path)
		return err == nil && !slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !strings.HasSuffix(entry.Name(), ".sample") })
	}
	text, ok := smallText(path)
	switch filepath.Base(path) {
	case "config":
		return ok && plainGitSettings().MatchString(text)
	case "commondir":
		return ok && (text == ".\n" || text == "../..\n" && filepath.Base(filepath.Dir(filepath.Dir(path))) == "worktrees")
	}
	return false
}

// gitSettingsBehind lists the settings that count for a worktree or a submodule, if path is the .git file of one.
func gitSettingsBehind(path string) (paths []string, ok bool) {
	text, _ := smallText(path)
	target, leads := strings.CutPrefix(strings.TrimSuffix(text, "\n"), "gitdir: ")
	if !filepath.IsAbs(target) {
		target = filepath.Dir(path) + "/" + target
	}
	target = resolved(target)
	top, _, below := strings.Cut(target, "/.git/")
	if filepath.Base(path) != ".git" || !leads || !below {
		return nil, false
	}
	return slices.Concat(gitSettings(top+"/.git"), gitSettings(target), gitSettings(filepath.Dir(filepath.Dir(target)))), true
}

// smallText reads a plain file of up to a megabyte.
func smallText(path string) (text string, ok bool) {
	const limit = 1 << 20
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return "", false
	}
	data, err := io.ReadAll(io.LimitReader(file, limit))
	return string(data), err == nil
}
