package documents

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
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
	phrases := withWrappedCells(phrasesOf(words))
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
		if i == 0 || !w.sharesLine(words[i-1]) || phrases[len(phrases)-1].gap(w) > widestSpace(words[i-1].text, w.text) {
			phrases = append(phrases, phrase{word: w})
		}
		p := &phrases[len(phrases)-1]
		p.words, p.left, p.right = append(p.words, w.text), min(p.left, w.left), max(p.right, w.right)
	}
	return phrases
}

// widestSpace is wider within a sentence, since justified text stretches its spaces. It never is beside a number.
func widestSpace(before, after string) float64 {
	last, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, ",.;"))
	if first, _ := utf8.DecodeRuneInString(after); unicode.IsLetter(last) && unicode.IsLower(first) {
		return 2 * cellSpace
	}
	return cellSpace
}

// follows reports whether p is the line below another, at most a few of its heights further down.
func (p phrase) follows(above phrase, heights float64) bool {
	drop := above.middle() - p.middle()
	return above.gap(p.word) <= 0 && drop > 0 && drop <= heights*above.height()
}

// cell is phrases that were drawn one right below the other.
type cell []phrase

func (c cell) box() word {
	box := c[0].word
	for _, p := range c[1:] {
		box.left, box.right, box.bottom = min(box.left, p.left), max(box.right, p.right), p.bottom
	}
	return box
}

// withWrappedCells puts on its row's line a cell that has several. A row is cells drawn from left to right, at least half of them with one line.
func withWrappedCells(phrases []phrase) (joined []phrase) {
	var cells []cell
	for i, p := range phrases {
		if i == 0 || !p.follows(phrases[i-1], 1.5) {
			cells = append(cells, nil)
		}
		cells[len(cells)-1] = append(cells[len(cells)-1], p)
	}
	for len(cells) > 0 {
		end := 1
		for ; end < len(cells); end++ {
			if a, b := cells[end-1].box(), cells[end].box(); b.left < a.right || b.top < a.bottom || a.top < b.bottom {
				break
			}
		}
		joined, cells = append(joined, onOneLine(cells[:end])...), cells[end:]
	}
	return joined
}

func onOneLine(row []cell) (phrases []phrase) {
	single := slices.DeleteFunc(slices.Clone(row), func(c cell) bool { return len(c) > 1 })
	for i, c := range row {
		box := c.box()
		// What stands right below a row's last cell may as well be its total.
		if 2*len(single) < len(row) || len(c) == 1 ||
			math.Abs(box.middle()-single[0][0].middle()) > c[0].height()/4 && (i == len(row)-1 || !c[0].sharesLine(single[0][0].word)) {
			phrases = append(phrases, c...)
			continue
		}
		whole := phrase{word: word{left: box.left, right: box.right, top: single[0][0].top, bottom: single[0][0].bottom}}
		for _, p := range c {
			whole.words = append(whole.words, p.words...)
		}
		phrases = append(phrases, whole)
	}
	return phrases
}

// markColumns finds running text: three or more long phrases, each drawn right below the last.
func markColumns(phrases []phrase) {
	for start, column := 0, 1; start < len(phrases); column++ {
		end, words := start+1, len(phrases[start].words)
		for ; end < len(phrases) && phrases[end].follows(phrases[end-1], 3); end++ {
			words += len(phrases[end].words)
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
