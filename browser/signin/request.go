package signin

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"belay/audit"
	"belay/browser/protocol"
	"belay/browser/secrets"
	"belay/browser/signin/forms"
	"belay/credentials"
	"belay/guard"
)

// Judgement is what a request has to do with the browser's secrets and sign-ins.
type Judgement struct {
	secrets.Judgement
	// PartOf names the sign-in whose step, hand-off or renewal the request is. Such a change needs
	// no card of its own: it goes to the guard as Describe makes it.
	PartOf string

	step      *submission // if it sends one
	signsIn   bool        // it would be PartOf one at a known destination
	changes   bool
	continues string // what it is, for the audit log
}

// Judge says what a request means for the browser's secrets, and whether it is part of a sign-in.
// It is for every request that may leave, and records nothing.
func (s *Signer) Judge(ctx context.Context, r secrets.Request) Judgement {
	j := Judgement{Judgement: s.watch.Judge(ctx, r), changes: r.Changes}
	s.mu.Lock()
	t, sub := s.attempt, s.submission
	// Where a step's answer redirects to is part of it, also with a token in the address.
	lands := sub != nil && r.Redirected && r.Method == http.MethodGet && sub.waiting[r.NetworkID] && !r.Finding.Final
	s.mu.Unlock()
	switch {
	case j.Forbidden != "" || r.Planned:
	case j.NewDestination != nil:
		j.signsIn = r.Finding.Summary == "" || t != nil && (forms.Submission{}).Includes(r.Request, r.Finding, true)
	case sub != nil && s.sends(ctx, sub, r, j.Holds(t.name), lands):
		j.PartOf, j.step, j.continues = t.name, sub, "a step"
	case r.Changes && s.watch.Listed(r.Origin):
		j.PartOf, j.continues = s.continued(ctx, t, r)
	}
	return j
}

// sends reports whether a request sends the step that belay has just filled.
func (s *Signer) sends(ctx context.Context, sub *submission, r secrets.Request, carries, lands bool) bool {
	fits := carries
	if r.Changes {
		fits = lands || sub.Includes(r.Request, r.Finding, carries)
	}
	return fits && s.knows(ctx, sub.saved.Name, r.Origin)
}

// continued returns the sign-in that a request renews, or that it passes between sites while belay makes it.
func (s *Signer) continued(ctx context.Context, t *attempt, r secrets.Request) (name, how string) {
	message, given := forms.ProtocolOf(r.Request, r.Finding), s.watch.Given()
	switch {
	case message == forms.NoProtocol:
	case message == forms.Renews && len(given) > 0 && (!s.watch.HandedOver() || forms.OnlyRenews(r.Finding)):
		return given[len(given)-1], "a renewal"
	case t != nil && s.handsOff(ctx, t.name, message, r):
		return t.name, "a hand-off"
	}
	return "", ""
}

// handsOff reports whether a message goes to a sign-in's destination to ask, or comes from one to vouch.
func (s *Signer) handsOff(ctx context.Context, name string, message forms.Protocol, r secrets.Request) bool {
	if message == forms.Asks {
		return s.knows(ctx, name, r.Origin)
	}
	frame, _ := s.watch.Pages.Frame(r.Frame)
	return message != forms.Renews && slices.ContainsFunc([]string{frame.URL, frame.TopURL, r.Header.Get("Origin")}, func(address string) bool {
		from, err := credentials.Origin(address)
		return err == nil && (message == forms.Answers || from != r.Origin) && s.knows(ctx, name, from)
	})
}

func (s *Signer) knows(ctx context.Context, name, origin string) bool {
	saved, err := s.watch.Vault.SignIn(ctx, name)
	return err == nil && saved.Knows(origin)
}

// Describe turns the action of a request into that of a part of a sign-in, or into a credential card.
// Signing in is open to a run that only reads; rules still see it.
func (j Judgement) Describe(action *guard.Action) {
	if j.PartOf != "" || j.signsIn {
		action.Effect = guard.Reads
	}
	if j.NewDestination != nil {
		j.NewDestination.Describe(action)
	} else if j.PartOf != "" {
		action.AlwaysAsks, action.Operations, action.Evidence = "", nil, nil
		action.View.Title, action.View.Irreversible = fmt.Sprintf("Send %s of the sign-in “%s”", j.continues, j.PartOf), false
	}
}

// Leaving is called just before any request leaves, with its last judgement. It commits what the audit
// log must hold first. On an error the request must not leave.
func (s *Signer) Leaving(ctx context.Context, r secrets.Request, j Judgement) error {
	if err := s.watch.Leaving(ctx, r, j.Judgement); err != nil {
		return err
	}
	if j.PartOf != "" && j.changes {
		entry := audit.Entry{Event: "credential.continued", Subject: j.PartOf, Account: r.Origin, Reason: j.continues}
		if err := s.watch.Audited(entry)(ctx, nil); err != nil {
			return err
		}
	}
	if r.Type == protocol.Document {
		s.keep.visit(r.Origin)
		s.dropChallenge(r.Frame)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if j.Submits && s.submission == nil {
		s.typed = &typedTry{saved: j.Carries[0], origin: r.Origin}
	}
	if sub := j.step; sub != nil {
		sub.progress = max(sub.progress, Sent)
		if r.Type == protocol.Document {
			sub.shownIn = r.Frame
		}
		if r.NetworkID != "" {
			sub.waiting[r.NetworkID] = true
		}
	}
	return nil
}

// onAnswer notes how a request of the submission ended.
func (s *Signer) onAnswer(params json.RawMessage) {
	var event struct {
		RequestID, ErrorText string
		Canceled             bool
		Response             struct{ Status int }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	sub := s.submission
	if sub == nil || json.Unmarshal(params, &event) != nil || !sub.waiting[event.RequestID] {
		return
	}
	delete(sub.waiting, event.RequestID)
	sub.progress, sub.denied = Answered, denies(event.Response.Status)
	if status := event.Response.Status; status >= http.StatusInternalServerError || status == http.StatusTooManyRequests {
		sub.trouble = fmt.Sprintf("the site answered with status %d", status)
	} else if event.ErrorText != "" && !event.Canceled {
		sub.trouble = event.ErrorText
	}
}

func denies(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}
