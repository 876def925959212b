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
	"net/netip"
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
	if _, err := find("bwrap"); err == nil || !strings.Contains(err.Error(), "only in a sandbox") {
		t.Errorf("got %v", err)
	}
}

func server(t *testing.T) (port int, hits *atomic.Int32) {
	t.Helper()
	hits = new(atomic.Int32)
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		hits.Add(1)
		_, _ = io.WriteString(w, "hello;")
	}))
	t.Cleanup(s.Close)
	return s.Listener.Addr().(*net.TCPAddr).Port, hits
}

func TestNetwork(t *testing.T) {
	given, _ := server(t)
	own, hits := server(t)
	script := fmt.Sprintf(`for port in %d %d; do for how in "" "--noproxy x" "--noproxy x --proxytunnel"; do
		curl -fs --max-time 20 $how http://127.0.0.1:$port/; done; done`, given, own)
	for _, spec := range []Spec{{}, {Ports: []int{given}}, {Network: true}, {Network: true, Ports: []int{given}}} {
		spec.Dir = "/"
		output, _ := shell(t, spec, script)
		if want := strings.Repeat("hello;", 3*len(spec.Ports)); output != want || hits.Load() != 0 {
			t.Errorf("%+v got %q, want %q; the port that it was not given had %d requests", spec, output, want, hits.Load())
		}
	}
}

func TestAdmit(t *testing.T) {
	own := []net.Addr{&net.IPNet{IP: net.ParseIP("192.0.2.10")}}
	for address, want := range map[string]bool{
		"198.51.100.7:443": true, "[2001:db8::1]:443": true, "127.0.0.1:3000": true,
		"127.0.0.1:7417": false, "127.9.9.9:7417": false, "[::1]:7417": false, "[::ffff:127.0.0.1]:7417": false, "0.0.0.0:7417": false,
		"[::]:7417": false, "192.0.2.10:7417": false, "192.0.2.10:3000": false, "[::ffff:192.0.2.10]:7417": false, "[fe80::1%eth0]:80": false,
	} {
		if err := admit(netip.MustParseAddrPort(address), own, []int{3000}); (err == nil) != want {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestSeatbeltKeepsPathsOutOfItsRules(t *testing.T) {
	work := `/w") (allow default`
	options := seatbelt(Spec{Write: []string{work}, Hide: []string{work + "/a/home"}, Ports: []int{3000}})
	profile := options[len(options)-1]
	hides, writes := strings.LastIndex(profile, "deny file-read* file-write*"), strings.LastIndex(profile, "allow file-write*")
	if strings.Contains(profile, "allow default") || hides < writes || !strings.Contains(profile, `"localhost:3000"`) ||
		!slices.ContainsFunc(options, func(o string) bool { return strings.HasSuffix(o, "="+work+"/a/home") }) {
		t.Errorf("options: %q", options)
	}
}

func BenchmarkStart(b *testing.B) {
	for name, network := range map[string]bool{"offline": false, "network": true} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if status, err := Run(b.Context(), Spec{Argv: []string{"true"}, Dir: "/", Network: network}); status != 0 || err != nil {
					b.Fatal(status, err)
				}
			}
		})
	}
}
