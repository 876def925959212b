package tools

import (
	"fmt"
	"net/http"
	"testing"
)

func TestTabsAndPopups(t *testing.T) {
	r := newRig(t)
	r.serve("/popup", `<title>Popup</title><button onclick="window.close()">Close</button>`)
	r.open(`<title>Home</title><a target=_blank href=FAR/popup>Link</a><button id=open onclick="window.open('/popup')">Open</button>
		<button id=write onclick="window.open().document.write('<button onclick=this.after(7*6)>Written</button>')">Write</button>`)
	home := r.ref("Link")
	r.has(r.click("a"), "0: (current) [Home]", "1: [Popup]("+r.far+"/popup)")
	r.has(r.click("#open"), "2: [Popup]")
	r.has(r.click("#write"), "3: [")
	r.has(r.call("tabs", args{"action": "select", "index": 3}), "Written")
	r.has(r.click("button"), "42")
	r.fails("click", args{"target": home}, "another tab")
	r.has(r.call("tabs", args{"action": "close"}), "2: (current) [Popup]", "!- 3:")
	r.has(r.click("button"), "1: (current) [Popup]", "!- 2:")
	r.has(r.call("tabs", args{"action": "new", "url": r.url}), "Page Title: Home", "2: (current)")
	r.has(r.call("tabs", args{"action": "select", "index": 0}), "[ref="+home+"]")
	for range 3 {
		r.call("tabs", args{"action": "close"})
	}
	r.fails("snapshot", nil, "no tab is open")
	r.has(r.call("navigate", args{"url": r.url}), "Home")
	r.call("navigate", args{"url": r.far + "/popup"})
	r.has(r.call("navigate_back", nil), "Home")
	r.has(r.call("navigate", args{"url": r.url + "/#part"}), "Link")
	r.has(r.call("navigate", args{"url": r.url + "/missing"}), "HTTP status: 404")
}

func TestDialogs(t *testing.T) {
	r := open(t, `<button id=ask onclick="confirm('Erase?')&&fetch('/x/a').then(()=>this.after('Erased'))">Ask</button>
		<button id=name1 onclick="this.after('Hello '+prompt('Name?','Kim'))">Name</button>
		<button id=stay onclick="window.onbeforeunload=()=>true">Stay</button>`)
	r.has(r.click("#ask"), `(confirm): "Erase?"`)
	r.fails("click", args{"target": "#name1"}, "a dialog is open")
	r.has(r.snapshot(), "Erase?")
	if g := r.gestures("handle_dialog", args{"accept": true})[0]; g.Dialog.Message != "Erase?" || g.Dialog.Frame != r.b.CurrentTab() {
		t.Errorf("got %+v", g.Dialog)
	}
	r.call("handle_dialog", args{"accept": false})
	r.stored()
	r.click("#ask")
	r.has(r.call("handle_dialog", args{"accept": true}), "Erased")
	r.click("#name1")
	r.has(r.call("handle_dialog", args{"accept": true}), "Hello Kim")
	r.click("#name1")
	r.has(r.call("handle_dialog", args{"accept": true, "promptText": "Lee"}), "Hello Lee")
	r.fails("handle_dialog", args{"accept": true}, "no dialog")

	r.click("#stay")
	r.has(r.call("navigate", args{"url": r.url + "/x/next"}), "beforeunload")
	r.call("handle_dialog", args{"accept": false})
	r.has(r.call("navigate", args{"url": r.url + "/x/next"}), "beforeunload")
	r.has(r.call("handle_dialog", args{"accept": true}), "Stored")
}

func TestWindowAndMedia(t *testing.T) {
	r := open(t, `<style>p{display:none} @media (max-width:500px){#a{display:block}} @media (prefers-color-scheme:dark){#b{display:block}}</style><p id=a>Narrow<p id=b>Dark`)
	r.has(r.call("resize", args{"width": 400, "height": 600}), "Narrow")
	r.has(r.call("emulate_media", args{"colorScheme": "dark"}), "Dark")
	r.has(r.call("emulate_media", args{"contrast": "more"}), "Nothing")
	r.has(r.call("emulate_media", args{"colorScheme": nil, "contrast": nil}), "Gone:", "Dark")
	r.call("resize", args{"width": 1280, "height": 720})
}

func TestConsoleAndNetwork(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/api", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "id=private")
		fmt.Fprint(w, "reply of "+secret)
	})
	r.serve("/a.js", "")
	r.open(`<script>console.log('one', 2, [3]); console.debug('fine'); console.warn('careful');
		fetch('/api', {method: 'POST', body: 'sum=40', headers: {authorization: 'private', 'x-api-key': 'private', 'x-kind': 'bill'}}).then(r => r.text());
		throw new Error('Broken')</script><img src=/a.js>`)
	r.has(r.call("console_messages", nil), "[INFO] one 2 [3]", "[WARNING] careful", "[ERROR] Error: Broken", "!fine")
	r.has(r.call("console_messages", args{"level": "error"}), "Broken", "!careful")
	r.has(r.call("network_requests", nil), "1. [GET] "+r.url+"/ => [200] OK", "/api => [200]", "!a.js")
	r.has(r.call("network_requests", args{"static": true, "filter": `\.js$`}), "a.js", "!api")
	details := r.call("network_request", args{"index": 2}) + r.call("network_request", args{"index": 3})
	r.has(details, "x-kind: bill", "sum=40", "reply of [redacted]", "!private")
	r.call("navigate", args{"url": r.url + "/a.js"})
	r.has(r.call("console_messages", nil), "!careful")
	r.has(r.call("console_messages", args{"all": true, "filename": "log.txt"}), "log.txt")
	saved, _ := r.workspace.Root().ReadFile("log.txt")
	r.has(string(saved), "careful")
}

func TestWorkersRun(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/w.js", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprintf(w, `new BroadcastChannel('ran').postMessage('%s ran')`, request.URL.RawQuery)
	})
	r.open(`<body><script>const channel = new BroadcastChannel('ran'); channel.onmessage = (e) => document.body.append(e.data, ' ');
		new Worker('/w.js?own'); new SharedWorker('/w.js?shared'); navigator.serviceWorker.register('/w.js?service')</script>`)
	for _, kind := range []string{"own", "shared", "service"} {
		r.call("wait_for", args{"text": kind + " ran"})
	}
}
