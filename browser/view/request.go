package view

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/plain"
)

// maxShownBody is the largest body that a card shows as it is. A larger one is named by its hash.
const maxShownBody = 256 << 10

// RawRequest is the exact data of a card about a request.
type RawRequest struct {
	Method     string      `json:"method"`
	URL        string      `json:"url"`
	Headers    http.Header `json:"headers,omitempty"`
	Body       string      `json:"body,omitempty"`
	BodyBytes  int         `json:"body_bytes,omitempty"`
	BodySHA256 string      `json:"body_sha256,omitempty"`
	Partial    bool        `json:"files_not_shown,omitempty"`
}

// Shown is a request as it may appear on a card or in a record.
func Shown(r *gate.Request) protocol.Request {
	shown := r.Request
	if shown.Header = shownHeaders(r.Header); r.Hide != nil {
		shown.URL, shown.Body = r.Hide(r.URL), []byte(r.Hide(string(r.Body)))
	}
	return shown
}

// Sent is a request as its card and its receipt keep it, once it leaves.
func Sent(r *gate.Request) *guard.Sent {
	raw := Raw(r)
	if raw.BodySHA256 != "" {
		raw.Body = fmt.Sprintf("(%d bytes with the SHA-256 %s)", raw.BodyBytes, raw.BodySHA256)
	}
	return &guard.Sent{Method: raw.Method, URL: raw.URL, Body: raw.Body, Fields: formFields(r.Finding.Fields)}
}

// Raw gives the exact data of a request.
func Raw(r *gate.Request) RawRequest {
	shown := Shown(r)
	raw := RawRequest{Method: r.Method, URL: shown.URL, Headers: shown.Header, Partial: r.Partial}
	if len(r.Body) <= maxShownBody && utf8.Valid(r.Body) {
		raw.Body = string(shown.Body)
		return raw
	}
	sum := sha256.Sum256(r.Body)
	raw.BodyBytes, raw.BodySHA256 = len(r.Body), hex.EncodeToString(sum[:])
	return raw
}

// shownHeaders keeps the headers that say what a request does. Any other may be a credential.
func shownHeaders(header http.Header) http.Header {
	shown := http.Header{}
	for name, values := range header {
		lower := strings.ToLower(name)
		if lower == "content-type" || strings.Contains(lower, "method") || strings.HasSuffix(lower, "action") || strings.HasSuffix(lower, "target") {
			shown[name] = values
		}
	}
	return shown
}

// PageCall stands for the call behind a request that no call caused.
var PageCall = guard.Call{Connection: policy.BrowserConnection, InPage: true, Tool: "browser_request", Args: json.RawMessage("{}")}

// Cause is what led to a request. Its Step has no gestures if no input did.
type Cause struct {
	Call     guard.Call
	Step     Step
	Act      words.Act // what the input looks like it does
	Probed   bool      // it looks final, and was given with no card so that its requests could be shown
	ByPerson bool      // the input was a person's
	Late     bool      // the requests came after its call had ended
}

func (c Cause) control() *control.Facts {
	if n := len(c.Step.Gestures); n > 0 {
		return c.Step.Gestures[n-1].Control
	}
	return nil
}

// Requests describes requests that may change something.
func Requests(cause Cause, requests []*gate.Request, warnings []string) guard.Action {
	first := requests[0]
	action := guard.Action{
		Call: cause.Call, Kind: guard.KindRequest, Account: first.Address.Origin(),
		AlwaysAsks: cmp.Or(first.Finding.Reason, "the request may change something"), Operations: markable(requests),
		View: guard.View{
			Title: summaryOf(first), Where: first.ShownURL(), Detail: causeOf(cause), Approve: "Send it", Warnings: slices.Clone(warnings),
		},
	}
	act, raws, essence := cause.Act, make([]RawRequest, len(requests)), make([][]control.Field, len(requests))
	var frees []string
	for i, r := range requests {
		raws[i], essence[i], act = Raw(r), protocol.Essence(Shown(r)), max(act, r.Finding.Act)
		action.View.Irreversible = action.View.Irreversible || r.Finding.Irreversible
		if len(requests) > 1 {
			action.View.Fields = append(action.View.Fields, guard.Field{Label: fmt.Sprintf("Request %d", i+1), Value: summaryOf(r) + "\n" + r.Method + " " + r.ShownURL()})
		}
		action.View.Fields = append(action.View.Fields, formFields(r.Finding.Fields)...)
		if action.Operations != nil && !slices.Contains(frees, r.Finding.Frees) {
			frees = append(frees, r.Finding.Frees)
		}
	}
	action.Effect, action.Data, action.Essence, action.View.Frees = EffectOf(act), raws[0], essence, strings.Join(frees, " ")
	if len(requests) > 1 {
		action.Data = raws
		action.View.Title = fmt.Sprintf("Send %d requests that may change something", len(requests))
		action.View.Where, action.View.Approve = first.Address.Origin(), fmt.Sprintf("Send all %d", len(requests))
	}
	if cause.Probed && len(cause.Step.Gestures) > 0 {
		input := Input(cause.Step).View
		action.View.Title, action.View.Approve, action.View.Where = input.Title, input.Approve, input.Where
		action.View.Irreversible = action.View.Irreversible || input.Irreversible
		action.View.Fields = append(input.Fields, action.View.Fields...)
	}
	setMoney(&action, sumsSent(cause, requests))
	return action
}

func summaryOf(r *gate.Request) string {
	return cmp.Or(r.Finding.Summary, "Send a request that may change something")
}

// markable returns the operations that "only-reads" would mark, if it can be offered for every request.
func markable(requests []*gate.Request) []string {
	var operations []string
	for _, r := range requests {
		finding := r.Finding
		if finding.Final || len(finding.Operations) == 0 || r.Doubt != "" || r.Warning != "" {
			return nil
		}
		operations = append(operations, finding.Operations...)
	}
	slices.Sort(operations)
	return slices.Compact(operations)
}

func causeOf(cause Cause) string {
	follows := "It follows"
	if cause.Late {
		follows = "It came a moment after"
	}
	switch c := cause.control(); {
	case cause.ByPerson:
		return follows + " an input of the person who took over the page."
	case c != nil && c.Name != "":
		return fmt.Sprintf("%s the agent's use of the %s “%s”.", follows, cmp.Or(c.Role, "control"), plain.Cut(c.Name, 80))
	case len(cause.Step.Gestures) > 0 || cause.Call.Tool == "browser_handle_dialog":
		return follows + " the agent's input to the page."
	case cause.Call.Tool == PageCall.Tool || cause.Late:
		return "No click caused it: the page, or a script in it, sent it."
	}
	return "The agent asked for this address, or was led to it."
}

// Site describes loading a page of a site that is not listed.
func Site(cause Cause, r *gate.Request) guard.Action {
	site := r.Address.Rule()
	action := guard.Action{
		Call: cause.Call, Kind: guard.KindSite, Effect: guard.Reads, Account: r.Address.Origin(), Site: site,
		AlwaysAsks: cmp.Or(r.Reason, "the site is not listed"), Data: Raw(r),
		View: guard.View{
			Title: "Open " + site + ", which is not on your list", Where: r.ShownURL(), Detail: causeOf(cause), Approve: "Open this page once",
			Fields: []guard.Field{{Label: "Address", Value: r.ShownURL()}},
		},
	}
	if r.Method != http.MethodGet {
		action.View.Warnings = []string{"The page wants to send a form there. If that may change something, its values get a card next."}
	}
	return action
}
