// Package secrets follows the secrets that one browser has been given: where each may go, which
// requests carry one, and what must not be shown or done while one is in a page.
// It sends no request and decides no card.
package secrets

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"belay/audit"
	"belay/browser/page"
	"belay/browser/signin/forms"
	"belay/browser/tools"
	"belay/credentials"
	"belay/credentials/redact"
	"belay/guard"
)

// codeLife is how long a one-time code counts as a secret: as long as sites take one.
const codeLife = 15 * time.Minute

// Gate is what a Watch needs of the browser's gate. Its caller has the browser to itself.
type Gate interface {
	// Perform judges a tool's step as the agent's, and takes it when the guard allows.
	Perform(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome
	// Recheck fails if a step's controls are no longer as they were when it was planned.
	Recheck(ctx context.Context, step *tools.Step) error
	// Submit puts an action on a frame of an origin to the guard, marked if that is not listed, and withdraws
	// its card when the frame is left. The action's Recheck and Run get the browser to themselves.
	Submit(ctx context.Context, frame, origin string, action guard.Action) guard.Outcome
	// Failure words an error of the page for the agent.
	Failure(err error) guard.Outcome
}

// Options is what a Watch works with.
type Options struct {
	Run   *guard.Run
	Vault *credentials.Vault
	Log   *audit.Log
	Pages *page.Browser
	Gate  Gate
}

// Watch knows what one browser has been given from the vault, or by a person who took it over.
// It is safe for concurrent use.
type Watch struct {
	Options
	script  forms.Script
	veiling sync.Mutex                     // held while a picture is masked
	mask    atomic.Pointer[redact.Matcher] // of all that was given

	mu           sync.Mutex
	given        []*secret           // oldest first; replaced, never changed
	filled       map[string][]string // by frame whose document was given a secret, the sign-ins that it came from
	recorded     map[[2]string]bool  // the sign-ins and origins whose use is on record
	repeated     map[string]string   // by origin, the sign-in that Chromium adds to requests by itself
	literals     map[string][]string // by frame, passwords that the agent typed itself
	scriptedTabs map[string]bool     // those in which the agent's script may still be at work
	handedOver   bool                // a DevTools client drives the browser
	lastTyped    Typed
}

// secret is one watched value.
type secret struct {
	signIn  string // empty for what a person typed
	field   string // where they typed it
	value   credentials.Secret
	matcher *redact.Matcher // finds it anywhere
	alone   *redact.Matcher // leaves out text that merely contains a weak one
	isCode  bool
}

// NewWatch starts to watch a browser.
func NewWatch(options Options) *Watch {
	w := &Watch{
		Options: options, script: options.Pages.Eval,
		filled: map[string][]string{}, recorded: map[[2]string]bool{}, repeated: map[string]string{},
		literals: map[string][]string{}, scriptedTabs: map[string]bool{},
	}
	options.Pages.Conn().On("Target.attachedToTarget", func(_ string, params json.RawMessage) { w.onTarget(params) })
	return w
}

// Redact masks the secrets in a text of this browser.
func (w *Watch) Redact(text string) string { return w.mask.Load().Replace(w.Vault.Redact(text)) }

// Expect watches for a sign-in's password, which a site may have stored in an earlier run.
func (w *Watch) Expect(saved credentials.SignIn) {
	w.add(&secret{signIn: saved.Name, value: saved.Password})
}

func (w *Watch) expectCode(name string, code credentials.Secret) {
	given := &secret{signIn: name, value: code, isCode: true}
	w.add(given)
	expiry := time.AfterFunc(codeLife, func() { w.replace(func(old *secret) bool { return old == given }) })
	context.AfterFunc(w.Run.Context(), func() { expiry.Stop() })
}

// add watches a secret, in place of the same one or of what was typed in its field before.
func (w *Watch) add(given *secret) {
	given.matcher, given.alone = redact.New(given.value.Reveal()), standingAlone(given)
	w.replace(func(old *secret) bool {
		return old.signIn == given.signIn && old.field == given.field && (old.field != "" || old.value.Reveal() == given.value.Reveal())
	}, given)
}

func (w *Watch) replace(ends func(*secret) bool, added ...*secret) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.given = append(slices.DeleteFunc(slices.Clone(w.given), ends), added...)
	w.mask.Store(standingAlone(w.given...))
	// A weak password stays off this list, which holds for cards too: there it may be the very sum to approve.
	w.Run.Mask(standingAlone(slices.DeleteFunc(slices.Clone(w.given), (*secret).isWeakPassword)...))
}

func (s *secret) isWeakPassword() bool {
	return s.signIn != "" && !s.isCode && redact.Weak(s.value.Reveal())
}

func standingAlone(secrets ...*secret) *redact.Matcher {
	var values []string
	for _, each := range secrets {
		values = append(values, each.value.Reveal())
	}
	return redact.Doubting(map[redact.Doubt][]string{redact.Alone: values})
}

// secrets is empty in most runs.
func (w *Watch) secrets() []*secret {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.given
}

// Given lists the sign-ins that the browser was given.
func (w *Watch) Given() (names []string) {
	for _, each := range w.secrets() {
		if each.signIn != "" && !slices.Contains(names, each.signIn) {
			names = append(names, each.signIn)
		}
	}
	return names
}

// isIn reports whether a text holds any watched secret.
func (w *Watch) isIn(text string) bool {
	return slices.ContainsFunc(w.secrets(), func(each *secret) bool { return each.matcher.Contains(text) })
}

// shownIn is isIn for a text that someone needs to read, unless it could be the secret.
func (w *Watch) shownIn(text string) bool { return w.mask.Load().Contains(text) }

func (w *Watch) markFilled(frame, signIn string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(w.filled[frame]), func(name string) bool { return name == signIn })
	w.filled[frame] = append(others, signIn)
}

// inPage reports whether some frame's document was given a secret.
func (w *Watch) inPage() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.filled) > 0
}

func (w *Watch) idle() bool { return len(w.secrets()) == 0 && !w.inPage() }

// FrameLeft is called when a frame shows another document or is gone.
func (w *Watch) FrameLeft(frame string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.filled, frame)
	delete(w.literals, frame)
	// While a script has another tab, it can follow this one into its next page.
	if len(w.scriptedTabs) == 1 {
		delete(w.scriptedTabs, frame)
	}
}

// Look reads the current tab's forms. following is as for forms.Recognise.
func (w *Watch) Look(ctx context.Context, following bool) (forms.Tab, error) {
	return w.script.Look(ctx, w.tabFrames(), following)
}

func (w *Watch) tabFrames() (ids []string) {
	for _, frame := range w.Pages.Frames(w.Pages.CurrentTab()) {
		ids = append(ids, frame.ID)
	}
	return ids
}
