package e2e

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"belay/e2e/rig"
)

const notInForce = "not in force"

func expectSite(t *testing.T, b *rig.Belay, site string, allowed bool, when string) {
	t.Helper()
	if got := b.Run("", "check", site); (got.Status == 0) != allowed || strings.Contains(got.Stderr, notInForce) == allowed {
		t.Errorf("%s, %s gave %+v", when, site, got)
	}
}

func TestOnlyAnOwnerWidensTheSettings(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.Page("/", "Elsewhere")
	b := rig.Init(t, "sites: [a.example]")
	wide := "sites: [a.example, '" + site.URL + "']"
	b.Configure(wide)
	b.Serve()
	b.Decide(b.Card(), "reject")
	b.Kill(syscall.SIGTERM)
	b.Run("", "init")
	b.Run("not the password\n", "init", "--password-stdin")
	b.Serve()
	agent := b.Agent("--unattended", "deny")
	agent.Expect("^Skipped", "browser_navigate", rig.Args{"url": site.URL})
	for _, command := range [][]string{{"run", "true"}, {"mcp"}, {"setup"}, {"vault", "status"}} {
		if got := b.Run("", command...); !strings.Contains(got.Stderr, notInForce) {
			t.Errorf("%v did not say that a change waits: %+v", command, got)
		}
	}
	if got := b.Run("not the password\n", "apply", "--password-stdin"); got.Status != 1 || !strings.Contains(got.Stdout, site.Host) || len(site.Hits()) > 0 {
		t.Errorf("a wrong password gave %+v, and the site had %v", got, site.Hits())
	}
	expectSite(t, b, site.URL, false, "after a rejection, a restart and belay init")

	b.Accept(wide)
	agent.Expect("Elsewhere", "browser_navigate", rig.Args{"url": site.URL})
	if cards := b.Pending(); len(cards) > 0 {
		t.Errorf("the card outlived belay apply: %v", cards)
	}
}

func TestAcceptedSettingsOutliveARestore(t *testing.T) {
	t.Parallel()
	b := rig.Init(t, "sites: [old.example]")
	saved := filepath.Join(t.TempDir(), "saved.zip")
	b.Run("", "backup", "--without-key", saved)
	b.Accept("sites: [new.example]")
	if got := b.Run(rig.Password+"\n", "restore", "--password-stdin", saved); got.Status != 0 {
		t.Fatal(got.Stderr)
	}
	expectSite(t, b, "new.example", true, "after the restore")
	b.Configure("sites: [old.example]")
	expectSite(t, b, "old.example", false, "with the backup's file")
}

func TestAFileOnAReadOnlyMountIsTakenAsItIs(t *testing.T) {
	t.Parallel()
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		t.Skip("only bubblewrap makes the mount here")
	}
	b := rig.Init(t, "")
	b.Configure("sites: [a.example]")
	file, check := filepath.Join(b.Home, "belay.yaml"), b.Command("check", "a.example")
	check.Path, check.Args = bwrap, append([]string{bwrap, "--dev-bind", "/", "/", "--ro-bind", file, file}, check.Args...)
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
	expectSite(t, b, "a.example", false, "where the file can be written")
}
