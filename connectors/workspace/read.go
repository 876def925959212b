package workspace

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/connectors"
	"belay/guard"
)

const (
	maxLine     = 8 << 20
	maxImage    = 5 << 20
	sniffed     = 4096
	rowsAtOnce  = 200
	shownOfLine = 300
	searchTime  = 30 * time.Second
)

// reading is a read of one place, which is resolved now so that a forbidden one is refused, and again when it runs.
func (w *workspace) reading(verb, name string, read func(context.Context, place) (guard.Outcome, error)) (guard.Action, error) {
	p, err := w.locateToRead(name)
	if err != nil {
		return guard.Action{}, err
	}
	defer p.close()
	return connectors.Simple(verb+" "+p.name(), func(ctx context.Context) (guard.Outcome, error) {
		p, err := w.locateToRead(name)
		if err != nil {
			return guard.Outcome{}, err
		}
		defer p.close()
		return read(ctx, p)
	}), nil
}

type readArgs struct {
	Path  string `json:"path"`
	Start int    `json:"start,omitempty" jsonschema:"The first line to read, from 1."`
}

func (w *workspace) readFile(_ context.Context, args readArgs) (guard.Action, error) {
	return w.reading("Read", args.Path, func(ctx context.Context, p place) (outcome guard.Outcome, err error) {
		err = p.inParent(false, func(parent *os.Root, name string) error {
			file, info, err := openFile(parent, name)
			if err != nil {
				return err
			}
			defer file.Close()
			if lines, isText := linesOf(file); isText {
				outcome, err = page(ctx, lines, max(args.Start, 1))
			} else {
				outcome, err = picture(file, info)
			}
			return err
		})
		return outcome, err
	})
}

// linesOf reads text as people save it: with a byte-order mark, in UTF-16, or with CRLF.
func linesOf(file *os.File) (lines *bufio.Scanner, isText bool) {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), sniffed)
	start, _ := text.Peek(sniffed)
	lines = bufio.NewScanner(text)
	lines.Buffer(nil, maxLine)
	return lines, !bytes.Contains(start, []byte{0}) && !bytes.HasPrefix(start, []byte("%PDF-"))
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

// page ends on a line's end, so that no secret is cut in two.
func page(ctx context.Context, lines *bufio.Scanner, start int) (guard.Outcome, error) {
	var text strings.Builder
	number, more := 0, false
	for !more && lines.Scan() && ctx.Err() == nil {
		if more = text.Len() > 0 && text.Len()+len(lines.Bytes()) > connectors.ReplyLimit; !more {
			if number++; number >= start {
				text.WriteString(connectors.Text(lines.Text()) + "\n")
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return guard.Outcome{}, fmt.Errorf("line %d is longer than %s: read it with a command", number+1, connectors.Size(maxLine))
	}
	value, reply := map[string]any{"text": text.String()}, text.String()
	switch {
	case more:
		value["next_start"] = number + 1
		reply += fmt.Sprintf("(Lines %d to %d. For more, call again with start=%d.)", start, number, number+1)
	case reply == "":
		reply = fmt.Sprintf("(The file has %s.)", count(number, "line"))
	}
	return connectors.Result(reply, value), cmp.Or(lines.Err(), ctx.Err())
}

func picture(file *os.File, info fs.FileInfo) (guard.Outcome, error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, maxImage))
	if err != nil {
		return guard.Outcome{}, err
	}
	kind := http.DetectContentType(data)
	about := fmt.Sprintf("%s (%s, %s)", info.Name(), kind, connectors.Size(info.Size()))
	if info.Size() > maxImage || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return guard.Outcome{}, fmt.Errorf("%s is neither text nor an image of up to %s: read it with a command", about, connectors.Size(maxImage))
	}
	return guard.Outcome{Status: guard.Done, Text: about, Images: []guard.Image{{MIME: kind, Data: data}}}, nil
}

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
