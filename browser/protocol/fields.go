package protocol

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"belay/browser/control"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
)

// maxNesting is how many times a text that holds a document of its own is opened.
const maxNesting = 3

// Leaves visits each plain value below v with its path, also those of JSON and PHP-serialized texts, until visit returns false.
func (v *Value) Leaves(visit func(path string, leaf *Value) bool) {
	if v != nil {
		v.leaves("", 0, visit)
	}
}

func (v *Value) leaves(path string, nesting int, visit func(string, *Value) bool) bool {
	return v.Walk(path, func(path string, member *Value) bool {
		if member.Kind >= Object {
			return true
		}
		if inner := member.Nested(); inner != nil && len(inner.Items) > 0 && nesting < maxNesting {
			return inner.leaves(path, nesting+1, visit)
		}
		return visit(path, member)
	})
}

// Nested gives the JSON or PHP-serialized document that a text holds, or nil.
func (v *Value) Nested() *Value {
	if inner := v.Embedded(); inner != nil || v.Kind != String {
		return inner
	}
	return parsePHP(v.Text)
}

// Fields gives what a request sends, for a card. Tokens are masked.
func (p *Parsed) Fields() []control.Field {
	content := p.Content
	switch {
	case content == nil && len(p.Body) > 0:
		content = readableParts(p.Request)
	case content == nil || content.Kind >= Object && len(content.Items) == 0:
		content = p.Query
	}
	if content.Kind < Object {
		return []control.Field{{Name: "message", Value: content.Text, Type: "text"}}
	}
	var fields []control.Field
	content.Leaves(func(path string, leaf *Value) bool {
		field := control.Field{Name: path, Value: leaf.Text, Type: "text"}
		switch {
		case leaf.Kind == File:
			field.Type = "file"
		case IsToken(leaf.Key, leaf.Text):
			field.Type, field.Value = "hidden", control.Hidden
		case AntiForgery(leaf.Key):
			field.Type = "hidden"
		case IsPassword(leaf.Key):
			field.Type = "password"
		}
		fields = append(fields, field)
		return len(fields) < maxFields
	})
	return fields
}

var readableRun = lazy.Regexp(`[\pL\pN][\pL\pN\pP\p{Sc} +=]{7,}`)

// readableParts gives what can be read of a body in no known format: its content if it is only packed, and else its runs of text.
func readableParts(r Request) *Value {
	data := r.Body[:min(len(r.Body), maxBody)]
	if packed, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(io.LimitReader(packed, maxBody)) // a damaged end spoils nothing before it
		if b := parseBody(Request{Body: data}); b.Value != nil {
			return b.Value
		}
	}
	if isText(data) {
		return &Value{Kind: String, Text: string(data)}
	}
	const maxRuns, maxSearched = 20, 64 << 10
	parts := &Value{Kind: Object}
	for i, run := range readableRun().FindAll(data[:min(len(data), maxSearched)], maxRuns) {
		parts.add("text "+strconv.Itoa(i+1), string(run), String)
	}
	return parts
}

// AntiForgery reports whether a key is that of a token against forged requests.
func AntiForgery(key string) bool {
	name := words.Squeeze(key)
	return key == "_token" || strings.Contains(name, "csrf") || strings.Contains(name, "xsrf") || strings.HasSuffix(name, "nonce") || shapes.AntiForgeryKeys[name]
}

// IsPassword reports whether a key is that of a password.
func IsPassword(key string) bool {
	name := words.Squeeze(key)
	return strings.Contains(name, "password") || oneOf(name, "passwd", "pwd", "pass")
}

var webToken = lazy.Regexp(`^(Bearer )?eyJ[\w-]+\.[\w-]+\.[\w-]*$`)

// IsToken reports whether a field proves a session, and so says nothing that a person could judge.
// The value must look the part: session=Morning is a choice.
func IsToken(key, value string) bool {
	const shortest = 16
	if len(value) < shortest {
		return false
	}
	name := words.Squeeze(key)
	named := AntiForgery(key) || shapes.SessionKeys[name] || strings.HasSuffix(name, "token")
	return named && !strings.Contains(value, " ") || webToken().MatchString(value)
}

// Essence gives a request's method, address and values in a stable order. It leaves out what differs each time
// that the same change is made: tokens, view state, and the time of sending.
func Essence(r Request) []control.Field {
	p, err := Parse(r)
	if err != nil {
		return []control.Field{{Name: r.Method, Value: r.URL}}
	}
	fields := essenceOf(p.Query, "?")
	if p.Content != nil && p.Content.Kind >= Object && !hasBytes(p.Content) {
		fields = append(fields, essenceOf(p.Content, "")...)
	} else if len(r.Body) > 0 {
		fields = append(fields, control.Field{Name: "body", Value: fmt.Sprintf("sha256:%x", sha256.Sum256(r.Body))})
	}
	path, _, _ := strings.Cut(p.Address.EscapedPath(), ";jsessionid=")
	return slices.Insert(fields, 0, control.Field{Name: p.Method, Value: p.Address.Scheme + "://" + p.Address.Host + cmp.Or(path, "/")})
}

// FormEssence is the Essence of the request that a form would send.
func FormEssence(form *control.Form) []control.Field {
	var pairs []string
	for _, field := range form.Fields {
		pairs = append(pairs, url.QueryEscape(field.Name)+"="+url.QueryEscape(field.Value))
	}
	r := Request{Method: form.Method, URL: form.Action, Header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
	if form.Method == http.MethodGet {
		address, _, _ := strings.Cut(form.Action, "?")
		r.URL = address + "?" + strings.Join(pairs, "&")
	} else {
		r.Body = []byte(strings.Join(pairs, "&"))
	}
	return Essence(r)
}

func hasBytes(v *Value) bool { return v.Kind == Bytes || slices.ContainsFunc(v.Items, hasBytes) }

func essenceOf(v *Value, prefix string) []control.Field {
	var fields []control.Field
	v.Leaves(func(path string, leaf *Value) bool {
		callNumber := path == "id" && v.Has("method") && (v.Has("jsonrpc") || v.Has("params"))
		if !leaf.Incidental() && !IsToken(leaf.Key, leaf.Text) && !shapes.PassingKeys[leaf.Name()] && !callNumber && !isTimeOfSending(leaf) {
			fields = append(fields, control.Field{Name: prefix + path, Value: strings.ReplaceAll(leaf.Text, "\r\n", "\n")})
		}
		return true
	})
	slices.SortStableFunc(fields, func(a, b control.Field) int { return cmp.Compare(a.Name, b.Name) })
	return fields
}

var (
	epochTime   = lazy.Regexp(`^[12]\d{9}(\d{3}|\.\d+)?$`)
	preciseTime = lazy.Regexp(`^\d{4}-\d\d-\d\dT[\d:]{8}\.\d*[1-9]\d*Z$`)
)

// isTimeOfSending reports whether a value, or a bare key as in ?1798890326682, is a time that nobody chose.
// A number could as well be an account's, so its key must say so. The end of a day is a choice.
func isTimeOfSending(leaf *Value) bool {
	stamp := shapes.StampKeys[leaf.Name()] || leaf.Key == "_"
	return stamp && epochTime().MatchString(leaf.Text) || leaf.Blank() && epochTime().MatchString(leaf.Key) || preciseTime().MatchString(leaf.Text) && !strings.HasSuffix(leaf.Text, "59.999Z")
}
