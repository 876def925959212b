package tools

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
	"belay/browser/page"
)

// alone gives the rig a browser of its own.
func (r *rig) alone() *rig {
	process, err := chromium.Launch(r.Context(), chromium.Options{})
	r.must(err)
	options := r.b.Options()
	r.b, err = page.Attach(r.Context(), process)
	r.must(err)
	r.must(r.b.Configure(options))
	r.Cleanup(process.Close)
	return r
}

// hold plays the gate: it parks each request under /x/, and gives the function that lets it go.
func (r *rig) hold() <-chan func() {
	conn, held := r.b.Conn(), make(chan func(), 10)
	conn.On("Fetch.requestPaused", func(_ string, params json.RawMessage) {
		var e proto.FetchRequestPaused
		_ = json.Unmarshal(params, &e)
		resume := r.b.Park(string(e.NetworkID), string(e.FrameID), e.ResourceType == "Document")
		held <- func() {
			resume()
			conn.Send("", proto.FetchContinueRequest{RequestID: e.RequestID})
		}
	})
	r.must(conn.Call(r.Context(), "", proto.FetchEnable{Patterns: []*proto.FetchRequestPattern{{URLPattern: "*/x/*"}}}, nil))
	return held
}

func TestAParkedRequestHoldsNothingUp(t *testing.T) {
	r := newRig(t).alone()
	held := r.hold()
	r.open(`<form method=post action=/x/form><button id=form>Go</button></form>
		<button id=async onclick="fetch('/x/fetch').then(r=>r.text()).then(t=>this.after(t))">Go</button>
		<button id=sync onclick="const x=new XMLHttpRequest;x.open('GET','/x/sync',false);x.send();this.after(x.responseText)">Go</button>`)
	for _, c := range []struct {
		tool   string
		args   args
		blocks bool
	}{
		{"click", args{"target": "#async"}, false},
		{"click", args{"target": "#sync"}, true},
		{"evaluate", args{"function": "async () => document.body.append(await (await fetch('/x/script')).text())"}, false},
		{"click", args{"target": "#form"}, true},
		{"navigate", args{"url": r.url + "/x/address"}, true},
	} {
		step, err := r.plan(c.tool, c.args)
		r.must(err)
		r.must(step.Do(t.Context()))
		release := <-held
		if _, err := r.try("snapshot", nil); errors.Is(err, page.ErrParked) != c.blocks {
			t.Errorf("%v: a snapshot gave %v", c.args, err)
		}
		release()
		r.b.Settle(t.Context())
		reply, err := Report(t.Context(), r.b)
		r.must(err)
		r.has(reply.Text, "Stored")
	}

	r.call("navigate", args{"url": r.url})
	for _, target := range []string{"#form", "#sync"} {
		step, err := r.plan("click", args{"target": target})
		r.must(errors.Join(err, step.Do(t.Context())))
		<-held
		r.has(r.call("navigate", args{"url": r.url}), "Go")
	}
	r.stored("/x/fetch", "/x/sync", "/x/script", "/x/form", "/x/address")
}

func TestABrokenPageFailsOnlyItsCall(t *testing.T) {
	r := newRig(t).alone()
	r.open(`<button id=spin onclick="setInterval(()=>{for(;;);});for(;;);">Spin</button><button id=nag onclick="for(;;)alert('Again')">Nag</button>`)
	recovers := func() {
		t.Helper()
		r.has(r.call("navigate", args{"url": r.url}), "Spin")
	}

	r.b.Conn().Send(r.b.Frames("")[0].Session, proto.PageCrash{})
	r.fails("wait_for", args{"text": "never"}, "crashed")
	r.fails("take_screenshot", nil, "crashed")
	recovers()

	r.click("#nag")
	r.call("handle_dialog", args{"accept": true})
	recovers()
	r.click("#nag")
	var err error
	for n := 0; err == nil && n < 30; n++ {
		_, err = r.try("handle_dialog", args{"accept": true})
	}
	if err == nil || !strings.Contains(err.Error(), "dialogs in a row") {
		t.Errorf("endless dialogs gave %v", err)
	}
	recovers()

	r.impatient().fails("evaluate", args{"function": "new Promise(() => {})"}, "did not finish")
	r.fails("click", args{"target": "#spin"}, "not responding")
	r.must(r.b.Configure(page.Options{Redact: strings.Clone}))
	recovers()
	r.has(r.call("tabs", args{"action": "list"}), "!- 1:")
}

func TestSpeculationRulesFetchNothing(t *testing.T) {
	r := open(t, `<script type=speculationrules>{"prefetch":[{"urls":["/x/a","/x/b"]}],"prerender":[{"urls":["/x/c"]}]}</script>
		<a href=/x/a>Next</a><button onclick="setTimeout(()=>0,300)">Wait</button>`)
	r.click("button")
	r.stored()
	r.has(r.click("a"), "Stored")
}

func TestPopupsAreLimited(t *testing.T) {
	r := open(t, `<button onclick="for(let i=0;i<5;i++)window.open()">Open</button>`)
	r.must(r.b.Configure(page.Options{MaxTabs: 3, Redact: strings.Clone}))
	r.has(r.click("button"), "at most 3 tabs", "- 2:", "!- 3:")
	r.fails("tabs", args{"action": "new"}, "at most 3 tabs")
}

func TestAFastAgentsNavigationsAreNotThrottled(t *testing.T) {
	r := open(t, `<button onclick="for (let n = 1; n <= 210; n++) history.replaceState(0, '', '/?n=' + n)">Go</button>`)
	r.click("button")
	r.has(r.snapshot(), "/?n=210")
}
