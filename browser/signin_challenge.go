package browser

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/credentials"
	"belay/guard"
)

// challenge is a page or frame that asked for HTTP authentication. Its fields are guarded by gate.mu.
type challenge struct {
	tab, frame, origin string
	address            string // of the tab's page

	answer *credentials.SignIn // set while belay loads the page again
	times  int                 // how often the frame that got the answer has asked meanwhile
}

// onChallenge answers HTTP authentication: with a sign-in during browser_sign_in, and otherwise with no.
func (g *gate) onChallenge(params json.RawMessage) {
	var event proto.FetchAuthRequired
	if json.Unmarshal(params, &event) != nil {
		return
	}
	response := &proto.FetchAuthChallengeResponse{Response: proto.FetchAuthChallengeResponseResponseCancelAuth}
	if saved := g.noteChallenge(&event); saved != nil {
		response = &proto.FetchAuthChallengeResponse{
			Response: proto.FetchAuthChallengeResponseResponseProvideCredentials, Username: saved.Username, Password: saved.Password.Reveal(),
		}
	}
	g.conn.Send("", proto.FetchContinueWithAuth{RequestID: event.RequestID, AuthChallengeResponse: response})
}

func (g *gate) noteChallenge(event *proto.FetchAuthRequired) *credentials.SignIn {
	address, err := allowlist.ParseURL(event.Request.URL)
	scheme, frame := strings.ToLower(event.AuthChallenge.Scheme), string(event.FrameID)
	info, _ := g.pages.Frame(frame)
	if err != nil || event.AuthChallenge.Source == proto.FetchAuthChallengeSourceProxy || scheme != "basic" && scheme != "digest" ||
		event.ResourceType != typeDocument || event.Request.Method != http.MethodGet || info.Tab != g.pages.CurrentTab() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.signIns.challenge; c != nil && c.answer != nil && c.origin == address.Origin() {
		if c.times == 0 {
			c.frame, c.times, g.signIns.answered[c.origin] = frame, 1, c.answer.Name
			return c.answer
		}
		if c.frame == frame {
			c.times++
			delete(g.signIns.answered, c.origin) // Chromium forgets an answer that is challenged
		}
		return nil
	}
	g.signIns.challenge = &challenge{tab: info.Tab, frame: frame, origin: address.Origin(), address: event.Request.URL}
	if !info.Main {
		g.signIns.challenge.address, _, _ = strings.Cut(info.TopURL, "#") // with a fragment it would not load again
	}
	g.notes.add(address.Origin() + " asks for a user name and password. Call browser_sign_in.")
	return nil
}

// repeatsAnswer reports whether Chromium may add a sign-in to a request after the gate has seen it.
func (g *gate) repeatsAnswer(r *request, name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !r.isGiven() && g.signIns.answered[r.address.Origin()] == name
}

// challenged returns the challenge that the current tab's page made, if it did.
func (g *gate) challenged() *challenge {
	tab := g.pages.CurrentTab()
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.signIns.challenge; c != nil && c.tab == tab {
		return c
	}
	return nil
}

// noteDocument is told of each request that may be sent.
func (g *gate) noteDocument(r *request) {
	if r.Type != typeDocument || r.id == "" {
		return
	}
	g.signIns.keep.visit(r.address.Origin())
	g.mu.Lock()
	defer g.mu.Unlock()
	if c := g.signIns.challenge; c != nil && (c.frame == r.frame || c.tab == r.frame) && c.answer == nil {
		g.signIns.challenge = nil
	}
}

func (g *gate) answerChallenge(ctx context.Context, t *attempt, saved credentials.SignIn, c *challenge) guard.Outcome {
	return g.withDestinations(ctx, use{
		call: t.call, saved: saved, origins: []string{c.origin}, page: c.address, frame: c.frame,
		recheck: func(context.Context) error {
			if g.challenged() != c {
				return errors.New("the page changed while the card waited")
			}
			return nil
		},
	}, func(ctx context.Context) guard.Outcome { return g.loadWithSignIn(ctx, t, c) })
}

func (g *gate) loadWithSignIn(ctx context.Context, t *attempt, c *challenge) guard.Outcome {
	saved, release, err := g.reserve(ctx, t.name)
	if err != nil {
		return outcomeOf(err)
	}
	defer release()
	if err := g.recordUse(ctx, saved, "HTTP authentication", c.origin); err != nil {
		return outcomeOf(err)
	}
	g.signIns.give(g.vault(), saved.Name, saved.Password, false, c.origin)
	g.mu.Lock()
	c.answer, c.times = &saved, 0
	g.mu.Unlock()
	outcome := g.carryOut(ctx, &act{call: t.call}, func(ctx context.Context) error { return g.pages.Navigate(ctx, c.address) }, noReply)
	g.mu.Lock()
	c.answer = nil
	asked, refused, frame := c.times > 0, c.times > 1, c.frame
	if !refused && g.signIns.challenge == c {
		g.signIns.challenge = nil
	}
	g.mu.Unlock()
	var status int
	if now, err := g.secretsPage().Look(ctx, []string{frame}, false); err == nil {
		status = now.Views[0].Status
	}
	switch {
	case refused || asked && denies(status):
		return g.turnedDown(ctx, t, saved, c.origin)
	case outcome.Status != guard.Done:
		return outcome
	case !asked:
		return g.report(ctx, t, guard.Failed, "The page was loaded again, and asked for no password.")
	case status >= http.StatusInternalServerError:
		return g.report(ctx, t, guard.Failed, fmt.Sprintf("The sign-in did not get through: the site answered with status %d. Try again later.", status))
	}
	t.notes = outcome.Text
	return g.report(ctx, t, guard.Done, fmt.Sprintf("Signed in with %q.", t.name))
}
