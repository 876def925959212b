package protocol

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"belay/browser/words"
)

// submission judges a request that has a body, or a method that may change something.
func (e *exchange) submission(b body) []call {
	outer := dispatchers(e.query)
	for _, header := range []string{"SOAPAction", "X-Amz-Target", "X-Action", "Next-Action"} {
		for _, name := range e.Header.Values(header) {
			outer = append(outer, dispatcher{key: header, name: strings.Trim(name, `"`), primary: true})
		}
	}
	calls := e.carried(b, outer)
	// What the method and the address say holds for every call inside.
	for _, said := range e.addressed(b, outer) {
		for i, c := range calls {
			if c.reads || said.sense.Act > c.sense.Act || said.sense.Final && !c.sense.Final {
				calls[i] = said
				calls[i].untold = c.untold
			}
			calls[i].id = strings.TrimSpace(c.id + " " + said.id)
		}
	}
	return calls
}

// signingIn takes the finality from the verbs that sign-in forms use, as in /session/create or action=submit.
func (e *exchange) signingIn(calls []call) []call {
	parts := e.segments()
	if !slices.ContainsFunc(parts[max(0, len(parts)-2):], func(part string) bool {
		name := squeeze(part)
		return set("session auth authenticate sso otp totp mfa 2fa twofactor").has(name) || strings.Contains(name, "login") || strings.Contains(name, "signin")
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

// addressed gives the changes that the method, the path and the query name.
func (e *exchange) addressed(b body, outer []dispatcher) []call {
	var said []call
	if c, ok := e.overridden(b.value); ok {
		said = append(said, c)
	}
	if c, ok := e.sentPath(); ok {
		said = append(said, c)
	}
	if c, ok := firstChange(outer, e.query); ok && (c.sense.Verb != "submit" || b.value == nil || !e.searched(b.value)) {
		said = append(said, c)
	}
	if b.files {
		said = append(said, call{reason: "it sends a file", sense: words.Sense{Verb: "upload", Act: words.Changes}})
	}
	if calls, ok := e.graphQL(e.query); ok && !calls[0].reads && calls[0].sense.Act != words.None {
		said = append(said, calls...)
	}
	return said
}

// carried gives the calls in a body.
func (e *exchange) carried(b body, outer []dispatcher) []call {
	if calls, ok := e.polling(); ok {
		return calls
	}
	var calls []call
	switch {
	case b.format == opaque:
		return []call{unreadable(b.problem)}
	case len(e.Body) > 0 && slices.Contains(e.Typed, string(e.Body)):
		return []call{unreadable("its content is text that the agent typed")}
	case oneOf(e.Method, "PROPFIND", "REPORT", "SEARCH", "QUERY"):
		return []call{reading("its method only reads")}
	case b.format == xmlFormat:
		calls = e.xmlCalls(b.value, outer)
	case b.kind == list && len(b.items) > 0 && !slices.ContainsFunc(b.items, func(v *value) bool { return v.kind != object }):
		for _, item := range b.items {
			calls = append(calls, e.object(item, outer, 0)...)
		}
	default:
		calls = e.object(b.value, outer, 0)
	}
	for i := range calls {
		calls[i].untold = calls[i].untold || b.files
	}
	return calls
}

// object judges one form or JSON object.
func (e *exchange) object(v *value, outer []dispatcher, depth int) []call {
	if crowded(v) || len(outer) > maxNames {
		return []call{tooManyNames}
	}
	calls, ok := e.graphQL(v)
	if !ok {
		calls, ok = e.remoteCall(v, depth)
	}
	if !ok {
		return []call{e.plain(v, outer)}
	}
	for i, c := range calls {
		// The address may choose another handler than the one that the body is written for.
		if c.reads && slices.ContainsFunc(outer, func(n dispatcher) bool { return n.primary && !n.sense().Reads && !gateways.has(squeeze(n.name)) }) {
			calls[i] = call{reason: "its address names an action that may change something", id: c.id}
		}
		calls[i].id = strings.TrimSpace(identity(outer) + " " + c.id)
	}
	return calls
}

func firstChange(names []dispatcher, v *value) (call, bool) {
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
	if key, sense := commandKey(v); sense.Act != words.None && !gravest.sense.Final {
		gravest = naming(key, sense)
	}
	return gravest, gravest.sense.Act != words.None
}

// plain judges a body that follows no protocol, by the names in it and in its address.
func (e *exchange) plain(v *value, outer []dispatcher) call {
	inner := dispatchers(v)
	names := slices.Concat(outer, inner)
	searched := e.searched(v)
	if searched {
		inner = slices.DeleteFunc(inner, func(n dispatcher) bool { return e.searchedFor(n.key) || !n.primary && words.Proceeds(n.name) })
	}
	c, changes := firstChange(inner, v)
	if !changes {
		c = e.unnamed(v, names, len(outer), searched)
	}
	named := slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary || n.route })
	if c.id = identity(names); !named {
		c.id = strings.TrimSpace(c.id + " " + v.outline())
	}
	c.untold = c.untold || e.gateway() && !named ||
		slices.ContainsFunc(names, func(n dispatcher) bool { return n.name == "?" || n.primary && e.typed(n.key, n.name) }) || conflicting(names)
	return c
}

// unnamed judges a body that names no change at its top. The first outer names came from outside the body.
func (e *exchange) unnamed(v *value, names []dispatcher, outer int, searched bool) call {
	name, sense := e.readingName(v, names, outer)
	if c, found := e.buried(v, searched || sense.Searches, 0); found {
		return c
	}
	switch {
	case searched:
		return reading("it submits a search form")
	case sense.Reads && (!sense.Noun || !e.holdsRecord(v)):
		return reading(quote(name) + " only reads")
	case words.Shown(name) && v.picksRecord() && !e.typed("", name) && e.Type != "Document" && !conflicting(names):
		return reading(quote(name) + " only shows a record")
	case squeeze(cmp.Or(name, e.lastSegment())) == "sql" && e.selects(v) && !e.holdsRecord(v):
		return reading("its SQL only selects")
	}
	if reason := e.shapedAsRead(v, names); reason != "" {
		return reading(reason)
	}
	return call{reason: "nothing in it shows that it only reads", name: name}
}

// readingName gives the name that the server dispatches on, and a sense that reads only if the name can be trusted.
func (e *exchange) readingName(v *value, names []dispatcher, outer int) (name string, sense words.Sense) {
	for i, n := range names {
		if !n.primary && !n.route {
			continue
		}
		if n.module(names) {
			continue
		}
		name, sense = n.name, n.sense()
		if !sense.Reads || e.typed(n.key, n.name) || ambiguous(n.name) || i >= outer && !e.dispatchesOn(n, v) || i < outer && e.namesPage(sense) {
			return name, words.Sense{}
		}
	}
	if name != "" {
		return name, sense
	}
	last := e.lastSegment()
	sense = methodSense(last)
	if e.namesPage(sense) || !sense.Searches && e.postsToPage() || e.typedPath(last) || ambiguous(last) || e.gateway() || identifies(last) || !sense.Reads || e.namesThing(last, sense, v) {
		return "", words.Sense{}
	}
	return last, sense
}

// namesPage reports whether a reading name in the address may only be that of a page. A page's forms post
// to its own address, whatever they do, so only a search counts there.
func (e *exchange) namesPage(sense words.Sense) bool {
	return e.Type == "Document" && e.Method != http.MethodGet && !sense.Searches
}

// typedPath reports whether the end of the path may be the agent's own text.
func (e *exchange) typedPath(last string) bool {
	return e.typed("", last) || slices.ContainsFunc(e.Typed, func(text string) bool {
		return strings.Contains(text, "/") && strings.HasSuffix(squeeze(e.address.Path), squeeze(text)) && squeeze(text) != ""
	})
}

func (e *exchange) postsToPage() bool {
	page, _, _ := strings.Cut(e.Header.Get("Referer"), "?")
	return page == e.endpoint()
}

// ambiguous reports whether a reading name is as often a record of having read, as in POST /messages/7/read.
func ambiguous(name string) bool {
	return words.Name(name).Verb == "read" || squeeze(name) == "view"
}

// dispatchesOn reports whether a name in a body is an order to the server rather than data for it to store,
// as the "action" of a new rule or the "method" of a new webhook is.
func (e *exchange) dispatchesOn(n dispatcher, v *value) bool {
	last := e.lastSegment()
	resource := !e.gateway() && (identifies(last) || strings.HasSuffix(last, "s"))
	if !resource && !strings.EqualFold(n.name, "get") {
		return true
	}
	return !slices.ContainsFunc(v.items, func(member *value) bool {
		return member.key != n.key && !listingKey(member.key) && !oneOf(squeeze(member.key), "id", "ids")
	})
}

// conflicting reports whether one key has two names, of which servers would pick different ones.
func conflicting(names []dispatcher) bool {
	seen := map[string]string{}
	for _, n := range names {
		key := strings.ToLower(n.key)
		if earlier, ok := seen[key]; ok && n.primary && earlier != n.name {
			return true
		}
		seen[key] = n.name
	}
	return false
}
