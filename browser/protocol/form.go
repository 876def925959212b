package protocol

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"belay/browser/control"
	"belay/internal/plain"
)

// IsForm reports whether the request is this form, with no field added.
func (p *Parsed) IsForm(form *control.Form, sent *Value) bool {
	if form == nil || form.Method != p.Method || !sameAddress(form, p.Address) || sent == nil || sent.Kind != Object {
		return false
	}
	known := fieldValues(form)
	return !slices.ContainsFunc(sent.Items, func(v *Value) bool { return known[v.Key] == nil && !v.Incidental() })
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

// Incidental reports whether a field is one that browsers and frameworks fill in as a form leaves.
func (v *Value) Incidental() bool {
	position := oneOf(v.Key, "x", "y") || strings.HasSuffix(v.Key, ".x") || strings.HasSuffix(v.Key, ".y")
	return AntiForgery(v.Key) || v.Key == "_charset_" || position && len(v.Text) <= 4
}

// Differs says how a request differs from the form that a person approved. It gives "" if the request
// is that form unchanged, or is not that form at all.
func Differs(approved Approved, r Request) string {
	form := approved.Form
	to, err := url.Parse(r.URL)
	if form == nil || err != nil {
		return ""
	}
	b, fetches := sentForm(r, to, form), strings.EqualFold(r.Method, "GET")
	sent, known, given := b.Value, fieldValues(form), b.byKey()
	shared := 0
	for key := range given {
		if known[key] != nil {
			shared++
		}
	}
	// The browser sends a form as a navigation. A script may send it too, in its own shape and to its own address.
	native := r.Type == Document && (!fetches || form.Method == http.MethodGet) && (shared > 0 || !fetches && (len(known) == 0 || sameAddress(form, to)))
	switch {
	case !native && (fetches || shared == 0 || 2*shared < min(len(known), len(given))):
		return ""
	case native && (!sameAddress(form, to) || !strings.EqualFold(form.Method, r.Method)):
		return "the form goes to " + plain.Clip(to.Host+to.Path, 100) + ", not where the card said"
	case !fetches && strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain") && native:
		return differingText(form, r.Body)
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
	sent := sentForm(r, to, form)
	return sent.format == formFormat && maps.EqualFunc(fieldValues(form), sent.byKey(), func(shown []control.Field, given []*Value) bool {
		return slices.EqualFunc(shown, given, func(f control.Field, v *Value) bool { return sameText(f.Value, v.Text) })
	})
}

// sentForm reads the part of a request in which a form would put its fields.
func sentForm(r Request, to *url.URL, form *control.Form) body {
	if r.Type == Document { // what a script sends is in UTF-8
		r.Charset = form.Charset
	}
	if !strings.EqualFold(r.Method, "GET") {
		return parseBody(r)
	}
	query := parseQuery(to.RawQuery)
	query.decode(r.Charset)
	return body{Value: query, format: formFormat}
}

func (v *Value) byKey() map[string][]*Value {
	members := map[string][]*Value{}
	if v != nil && v.Kind == Object {
		for _, member := range v.Items {
			members[member.Key] = append(members[member.Key], member)
		}
	}
	return members
}

// sameText allows for the line ends that a browser gives a form.
func sameText(a, b string) bool {
	return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

// differingText compares a form that is sent as plain text, which cannot be parsed back into fields.
func differingText(form *control.Form, body []byte) string {
	sent := &Value{Items: []*Value{{Text: string(body)}}}
	sent.decode(form.Charset)
	var shown strings.Builder
	for _, f := range form.Fields {
		if f.Name != "" {
			shown.WriteString(f.Name + "=" + f.Value + "\n")
		}
	}
	if !sameText(sent.Items[0].Text, shown.String()) {
		return "the page changed the form"
	}
	return ""
}

func differingField(form Approved, sent *Value, known map[string][]control.Field, given map[string][]*Value, native, loosely bool) string {
	checked := map[string]bool{}
	for _, v := range sent.Items {
		shown := known[v.Key]
		switch {
		case checked[v.Key], v.Incidental(), form.completedBy(shown, given[v.Key]):
		case !native && len(shown) > len(given[v.Key]) && among(shown, given[v.Key]): // a script sends the part that it needs
		case shown == nil && native && v.Text != "":
			return "the page added " + quote(v.Key) + " to the form"
		case shown != nil && !slices.EqualFunc(shown, given[v.Key], func(f control.Field, v *Value) bool { return sameValue(f, v, loosely) }):
			return "the page changed " + quote(v.Key) + " in the form"
		}
		checked[v.Key] = true
	}
	for _, f := range form.Fields {
		if native && given[f.Name] == nil && f.Name != "" && f.Value != "" && !oneOf(f.Type, "submit", "image", "file") {
			return "the page left " + quote(f.Name) + " out of the form"
		}
	}
	return ""
}

func among(shown []control.Field, given []*Value) bool {
	values := make(map[string]bool, len(shown))
	for _, f := range shown {
		values[f.Value] = true
	}
	return !slices.ContainsFunc(given, func(v *Value) bool { return v.Kind >= Object || !values[v.Text] })
}

// sameValue compares a field with what was sent for it. JSON has its own spelling of numbers and ticks.
func sameValue(f control.Field, v *Value, loosely bool) bool {
	shown, sent := f.Value, v.Text
	switch {
	case sameText(shown, sent), oneOf(f.Type, "password", "file"): // a card shows neither
		return true
	case f.Type == "option": // a card shows the label that was picked, and the page sends its id
		return true
	case f.Type == "checkbox" && shown == "on" && oneOf(sent, "1", "true"), f.Type == "date" && strings.HasPrefix(sent, shown+"T00:00"):
		return true
	case oneOf(f.Type, "text", "tel", "number") && v.Kind == String && onlyPunctuated(shown, sent, NamesSum(f.Name)):
		return true
	case !loosely:
		return false
	case v.Kind >= Object, f.Type == "checkbox" && sent == "true", shown == "" && sent == "null":
		return true
	case v.Kind == Scalar:
		a, isNumber := parseSum(shown)
		b, isSent := v.sum()
		return isNumber && isSent && a.Equal(b)
	}
	return sameText(strings.TrimSpace(shown), strings.TrimSpace(sent))
}

// onlyPunctuated reports whether two texts differ as an input mask makes them, in a way that cannot change their meaning.
// 5550102030 is (555) 010-2030 and 1500 is 1,500.00, but 1500 is not 15.00 and 1/12 is not 11/2.
func onlyPunctuated(a, b string, money bool) bool {
	sumA, isA := parseSum(a)
	sumB, isB := parseSum(b)
	groupsA, groupsB := groups(a), groups(b)
	sameCharacters := strings.Join(groupsA, "") == strings.Join(groupsB, "")
	switch {
	case isA && isB:
		otherCurrency := currencyOf(a) != "" && currencyOf(b) != "" && currencyOf(a) != currencyOf(b)
		return sumA.Equal(sumB) && !otherCurrency && (sameCharacters || len(groupsA) > 1 || len(groupsB) > 1) // 007 is not 7
	case money, !sameCharacters, strings.ContainsFunc(a+b, func(r rune) bool { return !isAlphanumeric(r) && !strings.ContainsRune(" \u00a0().,/-+:", r) }):
		return false
	case !strings.ContainsFunc(a, unicode.IsDigit), strings.Count(a+b, ".")+strings.Count(a+b, ",") == 1 && len(groupsA)+len(groupsB) == 3:
		return false // words have no masks, and one point may be a decimal one
	}
	return len(groupsA)+len(groupsB) > 2 && (len(groupsA) == 1 || len(groupsB) == 1 || slices.Equal(groupsA, groupsB))
}

func groups(text string) []string {
	return strings.FieldsFunc(strings.ToUpper(text), func(r rune) bool { return !isAlphanumeric(r) })
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
