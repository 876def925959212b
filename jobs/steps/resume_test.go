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

	"pgregory.net/rapid"

	"belay/guard"
)

// short leaves of each call its tool's last word and its values.
func short(calls string) string {
	return regexp.MustCompile(`browser_|books_|map\[|\]|(url|target|amount|text):`).ReplaceAllString(calls, "")
}

const (
	signedIn = `{browser_navigate: {url: list}}, browser_sign_in, `
	open     = `{browser_navigate: {url: "bill-${{ row }}"}}`
	pay      = `{browser_click: {target: "card-${{ row }}"}}`
	book     = `{books_add: {amount: "${{ row }}"}}`
)

func each(rows string, steps ...string) string {
	return fmt.Sprintf(`{for_each: "%s", once_per: row, steps: [%s]}`, rows, strings.Join(steps, ", "))
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got = short(got); got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

func TestAPressRepeatsTheReadingAndNoChange(t *testing.T) {
	s := newScript()
	job := `{books_add: {amount: log}}, ` + signedIn + each("['a', 'b']", open, `{browser_click: {target: Save}}`, `browser_wait_for`, pay, book) + `, {books_add: {amount: all}}`
	expect(t, s.run(t, job), "add log; navigate list; sign_in; navigate bill-a; click Save; wait_for; click card-a; not add; navigate bill-b; click Save; wait_for; click card-b; not add; not add")
	expect(t, s.press(t, job, "card-b"), "navigate list; sign_in; navigate bill-b; click card-b; add b; not add")
	expect(t, s.press(t, job, "card-a"), "navigate list; sign_in; navigate bill-a; click card-a; add a; add all")
	expect(t, s.run(t, job), "add log; navigate list; sign_in; add all")
}

func TestOnlyWhatIsUnfinishedComesUpAgain(t *testing.T) {
	s, job := newScript(), each("['done', 'card', 'skip', 'reject']", book)
	s.run(t, job)
	expect(t, s.run(t, job), "add skip")
	s.answer("card", Undone)
	expect(t, s.run(t, job), "add card; add skip")

	s, job = newScript(), each("['a']", `{books_add: {amount: note}, as: n}`, `{books_add: {amount: "fail ${{ n.text }}"}}`)
	s.run(t, job)
	delete(s.answers, "fail")
	expect(t, s.run(t, job), "add fail done")
	expect(t, s.run(t, job), "")
}

func TestAPaidRowIsBookedThoughItHasLeftTheList(t *testing.T) {
	steps := []string{open, `{browser_click: {target: Download}, as: d}`, pay, `{books_add: {amount: "fail ${{ row }} ${{ d.file }}"}}`}
	s := newScript()
	s.run(t, each("['a']", steps...))
	s.press(t, each("['a']", steps...), "card")
	delete(s.answers, "fail")
	expect(t, s.run(t, each("[]", steps...)), "add fail a bill-2.pdf")

	// Its payment is another matter: someone else may have made it.
	s, steps = newScript(), []string{open, `{browser_click: {target: Save}}`, pay}
	s.run(t, each("['a']", steps...))
	expect(t, s.press(t, each("[]", steps...), "card"), "navigate bill-a; click card-a; a: click at line 2: Refused: its row is no longer in the list")
}

func TestAnUnknownChangeStopsItsRow(t *testing.T) {
	s, job := newScript(), each("['doubt', 'b']", book, `{books_add: {amount: after}}`)
	expect(t, s.run(t, job), "add doubt; add at line 2: Unknown: no answer")
	expect(t, s.run(t, job), "add b; add after")
}

func TestAnApprovedPauseGoesOnWithItsOwnValuesAndNoBrowser(t *testing.T) {
	s, job := newScript(), signedIn+`{browser_table: , as: t}, {approve: "card ${{ t.rows[0].No }}"}, {books_add: {amount: "${{ t.rows[0]['Amount due'] }}"}}`
	s.run(t, job)
	s.answers["browser_table"] = guard.Outcome{Status: guard.Failed}
	expect(t, s.press(t, job, "card"), "approve card 007; add 1,200.50")
}

func TestRowsWithAButtonEachAllGetTheirCards(t *testing.T) {
	expect(t, newScript().run(t, each("['a', 'b']", pay)), "click card-a; click card-b")
	expect(t, newScript().run(t, each("['a', 'b']", `{browser_click: {target: open}}`, pay)), "click open; click card-a; not click; not click")
}

func TestEditsToAJobRepeatNothing(t *testing.T) {
	const save, fail = `{browser_click: {target: Save}}`, `{books_add: {amount: fail}}`
	s := newScript()
	s.run(t, each("['a']", open, save, fail))
	if got := s.run(t, each("['a']", open, `{browser_click: {target: "Save now"}}`, fail)); !strings.HasPrefix(got, "a: browser_click was edited") {
		t.Error(got)
	}
	expect(t, s.run(t, each("['a']", `books_list`, open, save, book)), "list; navigate bill-a; add a")
}

func TestTwoLoopsOverTheSameRowsEachDoTheirWork(t *testing.T) {
	s, job := newScript(), each("['a']", book)+", "+each("['a']", `{books_add: {amount: second}}`)
	expect(t, s.run(t, job), "add a; add second")
	expect(t, s.run(t, job), "")
}

func TestAnInnerLoopKeepsItsOuterRowOpen(t *testing.T) {
	s, job := newScript(), `{for_each: "['x']", as: outer, once_per: outer, steps: [`+each("['ran', 'card']", book)+`]}`
	s.run(t, job)
	expect(t, s.run(t, job), "")
	s.answer("card", Undone)
	expect(t, s.run(t, job), "add card")
}

// Whatever the order of runs, presses, expiries and failures, no change is made twice, none before the payment
// that it follows, and every one in the end.
func TestNoRowIsLostOrDoubled(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		var steps []string
		for i, kind := range rapid.SliceOfN(rapid.SampledFrom([]string{
			`{browser_navigate: {url: "p%d"}}`, `{browser_type: {text: "t%d"}}`, `{browser_click: {target: "Save%d-${{ row }}"}}`,
			`{browser_click: {target: "card%d-${{ row }}"}}`, `{books_add: {amount: "b%d-${{ row }}"}}`, `{approve: "card%d-${{ row }}"}`,
		}), 1, 6).Draw(r, "steps") {
			steps = append(steps, fmt.Sprintf(kind, i))
		}
		s, job := &counting{script: newScript(), made: map[string]int{}}, each("['a', 'b']", append([]string{open}, steps...)...)
		program, err := compile(indented(job))
		if err != nil {
			r.Fatal(err)
		}
		take := func(followsUp bool) {
			origins := map[string]bool{}
			for _, row := range s.rows {
				origins[row.Run] = row.Parent != "" || origins[row.Run]
			}
			if !followsUp {
				s.origin++
				origins = map[string]bool{fmt.Sprint(s.origin): true}
			}
			for _, origin := range slices.Sorted(maps.Keys(origins)) {
				if origins[origin] {
					_, _ = program.Run(t.Context(), Options{Caller: s, Ledger: s, Origin: origin, FollowsUp: followsUp})
				}
			}
		}
		take(false)
		for _, event := range rapid.SliceOfN(rapid.IntRange(0, 3), 0, 8).Draw(r, "events") {
			s.failAt = rapid.IntRange(0, 12).Draw(r, "the call that fails")
			s.answer(rapid.SampledFrom([]string{"-a", "-b"}).Draw(r, "row"), []StepState{Waiting, Undone, Approved, Approved}[event])
			take(event > 1)
		}
		for s.failAt = 0; s.origin < 16; take(false) {
			s.answer("", Approved)
			take(true)
		}
		changes := 2 * len(regexp.MustCompile(`Save|card|books_add`).FindAllString(job, -1))
		for call, times := range s.made {
			if changes--; times != 1 {
				r.Errorf("%s was made %d times", call, times)
			}
		}
		if changes != 0 || s.early != "" {
			r.Errorf("%d changes were never made, and %q too early: %v", changes, s.early, s.made)
		}
	})
}

// counting notes the changes that were made, and fails one call.
type counting struct {
	*script
	made   map[string]int
	early  string
	failAt int
}

func (c *counting) Call(ctx context.Context, step guard.Step, tool string, args json.RawMessage) guard.StepOutcome {
	if c.failAt--; c.failAt == 0 {
		return guard.StepOutcome{Outcome: guard.Outcome{Status: guard.Failed}}
	}
	outcome := c.script.Call(ctx, step, tool, args)
	if call := c.calls[len(c.calls)-1]; outcome.Status == guard.Done && isChange.MatchString(call) {
		for card, state := range c.cards {
			if state != Changed && tool == "books_add" && strings.Contains(card, "-"+step.Row) && digitOf(card) < digitOf(call) {
				c.early = call
			}
		}
		c.made[call]++
	}
	return outcome
}

func (c *counting) Approve(ctx context.Context, step guard.Step, question string, _ bool) guard.StepOutcome {
	return c.Call(ctx, step, "approve "+question, json.RawMessage("{}"))
}

func digitOf(call string) byte { return call[strings.IndexAny(call, "0123456789")] }
