package config

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// field is one key of a mapping, as its struct field's tags describe it.
type field struct {
	reflect.StructField
	key string
}

func (f field) is(option string) bool {
	return slices.Contains(strings.Split(f.Tag.Get("config"), ","), option)
}

func (f field) choices() []string {
	return strings.FieldsFunc(f.Tag.Get("enum"), func(r rune) bool { return r == ',' })
}

// shape is what a struct type reads from a mapping.
type shape struct {
	fields []field
	keys   []string // of the fields, in the same order
	short  string   // the key that a lone scalar stands for
	rest   []int    // the yaml.Node that takes unknown keys
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if known, ok := shapes.Load(t); ok {
		return known.(*shape)
	}
	s := &shape{}
	for _, f := range fieldsOf(t, nil) {
		twin := slices.Index(s.keys, f.key)
		switch {
		case f.is("rest"):
			s.rest = f.Index
		case f.key == "-":
		case twin < 0:
			s.fields, s.keys = append(s.fields, f), append(s.keys, f.key)
		case len(f.Index) < len(s.fields[twin].Index): // as in Go, the outer field hides the embedded one
			s.fields[twin] = f
		}
		if f.is("short") {
			s.short = f.key
		}
	}
	shapes.Store(t, s)
	return s
}

func fieldsOf(t reflect.Type, path []int) []field {
	var fields []field
	for f := range t.Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("yaml"), ",")
		f.Index = slices.Concat(path, f.Index)
		switch {
		case options == "inline" && f.Type.Kind() == reflect.Struct:
			fields = append(fields, fieldsOf(f.Type, f.Index)...)
		case f.IsExported() && (key != "" || f.Name != "Line"):
			fields = append(fields, field{f, cmp.Or(key, strings.ToLower(f.Name))})
		}
	}
	return fields
}

// Keys returns the fields of a struct that [Decode] reads, each named as its key is in the file.
func Keys(t reflect.Type) []reflect.StructField {
	var keys []reflect.StructField
	for _, f := range shapeOf(t).fields {
		f.Name = f.key
		keys = append(keys, f.StructField)
	}
	return keys
}
