package recording

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"belay/internal/store"
	"belay/internal/store/storetest"
)

func TestASearchFindsWordsAsPeopleTypeThem(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := open(t, db, Options{})
		r.Record(Receipt{ID: "a", Summary: Summary{Title: "Pay $1,240.50 to Larch Paper", Approver: "dana"}})
		r.Record(Receipt{ID: "b", Args: json.RawMessage(`{"lines": [{"memo": "Müller & Söhne, Straße INV1042", "sum": 77.10}]}`)})
		r.Record(Receipt{ID: "c", Text: "東京電力への支払い. Larch", Files: []string{"bills/march.pdf"}})
		for search, want := range map[string]string{
			"larch": "ac", " PAPER  larch ": "a", "1240.50": "a", "1.240,50": "a", "dana": "a", "muller sohne strasse": "b", "INV-1042": "b", "77.10": "b",
			"電力": "c", "march.pdf": "c", "memo": "", `larch" OR "muller`: "", "larch* NOT paper": "", "approver_64616e61": "", "larch\x00\xff%": "ac",
		} {
			if got := strings.Join(slices.Sorted(slices.Values(all(t, r, ReceiptFilter{Search: search}))), ""); got != want {
				t.Errorf("%q finds %q, want %q", search, got, want)
			}
		}
		if _, _, err := r.Receipts(t.Context(), ReceiptFilter{Search: "$ %"}); !errors.Is(err, ErrSearch) {
			t.Errorf("a search with no word gives %v", err)
		}
	})
}

// The index must give what reading every receipt would, whatever was stored again, dismissed or deleted.
func TestASearchAgreesWithReadingEveryReceipt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r, ctx, kept := open(t, db, Options{}), t.Context(), map[string]Receipt{}
		rapid.Check(t, func(t *rapid.T) {
			pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
			at := func(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }
			n := rapid.IntRange(10, 49).Draw(t, "receipt")
			receipt := Receipt{
				ID: fmt.Sprint(n), Started: at(n / 4), Run: fmt.Sprint("run", n%7), Room: []string{"", "a"}[n%2], Status: pick("done", "failed"),
				Text: pick("oak", "elm", "oak elm"), Summary: Summary{Approver: pick("", "dana", "lee")},
			}
			r.Record(receipt)
			if kept[receipt.ID] = receipt; n == 49 {
				must(0, db.Write(ctx, r.Deletion(ctx, "run3")))
				for id := 10; id < 50; id += 7 {
					delete(kept, fmt.Sprint(id))
				}
			}
			f := ReceiptFilter{
				Search: pick("", "oak", "elm oak"), Room: pick("", NoRoom, "a"), Status: pick("", "done"), Approver: pick("", "dana", AnyApprover),
				From: at(rapid.IntRange(0, 5).Draw(t, "from")), Before: at(rapid.IntRange(8, 14).Draw(t, "before")), Page: Page{Limit: 2},
			}
			var want []string
			for id, k := range kept {
				if (f.Search == "" || f.Search == "oak" && k.Text != "elm" || k.Text == "oak elm") && (f.Room == "" || stored("room", f.Room) == k.Room) &&
					(f.Status == "" || f.Status == k.Status) && (f.Approver == "" || f.Approver == k.Approver || f.Approver == AnyApprover && k.Approver != "") &&
					!k.Started.Before(f.From) && k.Started.Before(f.Before) {
					want = append(want, id)
				}
			}
			slices.SortFunc(want, func(a, b string) int { return strings.Compare(b, a) })
			if got := all(t, r, f); !slices.Equal(got, want) {
				t.Fatalf("%+v: got %v, want %v", f, got, want)
			}
		})
	})
}

func TestOlderAndRestoredReceiptsAreFound(t *testing.T) {
	storetest.EachSource(t, func(t *testing.T, source string) {
		ctx, saved := t.Context(), storetest.OpenSource(t, filepath.Join(t.TempDir(), "saved.db"))
		must(saved.Change(ctx, `INSERT INTO recorded_runs (id, position, ended, room, door, person, job, state) VALUES ('run', 1, 1, '', 'mcp', '', '', 'done')`))
		for i, body := range []string{`{"id": "0", "run": "run", "text": "Paid Larch Paper"}`, `not JSON`} {
			must(saved.Change(ctx, `INSERT INTO receipts (id, position, size, run, room, person, connection, status, attention, body)
				VALUES ($1, 1, 1, 'run', '', '', '', 'done', 0, $2)`, fmt.Sprint(i), body))
		}
		must(0, storetest.OpenSource(t, source).Replace(ctx, saved))
		r := open(t, storetest.OpenSource(t, source), Options{Summarize: func(context.Context, Receipt) (Summary, error) {
			return Summary{Approver: "dana", Page: "vendor.example/bills"}, nil
		}})
		must(0, r.catchUpIndex(ctx))
		if found := all(t, r, ReceiptFilter{Search: "larch", Approver: "dana"}); len(found) != 1 || must(r.Run(ctx, "run")).FirstPage != "vendor.example/bills" {
			t.Errorf("found %v", found)
		}
	})
}

// BenchmarkSearch times a page of results among 500,000 receipts of one year, in SQLite.
// Runs have 25 calls, and the last of each pays one of 2,000 vendors.
func BenchmarkSearch(b *testing.B) {
	const receipts = 500_000
	r, people := open(b, storetest.Open(b), Options{}), []string{"dana", "lee", "owner"}
	for i := range receipts {
		run := i / 25
		vendor := fmt.Sprintf("%c%c%c Supplies", 'a'+run%20, 'a'+run/20%10, 'a'+run/200%10)
		if run%2000 == 7 {
			vendor = "Larch Paper"
		}
		receipt := Receipt{
			ID: fmt.Sprintf("call_%07d", i), Run: fmt.Sprint("run", run), Room: fmt.Sprint("room", run%3), Person: people[run%3], Connection: "browser",
			Tool: []string{"browser_click", "browser_snapshot"}[i%2], Status: "done", Started: noon.Add(time.Duration(i) * time.Minute),
			Args: json.RawMessage(fmt.Sprintf(`{"target": "e%d"}`, i%90)), Summary: Summary{Site: "vendor.example"},
			Text: fmt.Sprintf("Page: Bill %d from %s. Due in 30 days. Total $%d.%02d. Home, Bills, Vendors, Reports, Sign out", run, vendor, run%5000, run%100),
		}
		if i%25 == 24 {
			receipt.Title, receipt.Payee, receipt.Approver = "Pay "+vendor, vendor, people[run%2]
		}
		if r.Record(receipt); i%indexBatch == indexBatch-1 {
			r.catchUp(b.Context())
		}
	}
	must(0, r.catchUpIndex(b.Context()))
	from, before := noon, noon.AddDate(0, 1, 0)
	for name, filter := range map[string]ReceiptFilter{
		"payee-month-approved": {Search: "Larch Paper", From: from, Before: before, Approver: AnyApprover},
		"rare-words":           {Search: "Larch Paper"},
		"common-words":         {Search: "bill vendors reports"},
		"common-word-month":    {Search: "bill", From: from, Before: before},
		"common-word-no-match": {Search: "bill", Room: "room1", Person: "dana"},
		"unknown-word":         {Search: "bill zeppelin"},
		"approver":             {Approver: "lee", Room: "room2"},
		"approver-no-match":    {Approver: "owner", Room: "room2"},
		"dates":                {From: from, Before: before},
		"never-together":       {Search: "click snapshot"}, // the worst case: each is in every second receipt
	} {
		b.Run(name, func(b *testing.B) {
			filter.NotStatus = "joined"
			var found []Receipt
			for b.Loop() {
				var err error
				if found, _, err = r.Receipts(b.Context(), filter); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/search")
			b.ReportMetric(float64(len(found)), "found")
		})
	}
}
