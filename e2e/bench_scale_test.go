package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"belay/e2e/rig"
)

// BenchmarkScale does each kind of work small and then ten times as large. A growth of 1 is in proportion.
func BenchmarkScale(b *testing.B) {
	site := benchSite(b)
	site.Handle("/export.bin", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		megabytes, _ := strconv.Atoi(r.FormValue("size"))
		w.Header().Set("Content-Type", "application/octet-stream")
		for block := make([]byte, 1<<20); megabytes > 0; megabytes-- {
			_, _ = w.Write(block)
		}
	}))
	at := func(path string, size int) rig.Args {
		return rig.Args{"url": fmt.Sprintf("%s%s?size=%d&mark=%[3]d", site.URL, path, size)}
	}
	for _, work := range []struct {
		name  string
		large int
		do    func(agent *rig.Agent, size int)
	}{
		{"rows", 20000, func(agent *rig.Agent, size int) {
			agent.Expect("Order 0", "browser_navigate", at("/archive", size))
			agent.Expect("ends here", "browser_find", rig.Args{"text": "ends"})
			agent.Expect("Totals", "browser_click", rig.Args{"target": "body > button"})
		}},
		{"images", 1000, func(agent *rig.Agent, size int) { agent.Expect("Photos", "browser_navigate", at("/photos", size)) }},
		{"tabs", 50, func(agent *rig.Agent, size int) {
			for range size {
				agent.Expect("Order 0", "browser_tabs", rig.Args{"action": "new", "url": site.URL + "/orders"})
			}
		}},
		{"download-MB", 1000, func(agent *rig.Agent, size int) {
			agent.Expect("Downloaded", "browser_navigate", at("/export.bin", size))
		}},
	} {
		b.Run(fmt.Sprintf("%s=%d", work.name, work.large), func(b *testing.B) {
			belay := rig.Start(b, "sites: ["+site.URL+"]")
			agent := belay.Agent()
			agent.Go(site.URL + "/orders")
			timed := func(size int) float64 {
				started := time.Now()
				work.do(agent, size)
				return time.Since(started).Seconds()
			}
			small, large := timed(work.large/10), timed(work.large)
			b.ReportMetric(large*1e9, "ns/op")
			b.ReportMetric(large/small/10, "growth")
			b.ReportMetric(float64(procNumber(strconv.Itoa(belay.PID()), "status", "VmHWM"))/1024, "daemon-peak-MB")
			if info, err := os.Stat(filepath.Join(belay.Workspace, "export-2.bin")); work.name == "download-MB" && (err != nil || info.Size() != 1000<<20) {
				b.Fatal(info, err)
			}
			// Filling the time stops the testing package from asking for more rounds.
			time.Sleep(time.Second)
		})
	}
}
