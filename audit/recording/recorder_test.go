package recording

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"pgregory.net/rapid"

	"belay/internal/config"
	"belay/internal/store"
	"belay/internal/store/storetest"
)

var noon = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)

type clock struct{ sinceNoon atomic.Int64 }

func (c *clock) pass(d time.Duration) time.Time {
	return noon.Add(time.Duration(c.sinceNoon.Add(int64(d))))
}

func open(t testing.TB, db *store.DB, options Options) *Recorder {
	if options.Redact == nil {
		options.Redact = strings.Clone
	}
	options.RedactJSON = func(data []byte) []byte { return []byte(options.Redact(string(data))) }
	r, err := Open(db, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// all reads every page, and returns the ids.
func all(t rapid.TB, r *Recorder, filter ReceiptFilter) (ids []string) {
	t.Helper()
	for {
		receipts, next, err := r.Receipts(context.Background(), filter)
		if err != nil {
			t.Fatal(err)
		}
		for _, receipt := range receipts {
			ids = append(ids, receipt.ID)
		}
		if filter.After = next; next == "" {
			return ids
		}
	}
}

func TestARunIsReadBackWithItsStepsAndPictures(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		var now clock
		tick := func() time.Time { return now.pass(time.Second) }
		r := open(t, db, Options{Now: tick})
		usage := Usage{10, 5, decimal.RequireFromString("0.000015")}
		r.Start(Run{ID: "run", Room: "payables", Door: "job", Job: "bills"})
		r.Record(Receipt{ID: "a", Run: "run", Tool: "model", Usage: usage})
		held := Receipt{ID: "b", Run: "run", Status: "held", Started: tick(), Attention: true}
		r.Record(held)
		r.Picture("run", []byte("page"))
		r.Record(Receipt{ID: "c", Run: "run"})
		held.Status, held.Attention = "done", false
		r.Record(held)
		r.End("run", "done")
		r.End("run", "interrupted")

		steps := must(r.Steps(t.Context(), "run"))
		if len(steps) != 3 || steps[1].Status != "done" || steps[1].Attention || steps[0].Usage.Cost.String() != "0.000015" {
			t.Fatalf("steps: %+v", steps)
		}
		if steps[0].Picture != "" || steps[2].Picture != "" || string(must(r.JPEG(t.Context(), steps[1].Picture))) != "page" {
			t.Errorf("pictures: %+v", steps)
		}
		runs, _, err := r.Runs(t.Context(), RunFilter{Job: "bills"})
		if err != nil || len(runs) != 1 || runs[0].State != "done" || runs[0].Ended.IsZero() {
			t.Errorf("runs: %+v, %v", runs, err)
		}
		if err := db.Write(t.Context(), r.Deletion(t.Context(), "run")); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Run(t.Context(), "run"); !errors.Is(err, ErrNotFound) || len(all(t, r, ReceiptFilter{})) != 0 {
			t.Errorf("after deletion: %v", err)
		}
	})
}

func TestFiltersAndPagesLoseNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := open(t, db, Options{})
		for i := range 8 { // all at one instant
			r.Record(Receipt{ID: fmt.Sprint(i), Started: noon, Room: []string{"", "a"}[i%2], Status: []string{"done", "failed"}[i/4], Attention: i > 5})
		}
		if err := r.Dismiss(t.Context(), "6"); err != nil {
			t.Fatal(err)
		}
		for want, filter := range map[string]ReceiptFilter{
			"76543210": {Page: Page{Limit: 3}}, "7531": {Room: "a", Page: Page{Limit: 2}},
			"64": {Room: NoRoom, Status: "failed"}, "7": {Attention: true}, "": {Person: "' OR 1=1 --\x00"},
		} {
			if got := strings.Join(all(t, r, filter), ""); got != want {
				t.Errorf("%+v: got %q, want %q", filter, got, want)
			}
		}
		if _, _, err := r.Receipts(t.Context(), ReceiptFilter{Page: Page{After: "x"}}); !errors.Is(err, ErrCursor) {
			t.Errorf("bad cursor: %v", err)
		}
	})
}

func TestOddAndHugeReceiptsAreStoredWithoutSecrets(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := open(t, db, Options{Redact: strings.NewReplacer("hunter2", "***").Replace})
		r.Record(Receipt{
			ID: "odd", Connection: "a\x00\xff", Tool: "hunter2", Args: json.RawMessage("{not JSON \xff hunter2"),
			Files: []string{"hunter2.pdf"}, Actions: json.RawMessage("[\"\xffhunter2\"]"), Text: "\x00",
		})
		r.Record(Receipt{ID: "huge", Text: strings.Repeat("x", maxText-3) + "hunter2" + strings.Repeat("y", maxWaiting)})
		for _, id := range []string{"odd", "huge"} {
			receipt := must(r.Receipt(t.Context(), id))
			if stored := must(json.Marshal(receipt)); bytes.Contains(stored, []byte("hun")) || len(stored) > 2*maxText || receipt.Clipped != (id == "huge") {
				t.Errorf("%s: %.300s", id, stored)
			}
		}
	})
}

func TestLimitsRemoveTheOldestAndPicturesFirst(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		var now clock
		r := open(t, db, Options{Now: func() time.Time { return now.pass(0) }, Settings: func() config.Records { return config.Records{RecordingMB: 1, RecordingAge: 30 * 24 * time.Hour} }})
		r.Start(Run{ID: "run"})
		for i := range 30 {
			now.pass(time.Hour)
			r.Record(Receipt{ID: fmt.Sprintf("%02d", i), Run: "run", Text: "done"})
			r.Picture("run", make([]byte, 100<<10))
		}
		r.End("run", "done")
		steps := must(r.Steps(t.Context(), "run"))
		if first := slices.IndexFunc(steps, func(s Step) bool { return s.Picture != "" }); len(steps) != 30 || first != 21 && first != 20 {
			t.Errorf("%d steps, pictures from %d", len(steps), first)
		}

		now.pass(30*24*time.Hour - 90*time.Minute)
		if err := r.prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		if left := all(t, r, ReceiptFilter{}); !slices.Equal(left, []string{"29", "28"}) || must(r.Run(t.Context(), "run")).ID != "run" {
			t.Errorf("left by age: %v", left)
		}

		for i := range 40 {
			now.pass(time.Hour)
			r.Record(Receipt{ID: fmt.Sprint("big", i), Text: strings.Repeat("x", 50<<10)})
		}
		if left := all(t, r, ReceiptFilter{}); len(left) < 15 || len(left) > 20 || left[0] != "big39" {
			t.Errorf("left by size: %v", left)
		}
		if err := r.prune(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Run(t.Context(), "run"); !errors.Is(err, ErrNotFound) {
			t.Errorf("old run: %v", err)
		}
	})
}

func TestAnyMixOfFiltersIsSettledInOneIndex(t *testing.T) {
	db, filters := storetest.Open(t), []string{"room", "person", "connection", "status", "attention"}
	for mix := 1; mix < 1<<len(filters); mix++ {
		var terms []string
		for i, column := range filters {
			if mix>>i&1 == 1 {
				terms = append(terms, column+" = 1")
			}
		}
		plan := must(store.Rows(t.Context(), db, func(rows *sql.Rows, step *string) error { return rows.Scan(new(int), new(int), new(int), step) },
			`EXPLAIN QUERY PLAN SELECT id FROM receipts WHERE `+strings.Join(terms, " AND ")+` ORDER BY position DESC, id DESC LIMIT 51`))
		if len(plan) != 1 || !strings.Contains(plan[0], "COVERING INDEX") {
			t.Errorf("%v: %v", terms, plan)
		}
	}
}

// BenchmarkReceiptPages reports how much longer a page takes among 100,000 receipts than among 1,000.
func BenchmarkReceiptPages(b *testing.B) {
	fill := func(count int) *Recorder {
		r := open(b, storetest.Open(b), Options{})
		for i := range count {
			r.Record(Receipt{
				Run: fmt.Sprint("run", i/25), Room: fmt.Sprint("room", i%3), Person: fmt.Sprint("person", i%5), Connection: fmt.Sprint("connection", i%4),
				Status: fmt.Sprint("status", i%7), Attention: i%10 == 0, Text: strings.Repeat("text ", 100), Started: noon.Add(time.Duration(i) * time.Second),
			})
			if i%5000 == 0 || i == count-1 {
				r.catchUp(b.Context())
			}
		}
		return r
	}
	small, large := fill(1000), fill(100_000)
	for name, filter := range map[string]ReceiptFilter{
		"newest": {}, "oldest": {Page: Page{After: fmt.Sprint(noon.Add(time.Minute).UnixMicro())}}, "attention": {Attention: true},
		"room": {Room: "room1"}, "two": {Room: "room1", Status: "status2"}, "none": {Room: "room1", Person: "person1", Status: "unknown"},
		"none-of-four": {Room: "room1", Person: "nobody", Connection: "connection1", Status: "status2"},
	} {
		b.Run(name, func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, r := range []*Recorder{small, large} {
					start := time.Now()
					if _, _, err := r.Receipts(b.Context(), filter); err != nil {
						b.Fatal(err)
					}
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[1])/float64(took[0]), "x-of-1000")
			b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "ms/page")
		})
	}
}

// BenchmarkRecord times all the work of recording one call, its share of the batch included.
func BenchmarkRecord(b *testing.B) {
	r := open(b, storetest.Open(b), Options{})
	receipt := Receipt{Run: "run", Tool: "browser_click", Args: json.RawMessage(`{"target":"e5"}`), Text: strings.Repeat("text ", 200)}
	for i := 0; b.Loop(); i++ {
		if r.Record(receipt); i%20 == 0 {
			r.catchUp(b.Context())
		}
	}
}
