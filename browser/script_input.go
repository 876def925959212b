package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"belay/browser/control"
	"belay/browser/gate"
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

// Admit puts a script's input to the gate. It calls deliver, which must not block, if and when the input
// may reach its tab, and otherwise says why not. When ctx ends, the input's card is withdrawn.
func (s *Script) Admit(ctx context.Context, tab string, in Input, deliver func()) error {
	b := s.browser
	defer b.pictures.holdBack()()
	if in.Verb != control.Accept {
		b.report(gate.MovedOn{Tab: tab, Why: movedOn})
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
	outcome := <-s.untilGiven(ctx, func(given func()) guard.Outcome {
		return b.run.Call(ctx, call, func(ctx context.Context) guard.Outcome {
			t, action := b.plan(call, gate.Script, tab, []control.Gesture{gesture})
			if err := b.prepare(ctx, t, &action); err != nil {
				return guard.Failure(err)
			}
			action.Recheck = func(ctx context.Context) error {
				return b.lookAgain(ctx, t, func(context.Context) ([]control.Gesture, error) {
					now, err := s.gestureOf(tab, in)
					return []control.Gesture{now}, err
				})
			}
			action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
				b.pictures.turnTo(tab)
				return b.watchOver(ctx, t, t.submit.Question, consentOf(approval), func() { deliver(); given() })
			}
			return b.submit(ctx, t.submit.Question, action)
		})
	})
	if outcome.Status == guard.Done {
		return nil
	}
	if in.Verb == control.Accept { // the click that opened the dialog is still waiting
		refused := make(chan guard.Outcome, 1)
		refused <- outcome
		b.do(func() { s.awaitedBy(tab, true, refused) })
	}
	return errors.New(outcome.Text)
}

// noteLinksTo tells the gate of the links that a tab is about to leave for an address. A GET is
// a change if a final-looking link leads to it, whichever way the script takes there.
func (s *Script) noteLinksTo(tab, address string) {
	if strings.HasPrefix(address, "http") {
		select {
		case <-s.browser.pages.NoteLinksIn(tab, address):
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
	b := s.browser
	gesture = control.Gesture{Verb: in.Verb, Text: in.Text}
	switch in.Verb {
	case control.Click:
		gesture.Control, err = b.pages.ControlAt(b.ctx, tab, in.X, in.Y)
	case control.Press:
		gesture.Control, err = b.pages.FocusedIn(b.ctx, tab)
	case control.Accept:
		gesture.Dialog = b.pages.DialogIn(tab)
	default:
	}
	return gesture, err
}
