package browser

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"mime"
	"net/http"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/protocol"
	"belay/internal/plain"
)

const (
	typeDocument  = "Document"
	typeWebSocket = "WebSocket"
)

// request is one thing that a page is about to send: an HTTP request or a WebSocket message.
type request struct {
	protocol.Request
	id, networkID string
	frame         string
	previous      string         // the id of the request that was redirected here, if any
	socket        *socketMessage // set for a WebSocket

	address allowlist.Address // set by judge
	ruling  ruling
	resume  func() // set while it is held
	card    *card  // set while it is on one
	// outlived says that its page let go of it before it was on a card. It may be gone, or be kept
	// alive, or be the first of a new document whose arrival was reported late.
	outlived bool
	admitted bool // its credential card was approved
	awaited  bool // by a script's input, whose end withdraws its card

	cause   *act       // the action that it was held for, if any
	repeats []*request // its twins, which wait behind it
	behind  bool       // it is such a twin
	again   bool       // the same request was approved and sent before
	digest  requestKey // set by key
}

// shown is the request as it may appear on a card or in a record.
func (r *request) shown() protocol.Request {
	shown := r.Request
	shown.Header = shownHeaders(r.Header)
	if hide := r.ruling.hide; hide != nil {
		shown.URL, shown.Body = hide(r.URL), []byte(hide(string(r.Body)))
	}
	return shown
}

type requestKey [sha256.Size]byte

// key is the same for requests that would do the same.
func (r *request) key() requestKey {
	if r.digest != (requestKey{}) {
		return r.digest
	}
	sum := sha256.New()
	sum.Write([]byte(r.Method + " " + r.URL + "\n" + r.Header.Get("Content-Range") + "\n"))
	body := r.Body
	if _, options, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); options["boundary"] != "" {
		body = bytes.ReplaceAll(body, []byte(options["boundary"]), nil) // it is new each time
	}
	sum.Write(body)
	r.digest = requestKey(sum.Sum(nil))
	return r.digest
}

// operation is the same for requests of one kind, whatever their values.
func (r *request) operation() string { return r.ruling.finding.Operation }

// origin returns the origin of the page or worker that made the request, as the browser gives it.
func (r *request) origin() allowlist.Address {
	from := cmp.Or(r.Header.Get("Origin"), r.Header.Get("Referer"))
	if r.socket != nil {
		from = r.socket.origin
	}
	address, _ := allowlist.ParseURL(from)
	return address
}

// isGiven reports whether it stands for an address that the agent gave, before any tab has moved.
func (r *request) isGiven() bool { return r.id == "" && r.Type == typeDocument }

// isPrefetch reports whether the browser fetches an address in case it is wanted later. That can
// be before the page is read, and so before it is known what kind of control leads there.
func (r *request) isPrefetch() bool {
	return strings.HasPrefix(r.Header.Get("Sec-Purpose"), "prefetch")
}

// brief names the request in a note.
func (r *request) brief() string { return r.Method + " " + plain.Cut(r.shown().URL, maxNoteAddress) }

// pausedRequest is the part of Fetch.requestPaused that the gate reads.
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
			Bytes *[]byte `json:"bytes"` // absent for a file or a stream
		} `json:"postDataEntries"`
	} `json:"request"`

	ResponseStatusCode  int                      `json:"responseStatusCode"`
	ResponseErrorReason string                   `json:"responseErrorReason"`
	ResponseHeaders     []proto.FetchHeaderEntry `json:"responseHeaders"`
}

func (g *gate) onRequest(params json.RawMessage) {
	var paused pausedRequest
	err := json.Unmarshal(params, &paused)
	r := paused.request()
	switch {
	case err != nil:
		g.block(r)
	case paused.ResponseStatusCode != 0 || paused.ResponseErrorReason != "":
		g.onAssetResponse(r, &paused)
	default:
		g.route(r)
	}
}

func (p *pausedRequest) request() *request {
	r := &request{id: p.RequestID, networkID: p.NetworkID, frame: p.FrameID, previous: p.RedirectedRequestID}
	r.Method, r.URL, r.Type = p.Request.Method, p.Request.URL, p.ResourceType
	r.Header = make(http.Header, len(p.Request.Headers))
	for name, value := range p.Request.Headers {
		r.Header.Set(name, value)
	}
	r.Partial = p.Request.HasPostData && len(p.Request.PostDataEntries) == 0
	for _, entry := range p.Request.PostDataEntries {
		if entry.Bytes == nil {
			r.Partial = true
			continue
		}
		r.Body = append(r.Body, *entry.Bytes...)
	}
	return r
}

// Response is an answer that belay gives in place of a server.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
}

// Divert shows answer each request and WebSocket message that the gates let through.
// If it returns a response, the page gets that and nothing is sent.
func (s *Session) Divert(answer func(protocol.Request) *Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.divert = answer
}

func (s *Session) diverted(r *request) *Response {
	s.mu.Lock()
	answer := s.divert
	s.mu.Unlock()
	if answer == nil {
		return nil
	}
	return answer(r.Request)
}

// send lets a request leave.
func (g *gate) send(r *request) {
	if next, more := g.depart(r); more {
		g.conn.Send("", next)
	}
}

var errAbandoned = errors.New("the page stopped waiting for its request, so nothing was sent")

// sendApproved lets a request leave, and reports if the page has given up on it meanwhile.
func (g *gate) sendApproved(r *request) error {
	if next, more := g.depart(r); more && g.conn.Call(g.ctx, "", next, nil) != nil {
		return errAbandoned
	}
	return nil
}

// isGone reports whether the browser has dropped a paused request. No event says so when its page is left.
func (g *gate) isGone(r *request) bool {
	// This always fails, as there is no response yet. What tells is how.
	err := g.conn.Call(g.ctx, "", proto.FetchGetResponseBody{RequestID: proto.FetchRequestID(r.id)}, nil)
	return err != nil && strings.Contains(err.Error(), "Invalid InterceptionId")
}

// depart returns the command that sends a request on its way, if it takes one.
func (g *gate) depart(r *request) (next proto.Request, more bool) {
	if err := g.signer.Leaving(g.ctx, g.forSignIns(r, r.ruling), r.ruling.signIn); err != nil {
		g.notes.add("A request of the page was not sent: " + err.Error())
		g.block(r)
		return nil, false
	}
	response := g.session.diverted(r)
	switch {
	case r.socket != nil:
		r.socket.answer(response == nil)
		return nil, false
	case response != nil:
		return fulfilment(r, response), true
	}
	return proto.FetchContinueRequest{RequestID: proto.FetchRequestID(r.id), InterceptResponse: r.ruling.mustDownload}, true
}

// block fails a request.
func (g *gate) block(r *request) {
	if r.socket != nil {
		r.socket.answer(false)
		return
	}
	reason := proto.NetworkErrorReasonBlockedByClient
	if r.Type == typeDocument {
		reason = proto.NetworkErrorReasonAborted // leaves the present page in place of an error page
	}
	g.conn.Send("", proto.FetchFailRequest{RequestID: proto.FetchRequestID(r.id), ErrorReason: reason})
}

// answer gives the page a response, and sends nothing.
func (g *gate) answer(r *request, response *Response) {
	if r.socket != nil {
		r.socket.answer(false)
		return
	}
	g.conn.Send("", fulfilment(r, response))
}

func fulfilment(r *request, response *Response) proto.FetchFulfillRequest {
	command := proto.FetchFulfillRequest{
		RequestID: proto.FetchRequestID(r.id), ResponseCode: response.Status, Body: append([]byte{}, response.Body...),
	}
	for name, values := range response.Header {
		for _, value := range values {
			command.ResponseHeaders = append(command.ResponseHeaders, &proto.FetchHeaderEntry{Name: name, Value: value})
		}
	}
	return command
}
