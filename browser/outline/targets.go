package outline

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"unicode"
)

var (
	controlRoles = strings.Fields("button link checkbox radio switch tab option menuitem treeitem textbox searchbox combobox listbox slider spinbutton")
	// selectorWords are those of a selector that say nothing of the control that it means.
	selectorWords = strings.Fields("role name text has is nth page locator getbyrole getbytext getbylabel exact true css xpath id")
)

// roleAndName reads a line's head. The name keeps its quotes, and is empty if there is none.
func (l Line) roleAndName() (role, name string) {
	role, rest, _ := strings.Cut(l.Head, " ")
	if !strings.HasPrefix(rest, `"`) {
		return role, ""
	}
	for i := 1; i < len(rest); i++ {
		switch rest[i] {
		case '\\':
			i++
		case '"':
			return role, rest[:i+1]
		}
	}
	return role, ""
}

// text gives what a cell's line says, as a quoted string.
func (l Line) text() string {
	if _, name := l.roleAndName(); name != "" {
		return name
	}
	_, text, _ := strings.Cut(l.Tail, ": ")
	if text == "" {
		return ""
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always can be
	return strings.TrimSpace(quoted.String())
}

func isWhole(text string) bool {
	return !strings.Contains(text, "[redacted]") && !strings.Contains(text, "…")
}

// Selector returns a selector that matches an element and no other of the lines: by its role and name, or else by
// those within its row. It returns "" if neither is unique.
func Selector(lines []Line, node Node) string {
	at := slices.IndexFunc(lines, func(line Line) bool { return line.Node == node })
	if at < 0 || node == 0 {
		return ""
	}
	role, name := lines[at].roleAndName()
	if role == "generic" || !isWhole(name) {
		return ""
	}
	own := "role=" + role
	if name != "" {
		own += "[name=" + name + "]"
	}
	isAlone := func(among []Line) bool {
		return !slices.ContainsFunc(among, func(line Line) bool {
			if line.Node == node || !strings.HasPrefix(line.Head, role) {
				return false
			}
			otherRole, otherName := line.roleAndName()
			return otherRole == role && (name == "" || otherName == name)
		})
	}
	if isAlone(lines) {
		return own
	}
	row, end := rowAround(lines, at)
	if row < 0 || row != at && !isAlone(lines[row:end]) {
		return ""
	}
	cell := uniqueCell(lines, row, end)
	switch {
	case cell == "":
		return ""
	case row == at:
		return "role=row[text=" + cell + "]"
	}
	return "role=row[text=" + cell + "] >> " + own
}

// rowAround gives the range of the row that a line is or is in, or -1.
func rowAround(lines []Line, at int) (row, end int) {
	depth := lines[at].Depth + 1
	for row = at; row >= 0; row-- {
		if lines[row].Depth >= depth {
			continue
		}
		if role, _ := lines[row].roleAndName(); role == "row" {
			break
		}
		depth = lines[row].Depth
	}
	for end = at + 1; row >= 0 && end < len(lines) && lines[end].Depth > lines[row].Depth; {
		end++
	}
	return row, end
}

// uniqueCell gives the quoted text of a row's first cell that no line outside the row has.
func uniqueCell(lines []Line, row, end int) string {
	for _, cell := range lines[row+1 : end] {
		role, _ := cell.roleAndName()
		text := cell.text()
		if cell.Depth != lines[row].Depth+1 || !slices.Contains([]string{"cell", "gridcell", "rowheader", "link"}, role) || text == "" || !isWhole(text) {
			continue
		}
		bare := strings.Trim(text, `"`)
		same := func(line Line) bool {
			return (strings.Contains(line.Head, bare) || strings.HasSuffix(line.Tail, bare)) && line.text() == text
		}
		if !strings.Contains(bare, `\`) && !slices.ContainsFunc(lines[:row], same) && !slices.ContainsFunc(lines[end:], same) {
			return text
		}
	}
	return ""
}

// Nearest returns the controls whose role and name are most like the words of a target, best first and no two alike.
func Nearest(lines []Line, target string, count int) []Line {
	wanted := letterPairs(target)
	type candidate struct {
		Line
		score float64
	}
	var candidates []candidate
	seen := map[string]bool{}
	for _, line := range lines {
		role, name := line.roleAndName()
		if line.Node == 0 || name == "" || !slices.Contains(controlRoles, role) || seen[role+name] {
			continue
		}
		seen[role+name] = true
		c, pairs := candidate{Line: Line{Node: line.Node, Head: role + " " + name}}, letterPairs(name)
		for pair := range pairs {
			if wanted[pair] {
				c.score += 2 / float64(len(pairs)+len(wanted))
			}
		}
		if strings.Contains(target, role) {
			c.score += 0.25
		} else if role == "button" {
			c.score += 0.05
		}
		candidates = append(candidates, c)
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	var nearest []Line
	for _, c := range candidates[:min(count, len(candidates))] {
		nearest = append(nearest, c.Line)
	}
	return nearest
}

func letterPairs(text string) map[[2]rune]bool {
	pairs := map[[2]rune]bool{}
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		if slices.Contains(selectorWords, word) || slices.Contains(controlRoles, word) {
			continue
		}
		before := ' '
		for _, r := range word {
			pairs[[2]rune{before, r}], before = true, r
		}
	}
	return pairs
}
