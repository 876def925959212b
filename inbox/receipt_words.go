package inbox

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"belay/audit/recording"
	"belay/browser"
	"belay/browser/control"
	"belay/guard"
	"belay/internal/plain"
)

// headline says what a call did, in a card's words if it had or could have had a card.
func headline(receipt recording.Receipt) string {
	if receipt.Title != "" {
		return receipt.Title
	}
	trace := guard.ParseTrace(receipt.Actions)
	if len(trace.Actions) == 0 {
		return toolInWords(receipt.Tool)
	}
	return actionInWords(trace.Actions[0])
}

// valuesInBrief is one short line: a card's values, which a person may have edited, or else the call's arguments.
func valuesInBrief(receipt recording.Receipt) string {
	if receipt.Card != "" && receipt.Values != "" {
		return plain.Cut(strings.ReplaceAll(strings.TrimSpace(receipt.Values), "\n", " · "), 110)
	}
	return gist(receipt.Args)
}

func actionInWords(judged guard.Judged) string {
	if title := judged.Facts.Title; title != "" && title != "Use "+judged.Facts.Tool {
		return plain.Cut(title, 120)
	}
	var evidence browser.Evidence
	if json.Unmarshal(judged.Evidence, &evidence) == nil && len(evidence.Gestures) == 1 {
		verb := map[control.Verb]string{control.Click: "Click", control.Type: "Type into", control.Select: "Choose in"}[evidence.Gestures[0].Verb]
		if target := evidence.Gestures[0].Control; verb != "" && target != nil && target.Name != "" {
			return verb + " “" + plain.Cut(target.Name, 80) + "”"
		}
	}
	return toolInWords(judged.Facts.Tool)
}

// toolInWords makes "Take screenshot" of browser_take_screenshot. What is no tool's name stays as it is.
func toolInWords(tool string) string {
	if strings.Contains(tool, " ") {
		return tool
	}
	if reads, ok := map[string]string{"browser_snapshot": "Read the page", "browser_table": "Read a table", "browser_find": "Search the page"}[tool]; ok {
		return reads
	}
	return sentence(strings.ReplaceAll(strings.TrimPrefix(tool, "browser_"), "_", " "))
}

// trouble says why a receipt needs a look, without the advice that the agent was given.
func trouble(receipt recording.Receipt) string {
	if asked, found := guard.ParseTrace(receipt.Actions).Asked(); found && receipt.Status == guard.Skipped.String() {
		return "Nobody was there to ask: " + asked.Verdict.Reason
	}
	first, _, _ := strings.Cut(receipt.Text, "\n")
	return strings.TrimPrefix(first, sentence(receipt.Status)+": ")
}

// gist is a call's arguments on one short line.
func gist(args json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(args, &fields) != nil {
		return ""
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text := string(fields[name])
		_ = json.Unmarshal(fields[name], &text) // anything but a string stays as JSON
		parts = append(parts, name+": "+plain.Cut(text, 70))
	}
	return plain.Cut(strings.Join(parts, " · "), 110)
}
