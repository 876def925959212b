package classify_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/corpus"
	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

func TestPrecisionOnRequests(t *testing.T) {
	count := map[string]int{}
	for row := range corpus.Requests() {
		f := judge(row.Line)
		verdict := corpus.Verdict(f)
		if verdict != row.Verdict || f.Reason == "" || f.Operation == "" || f.Class == classify.Change && f.Summary == "" || (f.Frees == "") != (f.Operations == nil) {
			t.Errorf("%.150s: %s (%s), want %s", row.Line, verdict, f.Reason, row.Verdict)
		}
		count[row.Truth]++
		count[row.Truth+" "+verdict]++
	}
	t.Logf("requests: %d of %d changes ask, %d of them with a mark on offer", count["changes"]-count["changes free"]-count["changes dropped"], count["changes"], count["changes markable"])
	t.Logf("requests: %d of %d reads are free, and %d more after one mark", count["reads free"], count["reads"], count["reads markable"])
}

// everythingOf gives all that belay makes of a request.
func everythingOf(line string) string {
	r, c := corpus.Request(line)
	f := classify.Request(r, c)
	var differs string
	if len(f.Fields) > 0 { // as if a card had shown a form with only its first field
		differs = protocol.Differs(protocol.Approved{Form: &control.Form{Action: r.URL, Method: r.Method, Fields: f.Fields[:1]}}, r)
	}
	return fmt.Sprint(f, protocol.Essence(r), differs)
}

func TestARowNeedsEveryShape(t *testing.T) {
	lines := map[string]string{}
	for row := range corpus.Requests() {
		lines[row.Line] = words.Squeeze(row.Line)
	}
	for heading, set := range shapes.Lists {
		for _, entry := range slices.Collect(maps.Keys(set)) {
			needed, squeezed := false, words.Squeeze(entry)
			for line, text := range lines {
				if needed || !strings.Contains(text, squeezed) {
					continue
				}
				with := everythingOf(line)
				delete(set, entry)
				needed = everythingOf(line) != with
				set[entry] = true
			}
			if !needed {
				t.Errorf("no row needs %q under [%s]: add the request that does, or remove it", entry, heading)
			}
		}
	}
}
