// Package signin signs a browser in with a saved sign-in: through forms, HTTP challenges and
// hand-offs between sites. It sees whether the site took it, and keeps a room signed in between runs.
// It sends no request itself: it gives its inputs through the gate, and tells it which requests are the sign-in's.
package signin

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
	"belay/browser/secrets"
	"belay/browser/signin/forms"
	"belay/guard"
	"belay/guard/policy"
)

// Tool is browser_sign_in.
var Tool = guard.Tool{
	Connection: policy.BrowserConnection, Name: "browser_sign_in", Effect: guard.Reads,
	Description: "Sign in with a saved sign-in, one-time code included. You never see its password. Without a credential, lists those that you may use.",
	Schema: json.RawMessage(`{"type":"object","properties":{"credential":{"type":"string","description":"The sign-in's name"},` +
		`"url":{"type":"string","description":"A page to open first. Needed for single sign-on"}}}`),
}

// Input is what a sign-in does to the page.
type Input struct {
	Call    guard.Call
	Control *control.Facts // names the form that is filled; nil when a page is only loaded again
	// Do gives the input, and returns when the page shows what became of it.
	Do func(context.Context) error
}

// Progress is how far the step of a sign-in has got.
type Progress int

// What a step has reached, and which held requests then count as its own.
const (
	Unsent   Progress = iota // all that its input causes
	Sent                     // navigations, and what goes somewhere new. Other changes are the page's own, also those held earlier
	Answered                 // from now on, navigations alone
)

// Gate is what a Signer needs of the browser's gate. Its caller has the browser to itself.
type Gate interface {
	// Give gives an input whose author is the sign-in, which itself needs no card. The outcome is Done,
	// with the gate's notes as its text, unless Do fails or a request of the input is not sent.
	Give(ctx context.Context, input Input) guard.Outcome
	// Holding is called within Input.Do. Once the requests paused so far are judged, it reports whether
	// one that counts as the step's own waits for a person.
	Holding(ctx context.Context, progress Progress) bool
	// BetweenCalls runs do with the browser to itself. It alone is called by one who does not have that yet.
	BetweenCalls(ctx context.Context, do func() error) error
	// Note tells the agent something with its next reply.
	Note(text string)
}

// Options is what a Signer works with.
type Options struct {
	Watch *secrets.Watch
	Gate  Gate
	Mail  Mail
}

// Signer makes one browser's sign-ins. It is safe for concurrent use.
type Signer struct {
	watch  *secrets.Watch
	gate   Gate
	mail   Mail
	script forms.Script
	keep   keeping

	mu         sync.Mutex
	attempt    *attempt    // the sign-in under way
	submission *submission // its step, while that is sent
	paused     *submission // the last step, if it stopped at a card
	challenge  *challenge
	typed      *typedTry
	mailbox    *mailbox
}

// New returns the Signer of a browser.
func New(options Options) *Signer {
	pages := options.Watch.Pages
	s := &Signer{watch: options.Watch, gate: options.Gate, mail: options.Mail, script: pages.Eval}
	for _, event := range []proto.Event{proto.NetworkResponseReceived{}, proto.NetworkLoadingFailed{}} {
		pages.Conn().On(event.ProtoEvent(), func(_ string, params json.RawMessage) { s.onAnswer(params) })
	}
	return s
}

// Call carries out any browser tool: browser_sign_in itself, and the others through the Watch.
// The caller has the browser to itself.
func (s *Signer) Call(ctx context.Context, call guard.Call) guard.Outcome {
	s.takeTypedTry() // what the page shows after this call says nothing of an earlier one
	if call.Tool == Tool.Name {
		return s.signIn(ctx, call)
	}
	return s.watch.Call(ctx, call)
}

// set gives a field of the Signer a value until undo is called.
func set[T any](s *Signer, field *T, value T) (undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := *field
	*field = value
	return func() { set(s, field, old) }
}
