package guard

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"belay/internal/plain"
)

// Success is the outcome of an action that ran.
func Success(text string) Outcome { return Outcome{Status: Done, Text: text} }

// Failure is the outcome of an action that could not be carried out.
func Failure(err error) Outcome { return Outcome{Status: Failed, Text: "Error: " + err.Error()} }

// Refusal is the outcome of an action that is never allowed.
func Refusal(format string, args ...any) Outcome {
	return Outcome{Status: Refused, Text: "Refused: " + fmt.Sprintf(format, args...)}
}

// Outdated is the outcome of an approved action that found its details changed, and did nothing.
// If it is Durable, a new card asks again.
func Outdated(why error) Outcome {
	return Outcome{Status: Withdrawn, Text: "Error: " + sentence(why.Error()) + " Nothing was done. Check how things stand before you ask again."}
}

// withdrawal starts like an expiry: to the agent, both mean that the card is gone and nothing ran.
func withdrawal(why string) Outcome {
	return Outcome{Status: Withdrawn, Text: "Expired: the card was withdrawn. " + sentence(why) + " Nothing was done. Check how things stand before you ask again."}
}

func expiry(title string) Outcome {
	return Outcome{Status: Expired, Text: "Expired: nobody answered in time. Not done: " + sentence(title) + " Ask again if it is still wanted."}
}

func rejection(by, title, note string) Outcome {
	text := fmt.Sprintf("Rejected: %s said no. Not done: %s Do not try to do it another way.", by, sentence(title))
	if note != "" {
		text += "\nTheir note: " + note
	}
	return Outcome{Status: Rejected, Text: text}
}

func skip(title, reason string) Outcome {
	return Outcome{Status: Skipped, Text: "Skipped: this needs a person, and the run is unattended. Not done: " +
		sentence(title) + " " + sentence(reason) + " Go on with what does not depend on it, and report that it was left."}
}

func simulation(view View) Outcome {
	lines := []string{"Simulated: nothing was changed. It would have done this: " + sentence(view.Title)}
	for _, field := range view.Fields[:min(len(view.Fields), 20)] {
		lines = append(lines, field.Label+": "+plain.Clip(field.Value, 200))
	}
	return Outcome{Status: Simulated, Text: strings.Join(lines, "\n- ")}
}

func uncertainty(why string) Outcome {
	return asEnded(Outcome{Status: Unknown, Text: why + ", so it may or may not have happened."})
}

// stateAfter gives the state of a card whose action ran.
func stateAfter(o Outcome) State {
	switch {
	case o.Status == Unknown:
		return StateUnknown
	case o.IsError():
		return StateFailed
	}
	return StateDone
}

// asEnded makes the reply of a card that ran, and is not done, start with the card's state.
func asEnded(o Outcome) Outcome {
	if !o.IsError() {
		return o
	}
	start := "Unknown"
	if o.Status != Unknown {
		o.Status, start = Failed, "Failed"
	}
	if o.Text = strings.TrimPrefix(o.Text, "Error: "); !strings.HasPrefix(o.Text, start) {
		o.Text = start + ": " + o.Text
	}
	if o.Status == Unknown && !strings.Contains(o.Text, "Do not ") {
		o = o.With("Do not repeat it: a person must check.")
	}
	return o
}

func unrecorded(err error) Outcome {
	return Refusal("belay could not record this action, so it did not run (%v). Try again later; a person should check the disk and the database.", err)
}

// sentence gives text a capital and a full stop.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	if !strings.HasPrefix(text, "belay") { // as in belay.yaml
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	if !strings.ContainsAny(text[len(text)-1:], ".?!") {
		text += "."
	}
	return text
}
