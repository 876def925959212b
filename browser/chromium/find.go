package chromium

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// candidates come in order of preference: the headless shell starts three times as fast, and a
// distribution's wrapper script adds flags and extensions of its own.
var candidates = []string{
	"/usr/lib/chromium/chromium-headless-shell",
	"/usr/lib64/chromium-browser/headless_shell",
	"chromium-headless-shell",
	"chrome-headless-shell",
	"/usr/lib/chromium/chromium",
	"/opt/google/chrome/chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	"chromium",
	"chromium-browser",
	"google-chrome",
}

// Find returns the browser that BELAY_BROWSER names, else the best one installed.
func Find() (string, error) { return FindFor(Manner{}) }

// FindFor is Find for a browser that may need a window.
func FindFor(m Manner) (string, error) {
	name := os.Getenv("BELAY_BROWSER")
	if name == "" {
		return firstFit(candidates, m)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		return "", fmt.Errorf("BELAY_BROWSER must name a Chromium program: %w", err)
	}
	if err := checkFit(path, m); err != nil {
		return "", fmt.Errorf("BELAY_BROWSER: %w", err)
	}
	return path, nil
}

func firstFit(names []string, m Manner) (string, error) {
	problem := errors.New("no Chromium found: install it (apt-get install chromium-headless-shell on Debian, Google Chrome's .deb on Ubuntu, " +
		"brew install --cask google-chrome on macOS), or set BELAY_BROWSER to its path")
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			if problem = checkFit(path, m); problem == nil {
				return path, nil
			}
		}
	}
	return "", problem
}

func checkFit(path string, m Manner) error {
	switch {
	case isSnap(path):
		return fmt.Errorf("%s is a snap, which cannot see belay's files, so downloads, uploads and belay's settings would not work. "+
			"Install Google Chrome's .deb from https://www.google.com/chrome/, or set BELAY_BROWSER to another Chromium", path)
	case m.Window && strings.Contains(filepath.Base(path), "headless"):
		return fmt.Errorf("%s is the headless shell, and has no window. Use the full Chromium or Google Chrome, or take window out of belay.yaml", path)
	}
	return nil
}

// isSnap knows a snap's own program, a link to its launcher, and Ubuntu's script that starts one.
func isSnap(path string) bool {
	if target, _ := filepath.EvalSymlinks(path); strings.HasPrefix(target, "/snap/") || filepath.Base(target) == "snap" {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 16<<10))
	return bytes.HasPrefix(start, []byte("#!")) && bytes.Contains(start, []byte("/snap/bin/"))
}
