package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay/guard"
)

var (
	fillsIn = []string{"browser_type", "browser_fill_form", "browser_select_option", "browser_file_upload", "browser_drop"}
	// staysOnPage are the browser's tools after which the page is the same one.
	staysOnPage = append([]string{"browser_hover", "browser_snapshot", "browser_find", "browser_take_screenshot", waitFor}, fillsIn...)
)

// dialog is a step whose dialog is open. If the step was a change, the answer to the dialog is what makes it.
type dialog struct {
	*step
	row    *visit
	change *Entry
}

// describe tells the guard which step a call belongs to.
func (r *runner) describe(s *step, v *visit) guard.Step {
	described := guard.Step{Place: digest(v.place + s.id), Row: v.Label, Barred: v.barred, Leaves: !s.inBrowser() || !r.pageChanged}
	for row := v; row != nil && s.inBrowser(); row = row.outer {
		described.Staged += row.staged
	}
	if v.state(s) == Approved {
		described.Approved = v.Steps[s.id].Card
	}
	// Without the earlier change, the same click could send that one again.
	if s.permit != 0 && (!v.skipped || !s.inBrowser()) {
		described.Permit = s.permitName
	}
	return described
}

// take makes a step's call or pause, and notes what came of it.
func (r *runner) take(ctx context.Context, s *step, f *frame) error {
	v, earlier := f.row, cmp.Or(f.row.Steps[s.id], &Entry{})
	outcome, begun, err := r.perform(ctx, s, f)
	if err != nil {
		return err
	}
	if begun == nil && outcome.Card != "" && !s.inBrowser() { // it joined an earlier run's card
		begun = &Entry{Card: outcome.Card}
	}
	entry := entryAfter(outcome, begun)
	entry.Anchor = (begun != nil || entry.Card != "") && (s.inBrowser() || s.question != nil)
	if earlier.State == Approved && !outcome.Used {
		if outcome.Status == guard.Done {
			return errors.New("it did not lead to the change on its card")
		}
		if entry.State != Waiting {
			entry = *earlier // whoever ends the card says why
		}
	}
	v.set(s, entry)
	r.followDialog(s, v, outcome)
	counted := r.tally.Count(outcome.Outcome)
	if outcome.Status == guard.Done {
		r.followPage(s, v, outcome, entry.State == Changed)
		err = r.keep(ctx, s, outcome.Outcome, earlier, f)
	}
	if begun != nil || entry.Card != "" || s.label == handleDialog && v.stored {
		err = cmp.Or(r.store(ctx, v), err)
	}
	switch {
	case !counted:
		return failedCall{errors.New(s.forPerson(outcome.Text))}
	case outcome.BrokenPage != "":
		return errors.New(outcome.BrokenPage)
	case outcome.Status == guard.Simulated:
		f.markMissing(s, s)
	case outcome.Status != guard.Done:
		r.markUndone(s, s, f)
	}
	return err
}

// perform also returns what was stored before the step's change or card, if it came to one. So no crash hides a change.
func (r *runner) perform(ctx context.Context, s *step, f *frame) (_ guard.StepOutcome, begun *Entry, _ error) {
	v, described := f.row, r.describe(s, f.row)
	described.Note = func(card string, partly bool) error {
		begun = &Entry{State: Waiting, Card: card, Partly: partly, Anchor: s.inBrowser() || s.question != nil}
		if card == "" {
			begun.State = Unknown
		}
		v.set(s, *begun)
		return r.store(ctx, v)
	}
	if s.question == nil {
		args, err := s.arguments(ctx, f.results)
		if err != nil {
			return guard.StepOutcome{}, nil, err
		}
		input := r.inputOf(s, args)
		outcome := r.Call(ctx, described, s.tool.Name, args)
		if input != "" && begun == nil {
			v.staged = digest(v.staged + input)
		}
		return outcome, begun, nil
	}
	question, err := evalText(ctx, s.question, f.results)
	if err != nil {
		return guard.StepOutcome{}, nil, err
	}
	if e := v.Steps[s.id]; e != nil && e.State == Changed && e.Asked == digest(question) {
		return guard.StepOutcome{Outcome: guard.Success("Approved.")}, e, nil
	}
	outcome := r.Approve(ctx, described, question, s.browserDone)
	if begun != nil {
		begun.Asked = digest(question)
	}
	return outcome, begun, nil
}

// inputOf gives what a step puts into the page, with each file's content in place of its name.
func (r *runner) inputOf(s *step, args json.RawMessage) string {
	if !slices.Contains(fillsIn, s.label) {
		return ""
	}
	var input struct {
		Text          string
		Values, Paths []string
		Fields        []struct{ Type, Value any }
	}
	_ = json.Unmarshal(args, &input) // the call reports what is wrong with them
	for i, path := range input.Paths {
		input.Paths[i] = r.Hash(path)
	}
	for i, field := range input.Fields {
		if field.Type == "file" {
			input.Fields[i].Value = r.Hash(fmt.Sprint(field.Value))
		}
	}
	return fmt.Sprintf("%q", input)
}

func (s *step) arguments(ctx context.Context, results map[string]any) (json.RawMessage, error) {
	args, err := s.args(ctx, results)
	if err != nil {
		return nil, err
	}
	return json.Marshal(args)
}

// entryAfter says how a step ended. Only what is known not to have happened comes up again.
func entryAfter(o guard.StepOutcome, begun *Entry) Entry {
	e := *cmp.Or(begun, &Entry{})
	switch {
	case o.Status == guard.Done && begun == nil:
		e.State = Read
	case o.Status == guard.Done:
		e.State = Changed
	case o.Status == guard.Unknown:
		e.State, e.Card = Unknown, cmp.Or(o.Card, e.Card)
	case o.Status == guard.Held || leftCard(o.Outcome):
		e.State, e.Card = Waiting, o.Card
	case o.Sent && (o.Status != guard.Failed || e.Partly):
		e.State, e.Card = Unknown, ""
	case o.Status == guard.Rejected && begun != nil:
		e.State = Declined
	case o.Status == guard.Failed && e.Card != "":
		e.State = Waiting // its card knows: the call may have been cut off, or have failed after the change
	default:
		e.State = Undone
	}
	return e
}

// followDialog gives a change that opened a dialog the outcome of the answer. Until then, that is unknown.
func (r *runner) followDialog(s *step, v *visit, outcome guard.StepOutcome) {
	open := r.asking
	if s.label == handleDialog && open != nil && !outcome.PageAsks {
		if r.asking = nil; open.change != nil {
			entry := entryAfter(outcome, open.change)
			if entry.State == Waiting {
				entry.State, entry.Card = Undone, ""
			}
			entry.Result = open.row.Steps[open.id].Result
			open.row.set(open.step, entry)
			if v.state(s) == Unknown {
				v.set(s, Entry{State: Read})
			}
		}
	} else if outcome.PageAsks && open == nil {
		if r.asking = (&dialog{step: s, row: v}); v.state(s) == Changed {
			r.asking.change = v.Steps[s.id]
			v.set(s, Entry{State: Unknown, Anchor: true})
		}
	}
}

func (r *runner) followPage(s *step, v *visit, outcome guard.StepOutcome, changed bool) {
	if !s.inBrowser() {
		return
	}
	v.moved = v.moved || len(outcome.Files) == 0 && !slices.Contains(staysOnPage, s.label)
	if r.pageChanged = r.pageChanged || changed; s.opensPage {
		r.pageOff, r.pageChanged, v.skipped, v.staged = nil, false, false, ""
	}
}

// forPerson rewords what a tool tells an agent, which can take a snapshot, for the author of a job, who cannot.
func (s *step) forPerson(text string) string {
	text = strings.Replace(strings.TrimPrefix(text, "Error: "),
		"Take a snapshot and use a reference from it", "A name must match whole, in the same letter case. The run's log shows the page", 1)
	if s.targetLine != 0 && strings.Contains(text, "nearest controls") {
		text += fmt.Sprintf("\nIf the page has changed, change the target at line %d of belay.yaml.", s.targetLine)
	}
	return text
}

// keep saves a step's result, and gives it its name. A file is saved once, however often its row is taken up.
func (r *runner) keep(ctx context.Context, s *step, outcome guard.Outcome, earlier *Entry, f *frame) error {
	entry := f.row.Steps[s.id]
	if s.as == "" && s.saveTo == nil {
		return nil
	}
	result, err := newResult(outcome)
	if err != nil {
		return err
	}
	if s.saveTo != nil {
		if entry.Saved = earlier.Saved; entry.Saved == "" {
			if entry.Saved, err = r.save(ctx, s, result, f); err != nil {
				return err
			}
		}
		result.files = append(result.files, entry.Saved)
	}
	f.results[s.as] = result.variable()
	entry.Result, err = json.Marshal(f.results[s.as])
	return err
}

func (r *runner) save(ctx context.Context, s *step, result result, f *frame) (string, error) {
	name, err := evalText(ctx, s.saveTo, f.results)
	if err != nil {
		return "", err
	}
	content, err := result.encode(name)
	if err != nil {
		return "", err
	}
	return r.Save(name, content)
}

// Settle gives a step the outcome of its card, which was carried out with no run.
func (e *Entry) Settle(outcome guard.Outcome) {
	e.State = Changed
	if result, err := newResult(outcome); err == nil && e.Result == nil {
		e.Result, _ = json.Marshal(result.variable()) // it came from JSON
	}
}
