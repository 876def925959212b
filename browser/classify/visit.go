package classify

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/links"
	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
)

// visit judges an address that is only fetched, by what it says.
func (e *exchange) visit() call {
	if e.Method == http.MethodOptions && (!e.Scripted || e.Header.Get("Access-Control-Request-Method") != "") {
		return reading("it only asks what the server allows")
	}
	names := dispatchers(e.Query)
	c, changes := e.visitedChange(names)
	switch {
	case changes:
	case e.Method != protocol.SocketMethod && !e.IsForm(e.Search, e.Query) && e.carriesToken(names) && !e.showsByName(names):
		c = call{reason: "it carries an anti-forgery token, which only changes need"}
	default:
		c = call{reads: true, presumed: true, reason: "it only fetches an address"}
	}
	c.id, c.named = cmp.Or(c.id, identity(names)), isNamed(names)
	return c
}

func (e *exchange) visitedChange(names []dispatcher) (call, bool) {
	if c, ok := e.overridden(); ok {
		return c, true
	}
	if c, ok := e.queriedChange(); ok {
		return c, true
	}
	for _, n := range names {
		sense := n.sense()
		if sense.Act != words.None && (!sense.Opens || addsTo(n.name)) && (!sense.Noun || n.primary && len(e.Query.Items) > 1) {
			sense.Final = sense.Final && !sense.Noun // action=order may only show one, and a person can say so
			return naming(n.name, sense), true
		}
	}
	if key, sense := commandKey(e.Query); sense.Act != words.None && (!sense.Opens || addsTo(key)) {
		return naming(key, sense), true
	}
	for _, member := range e.Query.Items {
		if holdsSQL(member) {
			if c, found := statementChange(member); found {
				return c, true
			}
		}
	}
	return e.visitedPath()
}

// queriedChange finds GraphQL that changes something in the address.
func (e *exchange) queriedChange() (call, bool) {
	operations, _ := e.GraphQL(e.Query)
	for _, o := range operations {
		if c := e.graphQL(o); c.sense.Act != words.None {
			return c, true
		}
	}
	return call{}, false
}

// showsByName reports whether a page fetches an address whose name only reads. Many sites give every call a token.
func (e *exchange) showsByName(names []dispatcher) bool {
	if e.Type == protocol.Document {
		return false
	}
	name, sense := e.readingName(e.Query, names, len(names))
	name = cmp.Or(name, e.lastSegment())
	return (sense.Reads || words.Shown(name) && e.bySite("", name)) && !e.holdsRecord(e.Query)
}

func (e *exchange) carriesToken(names []dispatcher) bool {
	foreign := func(v *protocol.Value) bool { return !shapes.SignInKeys[v.Name()] }
	if e.Query.Has("client_id") && e.Query.Has("response_type") && e.Query.Has("redirect_uri") && !slices.ContainsFunc(e.Query.Items, foreign) {
		return false
	}
	// A bare "token" is as often the key to a page, so it counts only beside an action that shows no page.
	acts := slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary && !n.sense().Reads && !n.sense().Opens })
	return slices.ContainsFunc(e.Query.Items, func(v *protocol.Value) bool {
		isKey := v.Text == "1" && len(v.Key) == 32 && strings.Trim(v.Key, "0123456789abcdef") == ""
		return isKey || v.Text != "" && (protocol.AntiForgery(v.Key) || acts && v.Name() == "token")
	})
}

// caused judges a fetch again by the controls that lead to it. A control can only make it graver.
func (e *exchange) caused(c call) []call {
	byLabel := func(summary, label, reason string, sense words.Sense) []call {
		return []call{{reason: reason, summary: fmt.Sprintf(summary, quote(label)), sense: sense, id: c.id, named: c.named}}
	}
	if e.Method == protocol.SocketMethod {
		return []call{c}
	}
	clicked := e.Control
	if e.Approved {
		clicked = nil
	}
	if e.Memory != nil { // many servers answer HEAD as they do GET
		if link, final := e.Memory.FinalControl(e.URL, clicked, e.Sites); final {
			return byLabel("Open the address behind %s", link.Button, "a final-looking control leads to this address", words.Sense{Act: link.Act, Final: true})
		}
	}
	if e.Memory != nil && e.Given {
		if link, final := e.Memory.FinalKind(e.URL, e.Sites); final {
			return byLabel("Open an address like the one behind %s", link.Button, "a final-looking control leads to such an address", words.Sense{Act: link.Act, Final: true})
		}
	}
	switch used := cmp.Or(clicked, e.Earlier); {
	case !c.presumed:
	case e.Probed != "" && !e.isStatic() && !e.opensPage():
		return byLabel("Open the address behind %s", e.Probed, "a final-looking control led to this request", words.Sense{})
	case e.actsOnRow(used):
		const reason = "an icon or a control in each row leads to an action that is not known to read"
		if label := cmp.Or(used.Attrs["title"], used.Name); words.Length(label) > 0 {
			return byLabel("Open the address behind %s", label, reason, words.Sense{})
		}
		return []call{{reason: reason, summary: "Open the address behind an icon", id: c.id, named: c.named}}
	}
	return []call{c}
}

// isStatic reports whether a part of the page is fetched, as a dialog's script or icon is.
func (e *exchange) isStatic() bool {
	return e.Type != protocol.Document && shapes.StaticEndings[ending(e.lastSegment())]
}

// opensPage reports whether an address says by its own name that it reads, lists or shows a form.
// After a label that deletes, only a reading name does: a page that deletes by GET may well do it at /edit.
func (e *exchange) opensPage() bool {
	if operations, _ := e.GraphQL(e.Query); len(operations) == 1 && operations[0].Shape == protocol.Query && !operations[0].Extra && e.gateway() {
		return true
	}
	name, sense := e.action()
	if lists := plural(name) && sense.Act == words.None && name == e.lastSegment() && !e.atRecord(); lists && storesNothing(e.Query) {
		return true // as a page that polls does; it names nothing to act on
	}
	isForm := oneOf(sense.Verb, "new", "edit") || oneOf(words.Squeeze(name), "form", "compose") || sense.Opens && len(e.Query.Items) == 0 && !e.atRecord()
	return !e.Scripted && (sense.Reads && !ambiguous(name) || words.Shown(name) || isForm && e.ProbedAct <= words.Changes)
}

// action gives what a fetched address asks for: its action in the query, or else the end of its path.
func (e *exchange) action() (string, words.Sense) {
	names := dispatchers(e.Query)
	for _, n := range names {
		if n.primary && !n.module(names) {
			return n.name, n.sense()
		}
	}
	return e.lastSegment(), words.Method(e.lastSegment())
}

// actsOnRow reports whether an icon, or a control that each row repeats, leads to an action that is not known to read.
// Such controls move, toggle and retry by GET, with no word to say so.
func (e *exchange) actsOnRow(c *control.Facts) bool {
	if !c.MayActOnRow() || !oneOf(e.Type, protocol.Document, "XHR", "Fetch") || e.isFile() || c.Submits {
		return false
	}
	href, scripted := links.WithoutFragment(c.Href), !strings.HasPrefix(c.Href, "http") || strings.HasSuffix(c.Href, "#")
	followed := !scripted && links.PlaceAt(e.URL).Extends(links.PlaceAt(href))
	if !followed && !scripted {
		return false // what the page that it led to fetches
	}
	name, sense := e.action()
	known := sense.Reads && words.Name(name).Verb != "read" || sense.Opens && !addsTo(name) || words.Shown(name) || shapes.Views[words.Squeeze(name)] || plural(name)
	switch inQuery := name != e.lastSegment(); {
	case words.Looks(c.Name, c.Lang):
		return false
	case inQuery:
		return !known
	case e.atRecord():
		return !known && !isRecord(name)
	}
	// An address such as /tree.php?id=7&dir=up has no name for its action. In a row, only what it says beside the record can tell.
	said := slices.DeleteFunc(slices.Clone(e.Query.Items), func(v *protocol.Value) bool { return v.Blank() || pagingKey(v.Name()) || shapes.SearchKeys[v.Name()] })
	inRow := c.Repeated || c.IsWithin("row", "listitem")
	return followed && inRow && slices.ContainsFunc(said, isRecordID) && (len(said) > 1 && !sense.Reads && !sense.Opens || !known && !e.gateway())
}

func isRecordID(v *protocol.Value) bool { return strings.HasSuffix(v.Name(), "id") || isRecord(v.Text) }
