package store_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"belay/internal/store"
	"belay/internal/store/storetest"
)

const oddBytes = "\\x00\x00\xff"

func addPictures(t *testing.T, db *store.DB, prefix string, count int) error {
	for i := range count {
		if err := execute(t, db, `INSERT INTO recorded_pictures VALUES ($1, $2, 0, '007', $3)`, fmt.Sprint(prefix, i), int64(1)<<60, []byte(oddBytes)); err != nil {
			return err
		}
	}
	return nil
}

func holdsPictures(t *testing.T, db *store.DB, want int) {
	t.Helper()
	var all, whole int
	check(t, db.QueryRowContext(t.Context(), `SELECT count(*), count(*) FILTER (WHERE position = $1 AND run = '007' AND jpeg = $2) FROM recorded_pictures`,
		int64(1)<<60, []byte(oddBytes)).Scan(&all, &whole))
	if all != want || whole != want {
		t.Errorf("%d pictures, %d of them whole; want %d", all, whole, want)
	}
}

func TestReplacingStopsThoseWhoHadItOpen(t *testing.T) {
	t.Parallel()
	storetest.EachSource(t, func(t *testing.T, source string) {
		daemon, saved := storetest.OpenSource(t, source), filepath.Join(t.TempDir(), "saved.db")
		check(t, addPictures(t, daemon, "before", 60))
		check(t, daemon.SaveAs(t.Context(), saved))
		check(t, addPictures(t, daemon, "after", 1))
		check(t, storetest.OpenSource(t, source).Replace(t.Context(), storetest.OpenSource(t, saved)))
		if err := addPictures(t, daemon, "stale", 1); !errors.Is(err, store.ErrLost) {
			t.Fatalf("got %v", err)
		}
		<-daemon.Lost()
		holdsPictures(t, storetest.OpenSource(t, source), 60)
	})
}

func hasPictures(ctx context.Context, db *store.DB) (has bool, err error) {
	err = db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM recorded_pictures`).Scan(&has)
	return has, err
}

func TestAMovedFileLeadsToPostgres(t *testing.T) {
	t.Parallel()
	path, url := filepath.Join(t.TempDir(), "belay.db"), storetest.PostgresURL(t)
	daemon := storetest.OpenSource(t, path)
	check(t, addPictures(t, daemon, "before", 3))
	check(t, storetest.OpenSource(t, path).MoveTo(t.Context(), url, hasPictures))
	if err := daemon.Check(t.Context()); !errors.Is(err, store.ErrLost) {
		t.Errorf("got %v", err)
	}
	again := storetest.OpenSource(t, path)
	if holdsPictures(t, again, 3); !again.Postgres {
		t.Error("still on SQLite")
	}
	fails(t, storetest.Open(t).MoveTo(t.Context(), url, hasPictures), "already holds a belay home")
}
