package steps

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// longestRound is the most steps that a loop made from a run has.
const longestRound = 40

// withLoops replaces steps that were repeated for several of a table's rows by a loop.
func withLoops(steps []*draftStep) (list []*draftStep) {
	for tables := 0; len(steps) > 0; {
		var best *repetition
		for length := 1; length <= min(longestRound, (len(steps)+1)/2) && steps[0].table != nil; length++ {
			if found := repetitionAt(steps, length); found != nil && (best == nil || found.taken > best.taken) {
				best = found
			}
		}
		if best == nil {
			list, steps = append(list, steps[0]), steps[1:]
			continue
		}
		read := best.table.readBy
		body := startingOnTheTable(best.body, list)
		if read == nil || !slices.Contains(list, read) {
			read = &draftStep{tool: "browser_table", args: map[string]any{}}
			list = append(list, read)
		}
		if read.as == "" {
			tables++
			read.as = strings.TrimSuffix(fmt.Sprint("table", tables), "1")
		}
		list, steps = append(list, best.loop(read.as, body)), steps[best.taken:]
	}
	return list
}

// repetition is rounds of the same steps, each with the values of one row.
type repetition struct {
	table *seenTable
	body  []*draftStep
	rows  []int
	used  []string // the columns that the body takes values from
	taken int      // steps
}

func repetitionAt(steps []*draftStep, length int) *repetition {
	r := &repetition{table: steps[0].table}
	var rounds [][]*draftStep
	for round := range slices.Chunk(steps, length) {
		if rest := steps[r.taken+min(len(round), length-1):]; length > 1 && isReturn(steps[length-1]) && (len(rest) == 0 || rest[0].tool != steps[length-1].tool) {
			if len(rest) > 0 && rest[0].tool != navigate && strings.HasPrefix(rest[0].tool, "browser_") {
				break // the steps after it go on in its page
			}
			round = round[:min(len(round), length-1)] // after the last row, nobody goes back
		}
		if len(round) < length-1 || len(round) < length && !isReturn(steps[length-1]) ||
			!slices.EqualFunc(round, steps[:len(round)], func(a, b *draftStep) bool { return a.tool == b.tool }) || !r.explains(append(rounds, round)) {
			break
		}
		if rounds, r.taken = append(rounds, round), r.taken+len(round); len(round) < length {
			break
		}
	}
	if len(rounds) < 2 || !r.explains(rounds) || len(r.used) == 0 || r.keyColumn() == "" || usesFileOf(steps[r.taken:], steps[:r.taken]) {
		return nil
	}
	return r
}

func isReturn(s *draftStep) bool { return s.tool == navigate || s.tool == "browser_navigate_back" }

func usesFileOf(later, earlier []*draftStep) (uses bool) {
	for _, s := range later {
		mapLeaves(s.args, func(leaf any) any {
			made, isFile := leaf.(madeBy)
			uses = uses || isFile && slices.Contains(earlier, made.step)
			return leaf
		})
	}
	return uses
}

// mapLeaves copies JSON data with each single value replaced, in a fixed order.
func mapLeaves(data any, replace func(any) any) any {
	switch data := data.(type) {
	case map[string]any:
		copied := map[string]any{}
		for _, key := range inWrittenOrder(data) {
			copied[key] = mapLeaves(data[key], replace)
		}
		return copied
	case []any:
		copied := make([]any, len(data))
		for i, item := range data {
			copied[i] = mapLeaves(item, replace)
		}
		return copied
	}
	return replace(data)
}

// leavesOf returns a round's single values, and its arguments without them. A file is known by the place of its step.
func leavesOf(round []*draftStep) (leaves, shapes []any) {
	for _, s := range round {
		shapes = append(shapes, mapLeaves(s.args, func(leaf any) any {
			if made, isFile := leaf.(madeBy); isFile && slices.Contains(round, made.step) {
				leaf = placeInRound(slices.Index(round, made.step))
			}
			leaves = append(leaves, leaf)
			return nil
		}))
	}
	return leaves, shapes
}

type placeInRound int

// explains reports whether the rounds differ only in the values of one row each, and then sets the body and the rows.
func (r *repetition) explains(rounds [][]*draftStep) bool {
	first, shape := leavesOf(rounds[0])
	all, varying := [][]any{first}, map[int]bool{}
	for _, round := range rounds[1:] {
		leaves, own := leavesOf(round)
		if !reflect.DeepEqual(own, shape[:len(own)]) {
			return false
		}
		for i, leaf := range leaves {
			if leaf != first[i] {
				varying[i] = true
			}
		}
		all = append(all, leaves)
	}
	if len(rounds) == 1 {
		return true
	}
	for row := range r.table.rows {
		if templates, used := templatesOf(first, varying, r.table, row); templates != nil && r.fits(all, varying, templates) {
			r.used, r.body = used, bodyOf(rounds[0], templates)
			return true
		}
	}
	return false
}

// fits finds for each round a row of its own that gives the same templates.
func (r *repetition) fits(rounds [][]any, varying map[int]bool, templates map[int]expression) bool {
	var rows []int
	for _, leaves := range rounds {
		found := -1
		for row := 0; row < len(r.table.rows) && found < 0; row++ {
			if own, _ := templatesOf(leaves, varying, r.table, row); maps.Equal(own, templates) && !slices.Contains(rows, row) {
				found = row
			}
		}
		if rows = append(rows, found); found < 0 {
			return false
		}
	}
	r.rows = rows
	return true
}

// templatesOf writes each varying value in terms of a row. It gives nil if one has nothing of the row in it.
func templatesOf(leaves []any, varying map[int]bool, table *seenTable, row int) (templates map[int]expression, used []string) {
	templates = map[int]expression{}
	for _, i := range slices.Sorted(maps.Keys(varying)) {
		if i >= len(leaves) {
			return nil, nil
		}
		text, _ := leaves[i].(string)
		template, columns := inTermsOf(text, table.columns, table.rows[row])
		if len(columns) == 0 {
			return nil, nil
		}
		templates[i], used = template, append(used, columns...)
	}
	return templates, used
}

// inTermsOf replaces the row's values in a text, the longest first, where they are not part of a longer word.
func inTermsOf(text string, columns []string, row map[string]string) (_ expression, used []string) {
	var longest, code, column string
	at := -1
	for _, name := range columns {
		cell := cellOf("row", name)
		sum, _ := amount(row[name], "")
		for _, form := range [][2]string{{row[name], cell}, {addressPart(row[name]), cell}, {sum, "amount(" + cell + ")"}} {
			if i := wordIndex(text, form[0]); i >= 0 && row[name] != "" && len(form[0]) > len(longest) && form[0] != "0.00" {
				longest, code, column, at = form[0], form[1], name, i
			}
		}
	}
	if at < 0 {
		return expression(literally(text)), nil
	}
	before, usedBefore := inTermsOf(text[:at], columns, row)
	after, usedAfter := inTermsOf(text[at+len(longest):], columns, row)
	return before + expression(opening+" "+code+" "+closing) + after, slices.Concat([]string{column}, usedBefore, usedAfter)
}

func wordIndex(text, word string) int {
	inWord := func(r rune, _ int) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	for from := 0; word != "" && from < len(text); from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			break
		}
		from += i
		before, _ := utf8.DecodeLastRuneInString(text[:from])
		// A dot before or after digits is part of an address or a sum.
		rest := strings.TrimPrefix(text[from+len(word):], ".")
		next, _ := utf8.DecodeRuneInString(rest)
		if !inWord(before, 0) && before != '.' && !inWord(utf8.DecodeRuneInString(text[from+len(word):])) && !unicode.IsDigit(next) {
			return from
		}
	}
	return -1
}

func cellOf(row, column string) string {
	if IsIdentifier(column) && !slices.Contains([]string{"in", "true", "false", "null"}, column) {
		return row + "." + column
	}
	return row + "[" + quoted(column) + "]"
}

func bodyOf(round []*draftStep, templates map[int]expression) (body []*draftStep) {
	leaf := -1
	for _, s := range round {
		copied := *s
		copied.args = mapLeaves(s.args, func(value any) any {
			leaf++
			if made, isFile := value.(madeBy); isFile && slices.Contains(round, made.step) {
				return madeBy{body[slices.Index(round, made.step)]}
			} else if template, varies := templates[leaf]; varies {
				return template
			}
			return value
		})
		body = append(body, &copied)
	}
	return body
}

// startingOnTheTable makes each row open the table's page first, where the run went back to it last.
// A row that is left for the morning then does not hold up the next one.
func startingOnTheTable(body, before []*draftStep) []*draftStep {
	last, rest := body[len(body)-1], body[:len(body)-1]
	before = slices.DeleteFunc(slices.Clone(before), func(s *draftStep) bool { return s.tool == "browser_table" })
	switch {
	case len(rest) == 0 || !isReturn(last) || rest[0].tool == navigate:
	case last.tool == navigate && !strings.Contains(fmt.Sprint(last.args), opening):
		return append([]*draftStep{last}, rest...)
	case last.tool != navigate && len(before) > 0 && before[len(before)-1].tool == navigate:
		return append([]*draftStep{{tool: navigate, args: before[len(before)-1].args}}, rest...)
	}
	return body
}

// keyColumn is one whose values are all different: of those that the steps use, or else the first.
func (r *repetition) keyColumn() string {
	used := slices.DeleteFunc(slices.Clone(r.table.columns), func(column string) bool { return !slices.Contains(r.used, column) })
	candidates := slices.DeleteFunc(slices.Concat(r.used[:1], used, r.table.columns), func(column string) bool {
		seen := map[string]bool{}
		for _, row := range r.table.rows {
			if value, known := row[column]; known && (value == "" || seen[value]) || strings.ContainsAny(value, "$€£¥") {
				return true
			}
			seen[row[column]] = true
		}
		return false
	})
	if len(candidates) == 0 {
		return ""
	}
	return candidates[0]
}

// loop goes over the rows that are like those of the run, and over no others.
func (r *repetition) loop(table string, body []*draftStep) *draftStep {
	key := r.keyColumn()
	loop := &draftStep{rows: table + ".rows", key: cellOf("row", key), inner: body}
	if len(r.rows) == len(r.table.rows) {
		return loop
	}
	for _, column := range r.table.columns {
		value, tells := r.table.rows[r.rows[0]][column], true
		for i, row := range r.table.rows {
			tells = tells && len(row) > 0 && value != "" && (row[column] == value) == slices.Contains(r.rows, i)
		}
		if tells {
			loop.rows += fmt.Sprintf(".filter(r, %s == %s)", cellOf("r", column), quoted(value))
			return loop
		}
	}
	var keys []string
	for _, row := range r.rows {
		keys = append(keys, quoted(r.table.rows[row][key]))
	}
	loop.rows += fmt.Sprintf(".filter(r, %s in [%s])", cellOf("r", key), strings.Join(keys, ", "))
	loop.remark = "No column tells these rows from the others. Replace the list with your own condition."
	return loop
}
