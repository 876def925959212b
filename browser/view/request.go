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

	"github.com/shopspring/decimal"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/words"
	"belay/guard"
	"belay/guard/policy"
	"belay/internal/money"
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
	return &guard.Sent{Method: raw.Method, URL: raw.URL, Body: raw.Body, Fields: sentFields(r.Finding.Fields)}
}

func sentFields(fields []control.Field) []guard.Field {
	shown := make([]guard.Field, len(fields))
	for i, field := range fields {
		shown[i] = guard.Field{Label: field.Name, Value: field.Value, Hidden: field.Type == "hidden"}
	}
	return shown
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
	// AfterInput says that their page has had input at some time, so that they may be a late effect of it.
	AfterInput bool
}

// Requests describes requests that may change something, in their own terms. It is for those that get no card.
func Requests(cause Cause, requests []*gate.Request) guard.Action {
	action, _ := describeRequests(cause, requests)
	return action
}

// RequestCard describes requests that may change something to a person: by the input that caused them, if one did.
func RequestCard(cause Cause, requests []*gate.Request, warnings []string) guard.Action {
	action, c := describeRequests(cause, requests)
	view, step := &action.View, cause.Step
	view.Warnings, view.Fields = slices.Clone(warnings), nil
	if len(step.Gestures) == 0 {
		if cause.Call.Tool == "browser_handle_dialog" {
			view.Title = "Close the page's dialog"
		}
		if len(requests) == 1 {
			layOut(view, values{}.withRequest(requests[0]), action.Effect)
		} else {
			view.Fields = eachRequest(requests, view.Where, nil)
		}
		return action
	}
	input := step.heading()
	view.Title, view.Subject, view.Irreversible = input.Title, input.Subject, view.Irreversible || input.Irreversible
	switch {
	case cause.Late:
		view.Title, view.Detail = "Send what followed: "+input.Title, strings.TrimSpace(input.Detail+"\n"+view.Detail)
	case cause.Probed:
		view.Detail, view.Approve = input.Detail, input.Approve
	default:
		view.Detail = strings.TrimSpace(input.Detail + "\nThis card is for what the page wants to send as a result.")
	}
	if page, _ := allowlist.ParseURL(step.Page); cause.Probed && !slices.ContainsFunc(requests, func(r *gate.Request) bool { return r.Address.Origin() != page.Origin() }) {
		view.Where = step.Page
	}
	if !cause.Probed && !cause.Late && step.Previous != nil && !slices.ContainsFunc(c.values, func(v value) bool { return v.source <= fromInput }) {
		// A menu may save what was picked in it only as it closes.
		c.values = append(c.values, value{Field: guard.Field{Label: "The step before", Value: step.Previous.heading().Title}})
	}
	for i := range c.values {
		v := &c.values[i]
		v.Arg = "" // the request is made
		for _, r := range requests {
			if r.Hide != nil { // a page may have copied a password into another field
				v.Value, v.Before = r.Hide(v.Value), r.Hide(v.Before)
			}
		}
	}
	if len(requests) == 1 {
		c.values = c.values.withRequest(requests[0])
	}
	step.show(view, c)
	if first := requests[0]; len(requests) == 1 {
		saidAbove := view.Where == first.ShownURL() && !strings.Contains(sentAs(first, view.Where), "\n") && first.Method == http.MethodPost
		view.Fields = append(view.Fields, guard.Field{Label: "Sent as", Value: sentAs(first, view.Where), Folded: saidAbove})
	} else {
		view.Fields = append(view.Fields, eachRequest(requests, view.Where, c.values)...)
	}
	return action
}

// eachRequest lists several requests, each with those of its fields that the page's values do not show.
func eachRequest(requests []*gate.Request, where string, onPage values) (fields []guard.Field) {
	for i, r := range requests {
		var own guard.View
		layOut(&own, slices.Clone(onPage).withRequest(r).notIn(onPage), EffectOf(r.Finding.Act))
		fields = append(fields, guard.Field{Label: fmt.Sprintf("Request %d", i+1), Value: sentAs(r, where)})
		for _, field := range own.Fields {
			if field.Folded = field.Folded || len(r.Body) == 0 && !field.Leads; field.Folded { // its address has them
				field.Label = fmt.Sprintf("Request %d: %s", i+1, field.Label)
			}
			fields = append(fields, field)
		}
	}
	return fields
}

// sentAs names a request by its address, and by the operations that its body calls.
// It leaves out the site that the card already names.
func sentAs(r *gate.Request, where string) string {
	address := r.Method + " " + r.ShownURL()
	if site, _ := allowlist.ParseURL(where); site.Origin() == r.Address.Origin() {
		address = strings.Replace(address, " "+site.Origin()+"/", " /", 1)
	}
	names := slices.DeleteFunc(slices.Clone(r.Finding.Names), func(name string) bool {
		return !slices.ContainsFunc(strings.Split(name, "&"), func(part string) bool { return !strings.Contains(address, part) })
	})
	return strings.TrimSpace(address + "\n" + plain.Cut(strings.Join(names, ", "), 200))
}

func describeRequests(cause Cause, requests []*gate.Request) (guard.Action, contents) {
	first := requests[0]
	action := guard.Action{
		Call: cause.Call, Kind: guard.KindRequest, Account: first.Address.Origin(),
		AlwaysAsks: cmp.Or(first.Finding.Reason, "the request may change something"), Operations: markable(requests),
		View: guard.View{
			Title: summaryOf(first), Where: first.ShownURL(), Detail: causeOf(cause), Approve: "Send it", Fields: sentFields(first.Finding.Fields),
		},
	}
	act, raws, essence := cause.Act, make([]RawRequest, len(requests)), make([][]control.Field, len(requests))
	var frees []string
	for i, r := range requests {
		raws[i], essence[i], act = Raw(r), protocol.Essence(Shown(r)), max(act, r.Finding.Act)
		action.View.Irreversible = action.View.Irreversible || r.Finding.Irreversible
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
	var c contents
	if len(cause.Step.Gestures) > 0 {
		c = cause.Step.contents(act)
		action.View.Payee = plain.Cut(c.values.payee(c.effect), 200)
	}
	setMoney(&action, billOf(requests, c))
	return action, c
}

// billOf gives what requests pay or book. Payments add up, and the page's sum counts where they may not name theirs.
func billOf(requests []*gate.Request, cause contents) bill {
	b, paid := cause.bill, decimal.Zero
	if cause.effect != guard.MovesMoney {
		b = bill{}.withFields(slices.DeleteFunc(slices.Clone(cause.values), func(v value) bool { return v.source != fromInput }), false)
	}
	onPage := b
	for _, r := range requests {
		own := bill{sums: slices.Clone(onPage.sums), extras: onPage.extras, whole: onPage.whole}
		for _, number := range r.Finding.Sums {
			own.addNumber(number)
		}
		added := own.sums[len(onPage.sums):]
		b.sums = slices.Concat(b.sums, added)
		if r.Finding.Act == words.Pays && len(requests) > 1 {
			total, _ := own.total()
			if len(added) > 0 {
				total = money.Largest(added)
			}
			paid, b.unreadable = paid.Add(total.Value), b.unreadable || total.Value.IsZero()
			b.sums = append(b.sums, money.Sum{Value: paid})
		}
	}
	return b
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
	switch c := cause.Step.control(); {
	case cause.ByPerson:
		return follows + " an input of the person who took over the page."
	case c != nil && c.Name != "":
		return fmt.Sprintf("%s the agent's use of the %s “%s”.", follows, cmp.Or(c.Role, "control"), plain.Cut(c.Name, 80))
	case len(cause.Step.Gestures) > 0 || cause.Call.Tool == "browser_handle_dialog":
		return follows + " the agent's input to the page."
	case cause.AfterInput:
		return "The page sent it some time after the agent's last input. belay cannot tell whether that caused it."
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
