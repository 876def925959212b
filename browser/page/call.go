package page

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/go-rod/rod/lib/proto"
	quickjson "github.com/segmentio/encoding/json"
)

// blockedWait is how long a page may be silent while one of its XMLHttpRequests is parked, before
// that request is taken to be a synchronous one.
const blockedWait = 1500 * time.Millisecond

// call is a request to a page. Chromium never answers one while the page is blocked, so it is awaited
// together with everything that can block a page.
type call struct {
	tab       *tab
	session   string
	started   time.Time
	limit     time.Duration // after which it is given up without calling the page hung; zero for none
	byBrowser bool          // it is the browser that answers it, whatever holds the page
	scripted  bool          // it may be awaiting any request of the page

	done   bool
	result json.RawMessage
	err    error
}

var errSlow = errors.New("the page did not answer in time")

// start sends a request unless the page is already blocked: it would run later, when nobody expects it.
func (b *Browser) start(t *tab, session string, request proto.Request) *call {
	if err := locked(b, func() error { return b.obstacle(t) }); err != nil {
		return &call{tab: t, done: true, err: err}
	}
	return b.send(t, session, request)
}

func (b *Browser) send(t *tab, session string, request proto.Request) *call {
	c := &call{tab: t, session: session, started: time.Now()}
	b.conn.Go(session, request, func(result json.RawMessage, err error) {
		b.update(func() { c.done, c.result, c.err = true, result, err })
	})
	return c
}

func (b *Browser) call(ctx context.Context, t *tab, session string, request proto.Request, result any) error {
	return b.await(ctx, b.start(t, session, request), result)
}

func (b *Browser) await(ctx context.Context, c *call, result any) error {
	var data json.RawMessage
	var failure error
	err := b.until(ctx, func() (deadline time.Time) {
		if c.done {
			if data, failure = c.result, c.err; failure != nil && c.tab.broken != nil {
				failure = c.tab.broken
			}
			return time.Time{}
		}
		deadline, failure = b.deadline(c)
		return deadline
	})
	if errors.Is(failure, errHung) && err == nil {
		b.update(func() { c.tab.hung = true })
		b.conn.Send(c.session, proto.RuntimeTerminateExecution{})
	}
	if err == nil {
		err = failure
	}
	if err != nil || result == nil {
		return err
	}
	return quickjson.Unmarshal(data, result)
}

// deadline says until when an unanswered call is worth waiting for, and what it means after that.
func (b *Browser) deadline(c *call) (time.Time, error) {
	if err := b.obstacle(c.tab); err != nil {
		return time.Time{}, err
	}
	deadline, failure := c.started.Add(b.options.HangLimit), errHung
	if c.limit > 0 {
		deadline, failure = c.started.Add(c.limit), errSlow
	} else if main := c.tab.main; main.next != "" && main.hold.After(deadline) {
		deadline, failure = main.hold, errSlow // messages wait for the navigation
	}
	for p := range b.parked {
		if c.scripted && p.since.After(c.started) {
			return time.Time{}, ErrParked
		}
	}
	if since := b.mayBlock(c.tab); !since.IsZero() && !c.byBrowser {
		if blocked := latest(since, c.started).Add(blockedWait); blocked.Before(deadline) {
			return blocked, ErrParked
		}
	}
	return deadline, failure
}

// mayBlock says when an XMLHttpRequest of a tab was last parked, if one still is. It may be a synchronous one.
func (b *Browser) mayBlock(t *tab) (since time.Time) {
	for p := range b.parked {
		if r := b.requests[p.request]; r != nil && r.tab == t && r.Type == "XHR" {
			since = latest(since, p.since)
		}
	}
	return since
}

// obstacle says what keeps a tab from answering.
func (b *Browser) obstacle(t *tab) error {
	switch {
	case t.broken != nil:
		return t.broken
	case b.dialogOver(t) != nil:
		return ErrDialog
	case b.isParked(t.main):
		return ErrParked
	}
	return nil
}

// interrupted reports whether a call ended because the page went on to something else.
func interrupted(err error) bool {
	return errors.Is(err, ErrDialog) || errors.Is(err, ErrParked) || errors.Is(err, errLeft) || errors.Is(err, errClosed)
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
