// Package classify says whether a request or a socket message only reads, and if not, what it changes.
// A request reads only if all of it is accounted for. The package does no I/O and decides no policy.
package classify

import (
	"net/http"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/internal/plain"
)

// Context is who made a request, and what led to it. The zero value is a page acting by itself in a new run.
type Context struct {
	// Scripted says that a script may have written the request, so no name in it proves anything.
	Scripted bool
	Typed    []string      // what the agent typed in this run
	Search   *control.Form // the search form that it just submitted

	Control   *control.Facts // what the input that caused the request went to, if any
	Approved  bool           // a card covers that input
	Earlier   *control.Facts // what the last input went to, if it has just ended with no card and the address is new
	ByInput   bool           // an input caused it, so it is no telemetry
	Paying    bool           // a paying control caused it
	Given     bool           // the agent gave the address
	AfterRead bool           // it is the redirect of a request that only read

	// Probed is the final-looking label that caused it with no card, and ProbedAct is what that commands.
	// Not even a fetch is then taken for a read.
	Probed    string
	ProbedAct words.Act

	Sites  *allowlist.List
	Marked func(operation string) bool // reports whether a person said that an operation only reads
	Memory *links.Memory
}

// Class says how a request is treated. The zero value asks.
type Class int

// The classes of request.
const (
	Change Class = iota
	Read
	Telemetry
)

// What can free a request that would otherwise ask.
const (
	ByReads = "reads" // the site's entry
	ByMark  = "mark"  // a person's answer on a card
)

// Finding is what a request looks like it does.
type Finding struct {
	Class        Class
	Final        bool // it names a change
	Irreversible bool
	Act          words.Act // None if nothing in it says what it does
	Reason       string
	Summary      string // what it changes, in plain words
	Fields       []control.Field
	Sums         []decimal.Decimal // the values that look like money, as written: in units or in cents

	Operation  string   // the same for every request to this operation, whatever its values
	Names      []string // what the server chooses each change by, besides the method and the path; may be blank
	Operations []string // the marks on offer; nil if none can be bound safely
	Frees      string   // a sentence that says what those marks would free
	FreedBy    string   // ByReads or ByMark, if that is why Class is Read; the rest then still describes the change
}

// Request judges an HTTP request, or a WebSocket's handshake or message.
func Request(r protocol.Request, c Context) Finding {
	if r.Type == protocol.Document && c.Control != nil && c.Control.Form != nil {
		r.Charset = c.Control.Form.Charset
	}
	parsed, err := protocol.Parse(r)
	if err != nil {
		return Finding{Reason: "belay cannot read its address", Summary: "Send a request", Operation: r.Method}
	}
	if c.Scripted {
		c.Search, c.AfterRead = nil, false
	}
	e := &exchange{Parsed: parsed, Context: c, segments: segmentsOf(parsed.Address)}
	f := e.conclude(e.calls())
	if reason := e.report(f); reason != "" {
		f.Class, f.Reason, f.Operations, f.Frees = Telemetry, reason, nil, ""
	}
	if f = Free(f, r, c); f.Class == Change && c.Probed != "" {
		if creates, _ := words.Creates(c.Probed); !creates { // Add may only load a form, but what Save sends is a plain write
			f.Operations, f.Frees = nil, ""
		}
	}
	return f
}

// An exchange is one request or message being judged.
type exchange struct {
	*protocol.Parsed
	Context
	segments []string // of the path
	squeezed []string // Typed, once it is needed
}

// A call is what belay makes of one operation.
type call struct {
	reads    bool
	reason   string
	sense    words.Sense // of the name that says what it changes
	name     string      // that name, for a person
	summary  string      // set where no name says it
	id       string      // what the server dispatches on besides the method and path
	named    bool        // id has an action or a route in it
	untold   bool        // nothing tells it from other calls to the same address
	presumed bool        // it reads only as far as any GET does
	protocol.Operation
}

func reading(reason string) call { return call{reads: true, reason: reason} }

func unreadable(reason string) call { return call{reason: reason, untold: true} }

func naming(name string, sense words.Sense) call {
	return call{reason: quote(name) + " names a change", sense: sense, name: name}
}

func (e *exchange) calls() []call {
	if e.Fetches() {
		return e.caused(e.visit())
	}
	calls := e.signingIn(e.submission())
	if e.Memory == nil || e.Method != http.MethodPost || e.Partial {
		return calls
	}
	isPage := e.Type == protocol.Document
	switch {
	case !slices.ContainsFunc(calls, func(c call) bool { return !c.reads }):
		if isPage {
			e.Memory.AddSearch(e.URL, e.Body)
		}
	case slices.ContainsFunc(calls, func(c call) bool { return c.sense.Final }):
	case e.AfterRead, isPage && e.Memory.RepeatsSearch(e.URL, e.Body):
		return []call{reading("it repeats a request that only reads")}
	}
	return calls
}

// conclude sums up a request's calls: one change among them makes it a change.
func (e *exchange) conclude(calls []call) Finding {
	f := Finding{Operation: e.operation(calls)}
	changes := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.reads })
	if len(changes) == 0 {
		f.Class, f.Reason = Read, calls[0].reason
		return f
	}
	gravest := changes[0]
	for _, c := range changes {
		if c.sense.Act > gravest.sense.Act {
			gravest = c
		}
		f.Names = append(f.Names, c.id)
	}
	f.Operations, f.Frees = e.marks(changes)
	for _, c := range changes {
		final := c.sense.Final && f.Operations == nil // saving a layout is no final step
		f.Final, f.Irreversible = f.Final || final, f.Irreversible || final && c.sense.Act.Irreversible()
	}
	f.Act, f.Reason, f.Summary = max(gravest.sense.Act, e.ProbedAct), gravest.reason, e.summary(gravest, len(changes))
	if e.ProbedAct.Irreversible() {
		f.Final, f.Irreversible = true, true
	}
	slices.Sort(f.Names)
	f.Names, f.Fields, f.Sums = slices.Compact(f.Names), e.Fields(), slices.Concat(e.Query.Sums(), e.Content.Sums())
	for _, c := range changes {
		if c.Shape == protocol.Mutation { // after its variables come the arguments that are written in the query's text
			f.Sums = append(f.Sums, (&protocol.Value{Items: c.Args.Items[1:]}).Sums()...)
		}
	}
	slices.SortFunc(f.Sums, decimal.Decimal.Cmp)
	f.Sums = slices.CompactFunc(f.Sums, decimal.Decimal.Equal)
	return f
}

// operation is the same for requests that differ only in their values and their record.
func (e *exchange) operation(calls []call) string {
	var names []string
	for _, c := range calls {
		names = append(names, c.id)
	}
	slices.Sort(names)
	return strings.TrimSpace(e.Method + " " + links.PlaceAt(e.endpoint()).ForAnyRecord().Path + " " + strings.Join(slices.Compact(names), " "))
}

func (e *exchange) endpoint() string {
	return e.Address.Scheme + "://" + e.Address.Host + "/" + strings.TrimPrefix(e.Address.EscapedPath(), "/")
}

// typed reports whether a name may be the agent's own text rather than the page's: the agent typed the
// very name, or text that holds it together with the key that it came under.
func (e *exchange) typed(key, name string) bool {
	key, name = words.Squeeze(key), words.Squeeze(name)
	for _, text := range e.Typed[len(e.squeezed):] {
		e.squeezed = append(e.squeezed, words.Squeeze(text))
	}
	return name != "" && slices.ContainsFunc(e.squeezed, func(text string) bool {
		return text == name || key != "" && strings.Contains(text, key+name)
	})
}

// bySite reports whether the site wrote a name in a query or a body. Only then can that name make a read.
func (e *exchange) bySite(key, name string) bool { return !e.Scripted && !e.typed(key, name) }

func oneOf(text string, options ...string) bool { return slices.Contains(options, text) }

func quote(text string) string { return "“" + plain.Clip(text, 60) + "”" }
