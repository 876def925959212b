package classify

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"belay/browser/protocol"
	"belay/browser/shapes"
	"belay/browser/words"
	"belay/internal/lazy"
	"belay/internal/plain"
)

// A mark is a person's word that an operation only reads. It is written as
//
//	METHOD address names (field,field=value,blank=)
//
// and holds only for a request that is written the same. The parentheses have every field, and the
// value of each that may choose what the server does.

// longestOutline is the length beyond which the fields are given as a hash.
const longestOutline = 200

// selects stands for the value of a field whose SQL only selects.
const selects = "<select>"

// marks gives the marks that would free a request, and a sentence that says how much they free.
// It gives none if any of the changes is a plain write or cannot be told from one.
func (e *exchange) marks(changes []call) (marks []string, frees string) {
	if e.Paying || e.ProbedAct.Irreversible() || len(changes) > maxNames {
		return nil, ""
	}
	var sentences []string
	for _, c := range changes {
		content := c.Args
		if content == nil {
			content = &protocol.Value{}
		}
		b := binding{exchange: e, screen: e.storesScreen(c, content), unnamed: !c.named && c.Shape <= protocol.Serialized && (e.gateway() || isScript(path.Base(e.Address.Path)))}
		b.add("?", e.Query)
		b.add("", content)
		if c.untold || b.doubtful || !b.screen && e.writes(c, content, b.selects) {
			return nil, ""
		}
		marks, sentences = append(marks, b.mark(c)), append(sentences, b.sentence(c))
	}
	slices.Sort(marks)
	slices.Sort(sentences)
	return slices.Compact(marks), strings.Join(slices.Compact(sentences), " ")
}

// WithoutFields gives a mark's method, address and names, without the fields that it is bound to.
func WithoutFields(mark string) string { return outlined().ReplaceAllString(mark, "") }

var outlined = lazy.Regexp(` \(\S*\)$`)

// writes reports whether a call plainly stores something.
func (e *exchange) writes(c call, content *protocol.Value, selects bool) bool {
	said := e.said(c)
	switch verb := c.sense.Verb; {
	case c.sense.Final:
		return true
	case e.Fetches():
		return c.sense.Act != words.None && !c.sense.Noun
	case c.sense.Act == words.None, c.Shape == protocol.Mutation && c.sense.Reads:
	case verb == "sync":
		return !isEmptySync(content)
	case !shapes.Runs[verb] || !selects && !mentions(said, shapes.Runnable) && !mentions(keysOf(content), shapes.Runnable):
		return true
	}
	data := slices.DeleteFunc(slices.Clone(content.Items), listingKey)
	// Where nothing names a form or says that it reads, what a person fills in is there to be stored.
	anonymous := c.Shape == protocol.Plain && !c.named && !selects && !words.Method(e.lastSegment()).Reads && !mentions(said, shapes.Runnable)
	switch {
	case c.Shape == protocol.Serialized && !isEmptySync(content), len(data) > 0 && isRecord(e.lastSegment()):
		return true
	case anonymous && (filled(content, shapes.ContentKeys) || slices.ContainsFunc(data, e.typedWords)):
		return true
	}
	return slices.ContainsFunc(data, holdsWriting) && (!mentions(said, shapes.TakesProse) || len(content.Sums()) > 0)
}

// holdsWriting reports whether a member holds a password, a sum or prose.
func holdsWriting(member *protocol.Value) bool {
	holder := &protocol.Value{Kind: protocol.Object, Items: []*protocol.Value{member}}
	found := len(holder.Sums()) > 0
	holder.Leaves(func(_ string, leaf *protocol.Value) bool {
		parts := words.Split(leaf.Key)
		prose := len(parts) > 0 && shapes.ProseKeys[parts[len(parts)-1]] && !mentions(leaf.Key, shapes.SearchKeys) && len(leaf.Text) > 1
		found = found || !leaf.Blank() && (protocol.IsPassword(leaf.Key) || prose)
		return !found
	})
	return found
}

// isEmptySync reports whether a body says only who asks and since when: it has no records, no data and no prose.
func isEmptySync(v *protocol.Value) bool {
	const longestKey = 100
	return v.Kind == protocol.Object && !slices.ContainsFunc(v.Items, func(member *protocol.Value) bool {
		if member.Kind == protocol.Object && !identifies(member.Key) { // {"changes": {"created": []}}
			return slices.ContainsFunc(member.Items, func(inner *protocol.Value) bool { return !inner.Blank() })
		}
		return len(member.Items) > 0 || member.Kind == protocol.Bytes || len(member.Text) > longestKey || strings.ContainsAny(member.Text, " \n{[")
	})
}

// storesScreen reports whether a call only stores how the application looks: its name says so, or that of each of its parts.
func (e *exchange) storesScreen(c call, content *protocol.Value) bool {
	if c.sense.Act > words.Changes || c.sense.Final && !oneOf(c.sense.Verb, "save", "update", "write") || e.Fetches() || len(content.Sums()) > 0 {
		return false
	}
	if about := words.Split(e.said(c)); len(about) > 0 && mentionsScreen(strings.Join(about[max(0, len(about)-4):], " ")) {
		return !filled(content, shapes.ProseKeys) && !slices.ContainsFunc(content.Items, func(member *protocol.Value) bool { return protocol.IsPassword(member.Key) })
	}
	parts := slices.DeleteFunc(slices.Clone(content.Items), func(member *protocol.Value) bool {
		return member.Incidental() || oneOf(member.Name(), "id", "metadata")
	})
	return !c.sense.Final && len(parts) > 0 && !slices.ContainsFunc(parts, func(member *protocol.Value) bool {
		return !mentionsScreen(member.Key) && (member.Name() != "data" || !mentionsScreen(keysOf(member)))
	})
}

// said gives the words with which a call says what it is about: its name, or else the end of its path.
func (e *exchange) said(c call) string {
	if c.named || c.Shape > protocol.Serialized {
		id, _ := url.QueryUnescape(c.id) // it was escaped here
		return id
	}
	return strings.Join(e.segments[max(0, len(e.segments)-2):], " ")
}

func keysOf(v *protocol.Value) string {
	var keys []string
	for _, member := range v.Items[:min(len(v.Items), maxNames)] {
		keys = append(keys, member.Key)
	}
	return strings.Join(keys, " ")
}

// mentions reports whether a name has a word of the set, alone or as its start: "reports", "reportcode".
func mentions(name string, set words.Set) bool {
	return slices.ContainsFunc(words.Split(name), func(word string) bool {
		for entry := range set {
			if word == entry || len(entry) > 4 && strings.HasPrefix(word, entry) {
				return true
			}
		}
		return false
	})
}

func mentionsScreen(name string) bool {
	previous := ""
	for _, word := range words.Split(name) {
		if shapes.Screen[word] || shapes.Screen[strings.TrimSuffix(word, "s")] || shapes.Screen[previous+word] {
			return true
		}
		previous = word
	}
	return false
}

// A binding gathers what a mark is bound to.
type binding struct {
	*exchange
	screen  bool // the call stores a screen's state, whose inner shape changes all the time
	unnamed bool // one address serves many operations and no name tells them apart, so any number may

	fields   []string
	selects  bool
	doubtful bool // it holds SQL that may do more than select
}

var (
	digits = lazy.Regexp(`\d+`)
	// A programmer's word or a button's label, unlike a date, a number or a record's key.
	wordlike = lazy.Regexp(`^[\pL_][\pL_.:/$ -]{0,60}\d{0,2}$`) // it takes 2 MB to compile
)

func (b *binding) add(prefix string, v *protocol.Value) {
	mixed := v.Kind == protocol.List && slices.ContainsFunc(v.Items, func(member *protocol.Value) bool { return member.Kind != v.Items[0].Kind })
	for i, member := range v.Items {
		name := prefix + digits().ReplaceAllString(member.Key, "#") // the rows of a form come and go
		switch {
		case mixed:
			name = fmt.Sprintf("%s%d", prefix, i) // arguments, each with a meaning of its own
		case prefix == "" && isRecord(member.Key):
			name = member.Key // a field's number
		}
		inner := member.Nested()
		if member.Kind >= protocol.Object {
			inner = member
		}
		switch {
		case protocol.AntiForgery(member.Key), pagingKey(member.Name()) && listingKey(member), bustsCache(member):
		case member.Kind >= protocol.Object && member.Blank() && prefix != "": // pages send and omit empty parts as they please
		case inner != nil && len(inner.Items) > 0 && !b.screen && !shapes.SearchKeys[member.Name()]:
			b.add(plain.Clip(name, longestOutline)+".", inner)
		default:
			b.fields = append(b.fields, name+b.chosen(member, prefix))
		}
	}
}

// chosen gives "=" and a member's value if that may choose what the server does, and else "".
func (b *binding) chosen(member *protocol.Value, prefix string) string {
	name, text, parts := member.Name(), member.Text, words.Split(member.Key)
	chooses := shapes.ActionKeys[name] || len(parts) > 0 && shapes.Choosers[parts[len(parts)-1]]
	if isSQL := holdsSQL(member) && strings.Contains(text, " "); isSQL || readingSQL().MatchString(text) && !shapes.ProseKeys[name] {
		b.selects = onlySelects(text)
		b.doubtful = b.doubtful || !b.selects
		return "=" + selects
	}
	switch {
	case protocol.IsToken(member.Key, text), member.Kind == protocol.Bytes, shapes.SearchKeys[name] && !strings.Contains(text, "/"), shapes.PassingKeys[name]:
		return ""
	case b.screen && !chooses && !oneOf(name, "name", "key"):
		return ""
	case b.screen, chooses:
	case member.Blank() && listingKey(member), b.typed("", text):
		return ""
	case member.Blank(), words.Name(member.Key).Act != words.None && len(text) == 1: // a flag, such as commit=0
	case words.Method(text).Act != words.None && wordlike().MatchString(text):
	case oneOf(strings.ToLower(text), "asc", "desc"), shapes.RecordKeys[name] && (!b.unnamed || strings.ContainsAny(text, ". ")), strings.HasSuffix(name, "id"), strings.HasSuffix(name, "ids"):
		return ""
	case wordlike().MatchString(text), b.unnamed && !listingKey(member) && len(text) <= 4 && strings.Count(prefix, ".") < 2:
	default:
		return ""
	}
	return "=" + text
}

func (b *binding) outline() []string {
	slices.Sort(b.fields)
	return slices.Compact(b.fields)
}

var escapes = strings.NewReplacer("%", "%25", ",", "%2C", " ", "+", "+", "%2B", "\n", "%0A", "\r", "%0D", "\t", "%09", "\f", "%0C")

func (b *binding) mark(c call) string {
	var escaped []string
	for _, field := range b.outline() {
		escaped = append(escaped, escapes.Replace(field))
	}
	outline := strings.Join(escaped, ",")
	if len(outline) > longestOutline {
		outline = fmt.Sprintf("%x", sha256.Sum256([]byte(outline)))
	}
	id := c.id
	if b.unnamed {
		id = strings.TrimSpace("unnamed " + id)
	}
	if outline != "" {
		id += " (" + outline + ")"
	}
	return b.Method + " " + strings.TrimSpace(b.Address.Scheme+"://"+b.place()+" "+strings.TrimSpace(id))
}

// place gives the host and path that a mark holds for. Where a plural names what is asked of a record or
// a file, as in /bills/7/totals, a * stands for which one. Anywhere else the record may choose what is done.
func (b *binding) place() string {
	parts := strings.Split(strings.TrimPrefix(b.Address.EscapedPath(), "/"), "/")
	if record := len(parts) - 2; record > 0 && plural(parts[record+1]) && !b.Fetches() {
		folder := slices.IndexFunc(parts[:record], plural)
		switch {
		case isRecord(parts[record]):
			parts[record] = "*"
		case ending(parts[record]) != "" && !isScript(parts[record]) && folder >= 0:
			parts = slices.Replace(parts, folder+1, record+1, "*")
		}
	}
	return b.Address.Host + "/" + strings.Join(parts, "/")
}

// sentence says what a mark would free.
func (b *binding) sentence(c call) string {
	what := b.Method + " requests to " + plain.Clip(b.place(), 100)
	if b.Method == protocol.SocketMethod {
		what = "messages to " + plain.Clip(b.place(), 100)
	}
	if id, _ := url.QueryUnescape(c.id); id != "" { // it was escaped here
		what += " named " + quote(id)
	}
	switch count := len(b.outline()); {
	case b.screen:
		return "It would free " + what + ", which store how the page looks, whatever that is."
	case b.selects:
		return "It would free " + what + " with these same fields, while their SQL only selects."
	case count == 0:
		return "It would free " + what + " that carry no other fields."
	}
	return "It would free " + what + " with these same fields and choices, for any dates, numbers, records and typed text."
}
