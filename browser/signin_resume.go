package browser

import (
	"context"
	"net/http"
	"slices"

	"belay/credentials"
	"belay/guard"
)

// pausedSignIn returns the step of a sign-in that stopped at a held request, such as a redirect to a new destination.
func (g *gate) pausedSignIn(cause *act, r *request) *submission {
	g.mu.Lock()
	s := g.signIns.paused
	paused := s != nil && s.act == cause
	continues := paused && (r.Type == typeDocument || s.waiting[r.networkID])
	g.mu.Unlock()
	if continues || paused && r.Method == http.MethodPost && g.carries(r, s) && s.Includes(r.Request, r.ruling.finding, true) {
		return s
	}
	return nil
}

func (g *gate) carries(r *request, s *submission) bool {
	carried, _ := g.carriedBy(r) // such a request is refused when it is judged again
	return slices.ContainsFunc(carried, func(saved credentials.SignIn) bool { return saved.Name == s.name })
}

// resumeSignIn sends the approved requests of a paused step, and follows it to its end as if it had not
// stopped. Otherwise a password that the site then refuses would be tried again.
func (g *gate) resumeSignIn(ctx context.Context, s *submission, a *act, requests []*request, send func(context.Context) error) guard.Outcome {
	_, release, err := g.reserve(ctx, s.name)
	if err != nil {
		g.drop(requests)
		return outcomeOf(err)
	}
	g.mu.Lock()
	s.act, s.sent, s.waiting = a, true, map[string]bool{}
	for _, r := range requests {
		if r.networkID != "" {
			s.waiting[r.networkID] = true
		}
	}
	g.mu.Unlock()
	next, outcome := g.follow(ctx, s, send)
	release()
	if next != nil {
		return g.advance(ctx, s.attempt, *next)
	}
	return outcome
}
