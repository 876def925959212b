package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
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
		tool("browser_sign_in", guard.Reads, `{}`),
		tool("browser_wait_for", guard.Reads, `{}`),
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

// script is a run in which a call's outcome is chosen by a word in it. It keeps rows as the database does.
type script struct {
	calls   []string
	files   map[string]string
	rows    map[string]Row
	records map[string][]byte
	cards   map[string]StepState // how each has been answered
	answers map[string]guard.Outcome
	origin  int
}

var bills = map[string]any{"columns": []string{"No", "Amount due"}, "rows": []map[string]string{
	{"No": "007", "Amount due": "1,200.50"}, {"No": `=1+1 "&/`, "Amount due": "-3.10"},
}}

func newScript() *script {
	return &script{
		files: map[string]string{}, rows: map[string]Row{}, records: map[string][]byte{}, cards: map[string]StepState{},
		answers: map[string]guard.Outcome{
			"skip": {Status: guard.Skipped}, "card": {Status: guard.Skipped, Card: "card"}, "reject": {Status: guard.Rejected},
			"fail": {Status: guard.Failed, Text: "Error: gone"}, "doubt": {Status: guard.Unknown, Text: "Unknown: no answer"},
			"browser_table": {Status: guard.Done, Value: bills}, "Download": {Status: guard.Done, Files: []string{"bill-2.pdf"}},
			"books_list": {Status: guard.Done, Value: map[string]any{"id": 9007199254740993, "name": "{{bank.password}}"}},
		},
	}
}

var isChange = regexp.MustCompile("books_add|approve|Save|card")

// Call takes every books_add, every pause and every click on Save or on a card for a change.
func (s *script) Call(_ context.Context, step guard.Step, tool string, args json.RawMessage) guard.StepOutcome {
	var decoded any
	_ = json.Unmarshal(args, &decoded)
	call := strings.TrimSuffix(fmt.Sprint(tool, " ", decoded), " map[]")
	s.calls = append(s.calls, call)
	outcome := guard.Success("done")
	for word, answer := range s.answers {
		if strings.Contains(call, word) {
			outcome = answer
		}
	}
	switch isChange := isChange.MatchString(call); {
	case isChange && step.Barred != "" && tool == "browser_click":
		return guard.StepOutcome{Outcome: guard.Refusal("%s", step.Barred)}
	case step.Approved != "":
		s.cards[step.Approved], outcome = Changed, guard.Success("done")
		_ = step.Note(step.Approved, false)
	case outcome.Card != "":
		s.cards[call], outcome.Card = Waiting, call
		_ = step.Note(call, false)
	case isChange && outcome.Status != guard.Skipped:
		_ = step.Note("", false)
	}
	return guard.StepOutcome{Outcome: outcome, Used: step.Approved != ""}
}

func (s *script) Approve(ctx context.Context, step guard.Step, question string, _ bool) guard.StepOutcome {
	return s.Call(ctx, step, "approve "+question, json.RawMessage("{}"))
}

func (*script) Draft(context.Context, guard.Step, guard.Tool, json.RawMessage) *guard.Draft {
	return nil
}
func (*script) Found(context.Context, string, int, int) error { return nil }

func (s *script) Hash(name string) string { return s.files[name] }

func (s *script) Save(name string, content []byte) (string, error) {
	s.files[name] = string(content)
	return name, nil
}

func (s *script) Log(step, status, _ string) {
	if status == "not run" {
		s.calls = append(s.calls, "not "+step)
	}
}

func (s *script) Store(_ context.Context, rows ...*Row) (err error) {
	for _, row := range rows {
		s.rows[row.Key] = Row{Key: row.Key, Parent: row.Parent, Group: row.Group, Run: row.Run, Label: row.Label, Lasts: row.Lasts}
		s.records[row.Key], err = row.Record()
	}
	return err
}

func (s *script) Row(_ context.Context, key string) (*Row, error) {
	row, stored := s.rows[key]
	if !stored {
		return nil, nil
	}
	err := json.Unmarshal(s.records[key], &row)
	for _, e := range row.Steps {
		if e.State == Waiting {
			e.State = s.cards[e.Card]
		}
	}
	return &row, err
}

func (s *script) Rows(ctx context.Context, group string, _ bool) (rows []*Row, _ error) {
	for _, key := range slices.Sorted(maps.Keys(s.rows)) {
		if s.rows[key].Group == group {
			row, _ := s.Row(ctx, key)
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (s *script) run(t testing.TB, steps string) string {
	t.Helper()
	s.origin++
	return s.take(t, steps, false)
}

// press approves the waiting cards that have a word in them, and follows up the last run.
func (s *script) press(t testing.TB, steps, word string) string {
	t.Helper()
	s.answer(word, Approved)
	return s.take(t, steps, true)
}

func (s *script) answer(word string, state StepState) {
	for card := range s.cards {
		if strings.Contains(card, word) && s.cards[card] == Waiting {
			s.cards[card] = state
		}
	}
}

func (s *script) take(t testing.TB, steps string, followsUp bool) string {
	t.Helper()
	program, err := compile(indented(steps))
	if err != nil {
		t.Fatal(err)
	}
	s.calls = nil
	if _, err := program.Run(t.Context(), Options{Caller: s, Ledger: s, Origin: fmt.Sprint(s.origin), FollowsUp: followsUp, Today: "2027-03-01"}); err != nil {
		s.calls = append(s.calls, err.Error())
	}
	return strings.Join(s.calls, "; ")
}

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
		"an expectation says what it found": {
			`{browser_table: , as: t}, {expect: "t.rows.size() == 2"}, {expect: "t.rows.size() > 2 || t.rows[0].No.startsWith('A')"}, books_list`,
			`browser_table; expect at line 2: t.rows.size() > 2 || t.rows[0].No.startsWith('A') is not true; t.rows.size() is 2; t.rows[0].No is "007"`,
		},
		"a value is taken out of text": {
			`{compute: "amount('Subtotal 9.00 Total: $1,240.50'.find('Total: (.+)'))", as: sum}, {books_add: {amount: "${{ sum }} ${{ date('3 März 2027') }}"}}`,
			`books_add map[amount:1240.50 2027-03-03]`,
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
		`{compute: "1"}`:                                       `needs "as"`,
		`{approve: a, permit: 2}`:                              "goes with a tool call",
		`{as: b}`:                                              "a step needs a tool",
		`{browser_evaluate: {function: "() => ${{ today }}"}}`: "run as a program",
	} {
		if _, err := compile(indented(steps)); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2:") {
			t.Errorf("%s: got %v, want %s", steps, err, want)
		}
	}
}
