package agent

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The methods that a bridge or a stream's transport treats apart from the rest.
const (
	methodInitialize  = "initialize"
	methodInitialized = "notifications/initialized"
	methodCancelled   = "notifications/cancelled"
	methodListen      = "subscriptions/listen"
	methodListTools   = "tools/list"
	methodCallTool    = "tools/call"
	methodPing        = "ping"
)

const lostCall = "Unknown: belay stopped while this call was under way, so it may or may not have happened. " +
	"Do not repeat it before you have checked. The next call gets a new browser."

// Stream is a connection to a run in the daemon.
type Stream interface {
	io.ReadWriteCloser
	CloseWrite() error
}

// Bridge passes messages between a client and the daemon. When the daemon goes, the client stays: its next
// request opens a new run. No request is ever sent twice, except those that only set up the session.
type Bridge struct {
	// Reconnect opens a new run. If it is nil, the bridge ends with its first.
	Reconnect func(context.Context) (Stream, error)
	// Tell shows a line to the user.
	Tell func(string)

	writing sync.Mutex
	client  io.Writer

	mu       sync.Mutex
	daemon   Stream        // nil while there is none
	relayed  chan struct{} // closed once all that the last daemon sent is passed on
	waiting  map[jsonrpc.ID]string
	greeting []*jsonrpc.Request              // how the client began its session
	listens  map[jsonrpc.ID]*jsonrpc.Request // its subscriptions
}

// Serve returns when the client has gone or ctx ends, or with an error if the daemon has gone for good.
func (b *Bridge) Serve(ctx context.Context, first Stream, in io.Reader, out io.Writer) error {
	b.client, b.waiting, b.listens = out, map[jsonrpc.ID]string{}, map[jsonrpc.ID]*jsonrpc.Request{}
	var lost <-chan struct{}
	if relayed := b.use(ctx, first, bufio.NewReader(first)); b.Reconnect == nil {
		lost = relayed
	}
	left, drained := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(drained)
		eachLine(bufio.NewReader(in), func(line []byte) { b.forward(ctx, line) })
		close(left)
		b.mu.Lock()
		daemon, relayed := b.daemon, b.relayed
		b.mu.Unlock()
		if daemon != nil {
			_ = daemon.CloseWrite()
		}
		<-relayed
	}()
	select {
	case <-ctx.Done():
	case <-drained:
	case <-lost:
		select {
		case <-left:
		default:
			return errors.New("the surrounding run has ended")
		}
	}
	return nil
}

// eachLine calls use with each line and its newline, until the input ends. A line that is too long is cut short.
func eachLine(in *bufio.Reader, use func(line []byte)) {
	var line bytes.Buffer
	for err := error(nil); err == nil; line.Reset() {
		if err = readLine(in, &line); line.Len() > 0 {
			use(append(bytes.TrimSuffix(line.Bytes(), []byte("\n")), '\n'))
		}
	}
}

// decode returns the messages of a line. What is no message is left to the daemon, which says what is wrong.
func decode(line []byte) (messages []jsonrpc.Message) {
	parts := []json.RawMessage{line}
	if line = bytes.TrimSpace(line); bytes.HasPrefix(line, []byte("[")) {
		parts = nil
		_ = json.Unmarshal(line, &parts)
	}
	for _, part := range parts {
		if message, err := jsonrpc.DecodeMessage(part); err == nil {
			messages = append(messages, message)
		}
	}
	return messages
}

func requestsIn(line []byte) (requests []*jsonrpc.Request) {
	for _, message := range decode(line) {
		if request, ok := message.(*jsonrpc.Request); ok {
			requests = append(requests, request)
		}
	}
	return requests
}

// forward sends a line of the client's to the daemon, or answers it.
func (b *Bridge) forward(ctx context.Context, line []byte) {
	requests := requestsIn(line)
	for {
		daemon, relayed := b.note(requests)
		if daemon != nil {
			if written, _ := daemon.Write(line); written > 0 || !b.takeBack(requests) {
				return // a broken stream ends the relay, which answers what waits
			}
			_ = daemon.Close()
		}
		<-relayed
		err := errors.New("the surrounding run has ended")
		// Only real work brings back a daemon that a person may have stopped.
		if b.Reconnect != nil && slices.ContainsFunc(requests, func(r *jsonrpc.Request) bool { return r.IsCall() && r.Method != methodPing }) {
			if err = b.reconnect(ctx); err == nil {
				continue
			}
		}
		for _, request := range requests {
			b.fail(request.ID, request.Method, "Error: nothing was done, because belay cannot be reached: "+err.Error())
		}
		return
	}
}

// note keeps what a new daemon would need to know of requests. With a daemon, it counts them as sent.
func (b *Bridge) note(requests []*jsonrpc.Request) (daemon Stream, relayed <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, request := range requests {
		switch {
		case request.Method == methodCancelled:
			var cancelled mcp.CancelledParams
			_ = json.Unmarshal(request.Params, &cancelled)
			id, _ := jsonrpc.MakeID(cancelled.RequestID) // with none, nothing is cancelled
			delete(b.listens, id)
			delete(b.waiting, id)
		case request.Method == methodInitialized && len(b.greeting) == 1, request.Method == methodInitialize && b.greeting == nil && b.daemon != nil:
			b.greeting = append(b.greeting, request)
		}
		if b.daemon != nil && request.IsCall() && request.Method == methodListen {
			b.listens[request.ID] = request
		} else if b.daemon != nil && request.IsCall() {
			b.waiting[request.ID] = request.Method
		}
	}
	return b.daemon, b.relayed
}

// takeBack forgets requests that never left, unless the relay has already answered them as lost.
func (b *Bridge) takeBack(requests []*jsonrpc.Request) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, request := range requests {
		if request.Method == methodInitialize && b.daemon != nil {
			b.greeting = nil
		}
		delete(b.waiting, request.ID)
		delete(b.listens, request.ID)
	}
	return b.daemon != nil
}

// reconnect opens a new run, and sets up its session as the client did the first.
func (b *Bridge) reconnect(ctx context.Context) error {
	daemon, err := b.Reconnect(ctx)
	if err != nil {
		return err
	}
	b.mu.Lock()
	greeting, listens := slices.Clone(b.greeting), slices.Collect(maps.Values(b.listens))
	b.mu.Unlock()
	replies := bufio.NewReader(daemon)
	for _, request := range slices.Concat(greeting, listens) {
		err = writeMessage(daemon, request)
		for answered := request.Method != methodInitialize; err == nil && !answered; {
			var line []byte
			line, err = replies.ReadBytes('\n') // the client has had its reply
			answered = len(requestsIn(line)) == 0
		}
		if err != nil {
			_ = daemon.Close()
			return err
		}
	}
	b.use(ctx, daemon, replies)
	// The new daemon may have other tools, and cannot know that the client has a list.
	changed := jsonrpc.Request{Method: "notifications/tools/list_changed"}
	if len(greeting) > 0 {
		b.send(&changed)
	}
	for _, listen := range listens {
		changed.Params, _ = json.Marshal(mcp.ToolListChangedParams{Meta: mcp.Meta{mcp.MetaKeySubscriptionID: listen.ID.Raw()}})
		b.send(&changed)
	}
	return nil
}

func (b *Bridge) use(ctx context.Context, daemon Stream, replies *bufio.Reader) <-chan struct{} {
	relayed := make(chan struct{})
	b.mu.Lock()
	defer b.mu.Unlock()
	b.daemon, b.relayed = daemon, relayed
	go func() {
		defer close(relayed)
		defer daemon.Close()
		defer context.AfterFunc(ctx, func() { _ = daemon.Close() })()
		b.relay(replies)
	}()
	return relayed
}

// relay passes on all that a daemon sends, and then answers what it has left unanswered.
func (b *Bridge) relay(replies *bufio.Reader) {
	for {
		line, err := replies.ReadBytes('\n')
		if err != nil { // half a line is of no use to the client
			break
		}
		b.write(line)
		for _, message := range decode(line) {
			if response, ok := message.(*jsonrpc.Response); ok {
				b.answered(response)
			}
		}
	}
	b.mu.Lock()
	lost := b.waiting
	b.daemon, b.waiting = nil, map[jsonrpc.ID]string{}
	b.mu.Unlock()
	for id, method := range lost {
		if method == methodCallTool {
			b.fail(id, method, lostCall)
		} else {
			b.fail(id, method, "belay stopped before it answered: ask again")
		}
	}
}

func (b *Bridge) answered(response *jsonrpc.Response) {
	b.mu.Lock()
	method := b.waiting[response.ID]
	delete(b.waiting, response.ID)
	delete(b.listens, response.ID)
	b.mu.Unlock()
	var list struct{ Tools []struct{} }
	if method == methodListTools && json.Unmarshal(response.Result, &list) == nil && len(list.Tools) > maxTools {
		b.Tell(TooManyTools(len(list.Tools)))
	}
}

// fail answers a request in the daemon's place. A tool's failure is a result, so that the model reads it.
func (b *Bridge) fail(id jsonrpc.ID, method, text string) {
	response := &jsonrpc.Response{ID: id}
	switch {
	case !id.IsValid():
		return
	case method == methodPing:
		response.Result = json.RawMessage("{}")
	case method == methodCallTool:
		response.Result, _ = json.Marshal(map[string]any{"resultType": "complete", "isError": true, "content": []mcp.Content{&mcp.TextContent{Text: text}}})
	default:
		response.Error = &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: text}
	}
	b.send(response)
}

func (b *Bridge) send(message jsonrpc.Message) {
	b.writing.Lock()
	defer b.writing.Unlock()
	_ = writeMessage(b.client, message) // a client that has gone also ends its input
}

func (b *Bridge) write(line []byte) {
	b.writing.Lock()
	defer b.writing.Unlock()
	_, _ = b.client.Write(line)
}

func writeMessage(w io.Writer, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err == nil {
		_, err = w.Write(append(data, '\n'))
	}
	return err
}
