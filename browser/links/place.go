package links

import (
	"net/url"
	"slices"
	"strings"
)

// Place is an address as a server takes it, whatever its spelling.
type Place struct {
	Path  string   // with the origin
	pairs []string // of the query, sorted
}

// PlaceAt reads an address.
func PlaceAt(address string) Place {
	path, query, _ := strings.Cut(WithoutFragment(address), "?")
	p := Place{Path: strings.TrimRight(decoded(path), "/")}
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

func (p Place) String() string { return p.Path + "?" + strings.Join(p.pairs, "&") }

// holds reports whether p's query has all of another's.
func (p Place) holds(other Place) bool {
	return !slices.ContainsFunc(other.pairs, func(pair string) bool { return !slices.Contains(p.pairs, pair) })
}

func (p Place) contradicts(other Place) bool {
	if p.Path != other.Path {
		return p.ForAnyRecord().Path == other.ForAnyRecord().Path
	}
	return slices.ContainsFunc(other.pairs, func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		named := func(own string) bool { return strings.HasPrefix(own, name+"=") }
		return !slices.Contains(p.pairs, pair) && slices.ContainsFunc(p.pairs, named)
	})
}

// ForAnyRecord leaves out what tells one record from the next: each part with a digit in it.
func (p Place) ForAnyRecord() Place {
	parts := strings.Split(p.Path, "/")
	for i, part := range parts {
		if i > 2 && hasDigit(part) { // the first three are the origin
			parts[i] = "#"
		}
	}
	general := Place{Path: strings.ToLower(strings.Join(parts, "/")), pairs: slices.Clone(p.pairs)}
	for i, pair := range p.pairs {
		if name, value, _ := strings.Cut(pair, "="); hasDigit(value) {
			general.pairs[i] = name + "=#"
		}
	}
	return general
}

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// WithoutFragment gives the part of an address that the server gets.
func WithoutFragment(address string) string {
	address, _, _ = strings.Cut(address, "#")
	return address
}

// FormTarget is the start of every address that a GET form with this action loads.
func FormTarget(address string) string {
	action, _, _ := strings.Cut(address, "?")
	return action + "?"
}

// Extends reports whether p is another address, perhaps with more in its query.
func (p Place) Extends(other Place) bool { return p.Path == other.Path && p.holds(other) }

// Contradicts reports whether an address is the approved one for another record, or with another value in its query.
func Contradicts(address, approved string) bool {
	return PlaceAt(address).contradicts(PlaceAt(approved))
}
