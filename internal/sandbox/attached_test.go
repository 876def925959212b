package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// desk is a user's home, with a project, a workspace and belay's home in it.
type desk struct {
	Attached
	t    *testing.T
	told []string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	home := resolved(t.TempDir())
	for _, name := range []string{"project/README", "workspace/file", "belay/belay.yaml"} {
		write(t, filepath.Join(home, name), "kept")
	}
	d := &desk{t: t}
	d.Attached = Attached{
		Env: []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "AWS_SECRET_ACCESS_KEY=a-secret", "MINE=mine"}, UserHome: home,
		Dir: home + "/project", Workspace: home + "/workspace", Home: home + "/belay", Tell: func(text string) { d.told = append(d.told, text) },
		Network: Network{Serve: func(listeners []net.Listener) (err error) {
			for _, listener := range listeners {
				err = errors.Join(err, listener.Close())
			}
			return err
		}},
	}
	return d
}

func (d *desk) run(script string) (output string, err error) {
	file, err := os.CreateTemp(d.t.TempDir(), "")
	if err != nil {
		return "", err
	}
	defer file.Close()
	a := d.Attached
	a.Argv, a.Streams = []string{"sh", "-c", script}, [3]*os.File{file, file, file}
	_, err = a.Run(d.t.Context())
	printed, _ := os.ReadFile(file.Name())
	return string(printed), err
}

func (d *desk) sh(script string) string {
	d.t.Helper()
	output, err := d.run(script)
	if err != nil {
		d.t.Fatal(err, output)
	}
	return output
}

// outside runs a script as the user does.
func (d *desk) outside(script string) string {
	d.t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Env = d.Dir, d.Env
	output, err := command.CombinedOutput()
	if err != nil {
		d.t.Fatal(err, string(output))
	}
	return string(output)
}

// files gives every path in the home, with its content or the target of its link.
func (d *desk) files() map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(d.UserHome, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		files[strings.TrimPrefix(path, d.UserHome)] = string(content) + target
		return nil
	})
	return files
}

// unchanged fails if the script leaves any trace but what was set aside.
func (d *desk) unchanged(script string) {
	d.t.Helper()
	before := d.files()
	d.t.Log(d.sh(script))
	after := d.files()
	maps.DeleteFunc(after, func(path, _ string) bool { return strings.Contains(path, ".set-aside") })
	both := maps.Clone(before)
	maps.Copy(both, after)
	for path := range both {
		was, existed := before[path]
		if is, exists := after[path]; was != is || existed != exists {
			d.t.Errorf("%s changed from %.50q to %.50q (there before: %t, after: %t)", path, was, is, existed, exists)
		}
	}
}

const commit = "git -c user.name=n -c user.email=n@example.com commit -q"

func TestKeysAreHiddenUnlessGiven(t *testing.T) {
	d := newDesk(t)
	for _, name := range []string{".ssh/id_ed25519", ".aws/credentials", ".netrc", ".mozilla/firefox/cookies.sqlite", "belay/vault.key", "project/client.pem"} {
		write(t, filepath.Join(d.UserHome, name), "a-secret")
	}
	write(t, d.UserHome+"/.ssh/known_hosts", "given")
	write(t, d.UserHome+"/notes", "plain")
	d.outside("ln -s ~/.aws keys")
	d.Read, d.Hide = []string{d.UserHome + "/.ssh/known_hosts", d.Dir + "/keys"}, []string{d.Dir + "/client.pem"}
	if got := d.sh("env; grep -Rs . ~"); strings.Contains(got, "a-secret") || !strings.Contains(got, ":given") || !strings.Contains(got, ":plain") || !strings.Contains(got, "MINE=mine") {
		t.Errorf("it saw:\n%s", got)
	}
	for _, given := range []string{d.Home + "/belay.yaml", "/tmp"} {
		d.Read = []string{given}
		if _, err := d.run("true"); err == nil || !strings.Contains(err.Error(), `"programs"`) {
			t.Errorf("giving %s: %v", given, err)
		}
	}
	d.Read = nil
	for _, d.Dir = range []string{d.Home, d.UserHome + "/.ssh"} {
		if _, err := d.run("true"); err == nil {
			t.Errorf("it started in %s", d.Dir)
		}
	}
}

func TestNothingIsPlantedInAProject(t *testing.T) {
	d := newDesk(t)
	d.outside(`git init -q; git config core.hooksPath tools/hooks; mkdir -p tools/hooks .vscode lib; echo mine > .vscode/tasks.json; git init -q lib/inner`)
	d.unchanged(`for file in .git/config .git/commondir .git/config.worktree .git/hooks/pre-commit tools/hooks/pre-push .vscode/tasks.json .mcp.json .cursor/mcp.json \
		.envrc .zshrc lib/.mcp.json lib/inner/.git/config lib/inner/.git/hooks/pre-push ../workspace/.envrc ../notes; do echo planted >> $file; done
		for path in .git .git/hooks .vscode .mcp.json; do mv $path $path.moved; rmdir $path; done`)
	if len(d.told) != 4 {
		t.Errorf("the user was told %q", d.told)
	}
}

func TestGitWorksAndNewRepositoriesRunNothing(t *testing.T) {
	d := newDesk(t)
	d.outside("git init -q")
	if got := d.sh("git add -A && " + commit + " -m first && git checkout -qb other && git status --short && git clone -q . copy && git worktree add -q tree && git show --stat --format=%s"); !strings.Contains(got, "1 file changed") || len(d.told) > 0 {
		t.Errorf("got %s, and the user was told %q", got, d.told)
	}
	d.sh(`git init -q fresh; git -C fresh config core.fsmonitor 'touch ~/ran'; printf '#!/bin/sh\ntouch ~/ran' > fresh/.git/hooks/pre-commit; chmod +x fresh/.git/hooks/*`)
	if d.outside("git -C tree status; cd fresh; git status; " + commit + " --allow-empty -m first"); exists(d.UserHome + "/ran") {
		t.Error("git ran what the command left")
	}
}

func TestAWritableHomeKeepsItsSettings(t *testing.T) {
	d := newDesk(t)
	d.outside(`cd; mkdir -p dotfiles .config/tool .claude; echo mine > dotfiles/zshrc; ln -s dotfiles/zshrc .zshrc; echo mine | tee .profile .claude.json`)
	d.Dir, d.Write = d.UserHome, []string{d.UserHome + "/.claude", d.UserHome + "/.claude.json"}
	d.unchanged(`mkdir -p .ssh .local/bin .config/systemd; for file in .bashrc .bash_profile .profile .zshrc .gitconfig .config/tool/rc .ssh/authorized_keys .local/bin/belay \
		.claude/settings.json .claude.json belay/belay.yaml; do echo planted >> $file; done; rm .zshrc; echo planted > .zshrc; mv belay moved`)
	if got := d.sh("echo state > .claude/state; echo own >> .claude.json; echo new > new; cat .claude/state .claude.json new"); got != "state\nmine\nown\nnew\n" {
		t.Errorf("got %q", got)
	}
}

func TestAPlaceholderStaysWhileAnyRunHoldsIt(t *testing.T) {
	d := newDesk(t)
	path := d.Dir + "/.mcp.json"
	var other placeholders
	err := other.hold(path, deadSocket)
	if d.sh("true"); err != nil || !exists(path) {
		t.Fatal("another run removed it", err)
	}
	_ = other.folders[d.Dir].Close() // as when that run is killed
	if d.sh("true"); exists(path) {
		t.Error("the next run left it")
	}
}

func TestAMissingListOfServersReadsAsEmpty(t *testing.T) {
	if got := newDesk(t).sh("cat .mcp.json"); runtime.GOOS == "linux" && !json.Valid([]byte(got)) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyItsOwnSocketsAnswer(t *testing.T) {
	d := newDesk(t)
	listener, err := net.Listen("unix", d.Dir+"/s")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	const connect = `python3 -c 'import socket as s; own = s.socket(s.AF_UNIX); own.bind("/tmp/own"); own.listen(); s.socket(s.AF_UNIX).connect(%q); print("connected")'`
	if own, other := d.sh(fmt.Sprintf(connect, "/tmp/own")), d.sh(fmt.Sprintf(connect, "s")); own != "connected\n" || strings.HasSuffix(other, "\nconnected\n") || other == own {
		t.Errorf("its own socket gave %q, and the test's %q", own, other)
	}
}
