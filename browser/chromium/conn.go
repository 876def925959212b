package chromium

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/go-rod/rod/lib/proto"
)

var (
	// ErrClosed means that the browser has ended.
	ErrClosed = errors.New("the browser has closed")
	// ErrDetached means that the tab, frame or worker of a call went away before it answered.
	ErrDetached = errors.New("the page has closed")
)

// Error is Chromium's refusal of a call.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Raw is a request that rod's types lack. Params may be Encoded.
type Raw struct {
	Method string
	Params any
}

// Encoded is the params of a Raw that are sent as they are. The caller has checked that they are one JSON value.
type Encoded []byte

// ProtoReq returns the method's name.
func (r Raw) ProtoReq() string { return r.Method }

// Conn is a DevTools client. The browser itself is the session "".
//
// Handlers and reply callbacks run on one reader, in the order of Chromium's messages. They must not
// block, and so may use Send and Go but not Call.
type Conn struct {
	wake chan struct{}
	done chan struct{}

	mu       sync.Mutex
	lastID   int
	outbox   []byte
	pending  map[int]pendingCall // nil once closed
	handlers map[string][]func(session string, params json.RawMessage)
	claims   map[string]func(method string, params json.RawMessage)
}

type pendingCall struct {
	session string
	reply   func(json.RawMessage, error)
}

// newConn speaks NUL-separated JSON until in ends.
func newConn(in io.Reader, out io.Writer) *Conn {
	c := &Conn{
		wake:     make(chan struct{}, 1),
		done:     make(chan struct{}),
		pending:  map[int]pendingCall{},
		claims:   map[string]func(string, json.RawMessage){},
		handlers: map[string][]func(string, json.RawMessage){},
	}
	go c.read(in)
	go c.write(out)
	return c
}

// On adds a handler for one kind of event.
func (c *Conn) On(method string, handle func(session string, params json.RawMessage)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handlers[method] = append(c.handlers[method], handle)
}

// Claim sends a session's events to handle and to no handler of On, until the session is detached.
func (c *Conn) Claim(session string, handle func(method string, params json.RawMessage)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claims[session] = handle
}

// Send sends a request and ignores its reply.
func (c *Conn) Send(session string, request proto.Request) { c.Go(session, request, nil) }

// Call sends a request and decodes its reply into result, which may be nil.
func (c *Conn) Call(ctx context.Context, session string, request proto.Request, result any) error {
	return c.Start(session, request)(ctx, result)
}

// Start sends a request now and returns the wait for its reply, so that requests can overlap.
func (c *Conn) Start(session string, request proto.Request) (wait func(ctx context.Context, result any) error) {
	var data json.RawMessage
	answered := make(chan error, 1)
	c.Go(session, request, func(result json.RawMessage, err error) {
		data = result
		answered <- err
	})
	return func(ctx context.Context, result any) error {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case err := <-answered:
			if err != nil || result == nil {
				return err
			}
			return json.Unmarshal(data, result)
		}
	}
}

// Go sends a request without waiting, and calls reply, which may be nil, exactly once.
func (c *Conn) Go(session string, request proto.Request, reply func(result json.RawMessage, err error)) {
	if err := c.enqueue(session, request, reply); err != nil && reply != nil {
		reply(nil, err)
	}
}

func (c *Conn) enqueue(session string, request proto.Request, reply func(json.RawMessage, error)) error {
	var params any = request
	if raw, ok := request.(Raw); ok {
		params = raw.Params
	}
	encoded, isEncoded := params.(Encoded)
	if isEncoded {
		params = nil
	}
	body, err := json.Marshal(struct {
		Method  string `json:"method"`
		Session string `json:"sessionId,omitempty"`
		Params  any    `json:"params,omitempty"`
	}{request.ProtoReq(), session, params})
	if err != nil {
		return fmt.Errorf("the parameters of %s are not JSON", request.ProtoReq()) // err may quote them
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pending == nil {
		return ErrClosed
	}
	c.lastID++
	if reply != nil {
		c.pending[c.lastID] = pendingCall{session, reply}
	}
	c.outbox = fmt.Appendf(slices.Grow(c.outbox, len(body)+len(encoded)+32), `{"id":%d,%s`, c.lastID, body[1:len(body)-1])
	if isEncoded {
		c.outbox = append(append(c.outbox, `,"params":`...), encoded...)
	}
	c.outbox = append(c.outbox, '}', 0)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return nil
}

// write runs apart from callers, so that a browser that stops reading stalls none of them.
func (c *Conn) write(out io.Writer) {
	for {
		select {
		case <-c.done:
			return
		case <-c.wake:
		}
		c.mu.Lock()
		batch := c.outbox
		c.outbox = nil
		c.mu.Unlock()
		if _, err := out.Write(batch); err != nil {
			return // the reader sees the same end
		}
	}
}

func (c *Conn) read(in io.Reader) {
	reader := bufio.NewReaderSize(in, 64<<10)
	for {
		data, err := readMessage(reader)
		if err != nil {
			break
		}
		if m, ok := parse(data); ok {
			c.deliver(m)
		}
	}
	c.mu.Lock()
	pending := c.pending
	c.pending = nil
	c.mu.Unlock()
	for _, call := range pending {
		call.reply(nil, ErrClosed)
	}
	close(c.done)
}

func (c *Conn) deliver(m message) {
	c.mu.Lock()
	call, awaited := c.pending[m.ID]
	delete(c.pending, m.ID)
	handlers, claim := c.handlers[m.Method], c.claims[m.Session]
	c.mu.Unlock()

	var detached proto.TargetDetachedFromTarget
	if m.Method == detached.ProtoEvent() && json.Unmarshal(m.Params, &detached) == nil {
		c.abandon(string(detached.SessionID))
	}
	switch {
	case m.Method != "" && claim != nil:
		claim(m.Method, m.Params)
	case m.Method != "":
		for _, handle := range handlers {
			handle(m.Session, m.Params)
		}
	case awaited && m.Error != nil:
		call.reply(nil, m.Error)
	case awaited:
		call.reply(m.Result, nil)
	}
}

// abandon fails the calls of a session that has ended, which Chromium never answers.
func (c *Conn) abandon(session string) {
	var abandoned []pendingCall
	c.mu.Lock()
	delete(c.claims, session)
	for id, call := range c.pending {
		if call.session == session {
			abandoned = append(abandoned, call)
			delete(c.pending, id)
		}
	}
	c.mu.Unlock()
	for _, call := range abandoned {
		call.reply(nil, ErrDetached)
	}
}
