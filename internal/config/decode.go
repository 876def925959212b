package config

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Decode fills the value that into points to from a node of [ParseNode]. An unknown key is an error
// with its line and the nearest known key. A lone value stands for a list of one. Numbers and
// durations cannot be negative, and durations can be in days. It reads these struct tags:
//
//	yaml:"key"         the key; "-" for none, ",inline" for an embedded struct's keys
//	default:"3d"       the value, in YAML, of a key that is left out
//	enum:"deny,park"   the only values of a string, or of a list's strings
//	doc:"A sentence."  the description in the JSON Schema
//	config:"required"  the key cannot be left out or empty
//	config:"positive"  the number or duration cannot be 0
//	config:"path"      an absolute path once ~ is expanded
//	config:"short"     a lone scalar in place of the mapping is this key's value
//	config:"rest"      this yaml.Node takes the keys that no other field does, or a list's lone word as a key
//
// A field "Line int" gets the mapping's line. A yaml.Node takes its value as it is. A type with
// UnmarshalYAML or UnmarshalText decodes itself, and a struct's "Validate() error" is called once it
// is filled; their errors get the line if they have none.
func Decode(node *yaml.Node, into any) error {
	return decode(node, reflect.ValueOf(into).Elem(), place{name: "the file"})
}

// place is where a value stands, for errors and for the tags that concern scalars.
type place struct {
	name  string
	line  int // of its key, if it has one
	field field
}

func (p place) under(key *yaml.Node, f field) place {
	return place{name: fmt.Sprintf("%q", key.Value), line: key.Line, field: f}
}

func (p place) wants(node *yaml.Node, what string) error {
	return Errorf(node.Line, "%s must be %s", p.name, what)
}

func decode(node *yaml.Node, into reflect.Value, at place) error {
	if node == nil {
		node = &yaml.Node{}
	}
	switch target := into.Addr().Interface().(type) {
	case *yaml.Node:
		*target = *node
		return nil
	case yaml.Unmarshaler:
		return atLine(node.Line, target.UnmarshalYAML(node))
	case encoding.TextUnmarshaler:
		if node.Kind != yaml.ScalarNode {
			return at.wants(node, "a single value")
		}
		return atLine(node.Line, target.UnmarshalText([]byte(node.Value)))
	}
	switch into.Kind() {
	case reflect.Struct:
		return decodeStruct(node, into, at)
	case reflect.Map:
		return decodeMap(node, into, at)
	case reflect.Slice:
		return decodeList(node, into, at)
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		return decode(node, into.Elem(), at)
	case reflect.Interface:
		return atLine(node.Line, node.Decode(into.Addr().Interface()))
	default:
		return decodeScalar(node, into, at)
	}
}

func decodeList(node *yaml.Node, into reflect.Value, at place) error {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	list := reflect.MakeSlice(into.Type(), 0, len(items))
	at.name, at.line = "an entry of "+at.name, 0
	for _, item := range items {
		if isNull(item) { // a dash left behind
			continue
		}
		list = reflect.Append(list, reflect.Zero(list.Type().Elem()))
		if err := decode(item, list.Index(list.Len()-1), at); err != nil {
			return err
		}
	}
	into.Set(list)
	return nil
}

func decodeMap(node *yaml.Node, into reflect.Value, at place) error {
	if node.Kind != yaml.MappingNode && !isNull(node) {
		return at.wants(node, "a mapping, written as name: value")
	}
	into.Set(reflect.MakeMap(into.Type()))
	for key, value := range pairs(node) {
		entry := reflect.New(into.Type().Elem()).Elem()
		if err := decode(value, entry, at.under(key, at.field)); err != nil {
			return err
		}
		into.SetMapIndex(reflect.ValueOf(key.Value).Convert(into.Type().Key()), entry)
	}
	return nil
}

func decodeStruct(node *yaml.Node, into reflect.Value, at place) error {
	s, line := shapeOf(into.Type()), cmp.Or(at.line, node.Line)
	switch {
	case node.Kind == yaml.MappingNode || isNull(node):
	case node.Kind == yaml.ScalarNode && s.short != "":
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: s.short, Line: node.Line}
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{key, node}}
	case node.Kind == yaml.ScalarNode && s.rest != nil && at.line == 0: // as in "- browser_snapshot"
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{node, {Kind: yaml.ScalarNode, Tag: "!!null", Line: node.Line}}}
	default:
		return at.wants(node, "a mapping with keys such as "+strings.Join(s.keys[:min(3, len(s.keys))], ", "))
	}
	if f := into.FieldByName("Line"); f.Kind() == reflect.Int {
		f.SetInt(int64(line))
	}
	given, err := decodeKeys(node, into, s, at)
	if err != nil {
		return err
	}
	for i, f := range s.fields {
		if f.is("required") && (!given[i] || into.FieldByIndex(f.Index).IsZero()) {
			return Errorf(line, "the key %q is missing or empty", f.key)
		}
		if !given[i] {
			if err := fillDefault(into.FieldByIndex(f.Index), f); err != nil {
				return err
			}
		}
	}
	if validator, ok := into.Addr().Interface().(interface{ Validate() error }); ok {
		return atLine(line, validator.Validate())
	}
	return nil
}

// decodeKeys reports which of the shape's fields the mapping gave a value.
func decodeKeys(node *yaml.Node, into reflect.Value, s *shape, at place) ([]bool, error) {
	given := make([]bool, len(s.fields))
	rest := yaml.Node{Kind: yaml.MappingNode, Tag: "!!map", Line: cmp.Or(at.line, node.Line)}
	for key, value := range pairs(node) {
		i := slices.Index(s.keys, key.Value)
		switch {
		case i < 0 && s.rest == nil:
			return nil, Errorf(key.Line, "unknown key %q%s", key.Value, Suggest(key.Value, s.keys))
		case i < 0:
			rest.Content = append(rest.Content, key, value)
		case isNull(value) && s.fields[i].Type.Kind() != reflect.Slice: // a list with every entry removed is empty
		default:
			given[i] = true
			if err := decode(value, into.FieldByIndex(s.fields[i].Index), at.under(key, s.fields[i])); err != nil {
				return nil, err
			}
		}
	}
	if s.rest != nil {
		into.FieldByIndex(s.rest).Set(reflect.ValueOf(rest))
	}
	return given, nil
}

// fillDefault gives a key that was left out its default, unless the caller has set a value already.
func fillDefault(into reflect.Value, f field) error {
	text, ok := f.Tag.Lookup("default")
	switch {
	case ok && into.IsZero():
		node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
		if strings.HasPrefix(text, "[") {
			var err error
			if node, err = ParseNode([]byte(text)); err != nil {
				return err
			}
		}
		return decode(node, into, place{name: fmt.Sprintf("%q", f.key), field: f})
	case into.Kind() == reflect.Struct:
		for _, inner := range shapeOf(into.Type()).fields {
			if err := fillDefault(into.FieldByIndex(inner.Index), inner); err != nil {
				return err
			}
		}
	}
	return nil
}
