// Package service writes the file that has systemd or launchd keep the daemon running.
// It starts nothing, and puts no secret in the file.
package service

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"syscall"
	"unicode"
)

const label = "dev.belay.daemon"

// Spec is the daemon to run.
type Spec struct {
	OS      string // "linux" or "darwin"
	Program string
	Home    string
	// User makes it a system service that runs as that user. If empty, it is the caller's own.
	User string
	// Env holds further variables, as NAME=value.
	Env []string
}

// File is a service's definition.
type File struct {
	Path    string   `json:"path"`
	Content string   `json:"content"`
	Start   []string `json:"start"` // the commands that start it now and at every boot or login
}

// Inherited returns the variables of this process that a daemon needs too. None is a secret.
// PATH, by which it finds MCP servers and commands, suits only a service of the same user.
func Inherited(withPath bool) (env []string) {
	for _, name := range []string{"BELAY_BROWSER", "BELAY_KEYCHAIN", "PATH", "LANG", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"} {
		value := os.Getenv(name)
		hasPassword := strings.EqualFold(name, "HTTPS_PROXY") && strings.Contains(value, "@")
		if value != "" && !hasPassword && (withPath || name != "PATH") {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Define returns the file for a daemon.
func Define(s Spec) (File, error) {
	s.Env = append([]string{"BELAY_HOME=" + s.Home}, s.Env...)
	if strings.ContainsFunc(s.Program+s.User+strings.Join(s.Env, ""), unicode.IsControl) {
		return File{}, errors.New("a path or variable holds a control character, which a service file cannot")
	}
	if s.User != "" {
		if _, err := user.Lookup(s.User); err != nil {
			return File{}, fmt.Errorf("there is no user %q: create it first", s.User)
		}
	}
	if s.OS == "darwin" {
		return launchd(s)
	}
	return systemd(s)
}

// CheckProgram fails if anyone but root could replace a program, and so take over a system service.
func CheckProgram(program string) error {
	path, err := filepath.EvalSymlinks(program)
	for ; err == nil && path != "/"; path = filepath.Dir(path) {
		var stat syscall.Stat_t
		if err = syscall.Stat(path, &stat); err == nil && (stat.Uid != 0 || stat.Mode&syscall.S_IWOTH != 0) {
			return fmt.Errorf("a user other than root can change %s, and so replace the daemon: "+
				"copy belay to a folder of root's, as with sudo install %s /usr/local/bin, and run that copy", path, program)
		}
	}
	return err
}

// Write puts the file in its place.
func (f File) Write() error {
	err := os.MkdirAll(filepath.Dir(f.Path), 0o755) //nolint:gosec // the service manager's folder
	if err == nil {
		err = os.WriteFile(f.Path, []byte(f.Content), 0o644) //nolint:gosec // holds no secret
	}
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%w; a system service needs sudo", err)
	}
	return err
}

func systemd(s Spec) (File, error) {
	quote := func(text string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%").Replace(text) + `"`
	}
	f := File{Path: "/etc/systemd/system/belay.service", Start: []string{"sudo systemctl daemon-reload", "sudo systemctl enable --now belay"}}
	lines, target := []string{"ExecStart=" + quote(s.Program) + " serve"}, "multi-user.target"
	for _, variable := range s.Env {
		lines = append(lines, "Environment="+quote(variable))
	}
	if s.User != "" {
		lines = append(lines, "User="+s.User)
	} else {
		folder, err := os.UserConfigDir()
		if err != nil {
			return File{}, err
		}
		f.Path, target = filepath.Join(folder, "systemd/user/belay.service"), "default.target"
		f.Start = []string{"systemctl --user daemon-reload", "systemctl --user enable --now belay", "loginctl enable-linger"}
	}
	// KillMode lets the daemon end its runs before their browsers are signalled. Exit status 2 is a bad configuration.
	f.Content = fmt.Sprintf(`[Unit]
Description=belay
After=network-online.target

[Service]
%s
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=2
KillMode=mixed
UMask=0077

[Install]
WantedBy=%s
`, strings.Join(lines, "\n"), target)
	return f, nil
}

func launchd(s Spec) (File, error) {
	element := func(name, text string) string {
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // a Builder cannot fail
		return "<" + name + ">" + escaped.String() + "</" + name + ">"
	}
	var variables, account string
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		variables += "\n    " + element("key", name) + element("string", value)
	}
	path := "/Library/LaunchDaemons/" + label + ".plist"
	f := File{Path: path, Start: []string{"sudo launchctl bootstrap system " + path}}
	if s.User != "" {
		account = "\n  <key>UserName</key>" + element("string", s.User)
	} else {
		folder, err := os.UserHomeDir()
		if err != nil {
			return File{}, err
		}
		path = "/Library/LaunchAgents/" + label + ".plist"
		f = File{Path: folder + path, Start: []string{"launchctl bootstrap gui/$(id -u) ~" + path}}
	}
	// With any other ProcessType, macOS throttles the daemon and its browsers.
	f.Content = fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>%s</string>%s
  <key>ProgramArguments</key><array>%s<string>serve</string></array>
  <key>EnvironmentVariables</key>
  <dict>%s
  </dict>
  <key>RunAtLoad</key><true/>
  <key>ProcessType</key><string>Interactive</string>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardErrorPath</key>%s
</dict>
</plist>
`, label, account, element("string", s.Program), variables, element("string", filepath.Join(s.Home, "service.log")))
	return f, nil
}
