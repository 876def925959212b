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
var longestCommand = map[Place]int{Button: 16, Link: 9, BlindLink: 9}

// Label gives the act that a control's label commands. Every language is tried, because pages often
// state none or the wrong one; lang settles it where languages disagree.
func Label(text, lang string, place Place) Act {
	text = fold(clip(text))
	if length(text) > longestCommand[place] {
		text, _, _ = strings.Cut(text, pause) // a command can have an explanation after it
		if place != Button || length(text) > longestCommand[place] {
			return None
		}
	}
	act, excused := None, false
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
		act, excused = max(act, found), excused || harmless && found == None
	}
	if excused {
		return None
	}
	return act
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
	if l.harmless.whole(text) {
		return None, true
	}
	if place == Button && l.sure.within(text) || l.sure.end(text) && l.agree.start(text) {
		return Changes, false
	}
	if l.first && l.negations.start(text) && !l.startsWithVerb(text) && (place != Button || !strings.Contains(text, pause)) {
		return None, stated || length(text) > 2 // "How to pay and send", but not "Never mind, delete it"
	}
	text = l.clauses.Replace(text)
	for clause := range strings.SplitSeq(text, pause) {
		found, excused := l.clause(pad(clause), place, stated, strings.Contains(text, pause))
		act, harmless = max(act, found), harmless || excused
		if place != Button && !l.last && found == None && !l.leadsOn(pad(clause)) {
			break // "Backup and restore" names a page
		}
	}
	return act, harmless || stated && l.first && l.looks.start(text) // "guarda" looks in Italian and saves in Spanish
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

func (l *language) clause(whole string, place Place, stated, joined bool) (act Act, harmless bool) {
	clause := l.bare(whole)
	if l.first && l.harmless.start(clause) || l.last && l.harmless.end(clause) && !l.nounish {
		return None, true
	}
	stem, inflected := l.withoutEnding(clause)
	for _, v := range l.verbs {
		rest, ok, cancelled := l.command(v, clause)
		if !ok && inflected {
			rest, ok, cancelled = l.command(v, stem)
		}
		if !ok || v.stated && !stated {
			continue
		}
		if cancelled || l.onView(rest) && l.viewVerbs.within(clause) {
			return None, true
		}
		around := surroundings{
			alone:  blank(rest),
			long:   len(strings.Fields(rest)) > 1 && !l.unspaced,
			joined: joined,
			thing:  l.things.within(strings.Replace(whole, strings.TrimSpace(string(v.phrase)), " ", 1)),
			fact:   l.facts.end(rest) || l.nounish && l.negations.start(rest),
			page:   l.pages.end(rest) || l.pages.start(rest),
			verbal: inflected || l.last && l.objectMarks.end(rest) || l.first && l.objectMarks.start(rest),
		}
		compound := l.nounish && v.act == Changes && !around.thing && (l.facts.whole(rest) || l.negations.start(rest))
		if v.holds(place, around) && !compound {
			return v.act, false
		}
	}
	return None, false
}

func (l *language) withoutEnding(clause string) (stem string, inflected bool) {
	for _, ending := range l.endings {
		if stem, inflected = ending.cutEnd(clause); inflected {
			return stem, true
		}
	}
	return clause, false
}

// onView reports whether a verb's object is part of the view, such as a filter.
func (l *language) onView(object string) bool {
	if l.unspaced {
		return l.views.end(l.objectMarks.trim(object)) // the last noun of a compound is what it is about
	}
	return l.views.within(object)
}

// command reports whether v is where the clause has its verb, and gives the other words.
// They cancel it if they negate it or hold the real verb.
func (l *language) command(v verb, clause string) (rest string, ok, cancelled bool) {
	if l.first {
		if rest, ok = v.cutStart(clause); ok {
			return rest, true, l.last && !l.unspaced && (l.looks.end(rest) || l.negations.whole(rest))
		}
	}
	if l.last {
		if rest, ok = v.cutEnd(clause); ok {
			return rest, true, l.negations.end(rest) || l.nounMarks.end(rest) || l.first && l.looks.start(rest)
		}
	}
	if l.objectFirst.start(clause) { // "将文件移到文件夹" has its verb in the middle
		if before, after, found := strings.Cut(clause, string(v.phrase)); found && !l.negations.start(pad(after)) {
			return before + after, true, l.negations.end(pad(before)) || l.looks.within(before)
		}
	}
	return "", false, false
}

// surroundings say what else is in a verb's clause.
type surroundings struct {
	alone  bool // nothing
	long   bool // several words
	joined bool // the label has other clauses
	thing  bool // something that is at stake
	fact   bool // a word such as "date", which names a fact about the act
	page   bool // a word that names a page when it follows a noun
	verbal bool // an ending, a particle or an article that only a verb takes
}

func (v verb) holds(place Place, s surroundings) bool {
	switch {
	case v.alone && !s.alone, v.thing && !s.thing, v.outside && place == Link,
		v.object && !s.thing && (s.alone || s.fact || s.page):
		return false
	case v.button && (place == Link || place == BlindLink && s.alone && !s.joined && !s.thing || s.fact && !s.thing):
		return false
	case v.noun:
		return s.verbal || !s.fact && !s.page && (place == Button || s.thing)
	case v.act == Sends && s.long:
		return true // "Submit salary slip" is no fact about submitting
	case v.act == Pays || v.act == Sends:
		return s.verbal || !s.fact
	}
	return true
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
		looks = looks || l.looks.within(prepared)
		for _, p := range l.harmless {
			prepared = strings.ReplaceAll(prepared, string(p), " ")
		}
		for _, v := range l.verbs {
			if v.act > act && !v.alone && (!v.stated || l.statedBy(lang)) && strings.Contains(prepared, string(v.phrase)) &&
				(!v.thing && !v.object && !v.noun || l.things.within(strings.Replace(prepared, string(v.phrase), " ", 1))) {
				act = v.act
			}
		}
	}
	return act, looks && act == None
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
