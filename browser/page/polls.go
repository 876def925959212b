package page

import (
	"regexp"
	"sync"
	"time"
)

// A poll asks for news, and is no part of an action's outcome. These are the ways to know one.

const (
	pollAfter = 3 // identical requests in one action, after which they are polling
	// slowerBy is how many times as long as the request before it one for news is given.
	slowerBy = 4
)

// longPoll matches the usual names of addresses that answer only when there is news.
var longPoll = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[^/]/(.*[/_-])?((long[_-]?)?poll(ing)?|bus|cometd?|socket\.io|sockjs|signalr|listen|sse)(/|$)`)
})

// asksForNews matches a query that says how much the page knows already, or how long the site may wait for more.
var asksForNews = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[?&]((since|wait|watch)\w*|last\w*(id|seq)|\w*(timeout|poll)\w*)=`)
})

// namesNews matches addresses that may be for news, or for any list.
var namesNews = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)[^/]/_?(events|changes|updates|watch|subscribe)(/|$)`)
})

// isOpenForNews reports whether a site has sent the head of its answer and nothing more, at an address that suggests
// why. An ordinary answer's head comes with the start of its body.
func (r *Request) isOpenForNews() bool {
	return r.Status != 0 && !r.bodyBegun && r.Type != "Script" && (namesNews().MatchString(r.endpoint()) || asksForNews().MatchString(r.URL))
}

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

// patienceFor is how long an action waits for a request's answer. A page that has just read an address, and then asks
// it what is new, is probably polling. As that is not certain, the request still counts as overdue afterwards.
func (a *action) patienceFor(r *Request) time.Duration {
	if took, answered := a.answers[r.endpoint()]; answered && r.Method == "GET" && asksForNews().MatchString(r.URL) {
		return min(max(slowerBy*took, streamWait), requestWait)
	}
	return requestWait
}

// noteIfSlow remembers the address of a request that has had the longest wait in vain, so that the next one there is taken for a poll.
func (r *Request) noteIfSlow() {
	if r.shapesPage() && r.isOverdue() && time.Since(r.began) > requestWait && len(r.tab.slowEndpoints) < listLength {
		r.tab.slowEndpoints[r.endpoint()] = true
	}
}
