package view

import (
	"slices"
	"strings"
	"unicode"

	"belay/browser/control"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/guard"
	"belay/internal/lazy"
)

// withRequest adds a request's fields that no value stands for. Where it differs from the form, it has the last word.
func (all values) withRequest(r *gate.Request) values {
	fields, technical := r.Finding.Fields, technicalIn(r)
	onPage, matched := len(all), map[int]bool{}
	byName := map[string][]int{}
	for i, v := range all {
		if v.inForm != nil {
			byName[v.name] = append(byName[v.name], i)
		}
	}
	for _, field := range fields {
		same := func(sent control.Field) bool {
			return sameText(sent.Value, field.Value) || field.Value == control.Hidden
		}
		named := byName[field.Name]
		i := slices.IndexFunc(named, func(i int) bool { return slices.ContainsFunc(all[i].inForm, same) })
		if i >= 0 {
			if matched[named[i]] = true; field.Value == control.Hidden {
				all[named[i]].Value = control.Hidden
			}
			continue
		}
		if len(named) == 1 && len(all[named[0]].inForm) == 1 && !matched[named[0]] && all[named[0]].File.Path == "" {
			v := &all[named[0]]
			v.Value, v.Folded, v.Hidden, v.source, matched[named[0]] = field.Value, false, false, fromInput, true
			continue
		}
		if i := all[:onPage].standingFor(field, matched); i >= 0 {
			if matched[i] = true; all[i].source == fromUntouched {
				all[i].source = fromRequest
			}
			continue
		}
		all = append(all, value{
			Field: guard.Field{Label: field.Name, Value: field.Value, Folded: technical(field)}, source: fromRequest, name: field.Name,
		})
	}
	all = append(all[:onPage], joinUnnamed(all[onPage:])...)
	// The first fields of a record say which one it is, where nothing else does.
	naming := mostNaming
	if slices.ContainsFunc(all[:onPage], func(v value) bool { return v.source <= fromInput }) {
		naming = 0
	}
	for i := range all[:onPage] {
		if v := &all[i]; v.source == fromUntouched && !matched[i] && (v.Hidden || !v.isSum() && payeeRank(v.Label, v.Value) == 0) && !v.Folded && v.Value != "" {
			if v.Folded = v.Hidden || naming <= 0 || withoutDigits(v.Label) != v.Label; !v.Folded {
				naming--
			}
		}
	}
	return all
}

var idOrTime = lazy.Regexp(`(?i)^(\w:)?(\d+-)?[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$|^\d{4}-\d\d-\d\dT[\d:]+\.\d+Z`)

// joinUnnamed puts on one line the many values of a body whose fields have only numbers, as in protobuf. Its ids fold.
func joinUnnamed(sent values) values {
	isUnnamed := func(v value) bool { return !v.Folded && !strings.ContainsFunc(v.name, unicode.IsLetter) }
	var texts []string
	var rest values
	for _, v := range sent {
		if isUnnamed(v) && !idOrTime().MatchString(v.Value) {
			texts = append(texts, v.Value)
			continue
		}
		v.Folded = v.Folded || isUnnamed(v)
		rest = append(rest, v)
	}
	if len(sent) <= mostRequested/2 || len(texts) == 0 {
		return sent
	}
	return append(values{{Field: guard.Field{Label: "Its data", Value: strings.Join(texts, ", ")}, source: fromRequest}}, rest...)
}

// mostNaming is how many untouched fields a card shows to say which record it is about.
const mostNaming = 2

// technicalIn tells the fields of a request that say nothing about its change: tokens, counters, time stamps,
// the operation that the card names anyway, and the context with the user's language that comes with each call.
func technicalIn(r *gate.Request) func(control.Field) bool {
	essential, contexts := map[string]bool{}, []string{}
	for _, field := range protocol.Essence(r.Request) {
		essential[strings.TrimPrefix(field.Name, "?")] = true
		if name := lastName(field.Name); len(r.Finding.Names) > 0 && name != field.Name && slices.Contains([]string{"lang", "language", "locale"}, name) {
			contexts = append(contexts, strings.TrimSuffix(field.Name, name))
		}
	}
	return func(field control.Field) bool {
		inContext := slices.ContainsFunc(contexts, func(path string) bool { return strings.HasPrefix(field.Name, path) })
		passing := len(essential) > 1 && !essential["body"] && !essential[field.Name]
		return field.Type == "hidden" || passing || slices.Contains(r.Finding.Names, field.Value) || inContext && !namesSum(field.Name)
	}
}

// standingFor finds a value of the page that a request's field only repeats.
// One that another field's name claims does not count, so that two swapped values both show.
func (all values) standingFor(field control.Field, matched map[int]bool) int {
	name := lastName(field.Name)
	isNamed := func(v value) bool { return v.name != "" && lastName(v.name) == name }
	claimed := slices.ContainsFunc(all, isNamed)
	for i, v := range all {
		if matched[i] || claimed && !isNamed(v) || field.Value == "" {
			continue
		}
		sends := slices.ContainsFunc(v.inForm, func(sent control.Field) bool { return sent.Value == field.Value })
		tick := v.Value == "ticked" && field.Value == "true" || v.Value == "not ticked" && field.Value == "false"
		file := v.File.Path != "" && field.Type == "file" && namesFile(field.Value, v.File.Path)
		if file || sameText(v.Value, field.Value) && (claimed || len(field.Value) > 1) || (claimed || sameWords(v.Label, name)) && (sends || tick) {
			return i
		}
	}
	return -1
}

// notIn keeps what a request has added to the page's values, or changed in them.
func (all values) notIn(onPage values) (added values) {
	for i, v := range all {
		if i >= len(onPage) || v.Value != onPage[i].Value {
			added = append(added, v)
		}
	}
	return added
}
