package outline

import (
	"slices"

	"belay/internal/plain"
)

const (
	around  = 3   // lines are shown on each side of a match
	glimpse = 200 // characters of each
)

// Search returns the lines that match, with their neighbours and ancestors, and how many matched.
func Search(lines []Line, match func(text string) bool) (shown []Line, matches int) {
	keep, matched := make([]bool, len(lines)), make([]bool, len(lines))
	parents := parentsOf(lines)
	for i, line := range lines {
		if matched[i] = match(line.Head + line.Tail); !matched[i] {
			continue
		}
		matches++
		for near := max(i-around, 0); near <= min(i+around, len(lines)-1); near++ {
			for j := near; j >= 0 && !keep[j]; j = parents[j] {
				keep[j] = true
			}
		}
	}
	for i, line := range lines {
		if !keep[i] {
			continue
		}
		if !matched[i] {
			line.Tail = plain.Cut(line.Tail, glimpse)
		}
		shown = append(shown, line)
	}
	return shown, matches
}

// parentsOf gives the index of each line's parent, or -1.
func parentsOf(lines []Line) []int {
	parents := make([]int, len(lines))
	for i, line := range lines {
		parent := i - 1
		for parent >= 0 && lines[parent].Depth >= line.Depth {
			parent = parents[parent]
		}
		parents[i] = parent
	}
	return parents
}

// Change is the difference between two readings of a page.
type Change struct {
	New  []Line // added, altered or moved; indented only under one another
	Gone []Line // not those whose element, or whose very text, is among New
}

// Diff compares two readings. If before is partial, what lies past its end does not count as new.
func Diff(before, after []Line, partial bool) Change {
	for len(before) > 0 && len(after) > 0 && before[0] == after[0] {
		before, after = before[1:], after[1:]
	}
	for !partial && len(before) > 0 && len(after) > 0 && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	keptBefore, keptAfter := common(before, after)
	if partial {
		end := len(after)
		for end > 0 && !keptAfter[end-1] {
			end--
		}
		after = after[:max(end, min(len(before), len(after)))]
	}

	change := Change{New: without(after, keptAfter)}
	nodes, texts := map[Node]bool{}, map[[2]string]bool{}
	for _, line := range change.New {
		nodes[line.Node], texts[[2]string{line.Head, line.Tail}] = line.Node != 0, true
	}
	for i, line := range before {
		keptBefore[i] = keptBefore[i] || nodes[line.Node] || texts[[2]string{line.Head, line.Tail}]
	}
	change.Gone = without(before, keptBefore)
	return change
}

// common marks a longest run of lines that both sides have in the same order. Nearly every line has its
// own element, so pairing equal lines in turn and keeping the longest rising sequence finds it in n log n.
func common(before, after []Line) (inBefore, inAfter []bool) {
	places := make(map[Line][]int, len(before))
	for i, line := range before {
		line.Depth = 0
		places[line] = append(places[line], i)
	}
	source, previous := make([]int, len(after)), make([]int, len(after))
	var ends []int // ends[n] is the line of after that ends the best sequence of length n+1
	for i, line := range after {
		line.Depth = 0
		queue := places[line]
		if len(queue) == 0 {
			continue
		}
		source[i], places[line] = queue[0], queue[1:]
		n, _ := slices.BinarySearchFunc(ends, source[i], func(end, place int) int { return source[end] - place })
		previous[i] = -1
		if n > 0 {
			previous[i] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, i)
		}
		ends[n] = i
	}
	inBefore, inAfter = make([]bool, len(before)), make([]bool, len(after))
	if len(ends) > 0 {
		for i := ends[len(ends)-1]; i >= 0; i = previous[i] {
			inBefore[source[i]], inAfter[i] = true, true
		}
	}
	return inBefore, inAfter
}

// without drops the marked lines, and indents each of the others by its ancestors that remain.
func without(lines []Line, dropped []bool) []Line {
	var rest []Line
	var open []int // the depths of the remaining ancestors
	for i, line := range lines {
		for len(open) > 0 && open[len(open)-1] >= line.Depth {
			open = open[:len(open)-1]
		}
		if !dropped[i] {
			rest = append(rest, Line{len(open), line.Node, line.Head, line.Tail})
			open = append(open, line.Depth)
		}
	}
	return rest
}
