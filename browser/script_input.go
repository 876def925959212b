package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"belay/allowlist"
	"belay/browser/control"
	"belay/guard"
	"belay/guard/policy"
)

const movedOn = "the script moved on"

// linksWait is how long a navigation waits to hear of the links on the page that it leaves.
const linksWait = 3 * time.Second

// Input is a script's click, key, answer to a dialog, or navigation.
type Input struct {
	Verb control.Verb
	X, Y float64 // of a click, in the tab's viewport
	Text string  // the key, the answer or the address
}

// scriptTools are the tools that a script's inputs count as, in rules, switches and receipts.
var scriptTools = map[control.Verb]string{
	control.Click: "browser_click", control.Press: "browser_press_key", control.Accept: "browser_handle_dialog", control.Navigate: "browser_navigate",
}

// Admit is the intent gate for a script. It calls deliver, which must not block, if and when the input
// may reach its tab, and otherwise says why not. When ctx ends, the input's card is withdrawn.
func (s *Script) Admit(ctx context.Context, tab string, in Input, deliver func()) error {
	g := s.gate
	g.pictures.postpone()
	defer g.pictures.schedule()
	if in.Verb != control.Accept {
		g.abandon(movedOn, func(r *request) bool { return s.tabOf(r) == tab })
	}
	gesture, err := s.gestureOf(tab, in)
	if err != nil {
		return fmt.Errorf("belay could not see what this input would reach: %w", err)
	}
	if in.Verb == control.Navigate {
		s.noteLinksTo(tab, in.Text)
	} else if gesture.Control != nil {
		s.noteLinksTo(tab, gesture.Control.Href)
	}
	call := s.callFor(in, gesture)
	outcome := s.await(ctx, g.run.Call(ctx, call, func(ctx context.Context) guard.Outcome {
		g.run.Evidence(ctx, Evidence{Gestures: withoutPasswords([]control.Gesture{gesture})})
		c, action := s.describe(&act{call: call, ctx: g.ctx}, tab, gesture, deliver)
		action.Recheck = func(context.Context) error { return s.unchanged(tab, in, gesture) }
		return g.submit(ctx, c, action)
	}))
	if outcome.Status == guard.Done {
		return nil
	}
	if in.Verb == control.Accept {
		s.join(tab, func(q *sequel) { q.expect() <- outcome }) // the click that opened the dialog is still waiting
	}
	return errors.New(outcome.Text)
}

// noteLinksTo tells the wire gate of the links that a tab is about to leave for an address. A GET is
// a change if a final-looking link leads to it, whichever way the script takes there.
func (s *Script) noteLinksTo(tab, address string) {
	if strings.HasPrefix(address, "http") {
		select {
		case <-s.gate.pages.NoteLinksIn(tab, address):
		case <-time.After(linksWait):
		}
	}
}

// callFor numbers each call, so that none joins an earlier one's card.
func (s *Script) callFor(in Input, gesture control.Gesture) guard.Call {
	args := map[string]any{"step": s.steps.Add(1)}
	switch in.Verb {
	case control.Navigate:
		args["url"] = in.Text
	case control.Press:
		args["key"] = in.Text
	default:
	}
	if gesture.Control != nil {
		args["element"] = gesture.Control.Name
	}
	encoded, _ := json.Marshal(args)
	return guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: scriptTools[in.Verb], Args: encoded}
}

func (s *Script) gestureOf(tab string, in Input) (gesture control.Gesture, err error) {
	g := s.gate
	gesture = control.Gesture{Verb: in.Verb, Text: in.Text}
	switch in.Verb {
	case control.Click:
		gesture.Control, err = g.pages.ControlAt(g.ctx, tab, in.X, in.Y)
	case control.Press:
		gesture.Control, err = g.pages.FocusedIn(g.ctx, tab)
	case control.Accept:
		gesture.Dialog = g.pages.DialogIn(tab)
	default:
	}
	return gesture, err
}

func (s *Script) unchanged(tab string, in Input, then control.Gesture) error {
	now, err := s.gestureOf(tab, in)
	if err != nil || !sameGesture(then, now) {
		return errors.New("the control, its form or the amounts beside it changed while the card waited")
	}
	return nil
}

// describe asks only about a final-looking input. What any other input sends is left to the wire gate.
func (s *Script) describe(a *act, tab string, gesture control.Gesture, deliver func()) (*card, guard.Action) {
	g := s.gate
	var action guard.Action
	var approved *cover
	if gesture.Verb == control.Navigate {
		action = s.describeNavigation(a.call, gesture.Text)
	} else {
		action, approved = g.describe(a, []control.Gesture{gesture})
	}
	if site, _ := allowlist.ParseURL(action.Account); action.Kind == guard.KindSite && !g.visited(site) {
		action.Kind, action.Site, action.AlwaysAsks = guard.KindTool, "", "" // the script's own routing made up the page
	}
	typing := approved != nil && !approved.final && gesture.Verb != control.Click
	if typing || gesture.Verb == control.Accept && s.lastInput(tab).confirms {
		action.Effect, action.AlwaysAsks, approved = guard.Reads, "", nil
	}
	if approved != nil {
		action.View.Fields = append(action.View.Fields, approved.requestFields()...)
	}
	if action.AlwaysAsks != "" {
		s.showing(tab, func() { action.View.Picture = g.pictures.take(g.ctx, a.control) })
	}
	action.Run = func(_ context.Context, approval guard.Approval) guard.Outcome {
		s.remember(a, tab, gesture.Verb, approved, approval)
		deliver()
		return guard.Success("Given to the page.")
	}
	return &card{frames: framesOf([]control.Gesture{gesture})}, action
}

// describeNavigation leaves an unlisted site to the wire gate, since the script's own routing may answer for it.
func (s *Script) describeNavigation(call guard.Call, address string) guard.Action {
	action := guard.Action{Call: call, Kind: guard.KindTool, Effect: guard.Reads, Data: call.Args, View: guard.View{Title: "Open a page", Approve: "Open it"}}
	if site, err := allowlist.ParseURL(address); err == nil {
		if action.Account = site.Origin(); s.gate.wall.Own(site) {
			action.Forbidden = "that address is belay's own"
		}
	}
	return action
}

func (s *Script) remember(a *act, tab string, verb control.Verb, approved *cover, approval guard.Approval) {
	g := s.gate
	s.showing(tab, func() {})
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(s.inputs, func(_ string, last lastInput) bool { return time.Since(last.at) > coverTime })
	if verb == control.Accept {
		if last, ok := s.inputs[tab]; ok {
			last.confirms = false // one approval, one confirm()
			s.inputs[tab] = last
		}
		return
	}
	s.inputs[tab] = lastInput{act: a, at: time.Now(), confirms: approved != nil}
	if approved != nil {
		approved.card, approved.exact, approved.until = approval.Card, true, time.Now().Add(coverTime)
		a.cover = approved
	}
}

func (s *Script) lastInput(tab string) lastInput {
	s.gate.mu.Lock()
	defer s.gate.mu.Unlock()
	return s.recent(tab)
}

// recent is lastInput, with gate.mu held.
func (s *Script) recent(tab string) lastInput {
	if last := s.inputs[tab]; time.Since(last.at) < coverTime {
		return last
	}
	return lastInput{}
}

// showing makes a tab the one that pictures show, at least while do runs.
func (s *Script) showing(tab string, do func()) {
	s.camera.Lock()
	defer s.camera.Unlock()
	s.gate.pages.Use(tab)
	do()
}

// await follows a card to its end, and withdraws it when ctx ends.
func (s *Script) await(ctx context.Context, outcome guard.Outcome) guard.Outcome {
	g := s.gate
	for outcome.Status == guard.Held && g.ctx.Err() == nil {
		card := outcome.Card
		stop := context.AfterFunc(ctx, func() { g.run.Withdraw(card, movedOn) })
		outcome = g.run.Await(g.ctx, card)
		stop()
	}
	if outcome.Status != guard.Done && outcome.Status != guard.Held {
		s.tell(outcome.Text)
	}
	return outcome
}
