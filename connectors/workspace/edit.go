package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"

	"belay/connectors"
	"belay/guard"
)

const maxEdits = 200

type editArgs struct {
	Path  string `json:"path"`
	Edits []edit `json:"edits"`
}

type edit struct {
	Old string `json:"old" jsonschema:"Text that is in the file exactly once."`
	New string `json:"new"`
}

// placed is an edit with its offset. All are placed in the file as it is, so that any can be left out.
type placed struct {
	edit
	id string
	at int
}

func (w *workspace) editFile(_ context.Context, args editArgs) (guard.Action, error) {
	t, before, isText, err := w.target(args.Path)
	switch {
	case err != nil:
		return guard.Action{}, err
	case !t.exists():
		return guard.Action{}, fmt.Errorf("%s: %w", t.Path, fs.ErrNotExist)
	case !isText:
		return guard.Action{}, fmt.Errorf("%s is not UTF-8 text of up to %s: change it with a command", t.Path, connectors.Size(maxEdited))
	}
	edits, err := placeEdits(before, w.Vault.Redact(before), args.Edits)
	if err != nil {
		return guard.Action{}, err
	}
	action := w.change("Edit", t, before, edited(before, edits))
	action.View.Approve = "Save the changes"
	if !slices.ContainsFunc(edits, func(e placed) bool { return !strings.Contains(e.New, e.Old) }) {
		action.Effect = guard.Changes // it only adds
	}
	for _, e := range edits {
		label := fmt.Sprint("Line ", 1+strings.Count(before[:e.at], "\n"))
		action.View.Parts = append(action.View.Parts, guard.Part{ID: e.id, Label: label, Before: e.Old, After: e.New})
	}
	action.Data = struct {
		target
		Edits []edit `json:"edits"`
	}{t, args.Edits}
	action.Run = attempt(func(_ context.Context, approval guard.Approval) (guard.Outcome, error) {
		accepted := slices.DeleteFunc(slices.Clone(edits), func(e placed) bool { return !slices.Contains(approval.Parts, e.id) })
		return w.save(t, edited(before, accepted))
	})
	return action, nil
}

// placeEdits finds only what is also in the text as it is shown, or its errors could spell out a secret.
func placeEdits(text, shown string, edits []edit) (all []placed, err error) {
	if len(edits) == 0 || len(edits) > maxEdits {
		return nil, fmt.Errorf(`argument "edits" holds 1 to %d edits`, maxEdits)
	}
	crlf := strings.Contains(text, "\r\n") && strings.Count(text, "\r\n") == strings.Count(text, "\n")
	toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
	for i, e := range edits {
		if crlf { // the agent read the lines without their CRs
			e.Old, e.New = toCRLF.Replace(e.Old), toCRLF.Replace(e.New)
		}
		at := strings.Index(text, e.Old)
		if at < 0 || !strings.Contains(shown, e.Old) {
			return nil, fmt.Errorf("the old text of edit %d is not in the file: read the file and copy it exactly", i+1)
		}
		if at != strings.LastIndex(text, e.Old) {
			return nil, fmt.Errorf("the old text of edit %d is in the file more than once: add the lines around it", i+1)
		}
		all = append(all, placed{e, strconv.Itoa(i + 1), at})
	}
	slices.SortFunc(all, func(a, b placed) int { return a.at - b.at })
	for i := 1; i < len(all); i++ {
		if previous := all[i-1]; previous.at+len(previous.Old) > all[i].at {
			return nil, fmt.Errorf("edits %s and %s overlap: make them one", previous.id, all[i].id)
		}
	}
	return all, nil
}

func edited(text string, edits []placed) string {
	var result strings.Builder
	from := 0
	for _, e := range edits {
		result.WriteString(text[from:e.at] + e.New)
		from = e.at + len(e.Old)
	}
	return result.String() + text[from:]
}
