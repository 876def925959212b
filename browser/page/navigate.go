package page

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

// NavigationError says that an address could not be loaded.
type NavigationError struct {
	URL    string
	Reason string // Chromium's, such as net::ERR_CONNECTION_REFUSED
}

func (e *NavigationError) Error() string {
	return fmt.Sprintf("could not load %s: %s", e.URL, e.Reason)
}

// Navigate loads an address in the current tab and settles. A parked navigation is no error.
func (b *Browser) Navigate(ctx context.Context, address string) error {
	var reply struct {
		ErrorText  string
		IsDownload bool
	}
	err := b.startNavigation(ctx, func(t *tab) error {
		c := b.send(t, t.session, raw("Page.navigate", params{"url": address}))
		c.limit, c.byBrowser = b.Options().limit(navigationWait), true
		err := b.await(ctx, c, &reply)
		if errors.Is(err, errSlow) || ctx.Err() != nil {
			b.conn.Send(t.session, proto.PageStopLoading{})
		}
		if errors.Is(err, errSlow) {
			reply.ErrorText, err = fmt.Sprintf("no answer in %v", navigationWait), nil
		}
		if reply.IsDownload {
			b.update(b.expectDownload)
		}
		return err
	})
	if err == nil && reply.ErrorText != "" && !reply.IsDownload && reply.ErrorText != "net::ERR_HTTP_RESPONSE_CODE_FAILURE" && b.Dialog() == nil {
		return &NavigationError{b.Options().Redact(address), reply.ErrorText}
	}
	return err
}

// Back goes to the previous page in the current tab's history and settles.
func (b *Browser) Back(ctx context.Context) error {
	return b.startNavigation(ctx, func(t *tab) error {
		var history struct {
			CurrentIndex int
			Entries      []struct{ ID int }
		}
		if err := b.await(ctx, b.send(t, t.session, proto.PageGetNavigationHistory{}), &history); err != nil {
			return err
		}
		if history.CurrentIndex < 1 {
			return errors.New("there is no earlier page in this tab")
		}
		b.update(func() { t.main.holdFor(announcedWait) })
		return b.await(ctx, b.send(t, t.session, proto.PageNavigateToHistoryEntry{EntryID: history.Entries[history.CurrentIndex-1].ID}), nil)
	})
}

// startNavigation clears away whatever holds the current tab, and then starts a navigation in it.
func (b *Browser) startNavigation(ctx context.Context, start func(*tab) error) error {
	if err := b.dismissDialog(ctx); err != nil {
		return err
	}
	b.writeOffIfBlocked(ctx)
	t, err := b.usableTab(ctx)
	if err != nil {
		return err
	}
	b.update(func() {
		maps.DeleteFunc(b.parked, func(p *parking, _ bool) bool { return p.navigation && p.frame == t.id })
		t.dialogs, t.main.hold = 0, time.Time{}
	})
	b.reported.fresh = true
	return b.act(ctx, func(context.Context) error {
		if err := start(t); !interrupted(err) {
			return err
		}
		return nil
	})
}

// dismissDialog closes an open dialog. It gives up a tab that answers with another, which could not be left.
func (b *Browser) dismissDialog(ctx context.Context) error {
	d := b.openDialog()
	if d == nil {
		return nil
	}
	if err := b.closeDialog(ctx, d, false, ""); err != nil {
		return err
	}
	if doc := locked(b, func() *document { return d.tab.main.doc }); doc != nil && d.Type != "beforeunload" {
		_ = b.run(ctx, doc, nil, "endInput") // returns when the page is idle or has opened the next dialog
	}
	b.update(func() {
		if next := d.tab.dialog; next != nil && next.Type != "beforeunload" {
			d.tab.broken, d.tab.dialog = errEndlessDialogs, nil
		}
	})
	return nil
}

// writeOffIfBlocked gives up a tab whose page is inside a parked synchronous request, where it cannot be left.
func (b *Browser) writeOffIfBlocked(ctx context.Context) {
	d := locked(b, func() *document {
		if t := b.current; t != nil && !b.isParked(t.main) && !b.mayBlock(t).IsZero() {
			return t.main.doc
		}
		return nil
	})
	if d != nil && errors.Is(b.run(ctx, d, nil, "endInput"), ErrParked) {
		b.update(func() { d.frame.tab.hung = true })
	}
}
