package fake

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"
)

const maxRequest = 100 << 20

// Mishap is something that goes wrong with the next requests to a route.
type Mishap struct {
	Route     string // such as "POST bill"
	After     int    // how many requests go well first
	Times     int    // 0 means once
	Committed bool   // the request takes effect first
	// Until, if set, keeps the request in flight after Reply, and commits it when closed.
	Until <-chan struct{}
	// Reply answers in place of the server. If it is nil, the server answers 429.
	Reply http.HandlerFunc
}

// Inject queues mishaps. Those for one route happen in order.
func (s *Server) Inject(mishaps ...Mishap) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, mishap := range mishaps {
		s.mishaps = append(s.mishaps, &mishap)
	}
}

// Recover forgets the mishaps that have not happened yet.
func (s *Server) Recover() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mishaps = nil
}

// Disconnect closes the connection without a reply.
func Disconnect(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

// Hang never replies.
func Hang(w http.ResponseWriter, r *http.Request) {
	<-r.Context().Done()
	Disconnect(w, r)
}

// Body replies with exactly this, as a gateway in front of the service might.
func Body(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// Shape is one of the ways in which QuickBooks writes a fault.
type Shape int

// The shapes of a fault.
const (
	Plain Shape = iota
	InQuery
	InUpload
	LowerCase
	XML
)

// Fault replies with a fault of that code.
func Fault(status int, shape Shape, code, message string) http.HandlerFunc {
	return Body(status, string(faultBody(shape, code, message)))
}

func faultBody(shape Shape, code, message string) []byte {
	inner := Record{"Fault": Record{"type": "ValidationFault", "Error": []Record{
		{"code": code, "Message": "An error has occurred", "Detail": message, "element": ""},
	}}}
	switch shape {
	case InQuery:
		return encode(Record{"QueryResponse": inner})
	case InUpload:
		return encode(Record{"AttachableResponse": []Record{inner}})
	case LowerCase:
		return encode(Record{"time": 1760000000000, "fault": Record{"type": "AUTHENTICATION", "error": []Record{
			{"code": code, "message": message, "detail": nil},
		}}})
	case XML:
		return fmt.Appendf(nil, `<?xml version="1.0" encoding="UTF-8" standalone="yes"?><IntuitResponse xmlns="http://schema.intuit.com/finance/v3">`+
			`<Fault type="SERVICE"><Error code="%s"><Message>%s</Message></Error></Fault></IntuitResponse>`, code, message)
	default:
		return encode(inner)
	}
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// reply is the server's answer to one request.
type reply struct {
	status  int
	body    []byte
	settled chan struct{} // not nil while its request is in flight
}

// handler answers a request whose body has been read. It runs with the server's lock held.
type handler func(r *http.Request, body []byte) *reply

func (s *Server) route(name string, handle handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		if err != nil {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		time.Sleep(time.Duration(s.latency.Load()))
		r.Body = io.NopCloser(bytes.NewReader(body))
		w.Header().Set("Content-Type", "application/json")
		mishap := s.receive(w, r, r.Method+" "+cmp.Or(name, r.PathValue("entity")), body)
		switch {
		case mishap == nil:
			answer := s.answer(r, body, handle)
			w.WriteHeader(answer.status)
			_, _ = w.Write(answer.body)
			return
		case mishap.Until != nil:
			s.commitLater(r, body, handle, mishap.Until)
		case mishap.Committed:
			s.answer(r, body, handle)
		}
		if mishap.Reply == nil {
			Fault(http.StatusTooManyRequests, XML, "3001", "message=ThrottleExceeded; errorCode=003001; statusCode=429")(w, r)
			return
		}
		mishap.Reply(w, r)
	}
}

// receive notes a request and returns the mishap that befalls it, if any.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, route string, body []byte) *Mishap {
	s.mu.Lock()
	defer s.mu.Unlock()
	query := r.URL.Query()
	s.requests = append(s.requests, Request{Route: route, RequestID: query.Get("requestid"), Query: query.Get("query"), Body: body})
	w.Header().Set("intuit_tid", fmt.Sprintf("1-fake-%d", len(s.requests)))
	at := slices.IndexFunc(s.mishaps, func(m *Mishap) bool { return m.Route == route })
	if at < 0 {
		return nil
	}
	mishap := s.mishaps[at]
	if mishap.After--; mishap.After >= 0 {
		return nil
	}
	if mishap.Times--; mishap.Times <= 0 {
		s.mishaps = slices.Delete(s.mishaps, at, at+1)
	}
	if mishap.Reply == nil && s.switches.SendsRetryAfter {
		w.Header().Set("Retry-After", "1")
	}
	return mishap
}

func (s *Server) answer(r *http.Request, body []byte, handle handler) *reply {
	for {
		s.mu.Lock()
		answer := handle(r, body)
		s.mu.Unlock()
		if answer.settled == nil {
			return answer
		}
		select {
		case <-answer.settled:
		case <-s.done:
			return &reply{status: http.StatusServiceUnavailable}
		}
	}
}

func (s *Server) commitLater(r *http.Request, body []byte, handle handler, until <-chan struct{}) {
	r = r.Clone(context.WithoutCancel(r.Context()))
	id, flight := r.URL.Query().Get("requestid"), &reply{settled: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies[id] = flight
	s.late.Go(func() {
		select {
		case <-until:
		case <-s.done:
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.replies, id)
		handle(r, body)
		close(flight.settled)
	})
}
