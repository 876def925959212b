package intent_test

import (
	"testing"

	"belay/browser/control"
	"belay/browser/corpus"
	"belay/browser/intent"
)

func TestPrecisionOnControls(t *testing.T) {
	count := map[string]int{}
	for row := range corpus.Controls() {
		facts, err := corpus.Control(row.Line)
		if err != nil {
			t.Fatal(err)
		}
		verdict := "free"
		if f := intent.Judge(control.Gesture{Verb: control.Click, Control: facts}, nil); f.Probe || f.Opens != "" {
			verdict = "probed"
		} else if f.Asks {
			verdict = "asks"
		}
		if verdict != row.Verdict {
			t.Errorf("%.150s: %s, want %s", row.Line, verdict, row.Verdict)
		}
		count[row.Truth]++
		count[row.Truth+" "+verdict]++
	}
	t.Logf("controls: of %d that store, %d ask before the click, %d have all their requests held, and %d are left to their requests",
		count["stores"], count["stores asks"], count["stores probed"], count["stores free"])
	t.Logf("controls: of %d that store nothing, %d ask before the click", count["stores nothing"], count["stores nothing asks"])
}

// Each label is on a link or a button with nothing else to go by.
func TestPrecisionOnLabels(t *testing.T) {
	all, stopped := map[bool]float64{}, map[bool]float64{}
	for label := range corpus.Labels() {
		facts := &control.Facts{Page: corpus.Site + "/", Lang: label.Lang, Name: label.Text, Tag: "button", Type: "button", Role: "button"}
		if label.Link {
			facts.Tag, facts.Type, facts.Role, facts.Href = "a", "", "link", corpus.Site+"/r"
		}
		asks := intent.Judge(control.Gesture{Verb: control.Click, Control: facts}, nil).Asks
		if all[label.Final]++; asks {
			stopped[label.Final]++
		}
		if asks != label.Final {
			t.Logf("wrong: %+v", label)
		}
	}
	caught, needless := 100*stopped[true]/all[true], 100*stopped[false]/all[false]
	t.Logf("labels: stopped %.1f%% of %.0f final ones and %.1f%% of %.0f safe ones", caught, all[true], needless, all[false])
	if caught < 95 || needless > 3 {
		t.Error("at least 95% of final labels must be stopped, and at most 3% of safe ones")
	}
}
