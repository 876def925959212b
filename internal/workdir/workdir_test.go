package workdir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open makes a workspace that holds belay's home and links of every kind.
func open(t *testing.T) *Dir {
	t.Helper()
	path := filepath.Join(t.TempDir(), "work")
	for _, dir := range []string{"home", "docs", ".git"} {
		must(t, os.MkdirAll(filepath.Join(path, dir), 0o700))
	}
	for link, target := range map[string]string{
		"up": "..", "inner": "docs", "keys": "home", "dangling": "../missing", "hooks": ".git", "later": "docs/new.txt",
	} {
		must(t, os.Symlink(target, filepath.Join(path, link)))
	}
	d, err := Open(path, filepath.Join(path, "home"))
	must(t, err)
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

func TestResolve(t *testing.T) {
	d := open(t)
	t.Setenv("HOME", filepath.Dir(d.Path()))
	for name, want := range map[string]string{
		"~/work/a": "a",
		"a.txt":    "a.txt", "./docs//b/../c": "docs/c", "inner/x/y": "docs/x/y", ".": ".",
		d.Path() + "/a": "a", "up/work/a": "a", "later": "docs/new.txt", "homely": "homely",
	} {
		if got, err := d.Resolve(name); got != want || err != nil {
			t.Errorf("Resolve(%q) = %q, %v; want %q", name, got, err, want)
		}
	}
	for _, name := range []string{"../a", "~/a", "up/a", "/etc/passwd", d.Path() + "2/a", "home", "home/a/b", "keys/a", "dangling"} {
		if got, err := d.Resolve(name); !errors.Is(err, ErrOutside) {
			t.Errorf("Resolve(%q) = %q, %v; want ErrOutside", name, got, err)
		}
	}
}

func TestOpenRefusesAWorkspaceInsideTheHome(t *testing.T) {
	home := t.TempDir()
	if _, err := Open(filepath.Join(home, "work"), home); err == nil {
		t.Fatal("opened")
	}
}

func TestCreateNewNeverReplaces(t *testing.T) {
	d := open(t)
	for _, want := range []string{"out/a.csv", "out/a-2.csv", "out/a-3.csv"} {
		file, name, err := d.CreateNew("out/a.csv")
		must(t, err)
		must(t, file.Close())
		if name != want {
			t.Errorf("created %q, want %q", name, want)
		}
	}
	for _, name := range []string{".bashrc", ".git/hooks/x", "docs/.env", "hooks/x", "up/x"} {
		if _, _, err := d.CreateNew(name); !errors.Is(err, ErrOutside) {
			t.Errorf("CreateNew(%q) = %v, want ErrOutside", name, err)
		}
	}
}

func TestHash(t *testing.T) {
	d := open(t)
	must(t, d.Root().WriteFile("a", []byte("abc"), 0o600))
	size, digest, err := d.Hash("a")
	if size != 3 || digest != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" || err != nil {
		t.Errorf("Hash = %d, %s, %v", size, digest, err)
	}
	if _, _, err := d.Hash("missing"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
	must(t, syscall.Mkfifo(filepath.Join(d.Path(), "pipe"), 0o600))
	for _, name := range []string{"pipe", "docs"} {
		if _, _, err := d.Hash(name); err == nil {
			t.Errorf("hashed %s", name)
		}
	}
}
