package credentials

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"belay/credentials/redact"
)

const (
	// recheckAfter bounds how long the redactor can miss a secret that another process saved.
	// One that this process saves or reads is known to it at once.
	recheckAfter   = 250 * time.Millisecond
	recheckTimeout = time.Second
	// retiredKept is how many changed and deleted secrets stay hidden: a page may still show them.
	retiredKept = 256
)

// Redact returns text with every saved secret masked.
func (v *Vault) Redact(text string) string { return v.matcher().Replace(text) }

// RedactJSON is Redact for the strings and numbers of a JSON document.
func (v *Vault) RedactJSON(data []byte) []byte { return v.matcher().ReplaceJSON(data) }

// Hide makes the redactor mask a secret that is not saved, such as a one-time code, until release is called.
func (v *Vault) Hide(secret Secret) (release func()) {
	h, handle := &v.hidden, &secret
	h.change(func() {
		if h.lent == nil {
			h.lent = map[*Secret]bool{}
		}
		h.lent[handle] = true
	})
	return sync.OnceFunc(func() { h.change(func() { delete(h.lent, handle) }) })
}

func (v *Vault) matcher() *redact.Matcher {
	h := &v.hidden
	if time.Since(*h.checked.Load()) > recheckAfter && v.loading.TryLock() {
		ctx, cancel := context.WithTimeout(context.Background(), recheckTimeout)
		// Without the database nothing new can be read from it either, so the known secrets are all.
		_, _ = v.loadLocked(ctx)
		cancel()
		h.checked.Store(new(time.Now()))
		v.loading.Unlock()
	}
	return (*h.build.Load())()
}

// hidden is the set of secrets that the redactor masks.
type hidden struct {
	checked atomic.Pointer[time.Time]
	build   atomic.Pointer[func() *redact.Matcher] // builds on first use, which most commands never reach

	mu      sync.Mutex
	saved   map[string]bool
	retired []string
	lent    map[*Secret]bool
}

// follow replaces the saved secrets.
func (h *hidden) follow(saved map[string]bool) {
	h.change(func() {
		for secret := range h.saved {
			if !saved[secret] {
				h.retired = append(h.retired, secret)
			}
		}
		h.saved, h.retired = saved, h.retired[max(0, len(h.retired)-retiredKept):]
	})
	h.checked.Store(new(time.Now()))
}

func (h *hidden) change(apply func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	apply()
	all := slices.AppendSeq(slices.Clone(h.retired), maps.Keys(h.saved))
	for secret := range h.lent {
		all = append(all, secret.Reveal())
	}
	h.build.Store(new(sync.OnceValue(func() *redact.Matcher { return redact.New(all...) })))
}

func (c contents) secrets() map[string]bool {
	secrets := map[string]bool{}
	for _, e := range c.SignIns {
		secrets[e.Password] = true
		if e.TOTP != nil {
			secrets[e.TOTP.Key] = true
		}
	}
	for _, values := range c.Connections {
		for name, value := range values {
			if !IsLabel(name) {
				secrets[value] = true
			}
		}
	}
	return secrets
}

// IsLabel reports whether a connection's value names or dates something, and so must stay
// readable on cards: realm_id, expires_at, username.
func IsLabel(name string) bool {
	return name == "username" || strings.HasSuffix(name, "_id") || strings.HasSuffix(name, "_at")
}
