package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/browser/chromium"
	"belay/e2e/rig"
	"belay/internal/testca"
)

// BenchmarkFiveStepJob times "belay jobs run" against the same steps in a freshly started Playwright
// script, each from the command's start to its exit. The daemon is up, as it is for a scheduled job.
// "rested" has its spare browser; "back-to-back" follows another run, and must launch one.
func BenchmarkFiveStepJob(b *testing.B) {
	site := rig.NewSiteOver(b, testca.HTTP) // which browsers outside belay can open too
	site.Page("/", `<a href=/invoices>Invoices</a>`)
	site.Page("/invoices", `<form action=/found><input type=search name=q aria-label=Search><button>Find</button></form>`)
	site.Page("/found", `<table><tr><th>Item<th>Amount`+strings.Repeat(`<tr><td>Toner<td>92.25`, 50)+`</table>`)
	belay := rig.Start(b, fmt.Sprintf(`sites: [%[1]s]
jobs:
  five:
    steps:
      - browser_navigate: {url: "%[1]s"}
      - browser_click: {target: {role: link, name: Invoices}}
      - browser_type: {target: {role: searchbox, name: Search}, text: toner}
      - browser_click: {target: {role: button, name: Find}}
      - browser_table:
        save: found.csv
`, site.URL))
	browser, err := chromium.Find()
	if err != nil {
		b.Fatal(err)
	}
	timed := func(work func() string) time.Duration {
		start := time.Now()
		if rows := work(); strings.Count(rows, "92.25") != 50 {
			b.Fatalf("the steps gave %s", rows)
		}
		return time.Since(start)
	}
	job := func() string {
		runJob(b, belay, "five", 0)
		path := filepath.Join(belay.Workspace, "found.csv")
		defer os.Remove(path)
		rows, _ := os.ReadFile(path)
		return string(rows)
	}
	script := func() string {
		rows, _ := exec.Command("node", filepath.Join(rig.Root(), "e2e/testdata/five-steps.mjs"), browser, site.URL).CombinedOutput()
		return string(rows)
	}
	var rested, backToBack, scripted time.Duration
	for b.Loop() {
		time.Sleep(3 * time.Second) // for the spare
		scripted += timed(script)
		rested += timed(job)
		backToBack += timed(job)
	}
	b.ReportMetric(float64(rested)/float64(scripted), "rested/playwright")
	b.ReportMetric(float64(backToBack)/float64(scripted), "back-to-back/playwright")
	b.ReportMetric(float64(rested.Milliseconds())/float64(b.N), "rested-ms")
}
