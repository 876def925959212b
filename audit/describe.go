package audit

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"belay/internal/exactjson"
	"belay/internal/plain"
)

const (
	maxDescribed = 50       // fields, and paths, of one entry
	maxValues    = 64 << 10 // bytes of one entry's values
)

// description is what the log keeps of an entry's data.
type description struct {
	Size    int               `json:"size,omitempty"`    // of the data as JSON
	Fields  map[string]string `json:"fields,omitempty"`  // place in the data: type and size
	Omitted int               `json:"omitted,omitempty"` // fields past maxDescribed
	Paths   []string          `json:"paths,omitempty"`   // files, and addresses without their queries
	Values  json.RawMessage   `json:"values,omitempty"`
}

func describe(data []byte, redact func(string) string, withValues bool) description {
	var value any
	if exactjson.Unmarshal(data, &value) != nil {
		return description{}
	}
	// Secrets go first, so that not even their length is kept.
	value = redacted(value, redact)
	clean, _ := json.Marshal(value) // it came from JSON
	d := description{Size: len(clean), Fields: map[string]string{}}
	d.addFields("$", value)
	d.addPaths(value)
	if withValues && len(clean) <= maxValues {
		d.Values = clean
	}
	return d
}

func redacted(value any, redact func(string) string) any {
	switch value := value.(type) {
	case string:
		return redact(value)
	case json.Number:
		if text := redact(value.String()); text != value.String() {
			return text
		}
	case []any:
		for i, item := range value {
			value[i] = redacted(item, redact)
		}
	case map[string]any:
		clean := make(map[string]any, len(value))
		for key, item := range value {
			clean[redact(key)] = redacted(item, redact)
		}
		return clean
	}
	return value
}

func (d *description) addFields(place string, value any) {
	if len(place) > maxField { // past any real nesting, where names would grow with the square of the depth
		d.Omitted++
		return
	}
	kind := "null"
	switch value := value.(type) {
	case map[string]any:
		for i, key := range slices.Sorted(maps.Keys(value)) {
			name := key
			if !isFieldName(key) {
				name = "#" + strconv.Itoa(i)
			}
			d.addFields(place+"."+name, value[key])
		}
		return
	case []any:
		for i, item := range value {
			d.addFields(place+"["+strconv.Itoa(i)+"]", item)
		}
		return
	case string:
		kind = fmt.Sprintf("string(%d)", len(value))
	case json.Number:
		kind = "number"
	case bool:
		kind = "boolean"
	}
	if len(d.Fields) == maxDescribed {
		d.Omitted++
		return
	}
	d.Fields[place] = kind
}

// isFieldName tells a programmer's name for a field from a value used as a key, such as an
// email address or an account number.
func isFieldName(key string) bool {
	digits := 0
	for _, r := range key {
		switch {
		case r >= '0' && r <= '9':
			digits++
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', strings.ContainsRune("_-[]", r):
		default:
			return false
		}
	}
	return key != "" && len(key) <= 40 && digits <= 2 && digits < len(key)
}

// addPaths looks at the action's own keys only. Deeper down, a key called "path" is a page's value.
func (d *description) addPaths(value any) {
	top, _ := value.(map[string]any)
	for _, key := range []string{"path", "paths", "filename", "url"} {
		items, isList := top[key].([]any)
		if !isList {
			items = []any{top[key]}
		}
		for _, item := range items {
			path, _ := item.(string)
			if key == "url" {
				path = withoutQuery(path)
			}
			if path != "" && len(d.Paths) < maxDescribed {
				d.Paths = append(d.Paths, plain.Clip(path, maxField))
			}
		}
	}
}

func withoutQuery(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return ""
	}
	path, _, _ := strings.Cut(parsed.EscapedPath(), ";") // some servers put the session there
	return parsed.Scheme + "://" + parsed.Host + path
}
