package steps

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func recorded(tool, args, reply string, selectors ...string) Recorded {
	return Recorded{Tool: tool, Args: json.RawMessage(args), Reply: reply, Repeat: true, Selectors: selectors}
}

func written(t *testing.T, calls ...Recorded) string {
	t.Helper()
	job, err := FromRun("j", "", calls)
	if err != nil {
		t.Fatal(err)
	}
	return string(job)
}

func TestARecordedRunBecomesAJobThatMakesTheSameCalls(t *testing.T) {
	download := recorded("browser_click", `{"target":"e3","element":"the link"}`, "", `role=row[text="7"] >> role=link[name="Download"]`)
	download.Files = []string{"bill.pdf"}
	job := written(t, recorded("browser_navigate", `{"url":"https://a.example/?a=1,2"}`, ""), recorded("browser_find", `{"text":"Download"}`, ""),
		Recorded{Tool: "browser_click", Args: json.RawMessage(`{"target":"e99"}`)},
		recorded("browser_type", `{"target":"e1","text":"no"}`, "", `role=textbox[name="Say \"hi\""]`), download,
		recorded("books_add", `{"amount":"007","receipt":"bill.pdf","count":1000000}`, ""), recorded("chat_post", `{"text":"cost: ${{ x }}"}`, ""))
	program, err := compile(job)
	if err != nil {
		t.Fatalf("%v in\n%s", err, job)
	}
	s := newScript()
	_, err = program.Run(t.Context(), Options{Caller: s, Ledger: s})
	want := `browser_navigate map[url:https://a.example/?a=1,2]; browser_type map[target:role=textbox[name="Say \"hi\""] text:no]; ` +
		`browser_click map[target:role=row[text="7"] >> role=link[name="Download"]]; books_add map[amount:007 count:1e+06 receipt:bill-2.pdf]; chat_post map[text:cost: ${{ x }}]`
	if got := strings.Join(s.calls, "; "); err != nil || got != want {
		t.Errorf("%v\n got %s\nwant %s\nfrom\n%s", err, got, want, job)
	}
}

func TestATargetThatWasNotUniqueIsLeftToAPerson(t *testing.T) {
	job := written(t, recorded("browser_click", `{"target":"e3"}`, `- link "Open" [ref=e3]`, ""))
	if _, err := compile(job); err == nil || !strings.Contains(job, "# Nothing told this element") {
		t.Errorf("%v from\n%s", err, job)
	}
}

func TestWorkRepeatedOverRowsBecomesALoop(t *testing.T) {
	page := "- table [ref=e1]:\n  - row [ref=e2]:\n    - columnheader [ref=e3]: No\n    - columnheader [ref=e4]: Amount due\n    - columnheader [ref=e5]: Status\n"
	var rows strings.Builder
	for _, row := range [][3]string{{"1", "$9.00", "Due"}, {"2", "$1,200.50", "Paid"}, {"3", "$1,840.00", "Due"}} {
		rows.WriteString("  - row [ref=e6]:\n    - link \"" + row[0] + "\" [ref=e7] [url=/b]\n    - cell [ref=e8]: " + row[1] + "\n    - cell [ref=e9]: " + row[2] + "\n")
	}
	page += rows.String()
	round := func(number, sum string) []Recorded {
		download := recorded("browser_click", `{"target":"e8"}`, "", "#pdf")
		download.Files = []string{number + ".pdf"}
		return []Recorded{
			recorded("browser_click", `{"target":"e7"}`, "", `role=link[name="`+number+`"]`), download,
			recorded("books_add", `{"amount":"`+sum+`","receipt":"`+number+`.pdf"}`, ""), recorded("browser_navigate_back", `{}`, page),
		}
	}
	start := []Recorded{recorded("browser_navigate", `{"url":"http://127.0.0.1/"}`, page)}
	const want = `jobs:
  j:
    steps:
      - browser_navigate: {url: 'http://127.0.0.1/'}
      - browser_table: {}
        as: table
      - for_each: table.rows.filter(r, r.Status == "Due")
        once_per: row.No
        steps:
          - browser_navigate: {url: 'http://127.0.0.1/'}
          - browser_click: {target: {role: link, name: '${{ row.No }}'}}
          - browser_click: {target: '#pdf'}
            as: download1
          - books_add: {amount: '${{ amount(row["Amount due"]) }}', receipt: '${{ download1.file }}'}
`
	if job := written(t, slices.Concat(start, round("1", "9.00"), round("3", "1840.00")[:3])...); job != want {
		t.Error(job)
	} else if _, err := compile(job); err != nil {
		t.Error(err)
	}
	if job := written(t, slices.Concat(start, round("1", "9.00"), round("2", "1200.50"))...); !strings.Contains(job, `r.No in ["1", "2"]`) {
		t.Error(job)
	}
	if job := written(t, slices.Concat(start, round("1", "9.00"), round("3", "77.00"))...); strings.Contains(job, "for_each") {
		t.Errorf("a sum that is not in the table cannot be repeated:\n%s", job)
	}
}
