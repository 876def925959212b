package page

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

type frame struct {
	id, session string
	tab         *tab
	parent      *frame
	children    []*frame
	url         string
	unreachable string // the address whose error page it shows
	next        string // the address that it is on its way to
	doc         *document
	owner       int // its element's id in the parent's document, once known
	committed   time.Time
	loading     bool
	hold        time.Time // how long settling waits for its navigation
}

// FrameInfo describes a frame as its events have shown it.
type FrameInfo struct {
	ID, Parent string
	Session    string // the DevTools session that reaches it
	URL        string
	Next       string // where it is navigating; the new document's first requests can come before URL changes
	TopURL     string
	Tab        string // the id of its tab's main frame
	Main       bool
}

func (f *frame) info() FrameInfo {
	info := FrameInfo{ID: f.id, Session: f.session, URL: f.url, Next: f.next, TopURL: f.tab.main.url, Tab: f.tab.id, Main: f.parent == nil}
	if f.parent != nil {
		info.Parent = f.parent.id
	}
	return info
}

func (f *frame) address() string { return cmp.Or(f.unreachable, f.url) }

// tree lists f and the frames below it, parents first.
func (f *frame) tree() []*frame {
	all := []*frame{f}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].children...)
	}
	return all
}

// otherDocuments lists the documents of the other frames in f's tab.
func (f *frame) otherDocuments() (others []*document) {
	for _, other := range f.tab.main.tree() {
		if other != f && other.doc != nil {
			others = append(others, other.doc)
		}
	}
	return others
}

// holdFor makes settling wait for a stage of the frame's navigation. Other frames get less time than the main one.
func (f *frame) holdFor(limit time.Duration) {
	if f.parent != nil {
		limit = min(limit, loadWait)
	}
	f.hold = time.Now().Add(limit)
}

// progress keeps settling waiting for a load that is still getting somewhere.
func (f *frame) progress() {
	if now := time.Now(); f.hold.After(now) && now.Sub(f.committed) < progressWait {
		f.hold = latest(f.hold, now.Add(loadWait))
	}
}

// Frame describes a frame of any tab.
func (b *Browser) Frame(id string) (FrameInfo, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if f := b.frames[id]; f != nil {
		return f.info(), true
	}
	return FrameInfo{}, false
}

// Frames lists the frames of a tab, the main one first, or those of every tab if tabID is "".
func (b *Browser) Frames(tabID string) []FrameInfo {
	return locked(b, func() (frames []FrameInfo) {
		for _, t := range b.tabs {
			if tabID == "" || tabID == t.id {
				for _, f := range t.main.tree() {
					frames = append(frames, f.info())
				}
			}
		}
		return frames
	})
}

type frameEvent struct {
	FrameID, ParentFrameID, URL, Reason, Disposition, NavigationType string
	Delay                                                            float64
}

type frameState struct {
	ID, ParentID, URL, URLFragment, UnreachableURL, LoaderID string
}

func (b *Browser) followFrames() {
	onFrame := func(method string, handle func(f *frame, e *frameEvent)) {
		on(b, method, func(_ *tab, _ string, e *frameEvent) {
			if f := b.frames[e.FrameID]; f != nil {
				b.action.events++
				handle(f, e)
			}
		})
	}
	on(b, "Page.frameAttached", func(t *tab, session string, e *frameEvent) { b.addFrame(t, session, e.FrameID, e.ParentFrameID) })
	onFrame("Page.frameDetached", func(f *frame, e *frameEvent) {
		if e.Reason != "swap" {
			b.removeFrame(f)
		}
	})
	onFrame("Page.frameScheduledNavigation", func(_ *frame, e *frameEvent) {
		if e.Delay == 0 && (e.Reason == "metaTagRefresh" || e.Reason == "httpHeaderRefresh") {
			b.action.expect(refreshWait)
		}
	})
	onFrame("Page.frameRequestedNavigation", func(f *frame, e *frameEvent) {
		if e.Disposition == "currentTab" && f.next == "" {
			f.holdFor(announcedWait)
		} else if e.Disposition == "newTab" || e.Disposition == "newWindow" {
			b.action.popups = max(b.action.popups, 1)
			b.action.expect(announcedWait)
		}
	})
	onFrame("Page.frameStartedNavigating", func(f *frame, e *frameEvent) {
		f.next = e.URL
		f.holdFor(navigationWait)
		if main := f.tab.main; strings.HasPrefix(e.NavigationType, "history") && main.next == "" && !main.loading {
			main.hold = time.Time{} // the step back was this frame's alone
		}
	})
	onFrame("Page.navigatedWithinDocument", func(f *frame, e *frameEvent) {
		if f.url = e.URL; f.next == e.URL || time.Until(f.hold) <= announcedWait {
			f.next, f.hold = "", time.Time{}
		}
	})
	onFrame("Page.frameStoppedLoading", func(f *frame, _ *frameEvent) { f.next, f.hold, f.loading = "", time.Time{}, false })
	on(b, "Page.frameNavigated", func(t *tab, session string, e *struct{ Frame frameState }) {
		b.commit(b.addFrame(t, session, e.Frame.ID, e.Frame.ParentID), e.Frame)
	})
	on(b, "Page.domContentEventFired", func(t *tab, session string, _ *struct{}) {
		if session == t.session && t.main.next == "" && !t.main.hold.IsZero() {
			t.main.holdFor(loadWait)
		}
	})
	b.followDocuments()
}

func (b *Browser) addFrame(t *tab, session, id, parentID string) *frame {
	f := b.frames[id]
	if f == nil {
		f = &frame{id: id, tab: t, parent: cmp.Or(b.frames[parentID], t.main), url: "about:blank"}
		f.parent.children = append(f.parent.children, f)
		b.frames[id] = f
	}
	f.session = session
	return f
}

// addRemoteFrame follows a cross-site frame, which has a process and a session of its own.
func (b *Browser) addRemoteFrame(t *tab, session string, info targetInfo) {
	b.sessions[session] = t
	f := b.addFrame(t, session, info.TargetID, info.ParentFrameID)
	b.prepare(t, session)
	// Its first document may have been committed before the session began.
	b.conn.Go(session, proto.PageGetFrameTree{}, func(result json.RawMessage, _ error) {
		var reply struct{ FrameTree struct{ Frame frameState } }
		if json.Unmarshal(result, &reply) != nil {
			return
		}
		if state := reply.FrameTree.Frame; len(state.URL) > len(":") {
			go b.update(func() { // this may be called at once, under the lock
				if f.url == "about:blank" {
					f.url, f.unreachable = state.URL+state.URLFragment, state.UnreachableURL
				}
			})
		}
	})
}

func (b *Browser) commit(f *frame, state frameState) {
	b.leave(f, state.LoaderID)
	f.url, f.unreachable, f.next = state.URL+state.URLFragment, state.UnreachableURL, ""
	f.committed, f.loading = time.Now(), true
	f.holdFor(parseWait)
	b.action.events++
	if t := f.tab; f == t.main {
		t.loads++
		t.pointer.button, t.pointer.pressed = "", nil
		t.dialogs, t.picture, t.hung = 0, nil, false
		t.surface.seen = false
		b.fitSurface(t)
		t.startLists(state.LoaderID)
		b.action.renew()
	}
}

// leave forgets what belonged to a frame's document. The request for its next one, if any, stays.
func (b *Browser) leave(f *frame, next string) {
	for _, child := range slices.Clone(f.children) {
		b.removeFrame(child)
	}
	maps.DeleteFunc(b.requests, func(id string, r *Request) bool { return r.frame == f.id && id != next })
	maps.DeleteFunc(b.parked, func(p *parking, _ bool) bool { return p.frame == f.id })
	if d := f.tab.dialog; d != nil && d.Frame == f.id {
		f.tab.dialog = nil
	}
	if b.chooser != nil && b.chooser.frame == f {
		b.chooser = nil
	}
	if onLeave := b.options.OnLeave; onLeave != nil {
		b.later = append(b.later, func() { onLeave(f.id) })
	}
}

func (b *Browser) removeFrame(f *frame) {
	b.leave(f, "")
	b.dropDocument(f.doc)
	delete(b.frames, f.id)
	if f.parent != nil {
		f.parent.children = slices.DeleteFunc(f.parent.children, func(child *frame) bool { return child == f })
	}
}
