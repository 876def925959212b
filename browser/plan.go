package browser

import (
	"net/http"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/intent"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/view"
	"belay/guard"
)

// plan judges the gestures of one step, whoever their author is. It returns the step's task, and its
// action as a person would be asked about it.
func (b *guarded) plan(call guard.Call, author gate.Author, tab string, gestures []control.Gesture) (*task, guard.Action) {
	in := &gate.Input{Author: author, Tab: tab, Gestures: gestures, AnswersDialog: call.Tool == "browser_handle_dialog"}
	in.Acts = in.AnswersDialog
	t := b.newTask(call, in)
	action := guard.Action{
		Call: call, Kind: guard.KindTool, Effect: guard.Reads, Data: call.Args, View: guard.View{Title: "Use " + call.Tool, Approve: "Allow"},
	}
	if len(gestures) == 0 {
		return t, action
	}
	if last := gestures[len(gestures)-1]; last.Verb == control.Navigate {
		action = b.planNavigation(t, action, last.Text)
	} else {
		action = b.planInput(t)
	}
	return t, action
}

func (b *guarded) planInput(t *task) guard.Action {
	in := t.input
	var page string
	in.Frame, page = b.placeOf(in.Gestures[len(in.Gestures)-1])
	if frame, known := b.pages.Frame(in.Frame); known {
		in.Tab = frame.Tab
	}
	t.judge(page, b.run.Sites(), b.run.TypesFreely)
	b.trail.leadUpTo(t)
	// A script's own routing can make up a page of any site, and its typing sends nothing.
	if in.Author == gate.Script && (!b.visited(in.Site) || in.Weight == gate.Typing) {
		in.Visit = allowlist.Address{}
	}
	return t.action()
}

// judge fills in what the rules and the words make of a task's gestures on a page.
func (t *task) judge(page string, sites *allowlist.List, typesFreely func(origin string) bool) {
	in := t.input
	findings := make([]intent.Finding, len(in.Gestures))
	for i, gesture := range in.Gestures {
		own := page
		if gesture.Control != nil && strings.HasPrefix(gesture.Control.Page, "http") {
			own = gesture.Control.Page // a form's fields can be in several frames
		}
		findings[i] = intent.Judge(gesture, intent.SafeOn(own, sites))
	}
	t.shown = view.Step{Call: t.call, Page: page, Gestures: in.Gestures, Findings: findings, ByScript: in.Author == gate.Script}
	last := len(findings) - 1
	in.Control, in.Acts, in.Search = in.Gestures[last].Control, true, findings[last].Search
	weigh(in, findings)
	if in.Site, _ = allowlist.ParseURL(page); in.Site.Host == "" {
		return
	}
	if in.Listed = sites.Match(in.Site).Allowed; !in.Listed {
		in.Visit = in.Site
	}
	in.TypesFreely = in.Weight == gate.Typing && typesFreely(in.Site.Origin())
}

// action describes a task's input with all that has been read about it so far.
func (t *task) action() guard.Action {
	action := view.Input(t.shown)
	if t.input.Visit.Host != "" {
		view.MarkUnlisted(&action, t.input.Visit)
	}
	action.OffersTyping = t.input.Weight == gate.Typing && action.Kind == guard.KindType && t.input.Listed
	return action
}

// weigh sums up the findings on a step's gestures.
func weigh(in *gate.Input, findings []intent.Finding) {
	for i, finding := range findings {
		verb, weight := in.Gestures[i].Verb, gate.Harmless
		switch {
		case finding.Final && finding.Probe && len(findings) == 1:
			weight = gate.Scripted
		case finding.Final:
			weight = gate.Final
		case finding.Asks && (verb == control.Script || verb == control.Click):
			weight = gate.Asks
		case finding.Asks:
			weight = gate.Typing
		case finding.Opens != "":
			weight, in.Label = gate.Opener, finding.Opens
		}
		if finding.Final {
			in.Label = finding.Button
			if c := in.Gestures[i].Control; c != nil && c.Name != "" {
				in.Label = c.Name
			}
		}
		in.Weight, in.Act = max(in.Weight, weight), max(in.Act, finding.Act)
	}
	in.Unbounded = slices.ContainsFunc(in.Gestures, func(g control.Gesture) bool { return g.Verb == control.Script || len(g.Files) > 0 })
}

// planNavigation judges an address before the tab moves, so that the page stays usable while a card waits.
func (b *guarded) planNavigation(t *task, free guard.Action, address string) guard.Action {
	free.View.Title, free.View.Where = "Open "+address, address
	if address == "about:blank" {
		return free
	}
	r := &gate.Request{
		Request:  protocol.Request{Method: http.MethodGet, URL: links.WithoutFragment(address), Type: protocol.Document, Header: http.Header{}},
		LoadsTab: true, Handle: &passage{},
	}
	b.do(func() { r.Ruling = b.judge(r) })
	in := t.input
	switch free.Account = r.Address.Origin(); {
	case in.Author == gate.Script: // its own routing may answer for the address, so only the real request asks
		if b.wall.Own(r.Address) {
			free.Forbidden = r.Reason
		}
	case r.Class == gate.Forbidden:
		free.Forbidden, free.Account = r.Reason, ""
	case r.Class == gate.NewSite:
		in.Visit = r.Address
		return view.Site(t.cause(), r)
	case r.Class == gate.Change:
		in.Weight, in.Act, in.Opens, in.Site, in.Listed = gate.Final, r.Finding.Act, r.URL, r.Address, r.Listed
		return view.RequestCard(t.cause(), []*gate.Request{r}, nil)
	}
	return free
}

// placeOf returns the frame that gets a gesture, and the address of the page that owns it.
func (b *guarded) placeOf(gesture control.Gesture) (frame, page string) {
	switch {
	case gesture.Dialog != nil:
		frame, page = gesture.Dialog.Frame, gesture.Dialog.Page
	case gesture.Control != nil:
		frame, page = gesture.Control.Frame, gesture.Control.Page
	}
	if info, known := b.pages.Frame(frame); known && !strings.HasPrefix(page, "http") {
		page = info.TopURL // about:srcdoc and the like
	}
	return frame, page
}
