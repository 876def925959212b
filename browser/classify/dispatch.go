package classify

import (
	"net/url"
	"slices"
	"strings"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/plain"
)

// maxNames is how many names one object may have. Each is compared with the others.
const maxNames = 50

var tooManyNames = unreadable("it has too many names to be judged")

// A dispatcher is a name that the server may choose its action by.
type dispatcher struct {
	key, name      string
	primary, route bool
}

// dispatchers gives the names at the top of an object, up to one more than maxNames.
func dispatchers(v *protocol.Value) []dispatcher {
	var names []dispatcher
	if v == nil || v.Kind != protocol.Object {
		return nil
	}
	for _, member := range v.Items {
		key, inner, bracketed := strings.Cut(member.Key, "[") // do[save]=Save
		d := dispatcher{key: key, name: member.Text, route: shapes.RouteKeys[member.Name()]}
		d.primary = shapes.ActionKeys[strings.TrimRight(member.Name(), "0123456789")]
		if inner = strings.TrimSuffix(inner, "]"); bracketed && inner != "" {
			d.name = inner
		}
		if member.Kind >= protocol.Object && d.primary {
			d.name = "?" // there is a choice, and no name to judge it by
		}
		if d.name != "" && key != "_method" && (d.primary || d.route || shapes.SecondaryKeys[member.Name()]) {
			if names = append(names, d); len(names) > maxNames {
				break
			}
		}
	}
	return names
}

func (d dispatcher) sense() words.Sense {
	sense := words.Method(d.name)
	if sense.Act == words.None && !sense.Reads && (d.primary || oneOf(words.Squeeze(d.key), "submit", "button", "commit")) {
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
		finer := oneOf(words.Squeeze(other.key), "method", "subaction") && oneOf(words.Squeeze(d.key), "op", "action") && !strings.EqualFold(other.name, "get")
		return other.primary && (d.route || finer || other.key != d.key && len(d.name) > 2 && other.name != d.name && strings.HasPrefix(other.name, d.name))
	})
}

func isNamed(names []dispatcher) bool {
	return slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary || n.route })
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

// firstChange finds the gravest change that the names, or a key of the object, command.
func firstChange(names []dispatcher, v *protocol.Value) (call, bool) {
	var gravest call
	for _, n := range names {
		sense := n.sense()
		if sense.Noun && !n.primary {
			continue // type=order
		}
		if sense.Act > gravest.sense.Act || sense.Final && !gravest.sense.Final {
			gravest = naming(n.name, sense)
		}
	}
	if key, sense := commandKey(v); sense.Act != words.None && (!gravest.sense.Final || sense.Act > gravest.sense.Act) {
		gravest = naming(key, sense)
	}
	return gravest, gravest.sense.Act != words.None
}

// commandKey finds a key that is itself a command, as a pressed button's is: "delete=7", "_save=Save".
func commandKey(v *protocol.Value) (key string, gravest words.Sense) {
	if v == nil || v.Kind != protocol.Object {
		return "", gravest
	}
	for _, member := range v.Items {
		if member.Kind < protocol.Object && oneOf(strings.ToLower(member.Text), "0", "false", "no", "off", "null") {
			continue
		}
		parts := slices.DeleteFunc(words.Split(member.Key), func(word string) bool { return shapes.AroundVerbs[word] })
		if len(parts) == 0 || len(parts) > 3 {
			continue
		}
		sense := words.Name(strings.Join(parts, " "))
		commands := sense.Final && !sense.Noun && sense.Verb != "submit" || addsTo(member.Key)
		leads := strings.HasPrefix(parts[0], sense.Verb) && (len(parts) == 1 || !shapes.AfterNouns[parts[len(parts)-1]])
		graver := gravest.Opens && !sense.Opens || sense.Act > gravest.Act
		if commands && leads && graver && (sense.Act.Irreversible() || pressed(member.Text)) {
			key, gravest = member.Key, sense
		}
	}
	return key, gravest
}

// pressed reports whether a value is what a command's key holds: nothing, a record's number, a flag or the button's label.
func pressed(text string) bool {
	return strings.Trim(text, "0123456789abcdef,-") == "" || !identifies(text) && len(text) < 60
}

// overridden judges the method and its overrides. They can only make a request graver:
// a server that ignores one would carry out the POST.
func (e *exchange) overridden() (call, bool) {
	var c call
	for _, method := range append([]string{e.Method}, e.Overrides()...) {
		switch method {
		case "GET", "HEAD", "OPTIONS", "POST", "PROPFIND", "REPORT", "SEARCH", "QUERY", protocol.SocketMethod, "":
		case "DELETE":
			return call{reason: "its method is DELETE", sense: words.Sense{Verb: "delete", Act: words.Deletes, Final: true}}, true
		default:
			c = call{reason: "its method is " + plain.Clip(method, 20), sense: words.Sense{Verb: "update", Act: words.Changes}}
			if method != e.Method {
				c.id = "as " + url.QueryEscape(method)
			}
		}
	}
	return c, c.reason != ""
}
