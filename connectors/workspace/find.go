package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"belay/connectors"
	"belay/guard"
)

const (
	rowsAtOnce  = 200
	shownOfLine = 300
	searchTime  = 30 * time.Second
)

// pager keeps one page of the rows that a walk finds.
type pager[T any] struct {
	start, seen int
	rows        []T
}

// add returns fs.SkipAll once it knows that there are more.
func (p *pager[T]) add(row T) error {
	if p.seen++; len(p.rows) == rowsAtOnce {
		return fs.SkipAll
	}
	if p.seen >= p.start {
		p.rows = append(p.rows, row)
	}
	return nil
}

func (p *pager[T]) outcome() (guard.Outcome, error) {
	return connectors.Page(p.rows, p.start, p.seen >= p.start+rowsAtOnce)
}

// namesLike returns a test of a file's name against a pattern, which may be empty.
func namesLike(pattern string) (func(name string) bool, error) {
	pattern = strings.TrimPrefix(cmp.Or(pattern, "*"), "**/")
	if _, err := filepath.Match(pattern, ""); err != nil || strings.Contains(pattern, "/") {
		return nil, errors.New(`argument "name" is a pattern for a file's name without its folder, such as *.csv`)
	}
	return func(name string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	}, nil
}

type listArgs struct {
	Path      string `json:"path,omitempty" jsonschema:"By default the workspace."`
	Recursive bool   `json:"recursive,omitempty"`
	Name      string `json:"name,omitempty" jsonschema:"Only names like this, such as *.pdf."`
	Start     int    `json:"start,omitempty" jsonschema:"The first row, from 1."`
}

type entry struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Size     int64  `json:"size,omitempty"`
	Modified string `json:"modified"`
}

func (w *workspace) listFiles(_ context.Context, args listArgs) (guard.Action, error) {
	wanted, err := namesLike(args.Name)
	if err != nil {
		return guard.Action{}, err
	}
	return w.reading("List", cmp.Or(args.Path, "."), func(ctx context.Context, top place) (guard.Outcome, error) {
		found := pager[entry]{start: max(args.Start, 1)}
		err := top.walk(ctx, func(at place, _ *os.Root, info fs.FileInfo) (err error) {
			if at == top && info.IsDir() {
				return nil
			}
			row := entry{Path: at.name(), Kind: kindOf(info), Modified: info.ModTime().Format(time.RFC3339)}
			if info.Mode().IsRegular() {
				row.Size = info.Size()
			}
			if wanted(info.Name()) {
				err = found.add(row)
			}
			if err == nil && (!args.Recursive || info.Name() == ".git") {
				return fs.SkipDir
			}
			return err
		})
		if err != nil {
			return guard.Outcome{}, err
		}
		return found.outcome()
	})
}

type searchArgs struct {
	Text  string `json:"text" jsonschema:"Letter case makes no difference, unless regex is set."`
	Regex bool   `json:"regex,omitempty" jsonschema:"The text is a regular expression."`
	Path  string `json:"path,omitempty" jsonschema:"A file or folder. By default the workspace."`
	Name  string `json:"name,omitempty" jsonschema:"Only files with names like this, such as *.csv."`
	Start int    `json:"start,omitempty" jsonschema:"The first row, from 1."`
}

type match struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

func (args searchArgs) matcher() (func(line string) bool, error) {
	if !args.Regex { // far quicker than a regular expression that ignores case
		lower := strings.ToLower(args.Text)
		return func(line string) bool { return strings.Contains(strings.ToLower(line), lower) }, nil
	}
	pattern, err := regexp.Compile(args.Text)
	if err != nil {
		return nil, fmt.Errorf(`argument "text": %w`, err)
	}
	return pattern.MatchString, nil
}

func (w *workspace) searchFiles(_ context.Context, args searchArgs) (guard.Action, error) {
	wanted, nameErr := namesLike(args.Name)
	matches, err := args.matcher()
	if err = cmp.Or(nameErr, err); err != nil {
		return guard.Action{}, err
	}
	return w.reading("Search", cmp.Or(args.Path, "."), func(ctx context.Context, top place) (guard.Outcome, error) {
		ctx, cancel := context.WithTimeout(ctx, searchTime)
		defer cancel()
		found := pager[match]{start: max(args.Start, 1)}
		err := top.walk(ctx, func(at place, parent *os.Root, info fs.FileInfo) error {
			if at != top && info.Name() == ".git" {
				return fs.SkipDir
			}
			if !info.Mode().IsRegular() || !wanted(info.Name()) {
				return nil
			}
			return w.searchFile(ctx, at, parent, matches, &found)
		})
		if errors.Is(err, context.DeadlineExceeded) {
			err = fmt.Errorf("the search took over %s: give a narrower path or name", searchTime)
		}
		if err != nil {
			return guard.Outcome{}, err
		}
		return found.outcome()
	})
}

func (w *workspace) searchFile(ctx context.Context, at place, parent *os.Root, matches func(string) bool, found *pager[match]) error {
	file, _, err := openFile(parent, filepath.Base(at.rel))
	if err != nil {
		return ctx.Err()
	}
	defer file.Close()
	lines, isText := linesOf(file)
	for number := 1; isText && lines.Scan() && ctx.Err() == nil; number++ {
		line := connectors.Text(lines.Text())
		if !matches(line) {
			continue
		}
		// A line must match with its secrets masked, or a search could spell one out.
		if line = w.Vault.Redact(line); matches(line) {
			if err := found.add(match{at.name(), number, w.shorten(line, shownOfLine)}); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}
