package page

import (
	"context"
	"slices"

	"belay/browser/control"
	"belay/browser/outline"
)

const (
	// openingLines nearly always overfill a reply, so the first reading of a long page stops there.
	openingLines = 300
	maxNotes     = 10
)

// reported is what the agent last heard.
type reported struct {
	view  *View
	tabs  []*tab
	shown outline.Shown
	fresh bool // it asked for a navigation, and expects a page even if the document stayed
}

// Notices are what has happened outside the page since the agent last heard.
type Notices struct {
	Notes       []string
	Files       []string // finished downloads, in the workspace
	Downloading []string
	TabsChanged bool
	Dialog      *control.Dialog
	Chooser     bool
}

func (b *Browser) note(text string) {
	if len(b.notices.Notes) < maxNotes && !slices.Contains(b.notices.Notes, text) {
		b.notices.Notes = append(b.notices.Notes, text)
	}
}

// TakeNotices returns the notices, and forgets them.
func (b *Browser) TakeNotices() Notices {
	notices := locked(b, func() Notices {
		notices := b.notices
		b.notices = Notices{}
		notices.TabsChanged = !slices.Equal(b.tabs, b.reported.tabs) && max(len(b.tabs), len(b.reported.tabs)) > 1
		b.reported.tabs = slices.Clone(b.tabs)
		notices.Chooser = b.chooser != nil && b.chooser.frame.tab == b.current
		for _, file := range b.incoming {
			notices.Downloading = append(notices.Downloading, file.name)
		}
		return notices
	})
	redact := b.Options().Redact
	for _, texts := range [][]string{notices.Notes, notices.Downloading} {
		for i := range texts {
			texts[i] = redact(texts[i])
		}
	}
	if notices.Dialog = b.Dialog(); notices.Dialog != nil {
		notices.Dialog.Message = redact(notices.Dialog.Message)
	}
	return notices
}

// Update is the current page against what the agent last heard of it.
type Update struct {
	*View
	// Before is nil if the page is a new one, of which View then holds only the start.
	Before *View
	Change outline.Change
	Again  bool // the agent asked for the page that it was on
}

// Update reads the current tab, and takes it as told. Of a new page it reads enough to fill room characters.
func (b *Browser) Update(ctx context.Context, room int) (*Update, error) {
	before := b.reported.view
	options := ReadOptions{}
	if b.reported.fresh || !b.shows(before) {
		before, options.Lines = nil, openingLines
	}
	view, err := b.Read(ctx, options)
	if err == nil && view.Partial && len(outline.Pages(view.Lines, room)) == 1 {
		view, err = b.Read(ctx, ReadOptions{})
	}
	if err != nil {
		return nil, err
	}
	again := b.reported.fresh && b.reported.view != nil && b.reported.view.URL == view.URL
	b.MarkReported(view)
	if before == nil || before.tab != view.tab || before.loads != view.loads {
		return &Update{View: view, Again: again}, nil
	}
	return &Update{View: view, Before: before, Change: outline.Diff(before.Lines, view.Lines, before.Partial)}, nil
}

// MarkReported makes a reading of the whole tab the one that the next Update is compared with.
func (b *Browser) MarkReported(view *View) { b.reported.view, b.reported.fresh = view, false }

// Shown remembers the lines of the agent's last replies.
func (b *Browser) Shown() *outline.Shown { return &b.reported.shown }

func (b *Browser) shows(view *View) bool {
	return locked(b, func() bool { return view != nil && view.tab == b.current && view.loads == view.tab.loads })
}

// completeReported reads the rest of a long page before an input, so that a change anywhere in it can be told.
func (b *Browser) completeReported(ctx context.Context) {
	if view := b.reported.view; b.shows(view) && view.Partial {
		if whole, err := b.read(ctx, ReadOptions{}); err == nil && whole.loads == view.loads {
			b.reported.view = whole
		}
	}
}
