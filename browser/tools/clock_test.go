package tools

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
)

// clockPage has a button that runs a script. In it, show adds a line, and lead says how far the page's clock is
// ahead of one that belay does not move.
func clockPage(script string) string {
	return `<button onclick="go()">Go</button><script>
		const show = (text) => document.body.append(Object.assign(document.createElement('p'), {textContent: text}));
		const lead = () => performance.now() - new PerformanceMark('now').startTime;
		const showLead = () => show(lead() > 20 ? 'Skipped' : 'Waited');
		function go() {` + script + `}</script>`
}

func (r *rig) clickIn(ctx context.Context) string {
	r.Helper()
	reply, err := r.tryIn(ctx, "click", args{"target": "button"})
	r.must(err)
	return reply.Text
}

// skipsTheWait tries again on a fresh page, since on a busy machine the time may pass by itself.
func (r *rig) skipsTheWait(wants ...string) {
	r.Helper()
	for range 10 {
		r.call("navigate", args{"url": r.url})
		reply := r.click("button")
		if r.has(reply, wants...); strings.Contains(reply, "Skipped") {
			return
		}
	}
	r.Error("every click waited for its timer")
}

func TestTheWaitForATimerIsSkippedOnlyForAPromptInput(t *testing.T) {
	r := open(t, clockPage(`setTimeout(showLead, 400)`))
	r.has(r.clickIn(r.Context()), "Waited") // as for an approved click
	r.skipsTheWait()
	r.call("navigate", args{"url": r.url})
	r.has(r.patient().clickIn(r.promptly()), "Waited")
}

func TestAPageThatMeasuresASkippedWaitFindsAllOfIt(t *testing.T) {
	for _, clock := range []string{`Date.now()`, `+new Date()`, `performance.now()`, `new Event('x').timeStamp`} {
		t.Run(clock, func(t *testing.T) {
			r := open(t, clockPage(`const typed = `+clock+`; setTimeout(() => { if (`+clock+` - typed >= 399) show('Results'); showLead() }, 400)`))
			r.skipsTheWait("Results")
		})
	}
}

func TestWhatRepeatsGetsItsTurnsInASkippedWait(t *testing.T) {
	for name, script := range map[string]string{
		"an interval": `let n = 0; const poll = setInterval(() => { if (++n == 2) { ready = true; clearInterval(poll) } }, 100)`,
		"a transition": `const {style} = document.body; style.transition = 'margin-top 200ms'; document.body.offsetTop;
			style.marginTop = '50px'; ontransitionend = () => ready = true`,
		"an animation": `const start = performance.now();
			requestAnimationFrame(function step(time) { time - start < 100 ? requestAnimationFrame(step) : ready = true })`,
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, clockPage(`let ready = false; `+script+`; setTimeout(() => { show(ready ? 'Ready' : 'Gave up'); showLead() }, 500)`))
			r.skipsTheWait("Ready")
		})
	}
}

func TestNoWaitIsSkippedWhileTheTimerMayBeRacingSomething(t *testing.T) {
	for name, script := range map[string]string{
		"a request":       `setTimeout(() => fetch('/slow'))`,
		"an image":        `new Image().src = '/slow'`,
		"a worker":        `worker.postMessage(1)`,
		"a port":          `const {port1} = new MessageChannel(); port1.onmessage = () => {}; port1.postMessage(1)`,
		"a digest":        `crypto.subtle.digest('SHA-256', new Uint8Array(1))`,
		"a frame":         `frames[0].setInterval(() => {}, 200)`,
		"a timer as text": `setTimeout('0', 2000)`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			timedOut := make(chan struct{})
			r.mux.HandleFunc("/timeout", func(http.ResponseWriter, *http.Request) { close(timedOut) })
			r.mux.HandleFunc("/slow", func(_ http.ResponseWriter, request *http.Request) {
				select {
				case <-timedOut:
				case <-request.Context().Done():
				}
			})
			r.open(clockPage(script+`; setTimeout(() => { showLead(); fetch('/timeout') }, 300)`) + `<iframe srcdoc=Frame></iframe><script>const worker = new Worker('data:,')</script>`)
			r.has(r.click("button"), "Waited")
		})
	}
}

func TestAPagesMessageToItselfDoesNotPassForAWorkersTask(t *testing.T) {
	r := open(t, clockPage(`const {port1, port2} = new MessageChannel(); port1.onmessage = () => show('Drawn'); port2.postMessage(1);
		setTimeout(showLead, 400)`)+`<script>new Worker('data:,')</script>`)
	r.skipsTheWait("Drawn")
}

func TestAWaitIsSkippedOnceAFrameHasAnswered(t *testing.T) {
	const echo = `onmessage = (event) => event.source.postMessage('Answer', '*')`
	for name, ask := range map[string]string{
		"a frame":              `frames[0].postMessage(1, '*')`,
		"another site's frame": `frames[1].postMessage(1, '*')`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.serve("/echo", `<script>`+echo+`</script>`)
			r.open(clockPage(ask+`; setTimeout(() => { show(heard); showLead() }, 500)`) + `<iframe src=/echo></iframe><iframe src=FAR/echo></iframe><script>
				let heard = 'Silence'; onmessage = ({data}) => heard = data</script>`)
			r.skipsTheWait("Answer")
		})
	}
}

func TestTheRealTimeCatchesUpAndTheClockNeverGoesBack(t *testing.T) {
	r := open(t, clockPage(`setTimeout(() => {
		showLead();
		let last = [Date.now(), performance.now()];
		const watch = setInterval(() => {
			const now = [Date.now(), performance.now()];
			if (now[0] < last[0] || now[1] < last[1]) show('Backwards');
			if (last = now, lead() < 1) { clearInterval(watch); show('Level') }
		}, 600) }, 500)`))
	r.skipsTheWait()
	r.call("wait_for", args{"text": "Level"})
	r.has(r.snapshot(), "!Backwards")
}

func TestDatesAndTimersWorkAsEver(t *testing.T) {
	r := open(t, clockPage(`class Day extends Date {}
		clearTimeout(String(setTimeout(() => show('Cleared'), 50)));
		const late = setTimeout(() => show('Cleared'), 300);
		setTimeout((a, b) => { clearInterval(late); show([a + b, new Day(0).toISOString(), new Day() instanceof Day, new Date().constructor === Date,
			typeof Date(), Date.UTC(1970, 0, 2), String(new Date(undefined))].join(' ')) }, 100, 1, 2)`))
	r.has(r.click("button"), "3 1970-01-01T00:00:00.000Z true true string 86400000 Invalid Date", "!Cleared")
}

// Each case is some chains of timeouts, in which each sets the next. Chromium itself lets a short timer overtake
// a long one that was due up to 8 ms before it.
func TestSkippedTimersRunOnceInOrderAndNeverEarly(t *testing.T) {
	r := open(t, clockPage(`ran = []; location.hash.slice(1).split(';').forEach((chain) => follow(chain.split(',').map(Number)))`)+`<script>let ran;
		function follow([delay, ...rest]) {
			const earliest = performance.now() + delay;
			setTimeout(() => { ran.push({earliest, latest, at: performance.now()}); if (rest.length) follow(rest); else show('End') }, delay);
			const latest = performance.now() + delay;
		}
		const faults = () => ran.filter((timer, i) => timer.at < timer.earliest - 1 || i && timer.latest + 3 + 8 < ran[i - 1].earliest).length;</script>`)
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		var chains []string
		for range 1 + random.IntN(5) {
			chains = append(chains, fmt.Sprintf("%d,%d", random.IntN(200), random.IntN(200)))
		}
		r.call("navigate", args{"url": r.url + "/#" + strings.Join(chains, ";")})
		r.click("button")
		r.has(r.call("evaluate", args{"function": "() => `${ran.length} ran, ${faults()} wrongly`"}), fmt.Sprintf("%d ran, 0 wrongly", 2*len(chains)))
	}
}

func TestAnEventKeepsItsTimeThroughASkippedWait(t *testing.T) {
	r := open(t, clockPage(`const click = event; setTimeout(() => { if (performance.now() - click.timeStamp >= 399) show('Results'); showLead() }, 400)`))
	r.skipsTheWait("Results")
}

func TestNoWaitIsSkippedAfterADialogThatAPromptClickOpened(t *testing.T) {
	r := open(t, clockPage(`setTimeout(() => { confirm('Delete?'); const before = lead();
		setTimeout(() => setTimeout(() => show(lead() - before > 20 ? 'Skipped' : 'Waited'), 100), 100) }, 50)`))
	r.has(r.click("button"), "Delete?")
	reply, err := r.tryIn(r.Context(), "handle_dialog", args{"accept": true})
	r.must(err)
	r.has(reply.Text, "Waited")
}

func TestAFrameWhoseClockIsAheadTakesPartInTheNextAction(t *testing.T) {
	r := newRig(t)
	r.serve("/card", clockPage(`setTimeout(() => setTimeout(() => setTimeout(showLead, 500), 500), 500)`)+
		`<script>onmessage = () => setTimeout(() => parent.postMessage('Token', '*'), 1)</script>`)
	r.open(`<iframe src=/card></iframe><a onclick="frames[0].postMessage(1, '*'); setTimeout(() => this.after(heard), 400)">Pay</a>
		<script>let heard = 'Silence'; onmessage = ({data}) => heard = data</script>`)
	r.click("button")
	reply, err := r.tryIn(r.Context(), "click", args{"target": "a"})
	r.must(err)
	r.has(reply.Text, "Token")
}

func TestTimersTakenFromARemovedFrameWork(t *testing.T) {
	r := open(t, clockPage(`const frame = document.body.appendChild(document.createElement('iframe'));
		const [later, drawn] = ['setTimeout', 'requestAnimationFrame'].map((name) => frame.contentWindow[name].bind(window));
		frame.remove();
		later(() => drawn(() => show('Outcome')), 100)`))
	r.has(r.click("button"), "Outcome")
}
