package devtools

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/go-rod/rod/lib/proto"

	"belay/browser/chromium"
)

const (
	kindBrowser = "browser"
	kindPage    = "page"
)

// webKinds are the targets that a client may attach to. The full build's own user interface is made of others.
var webKinds = []string{kindPage, "tab", "iframe", "worker", "shared_worker", "service_worker", "worklet", "shared_storage_worklet"}

// session is a client's attachment to one target.
type session struct {
	id, kind string
	parent   *session
	tab      string // the target id of the page that it is or is part of
	context  string
	input    *tabInput // of its tab; nil outside one

	// Guarded by client.mu.
	wantsDownloads bool
	answersAuth    bool
	routing        *routing
	withheld       map[string][]any // by paused request, the headers that the client was not shown
}

type targetInfo struct {
	TargetID         string `json:"targetId"`
	Type             string `json:"type"`
	URL              string `json:"url"`
	BrowserContextID string `json:"browserContextId"`
}

// targetEvent is the part of the Target domain's events that is read.
type targetEvent struct {
	SessionID  string     `json:"sessionId"`
	TargetInfo targetInfo `json:"targetInfo"`
}

func (t targetInfo) isWeb() bool {
	scheme, _, _ := strings.Cut(t.URL, ":")
	return slices.Contains(webKinds, t.Type) && slices.Contains([]string{"", "http", "https", "about", "data", "blob", "chrome-error"}, scheme)
}

func (c *client) adopt(s *session) {
	c.mu.Lock()
	if c.sessions != nil {
		c.sessions[c.nameOf(s)] = s
	}
	c.mu.Unlock()
	c.conn.Claim(s.id, func(method string, params json.RawMessage) { c.onEvent(s, method, params) })
}

// detach ends a session. Chromium lets a target that waited for it go on.
func (c *client) detach(parent, id string) {
	c.conn.Send(parent, proto.TargetDetachFromTarget{SessionID: proto.TargetSessionID(id)})
}

// onEvent runs on Chromium's reader.
func (c *client) onEvent(s *session, method string, params json.RawMessage) {
	pass := true
	switch method {
	case "Target.attachedToTarget", "Target.detachedFromTarget", "Target.targetCreated", "Target.targetInfoChanged":
		var event targetEvent
		pass = json.Unmarshal(params, &event) == nil && c.onTarget(s, method, event)
	case "Fetch.requestPaused":
		c.withhold(s, params)
	case "Browser.downloadWillBegin", "Page.downloadWillBegin", "Browser.downloadProgress", "Page.downloadProgress":
		c.onDownload(s, method, params)
		return
	}
	if pass {
		c.emit(s, method, params)
	}
}

// onTarget keeps the list of sessions, and reports whether the client may hear of the target.
func (c *client) onTarget(parent *session, method string, event targetEvent) bool {
	target := event.TargetInfo
	visible := target.isWeb() || target.Type == kindBrowser
	switch method {
	case "Target.detachedFromTarget":
		return c.forget(event.SessionID)
	case "Target.attachedToTarget":
		if !visible {
			c.conn.Claim(event.SessionID, func(string, json.RawMessage) {})
			c.conn.Send(event.SessionID, proto.RuntimeRunIfWaitingForDebugger{})
			c.detach(parent.id, event.SessionID)
			return false
		}
		s := &session{id: event.SessionID, kind: target.Type, parent: parent, tab: parent.tab, input: parent.input, context: target.BrowserContextID}
		if s.kind == kindPage {
			s.tab, s.input = target.TargetID, newTabInput(c.ctx)
		}
		c.adopt(s)
	}
	return visible
}

// forget drops a session with those below it, and reports whether the client had it.
func (c *client) forget(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	gone := c.sessions[id]
	if gone == nil || gone == c.root {
		return false
	}
	if gone.kind == kindPage {
		gone.input.drop()
	}
	for name, s := range c.sessions {
		for above := s; above != nil; above = above.parent {
			if above == gone {
				delete(c.sessions, name)
			}
		}
	}
	return true
}

// listTargets leaves out those that the client cannot attach to.
func (c *client) listTargets(cmd *command) error {
	c.conn.Go(cmd.session.id, cmd.request(), func(result json.RawMessage, err error) {
		found, _ := decodeObject(result)
		if err == nil {
			found["targetInfos"] = slices.DeleteFunc(found.list("targetInfos"), func(entry any) bool {
				return !targetInfo{Type: asObject(entry).text("type"), URL: asObject(entry).text("url")}.isWeb()
			})
		}
		c.reply(cmd, encode(found), err)
	})
	return nil
}

// createContext makes a context that stays behind the wall.
func (c *client) createContext(cmd *command) error {
	for name, value := range cmd.args {
		if name != "disposeOnDetach" && value != nil && value != "" {
			return errOwnProxy
		}
	}
	cmd.args = object{"disposeOnDetach": cmd.args["disposeOnDetach"] == true}
	c.conn.Go(cmd.session.id, cmd.request(), func(result json.RawMessage, err error) {
		if made, _ := decodeObject(result); err == nil {
			c.downloadByDefault(made.text("browserContextId"))
			c.conn.Send("", chromium.AllowCopying(made.text("browserContextId")))
		}
		c.reply(cmd, result, err)
	})
	return nil
}
