package browser

import (
	"net/http"
	"slices"

	"belay/allowlist"
	"belay/browser/classify"
	"belay/browser/signin"
	"belay/browser/words"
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
	finding      classify.Finding
	hide         func(string) string // if set, takes out of its address and body what must not be shown
	signIn       signin.Judgement
	mustDownload bool // an asset host may answer it with a file, but not with a page
}

// route judges a request and acts on the ruling.
func (g *gate) route(r *request) {
	r.ruling = g.judge(r)
	switch r.ruling.route {
	case read:
		g.witness(r)
		if r.Method == http.MethodPost && r.Type == typeDocument {
			g.mu.Lock()
			g.lastPostedRead = r.id
			g.mu.Unlock()
		}
		g.send(r)
	case change:
		if !g.sendForSignIn(r) && !g.sendCovered(r) {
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
	finding := classify.Request(r.Request, g.requestContext(r))
	return ruling{route: routes[finding.Class], reason: finding.Reason, finding: finding}
}

var routes = map[classify.Class]route{classify.Change: change, classify.Read: read, classify.Telemetry: telemetry}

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

// requestContext returns what the run has done that bears on a request.
func (g *gate) requestContext(r *request) classify.Context {
	c := classify.Context{
		Scripted: g.isScripted(), Given: r.isGiven(), Probed: g.unaskedOpener(r),
		Sites: g.run.Sites(), Marked: g.run.OnlyReads, Memory: g.session.links,
	}
	c.ProbedAct = words.Label(c.Probed, "", words.Button)
	if script := g.script.Load(); script != nil {
		c.Control, c.Given = script.followedLink(r), c.Given || r.Type == typeDocument && r.Header.Get("Referer") == ""
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	c.Typed, c.AfterRead = g.typed, r.previous != "" && r.previous == g.lastPostedRead
	if a := g.act; a != nil && !c.Scripted {
		c.Search, c.Control, c.Approved = a.search, a.control, a.cover != nil
	}
	return c
}
