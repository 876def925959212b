package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"belay/browser/page"
)

const (
	mostTablePages = 100
	// turnWait is how long a table may take to show its next page after the click has settled.
	turnWait = 2 * time.Second
)

// Pager carries a table from one of its pages to the next. Only the gate may click, so its owner makes the
// browser_table call again after each click that Next asks for.
type Pager struct {
	args    tableArgs // with selectors that hold on every page
	columns []any
	pages   [][]any
	rows    []any
	missing string
	next    json.RawMessage
}

type pagerKey struct{}

// WithPager returns the context in which to plan each page of one call.
func WithPager(ctx context.Context) (context.Context, *Pager) {
	p := &Pager{}
	return context.WithValue(ctx, pagerKey{}, p), p
}

// Next returns the arguments of the browser_click that leads on from the page just read, or nil if the reply was the whole.
func (p *Pager) Next() json.RawMessage {
	next := p.next
	p.next = nil
	return next
}

// Pages is how many pages have been read.
func (p *Pager) Pages() int { return len(p.pages) }

func pagedTable(ctx context.Context, b *page.Browser, args tableArgs) (*Step, error) {
	p, _ := ctx.Value(pagerKey{}).(*Pager)
	if p == nil {
		return nil, errors.New("next cannot be followed here. Read one page at a time")
	}
	if len(p.pages) == 0 {
		p.args = args
		for _, target := range []*string{&p.args.Target, &p.args.Next} {
			if err := makeLasting(ctx, b, target); err != nil {
				return nil, err
			}
		}
	}
	return &Step{Reply: func(ctx context.Context) (Reply, error) { return p.readPage(ctx, b) }}, nil
}

// makeLasting replaces a reference, which ends with its page, by a selector.
func makeLasting(ctx context.Context, b *page.Browser, target *string) error {
	if !page.IsRef(*target) {
		return nil
	}
	e, err := b.Find(ctx, *target, page.Want{Use: page.ToRead})
	switch {
	case err != nil:
		return err
	case e.Facts.Selector != "":
		*target = e.Facts.Selector
	case e.Facts.Role == "link" || e.Facts.Role == "button": // pagers stand both above and below
		name, _ := json.Marshal(e.Facts.Name)
		*target = fmt.Sprintf("role=%s[name=%s]", e.Facts.Role, name)
	default:
		return fmt.Errorf("%s will be gone on the next page. Give a CSS selector for it, or leave target out for the largest table", *target)
	}
	return nil
}

func (p *Pager) readPage(ctx context.Context, b *page.Browser) (Reply, error) {
	read, isNew, err := p.awaitPage(ctx, b)
	if err != nil {
		return Reply{}, fmt.Errorf("page %d of the table: %w", len(p.pages)+1, err)
	}
	if !isNew {
		return p.finish(ctx, b, read, "Next led to rows that had been read, so it was not followed further.")
	}
	if len(p.pages) > 0 && !slices.Equal(p.columns, read.columns) {
		return Reply{}, fmt.Errorf("page %d of the table has other columns than the first: %v. Check target and next", len(p.pages)+1, read.columns)
	}
	p.add(read)

	next, err := b.NextControl(ctx, p.args.Next)
	switch {
	case errors.Is(err, page.ErrNoTarget) && len(p.pages) == 1:
		return p.finish(ctx, b, read, "Nothing on the page matches next.")
	case errors.Is(err, page.ErrNoTarget), err == nil && next == nil:
		return p.finish(ctx, b, read, "")
	case err != nil:
		return Reply{}, err
	case len(p.pages) == p.args.Pages:
		read.TotalRows = 0
		return p.finish(ctx, b, read, "There are more pages.")
	case len(p.pages) == cmp.Or(p.args.Pages, mostTablePages):
		p.missing = fmt.Sprintf("the table goes on past %d pages. Raise the limit with pages", mostTablePages)
		return p.finish(ctx, b, read, "")
	}
	p.next, _ = json.Marshal(map[string]string{"target": next.Ref(), "element": fmt.Sprintf("the way to page %d of the table", len(p.pages)+1)})
	return Reply{Text: "Only one page of the table was read.", BrokenPage: "only one page of the table was read"}, nil
}

// awaitPage reads the table, and gives it a moment if it still shows the page before.
func (p *Pager) awaitPage(ctx context.Context, b *page.Browser) (read tableRead, isNew bool, err error) {
	for deadline := time.Now().Add(min(turnWait, b.Options().HangLimit/4)); ; b.AwaitChange(ctx) {
		scope, err := optional(ctx, b, p.args.Target)
		if err == nil {
			read, err = readTable(ctx, b, scope)
		}
		if err != nil || len(p.pages) == 0 {
			return read, true, err
		}
		seen := slices.IndexFunc(p.pages, func(rows []any) bool { return reflect.DeepEqual(rows, read.rows) })
		turning := seen == len(p.pages)-1 || len(read.rows) == 0 || read.Loading
		if !turning || time.Now().After(deadline) {
			return read, seen < 0 && len(read.rows) > 0, context.Cause(ctx)
		}
	}
}

func (p *Pager) add(read tableRead) {
	rows := read.rows
	if n := len(p.pages); n > 0 { // "Load more" keeps the earlier rows
		if last := p.pages[n-1]; len(last) < len(rows) && reflect.DeepEqual(last, rows[:len(last)]) {
			rows = rows[len(last):]
		}
	}
	p.columns, p.pages, p.rows = read.columns, append(p.pages, read.rows), append(p.rows, rows...)
	read.TotalRows = 0 // it counts the rows of every page
	p.missing = cmp.Or(p.missing, read.missing())
}

func (p *Pager) finish(ctx context.Context, b *page.Browser, last tableRead, remark string) (Reply, error) {
	last.columns, last.rows = p.columns, append([]any{}, p.rows...)
	reply, err := tableReply(ctx, b, last, p.args.Filename, fmt.Sprintf("Pages: %d. %s", len(p.pages), remark), cmp.Or(p.missing, last.missing()))
	if value, ok := reply.Value.(map[string]any); ok {
		value["pages"] = len(p.pages)
	}
	return reply, err
}
