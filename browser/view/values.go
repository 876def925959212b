package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dustin/go-humanize"

	"belay/browser/control"
	"belay/browser/intent"
	"belay/browser/protocol"
	"belay/guard"
)

// source is where a value on a card comes from. A card lists them in this order.
type source int

const (
	fromRecord    source = iota // the row that is acted on
	fromInput                   // typed, ticked or chosen
	fromPage                    // printed around the control
	fromUntouched               // a field as the page filled it
	fromRequest                 // only a request has it
)

// value is one line of a card.
type value struct {
	guard.Field
	source  source
	key     string          // of its field in the page
	name    string          // of its field
	inForm  []control.Field // what its form sends for it
	selects bool            // it is a selected row
	pending bool            // the step has yet to enter it
}

// values are the lines of a card, each field once.
type values []value

// fieldValues lists what the step and the inputs before it enter, then the rest of its form and the fields around it.
func (s Step) fieldValues() values {
	all := s.enteredValues()
	index := map[string]int{}
	for i, v := range all {
		index[v.key] = i
	}
	add := func(v value) {
		i, listed := index[v.key]
		switch {
		case !listed || v.key == "":
			all, index[v.key] = append(all, v), len(all)
		case v.inForm != nil:
			if all[i].inForm = append(all[i].inForm, v.inForm...); !all[i].pending && all[i].File.Path == "" {
				all[i].Value = v.Value
			}
		}
	}
	if form := s.form(); form != nil {
		for _, field := range slices.Concat(form.Editors, form.Fields) {
			add(formValue(field))
		}
	}
	if s.Around != nil {
		for _, field := range s.fieldsAround() {
			// An agent's inputs are all in Entered, until they are sent. A script's typing is known only from the page.
			field.Shown.Touched = field.Shown.Touched && s.ByScript
			if shown := field.Shown; !shown.Closed && (shown.Value != "" || shown.Was != "" && !shown.Selects) && !s.searchedIn(field.Node) {
				add(shownValue(field))
			}
		}
	}
	return all
}

func (s Step) fieldsAround() []control.Field {
	if s.ByScript {
		inSight := slices.DeleteFunc(slices.Clone(s.Around.Given), func(field control.Field) bool { return field.Shown.Unseen })
		return slices.Concat(s.Around.Fields, inSight)
	}
	return s.Around.Fields
}

func shownValue(field control.Field) value {
	shown := field.Shown
	v := value{
		Field:  guard.Field{Label: cmp.Or(shown.Label, field.Label, field.Name, "Field"), Value: shown.Value},
		source: fromUntouched, key: cmp.Or(shown.Key, field.Node), name: field.Name, selects: shown.Selects,
	}
	if shown.Touched || shown.Selects {
		v.source, v.Before = fromInput, shown.Was
	}
	return v
}

func formValue(field control.Field) value {
	v := shownValue(field)
	v.inForm = []control.Field{field}
	v.Hidden = field.Type == "hidden" || field.Shown.Closed
	v.Folded = slices.Contains([]string{"submit", "image", "option"}, field.Type) || field.Shown.Closed || field.Shown.Unseen && v.source != fromInput && !isAddressee(field)
	inWords := field.Type == "select" || field.Type == "radio" || field.Type == "checkbox" && (field.Shown.Label != "" || field.Value == "on")
	if !inWords || v.Value == "" {
		v.Value = field.Value
	}
	if field.Type == "hidden" && protocol.IsToken(field.Name, field.Value) {
		v.Value, v.Folded = control.Hidden, true
	}
	v.Folded = v.Folded || field.Type == "hidden" && protocol.AntiForgery(field.Name)
	return v
}

func isAddressee(field control.Field) bool {
	return payeeRank(field.Name, field.Value) > 0 || isReference(field.Name)
}

func (s Step) searchedIn(node string) bool {
	return slices.ContainsFunc(s.Entered, func(g control.Gesture) bool { return g.Control.Node == node && isSearch(g) })
}

func isSearch(g control.Gesture) bool { return g.Verb == control.Type && !intent.Judge(g, nil).Asks }

// enteredValues gives each field that has had input as it is now, with what it was before the first.
func (s Step) enteredValues() (all values) {
	var earlier []control.Gesture
	if s.Around != nil || s.Given {
		earlier = WithoutPasswords(s.Entered)
	}
	before := map[string]string{}
	enter := func(g control.Gesture, given values) {
		for i := range given {
			v := &given[i]
			if _, known := before[v.key]; !known && g.Control != nil {
				before[v.key] = g.Control.Shown.Value
			}
			if v.Before = before[v.key]; v.Before == v.Value || v.selects {
				v.Before = ""
			}
			all = slices.DeleteFunc(all, func(old value) bool { return old.key == v.key && !old.pending })
		}
		all = append(all, given...)
	}
	for _, g := range earlier {
		if !isSearch(g) {
			enter(g, s.asItIsNow(g))
		}
	}
	for _, g := range WithoutPasswords(s.Gestures) {
		given := valuesOf(g)
		for i := range given {
			given[i].pending, given[i].Arg = true, g.Arg
		}
		enter(g, given)
	}
	return slices.DeleteFunc(all, func(v value) bool { return !v.pending && v.Value == "" && v.Before == "" })
}

// asItIsNow gives what an earlier input entered, as the page has it now. What went into a dialog ends with it.
func (s Step) asItIsNow(g control.Gesture) values {
	given := valuesOf(g)
	var live []control.Field
	if s.Around != nil {
		live = s.Around.Given
	}
	i := slices.IndexFunc(live, func(field control.Field) bool { return field.Node == g.Control.Node })
	switch {
	case i < 0 && g.Control.IsWithin("dialog") && !s.control().IsWithin("dialog"), i >= 0 && live[i].Shown.Closed:
		return nil
	case i < 0 || len(given) != 1 || len(g.Files) > 0 || given[0].Value == control.Hidden:
	case s.Given && g.Verb == control.Type && live[i].Shown.Value == "": // the page has emptied it on sending
	default:
		given[0].Value = live[i].Shown.Value
	}
	return given
}

// valuesOf gives what one gesture enters.
func valuesOf(g control.Gesture) (all values) {
	v := value{source: fromInput, Field: guard.Field{Value: g.Text}}
	c := g.Control
	if c != nil {
		v.key, v.name, v.selects = cmp.Or(c.Shown.Key, c.Node), c.Attrs["name"], c.Shown.Selects
		v.Label = cmp.Or(c.Shown.Label, c.Name, v.name, "Text")
	}
	for _, file := range g.Files {
		attached := v
		attached.Value = fmt.Sprintf("%s (%s)", filepath.Base(file.Path), humanize.Bytes(uint64(max(file.Size, 0))))
		if attached.File = (guard.File{Path: file.Path, SHA256: file.SHA256}); c == nil || c.Shown.Label == "" || c.Name == "Choose File" {
			attached.Label = "File"
		}
		all = append(all, attached)
	}
	switch {
	case g.Verb == control.Script:
		v.Label = "Script"
	case g.Verb == control.Accept && g.Text != "":
		v.Label = "Answer"
	case c == nil || !g.Enters() || g.Text == "" && (g.Verb == control.Upload || g.Verb == control.Drop):
		return all
	case g.Verb == control.Click && c.Role == "option":
		v.Label, v.Value = "Chosen", c.Name
	case g.Verb == control.Click || g.Verb == control.Check && c.Type != "range":
		v.Value = tickOf(g)
	}
	return append(all, v)
}

// tickOf says how a box or a radio button reads after a gesture.
func tickOf(g control.Gesture) string {
	c := g.Control
	ticks := g.Text == "true" || g.Verb == control.Click && (c.Shown.Value == "" || c.Shown.Value == "not ticked")
	switch {
	case c.Role == "radio":
		return cmp.Or(c.Name, c.Row, "chosen")
	case c.Shown.Selects && ticks:
		return c.Row
	case c.Shown.Selects:
		return ""
	case ticks:
		return "ticked"
	}
	return "not ticked"
}
