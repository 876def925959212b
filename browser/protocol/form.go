package protocol

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"belay/browser/control"
	"belay/internal/plain"
)

// searched reports whether the request is the search form that the agent just submitted, with nothing added.
func (e *exchange) searched(sent *value) bool {
	form := e.Search
	if form == nil || form.Method != e.Method || !sameAddress(form, e.address) || sent.kind != object {
		return false
	}
	known := fieldValues(form)
	return !slices.ContainsFunc(sent.items, func(v *value) bool { return known[v.key] == nil && !incidental(v) })
}

// searchedFor reports whether a key is a box of the search form, whose value is only words to look for.
func (e *exchange) searchedFor(key string) bool {
	return slices.ContainsFunc(e.Search.Fields, func(f control.Field) bool { return f.Name == key && oneOf(f.Type, "search", "text") })
}

func sameAddress(form *control.Form, to *url.URL) bool {
	action, err := url.Parse(form.Action)
	return err == nil && action.Scheme == to.Scheme && action.Host == to.Host &&
		strings.TrimPrefix(action.Path, "/") == strings.TrimPrefix(to.Path, "/") &&
		(form.Method == http.MethodGet || action.RawQuery == to.RawQuery)
}

func fieldValues(form *control.Form) map[string][]control.Field {
	known := map[string][]control.Field{}
	for _, f := range form.Fields {
		known[f.Name] = append(known[f.Name], f)
	}
	return known
}

// incidental reports whether a field is one that browsers and frameworks fill in as a form leaves.
func incidental(v *value) bool {
	position := oneOf(v.key, "x", "y") || strings.HasSuffix(v.key, ".x") || strings.HasSuffix(v.key, ".y")
	return antiForgery(v.key) || v.key == "_charset_" || position && len(v.text) <= 4
}

// Differs says how a request differs from the form that a person approved. It gives "" if the request
// is that form unchanged, or is not that form at all.
func Differs(approved Approved, r Request) string {
	form := approved.Form
	to, err := url.Parse(r.URL)
	if form == nil || err != nil {
		return ""
	}
	b, fetches := sentForm(r, to), strings.EqualFold(r.Method, "GET")
	sent, known, given := b.value, fieldValues(form), b.byKey()
	shared := 0
	for key := range given {
		if known[key] != nil {
			shared++
		}
	}
	// The browser sends a form as a navigation. A script may send it too, in its own shape and to its own address.
	native := r.Type == "Document" && (!fetches || form.Method == http.MethodGet) && (shared > 0 || !fetches && (len(known) == 0 || sameAddress(form, to)))
	switch {
	case !native && (fetches || shared == 0 || 2*shared < min(len(known), len(given))):
		return ""
	case native && (!sameAddress(form, to) || !strings.EqualFold(form.Method, r.Method)):
		return "the form goes to " + plain.Clip(to.Host+to.Path, 100) + ", not where the card said"
	case !fetches && strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain") && native:
		return differingText(form, string(r.Body))
	case native && !fetches && b.format != formFormat:
		return "belay cannot read what the form sends"
	}
	return differingField(approved, sent, known, given, native, b.format == jsonFormat)
}

// IsExactly reports whether a request holds a form's values and no others. Unlike Differs it forgives nothing.
func IsExactly(form *control.Form, r Request) bool {
	to, err := url.Parse(r.URL)
	if err != nil {
		return false
	}
	sent := sentForm(r, to)
	return sent.format == formFormat && maps.EqualFunc(fieldValues(form), sent.byKey(), func(shown []control.Field, given []*value) bool {
		return slices.EqualFunc(shown, given, func(f control.Field, v *value) bool { return sameText(f.Value, v.text) })
	})
}

// sentForm reads the part of a request in which a form would put its fields.
func sentForm(r Request, to *url.URL) body {
	if strings.EqualFold(r.Method, "GET") {
		return body{value: parseQuery(to.RawQuery), format: formFormat}
	}
	return parseBody(r)
}

func (v *value) byKey() map[string][]*value {
	members := map[string][]*value{}
	if v != nil && v.kind == object {
		for _, member := range v.items {
			members[member.key] = append(members[member.key], member)
		}
	}
	return members
}

// sameText allows for the line ends that a browser gives a form.
func sameText(a, b string) bool {
	return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

// differingText compares a form that is sent as plain text, which cannot be parsed back into fields.
func differingText(form *control.Form, sent string) string {
	var shown strings.Builder
	for _, f := range form.Fields {
		if f.Name != "" {
			shown.WriteString(f.Name + "=" + f.Value + "\n")
		}
	}
	if !sameText(sent, shown.String()) {
		return "the page changed the form"
	}
	return ""
}

func differingField(form Approved, sent *value, known map[string][]control.Field, given map[string][]*value, native, loosely bool) string {
	checked := map[string]bool{}
	for _, v := range sent.items {
		shown := known[v.key]
		switch {
		case checked[v.key], incidental(v), form.completedBy(shown, given[v.key]):
		case !native && len(shown) > len(given[v.key]) && among(shown, given[v.key]): // a script sends the part that it needs
		case shown == nil && native && v.text != "":
			return "the page added " + quote(v.key) + " to the form"
		case shown != nil && !slices.EqualFunc(shown, given[v.key], func(f control.Field, v *value) bool { return sameValue(f, v, loosely) }):
			return "the page changed " + quote(v.key) + " in the form"
		}
		checked[v.key] = true
	}
	for _, f := range form.Fields {
		if native && given[f.Name] == nil && f.Name != "" && f.Value != "" && !oneOf(f.Type, "submit", "image", "file") {
			return "the page left " + quote(f.Name) + " out of the form"
		}
	}
	return ""
}

func among(shown []control.Field, given []*value) bool {
	values := make(map[string]bool, len(shown))
	for _, f := range shown {
		values[f.Value] = true
	}
	return !slices.ContainsFunc(given, func(v *value) bool { return v.kind >= object || !values[v.text] })
}

// sameValue compares a field with what was sent for it. JSON has its own spelling of numbers and ticks.
func sameValue(f control.Field, v *value, loosely bool) bool {
	shown, sent := f.Value, v.text
	switch {
	case sameText(shown, sent), oneOf(f.Type, "password", "file"): // a card shows neither
		return true
	case !utf8.ValidString(sent): // the page is in an older encoding
		return sameText(ascii(shown), ascii(sent))
	case f.Type == "checkbox" && shown == "on" && oneOf(sent, "1", "true"), f.Type == "date" && strings.HasPrefix(sent, shown+"T00:00"):
		return true
	case !loosely:
		return false
	case v.kind >= object, f.Type == "checkbox" && sent == "true", shown == "" && sent == "null":
		return true
	case v.kind == scalar:
		a, errA := strconv.ParseFloat(strings.TrimSpace(shown), 64)
		b, errB := strconv.ParseFloat(sent, 64)
		return errA == nil && errB == nil && a == b && len(sent) < 16 // longer numbers would be rounded
	}
	return sameText(strings.TrimSpace(shown), strings.TrimSpace(sent))
}

func ascii(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return -1
		}
		return r
	}, text)
}
