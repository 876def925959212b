package signin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/protocol"
	"belay/browser/secrets"
	"belay/credentials"
	"belay/guard"
)

// challenge is a page or frame that asked for HTTP authentication. Its fields are guarded by Signer.mu.
type challenge struct {
	tab, frame, origin string
	address            string // of the tab's page

	answer *credentials.SignIn // set while belay loads the page again
	times  int                 // how often the frame that got the answer has asked meanwhile
}

// Challenged returns the answer to Fetch.authRequired: a sign-in during browser_sign_in, and otherwise no.
func (s *Signer) Challenged(event *proto.FetchAuthRequired) proto.FetchContinueWithAuth {
	response := &proto.FetchAuthChallengeResponse{Response: proto.FetchAuthChallengeResponseResponseCancelAuth}
	if saved := s.noteChallenge(event); saved != nil {
		response = &proto.FetchAuthChallengeResponse{
			Response: proto.FetchAuthChallengeResponseResponseProvideCredentials, Username: saved.Username, Password: saved.Password.Reveal(),
		}
	}
	return proto.FetchContinueWithAuth{RequestID: event.RequestID, AuthChallengeResponse: response}
}

func (s *Signer) noteChallenge(event *proto.FetchAuthRequired) *credentials.SignIn {
	address, err := allowlist.ParseURL(event.Request.URL)
	scheme, frame := strings.ToLower(event.AuthChallenge.Scheme), string(event.FrameID)
	info, _ := s.watch.Pages.Frame(frame)
	if err != nil || event.AuthChallenge.Source == proto.FetchAuthChallengeSourceProxy || scheme != "basic" && scheme != "digest" ||
		event.ResourceType != protocol.Document || event.Request.Method != http.MethodGet || info.Tab != s.watch.Pages.CurrentTab() {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.challenge; c != nil && c.answer != nil && c.origin == address.Origin() {
		if c.times == 0 {
			c.frame, c.times = frame, 1
			s.watch.Repeats(c.origin, c.answer.Name)
			return c.answer
		}
		if c.frame == frame {
			c.times++
			s.watch.Repeats(c.origin, "") // Chromium forgets an answer that is challenged
		}
		return nil
	}
	s.challenge = &challenge{tab: info.Tab, frame: frame, origin: address.Origin(), address: event.Request.URL}
	if !info.Main {
		s.challenge.address, _, _ = strings.Cut(info.TopURL, "#") // with a fragment it would not load again
	}
	s.gate.Note(address.Origin() + " asks for a user name and password. Call browser_sign_in.")
	return nil
}

// challenged returns the challenge that the current tab's page made, if it did.
func (s *Signer) challenged() *challenge {
	tab := s.watch.Pages.CurrentTab()
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.challenge; c != nil && c.tab == tab {
		return c
	}
	return nil
}

// dropChallenge forgets a challenge whose frame is about to load another page.
func (s *Signer) dropChallenge(frame string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.challenge; c != nil && (c.frame == frame || c.tab == frame) && c.answer == nil {
		s.challenge = nil
	}
}

func (s *Signer) answerChallenge(ctx context.Context, t *attempt, saved credentials.SignIn, c *challenge) guard.Outcome {
	return s.watch.Allow(ctx, secrets.Use{
		Call: t.call, SignIn: saved, Origins: []string{c.origin}, Page: c.address, Frame: c.frame,
		Recheck: func(context.Context) error {
			if s.challenged() != c {
				return errors.New("the page changed while the card waited")
			}
			return nil
		},
	}, func(ctx context.Context) guard.Outcome { return s.loadWithSignIn(ctx, t, c) })
}

func (s *Signer) loadWithSignIn(ctx context.Context, t *attempt, c *challenge) guard.Outcome {
	saved, release, err := s.reserve(ctx, t.name)
	if err != nil {
		return secrets.Outcome(err)
	}
	defer release()
	if err := s.watch.Authenticate(ctx, saved, c.origin); err != nil {
		return secrets.Outcome(err)
	}
	defer set(s, &s.attempt, t)()
	s.mu.Lock()
	c.answer, c.times = &saved, 0
	s.mu.Unlock()
	outcome := s.gate.Give(ctx, Input{Call: t.call, Do: func(ctx context.Context) error { return s.watch.Pages.Navigate(ctx, c.address) }})
	s.mu.Lock()
	c.answer = nil
	asked, refused, frame := c.times > 0, c.times > 1, c.frame
	if !refused && s.challenge == c {
		s.challenge = nil
	}
	s.mu.Unlock()
	var status int
	if now, err := s.script.Look(ctx, []string{frame}, false); err == nil {
		status = now.Views[0].Status
	}
	switch {
	case refused || asked && denies(status):
		return s.report(ctx, t, guard.Failed, s.markRefused(ctx, saved, c.origin, true, false))
	case outcome.Status != guard.Done:
		return outcome
	case !asked:
		return s.report(ctx, t, guard.Failed, "The page was loaded again, and asked for no password.")
	case status >= http.StatusInternalServerError:
		return s.report(ctx, t, guard.Failed, fmt.Sprintf("The sign-in did not get through: the site answered with status %d. Try again later.", status))
	}
	t.notes = outcome.Text
	return s.report(ctx, t, guard.Done, fmt.Sprintf("Signed in with %q.", t.name))
}
