package credentials

import (
	"context"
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
	// replacedKept is how many earlier values of a sign-in or connection stay masked: a page may still show them.
	replacedKept = 8
)

// Redact returns text with every saved secret masked. A weak password is masked only where the text calls it one:
// elsewhere it is a word or a figure that someone needs to read, and masking it would give it away.
func (v *Vault) Redact(text string) string { return v.matcher().Replace(text) }

// RedactJSON is Redact for the strings and numbers of a JSON document.
func (v *Vault) RedactJSON(data []byte) []byte { return v.matcher().ReplaceJSON(data) }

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

	saved, replaced map[owner][]string // guarded by Vault.loading
}

// owner is the sign-in or connection that a secret belongs to.
type owner struct {
	name  string
	doubt redact.Doubt
}

// follow replaces the saved secrets. Those of a deleted owner are masked no longer.
func (h *hidden) follow(saved map[owner][]string) {
	all, replaced := map[redact.Doubt][]string{}, map[owner][]string{}
	for each, secrets := range saved {
		old := slices.DeleteFunc(slices.Concat(h.replaced[each], h.saved[each]), func(secret string) bool { return slices.Contains(secrets, secret) })
		replaced[each] = old[max(0, len(old)-replacedKept):]
		all[each.doubt] = append(append(all[each.doubt], secrets...), replaced[each]...)
	}
	h.saved, h.replaced = saved, replaced
	h.build.Store(new(sync.OnceValue(func() *redact.Matcher { return redact.Doubting(all) })))
	h.checked.Store(new(time.Now()))
}

func (c contents) secrets() map[owner][]string {
	secrets := map[owner][]string{}
	for name, e := range c.SignIns {
		secrets[owner{name, redact.Labelled}] = []string{e.Password}
		if e.TOTP != nil {
			secrets[owner{name, redact.Anywhere}] = []string{e.TOTP.Key}
		}
	}
	for name, values := range c.Connections {
		connection := owner{name, redact.Alone} // its server is always given it, and may quote it
		for field, value := range values {
			if !IsLabel(field) {
				secrets[connection] = append(secrets[connection], value)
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
