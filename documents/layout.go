package documents

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// word is text and its box on a page, where y grows upwards.
type word struct {
	text                     string
	left, right, top, bottom float64
}

func (w word) height() float64 { return w.top - w.bottom }
func (w word) middle() float64 { return (w.top + w.bottom) / 2 }

func (w word) sharesLine(other word) bool {
	return math.Abs(w.middle()-other.middle()) <= min(w.height(), other.height())/2
}

// gap is the space between two boxes, in heights of their text. A space is about a quarter.
func (w word) gap(other word) float64 {
	return max(other.left-w.right, w.left-other.right) / max(w.height(), other.height(), 1)
}

// cellSpace is the least gap between two cells.
const cellSpace = 0.8

// phrase is words that were drawn one after the other, with no more than a space between them.
type phrase struct {
	word
	words  []string
	column int // of running text, counted from 1; 0 if it is in none
}

// layOut puts a page's words in reading order, whatever order they were drawn in. What stands side by
// side, as a table's cells do, shares a line. Columns of running text are read one after the other.
func layOut(words []word) string {
	phrases := phrasesOf(words)
	markColumns(phrases)
	var text []string
	for lines := linesOf(phrases); len(lines) > 0; {
		prose := slices.IndexFunc(lines, func(line []phrase) bool {
			return slices.ContainsFunc(line, func(p phrase) bool { return p.column == 0 })
		})
		if prose == 0 {
			text, lines = append(text, lineText(lines[0])), lines[1:]
			continue
		} else if prose < 0 {
			prose = len(lines)
		}
		columns := slices.Concat(lines[:prose]...)
		slices.SortStableFunc(columns, func(a, b phrase) int { return a.column - b.column })
		for _, p := range columns {
			text = append(text, strings.Join(p.words, " "))
		}
		lines = lines[prose:]
	}
	return strings.Join(text, "\n")
}

func phrasesOf(words []word) (phrases []phrase) {
	for i, w := range words {
		if i == 0 || !w.sharesLine(words[i-1]) || phrases[len(phrases)-1].gap(w) > cellSpace {
			phrases = append(phrases, phrase{word: w})
		}
		p := &phrases[len(phrases)-1]
		p.words, p.left, p.right = append(p.words, w.text), min(p.left, w.left), max(p.right, w.right)
	}
	return phrases
}

// markColumns finds running text: three or more long phrases, each drawn right below the last.
func markColumns(phrases []phrase) {
	for start, column := 0, 1; start < len(phrases); column++ {
		end, words := start+1, len(phrases[start].words)
		for ; end < len(phrases); end++ {
			above, below := phrases[end-1], phrases[end]
			if drop := above.middle() - below.middle(); above.gap(below.word) > 0 || drop <= 0 || drop > 3*above.height() {
				break
			}
			words += len(below.words)
		}
		for i := start; i < end && end-start >= 3 && words >= 4*(end-start); i++ {
			phrases[i].column = column
		}
		start = end
	}
}

func linesOf(phrases []phrase) (lines [][]phrase) {
	slices.SortStableFunc(phrases, func(a, b phrase) int { return cmp.Compare(b.middle(), a.middle()) })
	for _, p := range phrases {
		if len(lines) == 0 || !p.sharesLine(lines[len(lines)-1][0].word) {
			lines = append(lines, nil)
		}
		lines[len(lines)-1] = append(lines[len(lines)-1], p)
	}
	return lines
}

func lineText(line []phrase) string {
	slices.SortStableFunc(line, func(a, b phrase) int { return cmp.Compare(a.left, b.left) })
	var text strings.Builder
	for i, p := range line {
		if i > 0 && p.gap(line[i-1].word) > cellSpace {
			text.WriteString(cellGap)
		} else if i > 0 {
			text.WriteByte(' ')
		}
		text.WriteString(strings.Join(p.words, " "))
	}
	return text.String()
}
