package browser

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/gate"
	"belay/browser/protocol"
)

// Response is an answer that belay gives in place of a server.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Divert shows answer each request and WebSocket message that the gate lets through.
// If it returns a response, the page gets that and nothing is sent.
func (s *Session) Divert(answer func(protocol.Request) *Response) { s.divert.Store(&answer) }

func (s *Session) diverted(r *gate.Request) *Response {
	if answer := s.divert.Load(); answer != nil {
		return (*answer)(r.Request)
	}
	return nil
}

// send is the one way out for a request. It returns the event of one that ends here.
func (b *guarded) send(r *gate.Request, follow bool) gate.Event {
	p := passageOf(r)
	p.resume()
	if err := b.signer.Leaving(b.ctx, b.forSignIns(r), p.signIn); err != nil {
		b.refuse(r)
		return gate.Broke{Request: r, Why: err.Error(), NeverLeft: true}
	}
	if r.Class == gate.Read && r.Method == http.MethodPost && r.Type == protocol.Document {
		b.postedRead = r.ID
	}
	b.witness(r)
	response := b.session.diverted(r)
	switch {
	case p.socket != nil && response != nil:
		p.socket.answer(false)
		return gate.Heard{Socket: r.Socket}
	case p.socket != nil:
		p.socket.answer(true)
		return nil
	case response != nil:
		b.fulfil(r, response)
		return responded(r, response)
	}
	command := proto.FetchContinueRequest{RequestID: proto.FetchRequestID(r.ID), InterceptResponse: follow || p.mustDownload}
	if !command.InterceptResponse {
		b.conn.Send("", command)
		return nil
	}
	b.followed[r.ID] = r
	if p.left = time.Now(); follow && r.Change() == r {
		p.endOnce = b.wall.Once(r.Address)
	}
	b.conn.Go("", command, func(_ json.RawMessage, err error) {
		if isGone(err) {
			b.report(gate.Broke{Request: r, Why: "the page had stopped waiting for it", NeverLeft: true})
		} else if err != nil { // it may have left all the same
			b.report(gate.Broke{Request: r, Why: "the browser ended before the site answered"})
		}
	})
	return nil
}

// block ends a request that does not leave, in the way that its class calls for.
func (b *guarded) block(r *gate.Request) {
	passageOf(r).resume()
	switch r.Class {
	case gate.Report:
		b.dropReport(r)
		return
	case gate.Upgrade:
		b.fulfil(r, &Response{Status: http.StatusTemporaryRedirect, Header: http.Header{"Location": {"https" + r.URL[len("http"):]}}})
		return
	case gate.UnlistedAsset:
		b.reportBlocked(r)
	case gate.Forbidden:
		b.reportForbidden(r)
	default:
	}
	b.refuse(r)
}

func (b *guarded) refuse(r *gate.Request) {
	switch socket := passageOf(r).socket; {
	case socket != nil:
		socket.answer(false)
	case r.Type == protocol.Document:
		b.fail(r.ID, proto.NetworkErrorReasonAborted) // leaves the present page in place of an error page
	default:
		b.fail(r.ID, proto.NetworkErrorReasonBlockedByClient)
	}
}

func (b *guarded) fail(id string, reason proto.NetworkErrorReason) {
	b.conn.Send("", proto.FetchFailRequest{RequestID: proto.FetchRequestID(id), ErrorReason: reason})
}

// fulfil gives the page a response, and sends nothing.
func (b *guarded) fulfil(r *gate.Request, response *Response) {
	if socket := passageOf(r).socket; socket != nil {
		socket.answer(false)
		return
	}
	command := proto.FetchFulfillRequest{RequestID: proto.FetchRequestID(r.ID), ResponseCode: response.Status, Body: append([]byte{}, response.Body...)}
	for name, values := range response.Header {
		for _, value := range values {
			command.ResponseHeaders = append(command.ResponseHeaders, &proto.FetchHeaderEntry{Name: name, Value: value})
		}
	}
	b.conn.Send("", command)
}
