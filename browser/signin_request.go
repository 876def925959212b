package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"belay/allowlist"
	"belay/audit"
	"belay/browser/signin"
	"belay/credentials"
	"belay/guard"
)

// judgeSecrets has the last word on a request to a place that the run may reach: a secret goes only
// to its destinations, and what is part of signing in counts as a read.
func (g *gate) judgeSecrets(r *request, found ruling) ruling {
	g.hideSecrets(r, &found)
	if found.route != read && found.route != change && found.route != telemetry {
		return found
	}
	g.noteDocument(r)
	if found.route == telemetry {
		return found // it is never sent
	}
	carried, err := g.carriedBy(r)
	if err != nil {
		return ruling{reason: err.Error(), hide: found.hide}
	}
	if saved := strangerAmong(carried, r); saved != nil {
		if r.id == "" && r.socket == nil {
			return ruling{reason: "the address holds a saved secret"}
		}
		found.route = credential
		return found
	}
	for _, saved := range carried {
		sends := found.route == change && g.holdsSecret() && !g.session.takeOver.active()
		if saved.Refused != nil && (sends || g.repeatsAnswer(r, saved.Name)) {
			return ruling{reason: refusedBefore(saved).Error(), hide: found.hide}
		}
		if sends {
			found.tries = &saved
		}
		if g.signIns.firstUse(saved.Name, r.address.Origin()) {
			if err := g.recordUse(g.ctx, saved, "request", r.address.Origin()); err != nil {
				return ruling{reason: err.Error(), hide: found.hide}
			}
		}
	}
	if g.isSubmission(r, found, carried) || found.route == change && (g.wasApproved(r) || g.isHandOff(r, found) || g.isPersons(r, found)) {
		found.route = read
	}
	return found
}

// carriedBy returns the sign-ins whose secrets a request holds.
func (g *gate) carriedBy(r *request) (carried []credentials.SignIn, err error) {
	matchers := g.signIns.watched()
	for _, name := range g.signIns.names() {
		inHandshake := r.socket != nil && slices.ContainsFunc(r.socket.head, matchers[name].Contains)
		if !inHandshake && !signin.Carries(r.Request, matchers[name]) && !g.repeatsAnswer(r, name) {
			continue
		}
		saved, err := g.vault().SignIn(g.ctx, name)
		if err != nil {
			return nil, fmt.Errorf("it holds a secret whose destinations are not known: %w", err)
		}
		carried = append(carried, saved)
	}
	return carried, nil
}

// strangerAmong returns a sign-in for which the request's origin is new, if there is one.
func strangerAmong(carried []credentials.SignIn, r *request) *credentials.SignIn {
	for _, saved := range carried {
		if !saved.Knows(r.address.Origin()) {
			return &saved
		}
	}
	return nil
}

// submitting makes s the submission under way, until done is called.
func (g *gate) submitting(s *submission) (done func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.signIns.submission = s
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.signIns.submission = nil
	}
}

// isSubmission reports whether a request sends the step that belay has just filled, and counts it if so.
func (g *gate) isSubmission(r *request, found ruling, carried []credentials.SignIn) bool {
	g.mu.Lock()
	s := g.signIns.submission
	current := s != nil && s.act == g.act
	// Where its answer redirects to is part of it, also with a token in the address.
	lands := current && r.previous != "" && r.Method == http.MethodGet && s.waiting[r.networkID] && !found.finding.Final
	g.mu.Unlock()
	if !current {
		return false
	}
	carries := slices.ContainsFunc(carried, func(saved credentials.SignIn) bool { return saved.Name == s.name })
	if found.route == read && !carries {
		return false
	}
	if saved, err := g.vault().SignIn(g.ctx, s.name); err != nil || !saved.Knows(r.address.Origin()) {
		return false
	}
	if found.route == change && !lands && !s.Includes(r.Request, found.finding, carries) {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Type == typeDocument {
		s.shownIn = r.frame
	}
	if s.sent = true; r.networkID != "" {
		s.waiting[r.networkID] = true
	}
	return true
}

// onAnswer notes how a request of the submission ended.
func (g *gate) onAnswer(params json.RawMessage) {
	var event struct {
		RequestID, ErrorText string
		Canceled             bool
		Response             struct{ Status int }
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.signIns.submission
	if s == nil || json.Unmarshal(params, &event) != nil || !s.waiting[event.RequestID] {
		return
	}
	delete(s.waiting, event.RequestID)
	// From here on, what the page sends is its own doing, and keeps no call waiting.
	s.act.input = false
	s.denied = denies(event.Response.Status)
	if status := event.Response.Status; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		s.trouble = fmt.Sprintf("the site answered with status %d", status)
	} else if event.ErrorText != "" && !event.Canceled {
		s.trouble = event.ErrorText
	}
}

func denies(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// isHandOff reports whether a request passes a saved sign-in on between listed sites, or renews it.
func (g *gate) isHandOff(r *request, found ruling) bool {
	protocol := signin.ProtocolOf(r.Request, found.finding)
	if protocol == signin.NoProtocol || !g.run.Sites().Match(r.address).Allowed {
		return false
	}
	all, err := g.vault().SignIns(g.ctx)
	if err != nil {
		return false
	}
	used, pages := g.signIns.names(), g.pagesBehind(r)
	i := slices.IndexFunc(all, func(saved credentials.SignIn) bool {
		switch {
		case protocol == signin.Asks:
			return saved.Knows(r.address.Origin())
		case !slices.Contains(used, saved.Name):
			return false
		}
		return protocol == signin.Renews || slices.ContainsFunc(pages, func(from allowlist.Address) bool {
			return saved.Knows(from.Origin()) && (protocol == signin.Answers || from.Origin() != r.address.Origin() && !g.answersAgent())
		})
	})
	if i >= 0 {
		g.session.options.Log.Note(g.entry(audit.Entry{Event: "credential.continued", Subject: all[i].Name, Account: r.address.Origin()}))
	}
	return i >= 0
}

// answersAgent reports whether what the page sends now follows an input that the agent chose.
func (g *gate) answersAgent() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.act != nil && g.act.input && g.act.call.Tool != signInTool.Name
}

// credentialAction describes a held request whose route is credential.
func (g *gate) credentialAction(cause *act, r *request) guard.Action {
	action := requestAction(cause, []*request{r})
	carried, _ := g.carriedBy(r) // an error leaves none, which is refused below
	saved := strangerAmong(carried, r)
	if saved == nil {
		action.Forbidden = "the sign-in in this request was changed meanwhile"
		return action
	}
	finding := r.ruling.finding
	if finding.Summary == "" || cause.call.Tool == signInTool.Name && (signin.Submission{}).Includes(r.Request, finding, true) {
		action.Effect = guard.Reads
	}
	action.Data = rawUse{Credential: saved.Name, Destinations: []string{r.address.Origin()}, Request: new(rawRequestOf(r))}
	askNewDestination(&action, *saved, []string{r.address.Origin()})
	return action
}

// admitCredential is called when such a request is approved, before it is judged again.
func (g *gate) admitCredential(ctx context.Context, _ *act, r *request, approval guard.Approval) error {
	carried, err := g.carriedBy(r)
	saved := strangerAmong(carried, r)
	if saved == nil {
		return err
	}
	g.mu.Lock()
	// Its card showed the request, but not as something final.
	g.signIns.approved[r] = !r.ruling.finding.Final
	g.mu.Unlock()
	return g.addDestinations(ctx, saved.Name, []string{r.address.Origin()}, approval)
}

func (g *gate) wasApproved(r *request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	defer delete(g.signIns.approved, r)
	return g.signIns.approved[r]
}
