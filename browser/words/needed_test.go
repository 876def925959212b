package words_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"belay/browser/classify"
	"belay/browser/corpus"
	"belay/browser/words"
)

// A word that lets a request pass must earn its place. One that makes a request ask need not: the next site may use it.
func TestARowNeedsEveryWordThatFrees(t *testing.T) {
	freeing := []string{"reads", "reads first", "reads second", "reads last", "namespaces", "shown", "kinds of shown", "searches"}
	lists := words.NameWords()
	lines := map[string]string{}
	for row := range corpus.Requests() {
		if row.Verdict == "free" {
			lines[row.Line] = words.Squeeze(row.Line)
		}
	}
	for word, headings := range maps.Clone(lists) {
		for _, heading := range headings {
			needed := !slices.Contains(freeing, heading)
			lists[word] = slices.DeleteFunc(slices.Clone(headings), func(other string) bool { return other == heading })
			for line, text := range lines {
				needed = needed || strings.Contains(text, word) && classify.Request(corpus.Request(line)).Class != classify.Read
			}
			if lists[word] = headings; !needed {
				t.Errorf("no row needs %q under [%s]: add the request that does, or remove it", word, heading)
			}
		}
	}
}
