package gate

import (
	"bytes"
	"crypto/sha256"
	"mime"
	"slices"
	"time"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/protocol"
	"belay/internal/plain"
)

// State is where a request stands. It goes Held, Clearing, Sent, and then Answered or Lost, or else ends as Blocked.
// A plain read is Sent at once, and followed no further.
type State int

// The states of a request.
const (
	Held     State = iota
	Clearing       // the guard is recording it
	Sent
	Answered
	Lost    // it left, and no answer will come
	Blocked // it never left
)

// Class says how a request is treated. The zero value blocks it.
type Class int

// The classes of request.
const (
	Forbidden      Class = iota
	UnlistedAsset        // part of a page, from a host that is not listed
	Prefetch             // it could come before its link has been read
	Upgrade              // to be redirected to HTTPS
	Report               // telemetry, which is dropped
	NewSite              // a page of a site that is not listed
	NewDestination       // it takes a sign-in somewhere new
	Change
	Freed      // it would ask, but a person has called it a read
	SignInStep // part of a sign-in that belay is making
	Read
)

// Ruling is what belay makes of a request by itself: where it goes, and what it says.
type Ruling struct {
	Class   Class
	Reason  string
	Finding classify.Finding
	Listed  bool                // its site is on the list
	Visit   bool                // it loads the one unlisted page that a person allowed
	OnCard  bool                // the card about where it goes showed all of it, and nothing in it looks final
	Warning string              // for its card
	Hide    func(string) string // if set, takes secrets out of its address and body
}

// Frame is where a request comes from. It is blank for a worker or a socket.
type Frame struct {
	ID, Parent, Tab, URL string
	Current              bool // it is in the tab that the agent uses
}

// Request is one thing that a page is about to send: an HTTP request or a WebSocket message.
type Request struct {
	protocol.Request
	Ruling
	ID, NetworkID string
	Previous      string // the ID of the request that was redirected here
	Socket        int
	Frame         Frame
	LoadsTab      bool
	Address, From allowlist.Address // From is the origin of the page or worker
	Arrived       time.Time
	Handle        any // the loop's own

	// The machine sets the rest.

	State    State
	Cause    *Input       // the input that led to it, or that came just before it; nil if none did
	Doubt    string       // why an approval did not cover it
	RecordID string       // of the guard's record, once it is cleared
	Status   int          // of its own answer
	End      protocol.End // by its last answer
	Error    string       // why it has none

	approval  *approval // under which it leaves
	question  *Question
	behind    *Request  // its twin, which a person is asked about first
	forwards  *Request  // the change whose redirect it follows, and answers for
	forwarded bool      // the site had it sent on, so the next request stands for it
	pageLeft  bool      // its frame shows another document
	rejudging bool      // a new ruling is on its way
	moved     time.Time // when it was last sent on
	context   *classify.Context
	checks    checks
	key       key
}

type key [sha256.Size]byte

// sameKey is equal for requests that would do the same.
func (r *Request) sameKey() key {
	if r.key == (key{}) {
		body := r.Body
		if _, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); options["boundary"] != "" {
			body = bytes.ReplaceAll(body, []byte(options["boundary"]), nil) // it is new each time
		}
		sum := sha256.New()
		sum.Write([]byte(r.Method + " " + r.URL + "\n" + r.Header.Get("Content-Range") + "\n"))
		sum.Write(body)
		r.key = key(sum.Sum(nil))
	}
	return r.key
}

// isSameChange allows for new tokens and time stamps.
func (r *Request) isSameChange(other *Request) bool {
	return r.sameKey() == other.sameKey() || slices.Equal(protocol.Essence(r.Request), protocol.Essence(other.Request))
}

// ShownURL is the address as it may appear on a card or in a record.
func (r *Request) ShownURL() string {
	if r.Hide != nil {
		return r.Hide(r.URL)
	}
	return r.URL
}

// Brief names the request in a line that has more to say.
func (r *Request) Brief() string { return r.Method + " " + plain.Cut(r.ShownURL(), 70) }

func (r *Request) underWay() bool { return r.State == Clearing || r.State == Sent }

// fetchesData reports whether it is a page, or something that a script asked for, rather than a picture or a style.
func (r *Request) fetchesData() bool {
	return r.Type == protocol.Document || r.Type == "XHR" || r.Type == "Fetch"
}
