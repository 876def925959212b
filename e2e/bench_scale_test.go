package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
	"belay/e2e/rig"
	"belay/internal/testca"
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

// BenchmarkPageLoad compares the load time that a page measures for itself behind belay with the same in
// the same Chromium: bare, and driven by belay's driver with no wall and no gate.
func BenchmarkPageLoad(b *testing.B) {
	const loads = 75
	site := rig.NewSiteOver(b, testca.HTTP) // which browsers outside belay can open too
	took := make(chan float64, 1)
	site.Handle("/loaded", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		millis, _ := strconv.ParseFloat(r.FormValue("ms"), 64)
		took <- millis
	}))
	agent := rig.Start(b, "sites: ["+site.URL+"]").Agent()
	loaders := unguardedLoaders(b)
	loaders["belay"] = func(url string) { agent.Go(url) }

	for _, latency := range []time.Duration{0, 20 * time.Millisecond} {
		slowly := func(path, kind, body string) {
			site.Handle(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				time.Sleep(latency)
				w.Header().Set("Content-Type", kind)
				_, _ = io.WriteString(w, body)
			}))
		}
		slowly("/a.css", "text/css", "p { margin: 1px }")
		slowly("/a.js", "text/javascript", "window.loaded = true")
		slowly("/a.svg", "image/svg+xml", `<svg xmlns="http://www.w3.org/2000/svg"/>`)
		slowly("/", "text/html", numbered(4, `<link rel=stylesheet href=/a.css?#><script src=/a.js?#></script>`)+numbered(20, `<img src=/a.svg?#>`)+
			numbered(200, `<p>Order # is <a href=/order/#>ready</a>`)+`<script>onload = () => fetch('/loaded?ms=' + performance.now())</script>`)
		b.Run(fmt.Sprint("latency=", latency), func(b *testing.B) {
			var s samples
			for i := range loads {
				for name, load := range loaders {
					load(fmt.Sprint(site.URL, "/?", i))
					s.add("load", name, <-took)
				}
			}
			b.ReportMetric(s.median("load", "belay")*1e6, "ns/op")
			b.ReportMetric(s.median("load", "belay")/s.median("load", "bare"), "x-bare")
			b.ReportMetric(s.median("load", "belay")/s.median("load", "driven"), "x-driven")
		})
	}
}

func unguardedLoaders(b *testing.B) map[string]func(url string) {
	check := func(err error) {
		if err != nil {
			b.Error(err)
		}
	}
	launch := func() *chromium.Process {
		process, err := chromium.Launch(b.Context(), chromium.Options{})
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(process.Close)
		return process
	}
	bare := launch().Conn()
	var tab proto.TargetCreateTargetResult
	var session proto.TargetAttachToTargetResult
	check(bare.Call(b.Context(), "", proto.TargetCreateTarget{URL: "about:blank"}, &tab))
	check(bare.Call(b.Context(), "", proto.TargetAttachToTarget{TargetID: tab.TargetID, Flatten: true}, &session))
	driven, err := page.Attach(b.Context(), launch())
	check(err)
	return map[string]func(string){
		"bare": func(url string) {
			check(bare.Call(b.Context(), string(session.SessionID), proto.PageNavigate{URL: url}, nil))
		},
		"driven": func(url string) { check(driven.Navigate(b.Context(), url)) },
	}
}
