package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// lastRepliesTime is how long replies may still be written to a client that has stopped sending.
const lastRepliesTime = time.Second

// Serve speaks MCP for the run on a stream, until the client goes or ctx ends. It then closes the run.
func (r *Run) Serve(ctx context.Context, stream io.ReadWriteCloser) error {
	defer r.Close(stateDone)
	return r.speak(ctx, stream, func() { r.guard.Close(stateDone) })
}

// speak calls ended as soon as the client has no more to send.
func (r *Run) speak(ctx context.Context, stream io.ReadWriteCloser, ended func()) error {
	reader := &messageReader{ReadWriteCloser: stream, in: bufio.NewReader(stream)}
	transport := &streamTransport{
		Transport: &mcp.IOTransport{Reader: reader, Writer: stream},
		ended:     ended, answered: make(chan struct{}, 1),
	}
	ctx = context.WithValue(context.WithValue(ctx, streamRunKey{}, r), transportKey{}, transport)
	session, err := r.door.server(r.guard.Room()).Connect(withRunSource(ctx, r.source), transport, nil)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	return session.Wait()
}

// streamTransport reports the end of a client's input at once, even while calls wait on cards, and
// then lets the replies out, which the SDK would drop. The SDK also runs calls side by side, so the
// transport hands over a tool call only when the last has its place in the run's order.
type streamTransport struct {
	mcp.Transport
	mcp.Connection
	ended      func()
	unanswered atomic.Int64
	answered   chan struct{}
	lastCall   atomic.Pointer[arrival]
}

type transportKey struct{}

// arrival is a tool call on its way from the transport to the run.
type arrival struct {
	id     jsonrpc.ID
	extra  mcp.RequestExtra // which the SDK hands to the tool, and so names the call there
	placed context.Context
	place  context.CancelFunc
}

// placed lets a stream's next tool call in. Over HTTP there is nothing to do.
func placed(ctx context.Context, extra *mcp.RequestExtra) {
	if t, onStream := ctx.Value(transportKey{}).(*streamTransport); onStream {
		if last := t.lastCall.Load(); last != nil && &last.extra == extra {
			last.place()
		}
	}
}

// placingTime bounds the wait for a call that the SDK drops with no reply, or whose connection is slow to list its tools.
const placingTime = 20 * time.Second

func (t *streamTransport) Connect(ctx context.Context) (_ mcp.Connection, err error) {
	t.Connection, err = t.Transport.Connect(ctx)
	return t, err
}

func (t *streamTransport) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := t.Connection.Read(ctx)
	if request, ok := message.(*jsonrpc.Request); ok && request.IsCall() {
		t.unanswered.Add(1)
		if request.Method == methodCallTool {
			t.admit(ctx, request)
		}
	}
	if err == nil {
		return message, nil
	}
	t.ended()
	for late := time.After(lastRepliesTime); t.unanswered.Load() > 0; {
		select {
		case <-t.answered:
		case <-late:
			return nil, err
		}
	}
	return nil, err
}

func (t *streamTransport) admit(ctx context.Context, call *jsonrpc.Request) {
	if last := t.lastCall.Load(); last != nil {
		<-last.placed.Done()
	}
	next := &arrival{id: call.ID}
	next.placed, next.place = context.WithTimeout(ctx, placingTime)
	call.Extra = &next.extra
	t.lastCall.Store(next)
}

func (t *streamTransport) Write(ctx context.Context, message jsonrpc.Message) error {
	if response, ok := message.(*jsonrpc.Response); ok {
		if last := t.lastCall.Load(); last != nil && last.id == response.ID {
			last.place() // it never reached the run
		}
	}
	err := t.Connection.Write(ctx, message)
	if _, ok := message.(*jsonrpc.Response); ok && t.unanswered.Add(-1) == 0 {
		select {
		case t.answered <- struct{}{}:
		default:
		}
	}
	return err
}

// messageReader answers a line that is no message with an error. The SDK would end the session, and so the run.
type messageReader struct {
	io.ReadWriteCloser
	in   *bufio.Reader
	line bytes.Buffer
}

func (r *messageReader) Read(p []byte) (int, error) {
	for r.line.Len() == 0 {
		err := readLine(r.in, &r.line)
		line := bytes.TrimSpace(r.line.Bytes())
		if len(line) == 0 && err != nil {
			return 0, err
		}
		if problem := checkMessage(line, r.line.Len()); problem != nil {
			r.line.Reset()
			reply, _ := json.Marshal(map[string]any{"jsonrpc": "2.0", "id": nil, "error": problem})
			_, _ = r.Write(append(reply, '\n')) // the next read finds a broken stream
		} else {
			r.line = *bytes.NewBuffer(append(line, '\n')) // the SDK takes no space after a message
		}
	}
	return r.line.Read(p)
}

// readLine keeps little more of a line than a message may take.
func readLine(in *bufio.Reader, line *bytes.Buffer) error {
	for {
		part, err := in.ReadSlice('\n')
		if line.Len() <= maxMessage {
			line.Write(part)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func checkMessage(line []byte, size int) *jsonrpc.Error {
	messages := []json.RawMessage{bytes.Clone(line)} // a batch is decoded over it
	switch {
	case size >= maxMessage:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: fmt.Sprintf("a message holds less than %d MB: send less at once", maxMessage>>20)}
	case len(line) == 0:
		return nil
	case !json.Valid(line):
		return &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "that line is not JSON: send one whole JSON-RPC message on each line"}
	case line[0] == '[' && json.Unmarshal(line, &messages) == nil && len(messages) == 0:
		return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "that batch is empty: put a message in it"}
	}
	for _, message := range messages {
		if _, err := jsonrpc.DecodeMessage(message); err != nil {
			return &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: `that is not a JSON-RPC message: give it "jsonrpc": "2.0" and a "method"`}
		}
	}
	return nil
}
