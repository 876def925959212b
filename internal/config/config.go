// Package config reads belay.yaml. It never writes an existing one, and holds no secret.
// It knows the file's shape; the packages that use a part check its meaning.
package config

import (
	"fmt"
	"time"
)

// Config is one version of belay.yaml with its defaults filled in. It is never changed after loading.
type Config struct {
	Listen    string `yaml:"listen"`
	Workspace string `yaml:"workspace"` // absolute after loading
	Database  string `yaml:"database"`  // a Postgres URL without a password; empty means SQLite in the home

	Room        `yaml:",inline"`      // what holds for a run without a room, and for keys that a room leaves out
	Rooms       map[string]Room       `yaml:"rooms"`
	Approvals   Approvals             `yaml:"approvals"`
	Policies    map[string]Policy     `yaml:"policies"`
	Rules       []Rule                `yaml:"rules"`
	Browser     Browser               `yaml:"browser"`
	Connections map[string]Connection `yaml:"connections"`
	Inbox       Inbox                 `yaml:"inbox"`
	Records     Records               `yaml:"records"`
	Scheduling  `yaml:",inline"`
}

// Room is the setting of a run.
type Room struct {
	Policy      string   `yaml:"policy"`
	Unattended  string   `yaml:"unattended"`
	Sites       []Site   `yaml:"sites"`
	KeepCookies bool     `yaml:"keep_cookies"`
	Uses        []string `yaml:"-"` // names of its connections: a room's "connections" key, or all of them
	Line        int      `yaml:"-"`
}

// Site is one entry of "sites", written as a rule alone or as a mapping.
type Site struct {
	Rule    string   `yaml:"site"`
	Assets  []string `yaml:"assets"`
	Reads   []string `yaml:"reads"`
	Safe    []string `yaml:"safe"`
	Private bool     `yaml:"private"`
	Line    int      `yaml:"-"`
}

// Browser is what can be switched for the browser's tools.
type Browser struct {
	Off      []string `yaml:"off"`
	Simulate bool     `yaml:"simulate"`
}

// Approvals says how long cards wait.
type Approvals struct {
	Wait       time.Duration `yaml:"wait"`        // how long a call waits for its card
	Expire     time.Duration `yaml:"expire"`      // how long a card stays pending
	Keep       time.Duration `yaml:"keep"`        // how long a skipped connector change stays approvable
	OfferAfter int           `yaml:"offer_after"` // approvals of one action before "always" is offered; 0 is never
}

// Error is a fault in the file. Commands exit 2 on it.
type Error struct {
	Line    int // 0 when no one line is at fault
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return "belay.yaml: " + e.Message
	}
	return fmt.Sprintf("belay.yaml, line %d: %s", e.Line, e.Message)
}

// Errorf returns an *Error for a line. The message names the cause and the fix.
func Errorf(line int, format string, args ...any) error {
	return &Error{Line: line, Message: fmt.Sprintf(format, args...)}
}
