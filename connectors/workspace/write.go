package workspace

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"belay/connectors"
	"belay/credentials/redact"
	"belay/guard"
)

const (
	maxEdited = 16 << 20  // a larger file can be replaced, but not edited or compared
	maxDiff   = 200 << 10 // shown on a card
	maxEdits  = 200
)

// version is a file as it was found. Its zero value is a file that is not there.
type version struct {
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"`

	mode fs.FileMode
}

// look returns a file's version, and its content if that is text of a size to edit.
func look(parent *os.Root, name string) (v version, text string, isText bool, err error) {
	file, info, err := openFile(parent, name)
	if err != nil {
		return version{}, "", false, err
	}
	defer file.Close()
	var content strings.Builder
	sum := sha256.New()
	to := io.Writer(sum)
	if info.Size() <= maxEdited {
		to = io.MultiWriter(sum, &content)
	}
	size, err := io.Copy(to, io.LimitReader(file, info.Size()))
	text = content.String()
	isText = info.Size() <= maxEdited && utf8.ValidString(text) && !strings.Contains(text, "\x00")
	return version{size, hex.EncodeToString(sum.Sum(nil)), info.Mode().Perm()}, text, isText, err
}

// target is a file that is about to be written.
type target struct {
	Path     string  `json:"path"`
	Replaces version `json:"replaces,omitzero"`
}

func (w *workspace) target(name string) (t target, text string, isText bool, err error) {
	p, err := w.locate(name)
	if err != nil {
		return target{}, "", false, err
	}
	defer p.close()
	t.Path = p.rel
	err = p.inParent(false, func(parent *os.Root, name string) (err error) {
		t.Replaces, text, isText, err = look(parent, name)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return t, "", true, nil
	}
	return t, text, isText, err
}

func (t target) exists() bool { return t.Replaces != version{} }

// save writes beside the file and then takes its name. So a crash leaves no half of a file, and
// nothing is written through a hard link to a file elsewhere.
func (w *workspace) save(t target, content string) (guard.Outcome, error) {
	dir, err := w.Workspace()
	if err != nil {
		return guard.Outcome{}, err
	}
	p := place{dir, t.Path}
	defer p.close()
	err = p.inParent(true, func(parent *os.Root, name string) error {
		temporary := ".belay-" + rand.Text()
		file, err := parent.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		defer parent.Remove(temporary) //nolint:errcheck // it is gone once it is renamed
		_, err = file.WriteString(content)
		if err := errors.Join(err, file.Chmod(cmp.Or(t.Replaces.mode, 0o600)), file.Sync(), file.Close()); err != nil {
			return err
		}
		w.saving.Lock()
		defer w.saving.Unlock()
		if now, _, _, err := look(parent, name); now != t.Replaces || err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s changed in the meantime, so it was left alone: read it again", t.Path)
		}
		return parent.Rename(temporary, name)
	})
	outcome := connectors.Result(fmt.Sprintf("Wrote %s (%s).", t.Path, sizeOf(content)), map[string]any{"path": t.Path})
	outcome.Files = []string{t.Path}
	return outcome, err
}

func sizeOf(text string) string { return connectors.Size(int64(len(text))) }

// change is the part of an action that writing and editing share.
func (w *workspace) change(verb string, t target, before, after string) guard.Action {
	action := guard.Action{View: guard.View{
		Title: verb + " " + t.Path, Approve: verb + " the file", Fields: []guard.Field{{Label: "File", Value: t.Path}},
	}}
	size := sizeOf(after)
	if t.exists() {
		size += ", from " + connectors.Size(t.Replaces.Size)
	}
	action.View.Fields = append(action.View.Fields, guard.Field{Label: "Size", Value: size})
	w.showDiff(&action.View, udiff.Unified(t.Path, t.Path, before, after))
	if slices.ContainsFunc(strings.Split(t.Path, "/"), func(name string) bool { return strings.EqualFold(name, ".git") }) {
		action.AlwaysAsks = "it changes git's own files"
		action.View.Warnings = append(action.View.Warnings, "Hooks and settings in .git run, outside any sandbox, when you use git there yourself.")
	}
	return action
}

func (w *workspace) showDiff(view *guard.View, diff string) {
	if view.Diff = validText(w.shorten(diff, maxDiff)); len(diff) > maxDiff {
		view.Warnings = append(view.Warnings, fmt.Sprintf("Only the first %s of the differences are shown.", connectors.Size(maxDiff)))
	}
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func (w *workspace) writeFile(_ context.Context, args writeArgs) (guard.Action, error) {
	t, before, isText, err := w.target(args.Path)
	if err != nil {
		return guard.Action{}, err
	}
	if strings.Contains(args.Content, redact.Mask) && w.Vault.Redact(before) != before { // the card's diff would show no change
		return guard.Action{}, fmt.Errorf("%s holds a saved secret, which this would replace with %s: use edit_file for the lines that change", t.Path, redact.Mask)
	}
	verb := "Create"
	if t.exists() {
		verb = "Overwrite"
	}
	if !isText {
		before = "(not text, or too large to compare)\n"
	}
	action := w.change(verb, t, before, args.Content)
	if t.exists() {
		action.Effect, action.View.Irreversible = guard.Overwrites, true
	}
	action.View.Fields[0].Arg = "path"
	if len(args.Content) <= maxDiff {
		action.View.Fields = append(action.View.Fields, guard.Field{Label: "Content", Value: args.Content, Arg: "content"})
	}
	action.Data = struct {
		target
		Content string `json:"content"`
	}{t, args.Content}
	action.Run = attempt(func(context.Context, guard.Approval) (guard.Outcome, error) { return w.save(t, args.Content) })
	return action, nil
}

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
