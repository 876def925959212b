package browser

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/page"
	"belay/browser/protocol"
	"belay/guard"
)

// coverTime is the longest that an approval covers what its page sends.
const coverTime = 5 * time.Second

// cover lets an approved action send what it takes: one Save can be nine requests.
// It lasts until the page settles. Its fields are guarded by gate.mu.
type cover struct {
	card       string
	until      time.Time
	site       allowlist.Address
	frames     map[string]bool
	sent       map[requestKey]bool
	left       int                          // how many requests have gone out under it
	operations map[string]bool              // of those sent
	shown      map[string]allowlist.Address // where the requests on the card went, by id, and their redirects

	href    string        // the address on the card
	form    *control.Form // the form on the card
	label   string        // the name of the control on the card
	submits bool          // the card said that the form is sent
	final   bool          // the card was for more than typing or a visit
	single  bool          // it is a double click, whose second half must not do the same with other values
	asked   bool          // it has covered a confirm(), and a second one asks something new
	exact   bool          // it covers only the address or the form on the card
}

func newCover(site allowlist.Address, frames ...string) *cover {
	c := &cover{site: site, frames: map[string]bool{}, sent: map[requestKey]bool{}, operations: map[string]bool{}, shown: map[string]allowlist.Address{}}
	for _, frame := range frames {
		c.frames[frame] = true
	}
	return c
}

// admit reports whether the cover extends to a request of a frame, which is blank for a worker or a
// socket. If not, it may say why, for the next card. own says that the page makes such requests by itself.
func (c *cover) admit(r *request, frame page.FrameInfo, own bool) (covered bool, warning string) {
	if time.Now().After(c.until) {
		return false, ""
	}
	if c.sent[r.key()] || c.single && c.operations[r.operation()] {
		return false, repeatWarning
	}
	if from, ok := c.shown[r.previous]; ok && !c.exact && allowlist.SameSite(from, r.address) {
		c.record(r, true) // where a site takes the request that was approved is its own affair
		return true, ""
	}
	if c.form != nil && r.socket == nil {
		if difference := protocol.Differs(protocol.Approved{Form: c.form, Label: c.label}, r.Request); difference != "" {
			return false, "This is not what you approved: " + difference
		}
	}
	named := c.names(r)
	asLink := r.Method == http.MethodGet && r.Type == typeDocument && c.href != "" && c.href != links.WithoutFragment(frame.URL)
	if !named && asLink && links.Contradicts(r.URL, c.href) {
		return false, "This is not the address that you approved."
	}
	if !named && (own || !c.follows(r, frame)) {
		return false, ""
	}
	if c.exact && !c.isExactly(r) {
		return false, "This is not exactly what you approved."
	}
	c.record(r, named)
	if c.exact {
		c.until = time.Time{}
	}
	return true, ""
}

// record notes a request that leaves under the cover.
func (c *cover) record(r *request, shown bool) {
	c.sent[r.key()], c.operations[r.operation()] = true, true
	if r.frame != "" {
		c.frames[r.frame] = true
	}
	if shown && r.id != "" {
		c.shown[r.id] = r.address
	}
}

// names reports whether the request is the one that the card showed. It may open in another tab.
func (c *cover) names(r *request) bool {
	if r.Method == http.MethodGet && r.URL == c.href {
		return true
	}
	if !c.submits || c.form == nil || r.Type != typeDocument || r.Method != c.form.Method {
		return false
	}
	if r.Method == http.MethodGet {
		return strings.HasPrefix(r.URL, links.FormTarget(links.WithoutFragment(c.form.Action)))
	}
	return r.URL == links.WithoutFragment(c.form.Action)
}

// follows reports whether the request is part of what the approved frame does next: by itself,
// or through a worker, a socket, a popup or a frame of its own.
func (c *cover) follows(r *request, frame page.FrameInfo) bool {
	helper := frame.ID == "" || r.Type == typeDocument && (!strings.HasPrefix(frame.URL, "http") || c.frames[frame.Parent])
	from := c.frames[r.frame] || helper && r.origin().Origin() == c.site.Origin()
	return !c.exact && from && allowlist.SameSite(c.site, r.address) && (c.final || !r.ruling.finding.Final)
}

// leave narrows the cover when its frame shows another document, which nobody has seen.
func (c *cover) leave(frame string) {
	if c.frames[frame] {
		c.final, c.submits, c.form, c.href = false, false, nil, ""
	}
}

// sendCovered puts a request that an approval covers to the guard, which records it and applies its rules.
func (g *gate) sendCovered(r *request) bool {
	frame, _ := g.pages.Frame(r.frame)
	g.mu.Lock()
	a := g.actFor(r, frame.Tab)
	if a == nil || a.cover == nil {
		g.mu.Unlock()
		return false
	}
	covered, warning := a.cover.admit(r, frame, g.background.isOwn(r))
	g.mu.Unlock()
	if !covered {
		r.ruling.warning = warning
		return false
	}
	defer g.pages.Busy()()
	requests := []*request{r}
	if !g.keep(r, maxHeldCovered) {
		return true
	}
	// A page that leaves gives up its last requests, such as a draft's, which does not undo what it did send.
	var abandoned atomic.Bool
	action := requestAction(a, requests)
	action.CoveredBy, action.Operations = a.cover.card, nil
	action.Run = func(context.Context, guard.Approval) guard.Outcome {
		outcome := g.release(requests)
		if abandoned.Store(outcome.Status != guard.Done); !abandoned.Load() {
			g.mu.Lock()
			a.cover.left++
			g.mu.Unlock()
		}
		return outcome
	}
	outcome := g.submit(a.ctx, &card{requests: requests}, action)
	if outcome.Status == guard.Held {
		g.park(r)
	}
	if abandoned.Load() {
		g.noteAbandoned(r)
	} else if outcome.Status != guard.Done {
		g.interrupt(a, outcome)
	}
	return true
}

// sendCoveredBeacon sends a beacon that may be the very change that was approved: the control has
// no form or link to send, and nothing in the request looks like telemetry but the way that it travels.
func (g *gate) sendCoveredBeacon(r *request) bool {
	frame, _ := g.pages.Frame(r.frame)
	g.mu.Lock()
	a := g.actFor(r, frame.Tab)
	scriptedControl := a != nil && a.cover != nil && a.cover.final && !a.cover.submits && a.cover.href == ""
	g.mu.Unlock()
	if !scriptedControl || r.Type != "Ping" || r.Header.Get("Ping-To") != "" {
		return false
	}
	plain := *r
	plain.Type = "Fetch"
	if plain.ruling = g.judge(&plain); plain.ruling.route != change {
		return false
	}
	if g.isScripted() { // its approval covers only what the card showed
		g.hold(&plain)
		return true
	}
	return g.sendCovered(&plain)
}

// onDialog lets an approved action's cover outlast a dialog that it opens, unless that takes text.
func (g *gate) onDialog(params json.RawMessage) {
	var dialog proto.PageJavascriptDialogOpening
	err := json.Unmarshal(params, &dialog)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.confirming = nil
	if err != nil || dialog.Type == proto.PageDialogTypePrompt || g.act == nil {
		return
	}
	asks := dialog.Type == proto.PageDialogTypeConfirm
	if c := g.act.cover; c != nil && c.final && !c.exact && (!asks || !c.asked) {
		g.confirming, c.asked = c, c.asked || asks
	}
}

// takeConfirming returns the cover of the approved action that opened a dialog, once.
func (g *gate) takeConfirming(dialog *control.Dialog) *cover {
	g.mu.Lock()
	defer g.mu.Unlock()
	c := g.confirming
	g.confirming = nil
	if c == nil || dialog == nil || !c.frames[dialog.Frame] {
		return nil
	}
	return c
}
