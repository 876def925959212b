package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/signin"
)

// passage is what the loop keeps about a request, as its Handle.
type passage struct {
	socket       *socketMessage // set for a WebSocket
	signIn       signin.Judgement
	mustDownload bool   // an asset host may answer it with a file, but not with a page
	admitted     bool   // its credential card showed it
	unpark       func() // set while it is held
	endOnce      func() // set while the wall keeps it from being sent again
	left         time.Time
	redirect     int // the status of the redirect that answered it
}

func passageOf(r *gate.Request) *passage { return r.Handle.(*passage) }

// pausedRequest is the part of Fetch.requestPaused that belay reads.
type pausedRequest struct {
	RequestID           string `json:"requestId"`
	NetworkID           string `json:"networkId"`
	FrameID             string `json:"frameId"`
	ResourceType        string `json:"resourceType"`
	RedirectedRequestID string `json:"redirectedRequestId"`
	Request             struct {
		URL             string            `json:"url"`
		Method          string            `json:"method"`
		Headers         map[string]string `json:"headers"`
		HasPostData     bool              `json:"hasPostData"`
		PostDataEntries []struct {
			Bytes  *[]byte `json:"bytes"` // absent for a file, a stream, or a body over chromium.MaxBody
			Size   int     `json:"size"`  // of such a body
			Digest string  `json:"digest"`
		} `json:"postDataEntries"`
	} `json:"request"`

	ResponseStatusCode  int                      `json:"responseStatusCode"`
	ResponseErrorReason string                   `json:"responseErrorReason"`
	ResponseHeaders     []proto.FetchHeaderEntry `json:"responseHeaders"`
}

// onPaused runs on the DevTools reader. A request for which the queue has no room fails.
func (b *guarded) onPaused(params json.RawMessage) {
	arrived := time.Now()
	if len(b.queue) < maxQueuedRequests {
		b.urge(func() { b.takePaused(params, arrived) })
		return
	}
	var paused struct{ RequestID string }
	if json.Unmarshal(params, &paused) == nil {
		b.fail(paused.RequestID, proto.NetworkErrorReasonBlockedByClient)
	}
}

func (b *guarded) takePaused(params json.RawMessage, arrived time.Time) {
	var paused pausedRequest
	switch err := json.Unmarshal(params, &paused); {
	case err != nil:
		b.fail(paused.RequestID, proto.NetworkErrorReasonBlockedByClient)
	case paused.ResponseStatusCode != 0 || paused.ResponseErrorReason != "":
		b.takeResponse(&paused)
	default:
		r := paused.request()
		r.Arrived, r.Frame = arrived, b.frameOf(paused.FrameID)
		r.LoadsTab = r.Type == protocol.Document && b.isTab(paused.FrameID)
		b.admit(r)
	}
}

// admit gives a new request its ruling, and hands it to the gate.
func (b *guarded) admit(r *gate.Request) {
	r.Ruling = b.judge(r)
	b.feed(gate.Paused{Request: r})
}

func (p *pausedRequest) request() *gate.Request {
	r := &gate.Request{ID: p.RequestID, NetworkID: p.NetworkID, Previous: p.RedirectedRequestID, Handle: &passage{}}
	r.Method, r.URL, r.Type = p.Request.Method, p.Request.URL, p.ResourceType
	r.Header = make(http.Header, len(p.Request.Headers))
	for name, value := range p.Request.Headers {
		r.Header.Set(name, value)
	}
	if r.Method != http.MethodGet || r.Type == protocol.Document || r.Type == "XHR" || r.Type == "Fetch" {
		r.From, _ = allowlist.ParseURL(cmp.Or(r.Header.Get("Origin"), r.Header.Get("Referer")))
	}
	r.Partial = p.Request.HasPostData && len(p.Request.PostDataEntries) == 0
	for _, entry := range p.Request.PostDataEntries {
		if r.Partial = r.Partial || entry.Bytes == nil; entry.Bytes != nil {
			r.Body = append(r.Body, *entry.Bytes...)
		} else if entry.Digest != "" { // these words stand for it on its card, and tell it from another
			r.Body = fmt.Appendf(r.Body, "(%s, too large to show, with the digest %s)", humanize.Bytes(uint64(entry.Size)), entry.Digest)
		}
	}
	return r
}

func (b *guarded) frameOf(id string) gate.Frame {
	info, _ := b.pages.Frame(id)
	return gate.Frame{ID: id, Parent: info.Parent, Tab: info.Tab, URL: info.URL, Current: id != "" && info.Tab == b.pages.CurrentTab()}
}

// isTab reports whether a frame is a tab rather than a frame inside a page.
func (b *guarded) isTab(id string) bool {
	if frame, known := b.pages.Frame(id); known {
		return frame.Main
	}
	// A popup's first request can come before the driver has heard of it. A tab's id is that of its frame.
	var found proto.TargetGetTargetInfoResult
	err := b.conn.Call(b.ctx, "", proto.TargetGetTargetInfo{TargetID: proto.TargetTargetID(id)}, &found)
	return err == nil && found.TargetInfo.Type == proto.TargetTargetInfoTypePage
}

// park tells the driver not to wait for a held request.
func (b *guarded) park(r *gate.Request) {
	if p := passageOf(r); p.unpark == nil {
		p.unpark = b.pages.Park(r.NetworkID, r.Frame.ID, r.LoadsTab)
	}
}

func (p *passage) resume() {
	if p.unpark != nil {
		p.unpark()
		p.unpark = nil
	}
}

// check asks whether the browser still has a request. No event says so when its page is left.
func (b *guarded) check(r *gate.Request) {
	b.conn.Go("", askAfter(r), func(_ json.RawMessage, err error) {
		if isGone(err) {
			b.report(gate.Gone{Request: r})
		}
	})
}

// checkHeld checks a question's requests and waits for the answers, since a press may come between two checks.
func (b *guarded) checkHeld(ctx context.Context, q *gate.Question) {
	var held []*gate.Request
	for changed := true; changed && b.do(func() { held = q.Held() }); { // a twin takes the place of one that is gone
		changed = false
		for _, r := range held {
			if r.Socket == 0 && isGone(b.conn.Call(ctx, "", askAfter(r), nil)) {
				changed = b.step(gate.Gone{Request: r})
			}
		}
	}
}

// askAfter asks for a response that there is not yet. What tells is how that fails.
func askAfter(r *gate.Request) proto.Request {
	return proto.FetchGetResponseBody{RequestID: proto.FetchRequestID(r.ID)}
}

// isGone reports whether the browser has answered that it does not have a request.
func isGone(err error) bool {
	return err != nil && strings.Contains(err.Error(), "Invalid InterceptionId")
}

// onFailed is called when a request fails, which for a held one means that the page gave up on it.
func (b *guarded) onFailed(params json.RawMessage) {
	var failed struct{ RequestID string }
	if json.Unmarshal(params, &failed) == nil && failed.RequestID != "" {
		b.report(gate.Aborted{NetworkID: failed.RequestID})
	}
}

func (b *guarded) onDialog(params json.RawMessage) {
	var dialog struct{ FrameID, Type string }
	if json.Unmarshal(params, &dialog) == nil {
		b.report(gate.DialogOpened{Frame: dialog.FrameID, Type: dialog.Type})
	}
}

// onLeave is called when a frame shows another document or is gone.
func (b *guarded) onLeave(frame string) {
	b.urge(func() {
		b.watch.FrameLeft(frame)
		isTab := frame == b.pages.CurrentTab()
		if isTab {
			b.notes.leavePage()
		}
		b.feed(gate.Left{Frame: frame, IsTab: isTab})
	})
}

// onRules follows a change to the run's sites and marks, which holds for what already waits too.
func (b *guarded) onRules() {
	sites := b.run.Sites()
	listed := func(site allowlist.Address) bool { return sites.Match(site).Allowed }
	for rule, site := range b.visits.Range {
		if listed(site.(allowlist.Address)) {
			b.visits.Delete(rule) // or it would outlast revoking
		}
	}
	b.wall.Recheck()
	b.report(gate.RulesChanged{Listed: listed})
}
