package browser

import "slices"

const repeatWarning = "The page is sending the same request a second time."

// maxApproved is how many of the approved requests are remembered, to warn of a repeat.
const maxApproved = 200

// waitsBehind keeps a request off any card while its exact twin waits: one press must not
// send both. It is called with gate.mu held.
func (g *gate) waitsBehind(r *request, caused bool) bool {
	if r.behind = false; r.ruling.route != change || r.Partial {
		return false
	}
	if r.again = slices.Contains(g.approved, r.key()); r.socket != nil || r.Type == typeDocument {
		return false
	}
	for first := range g.held {
		// An input's request does not hide behind one that its call knows nothing of.
		if first != r && !first.behind && first.key() == r.key() && (!caused || first.cause == g.act) {
			first.repeats, r.behind = append(first.repeats, r), true
			return true
		}
	}
	return false
}

// takeRepeats returns the requests that wait behind these, and parts them.
func (g *gate) takeRepeats(requests []*request) (repeats []*request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range requests {
		repeats, r.repeats = append(repeats, r.repeats...), nil
	}
	return repeats
}

// judgeRepeats routes anew what waited behind requests that were sent or given up.
func (g *gate) judgeRepeats(requests []*request) {
	for _, r := range g.unhold(g.takeRepeats(requests)) {
		g.events.push(func() { g.route(r) })
	}
}

// noteSent remembers an approved request.
func (g *gate) noteSent(r *request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.approved = append(g.approved[max(0, len(g.approved)+1-maxApproved):], r.key())
}
