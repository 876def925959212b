package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"belay/guard"
	"belay/internal/config"
)

func tool(name string, effect guard.Effect, properties string) guard.Tool {
	connection, _, _ := strings.Cut(name, "_")
	return guard.Tool{Connection: connection, Name: name, Effect: effect, Schema: json.RawMessage(`{"type":"object","properties":` + properties + `}`)}
}

func catalog() Catalog {
	const text = `{"type":"string"}`
	c := Catalog{Tools: map[string]guard.Tool{}, Unlisted: []string{"chat"}}
	for _, t := range []guard.Tool{
		tool("browser_navigate", guard.Reads, `{"url":`+text+`},"required":["url"]`),
		tool("browser_click", guard.Changes, `{"target":`+text+`,"button":{"type":"string","enum":["left","right"]},"doubleClick":{"type":"boolean"}}`),
		tool("browser_type", guard.Changes, `{"target":`+text+`,"text":`+text+`}`),
		tool("browser_evaluate", guard.Changes, `{"function":`+text+`}`),
		tool("browser_table", guard.Reads, `{}`),
		tool("books_add", guard.MovesMoney, `{"amount":`+text+`,"receipt":`+text+`,"count":{"type":"integer"},"tags":{"type":"array","items":`+text+`}}`),
		tool("books_list", guard.Reads, `{}`),
	} {
		c.Tools[t.Name] = t
	}
	return c
}

func compile(job string) (*Program, error) {
	cfg, err := config.Parse([]byte(job))
	if err != nil {
		return nil, err
	}
	return Compile(cfg.Jobs["j"].Steps, catalog())
}

func indented(steps string) string {
	return "jobs: {j: {steps: [\n" + steps + "]}}"
}

// script is a run in which a call's outcome is chosen by a word in it.
type script struct {
	calls []string
	files map[string]string
	marks map[[2]string]bool // by key and card
}

var bills = map[string]any{"columns": []string{"No", "Amount due"}, "rows": []map[string]string{
	{"No": "007", "Amount due": "1,200.50"}, {"No": `=1+1 "&/`, "Amount due": "-3.10"},
}}

func (s *script) Call(_ context.Context, tool string, args json.RawMessage) guard.Outcome {
	var decoded any
	_ = json.Unmarshal(args, &decoded)
	call := strings.TrimSuffix(fmt.Sprint(tool, " ", decoded), " map[]")
	s.calls = append(s.calls, call)
	for word, outcome := range map[string]guard.Outcome{
		"skip": {Status: guard.Skipped}, "card": {Status: guard.Skipped, Card: "card"}, "reject": {Status: guard.Rejected},
		"fail": {Status: guard.Failed, Text: "Error: gone"}, "browser_table": {Status: guard.Done, Value: bills},
		"Download": {Status: guard.Done, Files: []string{"bill-2.pdf"}}, "books_list": {Status: guard.Done, Value: map[string]any{"id": 9007199254740993, "name": "{{bank.password}}"}},
	} {
		if strings.Contains(call, word) {
			return outcome
		}
	}
	return guard.Success("done")
}

func (s *script) Approve(ctx context.Context, question string) guard.Outcome {
	return s.Call(ctx, "approve "+question, json.RawMessage("{}"))
}

func (s *script) Save(name string, content []byte) (string, error) {
	s.files[name] = string(content)
	return name, nil
}
func (s *script) LeftOut(step, _ string) { s.calls = append(s.calls, "not "+step) }

func (s *script) Progress(_ context.Context, key string) (Progress, error) {
	switch {
	case s.marks[[2]string{key, ""}]:
		return Finished, nil
	case s.marks[[2]string{key, "card"}]:
		return OnCard, nil
	}
	return Untouched, nil
}

func (s *script) Mark(_ context.Context, key, card string) error {
	s.marks[[2]string{key, card}] = true
	return nil
}

func (s *script) Unmark(_ context.Context, key string) error {
	delete(s.marks, [2]string{key, ""})
	return nil
}

func (s *script) run(t *testing.T, steps string) string {
	t.Helper()
	program, err := compile(indented(steps))
	if err != nil {
		t.Fatal(err)
	}
	s.calls = nil
	if _, err := program.Run(t.Context(), s, "2027-03-01"); err != nil {
		s.calls = append(s.calls, err.Error())
	}
	return strings.Join(s.calls, "; ")
}

func newScript() *script { return &script{files: map[string]string{}, marks: map[[2]string]bool{}} }

func TestWhatStepsCall(t *testing.T) {
	for name, c := range map[string][2]string{
		"numbers stay as written where text is wanted": {
			`{books_add: {amount: 12.50, receipt: 007, count: 2}}, {chat_post: {anything: 1.5}}`,
			`books_add map[amount:12.50 count:2 receipt:007]; chat_post map[anything:1.5]`,
		},
		"a tool's name alone is a call, and a lone value a list": {
			`books_list, {books_add: {tags: 2027}}, {books_add: {tags: "${{ today }}"}}`,
			`books_list; books_add map[tags:[2027]]; books_add map[tags:[2027-03-01]]`,
		},
		"a misspelt column gets the nearest": {
			`{browser_table: , as: t}, {for_each: t.rows, steps: [{books_add: {amount: "${{ row.Amount }}"}}]}`,
			`browser_table; books_add at line 2: row.Amount: no such key: Amount; did you mean "Amount due"?`,
		},
		"a loop uses rows and downloads": {
			`{browser_table: , as: t}, {for_each: "t.rows.filter(r, r.No == '007')", as: bill, steps: [
				{browser_click: {target: {role: link, name: Download, row: "${{ bill.No }}", nth: 1}}, as: d},
				{books_add: {amount: "${{ bill['Amount due'] }}", receipt: "${{ d.file }}", count: "${{ size(t.rows) }}"}}]}`,
			`browser_table; browser_click map[target:role=row[text="007"] >> role=link[name="Download"] >> nth=0]; books_add map[amount:1,200.50 count:2 receipt:bill-2.pdf]`,
		},
		"a page's text stays text": {
			`{browser_table: , as: t}, {browser_navigate: {url: "https://a.example/?n=${{ t.rows[1].No }}"}}, {browser_click: {target: "#n${{ t.rows[0].No }}"}}`,
			`browser_table; browser_navigate map[url:https://a.example/?n=%3D1%2B1%20%22%26%2F]; browser_click map[target:#n\30 \30 \37 ]`,
		},
		"a result cannot name a secret": {
			`{books_list: , as: b}, {browser_type: {text: "{{bank.username}} ${{ b.id }}"}}, {browser_type: {text: "${{ b.name }}"}}`,
			`books_list; browser_type map[text:{{bank.username}} 9007199254740993]; browser_type at line 2: a result holds {{, which would be typed as a saved sign-in's placeholder`,
		},
		"a skipped click stops the page's steps and the booking of it": {
			`{browser_click: {target: skip}}, {browser_table: , as: t}, {books_list: }, {browser_navigate: {url: u}}, {browser_click: {target: a}},
			 {books_add: {}}, {books_add: {amount: 1}, needs: []}, {for_each: t.rows, steps: [{books_list: }]}`,
			`browser_click map[target:skip]; not browser_table; books_list; browser_navigate map[url:u]; browser_click map[target:a]; not books_add; books_add map[amount:1]; not for_each`,
		},
		"a skipped change stops only what uses it": {
			`{books_add: {amount: card}, as: e}, {books_add: {amount: 2}}, {books_add: {amount: "${{ e.id }}"}, as: f}, {books_list: , needs: f}`,
			`books_add map[amount:card]; books_add map[amount:2]; not books_add; not books_list`,
		},
		"a rejected pause stops its own row": {
			`{for_each: "['reject', 'yes']", steps: [{approve: "${{ row }}?"}, {books_add: {}}]}, {books_list: }`,
			`approve reject?; not books_add; approve yes?; books_add; books_list`,
		},
		"a false condition is no skip": {
			`{books_list: , as: b, if: "today < '2027'"}, {books_add: {amount: "${{ b.id }}"}}, {books_add: {amount: 1}}`, `books_add map[amount:1]`,
		},
		"a failure ends the run": {
			"{for_each: '[1, 2]', steps: [\n{browser_click: {target: fail}}]}, {books_list: }", `browser_click map[target:fail]; browser_click at line 3: gone`,
		},
		"a missing column is an error": {
			`{browser_table: , as: t}, {books_add: {amount: "${{ t.rows[0].Total }}"}}`, `browser_table; books_add at line 2: t.rows[0].Total: no such key: Total; did you mean "No"?`,
		},
	} {
		if got := newScript().run(t, c[0]); got != c[1] {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c[1])
		}
	}
}

func TestOncePerTriesAgainOnlyWhatIsUnfinished(t *testing.T) {
	const steps = `{for_each: "['done', 'card', 'skip', 'reject']", once_per: row, steps: [{books_add: {amount: "${{ row }}"}}]}`
	s := newScript()
	s.run(t, steps)
	if got := s.run(t, steps); got != "books_add map[amount:skip]" {
		t.Errorf("second run: %s", got)
	}
}

func TestARowComesUpAgainIfOnlyAnExpiredCardCameOfIt(t *testing.T) {
	const add, inner = `{books_add: {amount: card}}`, `{for_each: "['ran', 'card']", once_per: row, steps: [{books_add: {amount: "${{ row }}"}}]}`
	for steps, want := range map[string]string{
		add:                                  "books_add map[amount:card]",
		inner:                                "books_add map[amount:card]",
		add + `, {books_add: {amount: ran}}`: "",
		`{books_add: {amount: ran}}, ` + add: "",
	} {
		s, job := newScript(), `{for_each: "['a']", as: outer, once_per: outer, steps: [`+steps+`]}`
		if s.run(t, job); s.run(t, job) != "" {
			t.Errorf("%s: repeated while its card waits", steps)
		}
		maps.DeleteFunc(s.marks, func(mark [2]string, _ bool) bool { return mark[1] != "" })
		if got := s.run(t, job); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

func TestOncePerNeverRepeatsARowsChange(t *testing.T) {
	const steps = `{for_each: "['a', 'fail']", once_per: row, steps: [{books_add: {amount: "${{ row }}"}}, {browser_click: {target: fail}}]}`
	s := newScript()
	for _, want := range []string{"books_add map[amount:a]; browser_click", "books_add map[amount:fail]", "books_add map[amount:fail]"} {
		if got := s.run(t, steps); !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestSavedCellsStayText(t *testing.T) {
	s := newScript()
	s.run(t, `{browser_table: , save: "${{ today }}.csv"}, {browser_table: , save: b.JSON}`)
	if got, want := s.files["2027-03-01.csv"], "No,Amount due\n007,\"1,200.50\"\n\"'=1+1 \"\"&/\",-3.10\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	var rows []map[string]string
	if err := json.Unmarshal([]byte(s.files["b.JSON"]), &rows); err != nil || fmt.Sprint(rows) != fmt.Sprint(bills["rows"]) {
		t.Errorf("%v: %v", rows, err)
	}
}

func TestMistakesAreFoundAtLoadWithTheirLine(t *testing.T) {
	for steps, want := range map[string]string{
		`{browser_clik: {}}`:                                   `no tool "browser_clik"; did you mean "browser_click"?`,
		`{browser_click: {taget: a}}`:                          `no argument "taget"; did you mean "target"?`,
		`{browser_navigate: }`:                                 `needs the argument "url"`,
		`{browser_navigate: here}`:                             "must be a mapping",
		`{browser_click: {button: middle}}`:                    "one of [left right]",
		`{browser_click: {doubleClick: often}}`:                "type boolean",
		`{browser_click: {target: }}`:                          "needs quotes",
		`{browser_click: {target: {role: link, nam: a}}}`:      `did you mean "name"?`,
		`{browser_click: {}, sav: a.csv}`:                      `did you mean "save"?`,
		`{browser_table: , save: a.xlsx}`:                      ".csv or .json",
		`{books_list: , as: bills}, {approve: "${{ bils }}"}`:  `did you mean "bills"?`,
		`{approve: "${{ 1 +"}`:                                 "has no }}",
		`{books_list: , as: b}, {books_list: , as: b}`:         "is taken",
		`{books_list: , needs: later}`:                         `no earlier step has "as: later"`,
		`{for_each: "[1]"}`:                                    `needs "steps"`,
		`{as: b}`:                                              "a step needs a tool",
		`{browser_evaluate: {function: "() => ${{ today }}"}}`: "run as a program",
	} {
		if _, err := compile(indented(steps)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2:") {
			t.Errorf("%s: got %v, want %s", steps, err, want)
		}
	}
}

func TestARecordedRunBecomesAJobThatMakesTheSameCalls(t *testing.T) {
	call := func(tool, args, reply string) Recorded {
		return Recorded{Tool: tool, Args: json.RawMessage(args), Reply: reply, Repeat: true}
	}
	download, pay := call("browser_click", `{"target":"e3","element":"the link"}`, ""), call("books_add", `{"amount":"007","receipt":"bill.pdf","count":1000000}`, "")
	download.Files = []string{"bill.pdf"}
	job, err := FromRun("j", "", []Recorded{
		call("browser_navigate", `{"url":"https://a.example/?a=1,2"}`, `- textbox "Say \"hi\"" [required] [ref=e1]
  - link "Download" [ref=e2]
  - link "Download" [ref=e3]`),
		call("browser_find", `{"text":"Download"}`, `- link "Download" [ref=e3]`),
		{Tool: "browser_click", Args: json.RawMessage(`{"target":"e99"}`)},
		call("browser_type", `{"target":"e1","text":"no"}`, ""), download, pay,
		call("chat_post", `{"text":"cost: ${{ x }}"}`, ""),
	})
	if err != nil {
		t.Fatal(err)
	}
	program, err := compile(string(job))
	if err != nil {
		t.Fatalf("%v in\n%s", err, job)
	}
	s := newScript()
	_, err = program.Run(t.Context(), s, "")
	want := `browser_navigate map[url:https://a.example/?a=1,2]; browser_type map[target:role=textbox[name="Say \"hi\""] text:no]; ` +
		`browser_click map[target:role=link[name="Download"] >> nth=1]; books_add map[amount:007 count:1e+06 receipt:bill-2.pdf]; chat_post map[text:cost: ${{ x }}]`
	if got := strings.Join(s.calls, "; "); err != nil || got != want {
		t.Errorf("%v\n got %s\nwant %s\nfrom\n%s", err, got, want, job)
	}
}
