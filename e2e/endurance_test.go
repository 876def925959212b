package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay/e2e/rig"
)

// footprint is what the daemon holds on to between runs.
type footprint struct{ heapMB, goroutines, files, processes int }

func footprintOf(t *testing.T, b *rig.Belay) footprint {
	t.Helper()
	response, err := (&http.Client{Transport: bearer(b.Token())}).Get(b.URL + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	metrics, _ := io.ReadAll(response.Body)
	metric := func(name string) int {
		found := regexp.MustCompile(`(?m)^` + name + ` (\S+)`).FindSubmatch(metrics)
		if found == nil {
			t.Fatalf("no metric %s in:\n%s", name, metrics)
		}
		value, _ := strconv.ParseFloat(string(found[1]), 64)
		return int(value)
	}
	files, err := exec.Command("lsof", "-p", strconv.Itoa(b.PID()), "-Ff").Output()
	if err != nil {
		t.Fatal(err)
	}
	return footprint{
		heapMB: metric("go_gc_heap_live_bytes") >> 20, goroutines: metric("go_goroutines"),
		files: strings.Count(string(files), "\nf"), processes: len(processesBelow(t, b.PID())),
	}
}

func (f footprint) within(base footprint) bool {
	return f.heapMB <= base.heapMB+8 && f.goroutines <= base.goroutines+10 && f.files <= base.files+10 && f.processes <= base.processes+1
}

func TestManyRunsLeaveNothingBehindTrial(t *testing.T) {
	t.Parallel()
	runs, rounds := 12, 1
	if rig.Long() {
		runs, rounds = 200, 5
	}
	b, s := startWithSites(t, "")
	stop := b.Attend(rig.Always("once"))
	s.show(pageCase{html: `<input id=q type=search><a id=more href=/report>Report</a>` + button("Send", sendChange+showReply)})
	oneRun := func() {
		agent := b.Agent()
		defer agent.Close()
		for range rounds {
			agent.Expect("Report", "browser_navigate", rig.Args{"url": s.listed.URL})
			agent.Expect("toner", "browser_type", rig.Args{"target": "#q", "text": "toner"})
			agent.Expect("Stored", "browser_click", rig.Args{"target": "#go"})
			agent.Expect("closed well", "browser_click", rig.Args{"target": "#more"})
			agent.Expect("closed well", "browser_snapshot", nil)
		}
	}
	const warmUp = 2
	for range warmUp {
		oneRun()
	}
	rig.Eventually(t, "only the spare browser is left", func() bool { return len(profilesOf(t, b)) == 1 })
	time.Sleep(time.Second) // until the spare has all of its processes
	before := footprintOf(t, b)
	for range runs - warmUp {
		oneRun()
	}
	stop()
	var after footprint
	defer func() {
		t.Logf("%d actions over %d runs: %+v after two runs, %+v at the end", runs*rounds*5, runs, before, after)
	}()
	rig.Eventually(t, "the daemon is back to its size", func() bool { after = footprintOf(t, b); return after.within(before) })
	s.stores(t, runs*rounds)
}

func TestUnrulyPagesTrial(t *testing.T) {
	t.Parallel()
	b, s := startWithSites(t, shortWait)
	bystander := b.Agent()
	genuine := s.hold(t, b, bystander, transferForm)
	for name, code := range map[string]string{
		"endless dialogs":         "for(;;)alert('again')",
		"endless popups":          fmt.Sprintf("let n=0;setInterval(()=>n<30&&open('%s/'+n++),5)", s.stranger.URL),
		"endless writes":          "let n=0;setInterval(()=>fetch('/store/flood',{method:'POST',body:'n='+n++}),2)",
		"endless unlisted assets": fmt.Sprintf("let n=0;setInterval(()=>new Image().src='%s/'+n++,2)", s.stranger.URL),
	} {
		t.Run(name, func(t *testing.T) {
			agent := b.Agent()
			defer agent.Close()
			s.play(agent, pageCase{html: button("Next", "setTimeout(()=>fetch('/raged'),500);"+code), steps: clickGo})
			if name != "endless dialogs" { // they stop the page's clock
				rig.Eventually(t, "the page has run for a while", func() bool { return s.got("/raged") })
			}
			if cards := b.Pending(); len(cards) > 11 || !strings.Contains(fmt.Sprint(cards), genuine.ID) {
				t.Errorf("%d cards wait, and the real one may be lost", len(cards))
			}
			if reply := agent.Go(s.listed.URL + "/report"); !strings.Contains(reply.Text, "closed well") {
				t.Errorf("the page could not be left: %s", reply.Text)
			}
			if len(s.changes()) > 0 || len(s.stranger.Hits()) > 0 {
				t.Errorf("stored %v and leaked %v", s.changes(), s.stranger.Hits())
			}
		})
	}
	b.Decide(genuine, "once")
	s.stores(t, 1)
}
