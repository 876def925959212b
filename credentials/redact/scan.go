package redact

import (
	"sort"
	"strings"
)

type span struct{ start, end int }

// filter is a Bloom filter of how the patterns begin: their first one to four bytes other than
// spaces, each packed into a gram.
type filter [1 << 14]uint64

func slot(gram uint32) (word int, bits uint64) {
	hash := uint64(gram) * 0x9e3779b97f4a7c15
	return int(hash >> 50), 1<<(hash>>44&63) | 1<<(hash>>38&63) | 1<<(hash>>32&63)
}

func (f *filter) has(gram uint32) bool {
	word, bits := slot(gram)
	return f[word]&bits == bits
}

func (f *filter) addPrefixes(text string) {
	var gram uint32
	for _, c := range []byte(strings.ReplaceAll(text, " ", "")[:MinLength]) {
		gram = gram<<8 | uint32(c)
		word, bits := slot(gram)
		f[word] |= bits
	}
}

// scan yields the longest match at each position where one begins, until yield returns false.
func (m *Matcher) scan(text string, yield func(span) bool) {
	if m == nil {
		return
	}
	s := search{Matcher: m, text: text}
	var (
		gram   uint32
		recent [MinLength]int // where the gram's bytes are
		count  uint           // ordinary bytes since the last escape
	)
	for i := range len(text) {
		c := text[i]
		if classes[c] == space {
			continue
		}
		recent[count%MinLength] = i
		if classes[c] == ordinary || len(s.readings(i)) == 1 {
			gram = gram<<8 | uint32(c)
			count++
			if m.starts.has(gram) && count >= MinLength && !s.try(recent[count%MinLength], yield) {
				return
			}
			continue
		}
		// A match may begin at this escape, or at a byte too recent to have completed its gram.
		for back := range min(count+1, MinLength) {
			s.start = recent[(count-back)%MinLength]
			if s.mayBegin(probe{at: i, gram: gram & (1<<(8*back) - 1), size: uint8(back)}) && !s.try(s.start, yield) {
				return
			}
		}
		count = 0
	}
}

// These keep the work from one position bounded.
const (
	lookAhead   = 48  // bytes, after which the filter leaves the answer to the patterns
	widestSpace = 255 // characters of white space that stand for one space
	widestBreak = 2   // characters of a line break inside a word
)

// search is the state of one scan.
type search struct {
	*Matcher
	text string
	memo *memo // made at the first escape

	start int
	best  span
	seen  map[state]bool // the forks already followed from start
}

// memo holds recent results. Without it, a run of escapes would be read in every possible way.
type memo struct {
	at       [64]int // one more than the position whose readings are held
	readings [64][]reading
	failed   [256]probe
}

// state is a partial match: the patterns from low to high begin with the depth bytes read so far.
type state struct {
	at, depth, low, high int
	skipped              int // white space since the last byte that matched
}

// probe is a gram of size bytes, to be completed from a position.
type probe struct {
	at   int
	gram uint32
	size uint8
}

func (p probe) with(c byte) probe {
	if classes[c] != space && p.size < MinLength {
		p.gram, p.size = p.gram<<8|uint32(c), p.size+1
	}
	return p
}

func (s *search) readings(at int) []reading {
	if s.memo == nil {
		s.memo = new(memo)
	}
	i := at % len(s.memo.at)
	if s.memo.at[i] != at+1 {
		s.memo.at[i], s.memo.readings[i] = at+1, readings(make([]reading, 0, 2), s.text, at, layers)
	}
	return s.memo.readings[i]
}

// mayBegin reports whether some reading of the text completes a probe to the beginning of a pattern.
func (s *search) mayBegin(p probe) bool {
	for ; p.size < MinLength && p.at < len(s.text) && classes[s.text[p.at]] != escape; p.at++ {
		p = p.with(s.text[p.at])
	}
	if p.size == MinLength {
		return s.starts.has(p.gram)
	}
	failed := &s.memo.failed[(p.at*MinLength+int(p.size))%len(s.memo.failed)]
	if p.at == len(s.text) || p.size > 0 && (*failed == p || !s.starts.has(p.gram)) {
		return false
	}
	if p.at-s.start > lookAhead {
		return true
	}
	for _, r := range s.readings(p.at) {
		next := probe{at: r.end, gram: p.gram, size: p.size}
		for _, c := range r.bytes[:r.size] {
			next = next.with(c)
		}
		if next.size > 0 && s.mayBegin(next) { // no pattern begins with a space
			return true
		}
	}
	*failed = p
	return false
}

// try yields the longest match that begins at start, if any, and reports whether to go on.
func (s *search) try(start int, yield func(span) bool) bool {
	s.start, s.best = start, span{}
	clear(s.seen)
	s.follow(state{at: start, high: len(s.patterns)})
	return s.best.end == 0 || yield(s.best)
}

// follow extends a partial match in each way that the text can be read.
func (s *search) follow(now state) {
	for ok := true; ok; {
		s.note(now)
		if now.at == len(s.text) {
			return
		}
		if classes[s.text[now.at]] == escape {
			s.fork(now)
			return
		}
		now, ok = s.advance(now, byteReading(s.text[now.at], now.at+1))
	}
}

func (s *search) fork(now state) {
	if s.seen[now] {
		return
	}
	if s.seen == nil {
		s.seen = map[state]bool{}
	}
	s.seen[now] = true
	for _, r := range s.readings(now.at) {
		if next, ok := s.advance(now, r); ok {
			s.follow(next)
		}
	}
}

// advance narrows a partial match by one reading, and reports whether any pattern is left.
func (s *search) advance(now state, r reading) (state, bool) {
	now.at = r.end
	if c := r.bytes[0]; classes[c] == space {
		if now.depth == 0 {
			return now, false
		}
		now.skipped++
		if s.patterns[now.low].text[now.depth-1] == ' ' {
			return now, now.skipped < widestSpace
		}
		next, ok := s.narrow(now, ' ')
		if !ok && (c == '\n' || c == '\r') {
			return now, now.skipped <= widestBreak // base64 is often wrapped
		}
		return next, ok
	}
	for _, c := range r.bytes[:r.size] {
		var ok bool
		if now, ok = s.narrow(now, c); !ok {
			return now, false
		}
	}
	return now, true
}

func (s *search) narrow(now state, c byte) (state, bool) {
	candidates := s.patterns[now.low:now.high]
	firstFrom := func(least int) int {
		return now.low + sort.Search(len(candidates), func(i int) bool {
			text := candidates[i].text
			return len(text) > now.depth && int(text[now.depth]) >= least
		})
	}
	next := state{at: now.at, depth: now.depth + 1, low: firstFrom(int(c)), high: firstFrom(int(c) + 1)}
	return next, next.low < next.high
}

// note keeps a match that is whole, or that an ellipsis cut off after a telling part.
func (s *search) note(now state) {
	p := s.patterns[now.low]
	rest := s.text[now.at:]
	whole := len(p.text) == now.depth && now.skipped == 0
	cut := now.depth >= distinctive && (strings.HasPrefix(rest, "…") || strings.HasPrefix(rest, "..."))
	if !whole && !cut {
		return
	}
	found := span{s.start, now.at}
	if !p.doubt.fits(s.text, found) {
		return
	}
	if whole && p.sharesFirst && found.start > 0 && isAlphanumeric(s.text[found.start-1]) {
		found.start--
	}
	if whole && p.sharesLast && rest != "" && isAlphanumeric(rest[0]) {
		found.end += 1 + len(rest[1:]) - len(strings.TrimLeft(rest[1:], "="))
	}
	if found.end > s.best.end {
		s.best = found
	}
}
