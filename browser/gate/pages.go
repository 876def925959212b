package gate

import (
	"maps"
	"slices"
	"time"

	"belay/browser/control"
	"belay/browser/words"
)

const (
	maxTyped   = 256
	maxEntered = 200
	maxOwn     = 1000
)

// pages is what the gate knows about the open documents. Most of it ends when its document does.
type pages struct {
	typed      []string                     // what was typed in this browser, which proves nothing about a request
	entered    map[string][]control.Gesture // by frame, what has been entered and not sent
	filling    map[formScope]bool           // what a person lets the agent fill in
	last       map[string]pastInput         // by tab
	own        map[string]*string           // by operation, the tab that sends it by itself; blank for a worker
	declined   recent[key, struct{}]        // so that a page that retries by itself does not ask again
	confirming *approval                    // the one whose dialog is open
}

type pastInput struct {
	*Input
	ended time.Time // zero while it is under way
}

// formScope is a form, a dialog, or else the fields of a page that are in neither.
type formScope struct{ frame, page, form string }

func newPages() pages {
	return pages{entered: map[string][]control.Gesture{}, filling: map[formScope]bool{}, last: map[string]pastInput{}, own: map[string]*string{}}
}

func scopeOf(c *control.Facts) formScope {
	scope := formScope{frame: c.Frame, page: c.Page}
	if c.IsWithin("dialog") {
		scope.form = "dialog"
	} else if f := c.Form; f != nil {
		scope.form = f.Method + " " + f.Action + " " + f.Attrs["id"] + " " + f.Attrs["name"]
	}
	return scope
}

func (p *pages) letFill(in *Input) {
	for _, g := range in.Gestures {
		if g.Control != nil {
			p.filling[scopeOf(g.Control)] = true
		}
	}
}

func (p *pages) mayFill(in *Input) bool {
	return !slices.ContainsFunc(in.Gestures, func(g control.Gesture) bool { return g.Control == nil || !p.filling[scopeOf(g.Control)] })
}

// remember notes an input that is about to be given.
func (p *pages) remember(in *Input) {
	if in.Acts || len(in.Gestures) > 0 {
		p.last[in.Tab] = pastInput{Input: in}
	}
	for _, g := range in.Gestures {
		p.noteTyped(g)
		if c := g.Control; c != nil && g.Enters() {
			entered := p.entered[c.Frame]
			p.entered[c.Frame] = append(entered[max(0, len(entered)+1-maxEntered):], g)
		}
	}
}

func (p *pages) noteTyped(g control.Gesture) {
	text := g.Text
	switch single := len([]rune(text)) == 1; {
	case g.Verb == control.Press && single && len(p.typed) > 0:
		text = p.typed[len(p.typed)-1] + text // a word can be typed key by key
	case g.Verb == control.Press && single:
	case g.Verb != control.Type && g.Verb != control.Accept && g.Verb != control.Drop:
		return
	}
	if text != "" {
		p.typed = append(p.typed[max(0, len(p.typed)+1-maxTyped):], text)
	}
}

func (p *pages) concluded(in *Input, now time.Time) {
	if p.last[in.Tab].Input == in {
		p.last[in.Tab] = pastInput{in, now}
	}
}

func (p *pages) forgetLast(tab string) { delete(p.last, tab) }

// lastInput returns the input that ended just before a request of its tab, or of a worker.
func (p *pages) lastInput(r *Request) *Input {
	var latest pastInput
	for tab, past := range p.last {
		if (tab == r.Frame.Tab || r.Frame.Tab == "") && past.Acts && past.ended.After(latest.ended) {
			latest = past
		}
	}
	if latest.Input == nil {
		return nil
	}
	reach := lateWait
	if latest.probe != "" && latest.Act.Irreversible() && !latest.askedAgain {
		reach = undoWait
	}
	if r.Arrived.Sub(latest.ended) > reach {
		return nil
	}
	return latest.Input
}

// inheritProbe goes on holding every request while a tried control's question is answered, since no card has been shown for it.
func (p *pages) inheritProbe(in *Input) {
	last := p.last[in.Tab]
	if last.Input == nil || last.probe == "" {
		return
	}
	c := in.Control
	answers := c != nil && !c.Editable && (words.Agrees(c.Name) || c.IsWithin("dialog") && last.Act > words.Changes)
	if answers || in.AnswersDialog {
		in.probe, in.Act = last.probe, last.Act
	}
}

// takeConfirming returns the approval whose dialog an input accepts, once.
func (p *pages) takeConfirming(in *Input) *approval {
	if !in.AnswersDialog {
		return nil
	}
	a := p.confirming
	p.confirming = nil
	if a == nil || len(in.Gestures) == 0 || in.Gestures[0].Dialog == nil || !a.frames[in.Gestures[0].Dialog.Frame] {
		return nil
	}
	return a
}

// noteOwn remembers that a page sends such requests by itself. Then no input causes them, and no approval covers them.
func (p *pages) noteOwn(r *Request) {
	if len(p.own) < maxOwn {
		p.own[r.Finding.Operation] = &r.Frame.Tab
	}
}

func (p *pages) leave(frame string, isTab bool) {
	delete(p.entered, frame)
	maps.DeleteFunc(p.last, func(_ string, past pastInput) bool { return past.Frame == frame })
	maps.DeleteFunc(p.filling, func(scope formScope, _ bool) bool { return scope.frame == frame })
	maps.DeleteFunc(p.own, func(_ string, tab *string) bool { return *tab == frame || *tab == "" && isTab })
	if isTab {
		p.declined = recent[key, struct{}]{}
	}
}
