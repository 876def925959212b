// Package classify says whether a request or a socket message only reads, and if not, what it changes.
// A request reads only if all of it is accounted for. The package does no I/O and decides no policy.
package classify

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/words"
)

// Context is who made a request, and what led to it. The zero value is a page acting by itself in a new run.
type Context struct {
	// Scripted says that a script may have written the request, so no name in it proves anything.
	Scripted bool
	Typed    []string      // what the agent typed in this run
	Search   *control.Form // the search form that it just submitted

	Control   *control.Facts // what the input that caused the request went to, if any
	Approved  bool           // a card covers that input
	ByInput   bool           // an input caused it, so it is no telemetry
	Paying    bool           // a paying control caused it
	Opener    string         // the final-looking label that caused it with no card, so that not even a fetch reads
	Given     bool           // the agent gave the address
	AfterRead bool           // it is the redirect of a request that only read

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
	Operations []string // the marks on offer; nil if none can be bound safely
	Frees      string   // a sentence that says what those marks would free
	FreedBy    string   // ByReads or ByMark, if that is why Class is Read; the rest then still describes the change
}

// Request judges an HTTP request, or a WebSocket's handshake or message.
func Request(r protocol.Request, c Context) Finding {
	if c.ByInput && r.Type == "Ping" {
		r.Type = "Fetch"
	}
	known := protocol.Context{Typed: c.Typed, Search: c.Search}
	old := protocol.Judge(r, known)
	if r.Type == protocol.WebSocket {
		old = protocol.JudgeMessage(r.URL, r.Binary, r.Body, known)
	}
	f := Finding{Class: Class(old.Class), Final: old.Final, Irreversible: old.Irreversible, Act: old.Act, Reason: old.Reason, Summary: old.Summary, Fields: old.Fields, Operations: old.Operations}
	if c.ByInput && f.Class == Telemetry {
		f.Class = Change
	}
	for _, field := range f.Fields {
		if sum, err := decimal.NewFromString(field.Value); err == nil && (strings.Contains(field.Name, "amount") || field.Name == "sum") {
			f.Sums = append(f.Sums, sum)
		}
	}
	f.Operation = strings.Join(append([]string{r.Method, links.PlaceAt(r.URL).ForAnyRecord().Path, f.Reason}, f.Operations...), " ")
	return Free(remembered(f, r, c), r, c)
}

func remembered(f Finding, r protocol.Request, c Context) Finding {
	if c.Memory == nil {
		return f
	}
	posted := r.Method == http.MethodPost && r.Type == protocol.Document && !r.Partial
	if f.Class == Read && posted {
		c.Memory.AddSearch(r.URL, r.Body)
	}
	if f.Class == Change && !f.Final && posted && (c.AfterRead || c.Memory.RepeatsSearch(r.URL, r.Body)) {
		f = Finding{Class: Read, Reason: "it repeats a request that only reads"}
	}
	if f.Class != Telemetry && (r.Method == http.MethodGet || r.Method == http.MethodHead) { // many servers answer both alike
		if c.Approved {
			c.Control = nil
		}
		link, final := c.Memory.FinalControl(r.URL, c.Control, c.Sites)
		summary, reason := "Open the address behind “%s”", "a final-looking control leads to this address"
		if !final && c.Given {
			link, final = c.Memory.FinalKind(r.URL, c.Sites)
			summary, reason = "Open an address like the one behind “%s”", "a final-looking control leads to such an address"
		}
		if final {
			f.Class, f.Final, f.Irreversible, f.Act = Change, true, link.Irreversible, link.Act
			f.Summary, f.Reason, f.Operations = fmt.Sprintf(summary, link.Button), reason, nil
		}
	}
	if c.Opener != "" && f.Class == Read && r.Method == http.MethodGet {
		f = Finding{Final: true, Summary: fmt.Sprintf("Open the address behind “%s”", c.Opener), Reason: "a final-looking control led to this request"}
	}
	return f
}

// Free applies to a finding what people have called a read: in the site's entry, or on a card.
func Free(f Finding, r protocol.Request, c Context) Finding {
	unmarked := func(operation string) bool { return c.Marked == nil || !c.Marked(operation) }
	switch {
	case f.Class == Read, c.Paying, f.Final && f.Act >= words.Deletes:
	case listedAsRead(c.Sites, r):
		f.Class, f.FreedBy = Read, ByReads
	case f.Class == Change && len(f.Operations) > 0 && !slices.ContainsFunc(f.Operations, unmarked):
		f.Class, f.FreedBy = Read, ByMark
	}
	return f
}

func listedAsRead(sites *allowlist.List, r protocol.Request) bool {
	address, err := allowlist.ParseURL(r.URL)
	if err != nil || sites == nil {
		return false
	}
	if r.Type == protocol.WebSocket {
		return sites.Reads(allowlist.SocketMethod, address)
	}
	unlisted := func(method string) bool { return method != http.MethodGet && !sites.Reads(method, address) }
	return sites.Reads(r.Method, address) && !slices.ContainsFunc(protocol.Overrides(r), unlisted)
}

// WithoutFields gives a mark's method, address and name, without the fields that it is bound to.
func WithoutFields(operation string) string { return protocol.WithoutFields(operation) }
