package page

import "context"

// surface is what Chromium draws a tab on. Drawing takes about a tenth of a step, so a page that nobody has looked at
// gets one pixel. It is laid out, scrolled and animated at its own size all the same.
type surface struct {
	size    [2]int
	viewers int  // pictures that are being taken
	seen    bool // one has been taken of the current document, so more are likely
}

// fitSurface gives a tab's surface the size that it needs now. The caller has the lock.
func (b *Browser) fitSurface(t *tab) {
	if b.shared || b.process.HasWindow() || t.broken != nil { // in some releases, resizing a crashed tab ends the browser
		return
	}
	s, size := &t.surface, [2]int{1, 1}
	if b.watchers > 0 || s.viewers > 0 || s.seen || b.hasRemoteFrame(t) { // Chromium finds such a frame under the pointer by what it has drawn
		size = t.size
	}
	if size != s.size {
		s.size = size
		b.conn.Send(t.session, raw("Emulation.setVisibleSize", params{"width": size[0], "height": size[1]}))
	}
}

func (b *Browser) hasRemoteFrame(t *tab) bool {
	for session, owner := range b.sessions {
		if owner == t && session != t.session {
			return true
		}
	}
	return false
}

// drawWhole has a tab drawn at its full size for a picture, even if it loads another page before done is called.
func (b *Browser) drawWhole(t *tab) (done func()) {
	b.update(func() {
		t.surface.viewers++
		t.surface.seen = true
		b.fitSurface(t)
	})
	return func() {
		b.update(func() {
			t.surface.viewers--
			b.fitSurface(t)
		})
	}
}

// awaitDrawn returns once a tab's document has been drawn at its full size. Only a screenshot waits for that.
func (b *Browser) awaitDrawn(ctx context.Context, t *tab) error {
	defer b.drawWhole(t)()
	return b.call(ctx, t, t.session, raw("Page.captureScreenshot", params{"format": "jpeg", "quality": 0}), nil)
}

// DrawAll has every tab drawn at its full size, for a person who sees it and scrolls it, until undo is called.
func (b *Browser) DrawAll() (undo func()) {
	b.update(func() {
		b.watchers++
		for _, t := range b.tabs {
			b.fitSurface(t)
		}
	})
	return func() { b.update(func() { b.watchers-- }) }
}
