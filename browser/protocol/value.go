package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"belay/browser/words"
	"belay/internal/lazy"
	"belay/internal/plain"
)

// Kind says what a Value holds.
type Kind int

// The kinds of value. Those from Object on have Items.
const (
	Scalar Kind = iota // a number, true, false or null
	String
	File
	Bytes // data with no text in it
	Object
	List
)

// A Value is a parsed body of any format. It keeps every duplicate key, because servers differ in which one counts.
type Value struct {
	Kind  Kind
	Key   string // under which its parent holds it
	Text  string
	Items []*Value
}

func (v *Value) add(key, content string, k Kind) {
	v.Items = append(v.Items, &Value{Kind: k, Key: key, Text: content})
}

// All gives the members with this key, however it is spelled.
func (v *Value) All(key string) []*Value {
	var found []*Value
	if v != nil && v.Kind == Object {
		for _, member := range v.Items {
			if strings.EqualFold(member.Key, key) {
				found = append(found, member)
			}
		}
	}
	return found
}

// Has reports whether an object has a member with this key.
func (v *Value) Has(key string) bool { return len(v.All(key)) > 0 }

// One gives the member with this key, or an empty value if there is not exactly one.
func (v *Value) One(key string) *Value {
	if found := v.All(key); len(found) == 1 {
		return found[0]
	}
	return &Value{}
}

// Only reports whether v is an object whose keys are all in the set, but for anti-forgery tokens.
func (v *Value) Only(keys words.Set) bool {
	return v.Kind == Object && !slices.ContainsFunc(v.Items, func(member *Value) bool { return !keys[member.Name()] && !AntiForgery(member.Key) })
}

// Name gives the key as lists spell it: that of sort[0][dir] or _Sort is "sort".
func (v *Value) Name() string {
	name, _, _ := strings.Cut(v.Key, "[")
	return words.Squeeze(name)
}

// Blank reports whether a value holds nothing.
func (v *Value) Blank() bool {
	return len(v.Items) == 0 && (v.Text == "" || v.Kind == Scalar && v.Text == "null")
}

func keys(names ...string) words.Set {
	set := words.Set{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// Walk visits every value below v, with its path, until visit returns false.
func (v *Value) Walk(path string, visit func(path string, v *Value) bool) bool {
	for i, item := range v.Items {
		name := item.Key
		if v.Kind == List {
			name = strconv.Itoa(i)
		}
		if path != "" {
			name = plain.Clip(path, 200) + "." + name
		}
		if !visit(name, item) || !item.Walk(name, visit) {
			return false
		}
	}
	return true
}

// parseQuery reads URL-encoded pairs in order. Unlike url.ParseQuery it drops none, however they are escaped.
func parseQuery(query string) *Value {
	v := &Value{Kind: Object}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			key, content, _ := strings.Cut(pair, "=")
			v.add(unescape(key), unescape(content), String)
		}
	}
	return v
}

// parseAddressQuery also parts pairs at a semicolon, as older servers do.
func parseAddressQuery(address *url.URL) *Value {
	query := address.RawQuery
	if strings.Contains(query, ";") {
		query = semicolonPair().ReplaceAllString(query, "&$1")
	}
	return parseQuery(query)
}

var semicolonPair = lazy.Regexp(`;([\w.-]+=)`)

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
func parseJSON(data []byte) (*Value, error) {
	p := jsonParser{Decoder: json.NewDecoder(bytes.NewReader(data))}
	p.UseNumber()
	all := &Value{Kind: List}
	for p.More() {
		v, err := p.value(0)
		if err != nil {
			return nil, err
		}
		all.Items = append(all.Items, v)
	}
	if _, err := p.Token(); !errors.Is(err, io.EOF) || len(all.Items) == 0 {
		return nil, errors.New("it is not JSON")
	}
	if len(all.Items) == 1 {
		return all.Items[0], nil
	}
	return all, nil
}

type jsonParser struct {
	*json.Decoder
	count int
}

func (p *jsonParser) value(depth int) (*Value, error) {
	if p.count++; depth > maxDepth || p.count > maxValues {
		return nil, errTooComplex
	}
	token, err := p.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case string:
		return &Value{Kind: String, Text: token}, nil
	case nil:
		return &Value{Text: "null"}, nil
	case json.Delim:
		return p.members(token == '{', depth)
	default:
		return &Value{Text: fmt.Sprint(token)}, nil
	}
}

func (p *jsonParser) members(keyed bool, depth int) (*Value, error) {
	v := &Value{Kind: List}
	if keyed {
		v.Kind = Object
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
		member.Key = key
		v.Items = append(v.Items, member)
	}
	_, err := p.Token()
	return v, err
}

// Embedded gives the JSON that a text holds, or nil.
func (v *Value) Embedded() *Value {
	if v.Kind != String || !looksLikeJSON([]byte(v.Text[:min(len(v.Text), 16)])) {
		return nil
	}
	inner, _ := parseJSON([]byte(v.Text)) // text that is not JSON is just text
	return inner
}
