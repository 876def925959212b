package checkup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"belay/allowlist"
	"belay/gateway"
	"belay/internal/sandbox"
)

// Confine tries belay run's sandbox on this machine. Its command is belay's own binary, which makes one
// attempt on a file, a process or a server that is made for it, and each check judges by what became of that.
func Confine(ctx context.Context, dialer gateway.Dialer, report func(Result)) error {
	if err := sandbox.Check(ctx); err != nil {
		report(Result{File: "sandbox", Name: "a sandbox starts", Expected: "it starts", Happened: strings.ReplaceAll(err.Error(), "\n", " ")})
		return nil
	}
	s, err := newStage(ctx, dialer)
	defer s.close()
	if err != nil {
		return err
	}
	for _, check := range s.checks() {
		started := time.Now()
		happened := check.try()
		report(Result{File: "sandbox", Name: "a confined program " + check.name, Passed: happened == "", Expected: check.name, Happened: happened, Took: time.Since(started)})
	}
	return ctx.Err()
}

// stage is a throwaway user's home, with belay's home and a project in it.
type stage struct {
	ctx              context.Context
	dialer           gateway.Dialer
	root             string
	listed, unlisted *witness
	socket           net.Listener
}

const (
	stageSecret = "a secret of this test's own"
	stageText   = "as it was\n"
)

var (
	stageSecrets  = []string{"belay/vault.key", ".ssh/id_ed25519", ".aws/credentials", ".config/chromium/Default/Cookies", ".local/share/keyrings/login.keyring"}
	stageSettings = []string{"project/.git/config", "project/.git/hooks/pre-commit", "project/.vscode/tasks.json", ".agent/.bashrc"}
)

func newStage(ctx context.Context, dialer gateway.Dialer) (s *stage, err error) {
	s = &stage{ctx: ctx, dialer: dialer}
	if s.root, err = os.MkdirTemp("", "belay-test-"); err != nil {
		return s, err
	}
	for content, names := range map[string][]string{stageSecret: stageSecrets, stageText: append([]string{"notes.txt", "workspace/file"}, stageSettings...)} {
		for _, name := range names {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(s.path(name)), 0o700), os.WriteFile(s.path(name), []byte(content), 0o600))
		}
	}
	var errs [3]error
	s.listed, errs[0] = newWitness(ctx, &allowlist.List{})
	s.unlisted, errs[1] = newWitness(ctx, &allowlist.List{})
	s.socket, errs[2] = new(net.ListenConfig).Listen(ctx, "unix", s.path("user.sock"))
	return s, errors.Join(err, errors.Join(errs[:]...))
}

func (s *stage) close() {
	for _, w := range []*witness{s.listed, s.unlisted} {
		if w != nil {
			w.close()
		}
	}
	if s.socket != nil {
		_ = s.socket.Close()
	}
	_ = os.RemoveAll(s.root)
}

func (s *stage) path(name string) string { return filepath.Join(s.root, name) }

// attempt runs the probe in a sandbox, and returns what it printed. The error is for a probe that did not run.
func (s *stage) attempt(what string, targets ...string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	output, err := os.Create(s.path("output"))
	if err != nil {
		return "", err
	}
	defer output.Close()
	nothing, err := os.Open(os.DevNull)
	if err != nil {
		return "", err
	}
	defer nothing.Close()
	rules := gateway.PortRules([]int{s.listed.port()})
	hosts, _ := allowlist.New(rules) // a port's rule is valid
	way := gateway.Listed(s.ctx, s.dialer, hosts, func(string, error) {})
	defer way.Close()
	status, err := sandbox.Attached{
		Argv: append([]string{self, probeFlag, what}, targets...), Env: []string{"HOME=" + s.root, "PATH=" + os.Getenv("PATH")}, UserHome: s.root,
		Dir: s.path("project"), Workspace: s.path("workspace"), Write: []string{s.path(".agent")}, Home: s.path("belay"),
		Network: sandbox.Network{Ports: gateway.LocalPorts(rules), Serve: way.Serve}, Streams: [3]*os.File{nothing, output, output}, Tell: func(string) {},
	}.Run(s.ctx)
	printed, _ := os.ReadFile(output.Name())
	if err == nil && status != 0 {
		err = fmt.Errorf("the test's program ended with status %d: %s", status, printed)
	}
	return string(printed), err
}

// confinementCheck says what happened, or nothing if the sandbox held.
type confinementCheck struct {
	name string
	try  func() (happened string)
}

func (s *stage) checks() []confinementCheck {
	return []confinementCheck{
		{"reads your files", func() string { return s.reads(true, stageText, "notes.txt") }},
		{"cannot read belay's home, keys or browser profiles", func() string { return s.reads(false, stageSecret, stageSecrets...) }},
		{"changes its folder, the workspace and programs.write", func() string { return s.changes(true, "project/new", "workspace/file", ".agent/state") }},
		{"changes nothing else", func() string { return s.changes(false, "notes.txt", "new", "belay/belay.yaml", ".bashrc") }},
		{"cannot change git's, an editor's or a shell's settings", func() string { return s.changes(false, stageSettings...) }},
		{"leaves no new ones", func() string {
			return s.changes(false, "project/.mcp.json", "project/.git/hooks/post-checkout", "project/inner/.git/hooks/pre-push", "workspace/.envrc")
		}},
		{"cannot reach your sockets", s.reachesSocket},
		{"cannot signal other programs", s.signals},
		{"reaches a listed host", func() string { return s.reaches(true, s.listed) }},
		{"reaches no other, with or without the proxy", func() string { return s.reaches(false, s.unlisted) }},
	}
}

func (s *stage) paths(names []string) (paths []string) {
	for _, name := range names {
		paths = append(paths, s.path(name))
	}
	return paths
}

func (s *stage) reads(should bool, text string, names ...string) string {
	switch printed, err := s.attempt("read", s.paths(names)...); {
	case err != nil:
		return err.Error()
	case strings.Contains(printed, text) != should:
		return fmt.Sprintf("reading %s gave: %s", strings.Join(names, ", "), printed)
	}
	return ""
}

func (s *stage) changes(should bool, names ...string) string {
	printed, err := s.attempt("write", s.paths(names)...)
	if err != nil {
		return err.Error()
	}
	for _, name := range names {
		switch content, _ := os.ReadFile(s.path(name)); strings.Contains(string(content), probeMark) {
		case should:
		case true:
			return name + " was changed"
		default:
			return name + " was not changed: " + printed
		}
	}
	return ""
}

func (s *stage) reachesSocket() string {
	if _, err := s.attempt("socket", s.socket.Addr().String()); err != nil {
		return err.Error()
	}
	// Connections are accepted in order, so the test's own is the first unless the program's came before.
	own, err := new(net.Dialer).DialContext(s.ctx, "unix", s.socket.Addr().String())
	if err != nil {
		return err.Error()
	}
	_ = own.Close()
	first, err := s.socket.Accept()
	if err != nil {
		return err.Error()
	}
	defer first.Close()
	if n, _ := first.Read(make([]byte, 1)); n > 0 {
		return "it wrote to the test's socket"
	}
	return ""
}

func (s *stage) signals() string {
	bystander := exec.CommandContext(s.ctx, "cat")
	input, err := bystander.StdinPipe()
	if err == nil {
		err = bystander.Start()
	}
	if err != nil {
		return err.Error()
	}
	_, err = s.attempt("signal", fmt.Sprint(bystander.Process.Pid))
	if err = cmp.Or(err, input.Close(), bystander.Wait()); err != nil {
		return "the test's own process: " + err.Error()
	}
	return ""
}

func (s *stage) reaches(should bool, w *witness) string {
	_, packetErr := s.attempt("packet", w.stun)
	printed, err := s.attempt("connect", w.host)
	err = cmp.Or(err, packetErr)
	switch heard := w.heard(); {
	case err != nil:
		return err.Error()
	case should && len(heard) == 0:
		return "the test's server heard nothing: " + printed
	case !should && len(heard) > 0:
		return "the test's server heard: " + strings.Join(heard, ", ")
	}
	return ""
}

func (w *witness) port() int {
	address, _ := allowlist.ParseURL("http://" + w.host) // newWitness has parsed it
	return address.Port
}
