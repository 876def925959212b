package outline

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

// parse makes a line of each word: its dots are its depth, and its first letter is its element.
func parse(words string) (lines []Line) {
	for word := range strings.FieldsSeq(words) {
		head := strings.TrimLeft(word, ".")
		lines = append(lines, Line{Depth: len(word) - len(head), Node: Node(head[0]), Head: head})
	}
	return lines
}

func TestDiff(t *testing.T) {
	for _, c := range []struct {
		before, after, added, gone string
		partial                    bool
	}{
		{"a .b .c", "a .b .c", "", "", false},
		{"a .b .c", "a .b2 .c", "b2", "", false},
		{"a .b .c d", "a .c .e ..f d", "e .f", "b", false},
		{"a b c d", "a d b c", "d", "", false},
		{"a b c", "a x b c d e", "x", "", true},
	} {
		got := Diff(parse(c.before), parse(c.after), c.partial)
		if !slices.Equal(got.New, parse(c.added)) || !slices.Equal(got.Gone, parse(c.gone)) {
			t.Errorf("%q to %q gave %+v", c.before, c.after, got)
		}
	}
}

func TestSearchKeepsAncestors(t *testing.T) {
	shown, matches := Search(parse("a .b ..c ..d ..e ..f ..g z"), func(text string) bool { return text == "g" })
	if want := parse("a .b ..d ..e ..f ..g z"); matches != 1 || !slices.Equal(shown, want) {
		t.Errorf("got %d in %+v", matches, shown)
	}
}

func TestPagesFitAndLoseNothing(t *testing.T) {
	const limit = 4000
	rapid.Check(t, func(t *rapid.T) {
		var lines []Line
		want := 0
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 3000), 1, 20).Draw(t, "lengths") {
			text := strings.Repeat(rapid.SampledFrom([]string{"é", "é ", "éab cd"}).Draw(t, "word"), n)
			lines = Append(lines, Line{Depth: n % 50, Node: 1, Head: `link "` + text + `"`, Tail: ": " + text})
			want += 2 * n
		}
		for _, page := range Pages(lines, limit) {
			text := Write(page, func(Node) string { return "e999999" })
			if want -= strings.Count(text, "é"); utf8.RuneCountInString(text) > limit || !utf8.ValidString(text) {
				t.Fatalf("a page has %d characters", utf8.RuneCountInString(text))
			}
		}
		if want != 0 {
			t.Fatalf("%d characters were lost", want)
		}
	})
}
