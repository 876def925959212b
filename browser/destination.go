package browser

import (
	"mime"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/links"
)

// assetTypes are what an asset host may serve, besides downloads.
var assetTypes = []string{"Image", "Script", "Stylesheet", "Font", "Media", "TextTrack", "Manifest"}

// pageExtensions end the names of pages rather than of files to download.
var pageExtensions = []string{"", ".html", ".htm", ".xhtml", ".php", ".asp", ".aspx", ".jsp", ".svg"}

// downloadWords, in a link's address or name, say that it leads to a file.
var downloadWords = []string{"download", "attachment", "export", "/file", "pdf", "csv", "xls", "zip"}

// Admit tells the wall which hosts this run may reach at all.
func (g *gate) Admit(a allowlist.Address) allowlist.Match {
	match := g.run.Sites().Reachable(a)
	if !match.Allowed && g.visited(a) {
		return allowlist.Match{Allowed: true, Rule: a.Rule()}
	}
	return match
}

func (g *gate) visited(a allowlist.Address) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, visited := g.visits[a.Rule()]
	return visited
}

// judgeDestination gives the route read if the request may go where it is going.
func (g *gate) judgeDestination(r *request) ruling {
	sites := g.run.Sites()
	match := sites.Match(r.address)
	if match.Allowed || match.Upgrade {
		g.run.Reached(match.Rule, "")
		return admitted(r, match)
	}
	if r.Type == typeDocument && g.isTab(r) {
		return g.judgeUnlistedPage(r, match.Reason)
	}
	for _, page := range g.pagesBehind(r) {
		if page.Rule() == r.address.Rule() && g.visited(page) {
			return ruling{route: read}
		}
		if asset := sites.Asset(page, r.address); asset.Allowed && r.Method == http.MethodGet && slices.Contains(assetTypes, r.Type) {
			g.run.Reached(sites.Match(page).Rule, asset.Rule)
			return admitted(r, asset)
		}
	}
	return ruling{route: unlistedAsset}
}

func admitted(r *request, match allowlist.Match) ruling {
	switch {
	case !match.Upgrade:
		return ruling{route: read}
	case r.socket != nil:
		return ruling{reason: "this site is listed for encrypted connections only"}
	}
	return ruling{route: upgrade}
}

func (g *gate) judgeUnlistedPage(r *request, reason string) ruling {
	if g.isVisit(r) {
		return ruling{route: read}
	}
	if r.Method == http.MethodGet && (r.previous != "" || g.seemsDownload(r)) {
		for _, page := range g.pagesBehind(r) {
			if asset := g.run.Sites().Asset(page, r.address); asset.Allowed {
				g.run.Reached(g.run.Sites().Match(page).Rule, asset.Rule)
				found := admitted(r, asset)
				found.mustDownload = true
				return found
			}
		}
	}
	return ruling{route: unlistedSite, reason: reason}
}

// isVisit reports whether a request is for the one page that a person let load, or is its server's redirect.
func (g *gate) isVisit(r *request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.act
	if a == nil || a.visit.Host == "" || a.visit.Rule() != r.address.Rule() || a.arrived && r.previous == "" {
		return false
	}
	a.arrived = true
	return true
}

// seemsDownload reports whether an address or its link promises a file. Its answer is still checked.
func (g *gate) seemsDownload(r *request) bool {
	if !slices.Contains(pageExtensions, strings.ToLower(path.Ext(r.address.Path))) {
		return true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.act == nil || g.act.control == nil || links.WithoutFragment(g.act.control.Href) != r.URL {
		return false
	}
	_, marked := g.act.control.Attrs["download"]
	said := strings.ToLower(r.address.Path + "?" + r.address.Query + " " + g.act.control.Name)
	return marked || slices.ContainsFunc(downloadWords, func(word string) bool { return strings.Contains(said, word) })
}

// onAssetResponse lets an asset host's answer to a navigation through only if it is not a page.
func (g *gate) onAssetResponse(r *request, paused *pausedRequest) {
	header := http.Header{}
	for _, entry := range paused.ResponseHeaders {
		header.Add(entry.Name, entry.Value)
	}
	disposition, _, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	redirects := paused.ResponseStatusCode/100 == 3 && header.Get("Location") != ""
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	isPage := kind == "" || strings.Contains(kind, "html") || strings.HasSuffix(kind, "xml")
	if redirects || disposition == "attachment" || !isPage {
		g.conn.Send("", proto.FetchContinueRequest{RequestID: proto.FetchRequestID(r.id)})
		return
	}
	g.notes.add("An asset host answered with a page, which was not opened. To ask for it, navigate to " + r.URL)
	g.block(r)
}

// isTab reports whether a document is for a tab rather than for a frame inside a page.
func (g *gate) isTab(r *request) bool {
	if r.isGiven() {
		return true
	}
	if frame, known := g.pages.Frame(r.frame); known {
		return frame.Main
	}
	// A popup's first request can come before the driver has heard of it. A tab's id is that of its frame.
	var found proto.TargetGetTargetInfoResult
	err := g.conn.Call(g.ctx, "", proto.TargetGetTargetInfo{TargetID: proto.TargetTargetID(r.frame)}, &found)
	return err == nil && found.TargetInfo.Type == proto.TargetTargetInfoTypePage
}

// pagesBehind returns the pages on whose behalf a request may have been made. The document on its
// way counts, because its first requests can come before the news that it has arrived.
func (g *gate) pagesBehind(r *request) []allowlist.Address {
	var addresses []string
	if r.socket != nil {
		addresses = append(addresses, r.socket.origin)
	} else {
		frame, _ := g.pages.Frame(r.frame)
		addresses = append(addresses, frame.URL, frame.TopURL)
		if r.Type != typeDocument {
			addresses = append(addresses, frame.Next)
		}
		g.mu.Lock()
		if a := g.act; a != nil && a.control != nil && r.Type == typeDocument {
			addresses = append(addresses, a.control.Page) // a link that opens a new tab
		}
		g.mu.Unlock()
	}
	var pages []allowlist.Address
	for _, address := range slices.Compact(addresses) {
		if page, err := allowlist.ParseURL(address); err == nil {
			pages = append(pages, page)
		}
	}
	return pages
}
