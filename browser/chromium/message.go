package chromium

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// message is a reply or an event.
type message struct {
	ID      int             `json:"id"`
	Session string          `json:"sessionId"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   *Error          `json:"error"`
}

// parse takes the envelope off a message. Chromium nearly always writes it one way, and then the content,
// which is often large and often unwanted, is not even scanned.
func parse(data []byte) (m message, ok bool) {
	body := bytes.TrimSuffix(data, []byte("}"))
	// The content is an object, so a string at the very end can only be the session.
	if rest, found := bytes.CutSuffix(body, []byte(`"`)); found {
		if at := bytes.LastIndex(rest, []byte(`},"sessionId":"`)); at >= 0 && len(rest)-at < 60 {
			body, m.Session = rest[:at+1], string(rest[at+len(`},"sessionId":"`):])
		}
	}
	if key, rest, _ := bytes.Cut(body, []byte(",")); bytes.HasSuffix(rest, []byte("}")) {
		if method, found := bytes.CutPrefix(key, []byte(`{"method":"`)); found {
			m.Method = string(bytes.TrimSuffix(method, []byte(`"`)))
			m.Params, ok = bytes.CutPrefix(rest, []byte(`"params":`))
		} else if id, err := strconv.Atoi(string(bytes.TrimPrefix(key, []byte(`{"id":`)))); err == nil {
			m.ID = id
			m.Result, ok = bytes.CutPrefix(rest, []byte(`"result":`))
		}
	}
	if ok {
		return m, true
	}
	var whole message
	err := json.Unmarshal(data, &whole)
	return whole, err == nil
}
