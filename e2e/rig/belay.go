package rig

import (
	"bytes"
	"context"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"belay/internal/testca"
)

// Password is the owner's.
const Password = "a passphrase for tests"

// Belay is a scratch home and its daemon.
type Belay struct {
	Home, Workspace, URL string
	RecoveryCode         string
	// Env is added to the environment of the daemon and of commands.
	Env []string

	t         testing.TB
	daemon    *exec.Cmd
	exited    chan struct{}
	token     string
	authority string
}

// Start sets up a home with a configuration and starts its daemon. listen, workspace and ca_file are added.
func Start(t testing.TB, config string) *Belay {
	t.Helper()
	b := Init(t, config)
	b.Serve()
	return b
}

// Init sets up a home, and starts no daemon. One that a command starts is stopped with the test.
func Init(t testing.TB, config string, env ...string) *Belay {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	b := &Belay{t: t, Home: filepath.Join(root, "home"), Workspace: filepath.Join(root, "workspace"), URL: "http://" + FreeAddress(t), Env: env}
	must(t, os.Mkdir(b.Home, 0o700))
	must(t, os.Mkdir(b.Workspace, 0o700))
	b.authority = testca.File(t)
	b.Configure(config)
	result := b.Run(Password+"\n", "init", "--password-stdin")
	if result.Status != 0 {
		t.Fatalf("belay init: %s", result.Stderr)
	}
	b.RecoveryCode = regexp.MustCompile(`belay_recovery_\w+`).FindString(result.Stdout)
	t.Cleanup(func() {
		if b.daemon != nil {
			b.Kill(syscall.SIGTERM)
		} else {
			b.Run("", "stop")
		}
		if log, _ := os.ReadFile(b.logPath()); t.Failed() || bytes.Contains(log, []byte("DATA RACE")) {
			t.Errorf("the daemon's output:\n%s", log)
		}
	})
	return b
}

// FreeAddress returns a loopback address that nothing listens on.
func FreeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	// A connection that its server closed lingers for a minute. Until then the system gives the port only to one who names it.
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer client.Close()
	server, err := listener.Accept()
	must(t, err)
	must(t, server.Close())
	return listener.Addr().String()
}

// Configure writes belay.yaml.
func (b *Belay) Configure(config string) {
	b.t.Helper()
	head := "listen: " + strings.TrimPrefix(b.URL, "http://") + "\nworkspace: " + b.Workspace + "\n"
	must(b.t, os.WriteFile(filepath.Join(b.Home, "belay.yaml"), []byte(head+config+"\nca_file: "+b.authority+"\n"), 0o600))
}

// Accept writes belay.yaml, and accepts it as the owner.
func (b *Belay) Accept(config string) {
	b.t.Helper()
	b.Configure(config)
	if result := b.Run(Password+"\n", "apply", "--password-stdin"); result.Status != 0 {
		b.t.Fatalf("belay apply: %s", result.Stderr)
	}
}

func (b *Belay) logPath() string { return filepath.Join(b.Home, "daemon.log") }

// Log returns what the daemon has printed.
func (b *Belay) Log() string {
	log, _ := os.ReadFile(b.logPath())
	return string(log)
}

// Command prepares a belay command in this home.
func (b *Belay) Command(args ...string) *exec.Cmd {
	b.t.Helper()
	cmd := exec.Command(Binary(b.t), args...)
	cmd.Dir = b.Workspace
	cmd.Env = append(append(os.Environ(), "BELAY_HOME="+b.Home, "BELAY_KEYCHAIN=off"), b.Env...)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run runs a command to its end.
func (b *Belay) Run(stdin string, args ...string) Result {
	b.t.Helper()
	var stdout, stderr strings.Builder
	cmd := b.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		b.t.Error(err)
	}
	return Result{Status: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// Serve starts the daemon and waits until it is ready.
func (b *Belay) Serve() {
	b.t.Helper()
	log, err := os.OpenFile(b.logPath(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(b.t, err)
	defer log.Close()
	daemon, exited := b.Command("serve"), make(chan struct{})
	daemon.Stdout, daemon.Stderr = log, log
	must(b.t, daemon.Start())
	b.daemon, b.exited = daemon, exited
	go func() { _ = daemon.Wait(); close(exited) }()
	Eventually(b.t, "the daemon is ready", func() bool {
		select {
		case <-exited:
			b.t.Fatal("the daemon exited")
		default:
		}
		request, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, b.URL+"/healthz", nil)
		response, err := http.DefaultClient.Do(request)
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

// PID returns the daemon's process id.
func (b *Belay) PID() int { return b.daemon.Process.Pid }

// Kill signals the daemon and waits until it has gone.
func (b *Belay) Kill(signal syscall.Signal) {
	_ = b.daemon.Process.Signal(signal)
	<-b.exited
	b.daemon = nil
	http.DefaultClient.CloseIdleConnections()
}
