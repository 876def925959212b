package config

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

type object = map[string]any

// Schema returns the JSON Schema of belay.yaml, for editors. It is made from the tags that [Decode] reads.
func Schema() ([]byte, error) {
	s := schemas{}
	top := s.mapping(reflect.TypeFor[Config]())
	top["$schema"], top["title"], top["$defs"] = "https://json-schema.org/draft/2020-12/schema", "belay.yaml", s
	return json.MarshalIndent(top, "", "  ")
}

// schemas holds each struct's schema by name, since one may contain itself.
type schemas object

func (s schemas) of(t reflect.Type, f field) object {
	pointer := reflect.PointerTo(t)
	switch {
	case t == reflect.TypeFor[yaml.Node]() || t.Kind() == reflect.Interface:
		return object{}
	case t == reflect.TypeFor[time.Duration]():
		return object{"type": []string{"string", "integer", "null"}, "maximum": 0, "pattern": `^(0|([0-9.]+ ?(d|h|m|s|ms|us|ns) ?)+)$`}
	case len(f.choices()) > 0 && t.Kind() == reflect.String:
		return object{"enum": f.choices()}
	case t.Kind() == reflect.String || pointer.Implements(reflect.TypeFor[yaml.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return object{"type": []string{"string", "number", "boolean", "null"}}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem(), f)
	case reflect.Slice:
		item := s.of(t.Elem(), f)
		return object{"anyOf": []object{{"type": []string{"array", "null"}, "items": item}, item}}
	case reflect.Map:
		return object{"type": []string{"object", "null"}, "additionalProperties": s.of(t.Elem(), f)}
	case reflect.Struct:
		if s[t.Name()] == nil {
			s[t.Name()] = object{}
			s[t.Name()] = s.mapping(t)
		}
		return object{"$ref": "#/$defs/" + t.Name()}
	case reflect.Bool:
		return object{"type": "boolean"}
	case reflect.Float32, reflect.Float64:
		return object{"type": "number", "minimum": 0}
	default:
		return object{"type": "integer", "minimum": 0}
	}
}

func (s schemas) mapping(t reflect.Type) object {
	shape, properties, required := shapeOf(t), object{}, []string{}
	for _, f := range shape.fields {
		property := s.of(f.Type, f)
		property["description"] = f.Tag.Get("doc")
		var value any
		if text := f.Tag.Get("default"); yaml.Unmarshal([]byte(text), &value) == nil && value != nil && !isInherited(t) {
			property["default"] = value
		}
		if f.is("required") {
			required = append(required, f.key)
		}
		properties[f.key] = property
	}
	types := "object null"
	if shape.short != "" || t == reflect.TypeFor[Step]() {
		types += " string"
	}
	return object{"type": strings.Fields(types), "properties": properties, "required": required, "additionalProperties": shape.rest != nil}
}

// isInherited reports whether a mapping's keys default to the top level's values rather than to their tags.
func isInherited(t reflect.Type) bool { return t == reflect.TypeFor[Room]() }
