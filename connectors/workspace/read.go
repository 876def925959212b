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
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"belay/connectors"
	"belay/guard"
)

const (
	maxLine  = 8 << 20
	maxImage = 5 << 20
	sniffed  = 4096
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
