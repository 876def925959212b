package browser

import (
	"net/http"
	"slices"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/secrets"
)

const (
	maxEvidenceRequests = 50
	maxEvidenceBody     = 16 << 10
)

// Evidence is what the gates saw, kept with a receipt so that it can be judged again under another
// configuration. An action has its own inputs or requests; a call has the requests that passed as reads.
type Evidence struct {
	Gestures  []control.Gesture  `json:"gestures,omitempty"`
	Requests  []protocol.Request `json:"requests,omitempty"`
	Sightings []Sighting         `json:"sightings,omitempty"` // one for each request
}

func evidenceOf(requests ...*request) Evidence {
	var evidence Evidence
	for _, r := range requests[:min(len(requests), maxEvidenceRequests)] {
		kept := r.shown()
		if len(kept.Body) > maxEvidenceBody {
			kept.Body, kept.Partial = nil, true
		}
		found := r.ruling.finding
		if found.FreedBy != "" {
			found.Class = classify.Change
		}
		evidence.Requests = append(evidence.Requests, kept)
		evidence.Sightings = append(evidence.Sightings, Sighting{Class: found.Class, Final: found.Final, Reason: found.Reason, Operations: found.Operations})
	}
	return evidence
}

// witness notes a read for the action under way, unless it is a plain subresource.
func (g *gate) witness(r *request) {
	if r.Type != typeDocument && r.Method == http.MethodGet && r.ruling.finding.Class == classify.Read {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if a := g.act; a != nil && len(a.passed.Requests) < maxEvidenceRequests {
		seen := evidenceOf(r)
		seen.Sightings[0].Unlisted = !g.run.Sites().Match(r.address).Allowed
		a.passed.Requests, a.passed.Sightings = append(a.passed.Requests, seen.Requests...), append(a.passed.Sightings, seen.Sightings...)
	}
}

// withoutPasswords copies gestures for a card or a record. The page reader hides those in forms.
func withoutPasswords(gestures []control.Gesture) []control.Gesture {
	copied := slices.Clone(gestures)
	for i, gesture := range copied {
		if gesture.Verb == control.Type && gesture.Control.Type == "password" && !secrets.IsPlaceholder(gesture.Text) {
			copied[i].Text = control.Hidden
		}
	}
	return copied
}
