package inbox

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"belay/audit/recording"
)

func (f *fixture) record(receipts int) {
	const perRun = 100
	start := time.Now().Add(-time.Hour)
	for i := range receipts {
		run, at := fmt.Sprint("run_", i/perRun), start.Add(time.Duration(i)*time.Millisecond)
		if i%perRun == 0 {
			f.Recorder.Start(recording.Run{ID: run, Door: "mcp", Person: "laptop", Started: at})
			f.Recorder.End(run, "done")
			must(f.Recorder.Run(f.t.Context(), run)) // lets the recorder catch up
		}
		f.Recorder.Record(recording.Receipt{
			ID: fmt.Sprint("call_", i), Run: run, Person: "laptop", Connection: []string{"browser", "books"}[i%2], Room: []string{"", "payables"}[i%2],
			Tool: "browser_click", Args: args("target", "e5"), Status: "done", Text: "Clicked.", Started: at,
		})
	}
}

// BenchmarkPages reports how much longer each page takes with 100,000 receipts than with 5,000.
func BenchmarkPages(b *testing.B) {
	few, many := newFixture(b), newFixture(b)
	few.record(5000)
	many.record(100_000)
	for _, page := range [][2]string{
		{"home", "/"}, {"runs", "/runs"}, {"run", "/runs/run_7"}, {"receipts", "/receipts"}, {"receipt", "/receipts/call_7"},
		{"one-room", "/receipts?room=payables"}, {"no-match", "/receipts?room=payables&connection=browser&person=laptop&outcome=done"},
	} {
		b.Run(page[0], func(b *testing.B) {
			var took [2]time.Duration
			for b.Loop() {
				for i, f := range []*fixture{few, many} {
					start := time.Now()
					f.expect(http.StatusOK, f.owner, "GET "+page[1], nil)
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(took[1].Seconds()*1000/float64(b.N), "ms/page")
			b.ReportMetric(float64(took[1])/float64(took[0]), "x-of-5000")
		})
	}
}
