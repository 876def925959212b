package wall

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/gobwas/ws"
	"golang.org/x/sync/semaphore"
)

const (
	maxMessage = 32 << 20 // bytes in one message, and in all that wait behind a held one
	maxWaiting = 1024     // messages; past either, the page's sending slows to a stop
)

// outgoing carries a page's messages to its server in order. Pings and pongs overtake a message
// that waits for a person, so that the server keeps the socket open meanwhile.
type outgoing struct {
	messages chan ws.Frame
	pings    chan ws.Frame
	room     *semaphore.Weighted
}

func newOutgoing() *outgoing {
	return &outgoing{messages: make(chan ws.Frame, maxWaiting), pings: make(chan ws.Frame, 1), room: semaphore.NewWeighted(maxMessage)}
}

// read queues whole messages until the browser hangs up. Only passing the size limit is an error.
func (o *outgoing) read(ctx context.Context, browser io.Reader) error {
	var message ws.Frame
	for {
		header, err := ws.ReadHeader(browser)
		if err != nil || header.Rsv != 0 || header.OpCode.IsReserved() {
			return nil //nolint:nilerr // the page has gone
		}
		if header.Length > int64(maxMessage-len(message.Payload)) {
			return fmt.Errorf("the page sent a WebSocket message of more than %d MB, so its socket was closed", maxMessage>>20)
		}
		payload := make([]byte, header.Length)
		if _, err := io.ReadFull(browser, payload); err != nil {
			return nil //nolint:nilerr // as above
		}
		ws.Cipher(payload, header.Mask, 0)
		switch frame := ws.NewFrame(header.OpCode, true, payload); header.OpCode {
		case ws.OpPing, ws.OpPong:
			put(ctx, o.pings, frame)
			continue
		case ws.OpContinuation:
			message.Payload = append(message.Payload, payload...)
		default:
			message = frame
		}
		if header.Fin {
			if message.Header.OpCode == ws.OpContinuation || o.room.Acquire(ctx, int64(len(message.Payload))) != nil {
				return nil //nolint:nilerr // as above
			}
			put(ctx, o.messages, message)
			message = ws.Frame{}
		}
	}
}

func put(ctx context.Context, queue chan<- ws.Frame, frame ws.Frame) {
	select {
	case queue <- frame:
	case <-ctx.Done():
	}
}

// send writes the messages that pass until ctx ends.
func (o *outgoing) send(ctx context.Context, server io.Writer, pass func(binary bool, data []byte) bool) {
	var pinging sync.WaitGroup
	defer pinging.Wait()
	pinging.Go(func() { drain(ctx, o.pings, func(frame ws.Frame) { writeFrame(server, frame) }) })
	drain(ctx, o.messages, func(frame ws.Frame) {
		defer o.room.Release(int64(len(frame.Payload)))
		if code := frame.Header.OpCode; code == ws.OpClose || pass(code == ws.OpBinary, frame.Payload) {
			writeFrame(server, frame)
		}
	})
}

func drain(ctx context.Context, queue <-chan ws.Frame, each func(ws.Frame)) {
	for ctx.Err() == nil {
		select {
		case frame := <-queue:
			each(frame)
		case <-ctx.Done():
		}
	}
}

// writeFrame makes one Write, which a connection keeps whole. The server's reader notices a failure.
func writeFrame(server io.Writer, frame ws.Frame) {
	if data, err := ws.CompileFrame(ws.MaskFrame(ws.NewFrame(frame.Header.OpCode, true, frame.Payload))); err == nil {
		_, _ = server.Write(data)
	}
}
