package browser

import (
	"encoding/base64"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/gate"
	"belay/browser/protocol"
)

// maxAnswer is the longest answer that is read for what it says about a change.
const maxAnswer = 4 << 20

// unfollow is called when a followed request has its answer's head, or will get none.
func (b *guarded) unfollow(r *gate.Request) {
	delete(b.followed, r.ID)
	if p := passageOf(r); p.endOnce != nil {
		p.endOnce()
		p.endOnce = nil
	}
}

// takeResponse tells the gate how a followed request was answered, and only then lets the page have the answer.
func (b *guarded) takeResponse(paused *pausedRequest) {
	pass := func() { b.conn.Send("", proto.FetchContinueRequest{RequestID: proto.FetchRequestID(paused.RequestID)}) }
	r := b.followed[paused.RequestID]
	if r == nil {
		b.fail(paused.RequestID, proto.NetworkErrorReasonAborted)
		return
	}
	b.unfollow(r)
	response := &Response{Status: paused.ResponseStatusCode, Header: http.Header{}}
	for _, entry := range paused.ResponseHeaders {
		response.Header.Add(entry.Name, entry.Value)
	}
	switch p := passageOf(r); {
	case paused.ResponseErrorReason != "":
		b.feed(b.broken(r))
		pass()
	case p.mustDownload && !response.redirects() && response.isPage():
		b.notes.add("An asset host answered with a page, which was not opened. To ask for it, navigate to " + r.URL)
		b.refuse(r)
	case response.redirects() || !response.saysMore():
		b.feed(responded(r, response))
		pass()
	default:
		b.workers.Go(func() {
			response.Body = b.bodyOf(r)
			b.do(func() { b.feed(responded(r, response)) })
			pass()
		})
	}
}

func (b *guarded) broken(r *gate.Request) gate.Broke {
	broke := gate.Broke{Request: r, Why: "the connection ended before the site answered", NeverLeft: b.wall.NeverLeft(r.Address, passageOf(r).left)}
	if broke.NeverLeft {
		broke.Why = "the site could not be reached: " + b.wall.Failure(r.Address)
	}
	return broke
}

// bodyOf gives nothing for a body that cannot be read. The status then decides alone.
func (b *guarded) bodyOf(r *gate.Request) []byte {
	var reply proto.FetchGetResponseBodyResult
	if b.conn.Call(b.ctx, "", proto.FetchGetResponseBody{RequestID: proto.FetchRequestID(r.ID)}, &reply) != nil {
		return nil
	}
	if !reply.Base64Encoded {
		return []byte(reply.Body)
	}
	body, _ := base64.StdEncoding.DecodeString(reply.Body)
	return body
}

// responded reads an answer for what it says about the change that it ends.
func responded(r *gate.Request, response *Response) gate.Responded {
	change := r.Change()
	first := passageOf(change)
	event := gate.Responded{Request: r, Status: response.Status, Redirects: response.redirects()}
	if !event.Redirects {
		answer := protocol.Answer{Status: response.Status, Header: response.Header, Body: response.Body, Redirect: first.redirect}
		event.End = protocol.Ending(change.Request, answer, r.URL)
		return event
	}
	if r == change {
		first.redirect = response.Status
	}
	resent := first.redirect == http.StatusTemporaryRedirect || first.redirect == http.StatusPermanentRedirect
	if next, err := url.Parse(response.Header.Get("Location")); err == nil && !resent {
		event.End = protocol.Ending(change.Request, protocol.Answer{Status: http.StatusOK, Redirect: first.redirect}, next.String())
	}
	return event
}

func (r *Response) redirects() bool { return r.Status/100 == 3 && r.Header.Get("Location") != "" }

func (r *Response) mediaType() string {
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return kind
}

func (r *Response) isAttachment() bool {
	disposition, _, _ := mime.ParseMediaType(r.Header.Get("Content-Disposition"))
	return disposition == "attachment"
}

func (r *Response) isPage() bool {
	kind := r.mediaType()
	return !r.isAttachment() && (kind == "" || strings.Contains(kind, "html") || strings.HasSuffix(kind, "xml"))
}

// saysMore reports whether the body can hold a refusal, and will end. The page waits while it is read.
func (r *Response) saysMore() bool {
	length, err := strconv.Atoi(r.Header.Get("Content-Length"))
	kind := r.mediaType()
	whole := r.isPage() || kind == "application/json" || strings.HasSuffix(kind, "+json") || err == nil && strings.HasPrefix(kind, "text/")
	return whole && !r.isAttachment() && length <= maxAnswer && r.Status != http.StatusNoContent && (err != nil || length > 0)
}
