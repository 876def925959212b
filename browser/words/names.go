package words

import (
	_ "embed"
	"slices"
	"strings"
	"sync"
	"unicode"

	"belay/internal/lazy"
)

//go:embed names.txt
var namesFile string

// nameWords maps each word of names.txt to the headings that it is under.
var nameWords = sync.OnceValue(func() map[string][]string {
	headings := map[string][]string{}
	for heading, word := range entries(namesFile) {
		headings[word] = append(headings[word], strings.Split(heading, ", ")...)
	}
	return headings
})

func under(heading, word string) bool { return slices.Contains(nameWords()[word], heading) }

// Sense is what a programmer's name, such as getBills or mark_paid, says. The zero value says nothing.
type Sense struct {
	Verb     string // the word that decided
	Reads    bool
	Searches bool // it reads, by searching
	Act      Act
	Final    bool // the verb leaves no doubt that something is stored
	Noun     bool // the verb may be a noun, as in "order" or "list"
	Opens    bool // the verb often names the page with the form, as in "add"
}

// Split cuts a programmer's name into lower-case words.
func Split(name string) []string {
	var parts []string
	runes, start := []rune(clip(name)), 0
	cut := func(end, next int) {
		if end > start {
			parts = append(parts, strings.ToLower(string(runes[start:end])))
		}
		start = next
	}
	for i, r := range runes {
		switch {
		case !unicode.IsLetter(r):
			cut(i, i+1)
		case i > start && unicode.IsUpper(r) &&
			(!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])):
			cut(i, i)
		}
	}
	cut(len(runes), 0)
	return parts
}

// Name reads a programmer's name. It reads only if it has a reading verb and no changing one.
func Name(name string) Sense {
	parts := nameParts(name)
	if len(parts) == 0 || len(parts) > 1 && parts[0] == "get" && under("not fetched", parts[1]) {
		return Sense{}
	}
	leads := under("reads", parts[0]) || under("reads first", parts[0])
	var sense Sense
	for i, word := range parts {
		found := changing(word)
		joined := i > 0 && under("and", parts[i-1])
		if joined && found.Act == None && !under("reads", word) && !under("reads first", word) {
			return sense // "findAndFrobnicate" does something unknown
		}
		if found.graver(sense) && (joined || !found.namesThing(parts, i, leads)) {
			sense = found
		}
	}
	last := parts[len(parts)-1]
	if sense.Act != None || !leads && !under("reads", last) && !under("reads last", last) {
		return sense
	}
	if !leads || len(parts) == 1 {
		return Sense{Verb: last, Reads: true, Searches: under("searches", last), Noun: under("may be stored", last)}
	}
	return Sense{Verb: parts[0], Reads: true, Searches: under("searches", parts[0]) || under("searches", last)}
}

// nameParts gives the words of a name that bear on its sense.
func nameParts(name string) []string {
	var parts []string
	for _, word := range Split(name) {
		parts = append(parts, unglue(word)...)
	}
	if i := slices.Index(parts, "sign"); i >= 0 && i+1 < len(parts) && nameWords()["sign"+parts[i+1]] != nil {
		parts = slices.Replace(parts, i, i+2, "sign"+parts[i+1]) // sign_in is not about signing
	}
	if len(parts) > 1 && (under("namespaces", parts[0]) || len(parts) > 2 && under("reads second", parts[1]) && changing(parts[0]).Act == None) {
		return parts[1:] // "ajax_load_more", "shop_get_cart"
	}
	return parts
}

// namesThing reports whether the verb at i is used as a noun, as in "getOrder" and "order_history".
// "order_list" may store an order.
func (s Sense) namesThing(parts []string, i int, afterReadingVerb bool) bool {
	if i > 0 {
		return s.Noun && (afterReadingVerb || i < len(parts)-1)
	}
	return s.Noun && len(parts) == 2 && (parts[1] == "search" || s.Act == Pays && parts[1] != "list" && under("may be stored", parts[1]))
}

// Titled reports whether the end of a path is written as a title, such as Delete_old_drafts, and not as a programmer's name.
func Titled(segment string) bool { return title().MatchString(segment) }

var title = lazy.Regexp(`^\p{Lu}\p{Ll}+(_\p{Ll}+)+$|\pL \pL`)

// Shown reports whether a name with no verb ends in something that pages fetch to show, as "context_menu" does.
// That says nothing of a path that is posted to, which is also how such a thing is made.
func Shown(name string) bool {
	parts := Split(name[strings.LastIndexAny(name, "./")+1:])
	switch len(parts) {
	case 1:
		return under("shown", parts[0])
	case 2:
		return under("shown", parts[1]) && under("kinds of shown", parts[0])
	}
	return false
}

func (s Sense) graver(than Sense) bool {
	if s.Act != None && than.Act != None && s.Noun != than.Noun {
		return than.Noun // "cancelOrder" is about cancelling
	}
	return s.Act > than.Act || s.Act == than.Act && s.Final && !than.Final
}

func changing(word string) Sense {
	for _, heading := range nameWords()[word] {
		if act := actNamed[heading]; act != None {
			return Sense{Verb: word, Act: act, Final: !under("slight", word), Noun: under("also a noun", word), Opens: under("opens a form", word)}
		}
	}
	return Sense{}
}

// unglue parts a word such as "deleteuser" or "medialist" at a verb that is safe to look for inside others.
func unglue(word string) []string {
	if nameWords()[word] != nil || len(word) > 30 {
		return []string{word}
	}
	for i := 1; i < len(word); i++ {
		head, tail := word[:i], word[i:]
		if under("glued first", head) && len(tail) > 2 && !under("suffixes", tail) {
			return append([]string{head}, unglue(tail)...)
		}
		if under("glued last", tail) && !under("prefixes", head) {
			return []string{head, tail}
		}
	}
	return []string{word}
}

// Method reads a name such as "sale.order.search" by its last part. The parts before it name things,
// so only an unmistakable verb counts there.
func Method(name string) Sense {
	const longest = 500
	if len(name) > longest {
		return Sense{}
	}
	parts := strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("./:#$", r) })
	if len(parts) == 0 {
		return Sense{}
	}
	sense := Name(parts[len(parts)-1])
	for _, part := range parts[:len(parts)-1] {
		if earlier := Name(part); earlier.Final && !earlier.Noun && earlier.Act > sense.Act {
			sense = earlier
		}
	}
	return sense
}

// Squeeze keeps only lower-case letters and digits, so that spellings of one name compare equal.
func Squeeze(name string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' || r > unicode.MaxASCII {
			return r
		}
		return -1
	}, strings.ToLower(name))
}
