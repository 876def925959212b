package protocol

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/browser/words"
	"belay/internal/plain"
)

const (
	// Servers choose what to do by the value of these keys.
	primaryKeys set = "action act do op operation cmd command method func function fn call ajaxaction subaction methodname procedure rpc verb intent eventtarget"
	// These sometimes choose and are often data, so they can show a change and never a read.
	secondaryKeys set = "type mode event kind step submit button btn commit a handler operationname eventargument requesttype"
	// These name the module, or hold a path, for servers that have one script.
	routeKeys set = "route restroute r controller task module"
)

// maxNames is how many names one object may have. Each is compared with the others.
const maxNames = 50

var tooManyNames = unreadable("it has too many names to be judged")

// crowded reports whether an object has more than maxNames members that could name it.
func crowded(v *value) bool {
	count := 0
	for _, member := range v.items {
		key, _, _ := strings.Cut(member.key, "[")
		key = strings.TrimRight(squeeze(key), "0123456789")
		if primaryKeys.has(key) || secondaryKeys.has(key) || routeKeys.has(key) || messageKeys.has(key) {
			count++
		}
	}
	return count > maxNames
}

// A dispatcher is a name that the server may choose its action by.
type dispatcher struct {
	key, name      string
	primary, route bool
}

// dispatchers gives the names at the top of an object.
func dispatchers(v *value) []dispatcher {
	var names []dispatcher
	if v == nil || v.kind != object {
		return nil
	}
	for _, member := range v.items {
		key, inner, bracketed := strings.Cut(member.key, "[") // do[save]=Save
		d := dispatcher{key: key, name: member.text, route: routeKeys.has(squeeze(key))}
		d.primary = primaryKeys.has(strings.TrimRight(squeeze(key), "0123456789"))
		if inner = strings.TrimSuffix(inner, "]"); bracketed && inner != "" {
			d.name = inner
		}
		if member.kind >= object && d.primary {
			d.name = "?" // there is a choice, and no name to judge it by
		}
		if d.name != "" && key != "_method" && (d.primary || d.route || secondaryKeys.has(squeeze(key))) {
			names = append(names, d)
		}
	}
	return names
}

func (d dispatcher) sense() words.Sense {
	sense := methodSense(d.name)
	if sense.Act == words.None && !sense.Reads && (d.primary || oneOf(squeeze(d.key), "submit", "button", "btn", "commit")) {
		if act := words.Label(d.name, "", words.Link); act != words.None { // a button's value is its label
			return words.Sense{Act: act, Final: true}
		}
	}
	return sense
}

// module reports whether d only says where another of the names acts: task=mail beside action=list,
// do=media beside call=medialist, or op=feeds beside method=getCounters.
func (d dispatcher) module(names []dispatcher) bool {
	return !d.sense().Reads && slices.ContainsFunc(names, func(other dispatcher) bool {
		finer := oneOf(squeeze(other.key), "method", "subaction") && oneOf(squeeze(d.key), "op", "action") && !strings.EqualFold(other.name, "get")
		return other.primary && (d.route || finer || other.key != d.key && len(d.name) > 2 && other.name != d.name && strings.HasPrefix(other.name, d.name))
	})
}

// methodSense reads a name such as "sale.order.search" by its last part. The parts before it name things,
// so only an unmistakable verb counts there.
func methodSense(name string) words.Sense {
	parts := strings.FieldsFunc(plain.Clip(name, 500), func(r rune) bool { return strings.ContainsRune("./:#$", r) })
	if len(parts) == 0 || len(name) > 500 {
		return words.Sense{}
	}
	sense := words.Name(parts[len(parts)-1])
	for _, part := range parts[:len(parts)-1] {
		if earlier := words.Name(part); earlier.Final && !earlier.Noun && earlier.Act > sense.Act {
			sense = earlier
		}
	}
	return sense
}

// identity spells out the names that tell one operation from another at the same address.
func identity(names []dispatcher) string {
	var pairs []string
	for _, n := range names {
		pairs = append(pairs, url.QueryEscape(n.key)+"="+url.QueryEscape(n.name))
	}
	slices.Sort(pairs)
	return strings.Join(slices.Compact(pairs), "&")
}

// commandKey finds a key that is itself a command, as a pressed button's is: "delete=7", "_save=Save".
func commandKey(v *value) (string, words.Sense) {
	if v == nil || v.kind != object {
		return "", words.Sense{}
	}
	for _, member := range v.items {
		if member.kind < object && oneOf(strings.ToLower(member.text), "0", "false", "no", "off", "null") {
			continue
		}
		parts := slices.DeleteFunc(words.Split(member.key), func(word string) bool { return set("btn button ctl do x y id ids").has(word) })
		if len(parts) == 0 || len(parts) > 3 {
			continue
		}
		sense := words.Name(strings.Join(parts, " "))
		leads := strings.HasPrefix(parts[0], sense.Verb)
		modifies := len(parts) > 1 && set("date time at by from to after before since type status state count mode url").has(parts[len(parts)-1])
		if (sense.Final && !sense.Noun && sense.Verb != "submit" || addsTo(member.key)) && leads && !modifies && (sense.Act.Irreversible() || pressed(member.text)) {
			return member.key, sense
		}
	}
	return "", words.Sense{}
}

// pressed reports whether a value is what a command's key holds: nothing, a record's number, a flag or the button's label.
func pressed(text string) bool {
	return strings.Trim(text, "0123456789abcdef,-") == "" || !identifies(text) && len(text) < 60
}

// Overrides gives the methods that a request names besides its own, by a header or a field.
func Overrides(r Request) []string {
	var query *value
	if address, err := url.Parse(r.URL); err == nil {
		query = parseQuery(address.RawQuery)
	}
	return overrides(r.Header, query, parseBody(r).value)
}

func overrides(header http.Header, query, content *value) []string {
	var methods []string
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		methods = append(methods, header.Values(name)...)
	}
	for _, field := range append(query.all("_method"), content.all("_method")...) {
		methods = append(methods, field.text)
	}
	for i, method := range methods {
		methods[i] = strings.ToUpper(strings.TrimSpace(method))
	}
	return methods
}

// overridden judges the method and its overrides. They can only make a request graver:
// a server that ignores one would carry out the POST.
func (e *exchange) overridden(content *value) (call, bool) {
	var c call
	for _, method := range append([]string{e.Method}, overrides(e.Header, e.query, content)...) {
		switch method {
		case "GET", "HEAD", "OPTIONS", "POST", "PROPFIND", "REPORT", "SEARCH", "QUERY", socketMethod, "":
		case "DELETE":
			return call{reason: "its method is DELETE", sense: words.Sense{Verb: "delete", Act: words.Deletes, Final: true}}, true
		default:
			c = call{reason: "its method is " + plain.Clip(method, 20), sense: words.Sense{Verb: "update", Act: words.Changes}, id: "as " + url.QueryEscape(method)}
		}
	}
	return c, c.reason != ""
}
