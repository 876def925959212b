package steps

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"belay/internal/lazy"
)

// seenTable is a table as a recorded reply showed it.
type seenTable struct {
	columns []string
	rows    []map[string]string
	readBy  *draftStep // nil if it was only in a snapshot
}

// tableIn returns the table that a reply shows, or nil. Of several, it takes the largest, as browser_table does.
func tableIn(call Recorded, s *draftStep) *seenTable {
	if call.Tool != "browser_table" || s == nil {
		return tableInSnapshot(call.Reply)
	}
	table := &seenTable{readBy: s}
	for line := range strings.Lines(call.Reply) {
		if row := map[string]string(nil); strings.HasPrefix(line, "{") && json.Unmarshal([]byte(line), &row) == nil {
			table.rows = append(table.rows, row)
		}
	}
	if len(table.rows) == 0 {
		return nil
	}
	table.columns = slices.Sorted(maps.Keys(table.rows[0]))
	return table
}

// aimAtTable fills in the targets of a browser_table. It needs none for the largest table of its page.
func (s *draftStep) aimAtTable(call Recorded, largest, read *seenTable) {
	args, _ := s.args.(map[string]any)
	if next, given := args["next"]; given && next == nil && call.Next != "" {
		args["next"] = new(argsReader).target(call.Next)
	}
	if args["target"] == nil && largest != nil && len(largest.columns) > 0 && len(largest.rows) > 0 {
		if first := largest.columns[0]; largest.rows[0][first] == read.rows[0][first] {
			delete(args, "target")
		}
	}
}

var outlineLine = lazy.Regexp(`^( *)- ([a-z]+)(?: ("(?:[^"\\]|\\.)*"))?(?: \[[^\]]*\])*(?:: (.*))?`)

func tableInSnapshot(reply string) (largest *seenTable) {
	var grids [][][]string
	rowDepth := -1
	for line := range strings.Lines(reply) {
		match := outlineLine().FindStringSubmatch(strings.TrimSuffix(line, "\n"))
		if match == nil {
			continue
		}
		switch depth, role, last := len(match[1]), match[2], len(grids)-1; {
		case role == "table" || role == "grid":
			grids, rowDepth = append(grids, nil), -1
		case role == "row" && last >= 0:
			grids[last], rowDepth = append(grids[last], nil), depth
		case depth <= rowDepth:
			rowDepth = -1
		case rowDepth >= 0 && depth == rowDepth+2:
			var name string
			_ = json.Unmarshal([]byte(match[3]), &name) // it may have none
			row := &grids[last][len(grids[last])-1]
			*row = append(*row, cmp.Or(name, match[4]))
		}
	}
	for _, grid := range grids {
		if len(grid) > 2 && (largest == nil || len(grid) > len(largest.rows)+1) {
			largest = tableOf(grid)
		}
	}
	return largest
}

// tableOf leaves empty a row whose cells cannot be matched with the heads.
func tableOf(grid [][]string) *seenTable {
	table := &seenTable{columns: slices.DeleteFunc(slices.Clone(grid[0]), func(head string) bool { return head == "" })}
	for _, cells := range grid[1:] {
		row := map[string]string{}
		for i := 0; i < len(cells) && len(cells) == len(grid[0]); i++ {
			row[grid[0][i]] = cells[i]
		}
		table.rows = append(table.rows, row)
	}
	return table
}
