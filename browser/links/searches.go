package links

import (
	"crypto/sha256"
	"slices"
)

// maxSearches is how many of a run's last searches are remembered.
const maxSearches = 64

type searchKey [sha256.Size]byte

func keyOf(address string, body []byte) searchKey {
	return sha256.Sum256(slices.Concat([]byte(address+"\n"), body))
}

// AddSearch remembers a form that was posted and only read. Going back to its results posts it
// again, when nothing shows any more that it is a search.
func (l *Memory) AddSearch(address string, body []byte) {
	key := keyOf(address, body)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.searches = append(l.searches[max(0, len(l.searches)+1-maxSearches):], key)
}

// RepeatsSearch reports whether this very form was posted as a search before.
func (l *Memory) RepeatsSearch(address string, body []byte) bool {
	key := keyOf(address, body)
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Contains(l.searches, key)
}
