package browser

import (
	"net/http"

	"belay/browser/classify"
	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/view"
	"belay/browser/words"
)

const (
	maxEvidenceRequests = 50
	maxEvidenceBody     = 16 << 10
)

// Evidence is what the gate saw, kept with a receipt so that it can be judged again under another
// configuration. An action has its own inputs or requests; a call has the requests that passed as reads.
type Evidence struct {
	Gestures  []control.Gesture  `json:"gestures,omitempty"`
	Author    *gate.Author       `json:"author,omitempty"` // of the gestures; the agent, if there is none
	Staged    bool               `json:"staged,omitempty"` // a person had let their form be filled in
	Requests  []protocol.Request `json:"requests,omitempty"`
	Sightings []Sighting         `json:"sightings,omitempty"` // one for each request
	Dropped   int                `json:"dropped,omitempty"`   // reports on the page's use, which were not sent
}

func (t *task) evidence() Evidence {
	in := t.input
	return Evidence{
		Gestures: view.WithoutPasswords(in.Gestures), Author: &in.Author,
		Staged: in.Weight == gate.Typing && t.submit.Question == nil && !in.TypesFreely,
	}
}

func evidenceOf(requests ...*gate.Request) Evidence {
	var evidence Evidence
	for _, r := range requests[:min(len(requests), maxEvidenceRequests)] {
		kept := view.Shown(r)
		if len(kept.Body) > maxEvidenceBody {
			kept.Body, kept.Partial = nil, true
		}
		found := r.Finding
		if found.FreedBy != "" {
			found.Class = classify.Change
		}
		evidence.Requests = append(evidence.Requests, kept)
		evidence.Sightings = append(evidence.Sightings, Sighting{Class: found.Class, Final: found.Final, Act: max(found.Act, actOf(r.Cause)), Reason: found.Reason, Operations: found.Operations})
	}
	return evidence
}

func actOf(in *gate.Input) words.Act {
	if in == nil {
		return words.None
	}
	return in.Act
}

// witness notes a read for the input under way, unless it is a plain subresource.
func (b *guarded) witness(r *gate.Request) {
	if r.Class != gate.Freed && (r.Class != gate.Read || r.Type != protocol.Document && r.Method == http.MethodGet) {
		return
	}
	if in := b.gate.CauseOf(r); in != nil && in.Author != gate.Script && len(taskOf(in).passed.Requests) < maxEvidenceRequests {
		passed, seen := &taskOf(in).passed, evidenceOf(r)
		seen.Sightings[0].Unlisted = !r.Listed
		passed.Requests, passed.Sightings = append(passed.Requests, seen.Requests...), append(passed.Sightings, seen.Sightings...)
	}
}
