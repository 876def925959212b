package protocol

import (
	"bytes"
	"cmp"
	"strings"
)

// MessageEnding reads what a socket's server says after a message. said is empty if it was too long to read.
// A sign of life answers nothing. An error turns the message down only if it bears that message's id.
func MessageEnding(sent Request, said []byte) (end End, answers bool) {
	reply := unframed(said)
	switch {
	case len(said) > 0 && isSignOfLife(said, reply):
		return End{}, false
	case reply == nil || !reportsError(reply):
		return End{State: Taken}, true
	}
	end = End{Unknown, short(cmp.Or(wordsIn(reply), "The site answered with an error."))}
	if id := reply.One("id").Text; id != "" && !reply.One("result").holdsAnything() && !reply.One("payload").One("data").holdsAnything() {
		if call := unframed(sent.Body); call != nil && call.One("id").Text == id {
			end.State = TurnedDown
		}
	}
	return end, true
}

// unframed gives the JSON in a message, without Socket.IO's prefix and SignalR's separator, or nil.
func unframed(data []byte) *Value {
	v, err := parseJSON(bytes.TrimRight(bytes.TrimLeft(data, "0123456789"), "\x1e"))
	if err != nil {
		return nil
	}
	return v
}

func isSignOfLife(said []byte, reply *Value) bool {
	if reply == nil || reply.Kind != Object {
		return signsOfLife[strings.ToLower(strings.Trim(string(said), "\" \r\n"))]
	}
	return reply.Only(keys("type", "msg", "event", "message", "id", "payload")) &&
		signsOfLife[strings.ToLower(cmp.Or(reply.One("type").Text, reply.One("msg").Text, reply.One("event").Text))]
}

// reportsError looks in the message, in its payload, and in the last argument of an event or an acknowledgement.
func reportsError(reply *Value) bool {
	if reply.Kind == List && len(reply.Items) > 0 {
		return reportsError(reply.Items[len(reply.Items)-1])
	}
	return reply.Kind == Object && (failedStatuses[strings.ToLower(reply.One("type").Text)] || stateOf(reply) != Taken || reportsError(reply.One("payload")))
}
