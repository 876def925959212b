package tools

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"belay/browser/outline"
	"belay/browser/page"
)

const (
	longestSleep = 30 * time.Second
	textWait     = 10 * time.Second
)

type snapshotArgs struct {
	Target, Filename string
	Page             int
	Depth            *float64
	Boxes            bool
}

func snapshot(ctx context.Context, b *page.Browser, args snapshotArgs) (*Step, error) {
	root, err := optional(ctx, b, args.Target)
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		view, err := b.Read(ctx, page.ReadOptions{Root: root, Boxes: args.Boxes})
		if errors.Is(err, page.ErrDialog) {
			return withNotices(ctx, b, ""), nil
		}
		if err != nil {
			return Reply{}, err
		}
		if root == nil && !args.Boxes {
			b.MarkReported(view)
		}
		lines := view.Lines
		if args.Depth != nil {
			lines = slices.DeleteFunc(slices.Clone(lines), func(line outline.Line) bool { return line.Depth >= max(int(*args.Depth), 1) })
		}
		return paged(ctx, b, listing{"browser_snapshot", heading(view), lines, view.Focus}, args.Page, args.Filename)
	}}, err
}

// listing is lines of a page under a heading, as a tool gives them.
type listing struct {
	tool, heading string
	lines         []outline.Line
	focus         outline.Node
}

func paged(ctx context.Context, b *page.Browser, l listing, number int, filename string) (Reply, error) {
	if filename != "" {
		return output(ctx, b, filename, l.heading+write(b, l.lines, l.focus))
	}
	pages := outline.Pages(l.lines, bodyLimit)
	if number = max(number, 1); number > len(pages) {
		return Reply{}, fmt.Errorf("there is no page %d: the last is %d", number, len(pages))
	}
	text := l.heading + write(b, pages[number-1], l.focus)
	switch {
	case number < len(pages):
		text += fmt.Sprintf("Page %d of %d: call %s with page %d for more, or browser_find for one thing.", number, len(pages), l.tool, number+1)
	case number > 1:
		text += fmt.Sprintf("Page %d of %d.", number, len(pages))
	}
	return withNotices(ctx, b, text), nil
}

type findArgs struct {
	Text, Regex, Filename string
	Page                  int
}

func find(_ context.Context, b *page.Browser, args findArgs) (*Step, error) {
	if (strings.TrimSpace(args.Text) == "") == (args.Regex == "") {
		return nil, errors.New("browser_find takes either text or regex")
	}
	match := containing(args.Text)
	if args.Regex != "" {
		pattern, err := compile(args.Regex)
		if err != nil {
			return nil, err
		}
		match = pattern.MatchString
	} else if escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(args.Text); escaped != args.Text {
		plain, inName := match, containing(escaped)
		match = func(text string) bool { return plain(text) || inName(text) }
	}
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		view, err := b.Read(ctx, page.ReadOptions{})
		if err != nil {
			return Reply{}, err
		}
		// The reply does not repeat the text, which would read as a match.
		lines, count := outline.Search(view.Lines, match)
		reply, err := paged(ctx, b, listing{"browser_find", fmt.Sprintf("Matching lines: %d\n", count), lines, 0}, args.Page, args.Filename)
		reply.Value = map[string]any{"matches": count}
		return reply, err
	}}, nil
}

// containing matches text whatever its case, in text whose white space is collapsed.
func containing(wanted string) func(string) bool {
	wanted = strings.ToLower(strings.Join(strings.Fields(wanted), " "))
	return func(text string) bool { return strings.Contains(strings.ToLower(text), wanted) }
}

// compile reads a pattern, bare or between slashes with JavaScript's flags.
func compile(source string) (*regexp.Regexp, error) {
	if end := strings.LastIndex(source, "/"); strings.HasPrefix(source, "/") && end > 0 && strings.Trim(source[end+1:], "gimsuy") == "" {
		flags := strings.NewReplacer("g", "", "u", "", "y", "").Replace(source[end+1:])
		source = "(?" + flags + ":" + source[1:end] + ")"
	}
	pattern, err := regexp.Compile(source)
	if err != nil {
		return nil, fmt.Errorf("%w. Look-arounds and back references are not supported", err)
	}
	return pattern, nil
}

type waitArgs struct {
	Text, TextGone string
	Time           *float64
}

func waitFor(_ context.Context, b *page.Browser, args waitArgs) (*Step, error) {
	if args.Time == nil && args.Text == "" && args.TextGone == "" {
		return nil, errors.New("browser_wait_for needs text, textGone or time")
	}
	return &Step{Do: func(ctx context.Context) error {
		if args.Time != nil {
			select {
			case <-time.After(time.Duration(min(*args.Time, longestSleep.Seconds()) * float64(time.Second))):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if err := waitForText(ctx, b, args.TextGone, false); err != nil {
			return err
		}
		return waitForText(ctx, b, args.Text, true)
	}, Reply: func(ctx context.Context) (Reply, error) { return report(ctx, b, "The wait is over.\n") }}, nil
}

func waitForText(ctx context.Context, b *page.Browser, text string, present bool) error {
	if text == "" {
		return nil
	}
	limit := min(textWait, b.Options().HangLimit/2)
	what := "was still there after"
	if present {
		what = "did not appear within"
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the text %s %v. Call browser_snapshot to see the page, or wait again", what, limit))
	defer cancel()
	return b.WaitForText(ctx, containing(text), present)
}
