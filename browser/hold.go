package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"belay/browser/tools"
	"belay/guard"
	"belay/guard/policy"
)

// How many of a run's requests may be held when one more comes. A page's own writes so leave room
// for those of an input, and these for those of an approved action.
const (
	maxHeldByItself = 200
	maxHeldByInput  = 400
	maxHeldCovered  = 600
)

// hold keeps a request until a person has decided. It belongs to the action under way if that
// caused it, and is otherwise the page's own doing, for which no call waits.
func (g *gate) hold(r *request) {
	if script := g.script.Load(); script != nil {
		if g.keep(r, maxHeldByItself) {
			g.park(r)
			script.hold(r)
		}
		return
	}
	navigates := r.Type == typeDocument && g.isTab(r)
	g.mu.Lock()
	a := g.act
	caused := a != nil && (a.input || navigates && r.frame == g.pages.CurrentTab())
	if caused && !navigates && g.background.isOwn(r) {
		caused, a.mingled = false, true
	}
	limit := maxHeldByItself
	if caused {
		limit = maxHeldByInput
	}
	kept := g.keepLocked(r, limit)
	behind := kept && g.waitsBehind(r, caused)
	if caused && !behind {
		a.held, r.cause = append(a.held, r), a
	}
	g.mu.Unlock()
	if !kept {
		g.turnAway(r)
		return
	}
	g.park(r)
	switch {
	case caused || behind:
	case navigates || r.ruling.route != change:
		g.askAlone(r)
	default:
		g.addToBacklog(r)
	}
}

// keep counts a request as held, or fails it if too many are.
func (g *gate) keep(r *request, limit int) bool {
	g.mu.Lock()
	kept := g.keepLocked(r, limit)
	g.mu.Unlock()
	if !kept {
		g.turnAway(r)
	}
	return kept
}

func (g *gate) keepLocked(r *request, limit int) bool {
	room := len(g.held) < limit
	if room {
		g.held[r] = struct{}{}
	}
	return room
}

func (g *gate) turnAway(r *request) {
	g.notes.once("held", fmt.Sprintf("More than %d of the page's requests wait for a person, so further ones fail.", maxHeldByItself))
	g.block(r)
}

// park tells the driver not to wait for a held request.
func (g *gate) park(r *request) {
	resume := g.pages.Park(r.networkID, r.frame, r.Type == typeDocument && g.isTab(r))
	g.mu.Lock()
	_, held := g.held[r]
	if held {
		r.resume = resume
	}
	g.mu.Unlock()
	if !held {
		resume()
	}
}

// unhold returns those of the requests that were still held. The caller must send or block them.
func (g *gate) unhold(requests []*request) []*request {
	var freed []*request
	var resumes []func()
	g.mu.Lock()
	for _, r := range requests {
		if _, held := g.held[r]; held {
			delete(g.held, r)
			freed = append(freed, r)
			if r.resume != nil {
				resumes = append(resumes, r.resume)
			}
			r.resume, r.card = nil, nil
		}
	}
	g.mu.Unlock()
	for _, resume := range resumes {
		resume()
	}
	return freed
}

func (g *gate) stillHeld(requests []*request) []*request {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(requests), func(r *request) bool {
		_, held := g.held[r]
		return !held
	})
}

func (g *gate) hasOutlived(r *request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return r.outlived
}

// release sends approved requests, in the order that the page made them.
func (g *gate) release(requests []*request) guard.Outcome {
	sent := 0
	for _, r := range g.unhold(requests) {
		if g.sendApproved(r) == nil {
			sent++
			g.noteSent(r)
		}
	}
	g.judgeRepeats(requests)
	switch sent {
	case 0:
		return guard.Failure(errAbandoned)
	case len(requests):
		return guard.Success("Sent.")
	}
	return guard.Success(fmt.Sprintf("Sent %d of %d requests. The page had stopped waiting for the others.", sent, len(requests)))
}

// askAboutHeld puts what an action's page tried to send to the guard: one card for its changes,
// and one for each request that goes somewhere new.
func (g *gate) askAboutHeld(a *act) (outcome guard.Outcome, asked bool) {
	var changes []*request
	for _, r := range g.stillHeld(a.held) {
		if r.ruling.route == change && g.hasOutlived(r) {
			g.addToBacklog(r)
		} else if r.ruling.route == change {
			changes = append(changes, r)
		} else if next := g.ask(a, []*request{r}, false); !asked {
			outcome, asked = next, true
		}
	}
	if len(changes) > 0 {
		if next := g.ask(a, changes, false); !asked {
			outcome, asked = next, true
		}
	}
	return outcome, asked
}

// askAlone files a card for a request that no call waits for.
func (g *gate) askAlone(r *request) {
	if g.dropDeclined(r) {
		return
	}
	outcome := g.ask(&act{ctx: g.ctx, call: pageCall}, []*request{r}, true)
	g.notes.add(fmt.Sprintf("By itself, the page asked for %s. %s", r.brief(), fateOf(outcome)))
}

// pageCall stands for the call behind a request that no call caused.
var pageCall = guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_request", Args: json.RawMessage("{}")}

// ask files one card for held requests. Its approval sends them, and covers what the page does next.
func (g *gate) ask(cause *act, requests []*request, background bool) guard.Outcome {
	first := requests[0]
	var action guard.Action
	switch first.ruling.route {
	case unlistedSite:
		action = siteAction(cause, first)
	case credential:
		action = requestAction(cause, requests)
		first.ruling.signIn.Describe(&action)
	default:
		action = requestAction(cause, requests)
	}
	action.Background = background
	if cause.input {
		action.View.Picture = g.pictures.take(cause.ctx, cause.control)
	}
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		return g.inTurn(ctx, approval, func() guard.Outcome { return g.resume(ctx, cause, requests, approval) })
	}
	return g.submit(cause.ctx, &card{gestures: cause.gestures, requests: requests, uncalled: background}, action)
}

// resume goes on with an action whose requests were approved.
func (g *gate) resume(ctx context.Context, cause *act, requests []*request, approval guard.Approval) guard.Outcome {
	a := &act{call: cause.call, gestures: cause.gestures, control: cause.control, input: cause.input, search: cause.search, visit: cause.visit, arrived: cause.arrived}
	first := requests[0]
	do := func(context.Context) error {
		if outcome := g.release(requests); outcome.Status != guard.Done {
			return errAbandoned
		}
		return nil
	}
	if first.ruling.route == change {
		a.cover = coverFor(requests, approval)
	} else {
		// The person agreed to where it goes. What it does there is still to be judged.
		if err := g.admitDestination(ctx, a, first, approval); err != nil {
			g.drop(requests)
			return guard.Failure(err)
		}
		do = func(context.Context) error { return g.reroute(requests) }
	}
	if g.isScripted() {
		return g.carryOut(ctx, a, do, func(context.Context) (tools.Reply, error) { return tools.Reply{Text: "Sent."}, nil })
	}
	settled := func(ctx context.Context) error {
		err := do(ctx)
		g.pages.Settle(ctx)
		return err
	}
	if outcome, resumed := g.resumeSignIn(ctx, a, requests, settled); resumed {
		return outcome
	}
	return g.carryOut(ctx, a, settled, func(ctx context.Context) (tools.Reply, error) { return tools.Report(ctx, g.pages) })
}

func (g *gate) admitDestination(ctx context.Context, a *act, r *request, approval guard.Approval) error {
	if r.ruling.route == credential {
		r.admitted = !r.ruling.finding.Final // its card showed the request, but not as something final
		return r.ruling.signIn.NewDestination.Admit(ctx, approval)
	}
	a.visit, a.arrived = r.address, false
	return nil
}

func (g *gate) reroute(requests []*request) error {
	freed := g.unhold(requests)
	if len(freed) == 0 {
		return errAbandoned
	}
	for _, r := range freed {
		g.events.push(func() { g.route(r) })
	}
	g.events.drain(g.ctx)
	return nil
}

func coverFor(requests []*request, approval guard.Approval) *cover {
	if approval.Choice != guard.Once {
		return nil // a request that only reads is no approval of a change
	}
	c := newCover(requests[0].address)
	if requests[0].socket != nil {
		c.site = requests[0].origin()
	}
	c.card, c.left = approval.Card, len(requests)
	for _, r := range requests {
		c.record(r, true)
		c.final = c.final || r.ruling.finding.Final
	}
	return c
}

// drop fails requests, and those that wait behind them.
func (g *gate) drop(requests []*request) {
	for _, r := range g.unhold(slices.Concat(requests, g.takeRepeats(requests))) {
		g.block(r)
	}
}

// stillWanted fails when a card's requests can no longer be sent.
func (g *gate) stillWanted(requests []*request) error {
	if len(g.stillHeld(requests)) == 0 {
		return errors.New("the page stopped waiting for its request")
	}
	return nil
}
