package page

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/go-rod/rod/lib/proto"
	quickjson "github.com/segmentio/encoding/json"
)

// gateWait is the longest that an input waits for the requests that it started to reach the gate.
const gateWait = 500 * time.Millisecond

// requestWatch is what a tab has started since an input.
type requestWatch struct {
	tab string
	// onTheWay says whether a request, or a frame's announced navigation, has yet to reach the gate.
	onTheWay map[string]bool
}

// note allows for the gate's event coming before the page's.
func (w *requestWatch) note(id string, started bool) {
	if _, known := w.onTheWay[id]; !started || !known {
		w.onTheWay[id] = started
	}
}

func (w *requestWatch) isWaiting() bool {
	for _, waiting := range w.onTheWay {
		if waiting {
			return true
		}
	}
	return false
}

func (b *Browser) followStartedRequests() {
	type event struct{ RequestID, NetworkID, FrameID, Type, Disposition, URL string }
	follow := func(method string, handle func(w *requestWatch, e *event)) {
		b.conn.On(method, func(_ string, params json.RawMessage) {
			var e event
			if locked(b, func() bool { return len(b.watches) == 0 }) || quickjson.Unmarshal(params, &e) != nil {
				return
			}
			b.update(func() {
				f := b.frames[e.FrameID]
				for w := range b.watches {
					if _, known := w.onTheWay[e.RequestID]; known || f != nil && f.tab.id == w.tab {
						handle(w, &e)
					}
				}
			})
		})
	}
	follow("Page.frameRequestedNavigation", func(w *requestWatch, e *event) {
		if e.Disposition == "currentTab" && strings.HasPrefix(e.URL, "http") {
			w.note(e.FrameID, true)
		}
	})
	follow("Network.requestWillBeSent", func(w *requestWatch, e *event) {
		if slices.Contains([]string{"Fetch", "XHR", "Ping", "Document"}, e.Type) {
			w.note(e.RequestID, true)
		}
		if e.Type == "Document" {
			w.note(e.FrameID, false)
		}
	})
	for _, method := range []string{"Page.navigatedWithinDocument", "Browser.downloadWillBegin"} {
		follow(method, func(w *requestWatch, e *event) { w.note(e.FrameID, false) })
	}
	follow("Fetch.requestPaused", func(w *requestWatch, e *event) { w.note(e.NetworkID, false) })
	// Those that a service worker or a script's own routing answers never reach the gate.
	for _, method := range []string{"Network.responseReceived", "Network.loadingFailed"} {
		follow(method, func(w *requestWatch, e *event) { w.note(e.RequestID, false) })
	}
}

// WatchRequests is called before a tab is given input, and wait once Chromium has answered that input.
// wait returns when each request that the tab has started has been paused for the gate or has ended, or after
// half a second. Handlers of Fetch.requestPaused that were registered before Attach have run by then.
// It must always be called, and calls about different tabs may overlap.
func (b *Browser) WatchRequests(tabID string) (wait func(context.Context)) {
	w := b.startWatch(tabID)
	return func(ctx context.Context) { b.awaitWatch(ctx, w, false) }
}

func (b *Browser) startWatch(tabID string) *requestWatch {
	w := &requestWatch{tab: tabID, onTheWay: map[string]bool{}}
	b.update(func() { b.watches[w] = true })
	return w
}

// awaitWatch ends a watch. heardAll says that the page has answered something since the input: its events come before its answers.
func (b *Browser) awaitWatch(ctx context.Context, w *requestWatch, heardAll bool) {
	defer b.update(func() { delete(b.watches, w) })
	session := locked(b, func() string {
		if f := b.frames[w.tab]; f != nil && !heardAll && len(w.onTheWay) == 0 {
			return f.session
		}
		return ""
	})
	answered := session == ""
	if !answered {
		b.conn.Go(session, proto.RuntimeEvaluate{Expression: "0"}, func(json.RawMessage, error) { b.update(func() { answered = true }) })
	}
	deadline := time.Now().Add(gateWait)
	_ = b.until(ctx, func() time.Time { // whatever ends the wait, there is no more to wait for
		// A navigation holds the answer back.
		if w.isWaiting() || !answered && len(w.onTheWay) == 0 {
			return deadline
		}
		return time.Time{}
	})
}
