package browser

import (
	"net/http"
	"path"
	"slices"
	"strings"

	"belay/allowlist"
	"belay/browser/gate"
	"belay/browser/links"
	"belay/browser/protocol"
)

// assetTypes are what an asset host may serve, besides downloads.
var assetTypes = []string{"Image", "Script", "Stylesheet", "Font", "Media", "TextTrack", "Manifest"}

// pageExtensions end the names of pages rather than of files to download.
var pageExtensions = []string{"", ".html", ".htm", ".xhtml", ".php", ".asp", ".aspx", ".jsp", ".svg"}

// downloadWords, in a link's address or name, say that it leads to a file.
var downloadWords = []string{"download", "attachment", "export", "/file", "pdf", "csv", "xls", "zip"}

// Admit tells the wall which hosts this run may reach at all.
func (b *guarded) Admit(a allowlist.Address) allowlist.Match {
	match := b.run.Sites().Reachable(a)
	if !match.Allowed && b.visited(a) {
		return allowlist.Match{Allowed: true, Rule: a.Rule()}
	}
	return match
}

func (b *guarded) visited(a allowlist.Address) bool {
	_, visited := b.visits.Load(a.Rule())
	return visited
}

// openVisit lets the wall reach an unlisted site. A visit to a site that was just added would outlast revoking it.
func (b *guarded) openVisit(site allowlist.Address) {
	if site.Host != "" && !b.run.Sites().Match(site).Allowed {
		b.visits.Store(site.Rule(), site)
	}
}

// judgeDestination gives the class Read if the request may go where it is going.
func (b *guarded) judgeDestination(r *gate.Request) gate.Ruling {
	sites := b.run.Sites()
	match := sites.Match(r.Address)
	if match.Allowed || match.Upgrade {
		b.run.Reached(match.Rule, "")
		ruling := admitted(r, match)
		ruling.Listed = true
		return ruling
	}
	if r.LoadsTab {
		return b.judgeUnlistedPage(r, match.Reason)
	}
	for _, page := range b.pagesBehind(r) {
		if page.Rule() == r.Address.Rule() && b.visited(page) {
			return gate.Ruling{Class: gate.Read}
		}
		if asset := sites.Asset(page, r.Address); asset.Allowed && isAsset(r) {
			b.run.Reached(sites.Match(page).Rule, asset.Rule)
			return admitted(r, asset)
		}
	}
	return gate.Ruling{Class: gate.UnlistedAsset}
}

func isAsset(r *gate.Request) bool {
	return r.Method == http.MethodGet && slices.Contains(assetTypes, r.Type)
}

func admitted(r *gate.Request, match allowlist.Match) gate.Ruling {
	switch {
	case !match.Upgrade:
		return gate.Ruling{Class: gate.Read}
	case r.Socket != 0:
		return gate.Ruling{Reason: "this site is listed for encrypted connections only"}
	}
	return gate.Ruling{Class: gate.Upgrade}
}

func (b *guarded) judgeUnlistedPage(r *gate.Request, reason string) gate.Ruling {
	if !isPlanned(r) && b.gate.CauseOf(r).MayVisit(r) {
		return gate.Ruling{Class: gate.Read, Visit: true}
	}
	if r.Method == http.MethodGet && (r.Previous != "" || b.seemsDownload(r)) {
		sites := b.run.Sites()
		for _, page := range b.pagesBehind(r) {
			if asset := sites.Asset(page, r.Address); asset.Allowed {
				b.run.Reached(sites.Match(page).Rule, asset.Rule)
				passageOf(r).mustDownload = true
				return admitted(r, asset)
			}
		}
	}
	return gate.Ruling{Class: gate.NewSite, Reason: reason}
}

// seemsDownload reports whether an address or its link promises a file. Its answer is still checked.
func (b *guarded) seemsDownload(r *gate.Request) bool {
	if !slices.Contains(pageExtensions, strings.ToLower(path.Ext(r.Address.Path))) {
		return true
	}
	in := b.gate.CauseOf(r)
	if in == nil || in.Control == nil || links.WithoutFragment(in.Control.Href) != r.URL {
		return false
	}
	_, marked := in.Control.Attrs["download"]
	said := strings.ToLower(r.Address.Path + "?" + r.Address.Query + " " + in.Control.Name)
	return marked || slices.ContainsFunc(downloadWords, func(word string) bool { return strings.Contains(said, word) })
}

// pagesBehind returns the pages on whose behalf a request may have been made. The document on its
// way counts, because its first requests can come before the news that it has arrived.
func (b *guarded) pagesBehind(r *gate.Request) []allowlist.Address {
	if r.Socket != 0 {
		return []allowlist.Address{r.From}
	}
	frame, _ := b.pages.Frame(r.Frame.ID)
	addresses := []string{frame.URL, frame.TopURL}
	if r.Type != protocol.Document {
		addresses = append(addresses, frame.Next)
	} else if in := b.gate.CauseOf(r); in != nil && in.Control != nil {
		addresses = append(addresses, in.Control.Page) // a link that opens a new tab
	}
	var pages []allowlist.Address
	for _, address := range slices.Compact(addresses) {
		if page, err := allowlist.ParseURL(address); err == nil {
			pages = append(pages, page)
		}
	}
	return pages
}
