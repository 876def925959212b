package home

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	root := t.TempDir()
	t.Chdir(root)
	t.Setenv("BELAY_HOME", "here")
	if dir, err := Locate(); err != nil || dir.Config() != filepath.Join(root, "here", "belay.yaml") {
		t.Errorf("BELAY_HOME gave %q, %v", dir, err)
	}
	t.Setenv("BELAY_HOME", "")
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("HOME", root)
	if dir, err := Locate(); err != nil || !strings.HasPrefix(string(dir), root) || filepath.Base(string(dir)) != "belay" {
		t.Errorf("the default is %q, %v", dir, err)
	}
}

func TestWriteFileReplacesWithAPrivateFile(t *testing.T) {
	root := t.TempDir()
	path := filepath.Join(root, "key")
	if err := os.WriteFile(path, []byte("old and longer"), 0o644); err != nil {
		t.Fatal(err)
	}
	if err := WriteFile(path, []byte("new")); err != nil {
		t.Fatal(err)
	}
	data, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	entries, _ := os.ReadDir(root)
	if string(data) != "new" || info.Mode().Perm() != 0o600 || len(entries) != 1 {
		t.Errorf("got %q with mode %v among %v", data, info.Mode(), entries)
	}
}
