package page

import (
	"net/http"
	"time"

	"belay/internal/lazy"
)

// A poll asks for news, and is no part of an action's outcome. These are the ways to know one.

const (
	pollAfter = 3 // identical requests in one action, after which they are polling
	// slowerBy is how many times as long as the request before it one for news is given.
	slowerBy = 4
)

// longPoll matches the usual names of addresses that answer only when there is news.
var longPoll = lazy.Regexp(`(?i)[^/]/(.*[/_-])?((long[_-]?)?poll(ing)?|bus|cometd?|socket\.io|sockjs|signalr|listen|sse)(/|$)`)

// asksForNews matches a query that says how much the page knows already, or how long the site may wait for more.
var asksForNews = lazy.Regexp(`(?i)[?&]((since|wait|watch)\w*|last\w*(id|seq)|\w*(timeout|poll)\w*)=`)

// namesNews matches addresses that may be for news, or for any list.
var namesNews = lazy.Regexp(`(?i)[^/]/_?(events|changes|updates|watch|subscribe)(/|$)`)

func (b *Browser) isPolling(request string) bool {
	if b.action.repeats == nil || len(b.action.repeats) > listLength {
		return b.action.repeats != nil
	}
	b.action.repeats[request]++
	return b.action.repeats[request] > pollAfter
}

func (a *action) noteAnswer(r *Request) {
	if a.answers != nil && len(a.answers) < listLength {
		a.answers[r.endpoint()] = time.Since(r.began)
	}
}

// guessByRepeat suspects a page that has just read an address, and now asks it what is new.
func (a *action) guessByRepeat(r *Request) {
	if took, answered := a.answers[r.endpoint()]; answered && r.Method == http.MethodGet && asksForNews().MatchString(r.URL) {
		r.newsAfter = time.Now().Add(max(slowerBy*took, streamWait))
	}
}

// guessByHead suspects an answer whose head has come, until its body begins. An ordinary answer brings both at once.
func (r *Request) guessByHead() {
	if r.Method == http.MethodGet && r.Type != "Script" && (namesNews().MatchString(r.endpoint()) || asksForNews().MatchString(r.URL)) {
		r.newsAfter = latest(r.newsAfter, time.Now().Add(streamWait))
	}
}

// holdIf says until when the request is waited for. The reply of an action that goes by a guess says that the page is still loading.
func (r *Request) holdIf(guessing bool) time.Time {
	if guessing && !r.newsAfter.IsZero() && r.newsAfter.Before(r.hold) {
		return r.newsAfter
	}
	return r.hold
}

// noteIfSlow remembers the address of a request that has had all its time in vain, so that the next one there is taken for a poll.
func (r *Request) noteIfSlow() {
	if r.shapesPage() && r.Status == 0 && !r.hold.IsZero() && time.Now().After(r.hold) && len(r.tab.slowEndpoints) < listLength {
		r.tab.slowEndpoints[r.endpoint()] = true
	}
}
