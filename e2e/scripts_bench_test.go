package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"belay/browser/chromium"
	"belay/e2e/rig"
	"belay/internal/testca"
)

// BenchmarkScript gives a Playwright script's time behind belay over its time in a Chromium that it launches
// itself: for each kind of step, for the steps together, and for the whole command from its start to its exit.
// The daemon is up, as it is in use. The site answers at once, so no wait for a network hides belay's share.
func BenchmarkScript(b *testing.B) {
	site := rig.NewSiteOver(b, testca.HTTP) // which browsers outside belay can open too
	timedPages(site)
	// As in use, a command starts the daemon. That gives it a session of its own, as Playwright gives its Chromium,
	// and Linux shares a busy processor out by session.
	belay := rig.Init(b, fmt.Sprintf("sites: [%q]", site.URL))
	succeed(b, belay.Command("run", "--", "true").Run())
	script, path := nodeScript(b, "e2e/testdata/scripts/timed.mjs"), sure(chromium.Find())(b)
	for _, rounds := range []string{"2", "20"} {
		b.Run("rounds="+rounds, func(b *testing.B) {
			guarded, plain := map[string]float64{}, map[string]float64{}
			for b.Loop() {
				timeScript(b, belay.Command("run", "--", "node", script, site.URL, rounds), guarded)
				timeScript(b, exec.Command("node", script, site.URL, rounds, path), plain)
			}
			for name := range plain {
				b.ReportMetric(guarded[name]/plain[name], "x-"+name)
			}
		})
	}
}

// timedPages serves what timed.mjs works on.
func timedPages(site *rig.Site) {
	site.Page("/", `<input id=q type=search><a id=next href=/report>Next page</a>`+button("More", "fetch('/report')"+showReply)+
		`<img src=/a.svg><img src=/b.svg><table>`+strings.Repeat("<tr><td>Invoice<td>$40", 100))
	site.Page("/report", "The quarter closed well")
}

// timeScript adds a command's times to totals.
func timeScript(b *testing.B, command *exec.Cmd, totals map[string]float64) {
	time.Sleep(3 * time.Second) // so that neither side pays for the other's browsers starting and ending
	start := time.Now()
	output := sure(command.Output())(b)
	totals["whole"] += time.Since(start).Seconds()
	var took map[string]float64
	succeed(b, json.Unmarshal(output, &took))
	for step, spent := range took {
		totals[step] += spent
		totals["steps"] += spent
	}
}
