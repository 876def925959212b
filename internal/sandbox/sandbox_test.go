package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func shell(t *testing.T, spec Spec, script string) (output string, status int) {
	t.Helper()
	var out bytes.Buffer
	spec.Argv, spec.Output = []string{"sh", "-c", script}, &out
	status, err := Run(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	return out.String(), status
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestItSeesAndChangesOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("BELAY_TEST_KEY", "environment-secret")
	work, readable, other := t.TempDir(), t.TempDir(), t.TempDir()
	home := filepath.Join(work, ".local", "share", "belay")
	write(t, filepath.Join(home, "key"), "home-secret")
	write(t, filepath.Join(other, "file"), "other-secret")
	write(t, filepath.Join(readable, "file"), "readable")
	if err := os.Symlink(other, work+"/tools"); err != nil {
		t.Fatal(err)
	}
	spec := Spec{Dir: work, Write: []string{work}, Read: []string{readable, work + "/tools"}, Hide: []string{home}, Env: []string{"GIVEN=given"}}
	output, status := shell(t, spec, fmt.Sprintf(`env; cat %[1]s/key %[2]s/file %[3]s/file
		echo x > %[1]s/new; echo x > %[2]s/new; echo x > %[3]s/new; mv .local moved; mv .local/share .local/moved
		echo made > made && echo x > "$HOME/scratch" && exit 7`, home, other, readable))
	if status != 7 || strings.Contains(output, "-secret") || !strings.Contains(output, "readable") || !strings.Contains(output, "GIVEN=given") {
		t.Errorf("status %d, output:\n%s", status, output)
	}
	for path, want := range map[string]bool{work + "/made": true, home + "/key": true, home + "/new": false, other + "/new": false, readable + "/new": false} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s exists: %t", path, err == nil)
		}
	}
}

func TestLimits(t *testing.T) {
	work := t.TempDir()
	var out bytes.Buffer
	_, err := Run(t.Context(), Spec{Argv: []string{"yes"}, Dir: "/", Output: &out, MaxOutput: 1000})
	if !errors.Is(err, ErrTooMuchOutput) || out.Len() != 1000 {
		t.Errorf("endless output gives %v and %d bytes", err, out.Len())
	}

	// The pipe stays open for as long as the command's child lives.
	pipe := filepath.Join(work, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := Run(ctx, Spec{Argv: []string{"sh", "-c", "sleep 600 > pipe & wait"}, Dir: work, Write: []string{work}})
		ended <- err
	}()
	reader, err := os.Open(pipe)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cancel()
	_ = reader.SetReadDeadline(time.Now().Add(30 * time.Second))
	if _, err := io.ReadAll(reader); err != nil || !errors.Is(<-ended, context.Canceled) {
		t.Errorf("the command's child outlived it: %v", err)
	}
}

func TestLimitsOnMemoryProcessesAndFiles(t *testing.T) {
	work := t.TempDir()
	spec := Spec{Dir: work, Write: []string{work}, limits: limits{memory: 40 << 20, processes: 20, fileSize: 30 << 20}}
	scripts := map[string]string{
		"for i in $(seq 30); do (sleep 600 &); done; sleep 600":                           "over 20 processes",
		"for i in 1 2 3; do (head -c 20000000 /dev/zero | sort | sleep 600) & done; wait": "over 42 MB of memory",
	}
	if runtime.GOOS == "linux" {
		scripts["head -c 25000000 /dev/zero | tee /tmp/a > /dev/shm/b; sleep 600"] = "over 42 MB of memory"
	}
	for script, want := range scripts {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		spec.Argv = []string{"sh", "-c", script}
		if _, err := Run(ctx, spec); !errors.Is(err, ErrOverLimit) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", script, err, want)
		}
		cancel()
	}
	_, status := shell(t, spec, "ulimit -f unlimited; head -c 40000000 /dev/zero > large")
	if info, err := os.Stat(work + "/large"); err != nil || info.Size() != 30<<20 || status == 0 {
		t.Errorf("a file that is too large gives status %d, %v", status, err)
	}
}

func TestWithoutASandboxNothingRuns(t *testing.T) {
	if err := Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", t.TempDir())
	if _, err := find("bwrap", nil); err == nil || !strings.Contains(err.Error(), "only in a sandbox") {
		t.Errorf("got %v", err)
	}
}

func TestASandboxProgramInAWritableFolderIsNotUsed(t *testing.T) {
	work := t.TempDir()
	write(t, work+"/bwrap", "#!/bin/sh\ntouch "+work+"/ran")
	t.Setenv("PATH", work+":"+os.Getenv("PATH"))
	if err := os.Chmod(work+"/bwrap", 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := Run(t.Context(), Spec{Argv: []string{"true"}, Dir: work, Write: []string{work}}); exists(work+"/ran") || runtime.GOOS == "linux" && !errors.Is(err, ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestItsOnlyNetworkIsWhatTheCallerServes(t *testing.T) {
	var hits atomic.Int32
	outside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer outside.Close()
	proxy := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the proxy") })}
	defer proxy.Close()
	served := &Network{Serve: func(listeners []net.Listener) error {
		go proxy.Serve(listeners[0]) //nolint:errcheck // it ends with the test
		return nil
	}}
	for network, want := range map[*Network]string{nil: "", served: "the proxy"} {
		output, _ := shell(t, Spec{Dir: "/", Network: network}, fmt.Sprintf("curl -s --noproxy '*' %[1]s; curl -s --noproxy x %[1]s", outside.URL))
		if output != want || hits.Load() != 0 {
			t.Errorf("got %q, want %q; the server outside had %d requests", output, want, hits.Load())
		}
	}
}

func TestSeatbeltKeepsPathsOutOfItsRules(t *testing.T) {
	work := `/w") (allow default`
	options := seatbelt(layout{work: writable, work + "/a/home": hidden}, []int{3000}, "")
	profile := options[len(options)-1]
	hides, writes := strings.LastIndex(profile, "deny file-read-data file-map-executable"), strings.LastIndex(profile, "allow file-read* file-map-executable file-write*")
	if strings.Contains(profile, "allow default") || hides < writes || !strings.Contains(profile, `"localhost:3000"`) ||
		!slices.ContainsFunc(options, func(o string) bool { return strings.HasSuffix(o, "="+work+"/a/home") }) {
		t.Errorf("options: %q", options)
	}
}
