package chromium

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"golang.org/x/text/language"
)

// Manner is how a browser appears to sites and to the person at its machine. What is empty is the system's.
// No value hides that the browser is automated: navigator.webdriver stays true.
type Manner struct {
	Language  string // such as de-DE
	Timezone  string // such as Europe/Berlin
	UserAgent string
	Window    bool
}

func (m Manner) language() language.Tag {
	if m.Language == "" {
		return systemLanguage()
	}
	return language.Make(m.Language)
}

func (m Manner) flags() []string {
	tag := m.language()
	accepted := tag.String()
	if base, _ := tag.Base(); base.String() != accepted {
		accepted += "," + base.String()
	}
	flags := []string{"--lang=" + tag.String(), "--accept-lang=" + accepted}
	if m.UserAgent != "" {
		flags = append(flags, "--user-agent="+m.UserAgent)
	}
	if !m.Window {
		flags = append(flags, "--headless")
	}
	return flags
}

// environment comes after the inherited variables, and so replaces them.
func (m Manner) environment() []string {
	locale := strings.ReplaceAll(m.language().String(), "-", "_")
	// The full build on Linux ignores --lang, and loses the accents of file names under a LANG that is not installed.
	env := []string{"LANGUAGE=" + locale, "LANG=C.UTF-8"}
	if m.Timezone != "" {
		env = append(env, "TZ="+m.Timezone)
	}
	if m.Window {
		home, _ := os.UserHomeDir()
		env = append(env, "XAUTHORITY="+filepath.Join(home, ".Xauthority"))
		env = append(env, inherited("XAUTHORITY", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "XDG_SESSION_TYPE")...)
	}
	return env
}

func (m Manner) checkDisplay() error {
	if m.Window && runtime.GOOS == "linux" && os.Getenv("DISPLAY") == "" && os.Getenv("WAYLAND_DISPLAY") == "" {
		return errors.New("belay.yaml asks for a browser window, but the daemon has no DISPLAY: start belay from your desktop, or take window out")
	}
	return nil
}

func systemLanguage() language.Tag {
	locale := cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"))
	if locale == "" && runtime.GOOS == "darwin" {
		locale = macLocale()
	}
	if end := strings.IndexAny(locale, ".@"); end >= 0 {
		locale = locale[:end]
	}
	if tag, err := language.Parse(locale); err == nil && !tag.IsRoot() {
		return tag
	}
	return language.AmericanEnglish // for C and POSIX
}

// macLocale is for a daemon under launchd, which gets no LANG.
var macLocale = sync.OnceValue(func() string {
	locale, _ := exec.Command("/usr/bin/defaults", "read", "-g", "AppleLocale").Output()
	return strings.TrimSpace(string(locale))
})
