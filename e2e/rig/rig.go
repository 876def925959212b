// Package rig sets up real parts for tests of the built binary: belay in a scratch home, agents
// over MCP, and loopback sites that record what reaches them. Each is cleaned up with its test.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"belay/internal/checkout"
)

// patience is how long a test waits for something that must happen.
const patience = 30 * time.Second

// Root returns the repository's folder.
func Root() string { return checkout.Root() }

// NodeModule returns a path inside the packages of e2e/package.json.
func NodeModule(t testing.TB, path string) string {
	t.Helper()
	path = filepath.Join(Root(), "e2e", "node_modules", path)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run scripts/test-deps", err)
	}
	return path
}

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("BELAY_TEST_BINARY"); path != "" {
		return path, nil
	}
	path := filepath.Join(Root(), "bin", "belay")
	cmd := exec.Command("go", "build", "-o", path, "./cmd/belay")
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build belay: %w\n%s", err, output)
	}
	return path, nil
})

// Binary returns the path of belay: BELAY_TEST_BINARY, or else one built now.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Long reports whether trials should take their long form.
func Long() bool { return os.Getenv("BELAY_LONG") != "" }

// Eventually waits until a condition holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
