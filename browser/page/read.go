package page

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"belay/browser/outline"
)

const (
	// frameWait bounds the reading of a frame, so that one that hangs costs only its own content.
	frameWait = 3 * time.Second
	// rereads is how often a reading starts again because the page was replaced under it.
	rereads = 3
)

// reading is the last outline of a document, unredacted. The next one is sent as a difference from it.
type reading struct {
	serial      int
	lines       []outline.Line
	fingerprint string // changes whenever a closed shadow root can have come
	unseen      int    // elements that DevTools counts and that no closed shadow root accounts for
}

// ReadOptions narrow a reading.
type ReadOptions struct {
	Root  *Element // nil for the whole tab
	Lines int      // stop after about this many in each frame; zero for all
	Boxes bool
}

// View is a reading of the current tab, frames and shadow roots included.
type View struct {
	URL, Title string
	Status     int    // of the HTTP response
	Failure    string // why the address could not be loaded
	Lines      []outline.Line
	Partial    bool
	Loading    bool // settling has given up on its load or on one of its requests
	Focus      outline.Node

	tab   *tab
	loads int
}

// Read reads the current tab.
func (b *Browser) Read(ctx context.Context, o ReadOptions) (*View, error) {
	for try := 0; ; try++ {
		view, err := b.read(ctx, o)
		if !errors.Is(err, errLeft) || try == rereads || o.Root != nil {
			return view, err
		}
		b.Settle(ctx)
	}
}

func (b *Browser) read(ctx context.Context, o ReadOptions) (*View, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	r := reader{b: b, options: o, redact: b.Options().Redact, view: &View{tab: t}, searched: map[string]bool{}}
	top := t.main
	if o.Root != nil {
		top = o.Root.doc.frame
	}
	if err := r.frame(ctx, top, 0, 0); err != nil {
		return nil, err
	}
	b.update(func() {
		t.hung, r.view.Loading = false, b.isOverdue(t)
		r.view.URL, r.view.Status, r.view.loads = t.main.address(), t.status, t.loads
		if t.main.unreachable != "" {
			r.view.Failure = t.failure
		}
	})
	r.view.URL = r.redact(r.view.URL)
	masker := splitSecretMasker{redact: r.redact}
	for i := range r.view.Lines {
		masker.add(&r.view.Lines[i].Tail, ": ")
	}
	masker.end()
	return r.view, nil
}

type reader struct {
	b        *Browser
	options  ReadOptions
	redact   func(string) string
	view     *View
	searched map[string]bool // sessions, for closed shadow roots
}

// outlineReply is what read in outline.js returns.
type outlineReply struct {
	Serial, Start, End   int
	Depths, Nodes, Texts string
	linkList
	Partial, HasFrames bool
	Focus              int
	Title, Fingerprint string
}

func (r *reader) frame(ctx context.Context, f *frame, depth int, limit time.Duration) error {
	d, err := r.b.document(ctx, f)
	if err != nil {
		return err
	}
	reply, err := r.outline(ctx, d, depth == 0, limit)
	if err != nil {
		return err
	}
	if depth == 0 {
		r.view.Title = r.redact(reply.Title)
	}
	r.view.Partial = r.view.Partial || reply.Partial
	focus := d.node(reply.Focus)
	if depth == 0 || r.view.Focus == r.view.Lines[len(r.view.Lines)-1].Node {
		r.view.Focus = focus
	}

	var inner map[outline.Node]*frame
	if reply.HasFrames {
		inner = r.b.framesIn(ctx, d)
	}
	r.view.Lines = slices.Grow(r.view.Lines, len(d.lines))
	for _, line := range d.lines {
		line.Depth += depth
		line.Head, line.Tail = r.redact(line.Head), r.redact(line.Tail)
		r.view.Lines = outline.Append(r.view.Lines, line)
		if child := inner[line.Node]; child != nil {
			r.child(ctx, child, line.Depth+1)
		}
	}
	return nil
}

func (r *reader) child(ctx context.Context, f *frame, depth int) {
	err := locked(r.b, func() error {
		switch {
		case r.b.isParked(f):
			return ErrParked
		case f.unreachable != "":
			return errors.New("it could not be loaded")
		}
		return nil
	})
	if err == nil {
		err = r.frame(ctx, f, depth, frameWait)
	}
	if err != nil {
		r.view.Lines = append(r.view.Lines, outline.Line{Depth: depth, Head: "text", Tail: ": (this frame was not read: " + err.Error() + ")"})
	}
}

// outline brings a document's reading up to date, and looks for closed shadow roots if there can be new ones.
// In a new document that search goes out with the reading, to save a round trip.
func (r *reader) outline(ctx context.Context, d *document, top bool, limit time.Duration) (*outlineReply, error) {
	request := params{"budget": r.options.Lines, "boxes": r.options.Boxes}
	if top && r.options.Root != nil {
		request["node"] = r.options.Root.node
	}
	for first := true; ; first = false {
		request["known"] = d.serial
		c := r.b.start(d.frame.tab, d.session, d.operation("read", request))
		c.limit = limit
		var search *shadowSearch
		if d.fingerprint == "" && top {
			search = r.b.startShadowSearch(d)
		}
		reply := &outlineReply{}
		if err := r.b.collect(ctx, c, reply); err != nil {
			return nil, err
		}
		d.apply(reply)
		r.b.tellLinks(locked(r.b, func() string { return d.frame.url }), reply.linkList)
		unchanged := d.fingerprint == reply.Fingerprint
		d.fingerprint = reply.Fingerprint
		if !first || unchanged || r.searched[d.session] {
			return reply, nil
		}
		if r.searched[d.session] = true; search == nil {
			search = r.b.startShadowSearch(d)
		}
		if found, err := search.finish(ctx); err != nil || !found {
			return reply, err
		}
	}
}

func (d *document) node(id int) outline.Node {
	if id == 0 {
		return 0
	}
	return outline.Node(d.id)<<32 | outline.Node(uint32(id))
}

func (d *document) apply(reply *outlineReply) {
	depths, nodes := strings.Fields(reply.Depths), strings.Fields(reply.Nodes)
	middle := make([]outline.Line, len(depths))
	texts := reply.Texts
	for i := range middle {
		var text string
		text, texts, _ = strings.Cut(texts, "\n")
		id, _ := strconv.Atoi(nodes[i])
		line := &middle[i]
		line.Depth, _ = strconv.Atoi(depths[i])
		line.Node = d.node(id)
		line.Head, line.Tail, _ = strings.Cut(text, "\t")
	}
	d.lines = slices.Replace(d.lines, reply.Start, len(d.lines)-reply.End, middle...)
	d.serial = reply.Serial
}

// framesIn finds the element of each frame in a document. A frame that is going or has just come is left out.
func (b *Browser) framesIn(ctx context.Context, d *document) map[outline.Node]*frame {
	frames := map[outline.Node]*frame{}
	for _, f := range locked(b, func() []*frame { return slices.Clone(d.frame.children) }) {
		if owner, err := b.ownerOf(ctx, d, f); err == nil {
			frames[d.node(owner)] = f
		}
	}
	return frames
}

// ownerOf returns the id of a frame's element in its parent's document.
func (b *Browser) ownerOf(ctx context.Context, parent *document, f *frame) (int, error) {
	owner := locked(b, func() int { return f.owner })
	if owner != 0 {
		return owner, nil
	}
	var found struct{ BackendNodeID int }
	err := b.call(ctx, f.tab, parent.session, raw("DOM.getFrameOwner", params{"frameId": f.id}), &found)
	if err == nil {
		err = b.adopt(ctx, parent, found.BackendNodeID, "(element, id) => belay.adoptFrame(element, id)", &owner, params{"value": f.id})
	}
	b.update(func() { f.owner = owner })
	return owner, err
}

// text returns the text on show in each frame of the current tab, with its white space collapsed.
// Unless it is thorough, it may lack that of closed shadow roots that are new since the last reading.
func (b *Browser) text(ctx context.Context, thorough bool) (string, error) {
	t, err := b.tab()
	if err != nil {
		return "", err
	}
	d, err := b.document(ctx, t.main)
	if err == nil && thorough {
		_, err = b.startShadowSearch(d).finish(ctx)
	}
	if err != nil {
		return "", err
	}
	texts, err := b.texts(ctx, d, 0)
	return b.Options().Redact(strings.Join(texts, "\n")), err
}

func (b *Browser) texts(ctx context.Context, d *document, limit time.Duration) ([]string, error) {
	frames := b.framesIn(ctx, d)
	var reply struct {
		Text   string
		Frames []int // those on show
	}
	c := b.start(d.frame.tab, d.session, d.operation("text"))
	c.limit = limit
	if err := b.collect(ctx, c, &reply); err != nil {
		return nil, err
	}
	texts := []string{reply.Text}
	for _, id := range reply.Frames {
		if inner := b.reachable(frames[d.node(id)]); inner != nil {
			more, _ := b.texts(ctx, inner, frameWait) // a frame that cannot be read shows nothing
			texts = append(texts, more...)
		}
	}
	return texts, nil
}

// reachable returns a frame's document if it has one that can answer.
func (b *Browser) reachable(f *frame) *document {
	return locked(b, func() *document {
		if f == nil || b.isParked(f) {
			return nil
		}
		return f.doc
	})
}

// WaitForText waits until the text on show in the current tab matches, or with present false, until it does not.
func (b *Browser) WaitForText(ctx context.Context, match func(text string) bool, present bool) error {
	for thorough := !present; ; thorough = true {
		started := time.Now()
		text, err := b.text(ctx, thorough)
		if err != nil && !errors.Is(err, errLeft) {
			return err
		}
		if err == nil && match(text) == present {
			return nil
		}
		if !thorough {
			continue
		}
		// Resting for as long as the reading took leaves a large page half of its time.
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Since(started)):
		}
		b.AwaitChange(ctx)
	}
}

// AwaitChange waits for the main document to change, or briefly: frames, style sheets and shadow roots change unobserved.
func (b *Browser) AwaitChange(ctx context.Context) {
	const longest, shortest = 100, 5 * time.Millisecond
	rest := time.After(shortest)
	if t, err := b.tab(); err == nil {
		if d := b.reachable(t.main); d != nil {
			_ = b.run(ctx, d, nil, "nextChange", longest, true) // whatever ended it is a change
		}
	}
	<-rest
}
