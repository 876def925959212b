package devtools

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/allowlist"
	"belay/browser/chromium"
	"belay/internal/lazy"
)

// A client's own routing works on pages, frames and workers. Chromium runs those interceptors before the
// browser's, where the gate is, so it judges a request as the client has rewritten it.
// Two interceptors on the browser have no such order. So a client that asks for one gets a routing.

// routing gives a client one Fetch domain for the whole browser, made of one on each target.
// Its fields are guarded by client.mu.
type routing struct {
	id      string // the browser session, unknown to the client, that the targets are attached through
	enable  chromium.Raw
	targets map[string]bool   // their sessions
	paused  map[string]string // the session of each request
}

// route is Fetch.enable and Fetch.disable.
func (c *client) route(cmd *command) error {
	c.mu.Lock()
	cmd.session.answersAuth = cmd.args["handleAuthRequests"] == true
	c.mu.Unlock()
	if cmd.session.kind != kindBrowser {
		c.forward(cmd)
		return nil
	}
	// The client's later commands wait, so that none starts a request that its routing would miss.
	r, err := c.routingOf(cmd.session, cmd.request())
	if err != nil {
		return err
	}
	c.mu.Lock()
	r.enable = cmd.request()
	targets := slices.Collect(maps.Keys(r.targets))
	c.mu.Unlock()
	for _, target := range targets {
		_ = c.conn.Call(c.ctx, target, cmd.request(), nil) // it may have closed, or have no requests of its own
	}
	c.reply(cmd, nil, nil)
	return nil
}

func (c *client) routingOf(s *session, enable chromium.Raw) (*routing, error) {
	if s.routing != nil {
		return s.routing, nil
	}
	var attached proto.TargetAttachToBrowserTargetResult
	if err := c.conn.Call(c.ctx, "", proto.TargetAttachToBrowserTarget{}, &attached); err != nil {
		return nil, err
	}
	r := &routing{id: string(attached.SessionID), enable: enable, targets: map[string]bool{}, paused: map[string]string{}}
	s.routing = r
	c.start(func() {
		<-c.ctx.Done()
		c.detach("", r.id)
	})
	c.conn.Claim(r.id, func(method string, params json.RawMessage) { c.onRoutingEvent(s, r, r.id, method, params) })
	return r, c.conn.Call(c.ctx, r.id, attachToAll, nil)
}

var attachToAll = proto.TargetSetAutoAttach{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: true}

func (c *client) onRoutingEvent(s *session, r *routing, from, method string, params json.RawMessage) {
	var event struct {
		targetEvent
		RequestID string `json:"requestId"`
	}
	if json.Unmarshal(params, &event) != nil {
		return
	}
	target := event.SessionID
	c.mu.Lock()
	enable := r.enable
	switch method {
	case "Target.attachedToTarget":
		if event.TargetInfo.isWeb() {
			r.targets[target] = true
		}
	case "Target.detachedFromTarget":
		delete(r.targets, target)
	case "Fetch.requestPaused", "Fetch.authRequired":
		r.paused[event.RequestID] = from
	}
	c.mu.Unlock()

	if method == "Target.attachedToTarget" {
		c.conn.Claim(target, func(method string, params json.RawMessage) { c.onRoutingEvent(s, r, target, method, params) })
		if event.TargetInfo.isWeb() {
			c.conn.Send(target, enable)
			c.conn.Send(target, attachToAll)
		}
		c.conn.Send(target, proto.RuntimeRunIfWaitingForDebugger{})
	} else if strings.HasPrefix(method, "Fetch.") {
		c.onEvent(s, method, params)
	}
}

// withhold keeps the headers that the client is not shown, since a client that changes one header sends them all.
func (c *client) withhold(s *session, params json.RawMessage) {
	if !mentionsCredentials(params) {
		return
	}
	paused, _ := decodeObject(params)
	headers := paused.list("responseHeaders")
	if headers == nil {
		for name, value := range paused.inner("request").inner("headers") {
			if !strings.EqualFold(name, "cookie") { // Chromium adds it again
				headers = append(headers, map[string]any{"name": name, "value": value})
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.withheld == nil {
		s.withheld = map[string][]any{}
	}
	s.withheld[paused.text("requestId")] = slices.DeleteFunc(headers, func(entry any) bool { return !isCredentialEntry(entry) })
}

// answerPaused is each of the Fetch commands about one paused request.
func (c *client) answerPaused(cmd *command) error {
	if err := staysOnTheWeb(cmd.args); err != nil {
		return err
	}
	s, id := cmd.session, cmd.args.text("requestId")
	target := s.id
	c.mu.Lock()
	withheld := s.withheld[id]
	if s.routing != nil {
		target = s.routing.paused[id]
	}
	if !strings.Contains(cmd.Method, "ResponseBody") {
		delete(s.withheld, id)
		if s.routing != nil {
			delete(s.routing.paused, id)
		}
	}
	c.mu.Unlock()
	if target == "" || s.kind == kindBrowser && s.routing == nil {
		return errors.New("no request of this client has that id")
	}
	if cmd.Method == "Fetch.continueRequest" && cmd.args["url"] == nil {
		restore(cmd.args, "headers", withheld)
	} else if cmd.Method == "Fetch.continueResponse" {
		restore(cmd.args, "responseHeaders", withheld)
	}
	c.relay(cmd, target, cmd.request())
	return nil
}

func restore(args object, key string, withheld []any) {
	given := args.list(key)
	for _, entry := range withheld {
		sameName := func(other any) bool {
			return strings.EqualFold(asObject(other).text("name"), asObject(entry).text("name"))
		}
		if given != nil && !slices.ContainsFunc(given, sameName) {
			args[key] = append(args.list(key), entry)
		}
	}
}

// challenge passes HTTP authentication to a session that asked to answer it, and reports whether there is one.
func (c *client) challenge(tab string, params json.RawMessage) bool {
	event, _ := decodeObject(params)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, s := range c.sessions {
		if s.answersAuth && (s.kind == kindBrowser || s.kind == kindPage && s.tab == tab) {
			c.challenges[event.text("requestId")] = true
			c.emit(s, "Fetch.authRequired", params)
			return true
		}
	}
	return false
}

// answerChallenge is the one command of a client that goes to the gate's session. It cannot change the request.
func (c *client) answerChallenge(cmd *command) error {
	id := cmd.args.text("requestId")
	c.mu.Lock()
	asked := c.challenges[id]
	delete(c.challenges, id)
	c.mu.Unlock()
	if !asked {
		return c.answerPaused(cmd)
	}
	c.relay(cmd, "", cmd.request())
	return nil
}

var (
	leadingScheme = lazy.Regexp(`^[^/?#]*:`)
	errLineBreak  = errors.New("a header or the status text holds a line break")
)

func breaksLine(text string) bool { return strings.ContainsAny(text, "\r\n\x00") }

// staysOnTheWeb refuses a rewrite or a made-up redirect to file: and the like, which Chromium would trust.
func staysOnTheWeb(args object) error {
	if args["binaryResponseHeaders"] != nil {
		return errors.New("give the headers as responseHeaders, so that they can be checked")
	}
	if breaksLine(args.text("responsePhrase")) {
		return errLineBreak
	}
	if args["url"] != nil {
		if _, err := allowlist.ParseURL(args.text("url")); err != nil {
			return err
		}
	}
	for _, entry := range args.list("responseHeaders") {
		name, value := asObject(entry).text("name"), asObject(entry).text("value")
		if strings.Contains(name, ":") || breaksLine(name+value) {
			return errLineBreak
		}
		if strings.EqualFold(strings.TrimSpace(name), "location") && leadingScheme().MatchString(value) {
			if _, err := allowlist.ParseURL(value); err != nil {
				return err
			}
		}
	}
	return nil
}
