package steps

import "belay/guard"

// Tally counts how a run's steps ended.
type Tally struct {
	Done, Simulated int
	Skipped         int // for want of a person
	Waiting         int // of the skipped, those that left a card
	Rejected        int
	LeftOut         int
	// The rows that were left out, by why.
	RowsThrough, RowsWaiting, RowsUnknown int
}

// Count adds a call's outcome, and reports whether it was one of the ways to end without failing.
func (t *Tally) Count(outcome guard.Outcome) bool {
	if leftCard(outcome) {
		t.Skipped++
		t.Waiting++
		return true
	}
	switch outcome.Status {
	case guard.Done:
		t.Done++
	case guard.Simulated:
		t.Simulated++
	case guard.Rejected:
		t.Rejected++
	case guard.Skipped, guard.Expired:
		t.Skipped++
	default:
		return false
	}
	return true
}

// leftCard reports whether a person can still have it done. Mail to others is refused, and yet leaves a card.
func leftCard(outcome guard.Outcome) bool {
	return outcome.Card != "" && (outcome.Status == guard.Skipped || outcome.Status == guard.Refused)
}
