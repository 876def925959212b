package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"belay/browser/control"
	"belay/internal/plain"
)

type kind int

const (
	scalar kind = iota // a number, true, false or null
	text
	file
	object
	list
)

// A value is a parsed body of any format. It keeps every duplicate key, because servers differ in which one counts.
type value struct {
	kind  kind
	key   string // under which its parent holds it
	text  string
	items []*value
}

func (v *value) add(key, content string, k kind) {
	v.items = append(v.items, &value{kind: k, key: key, text: content})
}

// all gives the members with this key, however it is spelled.
func (v *value) all(key string) []*value {
	var found []*value
	if v != nil && v.kind == object {
		for _, member := range v.items {
			if strings.EqualFold(member.key, key) {
				found = append(found, member)
			}
		}
	}
	return found
}

func (v *value) has(key string) bool { return len(v.all(key)) > 0 }

// one gives the member with this key, or an empty value if there is not exactly one.
func (v *value) one(key string) *value {
	if found := v.all(key); len(found) == 1 {
		return found[0]
	}
	return &value{}
}

// only reports whether every key of an object is in the set.
func (v *value) only(keys set) bool {
	for _, member := range v.items {
		if !keys.has(squeeze(member.key)) {
			return false
		}
	}
	return v.kind == object
}

// walk visits every value below v, with its path, until visit returns false.
func (v *value) walk(path string, visit func(path string, v *value) bool) bool {
	for i, item := range v.items {
		name := item.key
		if v.kind == list {
			name = strconv.Itoa(i)
		}
		if path != "" {
			name = plain.Clip(path, 200) + "." + name
		}
		if !visit(name, item) || !item.walk(name, visit) {
			return false
		}
	}
	return true
}

// fields flattens a value for a card.
func (v *value) fields() []control.Field {
	if v == nil {
		return nil
	}
	if v.kind < object {
		return []control.Field{{Name: "message", Value: v.text, Type: "text"}}
	}
	var fields []control.Field
	v.walk("", func(path string, v *value) bool {
		if v.kind < object {
			fields = append(fields, control.Field{Name: path, Value: v.text, Type: v.fieldType()})
		}
		return len(fields) < maxFields
	})
	return fields
}

func (v *value) fieldType() string {
	switch key := squeeze(v.key); {
	case v.kind == file:
		return "file"
	case antiForgery(v.key):
		return "hidden"
	case strings.Contains(key, "password") || oneOf(key, "passwd", "pwd", "pass"):
		return "password"
	}
	return "text"
}

// parseQuery reads URL-encoded pairs in order. Unlike url.ParseQuery it drops none, however they are escaped.
func parseQuery(query string) *value {
	v := &value{kind: object}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			key, content, _ := strings.Cut(pair, "=")
			v.add(unescape(key), unescape(content), text)
		}
	}
	return v
}

// parseAddressQuery also parts pairs at a semicolon, as older servers do.
func parseAddressQuery(address *url.URL) *value {
	query := address.RawQuery
	if strings.Contains(query, ";") {
		query = semicolonPair.ReplaceAllString(query, "&$1")
	}
	return parseQuery(query)
}

var semicolonPair = regexp.MustCompile(`;([\w.-]+=)`)

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

var errTooComplex = errors.New("it is nested too deeply or has too many values")

func looksLikeJSON(data []byte) bool {
	data = bytes.TrimSpace(data)
	return len(data) > 0 && (data[0] == '{' || data[0] == '[')
}

// parseJSON reads one JSON value. Several in a row, as in newline-delimited JSON, are read as a list.
func parseJSON(data []byte) (*value, error) {
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data))}
	p.UseNumber()
	all := &value{kind: list}
	for p.More() {
		v, err := p.value(0)
		if err != nil {
			return nil, err
		}
		all.items = append(all.items, v)
	}
	if _, err := p.Token(); !errors.Is(err, io.EOF) || len(all.items) == 0 {
		return nil, errors.New("it is not JSON")
	}
	if len(all.items) == 1 {
		return all.items[0], nil
	}
	return all, nil
}

type jsonParser struct {
	*json.Decoder
	count int
}

func (p *jsonParser) value(depth int) (*value, error) {
	if p.count++; depth > maxDepth || p.count > maxValues {
		return nil, errTooComplex
	}
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return &value{kind: text, text: token}, nil
	case nil:
		return &value{text: "null"}, nil
	case json.Delim:
		return p.members(token == '{', depth)
	default:
		return &value{text: fmt.Sprint(token)}, nil
	}
}

func (p *jsonParser) members(keyed bool, depth int) (*value, error) {
	v := &value{kind: list}
	if keyed {
		v.kind = object
	}
	for p.More() {
		var key string
		if keyed {
			token, err := p.Token()
			if err != nil {
				return nil, err
			}
			key, _ = token.(string) // the decoder allows nothing else here
		}
		member, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		member.key = key
		v.items = append(v.items, member)
	}
	_, err := p.Token()
	return v, err
}

// embedded gives the JSON that a text holds, or nil.
func (v *value) embedded() *value {
	if v.kind != text || !looksLikeJSON([]byte(v.text[:min(len(v.text), 16)])) {
		return nil
	}
	inner, _ := parseJSON([]byte(v.text)) // text that is not JSON is just text
	return inner
}
