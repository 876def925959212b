package gate

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/words"
)

// How many requests may be held when one more comes. A page's own leave room for those of an input.
const (
	maxHeldByItself = 200
	maxHeldByInput  = 400
)

// CauseOf returns the input under way that a request is put down to, or nil.
func (m *Machine) CauseOf(r *Request) *Input {
	var named, inTab, anywhere *Input
	for _, in := range m.inputs {
		switch a := in.approval; {
		case a != nil && (a.names(r) || a.redirected(r) != nil) && m.accepts(in):
			if named == nil || in.Tab == r.Frame.Tab { // a form may open in another tab
				named = in
			}
		case in.Author.settles():
			anywhere = in
		case in.Tab != "" && in.Tab == r.Frame.Tab && m.accepts(in), in.Author == Person && m.accepts(in):
			inTab = in
		}
	}
	if named != nil {
		return named
	}
	if inTab != nil && (anywhere == nil || anywhere.approval == nil) {
		return inTab
	}
	return anywhere
}

// Context says what led to a request, for its ruling. A change that is judged again keeps what led to it then.
func (m *Machine) Context(r *Request) classify.Context {
	if r.Class != Change || r.context == nil {
		r.context = new(m.contextNow(r))
	}
	return *r.context
}

func (m *Machine) contextNow(r *Request) classify.Context {
	c := classify.Context{Scripted: m.driver == Script, Typed: m.pages.typed}
	in := m.CauseOf(r)
	if in != nil && in.Acts {
		c.ByInput, c.Approved, c.Paying = true, in.approval != nil, in.Act == words.Pays
		if !c.Scripted {
			c.Search = in.Search
		}
	} else if last := m.pages.lastInput(r); last != nil && last.approval == nil && !isAskedFor(r, in) {
		c.Probed, c.ProbedAct = m.probeOf(last, r)
		if !c.Scripted && !m.history.fetched.has(r.URL) {
			c.Earlier = last.Control
		}
	}
	if in == nil {
		return c
	}
	if !c.Scripted || in.Control != nil && links.WithoutFragment(in.Control.Href) == r.URL {
		c.Control = in.Control
	}
	if in.Acts && (in.approval == nil || len(in.approval.awaited) > 0) {
		c.Probed, c.ProbedAct = m.probeOf(in, r)
	}
	return c
}

// isAskedFor reports whether a page loads because the agent gave its address, and so not because of the last click.
func isAskedFor(r *Request, in *Input) bool {
	navigates := in != nil && slices.ContainsFunc(in.Gestures, func(g control.Gesture) bool { return g.Verb == control.Navigate })
	return r.Type == protocol.Document && (r.ID == "" || navigates)
}

// probeOf gives the label for which a request is held though it looks like a read. What the page has fetched before is not the control's doing.
func (m *Machine) probeOf(in *Input, r *Request) (string, words.Act) {
	if in.probe == "" || m.history.fetched.has(r.URL) && r.Type != protocol.Document {
		return "", words.None
	}
	return in.probe, in.Act
}

func (e Paused) apply(m *Machine) {
	r := e.Request
	known := slices.Contains(m.requests, r)
	r.rejudging = false
	switch {
	case r.State != Held:
		return
	case m.stopped != "":
		m.block(r)
		return
	case r.question != nil && r.Class == Change:
		return // it stays on its card
	case r.question != nil && (r.Class == Read || r.Class == Freed):
		m.detach(r, "its requests now count as reads, and were sent")
	case r.question != nil:
		m.detach(r, "the rules for its requests have changed")
	case !known:
		m.requests = append(m.requests, r)
		m.arrive(r)
	}
	m.route(r)
}

// arrive finds a new request's cause, and the change that was redirected to it.
func (m *Machine) arrive(r *Request) {
	in := m.CauseOf(r)
	if in != nil && (in.approval != nil || in.Acts || r.LoadsTab && (r.Frame.Current || !in.Author.settles())) {
		r.Cause = in
	}
	if r.Class == Change && !r.LoadsTab && (in == nil || in.approval == nil || !in.approval.shows(r)) {
		switch operation := r.Finding.Operation; {
		case m.history.reports.has(operation) && !in.mayStore():
			r.Class, r.Cause = Report, nil
		case m.pages.own[operation] != nil:
			r.Cause = nil
		}
	}
	if in != nil && in.approval != nil && in.approval.unsent == nil && r.mayBeMissed() {
		in.approval.unsent = r
	}
	m.followRedirect(r)
}

// mayStore reports whether an input looks like the step that stores, whether it was approved or is being tried.
func (in *Input) mayStore() bool {
	if in == nil || in.approval != nil {
		return in != nil && in.approval.final
	}
	return in.Acts && in.probe != "" && in.Weight != Opener
}

// mayBeMissed reports whether a request that no approval will let out could be the very change that was approved.
func (r *Request) mayBeMissed() bool {
	if r.Class == Change {
		return r.Cause == nil && (r.Finding.Final || len(r.Finding.Sums) > 0)
	}
	return (r.Class == UnlistedAsset || r.Class == Forbidden) && r.fetchesData() && r.Method != http.MethodGet && !r.Address.SeemsTracker()
}

// route takes a held request as far as it can go by itself.
func (m *Machine) route(r *Request) {
	in := r.Cause
	if !m.isUnderWay(in) {
		in = nil
	} else if r.Visit {
		in.visited = true
	}
	switch r.Class {
	case Read:
		m.sendRead(r, in)
	case Freed, SignInStep:
		m.clear(r, nil)
	case Change:
		if in != nil && in.approval != nil && m.accepts(in) && m.covers(in.approval, r) {
			m.clear(r, in.approval)
			return
		}
		m.hold(r)
	case NewSite, NewDestination:
		m.hold(r)
	case Report:
		m.history.reports.put(r.Finding.Operation, struct{}{})
		m.block(r)
	default:
		m.block(r)
	}
}

// sendRead follows a read that ends a change's redirects, and the first that an approved control makes: a GET may be all that it sends.
func (m *Machine) sendRead(r *Request, in *Input) {
	follow := r.forwards != nil
	if in != nil && in.approval != nil && !follow && in.approval.mayBeCarriedBy(r) && !m.history.fetched.has(r.URL) {
		in.approval.fetch, r.approval, follow = r, in.approval, true
	}
	if r.Type == "XHR" || r.Type == "Fetch" {
		m.history.fetched.put(r.URL, struct{}{})
	}
	m.send(r, follow)
}

func (m *Machine) clear(r *Request, a *approval) {
	r.State, r.approval, r.question, r.moved = Clearing, a, nil, m.now
	var consent Consent
	if a != nil {
		a.let(r)
		consent = a.Consent
	}
	m.emit(Clear{r, consent})
}

func (e Cleared) apply(m *Machine) {
	r := e.Request
	if r.RecordID == "" {
		r.RecordID = e.Record
	}
	switch {
	case r.State == Blocked && e.Record != "":
		m.emit(Record{r})
	case r.State != Clearing:
	case e.Record != "":
		m.send(r, r.approval != nil)
	case e.Refusal != nil:
		if m.isUnderWay(r.Cause) && r.Cause.refusal == nil {
			r.Cause.refusal = e.Refusal
		}
		m.block(r)
	default:
		if r.approval != nil {
			r.approval.requests = without(r.approval.requests, r)
		}
		r.State, r.approval = Held, nil
		m.hold(r)
	}
}

func (m *Machine) send(r *Request, follow bool) {
	r.State, r.moved, r.checks = Sent, m.now, checks{}
	if !follow {
		m.requests = without(m.requests, r)
	} else if r.Class == Change {
		m.history.sent.put(r.sameKey(), struct{}{})
	}
	m.emit(Send{r, follow})
	m.promoteTwins(r)
}

func (m *Machine) block(r *Request) {
	r.State, r.question = Blocked, nil
	m.requests = without(m.requests, r)
	m.emit(Block{r})
	if r.forwards != nil {
		m.end(r.forwards, Answered)
	}
	for _, twin := range m.twinsOf(r) {
		m.block(twin)
	}
}

// hold keeps a request for a person. Its twin waits behind it, since one press must not send both.
func (m *Machine) hold(r *Request) {
	if in := r.Cause; r.Class == Change && m.isUnderWay(in) && in.approval != nil && !in.left && (r.Frame.ID == "" || in.approval.frames[r.Frame.ID]) {
		in.approval.unsent = cmp.Or(in.approval.unsent, r)
	}
	claimed := m.isClaimed(r)
	limit := maxHeldByItself
	if claimed {
		limit = maxHeldByInput
	}
	if len(m.requests) > limit {
		m.emit(Tell{"held", fmt.Sprintf("More than %d of the page's requests wait for a person, so further ones fail.", maxHeldByItself), true})
		m.block(r)
		return
	}
	if !claimed && m.driver != Script && m.pages.declined.has(r.sameKey()) {
		m.emit(Tell{"declined " + r.Brief(), "The page repeated " + r.Brief() + ", which was not approved before, so it was not sent.", true})
		m.block(r)
		return
	}
	if r.Class == Change && !r.Partial && r.Socket == 0 && r.Type != protocol.Document && !m.rejoin(r) {
		for _, first := range m.requests {
			// An input's request does not hide behind one that its call knows nothing of.
			if first != r && first.State == Held && first.behind == nil && first.sameKey() == r.sameKey() && (!claimed || first.Cause == r.Cause) {
				r.behind = first
				break
			}
		}
	}
	m.emit(Hold{r})
}

// isClaimed reports whether a call waits to ask about a request.
func (m *Machine) isClaimed(r *Request) bool {
	in := r.Cause
	beside := r.Class == Change && r.Type != protocol.Document
	return m.isUnderWay(in) && in.Author.settles() && (r.LoadsTab || !in.left) && (!beside || !in.narrowed)
}

// Stalled reports whether a request that an input needs waits for a person, or was refused.
func (m *Machine) Stalled(in *Input) bool { return len(m.claimedBy(in)) > 0 || in.refusal != nil }

func (m *Machine) twinsOf(r *Request) []*Request {
	return those(m.requests, func(twin *Request) bool { return twin.behind == r })
}

// promoteTwins routes anew what waited behind a request that was sent or given up.
func (m *Machine) promoteTwins(r *Request) {
	twins := m.twinsOf(r)
	for _, twin := range twins {
		twin.Cause = r.Cause
	}
	for _, twin := range twins {
		twin.behind = nil
		m.route(twin)
	}
}
