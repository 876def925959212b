package devtools

import (
	"bytes"
	"encoding/json"
	"errors"

	quickjson "github.com/segmentio/encoding/json"

	"belay/browser/chromium"
)

// command is a client's call. Its params are passed on unread unless its method has a check.
type command struct {
	ID        int64           `json:"id"`
	Method    string          `json:"method"`
	SessionID string          `json:"sessionId"`
	Params    json.RawMessage `json:"params"`

	session *session
	// args are the params of a checked method. They are encoded again for Chromium, which so reads exactly what was checked.
	args object
}

// quickDepth bounds the stack of the quick parser, which has no limit on nesting of its own.
const quickDepth = 50_000

// parseCommand checks that all of data is JSON, and keeps parts of it. Playwright sends a third of a megabyte
// to each page, which the standard library would scan three times.
func parseCommand(data []byte) (*command, error) {
	cmd := &command{}
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > quickDepth {
		return cmd, json.Unmarshal(data, cmd)
	}
	rest, err := quickjson.Parse(data, cmd, quickjson.DontCopyRawMessage)
	if err == nil && len(rest) > 0 {
		err = errNotOneObject
	}
	return cmd, err
}

var errNotOneObject = errors.New("text follows the command")

func (cmd *command) readArgs() (err error) {
	cmd.args, err = decodeObject(cmd.Params)
	return err
}

func (cmd *command) request() chromium.Raw {
	switch {
	case cmd.args != nil:
		return chromium.Raw{Method: cmd.Method, Params: cmd.args}
	case cmd.Params != nil:
		return chromium.Raw{Method: cmd.Method, Params: chromium.Encoded(cmd.Params)}
	}
	return chromium.Raw{Method: cmd.Method}
}
