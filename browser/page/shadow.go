package page

import (
	"context"

	"github.com/go-rod/rod/lib/proto"
)

// shadowSearch looks for closed shadow roots, which no script can see. Fetching the whole tree through DevTools
// is slow, so it first compares DevTools' count of a session's elements with the worlds' own.
type shadowSearch struct {
	b         *Browser
	top       *document
	documents map[string]*document // by frame
	search    *call
	counts    []*call
}

func (b *Browser) startShadowSearch(d *document) *shadowSearch {
	c := &shadowSearch{b: b, top: d, documents: map[string]*document{}}
	b.mu.Lock()
	for _, f := range d.frame.tab.main.tree() {
		if f.doc != nil && f.doc.session == d.session {
			if len(c.documents) == 0 {
				c.top = f.doc
			}
			c.documents[f.id] = f.doc
		}
	}
	b.mu.Unlock()

	t := d.frame.tab
	b.conn.Send(d.session, raw("DOM.enable", nil))
	c.search = b.start(t, d.session, proto.DOMPerformSearch{Query: "<"}) // the start of any tag
	b.conn.Send(d.session, proto.DOMDisable{})
	c.startCounts(false)
	return c
}

func (c *shadowSearch) startCounts(thorough bool) {
	c.counts = nil
	for _, d := range c.documents {
		c.counts = append(c.counts, c.b.start(d.frame.tab, d.session, d.operation("count", thorough)))
	}
}

// count sums the worlds' elements, and the texts that DevTools' search takes for elements.
func (c *shadowSearch) count(ctx context.Context) (elements, texts int) {
	for _, count := range c.counts {
		var n struct{ Elements, Texts int }
		_ = c.b.collect(ctx, count, &n) // a frame that has gone holds nothing
		elements, texts = elements+n.Elements, texts+n.Texts
	}
	return elements, texts
}

// finish hands the closed roots to their worlds if there are new ones, and reports whether there were.
func (c *shadowSearch) finish(ctx context.Context) (bool, error) {
	var search struct{ ResultCount int }
	if err := c.b.await(ctx, c.search, &search); err != nil {
		return false, leftOr(err)
	}
	elements, texts := c.count(ctx)
	unseen := search.ResultCount - elements
	if unseen != 0 && unseen != c.top.unseen {
		c.startCounts(true)
		elements, texts = c.count(ctx)
		unseen = search.ResultCount - elements
	}
	if unseen == texts || unseen == c.top.unseen {
		c.top.unseen = unseen
		return false, nil
	}
	found, err := c.adoptRoots(ctx)
	if !found {
		c.top.unseen = unseen
	}
	return found, leftOr(err)
}

type domNode struct {
	BackendNodeID           int
	ShadowRootType, FrameID string
	Children, ShadowRoots   []*domNode
	ContentDocument         *domNode
}

func (c *shadowSearch) adoptRoots(ctx context.Context) (found bool, err error) {
	b, t := c.b, c.top.frame.tab
	root, err := b.evaluated(ctx, b.start(t, c.top.session, c.top.function("() => document", false)), nil)
	if err != nil {
		return false, err
	}
	defer b.conn.Send(c.top.session, raw("Runtime.releaseObject", params{"objectId": root}))

	// DevTools refuses to send a tree much deeper than this, so a deep one comes in parts.
	const levels = 60
	var visit func(n *domNode, d *document, level int)
	fetch := func(which params, d *document) {
		which["depth"], which["pierce"] = levels, true
		var reply struct{ Node *domNode }
		if failure := b.call(ctx, t, d.session, raw("DOM.describeNode", which), &reply); failure != nil {
			err = failure
			return
		}
		visit(reply.Node, d, 0)
	}
	visit = func(n *domNode, d *document, level int) {
		if n == nil || d == nil || err != nil || n.ShadowRootType == "user-agent" {
			return
		}
		if level == levels {
			fetch(params{"backendNodeId": n.BackendNodeID}, d)
			return
		}
		if n.ShadowRootType == "closed" {
			var isNew bool
			_ = b.adopt(ctx, d, n.BackendNodeID, "(root) => belay.adoptRoot(root)", &isNew) // it may have gone since
			found = found || isNew
		}
		for _, root := range n.ShadowRoots {
			visit(root, d, level)
		}
		visit(n.ContentDocument, c.documents[n.FrameID], level)
		for _, child := range n.Children {
			visit(child, d, level+1)
		}
	}
	fetch(params{"objectId": root}, c.top)
	return found, err
}
