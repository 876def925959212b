package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"belay/internal/config"
)

// Difference is one thing that differs between two configurations.
type Difference struct {
	Label string `json:"label"` // where, as a path of keys
	Value string `json:"value"`
}

// Differences lists in plain words all that differs between two configurations.
// It finds the keys by reflection, so that a new one cannot be overlooked.
func Differences(old, next *config.Config) []Difference {
	return compare("", plainOf(reflect.ValueOf(old)), plainOf(reflect.ValueOf(next)))
}

// plainOf turns a part of the configuration into maps, lists and strings, without its line numbers. What is empty is nil.
func plainOf(v reflect.Value) any {
	if !v.IsValid() || v.IsZero() {
		return nil
	}
	if v.CanInterface() {
		switch value := v.Interface().(type) {
		case yaml.Node:
			return plainNode(&value)
		case json.RawMessage:
			return string(value)
		case []config.Site:
			return plainSites(value)
		case fmt.Stringer:
			return value.String()
		}
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return plainOf(v.Elem())
	case reflect.Struct:
		return plainStruct(v, map[string]any{})
	case reflect.Map:
		entries := map[string]any{}
		for key, value := range v.Seq2() {
			entries[fmt.Sprint(key)] = cmp.Or[any](plainOf(value), "")
		}
		return entries
	case reflect.Slice, reflect.Array:
		var items []any
		for _, item := range v.Seq2() {
			items = append(items, plainOf(item))
		}
		return items
	default:
		return fmt.Sprint(v)
	}
}

func plainStruct(v reflect.Value, into map[string]any) map[string]any {
	for field, value := range v.Fields() {
		key, option, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" || key == "-" {
			key = strings.ToLower(field.Name)
		}
		switch {
		case field.Name == "Line" || v.Type() == reflect.TypeFor[config.Config]() && !field.IsExported():
		case option == "inline" && value.Kind() == reflect.Struct:
			plainStruct(value, into)
		default:
			// Config.Connections comes after, and replaces, the list of their names that is inlined from its Room.
			if into[key] = plainOf(value); isEmpty(into[key]) {
				delete(into, key)
			}
		}
	}
	return into
}

func plainNode(node *yaml.Node) any {
	switch node.Kind {
	case yaml.MappingNode:
		entries := map[string]any{}
		for pair := range slices.Chunk(node.Content, 2) {
			entries[pair[0].Value] = plainNode(pair[1])
		}
		return entries
	case yaml.ScalarNode:
		return node.Value
	default:
		var items []any
		for _, child := range node.Content {
			items = append(items, plainNode(child))
		}
		return items
	}
}

// plainSites keys sites by their rules, so that a change is told for the one site that it concerns.
func plainSites(sites []config.Site) any {
	byRule := map[string]any{}
	for _, site := range sites {
		key := site.Rule
		for site.Rule = ""; byRule[key] != nil; {
			key += " (again)"
		}
		byRule[key] = plainStruct(reflect.ValueOf(site), map[string]any{})
	}
	return byRule
}

func isEmpty(plain any) bool {
	v := reflect.ValueOf(plain)
	return plain == nil || v.Len() == 0
}

func compare(path string, old, next any) (changes []Difference) {
	oldMap, wasMap := old.(map[string]any)
	nextMap, isMap := next.(map[string]any)
	oldList, wasList := old.([]any)
	nextList, isList := next.([]any)
	switch {
	case reflect.DeepEqual(old, next):
		return nil
	case (wasMap || old == nil) && (isMap || next == nil):
		return compareMaps(path, oldMap, nextMap)
	case (wasList || old == nil) && (isList || next == nil):
		return compareLists(path, oldList, nextList)
	case old == nil:
		return []Difference{{Label: path, Value: "Set to " + inWords(next)}}
	case next == nil:
		return []Difference{{Label: path, Value: "No longer " + inWords(old)}}
	}
	return []Difference{{Label: path, Value: fmt.Sprintf("Change from %s to %s", inWords(old), inWords(next))}}
}

// named are the keys whose entries are things that a user adds and removes.
var named = []string{"sites", "rooms", "connections", "jobs", "policies"}

func compareMaps(path string, old, next map[string]any) (changes []Difference) {
	keys := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))
	slices.Sort(keys)
	things := slices.Contains(named, path[strings.LastIndex(path, " ")+1:])
	for _, key := range slices.Compact(keys) {
		before, was := old[key]
		after, is := next[key]
		switch {
		case was == is || !things && (!isEmpty(before) || !isEmpty(after)):
			changes = append(changes, compare(strings.TrimPrefix(path+" › "+key, " › "), before, after)...)
		case was:
			changes = append(changes, Difference{Label: path, Value: "Remove " + key})
		case isEmpty(after):
			changes = append(changes, Difference{Label: path, Value: "Add " + key})
		default:
			changes = append(changes, Difference{Label: path, Value: "Add " + key + ", with " + inWords(after)})
		}
	}
	return changes
}

func compareLists(path string, old, next []any) (changes []Difference) {
	before, after := eachInWords(old), eachInWords(next)
	for _, item := range without(before, after) {
		changes = append(changes, Difference{Label: path, Value: "Remove " + item})
	}
	for _, item := range without(after, before) {
		changes = append(changes, Difference{Label: path, Value: "Add " + item})
	}
	if !slices.Equal(common(before, after), common(after, before)) || len(changes) == 0 && len(after) > 0 {
		changes = append(changes, Difference{Label: path, Value: "Put in this order: " + inWords(next)})
	}
	return changes
}

func eachInWords(items []any) (words []string) {
	for _, item := range items {
		words = append(words, inWords(item))
	}
	return words
}

func inWords(plain any) string {
	switch value := plain.(type) {
	case []any:
		return "[" + strings.Join(eachInWords(value), ", ") + "]"
	case map[string]any:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if entries = append(entries, key); !isEmpty(value[key]) {
				entries[len(entries)-1] += ": " + inWords(value[key])
			}
		}
		return "{" + strings.Join(entries, "; ") + "}"
	default:
		text, _ := plain.(string)
		return text
	}
}
