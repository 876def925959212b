package page

import (
	"context"
	"fmt"
	"time"
)

// windowedGridWait bounds the reading of a grid that draws only the rows in view.
const windowedGridWait = 40 * time.Second

// Row is one row of a table, with a cell for each place that a spanning cell fills.
type Row struct {
	Head  bool
	Cells []Cell
}

// Cell is the text of one place in a table, and where its first link leads.
type Cell struct{ Text, Link string }

// Table is what could be read of a table or grid.
type Table struct {
	Rows []Row
	// TotalRows, which counts heads too, and TotalColumns are what the grid says that it has, if above zero.
	TotalRows, TotalColumns int
	HasGaps                 bool // it did not draw all of the rows that it was scrolled to
	Loading                 bool // the page is still at work on it
}

// isEmpty reports whether the table has no text below its heads but for one message, such as "Loading…".
func (t *Table) isEmpty() bool {
	texts := map[string]bool{"": true}
	for _, row := range t.Rows {
		for _, cell := range row.Cells {
			if !row.Head {
				texts[cell.Text] = true
			}
		}
	}
	return len(texts) <= 2
}

// Table reads the table at, in or around an element, or the largest in the main frame if e is nil.
// A patient browser waits for one that is still loading.
func (b *Browser) Table(ctx context.Context, e *Element) (*Table, error) {
	if e == nil {
		e = &Element{b: b, name: "The page"}
	}
	var table *Table
	for signsEnd := time.Now().Add(longestPoll); ; {
		err := e.retry(ctx, func() (err error) {
			table, err = e.readTable(ctx)
			return err
		})
		if err != nil {
			return nil, err
		}
		if !table.Loading || !b.Options().Patient || !b.Loading() && time.Now().After(signsEnd) { // a spinner may turn for good
			break
		}
		if b.AwaitChange(ctx); ctx.Err() != nil {
			return nil, fmt.Errorf("the table was still loading: %w", context.Cause(ctx))
		}
		b.Settle(ctx)
	}
	redact := b.Options().Redact
	masker := splitSecretMasker{redact: redact}
	defer masker.end()
	for _, row := range table.Rows {
		for i, cell := range row.Cells {
			row.Cells[i] = Cell{redact(cell.Text), redact(cell.Link)}
			masker.add(&row.Cells[i].Text, "")
		}
	}
	return table, nil
}

func (e *Element) readTable(ctx context.Context) (*Table, error) {
	b := e.b
	if err := e.findAgain(ctx); err != nil {
		return nil, err
	}
	var reply struct {
		Table
		Busy, PageBusy, Windowed bool
	}
	if err := b.run(ctx, e.doc, &reply, "table", e.node); err != nil {
		return nil, err
	}
	if reply.Windowed {
		more := true
		for deadline := time.Now().Add(b.Options().limit(windowedGridWait)); more && time.Now().Before(deadline); {
			b.Settle(ctx) // it may fetch each window's rows
			if err := b.run(ctx, e.doc, &more, "nextWindow"); err != nil {
				return nil, err
			}
		}
		if err := b.run(ctx, e.doc, &reply, "endGrid"); err != nil {
			return nil, err
		}
		reply.HasGaps = reply.HasGaps || more
	}
	reply.Loading = reply.Busy || reply.isEmpty() && (reply.PageBusy || b.Loading()) || b.Loading() && !b.Options().Patient
	return &reply.Table, nil
}

// findAgain follows a selector, or the whole page, to what has taken its place while the page loaded.
func (e *Element) findAgain(ctx context.Context) error {
	if e.selector != nil {
		return e.search(ctx, *e.selector)
	}
	if e.node != "" {
		return nil
	}
	t, err := e.b.tab()
	if err == nil {
		e.doc, err = e.b.document(ctx, t.main)
	}
	return err
}
