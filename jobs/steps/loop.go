package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// maxRows is the most that one loop goes over.
const maxRows = 20_000

// ErrGoesOnAfresh ends a follow-up in whose browser a change got no answer. There, the next like it would count as a retry.
var ErrGoesOnAfresh = errors.New("the other rows go on in a fresh browser")

// item is a row of a loop that has yet to be looked up.
type item struct {
	visit
	value any
}

func (r *runner) loop(ctx context.Context, s *step, f *frame) error {
	items, err := r.items(ctx, s, f)
	if err != nil {
		return err
	}
	// A loop that the run itself never reached has all of its rows ahead.
	followsUp := f.row.followsUp && (f.row.state(s) == Read || f.row.state(s) == RowsOpen)
	if f.row.outer == nil && !followsUp {
		if err := r.Found(ctx, s.id, s.line, len(items)); err != nil {
			return err
		}
	}
	if items, err = r.withUnlisted(ctx, s, f.row, items, followsUp); err != nil {
		return err
	}
	f.row.set(s, Entry{State: RowsOpen})
	start, ended := *f, Read
	if s.ownNeeds {
		start.unapproved, start.undone = nil, nil
	}
	for _, it := range items {
		// One row's trouble is not the next one's, but it is that of the steps after the loop.
		inner := start
		inner.results, inner.missing = maps.Clone(f.results), maps.Clone(f.missing)
		inner.results[s.as], it.followsUp = it.value, followsUp
		through, err := r.row(ctx, s, &it.visit, &inner)
		if err != nil {
			return err
		}
		if f.undone = cmp.Or(inner.undone, f.undone); !through {
			ended = RowsOpen
		}
	}
	f.row.set(s, Entry{State: ended})
	return nil
}

// items gives each of a loop's rows its key: by once_per, or else by its content, within the row around it.
func (r *runner) items(ctx context.Context, s *step, f *frame) ([]item, error) {
	result, err := s.rows(ctx, f.results)
	values, isList := result.([]any)
	switch {
	case err != nil:
		return nil, err
	case !isList:
		return nil, fmt.Errorf(`"for_each" gives %s, not a list; a table's rows are NAME.rows`, kindOf(result))
	case len(values) > maxRows:
		return nil, fmt.Errorf("%d rows are more than the %d that one loop takes: filter them", len(values), maxRows)
	}
	items, alike, results := make([]item, len(values)), map[string]int{}, maps.Clone(f.results)
	for i, value := range values {
		content, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		label, own := fmt.Sprint("row ", i+1), digest(string(content))
		if results[s.as] = value; s.rowKey != nil {
			if label, err = evalText(ctx, s.rowKey, results); err != nil {
				return nil, err
			} else if label == "" {
				return nil, errors.New(`"once_per" is empty for a row, which could not be told from the next such row`)
			}
		} else if text, isText := value.(string); isText && text != "" {
			label = text
		}
		alike[own]++
		items[i] = item{f.row.inner(s, label, fmt.Sprint(own, alike[own])), value}
		items[i].Item = content
	}
	return items, nil
}

// inner begins a row of one of v's loops. content tells it from the others if the loop has no once_per.
func (v *visit) inner(s *step, label, content string) visit {
	row := visit{outer: v, steps: s.inner, once: v.once, name: v.name + s.id + content, place: v.place + s.id + content, barred: v.barred}
	if s.rowKey != nil {
		row.once += s.as + ":" + quoted(label)
		row.name, row.place = row.once, row.once
	}
	row.Row = &Row{Key: digest(row.name), Parent: v.Key, Group: v.group(s), Name: content, Label: label, Lasts: row.once != ""}
	if s.rowKey != nil {
		row.Name = label
	}
	if v.Label != "" {
		row.Label = v.Label + " / " + label
	}
	if s.namesake && s.rowKey != nil {
		row.Key = digest(row.name + s.id)
	}
	return row
}

// RowKeys returns the keys that a value of once_per has in the outermost loops.
func (p *Program) RowKeys(value string) (keys []string) {
	for _, s := range p.steps {
		if s.rowKey != nil {
			keys = append(keys, (&visit{Row: &Row{}}).inner(s, value, "").Key)
		}
	}
	return keys
}

func (v *visit) group(s *step) string {
	if s.rowKey != nil && v.outer == nil {
		return digest(s.id)
	}
	return digest(v.name + s.id)
}

// withUnlisted adds the rows that are half done and no longer in the list: once a bill is paid it
// is not due, and yet it must be booked.
func (r *runner) withUnlisted(ctx context.Context, s *step, v *visit, items []item, followsUp bool) ([]item, error) {
	stored, err := r.Rows(ctx, v.group(s), s.rowKey == nil)
	listed := map[string]bool{}
	for _, it := range items {
		listed[it.Key] = true
	}
	for _, row := range stored {
		switch {
		case listed[row.Key]:
		case s.rowKey == nil && !followsUp && row.Has(Changed, Unknown, Waiting, Approved):
			return nil, fmt.Errorf(`the loop's rows have changed since %s was begun, so belay cannot tell which are done: give it "once_per"`, row.Label)
		case row.begun() && row.State() != RowThrough:
			value, err := decode(row.Item)
			if err != nil {
				return nil, err
			}
			it := item{v.inner(s, row.Name, row.Name), value}
			it.Label, it.barred = row.Label, "its row is no longer in the list"
			items = append(items, it)
		}
	}
	return items, err
}

// row takes up one row of a loop, if there is anything to do for it.
func (r *runner) row(ctx context.Context, s *step, v *visit, f *frame) (through bool, _ error) {
	if err := r.lookUp(ctx, s, v, f); err != nil {
		return false, err
	}
	state := v.State()
	switch {
	case v.followsUp && (v.Run != r.Origin || !v.Due && !v.Pressed() || state == RowThrough || state == RowUnknown):
		through = state == RowThrough || v.Run == "" && !v.Lasts
		if !through && s.usesBrowser() {
			f.undone = s
		}
		return through, nil
	case v.followsUp && r.inDoubt:
		return false, ErrGoesOnAfresh
	case v.followsUp:
	case state == RowThrough:
		r.tally.RowsThrough++
		return true, nil
	case state == RowUnknown:
		r.tally.RowsUnknown++
		f.undone = s
		return false, nil
	case v.onlyWaits():
		r.tally.RowsWaiting++
		return false, nil
	}
	// Rows that a person pressed, or that are half done, must not be lost to one that keeps failing.
	goesOn, pageOff := v.followsUp || v.Has(Changed), r.pageOff
	v.Due = v.followsUp
	err := r.visit(ctx, v, f)
	if err != nil && (!goesOn || ctx.Err() != nil || !v.followsUp && v.Has(Unknown)) {
		return false, err
	} else if err != nil {
		r.failures = append(r.failures, fmt.Errorf("%s: %w", v.Label, err))
		f.undone, r.pageOff, r.asking, r.inDoubt = s, s, nil, s.usesBrowser() && v.Has(Unknown)
	}
	if !v.moved { // the page is as the row found it, as when each row of a table has its own button
		r.pageOff = pageOff
	} else if v.outer != nil {
		v.outer.moved = true
	}
	return v.State() == RowThrough, nil
}

// lookUp adds what earlier runs did for the row.
func (r *runner) lookUp(ctx context.Context, s *step, v *visit, f *frame) error {
	if !v.Lasts && !r.FollowsUp {
		return nil
	}
	stored, err := r.Row(ctx, v.Key)
	if stored == nil && err == nil && s.namesake { // before rows had labels, loops with one name shared their keys
		if stored, err = r.Row(ctx, digest(v.name)); stored != nil && stored.Label != "" {
			stored = nil
		}
	}
	if stored == nil {
		return err
	}
	v.Steps, v.Ended, v.Due, v.Run, v.Problem = stored.Steps, stored.Ended, stored.Due, stored.Run, stored.Problem
	if v.settled = v.countSettled(); stored.Item != nil && (v.begun() || v.settled > 0) {
		v.Item = stored.Item
		f.results[s.as], err = decode(v.Item)
	}
	return err
}
