package control

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// Submits reports whether the gesture sends its control's form.
func (g Gesture) Submits() bool {
	if g.Control == nil || g.Control.Form == nil {
		return false
	}
	return g.Verb == Click && g.Control.Submits || g.Verb == Press && (g.Control.Submits || strings.HasSuffix(g.Text, "Enter"))
}

// Enters reports whether the gesture gives a control a value: it types, ticks, or chooses an option or a file.
func (g Gesture) Enters() bool {
	if g.Verb == Click && g.Control != nil {
		return slices.Contains([]string{"checkbox", "radio", "switch", "option"}, g.Control.Role)
	}
	return slices.Contains([]Verb{Type, Select, Check, Drop, Upload}, g.Verb)
}

// SameGestures reports whether two steps give the same input to the same controls, with the same values around them.
// It ignores what pages change by themselves to no effect, such as classes.
func SameGestures(then, now []Gesture) bool {
	return slices.EqualFunc(then, now, func(a, b Gesture) bool { return reflect.DeepEqual(a.essence(), b.essence()) })
}

func (g Gesture) essence() Gesture {
	if g.Control == nil {
		return g
	}
	facts := *g.Control
	facts.Attrs = maps.Clone(facts.Attrs)
	maps.DeleteFunc(facts.Attrs, func(name, _ string) bool { return !namesRecord(name) })
	facts.Within, facts.Around, facts.Column, facts.Shown = nil, nil, nil, Shown{}
	if facts.Form != nil {
		form := *facts.Form
		form.Attrs, form.Fields = nil, slices.Clone(form.Fields)
		for i := range form.Fields {
			form.Fields[i].Shown = Shown{}
		}
		facts.Form = &form
	}
	g.Control = &facts
	return g
}

// namesRecord reports whether an attribute can tell a control's script which record to act on.
func namesRecord(attribute string) bool {
	isData := func(end string) bool {
		return strings.HasPrefix(attribute, "data-") && strings.HasSuffix(attribute, end)
	}
	return attribute == "onclick" || strings.HasPrefix(attribute, "hx-") || slices.ContainsFunc([]string{"-id", "-key", "-url", "-href"}, isData)
}
