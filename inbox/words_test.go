package inbox

import (
	"fmt"
	"slices"
	"testing"

	"belay/audit/recording"
	"belay/guard"
)

func TestADiffLosesItsJargonAndNoContent(t *testing.T) {
	for diff, want := range map[string]string{
		"--- a\n+++ a\n@@ -1 +1 @@\n--- x\n+++ y\n@@ -9,2 +10,2 @@\n z\n+@@ w\n\\ No newline at end of file\n": "[{file a} {removed --- x} {added +++ y} {hunk From line 10:} {  z} {added +@@ w} {hunk (no line break at the end)}]",
		"diff --git a b\n--- a\n+++ b\n@@ -0,0 +1 @@\n+x\n":                                                    "[{hunk diff --git a b} {file a → b} {added +x}]",
		"--- a\n+++ (deleted)\n@@ -1,2 +0,0 @@\n-1\n--- 2\n--- b\n+++ (deleted)\n@@ -1 +0,0 @@\n-3\n":          "[{file a → (deleted)} {removed -1} {removed --- 2} {file b → (deleted)} {removed -3}]",
	} {
		if got := fmt.Sprint(diffLines(diff)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAHeadlineIsInWords(t *testing.T) {
	const click = `{"actions": [{"facts": {"tool": "browser_click", "title": "Use browser_click"}, "evidence": {"gestures": [{"verb": "click", "control": {"name": "Next"}}]}}]}`
	for want, receipt := range map[string]recording.Receipt{
		"Click “Next”":         {Tool: "browser_click", Actions: []byte(click)},
		"Take screenshot":      {Tool: "browser_take_screenshot"},
		"The job “a_b” failed": {Tool: "The job “a_b” failed"},
	} {
		if got := headline(receipt); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAWaitingAgentsCardComesBeforeOlderOnesThatCanWait(t *testing.T) {
	open := slices.SortedFunc(slices.Values([]guard.Card{{ID: "1", Background: true}, {ID: "2", Durable: true, Job: "bills"}, {ID: "3", Run: "live"}}), inReadingOrder)
	if got := open[0].ID + open[1].ID + open[2].ID; got != "321" {
		t.Error(got)
	}
}
