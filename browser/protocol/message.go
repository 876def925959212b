package protocol

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/internal/lazy"
)

const unknownMessage = "belay cannot understand the message"

func keepsAlive() []Operation { return []Operation{{Shape: Upkeep, Args: &Value{}}} }

// readMessage reads what a page sends over a WebSocket.
func (p *Parsed) readMessage() {
	data := p.Body
	if message := unpackKernelMessage(data); message != nil {
		data = message
	}
	switch {
	case len(data) > maxBody:
		p.Operations = unreadable("it is too large to be judged")
	case len(data) == 0, mqttUpkeep(data), bytes.Equal(data, []byte{2, 0x91, 6}): // SignalR's ping in MessagePack
		p.Operations = keepsAlive()
	case !utf8.Valid(data) || p.Binary && !looksLikeJSON(data):
		p.Content, _ = parseSerialized("", data) // a card then shows what text there is
		p.Operations = unreadable("belay cannot understand a binary message")
	default:
		var err error
		if p.Content, err = parseJSON(bytes.TrimRight(bytes.TrimLeft(data, "0123456789"), "\x1e")); err != nil {
			p.Content = &Value{Kind: String, Text: string(data)}
		}
		p.Operations = p.message(string(data), 0)
	}
}

// unpackKernelMessage gives the JSON form of a message in Jupyter's binary framing, or nil. That is a count of offsets,
// the offsets, and then the channel and four JSON documents. A message with data after those is left as it is.
func unpackKernelMessage(data []byte) []byte {
	const size, offsets = 8, 6
	if len(data) < size*(offsets+1) || binary.LittleEndian.Uint64(data) != offsets {
		return nil
	}
	message, start := map[string]json.RawMessage{}, uint64(size*(offsets+1))
	for i, name := range []string{"", "channel", "header", "parent_header", "metadata", "content"} {
		end := binary.LittleEndian.Uint64(data[size*(i+1):])
		if end < start || end > uint64(len(data)) {
			return nil
		}
		if i > 1 {
			message[name] = data[start:end]
		}
		start = end
	}
	text, err := json.Marshal(message) // which fails if a part is not JSON
	if err != nil || start != uint64(len(data)) {
		return nil
	}
	return text
}

// mqttUpkeep reports whether data is exactly one MQTT ping, subscription or connection that leaves no last will.
func mqttUpkeep(data []byte) bool {
	if len(data) < 2 || data[1] > 127 || int(data[1]) != len(data)-2 {
		return false
	}
	const willFlag = 4
	connects := data[0] == 0x10 && len(data) > 9 && string(data[2:8]) == "\x00\x04MQTT" && data[9]&willFlag == 0
	return connects || data[0] == 0xc0 && len(data) == 2 || data[0] == 0x82 && len(data) > 6 && data[len(data)-1] <= 2
}

var (
	engineIO = lazy.Regexp(`^(?:[2356]|[23]probe|4[01](?:/[^,]*,?)?(?:\{.*\})?)$`)
	socketIO = lazy.Regexp(`(?s)^42(/[^,]*,)?\d*(\[.*)$`)
	stomp    = lazy.Regexp(`^(CONNECT|STOMP|SUBSCRIBE|UNSUBSCRIBE|DISCONNECT|SEND)\r?\n`)
	stompTo  = lazy.Regexp(`(?m)^destination:(.*?)\r?$`)
)

// message gives at least one operation.
func (p *Parsed) message(data string, depth int) []Operation {
	// SignalR and Engine.IO end each record with one separator, and STOMP each frame with another.
	records := strings.FieldsFunc(data, func(r rune) bool { return r == 0x1e || r == 0 })
	switch {
	case depth > 3 || len(records) > maxValues:
		return unreadable("it is too large or too deeply nested to be judged")
	case len(records) == 0 || strings.TrimSpace(data) == "":
		return keepsAlive()
	case records[0] != data:
		var operations []Operation
		for _, record := range records {
			operations = append(operations, p.message(record, depth+1)...)
		}
		return operations
	}
	if operations, ok := p.framed(data); ok {
		return operations
	}
	if v, err := parseJSON([]byte(data)); err == nil && v.Kind >= Object {
		return p.structured(v, depth)
	}
	return []Operation{{Shape: Message, Name: strings.Trim(data, "\" \r\n"), Args: &Value{}}}
}

// framed reads the protocols that put a prefix before their content.
func (p *Parsed) framed(data string) ([]Operation, bool) {
	if (p.Query.Has("EIO") || len(data) <= 6 && data != "5" && data != "6") && engineIO().MatchString(data) {
		return keepsAlive(), true
	}
	if match := socketIO().FindStringSubmatch(data); match != nil {
		if v, err := parseJSON([]byte(match[2])); err == nil && len(v.Items) > 0 {
			return []Operation{{Shape: Event, Name: v.Items[0].Text, Scope: match[1], Args: &Value{Kind: List, Items: v.Items[1:]}}}, true
		}
	}
	if match := stomp().FindStringSubmatch(data); match != nil {
		if match[1] != "SEND" {
			return keepsAlive(), true
		}
		headers, content, _ := strings.Cut(strings.ReplaceAll(data, "\r\n", "\n"), "\n\n")
		if to := stompTo().FindAllStringSubmatch(headers, 2); len(to) == 1 {
			return []Operation{{Shape: Procedure, Key: "destination", Name: to[0][1], Args: &Value{Kind: List, Items: []*Value{{Kind: String, Text: content}}}}}, true
		}
	}
	return nil, false
}

// structured reads a JSON message.
func (p *Parsed) structured(v *Value, depth int) []Operation {
	if v.Kind == List {
		return p.listed(v, depth)
	}
	for _, payload := range v.All("payload") { // whatever stands beside it
		if operations, ok := p.GraphQL(payload); ok && operations[0].Shape != Query {
			return operations
		}
	}
	payload := v.One("payload")
	switch kind := v.One("type").Text; {
	case len(v.Items) == 0, v.Only(keys("protocol", "version")) && v.Has("protocol"), v.Only(keys("type")) && kind == "6": // SignalR
		return keepsAlive()
	case v.Only(keys("type", "id")) && oneOf(kind, "complete", "stop"): // the end of a GraphQL subscription
		return keepsAlive()
	case oneOf(kind, "1", "4") && v.Has("target") && v.Only(keys("type", "target", "arguments", "invocationid", "streamids", "headers")):
		return []Operation{{Shape: Event, Key: "target", Name: v.One("target").Text, Args: v.One("arguments")}}
	case oneOf(kind, "subscribe", "start") && (payload.Has("query") || payload.Has("extensions") || payload.Has("variables")):
		if operations, ok := p.GraphQL(payload); ok && v.Only(keys("type", "id", "payload")) {
			return operations
		}
		return unreadable("belay cannot understand its GraphQL")
	case v.One("command").Text == "message" && v.One("data").Embedded() != nil && v.Only(keys("command", "identifier", "data")): // Action Cable
		data := v.One("data").Embedded()
		return []Operation{{Shape: Procedure, Key: "action", Name: data.One("action").Text, Scope: v.One("identifier").Text, Args: data}}
	case v.Has("jsonrpc"):
		if operations, ok := remoteCall(v); ok {
			for i, o := range operations {
				if o.Shape == Procedure {
					operations[i].Shape = Event
				}
			}
			return operations
		}
	}
	if operations, ok := p.GraphQL(v); ok {
		return operations
	}
	return []Operation{{Shape: Message, Args: v}}
}

// listed reads a JSON array: a Phoenix frame, an event and its arguments, or a batch.
func (p *Parsed) listed(v *Value, depth int) []Operation {
	if len(v.Items) == 0 {
		return unreadable("it is an empty batch")
	}
	if len(v.Items) == 5 && v.Items[2].Kind == String && v.Items[3].Kind == String && v.Items[4].Kind == Object {
		name, payload := v.Items[3].Text, v.Items[4]
		if name == "event" {
			name = payload.One("event").Text
		}
		return []Operation{{Shape: Event, Key: "event", Name: name, Args: payload}}
	}
	var operations []Operation
	for _, item := range v.Items {
		switch {
		case item.Kind == Object:
			operations = append(operations, p.structured(item, depth+1)...)
		case item.Kind == String && (item.Embedded() != nil || strings.Contains(item.Text, "\n")): // SockJS
			operations = append(operations, p.message(item.Text, depth+1)...)
		case item.Kind == String && len(operations) == 0:
			return []Operation{{Shape: Event, Name: item.Text, Args: &Value{Kind: List, Items: slices.Clone(v.Items[1:])}}}
		default:
			return unreadable(unknownMessage)
		}
	}
	return operations
}

// polling reads the HTTP requests that stand in for a socket.
func (p *Parsed) polling() ([]Operation, bool) {
	last := path.Base(p.Address.Path)
	switch {
	case p.Method != http.MethodPost || p.Partial || len(p.Body) > maxBody:
	case len(p.Body) == 0 && (last == "negotiate" && p.Query.Has("negotiateVersion") || oneOf(last, "xhr", "xhr_streaming")):
		return keepsAlive(), true
	case p.Query.Has("EIO") && p.Query.Has("transport") && len(p.Body) > 0, p.Query.Has("id") && bytes.HasSuffix(p.Body, []byte{0x1e}):
		operations := p.message(string(p.Body), 0)
		return operations, !slices.ContainsFunc(operations, func(o Operation) bool { return o.Shape == Message })
	}
	return nil, false
}
