package browser

import (
	"net/http"
	"slices"
	"sync"

	"belay/browser/wire"
)

// maxSearches is how many of a run's last posted reads are remembered.
const maxSearches = 64

// searches remembers the reads that were sent by POST, such as a search form's. Going back to their
// results, or a redirect, sends them again when nothing shows any more why they only read.
type searches struct {
	mu   sync.Mutex
	last []search
}

type search struct {
	id   string
	key  requestKey
	page bool
}

func (s *searches) remember(r *request) {
	if r.Method != http.MethodPost || r.Partial || r.ruling.finding.Class != wire.Read {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = append(s.last[max(0, len(s.last)+1-maxSearches):], search{r.id, r.key(), r.Type == typeDocument})
}

func (s *searches) repeats(r *request) bool {
	if r.Method != http.MethodPost {
		return false
	}
	key := r.key()
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.last, func(known search) bool {
		return known.id == r.previous || known.page && r.Type == typeDocument && known.key == key
	})
}
