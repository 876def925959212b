package secrets

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"belay/browser/classify"
	"belay/browser/protocol"
	"belay/credentials"
	"belay/credentials/redact"
)

// largestUnpacked bounds what a compressed body may grow to while it is searched.
const largestUnpacked = 32 << 20

// Request is something that a page is about to send, and what the gate has found of it.
type Request struct {
	protocol.Request
	Origin     string   // where it goes
	NetworkID  string   // the same across its redirects
	Frame      string   // empty for a worker or a socket
	Redirected bool     // a server's answer led to it
	Handshake  []string // the lines that opened its WebSocket
	Planned    bool     // it is an address that the agent gave, before any tab has moved

	Finding  classify.Finding
	Changes  bool // but for sign-ins, it would need a card
	ByPerson bool // a person has the page
}

// Judgement says what the secrets in a request mean for it. Most requests get the zero value.
type Judgement struct {
	Forbidden      string               // why it must not leave, if so
	NewDestination *NewDestination      // if set, it waits for a credential card
	Carries        []credentials.SignIn // those whose secrets it holds
	Submits        bool                 // it sends what was filled into a page, so the site may refuse that
}

// Holds reports whether the request holds a secret of the named sign-in.
func (j Judgement) Holds(name string) bool {
	return slices.ContainsFunc(j.Carries, func(saved credentials.SignIn) bool { return saved.Name == name })
}

// Judge says whether the secrets in a request may go where it goes. It changes nothing.
func (w *Watch) Judge(ctx context.Context, r Request) Judgement {
	if len(w.secrets()) == 0 {
		return Judgement{}
	}
	w.mu.Lock()
	repeated := w.repeated[r.Origin]
	w.mu.Unlock()
	if r.Planned {
		repeated = ""
	}
	carried, err := w.carriedBy(ctx, r, repeated)
	if err != nil {
		return Judgement{Forbidden: fmt.Sprintf("it holds a secret whose destinations are not known: %v", err)}
	}
	j := Judgement{Carries: carried, Submits: len(carried) > 0 && r.Changes && !r.ByPerson && w.inPage()}
	for _, saved := range carried {
		switch known := saved.Knows(r.Origin); {
		case !known && r.Planned:
			return Judgement{Forbidden: "the address holds a saved secret"}
		case !known:
			j.NewDestination = &NewDestination{watch: w, signIn: saved, origin: r.Origin}
		case saved.Refused != nil && (j.Submits || saved.Name == repeated):
			return Judgement{Forbidden: refusedBefore(saved).Error()}
		}
	}
	return j
}

// carriedBy returns the sign-ins whose secrets a request holds, one for each value.
func (w *Watch) carriedBy(ctx context.Context, r Request, repeated string) ([]credentials.SignIn, error) {
	holders := map[string][]string{} // by value, the latest given first
	inPage := w.inPage()
	for _, each := range slices.Backward(w.secrets()) {
		matcher := each.alone
		if inPage { // the page could join it to other text
			matcher = each.matcher
		}
		if value := each.value.Reveal(); each.signIn != "" && r.holds(matcher) {
			holders[value] = append(holders[value], each.signIn)
		}
	}
	values := slices.Sorted(maps.Keys(holders))
	var candidates [][]string
	for _, value := range values {
		// A password that is part of a longer one is in every request that holds the longer.
		if !slices.ContainsFunc(values, func(other string) bool { return other != value && strings.Contains(other, value) }) {
			candidates = append(candidates, holders[value])
		}
	}
	if repeated != "" {
		candidates = append(candidates, []string{repeated})
	}
	var carried []credentials.SignIn
	for _, names := range candidates {
		saved, err := w.ownerAmong(ctx, r, names)
		if err != nil {
			return nil, err
		}
		carried = append(carried, saved)
	}
	return carried, nil
}

// ownerAmong picks whose a password is when sign-ins share it: that of the one filled into the
// request's frame, or else of one that knows where it goes, or else of the latest.
func (w *Watch) ownerAmong(ctx context.Context, r Request, names []string) (credentials.SignIn, error) {
	w.mu.Lock()
	filled := w.filled[r.Frame]
	w.mu.Unlock()
	for _, name := range slices.Backward(filled) {
		if slices.Contains(names, name) {
			return w.Vault.SignIn(ctx, name)
		}
	}
	for _, name := range names {
		if saved, err := w.Vault.SignIn(ctx, name); err == nil && saved.Knows(r.Origin) {
			return saved, nil
		}
	}
	return w.Vault.SignIn(ctx, names[0])
}

// holds reports whether a secret is in the request's address, headers or body.
func (r Request) holds(secret *redact.Matcher) bool {
	if secret.Contains(r.URL) || secret.ContainsBytes(r.Body) || slices.ContainsFunc(r.Handshake, secret.Contains) {
		return true
	}
	for name, values := range r.Header {
		if secret.Contains(name) || slices.ContainsFunc(values, secret.Contains) {
			return true
		}
	}
	// Session recorders compress what they send.
	packed, err := gzip.NewReader(bytes.NewReader(r.Body))
	if err != nil {
		return false
	}
	body, _ := io.ReadAll(io.LimitReader(packed, largestUnpacked)) // a damaged end hides nothing before it
	return secret.ContainsBytes(body)
}

// Leaving records the first time that a request takes a sign-in to an origin. On an error it must not leave.
func (w *Watch) Leaving(ctx context.Context, r Request, j Judgement) error {
	for _, saved := range j.Carries {
		w.mu.Lock()
		recorded := w.recorded[[2]string{saved.Name, r.Origin}]
		w.mu.Unlock()
		if !recorded {
			if err := w.recordUse(ctx, saved, "request", r.Origin); err != nil {
				return err
			}
		}
	}
	return nil
}

// Masking says how a request's address, body, summary and fields are shown.
type Masking struct {
	Hide    func(string) string // nil if there is nothing to hide
	Warning string              // for its card
}

// Masking returns how to show a request without its secrets. A password that the agent spelt out is
// masked only while its page lasts, and the card says so: otherwise the agent could blank any value on a card.
func (w *Watch) Masking(r protocol.Request) Masking {
	w.mu.Lock()
	literals, given := slices.Concat(slices.Collect(maps.Values(w.literals))...), w.given
	w.mu.Unlock()
	if len(literals)+len(given) == 0 {
		return Masking{}
	}
	var masking Masking
	request, typed := Request{Request: r}, redact.New(literals...)
	held := slices.DeleteFunc(slices.Clone(given), func(each *secret) bool { return !request.holds(each.alone) })
	if slices.ContainsFunc(held, (*secret).isWeakPassword) {
		masking.Warning = "A value is masked here because it equals a saved password."
	}
	if typed != nil && request.holds(typed) {
		masking.Warning = "A value is masked here because the agent typed it into a password field."
	} else {
		typed = nil
	}
	masking.Hide = func(text string) string {
		text = w.Vault.Redact(text)
		for _, each := range held {
			text = each.alone.Replace(text)
		}
		return typed.Replace(text)
	}
	return masking
}
