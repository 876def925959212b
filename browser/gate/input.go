package gate

import (
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
)

const (
	// stragglerWait is for requests that belong with approved or held ones: workers and sockets send without the
	// page's settling showing it. It is spent only where a person takes part, to save them a second card.
	stragglerWait = 40 * time.Millisecond
	// lateWait is how long an approval waits for the first change of a page that sends late, as one that syncs does.
	lateWait = 4 * time.Second
	// undoWait is how long a tried Delete that has sent nothing may still do so, as when it first offers Undo.
	undoWait = 30 * time.Second
	// answerWait is how long a call waits for an answer before its card says unknown. The request goes on.
	answerWait = 25 * time.Second
)

// Weight is how much an input looks like it commits.
type Weight int

// The weights of an input, lightest first.
const (
	Harmless Weight = iota
	Opener          // it looks final, and its markup says that it opens a dialog
	Typing          // it enters text or chooses a file, which the page may store
	Asks            // it asks for another reason, and is no step that sends
	Scripted        // it looks final, neither pays nor sends, and only its script knows what it does
	Final
)

// Input is one step that an author gives a page, or a call that only reads or navigates.
type Input struct {
	Author        Author
	Tab, Frame    string
	Site          allowlist.Address // of the page
	Listed        bool              // that site is on the list
	Gestures      []control.Gesture
	Control       *control.Facts // what the last gesture goes to
	Acts          bool           // the page's requests answer it, rather than being the page's own doing
	AnswersDialog bool
	Weight        Weight
	Unbounded     bool // an approval of it is for whatever it sends, as with an upload or the agent's own script
	Act           words.Act
	Label         string            // the words that make it look final
	Search        *control.Form     // the search form that it submits
	Sums          []decimal.Decimal // those that its card shows
	Opens         string            // the address that it loads, if that is a change
	Visit         allowlist.Address // the unlisted site of which it may load one page
	TypesFreely   bool              // a person has let agents type on the site
	Handle        any               // the loop's own

	// Entered is what was typed, ticked or chosen in its frame before it. The machine sets it.
	Entered []control.Gesture

	probe      string // the label for which all of its requests are held
	approval   *approval
	phase      phase
	began      time.Time
	since      time.Time // when that phase began
	stirred    bool      // an answer has come since the page settled
	over       bool      // nothing more is expected of the page
	left       bool      // its frame shows another document
	narrowed   bool      // only navigations, and what goes somewhere new, count as its own
	visited    bool
	refusal    any
	askedAgain bool // one of its requests is on a card
}

type phase int

const (
	giving   phase = iota // its author is giving it, or waiting for the page
	watching              // the page has settled, or nobody waits for that
	lapsed                // it causes nothing more, and only its answers are awaited
)

// Probed reports whether the input is given with no card though it looks final, so that its requests ask in its name.
func (in *Input) Probed() bool { return in.probe != "" }

// MayVisit reports whether a request is for the one unlisted page that a person let load, or is its server's redirect.
func (in *Input) MayVisit(r *Request) bool {
	return in != nil && in.Visit.Host != "" && in.Visit.Rule() == r.Address.Rule() && (!in.visited || r.Previous != "")
}

// Sequel returns the input that goes on with this one once its requests are approved.
func (in *Input) Sequel() *Input {
	return &Input{
		Author: in.Author, Tab: in.Tab, Frame: in.Frame, Site: in.Site, Listed: in.Listed, Gestures: in.Gestures, Control: in.Control,
		Weight: in.Weight, Act: in.Act, Label: in.Label, Search: in.Search, Visit: in.Visit, Entered: in.Entered,
	}
}

func (m *Machine) isUnderWay(in *Input) bool { return in != nil && slices.Contains(m.inputs, in) }

func (m *Machine) accepts(in *Input) bool { return in.phase != lapsed }

func (e Planned) apply(m *Machine) {
	in := e.Input
	in.Entered = slices.Clone(m.pages.entered[in.Frame])
	for _, q := range m.questions {
		unrelated := q.Uncalled && in.Weight == Harmless // the page's own request may only have come after it
		if q.Card != "" && q.Input != nil && !unrelated && len(in.Gestures) > 0 && q.Input.Author.settles() && control.SameGestures(q.Input.Gestures, in.Gestures) {
			m.emit(Submit{Input: in, Joins: q.Card}) // with two cards, it could be done twice
			return
		}
	}
	if a := m.pages.takeConfirming(in); a != nil {
		in.approval = a
		if m.isUnderWay(a.input) {
			m.emit(Submit{Input: in})
		} else {
			m.emit(Submit{Input: in, Continues: a.ID})
		}
		return
	}
	if !m.asks(in) {
		m.emit(Submit{Input: in})
		return
	}
	q := m.newQuestion(in, nil)
	q.Warnings = m.warningsForInput(in)
	m.emit(Submit{Input: in, Question: q})
}

// asks reports whether an input needs a card before it touches the page.
func (m *Machine) asks(in *Input) bool {
	trust := in.Author.trust()
	switch {
	case trust.byHand:
		return false
	case in.Visit.Host != "":
		return true
	case in.Weight == Opener, in.Weight == Scripted && in.Act >= trust.probesFrom:
		in.probe = in.Label
		return false
	case in.Weight == Typing:
		return !trust.stagesTyping && !in.TypesFreely && !m.pages.mayFill(in)
	case in.Weight == Harmless:
		m.pages.inheritProbe(in)
		return false
	}
	return true
}

func (e Began) apply(m *Machine) {
	in, q := e.Input, e.Question
	void := m.stopped
	if q != nil && void == "" {
		void = q.Void
	}
	if void != "" || m.isUnderWay(in) {
		m.emit(Concluded{in, Result{Void: void}})
		return
	}
	if a := in.approval; a != nil && m.isUnderWay(a.input) { // it answers the confirm() of a script's click, which goes on
		a.input.began, a.input.since, in.approval = m.now, m.now, nil
		m.emit(Proceed{Input: in})
		m.emit(Concluded{Input: in})
		return
	}
	m.enter(in)
	again := false
	switch {
	case q == nil:
		m.beginUnasked(in, e.Consent)
	case len(q.Requests) == 0:
		m.close(q, "it has been approved")
		m.beginApproved(in, q, e.Consent)
	default:
		m.close(q, "it has been approved")
		again = m.release(in, q, e.Consent)
	}
	m.emit(Proceed{in, again})
}

// enter puts an input under way. Where nobody waits for the page, it ends the one before it.
func (m *Machine) enter(in *Input) {
	in.began, in.since = m.now, m.now
	if !in.Author.settles() {
		in.phase = watching
	}
	for _, earlier := range m.inputs {
		if in.Author != Page && (earlier.Author == Person || earlier.Author == Script && in.Author == Script && earlier.Tab == in.Tab && !in.AnswersDialog) {
			earlier.phase = lapsed
		}
	}
	m.inputs = append(m.inputs, in)
}

func (m *Machine) beginUnasked(in *Input, consent Consent) {
	switch {
	case in.approval != nil:
		in.approval.input = in
	case in.Author.trust().byHand:
		in.approval = &approval{Consent: consent, input: in, frames: map[string]bool{}}
	case in.Control != nil:
		m.outdate(in.Tab)
	}
	m.pages.remember(in)
}

func (m *Machine) beginApproved(in *Input, q *Question, consent Consent) {
	if consent.FillForm {
		m.pages.letFill(in)
	}
	if in.Weight > Opener && !consent.SendsNone {
		in.approval = approveInput(in, q, consent)
	}
	m.pages.remember(in)
}

func (e Settled) apply(m *Machine) {
	if in := e.Input; m.isUnderWay(in) && in.phase == giving {
		in.phase, in.since, in.over = watching, m.now, in.over || e.Over
	}
}

func (e Delivered) apply(*Machine) {
	e.Input.narrowed, e.Input.Acts = true, e.Input.Acts && !e.Answered
}

func (e Interrupted) apply(m *Machine) {
	if m.isUnderWay(e.Input) {
		m.conclude(e.Input)
	}
}

func (e DialogOpened) apply(m *Machine) {
	m.pages.confirming = nil
	for _, in := range m.inputs {
		in.over = in.over || in.Author.settles()
		a, asks := in.approval, e.Type == "confirm"
		// An approval outlasts alerts and one confirm(). A second one, or a prompt(), asks something new.
		if a != nil && a.final && a.frames[e.Frame] && m.accepts(in) && e.Type != "prompt" && (!asks || a.confirms == 0) {
			if m.pages.confirming = a; asks {
				a.confirms++
			}
		}
	}
}

// advance concludes an input once there is nothing left to wait for.
func (m *Machine) advance(in *Input) {
	lasts := in.Author.trust().lasts
	if lasts > 0 && in.phase == watching && !m.before(in.since.Add(lasts)) {
		in.phase = lapsed
	}
	a := in.approval
	if unanswered, since := a.unanswered(); unanswered {
		if !m.before(since.Add(answerWait)) {
			m.conclude(in)
		}
		return
	}
	switch {
	case in.phase == giving:
	case lasts > 0:
		if in.phase == lapsed || a != nil && a.exact && (len(a.requests) > 0 || in.askedAgain) {
			m.conclude(in)
		}
	case in.stirred:
		in.phase, in.stirred = giving, false
		m.emit(Resettle{in})
	case !m.before(in.since.Add(m.patience(in))):
		m.conclude(in)
	}
}

// patience is how long after its page has settled an input waits for more requests.
func (m *Machine) patience(in *Input) time.Duration {
	a, holding := in.approval, len(m.claimedBy(in)) > 0
	switch {
	case a != nil && a.awaitsFirstChange() && !holding && !in.over && in.refusal == nil && len(m.stuckMessages(a)) == 0:
		return lateWait
	case a != nil || holding:
		return stragglerWait
	}
	return 0
}

// awaitsFirstChange holds after a script's read too, which may only have fetched a token.
func (a *approval) awaitsFirstChange() bool {
	return a.commits && len(a.requests) == 0 && (a.fetch == nil || a.fetch.Type != protocol.Document)
}

// unanswered reports whether the outcome still depends on an answer, and since when.
func (a *approval) unanswered() (_ bool, since time.Time) {
	if a == nil {
		return false, since
	}
	for _, r := range a.evidence() {
		if r.underWay() && r.moved.After(since) {
			since = r.moved
		}
	}
	return !since.IsZero(), since
}

func (m *Machine) claimedBy(in *Input) []*Request {
	return those(m.requests, func(r *Request) bool { return r.Cause == in && r.unasked() && m.isClaimed(r) })
}

// stuckMessages returns the held messages that keep a site's socket from carrying more.
func (m *Machine) stuckMessages(a *approval) []*Request {
	return those(m.requests, func(r *Request) bool {
		return r.State == Held && r.Socket != 0 && r.Cause != a.input && r.From.Origin() == a.site.Origin()
	})
}

// conclude ends an input. What it tried to send goes on one card, and each request to somewhere new on its own.
func (m *Machine) conclude(in *Input) {
	var result Result
	if a := in.approval; a != nil {
		result = a.result()
		if a.concluded = result.Outcome; result.Outcome == NothingSent && a.commits {
			result.StuckBehind = m.stuckMessages(a)
		}
		if len(result.StuckBehind) > 0 && result.StuckBehind[0].question != nil {
			result.StuckOn = result.StuckBehind[0].question.Card
		}
		if result.Outcome == Done && len(a.requests) > 0 {
			delete(m.pages.entered, in.Frame)
		}
	}
	var changes []*Request
	for _, r := range m.claimedBy(in) {
		switch {
		case r.doubted() && !r.LoadsTab && !in.repeatable(): // the backlog finds out if it lives on
		case r.Class == NewSite || r.Class == NewDestination:
			result.Questions = append(result.Questions, m.newQuestion(in, []*Request{r}))
		default:
			changes = append(changes, r)
		}
	}
	if len(changes) > 0 {
		q := m.newQuestion(in, changes)
		q.repeatable, result.Questions = in.repeatable(), append(result.Questions, q)
	}
	m.inputs = without(m.inputs, in)
	m.pages.concluded(in, m.now)
	result.AskedAgain, result.Refusal = in.askedAgain, in.refusal
	m.emit(Concluded{in, result})
}

// repeatable reports whether giving the input again would do no more than ask for the same.
func (in *Input) repeatable() bool {
	return in.Weight == Scripted && in.probe != "" && in.approval == nil && !in.left && in.Author.settles() && len(in.Gestures) == 1
}
