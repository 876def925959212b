package jobs

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"belay/agent"
	"belay/audit"
	"belay/audit/recording"
	"belay/browser"
	"belay/connectors"
	"belay/connectors/quickbooks"
	"belay/credentials"
	"belay/guard"
	"belay/internal/config"
	"belay/internal/home"
	"belay/internal/store"
	"belay/internal/store/storetest"
	"belay/jobs/prompt/prompttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

// bench is a daemon's parts around a scheduler, with a clock that stands still until it is set.
type bench struct {
	*Scheduler
	t     testing.TB
	clock atomic.Int64
}

func start(t testing.TB, db *store.DB, now, settings string) *bench {
	ctx, key, dir := t.Context(), bytes.Repeat([]byte{1}, 32), home.Dir(t.TempDir())
	cfg := must(config.Parse([]byte("workspace: "+t.TempDir()+"\n"+settings), CheckConfig()))
	vault := must(credentials.Open(ctx, db, dir))
	log := must(audit.Open(ctx, db, key, audit.Options{Redact: vault.Redact}))
	recorder := must(recording.Open(db, recording.Options{Redact: vault.Redact, RedactJSON: vault.RedactJSON}))
	g := must(guard.New(ctx, guard.Options{DB: db, Log: log, Recorder: recorder, Key: key, Config: cfg, Redact: vault.Redact, RedactJSON: vault.RedactJSON}))
	browsers := browser.NewPool(browser.Outside{Config: g.Config})
	registry := connectors.NewRegistry(connectors.Env{DB: db, Log: log, Vault: vault, Config: g.Config, Home: dir})
	door := agent.New(agent.Options{Home: dir, DB: db, Log: log, Vault: vault, Guard: g, Browsers: browsers, Registry: registry})
	b := &bench{t: t}
	b.set(now)
	b.Scheduler = New(Options{Door: door, Recorder: recorder, Now: func() time.Time { return time.UnixMilli(b.clock.Load()) }})
	t.Cleanup(func() {
		b.Close()
		door.Close()
		browsers.Close()
		g.Close()
		_, _ = recorder.Close(), log.Close()
	})
	return b
}

func (b *bench) set(now string) { b.clock.Store(must(time.Parse(time.DateTime, now)).UnixMilli()) }

func (b *bench) runs(job string) []Run {
	runs, _, err := b.History(b.t.Context(), job, "")
	if err != nil {
		b.t.Fatal(err)
	}
	return runs
}

// expect waits until the timetable has the job's next start, and checks how many runs it has had by then.
func (b *bench) expect(job, next string, runs int) {
	b.t.Helper()
	eventually(b.t, "the next start is "+next, func() bool {
		return store.Time(must(b.entries(b.t.Context(), b.DB))[job].next).UTC().Format(time.DateTime) == next
	})
	if got := len(b.runs(job)); got != runs {
		b.t.Fatalf("before %s: %d runs, want %d", next, got, runs)
	}
}

func (b *bench) states() map[State]int {
	counts := map[State]int{}
	for _, run := range must(selectRuns(b.t.Context(), b.DB, `1 = 1`)) {
		counts[run.State]++
	}
	return counts
}

func (b *bench) await(state State, count int) {
	b.t.Helper()
	eventually(b.t, fmt.Sprint(count, " runs are ", state), func() bool { return b.states()[state] == count })
}

func numberedJobs(count int, format string) string {
	settings := []byte("jobs:\n")
	for i := range count {
		settings = fmt.Appendf(settings, format, i)
	}
	return string(settings)
}

func TestTheScheduleFollowsTheClock(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		b := start(t, db, "2027-03-01 07:00:00", `jobs: {daily: {schedule: "30 7 * * *", timezone: UTC, steps: [note_list: ]}}`)
		b.expect("daily", "2027-03-01 07:30:00", 0)
		b.set("2027-03-01 07:30:00")
		b.expect("daily", "2027-03-02 07:30:00", 1)
		b.await(Done, 1)

		// Down for a week, and started with a clock that is an hour behind where it stopped.
		restart := func(now string) {
			b.Close()
			b.set(now)
			b.Scheduler = New(b.Options)
		}
		restart("2027-03-09 08:00:00")
		b.expect("daily", "2027-03-10 07:30:00", 2)
		b.await(Done, 2)
		restart("2027-03-09 07:00:00")
		b.expect("daily", "2027-03-10 07:30:00", 2)

		b.set("2037-01-01 00:00:00") // wrong by years, and then put right
		b.expect("daily", "2037-01-01 07:30:00", 3)
		b.await(Done, 3)
		b.set("2027-03-09 09:00:00")
		b.expect("daily", "2027-03-10 07:30:00", 3)

		if err := b.SetPaused(t.Context(), "kim", "daily", true); err != nil {
			t.Fatal(err)
		}
		b.set("2027-03-12 09:00:00")
		b.expect("daily", "2027-03-13 07:30:00", 3)
	})
}

func TestARunNeverOverlapsItselfAndIsInterruptedByShutdown(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		b := start(t, db, "2027-03-01 07:00:00", `jobs: {slow: {schedule: "* * * * *", steps: [approve: Go on]}}`)
		b.expect("slow", "2027-03-01 07:01:00", 0)
		b.set("2027-03-01 07:01:00")
		b.await(Parked, 1)
		b.set("2027-03-01 07:02:00")
		b.expect("slow", "2027-03-01 07:03:00", 1)
		b.Close()
		if run := b.runs("slow")[0]; run.Overlaps != 1 || run.State != Interrupted || len(must(b.Guard.Pending(t.Context()))) != 1 {
			t.Errorf("%+v", run)
		}
	})
}

func TestEightRunAtOnceBesideThoseParked(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	model := prompttest.Start(t, prompttest.After(release, prompttest.Says("Done.")))
	settings := "models: {m: {url: " + model.URL + ", model: m}}\n" + numberedJobs(10, "  parks%d: {steps: [approve: Go on]}\n  works%[1]d: {prompt: Work.}\n")
	b := start(t, storetest.Open(t), "2027-03-01 07:00:00", settings)
	for _, kind := range []string{"parks", "works"} {
		for i := range 10 {
			if _, _, err := b.RunNow(t.Context(), "kim", fmt.Sprint(kind, i), false); err != nil {
				t.Fatal(err)
			}
		}
		b.await(Parked, 10)
	}
	eventually(t, "eight are at work", func() bool { return len(model.Requests()) == 8 })
	card := must(b.Guard.Cards(t.Context(), guard.CardFilter{State: guard.StatePending}))[0]
	if err := b.Guard.Decide(t.Context(), guard.Person{Name: "kim", Role: guard.Owner}, card.ID, guard.Decision{Choice: guard.Once, Digest: card.Digest}); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the approved run waits for room", func() bool {
		b.slots.mu.Lock()
		defer b.slots.mu.Unlock()
		return b.slots.resuming == 1
	})
	if states := b.states(); states[Running] != 8 || states[Queued] != 2 || states[Done] != 0 {
		t.Fatalf("%v", states)
	}
	for _, state := range []State{Queued, Running} {
		if err := b.Stop(t.Context(), "kim", must(selectRuns(t.Context(), b.DB, `state = $1`, state))[0].Job); err != nil {
			t.Fatal(err)
		}
	}
	b.await(Done, 1)
	close(release)
	if b.await(Done, 9); len(model.Requests()) != 9 || b.states()[Stopped] != 2 {
		t.Errorf("%d requests; %v", len(model.Requests()), b.states())
	}
}

func TestATicketThatIsLostOrRepeatedStartsOneRun(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		t.Parallel()
		model := prompttest.Start(t, prompttest.Says("Done."))
		must(db.Change(t.Context(), `INSERT INTO job_runs (id, job, cause, state, queued) VALUES ('lost', 'work', 'kim', 'queued', 1)`))
		b := start(t, db, "2027-03-01 07:00:00", "models: {m: {url: "+model.URL+", model: m}}\njobs: {work: {prompt: Work.}}")
		b.await(Done, 1)
		id, _, err := b.RunNow(t.Context(), "kim", "work", false)
		if err != nil || b.offer("lost", id, id, "unknown") != nil {
			t.Fatal(err)
		}
		eventually(t, "every ticket is used up", func() bool {
			var open int
			return db.QueryRowContext(t.Context(), `SELECT count(*) FROM river_job WHERE state <> 'completed'`).Scan(&open) == nil && open == 0
		})
		if b.await(Done, 2); len(model.Requests()) != 2 {
			t.Errorf("%d starts", len(model.Requests()))
		}
	})
}

func TestACardUnansweredAtTheTimeLimitIsSkipped(t *testing.T) {
	t.Parallel()
	b := start(t, storetest.Open(t), "2027-03-01 07:00:00", `jobs: {j: {timeout: 2s, steps: [approve: Go on, note_list: ]}}`)
	id, _, _ := b.RunNow(t.Context(), "kim", "j", false)
	if run := must(b.Follow(t.Context(), id, func(string) {})); run.State != Skipped || !strings.Contains(run.Summary, "1 left in the inbox for approval, 1 not run") {
		t.Errorf("%+v", run)
	}
}

func TestAKeyGoesOnlyWhereItWasSavedFor(t *testing.T) {
	t.Parallel()
	b := start(t, storetest.Open(t), "2027-03-01 07:00:00", `models: {m: {url: "https://a.example/v1", model: m}}`)
	if err := b.SetSecret(t.Context(), "kim", "models.m", credentials.NewSecret(" sk-12345678\n")); err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]string{"https://a.example/v2": "sk-12345678", "https://b.example/v1": ""} {
		if got := must(b.useSecret(t.Context(), modelSecret("m", config.Model{URL: config.Located{Text: address}}), "")); got.Reveal() != want {
			t.Errorf("%s gets %q", address, got.Reveal())
		}
	}
}

func TestMistakesAreErrorsWithTheirLine(t *testing.T) {
	const head = "connections: {books: {type: quickbooks, client_id: A}}\nrooms: {front: {connections: []}}\njobs:\n  j:\n"
	for job, want := range map[string]string{
		"    command: x\n    room: frnt":                                    `line 6: there is no room "frnt"; did you mean "front"?`,
		"    command: x\n    schedule: daily":                               "line 6: the schedule",
		"    command: x\n    timezone: Mars":                                "line 6: there is no time zone",
		"    room: front\n    steps:\n    - books_create_vendor: {name: A}": `line 7: this job's room has no tool "books_create_vendor"`,
		"    steps:\n    - books_create_vendor:\n        nam: A":            `line 7: books_create_vendor has no argument "nam"`,
		"    steps:\n    - browser_click:\n        target: #pay":            "line 7: \"target\" has no value",
		"    command: x\n    prompt: y":                                     "line 4: a job needs exactly one",
		"    prompt: y":                                                     `line 4: a prompt needs "model"`,
		"    command: x\n    env: {BELAY_HOME: /}":                          "line 4: a variable's name",
		"    command: x\n  a/b: {command: x}":                               `line 6: the name of the job "a/b"`,
	} {
		if _, err := config.Parse([]byte(head+job), CheckConfig(quickbooks.Type)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// BenchmarkIdleSchedules reports the share of one core that the daemon's parts use while nothing is due.
func BenchmarkIdleSchedules(b *testing.B) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, count := range []int{0, 1000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			settings := numberedJobs(count, "  j%d: {schedule: 30 9 * * *, timezone: UTC, steps: [note_list: ]}\n")
			start(b, storetest.Open(b), "2027-03-01 07:00:00", settings)
			time.Sleep(3 * time.Second)
			before := cpu()
			for b.Loop() {
				time.Sleep(30 * time.Second)
			}
			b.ReportMetric(100*float64(cpu()-before)/float64(b.Elapsed()), "%core")
		})
	}
}
