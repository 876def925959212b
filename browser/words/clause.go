package words

import (
	"slices"
	"strings"
)

// clause reads one clause. Its first verb to hold decides, and the longest is tried first.
func (l *language) clause(whole string, place Place, stated, joined bool) (act Act, harmless bool) {
	readings := l.readings(l.bare(whole))
	inflected := len(readings)
	readings = append(readings, whole) // some verbs hold a filler: "Compra ahora"
	excuse := l.excuse(readings)
	letters := lettersOf(strings.Join(readings, ""))
	for _, v := range l.verbs {
		if len(v.phrase) <= len(excuse) {
			break // the longer phrase decides: "Move to trash" deletes although "Move to" may lead somewhere
		}
		if v.letters&^letters != 0 {
			continue
		}
		i := slices.IndexFunc(readings, func(reading string) bool { _, ok, _ := l.command(v, reading); return ok })
		if i < 0 || v.stated && !stated {
			continue
		}
		rest, _, cancelled := l.command(v, readings[i])
		if cancelled || l.onView(readings[i], rest) {
			return None, true
		}
		around := surroundings{
			alone:  blank(rest),
			long:   len(strings.Fields(rest)) > 1 && !l.unspaced,
			joined: joined,
			thing:  l.things.within(strings.Replace(whole, strings.TrimSpace(string(v.phrase)), " ", 1)),
			fact:   l.namesFact(v, rest, place),
			page:   l.pages.end(rest) || l.pages.start(rest),
			verbal: i > 0 && i < inflected || l.last && l.objectMarks.end(rest) || l.first && l.objectMarks.start(rest),
		}
		compound := l.nounish && v.act == Changes && !around.thing && (l.facts.whole(rest) || l.negations.start(rest))
		if v.holds(place, around) && !compound {
			return v.act, false
		}
	}
	return None, excuse != ""
}

// letterSet has a bit for each byte of a text, some bytes sharing one. It rules most verbs out of a clause at a glance.
type letterSet uint64

func lettersOf(text string) (set letterSet) {
	for _, b := range []byte(text) {
		if b != ' ' {
			set |= 1 << (b % 64)
		}
	}
	return set
}

// namesFact reports whether the words beside a verb make it a fact about the act, as in "Join date".
// A verb that is seldom a noun may have an object that only ends in such a word: "Add tax rates".
func (l *language) namesFact(v verb, rest string, place Place) bool {
	if l.nounish && l.negations.start(rest) {
		return true
	}
	if !v.noun && (v.button || v.act == Deletes || v.object && place == Button) {
		return l.facts.whole(rest)
	}
	return l.facts.end(rest)
}

// excuse gives the longest harmless phrase that stands where a clause has its verb.
func (l *language) excuse(readings []string) phrase {
	for _, p := range l.harmless {
		for _, reading := range readings {
			_, starts := p.cutStart(reading)
			_, ends := p.cutEnd(reading)
			if l.first && starts || l.last && ends && !l.nounish {
				return p
			}
		}
	}
	return ""
}

// readings gives a clause as it is written, and then with its verb brought to each form that the lists might have.
func (l *language) readings(clause string) []string {
	all := []string{clause}
	head, tail := strings.TrimSpace(clause), ""
	if !l.last {
		head, tail, _ = strings.Cut(head, " ")
	}
	for _, e := range l.endings {
		if stem, ok := strings.CutSuffix(head, e.written); ok {
			all = append(all, pad(strings.TrimSpace(stem+e.listed)+" "+tail))
		}
	}
	all = append(all, l.rejoined(clause)...)
	for _, p := range l.prepositions {
		if before, _, ok := strings.Cut(clause, string(p)); ok {
			all = append(all, pad(before))
		}
	}
	for _, reading := range all {
		for _, p := range l.prefixes {
			if rest, ok := p.cutStart(reading); ok && !l.looks.start(reading) {
				all = append(all, rest)
			}
		}
	}
	return all
}

// rejoined gives the infinitives that a verb split around its object may have: "Füge es hinzu" as "es hinzufügen".
func (l *language) rejoined(clause string) []string {
	words := strings.Fields(clause)
	if len(words) < 2 || !l.particles.end(clause) {
		return nil
	}
	last := len(words) - 1
	stem := strings.Join(words[1:last], " ") + " " + words[last] + words[0]
	return []string{pad(stem), pad(stem + "n"), pad(stem + "en")}
}

// onView reports whether a clause changes only what is shown, as one that clears a filter or closes a window does.
func (l *language) onView(clause, object string) bool {
	return !l.stored.within(object) &&
		(l.about(object, l.views) && l.viewVerbs.within(clause) || l.about(object, l.screens) && l.screenVerbs.within(clause))
}

// about reports whether a verb's object is one of these parts of the view.
func (l *language) about(object string, parts phrases) bool {
	object = l.objectMarks.trim(object)
	if l.unspaced || !parts.within(object) {
		return parts.end(object) // the last noun of a compound is what it is about
	}
	nouns := strings.Fields(object)
	head := nouns[len(nouns)-1]
	if l.nounFirst {
		head = nouns[0]
	}
	return parts.within(pad(head)) || !l.things.within(object) // "Clear status filter", not "Remove view restrictions"
}

// command reports whether v is where the clause has its verb, and gives the other words.
// They cancel it if they negate it or hold the real verb.
func (l *language) command(v verb, clause string) (rest string, ok, cancelled bool) {
	if l.first {
		if rest, ok = v.cutStart(clause); ok {
			return rest, true, l.modifierMarks.start(rest) || l.last && !l.unspaced && v.oneWord() && (l.looks.end(rest) || l.negations.whole(rest))
		}
	}
	if l.last && !v.leads {
		if rest, ok = v.cutEnd(clause); ok {
			noun := l.modifierMarks.end(rest) || v.oneWord() && l.nounMarks.end(rest)
			if noun && l.first && l.startsWithVerb(rest) {
				return "", false, false // it is the object of that verb: "Bestätige das Löschen"
			}
			return rest, true, noun || l.negations.end(rest) || l.first && l.looks.start(rest)
		}
	}
	if l.objectFirst.start(clause) && !v.leads { // "将文件移到文件夹" has its verb in the middle
		if before, after, found := strings.Cut(clause, string(v.phrase)); found && !l.negations.start(pad(after)) {
			return before + after, true, l.negations.end(pad(before)) || l.looks.within(before)
		}
	}
	return "", false, false
}

// oneWord tells a verb that may be used as a noun ("das Löschen") from a phrase that holds its object ("das Passwort ändern").
func (v verb) oneWord() bool { return !strings.Contains(strings.TrimSpace(string(v.phrase)), " ") }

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
	case v.button && (place == Link || place == BlindLink && (v.noun || s.alone && !s.joined && !s.thing) || s.fact && !s.thing):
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
