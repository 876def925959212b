package store_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"belay/internal/store"
	"belay/internal/store/storetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func execute(t *testing.T, db *store.DB, statement string, args ...any) error {
	_, err := db.Change(t.Context(), statement, args...)
	return err
}

func add(t *testing.T, db *store.DB, word string) error {
	return execute(t, db, `INSERT INTO words VALUES ($1)`, word)
}

func holds(t *testing.T, db *store.DB, want ...string) {
	t.Helper()
	got, err := store.Rows(t.Context(), db, func(r *sql.Rows, word *string) error { return r.Scan(word) }, `SELECT word FROM words`)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("holds %.20q, want %q: %v", got, want, err)
	}
}

// withWord opens a new SQLite database that holds one word.
func withWord(t *testing.T, word string) (*store.DB, string) {
	path := filepath.Join(t.TempDir(), "a folder?#", "belay.db")
	check(t, os.Mkdir(filepath.Dir(path), 0o700))
	db := storetest.OpenSource(t, path)
	check(t, execute(t, db, `CREATE TABLE words (word TEXT)`))
	check(t, add(t, db, word))
	return db, path
}

func TestManyCanOpenAFreshDatabaseAtOnce(t *testing.T) {
	t.Parallel()
	storetest.EachSource(t, func(t *testing.T, source string) {
		var openers sync.WaitGroup
		for range 4 {
			openers.Go(func() {
				db, err := store.Open(t.Context(), source)
				if err == nil {
					err = db.Close()
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		openers.Wait()
	})
}

func TestANewerDatabaseIsRefused(t *testing.T) {
	t.Parallel()
	storetest.EachSource(t, func(t *testing.T, source string) {
		check(t, execute(t, storetest.OpenSource(t, source), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, true)`))
		_, err := store.Open(t.Context(), source)
		fails(t, err, "install the newer belay")
	})
}

func TestAFullDiskRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	db, _ := withWord(t, "before")
	check(t, execute(t, db, `PRAGMA max_page_count = 1`)) // the file may not grow
	fails(t, add(t, db, strings.Repeat("x", 1<<20)), "is full: free some space")
	check(t, execute(t, db, `PRAGMA max_page_count = 100000`))
	check(t, add(t, db, "after"))
	holds(t, db, "before", "after")
}

func TestALockedDatabaseRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	db, path := withWord(t, "before")
	check(t, storetest.OpenSource(t, path).Write(t.Context(), func(*sql.Tx) error {
		fails(t, add(t, db, "during"), "locked by another program")
		holds(t, db, "before")
		return nil
	}))
	check(t, add(t, db, "after"))
	holds(t, db, "before", "after")
}

func TestADeletedFileRefusesAndIsPutBack(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"", "-wal", "*"} {
		db, path := withWord(t, "before")
		doomed, _ := filepath.Glob(path + pattern)
		for _, file := range doomed {
			check(t, os.Remove(file))
		}
		if err := add(t, db, "during"); !errors.Is(err, store.ErrLost) {
			t.Fatalf("belay.db%s: got %v", pattern, err)
		}
		<-db.Lost()
		check(t, db.Close())
		holds(t, storetest.OpenSource(t, path), "before")
	}
}

func TestAReplacedFileRefusesAndBothAreKept(t *testing.T) {
	t.Parallel()
	db, path := withWord(t, "old")
	other, otherPath := withWord(t, "new")
	check(t, other.Close())
	check(t, os.Rename(otherPath, path))
	fails(t, add(t, db, "during"), "deleted or replaced")
	check(t, db.Close())
	holds(t, storetest.OpenSource(t, path), "new")
	rescued, _ := filepath.Glob(path + ".rescued-*")
	holds(t, storetest.OpenSource(t, rescued[0]), "old")
}

func TestAFileCopiedOntoItRefusesAndStaysWhole(t *testing.T) {
	t.Parallel()
	other, otherPath := withWord(t, "other")
	check(t, other.Close())
	for source, want := range map[string]string{"another": "other", "an older copy": "first", "a backup": "first"} {
		db, path := withWord(t, "first")
		check(t, errors.Join(db.SaveAs(t.Context(), path+".backup"), db.Close()))
		copied, err := os.ReadFile(map[string]string{"another": otherPath, "an older copy": path, "a backup": path + ".backup"}[source])
		check(t, err)
		db = storetest.OpenSource(t, path)
		check(t, add(t, db, "in the file"))
		_, err = db.Writer.ExecContext(t.Context(), `PRAGMA wal_checkpoint`)
		check(t, errors.Join(err, add(t, db, "in the log"), os.WriteFile(path, copied, 0o600)))
		if err := add(t, db, "during"); !errors.Is(err, store.ErrLost) {
			t.Fatalf("%s: got %v", source, err)
		}
		check(t, db.Close())
		holds(t, storetest.OpenSource(t, path), want)
	}
}

func TestAnotherProgramsWorkThroughSQLiteLosesNothing(t *testing.T) {
	t.Parallel()
	db, path := withWord(t, "before")
	other := storetest.OpenSource(t, path)
	for _, statement := range []string{`PRAGMA wal_checkpoint(TRUNCATE)`, `VACUUM`, `PRAGMA user_version = 1`, `PRAGMA wal_checkpoint`} {
		_, err := other.Writer.ExecContext(t.Context(), statement)
		check(t, errors.Join(err, execute(t, db, `SELECT 1`)))
	}
	check(t, errors.Join(add(t, db, "after"), other.Close(), db.Close()))
	holds(t, storetest.OpenSource(t, path), "before", "after")
}

func TestAFileThatIsNoDatabaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	path, content := filepath.Join(t.TempDir(), "belay.db"), strings.Repeat("words ", 1000)
	check(t, os.WriteFile(path, []byte(content), 0o600))
	_, err := store.Open(t.Context(), path)
	fails(t, err, "belay restore")
	if left, _ := os.ReadFile(path); string(left) != content {
		t.Error("the file was changed")
	}
}
