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

// told is what the agent last heard.
type told struct {
	view  *View
	tabs  []*tab
	fresh bool // it asked for a navigation, and expects a page even if the document stayed
}

// News is what has happened outside the page since the agent last heard.
type News struct {
	Notes       []string
	Files       []string // finished downloads, in the workspace
	Downloading []string
	TabsChanged bool
	Dialog      *control.Dialog
	Chooser     bool
}

func (b *Browser) note(text string) {
	if len(b.news.Notes) < maxNotes && !slices.Contains(b.news.Notes, text) {
		b.news.Notes = append(b.news.Notes, text)
	}
}

// News returns the news, and takes it as told.
func (b *Browser) News() News {
	news := locked(b, func() News {
		news := b.news
		b.news = News{}
		news.TabsChanged = !slices.Equal(b.tabs, b.told.tabs) && max(len(b.tabs), len(b.told.tabs)) > 1
		b.told.tabs = slices.Clone(b.tabs)
		news.Chooser = b.chooser != nil && b.chooser.frame.tab == b.current
		for _, d := range b.downloads {
			if d.awaited = false; !d.over {
				news.Downloading = append(news.Downloading, d.name)
			}
		}
		return news
	})
	redact := b.Options().Redact
	for _, texts := range [][]string{news.Notes, news.Downloading} {
		for i := range texts {
			texts[i] = redact(texts[i])
		}
	}
	if news.Dialog = b.Dialog(); news.Dialog != nil {
		news.Dialog.Message = redact(news.Dialog.Message)
	}
	return news
}

// Update is the current page against what the agent last heard of it.
type Update struct {
	*View
	// Before is nil if the page is a new one, of which View then holds only the start.
	Before *View
	Change outline.Change
}

// Update reads the current tab, and takes it as told. Of a new page it reads enough to fill room characters.
func (b *Browser) Update(ctx context.Context, room int) (*Update, error) {
	before := b.told.view
	options := ReadOptions{}
	if b.told.fresh || !b.shows(before) {
		before, options.Lines = nil, openingLines
	}
	view, err := b.Read(ctx, options)
	if err == nil && view.Partial && len(outline.Pages(view.Lines, room)) == 1 {
		view, err = b.Read(ctx, ReadOptions{})
	}
	if err != nil {
		return nil, err
	}
	b.Told(view)
	if before == nil || before.tab != view.tab || before.loads != view.loads {
		return &Update{View: view}, nil
	}
	return &Update{view, before, outline.Diff(before.Lines, view.Lines, before.Partial)}, nil
}

// Told makes a reading of the whole tab the one that the next Update is compared with.
func (b *Browser) Told(view *View) { b.told.view, b.told.fresh = view, false }

func (b *Browser) shows(view *View) bool {
	return locked(b, func() bool { return view != nil && view.tab == b.current && view.loads == view.tab.loads })
}

// completeTold reads the rest of a long page before an input, so that a change anywhere in it can be told.
func (b *Browser) completeTold(ctx context.Context) {
	if view := b.told.view; b.shows(view) && view.Partial {
		if whole, err := b.read(ctx, ReadOptions{}); err == nil && whole.loads == view.loads {
			b.told.view = whole
		}
	}
}
