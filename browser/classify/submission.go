package classify

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

// submission judges a socket's message, or a request that has a body or a method that may change something.
func (e *exchange) submission() []call {
	if len(e.Body) > 0 && slices.Contains(e.Typed, string(e.Body)) {
		return []call{unreadable("its content is text that the agent typed")}
	}
	var outer []dispatcher
	var said []call
	if e.Method != protocol.SocketMethod { // a socket's address was judged when it opened
		outer = e.outerNames()
		said = e.addressed(outer)
	}
	if len(outer) > maxNames {
		return []call{tooManyNames}
	}
	var calls []call
	for _, o := range e.Operations {
		for _, c := range e.judge(o, outer) {
			c.Operation, c.untold = o, c.untold || e.Files
			if creates, _ := words.Creates(e.Probed); c.reads && o.Shape == protocol.Plain && e.Probed != "" && !creates {
				c.reads, c.reason = false, "a final-looking control led to this request" // Save may store a search
			}
			// What the method and the address say holds for every call inside.
			for _, s := range said {
				if c.reads || s.sense.Act > c.sense.Act || s.sense.Final && !c.sense.Final {
					c.reads, c.reason, c.sense, c.name = false, s.reason, s.sense, s.name
				}
				c.id = strings.TrimSpace(c.id + " " + s.id)
			}
			calls = append(calls, c)
		}
	}
	return calls
}

// outerNames gives the names outside the body.
func (e *exchange) outerNames() []dispatcher {
	outer := dispatchers(e.Query)
	for header, names := range e.Header {
		for _, name := range names {
			if shapes.ActionHeaders[strings.ToLower(header)] && strings.Trim(name, `"`) != "" {
				outer = append(outer, dispatcher{key: header, name: strings.Trim(name, `"`), primary: true})
			}
		}
	}
	return outer
}

// addressed gives the changes that the method, the path and the query name.
func (e *exchange) addressed(outer []dispatcher) []call {
	var said []call
	if c, ok := e.overridden(); ok {
		said = append(said, c)
	}
	if c, ok := e.sentPath(); ok {
		said = append(said, c)
	}
	if c, ok := firstChange(outer, e.Query); ok && (c.sense.Verb != "submit" || !e.IsForm(e.Search, e.Content)) {
		said = append(said, c)
	}
	if e.Files {
		said = append(said, call{reason: "it sends a file", sense: words.Sense{Verb: "upload", Act: words.Changes}})
	}
	if c, ok := e.queriedChange(); ok {
		said = append(said, c)
	}
	return said
}

// judge gives at least one call for an operation.
func (e *exchange) judge(o protocol.Operation, outer []dispatcher) []call {
	var c call
	switch o.Shape {
	case protocol.Plain:
		return []call{e.plain(o, outer)}
	case protocol.Message:
		return e.message(o)
	case protocol.Serialized:
		c = call{reason: "nothing in it shows that it only reads"}
	case protocol.Upkeep:
		c = keepsAlive
	case protocol.Query, protocol.Mutation, protocol.Stored:
		c = e.graphQL(o)
	case protocol.Procedure:
		c = e.procedure(o.Key, o.Name, o.Args)
	case protocol.Event:
		c = e.event(o.Key, o.Name, o.Args)
	default:
		c = unreadable(o.Problem)
	}
	if c.reads {
		if beside := e.beside(o, outer); beside != "" {
			c = call{reason: beside, id: c.id, name: o.Name}
		}
	}
	if o.Extra { // a server that takes no notice of the protocol goes by the other fields
		if named, ok := firstChange(dispatchers(o.Args), o.Args); ok && named.sense.Act > c.sense.Act {
			c.reason, c.sense, c.name = named.reason, named.sense, named.name
		}
	}
	c.named = isNamed(outer)
	c.id = strings.Join(strings.Fields(identity(outer)+" "+url.QueryEscape(o.Scope)+" "+c.id), " ")
	return []call{c}
}

// beside says what a protocol's read leaves unaccounted for, or gives "". The server may go by that, and ignore the rest.
func (e *exchange) beside(o protocol.Operation, outer []dispatcher) string {
	repeats := func(text string) bool { return o.Name != "" && strings.HasSuffix(text, o.Name) }
	switch {
	case o.Extra:
		return "it holds more than a request to read"
	case e.Method != http.MethodPost:
		return ""
	case e.atRecord() && o.Shape != protocol.Upkeep:
		return "it is sent to the address of one record"
	case slices.ContainsFunc(outer, func(n dispatcher) bool {
		return n.primary && !repeats(n.name) && (e.Scripted || !n.sense().Reads && !shapes.Gateways[words.Squeeze(n.name)])
	}):
		return "its address names an action that may change something"
	case e.Scripted && slices.ContainsFunc(e.Query.Items, func(v *protocol.Value) bool { return !accompanies(v, o) }):
		return "its address holds more than a request to read"
	}
	return ""
}

// accompanies reports whether a field of the address belongs to a protocol's read: it repeats the name, or keeps caches and connections apart.
func accompanies(v *protocol.Value, o protocol.Operation) bool {
	const shortestConnectionID = 16
	label := o.Name != "" && (v.Key == o.Name && v.Blank() || v.Text == o.Name && strings.HasPrefix(v.Name(), "op"))
	connection := shapes.TransportKeys[v.Name()] || v.Key == "id" && len(v.Text) >= shortestConnectionID && o.Shape == protocol.Upkeep
	return label || connection || v.Incidental() || oneOf(v.Key, "_", "t")
}

func (e *exchange) graphQL(o protocol.Operation) call {
	sense := words.Name(o.Name)
	switch {
	case o.Shape == protocol.Query && o.Source == "":
		return reading("its method only reads")
	case o.Shape == protocol.Query && e.typed("", o.Source) && !e.gateway():
		return unreadable("the agent typed the query, and this may be where it is stored")
	case o.Shape == protocol.Query:
		return call{reads: true, reason: "it is a GraphQL query", id: "query"}
	case o.Shape == protocol.Mutation:
		if sense.Act == words.None {
			sense = words.Sense{Act: words.Changes, Reads: sense.Reads}
		}
		return call{reason: "it is a GraphQL mutation", sense: sense, name: o.Name, id: "mutation " + o.Name, untold: o.Problem != ""}
	case o.Shape != protocol.Stored:
		return unreadable(o.Problem)
	}
	c := call{reason: "it is a stored GraphQL operation, whose text belay cannot see", name: o.Name}
	if sense.Act != words.None && (!sense.Noun || !e.Fetches()) && !strings.HasSuffix(o.Name, "Query") {
		c = naming(o.Name, sense)
	}
	c.id = "stored " + url.QueryEscape(o.Name)
	return c
}

// procedure judges a call by the name that its protocol dispatches on, and by what is buried in its arguments.
func (e *exchange) procedure(key, name string, arguments *protocol.Value) call {
	sense := words.Method(name)
	c := call{reason: quote(name) + " may change something", name: name}
	switch {
	case sense.Act != words.None:
		c = naming(name, sense)
	case name == "" || e.typed(key, name):
		c = unreadable("belay cannot tell which procedure it calls")
	case sense.Reads, e.Method != protocol.SocketMethod && words.Shown(name), asksStatus(name, arguments):
		c = reading(quote(name) + " only reads")
		if inner, found := e.buried(arguments, sense.Searches, 0); found {
			c = inner
		}
	}
	c.id = url.QueryEscape(name)
	return c
}

// asksStatus reports whether a call asks for a status and has none to set.
func asksStatus(name string, arguments *protocol.Value) bool {
	return strings.HasSuffix(words.Squeeze(name), "status") && arguments.Kind >= protocol.Object && storesNothing(arguments)
}

// signingIn takes the finality from the verbs that sign-in forms use, as in /session/create or action=submit.
func (e *exchange) signingIn(calls []call) []call {
	if e.Method == protocol.SocketMethod || !slices.ContainsFunc(e.segments[max(0, len(e.segments)-2):], func(part string) bool {
		name := words.Squeeze(part)
		return shapes.SignInPaths[name] || strings.Contains(name, "login") || strings.Contains(name, "signin")
	}) {
		return calls
	}
	for i, c := range calls {
		if oneOf(c.sense.Verb, "submit", "confirm", "create", "post") && len(words.Split(c.name)) == 1 {
			calls[i].sense = words.Sense{Verb: "login", Act: words.Changes}
			calls[i].name, calls[i].reason = "login", "it signs in"
		}
	}
	return calls
}
