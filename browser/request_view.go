package browser

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/guard"
	"belay/internal/plain"
)

// maxShownBody is the largest body that a card shows as it is. A larger one is named by its hash.
const maxShownBody = 256 << 10

// rawRequest is the exact data of a card about a request.
type rawRequest struct {
	Method     string      `json:"method"`
	URL        string      `json:"url"`
	Headers    http.Header `json:"headers,omitempty"`
	Body       string      `json:"body,omitempty"`
	BodyBytes  int         `json:"body_bytes,omitempty"`
	BodySHA256 string      `json:"body_sha256,omitempty"`
	Partial    bool        `json:"files_not_shown,omitempty"`
}

func rawRequestOf(r *request) rawRequest {
	shown := r.shown()
	raw := rawRequest{Method: r.Method, URL: shown.URL, Headers: shown.Header, Partial: r.Partial}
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

// requestAction describes requests that may change something.
func requestAction(cause *act, requests []*request) guard.Action {
	first := requests[0]
	finding := first.ruling.finding
	action := guard.Action{
		Call: cause.call, Kind: guard.KindRequest, Effect: guard.Changes, Account: first.address.Origin(),
		AlwaysAsks: cmp.Or(finding.Reason, "the request may change something"), Operations: markable(requests), Evidence: evidenceOf(requests...),
		View: guard.View{Title: summaryOf(first), Where: first.shown().URL, Detail: causeOf(cause), Approve: "Send it"},
	}
	raws := make([]rawRequest, len(requests))
	for i, r := range requests {
		raws[i] = rawRequestOf(r)
		action.View.Irreversible = action.View.Irreversible || r.ruling.finding.Irreversible
		warning := r.ruling.warning
		if r.again {
			warning = repeatWarning
		}
		if warning != "" && !slices.Contains(action.View.Warnings, warning) {
			action.View.Warnings = append(action.View.Warnings, warning)
		}
		if len(requests) > 1 {
			action.View.Fields = append(action.View.Fields, guard.Field{Label: fmt.Sprintf("Request %d", i+1), Value: summaryOf(r) + "\n" + r.Method + " " + r.shown().URL})
		}
		action.View.Fields = append(action.View.Fields, formFields(r.ruling.finding.Fields)...)
	}
	action.Data = raws[0]
	if len(requests) > 1 {
		action.Data = raws
		action.View.Title = fmt.Sprintf("Send %d requests that may change something", len(requests))
		action.View.Where, action.View.Approve = first.address.Origin(), fmt.Sprintf("Send all %d", len(requests))
	}
	return action
}

func summaryOf(r *request) string {
	return cmp.Or(r.ruling.finding.Summary, "Send a request that may change something")
}

// markable returns the operations that "only-reads" would mark, if it can be offered for every request.
func markable(requests []*request) []string {
	var operations []string
	for _, r := range requests {
		finding := r.ruling.finding
		if finding.Final || len(finding.Operations) == 0 || r.ruling.warning != "" {
			return nil
		}
		operations = append(operations, finding.Operations...)
	}
	slices.Sort(operations)
	return slices.Compact(operations)
}

func causeOf(a *act) string {
	switch {
	case a.control != nil && a.control.Name != "":
		return fmt.Sprintf("It follows the agent's use of the %s “%s”.", cmp.Or(a.control.Role, "control"), plain.Cut(a.control.Name, 80))
	case a.control != nil:
		return "It follows the agent's use of a control with no name."
	case a.call.Tool == pageCall.Tool:
		return "No click caused it: the page, or a script in it, sent it."
	}
	return "The agent asked for this address, or was led to it."
}

// siteAction describes loading a page of a site that is not listed.
func siteAction(cause *act, r *request) guard.Action {
	site := r.address.Rule()
	action := guard.Action{
		Call: cause.call, Kind: guard.KindSite, Effect: guard.Reads, Account: r.address.Origin(), Site: site,
		AlwaysAsks: cmp.Or(r.ruling.reason, "the site is not listed"), Data: rawRequestOf(r), Evidence: evidenceOf(r),
		View: guard.View{
			Title: "Open " + site + ", which is not on your list", Where: r.shown().URL, Detail: causeOf(cause), Approve: "Open this page once",
			Fields: []guard.Field{{Label: "Address", Value: r.shown().URL}},
		},
	}
	if r.Method != http.MethodGet {
		action.View.Warnings = []string{"The page wants to send a form there. If that may change something, its values get a card next."}
	}
	return action
}
