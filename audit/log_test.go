package audit

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

var testKey = bytes.Repeat([]byte{7}, 32)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, db *store.DB, options Options) *Log {
	t.Helper()
	if options.Redact == nil {
		options.Redact = strings.Clone
	}
	log, err := Open(t.Context(), db, testKey, options)
	check(t, err)
	t.Cleanup(func() { check(t, log.Close()) })
	return log
}

func execute(t testing.TB, db *store.DB, statement string) {
	t.Helper()
	_, err := db.Change(t.Context(), statement)
	check(t, err)
}

// exported returns the folder and the lines of an export that verifies.
func exported(t testing.TB, db *store.DB) (string, []string) {
	t.Helper()
	dir := t.TempDir()
	check(t, Export(t.Context(), db, dir, nil))
	_, err := Verify(os.DirFS(dir), "")
	check(t, err)
	text, err := os.ReadFile(filepath.Join(dir, entriesFile))
	check(t, err)
	return dir, strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func events(t testing.TB, db *store.DB) (names []string) {
	t.Helper()
	_, lines := exported(t, db)
	for _, line := range lines {
		var entry Entry
		check(t, json.Unmarshal([]byte(line), &entry))
		names = append(names, entry.Event)
	}
	return names
}

func TestAChangeAndItsEntryAreStoredTogetherOrNotAtAll(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		log := open(t, db, Options{})
		execute(t, db, `CREATE TABLE done (name TEXT)`)
		commit := func(name string, failure error) error {
			return log.Commit(t.Context(), func(tx *sql.Tx) error {
				_, err := tx.ExecContext(t.Context(), `INSERT INTO done VALUES ($1)`, name)
				return errors.Join(err, failure)
			}, Entry{Event: name})
		}
		log.Note(Entry{Event: "read"})
		conflict := errors.New("conflict")
		if err := commit("conflicting", conflict); !errors.Is(err, conflict) {
			t.Errorf("got %v", err)
		}
		execute(t, db, `ALTER TABLE audit_entries RENAME TO away`)
		if commit("unrecorded", nil) == nil {
			t.Error("a change went through without its entry")
		}
		execute(t, db, `ALTER TABLE away RENAME TO audit_entries`)
		check(t, commit("approved", nil))

		done, err := store.Rows(t.Context(), db, func(r *sql.Rows, name *string) error { return r.Scan(name) }, `SELECT name FROM done`)
		check(t, err)
		if got := events(t, db); !slices.Equal(got, []string{"read", "approved"}) || !slices.Equal(done, []string{"approved"}) {
			t.Errorf("entries %v, changes %v", got, done)
		}
	})
}

func TestSeveralWritersMakeOneChain(t *testing.T) {
	storetest.EachSource(t, func(t *testing.T, source string) {
		var writers sync.WaitGroup
		for range 3 {
			log := open(t, storetest.OpenSource(t, source), Options{})
			for range 2 {
				writers.Go(func() {
					for range 10 {
						for range 19 {
							log.Note(Entry{Event: "read"})
						}
						if err := log.Commit(t.Context(), nil, Entry{Event: "approved"}); err != nil {
							t.Error(err)
						}
					}
				})
			}
		}
		writers.Wait()
		if got := len(events(t, storetest.OpenSource(t, source))); got != 1200 {
			t.Errorf("%d entries", got)
		}
	})
}

func TestNotesThatCannotBeWrittenLeaveAGap(t *testing.T) {
	db := storetest.Open(t)
	log := open(t, db, Options{})
	execute(t, db, `ALTER TABLE audit_entries RENAME TO away`)
	log.Note(Entry{Event: "huge, yet kept", Data: strings.Repeat("x", maxWaiting)})
	for range 260 {
		log.Note(Entry{Event: "read", Data: strings.Repeat("x", maxWaiting/256-262)})
	}
	execute(t, db, `ALTER TABLE away RENAME TO audit_entries`)
	check(t, log.Commit(t.Context(), nil, Entry{Event: "approved"}))
	dir, lines := exported(t, db)
	report, err := Verify(os.DirFS(dir), log.Fingerprint())
	if err != nil || report.Gaps != 1 || len(lines) != 258 || !strings.Contains(lines[0], "huge") || !strings.Contains(lines[256], "5 entries of reads") {
		t.Errorf("%+v, %v, %q", report, err, lines[len(lines)-2:])
	}
}

func TestEntriesHoldNoValuesAndNeverASecret(t *testing.T) {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte("4017")))
	entry := Entry{Event: "approved", Digest: digest, Reason: "typed \"a<b\"\x00\xff", Data: map[string]any{ //nolint:gosec // made up
		"url": "https://kim:pw@bank.example/pay;sid=acct-one?to=acct-one#acct-one", "path": "bills/march.pdf",
		"form":    map[string]any{"to": "acct-one", "sum": 4017, "path": "acct-one", "password": `"a<b"`, "kim@example.com": true},
		"history": slices.Repeat([]string{"acct-one"}, 100),
	}}
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		var settings config.Records
		log := open(t, db, Options{Redact: strings.NewReplacer(`"a<b"`, "[secret]").Replace, Settings: func() config.Records { return settings }})
		check(t, log.Commit(t.Context(), nil, entry))
		settings.AuditValues = true
		check(t, log.Commit(t.Context(), nil, entry))
		_, lines := exported(t, db)
		for _, want := range []string{`"$.form.sum":"number"`, `"$.form.password":"string(8)"`, `"paths":["bills/march.pdf","https://bank.example/pay"]`} {
			if !strings.Contains(lines[0], want) {
				t.Errorf("no %s in %s", want, lines[0])
			}
		}
		for _, value := range []string{"acct-one", ":4017", "kim", digest} {
			if strings.Contains(lines[0], value) {
				t.Errorf("%s in %s", value, lines[0])
			}
		}
		if !strings.Contains(lines[1], `"sum":4017`) || strings.Contains(lines[0]+lines[1], `u003cb`) {
			t.Errorf("with values on: %s", lines[1])
		}
	})
}

func TestWhatRetentionLeavesStillVerifies(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		const day = 24 * time.Hour
		var mu sync.Mutex
		now := time.Now()
		pass := func(d time.Duration) time.Time { mu.Lock(); defer mu.Unlock(); now = now.Add(d); return now }
		log := open(t, db, Options{Now: func() time.Time { return pass(0) }, Settings: func() config.Records { return config.Records{AuditAge: 180 * day} }})
		check(t, log.Commit(t.Context(), nil, slices.Repeat([]Entry{{Event: "old"}}, pruneBatch+999)...))
		pass(2 * day)
		check(t, log.Commit(t.Context(), nil, Entry{Event: "young"}))
		pass(179 * day)
		check(t, log.prune(t.Context()))
		check(t, log.prune(t.Context()))
		if got := events(t, db); !slices.Equal(got, []string{"young", "audit.pruned", "audit.pruned"}) {
			t.Errorf("left: %v", got)
		}

		// Making an entry look old does not get it removed.
		execute(t, db, `UPDATE audit_entries SET line = REPLACE(line, '"time":"2', '"time":"1')`)
		if err := log.prune(t.Context()); err == nil || !strings.Contains(err.Error(), "entry 6000 is bad") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAHeadSignedByAnotherKeyIsNeverExtended(t *testing.T) {
	db := storetest.Open(t)
	log := open(t, db, Options{})
	check(t, log.Commit(t.Context(), nil, Entry{Event: "approved"}))
	if _, err := Open(t.Context(), db, bytes.Repeat([]byte{8}, 32), Options{Redact: strings.Clone}); err == nil {
		t.Error("opened with another key")
	}
	if _, err := Open(t.Context(), db, testKey, Options{}); err == nil {
		t.Error("opened with no redactor")
	}
	execute(t, db, `UPDATE audit_head SET signed = REPLACE(signed, 'up to entry 1', 'up to entry 0')`)
	if err := log.Commit(t.Context(), nil, Entry{Event: "approved"}); err == nil || !strings.Contains(err.Error(), "altered") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkNote(b *testing.B) {
	log := open(b, storetest.Open(b), Options{})
	for i := 0; b.Loop(); i++ {
		if log.Note(Entry{Event: "read", Run: "run", Tool: "browser_click", Data: json.RawMessage(`{"target":"e5"}`)}); i%20 == 0 {
			check(b, log.notes.Flush(b.Context()))
		}
	}
}

// BenchmarkExport sets the time per entry of a large export against that of a small one.
func BenchmarkExport(b *testing.B) {
	exporter := func(thousands int) func() time.Duration {
		db := storetest.Open(b)
		log := open(b, db, Options{})
		entries := slices.Repeat([]Entry{{Event: "read", Run: "run", Tool: "browser_click"}}, 1000)
		for range thousands {
			check(b, log.Commit(b.Context(), nil, entries...))
		}
		return func() time.Duration {
			start := time.Now()
			check(b, Export(b.Context(), db, b.TempDir(), nil))
			return time.Since(start)
		}
	}
	small, large := exporter(10), exporter(200)
	var smallTook, largeTook time.Duration
	for b.Loop() {
		smallTook, largeTook = smallTook+small(), largeTook+large()
	}
	b.ReportMetric(float64(largeTook)/20/float64(smallTook), "growth")
	b.ReportMetric(float64(largeTook.Milliseconds())/float64(b.N), "ms/200000")
}
