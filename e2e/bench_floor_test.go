package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/e2e/rig"
	"belay/internal/testca"
)

// BenchmarkFloor shows how much of a load belay could save at most. It times a page of 100 SVG images, each of which
// Chromium makes a document for, under drivers that judge nothing and only have Chromium report what belay needs.
func BenchmarkFloor(b *testing.B) {
	const rounds, loads, row, peer = 5, 5, "100 SVG images", "playwright-mcp-no-settle"
	site := rig.NewSiteOver(b, testca.HTTP)
	site.Handle("/icon.svg", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "image/svg+xml")
		fmt.Fprint(w, `<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>`)
	}))
	site.Page("/first", "<h1>Icons</h1>")
	site.Page("/", numbered(100, `<img alt="" src=/icon.svg?#>`))
	byTool := func(c contender) (func(string), func()) {
		return func(url string) { c.call("browser_navigate", rig.Args{"url": url}) }, c.stop
	}
	drivers := []struct {
		name  string
		start func() (load func(url string), stop func())
	}{
		{"bare", func() (func(string), func()) { return leastDriver(b, false, false) }},
		{"intercepting", func() (func(string), func()) { return leastDriver(b, true, false) }},
		{"intercepting-and-following", func() (func(string), func()) { return leastDriver(b, true, true) }},
		{"belay", func() (func(string), func()) {
			belay := rig.Start(b, "sites: ["+site.URL+"]")
			return byTool(belayContender(b, belay, func() { belay.Kill(syscall.SIGTERM) }))
		}},
		{peer, func() (func(string), func()) {
			return byTool(playwrightMCPWith(b, "--allowed-origins", site.URL, "--timeout-settle", "0"))
		}},
	}
	var millis samples
	for range rounds {
		for _, driver := range drivers {
			load, stop := driver.start()
			load(site.URL + "/first") // which starts the browser
			for i := range loads {
				started := time.Now()
				load(fmt.Sprint(site.URL, "/?", i))
				millis.add(row, driver.name, time.Since(started).Seconds()*1000)
			}
			stop()
		}
	}
	b.ReportMetric(millis.median(row, "belay")*1e6, "ns/op")
	for _, driver := range drivers[:len(drivers)-1] {
		b.ReportMetric(millis.median(row, peer)/millis.median(row, driver.name), "x-"+driver.name)
	}
}

// leastDriver loads a page, drawn on one pixel as belay's is, and reads its text. It may let each request go on at once, and have each one's progress reported.
func leastDriver(b *testing.B, intercept, follow bool) (load func(url string), stop func()) {
	process := launchUnguarded(b)
	conn := process.Conn()
	session := openBareTab(b, conn)
	call := func(session string, request proto.Request) {
		if err := conn.Call(b.Context(), session, request, nil); err != nil {
			b.Fatal(err)
		}
	}
	call(session, proto.PageEnable{})
	call(session, proto.EmulationSetDeviceMetricsOverride{Width: 1280, Height: 720, DeviceScaleFactor: 1})
	call(session, proto.EmulationSetVisibleSize{Width: 1, Height: 1})
	if intercept {
		conn.On("Fetch.requestPaused", func(_ string, params json.RawMessage) {
			var paused proto.FetchContinueRequest
			if err := json.Unmarshal(params, &paused); err != nil {
				b.Error(err)
			}
			conn.Send("", paused)
		})
		call("", proto.FetchEnable{HandleAuthRequests: true})
	}
	if follow {
		call(session, proto.NetworkEnable{})
	}
	loaded := make(chan struct{}, 1)
	conn.On("Page.loadEventFired", func(string, json.RawMessage) { loaded <- struct{}{} })
	return func(url string) {
		call(session, proto.PageNavigate{URL: url})
		<-loaded
		call(session, proto.RuntimeEvaluate{Expression: "document.documentElement.innerText"})
	}, process.Close
}
