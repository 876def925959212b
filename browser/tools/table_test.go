package tools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"belay/browser/download"
)

// column reads a table and joins one column's cells.
func (r *rig) column(name string, a args) (string, Reply) {
	r.Helper()
	reply, err := r.try("table", a)
	r.must(err)
	var cells []string
	for _, row := range reply.Value.(map[string]any)["rows"].([]any) {
		cells = append(cells, fmt.Sprint(row.(map[string]any)[name]))
	}
	return strings.Join(cells, " "), reply
}

func TestATableIsFollowedToItsLastPage(t *testing.T) {
	const table = `<table id=t><tr><th>Bill<tbody id=rows><tr><td>B1</table>`
	const turn = `rows.innerHTML='<tr><td>B'+n`
	for name, html := range map[string]string{
		"disabled":      `<button id=next onclick="n++;` + turn + `;this.disabled=n==3">Next</button>`,
		"by its class":  `<li><a id=next href=# onclick="n++;` + turn + `;if(n==3)this.parentNode.className='page-item disabled'">Next</a>`,
		"stays on":      `<button id=next onclick="n=Math.min(n+1,3);` + turn + `">Next</button>`,
		"wraps around":  `<button id=next onclick="n=n%3+1;` + turn + `">Next</button>`,
		"loads more":    `<button id=next onclick="rows.innerHTML+='<tr><td>B'+ ++n;this.hidden=n==3">Next</button>`,
		"above, below":  `<a id=next href=/p?n=2>Next</a> <a id=next href=/p?n=2>Next</a>`,
		"an empty page": `<button id=next onclick="++n>3?rows.innerHTML='':` + turn + `">Next</button>`,
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t).impatient()
			r.mux.HandleFunc("/p", func(w http.ResponseWriter, request *http.Request) {
				n, _ := strconv.Atoi(request.FormValue("n"))
				if fmt.Fprintf(w, `<table id=t><tr><th>Bill<tr><td>B%d</table>`, n); n < 3 {
					fmt.Fprintf(w, `<a id=next href=/p?n=%d>Next</a>`, n+1)
				}
			})
			r.open(table + html + `<script>n=1</script>`)
			if got, reply := r.column("Bill", args{"target": "#t", "next": r.ref("Next")}); got != "B1 B2 B3" || reply.BrokenPage != "" {
				t.Errorf("got %s: %s", got, reply.Text)
			}
		})
	}
	r := open(t, table+`<button onclick="n++;`+turn+`">Next</button><script>n=1</script>`)
	got, reply := r.column("Bill", args{"next": "button", "pages": 2})
	r.has(got+"; "+reply.Text, "B1 B2;", "There are more pages")
	r.has(r.call("table", args{"next": "#typo"}), "Nothing on the page matches next")
}

func TestAWindowedGridIsReadWholeOrSaysWhatIsMissing(t *testing.T) {
	var want []string
	for n := range 60 {
		want = append(want, fmt.Sprint("$", n))
	}
	const head = `<div role=row><span role=columnheader>Id</span><span role=columnheader>Sum</span></div>`
	const draw = `<script>(v.onscroll=()=>{const f=Math.min(48,Math.floor(v.scrollTop/30)),ns=Array.from({length:12},(_,i)=>f+i);%s})()</script>`
	const row = `'<div role=row style="position:absolute;height:30px;top:'+n*30+'px">`
	for name, html := range map[string]string{
		"pinned, with no numbers": `<div role=grid>` + head + `<div id=v style="height:300px;overflow:auto;display:flex">
			<div id=b style="height:1800px;width:99px;position:relative;order:2"></div><div id=a style="height:1800px;width:99px;position:relative"></div></div></div>` +
			fmt.Sprintf(draw, `a.innerHTML=ns.map(n=>`+row+`<span role=gridcell>I'+n+'</span></div>').join('');b.innerHTML=ns.map(n=>`+row+`<span role=gridcell>$'+n+'</span></div>').join('')`),
		"spacer rows under heads of their own": `<div><table width=300><tr><th>Id<th>Sum</table><div id=v style="height:300px;overflow:auto"><table width=300 cellspacing=0 id=a></table></div></div>` +
			fmt.Sprintf(draw, `a.innerHTML='<tr height='+f*30+'></tr>'+ns.map(n=>'<tr height=30><td>I'+n+'<td>$'+n).join('')+'<tr height='+(48-f)*30+'>'`),
	} {
		t.Run(name, func(t *testing.T) {
			if got, reply := open(t, html).column("Sum", nil); got != strings.Join(want, " ") || reply.BrokenPage != "" {
				t.Errorf("got %s: %.200s", got, reply.Text)
			}
		})
	}
	r := open(t, `<div role=grid aria-rowcount=501>`+head+`<div role=row><span role=gridcell>I1</span><span role=gridcell>$1</span></div></div>`)
	_, reply := r.column("Sum", nil)
	r.has(reply.Text+reply.BrokenPage, "not the whole table", "500 rows, and only 1")
}

func TestOnlyAnEmptyTableIsTakenToBeLoading(t *testing.T) {
	r := open(t, `<table id=empty><tr><th>Bill<th>State<tr><td colspan=2>Loading…</table><table id=full><tr><th>Bill<th>State<tr><td>B1<td>Processing…</table>`)
	r.has(r.call("table", args{"target": "#empty"}), "still loading")
	r.has(r.patient().call("table", args{"target": "#full"}), "B1", "!still loading")
}

func TestAPatientBrowserWaitsForASlowTable(t *testing.T) {
	r := newRig(t)
	release := make(chan struct{})
	r.mux.HandleFunc("/rows", func(w http.ResponseWriter, request *http.Request) {
		select {
		case <-release:
			fmt.Fprint(w, "<tr><td>B1<td>$4")
		case <-request.Context().Done():
		}
	})
	r.open(`<table><tr><th>Bill<th>Sum<tbody id=rows></table><button onclick="fetch('/rows').then(r=>r.text()).then(t=>rows.innerHTML=t)">Show</button>`)
	r.has(r.click("button"), "still loading")
	r.has(r.call("table", nil), "not the whole table", "still loading")

	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := r.patient().tryIn(ctx, "table", nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("at the limit: %v", err)
	}
	time.AfterFunc(200*time.Millisecond, func() { close(release) })
	if got, reply := r.column("Bill", nil); got != "B1" {
		t.Errorf("got %s", reply.Text)
	}
}

func TestADownloadThatIsNotKeptIsAnError(t *testing.T) {
	r := newRig(t)
	version := 0
	r.mux.HandleFunc("/{name}", func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Disposition", "attachment")
		switch request.PathValue("name") {
		case "changing.csv":
			version++
			fmt.Fprint(w, min(version, 2))
		case "cut.csv":
			w.Header().Set("Content-Length", "1000000")
			fmt.Fprint(w, strings.Repeat("a", 100000))
			panic(http.ErrAbortHandler)
		case "slow.csv":
			fmt.Fprint(w, strings.Repeat("a", 100000))
			<-request.Context().Done()
		}
	})
	r.open(`<a href=/changing.csv>A</a> <a href=/cut.csv>B</a> <a href=/slow.csv>C</a>`)
	for _, want := range []string{"changing.csv", "changing-2.csv", "changing-2.csv"} {
		r.has(r.click("text=A"), "workspace: "+want)
	}
	r.fails("click", args{"target": "text=B"}, `download of "cut.csv" failed`)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	if _, err := r.patient().tryIn(ctx, "click", args{"target": "text=C"}); !errors.As(err, new(*download.Error)) {
		t.Errorf("a slow one: %v", err)
	}
	options := r.b.Options()
	options.Workspace = nil
	r.must(r.b.Configure(options))
	r.fails("click", args{"target": "text=A"}, "could not be saved")
}

func TestTargetsOutliveTheirReferences(t *testing.T) {
	r := open(t, `<a href=/>Home</a> <a href=/>Help</a> <button>Make payment</button> <button>Cancel</button> <input name=memo><input>
		<table><tr><td>Open<td>INV-1<td><button>Pay</button><tr><td>Open<td>INV-2<td><button aria-label=Pay id=second></button></table>
		<p><button>Twin</button><button>Twin</button>`).impatient()
	view := r.snapshot()
	refAfter := func(text string) string {
		return regexp.MustCompile(`(?s)` + text + `.*?\[ref=(e\d+)`).FindStringSubmatch(view)[1]
	}
	for at, want := range map[string]string{
		`"Cancel"`: `role=button[name="Cancel"]`, "INV-2": `role=row[text="INV-2"] >> role=button[name="Pay"]`, "textbox": `input[name="memo"]`, `"Twin"`: "",
	} {
		found := r.gestures("click", args{"target": refAfter(at)})[0].Control
		if found.Selector != want || want != "" && r.gestures("click", args{"target": want})[0].Control.Node != found.Node {
			t.Errorf("%s: %q, want %q", at, found.Selector, want)
		}
	}
	r.fails("click", args{"target": `role=button[name="Make a payment"]`}, `nearest controls are: button "Make payment" [ref=`)
}
