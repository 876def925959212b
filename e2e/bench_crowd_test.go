package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"belay/e2e/rig"
)

// BenchmarkCrowd has thirty agents ask for their first page at once, while another goes on clicking.
func BenchmarkCrowd(b *testing.B) {
	site := benchSite(b)
	belay := rig.Start(b, "sites: ["+site.URL+"]")
	working, crowd := belay.Agent(), make([]*rig.Agent, 30)
	for i := range crowd {
		crowd[i] = belay.Agent()
	}
	working.Go(site.URL + "/orders")

	waits := make([]float64, len(crowd))
	var asking sync.WaitGroup
	started := time.Now()
	for i, agent := range crowd {
		asking.Go(func() {
			if reply := agent.Go(site.URL + "/orders?mark=first"); !strings.Contains(reply.Text, "Orders first") {
				b.Error(reply.Text)
			}
			waits[i] = time.Since(started).Seconds() * 1000
		})
	}
	served := make(chan struct{})
	go func() { asking.Wait(); close(served) }()
	var s samples
	for waiting := true; waiting; {
		clicked := time.Now()
		working.Click(`role=button[name="Show totals"]`)
		s.add("click", "belay", time.Since(clicked).Seconds()*1000)
		select {
		case <-served:
			waiting = false
		case <-time.After(50 * time.Millisecond):
		}
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[0], "ms-first")
	b.ReportMetric(waits[len(waits)/2], "ms-median")
	b.ReportMetric(waits[len(waits)-1], "ms-last")
	b.ReportMetric(s.median("click", "belay"), "ms-click-meanwhile")
}

// BenchmarkCardAppears times a click until its card, picture included, can be fetched.
func BenchmarkCardAppears(b *testing.B) {
	site := rig.NewSite(b)
	for name, control := range map[string]string{
		"form":   `<form method=post action=/store/pay><input name=sum value=40><button id=go>Pay</button></form>`,
		"script": `<button id=go onclick="fetch('/store/note', {method: 'POST', body: Math.random()})">Save</button>`,
	} {
		b.Run(name, func(b *testing.B) {
			site.Page("/", control+numbered(100, `<p>Order # is <a href=/order/#>ready</a>`))
			belay := rig.Start(b, "sites: ["+site.URL+"]")
			agent := belay.Agent()
			belay.Token()
			var s samples
			for i := range 9 {
				agent.Go(fmt.Sprint(site.URL, "/?", i))
				time.Sleep(walkPause)
				var clicking sync.WaitGroup
				started := time.Now()
				clicking.Go(func() { agent.Click("#go") })
				var cards []rig.Card
				for ; len(cards) == 0 && time.Since(started) < time.Minute; cards = belay.Pending() {
					time.Sleep(2 * time.Millisecond)
				}
				s.add("card", "belay", time.Since(started).Seconds()*1000)
				belay.Decide(belay.Card(), "once")
				clicking.Wait()
			}
			b.ReportMetric(s.median("card", "belay")*1e6, "ns/op")
		})
	}
}
