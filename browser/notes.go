package browser

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"belay/guard"
	"belay/internal/plain"
)

const (
	maxNotes      = 4
	maxNoteLength = 220
	// maxNoteAddress leaves room in a note for what became of the request.
	maxNoteAddress = 70
	// maxNoteTopics bounds what a page that tries endless hosts can make belay remember and record.
	maxNoteTopics = 500
)

// notes are what the gates did on the side, told to the agent with its next reply.
type notes struct {
	mu      sync.Mutex
	waiting []note
	told    map[string]bool
	blocked []string // unlisted hosts
}

type note struct{ topic, text string }

func newNotes() *notes { return &notes{told: map[string]bool{}} }

func (n *notes) add(text string) { n.replace(text, text) }

// replace adds a note in place of an untold one on the same topic.
func (n *notes) replace(topic, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = slices.DeleteFunc(n.waiting, func(old note) bool { return old.topic == topic })
	n.waiting = append(n.waiting[max(0, len(n.waiting)+1-maxNotes):], note{topic, text})
}

// once adds a note the first time that its topic comes up.
func (n *notes) once(topic, text string) {
	if n.first(topic) {
		n.add(text)
	}
}

func (n *notes) first(topic string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.told[topic] || len(n.told) >= maxNoteTopics {
		return false
	}
	n.told[topic] = true
	return true
}

func (n *notes) addBlocked(host string) {
	n.mu.Lock()
	n.blocked = append(n.blocked, host)
	text := "Not loaded, because they are not listed: " + strings.Join(n.blocked, ", ")
	n.mu.Unlock()
	n.replace("blocked", text)
}

// take returns the untold notes, to follow a reply.
func (n *notes) take(redact func(string) string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var text strings.Builder
	for _, each := range n.waiting {
		text.WriteString("\nNote: " + plain.Cut(redact(each.text), maxNoteLength))
	}
	n.waiting, n.blocked = nil, nil
	return text.String()
}

// reportBlocked tells the agent and the inbox of a subresource from an unlisted host.
func (g *gate) reportBlocked(r *request) {
	pages := g.pagesBehind(r)
	if len(pages) == 0 {
		return // Chromium's own
	}
	page, asset := pages[len(pages)-1].Origin(), r.address.Origin()
	if g.notes.first("blocked " + page + " " + asset) {
		g.notes.addBlocked(r.address.Rule())
		g.run.Blocked(page, asset)
	}
}

// reportForbidden has the guard record a request that is never allowed.
func (g *gate) reportForbidden(r *request) {
	g.mu.Lock()
	a := g.act
	g.mu.Unlock()
	waited := a != nil && r.Type == typeDocument && g.isTab(r)
	if !waited && !g.notes.first("forbidden "+r.address.Origin()) {
		return
	}
	outcome := g.run.Do(g.ctx, guard.Action{
		Call: pageCall, Kind: guard.KindRequest, Forbidden: r.ruling.reason, Background: !waited,
		Data: rawRequestOf(r), View: guard.View{Title: fmt.Sprintf("%s %s", r.Method, r.URL)},
	})
	if waited {
		g.interrupt(a, outcome)
	} else {
		g.notes.add("A request of the page failed. " + outcome.Text)
	}
}
