package page

import (
	"context"
	_ "embed" // linksScript
	"encoding/json"
	"errors"
	"fmt"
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
	deadline := time.Now().Add(b.Options().Patience)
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
	return b.factsIn(ctx, tabID, toMeet, query{At: &point{x, y}})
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

// Ping returns a channel that is closed when a frame's process has answered, and so has sent its earlier events.
func (b *Browser) Ping(frameID string) <-chan struct{} {
	answered := make(chan struct{})
	if session := locked(b, func() string { return b.sessionOf(frameID) }); session == "" {
		close(answered)
	} else {
		b.conn.Go(session, proto.RuntimeEvaluate{Expression: "0"}, func(json.RawMessage, error) { close(answered) })
	}
	return answered
}

func (b *Browser) sessionOf(frameID string) string {
	if f := b.frames[frameID]; f != nil {
		return f.session
	}
	return ""
}

//go:embed hook/links.js
var linksScript string

// NoteLinksIn gives OnLinks what the links of a tab's frames lead to, ahead of the events that follow from
// later commands. With an address, a long page gives little more than the links like it. The channel is
// closed once the main frame's are given, or if it cannot answer now.
func (b *Browser) NoteLinksIn(tabID, towards string) <-chan struct{} {
	var frames []FrameInfo // the top one of each process
	mute := locked(b, func() bool {
		main := b.frames[tabID]
		if main == nil || main.next != "" || main.tab.dialog != nil {
			return true
		}
		for _, f := range main.tree() {
			if f.parent == nil || f.session != f.parent.session {
				frames = append(frames, f.info())
			}
		}
		return false
	})
	given := make(chan struct{})
	if mute {
		close(given)
	}
	quoted, _ := json.Marshal(towards)
	list := proto.RuntimeEvaluate{Expression: fmt.Sprintf("JSON.stringify((%s)(%s))", linksScript, quoted), Silent: true}
	for _, f := range frames {
		b.conn.Go(f.Session, list, func(result json.RawMessage, _ error) {
			var reply struct{ Result struct{ Value string } }
			var found outlineReply
			if tell := b.Options().OnLinks; tell != nil && json.Unmarshal(result, &reply) == nil && json.Unmarshal([]byte(reply.Result.Value), &found) == nil {
				tell(f.URL, found.Lang, found.Links)
			}
			if f.Main {
				close(given)
			}
		})
	}
	return given
}

// DownloadExcess says which limit a run's download has passed, or "" if none. number counts from 1.
func DownloadExcess(number int, bytes float64) string {
	switch {
	case number > maxDownloads:
		return fmt.Sprintf("a run may make at most %d downloads", maxDownloads)
	case bytes > maxDownloadBytes:
		return fmt.Sprintf("a download may have at most %d GB", maxDownloadBytes>>30)
	}
	return ""
}
