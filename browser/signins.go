package browser

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/secrets"
	"belay/browser/signin"
	"belay/browser/takeover"
	"belay/browser/tools"
	"belay/guard"
)

// signInGate is the gate as the packages secrets, signin and takeover use it.
type signInGate struct{ *gate }

func (g *gate) startSignIns() {
	options, port := g.session.options, signInGate{g}
	g.watch = secrets.NewWatch(secrets.Options{Run: g.run, Vault: options.Vault, Log: options.Log, Pages: g.pages, Gate: port})
	g.signer = signin.New(signin.Options{Watch: g.watch, Gate: port, Mail: options.Mail})
	g.takeOver = takeover.New(takeover.Options{Watch: g.watch, Gate: port, Keep: g.signer.Keep})
}

func (g *gate) endSignIns() {
	g.takeOver.Close()
	if g.alive() {
		g.signer.Keep(g.ctx)
	}
}

// TakeOver returns the run's page for a person to take over.
func (s *Session) TakeOver() (*takeover.Page, error) {
	if g := s.current(); g != nil && g.alive() {
		return g.takeOver, nil
	}
	return nil, takeover.ErrNoPage
}

func (g signInGate) Perform(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome {
	return g.perform(ctx, call, step)
}

func (g signInGate) Recheck(ctx context.Context, step *tools.Step) error {
	return g.lookAgain(ctx, &sight{step: step})
}

func (g signInGate) Failure(err error) guard.Outcome { return g.failure(err) }
func (g signInGate) Note(text string)                { g.notes.add(text) }
func (g signInGate) NavigationCard() string          { return g.navigationCard() }

func (g signInGate) Submit(ctx context.Context, frame, origin string, action guard.Action) guard.Outcome {
	if site, err := allowlist.ParseURL(origin); err == nil && !g.run.Sites().Match(site).Allowed {
		markUnlisted(&action, site)
	}
	recheck, run := action.Recheck, action.Run
	action.Recheck = func(ctx context.Context) error { return g.BetweenCalls(ctx, func() error { return recheck(ctx) }) }
	action.Run = func(ctx context.Context, approval guard.Approval) guard.Outcome {
		return g.inTurn(ctx, approval, func() guard.Outcome { return run(ctx, approval) })
	}
	return g.submit(ctx, &card{frames: []string{frame}}, action)
}

func (g signInGate) BetweenCalls(ctx context.Context, do func() error) error {
	if err := g.session.turn.takeForPress(ctx); err != nil {
		return err
	}
	defer g.session.turn.release()
	return do()
}

func (g signInGate) GiveAs(ctx context.Context, _ string, input func(context.Context) error) error {
	return input(ctx)
}

func (g signInGate) Give(ctx context.Context, input signin.Input) guard.Outcome {
	return g.carryOut(ctx, &act{call: input.Call, control: input.Control, input: input.Control != nil}, input.Do, noReply)
}

func noReply(context.Context) (tools.Reply, error) { return tools.Reply{}, nil }

func (g signInGate) Holding(_ context.Context, progress signin.Progress) bool {
	g.events.push(func() {
		var aside []*request
		g.mu.Lock()
		if a := g.act; a != nil && progress != signin.Unsent {
			a.input = a.input && progress != signin.Answered
			a.held = slices.DeleteFunc(a.held, func(r *request) bool {
				beside := r.ruling.route == change && r.Type != typeDocument
				if beside {
					aside = append(aside, r)
				}
				return beside
			})
		}
		g.mu.Unlock()
		for _, r := range g.stillHeld(aside) {
			g.addToBacklog(r)
		}
	})
	g.events.drain(g.ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.act != nil && (len(g.act.held) > 0 || g.act.overruled != nil)
}

func (g *gate) onChallenge(params json.RawMessage) {
	var event proto.FetchAuthRequired
	if json.Unmarshal(params, &event) == nil {
		g.conn.Send("", g.signer.Challenged(&event))
	}
}

func (g *gate) forSignIns(r *request, found ruling) secrets.Request {
	described := secrets.Request{
		Request: r.Request, Origin: r.address.Origin(), NetworkID: r.networkID, Frame: r.frame, Redirected: r.previous != "",
		Planned: r.isGiven(), Finding: found.finding, Changes: found.route == change, ByPerson: g.takeOver.Holder() != "",
	}
	if r.socket != nil {
		described.Handshake = r.socket.head
	}
	return described
}

// judgeSecrets has the last word on a request to a place that the run may reach: a secret goes only to its destinations.
func (g *gate) judgeSecrets(r *request, found ruling) ruling {
	if masking := g.watch.Masking(r.Request); masking.Hide != nil {
		found.hide, found.warning, found.finding.Summary = masking.Hide, masking.Warning, masking.Hide(found.finding.Summary)
		for i, field := range found.finding.Fields {
			found.finding.Fields[i].Value = masking.Hide(field.Value)
		}
	}
	if found.route != read && found.route != change {
		return found
	}
	switch found.signIn = g.signer.Judge(g.ctx, g.forSignIns(r, found)); {
	case found.signIn.Forbidden != "":
		return ruling{reason: found.signIn.Forbidden, hide: found.hide}
	case found.signIn.NewDestination != nil:
		found.route = credential
	}
	return found
}

// sendForSignIn puts a change to the guard as part of a sign-in or as a person's doing, if it is one.
func (g *gate) sendForSignIn(r *request) bool {
	if r.admitted { // its credential card showed it
		g.send(r)
		return true
	}
	requests, described := []*request{r}, g.forSignIns(r, r.ruling)
	action := requestAction(&act{call: pageCall}, requests)
	if person := g.takeOver.Author(described); r.ruling.signIn.PartOf != "" {
		r.ruling.signIn.Describe(&action)
	} else if person != "" {
		takeover.Describe(&action, described, person)
	} else {
		return false
	}
	defer g.pages.Busy()()
	if !g.keep(r, maxHeldCovered) {
		return true
	}
	action.Background, action.Run = true, func(context.Context, guard.Approval) guard.Outcome { return g.release(requests) }
	outcome := g.submit(g.ctx, &card{requests: requests}, action)
	if outcome.Status == guard.Held {
		g.park(r)
	}
	g.mu.Lock()
	a := g.act
	g.mu.Unlock()
	if outcome.Status != guard.Done && outcome.Status != guard.Failed && a != nil && a.call.Tool == signin.Tool.Name {
		g.interrupt(a, outcome)
	}
	return true
}

// resumeSignIn lets a sign-in that stopped at approved requests send them, and follow them to its end.
func (g *gate) resumeSignIn(ctx context.Context, a *act, requests []*request, send func(context.Context) error) (guard.Outcome, bool) {
	if a.call.Tool != signin.Tool.Name {
		return guard.Outcome{}, false
	}
	var described []secrets.Request
	for _, r := range requests {
		described = append(described, g.forSignIns(r, r.ruling))
	}
	sent := false
	outcome, resumed := g.signer.Resume(ctx, described, func(ctx context.Context, await func(context.Context) error) guard.Outcome {
		sent = true
		return g.carryOut(ctx, a, func(ctx context.Context) error {
			if err := send(ctx); err != nil {
				return err
			}
			return await(ctx)
		}, noReply)
	})
	if resumed && !sent {
		g.drop(requests)
	}
	return outcome, resumed
}

var errTakenOver = errors.New("a person has taken over the page. Connect again when they have handed it back")
