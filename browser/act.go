package browser

import (
	"context"
	"errors"
	"fmt"
	"time"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/page"
	"belay/browser/tools"
	"belay/guard"
	"belay/internal/workdir"
)

// stragglerTime is how long the gate looks out for requests that belong with an approved action or
// with ones just held. Workers and sockets send without the page's settling showing it. It is spent
// only where a person takes part, to save them a second card.
const stragglerTime = 40 * time.Millisecond

// act is one action while it is being carried out, from its input until the page has settled.
type act struct {
	call     guard.Call
	ctx      context.Context
	gestures []control.Gesture
	control  *control.Facts // what the input went to, if anything
	input    bool           // the page's requests answer an input, rather than being its own doing
	search   *control.Form
	opener   string // the final-looking label that led here with no card
	cover    *cover
	visit    allowlist.Address // the unlisted site of which one page may load meanwhile

	// Guarded by gate.mu.
	held      []*request
	mingled   bool           // the page sent a request of its own kind meanwhile, which may yet be the action's
	arrived   bool           // that page has been asked for
	overruled *guard.Outcome // what became of a request that the action needed
	passed    Evidence       // what was let through as a read, but for plain subresources
}

// carryOut gives an input, puts to the guard what the page tried to send, and reads the result.
// The caller has the turn.
func (g *gate) carryOut(ctx context.Context, a *act, do func(context.Context) error, read func(context.Context) (tools.Reply, error)) guard.Outcome {
	g.begin(ctx, a)
	err := do(ctx)
	g.end(ctx, a)
	if len(a.passed.Requests) > 0 {
		g.run.Evidence(ctx, a.passed)
	}
	g.pictures.schedule()
	if outcome, asked := g.askAboutHeld(a); asked {
		return g.afterApproved(a, outcome)
	}
	if a.overruled != nil {
		return g.afterApproved(a, *a.overruled)
	}
	if err != nil {
		return g.failure(g.explain(a, err))
	}
	g.signer.AfterInput(ctx)
	reply, err := read(ctx)
	if err != nil {
		return g.failure(err)
	}
	if a.cover != nil && a.control != nil {
		if frame, known := g.pages.Frame(a.control.Frame); known && frame.Tab != g.pages.CurrentTab() {
			reply.Text += "\nIt was done in another tab than the current one. Select that tab with browser_tabs to see its page."
		}
	}
	outcome := guard.Outcome{Status: guard.Done, Text: reply.Text + g.notes.take(g.watch.Redact), Value: reply.Value, Files: reply.Files}
	outcome.BrokenPage, outcome.PageAsks = reply.BrokenPage, reply.PageAsks
	if reply.Image != nil {
		outcome.Images = []guard.Image{{MIME: reply.MIME, Data: reply.Image}}
	}
	return outcome
}

// afterApproved keeps the agent from taking a later request's fate for that of the whole action.
func (g *gate) afterApproved(a *act, outcome guard.Outcome) guard.Outcome {
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.cover == nil || a.cover.left == 0 {
		return outcome
	}
	return outcome.After("The approved action that led to this has already reached the site: do not repeat it.")
}

func (g *gate) begin(ctx context.Context, a *act) {
	// A request that was held must reach the guard even if the caller has gone.
	a.ctx = context.WithoutCancel(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	if a.cover != nil {
		a.cover.until, a.cover.exact = time.Now().Add(coverTime), g.isScripted()
	}
	if a.visit.Host != "" && !g.run.Sites().Match(a.visit).Allowed { // a visit to a site just added would outlast revoking it
		g.visits[a.visit.Rule()] = a.visit
	}
	g.act = a
}

func (g *gate) end(ctx context.Context, a *act) {
	g.events.drain(g.ctx)
	g.mu.Lock()
	holding := len(a.held) > 0
	g.mu.Unlock()
	if holding || a.cover != nil {
		time.Sleep(stragglerTime)
		if !holding && !g.isScripted() {
			g.pages.Settle(ctx)
		}
		g.events.drain(g.ctx)
	}
	g.mu.Lock()
	g.act = nil
	mingled := a.mingled
	g.mu.Unlock()
	if mingled { // so that the reply says what became of it
		g.events.push(g.fileBacklog)
		g.events.drain(g.ctx)
	}
}

// interrupt makes an outcome the reply of the action under way, unless it has one already.
func (g *gate) interrupt(a *act, outcome guard.Outcome) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.act == a && a.overruled == nil {
		a.overruled = &outcome
	}
}

// inTurn runs an approved action with the browser to itself. One that needed no card already has it.
func (g *gate) inTurn(ctx context.Context, approval guard.Approval, run func() guard.Outcome) guard.Outcome {
	if approval.Card != "" {
		if err := g.session.turn.takeForPress(ctx); err != nil {
			return guard.Failure(err)
		}
		defer g.session.turn.release()
		g.pictures.postpone()
	}
	return run()
}

// explain adds what the wall knows to Chromium's bare error for a page that did not load.
func (g *gate) explain(a *act, err error) error {
	for _, seen := range a.passed.Requests {
		address, parseErr := allowlist.ParseURL(seen.URL)
		if parseErr != nil || seen.Type != typeDocument {
			continue
		}
		if why := g.wall.Failure(address); why != "" {
			return fmt.Errorf("%w: %s", err, why)
		}
	}
	return err
}

func (g *gate) failure(err error) guard.Outcome {
	if id := g.navigationCard(); id != "" && errors.Is(err, page.ErrParked) {
		err = fmt.Errorf("this tab is about to load a page, which waits for a person on card %s. "+
			"Call approval_wait with that id, or navigate elsewhere to withdraw it", id)
	}
	if errors.Is(err, workdir.ErrOutside) {
		return guard.Refusal("%s", err)
	}
	outcome := guard.Failure(err)
	outcome.Text += g.notes.take(g.watch.Redact)
	return outcome
}
