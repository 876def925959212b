package audit

import (
	"bufio"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"belay/internal/store/storetest"
)

// sample returns an export of 1,500 entries, and a way to verify it with files replaced.
func sample(t *testing.T) (dir string, lines []string, verify func(files ...string) error) {
	db := storetest.Open(t)
	log := open(t, db, Options{})
	check(t, log.Commit(t.Context(), nil, slices.Repeat([]Entry{{Event: "approved", Actor: "owner"}}, 1500)...))
	dir, lines = exported(t, db)
	return dir, lines, func(files ...string) error {
		export := fstest.MapFS{}
		for _, name := range []string{entriesFile, checkpointsFile, headFile, keyFile} {
			data, err := fs.ReadFile(os.DirFS(dir), name)
			check(t, err)
			export[name] = &fstest.MapFile{Data: data}
		}
		for file := range slices.Chunk(files, 2) {
			export[file[0]].Data = []byte(file[1])
		}
		_, err := Verify(export, log.Fingerprint())
		return err
	}
}

func text(lines []string) string { return strings.Join(lines, "\n") + "\n" }

// rehashed is what a forger without the key can do: edit a line, and make every hash anew.
func rehashed(lines []string, edit int) (forged []string, end link) {
	end = origin()
	for i, line := range lines {
		_, rest, _ := strings.Cut(line[:len(line)-tailLength], ",")
		if i == edit {
			rest = strings.Replace(rest, "owner", "other", 1)
		}
		line, end = end.line([]byte("{" + rest + "}"))
		forged = append(forged, line)
	}
	return forged, end
}

func TestVerifyNamesTheFirstBadEntry(t *testing.T) {
	_, lines, verify := sample(t)
	with := func(from, to int, replacement ...string) []string {
		return slices.Replace(slices.Clone(lines), from, to, replacement...)
	}
	early, _ := rehashed(lines, 40)
	late, _ := rehashed(lines, 1200)
	longer, _ := rehashed(append(slices.Clone(lines), lines[0]), -1)
	for name, c := range map[string]struct {
		lines []string
		bad   int64
	}{
		"edited": {with(41, 42, strings.Replace(lines[41], "owner", "other", 1)), 42}, "removed": {with(41, 42), 42},
		"first removed": {lines[1:], 1}, "swapped": {with(41, 43, lines[42], lines[41]), 42}, "repeated": {with(41, 41, lines[40]), 42},
		"blank line": {with(41, 41, ""), 42}, "huge line": {with(41, 41, strings.Repeat("x", 2*maxLine)), 42},
		"cut off": {lines[:1499], 1500}, "cut at a checkpoint": {lines[:1000], 1001}, "cut inside a line": {with(1499, 1500, lines[1499][:50]), 1500},
		"appended with a right hash": {longer, 1501}, "rehashed early": {early, 1}, "rehashed late": {late, 1001},
	} {
		err := verify(entriesFile, text(c.lines))
		if bad, ok := errors.AsType[*BadEntry](err); !ok || bad.Seq != c.bad {
			t.Errorf("%s: got %v, want entry %d", name, err, c.bad)
		}
	}
}

func TestACopyThatWentThroughWindowsVerifies(t *testing.T) {
	dir, _, verify := sample(t)
	for _, saved := range []encoding.Encoding{unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)} {
		var files []string
		for _, name := range []string{entriesFile, checkpointsFile, headFile, keyFile} {
			data, err := fs.ReadFile(os.DirFS(dir), name)
			check(t, err)
			copied, err := saved.NewEncoder().String(strings.ReplaceAll(string(data), "\n", "\r\n"))
			check(t, err)
			files = append(files, name, copied)
		}
		check(t, verify(files...))
	}
}

func TestOnlyTheExpectedKeyCanVouchForAnEnd(t *testing.T) {
	dir, lines, verify := sample(t)
	checkpoint, err := os.ReadFile(filepath.Join(dir, checkpointsFile))
	check(t, err)
	other := ed25519.NewKeyFromSeed(make([]byte, 32))
	otherKey, err := encodeKey(fmt.Sprintf("%x", other.Public()))
	check(t, err)
	forged, end := rehashed(lines[:10], 5)
	forgedHead := head{origin(), end, "now"}.sign(other)
	for want, files := range map[string][]string{
		"another kind":        {entriesFile, text(lines[:1000]), headFile, string(checkpoint)},
		"signature is wrong":  {entriesFile, text(forged), headFile, forgedHead, checkpointsFile, ""},
		"not by the one":      {entriesFile, text(forged), headFile, forgedHead, checkpointsFile, "", keyFile, otherKey},
		"no valid checkpoint": {checkpointsFile, ""},
		"no Ed25519":          {keyFile, ""},
	} {
		if err := verify(files...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnyChangedByteIsFoundInItsLine(t *testing.T) {
	_, lines, verify := sample(t)
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(text(lines))
		at := rapid.IntRange(0, len(data)-2).Draw(t, "at")
		data[at] ^= rapid.ByteRange(1, 255).Draw(t, "bits")
		want := int64(strings.Count(string(data[:at]), "\n") + 1)
		if bad, ok := errors.AsType[*BadEntry](verify(entriesFile, string(data))); !ok || bad.Line != want {
			t.Fatalf("got %v, want line %d", bad, want)
		}
	})
}

func TestExportReplacesNothing(t *testing.T) {
	db, dir := storetest.Open(t), t.TempDir()
	open(t, db, Options{})
	check(t, os.WriteFile(filepath.Join(dir, entriesFile), []byte("earlier"), 0o600))
	err := Export(t.Context(), db, dir, nil)
	left, _ := os.ReadDir(dir)
	if kept, _ := os.ReadFile(filepath.Join(dir, entriesFile)); err == nil || string(kept) != "earlier" || len(left) != 1 {
		t.Errorf("%v; left %v", err, left)
	}
}

// BenchmarkVerify compares verifying a million entries with sha256sum of the same file.
func BenchmarkVerify(b *testing.B) {
	dir := millionEntries(b)
	var verifying, summing time.Duration
	for b.Loop() {
		start := time.Now()
		_, err := Verify(os.DirFS(dir), "")
		check(b, err)
		verifying += time.Since(start)
		start = time.Now()
		check(b, exec.CommandContext(b.Context(), "sha256sum", filepath.Join(dir, entriesFile)).Run())
		summing += time.Since(start)
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(verifying)/float64(summing), "x-sha256sum")
	b.ReportMetric(float64(memory.Sys)/1e6, "MB")
}

// millionEntries writes the export directly, so that the memory measured is not a database's.
func millionEntries(b *testing.B) string {
	dir, key := b.TempDir(), ed25519.NewKeyFromSeed(testKey)
	log := &Log{options: Options{Redact: strings.Clone}.orDefaults(), digestKey: testKey}
	bodies := log.encode([]pending{log.capture(Entry{
		Event: "action.allowed", Run: "run_0mxk3f2a1qh7d2m4wz5", Connection: "browser", Tool: "browser_navigate",
		Account: "https://vendor.example", Digest: "1", Reason: "it only reads", Data: map[string]string{"url": "https://vendor.example/bills"},
	})})
	file, err := os.Create(filepath.Join(dir, entriesFile))
	check(b, err)
	entries, checkpoints, end := bufio.NewWriter(file), []string{}, origin()
	for range 1_000_000 {
		var line string
		line, end = end.line(bodies[0])
		fmt.Fprintln(entries, line)
		if end.seq%checkpointEvery == 0 {
			checkpoints = append(checkpoints, signCheckpoint(key, end))
		}
	}
	publicKey, err := encodeKey(fmt.Sprintf("%x", key.Public()))
	check(b, errors.Join(err, entries.Flush(), file.Close()))
	for name, content := range map[string]string{keyFile: publicKey, headFile: head{origin(), end, "now"}.sign(key), checkpointsFile: text(checkpoints)} {
		check(b, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	return dir
}
