package outline

import (
	"slices"
	"strings"

	"belay/internal/plain"
)

const (
	shortestFold = 3    // lines
	foldedText   = 60   // characters are kept of a text that repeats
	mostShown    = 3000 // lines are remembered, which is about twenty pages
)

var (
	// neverFolded are the roles that say where the agent is, or what has just happened.
	neverFolded = []string{"heading", "alert", "alertdialog", "dialog", "status"}
	// roleless are the roles that a fold leaves out. Such an element has its reference there only if it can be clicked.
	roleless = []string{
		"link", "generic", "text", "cell", "gridcell", "columnheader", "rowheader", "row", "rowgroup", "table", "caption", "list", "listitem",
		"paragraph", "form", "group", "navigation", "banner", "contentinfo", "region", "complementary", "img", "separator", "option",
	}
)

// Shown remembers the lines that an agent has lately been given. Its zero value is ready.
type Shown struct {
	lines map[[2]string]bool
	rows  map[string]bool // by their columns
}

// Add remembers lines.
func (s *Shown) Add(lines []Line) {
	if s.lines == nil || len(s.lines) > mostShown {
		s.lines, s.rows = map[[2]string]bool{}, map[string]bool{}
	}
	for i, line := range lines {
		s.lines[line.gist()] = true
		if columns, _ := columnsOf(lines, i); columns != "" {
			s.rows[columns] = true
		}
	}
}

func (s *Shown) has(line Line) bool { return s.lines[line.gist()] }

// Fold writes each run of lines that have been shown as one line, of their names, values, states and references.
// It leaves out their nesting, the addresses of named links and the end of a long text. A row with the columns of an
// earlier one becomes one line too, with its whole texts. The line of keep stays, and so does all of a first page.
func (s *Shown) Fold(lines []Line, keep Node, refs Refs) []Line {
	if len(s.lines) == 0 {
		return lines
	}
	stays := s.staying(lines, keep)
	var folded []Line
	for start, end := 0, 1; start < len(lines); start, end = end, end+1 {
		for !stays[start] && end < len(lines) && !stays[end] && continues(lines[start], lines[end]) {
			end++
		}
		if end-start < shortestFold {
			folded = append(folded, lines[start:end]...)
			continue
		}
		line, first := Line{Depth: lines[start].Depth, Head: "folded"}, start
		if row := lines[start]; row.role() == "row" {
			line, first = row, start+1
		}
		var parts []string
		for i := first; i < end; i++ {
			isEmptyCell := strings.HasSuffix(lines[i].role(), "cell") && !hasChildren(lines, i)
			if part := lines[i].brief(s.has(lines[i]), refs); part != "" || isEmptyCell {
				parts = append(parts, part)
			}
		}
		if len(parts) > 0 {
			line.Tail += ": " + strings.Join(parts, " | ")
		}
		if len(parts) > 0 || first > start { // containers alone say nothing
			folded = append(folded, line)
		}
	}
	return folded
}

// staying marks the lines that are not folded.
func (s *Shown) staying(lines []Line, keep Node) []bool {
	stays, rowEnd, above := make([]bool, len(lines)), 0, map[string]bool{}
	for i, line := range lines {
		if columns, end := columnsOf(lines, i); s.rows[columns] || above[columns] {
			rowEnd = end
		} else if columns != "" {
			above[columns] = true
		}
		stays[i] = i >= rowEnd && !s.has(line) || line.Node == keep && keep != 0 || slices.Contains(neverFolded, line.role())
	}
	parents := parentsOf(lines)
	for i, parent := range slices.Backward(parents) {
		if stays[i] && parent >= 0 {
			stays[parent] = true
		}
	}
	for i, parent := range parents { // a row that stays keeps its columns
		stays[i] = stays[i] || parent >= 0 && stays[parent] && lines[parent].role() == "row" && !hasChildren(lines, i)
	}
	return stays
}

// columnsOf gives the roles in a row, and the index after it. It gives "" for any other line, and for a row
// that could not be read on one line: each cell must be one part of it.
func columnsOf(lines []Line, row int) (columns string, end int) {
	if lines[row].role() != "row" {
		return "", row
	}
	for end = row + 1; end < len(lines) && lines[end].Depth > lines[row].Depth; end++ {
		if lines[end].Depth > lines[row].Depth+1 && lines[end].Depth <= lines[end-1].Depth || lines[end].role() == "row" {
			return "", row
		}
		columns += lines[end].role() + " "
	}
	return columns, end
}

// continues reports whether a line belongs in the fold that starts with first. Each row has its own.
func continues(first, line Line) bool {
	return line.role() != "row" && (line.Depth > first.Depth || line.Depth == first.Depth && first.role() != "row")
}

func hasChildren(lines []Line, i int) bool {
	return i+1 < len(lines) && lines[i+1].Depth > lines[i].Depth
}

func (l Line) role() string {
	role, _, _ := strings.Cut(l.Head, " ")
	return role
}

func (l Line) isNamed() bool { return strings.Contains(l.Head, `"`) }

// marksAndText divides a line's tail into what is in brackets, such as its address, and its text.
func (l Line) marksAndText() (marks, text string) {
	if text, bare := strings.CutPrefix(l.Tail, ": "); bare {
		return "", text
	}
	if marks, text, found := strings.Cut(l.Tail, "]: "); found {
		return marks + "]", text
	}
	return l.Tail, ""
}

// gist is what two lines share if one repeats the other. A menu's addresses often carry the page that it is on.
func (l Line) gist() [2]string {
	if _, text := l.marksAndText(); l.isNamed() {
		return [2]string{l.Head, text}
	}
	return [2]string{l.Head, l.Tail}
}

// brief is a line as a fold has it. It is empty for a mere container.
func (l Line) brief(repeats bool, refs Refs) string {
	role, name, _ := strings.Cut(l.Head, " ")
	marks, text := l.marksAndText()
	marks, clickable := strings.CutPrefix(marks, " [cursor=pointer]")
	switch {
	case !slices.Contains(roleless, role):
		clickable, name = true, l.Head
	case repeats:
		text = plain.Cut(text, foldedText)
	}
	if (clickable || role == "link") && l.Node != 0 {
		name += " " + refs(l.Node)
	}
	if !l.isNamed() { // only its address or its hint tells it from others
		name += marks
	}
	if name != "" && text != "" {
		name += ": "
	}
	return strings.ReplaceAll(strings.TrimSpace(name+text), "|", `\|`)
}
