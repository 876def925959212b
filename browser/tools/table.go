package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay/browser/page"
)

type tableArgs struct {
	Target, Next, Filename string
	Pages                  int
}

func table(ctx context.Context, b *page.Browser, args tableArgs) (*Step, error) {
	if args.Next != "" {
		return pagedTable(ctx, b, args)
	}
	scope, err := optional(ctx, b, args.Target)
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		read, err := readTable(ctx, b, scope)
		if err != nil {
			return Reply{}, err
		}
		return tableReply(ctx, b, read, args.Filename, "", read.missing())
	}}, err
}

// tableRead is a table with its columns and rows as decoded JSON would hold them.
type tableRead struct {
	*page.Table
	heads         int
	columns, rows []any
}

func readTable(ctx context.Context, b *page.Browser, scope *page.Element) (tableRead, error) {
	grid, err := b.Table(ctx, scope)
	if err != nil {
		return tableRead{}, err
	}
	heads := slices.IndexFunc(grid.Rows, func(row page.Row) bool { return !row.Head })
	if heads < 0 {
		heads = len(grid.Rows)
	}
	columns := columnsOf(grid.Rows, heads)
	return tableRead{grid, heads, columns, rowsOf(grid.Rows[heads:], columns)}, nil
}

// missing says what is known not to have been read, or is empty.
func (t tableRead) missing() string {
	switch total := t.TotalRows - t.heads; {
	case t.Loading:
		return "the page is still loading, so rows may be missing. Wait with browser_wait_for, and read it again"
	case len(t.rows) < total:
		return fmt.Sprintf("the table says that it has %d rows, and only %d could be read. If it has pages, pass next", total, len(t.rows))
	case t.HasGaps:
		return "the table draws its rows as it scrolls, and some were not drawn in time. Narrow it with a filter, or export it"
	case len(t.columns) < t.TotalColumns && len(t.rows) > 0:
		return fmt.Sprintf("the table says that it has %d columns, and only %d could be read", t.TotalColumns, len(t.columns))
	}
	return ""
}

// tableReply puts what is missing first, where no limit on a reply's length cuts it off.
func tableReply(ctx context.Context, b *page.Browser, t tableRead, filename, remark, missing string) (Reply, error) {
	value := map[string]any{"columns": t.columns, "rows": t.rows}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if filename != "" {
		encoder.SetIndent("", " ")
		_ = encoder.Encode(value) // only strings
	} else {
		fmt.Fprintf(&text, "Rows: %d\n", len(t.rows))
		for _, row := range t.rows {
			_ = encoder.Encode(row)
		}
	}
	reply, err := output(ctx, b, filename, text.String())
	if remark != "" {
		reply.Text = strings.TrimSpace(remark) + "\n" + reply.Text
	}
	if missing != "" {
		reply.Text = "This is not the whole table: " + missing + ".\n" + reply.Text
	}
	reply.Value, reply.BrokenPage = value, missing
	return reply, err
}

// columnsOf names each column after the heads above it, and each differently.
func columnsOf(grid []page.Row, heads int) []any {
	width := 0
	for _, row := range grid {
		width = max(width, len(row.Cells))
	}
	columns := make([]any, width)
	taken := map[string]bool{}
	for x := range columns {
		var parts []string
		for _, row := range grid[:heads] {
			if x < len(row.Cells) && row.Cells[x].Text != "" {
				parts = append(parts, row.Cells[x].Text)
			}
		}
		base := cmp.Or(strings.Join(slices.Compact(parts), " "), fmt.Sprintf("column %d", x+1))
		name := base
		for n := 2; taken[name] || taken[name+" link"]; n++ {
			name = fmt.Sprintf("%s %d", base, n)
		}
		columns[x], taken[name], taken[name+" link"] = name, true, true
	}
	return columns
}

func rowsOf(grid []page.Row, columns []any) []any {
	rows := []any{}
	for _, row := range grid {
		if len(row.Cells) == 0 || row.Head {
			continue
		}
		cells := map[string]any{}
		for x, column := range columns {
			name := fmt.Sprint(column)
			if cells[name] = ""; x < len(row.Cells) {
				if cells[name] = row.Cells[x].Text; row.Cells[x].Link != "" {
					cells[name+" link"] = row.Cells[x].Link
				}
			}
		}
		rows = append(rows, cells)
	}
	return rows
}
