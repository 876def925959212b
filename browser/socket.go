package browser

import (
	"context"
	"net/http"

	"belay/browser/protocol"
	"belay/browser/wall"
)

// socketMessage is the WebSocket side of a request.
type socketMessage struct {
	origin  string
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
func (g *gate) Message(ctx context.Context, m wall.Message) bool {
	r := &request{
		Request: protocol.Request{Method: "SEND", URL: m.URL, Type: typeWebSocket, Header: http.Header{}, Body: m.Data, Binary: m.Binary},
		socket:  &socketMessage{origin: m.Origin, head: m.Head, verdict: make(chan bool, 1)},
	}
	if m.Data == nil {
		r.Method = "CONNECT"
	}
	g.events.push(func() { g.route(r) })
	select {
	case send := <-r.socket.verdict:
		return send
	case <-ctx.Done():
		g.events.push(func() {
			g.abandon("the page closed its connection", func(held *request) bool { return held == r })
		})
	case <-g.ctx.Done():
	}
	return false
}

// Heard is told of each message from a socket's server. This gate does not follow them.
func (*gate) Heard(int, bool) {}
