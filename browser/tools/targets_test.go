package tools

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"belay/browser/control"
)

func TestSelectors(t *testing.T) {
	r := open(t, `<table><tr><td>INV-7<td><a id=a href=/>Get</a><tr><td>INV-70<td><a id=b href=/ data-testid=far>Get</a></table>
		<label>Sum <input id=c placeholder=Euros></label><input id=e type=submit value=Onward>
		<x-box><template shadowrootmode=open><button id=d>It's >> "on"</button></template></x-box>`)
	for want, targets := range map[string][]string{
		"a": {`role=row[text="INV-7"] >> role=link[name="Get"]`, `getByText('Get').first()`, `page.getByRole('row', { name: /7 Get/ }).getByRole('link')`, `(//a)[1]`},
		"b": {
			`role=link >> nth=1`, `tr:has-text("inv-70") >> a`, `tr:has-text("INV-70") a:visible`, `locator('a').last()`, `data-testid=far`,
			`locator('tr').filter({ hasText: 'INV-70' }).locator('a')`, `locator('tr', { hasText: /70/ }).getByText('Get', { exact: true })`,
			`td:text-is("INV-70") >> xpath=following-sibling::td/a`,
		},
		"c": {`getByLabel('Sum')`, `getByPlaceholder('euros')`, `getByRole('textbox', { name: 'sum' })`, `role=textbox[name="sum"i]`, `id=c`, "label\n> input"},
		"d": {`x-box button`, `text="It's >> \"on\""`, `text=/^it's/i`, `button >> visible=true`},
		"e": {`text=onward`, `"Onward"`},
	} {
		for _, target := range targets {
			if got := r.gestures("click", args{"target": target})[0].Control.Attrs["id"]; got != want {
				t.Errorf("%s found #%s, want #%s", target, got, want)
			}
		}
	}
	// What cannot be read is never dropped, which could leave a selector that matches something else.
	for _, target := range []string{`getByRole('button', { disabled: true })`, `nth=0`, `#a >>`, `locator('#a').or(locator('#b'))`, `//a[`, `text=/(/`} {
		r.fails("click", args{"target": target}, "valid")
	}
}

func TestShapesAreClickedWhereTheyAre(t *testing.T) {
	r := open(t, `<p style="height:900px"></p><img usemap=#m width=300 height=100 src="data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>">
		<map name=m><area shape=poly coords="100,0,300,0,300,100,260,100,260,15,100,15" href=/x/a alt=North><area shape=circle coords="50,50,9" onclick="fetch('/x/b');return false" href=# alt=South></map>
		<map name=unused><area href=/x/c alt=Lost></map>
		<svg width=99 height=99><path d="M3 3H96V96" fill=none stroke=red stroke-width=2 onclick="fetch('/x/d')"><title>Road</title></path></svg>`)
	r.has(r.snapshot(), `link "North"`, "[url=/x/a]", "!Lost")
	if f := r.gestures("click", args{"target": "area[alt=North]"})[0].Control; f.Name != "North" || f.Href != r.url+"/x/a" {
		t.Errorf("the gate is told %+v", f)
	}
	for _, name := range []string{"South", "Road", "North"} {
		r.click(r.ref(name))
	}
	r.stored("/x/b", "/x/d", "/x/a")
}

func TestAnAccessKeyIsAClickOnItsElement(t *testing.T) {
	r := open(t, `<input id=field onkeydown="this.after(event.key)"><button accesskey=D hidden onclick="fetch('/x/a')">Delete</button><script>field.focus()</script>`)
	key := args{"key": "Alt+d"}
	if g := r.gestures("press_key", key)[0]; g.Verb != control.Click || g.Control.Name != "Delete" {
		t.Errorf("the gate is told %v of %+v", g.Verb, g.Control)
	}
	r.has(r.call("press_key", args{"key": "Alt+q"}), "qAlt")
	r.stored()
	r.call("press_key", key)
	r.stored("/x/a")
}

func TestKeysHavePlaywrightsNames(t *testing.T) {
	r := open(t, `<input id=a maxlength=3 oninput="value.length==3&&b.focus()"><input id=b maxlength=9>`)
	r.call("type", args{"target": "#a", "text": "1234", "slowly": true})
	for _, key := range []string{"Numpad5", "NumpadAdd", "Shift+Digit1", "ShiftLeft+KeyA", "Shift+/"} {
		r.call("press_key", args{"key": key})
	}
	r.has(r.snapshot(), ": 123\n", ": 45+!A?")
}

func TestAListGetsItsOptionsFromAnEarlierField(t *testing.T) {
	r := open(t, `<input type=radio><select id=a onchange="setTimeout(()=>b.add(new Option('Kent','k')),30)"><option><option>England</select><select id=b><option></select>`)
	r.has(r.call("fill_form", args{"fields": []args{
		{"target": "input", "name": "", "type": "radio", "value": "false"},
		{"target": "#a", "name": "", "type": "combobox", "value": "England"}, {"target": "#b", "name": "", "type": "combobox", "value": "Kent"},
	}}), `"Kent" [selected]`)
}

func TestGoingBackSendsNoFormAgain(t *testing.T) {
	r := open(t, `<form method=post action=/result><button>Go</button></form>`)
	r.mux.HandleFunc("/result", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		r.mu.Lock()
		defer r.mu.Unlock()
		r.received = append(r.received, "form")
		fmt.Fprint(w, `<a href=/?more>More</a>`)
	})
	r.click("button")
	r.click("a")
	r.has(r.call("navigate_back", nil), "was not sent again", "!net::ERR_")
	r.has(r.call("navigate_back", nil), `button "Go"`)
	r.stored("form")
}

func TestStatesThatOnlyTheBrowserDraws(t *testing.T) {
	r := open(t, `<form><input required aria-label=Name><input type=checkbox id=some><input readonly><button>Go</button></form><script>some.indeterminate=true</script>
		<div role=slider aria-valuenow=4></div><a href=/ aria-current=page>Here</a><div tabindex=0><p>1<p>2<p>3<p>4<p>5<p>Sixth</div>
		<a id=wipe href=# onclick="document.open()">Wipe</a>`)
	r.has(r.click("button"), `[invalid="Please fill`)
	r.has(r.snapshot(), "[checked=mixed]", "[readonly]", `"Here" [current]`, "]: 4\n", "]: Sixth")
	r.has(r.click("#wipe"), "Gone:")
}

func TestAScrollingKeysReplyHoldsWhatScrollingBrought(t *testing.T) {
	r := open(t, `<p style="height:3000px">Top<p id=end>End<script>
		new IntersectionObserver(([e]) => e.isIntersecting && fetch('/x/more').then(() => end.after('More rows'))).observe(end)</script>`)
	r.has(r.call("press_key", args{"key": "End"}), "More rows")
}

func TestTextKeepsWhatItsStyleSays(t *testing.T) {
	r := open(t, `<style>.paid::after{content:"Paid"}.dot::before{content:"•"}</style><p><del>$15</del> $12<sup>99</sup> on the 1<sup>st</sup>
		<p class=paid></p><i class=dot></i><label>Name <input></label><label for=b>Shown</label><input id=b aria-label=Spoken><input type=file>`)
	r.has(r.snapshot(), "~~$15~~ $12^99 on the 1st", ": Paid", "!•", `textbox "Name"`, "!: Name", ": Shown", `button "Choose File"`)
}

func TestFilesLandOnTheSheetThatComesToCatchThem(t *testing.T) {
	r := open(t, `<p ondragenter="sheet.hidden=false">Inbox</p>
		<div id=sheet hidden style="position:fixed;inset:0" ondragover="return false" ondrop="this.after(event.dataTransfer.files[0].name);return false"></div>`)
	r.must(r.workspace.Root().WriteFile("a.txt", []byte("one"), 0o600))
	r.has(r.call("drop", args{"target": "p", "paths": []string{"a.txt"}}), "a.txt")
}

func TestAMatchInALongTextIsOnTheFirstPage(t *testing.T) {
	r := open(t, "<p>"+strings.Repeat("word ", 4000)+"needle")
	r.has(r.call("find", args{"text": "needle"}), "word needle")
}
