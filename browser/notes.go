package browser

import (
	"slices"
	"strings"
	"sync"

	"belay/internal/plain"
)

const (
	maxNotes      = 4
	maxNoteLength = 220
	// maxNoteTopics bounds what a page that tries endless hosts can make belay remember and record.
	maxNoteTopics = 500
)

// notes are what the gate did on the side, told to the agent with its next reply.
type notes struct {
	mu      sync.Mutex
	waiting []note
	told    map[string]bool
	onPage  map[string]bool // the hosts that were named since the tab's page loaded
	blocked []string        // those to name next
}

type note struct{ topic, text string }

func newNotes() *notes { return &notes{told: map[string]bool{}, onPage: map[string]bool{}} }

func (n *notes) add(text string) { n.replace(text, text) }

// replace adds a note in place of an untold one on the same topic.
func (n *notes) replace(topic, text string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting = slices.DeleteFunc(n.waiting, func(old note) bool { return old.topic == topic })
	n.waiting = append(n.waiting[max(0, len(n.waiting)+1-maxNotes):], note{topic, text})
}

func (n *notes) first(topic string) bool { return n.firstIn(n.told, topic) }

func (n *notes) firstOnPage(host string) bool { return n.firstIn(n.onPage, host) }

func (n *notes) firstIn(told map[string]bool, topic string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if told[topic] || len(told) >= maxNoteTopics {
		return false
	}
	told[topic] = true
	return true
}

func (n *notes) leavePage() {
	n.mu.Lock()
	defer n.mu.Unlock()
	clear(n.onPage)
}

func (n *notes) addBlocked(host string) {
	n.mu.Lock()
	if !slices.Contains(n.blocked, host) && len(n.blocked) < maxNoteTopics {
		n.blocked = append(n.blocked, host)
	}
	text := "Not loaded, because they are not listed for this (a person can allow them in the inbox): " + strings.Join(n.blocked, ", ")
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
