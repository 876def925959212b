package gate

import (
	"time"

	"belay/browser/words"
)

// Author is who gives an input. The zero value is trusted least.
type Author int

// The authors of inputs.
const (
	Script            Author = iota // a DevTools client, which runs its own code in the page
	AgentBesideScript               // an agent's tool, in a browser that a script has too
	Agent
	Steps  // a job's steps, which an owner wrote
	SignIn // belay, as it signs in
	Person // someone who has taken over the page
	Page   // nobody: it stands for what a page sent by itself, once that is approved
)

// trust is all that sets one author apart from another.
type trust struct {
	stagesTyping bool      // typing runs with no card, and shows on the card that sends it
	probesFrom   words.Act // the least act for which a scripted control is clicked with its requests held
	exact        bool      // an approval covers only the form or the address on its card
	byHand       bool      // what an input sends needs no card, unless it looks final
	// lasts is how long the requests of a tab count as an input's. Zero means that the author has the whole
	// browser to itself, waits for the page to settle, and files the cards of what was held.
	lasts time.Duration
}

var trusts = [...]trust{
	Script:            {stagesTyping: true, probesFrom: words.Changes, exact: true, lasts: lateWait},
	AgentBesideScript: {probesFrom: words.Changes, exact: true},
	Agent:             {probesFrom: words.Changes},
	// A skipped step must leave the page as it was, so only a Delete, which mostly asks first, is tried.
	Steps:  {stagesTyping: true, probesFrom: words.Deletes},
	SignIn: {stagesTyping: true, probesFrom: words.Changes},
	Person: {stagesTyping: true, byHand: true, lasts: 15 * time.Second},
	Page:   {exact: true, lasts: time.Nanosecond},
}

func (a Author) trust() trust { return trusts[a] }

func (a Author) settles() bool { return a.trust().lasts == 0 }
