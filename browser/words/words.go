// Package words says what a label, a question or a programmer's name means, from vocabularies kept as data.
// It does no I/O and knows nothing of pages, requests or particular applications.
package words

import (
	"slices"
	"strings"
	"unicode"
)

// Act is what a command does. Later ones are graver.
type Act int

// The things that a command can do.
const (
	None Act = iota
	Changes
	Sends
	Deletes
	Pays
)

var actNamed = map[string]Act{"changes": Changes, "sends": Sends, "deletes": Deletes, "pays": Pays}

// Irreversible reports whether the act usually cannot be taken back.
func (a Act) Irreversible() bool { return a > Changes }

// Place says how a label is offered, which decides words such as "Archive" that name both an act and a page.
type Place int

// The places of a label.
const (
	Button    Place = iota
	Link            // leads to a page, by all signs
	BlindLink       // a link whose address does not show where it leads
)

// Longer than this, a label is a title or a sentence.
var longestCommand = map[Place]int{Button: 16, Link: 9, BlindLink: 10}

// These command an act when they are a whole label. A cart or a cross may as well lead somewhere or close something.
var symbols = map[string]Act{"🗑": Deletes, "🚮": Deletes, "💾": Changes}

// Templates state English whatever the page is in, and translations leave labels in it. Any other language was chosen.
const english = "en"

// Label gives the act that a control's label commands. Every language is tried, because pages often
// state none or the wrong one; lang settles it where languages disagree.
func Label(label, lang string, place Place) Act {
	text := fold(clip(label))
	if text == "" && place != Link {
		return symbols[strings.Trim(label, " \ufe0e\ufe0f")]
	}
	if length(text) > longestCommand[place] {
		text, _, _ = strings.Cut(text, pause) // a command can have an explanation after it
		if place != Button || length(text) > longestCommand[place] {
			return None
		}
	}
	act, excused := None, false
	chosen := slices.ContainsFunc(languages(), func(l *language) bool { return l.code != english && l.statedBy(lang) })
	for _, l := range languages() {
		prepared, ok := l.prepare(text)
		if !ok || l.foreign(text, lang) {
			continue
		}
		stated := l.statedBy(lang)
		found, harmless := l.label(prepared, place, stated)
		if stated && found != None {
			return found
		}
		if chosen && l.code != english && found < Deletes {
			found = None // the Portuguese "resposta" is no Italian "re-sposta"
		}
		act, excused = max(act, found), excused || harmless && found == None
	}
	switch {
	case excused:
		return None
	case act == None && place != Link && consents(label):
		return Changes
	}
	return act
}

// consents reports whether a label says yes to anything but a look. "Yes, shred them" is final whatever its verb.
func consents(label string) bool {
	comma := strings.IndexAny(label, ",，、،")
	return comma > 0 && inAny(label[:comma], func(l *language, answer string) bool { return l.yes.whole(answer) }) &&
		!inAny(label[comma:], func(l *language, deed string) bool { return l.leadsOn(deed) || l.looks.within(deed) })
}

// foreign reports whether text is plainly in the other of Chinese and Japanese, which share many verbs but not their senses.
func (l *language) foreign(text, lang string) bool {
	kana := func() bool {
		return strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Hiragana, unicode.Katakana) })
	}
	return l.code == "zh" && (strings.HasPrefix(lang, "ja") || kana()) || l.code == "ja" && strings.HasPrefix(lang, "zh") && !kana()
}

// label reads a label in one language. It also reports whether the label holds a verb in a harmless sense.
func (l *language) label(text string, place Place, stated bool) (act Act, harmless bool) {
	if l.harmless.whole(text) || l.harmlessAlone.whole(text) || l.toggles.within(text) && !l.things.within(text) {
		return None, true
	}
	if place == Button && l.sure.within(text) || l.sure.end(text) && l.agree.start(text) {
		return Changes, false
	}
	if (l.first || !l.unspaced) && l.negations.start(l.fillers.trim(text)) && !l.startsWithVerb(text) && (place != Button || !strings.Contains(text, pause)) {
		return None, stated || length(text) > 2 // "How to pay and send", but not "Never mind, delete it"
	}
	text = l.clauses.Replace(text)
	for clause := range strings.SplitSeq(text, pause) {
		found, excused := l.clause(pad(clause), place, stated, strings.Contains(text, pause))
		act, harmless = max(act, found), harmless || excused
		if place != Button && !l.last && found == None && !l.leadsOn(pad(clause)) && !l.startsWithVerb(pad(clause)) {
			break // "Backup and restore" names a page
		}
	}
	// "guarda" looks in Italian and saves in Spanish, and the German "Import-Verlauf" starts with an English verb.
	return act, harmless || stated && l.first && (l.looks.start(text) || l.last && l.pages.end(text))
}

// startsWithVerb finds the commands that begin with a negation, such as "Niet meer volgen".
func (l *language) startsWithVerb(text string) bool {
	return slices.ContainsFunc(l.verbs, func(v verb) bool { _, ok := v.cutStart(text); return ok })
}

// leadsOn reports whether a command may follow this clause, as after "Yes" or "Review".
func (l *language) leadsOn(clause string) bool {
	return blank(l.bare(clause)) || l.looks.start(clause) || l.agree.start(clause)
}

// bare strips a clause of the numbers and fillers at its ends.
func (l *language) bare(clause string) string {
	return l.fillers.trim(pad(strings.TrimFunc(clause, func(r rune) bool { return r == ' ' || unicode.IsDigit(r) })))
}

// Question gives the gravest act that a dialog's text mentions anywhere. It also reports whether the
// text asks only about looking at something or leaving it.
func Question(text, lang string) (act Act, looks bool) {
	text = fold(clip(text))
	for _, l := range languages() {
		prepared, ok := l.prepare(text)
		if !ok {
			continue
		}
		looks = looks || l.onlyLooks.within(prepared)
		for _, v := range l.verbs {
			if v.act > act && !v.alone && (!v.stated || l.statedBy(lang)) && l.mentions(prepared, v) {
				act = v.act
			}
		}
	}
	return act, looks && act == None
}

// mentions reports whether text has v outside any harmless phrase, and a thing for it if it needs one.
func (l *language) mentions(text string, v verb) bool {
	if !strings.Contains(text, string(v.phrase)) {
		return false
	}
	for _, p := range l.harmless {
		if len(p) >= len(v.phrase) {
			text = strings.ReplaceAll(text, string(p), " ")
		}
	}
	before, after, found := strings.Cut(text, string(v.phrase))
	return found && (!v.thing && !v.object && !v.noun || l.things.within(before+" "+after))
}

// Searches reports whether a label or placeholder speaks of searching or filtering.
func Searches(text string) bool {
	return inAny(text, func(l *language, text string) bool { return l.search.within(text) })
}

// Agrees reports whether a label only says yes, so that its meaning is the question's.
func Agrees(text string) bool {
	return inAny(text, func(l *language, text string) bool {
		return l.agree.start(text) && (!l.unspaced || l.agree.whole(text))
	})
}

// Proceeds reports whether a label is no more than "Go", "Submit" or "Apply", which on a search form runs the search.
func Proceeds(text string) bool {
	return inAny(text, func(l *language, text string) bool { return l.proceed.whole(text) })
}

func inAny(text string, test func(l *language, text string) bool) bool {
	text = fold(clip(text))
	for _, l := range languages() {
		if prepared, ok := l.prepare(text); ok && test(l, prepared) {
			return true
		}
	}
	return false
}

// Looks reports whether a label only offers a look, as "View" and "Download" do.
func Looks(text, lang string) bool {
	return Label(text, lang, Button) == None && (Name(text).Reads || inAny(text, func(l *language, text string) bool {
		return l.first && l.looks.start(text) || l.last && l.looks.end(text)
	}))
}

// Creates reports whether a label offers to make something, as "Add customer" does. It also reports whether
// it is surely the way to a form: it says "new", or is the verb alone.
func Creates(label string) (creates, surely bool) {
	inAny(label, func(l *language, text string) bool {
		verb := l.first && l.creates.start(text) || l.last && l.creates.end(text)
		creates = creates || verb || l.novel.start(text)
		surely = surely || l.creates.whole(text) || l.novel.start(text) || verb && l.novel.within(text)
		return surely
	})
	return creates, surely
}
