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
