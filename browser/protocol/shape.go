package protocol

import (
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"belay/browser/words"
)

const (
	positionKeys set = "page pageindex pageno pagenum pagenumber currentpage current offset skip start startindex startrow cursor"
	extentKeys   set = "limit pagesize perpage itemsperpage size take rows rowcount length maxresults endrow"
	orderKeys    set = "sort sortby sortfield sortorder sortdir sortmodel sorting orderby ordering sidx sord"
	searchKeys   set = "q query search searchtext searchphrase term keyword keywords filter filters filtermodel where"
	// viewKeys say more of how to list. Alone they prove nothing.
	viewKeys set = "order dir direction count from to since until fields columns group groupby lang locale nocache nd t"
	// contentKeys hold what a person writes into a record.
	contentKeys set = "name title label description content body text note notes comment message question item email phone address"
)

// gridCommand matches the postbacks by which ASP.NET's grids page and sort.
var gridCommand = regexp.MustCompile(`^(Page|Sort)\$[\w.]+$`)

func pagingKey(key string) bool {
	return positionKeys.has(key) || extentKeys.has(key) || orderKeys.has(key)
}

// listingKey reports whether a key describes what to list, and holds nothing to store.
func listingKey(key string) bool {
	name, _, _ := strings.Cut(key, "[")
	name = squeeze(name)
	return name == "" || pagingKey(name) || searchKeys.has(name) || viewKeys.has(name) || antiForgery(key)
}

// filled reports whether an object has a value under one of the keys.
func (v *value) filled(keys set) bool {
	return slices.ContainsFunc(v.items, func(member *value) bool {
		name, _, _ := strings.Cut(member.key, "[")
		return !member.blank() && keys.has(squeeze(name))
	})
}

// storesNothing reports whether all that a body holds says what to list.
func (v *value) storesNothing() bool {
	return !slices.ContainsFunc(v.items, func(member *value) bool { return !member.blank() && (v.kind == list || !listingKey(member.key)) })
}

// picksRecord reports whether a body names one record and holds nothing else.
func (v *value) picksRecord() bool {
	rest := slices.DeleteFunc(slices.Clone(v.items), func(member *value) bool { return member.blank() || antiForgery(member.key) })
	return len(rest) == 1 && rest[0].kind < object && strings.HasSuffix(squeeze(rest[0].key), "id")
}

// outline names the fields of a body that are not about listing. It tells apart the forms that share an address
// and have no action, so that marking a filter as a read does not free the bulk edit beside it.
func (v *value) outline() string {
	var keys []string
	for _, member := range v.items {
		if name, _, _ := strings.Cut(member.key, "["); !listingKey(member.key) && !incidental(member) {
			keys = append(keys, url.QueryEscape(name))
		}
	}
	slices.Sort(keys)
	switch text := strings.Join(slices.Compact(keys), ","); {
	case text == "":
		return ""
	case len(text) > 200:
		return fmt.Sprintf("(%x)", sha256.Sum256([]byte(text)))
	default:
		return "(" + text + ")"
	}
}

// WithoutFields gives an operation's method, address and name, without the outline of its body.
func WithoutFields(operation string) string {
	return outlined.ReplaceAllString(operation, "")
}

var outlined = regexp.MustCompile(` \(\S*\)`)

func (v *value) blank() bool {
	return len(v.items) == 0 && (v.text == "" || v.kind == scalar && v.text == "null")
}

// shapedAsRead says why a body with no reading name only reads, or gives "".
func (e *exchange) shapedAsRead(v *value, names []dispatcher) string {
	last := e.lastSegment()
	switch {
	case v.has("channels") && (len(v.items) > 1 || last == "bus") && v.only("channels last lastmessage lastid lasteventid since cursor timeout"),
		oneOf(last, "realtime", "events", "stream", "sse") && v.has("subscriptions") && v.only("subscriptions clientid connectionid"):
		return "it waits for news on channels"
	case slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary && n.key != "__EVENTTARGET" }):
	case v.has("__EVENTTARGET"):
		if command := v.one("__EVENTARGUMENT").text; gridCommand.MatchString(command) && !e.typed("eventargument", command) {
			return "it pages or sorts a table"
		}
	case v.has("draw") && v.has("start") && v.has("length") && !e.typed("draw", v.one("draw").text), !identifies(last) && e.onlyPages(v):
		return "it asks for a page of a table"
	}
	return ""
}

// onlyPages reports whether a body says which page of a list it wants, and nothing else: changes often carry
// the list's place along. A number that the agent typed may be a setting.
func (e *exchange) onlyPages(v *value) bool {
	placed := false
	for _, member := range v.items {
		key := squeeze(member.key)
		if !listingKey(member.key) && !member.blank() || pagingKey(key) && e.typed(key, member.text) {
			return false
		}
		placed = placed || positionKeys.has(key) && member.text != "" && strings.Trim(member.text, "0123456789") == ""
	}
	return v.kind == object && placed && (v.filled(extentKeys) || v.filled(orderKeys))
}

// namesThing reports whether the reading name at the end of a path is rather that of what the body is added to,
// as in /shopping-list or /get-quote. A path names things as often as orders, so the body must agree with it.
func (e *exchange) namesThing(last string, sense words.Sense, v *value) bool {
	parts := words.Split(last)
	switch compound := len(parts) > 1 && parts[0] != sense.Verb && !strings.Contains(last, "."); {
	case v.filled(positionKeys) || v.filled(extentKeys):
		return false
	case sense.Searches:
		return sense.Verb != "preview" && v.filled("name title label") && v.filled(searchKeys) || compound && parts[0] == "saved"
	case compound && sense.Noun:
		return len(v.items) == 0 || !v.storesNothing()
	}
	return sense.Verb == "get" && v.filled("email phone message")
}

// holdsRecord reports whether a body looks like something to store. Then a name that is also a noun,
// as in POST /lists/7/details, says what is stored.
func (e *exchange) holdsRecord(v *value) bool {
	if v.filled(positionKeys) || v.filled(extentKeys) {
		return false
	}
	return v.filled(contentKeys) || slices.ContainsFunc(v.items, func(member *value) bool {
		return member.kind == text && !listingKey(member.key) && !identifies(member.text) && e.typed("", member.text)
	})
}
