package inbox

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gobwas/ws"
)

// liveSocket is a WebSocket on which the inbox writes and a page only listens.
type liveSocket struct{ net.Conn }

// acceptSocket shakes hands with one of the inbox's own pages, and replies to any other request. gone ends when the page leaves.
func (s *Server) acceptSocket(w http.ResponseWriter, r *http.Request) (_ liveSocket, gone context.Context, ok bool) {
	// A handshake is a GET, which the protection against other origins lets pass.
	if origin := r.Header.Get("Origin"); origin != "" {
		if from, err := url.Parse(origin); err != nil || !strings.EqualFold(from.Host, r.Host) && !strings.EqualFold(from.Host, s.publicHost()) {
			http.Error(w, "The request comes from another origin.", http.StatusForbidden)
			return liveSocket{}, nil, false
		}
	}
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		http.Error(w, "This address is a WebSocket.", http.StatusUpgradeRequired)
		return liveSocket{}, nil, false
	}
	conn, buffered, _, err := ws.HTTPUpgrader{Protocol: func(string) bool { return true }}.Upgrade(r, w) // the protocol is the page's key
	if err != nil {
		if conn != nil {
			_ = conn.Close()
		}
		return liveSocket{}, nil, false
	}
	socket := liveSocket{conn}
	gone, leave := context.WithCancel(s.closing)
	context.AfterFunc(gone, func() { _ = conn.Close() })
	go func() {
		defer leave()
		socket.answerPings(buffered)
	}()
	return socket, gone, true
}

// answerPings keeps a proxy content, and returns at anything that is not a ping or a pong.
func (s liveSocket) answerPings(in io.Reader) {
	for {
		header, err := ws.ReadHeader(in)
		if err != nil || header.OpCode != ws.OpPing && header.OpCode != ws.OpPong || header.Length > ws.MaxControlFramePayloadSize {
			return
		}
		payload := make([]byte, header.Length)
		if _, err := io.ReadFull(in, payload); err != nil {
			return
		}
		if ws.Cipher(payload, header.Mask, 0); header.OpCode == ws.OpPing {
			_ = s.send(ws.NewPongFrame(payload)) // the next read fails too
		}
	}
}

// send makes one Write, which a connection keeps whole.
func (s liveSocket) send(frame ws.Frame) error {
	data, err := ws.CompileFrame(frame)
	if err == nil {
		_ = s.SetWriteDeadline(time.Now().Add(2 * heartbeat))
		_, err = s.Write(data)
	}
	return err
}
