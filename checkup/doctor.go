package checkup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/internal/home"
	"belay/internal/plain"
)

// State says how a part of an installation is.
type State string

// The states. Only Broken fails the examination.
const (
	Sound   State = "ok"
	Warning State = "warning"
	Broken  State = "broken"
)

// Diagnosis is what was found of one part.
type Diagnosis struct {
	Part   string `json:"part"`
	State  State  `json:"state"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"` // where Detail does not already say
}

// Diagnose describes a part as sound, or as broken by err.
func Diagnose(part, sound string, err error, fix string) Diagnosis {
	if err != nil {
		return Diagnosis{Part: part, State: Broken, Detail: err.Error(), Fix: fix}
	}
	return Diagnosis{Part: part, State: Sound, Detail: sound}
}

// String gives the diagnosis for a terminal.
func (d Diagnosis) String() string {
	lines := strings.Split(strings.TrimSpace(d.Detail), "\n")
	if d.Fix != "" {
		lines = append(lines, "To fix it: "+d.Fix)
	}
	for i, line := range lines {
		lines[i] = plain.Visible(line)
	}
	return fmt.Sprintf("%-8s %s: %s", d.State, plain.Visible(d.Part), strings.Join(lines, "\n         "))
}

// ExamineBrowser starts the browser that runs would get, and tries an upload and a download.
func ExamineBrowser(ctx context.Context, manner chromium.Manner) Diagnosis {
	path, err := chromium.FindFor(manner)
	if err != nil {
		return Diagnose("browser", "", err, "")
	}
	const fix = "install Chromium again, or set BELAY_BROWSER to one that starts"
	process, err := chromium.Launch(ctx, chromium.Options{Path: path, Manner: manner})
	if err != nil {
		return Diagnose("browser", "", err, fix)
	}
	defer process.Close()
	var version proto.BrowserGetVersionResult
	err = process.Conn().Call(ctx, "", proto.BrowserGetVersion{}, &version)
	if err == nil {
		if err := tryFiles(ctx, process); err != nil {
			return Diagnose("browser", "", fmt.Errorf("%s starts, but %w", path, err),
				"free some space in "+os.TempDir()+", or install a Chromium that is no snap or Flatpak")
		}
	}
	d := Diagnose("browser", version.Product+" at "+path, err, fix)
	if err == nil && os.Geteuid() == 0 {
		d.State, d.Detail, d.Fix = Warning, d.Detail+" runs without its own sandbox, as it must for root", "run belay as an ordinary user"
	}
	return d
}

// ExaminePermissions checks that nobody else can read a home's secrets or change its rules.
func ExaminePermissions(dir home.Dir) Diagnosis {
	entries, err := os.ReadDir(string(dir))
	if err != nil {
		return Diagnose("permissions", "", err, "run belay init, as the user who will run the daemon")
	}
	paths := []string{string(dir)}
	for _, entry := range entries {
		paths = append(paths, filepath.Join(string(dir), entry.Name()))
	}
	var open, foreign []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue // SQLite's side files come and go
		}
		forbidden := fs.FileMode(0o077)
		if path == dir.Config() {
			forbidden = 0o022 // it holds no secret
		}
		if info.Mode().Perm()&forbidden != 0 {
			open = append(open, path)
		}
		if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Geteuid() && (stat.Uid != 0 || path != dir.Config()) {
			foreign = append(foreign, path)
		}
	}
	switch {
	case len(foreign) > 0:
		return Diagnose("permissions", "", fmt.Errorf("another user owns %s", foreign[0]), fmt.Sprintf("run belay as that user, or: chown -R %d %s", os.Geteuid(), plain.Shell(string(dir))))
	case len(open) > 0:
		return Diagnose("permissions", "", errors.New("other users have access to files of the home"), "chmod go-rwx "+plain.Shell(open...))
	}
	return Diagnose("permissions", "only this user can use "+string(dir), nil, "")
}
