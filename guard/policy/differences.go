package policy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"belay/internal/config"
)

// Difference is one thing that differs between two configurations.
type Difference struct {
	Label string `json:"label"` // where it holds, such as a room
	Value string `json:"value"` // a sentence
}

// Differences says in sentences all that differs between two configurations.
// It finds the keys by reflection, so that a new one cannot be overlooked.
func Differences(old, next *config.Config) (all []Difference) {
	said := map[string]int{}
	for _, c := range compare(place{}, plainOf(reflect.ValueOf(old)), plainOf(reflect.ValueOf(next))) {
		label, sentence := c.label(len(next.Rooms) > 0), c.sentence()
		if i, again := said[sentence]; !again {
			said[sentence], all = len(all), append(all, Difference{label, sentence})
		} else if !slices.Contains(strings.Split(all[i].Label, ", "), label) {
			all[i].Label += ", " + label
		}
	}
	return all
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
		case config.Located:
			return value.Text
		case time.Duration:
			return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(value.String())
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

// place is where in a configuration a value is.
type place struct {
	room string
	keys []string // within the room, if it is in one
	// pattern is keys with * for the name of a site, job or the like, and name is that name.
	pattern, name string
}

// named are the patterns whose entries are things that a user adds and removes.
var named = []string{"sites", "rooms", "connections", "jobs", "policies", "models", "notify"}

func (p place) holdsThings() bool { return slices.Contains(named, p.pattern) }

func (p place) down(key string) place {
	if p.pattern == "rooms/*" {
		p = place{room: p.name}
	}
	p.keys = append(slices.Clip(p.keys), key)
	if p.holdsThings() {
		p.name, key = key, "*"
	}
	p.pattern = strings.TrimPrefix(p.pattern+"/"+key, "/")
	return p
}

// change is one value, or one item of a list, that was added, removed or replaced.
type change struct {
	place
	old, next any // nil where there is none
}

func compare(at place, old, next any) []change {
	oldMap, wasMap := old.(map[string]any)
	nextMap, isMap := next.(map[string]any)
	oldList, wasList := old.([]any)
	nextList, isList := next.([]any)
	switch {
	case reflect.DeepEqual(old, next):
		return nil
	case (wasMap || old == nil) && (isMap || next == nil):
		return compareMaps(at, oldMap, nextMap)
	case (wasList || old == nil) && (isList || next == nil):
		return compareLists(at, oldList, nextList)
	}
	return []change{{at, old, next}}
}

func compareMaps(at place, old, next map[string]any) (changes []change) {
	keys := slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(next)))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		before, was := old[key]
		after, is := next[key]
		switch below := at.down(key); {
		case was == is || !at.holdsThings() && (!isEmpty(before) || !isEmpty(after)):
			changes = append(changes, compare(below, before, after)...)
		case was:
			changes = append(changes, change{below, key, nil})
		default: // of what a new thing holds, only that which has a sentence of its own is told
			changes = append(changes, change{below, nil, key})
			changes = append(changes, slices.DeleteFunc(compare(below, nil, after), func(c change) bool { return c.wording() == "" })...)
		}
	}
	return changes
}

func compareLists(at place, old, next []any) (changes []change) {
	before, after := identities(old), identities(next)
	for i, item := range old {
		if !slices.Contains(after, before[i]) {
			changes = append(changes, change{at, item, nil})
		}
	}
	for i, item := range next {
		if !slices.Contains(before, after[i]) {
			changes = append(changes, change{at, nil, item})
		}
	}
	if !slices.Equal(common(before, after), common(after, before)) || len(changes) == 0 && len(after) > 0 {
		changes = append(changes, change{at, old, next})
	}
	return changes
}

func identities(items []any) (texts []string) {
	for _, item := range items {
		text, _ := json.Marshal(item) // maps, lists and strings
		texts = append(texts, string(text))
	}
	return texts
}
