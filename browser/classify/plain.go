package classify

import (
	"net/http"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
)

// plain judges a body that follows no protocol, by the names in it and in its address.
func (e *exchange) plain(o protocol.Operation, outer []dispatcher) call {
	v := o.Args
	inner := dispatchers(v)
	if len(inner) > maxNames {
		return tooManyNames
	}
	names := slices.Concat(outer, inner)
	searched := e.IsForm(e.Search, v)
	if searched { // a search is run, and a report generated
		v = &protocol.Value{Kind: protocol.Object, Items: slices.DeleteFunc(slices.Clone(v.Items), func(member *protocol.Value) bool {
			return shapes.ActionKeys[member.Name()] && shapes.Runs[words.Method(member.Text).Verb]
		})}
		inner = slices.DeleteFunc(dispatchers(v), func(n dispatcher) bool { return e.searchedFor(n.key) || !n.primary && words.Proceeds(n.name) })
	}
	c, changes := firstChange(inner, v)
	if !changes {
		c = e.unnamed(v, names, len(outer), searched)
	}
	c.id, c.named = identity(names), isNamed(names)
	c.untold = slices.ContainsFunc(names, func(n dispatcher) bool { return n.name == "?" || n.primary && e.typed(n.key, n.name) })
	return c
}

// searchedFor reports whether a key is a box of the search form, whose value is only words to look for.
func (e *exchange) searchedFor(key string) bool {
	return slices.ContainsFunc(e.Search.Fields, func(f control.Field) bool { return f.Name == key && oneOf(f.Type, "search", "text") })
}

// unnamed judges a body that names no change at its top. The first outer names came from outside the body.
func (e *exchange) unnamed(v *protocol.Value, names []dispatcher, outer int, searched bool) call {
	name, sense := e.readingName(v, names, outer)
	if c, found := e.buried(v, searched || sense.Searches, 0); found {
		return c
	}
	switch {
	case searched:
		return reading("it submits a search form")
	case sense.Reads && (!sense.Noun || !e.holdsRecord(v) && !e.holdsRecord(e.Query)):
		return reading(quote(name) + " only reads")
	case e.Scripted, e.atRecord():
	case words.Shown(name) && picksRecord(v) && e.bySite("", name) && e.Type != protocol.Document && len(names) == 1:
		return reading(quote(name) + " only shows a record")
	case e.pagesGrid(v, names):
		return reading("it pages or sorts a table")
	case len(names) > 0 || !storesNothing(e.Query):
	case shapes.NewsPaths[e.lastSegment()] && (v.Has("channels") || v.Has("subscriptions")) && v.Only(newsKeys):
		return reading("it waits for news on channels")
	case e.lastSegment() == "status" && len(v.Items) == 0:
		return reading("it asks for a status, and has none to set")
	case e.onlyPages(v) && !namesThing(e.lastSegment(), words.Method(e.lastSegment()), v):
		return reading("it asks for a page of a table")
	}
	return call{reason: "nothing in it shows that it only reads", name: name}
}

var newsKeys = words.Set{"channels": true, "subscriptions": true, "last": true, "lastmessage": true, "clientid": true}

// readingName gives the name that the server dispatches on, and a sense that reads only if the name can be trusted.
func (e *exchange) readingName(v *protocol.Value, names []dispatcher, outer int) (name string, sense words.Sense) {
	for i, n := range names {
		if !n.primary && !n.route || n.module(names) {
			continue
		}
		name, sense = n.name, n.sense()
		if !sense.Reads || !e.bySite(n.key, n.name) || ambiguous(n.name) || !e.dispatchesOn(n, v, i < outer) || i < outer && e.namesPage(sense) {
			return name, words.Sense{}
		}
	}
	if name != "" {
		return name, sense
	}
	last := e.lastSegment()
	switch sense = words.Method(last); {
	case !sense.Reads, ambiguous(last), e.gateway(), identifies(last), e.typedPath(last), e.Scripted && e.mayBeAppended():
	case e.namesPage(sense), !sense.Searches && e.postsToPage(), namesThing(last, sense, v):
	default:
		return last, sense
	}
	return "", words.Sense{}
}

// namesPage reports whether a reading name in the address may only be that of a page. A page's forms post
// to its own address, whatever they do, so only a search counts there.
func (e *exchange) namesPage(sense words.Sense) bool {
	return e.Type == protocol.Document && e.Method != http.MethodGet && !sense.Searches
}

// typedPath reports whether the end of the path may be the agent's own text.
func (e *exchange) typedPath(last string) bool {
	return e.typed("", last) || slices.ContainsFunc(e.Typed, func(text string) bool {
		return strings.Contains(text, "/") && words.Squeeze(text) != "" && strings.HasSuffix(words.Squeeze(e.Address.Path), words.Squeeze(text))
	})
}

func (e *exchange) postsToPage() bool {
	page, _, _ := strings.Cut(e.Header.Get("Referer"), "?")
	return page == e.endpoint()
}

// ambiguous reports whether a reading name is as often a record of having read, as in POST /messages/7/read.
func ambiguous(name string) bool {
	return words.Name(name).Verb == "read" || words.Squeeze(name) == "view"
}

// dispatchesOn reports whether the server chooses by a name. Where the path already says what is done, the name may be
// data, as the "action" of a new rule is, or the list that the page was on. It then accounts for no other field.
func (e *exchange) dispatchesOn(n dispatcher, v *protocol.Value, inAddress bool) bool {
	collection := !inAddress && !e.gateway() && (plural(e.lastSegment()) || identifies(e.lastSegment()))
	if !e.atRecord() && !collection && !strings.EqualFold(n.name, "get") {
		return true
	}
	return !slices.ContainsFunc(slices.Concat(v.Items, e.Query.Items), func(member *protocol.Value) bool {
		return (member.Key != n.key || member.Text != n.name) && !listingKey(member) && !oneOf(member.Name(), "id", "ids")
	})
}

// namesThing reports whether the reading name at the end of a path is rather that of what the body is added to,
// as in /shopping-list or /get-quote. A path names things as often as orders, so the body must agree with it.
func namesThing(last string, sense words.Sense, v *protocol.Value) bool {
	parts := words.Split(last)
	switch compound := len(parts) > 1 && parts[0] != sense.Verb && !strings.Contains(last, "."); {
	case sense.Searches:
		return sense.Verb != "preview" && filled(v, words.Set{"name": true, "title": true}) && filled(v, shapes.SearchKeys) || compound && parts[0] == "saved"
	case compound && sense.Noun:
		return len(v.Items) == 0 || !storesNothing(v)
	}
	return sense.Verb == "get" && filled(v, words.Set{"email": true, "phone": true, "message": true})
}

// holdsRecord reports whether a body looks like something to store. Then a name that is also a noun,
// as in POST /lists/7/details, says what is stored.
func (e *exchange) holdsRecord(v *protocol.Value) bool {
	if e.Scripted {
		return !storesNothing(v)
	}
	return filled(v, shapes.ContentKeys) || slices.ContainsFunc(v.Items, func(member *protocol.Value) bool {
		return !listingKey(member) && (e.typedWords(member) || holdsWriting(member))
	})
}

// typedWords reports whether a member holds words that the agent typed, unlike a date or a number.
func (e *exchange) typedWords(member *protocol.Value) bool {
	return member.Kind == protocol.String && !identifies(member.Text) && e.typed("", member.Text)
}

// gridCommand matches the postbacks by which ASP.NET's grids page and sort. They carry the page's whole form.
var gridCommand = lazy.Regexp(`^(Page|Sort)\$[\w.]+$`)

func (e *exchange) pagesGrid(v *protocol.Value, names []dispatcher) bool {
	command := v.One("__EVENTARGUMENT").Text
	return v.Has("__EVENTTARGET") && gridCommand().MatchString(command) && e.bySite("eventargument", command) &&
		!slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary && n.key != "__EVENTTARGET" })
}

// onlyPages reports whether a body says which page of a list it wants, and nothing else: changes often carry
// the list's place along. A number that the agent typed may be a setting.
func (e *exchange) onlyPages(v *protocol.Value) bool {
	placed := false
	for _, member := range v.Items {
		if !listingKey(member) || pagingKey(member.Name()) && e.typed(member.Key, member.Text) {
			return false
		}
		placed = placed || shapes.PositionKeys[member.Name()] && !member.Blank()
	}
	return v.Kind == protocol.Object && placed && (filled(v, shapes.ExtentKeys) || filled(v, shapes.OrderKeys))
}

func pagingKey(name string) bool {
	return shapes.PositionKeys[name] || shapes.ExtentKeys[name] || shapes.OrderKeys[name]
}

// listingKey reports whether a member describes what to list, and holds nothing to store.
func listingKey(member *protocol.Value) bool {
	name := member.Name()
	if shapes.PositionKeys[name] && name != "cursor" && wordlike().MatchString(member.Text) && !member.Blank() {
		return false // page=settings chooses what runs
	}
	return bustsCache(member) || pagingKey(name) || shapes.SearchKeys[name] || shapes.ViewKeys[name] || protocol.AntiForgery(member.Key)
}

// bustsCache reports whether a member is only there to make an address new, as in ?_=7 and ?1798890326682.
func bustsCache(member *protocol.Value) bool {
	const shortestTime = 10
	return member.Key == "_" || member.Blank() && len(member.Key) >= shortestTime && strings.Trim(member.Key, "0123456789") == ""
}

// filled reports whether an object has a value under one of the keys.
func filled(v *protocol.Value, keys words.Set) bool {
	return slices.ContainsFunc(v.Items, func(member *protocol.Value) bool { return !member.Blank() && keys[member.Name()] })
}

// storesNothing reports whether all that a body holds says what to list.
func storesNothing(v *protocol.Value) bool {
	return !slices.ContainsFunc(v.Items, func(member *protocol.Value) bool { return !listingKey(member) })
}

// picksRecord reports whether a body names one record and holds nothing else.
func picksRecord(v *protocol.Value) bool {
	rest := slices.DeleteFunc(slices.Clone(v.Items), (*protocol.Value).Incidental)
	return len(rest) == 1 && rest[0].Kind < protocol.Object && strings.HasSuffix(rest[0].Name(), "id")
}
