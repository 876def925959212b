package chromium

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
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
func Find() (string, error) {
	if name := os.Getenv("BELAY_BROWSER"); name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("BELAY_BROWSER must name a Chromium program: %w", err)
		}
		return path, nil
	}
	for _, name := range candidates {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no Chromium found: install it (apt-get install chromium-headless-shell, " +
		"or brew install --cask google-chrome), or set BELAY_BROWSER to its path")
}
