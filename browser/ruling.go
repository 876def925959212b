package browser

import (
	"fmt"
	"net/http"
	"slices"

	"belay/allowlist"
	"belay/browser/control"
	"belay/browser/wire"
	"belay/credentials"
)

// route is where the wire gate sends a request. The zero value forbids it.
type route int

const (
	forbidden route = iota
	unlistedAsset
	unlistedSite
	upgrade
	prefetch
	telemetry
	change
	credential
	read
)

// ruling is the wire gate's view of one request.
type ruling struct {
	route        route
	reason       string
	warning      string // why an approval did not cover it
	finding      wire.Finding
	hide         func(string) string // if set, takes out of its address and body what must not be shown
	tries        *credentials.SignIn // whose filled secret it sends
	mustDownload bool                // an asset host may answer it with a file, but not with a page
}

// route judges a request and acts on the ruling.
func (g *gate) route(r *request) {
	r.ruling = g.judge(r)
	switch r.ruling.route {
	case read:
		g.witness(r)
		g.searches.remember(r)
		g.send(r)
	case change:
		if !g.sendCovered(r) {
			g.hold(r)
		}
	case unlistedSite, credential:
		g.hold(r)
	case telemetry:
		if !g.sendCoveredBeacon(r) {
			g.answer(r, &Response{Status: http.StatusNoContent})
		}
	case upgrade:
		secure := "https" + r.URL[len("http"):]
		g.answer(r, &Response{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {secure}}})
	case prefetch:
		g.block(r)
	case unlistedAsset:
		g.reportBlocked(r)
		g.block(r)
	case forbidden:
		g.reportForbidden(r)
		g.block(r)
	}
}

// judge asks first where a request goes, and then what it does.
func (g *gate) judge(r *request) ruling {
	var err error
	if r.address, err = allowlist.ParseURL(r.URL); err != nil {
		return ruling{reason: err.Error()}
	}
	if g.wall.Own(r.address) || r.address.Origin() == g.session.inbox {
		return ruling{reason: "that address is belay's own"}
	}
	destination := g.judgeDestination(r)
	if destination.route == read && r.isPrefetch() {
		return ruling{route: prefetch}
	}
	if destination.route == unlistedSite {
		return g.judgeSecrets(r, destination)
	}
	if destination.route != read {
		return destination
	}
	content := g.judgeSecrets(r, g.judgeContent(r))
	content.mustDownload = destination.mustDownload
	return content
}

func (g *gate) judgeContent(r *request) ruling {
	sites := g.run.Sites()
	known, clicked := g.requestContext()
	var finding wire.Finding
	if r.socket != nil {
		finding = wire.JudgeMessage(r.URL, r.socket.binary, r.Body, known)
	} else {
		finding = wire.Judge(r.Request, known)
	}
	if finding.Class == wire.Change && !finding.Final && g.searches.repeats(r) {
		finding = wire.Finding{Class: wire.Read, Reason: "it repeats a request that only reads"}
	}
	if finding.Class != wire.Telemetry && (r.Method == http.MethodGet || r.Method == http.MethodHead) { // many servers answer both alike
		given := r.isGiven()
		if script := g.script.Load(); script != nil {
			clicked, given = script.followedLink(r), given || r.Type == typeDocument && r.Header.Get("Referer") == ""
		}
		link, final := g.session.links.finalControl(r.URL, clicked, sites)
		summary, reason := "Open the address behind “%s”", "a final-looking control leads to this address"
		if !final && given {
			link, final = g.session.links.finalKind(r.URL, sites)
			summary, reason = "Open an address like the one behind “%s”", "a final-looking control leads to such an address"
		}
		if final {
			finding.Class, finding.Final, finding.Irreversible = wire.Change, true, link.Irreversible
			finding.Summary, finding.Reason, finding.Operations = fmt.Sprintf(summary, link.Button), reason, nil
		}
	}
	if opener := g.unaskedOpener(r); opener != "" && finding.Class == wire.Read {
		finding = wire.Finding{Final: true, Summary: fmt.Sprintf("Open the address behind “%s”", opener), Reason: "a final-looking control led to this request"}
	}
	return ruling{route: routeOf(finding, listedAsRead(sites, r.Request, r.address), g.run.OnlyReads), reason: finding.Reason, finding: finding}
}

// unaskedOpener gives the final-looking label on whose account a page or a script's address is fetched, if no card covers it.
func (g *gate) unaskedOpener(r *request) string {
	frame, _ := g.pages.Frame(r.frame)
	g.mu.Lock()
	defer g.mu.Unlock()
	if a := g.actFor(r, frame.Tab); a != nil && a.input && a.cover == nil && r.Method == http.MethodGet && slices.Contains([]string{typeDocument, "XHR", "Fetch"}, r.Type) {
		return a.opener
	}
	return ""
}

// routeOf applies to a finding what people have called a read: in the site's entry, or on a card.
func routeOf(finding wire.Finding, listed bool, marked func(operation string) bool) route {
	unmarked := func(operation string) bool { return !marked(operation) }
	switch {
	case listed, finding.Class == wire.Read:
		return read
	case finding.Class == wire.Telemetry:
		return telemetry
	case !finding.Final && len(finding.Operations) > 0 && !slices.ContainsFunc(finding.Operations, unmarked):
		return read
	}
	return change
}

func listedAsRead(sites *allowlist.List, r wire.Request, address allowlist.Address) bool {
	if r.Type == typeWebSocket {
		return sites.Reads(allowlist.SocketMethod, address)
	}
	unlisted := func(method string) bool { return method != http.MethodGet && !sites.Reads(method, address) }
	return sites.Reads(r.Method, address) && !slices.ContainsFunc(wire.Overrides(r), unlisted)
}

// requestContext returns what the run has done that bears on a request, and the
// control that the intent gate has just found harmless.
func (g *gate) requestContext() (known wire.Context, clicked *control.Facts) {
	g.mu.Lock()
	defer g.mu.Unlock()
	known.Typed = g.typed
	if a := g.act; a != nil && !g.isScripted() {
		known.Search = a.search
		if a.cover == nil && a.control != nil {
			clicked = a.control
		}
	}
	return known, clicked
}
