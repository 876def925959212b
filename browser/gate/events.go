package gate

import (
	"belay/allowlist"
	"belay/browser/protocol"
)

// An Event is something that has happened. Events may come in any order, and one about a thing that has ended is ignored.
type Event interface{ apply(*Machine) }

// What the author of an input does.
type (
	// Planned says that an input is ready and has not touched the page. Its one effect is Submit.
	Planned struct{ Input *Input }
	// Began says that the guard lets an input through. Question is what was approved, if anything.
	Began struct {
		Input    *Input
		Question *Question
		Consent  Consent
	}
	// Settled says that an input has been given and its page is quiet. Over says that the page will send nothing more for it.
	Settled struct {
		Input *Input
		Over  bool
	}
	// Delivered says that what an input was for has left, as a sign-in's step. Other changes are the page's own.
	Delivered struct {
		Input    *Input
		Answered bool
	}
	// Interrupted says that nobody can wait for an input any longer.
	Interrupted struct{ Input *Input }
	// MovedOn says that a script has turned away from what waits in a tab, or in every tab if it is blank.
	MovedOn struct{ Tab, Why string }
	// HandedOver says that a script drives the browser from now on.
	HandedOver struct{}
)

// What the browser reports.
type (
	// Paused is a request or a socket message that waits to leave, with its ruling. A Rejudge brings it again.
	Paused struct{ Request *Request }
	// Responded is an answer to a request that is followed. After a redirect, End holds unless the next page says more.
	Responded struct {
		Request   *Request
		Status    int
		End       protocol.End
		Redirects bool
	}
	// Broke says that a request that was let go will get no answer. NeverLeft says that no byte reached the site.
	Broke struct {
		Request   *Request
		Why       string
		NeverLeft bool
	}
	// Aborted hints that the page has let go of a request. One that is kept alive survives that.
	Aborted struct{ NetworkID string }
	// Gone says that the browser no longer has a request.
	Gone struct{ Request *Request }
	// Heard says that a socket's server has spoken, or that the socket has closed.
	Heard struct {
		Socket int
		Said   []byte
		Closed bool
	}
	// Left says that a frame shows another document, or is gone.
	Left struct {
		Frame string
		IsTab bool
	}
	// DialogOpened says that a page shows an alert, a confirm() or a prompt().
	DialogOpened struct{ Frame, Type string }
	// Stopped says that the browser has ended.
	Stopped struct{ Why string }
	// Tick says that the time that Next gave has come.
	Tick struct{}
)

// What the guard answers.
type (
	// Cleared answers Clear. With neither a Record nor a Refusal, the request needs a card of its own.
	Cleared struct {
		Request *Request
		Record  string // the id under which the guard has stored it
		Refusal any    // goes into the input's Result
	}
	// Filed says that a question is on a card.
	Filed struct {
		Question *Question
		Card     string
	}
	// Pressed says that a person is approving a question. Question.Void then says if it is too late.
	Pressed struct{ Question *Question }
	// Declined says that a question will never be approved. Rejected says that a person said no.
	Declined struct {
		Question *Question
		Rejected bool
	}
	// Recalled answers Recall: whether the card was taken back before anybody saw it.
	Recalled struct {
		Question *Question
		Unseen   bool
	}
	// RulesChanged says that the run's sites or marks may have changed.
	RulesChanged struct{ Listed func(allowlist.Address) bool }
)

// An Effect is something that the loop must do.
type Effect interface{ effect() }

// What is done with a request.
type (
	// Send lets a request go. Follow asks for its answer, as Responded or Broke.
	Send struct {
		Request *Request
		Follow  bool
	}
	// Block fails a request, or answers it in the site's place, as its class says.
	Block struct{ Request *Request }
	// Hold says that a request waits for a person, so the page's settling must not wait for it.
	Hold struct{ Request *Request }
	// Check asks whether the browser still has a request. If not, Gone follows.
	Check struct{ Request *Request }
	// Rejudge asks for a new ruling on a held request, as Paused.
	Rejudge struct{ Request *Request }
)

// What is asked of the guard.
type (
	// Clear asks for the verdict on a request and for its record, before it leaves. Cleared follows.
	Clear struct {
		Request *Request
		Consent Consent
	}
	// Record says that a followed request has ended. If it was cleared, the guard stores how.
	Record struct{ Request *Request }
	// Ask files a card that no call is waiting to file. Filed or Declined follows.
	Ask struct{ Question *Question }
	// Withdraw takes back a card.
	Withdraw struct{ Card, Why string }
	// Recall takes back a card if nobody has seen it. Recalled follows.
	Recall struct{ Question *Question }
	// Revise settles a card that ended as unknown, now that its answer has come.
	Revise struct {
		Card   string
		Result Result
	}
)

// What the author of an input is told.
type (
	// Submit says how a planned input goes to the guard: on a card that waits already, as the next part of an
	// approved card, as a question, or else as a read.
	Submit struct {
		Input     *Input
		Joins     string
		Continues string
		Question  *Question
	}
	// Proceed says to give the input and then report Settled. After requests were approved there is nothing
	// to give, unless Again says that the page gave up on them.
	Proceed struct {
		Input *Input
		Again bool
	}
	// Resettle says that a late answer has set the page going, and asks for Settled again.
	Resettle struct{ Input *Input }
	// Concluded ends an input.
	Concluded struct {
		Input  *Input
		Result Result
	}
	// Tell is a note for the agent's next reply. It replaces an untold one on the same topic.
	Tell struct {
		Topic, Text string
		Once        bool // in the browser's life
	}
)

func (Send) effect()      {}
func (Block) effect()     {}
func (Hold) effect()      {}
func (Check) effect()     {}
func (Rejudge) effect()   {}
func (Clear) effect()     {}
func (Record) effect()    {}
func (Ask) effect()       {}
func (Withdraw) effect()  {}
func (Recall) effect()    {}
func (Revise) effect()    {}
func (Submit) effect()    {}
func (Proceed) effect()   {}
func (Resettle) effect()  {}
func (Concluded) effect() {}
func (Tell) effect()      {}
