package checkup

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"belay/guard/policy"
	"belay/internal/config"
	"belay/internal/home"
)

func must[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func write(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t *testing.T, text string, files map[string]string) (*Suite, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, files)
	write(t, dir, map[string]string{"rules.yml": text})
	return LoadSuite(filepath.Join(dir, "rules.yml"), must[*config.Config](t)(config.Parse([]byte("rooms: {payables: {}}"))))
}

func TestBadFilesNameTheCauseAndTheLine(t *testing.T) {
	const good = "tests:\n  - {address: a.example, expect: allowed}\n"
	for text, want := range map[string]string{
		"":          "tests",
		"tests: []": "tests",
		good + "  - {address: a.example, expect: allows}":                            `did you mean "allowed"`,
		good + "  - {addr: a.example, expect: allowed}":                              `did you mean "address"`,
		good + "  - {address: a.example}":                                            "expects nothing",
		good + "  - {expect: asks}":                                                  "does nothing",
		good + "  - {click: '#a', expect: asks}":                                     "which page",
		good + "  - {page: a.example, click: a, address: b, expect: asks}":           "one of address, click and call",
		good + "  - {address: a.example, room: payable, expect: asks}":               "payables",
		good + "  - {page: a.example, never: a.example/path}":                        "path",
		good + "  - {call: {a: {}, b: {}}, expect: asks}":                            "one tool",
		good + "pages: {a.example/b: {html: a}, A.example/b: {html: b}}":             "the same address",
		good + "  - {page: a.example, call: {browser_type: {txt: a}}, expect: asks}": `did you mean "text"`,
		good + "pages: {a.example/: missing.html}":                                   "relative to the test file",
		good + "pages: {a.example/: {html: a, redirect: 'https://b.test/'}}":         "one of file, html and redirect",
	} {
		_, err := load(t, text, nil)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "rules.yml") ||
			strings.HasPrefix(text, good) && !strings.Contains(err.Error(), "3") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestArgumentsStayAsWritten(t *testing.T) {
	s := must[*Suite](t)(load(t, "\ufefftests:\r\n  - call: {books_create_bill: {date: 2024-03-01, lines: [{amount: '4.10'}]}}\r\n    expect: asks\r\n", nil))
	if got, want := string(s.Tests[0].Call.args), `{"date":"2024-03-01","lines":[{"amount":"4.10"}]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTargetsAndTextAreWrittenAsInJobs(t *testing.T) {
	s := must[*Suite](t)(load(t, `tests: [{page: a.example, before: [browser_type: {target: "#y", text: 2027}], click: {role: button, name: Pay}, expect: asks}]`, nil))
	if got, want := string(s.Tests[0].Before[0].args)+s.Tests[0].Click.target, `{"target":"#y","text":"2027"}role=button[name="Pay"]`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASavedPageKeepsItsEncoding(t *testing.T) {
	for page, want := range map[string]string{"Löschen": "text/html; charset=utf-8", "<meta charset=latin1>L\xf6schen": "text/html"} {
		if got := content("a.html", []byte(page), nil).Header.Get("Content-Type"); got != want {
			t.Errorf("%q is served as %s", page, got)
		}
	}
}

func TestLocalPages(t *testing.T) {
	s := must[*Suite](t)(load(t, "pages: {A.example/bills: one.html, 'a.example/bills?id=7&view=a b': {html: seven}, a.example/app: site, 'localhost:3000': one.html}\ntests: [{address: a.example, expect: allowed}]",
		map[string]string{"one.html": "one", "secret.html": "secret", "site/index.html": "index", "site/two words.html": "two", "site/app.js": "script"}))
	for address, want := range map[string]string{
		"https://a.example/bills?view=a%20b&id=7": "seven",
		"https://a.example/bills?page=2":          "one", "http://localhost:3000/": "one", "https://a.example/app/": "index",
		"https://a.example/app/two%20words": "two", "https://a.example/app/app.js": "script",
		"https://a.example/app/..%2Fsecret.html": "", "https://a.example/bills/7": "", "https://b.example/bills": "",
	} {
		got := ""
		if response := s.pages.answer(address); response != nil {
			got = string(response.Body)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", address, got, want)
		}
	}
	if !s.pages.cover("http://a.example/other") || s.pages.cover("https://a.example.test/") {
		t.Error("the wrong sites count as local")
	}
}

func TestReportsKeepTextAsText(t *testing.T) {
	results := []Result{{File: "a.yml", Name: "fine", Passed: true}, {File: "b.yml", Line: 4, Name: "<b>&\x1b[2J", Expected: "asks", Happened: "allowed", Rule: "a rule"}}
	var report struct {
		Failures int          `xml:"failures,attr"`
		Suites   []junitSuite `xml:"testsuite"`
	}
	if err := xml.Unmarshal(must[[]byte](t)(JUnit(results)), &report); err != nil {
		t.Fatal(err)
	}
	if report.Failures != 1 || len(report.Suites) != 2 || !strings.HasPrefix(report.Suites[1].Cases[0].Name, "<b>&") ||
		!strings.Contains(report.Suites[1].Cases[0].Failure.Text, "a rule") {
		t.Errorf("got %+v", report)
	}
	if text := results[1].String(); strings.Contains(text, "\x1b") || !strings.Contains(text, "b.yml:4") {
		t.Errorf("got %q", text)
	}
}

func TestSnippetIsAConfigurationWhateverAPageCallsItsFields(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := "a" + rapid.OneOf(rapid.String(), rapid.Just("\"\n  - site: evil.example #")).Draw(t, "name")
		cfg, err := config.Parse([]byte(Snippet([]Suggestion{
			{Site: "*.a.example", Key: "site", Count: 2},
			{Site: "b.example", Key: "reads", Value: "POST /run", Count: 1},
			{Site: "b.example", Key: "safe", Value: name, Count: 2, Rejected: 1},
			{Site: "c.example", Key: "safe", Value: name, Count: 1, Rejected: 1},
			{Room: "payables", Site: "b.example", Key: "assets", Value: "cdn.example", Count: 1},
		})), policy.CheckConfig)
		if err != nil {
			t.Fatal(err)
		}
		if len(cfg.Sites) != 2 || !slices.Equal(cfg.Sites[1].Safe, []string{name}) || cfg.Rooms["payables"].Sites[0].Assets[0] != "cdn.example" {
			t.Fatalf("got %+v", cfg.Sites)
		}
	})
}

func TestPermissions(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's home")
	write(t, dir, map[string]string{"belay.yaml": "", "belay.db": ""})
	for _, step := range []struct {
		file string
		mode os.FileMode
		want State
	}{{"belay.yaml", 0o644, Sound}, {"belay.db", 0o640, Broken}, {"belay.db", 0o600, Sound}, {"belay.yaml", 0o666, Broken}} {
		if err := os.Chmod(filepath.Join(dir, step.file), step.mode); err != nil {
			t.Fatal(err)
		}
		if d := ExaminePermissions(home.Dir(dir)); d.State != step.want || d.State == Broken && !strings.HasSuffix(d.Fix, `it'\''s home/`+step.file+"'") {
			t.Errorf("%+v: got %+v", step, d)
		}
	}
}
