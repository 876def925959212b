// Package page drives the tabs of one Chromium: it follows their state, reads them and gives them input.
// It has no policy and never intercepts a request. Apart from control.Facts, no text of a page leaves it
// unredacted.
//
// Calls that read or act must come one at a time. Park, Busy, Frame, Frames, CurrentTab, Eval and
// Picture may come from any goroutine.
package page

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-rod/rod/lib/proto"
	quickjson "github.com/segmentio/encoding/json"

	"belay/browser/chromium"
	"belay/browser/control"
	"belay/browser/download"
	"belay/browser/outline"
	"belay/internal/workdir"
)

// What stands between a call and its page.
var (
	ErrParked = errors.New("the page is waiting for a request that a person must approve. Call approval_wait, or navigate elsewhere")
	ErrDialog = errors.New("a dialog is open. Answer it with browser_handle_dialog")
	errHung   = errors.New("the page is not responding. Call again, or use browser_navigate to leave it")
	errLeft   = errors.New("the page changed while it was being read. Call again")
)

const (
	defaultHangLimit = 20 * time.Second
	defaultMaxTabs   = 100
	sampler          = `<h1>a</h1><p style="font-family:sans-serif">a <b>a</b></p><table><tr><td><a href=/>a</a><td><input value=a><button>a</button></table>`
)

// Options tie a browser to a run. Callbacks must not block; none is called under a lock.
type Options struct {
	Workspace *workdir.Dir
	// Redact masks the secrets in a text. It is required.
	Redact func(string) string
	// Patient makes an action wait for a slow page or download, and a target or a table for a page that is still
	// loading, until the context ends. It suits a job, which cannot read "still loading" and call again.
	Patient bool
	// OnLeave is called when a frame's document is replaced or the frame goes.
	OnLeave func(frameID string)
	// OnLinks is given the links that a reading of a page has newly found.
	OnLinks func(pageURL, lang string, links []control.Link)
	// Mask is called before every picture is taken, and undo after. On an error none is taken.
	Mask func(ctx context.Context) (undo func(), err error)
	// HangLimit is how long a page may take to answer before it counts as hung. Zero means 20 seconds.
	HangLimit time.Duration
	// MaxTabs is how many tabs may be open; further popups are closed as they open. Zero means 100.
	MaxTabs int
}

// Browser is the state of one Chromium, kept from its events.
type Browser struct {
	conn    *chromium.Conn
	process *chromium.Process
	staged  atomic.Int64 // bytes copied for uploads

	mu        sync.Mutex
	changed   chan struct{} // closed at the next change; nil while nobody waits
	later     []func()      // callbacks to make once mu is released
	options   Options
	tabs      []*tab
	current   *tab
	sessions  map[string]*tab
	frames    map[string]*frame
	documents map[uint32]*document
	lastDoc   uint32
	refs      refs
	action    action
	requests  map[string]*Request   // in flight
	workers   map[string]targetInfo // by session
	parked    map[*parking]bool
	busy      int
	skipping  bool // an action is settling promptly
	clocksRun bool
	muted     int
	watchers  int // people for whom every tab is drawn
	shared    bool
	chooser   *chooser
	watches   map[*requestWatch]bool
	downloads download.Tracker
	incoming  map[string]*incomingFile // by id
	notices   Notices
	dialogs   int

	reported reported // touched only by the calls that come one at a time
}

// Attach takes over a new browser, and returns once its first tab is ready.
func Attach(ctx context.Context, p *chromium.Process) (*Browser, error) {
	b := &Browser{
		conn: p.Conn(), process: p,
		sessions: map[string]*tab{}, frames: map[string]*frame{}, documents: map[uint32]*document{},
		requests: map[string]*Request{}, parked: map[*parking]bool{}, workers: map[string]targetInfo{},
		incoming: map[string]*incomingFile{}, watches: map[*requestWatch]bool{},
		refs: refs{nodes: map[int]outline.Node{}, numbers: map[uint32]map[outline.Node]int{}},
	}
	b.options = Options{Redact: func(string) string { return control.Hidden }}.withDefaults() // until Configure, no text gets out
	b.followTabs()
	b.followFrames()
	b.followRequests()
	b.followStartedRequests()
	b.followSockets()
	b.followWorkers()
	b.followConsole()
	b.followModals()
	b.followDownloads()
	b.followFileNames()
	b.followPrinting()
	b.followTimers()

	downloads := b.conn.Start("", proto.BrowserSetDownloadBehavior{
		Behavior: "allowAndName", DownloadPath: b.downloadFolder(), EventsEnabled: true,
	})
	if err := errors.Join(b.conn.Call(ctx, "", autoAttach, nil), downloads(ctx, nil), b.warmUp(ctx)); err != nil {
		return nil, fmt.Errorf("set up the browser: %w", err)
	}
	return b, nil
}

// warmUp opens the first tab, and has it load its fonts and compile the reader before anyone waits for those.
func (b *Browser) warmUp(ctx context.Context) error {
	if err := b.NewTab(ctx); err != nil {
		return err
	}
	t, err := b.tab()
	for _, html := range []string{sampler, ""} {
		if err == nil {
			err = b.call(ctx, t, t.session, proto.PageSetDocumentContent{FrameID: proto.PageFrameID(t.id), HTML: html}, nil)
		}
		if err == nil {
			_, err = b.Read(ctx, ReadOptions{})
		}
	}
	return err
}

// Configure replaces the options.
func (b *Browser) Configure(o Options) error {
	if o.Redact == nil {
		return errors.New("the browser has no way to mask secrets")
	}
	b.update(func() { b.options = o.withDefaults() })
	return nil
}

func (o Options) withDefaults() Options {
	o.HangLimit, o.MaxTabs = cmp.Or(o.HangLimit, defaultHangLimit), cmp.Or(o.MaxTabs, defaultMaxTabs)
	return o
}

// Options returns the options in force.
func (b *Browser) Options() Options {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.options
}

// Conn is the browser's DevTools connection.
func (b *Browser) Conn() *chromium.Conn { return b.conn }

// update makes a change under the lock and wakes whoever waits for one.
func (b *Browser) update(change func()) {
	b.mu.Lock()
	change()
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
	later := b.later
	b.later = nil
	b.mu.Unlock()
	for _, callback := range later {
		callback()
	}
}

// locked reads state under the lock.
func locked[T any](b *Browser, read func() T) T {
	b.mu.Lock()
	defer b.mu.Unlock()
	return read()
}

// until waits while the time that hold gives lies ahead. It asks again, under the lock, after each change.
func (b *Browser) until(ctx context.Context, hold func() time.Time) error {
	for {
		b.mu.Lock()
		wait := time.Until(hold())
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		if wait <= 0 {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(wait):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-b.process.Done():
			return chromium.ErrClosed
		}
	}
}

// on handles an event under the lock. t is nil for the browser's own events; those of sessions that
// someone else attached are dropped.
func on[E any](b *Browser, method string, handle func(t *tab, session string, event *E)) {
	b.conn.On(method, func(session string, params json.RawMessage) {
		event := new(E)
		if quickjson.Unmarshal(params, event) != nil {
			return
		}
		b.update(func() {
			if t := b.sessions[session]; t != nil || session == "" {
				handle(t, session, event)
			}
		})
	})
}

// params are those of a request that rod's types lack, or would send with unwanted zero values.
type params = map[string]any

func raw(method string, p params) proto.Request {
	if p == nil {
		return chromium.Raw{Method: method}
	}
	return chromium.Raw{Method: method, Params: p}
}
