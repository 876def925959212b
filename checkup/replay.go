package checkup

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/browser"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/plain"
)

// Difference is a recorded action that would get another verdict.
type Difference struct {
	Run     string    `json:"run"`
	Receipt string    `json:"receipt"`
	At      time.Time `json:"at"`
	Action  string    `json:"action"`
	Was     string    `json:"was"`
	Now     string    `json:"now"`
	Rule    string    `json:"rule"` // what decides now
}

// Replayed is the outcome of judging recorded runs again.
type Replayed struct {
	Runs        int          `json:"runs"`
	Calls       int          `json:"calls"`
	Differences []Difference `json:"differences"` // oldest first
}

// Replay judges recorded runs under a rulebook. It opens no browser and contacts nothing.
func Replay(ctx context.Context, history History, book *policy.Rulebook) (Replayed, error) {
	replayed, runs := Replayed{Differences: []Difference{}}, map[string]bool{}
	err := history.each(ctx, func(receipt recording.Receipt, trace guard.Trace) {
		runs[receipt.Run] = true
		replayed.Calls++
		for _, d := range slices.Backward(differences(trace, book)) {
			d.Run, d.Receipt, d.At = receipt.Run, receipt.ID, receipt.Started
			replayed.Differences = append(replayed.Differences, d)
		}
	})
	replayed.Runs = len(runs)
	slices.Reverse(replayed.Differences)
	return replayed, err
}

func differences(trace guard.Trace, book *policy.Rulebook) []Difference {
	var found []Difference
	compare := func(title string, was policy.Ruling, facts policy.Facts) policy.Ruling {
		now := book.Judge(trace.Situation, facts)
		if now.Ruling != was {
			found = append(found, Difference{Action: title, Was: wordFor(was), Now: wordFor(now.Ruling), Rule: explain(now)})
		}
		return now.Ruling
	}
	uncovered := false
	for _, judged := range trace.Actions {
		facts := browser.Rejudge(book, trace.Situation.Room, judged.Facts, evidenceIn(judged.Evidence))
		if uncovered {
			facts.Covered = "" // the card that stood in for it would not have been raised
		}
		was := judged.Verdict.Ruling
		now := compare(titleOf(judged.Facts, facts), was, facts)
		uncovered = uncovered || was == policy.Ask && now == policy.Allow
	}
	if len(found) > 0 && found[0].Was == allowed {
		return found // the call would have stopped there, before the page sent anything
	}
	for _, raw := range trace.Evidence {
		for _, facts := range browser.RejudgePassed(book, trace.Situation.Room, trace.Actions[0].Facts, evidenceIn(raw)) {
			compare(facts.Title, policy.Allow, facts)
		}
	}
	return found
}

// titleOf prefers the words of a card to those of a read, which only name the tool.
func titleOf(was, now policy.Facts) string {
	if was.AlwaysAsks == "" && now.AlwaysAsks != "" {
		return cmp.Or(now.Title, now.Tool)
	}
	return cmp.Or(was.Title, was.Tool)
}

// evidenceIn gives no evidence for a record that has none, or had too much to keep.
func evidenceIn(raw json.RawMessage) browser.Evidence {
	var evidence browser.Evidence
	if json.Unmarshal(raw, &evidence) != nil {
		return browser.Evidence{}
	}
	return evidence
}

// String gives the difference for a terminal.
func (d Difference) String() string {
	return fmt.Sprintf("%s  %s  %s\n      was %s, now %s: %s",
		d.At.Local().Format("2006-01-02 15:04"), d.Run, plain.Visible(d.Action), d.Was, d.Now, plain.Visible(d.Rule))
}

// Results gives the replay as tests, one that fails for each difference.
func (r Replayed) Results() []Result {
	if len(r.Differences) == 0 {
		return []Result{{File: "replay", Name: fmt.Sprintf("%d calls get the same verdicts", r.Calls), Passed: true}}
	}
	var results []Result
	for _, d := range r.Differences {
		results = append(results, Result{File: "replay", Name: d.Action + " in " + d.Run, Expected: d.Was, Happened: d.Now, Rule: d.Rule})
	}
	return results
}
