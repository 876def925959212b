package tools

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"belay/browser/control"
)

func TestTypingSaysWhatTheFieldHolds(t *testing.T) {
	r := open(t, `<input id=short maxlength=3><div id=rich contenteditable><p>old<p>one</div><textarea id=area>old</textarea>
		<input id=named role=combobox aria-controls=popup onfocus="popup.hidden=false;inner.focus()"><div id=popup hidden><input id=inner></div>
		<div id=wrap role=combobox tabindex=0 onfocus="late.hidden=false;late.focus()">Pick<input id=late hidden></div>
		<p><input id=thief onfocus="short.focus()">`)
	r.has(r.call("type", args{"target": "#short", "text": "1500"}), `It holds "150"`)
	for target, holds := range map[string]string{"#rich": "rich.innerText", "#area": "area.value", "#named": "inner.value", "#wrap": "late.value"} {
		r.has(r.call("type", args{"target": target, "text": "new"}), "!does not hold")
		if got := r.value(holds); got != "new" {
			t.Errorf("%s is %q", holds, got)
		}
	}
	r.fails("type", args{"target": "#thief", "text": "9"}, "passed the focus")
}

func TestABusyPagesFieldIsStillReadBack(t *testing.T) {
	r := open(t, `<input maxlength=3 oninput="scheduler.postTask(() => { for (const end = Date.now() + 3500; Date.now() < end;); }, { priority: 'user-blocking' })">`)
	r.has(r.call("type", args{"target": "input", "text": "1500"}), `It holds "150"`)
}

func TestAFormTakesItsFiles(t *testing.T) {
	r := open(t, `<form method=post enctype=multipart/form-data action=/x/a><p><input name=f type=file multiple hidden><button type=button id=pick>Attach</button>
		<p><input id=one name=g type=file></p><button id=save>Save</button></form>`)
	fill := func(target string) args {
		return args{"submit": "#save", "fields": []args{
			{"target": target, "name": "Scan", "type": "file", "value": "a.txt"}, {"target": target, "name": "Scan", "type": "file", "value": "b.txt"},
		}}
	}
	for _, name := range []string{"a.txt", "b.txt"} {
		r.must(r.workspace.Root().WriteFile(name, []byte("inside "+name), 0o600))
	}
	r.fails("fill_form", fill("#one"), "takes one file")
	gestures := r.gestures("fill_form", fill("#pick"))
	r.has(fmt.Sprint(gestures[1].Verb, gestures[1].Files, gestures[2].Control.Form.Fields), "upload", "b.txt 12", "{f a.txt file", "{f b.txt file")
	r.call("fill_form", fill("#pick"))
	r.has(strings.Join(r.received, ""), "inside a.txt", "inside b.txt")
}

func TestADoubleClickFollowsARedrawnRowAndNoOther(t *testing.T) {
	r := open(t, `<ul id=l onclick="if(event.detail==1)this.innerHTML=this.innerHTML" ondblclick="fetch('/x/'+event.target.textContent)"><li><span>one</span><li><span>two</span></ul>
		<p><b onmousedown="this.role='button'" ondblclick="fetch('/x/three')"><span>three</span></b>
		<table onclick="event.target.closest('tr').remove();fetch('/x/'+event.target.id)"><tr><td>A<td><button id=a>Drop</button><tr><td>B<td><button id=b>Drop</button></table>`)
	r.call("click", args{"target": "text=two", "doubleClick": true})
	r.call("click", args{"target": "text=three", "doubleClick": true})
	r.stored("/x/two", "/x/three")
	r.fails("click", args{"target": "#a", "doubleClick": true}, "given up")
	r.has(r.snapshot(), ": B")
}

func TestNoNameOnAPageHidesWhatBelayUses(t *testing.T) {
	r := open(t, `<form id=belay method=post action=/x/a><table><tr><th>Bill<th>Note<tr><td>B1<td><input id=n name=n aria-label=Note></table>
		<a href=/b>Bills</a> <select id=s><option>A<option>B</select><button id=go>Save</button></form>
		<script>const f = document.forms[0], body = document.body, add = [];
		for (const name in f) add.push([f, Object.assign(document.createElement('input'), {name, type: 'hidden', disabled: true})]);
		for (const name in document) add.push([body, Object.assign(document.createElement('img'), {name, hidden: true})]);
		for (const [to, el] of add) Element.prototype.append.call(to, el)</script>`)
	r.has(r.snapshot(), `textbox "Note"`, `button "Save"`)
	r.has(r.call("table", args{"target": "form"}), `"Bill":"B1"`)
	r.has(r.call("snapshot", args{"target": "form", "boxes": true}), "B1")
	r.call("hover", args{"target": "form"})
	r.call("select_option", args{"target": "#s", "values": []string{"B"}})
	r.call("take_screenshot", args{"target": "form"})
	r.call("pdf_save", nil)
	options, links := r.b.Options(), make(chan []control.Link, 9)
	options.OnLinks = func(_, _ string, found []control.Link) { links <- found }
	r.must(r.b.Configure(options))
	<-r.b.NoteLinksIn(r.b.CurrentTab(), r.url+"/b") // as for a script, in the page's own world
	if len(links) != 1 || !strings.Contains(fmt.Sprint(<-links), "/b Bills") {
		t.Error("its link was not listed")
	}
	_, err := r.b.Surroundings(t.Context(), r.gestures("click", args{"target": r.ref("Save")})[0].Control, nil)
	r.must(err)
	r.call("fill_form", args{"fields": []args{{"target": "getByLabel('Note')", "name": "Note", "type": "textbox", "value": "x"}}, "submit": "text=Save"})
	r.stored("/x/a n=x")
}

func TestKeysOnAPageThatIsNotReady(t *testing.T) {
	r := open(t, `<button onclick="document.open()">More</button>`).impatient()
	r.click("button")
	r.fails("press_key", args{"key": "Escape"}, "page is empty")
	r.fails("click", args{"target": "//a"}, "page is empty")
	r.snapshot()

	r.serve("/auto", `<input autofocus aria-label=Code>`)
	for range 5 {
		r.must(r.b.Navigate(t.Context(), r.url+"/auto"))
		if on := r.gestures("press_key", args{"key": "a"})[0].Control; on.Name != "Code" {
			t.Fatalf("the key would go to <%s>", on.Tag)
		}
	}
}

func TestTheMouseToolsAreJudgedByWhatIsUnderThePoint(t *testing.T) {
	r := newRig(t)
	r.serve("/far", `<body style=margin:0><button style="width:99px;height:99px" onclick="this.textContent='Paid at '+event.clientX">Pay</button>`)
	r.open(`<body style="margin:0;height:3000px" onscroll="o.textContent='Scrolled '+scrollY"><canvas id=k width=400 height=200 style=display:block></canvas>
		<iframe src=FAR/far style="position:absolute;left:500px;top:0;border:0"></iframe><p id=o></p>
		<p draggable=true style="position:absolute;top:300px;margin:0">Bill</p>
		<p style="position:absolute;top:400px;margin:0" ondragover="return false" ondrop="o.textContent='Dropped'">Trash</p>
		<script>for (const type of ['mousedown', 'mouseup', 'dblclick']) k.addEventListener(type, (e) => o.append(type + ' ' + e.offsetX + ' '))</script>`)
	pay := args{"x": 530, "y": 20}
	if g := r.gestures("mouse_click_xy", pay)[0]; g.Verb != control.Click || g.Control.Name != "Pay" {
		t.Errorf("got %+v", g)
	}
	r.has(r.call("mouse_click_xy", pay), "Paid at 30")
	r.has(r.call("mouse_click_xy", args{"x": 30, "y": 80, "clickCount": 2, "delay": 5}), "dblclick 30")
	r.has(r.call("mouse_drag_xy", args{"startX": 10, "startY": 10, "endX": 90, "endY": 50}), "mousedown 10 mouseup 90")

	r.fails("mouse_up", nil, "no mouse button")
	r.call("mouse_move_xy", args{"x": 5, "y": 305})
	r.call("mouse_down", nil)
	r.call("mouse_move_xy", args{"x": 5, "y": 405})
	if g := r.gestures("mouse_up", nil)[0]; g.Verb != control.Drag || g.Text != "Bill" || g.Control.Name != "Trash" {
		t.Errorf("got %+v", g)
	}
	r.has(r.call("mouse_up", nil), "Dropped")
	r.has(r.call("mouse_wheel", args{"deltaY": 500}), "Scrolled 500")
	r.fails("mouse_click_xy", args{"x": 5, "y": 900}, "outside the window")
}

func TestEmbeddedFilesAreListedAndSaved(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/doc/{n}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "%PDF-1.4") })
	r.serve("/inner", "<p>Inner page")
	r.open(`<embed src=/doc/1 type=application/pdf><object data=FAR/doc/2 type=application/pdf width=99 height=99>No viewer</object><iframe src=/doc/3></iframe>
		<embed src=/inner type=text/html><a href=/doc/4 target=_blank>Open</a> <button onclick="window.open('/doc/5')">Show</button>`)
	view := r.snapshot()
	r.has(view, "Inner page")
	// Full Chromium draws a button of its own in a frame that was given a PDF.
	embeds := regexp.MustCompile(`(?:embed|button "Open") \[ref=(e\d+)\] \[url=\S+/doc/(\d)\]`).FindAllStringSubmatch(view, -1)
	if len(embeds) != 3 {
		t.Fatal(view)
	}
	for _, embed := range embeds {
		r.has(r.click(embed[1]), "workspace: "+embed[2]+".pdf")
	}
	r.has(r.click("a"), "4.pdf", "!tabs")
	r.has(r.click("button"), "5.pdf", "!tabs")
	r.has(r.call("tabs", args{"action": "list"}), "!- 1:")
}

func TestPrintingSavesAPDF(t *testing.T) {
	r := open(t, `<title>Page</title><h1>Receipt</h1><iframe id=f hidden srcdoc="<title>Frame</title>Receipt"></iframe>
		<button id=page onclick="print()">A</button><button id=frame onclick="f.contentWindow.print()">B</button>
		<button id=popup onclick="const w=window.open();w.document.write('<title>Popup</title>Receipt');w.document.close();w.print();w.close()">C</button>
		<button id=swapped onclick="document.title='Swapped';print();document.title='Page'">D</button>`)
	check := func(reply Reply, err error, title string) {
		t.Helper()
		r.must(err)
		pdf, _ := r.workspace.Root().ReadFile(title + ".pdf")
		if !bytes.HasPrefix(pdf, []byte("%PDF")) || len(reply.Files) != 1 || title != "saved" && !bytes.Contains(pdf, []byte("("+title+")")) {
			t.Errorf("%s: %q", title, reply.Text)
		}
	}
	for _, title := range []string{"Page", "Frame", "Popup", "Swapped"} {
		reply, err := r.try("click", args{"target": "#" + strings.ToLower(title)})
		check(reply, err, title)
	}
	reply, err := r.try("pdf_save", args{"filename": "saved.pdf"})
	check(reply, err, "saved")
	r.value(`document.body.insertAdjacentHTML('beforeend', '<p hidden>` + secret + `')`)
	r.fails("pdf_save", nil, "shows a secret")
}

func TestASecondDownloadInANamedWindowArrivesToo(t *testing.T) {
	r := newRig(t)
	secondAsked := make(chan struct{})
	r.mux.HandleFunc("/{name}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		if request.PathValue("name") == "b.bin" {
			close(secondAsked)
			time.Sleep(300 * time.Millisecond) // until the first has ended
			fmt.Fprint(w, "b")
			return
		}
		fmt.Fprint(w, strings.Repeat("a", 4096))
		r.must(http.NewResponseController(w).Flush())
		select {
		case <-secondAsked:
		case <-request.Context().Done():
		}
	})
	r.open(`<button onclick="const first = window.open('/a.bin', 'files'), next = setInterval(() => {
		if (first.closed) { clearInterval(next); window.open('/b.bin', 'files') } }, 20)">Export</button>`)
	r.has(r.click("button"), "workspace: a.bin", "workspace: b.bin")
}

func TestAFileNeverTakesAnEarlierOnesName(t *testing.T) {
	r := newRig(t)
	names := make(chan string, 2)
	names <- "M\xe4rz.csv"
	names <- "April.csv"
	r.mux.HandleFunc("/export", func(w http.ResponseWriter, _ *http.Request) {
		name := <-names
		w.Header().Set("Content-Disposition", "attachment; filename="+name)
		fmt.Fprint(w, name)
	})
	r.open(`<a href=/export>First</a> <a href=/export download>Second</a>`)
	r.has(r.click("text=First"), "workspace: März.csv")
	r.has(r.click("text=Second"), "workspace: April.csv")
}

func TestAFileNameInLatin1(t *testing.T) {
	r := newRig(t)
	r.mux.HandleFunc("/file/{n}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Disposition", map[string]string{
			"1": "attachment; filename=\"Geb\xfchr 1.csv\"", "2": "attachment; filename=Geb\xfchr2.csv", "3": `attachment; filename="Gebühr 3.csv"`,
			"4": "attachment; filename*=iso-8859-1''Geb%FChr4.csv", "5": "attachment; filename=Geb%FChr5.csv",
		}[request.PathValue("n")])
		fmt.Fprint(w, "bill")
	})
	r.open(`<a href=/file/1>1</a> <a href=/file/2>2</a> <a href=/file/3>3</a> <a href=/file/4>4</a> <a href=/file/5 target=_blank>5</a>`)
	for n := 1; n <= 5; n++ {
		r.has(r.click(fmt.Sprintf("text=%d", n)), "workspace: Gebühr")
	}
}
