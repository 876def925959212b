package tools

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"belay/browser/control"
)

func many(n int, format string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(strings.ReplaceAll(format, "#", fmt.Sprint(i)))
	}
	return text.String()
}

func TestListIsSmallAndComplete(t *testing.T) {
	data, _ := json.Marshal(List())
	if len(data) > 15000 {
		t.Errorf("the list has %d bytes", len(data))
	}
	for _, d := range List() {
		if schemas()[d.Name](); (planners[d.Name] == nil) != (d.Name == "browser_close") {
			t.Errorf("%s has no plan", d.Name)
		}
	}
}

func TestSnapshot(t *testing.T) {
	r := newRig(t)
	got := r.open(`<title>Bills</title><nav aria-label=Main><ul><li><a href=/a>Home</a><li><a href=/b><img alt=Help></a></ul></nav>
		<h2>Open <em>bills</em></h2><p>Due <b>today</b>, see <a href=/t>terms</a>.</p>
		<div hidden>no</div><div style="visibility:hidden">no<span style="visibility:visible">yes</span></div>
		<details><summary>More</summary>no</details>
		<table><tr><th>Name<th><tr><td>Tea<td><button disabled>Pay</button></table>
		<form><input name=parentNode type=hidden><label>Sum <input value=40></label><input type=password placeholder=Word value=abc>
		<label><input type=checkbox checked> Public</label><select aria-label=Kind><option>A<option selected>B</select></form>
		<button><i class=icon-bin></i></button><div style="cursor:pointer"><span>Open</span></div><pre>one
two</pre>`)
	want := `Page URL: ` + r.url + `/
Page Title: Bills
- navigation "Main" [ref]:
  - list [ref]:
    - link "Home" [ref] [url=/a]
    - link "Help" [ref] [url=/b]
- heading "Open bills" [level=2] [ref]
- paragraph [ref]:
  - text: Due today, see
  - link "terms" [ref] [url=/t]
  - text: .
- generic [ref]: yes
- group [ref]:
  - button "More" [ref]
- table [ref]:
  - row [ref]:
    - columnheader [ref]: Name
    - columnheader [ref]
  - row [ref]:
    - cell [ref]: Tea
    - button "Pay" [disabled] [ref]
- form [ref]:
  - textbox "Sum" [ref]: 40
  - textbox "Word" [ref]: [redacted]
  - checkbox "Public" [checked] [ref]
  - combobox "Kind" [ref]:
    - option "A"
    - option "B" [selected]
- button [ref] [hint=icon-bin]
- generic "Open" [ref] [cursor=pointer]
- text: one
- text: two`
	if got = regexp.MustCompile(`ref=e\d+`).ReplaceAllString(got, "ref"); got != want {
		t.Errorf("got:\n%s", got)
	}
	r.has(r.call("snapshot", args{"target": "table", "depth": 2, "boxes": true}), "- table", "row", "[box=", "!Tea", "!Home")
}

func TestShadowRootsAndFrames(t *testing.T) {
	r := newRig(t)
	button := func(name string) string {
		return `<button onclick="fetch('/x/` + name + `').then(()=>this.after('did ` + name + `'))">` + name + `</button>`
	}
	r.serve("/near", button("near"))
	r.serve("/far", button("far")+`<div><template shadowrootmode=closed>`+button("farclosed")+`</template></div><iframe height=60 src=NEAR/inner></iframe>`)
	r.serve("/inner", button("inner"))
	r.open(`<div><template shadowrootmode=open>` + button("open") + `</template></div>
		<div><template shadowrootmode=closed><slot></slot>` + button("closed") + `</template>slotted</div>` +
		strings.Repeat("<div>", 200) + `<span id=h></span>` + strings.Repeat("</div>", 200) + `
		<script>h.attachShadow({mode:'closed'}).innerHTML=` + "`" + button("scripted") + "`" + `</script>
		<iframe src=/near></iframe><iframe srcdoc="written"></iframe><iframe sandbox srcdoc="<p>sandboxed"></iframe><iframe hidden srcdoc=unseen></iframe>
		<div style="height:1500px"></div><iframe style="border:9px solid;padding:7px" src=FAR/far></iframe>`)
	r.has(r.snapshot(), "slotted", "written", "sandboxed", "!unseen")
	var want []string
	for _, name := range []string{"open", "closed", "scripted", "near", "far", "farclosed", "inner"} {
		r.has(r.click(r.ref(name)), "did "+name)
		if g := r.gestures("press_key", args{"key": "Enter"})[0]; g.Control.Name != name {
			t.Errorf("the focus is on %q, not %q", g.Control.Name, name)
		}
		r.call("wait_for", args{"text": "did " + name})
		want = append(want, "/x/"+name)
	}
	r.stored(want...)
}

func TestLongPagesComeInPages(t *testing.T) {
	r := newRig(t)
	var links []control.Link
	options := r.b.Options()
	options.OnLinks = func(_, _ string, found []control.Link) { links = append(links, found...) }
	r.must(r.b.Configure(options))
	all := r.open(many(1000, "<p><a href=/i/#>Invoice # 🧾</a>") + "<p>" + many(3000, "word# ") + `<button onclick="this.after('Late')">End</button>`)
	r.has(all, "Invoice 0", "page 2", "!Invoice 999")
	r.gestures("navigate", args{"url": r.url + "/i/999"})
	if last := links[len(links)-1]; last.Name != "Invoice 999 🧾" {
		t.Errorf("the last link told is %v", last)
	}
	if got := r.click("button"); !strings.Contains(got, "Late") || len(got) > 100 {
		t.Errorf("after a click: %.300s", got)
	}
	for n := 2; !strings.Contains(all, "Late"); n++ {
		all += r.call("snapshot", args{"page": n})
	}
	if links, words := strings.Count(all, "🧾"), strings.Count(all, "word"); links != 1000 || words != 3000 {
		t.Errorf("the pages hold %d links and %d words", links, words)
	}
	r.has(r.call("find", args{"text": "invoice  998"}), `link "Invoice 998 🧾" [ref=`, "!Invoice 5")
	r.has(r.call("find", args{"regex": `/^LINK "invoice 77\b/i`}), "lines: 1\n", "Invoice 77 ")
	r.fails("snapshot", args{"page": 99}, "the last is")
	r.fails("find", args{"regex": "(?=a)"}, "not supported")
}

func TestSecretsAreRedactedBeforeTheyAreCutOrSearched(t *testing.T) {
	r := open(t, `<title>`+secret+`</title><p>`+strings.Repeat("x", 1992)+secret+`<p>a <b>hunter2</b>-Zq
		<input type=password id=p value=typed-word><button onclick="p.type='text';console.log({a:'`+secret+`'});alert('`+secret+`')">Show</button>`).impatient()
	r.has(r.call("find", args{"text": "hunter2"}), "lines: 0")
	r.fails("wait_for", args{"text": "hunter2"}, "did not appear")
	r.has(r.click("button"), "[redacted]")
	r.call("handle_dialog", args{"accept": true})
	r.has(r.snapshot()+r.call("console_messages", nil)+r.call("tabs", args{"action": "list"}), "!typed-word", "{a: [redacted]}")
}

func TestWaitFor(t *testing.T) {
	r := open(t, `<p id=a>Loading</p><p hidden>Ready now</p>`)
	r.call("evaluate", args{"function": `() => { setTimeout(() => a.innerHTML = '<b>Ready</b>\n now', 1020) }`})
	r.has(r.call("wait_for", args{"text": "ready NOW", "textGone": "Loading"}), "Ready now")
	r.impatient().fails("wait_for", args{"textGone": "Ready"}, "still there")
	r.fails("wait_for", nil, "needs text")
}

func TestTable(t *testing.T) {
	r := open(t, `<table><tr><td>small</table><table><thead><tr><th rowspan=2>Bill<th colspan=2>Sum<th><tr><th>Net<th>Tax<th></thead>
		<tr><td rowspan=2><a href=/7>INV-7</a><td>1<td>2<td><button>Pay</button><tr><td colspan=2>3</table>`)
	reply, err := r.try("table", nil)
	r.must(err)
	got, _ := json.Marshal(reply.Value)
	link := `"Bill":"INV-7","Bill link":"` + r.url + `/7"`
	want := `{"columns":["Bill","Sum Net","Sum Tax","column 4"],"rows":[{` + link + `,"Sum Net":"1","Sum Tax":"2","column 4":"Pay"},{` +
		link + `,"Sum Net":"3","Sum Tax":"3","column 4":""}]}`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestWrongArguments(t *testing.T) {
	r := open(t, `<p>text`)
	r.fails("click", args{"ref": "e1"}, "It takes: button, doubleClick, element, modifiers, target")
	r.fails("click", args{"target": "p", "button": "top"}, "button")
	r.fails("click", args{"target": "e99999999"}, "not a reference from any snapshot")
	r.fails("click", args{"target": "p[["}, "valid selector")
	r.fails("type", args{"target": "p", "text": "a"}, "takes no text")
	r.fails("press_key", args{"key": "Entre"}, "not a key")
	r.fails("navigate", args{"url": "http://127.0.0.1:1/"}, "could not load")
	r.fails("tabs", args{"action": "select", "index": 4}, "no tab 4")
	r.call("snapshot", args{"target": nil})
}

func TestComplete(t *testing.T) {
	for given, want := range map[string]string{
		"example.com/a?b=c:d": "https://example.com/a?b=c:d", "example.com:8443/a": "https://example.com:8443/a", "//example.com": "https://example.com",
		"localhost:3000": "http://localhost:3000", "[::1]:80": "http://[::1]:80", "http://a.example": "http://a.example",
		"javascript:1": "javascript:1", "about:blank": "about:blank", "file:///a": "file:///a",
	} {
		if got, _ := complete(given); got != want {
			t.Errorf("complete(%q) = %q, want %q", given, got, want)
		}
	}
}
