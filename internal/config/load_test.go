package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestDefaults(t *testing.T) {
	t.Setenv("HOME", "/home/kim")
	for _, text := range []string{"", "# nothing yet\n", "{}", "approvals:\npolicy:\n", Starter} {
		c := mustParse(t, text)
		want := Approvals{Wait: 45 * time.Second, Expire: time.Hour, Keep: 72 * time.Hour, OfferAfter: 5}
		if c.Approvals != want || c.Workspace != "/home/kim/belay" || c.Policy != "standard" || c.Unattended != "deny" ||
			len(c.Sites) != 0 || c.InboxURL() != "http://127.0.0.1:7417" {
			t.Errorf("%q gave %+v", text, c)
		}
	}
	if c := mustParse(t, "approvals: {wait: 0, offer_after: 0}"); c.Approvals.Wait != 0 || c.Approvals.OfferAfter != 0 {
		t.Errorf("a written 0 became %+v", c.Approvals)
	}
}

func TestRoomsInheritWhatTheyLeaveOut(t *testing.T) {
	c := mustParse(t, `
policy: read-only
keep_cookies: true
sites: top.example
connections: {work: {type: workspace}, docs: {type: workspace}}
rooms:
  same:
  own: {policy: standard, keep_cookies: no, sites: [{site: own.example, safe: Next}], connections: work}
  emptied:
    sites:
    connections: []
`)
	top := []Site{{Rule: "top.example", Line: 4}}
	for name, want := range map[string]Room{
		"same":    {Policy: "read-only", Unattended: "deny", KeepCookies: true, Sites: top, Uses: []string{"docs", "work"}, Line: 7},
		"own":     {Policy: "standard", Unattended: "deny", Sites: []Site{{Rule: "own.example", Safe: []string{"Next"}, Line: 8}}, Uses: []string{"work"}, Line: 8},
		"emptied": {Policy: "read-only", Unattended: "deny", KeepCookies: true, Sites: []Site{}, Line: 9},
	} {
		if got, err := c.RoomNamed(name); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s is %+v, %v; want %+v", name, got, err, want)
		}
	}
	if _, err := c.RoomNamed("onw"); err == nil || !strings.Contains(err.Error(), `did you mean "own"`) {
		t.Errorf("an unknown room gave %v", err)
	}
}

func TestFaultsNameTheLineAndTheFix(t *testing.T) {
	laughs := []byte("a: &a [x,x,x,x,x,x,x,x,x,x]\n")
	for name := 'b'; name < 'k'; name++ {
		laughs = fmt.Appendf(laughs, "%c: &%[1]c [%s]\n", name, strings.Repeat("*"+string(name-1)+",", 10))
	}
	for text, want := range map[string]string{
		"policy: standard\nsties: []":                        `line 2: unknown key "sties"; did you mean "sites"?`,
		"sites:\n- site: a.example\n  asets: [b]":            `line 3: unknown key "asets"; did you mean "assets"?`,
		"rooms:\n  a:\n    listen: x":                        `line 3: unknown key "listen"`,
		"sites: [a]\npolicy: x\nsites: [b]":                  `line 3: the key "sites" is already on line 1`,
		"sites:\n- assets: [b]":                              `line 2: the key "site" is missing`,
		"sites:\n  - a.example\n  - *.example.com":           `line 3: a value that starts with * needs quotes`,
		"jobs:\n  j:\n    schedule: @daily":                  `line 3: a schedule that starts with * or @ needs quotes`,
		"jobs:\n  j:\n    prompt: Note: this":                `line 3: a value with a colon`,
		"jobs:\n  j:\n    steps:\n    - a: {b: ${{ c }}}":    `line 4: inside { }`,
		"jobs:\n  j:\n    steps:\n    - a: {b: #c}\n    - d": `line 4: a value that starts with #`,
		"sites:\n  - [::1]:3000":                             `line 2: an IPv6 address needs quotes`,
		"```yaml\nsites: []\n```":                            "line 1: remove the ```",
		"policy:\u00a0standard\nsites: []":                   `line 1: the line has a no-break space`,
		"sites:\n\t- a.example":                              `line 2: the line is indented with a tab`,
		"sites: [!a.example]":                                `YAML`,
		"sites:\n- !a.example":                               `line 2: a value that starts with ! needs quotes`,
		"\nunattended: prak":                                 `line 2: "unattended" must be one of deny, park, allow; did you mean "park"?`,
		"approvals: {wait: 45}":                              `"wait" must be a length of time with its unit`,
		"approvals: {expire: 0s}":                            `"expire" must be more than 0`,
		"approvals: {offer_after: -1}":                       `must be a whole number`,
		"approvals: 5":                                       `"approvals" must be a mapping`,
		"rooms: [a]":                                         `"rooms" must be a mapping`,
		"keep_cookies: maybe":                                `must be true or false`,
		"\nlisten: 7417":                                     `line 2: "listen" must be a host and a port`,
		"workspace: files":                                   `must be a full path`,
		"rooms:\n  a:\n    connections: [books]":             `line 3: there is no connection "books"`,
		"database: postgres://kim:hunter2@db/belay":          `holds a password`,
		"database: postgres://db/b?password=hunter2":         `holds a password`,
		"database: host=db password=hunter2":                 `must be a URL`,
		"policy: a\n---\npolicy: b":                          `line 2: a second document`,
		"sites: [caf\xe9.example]":                           `save it as UTF-8`,
		"sites: &a [*a]":                                     `nested more than`,
		string(laughs):                                       `once its aliases are expanded`,
		strings.Repeat("#", maxBytes+1):                      `larger than 4 MB`,
	} {
		_, err := Parse([]byte(text))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q gave %v, want %s", text, err, want)
		}
	}
}

func TestEveryWayOfSavingReadsTheSame(t *testing.T) {
	const clean = "policy: autonomous\nsites:\n  - site: a.example\n    safe: [\"Bills 🧾/\"]\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	want := mustParse(t, clean)
	for name, text := range map[string]string{
		"BOM":     "\ufeff" + clean,
		"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":  string(wide),
		"markers": "---\n# mine\n" + clean + "---\n",
		"merge":   "<<: {policy: autonomous, sites: []}\nsites: [{site: a.example, safe: [Bills 🧾/]}]",
		"JSON":    "\ufeff{\r\n\t\"sites\":[{\"safe\":[\"Bills \\ud83e\\uddfe\\/\"],\"site\":\"a.example\"}],\r\n\t\"policy\":\"autonomous\"}",
	} {
		got := mustParse(t, text)
		if got.Digest() != want.Digest() || !slices.Equal(got.Sites[0].Safe, want.Sites[0].Safe) {
			t.Errorf("%s gave %+v", name, got.Room)
		}
	}
	if mustParse(t, strings.Replace(clean, "a.example", "b.example", 1)).Digest() == want.Digest() {
		t.Error("another site has the same digest")
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{"0": 0, "90s": 90 * time.Second, "3d": 72 * time.Hour, "1.5d": 36 * time.Hour, "1d 12h": 36 * time.Hour} {
		if got, err := ParseDuration(text); got != want || err != nil {
			t.Errorf("%q is %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "d", "5", "-1s", "-1d", "1d-1h", "1h1d", "3days", "999999d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q is %v", text, got)
		}
	}
}

func TestTheWorkspaceCannotBeInTheHome(t *testing.T) {
	root := t.TempDir()
	home := filepath.Join(root, "home")
	path := filepath.Join(home, "belay.yaml")
	if _, err := Load(path); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "belay init") {
		t.Errorf("a missing file gave %v", err)
	}
	if err := errors.Join(os.MkdirAll(home+"/inner", 0o700), os.Symlink(home+"/inner", root+"/link")); err != nil {
		t.Fatal(err)
	}
	for workspace, refused := range map[string]bool{home: true, home + "/new/deep": true, root + "/link/new": true, home + "-work": false, root: false} {
		if err := os.WriteFile(path, []byte("workspace: "+workspace), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); (err != nil) != refused {
			t.Errorf("%s gave %v", workspace, err)
		}
	}
}

// BenchmarkParse shows that the time for each site stays the same as the file grows.
func BenchmarkParse(b *testing.B) {
	for _, count := range []int{100, 10_000} {
		data := []byte("sites:\n" + strings.Repeat("  - {site: vendor.example, assets: [cdn.example]}\n", count))
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				if _, err := Parse(data); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/site")
		})
	}
}
