package page

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/control"
)

// Share leaves the tabs that open from now on to another DevTools client. The Browser only watches them:
// it follows frames, dialogs and requests, and its world lies idle until it is asked about an element.
// The tabs that are open give way to one blank tab. Calls about different shared tabs may overlap.
func (b *Browser) Share(ctx context.Context) error {
	var old []*tab
	b.update(func() {
		b.shared, old = true, slices.Clone(b.tabs)
		b.muted++
	})
	for _, t := range old {
		b.conn.Send("", proto.TargetCloseTarget{TargetID: proto.TargetTargetID(t.id)})
	}
	if err := b.conn.Call(ctx, "", raw("Target.createTarget", params{"url": "about:blank"}), nil); err != nil {
		return err
	}
	// A tab that is still closing could be attached to, and read.
	deadline := time.Now().Add(b.Options().HangLimit)
	open := func() bool {
		return slices.ContainsFunc(old, func(t *tab) bool { return b.sessions[t.session] != nil })
	}
	err := b.until(ctx, func() time.Time {
		if open() {
			return deadline
		}
		return time.Time{}
	})
	if err == nil && locked(b, open) {
		return errors.New("the browser's earlier tabs did not close")
	}
	return err
}

func (b *Browser) watch(session string) {
	for _, request := range []proto.Request{
		raw("Page.enable", nil),
		raw("Network.enable", params{"maxTotalBufferSize": 0, "maxResourceBufferSize": 0, "maxPostDataSize": 1}),
		proto.PageAddScriptToEvaluateOnNewDocument{Source: worldScript(), WorldName: worldName},
		autoAttach,
		proto.RuntimeRunIfWaitingForDebugger{},
	} {
		b.conn.Send(session, request)
	}
}

func (b *Browser) tabNamed(id string) (*tab, error) {
	if f := locked(b, func() *frame { return b.frames[id] }); f != nil {
		return f.tab, nil
	}
	return nil, errClosed
}

// Use makes a tab the one that Picture shows. The page is not told.
func (b *Browser) Use(tabID string) {
	if t, err := b.tabNamed(tabID); err == nil {
		b.update(func() { b.current = t })
	}
}

// ControlAt describes what a click at a point of a tab would act on.
func (b *Browser) ControlAt(ctx context.Context, tabID string, x, y float64) (*control.Facts, error) {
	return b.factsIn(ctx, tabID, toDescribe, query{At: &point{x, y}})
}

// FocusedIn describes what a key would go to in a tab.
func (b *Browser) FocusedIn(ctx context.Context, tabID string) (*control.Facts, error) {
	return b.factsIn(ctx, tabID, toPress, query{Focus: true})
}

func (b *Browser) factsIn(ctx context.Context, tabID string, use Use, q query) (*control.Facts, error) {
	t, err := b.tabNamed(tabID)
	if err != nil {
		return nil, err
	}
	e := &Element{b: b, want: Want{Use: use}, name: "The element"}
	if err = e.descend(ctx, t.main, q); errors.Is(err, errLeft) {
		err = e.descend(ctx, t.main, q) // the input will go to the next document
	}
	return e.Facts, err
}

// DialogIn returns a tab's open dialog, unredacted, or nil.
func (b *Browser) DialogIn(tabID string) *control.Dialog {
	return locked(b, func() *control.Dialog {
		if f := b.frames[tabID]; f != nil && f.tab.dialog != nil {
			return new(f.tab.dialog.Dialog)
		}
		return nil
	})
}
