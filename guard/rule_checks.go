package guard

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"belay/audit/recording"
	"belay/guard/policy"
	"belay/internal/plain"
	"belay/internal/store"
)

const (
	triedCalls   = 2000 // the latest calls that a rule is tried on
	triedFor     = 5 * time.Second
	listedTrials = 20
)

// RuleTrial is what a condition would have made of the latest calls.
type RuleTrial struct {
	Calls    int         `json:"calls"`    // that it was tried on
	Matched  int         `json:"matched"`  // of those
	Failed   int         `json:"failed"`   // those that it could not be evaluated on, and would have refused
	Matches  []TriedCall `json:"matches"`  // the latest few
	Failures []TriedCall `json:"failures"` // the latest few
}

// TriedCall is a recorded call that a condition holds for, or fails on.
type TriedCall struct {
	Receipt string    `json:"receipt"`
	Title   string    `json:"title"`
	Account string    `json:"account,omitempty"`
	Time    time.Time `json:"time"`
	Error   string    `json:"error,omitempty"`
}

// TryRule evaluates a condition on the latest recorded calls. It stores nothing.
func (g *Guard) TryRule(ctx context.Context, p Person, when string) (RuleTrial, error) {
	trial := RuleTrial{Matches: []TriedCall{}, Failures: []TriedCall{}}
	if err := p.may(Lead, "write rules"); err != nil {
		return trial, err
	}
	holds, err := policy.Matcher(when)
	if err != nil {
		return trial, Problemf(ErrInvalid, "%v", err)
	}
	filter, deadline := recording.ReceiptFilter{NotStatus: StatusJoined, Page: recording.Page{Limit: 200}}, time.Now().Add(triedFor)
	for read := 0; read < triedCalls; read += filter.Limit {
		receipts, next, err := g.recorder.Receipts(ctx, filter)
		for _, receipt := range receipts {
			if time.Now().After(deadline) {
				return trial, nil
			}
			trial.add(receipt, holds)
		}
		if filter.After = next; next == "" {
			return trial, err
		}
	}
	return trial, nil
}

func (t *RuleTrial) add(receipt recording.Receipt, holds func(policy.Situation, policy.Facts) (bool, error)) {
	trace := ParseTrace(receipt.Actions)
	t.Calls += min(1, len(trace.Actions))
	var match *TriedCall
	for _, judged := range trace.Actions {
		call := TriedCall{Receipt: receipt.ID, Title: cmp.Or(judged.Facts.Title, receipt.Tool), Account: judged.Facts.Account, Time: receipt.Started}
		if yes, err := holds(trace.Situation, judged.Facts); err != nil {
			if call.Error, t.Failed = err.Error(), t.Failed+1; t.Failed <= listedTrials {
				t.Failures = append(t.Failures, call)
			}
			return
		} else if yes {
			match = cmp.Or(match, &call)
		}
	}
	if match != nil {
		if t.Matched++; t.Matched <= listedTrials {
			t.Matches = append(t.Matches, *match)
		}
	}
}

// RuleFailure is the last time that a rule could not be evaluated, and so refused an action.
type RuleFailure struct {
	ID      string    `json:"id"`
	Rule    string    `json:"rule"` // its name
	Error   string    `json:"error"`
	Tool    string    `json:"tool"`
	Receipt string    `json:"receipt"`
	Time    time.Time `json:"time"`
}

// failureID changes when the rule is mended.
func failureID(rule policy.Rule) string { return hashOf(rule.Name, rule.When) }

func (rec *receipt) noteBroken(broken *policy.Broken, tool string) {
	r, u := rec.run, &rec.run.g.usage
	if broken == nil || r.options.DryRun {
		return
	}
	failure := RuleFailure{
		ID: failureID(broken.Rule), Rule: broken.Rule.Name, Error: plain.Clip(r.redactor().redact(broken.Error), 500), Tool: tool, Receipt: rec.id, Time: r.g.now(),
	}
	u.mu.Lock()
	u.broken = append(slices.DeleteFunc(u.broken, func(earlier RuleFailure) bool { return earlier.ID == failure.ID }), failure)
	u.mu.Unlock()
	r.g.Changed()
}

func storeRuleFailures(ctx context.Context, tx *sql.Tx, failures []RuleFailure) (err error) {
	for _, f := range failures {
		err = cmp.Or(err, store.ChangeOne(ctx, tx, `INSERT INTO rule_failures (id, body) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = excluded.body`, f.ID, store.JSON(f)))
	}
	return err
}

// RuleFailures lists the rules in force that have failed to evaluate since they were written, or since that was dismissed.
func (g *Guard) RuleFailures(ctx context.Context) ([]RuleFailure, error) {
	g.flushUsage(ctx)
	failures, err := store.JSONRows[RuleFailure](ctx, g.db, `SELECT body FROM rule_failures ORDER BY id`)
	return slices.DeleteFunc(failures, func(f RuleFailure) bool {
		return !slices.ContainsFunc(g.Rules(), func(rule policy.Rule) bool { return failureID(rule) == f.ID })
	}), err
}

// DismissRuleFailure stops listing a rule until it fails again.
func (g *Guard) DismissRuleFailure(ctx context.Context, p Person, id string) error {
	if err := p.may(Lead, "dismiss a rule's failure"); err != nil {
		return err
	}
	defer g.Changed()
	return g.exec(ctx, `DELETE FROM rule_failures WHERE id = $1`, store.Text(id))
}
