package gate

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/words"
)

const site = "https://books.test"

// world stands in for the loop, the browser and the guard. It answers what they would answer at once, and writes down every effect.
type world struct {
	*Machine
	now       time.Time
	inputs    map[string]*Input
	requests  map[string]*Request
	questions map[string]*Question // by card
	gone      map[*Request]bool    // those that the browser has dropped
	marked    map[string]bool      // the operations that a person has called reads
	forbidden *Request             // the rules have come to forbid it
	guard     string               // how it answers Clear: "refuses", "asks", or else it records
	seen      bool                 // somebody is looking at the inbox
	lines     []string
}

func newWorld() *world {
	return &world{
		Machine: New(), now: time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC), inputs: map[string]*Input{}, requests: map[string]*Request{},
		questions: map[string]*Question{}, gone: map[*Request]bool{}, marked: map[string]bool{},
	}
}

func (w *world) say(format string, args ...any) {
	w.lines = append(w.lines, fmt.Sprintf(format, args...))
}

func (w *world) feed(event Event) {
	for events := []Event{event}; len(events) > 0; events = events[1:] {
		for _, effect := range w.Step(events[0], w.now) {
			if next := w.carry(effect); next != nil {
				events = append(events, next)
			}
		}
	}
}

// pass lets time go by, with a Tick whenever one is due.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for next := w.Next(); !next.IsZero() && !next.After(end); next = w.Next() {
		w.now = next
		w.feed(Tick{})
	}
	w.now = end
}

func (w *world) carry(effect Effect) Event {
	switch e := effect.(type) {
	case Send:
		w.say("send %s%s", e.Request.ID, when(e.Follow, " and follow it"))
	case Block:
		w.say("%s %s", map[bool]string{true: "drop the report", false: "block"}[e.Request.Class == Report], e.Request.ID)
	case Hold:
		w.say("hold %s", e.Request.ID)
	case Check:
		if w.gone[e.Request] {
			return Gone(e)
		}
	case Rejudge:
		w.judge(e.Request)
		return Paused(e)
	case Clear:
		return w.clear(e)
	case Record:
		r := e.Request
		w.say("record %s as %s%s", r.ID, outcomeNames[r.Outcome()], when(r.Error != "", ": "+r.Error))
	case Ask:
		return w.file(e.Question)
	case Withdraw:
		w.say("withdraw %s: %s", e.Card, e.Why)
	case Recall:
		w.say("recall %s%s", e.Question.Card, when(w.seen, ", in vain"))
		return Recalled{e.Question, !w.seen}
	case Revise:
		w.say("revise %s to %s", e.Card, outcomeNames[e.Result.Outcome])
	case Tell:
		w.say("note: %s", e.Text)
	case Submit:
		return w.submit(e)
	case Proceed:
		w.say("give %s%s", e.Input.Handle, when(e.Again, " again"))
	case Resettle:
		w.say("let %s settle again", e.Input.Handle)
	case Concluded:
		w.conclude(e)
	}
	return nil
}

var outcomeNames = map[Outcome]string{NothingSent: "nothing sent", Done: "done", Failed: "failed", Unknown: "unknown"}

func when(so bool, text string) string {
	if so {
		return text
	}
	return ""
}

func (w *world) clear(e Clear) Event {
	switch w.guard {
	case "refuses":
		return Cleared{Request: e.Request, Refusal: "a rule"}
	case "asks":
		return Cleared{Request: e.Request}
	}
	w.say("audit %s%s%s", e.Request.ID, when(e.Consent.ID != "", " under "+e.Consent.ID), when(e.Consent.Person != "", " by "+e.Consent.Person))
	return Cleared{Request: e.Request, Record: "entry"}
}

func (w *world) submit(e Submit) Event {
	switch {
	case e.Joins != "":
		w.say("join %s", e.Joins)
	case e.Question != nil:
		return w.file(e.Question)
	case e.Continues != "":
		w.say("continue %s", e.Continues)
		fallthrough
	default:
		return Began{Input: e.Input, Consent: Consent{Person: when(e.Input.Author == Person, "kim")}}
	}
	return nil
}

func (w *world) file(q *Question) Event {
	card := fmt.Sprintf("card%d", len(w.questions)+1)
	w.questions[card] = q
	var about []string
	for _, r := range q.Requests {
		about = append(about, r.ID)
	}
	if q.Input != nil {
		about = append(about, when(len(about) > 0, "after ")+q.Input.Handle.(string))
	}
	if len(q.Requests) == 0 {
		for _, g := range q.Input.Entered {
			about = append(about, "with "+g.Control.Node)
		}
	}
	w.say("ask %s: %s%s", card, strings.Join(about, " "), when(q.Uncalled, " (no call waits)"))
	for _, warning := range q.Warnings {
		w.say("  warning: %s", warning)
	}
	return Filed{q, card}
}

func (w *world) conclude(e Concluded) {
	r := e.Result
	if r.Void != "" {
		w.say("%s is void: %s", e.Input.Handle, r.Void)
		return
	}
	w.say("%s ends: %s%s%s", e.Input.Handle, outcomeNames[r.Outcome], when(r.Refusal != nil, ", refused")+when(r.Unsent != "", ", without "+r.Unsent), when(r.StuckBehind != nil, ", stuck behind "+r.StuckOn))
	for _, q := range r.Questions {
		q.Card = w.file(q).(Filed).Card
	}
}

func (w *world) approve(card string, consent Consent) {
	q := w.questions[card]
	w.feed(Pressed{q})
	in := q.Input
	if len(q.Requests) > 0 {
		if in == nil || q.Uncalled {
			in = &Input{Author: Page}
		}
		in = in.Sequel()
		in.Handle, w.inputs[card] = card, in
	}
	consent.ID, consent.Card = card, card
	w.feed(Began{in, q, consent})
}

func address(path string) allowlist.Address {
	a, _ := allowlist.ParseURL(absolute(path))
	return a
}

func absolute(path string) string {
	if strings.HasPrefix(path, "/") {
		return site + path
	}
	return path
}

func newInput(name string, author Author, verb control.Verb, weight Weight, act words.Act) *Input {
	c := &control.Facts{Node: name, Name: name, Frame: "top", Page: site + "/"}
	return &Input{
		Author: author, Tab: "top", Frame: "top", Site: address("/"), Listed: true, Gestures: []control.Gesture{{Verb: verb, Control: c}},
		Control: c, Acts: true, Weight: weight, Act: act, Label: name, Handle: name,
	}
}

func (w *world) newRequest(id, method, path, body string) *Request {
	r := &Request{
		Request: protocol.Request{Method: method, URL: absolute(path), Type: "Fetch", Body: []byte(body), Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}},
		ID:      id, NetworkID: id, Frame: Frame{ID: "top", Tab: "top", URL: site + "/", Current: true}, Address: address(path), From: address("/"), Arrived: w.now,
	}
	operation, _, _ := strings.Cut(path, "?")
	r.Finding.Operation = method + " " + operation
	w.requests[id] = r
	return r
}

// judge is a small stand-in for the ruling: the method decides, unless the request's Finding says more.
func (w *world) judge(r *Request) {
	c := w.Context(r)
	r.Listed = r.Address.Host != "other.test"
	r.Visit = !r.Listed && w.CauseOf(r).MayVisit(r)
	switch {
	case r == w.forbidden:
		r.Class = Forbidden
	case !r.Listed && !r.LoadsTab:
		r.Class = UnlistedAsset
	case !r.Listed && !r.Visit:
		r.Class = NewSite
	case r.Finding.Class == classify.Telemetry && !c.ByInput:
		r.Class = Report
	case w.marked[r.Finding.Operation] && !c.Paying:
		r.Class = Freed
	case r.Method == http.MethodGet && !r.Finding.Final && c.Probed == "":
		r.Class = Read
	default:
		r.Class = Change
	}
}
