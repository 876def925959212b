package gate

import (
	"slices"
	"strings"
	"time"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/links"
)

// Question is an input or some requests, while a person is asked. The guard has its card; the gate only knows what
// would make it void.
type Question struct {
	Input    *Input     // what is asked about, or what led to the requests; nil if nothing did
	Requests []*Request // empty if it is about the input itself
	Warnings []string
	Uncalled bool   // no call waits for it
	Card     string // once it is filed
	Void     string // why it can no longer be approved

	asked      time.Time
	site       allowlist.Address // where it acts, if that was listed
	repeatable bool              // it outlasts its requests: the press clicks again
	pressed    bool
	seen       bool // it could not be recalled
}

func (m *Machine) newQuestion(in *Input, requests []*Request) *Question {
	q := &Question{Input: in, Requests: requests, asked: m.now}
	for _, r := range requests {
		r.question = q
		for _, warning := range m.warningsFor(r) {
			if !slices.Contains(q.Warnings, warning) {
				q.Warnings = append(q.Warnings, warning)
			}
		}
	}
	switch {
	case len(requests) == 0 && in.Listed:
		q.site = in.Site
	case len(requests) > 0 && requests[0].Class != NewSite && requests[0].Listed:
		q.site = requests[0].Address
	}
	if len(requests) > 0 && m.isUnderWay(in) {
		in.askedAgain = true
	}
	m.questions = append(m.questions, q)
	return q
}

func (r *Request) unasked() bool {
	return r.State == Held && r.question == nil && r.behind == nil && !r.rejudging
}

// Held returns the requests that still wait on the question.
func (q *Question) Held() []*Request {
	return those(q.Requests, func(r *Request) bool { return r.question == q })
}

// close ends a question, and reports whether it was open.
func (m *Machine) close(q *Question, why string) bool {
	if q.Void != "" {
		return false
	}
	q.Void, m.questions = why, without(m.questions, q)
	return true
}

// withdraw ends the questions that match, and fails their requests.
func (m *Machine) withdraw(why string, match func(*Question) bool) {
	for _, q := range those(m.questions, match) {
		if m.close(q, why); q.Card != "" {
			m.emit(Withdraw{q.Card, why})
		}
		for _, r := range q.Held() {
			m.block(r)
		}
	}
}

// detach takes a request off its card, which goes with the last one.
func (m *Machine) detach(r *Request, why string) {
	q := r.question
	if r.question = nil; len(q.Held()) == 0 {
		m.withdraw(why, func(each *Question) bool { return each == q })
	}
}

// rejoin puts a request on the card of the same one that its page gave up. The page's retry with other
// values ends that card, since the two could both be approved.
func (m *Machine) rejoin(r *Request) bool {
	for _, q := range those(m.questions, func(q *Question) bool { return q.repeatable }) {
		for i, lost := range q.Requests {
			switch {
			case lost.State != Blocked || lost.Finding.Operation != r.Finding.Operation:
			case lost.isSameChange(r):
				q.Requests, r.question = slices.Clone(q.Requests), q
				q.Requests[i] = r
				return true
			default:
				m.stopRepeating("the page sent another request in its place", func(each *Question) bool { return each == q })
			}
		}
	}
	return false
}

func (m *Machine) stopRepeating(why string, match func(*Question) bool) {
	m.withdraw(why, func(q *Question) bool {
		if !q.repeatable || !match(q) {
			return false
		}
		q.repeatable = false
		return len(q.Held()) == 0
	})
}

// outdate follows an input that no person saw. Where only a script knows what a control sends, such an input
// could have selected another record, with no change to what the card shows.
func (m *Machine) outdate(tab string) {
	const why = "you gave the page other input while the card waited"
	m.stopRepeating(why, func(q *Question) bool { return q.Input.Tab == tab })
	m.withdraw(why, func(q *Question) bool {
		in := q.Input
		if len(q.Requests) > 0 || in.Control == nil || in.Tab != tab || in.Gestures[len(in.Gestures)-1].Submits() {
			return false
		}
		if href := in.Control.Href; strings.HasPrefix(href, "http") && links.WithoutFragment(href) != links.WithoutFragment(in.Control.Page) {
			return false
		}
		if q.Card != "" {
			m.emit(Tell{Topic: q.Card, Text: "Card " + q.Card + " was withdrawn, because this input may have changed what it would do. Make that call again."})
		}
		return true
	})
}

func (e Filed) apply(m *Machine) {
	if e.Question.Card = e.Card; e.Question.Void != "" {
		m.emit(Withdraw{e.Card, e.Question.Void})
	}
}

func (e Pressed) apply(*Machine) { e.Question.pressed = true }

func (e Declined) apply(m *Machine) {
	q := e.Question
	if q == nil || !m.close(q, "it was not approved") {
		return
	}
	for _, r := range q.Requests {
		if e.Rejected {
			m.history.noteRejected(r, m.now)
		}
		if q.Uncalled {
			m.pages.declined.put(r.sameKey(), struct{}{})
		}
	}
	for _, r := range q.Held() {
		m.block(r)
	}
}

// release goes on with approved requests, in the order that the page made them. It reports whether the page
// has given up on them, so that their control must be clicked again.
func (m *Machine) release(in *Input, q *Question, consent Consent) (again bool) {
	held, first := q.Held(), q.Requests[0]
	if cause := q.Input; cause != nil && !q.Uncalled {
		in.Acts, in.left, in.visited, in.probe = cause.Acts, cause.left, cause.visited, cause.probe
	}
	for _, r := range held {
		r.Cause, r.question = in, nil
	}
	if first.Class == NewSite || first.Class == NewDestination {
		// The person agreed to where it goes. What it does there is still to be judged.
		if first.Class == NewSite {
			in.Visit, in.visited = first.Address, false
		} else {
			in.approval = &approval{Consent: consent, input: in, frames: map[string]bool{}, exact: true}
		}
		for _, r := range held {
			r.rejudging = true
			m.emit(Rejudge{r})
		}
		return false
	}
	a := approveRequests(in, q, consent)
	in.approval = a
	m.pages.forgetLast(in.Tab)
	if len(held) == 0 {
		a.awaited, a.commits = slices.Clone(q.Requests), true
		return true
	}
	for _, r := range held {
		delete(m.pages.own, r.Finding.Operation)
		if r.Socket == 0 && !r.Partial && slices.ContainsFunc(a.requests, func(first *Request) bool { return first.sameKey() == r.sameKey() }) {
			m.hold(r) // twins of different causes can share a card, but not a press
			continue
		}
		a.onCard = append(a.onCard, r)
		m.clear(r, a)
	}
	for _, r := range q.Requests { // one that the page gave up, with none in its place, may have been the change itself
		replaced := slices.ContainsFunc(held, func(other *Request) bool { return other.Finding.Operation == r.Finding.Operation })
		if r.State == Blocked && a.final && !q.Uncalled && !replaced {
			a.onCard = append(a.onCard, r)
		}
	}
	for _, r := range held {
		if r.pageLeft {
			a.leave(r.Frame.ID)
		}
	}
	return false
}

func (e RulesChanged) apply(m *Machine) {
	m.withdraw("its site is no longer listed", func(q *Question) bool { return q.site.Host != "" && !e.Listed(q.site) })
	for _, r := range m.requests {
		// The card that made a mark sends its own requests, so that it can say how they ended.
		if q := r.question; r.State == Held && r.Class == Change && r.behind == nil && !m.isClaimed(r) && (q == nil || q.Uncalled && !q.pressed) {
			m.emit(Rejudge{r})
		}
	}
}

func (e Left) apply(m *Machine) {
	const why = "the page changed while the card waited"
	m.pages.leave(e.Frame, e.IsTab)
	for _, in := range m.inputs {
		if in.Frame == e.Frame && in.Control != nil {
			in.Acts, in.left, in.over = false, true, true
		}
		if in.approval != nil {
			in.approval.leave(e.Frame)
		}
	}
	for _, r := range m.requests {
		r.pageLeft = r.pageLeft || r.Frame.ID == e.Frame
	}
	m.doubt(func(r *Request) bool { return r.Frame.ID == e.Frame })
	m.stopRepeating(why, func(q *Question) bool { return q.Input.Frame == e.Frame })
	m.withdraw(why, func(q *Question) bool {
		if len(q.Requests) == 0 {
			return q.Input.touches(e.Frame)
		}
		// The card of a call shows the page that has gone. What a page sends as it leaves has no such card.
		return !q.Uncalled && m.driver != Script && q.Input.Control != nil && q.Input.Frame == e.Frame && !q.Input.left
	})
}

func (in *Input) touches(frame string) bool {
	return in.Frame == frame || slices.ContainsFunc(in.Gestures, func(g control.Gesture) bool { return g.Control != nil && g.Control.Frame == frame })
}
