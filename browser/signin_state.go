package browser

import (
	"maps"
	"slices"
	"sync"
	"time"

	"belay/browser/signin"
	"belay/credentials"
	"belay/credentials/redact"
)

// codeLife is how long a one-time code counts as a secret. For longer, its digits would be masked
// in figures that merely contain them.
const codeLife = 3 * time.Minute

// signIns is what one browser has been given from the vault, or by a person who took it over.
type signIns struct {
	// Guarded by gate.mu.
	submission *submission
	paused     *submission // the last one, if it stopped at a card
	challenge  *challenge
	answered   map[string]string // by origin, the sign-in that Chromium now adds to requests by itself
	approved   map[*request]bool // requests whose own card said where they go

	typedIn signin.Sight // the tab as a placeholder was last filled. Guarded by the turn.

	veil sync.Mutex // held while a picture is masked
	keep keeping

	mu       sync.Mutex
	secrets  map[string]*secret         // by sign-in and value, or by the field that a person typed in
	matchers map[string]*redact.Matcher // by sign-in; under "", what people typed
	recorded map[[2]string]bool         // the sign-ins and origins whose use is on record
	holding  map[string]bool            // frames whose document was given a secret
	literals map[string][]string        // by frame, passwords that the agent typed itself
	scripted map[string]bool            // tabs in which the agent's script may still be at work
}

type secret struct {
	name    string // of its sign-in
	value   credentials.Secret
	release func()
}

func (s *signIns) init() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.approved, s.secrets, s.recorded = map[*request]bool{}, map[string]*secret{}, map[[2]string]bool{}
	s.answered = map[string]string{}
	s.holding, s.literals, s.scripted = map[string]bool{}, map[string][]string{}, map[string]bool{}
}

// give starts watching for a sign-in's secret, whose use at origins is on record.
func (s *signIns) give(vault *credentials.Vault, name string, value credentials.Secret, isCode bool, origins ...string) {
	key := name + " " + value.Reveal()
	given := &secret{name: name, value: value, release: func() {}}
	if isCode {
		unhide, expiry := vault.Hide(value), time.AfterFunc(codeLife, func() { s.put(key, nil) })
		given.release = func() { expiry.Stop(); unhide() }
	}
	s.put(key, given)
	for _, origin := range origins {
		s.firstUse(name, origin)
	}
}

// put replaces a watched secret, or with nil forgets it.
func (s *signIns) put(key string, given *secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.secrets[key]; old != nil {
		defer old.release()
	}
	if s.secrets[key] = given; given == nil {
		delete(s.secrets, key)
	}
	values := map[string][]string{}
	for _, each := range s.secrets {
		values[each.name] = append(values[each.name], each.value.Reveal())
	}
	s.matchers = map[string]*redact.Matcher{}
	for name, all := range values {
		s.matchers[name] = redact.New(all...)
	}
}

// firstUse reports whether a sign-in's going to an origin is new in this browser.
func (s *signIns) firstUse(name, origin string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := !s.recorded[[2]string{name, origin}]
	s.recorded[[2]string{name, origin}] = true
	return first
}

// watched returns the matchers. The map is never changed, and is empty in most runs.
func (s *signIns) watched() map[string]*redact.Matcher {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.matchers
}

// names lists the sign-ins that the browser was given.
func (s *signIns) names() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.watched())), func(name string) bool { return name == "" })
}

// found reports whether a text holds any watched secret.
func (s *signIns) found(text string) bool {
	for _, matcher := range s.watched() {
		if matcher.Contains(text) {
			return true
		}
	}
	return false
}

func (s *signIns) hold(frame string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holding[frame] = true
}

// leave forgets what was in a frame's document.
func (s *signIns) leave(frame string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.holding, frame)
	delete(s.literals, frame)
	// While a script has another tab, it can follow this one into its next page.
	if len(s.scripted) == 1 {
		delete(s.scripted, frame)
	}
}

func (s *signIns) releaseAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, each := range s.secrets {
		each.release()
	}
}
