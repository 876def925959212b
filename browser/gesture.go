package browser

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/intent"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/tools"
	"belay/guard"
)

// maxTyped is how many typed texts are remembered for the wire gate.
const maxTyped = 256

// perform is the intent gate: it describes a tool's step to the guard, and takes it when told.
// The caller has the turn.
func (g *gate) perform(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome {
	if id := g.cardFor(step.Gestures); id != "" {
		return guard.Outcome{Status: guard.Held, Card: id}
	}
	action, seen, err := g.actionFor(ctx, call, step)
	if err != nil {
		return g.failure(err)
	}
	return g.submit(ctx, &card{gestures: step.Gestures, frames: framesOf(step.Gestures), tab: seen.tab}, action)
}

// actionFor returns a step as the guard takes it, and the sight that an approval of it rests on.
func (g *gate) actionFor(ctx context.Context, call guard.Call, step *tools.Step) (guard.Action, *sight, error) {
	a := &act{call: call, gestures: step.Gestures}
	action, approved := g.describe(a, step.Gestures)
	if len(step.Gestures) > 0 {
		action.Evidence = Evidence{Gestures: withoutPasswords(step.Gestures)}
	}
	seen := g.sightOf(step, a.control)
	if action.AlwaysAsks != "" && action.CoveredBy == "" && a.input {
		if err := g.show(ctx, seen, &action); err != nil {
			return action, nil, err
		}
	}
	if slices.ContainsFunc(step.Gestures, func(gesture control.Gesture) bool { return gesture.Arg != "" }) {
		g.offerEdits(&action, step.Gestures)
	}
	action.Recheck = func(ctx context.Context) error {
		if err := g.session.turn.takeForPress(ctx); err != nil {
			return err
		}
		defer g.session.turn.release()
		return g.lookAgain(ctx, seen)
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		return g.inTurn(ctx, approval, func() guard.Outcome {
			if approval.Card != "" {
				// The agent may have had a turn since the press.
				if err := g.lookAgain(ctx, seen); err != nil {
					return guard.Failure(fmt.Errorf("nothing was done: %w", err))
				}
			} else if a.control != nil {
				g.countInput(a.control)
			}
			if a.cover = approved; approved != nil && approval.Card != "" {
				approved.card = approval.Card
			}
			g.rememberTyping(step.Gestures)
			return g.carryOut(ctx, a, step.Do, step.Reply)
		})
	}
	return action, seen, nil
}

// describe judges a step. It returns the action, and what an approval of it would cover.
func (g *gate) describe(a *act, gestures []control.Gesture) (guard.Action, *cover) {
	action := guard.Action{
		Call: a.call, Kind: guard.KindTool, Effect: guard.Reads, Data: a.call.Args,
		View: guard.View{Title: "Use " + a.call.Tool, Approve: "Allow"},
	}
	if len(gestures) == 0 {
		return action, nil
	}
	last := gestures[len(gestures)-1]
	if last.Verb == control.Navigate {
		return g.describeNavigation(a, action, last.Text)
	}
	frame, page := g.placeOf(last)
	site, _ := allowlist.ParseURL(page)
	findings := g.judgeGestures(gestures)
	a.control, a.input, a.search = last.Control, true, findings[len(findings)-1].Search
	a.opener = g.openerOf(last, findings[len(findings)-1])
	action = gestureAction(a.call, page, gestures, findings)
	if site.Host != "" {
		action.Account = site.Origin()
		if !g.run.Sites().Match(site).Allowed {
			a.visit = site
			markUnlisted(&action, site)
		}
	}
	if last.Verb == control.Accept {
		if opener := g.takeConfirming(last.Dialog); opener != nil {
			action.CoveredBy = opener.card
			return action, opener
		}
	}
	if action.Effect == guard.Reads {
		return action, nil
	}
	c := newCover(site, frame)
	c.final = slices.ContainsFunc(findings, func(f intent.Finding) bool { return f.Final }) ||
		action.Kind == guard.KindUpload || action.Kind == guard.KindScript
	c.single = last.Verb == control.Click && strings.Contains(last.Text, "double")
	if last.Control != nil {
		c.form, c.label, c.submits = last.Control.Form, last.Control.Name, submits(last)
		if last.Verb == control.Click || last.Verb == control.Press {
			c.href = links.WithoutFragment(last.Control.Href)
		}
	}
	return action, c
}

// openerOf gives the final-looking label that was let through to open a dialog, for its own click and for
// every input to that dialog. No card has been shown for it, so whatever these fetch must have one.
func (g *gate) openerOf(gesture control.Gesture, finding intent.Finding) string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if finding.Opens != "" || gesture.Control == nil || !slices.Contains(gesture.Control.Within, "dialog") {
		g.opener = finding.Opens
	}
	return g.opener
}

// describeNavigation asks the wire gate before the tab moves, so that the page stays usable while a card waits.
func (g *gate) describeNavigation(a *act, free guard.Action, address string) (guard.Action, *cover) {
	free.View.Title, free.View.Where = "Open "+address, address
	if address == "about:blank" {
		return free, nil
	}
	r := &request{Request: protocol.Request{Method: http.MethodGet, URL: links.WithoutFragment(address), Type: typeDocument, Header: http.Header{}}}
	r.ruling = g.judge(r)
	switch r.ruling.route {
	case forbidden:
		free.Forbidden = r.ruling.reason
	case unlistedSite:
		a.visit = r.address
		return siteAction(a, r), nil
	case change:
		c := newCover(r.address)
		c.href = r.URL
		return requestAction(a, []*request{r}), c
	default:
		free.Account = r.address.Origin()
	}
	return free, nil
}

func (g *gate) judgeGestures(gestures []control.Gesture) []intent.Finding {
	sites := g.run.Sites()
	findings := make([]intent.Finding, len(gestures))
	for i, gesture := range gestures {
		_, page := g.placeOf(gesture)
		findings[i] = intent.Judge(gesture, intent.SafeOn(page, sites))
	}
	return findings
}

// placeOf returns the frame that gets a gesture, and the address of the page that owns it.
func (g *gate) placeOf(gesture control.Gesture) (frame, page string) {
	switch {
	case gesture.Dialog != nil:
		frame, page = gesture.Dialog.Frame, gesture.Dialog.Page
	case gesture.Control != nil:
		frame, page = gesture.Control.Frame, gesture.Control.Page
	}
	if info, known := g.pages.Frame(frame); known && !strings.HasPrefix(page, "http") {
		page = info.TopURL // about:srcdoc and the like
	}
	return frame, page
}

func submits(gesture control.Gesture) bool {
	if gesture.Control == nil || gesture.Control.Form == nil {
		return false
	}
	switch gesture.Verb {
	case control.Click:
		return gesture.Control.Submits
	case control.Press:
		return gesture.Control.Submits || strings.HasSuffix(gesture.Text, "Enter")
	default:
		return false
	}
}

func framesOf(gestures []control.Gesture) []string {
	var frames []string
	for _, gesture := range gestures {
		if gesture.Control != nil {
			frames = append(frames, gesture.Control.Frame)
		}
		if gesture.Dialog != nil {
			frames = append(frames, gesture.Dialog.Frame)
		}
	}
	return frames
}

func (g *gate) rememberTyping(gestures []control.Gesture) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, gesture := range gestures {
		text := gesture.Text
		switch {
		case gesture.Verb == control.Press && len([]rune(text)) == 1 && len(g.typed) > 0:
			text = g.typed[len(g.typed)-1] + text // a word can be typed key by key
		case gesture.Verb == control.Press && len([]rune(text)) == 1:
		case gesture.Verb != control.Type && gesture.Verb != control.Accept && gesture.Verb != control.Drop:
			continue
		}
		if text != "" {
			g.typed = append(g.typed[max(0, len(g.typed)+1-maxTyped):], text)
		}
	}
}
