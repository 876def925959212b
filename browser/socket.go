package browser

import (
	"context"
	"net/http"
	"time"

	"belay/allowlist"
	"belay/browser/gate"
	"belay/browser/protocol"
	"belay/browser/wall"
)

// socketMessage is the WebSocket side of a request.
type socketMessage struct {
	head    []string
	verdict chan bool
}

func (m *socketMessage) answer(send bool) {
	select {
	case m.verdict <- send:
	default:
	}
}

// Message judges a WebSocket's handshake or outgoing message like any other request, for the wall.
func (b *guarded) Message(ctx context.Context, m wall.Message) bool {
	socket := &socketMessage{head: m.Head, verdict: make(chan bool, 1)}
	r := &gate.Request{
		Request: protocol.Request{Method: "SEND", URL: m.URL, Type: protocol.WebSocket, Header: http.Header{}, Body: m.Data, Binary: m.Binary},
		Socket:  m.Socket, Arrived: time.Now(), Handle: &passage{socket: socket},
	}
	if r.From, _ = allowlist.ParseURL(m.Origin); m.Data == nil {
		r.Method = "CONNECT"
	}
	if !b.do(func() { b.admit(r) }) {
		return false
	}
	select {
	case send := <-socket.verdict:
		return send
	case <-ctx.Done():
		b.report(gate.Heard{Socket: m.Socket, Closed: true})
	case <-b.ctx.Done():
	}
	return false
}

// Heard is the wall's word that a socket's server has spoken, or that the socket has closed.
func (b *guarded) Heard(socket int, said []byte, closed bool) {
	if b.unanswered.Load() {
		b.report(gate.Heard{Socket: socket, Said: said, Closed: closed})
	}
}
