package service

import (
	"encoding/xml"
	"os"
	"slices"
	"strings"
	"testing"
)

const oddHome = `/srv/50% "b" & <c>`

func TestASystemdUnitQuotesItsPaths(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	own, err := Define(Spec{OS: "linux", Program: "/opt/my tools/belay", Home: oddHome})
	if err != nil || own.Write() != nil {
		t.Fatal(err)
	}
	written, _ := os.ReadFile(own.Path)
	for _, want := range []string{`ExecStart="/opt/my tools/belay" serve`, `Environment="BELAY_HOME=/srv/50%% \"b\" & <c>"`, "WantedBy=default.target"} {
		if !strings.Contains(string(written), want+"\n") {
			t.Errorf("no %s in\n%s", want, written)
		}
	}
	system, err := Define(Spec{OS: "linux", Program: "/bin/belay", Home: "/srv", User: "root"})
	if err != nil || system.Path != "/etc/systemd/system/belay.service" || !strings.Contains(system.Content, "\nUser=root\n") {
		t.Errorf("%+v, %v", system, err)
	}
	for _, bad := range []Spec{{Home: "/srv\nUser=root"}, {User: "no-such-user"}} {
		if _, err := Define(bad); err == nil {
			t.Errorf("accepted %+v", bad)
		}
	}
}

func TestALaunchdListReadsBack(t *testing.T) {
	file, err := Define(Spec{OS: "darwin", Program: "/opt/a&b/belay", Home: oddHome})
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(file.Content, "<key>ProcessType</key><string>Interactive</string>") {
		t.Error("macOS would throttle the daemon")
	}
	var list struct {
		Program []string `xml:"dict>array>string"`
		Values  []string `xml:"dict>dict>string"`
	}
	if err := xml.Unmarshal([]byte(file.Content), &list); err != nil ||
		!slices.Equal(list.Program, []string{"/opt/a&b/belay", "serve"}) || !slices.Equal(list.Values, []string{oddHome}) {
		t.Errorf("%+v, %v", list, err)
	}
}

func TestASystemServiceNeedsAProgramThatOnlyRootCanReplace(t *testing.T) {
	open := t.TempDir()
	if err := os.Chmod(open, 0o777); err != nil {
		t.Fatal(err)
	}
	if err := CheckProgram(open); err == nil || !strings.Contains(err.Error(), "sudo install") {
		t.Errorf("in a folder that anyone can write: %v", err)
	}
	if err := CheckProgram("/bin/sh"); err != nil {
		t.Error(err)
	}
}
