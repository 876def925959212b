package tools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"belay/browser/control"
	"belay/browser/page"
)

func TestAReplyHoldsTheOutcome(t *testing.T) {
	const show = `out.textContent='Outcome'`
	for name, script := range map[string]string{
		"at once":        show,
		"request":        `fetch('/slow').then(r=>r.text()).then(()=>` + show + `)`,
		"two requests":   `fetch('/slow').then(()=>fetch('/slow?2')).then(()=>setTimeout(()=>` + show + `))`,
		"debounce":       `setTimeout(()=>fetch('/slow').then(()=>` + show + `),150)`,
		"awaited timers": `(async()=>{for(const _ of 'ab')await new Promise(r=>setTimeout(r,70));` + show + `})()`,
		"promise steps":  `(async()=>{for(let n=0;n<30;n++)await new Promise(r=>setTimeout(r));` + show + `})()`,
		"frames":         `requestAnimationFrame(()=>requestAnimationFrame(()=>` + show + `))`,
		"messages":       `let n=0,c=new MessageChannel;c.port1.onmessage=()=>++n<20?c.port2.postMessage(0):` + show + `;c.port2.postMessage(0)`,
		"animation":      `out.animate({opacity:0},150).onfinish=()=>` + show,
		"late body":      `fetch('/late').then(r=>r.text()).then(()=>` + show + `)`,
		"late stream":    `fetch('/late').then(r=>r.body.getReader().read()).then(()=>` + show + `)`,
		"late copy":      `fetch('/late').then(r=>r.clone().text()).then(()=>` + show + `)`,
		"long debounce":  `setTimeout(()=>` + show + `,700)`,
		"request, timer": `out.textContent='Wird geladen…';fetch('/slow').then(()=>setTimeout(()=>` + show + `,200))`,
		"transition":     `out.style='transition:opacity .4s;opacity:0';out.ontransitionend=()=>` + show,
		"empty at first": `location='/empty'`,
		"busy at first":  `location='/busy'`,
		"navigation":     `location='/next'`,
		"form":           `f.submit()`,
		"refresh":        `location='/refresh'`,
		"other site":     `location='FAR/next'`,
		"frame":          `out.innerHTML='<iframe src=FAR/next></iframe>'`,
		"slow body":      `fetch('/halting').then(r=>r.text()).then(()=>` + show + `)`,
		"worker":         `let w=new Worker('/w.js');w.onmessage=()=>` + show + `;w.postMessage(0)`,
		"dialog":         `d.show();d.onclose=()=>` + show + `;d.close()`,
		"fading":         `let n=0;(function f(){out.style.opacity=1-n/10;++n<10?requestAnimationFrame(f):` + show + `})()`,
		"observer":       `new IntersectionObserver(()=>` + show + `).observe(out)`,
		"view":           `document.startViewTransition(()=>` + show + `)`,
		"history":        `history.pushState(0,'','/a');onpopstate=()=>` + show + `;history.back()`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.mux.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(40 * time.Millisecond) })
			r.mux.HandleFunc("/late", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				r.must(http.NewResponseController(w).Flush())
				time.Sleep(40 * time.Millisecond)
				fmt.Fprint(w, "{}")
			})
			r.serve("/empty", `<p id=out><script>setTimeout(()=>`+show+`,400)</script>`)
			r.serve("/busy", `<h1>Bills</h1><p id=out><progress></progress><script>setTimeout(()=>`+show+`,400)</script>`)
			r.mux.HandleFunc("/halting", func(w http.ResponseWriter, _ *http.Request) {
				r.must(http.NewResponseController(w).Flush())
				time.Sleep(400 * time.Millisecond)
			})
			r.mux.HandleFunc("/w.js", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/javascript")
				fmt.Fprint(w, `onmessage=()=>setTimeout(postMessage,30,0)`)
			})
			r.serve("/next", `<p id=out><img src=/slow><script>onload=()=>fetch('/slow?2').then(()=>`+show+`)</script>`)
			r.serve("/refresh", `<meta http-equiv=refresh content="0;url=/next">`)
			r.open(`<dialog id=d></dialog><form id=f method=post action=/next></form><button onclick="` + script + `">Go</button><p id=out>`)
			r.has(r.click("button"), "Outcome")
		})
	}
}

func TestARestlessPageDoesNotStallAReply(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/stream", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		r.must(http.NewResponseController(w).Flush())
		<-request.Context().Done()
	})
	r.mux.HandleFunc("/api/long-poll", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	r.serve("/w.js", "")
	r.open(`<button onclick="this.after('Outcome');new SharedWorker('/w.js');new Worker('/w.js');fetch('/api/long-poll')">Go</button><p id=clock><script>
		new EventSource('/stream'); fetch('/stream?2'); setInterval(() => clock.textContent = Date.now(), 10);
		(function draw() { requestAnimationFrame(draw) })(); clock.animate({opacity: 0}, {duration: 99, iterations: Infinity});
		(async () => { for (;;) await fetch('/again') })()</script>`)
	started := time.Now()
	r.has(r.click("button"), "Outcome")
	if took := time.Since(started); took >= 5*time.Second {
		t.Errorf("took %v", took)
	}
	r.call("navigate", args{"url": "about:blank"})
}

func TestARequestForNewsIsNotWaitedOut(t *testing.T) {
	r := newRig(t)
	news := make(chan struct{})
	r.mux.HandleFunc("/{feed}", func(w http.ResponseWriter, request *http.Request) {
		if request.FormValue("head") != "" {
			r.must(http.NewResponseController(w).Flush())
		}
		if delay, err := time.ParseDuration(request.FormValue("delay")); err == nil {
			select {
			case <-time.After(delay):
			case <-news:
			}
		}
		fmt.Fprintf(w, "Answer %s.", request.PathValue("feed"))
	})
	click := func(script string) string {
		r.call("navigate", args{"url": r.url + "/#" + script})
		return r.click("button")
	}
	r.open(`<script>const read = (address) => fetch(address).then((r) => r.text()), show = (address) => read(address).then((text) => out.append(text))</script>
		<button onclick="out.textContent = ''; eval(decodeURI(location.hash.slice(1)))">Go</button><p id=out>`)
	r.has(click(`read('/a').then(() => show('/a?page=2&delay=600ms'))`), "Answer a")
	r.has(click(`read('/b?delay=400ms').then(() => show('/b?since=7&delay=600ms'))`), "Answer b")
	r.has(click(`show('/a?since=2030&delay=600ms')`), "Answer a")
	r.has(click(`show('/report?head=first&delay=600ms')`), "Answer report")
	r.has(click(`show('/changes?delay=600ms')`), "Answer changes")
	r.has(click(`fetch('/subscribe?head=first&delay=600ms', {method: 'POST'}).then((r) => r.text()).then((text) => out.append(text))`), "Answer subscribe")
	for _, poll := range []string{
		`read('/c').then(() => show('/c?since=7&delay=4s'))`, `read('/d').then(() => show('/d?waitForNews=1&delay=4s'))`, `show('/events?head=first&delay=4s')`,
	} {
		r.has(click(poll), "still loading") // had it waited the four seconds, nothing would be loading
	}
	r.has(click(`show('/c?delay=600ms')`), "Answer c.") // the guess does not make a poll of its address
	r.call("navigate", args{"url": r.url + "/#show('/events?head=first&delay=600ms')"})
	approved, err := r.tryIn(r.Context(), "click", args{"target": "button"})
	r.must(err)
	r.has(approved.Text, "Answer events")
	close(news)
	r.call("wait_for", args{"text": "Answer d"})
}

func TestAClickTakesALinksOwnCopyAndNoOtherCover(t *testing.T) {
	r := open(t, `<style>p { position: relative; margin: 30px } p > a + a { position: absolute; left: 0; top: 0 }</style>
		<p id=other data-over="<a href=/x/other>Name</a>"><a href=/x/shown>Name</a>
		<p id=renamed data-over="<a href=/x/same>Delete</a>"><a href=/x/same>Name</a>
		<p id=deleting data-over="<a href=/x/item data-method=delete>Name</a>"><a href=/x/item>Name</a>
		<p id=scripted data-over="<a href=#>Name</a>"><a href=#>Name</a>
		<p id=unnamed data-over="<a href=/x/any>Name</a>"><a href=/x/any>Name</a><p><a href=/x/any>Name</a>
		<p id=here data-over="<a href=''>Name</a>"><a href=''>Name</a>
		<p id=hovered data-over="<a href=/x/hovered target=f>Name</a>"><a href=/x/hovered target=f>Name</a>
		<p id=copied data-over="<a href=/x/copied target=f>Name</a>"><a href=/x/copied target=f>Name</a></p><iframe name=f></iframe>`).impatient()
	r.call("hover", args{"target": "iframe"})
	r.call("evaluate", args{"function": `() => { location.hash = 'tab'; onmouseover = ({ target }) => target.matches('a:only-child') && target.insertAdjacentHTML('afterend', target.parentNode.dataset.over) }`})
	link := func(row string) string { return "#" + row + " > :first-child" }
	for _, row := range []string{"other", "renamed", "deleting", "scripted", "unnamed", "here"} {
		r.fails("click", args{"target": link(row)}, "covered")
	}
	r.call("hover", args{"target": link("hovered")})
	r.click(link("hovered"))
	r.click(link("copied"))
	r.stored("/x/hovered", "/x/copied")
}

func TestALinkUnderItsCopyIsJudgedInItsOwnRow(t *testing.T) {
	r := open(t, `<table><tr><td>Oak<td><a href=/x/1>Higher</a><tr><td>Elm<td><a href=/x/2>Higher</a></table><div style="position: absolute"></div>
		<script>const link = document.links[1], layer = document.querySelector('div'), { x, y } = link.getBoundingClientRect()
		layer.append(link.cloneNode(true)); Object.assign(layer.style, { left: x + 'px', top: y + 'px' })</script>`)
	e, err := r.b.Find(r.Context(), "td > a[href='/x/2']", page.Want{Use: page.ToClick})
	r.must(err)
	if !e.Facts.Repeated || !strings.Contains(e.Facts.Row, "Elm") {
		t.Errorf("it is judged as %+v", e.Facts)
	}
}

func TestAClickGoesOnlyToItsTarget(t *testing.T) {
	const pay = `onclick="fetch('/x/'+this.id)"`
	r := open(t, `<button id=off disabled `+pay+`>Off</button><button id=gone `+pay+`>Gone</button><button id=hid hidden>Hid</button>
		<p style="position:relative"><button id=under `+pay+`>Under</button><span id=veil style="position:absolute;inset:0" `+pay+`>Veil</span></p>
		<p><button class=twin id=a `+pay+`>A</button><button class=twin hidden>B</button><i>x</i><i>y</i>
		<p style="position:relative"><button id=bait onmouseover="trap.hidden=false">Bait</button>
		<button id=trap hidden style="position:absolute;inset:0" `+pay+`>Trap</button>`).impatient()
	gone := r.ref("Gone")
	r.call("evaluate", args{"function": "gone.replaceWith(gone.cloneNode(true))"})
	for target, want := range map[string]string{
		"#off": "is disabled", gone: "is gone", "#hid": "not visible", "#under": `covered by <span#veil> "Veil"`,
		"i": "matches 2 visible", "#bait": `covered by button "Trap"`,
	} {
		r.fails("click", args{"target": target}, want)
	}
	r.click(".twin")
	r.stored("/x/a")

	old := r.ref("A")
	r.call("navigate", args{"url": r.url})
	r.fails("click", args{"target": old}, "is gone")
}

func TestAClickWaitsForItsTarget(t *testing.T) {
	r := open(t, `<div id=veil style="position:fixed;inset:0;z-index:1"></div><div id=box></div>`)
	r.call("evaluate", args{"function": `() => {
		setTimeout(() => { box.innerHTML = '<button onclick="this.after(box.getAnimations().length + &quot; running&quot;)">Go</button>' }, 520);
		setTimeout(() => { veil.remove(); box.animate({transform: ['translateY(300px)', 'none']}, 200) }, 600) }`})
	r.has(r.click("button"), "0 running")
}

func TestAChangedTargetIsNotClicked(t *testing.T) {
	r := open(t, `<a href=/x/a>Next</a>`)
	step, err := r.plan("click", args{"target": "a"})
	r.must(err)
	r.call("evaluate", args{"target": "a", "function": "(a) => a.text = 'Pay'"})
	if err := step.Do(t.Context()); err == nil || !strings.Contains(err.Error(), "has changed") {
		t.Errorf("got %v", err)
	}
	r.stored()
	if gestures, err := step.Look(t.Context()); err != nil || gestures[0].Control.Name != "Pay" {
		t.Errorf("Look gave %v, %v", gestures, err)
	}
}

func TestFactsAreOfWhatActs(t *testing.T) {
	r := open(t, `<html lang=de><button aria-label=Löschen><svg id=icon width=9 height=9></svg></button>
		<form action=/x/a><label id=label for=hidden>More</label><input id=hidden type=submit value=Pay hidden></form>
		<div id=wrap style="width:fit-content"><a href=/x/b>Remove</a></div>
		<div id=host style="width:fit-content"></div><script>host.attachShadow({mode:'closed'}).innerHTML='<button>Send</button>'</script>
		<a href=/x/c>Bill <span id=inner role=button>Void</span></a>
		<a id=card href=/x/d style="display:block;text-align:center">Card<br><button>Delete</button><br>text</a>
		<div role=dialog>Sure?<table><tr><td>$1,200.50<td>3 €<td>12.01.2030<td><button id=row>OK</button><tr><td>$9</table></div>`)
	for target, want := range map[string]string{
		"#icon": "button Löschen  false", "#label": "input Pay  true", "#wrap": "a Remove /x/b false", "#host": "button Send  false",
		"#inner": "span Void /x/c false", "#card": "a Card Delete text /x/d false",
	} {
		f := r.gestures("click", args{"target": target})[0].Control
		if got := fmt.Sprint(f.Tag, " ", f.Name, " ", strings.TrimPrefix(f.Href, r.url), " ", f.Submits); got != want || f.Lang != "de" || f.Frame != r.b.CurrentTab() {
			t.Errorf("%s: got %q in %+v", target, got, f)
		}
	}
	f := r.gestures("click", args{"target": "#row"})[0].Control
	r.has(fmt.Sprintf("%v %v %s", strings.Contains(f.Row, "$1,200.50"), f.Within, f.Prompt), `true [cell row table dialog] Sure?`)
}

func TestFillFormSendsWhatItsGestureSaid(t *testing.T) {
	r := open(t, `<form method=post action=/x/a><input name=action type=hidden value=go><input name=to value=old oninput="b.disabled=false">
		<textarea name=note></textarea><input name=day type=date><input name=level type=range>
		<label><input name=public type=checkbox hidden>Public</label><input name=r type=radio value=1 checked><input id=r2 name=r type=radio value=2>
		<select name=kind><option value=a>Tea<option value=b>Coffee</select><input name=off disabled><button id=b name=do value=pay disabled>Pay</button></form>`)
	field := func(target, kind, value string) args {
		return args{"target": target, "name": "", "type": kind, "value": value}
	}
	form := args{"submit": "#b", "fields": []args{
		field("[name=to]", "textbox", "kim"), field("textarea", "textbox", "hi"), field("[name=day]", "textbox", "2030-01-02"),
		field("[name=level]", "slider", "70"), field("[name=public]", "checkbox", "true"), field("#r2", "radio", "true"), field("select", "combobox", "Coffee"),
	}}
	gestures := r.gestures("fill_form", form)
	var said []string
	for _, f := range gestures[len(gestures)-1].Control.Form.Fields {
		said = append(said, f.Name+"="+f.Value)
	}
	r.has(r.call("fill_form", form), "Stored")
	r.stored("/x/a action=go&to=kim&note=hi&day=2030-01-02&level=70&public=on&r=2&kind=b&do=pay")
	r.stored("/x/a " + strings.Join(said, "&"))

	r.call("navigate_back", nil)
	r.impatient()
	r.fails("fill_form", args{"fields": []args{field("[name=day]", "textbox", "2/1/2030")}}, "2030-12-31")
	r.fails("fill_form", args{"fields": []args{field("textarea", "checkbox", "true")}}, "not a checkbox")
	r.fails("select_option", args{"target": "select", "values": []string{"Milk"}}, `It has "Tea", "Coffee"`)
}

func TestTypingNeverPressesEnter(t *testing.T) {
	r := open(t, `<form action=/x/a><input name=q value=old><button>Go</button></form>
		<textarea onkeydown="event.key=='Enter'&&fetch('/x/b')"></textarea><div contenteditable onkeydown="event.key=='Enter'&&fetch('/x/c')"><p>old</div>`)
	for _, target := range []string{"input", "textarea", "[contenteditable] p"} {
		for _, text := range []string{"\n", "a\r\nb\tc\n"} {
			r.call("type", args{"target": target, "text": text, "slowly": true})
			target = strings.TrimSuffix(target, " p")
			r.call("type", args{"target": target, "text": text})
		}
	}
	r.stored()
	r.has(r.snapshot(), `"a\nb\tc\n"`, "!old")

	r.call("type", args{"target": "input", "text": ""})
	r.call("type", args{"target": "input", "text": "Té"})
	call := args{"target": "input", "text": "a!", "slowly": true, "submit": true}
	if g := r.gestures("type", call)[1]; g.Verb != control.Press || g.Text != "Enter" || g.Control.Form.Fields[0].Value != "Téa!" || g.Control.Form.Button != "Go" {
		t.Errorf("got %+v with %+v", g, g.Control.Form)
	}
	r.call("type", call)
	r.stored("/x/a?q=T%C3%A9a%21")
}

func TestKeysGoOnlyToTheFocusedElement(t *testing.T) {
	r := open(t, `<input id=a onkeydown="pay.focus()"><input id=b><button id=pay onclick="fetch('/x/pay')">Pay</button>`+
		many(3, `<input class=code maxlength=1 oninput="this.nextSibling.focus?.()">`)+`<p id=out><script>onkeydown=e=>out.textContent=[e.ctrlKey,e.key,e.code]</script>`)
	r.click("#a")
	r.call("press_key", args{"key": "Enter"})
	r.fails("type", args{"target": "#a", "text": "x y", "slowly": true}, "lost the focus")
	r.stored()

	r.click("#b")
	r.has(r.call("press_key", args{"key": "ctrl++"}), "true,+,Equal")
	r.has(r.call("type", args{"target": ".code >> nth=0", "text": "123", "slowly": true}), ": 1\n", ": 2\n", ": 3\n")
	r.click("#b")
	r.call("press_key", args{"key": "Tab"})
	if g := r.gestures("press_key", args{"key": " "})[0]; g.Text != "Space" || g.Control.Name != "Pay" {
		t.Errorf("got %+v", g)
	}
	r.call("press_key", args{"key": "Space"})
	r.stored("/x/pay")
}

func TestPointer(t *testing.T) {
	r := open(t, `<style>#menu:not(:hover) a{display:none} div{padding:9px}</style><div id=menu style="margin-left:900px">Menu <a href=/>Item</a></div>
		<button ondblclick="this.after('Twice '+event.shiftKey)" oncontextmenu="this.after('Context');return false">B</button>
		<div id=card draggable=true ondragstart="event.dataTransfer.setData('text','card')">Card</div>
		<div id=knob onmousedown="window.held=1">Knob</div><div style="height:1500px"></div>
		<div id=bin onmouseup="held&&this.after('Released')" ondragover="return false"
		  ondrop="this.after('Got '+event.dataTransfer.getData('text'));for(const f of event.dataTransfer.files)fetch('/x/'+f.name,{method:'POST',body:f});return false">Bin</div>`)
	r.has(r.call("hover", args{"target": "#menu"}), "Item")
	r.has(r.call("click", args{"target": "button", "doubleClick": true, "modifiers": []string{"Shift"}}), "Twice true")
	r.has(r.call("click", args{"target": "button", "button": "right"}), "Context")
	r.has(r.call("drag", args{"startTarget": "#card", "endTarget": "#bin"}), "Got card")
	r.has(r.call("drag", args{"startTarget": "#knob", "endTarget": "#bin"}), "Released")
	r.must(r.workspace.Root().WriteFile("a.txt", []byte("one"), 0o600))
	r.has(r.call("drop", args{"target": "#bin", "paths": []string{"a.txt"}, "data": args{"text/plain": "words"}}), "Got words")
	r.stored("/x/a.txt one")
	r.fails("drop", args{"target": "#knob", "paths": []string{"a.txt"}}, "did not accept")
	r.has(r.snapshot(), "Page URL: "+r.url)
}

func TestEvaluate(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Security-Policy", "script-src 'unsafe-inline'")
		fmt.Fprint(w, `<p>Text</p><script>own = 7</script>`)
	})
	r.call("navigate", args{"url": r.url})
	for code, want := range map[string]string{"async () => ({own})": `{"own":7}`, "own + 1 // more": "8", "element.localName": `"html"`, "let a = 2; a * own;": "14", "() => {}": "undefined"} {
		r.has(r.call("evaluate", args{"function": code}), "Result: "+want)
	}
	if reply, _ := r.try("evaluate", args{"function": "(p) => p.textContent", "target": "p"}); reply.Value != "Text" {
		t.Errorf("got %v", reply)
	}
	r.has(r.call("evaluate", args{"function": "'x'.repeat(20000)"}), "pass filename")
	r.fails("evaluate", args{"function": "() => { throw new Error('No') }"}, "Error: No")
}
