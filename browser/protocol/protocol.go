// Package protocol reads what a page sends as operations, each a name and its fields, and reads how the answer ended.
// It does no I/O, and says that an operation reads only where its protocol does.
package protocol

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"belay/internal/plain"
)

// Limits on what is parsed. A request beyond them cannot be understood.
const (
	maxBody   = 8 << 20
	maxDepth  = 64
	maxValues = 200_000
	maxBatch  = 200 // operations
	maxFields = 500 // shown on a card
)

// The resource types that are treated in ways of their own.
const (
	Document  = "Document"
	WebSocket = "WebSocket"
)

// SocketMethod stands where a request has its method, for a WebSocket's handshake and messages.
const SocketMethod = "WS"

// Request is a request that a page is about to make. A WebSocket's handshake has a nil Body, and each message is a Request too.
type Request struct {
	Method, URL string
	Type        string // the DevTools resource type
	Header      http.Header
	Body        []byte
	Partial     bool   // file parts or a stream are missing from Body
	Binary      bool   `json:",omitempty"` // a socket message is not text
	Charset     string `json:",omitempty"` // of a form, where it is known not to be UTF-8
}

// Shape says how an operation is written, and so what its name proves.
type Shape int

// The shapes of operation.
const (
	Unreadable Shape = iota
	Plain            // a form or JSON that follows no protocol: any field may name it
	Serialized       // values with no names
	Message          // a socket's JSON object or single word, which follows no protocol
	Query            // the protocol says that it reads
	Upkeep           // the protocol says that it keeps a connection open or chooses what it hears
	Mutation         // the protocol says that it writes
	Stored           // GraphQL that is sent as a hash, so its Name proves nothing
	Procedure        // the protocol has the server choose by Name
	Event            // the same, where Name may also be one that keeps the connection open
)

// An Operation is one thing that a request asks of the server. A batch holds several.
type Operation struct {
	Shape     Shape
	Name, Key string // Key is what Name came under
	Scope     string // what else the protocol has the server choose by
	Source    string // the text of a query
	Args      *Value // never nil
	Extra     bool   // there is more beside it than its protocol has
	Problem   string // why it is Unreadable, or what keeps a Mutation from being told from others
}

func unreadable(problem string) []Operation {
	return []Operation{{Problem: problem, Args: &Value{}}}
}

// Parsed is a request taken apart.
type Parsed struct {
	Request
	Address    *url.URL
	Query      *Value
	Content    *Value // nil if nothing of the body can be read
	Files      bool
	Operations []Operation // of the body; none if the request only fetches an address
}

// Parse takes a request apart. It fails only on an address that it cannot read.
func Parse(r Request) (*Parsed, error) {
	address, err := url.Parse(r.URL)
	if err != nil {
		address, err = url.Parse(strings.ReplaceAll(r.URL, "%", "%25")) // browsers let a stray % through
	}
	if err != nil {
		return nil, err
	}
	p := &Parsed{Request: r, Address: address, Query: parseAddressQuery(address)}
	p.Query.decode(r.Charset)
	p.Method = strings.ToUpper(r.Method)
	switch {
	case r.Type == WebSocket:
		if p.Method = SocketMethod; r.Body != nil {
			p.readMessage()
		}
	case !oneOf(p.Method, "GET", "HEAD", "OPTIONS") || len(r.Body) > 0:
		b := parseBody(r)
		p.Content, p.Files, p.Operations = b.Value, b.files, p.carried(b)
	}
	if len(p.Operations) > maxBatch {
		p.Operations = unreadable("it holds too many calls to be judged")
	}
	return p, nil
}

// Fetches reports whether the request has nothing but its address.
func (p *Parsed) Fetches() bool { return p.Operations == nil }

func (p *Parsed) carried(b body) []Operation {
	if operations, ok := p.polling(); ok {
		return operations
	}
	switch {
	case b.format == opaque:
		return unreadable(b.problem)
	case oneOf(p.Method, "PROPFIND", "REPORT", "SEARCH", "QUERY"):
		return []Operation{{Shape: Query, Name: p.Method, Args: b.Value}}
	case b.format == serializedFormat:
		return []Operation{p.serializedCall(b.Value)}
	case b.format == xmlFormat:
		return xmlCalls(b.Value)
	case b.Kind == List && len(b.Items) > 0 && !slices.ContainsFunc(b.Items, func(v *Value) bool { return v.Kind != Object }):
		var operations []Operation
		for _, item := range b.Items {
			operations = append(operations, p.object(item)...)
		}
		return operations
	}
	return p.object(b.Value)
}

func (p *Parsed) object(v *Value) []Operation {
	if operations, ok := p.GraphQL(v); ok {
		return operations
	}
	if operations, ok := remoteCall(v); ok {
		return operations
	}
	return []Operation{{Shape: Plain, Args: v}}
}

// Overrides gives the methods that a request names besides its own, by a header or a field.
func (p *Parsed) Overrides() []string {
	var methods []string
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		methods = append(methods, p.Header.Values(name)...)
	}
	for _, field := range slices.Concat(p.Query.All("_method"), p.Content.All("_method")) {
		methods = append(methods, field.Text)
	}
	for i, method := range methods {
		methods[i] = strings.ToUpper(strings.TrimSpace(method))
	}
	return methods
}

func oneOf(text string, options ...string) bool { return slices.Contains(options, text) }

func quote(text string) string { return "“" + plain.Clip(text, 60) + "”" }
