package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"belay/browser/gate"
	"belay/guard"
	"belay/internal/plain"
)

// maxListed is how many requests an outcome names.
const maxListed = 5

// Outcome says how an approved change ended, with each status and the site's own words. It has no text if nothing was sent.
func Outcome(result gate.Result) guard.Outcome {
	fates := fatesOf(result.Requests)
	switch result.Outcome {
	case gate.Done:
		return guard.Success("Done: " + fates)
	case gate.Failed:
		return guard.Outcome{Status: guard.Failed, Text: "Failed: the site did not store it. " + fates}
	case gate.Unknown:
		lead := "Unknown: it may or may not have been stored. "
		if slices.ContainsFunc(result.Requests, func(r *gate.Request) bool { return r.Outcome() == gate.Done }) {
			lead = "Unknown: it may have been stored only in part. "
		}
		return guard.Outcome{Status: guard.Unknown, Text: lead + fates}
	default:
		return guard.Success("")
	}
}

func fatesOf(requests []*gate.Request) string {
	// What went wrong comes first, so that a long list cannot hide it.
	requests = slices.SortedStableFunc(slices.Values(requests), func(a, b *gate.Request) int { return cmp.Compare(b.Outcome(), a.Outcome()) })
	var fates []string
	for _, r := range requests[:min(len(requests), maxListed)] {
		fates = append(fates, r.Brief()+" "+fateOf(r)+".")
	}
	if more := len(requests) - maxListed; more > 0 {
		fates = append(fates, fmt.Sprintf("The card lists %d more.", more))
	}
	return strings.Join(fates, " ")
}

func fateOf(r *gate.Request) string {
	switch {
	case r.State == gate.Blocked:
		return "never left: " + cmp.Or(r.Error, "it was refused")
	case r.State == gate.Lost:
		return "left, and " + r.Error
	case r.State != gate.Answered:
		return "left, and has no answer yet"
	case r.Status == 0 && r.End.Words != "":
		return "was answered with “" + r.End.Words + "”"
	case r.Status == 0:
		return "was answered"
	case r.End.Words != "":
		return fmt.Sprintf("was answered with %d: “%s”", r.Status, r.End.Words)
	}
	return fmt.Sprintf("was answered with %d", r.Status)
}

// NothingSent is the outcome of an approved control that sent no change. complaint is what its form says is wrong.
func NothingSent(result gate.Result, complaint string, unchanged bool) guard.Outcome {
	failed := func(why string) guard.Outcome {
		return guard.Outcome{Status: guard.Failed, Text: "Failed: nothing was sent" + why}
	}
	switch {
	case len(result.StuckBehind) > 0:
		var messages []string
		for _, r := range result.StuckBehind {
			messages = append(messages, plain.Cut(string(Shown(r).Body), 200))
		}
		return failed(fmt.Sprintf(" yet. The page's socket is held up by earlier messages, which wait for a person on card %s: %s\n"+
			"If this input made a message, it is behind them, and will get a card of its own. Do not give it again.",
			cmp.Or(result.StuckOn, "of their own"), strings.Join(messages, ", ")))
	case result.AskedAgain:
		return failed(" under this card. What the page tried to send is not covered by it, and has a card of its own.")
	case result.Unsent != "":
		return failed(" under this card. The page tried " + result.Unsent + ", which is not listed or needs a card of its own.")
	case complaint != "":
		return failed(", because the form was turned down: “" + plain.Cut(complaint, 200) + "”.")
	case unchanged:
		return failed(", and nothing on the page changed.")
	}
	return guard.Success("Nothing was sent to the site: the input only moved on in the page.")
}

// Stopped is the outcome of an input that needed a request which did not leave. next is that request's own: held, skipped or refused.
func Stopped(result gate.Result, next guard.Outcome) guard.Outcome {
	own := Outcome(result)
	switch {
	case result.Outcome == gate.NothingSent || result.Outcome == gate.Failed && result.Requests[0].State == gate.Blocked:
		if next.CardEnds = guard.StateDone; result.Expected || result.Outcome == gate.Failed {
			next.CardEnds = guard.StateFailed
		}
		return next
	case result.Outcome == gate.Failed:
		next.CardEnds = guard.StateFailed
		return next.After("Before that: " + own.Text)
	case next.Status == guard.Held:
		if next.CardEnds = guard.StateUnknown; result.Outcome == gate.Done {
			next.CardEnds = guard.StateDone
		}
		return next.After("The approved action that led to this has already reached the site: do not repeat it. " + fatesOf(result.Requests))
	}
	return guard.Outcome{Status: guard.Unknown, Card: next.Card, Text: "Unknown: only a part of it reached the site. " +
		fatesOf(result.Requests) + "\nThe rest: " + next.Text}
}
