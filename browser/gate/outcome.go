package gate

import (
	"slices"

	"belay/browser/protocol"
)

// Outcome is how an approval ended at the site.
type Outcome int

// The outcomes of an approval.
const (
	NothingSent Outcome = iota
	Done                // every change was answered, and none was turned down
	Failed              // it is known that nothing was stored
	Unknown             // that includes a change that was stored only in part
)

// Result is how an input ended.
type Result struct {
	Void     string // why nothing was done at all
	Outcome  Outcome
	Expected bool       // the approved control should have sent something
	Requests []*Request // those that the outcome rests on, as they stood then
	// Questions are for what the input tried to send besides. Its author files them.
	Questions  []*Question
	AskedAgain bool   // there are such questions, or the gate has asked some itself
	Unsent     string // if nothing left, names a request that may have been the approved change
	Refusal    any    // the guard's, of a request that the input needed
	// StuckBehind are held messages of a socket, behind which an approved one may be waiting unseen.
	StuckBehind []*Request
	StuckOn     string // their card
}

// Awaits reports whether a change of the result still has no answer.
func (r Result) Awaits() bool {
	return slices.ContainsFunc(r.Requests, (*Request).underWay)
}

// Outcome says how one request ended. One that is under way is unknown.
func (r *Request) Outcome() Outcome {
	switch {
	case r.State == Blocked, r.State == Answered && r.End.State == protocol.TurnedDown:
		return Failed
	case r.State == Answered && r.End.State == protocol.Taken:
		return Done
	}
	return Unknown
}

// evidence gives the requests that decide an approval's outcome.
// Beside those that left, one that did not counts only if the card showed it.
func (a *approval) evidence() []*Request {
	if left := those(a.requests, func(r *Request) bool { return r.State != Blocked && !r.forwarded }); len(left) > 0 {
		return append(left, those(a.onCard, func(r *Request) bool { return r.State == Blocked })...)
	}
	if unsent := those(a.requests, func(r *Request) bool { return !r.forwarded }); len(unsent) > 0 || a.fetch == nil || a.unsent != nil {
		return unsent
	}
	return []*Request{a.fetch}
}

func (a *approval) outcome() Outcome {
	all := NothingSent
	for _, r := range a.evidence() {
		if all != NothingSent && r.Outcome() != all {
			all = Unknown
			break
		}
		all = r.Outcome()
	}
	if all == Unknown && a.OnlyReads {
		return Failed // a read leaves nothing in doubt
	}
	return all
}

// result copies the requests, since a late answer can change them while their author reads.
func (a *approval) result() Result {
	result := Result{Outcome: a.outcome(), Expected: a.commits}
	if a.unsent != nil && result.Outcome == NothingSent {
		result.Unsent = a.unsent.Brief()
	}
	for _, r := range a.evidence() {
		result.Requests = append(result.Requests, new(*r))
	}
	return result
}
