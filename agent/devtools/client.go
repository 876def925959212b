package devtools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-rod/rod/lib/proto"
	"github.com/gobwas/ws"

	"belay/browser"
	"belay/browser/chromium"
)

// Protocol error codes, as Chromium uses them.
const (
	codeFailed     = -32000
	codeNoSession  = -32001
	codeBadRequest = -32600
	codeNoMethod   = -32601
)

// client is one connection. It has a session of its own with the browser, and can use only that
// session and those attached through it: never the ones that belay's gates are on.
type client struct {
	*Endpoint
	script *browser.Script
	conn   *chromium.Conn
	ctx    context.Context
	hangUp context.CancelFunc
	outbox outbox
	root   *session

	mu         sync.Mutex
	tasks      sync.WaitGroup
	sessions   map[string]*session // by the client's id for them
	challenges map[string]bool     // the gate's requests whose HTTP authentication it was asked to answer
	contexts   map[string]bool     // the browser contexts that it has set downloads for
}

func newClient(ctx context.Context, e *Endpoint, script *browser.Script) (*client, error) {
	var attached proto.TargetAttachToBrowserTargetResult
	if err := script.Conn().Call(ctx, "", proto.TargetAttachToBrowserTarget{}, &attached); err != nil {
		return nil, err
	}
	c := &client{
		Endpoint: e, script: script, conn: script.Conn(), outbox: outbox{wake: make(chan struct{}, 1)},
		sessions: map[string]*session{}, contexts: map[string]bool{}, challenges: map[string]bool{},
	}
	c.ctx, c.hangUp = context.WithCancel(ctx)
	c.root = &session{id: string(attached.SessionID), kind: kindBrowser}
	c.connected.Add(1)
	c.adopt(c.root)
	c.downloadByDefault("")
	script.OnChallenge(c.ctx, c.challenge)
	return c, nil
}

func (c *client) serve(s *socket) {
	context.AfterFunc(c.ctx, func() { _ = s.Close() })
	c.start(func() {
		defer c.hangUp()
		c.outbox.send(c.ctx, s)
	})
	c.start(func() {
		select {
		case <-c.script.Done():
			c.hangUp()
		case <-c.ctx.Done():
		}
	})
	for {
		code, data, err := s.read()
		switch {
		case errors.Is(err, errTooLarge):
			c.Tell("A client was disconnected: " + err.Error())
			return
		case err != nil:
			return
		case code == ws.OpClose:
			c.sendFrame(ws.NewCloseFrame(data))
			c.put(outgoing{})
		case code == ws.OpPing:
			c.sendFrame(ws.NewPongFrame(data))
		case code.IsData():
			c.dispatch(data)
		}
	}
}

// start runs a task that close waits for.
func (c *client) start(task func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessions != nil {
		c.tasks.Go(task)
	}
}

// close withdraws the client's cards, and ends its sessions.
func (c *client) close() {
	c.hangUp()
	c.mu.Lock()
	c.sessions = nil
	c.mu.Unlock()
	if c.connected.Add(-1) == 0 {
		c.script.Abandon()
	}
	c.tasks.Wait()
	c.detach("", c.root.id)
}

func (c *client) dispatch(data []byte) {
	c.script.Busy()
	cmd, err := parseCommand(data)
	if err != nil {
		c.reply(cmd, nil, &chromium.Error{Code: codeBadRequest, Message: "A command is a JSON object with an id and a method"})
		return
	}
	c.mu.Lock()
	cmd.session = c.sessions[cmd.SessionID]
	c.mu.Unlock()
	if cmd.session != nil && cmd.session.input != nil && cmd.Method != "Input.dispatchKeyEvent" {
		cmd.session.input.typed = time.Time{} // it may move the focus
	}
	handle, listed := methods()[cmd.Method]
	switch {
	case cmd.session == nil:
		c.reply(cmd, nil, chromium.ErrDetached)
	case !listed:
		c.refuse(cmd, codeNoMethod, whyNot(cmd.Method))
	case handle == nil:
		c.inspectAndForward(cmd)
	case cmd.readArgs() != nil:
		c.refuse(cmd, codeBadRequest, "its params are not a JSON object")
	default:
		if err := handle(c, cmd); err != nil {
			c.refuse(cmd, codeFailed, err.Error())
		}
	}
}

// refuse also tells the terminal, since clients keep some errors to themselves.
func (c *client) refuse(cmd *command, code int, why string) {
	refusal := &chromium.Error{Code: code, Message: fmt.Sprintf("Refused: belay does not pass %.100s: %s", cmd.Method, why)}
	if code != codeNoMethod { // clients try many methods that they can do without
		c.tellOnce(refusal.Message)
	}
	if t := cmd.session.input; t != nil && cmd.Method == "DOM.setFileInputFiles" { // the one that a locator tries again
		t.fail(c.ctx, refusal)
	}
	c.reply(cmd, nil, refusal)
}

// forward passes a command to Chromium, and its answer to the client.
func (c *client) forward(cmd *command) {
	c.relay(cmd, cmd.session.id, cmd.request())
}

// relay gives a command the answer to a request on a session.
func (c *client) relay(cmd *command, session string, request chromium.Raw) {
	c.conn.Go(session, request, func(result json.RawMessage, err error) { c.reply(cmd, result, err) })
}

func (c *client) reply(cmd *command, result json.RawMessage, err error) {
	c.script.Busy()
	key, start := "result", fmt.Sprintf(`"id":%d`, cmd.ID)
	if err != nil {
		key, result = "error", encode(protocolError(err))
	}
	c.send(start, cmd.SessionID, cmd.Method, key, result)
}

func protocolError(err error) *chromium.Error {
	if own, ok := errors.AsType[*chromium.Error](err); ok {
		return own
	}
	if errors.Is(err, chromium.ErrDetached) {
		return &chromium.Error{Code: codeNoSession, Message: "Session with given id not found."}
	}
	return &chromium.Error{Code: codeFailed, Message: err.Error()}
}

func (c *client) emit(s *session, method string, params json.RawMessage) {
	c.send(`"method":"`+method+`"`, c.nameOf(s), method, "params", params)
}

// nameOf returns the client's id for a session. To the client, its root is the connection itself.
func (c *client) nameOf(s *session) string {
	if s == c.root {
		return ""
	}
	return s.id
}

// send is the one way to the client, and removes what it must not see.
func (c *client) send(start, session, method, key string, body json.RawMessage) {
	c.put(outgoing{size: len(body) + len(start), render: func() ws.Frame {
		if len(body) == 0 {
			body = json.RawMessage("{}")
		}
		if strings.HasSuffix(method, "Cookies") && bytes.Contains(body, []byte(`"httpOnly":true`)) {
			c.tellOnce(cookiesKept)
		}
		if body = withoutCredentials(method, body); !isPicture(method) {
			body = c.RedactJSON(body)
		}
		text := bytes.NewBuffer(make([]byte, 0, len(body)+128))
		fmt.Fprintf(text, `{%s,"%s":`, start, key)
		text.Write(body)
		if session != "" {
			fmt.Fprintf(text, `,"sessionId":%s`, encode(session))
		}
		text.WriteByte('}')
		return ws.NewTextFrame(text.Bytes())
	}})
}

func (c *client) sendFrame(frame ws.Frame) {
	c.put(outgoing{size: len(frame.Payload) + ws.MaxHeaderSize, render: func() ws.Frame { return frame }})
}

func (c *client) put(message outgoing) {
	if c.ctx.Err() == nil && !c.outbox.put(message) {
		c.Tell(fmt.Sprintf("A client was disconnected: it left more than %d MB of messages unread.", maxUnread>>20))
		c.hangUp()
	}
}
