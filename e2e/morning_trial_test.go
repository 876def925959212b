package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"belay/e2e/rig"
	"belay/guard"
	"belay/jobs"
)

// atRest waits until the job has no run, and no approved card that one has yet to come to.
func atRest(t testing.TB, b *rig.Belay, night jobs.Run) (review jobs.Review) {
	t.Helper()
	rig.Eventually(t, "the morning is over", func() bool {
		review = reviewOf(b, night)
		return review.Latest != nil && !review.Latest.Active() && !slices.ContainsFunc(review.Answered, func(card guard.Card) bool {
			doubted := slices.ContainsFunc(review.Stuck, func(row jobs.Row) bool { return row.Key == card.Row })
			return card.State == guard.StateExecuting && !doubted
		})
	})
	return review
}

// Each morning, a person presses once and leaves, and the daemon is killed twice.
func TestKilledMorningsTrial(t *testing.T) {
	t.Parallel()
	mornings := 2
	if rig.Long() {
		mornings = 60
	}
	v, random := newVendor(t, nil), rand.New(rand.NewPCG(3, 4))
	v.Handle("/store/pay", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(30 * time.Millisecond) })) // as a bank takes a moment
	b := rig.Start(t, v.job(payStep, `work_run_command: {command: "echo booked >> ledger"}`))
	outcomes := map[string]int{}
	for morning := range mornings {
		bills := map[string]string{}
		for i := range 4 {
			bills[fmt.Sprintf("M%d-%d", morning, i)] = fmt.Sprint(10*morning+i+1, ".00")
		}
		v.change(func() { v.bills = bills })
		night := runJob(t, b, "night", 3)
		tick(b, night)
		for range 2 {
			// At a random moment after a random request of the morning, or before it has begun.
			hits, patience := len(v.Hits())+random.IntN(6), time.Now().Add(3*time.Second)
			rig.Eventually(t, "it is time", func() bool { return len(v.Hits()) >= hits || time.Now().After(patience) })
			time.Sleep(time.Duration(random.IntN(120)) * time.Millisecond)
			b.Kill(syscall.SIGKILL)
			b.Serve()
		}
		review := atRest(t, b, night)
		for bill := range bills {
			var states []string // of its payment, and of its booking
			for _, card := range review.Answered {
				if card.Row == bill {
					states = append(states, string(card.State))
				}
			}
			outcome := fmt.Sprint(strings.Join(states, ", "), "; paid ", strings.Count(fmt.Sprintln(v.stored()), bill))
			if outcomes[outcome]++; !slices.Contains([]string{"done, done; paid 1", "done, unknown; paid 1", "unknown, executing; paid 0", "unknown, executing; paid 1"}, outcome) {
				t.Fatalf("%s: %s in %+v", bill, outcome, review)
			}
		}
		if next := b.Run("", "jobs", "run", "night"); len(b.Pending()) != 0 {
			t.Fatalf("a bill is offered again: %+v", next)
		}
	}
	t.Logf("%d kills: %v", 2*mornings, outcomes)
}

// BenchmarkFiftyApprovedItems times a morning, from the press to its end, against the same job with a person who approves each card at once.
func BenchmarkFiftyApprovedItems(b *testing.B) {
	v := newVendor(b, nil)
	belay := rig.Start(b, v.job(payStep))
	batch := 0
	timed := func(prepare func(), work func()) time.Duration {
		batch++
		v.change(func() {
			v.bills = map[string]string{}
			for i := range 50 {
				v.bills[fmt.Sprintf("B%d-%02d", batch, i)] = fmt.Sprint(100*batch+i, ".00")
			}
		})
		prepare()
		time.Sleep(2 * time.Second) // for the spare browser
		started := time.Now()
		work()
		for len(v.Changes()) < 50*batch && time.Since(started) < 5*time.Minute {
			time.Sleep(5 * time.Millisecond)
		}
		took := time.Since(started)
		rig.Eventually(b, "the run ends", func() bool {
			var job jobs.Job
			return belay.API("GET", "/api/jobs/night", nil, &job) == http.StatusOK && job.Latest.State == jobs.Done
		})
		return took
	}
	var morning, attended time.Duration
	for b.Loop() {
		var night jobs.Run
		morning += timed(func() { night = runJob(b, belay, "night", 3) }, func() { tick(belay, night) })
		leave := belay.Attend(rig.Always("once"))
		attended += timed(func() {}, func() { queueJob(b, belay, "night") })
		leave()
	}
	if paid := len(v.Changes()); paid != 50*batch {
		b.Fatalf("%d payments", paid)
	}
	b.ReportMetric(float64(morning)/float64(attended), "morning/attended")
	b.ReportMetric(float64(morning.Milliseconds())/float64(b.N), "morning-ms")
}
