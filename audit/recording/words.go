package recording

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"belay/internal/exactjson"
	"belay/internal/plain"
)

// How many characters a search covers. A reply can be a whole page, of which the start says what it is.
const (
	searchedValues = 8000
	searchedReply  = 1000
	longestWord    = 64
)

// words is the receipt's "words" column. It is never empty.
func (r Receipt) words() string {
	var args any
	_ = exactjson.Unmarshal(r.Args, &args) // none is as good as empty
	text := strings.Join([]string{
		r.Title, r.Site, r.Amount, r.Currency, r.Payee, r.Approver, r.Values, r.Room, r.Person, r.Connection, r.Tool, r.Status,
		plain.Start(strings.Join(append(leaves(args), r.Files...), " "), searchedValues), plain.Start(r.Text, searchedReply),
	}, " ")
	return " " + strings.Join(wordsOf(text), " ") + " "
}

// leaves lists the texts and numbers in decoded JSON.
func leaves(value any) (texts []string) {
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			texts = append(texts, leaves(value[key])...)
		}
	case []any:
		for _, item := range value {
			texts = append(texts, leaves(item)...)
		}
	case string:
		texts = append(texts, value)
	case interface{ String() string }:
		texts = append(texts, value.String())
	}
	return texts
}

// wordsOf splits text into its different words, without case or accents. Digits stand apart from letters,
// a thousands separator joins them, and a character of a script that has no spaces is a word of its own.
func wordsOf(text string) []string {
	runes := []rune(norm.NFKD.String(cases.Fold().String(text)))
	var spaced strings.Builder
	var last rune
	for i, r := range runes {
		switch {
		case r >= '\u0300' && r <= '\u036F', unicode.IsDigit(last) && separatesThousands(runes[i:]):
			continue
		case !unicode.In(r, unicode.L, unicode.M, unicode.N):
			r = ' '
		case unicode.IsDigit(r) != unicode.IsDigit(last), standsAlone(r), standsAlone(last):
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(r)
		last = r
	}
	words := strings.Fields(spaced.String())
	for i, word := range words {
		words[i] = plain.Start(word, longestWord)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func separatesThousands(rest []rune) bool {
	if !strings.ContainsRune(",.'’", rest[0]) {
		return false
	}
	digits := rest[1:min(len(rest), 5)]
	if end := slices.IndexFunc(digits, func(r rune) bool { return !unicode.IsDigit(r) }); end >= 0 {
		digits = digits[:end]
	}
	return len(digits) == 3
}

func standsAlone(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}
