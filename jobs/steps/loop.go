package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"belay/guard"
)

// maxRows is the most that one loop goes over.
const maxRows = 20_000

// Progress is how far earlier runs came with a row of a loop with once_per.
type Progress int

// Only an untouched row is taken up.
const (
	Untouched Progress = iota
	OnCard             // all that came of it is cards that still wait
	Finished
)

// keyedRow is the row at hand in a loop with once_per.
type keyedRow struct {
	key     string
	outer   *keyedRow
	changed bool // a change ran for it, or may have
	waits   bool // a card waits for it, or for a row within it, so it may come up again
}

func (row *keyedRow) noteWait() {
	for ; row != nil; row = row.outer {
		row.waits = true
	}
}

func (r *runner) loop(ctx context.Context, s *step, f *frame) error {
	result, err := s.rows(ctx, f.results)
	rows, isList := result.([]any)
	switch {
	case err != nil:
		return err
	case !isList:
		return fmt.Errorf(`"for_each" gives %s, not a list; a table's rows are NAME.rows`, kindOf(result))
	case len(rows) > maxRows:
		return fmt.Errorf("%d rows are more than the %d that one loop takes: filter them", len(rows), maxRows)
	}
	start := *f
	if s.ownNeeds {
		start.unapproved, start.undone = nil, nil
	}
	for _, row := range rows {
		// One row's trouble is not the next one's, but it is that of the steps after the loop.
		inner := start
		inner.results, inner.missing = maps.Clone(f.results), maps.Clone(f.missing)
		inner.results[s.as] = row
		if err := r.row(ctx, s, &inner); err != nil {
			return err
		}
		if inner.undone != nil {
			f.undone = inner.undone
		}
	}
	return nil
}

func (r *runner) row(ctx context.Context, s *step, f *frame) error {
	if s.rowKey == nil {
		return r.list(ctx, s.inner, f)
	}
	key, err := evalText(ctx, s.rowKey, f.results)
	if err != nil {
		return err
	}
	if key == "" {
		return errors.New(`"once_per" is empty for a row, which could not be told from the next such row`)
	}
	key = s.as + ":" + quoted(key)
	if f.row != nil {
		key = f.row.key + key
	}
	progress, err := r.caller.Progress(ctx, key)
	if progress == OnCard {
		f.row.noteWait()
	}
	if err != nil || progress != Untouched {
		return err
	}
	f.row = &keyedRow{key: key, outer: f.row}
	before := r.tally.unfinished()
	if err := r.list(ctx, s.inner, f); err != nil || f.row.changed || f.row.waits || r.tally.unfinished() > before {
		return err
	}
	return r.caller.Mark(ctx, key, "")
}

// callOnce marks a row before its first change, and takes the mark back only if nothing came of it.
// Whatever then fails or crashes, no later run makes that change again.
func (r *runner) callOnce(ctx context.Context, s *step, args json.RawMessage, row *keyedRow) (guard.Outcome, error) {
	if row == nil || row.changed {
		return r.caller.Call(ctx, s.tool.Name, args), nil
	}
	marked := s.changesAccount()
	if marked {
		if err := r.caller.Mark(ctx, row.key, ""); err != nil {
			return guard.Outcome{}, err
		}
	}
	outcome := r.caller.Call(ctx, s.tool.Name, args)
	if marked && (leftCard(outcome) || outcome.Status == guard.Held) {
		if err := r.caller.Mark(ctx, row.key, outcome.Card); err != nil {
			return outcome, err
		}
		row.noteWait()
	}
	// Most clicks only read. One that changes something has had a card, as it would have again after a crash.
	row.changed = (outcome.Status == guard.Done || outcome.Status == guard.Unknown) && (marked || outcome.Card != "")
	switch {
	case row.changed && !marked:
		return outcome, r.caller.Mark(ctx, row.key, "")
	case marked && !row.changed:
		return outcome, r.caller.Unmark(ctx, row.key)
	}
	return outcome, nil
}

// leftCard reports whether a person can still have it done. Mail to others is refused, and yet leaves a card.
func leftCard(outcome guard.Outcome) bool {
	return outcome.Card != "" && (outcome.Status == guard.Skipped || outcome.Status == guard.Refused)
}
