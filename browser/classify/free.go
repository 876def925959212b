package classify

import (
	"net/http"
	"slices"

	"belay/allowlist"
	"belay/browser/protocol"
	"belay/browser/words"
)

// Free applies to a finding what people have called a read: in the site's entry, or on a card.
// Request does this itself. Neither frees what looks like paying or deleting.
func Free(f Finding, r protocol.Request, c Context) Finding {
	unmarked := func(operation string) bool { return c.Marked == nil || !c.Marked(operation) }
	switch {
	case f.Class == Read, c.Paying, f.Final && f.Act >= words.Deletes:
	case c.Probed == "" && listedAsRead(c.Sites, r): // an entry is too wide to stand in for a final-looking click's card
		f.Class, f.FreedBy = Read, ByReads
	case f.Class == Change && len(f.Operations) > 0 && !slices.ContainsFunc(f.Operations, unmarked):
		f.Class, f.FreedBy = Read, ByMark
	}
	return f
}

func listedAsRead(sites *allowlist.List, r protocol.Request) bool {
	address, err := allowlist.ParseURL(r.URL)
	if err != nil || sites == nil {
		return false
	}
	if r.Type == protocol.WebSocket {
		return sites.Reads(allowlist.SocketMethod, address)
	}
	if !sites.Reads(r.Method, address) {
		return false
	}
	parsed, err := protocol.Parse(r)
	return err == nil && !slices.ContainsFunc(parsed.Overrides(), func(method string) bool { return method != http.MethodGet && !sites.Reads(method, address) })
}
