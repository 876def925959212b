package page

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// How long settling waits for each thing. All are upper bounds: the event itself ends the wait.
const (
	announcedWait  = time.Second            // for a navigation or popup that the page has announced to begin
	refreshWait    = 100 * time.Millisecond // for an immediate refresh to begin
	navigationWait = 30 * time.Second       // for a navigation's response
	parseWait      = 10 * time.Second       // then for its document
	loadWait       = 3 * time.Second        // then for the next of its images and frames
	progressWait   = 25 * time.Second       // and for all of them
	requestWait    = 5 * time.Second        // for the response to a script's request
	streamWait     = 300 * time.Millisecond // for more of a response, for a known long poll, or for a socket's answer
	greetingWait   = 40 * time.Millisecond  // for a new worker, or the server of a new socket, to speak first
	activityWait   = 6 * time.Second        // for all requests and timers together
	downloadWait   = 40 * time.Second       // for a download, and for everything together
	scriptWait     = 3 * time.Second        // for the world's own settling, which a busy page can delay
	blockedSettle  = 300 * time.Millisecond // the same while a request is parked, which may block the page
)

// action is what has happened since an input began.
type action struct {
	tabs       []*tab   // the current one and those that it opened
	frames     []*frame // those that were given input
	events     int      // counts what can change a page
	onRow      bool     // an icon or a row's control got input, by which the gate judges all that the action waits for
	repeats    map[string]int
	answers    map[string]time.Duration // how long each address last took
	printouts  int
	downloads  int
	popups     int       // announced and not yet open
	expected   time.Time // something has been announced
	download   time.Time // one has been asked for, and has not begun
	socket     time.Time // a socket's answer is awaited
	socketSent bool      // a message has been sent on a socket
	deadline   time.Time // for requests and timers
	failure    error     // of its downloads
}

func (a *action) expect(limit time.Duration) {
	a.events++
	a.expected = time.Now().Add(limit)
}

func (a *action) renew() { a.deadline = time.Now().Add(activityWait) }

func (a *action) opened(t *tab) {
	a.tabs = append(a.tabs, t)
	if a.popups = max(a.popups-1, 0); a.popups == 0 {
		a.expected = time.Time{}
	}
}

// parking is a request that the gate holds for a person.
type parking struct {
	request, frame string
	navigation     bool
	since          time.Time
}

// Park says that the gate holds a request for a person, so settling no longer waits for it. While a tab's
// main navigation is parked Chromium suspends messages to the page, so reading it fails with ErrParked.
func (b *Browser) Park(networkID, frameID string, navigation bool) (resume func()) {
	p := &parking{networkID, frameID, navigation, time.Now()}
	b.update(func() { b.parked[p] = true })
	return func() {
		b.update(func() {
			if !b.parked[p] {
				return
			}
			delete(b.parked, p)
			b.action.events++
			if !b.action.download.IsZero() {
				b.expectDownload()
			}
			if r := b.requests[p.request]; r != nil {
				r.hold = time.Now().Add(requestWait)
			} else if p.request == "" {
				b.action.socket = time.Now().Add(streamWait)
			}
			if f := b.frames[p.frame]; f != nil && !f.hold.IsZero() {
				f.holdFor(loadWait)
				if p.navigation {
					f.holdFor(navigationWait)
				}
			}
		})
	}
}

func (b *Browser) isParked(f *frame) bool {
	for p := range b.parked {
		if p.navigation && p.frame == f.id {
			return true
		}
	}
	return false
}

// parkedIn gives the ids of the parked requests, and whether any is a tab's.
func (b *Browser) parkedIn(t *tab) (ids map[string]bool, inTab bool) {
	ids = map[string]bool{}
	for p := range b.parked {
		ids[p.request] = true
		inTab = inTab || (b.frames[p.frame] != nil && b.frames[p.frame].tab == t)
	}
	return ids, inTab
}

// Busy says that the gate is judging something, so settling waits until done is called.
func (b *Browser) Busy() (done func()) {
	b.update(func() { b.busy++ })
	return func() { b.update(func() { b.busy-- }) }
}

// Act gives input to the page and waits for its outcome. A download that it starts and that fails is a *download.Error.
func (b *Browser) Act(ctx context.Context, input func(context.Context) error) error {
	b.completeReported(ctx)
	return b.act(ctx, input)
}

func (b *Browser) act(ctx context.Context, input func(context.Context) error) error {
	b.update(func() {
		b.action = action{repeats: map[string]int{}, answers: map[string]time.Duration{}}
		parked, _ := b.parkedIn(nil)
		for id, r := range b.requests {
			if parked[id] {
				r.hold = time.Time{} // it is a person who is slow
			}
			r.stopAwaiting() // whatever is under way already is not this action's
		}
	})
	defer b.runClocks()()
	watch := b.startWatch(b.CurrentTab())
	err := input(ctx)
	if err == nil {
		b.Settle(ctx)
	}
	b.awaitWatch(ctx, watch, true)
	if err == nil {
		err = b.awaitLoading(ctx)
	}
	b.update(func() {
		for _, file := range b.incoming {
			file.awaited = false
		}
		err = cmp.Or(err, b.action.failure, context.Cause(ctx))
	})
	return err
}

// Settle waits, within bounds, until the navigations, requests, downloads and timers of the last action are over.
func (b *Browser) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, downloadWait)
	defer cancel()
	defer b.runClocks()()
	b.update(func() {
		b.action.renew()
		b.skipping = ctx.Value(promptKey{}) != nil && !b.options.Patient
	})
	defer b.update(func() { b.skipping = false })
	for {
		var events int
		err := b.until(ctx, func() time.Time {
			events = b.action.events
			return b.hold()
		})
		if err != nil || !b.settleScripts(ctx) {
			return
		}
		if locked(b, func() bool {
			now := time.Now()
			return (events == b.action.events || now.After(b.action.deadline)) && !b.hold().After(now)
		}) {
			return
		}
	}
}

// hold says until when the browser's own activity is worth waiting for.
func (b *Browser) hold() time.Time {
	if b.dialogOver(b.current) != nil {
		return time.Time{}
	}
	if b.busy > 0 || b.awaitedFile() != nil {
		return time.Now().Add(downloadWait)
	}
	var navigation time.Time
	activity := latest(b.action.expected, b.action.socket)
	for _, t := range append([]*tab{b.current}, b.action.tabs...) {
		if t != nil && b.obstacle(t) == nil {
			main, rest := b.tabHold(t)
			navigation, activity = latest(navigation, main), latest(activity, rest)
		}
	}
	if activity.After(b.action.deadline) {
		activity = b.action.deadline
	}
	return latest(navigation, activity)
}

// tabHold gives the holds of a tab's main frame, and of its other frames and its requests.
func (b *Browser) tabHold(t *tab) (main, rest time.Time) {
	parked, stalled := b.parkedIn(t) // a parked request keeps its frame, and those above, from finishing their load
	for _, f := range t.main.tree() {
		switch {
		case b.isParked(f), stalled && f.next == "":
		case f == t.main:
			main = f.hold
		default:
			rest = latest(rest, f.hold)
		}
	}
	for id, r := range b.requests {
		if r.tab == t && !parked[id] && !r.unread && (r.shapesPage() || (stalled && !t.main.hold.IsZero())) {
			rest = latest(rest, r.holdIf(b.skipping && !b.action.onRow))
		}
	}
	if !stalled {
		rest = latest(rest, b.action.download)
	}
	return main, rest
}

// isOverdue reports whether a tab's load, or a request of the last action, has outlasted the wait for it.
func (b *Browser) isOverdue(t *tab) bool {
	parked, stalled := b.parkedIn(t)
	for id, r := range b.requests {
		if r.tab == t && !parked[id] && (r.Status == 0 || r.whole && !r.unread) && r.expected && !r.hold.IsZero() && time.Now().After(r.holdIf(true)) {
			return true
		}
	}
	return !stalled && t.main.loading && time.Now().After(t.main.hold)
}

// settledFrames lists the frames whose own tasks and timers are waited for.
func (b *Browser) settledFrames() []*frame {
	if b.current == nil {
		return nil
	}
	return append([]*frame{b.current.main}, b.action.frames...)
}

// scriptOutcome is what settle in settle.js returns.
type scriptOutcome struct {
	Download bool
	Reading  map[string]bool // by the address of a response, whether the page awaits its end
}

func (b *Browser) expectMore(outcome scriptOutcome) {
	if outcome.Download {
		b.expectDownload()
	}
	for _, r := range b.requests {
		if whole, read := outcome.Reading[r.URL]; read {
			r.unread, r.whole = false, whole
			r.holdForMore()
		}
	}
}

// settleScripts waits for the page's own tasks and timers. It reports whether the page can go on.
func (b *Browser) settleScripts(ctx context.Context) bool {
	var documents []*document
	limit := scriptWait
	b.mu.Lock()
	promptly := b.skipping
	for _, f := range b.settledFrames() {
		if f.doc != nil && !slices.Contains(documents, f.doc) {
			documents = append(documents, f.doc)
		}
	}
	if !b.mayBlock(b.current).IsZero() {
		limit = blockedSettle
	}
	b.mu.Unlock()

	for _, d := range documents {
		var outcome scriptOutcome
		c := b.start(d.frame.tab, d.session, d.operation("settle", promptly))
		c.limit = limit
		switch err := b.collect(ctx, c, &outcome); {
		case errors.Is(err, errSlow):
			return locked(b, func() bool { return b.hold().After(time.Now()) })
		case errors.Is(err, errLeft):
			b.update(func() { b.action.events++ })
		case err != nil:
			return false
		default:
			b.update(func() { b.expectMore(outcome) })
		}
	}
	return true
}
