package tools

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay/internal/checkout"
)

// withLibraries serves the npm packages of the tests under /npm/.
func withLibraries(t *testing.T) *rig {
	if _, err := os.Stat(nodeModules("ag-grid-community")); err != nil {
		t.Fatalf("run make deps first: %v", err)
	}
	r := newRig(t)
	r.mux.Handle("/npm/", http.StripPrefix("/npm/", http.FileServer(http.Dir(nodeModules("")))))
	return r
}

func nodeModules(path string) string {
	return filepath.Join(checkout.Root(), "e2e", "node_modules", path)
}

// bundle serves a module with its imports as /bundle.js.
func (r *rig) bundle(source string) {
	r.Helper()
	esbuild := exec.CommandContext(r.Context(), nodeModules("esbuild/bin/esbuild"), "--bundle", "--minify", "--log-level=error")
	esbuild.Dir, esbuild.Stdin, esbuild.Stderr = nodeModules(".."), strings.NewReader(source), os.Stderr
	script, err := esbuild.Output()
	r.must(err)
	r.mux.HandleFunc("/bundle.js", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(script) })
}

func (r *rig) value(expression string) any {
	r.Helper()
	reply, err := r.try("evaluate", args{"function": expression})
	r.must(err)
	return reply.Value
}

func TestAGGridIsReadWhole(t *testing.T) {
	const columns, rows = 14, 150
	r := withLibraries(t)
	r.open(fmt.Sprintf(`<div id=g style="height:600px;width:900px"></div><script src=/npm/ag-grid-community/dist/ag-grid-community.min.js></script><script>
		const fields = Array.from({length: %d}, (_, x) => 'c' + x);
		grid = agGrid.createGrid(g, {columnDefs: fields.map((field, x) => ({field, width: 130, pinned: {0: 'left', 13: 'right'}[x]})),
			rowData: Array.from({length: %d}, (_, y) => Object.fromEntries(fields.map((field) => [field, field + 'r' + y])))})</script>`, columns, rows))
	check := func(a args) {
		t.Helper()
		r.call("wait_for", args{"text": "c0r1"})
		_, reply := r.column("C0", a)
		read := reply.Value.(map[string]any)["rows"].([]any)
		if len(read) != rows || reply.BrokenPage != "" {
			t.Fatalf("%d rows: %.600s", len(read), reply.Text)
		}
		for y, row := range read {
			for x := range columns {
				if got := row.(map[string]any)[fmt.Sprint("C", x)]; got != fmt.Sprintf("c%dr%d", x, y) {
					t.Fatalf("row %d, column %d is %q in %v", y, x, got, row)
				}
			}
		}
	}
	check(nil)
	r.value(`grid.updateGridOptions({pagination: true, paginationPageSize: 100})`)
	check(args{"target": "#g", "next": `role=button[name="Next Page"]`})
}

func TestTypingReplacesAnEditorsText(t *testing.T) {
	const old, typed = `'old one\n'.repeat(200)`, "if (a) {\n  say(\"new\");\n}"
	monaco := func(options string) string {
		return `<script src=/npm/monaco-editor/min/vs/loader.js></script><script>require.config({paths: {vs: '/npm/monaco-editor/min/vs'}});
			require(['vs/editor/editor.main'], () => { const m = monaco.editor.create(e, {value: ` + old + `, language: 'c', ` + options + `}); text = () => m.getValue() })</script>`
	}
	for name, html := range map[string]string{
		"Monaco":                 monaco(""),
		"Monaco with a textarea": monaco("editContext: false"),
		"CodeMirror 5": `<link rel=stylesheet href=/npm/codemirror/lib/codemirror.css><script src=/npm/codemirror/lib/codemirror.js></script>
			<script>const m = CodeMirror(e, {value: ` + old + `}); text = () => m.getValue()</script>`,
		"CodeMirror 6": `<script src=/bundle.js></script>`,
	} {
		t.Run(name, func(t *testing.T) {
			r := withLibraries(t)
			if name == "CodeMirror 6" {
				r.bundle(`import {EditorView, keymap} from '@codemirror/view'; import {defaultKeymap} from '@codemirror/commands';
					const view = new EditorView({doc: ` + old + `, parent: e, extensions: keymap.of(defaultKeymap)}); window.text = () => view.state.doc.toString()`)
			}
			r.open(`<div id=e style="height:300px"></div>` + html)
			r.call("wait_for", args{"text": "old one"})
			r.has(r.call("type", args{"target": "#e", "text": typed}), "!does not hold")
			r.call("type", args{"target": "role=textbox >> nth=0", "text": "x", "slowly": true})
			if got := r.value("text()"); got != typed+"x" {
				t.Errorf("it holds %.100q", got)
			}
		})
	}
}

func TestComboboxesAreUsedAsAPersonWould(t *testing.T) {
	const list = `<select id=s name=c style="width:300px"><option value=3>Oak Ltd<option value=4>Larch Paper<option value=5>Larch Paper North</select>`
	const tom = list + `<link rel=stylesheet href=/npm/tom-select/dist/css/tom-select.css><script src=/npm/tom-select/dist/js/tom-select.complete.min.js></script>`
	for name, html := range map[string]string{
		"react-select":                 `<div id=e></div><script>searchable = true</script><script src=/bundle.js></script>`,
		"react-select with no search":  `<div id=e></div><script>searchable = false</script><script src=/bundle.js></script>`,
		"Tom Select":                   tom + `<script>new TomSelect(s)</script>`,
		"Tom Select with a search box": tom + `<script>new TomSelect(s, {plugins: ['dropdown_input']})</script>`,
		"select2": list + `<link rel=stylesheet href=/npm/select2/dist/css/select2.css><script src=/npm/jquery/dist/jquery.min.js></script>
			<script src=/npm/select2/dist/js/select2.min.js></script><script>$(s).select2()</script>`,
	} {
		t.Run(name, func(t *testing.T) {
			r := withLibraries(t)
			if strings.HasPrefix(name, "react") {
				r.bundle(`import {createElement} from 'react'; import {createRoot} from 'react-dom/client'; import Select from 'react-select';
					const options = ['Oak Ltd', 'Larch Paper', 'Larch Paper North'].map((label, i) => ({label, value: i + 3}));
					createRoot(e).render(createElement(Select, {name: 'c', options, defaultValue: options[0], isSearchable: searchable}))`)
			}
			const target = "[role=combobox] >> nth=0"
			fill := func(label string) args {
				return args{"fields": []args{{"target": target, "name": "Customer", "type": "combobox", "value": label}}, "submit": "#save"}
			}
			r.open(`<form method=post action=/x/a><button id=save>Save</button>` + html + `</form>`)
			r.has(r.click(target), `option "Larch Paper"`)
			r.call("navigate", args{"url": r.url})
			r.call("select_option", args{"target": target, "values": []string{"Larch Paper North"}})
			r.click("#save")
			r.call("navigate", args{"url": r.url})
			gestures := r.gestures("fill_form", fill("Larch Paper"))
			if shown := fmt.Sprint(gestures[len(gestures)-1].Control.Form.Fields); !strings.Contains(shown, "c 4 select") && !strings.Contains(shown, "c Larch Paper option") {
				t.Errorf("the card would show %s", shown)
			}
			r.call("fill_form", fill("Larch Paper"))
			r.call("navigate", args{"url": r.url})
			r.impatient().fails("fill_form", fill("Birch"), "option")
			r.stored("/x/a c=5", "/x/a c=4")
		})
	}
}

func TestAGridThatFetchesItsRowsAsItScrollsIsReadWhole(t *testing.T) {
	r := withLibraries(t)
	r.mux.HandleFunc("/rows", func(http.ResponseWriter, *http.Request) { time.Sleep(100 * time.Millisecond) })
	r.open(`<div id=g style="height:600px"></div><script src=/npm/ag-grid-community/dist/ag-grid-community.min.js></script><script>
		agGrid.createGrid(g, {columnDefs: [{field: 'id'}, {field: 'sum'}], rowModelType: 'infinite', cacheBlockSize: 40, datasource: {
			getRows: ({startRow, successCallback}) => fetch('/rows?' + startRow).then(() =>
				successCallback(Array.from({length: 40}, (_, i) => ({id: 'B' + (startRow + i), sum: '$1'})), startRow == 80 ? 120 : undefined))}})</script>`)
	r.call("wait_for", args{"text": "B1"})
	if got, reply := r.column("Id", nil); len(strings.Fields(got)) != 120 || !strings.HasSuffix(got, "B119") || reply.BrokenPage != "" {
		t.Errorf("got %s: %.200s", got, reply.Text)
	}
}
