// Package checkout finds the repository for tests, which are built with no source paths in them.
package checkout

import (
	"os/exec"
	"path/filepath"
	"strings"
)

// Root returns the folder that holds go.mod.
func Root() string { return root }

// Found at the start, because a test may change its folder or environment.
var root = func() string {
	file, _ := exec.Command("go", "env", "GOMOD").Output() // a test that needs a missing file says which
	return filepath.Dir(strings.TrimSpace(string(file)))
}()
