package page

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"belay/internal/lazy"
)

// listLength is how many requests, and console messages, are kept for each tab.
const listLength = 2000

var secretHeader = lazy.Regexp(`(?i)cookie|authorization|authenticat|token|secret|session|api-?key|x-auth|csrf|xsrf`)

// ring keeps the last listLength items.
type ring[T any] struct{ items []T }

func (r *ring[T]) add(item T) {
	if len(r.items) == listLength {
		r.items = r.items[1:]
	}
	r.items = append(r.items, item)
}

// Request is one request of a page.
type Request struct {
	Index             int // from 1, since the tab's document was requested
	Method, URL, Type string
	Status            int
	StatusText        string
	Failure           string

	id, frame, session string
	tab                *tab
	sent, received     json.RawMessage // headers
	hasBody            bool
	reused             bool // the page's process had it in memory
	expected           bool // to be answered, unlike a poll
	unread             bool // the page has its response and has not asked for the body, so its end may never be reported
	whole              bool // the page can use its body only once that has ended, so it is no stream
	began, hold        time.Time
	newsAfter          time.Time // when its silence probably means that it waits for news; zero if it never does
	fileName           rawName
	downloaded         bool
}

// shapesPage reports whether the outcome of an action can depend on the request. Documents count through their frames.
func (r *Request) shapesPage() bool {
	return r.Type == "XHR" || r.Type == "Fetch" || r.Type == "Script" || r.Type == "Stylesheet"
}

func (r *Request) endpoint() string {
	endpoint, _, _ := strings.Cut(r.URL, "?")
	return endpoint
}

type response struct {
	Status     int
	StatusText string
	MimeType   string
	Headers    json.RawMessage
}

type requestEvent struct {
	RequestID, LoaderID, FrameID, Type, ErrorText string
	Request                                       struct {
		URL, Method, PostData string
		HasPostData           bool
		Headers               json.RawMessage
	}
	Response, RedirectResponse *response
	DataLength                 int
	HasExtraInfo               bool
}

func (b *Browser) followRequests() {
	onRequest := func(method string, handle func(r *Request, e *requestEvent)) {
		on(b, method, func(_ *tab, session string, e *requestEvent) {
			if r := b.requests[e.RequestID]; r != nil {
				r.session = session // a cross-site frame's document ends in a session other than the one it began in
				handle(r, e)
			}
		})
	}
	on(b, "Network.requestWillBeSent", b.requestSent)
	onRequest("Network.requestServedFromCache", func(r *Request, _ *requestEvent) { r.reused = true })
	onRequest("Network.responseReceived", func(r *Request, e *requestEvent) {
		r.answer(e.Response)
		r.countDrawing(e.Response.MimeType)
		if e.HasExtraInfo && !r.fileName.heard && namesAFile(r.received) {
			r.fileName.due = time.Now().Add(announcedWait)
		}
		// Chromium itself reads WebAssembly, unseen by the hook.
		r.unread = r.Type == "Fetch" && e.Response.MimeType != "application/wasm" && slices.Contains(b.settledFrames(), b.frames[r.frame])
		r.whole = r.whole || r.Type == "Script" || r.Type == "XHR" && strings.HasSuffix(e.Response.MimeType, "/json")
		r.holdForMore()
		r.guessByHead()
	})
	onRequest("Network.dataReceived", func(r *Request, e *requestEvent) {
		if r.holdForMore(); e.DataLength > 0 {
			r.newsAfter = time.Time{}
		}
	})
	onRequest("Network.loadingFinished", b.requestEnded)
	onRequest("Network.loadingFailed", b.requestEnded)
}

// followSockets makes settling wait for a socket to open and greet, and for the answer to a message.
func (b *Browser) followSockets() {
	on(b, "Network.webSocketCreated", func(*tab, string, *struct{}) { b.action.socket = time.Now().Add(streamWait) })
	on(b, "Network.webSocketHandshakeResponseReceived", func(*tab, string, *struct{}) {
		if !b.action.socketSent && !b.action.socket.IsZero() {
			b.action.socket = time.Now().Add(greetingWait)
			b.action.events++
		}
	})
	on(b, "Network.webSocketFrameSent", func(*tab, string, *struct{}) {
		b.action.socket, b.action.socketSent = time.Now().Add(streamWait), true
	})
	for _, method := range []string{"Network.webSocketFrameReceived", "Network.webSocketClosed"} {
		on(b, method, func(*tab, string, *struct{}) {
			if !b.action.socket.IsZero() {
				b.action.socket = time.Time{}
				b.action.events++
			}
		})
	}
}

func (b *Browser) requestSent(t *tab, session string, e *requestEvent) {
	if earlier := b.requests[e.RequestID]; earlier != nil {
		earlier.answer(e.RedirectResponse)
	}
	if strings.HasPrefix(e.Request.URL, "data:") {
		return
	}
	r := &Request{
		Method: e.Request.Method, URL: e.Request.URL, Type: e.Type, Index: 1,
		id: e.RequestID, frame: e.FrameID, session: session, tab: t, sent: e.Request.Headers, hasBody: e.Request.HasPostData,
		began: time.Now(),
	}
	if n := len(t.network.items); n > 0 {
		r.Index = t.network.items[n-1].Index + 1
	}
	if b.muted == 0 {
		t.network.add(r)
	}
	b.requests[r.id] = r

	switch {
	case !r.shapesPage():
		r.hold = time.Now().Add(loadWait)
	case b.isSharedWorker(r.id):
	case b.isPolling(r.Method + r.URL + e.Request.PostData):
	case t.slowEndpoints[r.endpoint()], longPoll().MatchString(r.endpoint()), e.LoaderID == "": // a worker's script ends in its own session
		r.hold = time.Now().Add(streamWait)
	default:
		r.hold, r.expected = time.Now().Add(requestWait), true
		b.action.guessByRepeat(r)
	}
}

func (r *Request) answer(response *response) {
	if response != nil {
		r.Status, r.StatusText, r.received = response.Status, response.StatusText, response.Headers
	}
}

func (r *Request) holdForMore() {
	switch {
	case !r.hold.After(time.Now()):
	case r.whole && r.expected:
		r.hold = time.Now().Add(requestWait)
	default:
		r.hold = time.Now().Add(streamWait)
	}
}

func (b *Browser) requestEnded(r *Request, e *requestEvent) {
	delete(b.requests, r.id)
	maps.DeleteFunc(b.parked, func(p *parking, _ bool) bool { return p.request == r.id })
	r.Failure = e.ErrorText
	if r.Type != "XHR" && r.Type != "Fetch" {
		r.tab.main.progress()
	}
	if r.Type == "Document" && r.frame == r.tab.id && e.ErrorText != "" {
		r.tab.failure = e.ErrorText
	}
	if r.shapesPage() && !r.hold.IsZero() {
		b.action.events++
		if time.Now().Before(r.hold) {
			delete(r.tab.slowEndpoints, r.endpoint())
			b.action.noteAnswer(r)
		}
	}
}

func (r *Request) stopAwaiting() {
	r.noteIfSlow()
	r.hold = time.Time{}
}

// startLists begins a tab's lists anew with the request for its new document.
func (t *tab) startLists(loaderID string) {
	t.status = 0
	start := slices.IndexFunc(t.network.items, func(r *Request) bool { return r.id == loaderID })
	if start < 0 {
		start = len(t.network.items)
	}
	t.network.items = slices.Clone(t.network.items[start:])
	for i, r := range t.network.items {
		if r.Index = i + 1; r.id == loaderID {
			t.status = r.Status
		}
	}
}

// lastRequest finds one of the tab's requests, which may have ended, or gives nil.
func (t *tab) lastRequest(matches func(*Request) bool) *Request {
	for _, r := range slices.Backward(t.network.items) {
		if matches(r) {
			return r
		}
	}
	return nil
}

// Requests lists the current tab's requests since its document was requested.
func (b *Browser) Requests() ([]Request, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	list := locked(b, func() (list []Request) {
		for _, r := range t.network.items {
			list = append(list, *r)
		}
		return list
	})
	redact := b.Options().Redact
	for i := range list {
		list[i].URL = redact(list[i].URL)
	}
	return list, nil
}

// Headers writes out the headers of a request or of its response, without any that can hold a credential.
func (b *Browser) Headers(r Request, ofResponse bool) string {
	data := r.sent
	if ofResponse {
		data = r.received
	}
	var headers map[string]string
	_ = json.Unmarshal(data, &headers) // there are none before the response
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if !secretHeader().MatchString(name) {
			fmt.Fprintf(&out, "%s: %s\n", strings.ToLower(name), headers[name])
		}
	}
	return b.Options().Redact(out.String())
}

// Body returns the body of a request or of its response, if it is text and Chromium still has it.
func (b *Browser) Body(ctx context.Context, r Request, ofResponse bool) (string, error) {
	method := "Network.getResponseBody"
	if !ofResponse {
		if method = "Network.getRequestPostData"; !r.hasBody {
			return "", nil
		}
	}
	var reply struct {
		Body, PostData string
		Base64Encoded  bool
	}
	if err := b.call(ctx, r.tab, r.session, raw(method, params{"requestId": r.id}), &reply); err != nil {
		return "", fmt.Errorf("the body is not available: %w", err)
	}
	body := reply.Body + reply.PostData
	if reply.Base64Encoded {
		data, err := base64.StdEncoding.DecodeString(body)
		if err != nil || !utf8.Valid(data) {
			return fmt.Sprintf("(%d bytes that are not text)", len(data)), nil
		}
		body = string(data)
	}
	return b.Options().Redact(body), nil
}
