package browser

import (
	"net/url"
	"slices"
	"strings"
)

// place is an address as a server takes it, whatever its spelling.
type place struct {
	path  string   // with the origin
	pairs []string // of the query, sorted
}

func placeAt(address string) place {
	path, query, _ := strings.Cut(withoutFragment(address), "?")
	p := place{path: strings.TrimRight(decoded(path), "/")}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			p.pairs = append(p.pairs, decoded(pair))
		}
	}
	slices.Sort(p.pairs)
	return p
}

func decoded(part string) string {
	if plain, err := url.QueryUnescape(part); err == nil {
		return plain
	}
	return part
}

func (p place) String() string { return p.path + "?" + strings.Join(p.pairs, "&") }

// holds reports whether p's query has all of another's.
func (p place) holds(other place) bool {
	return !slices.ContainsFunc(other.pairs, func(pair string) bool { return !slices.Contains(p.pairs, pair) })
}

// contradicts reports whether p is another's address for another record, or with another value in its query.
func (p place) contradicts(other place) bool {
	if p.path != other.path {
		return p.forAnyRecord().path == other.forAnyRecord().path
	}
	return slices.ContainsFunc(other.pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		named := func(own string) bool { return strings.HasPrefix(own, name+"=") }
		return !slices.Contains(p.pairs, pair) && slices.ContainsFunc(p.pairs, named)
	})
}

// forAnyRecord leaves out what tells one record from the next: each part with a digit in it.
func (p place) forAnyRecord() place {
	parts := strings.Split(p.path, "/")
	for i, part := range parts {
		if i > 2 && hasDigit(part) { // the first three are the origin
			parts[i] = "#"
		}
	}
	general := place{path: strings.ToLower(strings.Join(parts, "/")), pairs: slices.Clone(p.pairs)}
	for i, pair := range p.pairs {
		if name, value, _ := strings.Cut(pair, "="); hasDigit(value) {
			general.pairs[i] = name + "=#"
		}
	}
	return general
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

func withoutFragment(address string) string {
	address, _, _ = strings.Cut(address, "#")
	return address
}

// formTarget is the start of every address that a GET form with this action loads.
func formTarget(address string) string {
	action, _, _ := strings.Cut(address, "?")
	return action + "?"
}
