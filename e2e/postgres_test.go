package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"belay/credentials"
	"belay/e2e/rig"
	"belay/internal/store/storetest"
	"belay/jobs"
)

// startCluster starts daemons that share a new Postgres database and a vault key.
func startCluster(t *testing.T, count int, config string) (daemons []*rig.Belay) {
	key, err := credentials.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	config += fmt.Sprintf("\ndatabase: %q\n", storetest.PostgresURL(t))
	for range count {
		b := rig.Init(t, config, credentials.KeyVariable+"="+key.Reveal())
		b.Serve()
		daemons = append(daemons, b)
	}
	return daemons
}

func TestThreeDaemonsTrial(t *testing.T) {
	t.Parallel()
	count := 9
	if rig.Long() {
		count = 200
	}
	site, killed := rig.NewSite(t), make(chan struct{})
	site.Handle("/start", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-killed:
		case <-r.Context().Done():
		}
	}))
	config := []byte("sites: [" + site.URL + "]\njobs:\n")
	for i := range count {
		config = fmt.Appendf(config, "  j%d: {steps: [browser_navigate: {url: \"%s/start?%d\"}]}\n", i, site.URL, i)
	}
	daemons := startCluster(t, 3, string(config))
	starts := func() map[string]int {
		counts := map[string]int{}
		for _, hit := range site.Hits() {
			if number, ok := strings.CutPrefix(hit.URL, "/start?"); ok {
				counts["j"+number]++
			}
		}
		return counts
	}
	// The first daemon dies with runs under way, and with others that it has only just queued.
	var ids []string
	for i := range count {
		if ids = append(ids, queueJob(t, daemons[(i/3)%3], fmt.Sprint("j", i))); i == 2 {
			rig.Eventually(t, "the first runs are under way", func() bool { return len(starts()) == 3 })
		}
	}
	daemons[0].Kill(syscall.SIGKILL)
	close(killed)

	states := map[jobs.State]int{}
	for _, id := range ids {
		var run jobs.Run
		rig.Eventually(t, "each run ends", func() bool {
			return daemons[1].API("GET", "/api/job-runs/"+id, nil, &run) == http.StatusOK && !run.Active()
		})
		if states[run.State]++; starts()[run.Job] > 1 || run.State != jobs.Interrupted && (run.State != jobs.Done || starts()[run.Job] != 1) {
			t.Errorf("started %d times: %+v", starts()[run.Job], run)
		}
	}
	log := exportedLog(t, daemons[2])
	for _, id := range ids {
		if entries := strings.Count(log, `"reason":"`+id+`"`); entries != 2 {
			t.Errorf("%s has %d entries, not a start and an end", id, entries)
		}
	}
	if t.Logf("%d runs: %v", count, states); states[jobs.Interrupted] == 0 || states[jobs.Done] == 0 {
		t.Error("the trial did not cut off some runs and finish others")
	}
}

func TestDaemonsShareSchedulesCardsAndStops(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	daemons := startCluster(t, 2, payJob(site, "unattended: park,")+`  tick: {schedule: "@every 1s", steps: [note_list: ]}`)
	here, there := daemons[0], daemons[1]

	id := queueJob(t, here, "pay")
	there.Decide(there.Card(), "once")
	awaitJobRun(t, there, id, jobs.Done)
	id = queueJob(t, here, "pay")
	awaitJobRun(t, there, id, jobs.Parked)
	apiAccepts(t, there, "POST", "/api/jobs/pay/stop", nil)
	if awaitJobRun(t, here, id, jobs.Stopped); len(site.Changes()) != 1 {
		t.Errorf("paid %d times", len(site.Changes()))
	}

	var tick struct{ Runs []jobs.Run }
	rig.Eventually(t, "the schedule has started three runs", func() bool { here.API("GET", "/api/jobs/tick", nil, &tick); return len(tick.Runs) >= 3 })
	seconds := map[int64]bool{}
	for _, run := range tick.Runs {
		if seconds[run.Queued.Unix()] {
			t.Errorf("two runs for one start: %+v", tick.Runs)
		}
		seconds[run.Queued.Unix()] = true
	}
}

func TestADaemonRecoversFromLosingPostgres(t *testing.T) {
	t.Parallel()
	url := storetest.PostgresURL(t)
	b := rig.Start(t, fmt.Sprintf("database: %q\njobs: {notes: {steps: [note_save: {text: kept}]}}", url))
	runJob(t, b, "notes", 0)
	if _, err := storetest.OpenSource(t, url).ExecContext(t.Context(),
		`SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`); err != nil {
		t.Fatal(err)
	}
	rig.Eventually(t, "a job runs again", func() bool { return b.Run("", "jobs", "run", "notes").Status == 0 })
	if log := exportedLog(t, b); strings.Count(log, `"job.done"`) < 2 {
		t.Error(log)
	}
}
