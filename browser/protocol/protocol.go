// Package protocol judges a request or a socket message by what it says: whether it only reads, and if not, what it changes.
// It does no I/O and decides no policy. What it cannot understand is a change.
package protocol

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/words"
)

// Limits on what is parsed. A request beyond them is a change that cannot be understood.
const (
	maxBody   = 8 << 20
	maxDepth  = 64
	maxValues = 200_000
	maxFields = 500 // shown on a card
)

// The resource types that are treated in ways of their own.
const (
	Document  = "Document"
	WebSocket = "WebSocket"
)

// Request is a request that a page is about to make. A WebSocket's handshake has a nil Body, and each message is a Request too.
type Request struct {
	Method, URL string
	Type        string // the DevTools resource type
	Header      http.Header
	Body        []byte
	Partial     bool // file parts or a stream are missing from Body
	Binary      bool `json:",omitempty"` // a socket message is not text
}

// Context is what the run did before the request.
type Context struct {
	Typed  []string      // what the agent typed in this run
	Search *control.Form // the search form that it just submitted
}

// Class says how a request is treated. The zero value asks.
type Class int

// The classes of request.
const (
	Change Class = iota
	Read
	Telemetry
)

// Finding is what a request looks like it does.
type Finding struct {
	Class        Class
	Final        bool // it names a change
	Irreversible bool
	Act          words.Act
	Reason       string
	Summary      string   // what it changes, in plain words
	Operations   []string // what a person could mark as reads; nil if that cannot be told or it looks final
	Fields       []control.Field
}

// Judge judges an HTTP request.
func Judge(r Request, c Context) Finding {
	if oneOf(r.Type, "Ping", "CSPViolationReport") {
		return Finding{Class: Telemetry, Reason: "it is a beacon"}
	}
	address, err := url.Parse(r.URL)
	if err != nil {
		address, err = url.Parse(strings.ReplaceAll(r.URL, "%", "%25")) // browsers let a stray % through
	}
	if err != nil {
		return Finding{Reason: "belay cannot read its address", Summary: "Send a request"}
	}
	e := &exchange{Request: r, Context: c, address: address, query: parseAddressQuery(address)}
	e.Method = strings.ToUpper(r.Method)
	if oneOf(e.Method, "GET", "HEAD", "OPTIONS") && len(r.Body) == 0 {
		return e.conclude(e.visit(true), e.query)
	}
	body := parseBody(r)
	f := e.conclude(e.signingIn(e.submission(body)), body.value)
	if f.Class == Change && !f.Final && e.telemetry() {
		return Finding{Class: Telemetry, Reason: "it reports on the page's use"}
	}
	return f
}

// An exchange is one request or message being judged.
type exchange struct {
	Request
	Context
	address  *url.URL
	query    *value
	squeezed []string // Typed, once it is needed
}

// A call is one thing that a request asks of the server. A batch holds several.
type call struct {
	reads  bool
	reason string
	sense  words.Sense // of the name that says what it changes
	name   string      // that name, for a person
	id     string      // what the server dispatches on besides the method and path
	untold bool        // id does not tell it from other calls to the same address
}

func reading(reason string) call { return call{reads: true, reason: reason} }

func unreadable(reason string) call { return call{reason: reason, untold: true} }

func naming(name string, sense words.Sense) call {
	return call{reason: quote(name) + " names a change", sense: sense, name: name}
}

// conclude sums up a request's calls: one change among them makes it a change.
func (e *exchange) conclude(calls []call, content *value) Finding {
	if len(calls) == 0 {
		calls = []call{unreadable("it is an empty batch")}
	}
	changes := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.reads })
	if len(changes) == 0 {
		return Finding{Class: Read, Reason: calls[0].reason}
	}
	var f Finding
	gravest, untold := changes[0], false
	for _, c := range changes {
		if c.sense.Act > gravest.sense.Act {
			gravest = c
		}
		f.Final = f.Final || c.sense.Final
		f.Irreversible = f.Irreversible || c.sense.Final && c.sense.Act.Irreversible()
		untold = untold || c.untold
		f.Operations = append(f.Operations, strings.TrimSpace(e.Method+" "+e.endpoint()+" "+c.id))
	}
	slices.Sort(f.Operations)
	if f.Operations = slices.Compact(f.Operations); f.Final || untold {
		f.Operations = nil
	}
	f.Act = gravest.sense.Act
	f.Reason, f.Summary, f.Fields = gravest.reason, e.summary(gravest, len(changes)), content.fields()
	return f
}

func (e *exchange) endpoint() string {
	return e.address.Scheme + "://" + e.address.Host + "/" + strings.TrimPrefix(e.address.EscapedPath(), "/")
}

// typed reports whether a name may be the agent's own text rather than the page's: the agent typed the
// very name, or text that holds it together with the key that it came under.
func (e *exchange) typed(key, name string) bool {
	key, name = squeeze(key), squeeze(name)
	for _, text := range e.Typed[len(e.squeezed):] {
		e.squeezed = append(e.squeezed, squeeze(text))
	}
	return name != "" && slices.ContainsFunc(e.squeezed, func(text string) bool {
		return text == name || key != "" && strings.Contains(text, key+name)
	})
}

// squeeze keeps only lower-case letters and digits, so that spellings of one name compare equal.
func squeeze(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r > 0x7f {
			return r
		}
		return -1
	}, strings.ToLower(text))
}

func oneOf(text string, options ...string) bool { return slices.Contains(options, text) }

// A set is a list of words, with a space between them.
type set string

func (s set) has(word string) bool {
	if word == "" || !strings.Contains(string(s), word) {
		return false
	}
	return slices.Contains(strings.Fields(string(s)), word)
}
