package devtools

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha1" //nolint:gosec // the WebSocket handshake
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"

	"github.com/gobwas/ws"
	"github.com/gobwas/ws/wsutil"
)

const (
	maxCommand = 256 << 20 // bytes; Playwright sends an upload inside a command
	maxUnread  = 512 << 20 // bytes of replies and events that a client has not taken
)

// socket is a client's WebSocket. One goroutine reads it and another writes it.
type socket struct {
	net.Conn
	in  *wsutil.Reader
	out *bufio.Writer
}

// accept shakes hands without a library, since they all refuse the key that rod sends.
func accept(w http.ResponseWriter, r *http.Request) (*socket, error) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	proof := sha1.Sum([]byte(r.Header.Get("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11")) //nolint:gosec // as above
	fmt.Fprintf(conn, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Accept: %s\r\n\r\n",
		base64.StdEncoding.EncodeToString(proof[:]))
	return &socket{Conn: conn, in: wsutil.NewServerSideReader(buffered.Reader), out: bufio.NewWriterSize(conn, 64<<10)}, nil
}

func (s *socket) read() (ws.OpCode, []byte, error) {
	header, err := s.in.NextFrame()
	if err != nil {
		return 0, nil, err
	}
	if header.Length > maxCommand {
		return 0, nil, errTooLarge
	}
	data := bytes.NewBuffer(make([]byte, 0, header.Length+bytes.MinRead)) // further frames of the message are rare
	if _, err = data.ReadFrom(io.LimitReader(s.in, maxCommand+1)); data.Len() > maxCommand {
		err = errTooLarge
	}
	return header.OpCode, data.Bytes(), err
}

var errTooLarge = fmt.Errorf("a DevTools command was larger than %d MB", maxCommand>>20)

// outgoing is a message for a client. What takes time is left to render, which is not called on
// Chromium's reader. The zero value ends the connection.
type outgoing struct {
	size   int
	render func() ws.Frame
}

// outbox holds what a client has not been sent yet, so that a slow one never stalls the browser's gates.
type outbox struct {
	wake chan struct{}

	mu      sync.Mutex
	waiting []outgoing
	size    int
}

// put reports whether there was room.
func (o *outbox) put(message outgoing) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.size += message.size; o.size > maxUnread {
		return false
	}
	o.waiting = append(o.waiting, message)
	select {
	case o.wake <- struct{}{}:
	default:
	}
	return true
}

// send writes the messages in order, until ctx ends or one of them closes the socket.
func (o *outbox) send(ctx context.Context, s *socket) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.wake:
		}
		o.mu.Lock()
		batch := o.waiting
		o.waiting, o.size = nil, 0
		o.mu.Unlock()
		for _, message := range batch {
			if message.render == nil || ws.WriteFrame(s.out, message.render()) != nil {
				_ = s.out.Flush()
				return
			}
		}
		if s.out.Flush() != nil {
			return
		}
	}
}
