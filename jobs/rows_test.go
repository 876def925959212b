package jobs

import (
	"crypto/sha256"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/guard"
	"belay/internal/checkout"
	"belay/internal/store"
	"belay/internal/store/storetest"
	"belay/jobs/steps"
)

func (b *bench) runToEnd(job string) Run {
	id, _, err := b.RunNow(b.t.Context(), "kim", job, false)
	if err != nil {
		b.t.Fatal(err)
	}
	return must(b.Follow(b.t.Context(), id, func(string) {}))
}

const notingJob = `jobs: {j: {steps: [{for_each: "['a', 'b', 'c']", once_per: row, steps: [note_save: {text: "${{ row }}"}]}]}}`

func TestRowsFromBeforeStepsWereKeptStayDone(t *testing.T) {
	t.Parallel()
	migration := string(must(os.ReadFile(filepath.Join(checkout.Root(), "internal/store/migrations/014_job_rows.sql"))))
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		must(db.Change(t.Context(), `CREATE TABLE job_rows_done (job TEXT, digest TEXT, card TEXT)`))
		for _, mark := range [][2]string{{"a", ""}, {"a", "card_1"}, {"b", "card_2"}, {"b", "card_3"}} {
			must(db.Change(t.Context(), `INSERT INTO job_rows_done VALUES ('j', $1, $2)`, fmt.Sprintf("%x", sha256.Sum256([]byte(`row:"`+mark[0]+`"`))), mark[1]))
		}
		for statement := range strings.SplitSeq(migration, ";\n") {
			if strings.Contains(statement, "job_rows_done") {
				must(db.Change(t.Context(), statement))
			}
		}
		// A card that is gone may have run, so only a person can say.
		b := start(t, db, "2027-03-01 07:00:00", notingJob)
		if run := b.runToEnd("j"); !strings.Contains(run.Summary, "Steps: 1 done.\nRows left out: 1 already through, 1 with an unknown outcome") {
			t.Fatal(run.Summary)
		}
		rows, _, err := b.Rows(t.Context(), "j", 0)
		if err != nil || len(rows) != 3 || !rows[0].NeedsWord {
			t.Fatalf("%+v: %v", rows, err)
		}
		for range 2 {
			if err := b.SettleRow(t.Context(), "kim", "j", rows[0].ID, NotHappened); err != nil {
				t.Fatal(err)
			}
		}
		if err := b.Forget(t.Context(), "kim", "j", "a"); err != nil {
			t.Fatal(err)
		}
		if run := b.runToEnd("j"); run.Summary != "Steps: 2 done.\nRows left out: 1 already through." {
			t.Error(run.Summary)
		}
	})
}

func TestARestoredBackupDoubtsWhatWaitedOnACard(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		b := start(t, db, "2027-03-01 07:00:00", `jobs: {j: {unattended: deny, steps: [{for_each: "['a']", once_per: row, steps: [approve: Go on]}]}}`)
		b.runToEnd("j")
		if err := db.Write(t.Context(), func(tx *sql.Tx) error { return Abandon(t.Context(), tx, b.Now()) }); err != nil {
			t.Fatal(err)
		}
		if rows, _, err := b.Rows(t.Context(), "j", 0); err != nil || rows[0].State != steps.RowUnknown || !rows[0].NeedsWord {
			t.Errorf("%+v: %v", rows, err)
		}
	})
}

func TestAnApprovalWrittenIntoTheDatabaseDoesNothing(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		b := start(t, db, "2027-03-01 07:00:00", `jobs: {j: {unattended: deny, steps: [approve: Go on, note_save: {text: went}]}}`)
		b.runToEnd("j")
		must(db.Change(t.Context(), `UPDATE cards SET state = 'executing', answer = '{"by":"kim","choice":"once"}', decided = $1`, time.Now().UnixMilli()))
		b.Guard.Changed()
		b.await(Failed, 2)
		if notes := must(store.Rows(t.Context(), db, scanText, `SELECT body FROM notes`)); len(notes) != 0 {
			t.Error(notes)
		}
	})
}

func TestAnAnswerIsFollowedUpAndItsRunRestated(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		first := time.Now().UTC().AddDate(0, 0, -2) // cards are answered by the real clock
		b := start(t, db, first.Format(time.DateTime),
			`jobs: {j: {unattended: deny, timezone: UTC, steps: [{for_each: "['a', 'b']", once_per: row, steps: [approve: Go on, {note_save: {text: "${{ row }} ${{ today }}"}}]}]}}`)
		night := b.runToEnd("j")
		b.set(first.AddDate(0, 0, 1).Format(time.DateTime))
		later := b.runToEnd("j")
		pending := must(b.Guard.Cards(t.Context(), guard.CardFilter{State: guard.StatePending}))
		if notices := must(b.Notices(t.Context(), pending)); len(notices) != 1 || notices[0].Headline != "J: 2 ready" {
			t.Fatalf("%+v", notices)
		}
		for _, item := range must(b.Review(t.Context(), later.ID)).Ready {
			decision := guard.Decision{Choice: map[string]guard.Choice{"a": guard.Once, "b": guard.Reject}[item.Card.Row], Digest: item.Card.Digest}
			if err := b.Guard.Decide(t.Context(), guard.Person{Name: "kim", Role: guard.Member}, item.Card.ID, decision); err != nil {
				t.Fatal(err)
			}
		}
		eventually(t, "the night's run is restated", func() bool { return must(b.Run(t.Context(), night.ID)).State == Rejected })
		review, notes := must(b.Review(t.Context(), later.ID)), must(store.Rows(t.Context(), db, scanText, `SELECT body FROM notes`))
		if fmt.Sprint(notes) != "[a "+first.Format(time.DateOnly)+"]" || len(review.Answered) != 2 || review.Latest.Cause != "kim" {
			t.Errorf("notes %q, %+v", notes, review)
		}
		if run := b.runToEnd("j"); run.Summary != "Rows left out: 2 already through." {
			t.Error(run.Summary)
		}
	})
}
