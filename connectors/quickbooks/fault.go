package quickbooks

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var (
	// errLost marks a request that QuickBooks may or may not have carried out.
	errLost = errors.New("no clear answer from QuickBooks")
	// errUnsent marks a request that QuickBooks did not carry out, for a reason that may pass.
	errUnsent = errors.New("QuickBooks cannot be used just now")
)

func mayPass(err error) bool { return errors.Is(err, errLost) || errors.Is(err, errUnsent) }

// The fault codes that the connector acts on.
const (
	codeDuplicateRequest = "600"
	codeNotFound         = "610"
	codeThrottled        = "3001"
	codeBadToken         = "3200"
	codeLapsed           = "6190"
	codeServerFailure    = "10000"
)

var advice = map[string]string{
	"100":      "The token may be for another company: connect again.",
	"3100":     "Check that environment in belay.yaml matches the app's keys, then connect again.",
	"5010":     "The record changed after it was approved: call again for a new card.",
	codeLapsed: "The company's QuickBooks subscription has lapsed.",
}

// fault is an error that QuickBooks, or a gateway in front of it, reported.
type fault struct {
	status int
	errors []faultError
	trace  string // Intuit's id of the request, for its support
}

type faultError struct {
	Code    faultCode `xml:"code,attr"`
	Message string
	Detail  string
}

// faultCode has no leading zeros, whether it came as a string or a number.
type faultCode string

func (c *faultCode) UnmarshalJSON(data []byte) error {
	*c = faultCode(strings.TrimLeft(strings.Trim(string(data), `"`), "0"))
	return nil
}

func (f *fault) Error() string {
	var parts []string
	for _, e := range f.errors {
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%.500s (fault %s). %s", cmp.Or(e.Detail, e.Message), e.Code, advice[string(e.Code)])))
	}
	text := cmp.Or(strings.Join(parts, " "), fmt.Sprintf("HTTP %d %s.", f.status, http.StatusText(f.status)))
	if f.trace != "" {
		text += fmt.Sprintf(" Intuit's reference is %.80s.", f.trace)
	}
	return "QuickBooks says: " + text
}

func (f *fault) has(code faultCode) bool {
	return slices.ContainsFunc(f.errors, func(e faultError) bool { return e.Code == code })
}

func (f *fault) throttled() bool {
	return f.status == http.StatusTooManyRequests || f.has(codeThrottled)
}

// barsAccess reports whether the fault is about the connection, and not about one request.
func (f *fault) barsAccess() bool {
	return !f.throttled() && (f.status == http.StatusUnauthorized || f.status == http.StatusForbidden || f.has(codeBadToken) || f.has(codeLapsed))
}

// Is sorts a fault under errLost or errUnsent. Any other is a plain refusal.
func (f *fault) Is(target error) bool {
	lost := f.status >= http.StatusInternalServerError || f.status == http.StatusRequestTimeout ||
		f.has(codeDuplicateRequest) || f.has(codeServerFailure)
	return target == errLost && lost || target == errUnsent && !lost && f.throttled()
}

func isMissing(err error) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && f.has(codeNotFound) && !mayPass(err)
}

// faultHolder reads both spellings of a fault, since encoding/json ignores letter case.
type faultHolder struct {
	Fault *struct{ Error []faultError }
}

// inspect finds what is wrong with a reply. A fault can come in five shapes, and under status 200.
func inspect(response *http.Response, body []byte) error {
	mentions := func(word string) bool { return bytes.Contains(body, []byte(word)) }
	if response.StatusCode == http.StatusOK && !mentions(`"Fault"`) && !mentions(`"fault"`) && !mentions("<Fault") {
		return nil // whoever reads the record finds out if there is none
	}
	var reply struct {
		faultHolder
		QueryResponse      faultHolder
		AttachableResponse []faultHolder
	}
	unreadable := json.Unmarshal(body, &reply)
	if unreadable != nil {
		_ = xml.Unmarshal(body, &reply.faultHolder) // what is neither holds no fault
	}
	found := &fault{status: response.StatusCode, trace: response.Header.Get("intuit_tid")}
	failed := response.StatusCode != http.StatusOK
	for _, holder := range append(reply.AttachableResponse, reply.faultHolder, reply.QueryResponse) {
		if holder.Fault != nil {
			found.errors, failed = append(found.errors, holder.Fault.Error...), true
		}
	}
	succeeded := response.StatusCode/100 == http.StatusOK/100
	switch {
	case succeeded && len(found.errors) == 0 && (failed || unreadable != nil):
		return fmt.Errorf("%w: its reply cannot be read", errLost)
	case failed:
		return found
	}
	return nil
}
