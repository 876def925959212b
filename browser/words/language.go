package words

import (
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"sync"
	"unicode"
)

//go:embed languages/*.txt
var files embed.FS

// A language is one file of the vocabulary. languages/README.md explains each list.
type language struct {
	code        string
	scripts     []*unicode.RangeTable
	first, last bool // where a command has its verb
	unspaced    bool // words are matched inside other words
	nounish     bool // any verb is also a noun
	nounFirst   bool // a noun comes before the words that narrow it
	verbs       []verb
	endings     []ending
	clauses     *strings.Replacer // puts a pause for each joiner

	harmless, looks, onlyLooks, negations, fillers, prefixes, joiners         phrases
	things, facts, pages, views, viewVerbs, harmlessAlone, toggles            phrases
	nounMarks, modifierMarks, objectFirst, falseJoiners, prepositions, stored phrases
	screens, screenVerbs, particles, creates, novel                           phrases
	objectMarks, search, agree, yes, sure, proceed                            phrases
}

// A verb is a phrase that makes a label final, under its conditions.
type verb struct {
	phrase
	letters                                                    letterSet
	act                                                        Act
	noun, button, thing, object, alone, outside, leads, stated bool
}

// An ending is how a verb may be written, and what its listed form has there instead.
type ending struct{ written, listed string }

var languages = sync.OnceValue(loadLanguages)

// Load reads the lists now, so that the first judgement does not wait for that.
func Load() { languages() }

func loadLanguages() []*language {
	names, _ := fs.Glob(files, "languages/*.txt") // the pattern is valid
	var all []*language
	for _, name := range names {
		data, _ := files.ReadFile(name) // it was just listed
		l, err := parseLanguage(strings.TrimSuffix(path.Base(name), ".txt"), string(data))
		if err != nil {
			panic(fmt.Sprintf("%s: %v", name, err)) // the files are part of the program
		}
		all = append(all, l)
	}
	return all
}

// entries yields each comma-separated entry of a vocabulary file with the heading that it is under.
func entries(file string) iter.Seq2[string, string] {
	return func(yield func(heading, entry string) bool) {
		heading := ""
		for line := range strings.Lines(file) {
			line, _, _ = strings.Cut(line, "#")
			if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
				heading, line, _ = strings.Cut(line[1:], "]")
			}
			for entry := range strings.SplitSeq(line, ",") {
				if entry = strings.TrimSpace(entry); entry != "" && !yield(heading, entry) {
					return
				}
			}
		}
	}
}

// Set is the entries under one heading of a data file.
type Set map[string]bool

// Lists are the sets of a data file, by heading.
type Lists map[string]Set

// ReadLists reads a data file in the vocabularies' format.
func ReadLists(file string) Lists {
	lists := Lists{}
	for heading, entry := range entries(file) {
		if lists[heading] == nil {
			lists[heading] = Set{}
		}
		lists[heading][entry] = true
	}
	return lists
}

// Under gives one list. It panics if there is none, since the files are part of the program.
func (l Lists) Under(heading string) Set {
	if l[heading] == nil {
		panic("no entries under [" + heading + "]")
	}
	return l[heading]
}

func parseLanguage(code, file string) (*language, error) {
	l := &language{code: code}
	lists := map[string]*phrases{
		"harmless": &l.harmless, "looks": &l.onlyLooks, "looks, on a label": &l.looks, "not": &l.negations, "fillers": &l.fillers,
		"prefixes": &l.prefixes, "and": &l.joiners, "things": &l.things, "pages": &l.pages, "views": &l.views,
		"view verbs": &l.viewVerbs, "search": &l.search, "agree": &l.agree, "go": &l.proceed,
		"facts": &l.facts, "object marks": &l.objectMarks, "sure": &l.sure, "yes": &l.yes, "harmless, alone": &l.harmlessAlone,
		"not just before": &l.nounMarks, "object first": &l.objectFirst, "not and": &l.falseJoiners,
		"prepositions": &l.prepositions, "toggles": &l.toggles, "not views": &l.stored, "not just after": &l.modifierMarks,
		"screens": &l.screens, "screen verbs": &l.screenVerbs, "particles": &l.particles, "creates": &l.creates, "new": &l.novel,
	}
	for heading, entry := range entries(file) {
		var err error
		switch list := lists[heading]; {
		case list != nil:
			*list = append(*list, l.phrase(entry))
		case heading == "endings":
			written, listed, _ := strings.Cut(entry, ">")
			l.endings = append(l.endings, ending{fold(written), fold(listed)})
		case heading == "grammar":
			err = l.setGrammar(entry)
		default:
			err = l.addVerb(heading, entry)
		}
		if err != nil {
			return nil, err
		}
	}
	l.looks = append(l.looks, l.onlyLooks...)
	for _, list := range lists {
		slices.SortStableFunc(*list, longestFirst)
	}
	slices.SortStableFunc(l.verbs, func(a, b verb) int { return longestFirst(a.phrase, b.phrase) })
	var pairs []string
	for _, p := range l.falseJoiners {
		pairs = append(pairs, string(p), string(p))
	}
	for _, p := range l.joiners {
		pairs = append(pairs, string(p), " "+pause+" ")
	}
	l.clauses = strings.NewReplacer(pairs...)
	return l, nil
}

func longestFirst(a, b phrase) int { return cmp.Compare(len(b), len(a)) }

func (l *language) setGrammar(entry string) error {
	switch entry {
	case "verb first":
		l.first = true
	case "verb last":
		l.last = true
	case "verbs are nouns":
		l.nounish = true
	case "noun first":
		l.nounFirst = true
	case "no spaces":
		l.unspaced = true
	default:
		script := unicode.Scripts[entry]
		if script == nil {
			return fmt.Errorf("%q is neither a word order nor a script", entry)
		}
		l.scripts = append(l.scripts, script)
	}
	return nil
}

var verbConditions = map[string]func(*verb){
	"also a noun":         func(v *verb) { v.noun = true },
	"on a button":         func(v *verb) { v.button = true },
	"with a thing":        func(v *verb) { v.thing = true },
	"with an object":      func(v *verb) { v.object = true },
	"alone":               func(v *verb) { v.alone = true },
	"outside navigation":  func(v *verb) { v.outside = true },
	"if the page says so": func(v *verb) { v.stated = true },
	"at the start":        func(v *verb) { v.leads = true },
}

func (l *language) addVerb(heading, entry string) error {
	name, conditions, _ := strings.Cut(heading, ", ")
	v := verb{phrase: l.phrase(entry), act: actNamed[name]}
	v.letters = lettersOf(string(v.phrase))
	if v.act == None {
		return fmt.Errorf("unknown heading [%s]", heading)
	}
	for condition := range strings.SplitSeq(conditions, ", ") {
		if set := verbConditions[condition]; set != nil {
			set(&v)
		} else if condition != "" {
			return fmt.Errorf("unknown condition %q in [%s]", condition, heading)
		}
	}
	l.verbs = append(l.verbs, v)
	return nil
}

// phrase folds an entry. A star at either end lets the word go on there.
func (l *language) phrase(entry string) phrase {
	text := fold(entry)
	if l.unspaced {
		return phrase(strings.ReplaceAll(text, " ", ""))
	}
	if !strings.HasPrefix(entry, "*") {
		text = " " + text
	}
	if !strings.HasSuffix(entry, "*") {
		text += " "
	}
	return phrase(text)
}

// prepare pads folded text for matching. It reports false if the text is not in this language's script.
func (l *language) prepare(text string) (string, bool) {
	if l.unspaced {
		text = strings.ReplaceAll(text, " ", "")
	}
	return pad(text), strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, l.scripts...) })
}

// statedBy reports whether a page's lang attribute names this language.
func (l *language) statedBy(tag string) bool {
	primary, _, _ := strings.Cut(strings.ReplaceAll(tag, "_", "-"), "-")
	return strings.EqualFold(strings.TrimSpace(primary), l.code)
}
