package protocol

import (
	"bytes"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"belay/browser/words"
)

const (
	// socketMethod stands where a request has its method.
	socketMethod = "WS"
	// Messages with these names keep a connection open or choose what it hears.
	upkeep set = "ping pong heartbeat hb keepalive ka hello hi handshake connect connectioninit connectionterminate init auth authenticate identify ack " +
		"subscribe unsubscribe sub unsub listen unlisten phxjoin phxleave"
	// What follows "subscribe" or "join" in such a name, unlike the "plan" of subscribePlan.
	feeds set = "to from channel channels room rooms topic topics event events feed stream updates changes notifications"
	// The keys that name a message.
	messageKeys set = "type event action op cmd command method msg msgtype messagetype t e kind name"
)

// JudgeMessage judges a message that a page sends over a WebSocket. Nil data stands for the handshake.
func JudgeMessage(address string, binary bool, data []byte, c Context) Finding {
	parsed, err := url.Parse(address)
	if err != nil {
		return Finding{Reason: "belay cannot read its address", Summary: "Send a message"}
	}
	e := &exchange{Request: Request{Method: socketMethod, URL: address}, Context: c, address: parsed, query: parseAddressQuery(parsed)}
	if data == nil {
		return e.conclude(e.visit(false), e.query)
	}
	if len(data) > maxBody {
		return e.conclude([]call{unreadable("it is too large to be judged")}, nil)
	}
	if !utf8.Valid(data) || binary && !looksLikeJSON(data) {
		return e.conclude([]call{binaryMessage(data)}, nil)
	}
	content, err := parseJSON(bytes.TrimRight(bytes.TrimLeft(data, "0123456789"), "\x1e"))
	if err != nil {
		content = &value{kind: text, text: string(data)}
	}
	return e.conclude(e.message(string(data), 0), content)
}

var keepsAlive = reading("it only keeps the connection open or chooses what it hears")

func binaryMessage(data []byte) call {
	if len(data) == 0 || mqttUpkeep(data) || bytes.Equal(data, []byte{2, 0x91, 6}) { // SignalR's ping in MessagePack
		return keepsAlive
	}
	return unreadable("belay cannot understand a binary message")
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
	engineIO = regexp.MustCompile(`^(?:[2356]|[23]probe|4[01](?:/[^,]*,?)?(?:\{.*\})?)$`)
	socketIO = regexp.MustCompile(`(?s)^42(/[^,]*,)?\d*(\[.*)$`)
	stomp    = regexp.MustCompile(`^(CONNECT|STOMP|SUBSCRIBE|UNSUBSCRIBE|DISCONNECT|SEND)\r?\n`)
	stompTo  = regexp.MustCompile(`(?m)^destination:(.*?)\r?$`)
)

func (e *exchange) message(data string, depth int) []call {
	if depth > 3 {
		return []call{unreadable("it is too deeply nested to be judged")}
	}
	// SignalR and Engine.IO end each record with one separator, and STOMP each frame with another.
	if records := strings.FieldsFunc(data, func(r rune) bool { return r == 0x1e || r == 0 }); len(records) != 1 || records[0] != data {
		calls := []call{keepsAlive}
		for _, record := range records[:min(len(records), maxValues)] {
			calls = append(calls, e.message(record, depth+1)...)
		}
		if len(records) > maxValues {
			calls = append(calls, unreadable("it is too large to be judged"))
		}
		return calls
	}
	if strings.TrimSpace(data) == "" {
		return []call{keepsAlive}
	}
	if slices.Contains(e.Typed, data) {
		return []call{unreadable("it is text that the agent typed")}
	}
	if calls, ok := e.framed(data); ok {
		return calls
	}
	if v, err := parseJSON([]byte(data)); err == nil && v.kind >= object {
		return e.structured(v, depth)
	}
	word := strings.Trim(data, "\" \r\n")
	if upkeep.has(squeeze(word)) && len(word) < 20 {
		return []call{keepsAlive}
	}
	c := unreadable("belay cannot understand the message")
	if sense := words.Name(word); sense.Act != words.None && len(words.Split(word)) <= 3 {
		c = naming(word, sense)
		c.untold = true
	}
	return []call{c}
}

// framed judges the protocols that put a prefix before their content.
func (e *exchange) framed(data string) ([]call, bool) {
	if e.query.has("EIO") || len(data) <= 6 && data != "5" && data != "6" {
		if engineIO.MatchString(data) {
			return []call{keepsAlive}, true
		}
	}
	if match := socketIO.FindStringSubmatch(data); match != nil {
		if v, err := parseJSON([]byte(match[2])); err == nil && len(v.items) > 0 {
			c := e.event("", v.items[0].text, v)
			c.id = match[1] + c.id
			return []call{c}, true
		}
	}
	if match := stomp.FindStringSubmatch(data); match != nil {
		if match[1] != "SEND" {
			return []call{keepsAlive}, true
		}
		headers, content, _ := strings.Cut(strings.ReplaceAll(data, "\r\n", "\n"), "\n\n")
		if to := stompTo.FindAllStringSubmatch(headers, 2); len(to) == 1 {
			return []call{e.method("destination", to[0][1], &value{items: []*value{{kind: text, text: content}}})}, true
		}
	}
	return nil, false
}

// event judges a message by its name.
func (e *exchange) event(key, name string, content *value) call {
	parts := words.Split(name[strings.LastIndexAny(name, ":./")+1:])
	tunes := len(parts) > 1 && set("subscribe unsubscribe join leave watch unwatch listen").has(parts[0]) && feeds.has(parts[len(parts)-1])
	bare := len(parts) == 1 && set("join leave").has(parts[0]) && !strings.ContainsAny(name, ":./")
	// "newsletter.subscribe" is about a newsletter, while "pusher:subscribe" is about the connection.
	keeps := upkeep.has(strings.Join(parts, "")) && (!strings.ContainsAny(name, "./") || words.Name(name).Act == words.None)
	if (keeps || tunes || bare) && !e.typed(key, name) {
		if c, found := e.buried(&value{items: slices.DeleteFunc(slices.Clone(content.items), func(v *value) bool { return v.text == name })}, false, 0); found {
			return c
		}
		return keepsAlive
	}
	c := e.method(key, name, content)
	if last := len(parts) - 1; last > 0 && parts[last] == "request" && c.sense.Act == words.None && !e.typed(key, name) {
		if asked := e.method(key, strings.Join(parts[:last], "_"), content); asked.reads { // the reply's name ends in "reply"
			c = asked
		}
	}
	if c.reads && ambiguous(name) {
		c = call{reason: quote(name) + " may change something", name: name, id: c.id}
	}
	c.untold = c.untold || set("message msg event data request call rpc command action").has(squeeze(name))
	return c
}

// structured judges a JSON message.
func (e *exchange) structured(v *value, depth int) []call {
	if v.kind == list {
		return e.listed(v, depth)
	}
	payload := v.one("payload")
	if crowded(v) || crowded(payload) || crowded(v.one("header")) {
		return []call{tooManyNames}
	}
	switch kind := v.one("type").text; {
	case len(v.items) == 0, v.only("protocol version") && v.has("protocol"), v.only("type") && kind == "6", v.only("ping pong id ts time timestamp") && v.has("ping") != v.has("pong"):
		return []call{keepsAlive}
	case v.only("type id") && oneOf(kind, "complete", "stop"): // the end of a GraphQL subscription
		return []call{keepsAlive}
	case oneOf(kind, "1", "4") && v.has("target"): // SignalR
		return []call{e.event("target", v.one("target").text, v.one("arguments"))}
	case oneOf(kind, "subscribe", "start") && (payload.has("query") || payload.has("extensions") || payload.has("variables")):
		if calls, ok := e.graphQL(payload); ok {
			return calls
		}
		return []call{unreadable("belay cannot understand its GraphQL")}
	case v.one("command").text == "message" && v.one("data").embedded() != nil: // Action Cable
		data := v.one("data").embedded()
		c := e.method("action", data.one("action").text, data)
		c.id = url.QueryEscape(v.one("identifier").text) + " " + c.id
		return []call{c}
	}
	if calls, ok := e.graphQL(v); ok {
		return calls
	}
	return e.named(v)
}

// named judges an object by every key that may name it, so that a harmless name cannot hide another.
func (e *exchange) named(v *value) []call {
	var calls []call
	for _, member := range slices.Concat(v.items, v.one("header").items) {
		key := squeeze(member.key)
		if !messageKeys.has(key) || member.kind != text {
			continue
		}
		wrapper := set("method request call rpc command action").has(member.text) && v.has(member.text) // {"msg": "method", "method": ...}
		weak := oneOf(key, "name", "kind", "t", "e") && len(calls) > 0
		if c := e.event(member.key, member.text, v); !wrapper && (!weak || c.sense.Final && !c.sense.Noun) && (key != "name" || !c.reads) {
			calls = append(calls, c)
		}
	}
	if len(calls) == 0 {
		return []call{e.keyed(v)}
	}
	return calls
}

// keyed judges an object whose one key is its name, such as {"subscribe": "bills"}. A noun or a flag there is data.
func (e *exchange) keyed(v *value) call {
	members := slices.DeleteFunc(slices.Clone(v.items), func(member *value) bool { return set("id seq ref requestid").has(squeeze(member.key)) })
	if len(members) == 1 && members[0].kind != scalar {
		sense := words.Name(members[0].key)
		if c := e.event("", members[0].key, members[0]); c.reads && !sense.Noun {
			return c
		}
	}
	return unreadable("belay cannot tell what the message asks for")
}

// listed judges a JSON array: a Phoenix frame, an event and its arguments, or a batch.
func (e *exchange) listed(v *value, depth int) []call {
	if len(v.items) == 5 && v.items[2].kind == text && v.items[3].kind == text && v.items[4].kind == object {
		name, payload := v.items[3].text, v.items[4]
		if name == "event" {
			name = payload.one("event").text
		}
		return []call{e.event("event", name, payload)}
	}
	var calls []call
	for _, item := range v.items {
		switch {
		case item.kind == object:
			calls = append(calls, e.structured(item, depth+1)...)
		case item.kind == text && (item.embedded() != nil || strings.Contains(item.text, "\n")): // SockJS
			calls = append(calls, e.message(item.text, depth+1)...)
		case item.kind == text && len(calls) == 0:
			return []call{e.event("", item.text, v)}
		default:
			return []call{unreadable("belay cannot understand the message")}
		}
	}
	return calls
}

// polling judges the HTTP requests that stand in for a socket.
func (e *exchange) polling() ([]call, bool) {
	last := e.lastSegment()
	switch {
	case e.Method != http.MethodPost || e.Partial || len(e.Body) > maxBody:
	case len(e.Body) == 0 && (last == "negotiate" && e.query.has("negotiateVersion") || oneOf(last, "xhr", "xhr_streaming")):
		return []call{keepsAlive}, true
	case e.query.has("EIO") && e.query.has("transport"), e.query.has("id") && bytes.HasSuffix(e.Body, []byte{0x1e}):
		return e.message(string(e.Body), 0), true
	}
	return nil, false
}
