package workspace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"belay/browser/wall"
	"belay/connectors"
	"belay/connectors/connectortest"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
)

type rig struct {
	*connectortest.Rig
	t testing.TB
}

func newRig(t testing.TB, settings string) rig {
	t.Helper()
	return rig{connectortest.NewRig(t, Type, "{type: workspace, "+settings+"}"), t}
}

func (r rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func args(pairs ...any) string {
	object := map[string]any{}
	for i := 0; i < len(pairs); i += 2 {
		object[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	data, _ := json.Marshal(object)
	return string(data)
}

func (r rig) expect(o guard.Outcome, want guard.Status, words ...string) guard.Outcome {
	r.t.Helper()
	for _, word := range append(words, "") {
		if o.Status != want || !strings.Contains(o.Text, word) {
			r.t.Fatalf("got %v %q, want %v with %q", o.Status, o.Text, want, word)
		}
	}
	return o
}

func (r rig) holds(name, want string) {
	r.t.Helper()
	if got, _ := os.ReadFile(filepath.Join(r.Workspace, name)); string(got) != want {
		r.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

// tree returns the content of each file below a folder.
func tree(dir string) map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
		}
		return nil
	})
	return files
}

// homeInside moves belay's home into the workspace, as when the workspace is a user's whole home.
func (r rig) homeInside() rig {
	r.Workspace = filepath.Dir(string(r.Env.Home))
	r.Configure("{type: workspace}")
	return r
}

func TestNothingOutsideIsReadOrChanged(t *testing.T) {
	t.Parallel()
	r, outside := newRig(t, ""), t.TempDir()
	private := filepath.Join(outside, "private.txt")
	r.must(os.WriteFile(private, []byte("private words"), 0o600))
	r.must(os.Symlink(outside, r.Workspace+"/out"))
	r.must(os.Symlink(outside+"/new.txt", r.Workspace+"/dangling"))
	for _, path := range []string{private, "../" + filepath.Base(outside) + "/private.txt", "out/private.txt", "out/new.txt", "dangling"} {
		r.expect(r.Call("write_file", args("path", path, "content", "x")), guard.Refused)
		r.expect(r.Call("edit_file", args("path", path, "edits", []edit{{"private", "x"}})), guard.Refused)
		r.expect(r.Call("read_file", args("path", path)), guard.Refused)
	}
	for _, path := range []string{private, "out/private.txt", ".", "..", r.Workspace} {
		r.expect(r.Call("delete_files", args("paths", []string{path})), guard.Refused)
	}
	r.expect(r.Call("run_command", args("command", "ls", "folder", "out")), guard.Refused)
	r.expect(r.Do("search_files", args("text", "private")), guard.Done, "No rows")

	// A link that appears between the card and the press, and a hard link.
	late := r.Action("write_file", args("path", "later/new.txt", "content", "x"))
	r.must(os.Symlink(outside, r.Workspace+"/later"))
	r.expect(late.Run(t.Context(), guard.Approval{}), guard.Failed)
	r.must(os.Link(private, r.Workspace+"/hard"))
	r.Do("write_file", args("path", "hard", "content", "x"))
	r.Do("delete_files", args("paths", []string{"out"}))
	if files := tree(outside); len(files) != 1 || files[private] != "private words" {
		t.Errorf("outside: %v", files)
	}
}

func TestBelaysHomeIsOutOfReach(t *testing.T) {
	t.Parallel()
	disk, inside := newRig(t, "read: disk"), newRig(t, "").homeInside()
	elsewhere := filepath.Join(t.TempDir(), "public.txt")
	disk.must(os.WriteFile(elsewhere, []byte("public words"), 0o600))
	disk.expect(disk.Do("read_file", args("path", elsewhere)), guard.Done, "public words")
	disk.expect(disk.Call("write_file", args("path", elsewhere, "content", "x")), guard.Refused)
	disk.expect(disk.Call("read_file", args("path", "/dev/zero")), guard.Refused)
	for _, r := range []rig{disk, inside} {
		home := string(r.Env.Home)
		r.must(os.WriteFile(home+"/note.txt", []byte("home words"), 0o600))
		r.must(os.Symlink(home, r.Workspace+"/link"))
		for _, path := range []string{home + "/note.txt", "link/note.txt"} {
			r.expect(r.Call("read_file", args("path", path)), guard.Refused)
			r.expect(r.Call("delete_files", args("paths", []string{path})), guard.Refused)
		}
		r.expect(r.Call("delete_files", args("paths", []string{home})), guard.Refused)
		r.expect(r.Do("search_files", args("text", "home words", "path", filepath.Dir(home))), guard.Done, "No rows")
		r.expect(r.Do("list_files", args("path", filepath.Dir(home), "recursive", true, "name", "note.txt")), guard.Done, "No rows")
		r.expect(r.Call("run_command", args("command", "cat link/note.txt")), guard.Failed, "No such file")
		r.must(os.Remove(home + "/note.txt")) // the other rig's workspace holds this home too
	}
}

func TestWriting(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	create := r.Action("write_file", args("path", "a/b.txt", "content", "one\n"))
	twin := r.Action("write_file", args("path", "a/b.txt", "content", "twin\n"))
	r.expect(r.Press(create), guard.Done)
	r.expect(r.Press(twin), guard.Withdrawn)
	r.expect(twin.Run(t.Context(), guard.Approval{}), guard.Failed, "changed in the meantime")
	r.must(os.Chmod(r.Workspace+"/a/b.txt", 0o750))
	replace := r.Action("write_file", args("path", "a/b.txt", "content", "two\n"))
	if create.Effect != guard.Changes || replace.Effect != guard.Overwrites || !strings.Contains(replace.View.Diff, "-one\n+two") {
		t.Errorf("effects %q and %q, diff %q", create.Effect, replace.Effect, replace.View.Diff)
	}
	r.Press(replace)
	if info, _ := os.Stat(r.Workspace + "/a/b.txt"); info.Mode().Perm() != 0o750 || len(tree(r.Workspace)) != 1 {
		t.Errorf("mode %v, files %v", info.Mode(), tree(r.Workspace))
	}
	r.holds("a/b.txt", "two\n")
	r.expect(r.Call("write_file", args("path", "a", "content", "")), guard.Failed, "folder")
	if r.Action("write_file", args("path", "x/.GIT/hooks/pre-push", "content", "")).AlwaysAsks == "" {
		t.Error("a hook can be written without a card")
	}
}

func TestEditing(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	r.WriteFile("f", "\ufeffone\r\ntwo\r\nthree\r\n")
	for want, edits := range map[string][]edit{
		"not in the file": {{"four", "x"}}, "more than once": {{"t", "x"}}, "overlap": {{"one\ntwo", "x"}, {"two", "y"}}, "1 to": {},
	} {
		r.expect(r.Call("edit_file", args("path", "f", "edits", edits)), guard.Failed, want)
	}
	if r.Action("edit_file", args("path", "f", "edits", []edit{{"one", "one and a half"}})).Effect != guard.Changes {
		t.Error("an edit that only adds counts as overwriting")
	}
	action := r.Action("edit_file", args("path", "f", "edits", []edit{{"two\nthree", "2\n3"}, {"one", "1"}}))
	if parts := action.View.Parts; action.Effect != guard.Overwrites || len(parts) != 2 || parts[1].Label != "Line 2" {
		t.Fatalf("%q with parts %v", action.Effect, parts)
	}
	r.expect(action.Run(t.Context(), guard.Approval{Parts: []string{"1"}}), guard.Done)
	r.holds("f", "\ufeffone\r\n2\r\n3\r\n")
}

func TestASecretInAFileIsNeitherLostNorSpelledOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	if err := r.Env.Vault.SetConnection(t.Context(), "other", map[string]credentials.Secret{"key": credentials.NewSecret("key-5c1f0a")}); err != nil {
		t.Fatal(err)
	}
	r.WriteFile("settings", "KEY=key-5c1f0a\nMODE=test\n")
	r.expect(r.Call("write_file", args("path", "settings", "content", "KEY=[redacted]\nMODE=live\n")), guard.Failed, "use edit_file")
	r.expect(r.Call("edit_file", args("path", "settings", "edits", []edit{{"KEY=key-5", "x"}})), guard.Failed, "not in the file")
	r.Do("edit_file", args("path", "settings", "edits", []edit{{"test", "live"}}))
	r.holds("settings", "KEY=key-5c1f0a\nMODE=live\n")
}

func TestDeleting(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, name := range []string{"keep", "old/a", "old/deep/b"} {
		r.WriteFile(name, "text\n")
	}
	call := args("paths", []string{"old/", "keep"})
	stale := r.Action("delete_files", call)
	r.WriteFile("old/new", "")
	r.expect(r.Press(stale), guard.Withdrawn)
	r.expect(r.Call("delete_files", args("paths", []string{"old", "old/a"})), guard.Failed, "overlap")
	r.expect(r.Call("delete_files", args("paths", []string{"missing"})), guard.Failed, "missing: no such file")
	action := r.Action("delete_files", call)
	if view := action.View; view.Parts[0].Before != "3 files, 10 B" || !strings.Contains(view.Diff, "old/deep/b") || !view.Irreversible {
		t.Errorf("view: %+v", view)
	}
	r.expect(action.Run(t.Context(), guard.Approval{Parts: []string{"old"}}), guard.Done, "3 files")
	if entries, _ := os.ReadDir(r.Workspace); len(entries) != 1 || entries[0].Name() != "keep" {
		t.Errorf("left: %v", entries)
	}
}

func TestReading(t *testing.T) {
	t.Parallel()
	r := newRig(t, "")
	for _, saved := range []string{"é1\nb\n", "\xe91\r\nb\r\n", "\ufeffé1\r\nb", "\xff\xfe\xe9\x001\x00\r\x00\n\x00b\x00"} {
		r.WriteFile("f.txt", saved)
		if got := r.Do("read_file", args("path", "f.txt")).Text; got != "é1\nb\n" {
			t.Errorf("%q reads as %q", saved, got)
		}
		r.expect(r.Do("search_files", args("text", "É1")), guard.Done, `"line":1`)
	}
	var long, read strings.Builder
	for i := range 3000 {
		fmt.Fprintln(&long, "row", i)
	}
	r.WriteFile("sub/long.csv", long.String())
	for start := any(1); start != nil; {
		value := r.Do("read_file", args("path", "sub/long.csv", "start", start)).Value.(map[string]any)
		read.WriteString(value["text"].(string))
		start = value["next_start"]
	}
	if read.String() != long.String() {
		t.Error("the pages do not add up to the file")
	}
	r.expect(r.Do("search_files", args("text", `^row \d{3}$`, "regex", true, "start", 201)), guard.Done, `"row 300"`, "For more")
	r.expect(r.Do("list_files", args("name", "**/*.csv", "recursive", true)), guard.Done, "sub/long.csv", "Rows 1 to 1")
	r.expect(r.Do("list_files", "{}"), guard.Done, `"folder"`, "Rows 1 to 2")

	var picture bytes.Buffer
	r.must(png.Encode(&picture, image.NewGray(image.Rect(0, 0, 1, 1))))
	r.WriteFile("p.png", picture.String())
	if images := r.Do("read_file", args("path", "p.png")).Images; len(images) != 1 || !bytes.Equal(images[0].Data, picture.Bytes()) {
		t.Error("the image did not come whole")
	}
	r.WriteFile("b.pdf", "%PDF-1.7")
	r.expect(r.Call("read_file", args("path", "b.pdf")), guard.Failed, "application/pdf")
	r.must(syscall.Mkfifo(r.Workspace+"/pipe", 0o600))
	r.expect(r.Call("read_file", args("path", "pipe")), guard.Failed, "not a file")
	r.expect(r.Call("read_file", args("path", "none/x")), guard.Failed, "none/x: no such file")
}

func TestCommands(t *testing.T) {
	t.Parallel()
	r := newRig(t, "timeout: 30s")
	r.WriteFile("sub/in", "input")
	r.expect(r.Do("run_command", args("command", "cat in > out; printf '<%s>'", "args", []string{"a b", "$(x)"}, "folder", "sub")), guard.Done, "<a b><$(x)>")
	r.holds("sub/out", "input")
	r.expect(r.Do("run_python", args("code", "import sys; print(6 * 7, sys.argv[1])", "args", []string{"-x"})), guard.Done, "42 -x")
	r.expect(r.Call("run_python", args("code", "1/0")), guard.Failed, "status 1", "ZeroDivisionError")
	r.expect(r.Call("run_command", args("command", "sleep 60", "timeout_seconds", 1)), guard.Failed, "time limit")
	r.expect(r.Call("run_command", args("command", "true", "timeout_seconds", 31)), guard.Failed, "at most 30")
	if o := r.expect(r.Call("run_command", args("command", "yes")), guard.Failed, "stopped after printing", "left out"); len(o.Text) > connectors.ReplyLimit {
		t.Errorf("the reply has %d bytes", len(o.Text))
	}
}

func TestWithoutASandboxACommandIsRefused(t *testing.T) {
	if runtime.GOOS != "linux" {
		return // macOS always has one
	}
	r := newRig(t, "")
	t.Setenv("PATH", t.TempDir())
	r.expect(r.Call("run_command", args("command", "echo x > made")), guard.Refused, "apt install bubblewrap")
	r.holds("made", "")
}

func TestACommandNeverReachesBelaysPorts(t *testing.T) {
	t.Parallel()
	var hits [2]atomic.Int32
	var ports [2]int
	for i := range ports {
		server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits[i].Add(1) }))
		defer server.Close()
		ports[i] = server.Listener.Addr().(*net.TCPAddr).Port
	}
	r := newRig(t, fmt.Sprintf("network: true, ports: [%d, %d]", ports[0], ports[1]))
	r.Env.OwnPorts = func() []int { return ports[1:] }
	r.Env.Dialer = wall.NewDialer(wall.Network{OwnPorts: r.Env.OwnPorts})
	r.Rig = r.Another()
	r.Call("run_command", args("command", fmt.Sprintf("for p in %d %d; do curl -s 127.0.0.1:$p; curl -s --noproxy x 127.0.0.1:$p; done", ports[0], ports[1])))
	if hits[0].Load() != 2 || hits[1].Load() != 0 {
		t.Errorf("the listed port had %d requests and belay's had %d", hits[0].Load(), hits[1].Load())
	}
}

func TestBadSettings(t *testing.T) {
	for settings, want := range map[string]string{
		"read: all":   "workspace",
		"ports: [80]": "1024",
		"repositories: {..: 'https://a.example/o/r'}":                            "inside the workspace",
		"repositories: {a: 'http://a.example/o/r'}":                              "https",
		"repositories: {a: 'git@github.com:o/r.git'}":                            "https://",
		"repositories: {a: 'https://a.example/r'}":                               "repository's address",
		"repositories: {a: 'https://t@a.example/o/r'}":                           "no name or password",
		"repositories: {a: 'https://a.example/o/r', b: 'https://b.example/o/r'}": "second connection",
	} {
		_, err := config.Parse([]byte("connections: {w: {type: workspace, "+settings+"}}"), connectors.CheckConfig(Type))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", settings, err, want)
		}
	}
}

func BenchmarkFiles(b *testing.B) {
	r, text := newRig(b, ""), strings.Repeat("an ordinary line of an ordinary file, with Some Words\n", 200)
	for i := range 2000 {
		r.WriteFile(fmt.Sprintf("d%d/f%d.txt", i%50, i), text)
	}
	r.WriteFile("large.txt", strings.Repeat(text, 400))
	for name, call := range map[string][2]string{
		"read":        {"read_file", args("path", "d1/f1.txt")},
		"list":        {"list_files", args("recursive", true, "name", "*.csv")},
		"search-25MB": {"search_files", args("text", "absent")},
		"diff-4MB":    {"write_file", args("path", "large.txt", "content", strings.Repeat(strings.ToUpper(text), 400))},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if action := r.Action(call[0], call[1]); action.Effect == guard.Reads {
					r.expect(r.Press(action), guard.Done)
				}
			}
		})
	}
}
