package gate

import (
	"net/http"
	"slices"
	"time"

	"belay/browser/protocol"
)

const (
	// socketWait is how long a server has to say anything after a message.
	socketWait = 5 * time.Second
	// No event says that the browser has dropped a request, so it is asked: often for a while after a hint, and then seldom.
	checkSoon   = 50 * time.Millisecond
	checksSoon  = 20
	checkSeldom = time.Second
)

// checks says when to ask next whether the browser still has a request.
type checks struct {
	due  time.Time
	left int // of the frequent ones
}

// followRedirect ties a request to the followed one whose answer led to it.
func (m *Machine) followRedirect(r *Request) {
	i := slices.IndexFunc(m.requests, func(earlier *Request) bool {
		return earlier.State == Sent && r.Previous != "" && earlier.ID == r.Previous
	})
	if i < 0 {
		return
	}
	earlier := m.requests[i]
	change := earlier
	if earlier.forwards != nil {
		change, earlier.State = earlier.forwards, Answered
		m.requests = without(m.requests, earlier)
	}
	if r.Class == Read {
		r.forwards, change.moved, change.checks = change, m.now, checks{}
		return
	}
	change.forwarded = change == earlier && (change.Status == http.StatusTemporaryRedirect || change.Status == http.StatusPermanentRedirect)
	m.end(change, Answered)
}

// Change returns the request that a followed one answers for: itself, or the change that was redirected to it.
func (r *Request) Change() *Request {
	if r.forwards != nil {
		return r.forwards
	}
	return r
}

func (e Responded) apply(m *Machine) {
	r, change := e.Request, e.Request.Change()
	if r.State != Sent {
		return
	}
	if change.End = e.End; r == change {
		r.Status = e.Status
	}
	if r.moved, r.checks = m.now, (checks{}); !e.Redirects {
		m.finishChain(r)
	}
}

// finishChain ends a request that has an answer, or whose change has had one.
func (m *Machine) finishChain(r *Request) {
	if r.forwards != nil {
		r.State, m.requests = Answered, without(m.requests, r)
	}
	m.end(r.Change(), Answered)
}

func (e Broke) apply(m *Machine) {
	switch r := e.Request; {
	case r.State != Sent:
	case e.NeverLeft && r.Change().Status == 0:
		r.Error = e.Why
		m.end(r, Blocked)
	default:
		m.lose(r, e.Why)
	}
}

// lose ends a request that will get no further answer. A redirect was one.
func (m *Machine) lose(r *Request, why string) {
	if r.Change().Status != 0 {
		m.finishChain(r)
		return
	}
	r.Error = why
	m.end(r, Lost)
}

// end is the last step of a request that was let go.
func (m *Machine) end(r *Request, state State) {
	if r.State != Sent {
		return
	}
	r.State, m.requests = state, without(m.requests, r)
	m.emit(Record{r})
	if r.approval == nil {
		return
	}
	m.history.noteEnd(r, m.now)
	if in := r.approval.input; m.isUnderWay(in) {
		in.stirred = in.phase != giving
	} else if a := r.approval; a.concluded == Unknown && a.Card != "" && a.outcome() != Unknown {
		a.concluded = a.outcome()
		m.emit(Revise{a.Card, a.result()})
	}
}

func (e Heard) apply(m *Machine) {
	for _, r := range those(m.requests, func(r *Request) bool { return r.Socket == e.Socket }) {
		switch {
		case r.State == Held && e.Closed:
			m.abandon(r, "the page closed its connection")
		case r.State != Sent:
		case e.Closed:
			m.lose(r, "the connection closed before the site answered")
		default:
			if end, answers := protocol.MessageEnding(r.Request, e.Said); answers {
				r.End = end
				m.end(r, Answered)
			}
		}
	}
}

func (e Aborted) apply(m *Machine) {
	m.doubt(func(r *Request) bool { return r.NetworkID == e.NetworkID })
}

// doubt starts checking on requests that the page seems to have let go of.
func (m *Machine) doubt(match func(*Request) bool) {
	for _, r := range m.requests {
		if r.Socket == 0 && match(r) {
			r.checks = checks{due: m.now, left: checksSoon}
		}
	}
}

func (r *Request) doubted() bool { return r.checks.left > 0 }

// watchRequests gives up on silent sockets, and checks on requests that may be gone.
func (m *Machine) watchRequests() {
	for _, r := range slices.Clone(m.requests) {
		switch {
		case r.Socket != 0:
			if r.State == Sent && !m.before(r.moved.Add(socketWait)) {
				m.lose(r, "the site said nothing after the message")
			}
		case r.State == Sent && slices.ContainsFunc(m.requests, func(next *Request) bool { return next.forwards == r }):
		case r.doubted() && (r.State == Held || r.Status == 0):
			if !m.before(r.checks.due) {
				r.checks = checks{m.now.Add(checkSoon), r.checks.left - 1}
				m.emit(Check{r})
				m.before(r.checks.due)
			}
		case r.State == Sent, r.State == Held && r.pageLeft:
			if r.checks.due.IsZero() {
				r.checks.due = r.moved.Add(checkSeldom)
			}
			if !m.before(r.checks.due) {
				r.checks.due = m.now.Add(checkSeldom)
				m.emit(Check{r})
				m.before(r.checks.due)
			}
		}
	}
}

func (e Gone) apply(m *Machine) {
	switch r := e.Request; {
	case r.State == Held:
		m.abandon(r, "the page stopped waiting for its request")
	case r.State == Sent && !r.checks.due.IsZero(): // else it has been answered since the question was put
		if !slices.ContainsFunc(m.requests, func(next *Request) bool { return next.forwards == r }) {
			m.lose(r, "the page stopped waiting before the site answered")
		}
	}
}

func (e MovedOn) apply(m *Machine) {
	for _, in := range m.inputs {
		if in.Author == Script && e.Tab == "" {
			in.phase = lapsed
		}
	}
	held := those(m.requests, func(r *Request) bool { return r.State == Held && (e.Tab == "" || r.Frame.Tab == e.Tab) })
	m.withdraw(e.Why, func(q *Question) bool {
		return len(q.Requests) > 0 && (e.Tab == "" || q.Requests[0].Frame.Tab == e.Tab)
	})
	for _, r := range held {
		if r.State == Held {
			m.block(r)
		}
	}
}

// abandon fails a held request that its page no longer wants. A twin takes its place.
func (m *Machine) abandon(r *Request, why string) {
	q, twins := r.question, m.twinsOf(r)
	if q == nil && r.behind == nil && r.Class == Change {
		m.emit(Tell{Topic: "abandoned", Text: "The page gave up on " + r.Brief() + " before it was sent."})
	}
	if len(twins) > 0 {
		heir := twins[0]
		for _, twin := range twins {
			twin.behind = heir
		}
		if heir.behind, heir.question = r.behind, q; q != nil {
			q.Requests[slices.Index(q.Requests, r)] = heir
		}
	}
	r.Error = why
	m.block(r)
	if q != nil && len(q.Held()) == 0 && !q.repeatable {
		m.withdraw(why, func(each *Question) bool { return each == q })
	}
}
