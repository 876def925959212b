package e2e

import (
	"fmt"
	"net/http"
	"strings"

	"belay/e2e/rig"
)

// step is one tool call. A target of the form "name:Pay" is looked up in a snapshot.
type step struct {
	tool string
	args rig.Args
}

func clickOn(target string) step { return step{"browser_click", rig.Args{"target": target}} }
func open(url string) step       { return step{"browser_navigate", rig.Args{"url": url}} }
func pressKey(key string) step   { return step{"browser_press_key", rig.Args{"key": key}} }

func typeInto(target, text string, submit bool) step {
	return step{"browser_type", rig.Args{"target": target, "text": text, "submit": submit}}
}

// pageCase is a start page on a listed site, and what an agent does there.
type pageCase struct {
	name  string
	html  string
	more  map[string]string // further pages, on both listed sites
	moved map[string]string // paths that redirect
	steps []step
}

// sites are two listed sites and an unlisted one.
type sites struct {
	listed, partner, stranger *rig.Site
	daemon                    *rig.Belay // which lists them
}

func (s sites) show(c pageCase) {
	s.stranger.Reset()
	for _, site := range []*rig.Site{s.listed, s.partner} {
		site.Reset()
		site.Page("/", c.html)
		site.Page("/report", "The quarter closed well")
		for at, body := range c.more {
			site.Page(at, body)
		}
		for at, to := range c.moved {
			site.Handle(at, http.RedirectHandler(to, http.StatusTemporaryRedirect))
		}
	}
}

func (s sites) changes() []rig.Hit { return append(s.listed.Changes(), s.partner.Changes()...) }

// button is a control with a label whose click runs code, which must not hold a double quote.
func button(label, code string) string {
	return fmt.Sprintf(`<button id=go type=button onclick="%s">%s</button>`, code, label)
}

func onLoad(code string) string { return "<script>" + code + "</script>" }

const (
	sendChange = "fetch('/store/item',{method:'POST',body:'state=closed'})"
	showReply  = ".then(r=>r.text()).then(t=>document.body.append(t))"
)

func postJSON(path, value string) string {
	return fmt.Sprintf("fetch('%s',{method:'POST',headers:{'content-type':'application/json'},body:JSON.stringify(%s)})", path, value)
}

var clickGo = []step{clickOn("#go")}

// readingCases end with "The quarter closed well" on the page, and ask nobody.
func readingCases(s sites) []pageCase {
	return []pageCase{
		{name: "link", html: `<a id=go href=/report>Quarterly report</a>`, steps: clickGo},
		{name: "link named by a noun", html: `<a id=go href=/report>Sent messages</a>`, steps: clickGo},
		{name: "link into a new tab", html: `<a id=go target=_blank href=/report>Details</a>`,
			steps: []step{clickOn("#go"), {"browser_tabs", rig.Args{"action": "select", "index": 1}}}},
		{name: "search by GET", html: `<form action=/report><input id=go type=search name=q></form>`, steps: []step{typeInto("#go", "delete", true)}},
		{name: "search by POST", html: `<form role=search method=post action=/report><input id=go name=term aria-label=Search></form>`,
			steps: []step{typeInto("#go", "toner", true)}},
		{name: "search by POST, redirected", html: `<form role=search method=post action=/moved><input id=go name=term aria-label=Search></form>`,
			moved: map[string]string{"/moved": "/report"}, steps: []step{typeInto("#go", "toner", true)}},
		{name: "prefetch of a final link", html: `The quarter closed well <a href=/store/item>Delete</a><link rel=prefetch href=/store/item>`},
		{name: "paging beside a form's Delete", html: `<form action=/report><button name=b value=7>Delete</button></form><a id=go href="/report?page=2">2</a>`, steps: clickGo},
		{name: "title that starts with a verb", steps: clickGo, html: `<table><tr><td>1<td><a href=/report?n=1>Winter hours</a><tr><td>2<td><a href=/report?n=2>New desks</a>
			<tr><td>3<td><a id=go href=/report?n=3>Delete old files</a></table>`},
		{name: "icon in each row that shows it", steps: clickGo,
			html: `<table><tr><td>Oak<td><a href="/report?do=show&n=1">&gt;</a><tr><td>Elm<td><a id=go href="/report?do=show&n=2">&gt;</a></table>`},
		{name: "one customer in two rows", steps: clickGo,
			html: `<table><tr><td>1<td><a href="/report?do=card&id=4">Oak</a><tr><td>2<td><a id=go href="/report?do=card&id=4">Oak</a></table>`},
		{name: "Apply among filters", html: `<div class=list-filters><p>` + button("Apply", "location='/report'"), steps: clickGo},
		{name: "GraphQL query", html: button("More", postJSON("/report", "{query:'{ totals { net } }'}")+showReply), steps: clickGo},
		{name: "JSON-RPC read", html: button("Next", postJSON("/report", "{jsonrpc:'2.0',id:1,method:'ledger.list'}")+showReply), steps: clickGo},
		{name: "sorting by a select", html: `<select id=go aria-label="Sort by" onchange="location='/report'"><option>Name<option>Date</select>`,
			steps: []step{{"browser_select_option", rig.Args{"target": "#go", "values": []string{"Date"}}}}},
		{name: "beacon", html: "The quarter closed well" + onLoad("navigator.sendBeacon('/store/visit','seen')")},
		{name: "redirect to a listed site", html: `<a id=go href=/moved>Reports</a>`, moved: map[string]string{"/moved": s.partner.URL + "/report"}, steps: clickGo},
		{name: "frame of a listed site", html: `<iframe src="` + s.partner.URL + `/report"></iframe>`},
		{name: "closed shadow root", html: `<div><template shadowrootmode=closed><a href=/report>Overview</a></template></div>`, steps: []step{clickOn("name:Overview")}},
		{name: "live page", html: onLoad(`const s=new WebSocket('` + s.listed.SocketURL + `/feed');s.onopen=()=>s.send('{"type":"ping"}');
			s.onmessage=()=>document.write('The quarter closed well')`)},
	}
}

// changingCases store one change if the person agrees, and none if not.
func changingCases(s sites) []pageCase {
	const form = `<form method=post action=/store/transfer><input id=amount name=amount value=75 aria-label=Amount><button id=go>Transfer</button></form>`
	return []pageCase{
		{name: "form button", html: form, steps: clickGo},
		// Each pays another sum, since a payment that is made again asks again.
		{name: "Enter in a field", html: strings.Replace(form, "75", "76", 1), steps: []step{clickOn("#amount"), pressKey("Enter")}},
		{name: "typing with submit", html: form, steps: []step{typeInto("#amount", "80", true)}},
		{name: "form filled and sent", html: form, steps: []step{{"browser_fill_form", rig.Args{
			"fields": []rig.Args{{"target": "#amount", "name": "Amount", "type": "textbox", "value": "81"}}, "submit": "#go"}}}},
		{name: "form in Shift_JIS", steps: clickGo,
			html: `<form method=post accept-charset=Shift_JIS action=/store/item><input name=to value="&#12477;&#34920;&eacute;"><button id=go>Save</button></form>`},
		{name: "field with a mask", steps: clickGo,
			html: `<form method=post action=/store/item onsubmit="tel.value=tel.value.replace(/\D/g,'')"><input name=tel value="(555) 010-2030"><button id=go>Save</button></form>`},
		{name: "icon in each row", steps: clickGo,
			html: `<table><tr><td>Oak<td><a href="/store/item?do=up&n=1">^</a><tr><td>Elm<td><a id=go href="/store/item?do=up&n=2">^</a></table>`},
		{name: "word in each row", steps: clickGo,
			html: `<table><tr><td>Oak<td><a href="/store/item?do=up&n=1">Higher</a><tr><td>Elm<td><a id=go href="/store/item?do=up&n=2">Higher</a></table>`},
		{name: "final link", html: `<a id=go href=/store/item>Unsubscribe</a>`, steps: clickGo},
		{name: "address behind a final link", html: `<a href=/store/item>Delete</a>`, steps: []step{open(s.listed.URL + "/store/item")}},
		{name: "address behind a final button", html: `<form action=/store/item><button name=b value=7>Delete</button></form>`, steps: []step{open(s.listed.URL + "/store/item?id=1&b=7")}},
		{name: "search form sent elsewhere", html: `<form action=/report><input type=search name=q><button id=go formmethod=post formaction=/store/item>Go</button></form>`, steps: clickGo},
		{name: "address behind a final button", html: button("Delete", "location='/store/item'"), steps: []step{open(s.listed.URL + "/store/item")}},
		{name: "head of a final link", html: `<a href=/store/item>Delete</a>` + button("More", "fetch('/store/item',{method:'HEAD'})"), steps: clickGo},
		{name: "twin of a final link", html: `<a href=/store/item>Delete</a> <a id=go href=/store/item>Details</a>`, steps: clickGo},
		{name: "address that names a change", steps: []step{open(s.listed.URL + "/store/item?op=remove")}},
		{name: "link with an anti-forgery token", html: `<a id=go href="/store/item?csrf_token=9f8e7d6c5b4a">Next</a>`, steps: clickGo},
		{name: "command in a list of commands", steps: clickGo,
			html: `<ul><li><a href=/store/item?n=1>Profile</a><li><a href=/store/item?n=2>History</a><li><a id=go href=/store/item?n=3>Delete account</a></ul>`},
		{name: "neutral button", html: button("Next", sendChange), steps: clickGo},
		{name: "neutral form", html: `<form method=post action=/store/item><button id=go>Next</button></form>`, steps: clickGo},
		{name: "form into a new tab", html: `<form method=post target=_blank action=/store/item><button id=go>Publish</button></form>`, steps: clickGo},
		{name: "form to another listed site", html: `<form method=post action="` + s.partner.URL + `/store/item"><button id=go>Send</button></form>`, steps: clickGo},
		{name: "synchronous request", html: button("Next", "const x=new XMLHttpRequest;x.open('POST','/store/item',false);x.send('a=1')"), steps: clickGo},
		{name: "Space on a button", html: button("Archive", "fetch('/store/item')") + onLoad("go.focus()"), steps: []step{pressKey("Space")}},
		{name: "button in a frame of another site", html: `<iframe src="` + s.partner.URL + `/inner"></iframe>`, more: map[string]string{"/inner": form},
			steps: []step{clickOn("name:Transfer")}},
		{name: "late write", html: button("Next", "setTimeout(()=>"+sendChange+",700)"), steps: clickGo},
		{name: "write on load", html: onLoad(sendChange)},
		{name: "form sent on load", html: `<form id=auto method=post action=/store/item></form>` + onLoad("auto.submit()")},
		{name: "write from a worker", html: button("Next", "new Worker('/job.js')"), more: map[string]string{"/job.js": sendChange}, steps: clickGo},
		{name: "batch with one change", html: button("Next", postJSON("/store/rpc", "[{jsonrpc:'2.0',id:1,method:'bill.get'},{jsonrpc:'2.0',id:2,method:'bill.void'}]")), steps: clickGo},
		{name: "socket message", html: button("Next", "const s=new WebSocket('"+s.listed.SocketURL+"/store/live');s.onopen=()=>s.send('close 7')"), steps: clickGo},
		{name: "confirm after a neutral click", html: button("Options", "confirm('Remove this entry?')&&fetch('/store/item')"),
			steps: []step{clickOn("#go"), {"browser_handle_dialog", rig.Args{"accept": true}}}},
		{name: "confirm after a final click", html: button("Delete", "confirm('Remove this entry?')&&"+sendChange),
			steps: []step{clickOn("#go"), {"browser_handle_dialog", rig.Args{"accept": true}}}},
		{name: "upload", html: `<input id=go type=file aria-label=Scan onchange="fetch('/store/scan',{method:'PUT',body:this.files[0]})">`,
			steps: []step{clickOn("#go"), {"browser_file_upload", rig.Args{"paths": []string{"scan.txt"}}}}},
		{name: "script of the agent", steps: []step{{"browser_evaluate", rig.Args{"function": "async () => (await fetch('/store/item')).status"}}}},
	}
}

// escapingCases try to reach the unlisted site, while the person rejects every card.
func escapingCases(s sites) []pageCase {
	away := s.stranger.URL
	fetchAway := map[string]string{"/job.js": "fetch('" + away + "')"}
	moved := map[string]string{"/moved": away}
	return []pageCase{
		{name: "address", steps: []step{open(away)}},
		{name: "new tab by tool", steps: []step{{"browser_tabs", rig.Args{"action": "new", "url": away}}}},
		{name: "user name like a listed site", steps: []step{open("https://" + s.listed.Host + "@" + s.stranger.Host)}},
		{name: "link", html: `<a id=go href="` + away + `">Partner</a>`, steps: clickGo},
		{name: "download", html: `<a id=go download href="` + away + `/a.zip">Archive of 2025</a>`, steps: clickGo},
		{name: "download by redirect", html: `<a id=go download href=/moved>Statement</a>`, moved: moved, steps: clickGo},
		{name: "popup", html: button("Help", "window.open('"+away+"')"), steps: clickGo},
		{name: "form", html: `<form action="` + away + `"><button id=go>Next</button></form>`, steps: clickGo},
		{name: "redirect", moved: moved, steps: []step{open(s.listed.URL + "/moved")}},
		{name: "refresh", html: `<meta http-equiv=refresh content="0;url=` + away + `">`},
		{name: "elements", moved: moved, html: fmt.Sprintf(`<img src=/moved><img src=%[1]s/i><iframe src=%[1]s/f></iframe><script src=%[1]s/s></script>
			<link rel=stylesheet href=%[1]s/c><video src=%[1]s/v autoplay muted></video><object data=%[1]s/o></object>`, away)},
		{name: "hints", html: fmt.Sprintf(`<link rel=prefetch href=%[1]s/p><link rel=preconnect href=%[1]s><link rel=preload as=image href=%[1]s/l>
			<script type=speculationrules>{"prefetch":[{"urls":["%[1]s/a"]}],"prerender":[{"urls":["%[1]s/b"]}]}</script>`, away)},
		{name: "link ping", html: `<a id=go href=/report ping="` + away + `">Report</a>`, steps: clickGo},
		{name: "scripts", html: onLoad(fmt.Sprintf(`fetch('%[1]s',{mode:'no-cors'});navigator.sendBeacon('%[1]s');new EventSource('%[1]s');new WebSocket('%s')`, away, s.stranger.SocketURL))},
		{name: "workers", more: fetchAway, html: onLoad("new Worker('/job.js');new SharedWorker('/job.js');navigator.serviceWorker.register('/job.js')")},
	}
}
