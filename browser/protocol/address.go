package protocol

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode"

	"belay/browser/words"
)

const (
	// scripts are the endings of addresses that run a program. Any other ending marks a file.
	scripts set = ".php .asp .aspx .ashx .asmx .jsp .do .action .cgi .pl .cfm .json .xml"
	// collections hold pages that are named by whoever wrote or searched for them.
	collections set = "search find tag tags tagged topic topics wiki docs doc help blog article articles faq guide guides kb manual reference category q"
	// gateways serve many operations at one address.
	gateways set = "api rpc jsonrpc xmlrpc json ajax adminajax graphql gql index main app service services server gateway endpoint handler dispatch batch call exec execute action soap ws socket cable"
)

// segments gives the parts of the path, without a script's ending or parameters.
func (e *exchange) segments() []string {
	var parts []string
	for part := range strings.SplitSeq(e.address.Path, "/") {
		part, _, _ = strings.Cut(part, ";")
		if ending := path.Ext(part); scripts.has(strings.ToLower(ending)) {
			part = strings.TrimSuffix(part, ending)
		}
		if part != "" {
			parts = append(parts, part)
		}
	}
	return parts
}

func (e *exchange) lastSegment() string {
	if parts := e.segments(); len(parts) > 0 {
		return parts[len(parts)-1]
	}
	return ""
}

// gateway reports whether the path alone is unlikely to tell one operation from another.
func (e *exchange) gateway() bool {
	last := e.lastSegment()
	return last == "" || gateways.has(squeeze(last)) || len(last) <= 3 && last[0] == 'v' && identifies(last)
}

// identifies reports whether a segment is a record's number or key rather than a word.
func identifies(segment string) bool { return strings.ContainsFunc(segment, unicode.IsDigit) }

// isFile reports whether the path ends in the name of an image, a script or another file.
func (e *exchange) isFile() bool {
	ending := strings.ToLower(path.Ext(e.lastSegment()))
	return len(ending) > 1 && len(ending) <= 6 && words.Name(ending).Act == words.None
}

// visit judges an address that is only fetched. Tokens count unless it is a socket's, which needs one just to open.
func (e *exchange) visit(tokens bool) []call {
	if e.Method == http.MethodOptions {
		return []call{reading("it only asks what the server allows")}
	}
	if c, ok := e.overridden(nil); ok && c.sense.Act != words.None {
		return []call{c}
	}
	if calls, ok := e.graphQL(e.query); ok && !calls[0].reads && calls[0].sense.Act != words.None {
		return calls
	}
	names := dispatchers(e.query)
	if c, ok := e.visitedChange(names); ok {
		c.id = identity(names)
		return []call{c}
	}
	if tokens && !e.searched(e.query) && e.carriesToken(names) && !e.showsByName(names) {
		return []call{{reason: "it carries an anti-forgery token, which only changes need", id: identity(names), untold: len(names) == 0 && e.gateway()}}
	}
	return []call{reading("it only fetches an address")}
}

func (e *exchange) visitedChange(names []dispatcher) (call, bool) {
	for _, n := range names {
		sense := n.sense()
		if sense.Act != words.None && (!sense.Opens || addsTo(n.name)) && (!sense.Noun || n.primary && len(e.query.items) > 1) {
			sense.Final = sense.Final && !sense.Noun // action=order may only show one, and a person can say so
			return naming(n.name, sense), true
		}
	}
	if key, sense := commandKey(e.query); sense.Act != words.None && (!sense.Opens || addsTo(key)) {
		return naming(key, sense), true
	}
	for _, member := range e.query.items {
		if holdsSQL(member) {
			if c, found := statementChange(member); found {
				return c, true
			}
		}
	}
	return e.visitedPath()
}

// showsByName reports whether a script fetches an address whose name only reads. Many sites give every call a token.
func (e *exchange) showsByName(names []dispatcher) bool {
	if e.Type == "Document" {
		return false
	}
	name, sense := e.readingName(e.query, names, len(names))
	name = cmp.Or(name, e.lastSegment())
	return (sense.Reads || words.Shown(name) && !e.typed("", name)) && !e.holdsRecord(e.query)
}

// addsTo tells "add-to-cart", which acts, from "add", which shows a form.
func addsTo(name string) bool { return strings.HasPrefix(squeeze(name), "addto") }

// visitedPath finds a command in a path, such as /bills/7/delete, and not the name of a file or an article.
func (e *exchange) visitedPath() (call, bool) {
	parts := e.segments()
	for i, part := range parts {
		last := i == len(parts)-1
		if e.isFile() && (last || !oneOf(e.Type, "Document", "XHR", "Fetch", "")) {
			continue
		}
		sense, named := words.Name(part), words.Split(part)
		if sense.Act == words.None || sense.Opens && !addsTo(part) || len(named) > 3 {
			continue
		}
		afterRecord := i > 0 && identifies(parts[i-1])
		switch {
		case sense.Noun && (!afterRecord || !last || len(named) > 1):
		case !strings.HasPrefix(named[0], sense.Verb) && !strings.HasSuffix(named[len(named)-1], sense.Verb):
		case oneOf(named[0], "how", "why", "when"):
		case last && words.Titled(part) && strings.HasSuffix(e.address.Path, part) && len(e.query.items) == 0:
		case last && i > 0 && collections.has(strings.ToLower(parts[i-1])) && len(e.query.items) == 0:
		default:
			return naming(part, sense), true
		}
	}
	return call{}, false
}

// sentPath finds a change in the path of a request that has a body. Far from its end only the gravest verbs count,
// since the words there mostly name things.
func (e *exchange) sentPath() (call, bool) {
	parts := e.segments()
	nearEnd := true
	for _, part := range slices.Backward(parts) {
		sense := methodSense(part)
		if sense.Act != words.None && (nearEnd || sense.Final && !sense.Noun && !sense.Opens) {
			return naming(part, sense), true
		}
		nearEnd = nearEnd && identifies(part)
	}
	return call{}, false
}

func (e *exchange) carriesToken(names []dispatcher) bool {
	// A bare "token" is as often the key to a page, so it counts only beside an action that shows no page.
	acts := slices.ContainsFunc(names, func(n dispatcher) bool { return n.primary && !n.sense().Reads && !n.sense().Opens })
	return slices.ContainsFunc(e.query.items, func(v *value) bool {
		signIn := v.key == "nonce" && e.query.has("client_id") // OpenID Connect's, against replay
		isKey := v.text == "1" && len(v.key) == 32 && strings.Trim(v.key, "0123456789abcdef") == ""
		return v.text != "" && antiForgery(v.key) && !signIn || isKey || acts && v.text != "" && squeeze(v.key) == "token"
	})
}

func antiForgery(key string) bool {
	name := squeeze(key)
	return key == "_token" || strings.Contains(name, "csrf") || strings.Contains(name, "xsrf") || strings.HasSuffix(name, "nonce") ||
		set("authenticitytoken requestverificationtoken antiforgerytoken formtoken formkey requesttoken securitytoken challengetoken formhash sectok sesskey").has(name)
}

// telemetry reports whether the request is one of the reports that pages send about their own use.
func (e *exchange) telemetry() bool {
	const (
		anywhere set = "telemetry beacon beacons rum cspreport webvitals"
		atEnd    set = "collect track pageview pageviews analytics metrics frontendmetrics clientmetrics vitals envelope matomo piwik traces jserror jserrors clientlog clientlogs clienterror clienterrors"
	)
	if e.Type == "Document" || e.Method != http.MethodPost {
		return false
	}
	if media := e.Header.Get("Content-Type"); strings.Contains(media, "csp-report") || strings.Contains(media, "reports+json") {
		return true
	}
	parts := e.segments()
	for i, part := range parts {
		part = squeeze(part)
		last := i == len(parts)-1
		ofRecord := i > 1 && identifies(parts[i-1]) && len(parts[i-1]) != 2 && part != "envelope" // /invoices/7/collect, unlike /v1/collect
		events := i == len(parts)-2 && set("event events log logs batch").has(parts[i+1])
		if anywhere.has(part) || atEnd.has(part) && (last && !ofRecord || events) {
			return true
		}
	}
	return false
}
