package gate

import (
	"fmt"
	"slices"
	"time"
)

const (
	// gatherWait is how long a page's own changes are collected before they go on a card.
	gatherWait = 100 * time.Millisecond
	// maxBacklogCards is how many such cards wait at once, so that a page cannot flood the inbox.
	maxBacklogCards = 2
)

// backlog is for the changes that no call waits for. They share a card, which blocks none.
type backlog struct {
	due       time.Time // when those that wait go on a card
	questions []*Question
	recalling *Question
}

// askAboutUnclaimed files the held requests that no call will.
func (m *Machine) askAboutUnclaimed() {
	var shared []*Request
	for _, r := range those(m.requests, func(r *Request) bool { return r.unasked() && !m.isClaimed(r) }) {
		if r.Cause == nil && m.pages.own[r.Finding.Operation] == nil {
			r.Cause = m.pages.lastInput(r)
		}
		if m.driver == Script || r.LoadsTab || r.Class == NewSite || r.Class == NewDestination {
			q := m.newQuestion(r.Cause, []*Request{r})
			q.Uncalled = m.driver != Script
			m.emit(Ask{q})
			continue
		}
		// What comes just after a final-looking control may be its change, or a retry of that.
		afterFinal := r.Cause != nil && r.Cause.Weight >= Scripted && !r.Cause.left
		if shared = append(shared, r); !r.doubted() && !afterFinal {
			m.pages.noteOwn(r)
		}
	}
	m.fileBacklog(shared)
}

// fileBacklog puts requests on a card, with those of a card that nobody has seen yet.
func (m *Machine) fileBacklog(requests []*Request) {
	b := &m.backlog
	b.questions = slices.DeleteFunc(b.questions, func(q *Question) bool { return q.Void != "" })
	if len(requests) == 0 {
		b.due = time.Time{}
		return
	}
	if b.due.IsZero() {
		b.due = m.now.Add(gatherWait)
		m.emit(Tell{Topic: BacklogTopic, Text: BacklogNote(requests, "They wait for a person.")})
	}
	if m.before(b.due) || b.recalling != nil {
		return
	}
	for _, q := range b.questions {
		if q.Card == "" { // it gets its moment to be seen
			b.due = m.now.Add(gatherWait)
			m.before(b.due)
			return
		}
		if !q.seen {
			b.recalling = q
			m.emit(Recall{q})
			return
		}
	}
	if len(b.questions) < maxBacklogCards {
		cause := requests[0].Cause
		if slices.ContainsFunc(requests, func(r *Request) bool { return r.Cause != cause }) {
			cause = nil
		}
		q := m.newQuestion(cause, requests)
		q.Uncalled, b.questions, b.due = true, append(b.questions, q), time.Time{}
		m.emit(Ask{q})
	}
}

func (e Recalled) apply(m *Machine) {
	q := e.Question
	m.backlog.recalling, q.seen = nil, true
	if e.Unseen && m.close(q, "it moved to a newer card") {
		for _, r := range q.Held() {
			r.question = nil
		}
	}
}

// BacklogTopic is the topic of the note about a page's own requests.
const BacklogTopic = "backlog"

// BacklogNote tells the agent of requests that no call waits for, and what has become of them.
func BacklogNote(requests []*Request, fate string) string {
	return fmt.Sprintf("The page's own requests may change something (%d, such as %s). %s You can go on.", len(requests), requests[0].Brief(), fate)
}
