// Package config reads belay.yaml. It never writes an existing one, and holds no secret.
// It knows the file's shape; the packages that use a part check its meaning.
//
// The structs are the only description of that shape: [Decode] lists the tags that it reads.
package config

import (
	"cmp"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
)

// Config is one version of belay.yaml with its defaults filled in. It is never changed after loading.
type Config struct {
	Listen    string `yaml:"listen" default:"127.0.0.1:7417" doc:"The address of the inbox, the API and MCP over HTTP."`
	Workspace string `yaml:"workspace" default:"~/belay" config:"path" doc:"The folder that uploads come from and downloads go to."`
	Database  string `yaml:"database" doc:"A Postgres URL without a password. Left out, belay uses SQLite in its home."`

	Network     `yaml:",inline"`
	Room        `yaml:",inline"`      // what holds for a run without a room, and for keys that a room leaves out
	Rooms       map[string]Room       `yaml:"rooms" doc:"Named settings for runs. A key left out is taken from the top level."`
	Approvals   Approvals             `yaml:"approvals" doc:"How long cards wait."`
	Policies    map[string]Policy     `yaml:"policies" doc:"Your own policies."`
	Rules       []Rule                `yaml:"rules" doc:"Team rules, in CEL."`
	Browser     Browser               `yaml:"browser" doc:"How the browser appears to sites, and switches for its tools."`
	Connections map[string]Connection `yaml:"connections" doc:"Accounts at outside services."`
	Inbox       Inbox                 `yaml:"inbox" doc:"How people reach the inbox from other devices."`
	Records     Records               `yaml:"records" doc:"What the audit log and the recordings keep."`
	Scheduling  `yaml:",inline"`

	source []byte
	digest string
}

// Room is the setting of a run.
type Room struct {
	Policy      string   `yaml:"policy" default:"standard" doc:"standard, read-only, autonomous or one of your own."`
	Unattended  string   `yaml:"unattended" default:"deny" enum:"deny,park,allow" doc:"What a run does when nobody can answer."`
	Sites       []Site   `yaml:"sites" doc:"The sites that the browser may open."`
	KeepCookies bool     `yaml:"keep_cookies" doc:"Keep cookies and storage between runs, encrypted."`
	Programs    Programs `yaml:"programs" doc:"What a confined program may do by itself."`
	// Uses names the room's connections. The top level, where Config.Connections hides this key, has them all.
	Uses []string `yaml:"connections" doc:"The names of the connections that the room may use."`
	Line int      `yaml:"-"`
}

// TypingFree is the Site.Typing that needs no card.
const TypingFree = "free"

// Site is one entry of "sites", written as a rule alone or as a mapping.
type Site struct {
	Rule    string   `yaml:"site" config:"short,required" doc:"A rule such as example.com, *.example.com or localhost:3000."`
	Assets  []string `yaml:"assets" doc:"Hosts that may serve this site's images, scripts, styles, fonts and downloads."`
	Reads   []string `yaml:"reads" doc:"Requests that only read, such as POST /reports/run."`
	Safe    []string `yaml:"safe" doc:"Names of controls that need no card."`
	Typing  string   `yaml:"typing" enum:"ask,free" doc:"With free, agents may type on this site without a card. What the page then sends still asks."`
	Private bool     `yaml:"private" doc:"The name may resolve to a private address."`

	ClientCertificate string `yaml:"client_certificate" config:"path" doc:"A PEM file with the certificate and key that this site asks for."`

	Line int `yaml:"-"`
}

// Browser is how the browser appears, and what can be switched for its tools.
type Browser struct {
	Off      []string `yaml:"off" doc:"Tools that are refused."`
	Simulate bool     `yaml:"simulate" doc:"Skip each change and report what it would have done."`

	Language  string `yaml:"language" doc:"The language that sites are asked for, such as de-DE. Left out, it is the system's."`
	Timezone  string `yaml:"timezone" doc:"The time zone that pages see, such as Europe/Berlin. Left out, it is the system's."`
	UserAgent string `yaml:"user_agent" doc:"What the browser calls itself to sites."`
	Window    bool   `yaml:"window" doc:"Show the browser in a window. It needs the full Chromium or Chrome."`
}

// Approvals says how long cards wait.
type Approvals struct {
	Wait       time.Duration `yaml:"wait" default:"45s" doc:"How long a call waits for its card."`
	Expire     time.Duration `yaml:"expire" default:"1h" config:"positive" doc:"How long a card stays pending."`
	Keep       time.Duration `yaml:"keep" default:"3d" config:"positive" doc:"How long a skipped connector change stays approvable."`
	OfferAfter int           `yaml:"offer_after" default:"5" doc:"Approvals of one action before belay offers to always allow it. 0 is never."`
}

// RoomNamed returns a room with its inherited keys filled in. The empty name is the top level.
func (c *Config) RoomNamed(name string) (Room, error) {
	if name == "" {
		return c.Room, nil
	}
	room, ok := c.Rooms[name]
	if !ok {
		return Room{}, Errorf(0, "there is no room %q%s", name, Suggest(name, slices.Sorted(maps.Keys(c.Rooms))))
	}
	return room, nil
}

// InboxURL returns the address that links to the inbox start with. It has no final slash.
func (c *Config) InboxURL() string {
	if c.Inbox.URL != "" {
		return strings.TrimRight(c.Inbox.URL, "/")
	}
	host, port, _ := net.SplitHostPort(c.Listen)
	if net.ParseIP(host).IsUnspecified() {
		host = ""
	}
	scheme := "http://"
	if c.Inbox.TLSCert != "" {
		scheme = "https://"
	}
	return scheme + net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
}

// Digest identifies the file's content. Comments, spacing and the order of keys do not change it.
func (c *Config) Digest() string { return c.digest }

// Source returns the text that c was parsed from. The caller must not change it.
func (c *Config) Source() []byte { return c.source }
