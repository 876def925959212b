// Package gate follows each request of a browser from its pause to its answer, and each input from its plan
// to its outcome. It is a state machine: it does no I/O, takes no locks and reads no clock. It sends no change
// that the guard has not recorded, and it decides no card.
package gate

import (
	"slices"
	"time"
)

// Machine is the gate of one browser. One loop feeds it events and carries out its effects.
type Machine struct {
	driver  Author // who has the browser: the agent, or a script
	stopped string // why the browser has ended, if it has

	requests  []*Request  // those that have not ended, in the page's order
	inputs    []*Input    // those under way, oldest first
	questions []*Question // those that wait for a person
	pages     pages
	history   history
	backlog   backlog

	now     time.Time
	next    time.Time
	effects []Effect
}

// New returns the gate of a new browser.
func New() *Machine {
	return &Machine{driver: Agent, pages: newPages()}
}

// Step takes one event and returns what must be done, in order.
func (m *Machine) Step(event Event, now time.Time) []Effect {
	m.now, m.next, m.effects = now, time.Time{}, nil
	event.apply(m)
	m.watchRequests()
	for _, in := range slices.Clone(m.inputs) {
		m.advance(in)
	}
	m.askAboutUnclaimed()
	return m.effects
}

// Next says when a Tick is due. It is zero while nothing depends on time.
func (m *Machine) Next() time.Time { return m.next }

// Unanswered counts the changes that have left, or are about to, and have not ended.
func (m *Machine) Unanswered() (count int) {
	for _, r := range m.requests {
		if r.underWay() && r.Class == Change {
			count++
		}
	}
	return count
}

// ParkedOn returns a card that keeps a tab from loading its next page, if there is one.
func (m *Machine) ParkedOn() (card string) {
	for _, r := range m.requests {
		if r.LoadsTab && r.question != nil {
			return r.question.Card
		}
	}
	return ""
}

func (m *Machine) emit(effect Effect) { m.effects = append(m.effects, effect) }

// before reports whether a moment is still to come, and asks for a Tick then.
func (m *Machine) before(moment time.Time) bool {
	if !m.now.Before(moment) {
		return false
	}
	if m.next.IsZero() || moment.Before(m.next) {
		m.next = moment
	}
	return true
}

func (Tick) apply(*Machine) {}

func (HandedOver) apply(m *Machine) {
	m.withdraw("a script took over the browser", func(*Question) bool { return true })
	m.driver = Script
}

func (e Stopped) apply(m *Machine) {
	if m.stopped != "" {
		return
	}
	m.stopped = e.Why
	m.withdraw(e.Why, func(*Question) bool { return true })
	for _, r := range slices.Clone(m.requests) {
		switch r.State {
		case Held, Clearing:
			m.block(r)
		case Sent:
			m.lose(r, e.Why+" before the site answered")
		default:
		}
	}
	for _, in := range slices.Clone(m.inputs) {
		m.conclude(in)
	}
}

func without[T comparable](items []T, item T) []T {
	return slices.DeleteFunc(items, func(each T) bool { return each == item })
}

func those[T any](items []T, match func(T) bool) (found []T) {
	for _, item := range items {
		if match(item) {
			found = append(found, item)
		}
	}
	return found
}
