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

func table(ctx context.Context, b *page.Browser, args struct{ Target, Filename string }) (*Step, error) {
	scope, err := optional(ctx, b, args.Target)
	return &Step{Reply: func(ctx context.Context) (Reply, error) {
		grid, err := b.Table(ctx, scope)
		if err != nil {
			return Reply{}, err
		}
		heads := slices.IndexFunc(grid, func(row page.Row) bool { return !row.Head })
		if heads < 0 {
			heads = len(grid)
		}
		columns := columnsOf(grid, heads)
		rows, text := rowsOf(grid[heads:], columns)
		value := map[string]any{"columns": columns, "rows": rows}
		if args.Filename != "" {
			data, _ := json.MarshalIndent(value, "", " ") // only strings
			text = string(data)
		}
		reply, err := output(ctx, b, args.Filename, text)
		reply.Value = value
		return reply, err
	}}, err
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

// rowsOf gives the rows as decoded JSON would hold them, and as text with a row on each line.
func rowsOf(grid []page.Row, columns []any) ([]any, string) {
	rows := []any{}
	var text strings.Builder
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
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(cells) // only strings
	}
	return rows, fmt.Sprintf("Rows: %d\n%s", len(rows), text.String())
}
