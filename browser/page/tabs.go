package page

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

var (
	errCrashed = errors.New("the page has crashed. Use browser_navigate to load it again")
	errClosed  = errors.New("the tab has closed. Use browser_tabs to see the others")
	errNoTab   = errors.New("no tab is open. Use browser_navigate to open one")
)

type tab struct {
	id, session   string // id is also that of its main frame
	main          *frame
	loads         int    // how many documents it has shown
	status        int    // of the response that gave the current one
	failure       string // why its last navigation failed
	drawings      int    // SVG images that it has built since its garbage was collected
	broken        error  // set once the tab is of no more use
	hung          bool
	popup         bool // a page opened it
	dialog        *dialog
	dialogs       int // since the last input or load
	size          [2]int
	surface       surface
	media         map[string]string
	console       ring[*Message]
	network       ring[*Request]
	slowEndpoints map[string]bool // addresses whose last request outlasted a wait
	picture       []byte          // the last one taken of the current document
	drag          *dragData
	pointer       pointer
}

// TabInfo describes an open tab.
type TabInfo struct {
	Title, URL string
	Current    bool
}

type targetInfo struct {
	TargetID, Type, Title, URL, ParentFrameID, OpenerID string
}

// autoAttach names no kinds of target: Chromium would hold back a worker that it was told not to report, for good.
var autoAttach = proto.TargetSetAutoAttach{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: true}

func (b *Browser) followTabs() {
	type attachment struct {
		SessionID          string
		TargetInfo         targetInfo
		WaitingForDebugger bool
	}
	on(b, "Target.attachedToTarget", func(parent *tab, _ string, e *attachment) {
		switch {
		case parent != nil && e.TargetInfo.Type == "iframe":
			b.addRemoteFrame(parent, e.SessionID, e.TargetInfo)
		case e.TargetInfo.Type == "page" && b.frames[e.TargetInfo.TargetID] == nil:
			b.addTab(e.SessionID, e.TargetInfo)
		case e.WaitingForDebugger:
			b.addWorker(e.SessionID, e.TargetInfo)
			b.conn.Send(e.SessionID, proto.RuntimeRunIfWaitingForDebugger{})
		}
	})
	on(b, "Target.detachedFromTarget", func(_ *tab, _ string, e *attachment) {
		if t := b.sessions[e.SessionID]; t != nil && t.session == e.SessionID {
			b.removeTab(t)
		}
		b.dropDocuments(e.SessionID)
		delete(b.sessions, e.SessionID)
		delete(b.workers, e.SessionID)
	})
	on(b, "Inspector.targetCrashed", func(t *tab, session string, _ *struct{}) {
		b.dropDocuments(session)
		if t != nil && t.session == session {
			t.broken = errCrashed
		}
	})
	on(b, "Page.windowOpen", func(*tab, string, *struct{}) { b.action.popups++; b.action.expect(announcedWait) })
}

func (b *Browser) addTab(session string, info targetInfo) {
	if len(b.tabs) >= b.options.MaxTabs {
		b.conn.Send(session, proto.RuntimeRunIfWaitingForDebugger{}) // its opener may be waiting on it
		b.conn.Send("", proto.TargetCloseTarget{TargetID: proto.TargetTargetID(info.TargetID)})
		b.note(fmt.Sprintf("A popup was closed: at most %d tabs may be open.", b.options.MaxTabs))
		return
	}
	t := &tab{id: info.TargetID, session: session, size: [2]int{1280, 720}, slowEndpoints: map[string]bool{}}
	t.media = map[string]string{"prefers-reduced-motion": "reduce"} // many pages then skip their transitions
	t.main = &frame{id: t.id, tab: t, session: session, url: "about:blank"}
	if t.popup = info.OpenerID != "" || b.action.popups > 0; b.action.popups > 0 {
		t.main.hold = time.Now().Add(announcedWait) // its first navigation may not have begun
	}
	b.tabs, b.sessions[session], b.frames[t.id] = append(b.tabs, t), t, t.main
	b.action.opened(t)
	b.prepare(t, session)
}

// prepare readies the session of a tab or of a cross-site frame, before any of its scripts run.
func (b *Browser) prepare(t *tab, session string) {
	if b.shared {
		b.watch(session)
		return
	}
	requests := []proto.Request{
		raw("Page.enable", nil),
		proto.RuntimeEnable{},
		proto.RuntimeAddBinding{Name: printBinding, ExecutionContextName: worldName},
		proto.RuntimeAddBinding{Name: idleBinding, ExecutionContextName: worldName},
		proto.LogEnable{},
		raw("Network.enable", params{"maxTotalBufferSize": 20 << 20, "maxResourceBufferSize": 5 << 20, "maxPostDataSize": 1024}),
		proto.PageAddScriptToEvaluateOnNewDocument{Source: hookScript(), RunImmediately: true},
		proto.PageAddScriptToEvaluateOnNewDocument{Source: worldScript(), WorldName: worldName, RunImmediately: true},
		proto.PageSetInterceptFileChooserDialog{Enabled: true},
		t.emulation(),
		autoAttach,
	}
	if session == t.session {
		requests = append(requests, t.metrics(), proto.EmulationSetFocusEmulationEnabled{Enabled: true}, proto.InputSetInterceptDrags{Enabled: true})
	}
	for _, request := range append(requests, b.process.TabSetup()...) {
		b.conn.Send(session, request)
	}
	b.fitSurface(t)
	b.conn.Send(session, proto.RuntimeRunIfWaitingForDebugger{})
}

func (t *tab) isBlankPopup() bool { return t.popup && t.main.url == "about:blank" }

func (b *Browser) removeTab(t *tab) {
	t.broken = errClosed
	b.removeFrame(t.main)
	maps.DeleteFunc(b.sessions, func(_ string, owner *tab) bool { return owner == t })
	at := slices.Index(b.tabs, t)
	if at < 0 {
		return
	}
	b.tabs = slices.Delete(b.tabs, at, at+1)
	if b.current == t {
		b.current = nil
		if len(b.tabs) > 0 {
			b.current = b.tabs[min(at, len(b.tabs)-1)]
		}
	}
}

func (b *Browser) tab() (*tab, error) {
	if t := locked(b, func() *tab { return b.current }); t != nil {
		return t, nil
	}
	return nil, errNoTab
}

// CurrentTab returns the id of the current tab's main frame, or "" if no tab is open.
func (b *Browser) CurrentTab() string {
	t, err := b.tab()
	if err != nil {
		return ""
	}
	return t.id
}

// Tabs lists the open tabs, and takes them as told. It asks the browser and no page, so a hung page cannot stall it.
func (b *Browser) Tabs(ctx context.Context) ([]TabInfo, error) {
	var targets struct{ TargetInfos []targetInfo }
	if err := b.conn.Call(ctx, "", proto.TargetGetTargets{}, &targets); err != nil {
		return nil, err
	}
	titles := map[string]string{}
	for _, info := range targets.TargetInfos {
		titles[info.TargetID] = info.Title
	}
	redact := b.Options().Redact
	tabs := locked(b, func() (tabs []TabInfo) {
		b.reported.tabs = slices.Clone(b.tabs)
		for _, t := range b.tabs {
			tabs = append(tabs, TabInfo{titles[t.id], t.main.address(), t == b.current})
		}
		return tabs
	})
	for i, t := range tabs {
		tabs[i].Title, tabs[i].URL = redact(t.Title), redact(t.URL)
	}
	return tabs, nil
}

// NewTab opens a blank tab and makes it the current one.
func (b *Browser) NewTab(ctx context.Context) error {
	if limit := b.Options().MaxTabs; locked(b, func() int { return len(b.tabs) }) >= limit {
		return fmt.Errorf("at most %d tabs may be open. Close one with browser_tabs", limit)
	}
	t, err := b.openTab(ctx)
	if err == nil {
		b.update(func() { b.current = t })
	}
	return err
}

func (b *Browser) openTab(ctx context.Context) (*tab, error) {
	var created struct{ TargetID string }
	if err := b.conn.Call(ctx, "", raw("Target.createTarget", params{"url": "about:blank"}), &created); err != nil {
		return nil, err
	}
	// Chromium attaches to a new tab before it answers.
	f := locked(b, func() *frame { return b.frames[created.TargetID] })
	if f == nil {
		return nil, errClosed
	}
	return f.tab, b.call(ctx, f.tab, f.tab.session, proto.RuntimeRunIfWaitingForDebugger{}, nil)
}

// Scratch opens a blank tab that is never listed or made current, and returns its frame.
func (b *Browser) Scratch(ctx context.Context) (frame FrameInfo, closeTab func(), err error) {
	t, err := b.openTab(ctx)
	if err != nil {
		return FrameInfo{}, nil, err
	}
	b.update(func() {
		b.unlist(t)
		frame = t.main.info()
	})
	return frame, func() { b.update(func() { b.closeTab(t) }) }, nil
}

// unlist hides a tab that is not the current one from the agent.
func (b *Browser) unlist(t *tab) {
	b.tabs = slices.DeleteFunc(b.tabs, func(other *tab) bool { return other == t })
}

func (b *Browser) tabAt(index int) (*tab, error) {
	if index < 0 || index >= len(b.tabs) {
		return nil, fmt.Errorf("there is no tab %d: %d are open, numbered from 0", index, len(b.tabs))
	}
	return b.tabs[index], nil
}

// SelectTab makes a tab the current one, and lets it finish loading.
func (b *Browser) SelectTab(ctx context.Context, index int) error {
	b.reported.fresh = true
	return b.act(ctx, func(context.Context) (err error) {
		b.update(func() {
			var t *tab
			if t, err = b.tabAt(index); err == nil {
				b.current = t
				b.conn.Send(t.session, proto.PageBringToFront{})
			}
		})
		return err
	})
}

// CloseTab closes the tab at an index, or the current one if index is nil.
func (b *Browser) CloseTab(index *int) (err error) {
	b.update(func() {
		t := b.current
		if index != nil {
			t, err = b.tabAt(*index)
		} else if t == nil {
			err = errNoTab
		}
		if err == nil {
			b.closeTab(t)
		}
	})
	return err
}

func (b *Browser) closeTab(t *tab) {
	b.conn.Send("", proto.TargetCloseTarget{TargetID: proto.TargetTargetID(t.id)})
	b.removeTab(t)
}

// usableTab returns the current tab, first putting a new one in the place of one that cannot navigate.
func (b *Browser) usableTab(ctx context.Context) (*tab, error) {
	old := locked(b, func() *tab { return b.current })
	if locked(b, func() bool { return old != nil && old.broken == nil && !old.hung }) {
		return old, nil
	}
	at := locked(b, func() int { return slices.Index(b.tabs, old) })
	if at >= 0 {
		b.update(func() { b.closeTab(old) })
	}
	t, err := b.openTab(ctx)
	if err != nil {
		return nil, err
	}
	b.update(func() {
		if now := slices.Index(b.tabs, t); at >= 0 && now > at {
			b.tabs = slices.Insert(slices.Delete(b.tabs, now, now+1), at, t)
		}
		b.current = t
	})
	return t, nil
}

func (t *tab) metrics() proto.Request {
	return raw("Emulation.setDeviceMetricsOverride", params{"width": t.size[0], "height": t.size[1], "deviceScaleFactor": 1, "mobile": false})
}

func (t *tab) emulation() proto.Request {
	request := proto.EmulationSetEmulatedMedia{Media: t.media["media"]}
	for name, value := range t.media {
		if name != "media" {
			request.Features = append(request.Features, &proto.EmulationMediaFeature{Name: name, Value: value})
		}
	}
	return request
}

// Resize sets the size of the current tab's window.
func (b *Browser) Resize(ctx context.Context, width, height int) error {
	return b.restyle(ctx, func(t *tab) proto.Request {
		t.size = [2]int{width, height}
		t.surface.size = t.size
		return t.metrics()
	})
}

// Emulate sets CSS media features of the current tab, and its media type under "media". "" clears one.
func (b *Browser) Emulate(ctx context.Context, features map[string]string) error {
	return b.restyle(ctx, func(t *tab) proto.Request {
		maps.Copy(t.media, features)
		for session, owner := range b.sessions {
			if owner == t && session != t.session {
				b.conn.Send(session, t.emulation())
			}
		}
		return t.emulation()
	})
}

func (b *Browser) restyle(ctx context.Context, change func(*tab) proto.Request) error {
	t, err := b.tab()
	if err != nil {
		return err
	}
	defer b.update(func() { b.fitSurface(t) })
	if err := b.call(ctx, t, t.session, locked(b, func() proto.Request { return change(t) }), nil); err != nil {
		return err
	}
	return b.nextFrame(ctx, t)
}
