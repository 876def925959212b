package page

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
)

// linkList is what listLinks in links.js returns.
type linkList struct {
	Links []control.Link
	Lang  string
}

// TellLinks passes the current page's links towards an address to Options.OnLinks. A reading leaves out those
// that are hidden, or far down.
func (b *Browser) TellLinks(ctx context.Context, address string) {
	d := locked(b, func() *document {
		if t := b.current; t == nil || t.hung || t.loads == 0 && !t.popup || b.options.OnLinks == nil {
			return nil
		}
		return b.current.main.doc
	})
	if d == nil {
		return
	}
	var found linkList
	c := b.start(d.frame.tab, d.session, d.operation("unreportedLinks", address))
	c.limit = scriptWait
	if b.collect(ctx, c, &found) == nil {
		b.tellLinks(locked(b, func() string { return d.frame.url }), found)
	}
}

func (b *Browser) tellLinks(pageURL string, found linkList) {
	if tell := b.Options().OnLinks; tell != nil && len(found.Links) > 0 {
		tell(pageURL, found.Lang, found.Links)
	}
}

// linksScript is the part of the world that lists links. A shared tab runs it in the page's own world, which takes
// one call and no setting up, and so keeps its place among the client's commands.
var linksScript = sync.OnceValue(func() string { return joinScripts("world/builtin.js", "world/links.js") })

// NoteLinksIn is TellLinks for a shared tab and its frames, ahead of the events that follow from later commands.
// With no address it gives every link. The channel is closed once the main frame's are given, or if it cannot answer now.
func (b *Browser) NoteLinksIn(tabID, towards string) <-chan struct{} {
	frames := locked(b, func() (frames []FrameInfo) { // the top one of each process
		if main := b.frames[tabID]; main != nil && main.next == "" && main.tab.dialog == nil {
			for _, f := range main.tree() {
				if f.parent == nil || f.session != f.parent.session {
					frames = append(frames, f.info())
				}
			}
		}
		return frames
	})
	given := make(chan struct{})
	if frames == nil {
		close(given)
	}
	quoted, _ := json.Marshal(towards)
	list := proto.RuntimeEvaluate{Silent: true, Expression: fmt.Sprintf("(() => {%s\nreturn JSON.stringify(listLinks(%s, plainLabel))})()", linksScript(), quoted)}
	for _, f := range frames {
		b.conn.Go(f.Session, list, func(result json.RawMessage, _ error) {
			var reply struct{ Result struct{ Value string } }
			var found linkList
			if json.Unmarshal(result, &reply) == nil && json.Unmarshal([]byte(reply.Result.Value), &found) == nil {
				b.tellLinks(f.URL, found)
			}
			if f.Main {
				close(given)
			}
		})
	}
	return given
}
