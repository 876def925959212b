package tools

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

// timedButton shows a new line at each click. On an event it sets a timer, which counts its runs and then does more.
func timedButton(event, more string) string {
	return `<button ` + event + `="setTimeout(() => { ran++; ` + more + ` }, 500)">Go</button><p id=out></p><input id=field><script>
		let ran = 0, clicks = 0; document.querySelector('button').addEventListener('click', () => out.textContent = 'Click ' + ++clicks)</script>`
}

// runsAfterClick clicks a timedButton, and gives how often its timer has run by the time of the reply.
func (r *rig) runsAfterClick(ctx context.Context) string {
	r.Helper()
	reply, err := r.tryIn(ctx, "click", args{"target": "button"})
	r.must(err)
	r.has(reply.Text, "Click")
	return r.call("evaluate", args{"function": "() => 'runs=' + ran"})
}

// repliesBeforeTheTimer loads the page anew for each try, of which a busy machine may need several.
func (r *rig) repliesBeforeTheTimer() {
	r.Helper()
	for range 10 {
		r.call("mouse_move_xy", args{"x": 600, "y": 600})
		if r.call("navigate", args{"url": r.url}); strings.Contains(r.runsAfterClick(r.promptly()), "runs=0") {
			return
		}
	}
	r.Error("every reply waited for the timer")
}

func TestATimerThatActedIsAlwaysAwaited(t *testing.T) {
	for name, effect := range map[string]string{
		"draws later": `let c = new MessageChannel; c.port1.onmessage = () => out.after('More'); c.port2.postMessage(0)`,
		"fills":       `field.value = ran`,
		"sends once":  `ran == 1 && fetch('/x/a')`,
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, timedButton("onclick", effect))
			r.has(r.runsAfterClick(r.promptly()), "runs=1")
			r.has(r.runsAfterClick(r.promptly()), "runs=2")
		})
	}
}

func TestThePointersTimersAreAwaitedOnlyUntilSomethingShows(t *testing.T) {
	r := open(t, timedButton("onmouseenter", "")+`<a onmouseenter="this.className = 'over'; setTimeout(() => this.after('Menu'), 100)">Products</a>`)
	r.repliesBeforeTheTimer()
	r.has(r.click("a"), "Menu")
}

func TestAWorkerThatAnswersIsAwaited(t *testing.T) {
	const answer = `({ data, target }) => setTimeout(() => target.postMessage(data), data)`
	for name, worker := range map[string]string{"its own": `new Worker('/w.js')`, "shared": `new SharedWorker('/w.js').port`} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.mux.HandleFunc("/w.js", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/javascript")
				fmt.Fprint(w, `onmessage = `+answer+`; onconnect = ({ ports }) => { ports[0].onmessage = `+answer+` }`)
			})
			r.open(`<p id=out></p><script>const worker = ` + worker + `
				const ask = (delay) => new Promise((resolve) => { worker.postMessage(delay); worker.onmessage = resolve })
				ask(0).then(() => out.append('Ready'))</script>
				<button id=list onclick="out.append(' Bills:'); ask(40).then(() => ask(40)).then(() => out.append(' Larch Paper'))">List</button>
				<button id=tell onclick="out.append(' Told'); ask(5000).then(() => out.append(' at last'))">Tell</button>
				<button id=loop onclick="out.append(' Looping'); (async () => { for (;; turns++) await ask(10) })()">Loop</button>
				<button id=count onclick="turns = 0; for (const end = Date.now() + 30; Date.now() < end;) out.textContent = 'Counting'">Count</button><script>let turns = 0</script>`)
			r.call("wait_for", args{"text": "Ready"})
			r.has(r.click("#list"), "Bills: Larch Paper")
			r.has(r.click("#tell"), "Told", "!at last")

			r.call("navigate", args{"url": r.url})
			r.call("wait_for", args{"text": "Ready"})
			r.click("#loop")
			for range 10 { // a busy machine may need several tries
				if r.click("#count"); r.value(`String(turns < 50)`) == "true" {
					return
				}
			}
			r.Error("every reply waited for an endless exchange")
		})
	}
}

func TestASharedWorkersAnswerIsAwaitedWhileNothingShows(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/w.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		_, _ = w.Write([]byte(`onconnect = (e) => e.ports[0].postMessage('Outcome')`))
	})
	r.open(`<button onclick="new SharedWorker('/w.js').port.onmessage = (e) => this.after(e.data)">Go</button>`)
	r.has(r.click("button"), "Outcome")
}

func TestWhatRepeatsIsFoldedAndStillWorks(t *testing.T) {
	r := newRig(t)
	menu := `<nav>` + many(20, `<a href=/x/desk#>Desk #</a>`) + `</nav><label><input type=checkbox checked>Urgent</label>`
	r.serve("/a", menu+`<h1>Bills</h1><table>`+many(3, `<tr><td><a href=/bill/a#>A#</a><td>$1#<td>Open`)+`</table>`)
	r.serve("/b", menu+`<h1>Bills</h1><table>`+many(3, `<tr><td><a href=/bill/b#>B#</a><td><td>Paid | late`)+`</table>`)
	r.has(r.call("navigate", args{"url": r.url + "/a"}), "!folded", "[url=/x/desk7]")
	second := r.call("navigate", args{"url": r.url + "/b"})
	r.has(second, "![url=/x/desk7]", `checkbox "Urgent" [checked]`, `- heading "Bills"`, `"B2" e`, ` |  | Paid \| late`, "browser_snapshot unfolds")
	r.has(r.snapshot(), "!folded", "[url=/x/desk7]")
	r.has(r.call("find", args{"text": "Desk 7"}), "[url=/x/desk7]")
	r.click(regexp.MustCompile(`"Desk 7" (e\d+)`).FindStringSubmatch(second)[1])
	r.stored("/x/desk7")
	r.call("navigate", args{"url": r.url + "/b"})
	r.has(r.call("navigate", args{"url": r.url + "/b"}), "!folded")
}

func TestAClosedRootThatAClickBringsIsRead(t *testing.T) {
	const markup = `<div><template shadowrootmode=closed shadowrootclonable><p>Outcome</p></template></div>`
	for name, html := range map[string]string{
		"attached": `<button onclick="out.attachShadow({mode: 'closed'}).innerHTML = '<p>Outcome'">Go</button>`,
		"parsed":   `<button onclick="out.setHTMLUnsafe('` + markup + `')">Go</button>`,
		"copied":   `<template id=t>` + markup + `</template><button onclick="out.append(t.content.cloneNode(true))">Go</button>`,
	} {
		t.Run(name, func(t *testing.T) {
			r := open(t, html+`<div id=out></div><!-- <b> --><script>1 < 2</script>`)
			r.has(r.click("button"), "Outcome")
		})
	}
}
