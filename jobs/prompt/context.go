package prompt

import (
	"fmt"
	"math/bits"
	"strings"
	"unicode"
)

const (
	// Past mostPageBytes, old pages are shed down to half. Doing that seldom keeps the start of the
	// conversation the same, which endpoints cache and charge less for.
	mostPageBytes = 64 << 10
	shedKeeps     = 400 // bytes of a reply, which start with what became of the call
	shedNote      = "\n[The rest of this old page was left out. Do not repeat an action to see it: open the page again.]"

	ollamaFingerprint = "fp_ollama"
	smallestWindow    = 2048
)

// shedOldPages shortens the oldest of the browser's replies, and reports whether it did.
func (r *request) shedOldPages() bool {
	size := 0
	for _, m := range r.Messages {
		if reply, ok := m.(message); ok && reply.page {
			size += len(reply.Content)
		}
	}
	if size <= mostPageBytes {
		return false
	}
	for i, m := range r.Messages {
		if reply, ok := m.(message); ok && reply.page && size > mostPageBytes/2 && len(reply.Content) > shedKeeps+len(shedNote) {
			size -= len(reply.Content)
			reply.Content, reply.page = strings.ToValidUTF8(reply.Content[:shedKeeps], "")+shedNote, false
			r.Messages[i] = reply
		}
	}
	return true
}

// leastTokens counts the words that belay has written in a request. Each takes at least one token.
func (r *request) leastTokens() (least int64) {
	count := func(text string) {
		least += int64(len(strings.FieldsFunc(text, func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) })))
	}
	for _, tool := range r.Tools {
		count(tool.Function.Description)
	}
	for _, m := range r.Messages {
		if own, ok := m.(message); ok {
			count(own.Content)
		}
	}
	return least
}

// reading is how much of a request an endpoint says that the model read.
type reading struct{ tokens, least int64 }

// checkRead fails a turn for which the model was not given all that was sent. Ollama drops what
// does not fit and answers as usual; only its count of tokens tells. Some other endpoints leave
// cached tokens out of theirs, so it is believed only where it stops at the size of a window.
func checkRead(t turn, before, now reading) error {
	if t.estimated || t.fingerprint != ollamaFingerprint && !fillsWindow(now.tokens) {
		return nil
	}
	if now.tokens >= now.least && now.tokens-before.tokens >= (now.least-before.least)/2 {
		return nil
	}
	return fmt.Errorf("the model read only %d tokens of a longer conversation, so its answer was not used: %s", now.tokens, contextAdvice)
}

const contextAdvice = "give it a larger context, for Ollama by starting it with OLLAMA_CONTEXT_LENGTH=65536"

// fillsWindow reports whether a count is within a few tokens of a power of two.
func fillsWindow(tokens int64) bool {
	const slack = 4
	top := uint64(max(tokens, 0) + slack)
	return top >= smallestWindow && top-1<<(bits.Len64(top)-1) <= 2*slack
}
