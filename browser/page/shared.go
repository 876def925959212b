package page

import (
	"context"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
)

// Share leaves the tabs that open from now on to another DevTools client. The Browser only watches them:
// it follows frames, dialogs and requests, and puts its world in a document when asked about an element there.
func (b *Browser) Share() {
	b.update(func() {
		b.shared = true
		b.muted++
	})
}

func (b *Browser) watch(session string) {
	for _, request := range []proto.Request{
		raw("Page.enable", nil),
		raw("Network.enable", params{"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
		autoAttach("iframe"),
		proto.RuntimeRunIfWaitingForDebugger{},
	} {
		b.conn.Send(session, request)
	}
}

// Use makes the tab with an id the current one, for Focused, ControlAt, Dialog and Picture. The page is not told.
func (b *Browser) Use(tabID string) (err error) {
	b.update(func() {
		if f := b.frames[tabID]; f != nil {
			b.current = f.tab
		} else {
			err = errClosed
		}
	})
	return err
}

// ControlAt describes what a click at a point of the current tab would act on.
func (b *Browser) ControlAt(ctx context.Context, x, y float64) (*control.Facts, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	e := &Element{b: b, want: Want{Use: toMeet}, name: "The element at that point"}
	err = e.descend(ctx, t.main, query{At: &point{x, y}})
	return e.Facts, err
}
