package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"belay/browser/chromium"
	"belay/e2e/rig"
)

// BenchmarkScript gives a Playwright script's time behind belay over its time in a Chromium that it
// launches itself: for each kind of step, for the steps together, and for the whole with its start.
func BenchmarkScript(b *testing.B) {
	site := rig.NewSite(b)
	site.Page("/", `<input id=q type=search><a id=next href=/report>Next page</a>`+button("More", "fetch('/report')"+showReply)+
		`<img src=/a.svg><img src=/b.svg><table>`+strings.Repeat("<tr><td>Invoice<td>$40", 100))
	site.Page("/report", "The quarter closed well")
	belay := rig.Start(b, fmt.Sprintf("sites: [%q]", site.URL))
	script, totals := nodeScript(b, "e2e/testdata/scripts/timed.mjs"), map[string][2]float64{}
	for b.Loop() {
		result := belay.Run("", "run", "--", "node", script, site.URL, sure(chromium.Find())(b), "20")
		var took map[string][2]float64
		if err := json.Unmarshal([]byte(result.Stdout), &took); err != nil {
			b.Fatalf("%+v", result)
		}
		for step, times := range took {
			sums := []string{step, "whole", "steps"}
			if step == "start" {
				sums = sums[:2]
			}
			for _, sum := range sums {
				totals[sum] = [2]float64{totals[sum][0] + times[0], totals[sum][1] + times[1]}
			}
		}
	}
	for name, times := range totals {
		b.ReportMetric(times[0]/times[1], "x-"+name)
	}
}
