package workspace

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"belay/connectors"
	"belay/guard"
	"belay/internal/workdir"
)

const maxDeleted = 5000

type deleteArgs struct {
	Paths []string `json:"paths"`
}

// doomed is one entry that would be deleted, as it was found.
type doomed struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Size     int64  `json:"size,omitempty"`
	Modified string `json:"modified,omitempty"`

	part string // the path that the agent named
}

func (w *workspace) deleteFiles(ctx context.Context, args deleteArgs) (guard.Action, error) {
	if len(args.Paths) == 0 {
		return guard.Action{}, fmt.Errorf("argument %q is empty", "paths")
	}
	view := guard.View{Approve: "Delete", Irreversible: true}
	var all []doomed
	var named []string // the audit log keeps these
	var diff strings.Builder
	for _, name := range args.Paths {
		found, err := w.survey(ctx, name, maxDeleted-len(all), &diff)
		if err != nil {
			return guard.Action{}, err
		}
		top := found[0].Path
		for _, other := range view.Parts {
			if strings.HasPrefix(top+"/", other.ID+"/") || strings.HasPrefix(other.ID, top+"/") {
				return guard.Action{}, fmt.Errorf("%s and %s overlap: name only the outer one", other.ID, top)
			}
		}
		all, named = append(all, found...), append(named, top)
		view.Parts = append(view.Parts, guard.Part{ID: top, Label: top, Before: summary(found), After: "deleted"})
	}
	if view.Title = "Delete " + all[0].Path; len(view.Parts) > 1 {
		view.Title += " and " + count(len(view.Parts)-1, "other")
	}
	view.Fields = []guard.Field{{Label: "In all", Value: summary(all)}}
	w.showDiff(&view, diff.String())
	return guard.Action{View: view, Data: map[string]any{"paths": named, "delete": all}, Run: attempt(func(_ context.Context, a guard.Approval) (guard.Outcome, error) {
		return w.remove(slices.DeleteFunc(slices.Clone(all), func(d doomed) bool { return !slices.Contains(a.Parts, d.part) }))
	})}, nil
}

// survey lists a name and all below it. A link stands for itself, not for what it leads to.
func (w *workspace) survey(ctx context.Context, name string, room int, diff *strings.Builder) (found []doomed, err error) {
	name = filepath.Clean(name)
	parent, err := w.locate(filepath.Dir(name))
	if err != nil {
		return nil, err
	}
	defer parent.close()
	top := parent.child(filepath.Base(name))
	home, _ := filepath.EvalSymlinks(string(w.Home))
	if top.rel == "." || !filepath.IsLocal(top.rel) || strings.HasPrefix(home+"/", top.path()+"/") {
		return nil, fmt.Errorf("deleting %q would reach %w", name, workdir.ErrOutside)
	}
	err = top.walk(ctx, func(at place, parent *os.Root, info fs.FileInfo) error {
		d := doomed{Path: at.rel, Kind: kindOf(info), part: top.rel}
		if !info.IsDir() {
			d.Size, d.Modified = info.Size(), info.ModTime().UTC().Format(time.RFC3339Nano)
		}
		if found = append(found, d); len(found) > room {
			return fmt.Errorf("that is over %d files and folders: delete them with a command", maxDeleted)
		}
		if info.Mode().IsRegular() && d.Size <= maxDiff && diff.Len() <= maxDiff {
			if _, text, isText, err := look(parent, info.Name()); isText && err == nil {
				diff.WriteString(udiff.Unified(at.rel, "(deleted)", text, ""))
			}
		}
		return nil
	})
	if err == nil && len(found) == 0 {
		err = fmt.Errorf("%q is %w", name, workdir.ErrOutside)
	}
	return found, err
}

func summary(entries []doomed) string {
	files, size := 0, int64(0)
	for _, d := range entries {
		if d.Kind != "folder" {
			files, size = files+1, size+d.Size
		}
	}
	return count(files, "file") + ", " + connectors.Size(size)
}

// remove deletes only what was listed, the innermost first: a folder that has gained a file stays.
func (w *workspace) remove(entries []doomed) (guard.Outcome, error) {
	dir, err := w.Workspace()
	if err != nil {
		return guard.Outcome{}, err
	}
	defer dir.Close()
	for i, d := range slices.Backward(entries) {
		if err := (place{dir, d.Path}).inParent(false, (*os.Root).Remove); err != nil {
			return guard.Outcome{}, fmt.Errorf("stopped after deleting %s: %w", summary(entries[i+1:]), err)
		}
	}
	return guard.Success("Deleted " + summary(entries) + "."), nil
}
