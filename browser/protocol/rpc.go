package protocol

import (
	"net/url"
	"slices"
	"strings"

	"belay/browser/words"
)

const envelopeKeys set = "jsonrpc id method params version context session auth apiversion"

// method judges a call by the name of its procedure and what is buried in its arguments.
func (e *exchange) method(key, name string, arguments *value) call {
	sense := methodSense(name)
	c := call{reason: quote(name) + " may change something", name: name}
	switch {
	case sense.Act != words.None:
		c = naming(name, sense)
	case name == "" || e.typed(key, name):
		c = unreadable("belay cannot tell which procedure it calls")
	case sense.Reads, e.Method != socketMethod && words.Shown(name), strings.HasSuffix(squeeze(name), "status") && arguments.kind >= object && arguments.storesNothing():
		c = reading(quote(name) + " only reads")
		if inner, found := e.buried(arguments, sense.Searches, 0); found {
			c = inner
		}
	}
	c.id = url.QueryEscape(name)
	return c
}

// remoteCall judges a JSON-RPC call, and the calls inside one that only passes them on.
func (e *exchange) remoteCall(v *value, depth int) ([]call, bool) {
	if !v.has("method") || !v.has("jsonrpc") && (!v.has("params") || !v.only(envelopeKeys)) {
		return nil, false
	}
	if len(v.all("method")) > 1 || len(v.all("params")) > 1 || depth > 3 {
		return []call{unreadable("belay cannot tell which procedure it calls")}, true
	}
	name, params := v.one("method").text, v.one("params")
	parts := words.Split(name)
	if len(parts) == 0 || !set("call multicall batch invoke execute exec request").has(parts[len(parts)-1]) {
		return []call{e.method("method", name, params)}, true
	}
	var calls []call
	for _, inner := range wrapped(params) {
		c := e.method("method", inner.one("method").text+inner.one("methodName").text, inner)
		c.id = strings.TrimSpace(url.QueryEscape(inner.one("model").text) + " " + c.id)
		calls = append(calls, c)
	}
	if len(calls) > 0 {
		return calls, true
	}
	if len(parts) == 1 && name == "call" && !e.gateway() {
		return []call{e.plain(params, nil)}, true // the path names the procedure
	}
	return []call{unreadable(quote(name) + " can run any procedure")}, true
}

// wrapped gives the calls in the arguments of a multicall, or nil if anything else is there.
func wrapped(params *value) []*value {
	for params.kind == list && len(params.items) == 1 && params.items[0].kind == list {
		params = params.items[0]
	}
	calls := params.items
	if params.kind != list {
		calls = []*value{params}
	}
	if slices.ContainsFunc(calls, func(v *value) bool { return v.has("method") == v.has("methodName") }) {
		return nil
	}
	return calls
}

// xmlCalls judges XML-RPC and SOAP.
func (e *exchange) xmlCalls(document *value, outer []dispatcher) []call {
	var calls []call
	switch request := document.one("methodCall"); {
	case len(document.items) != 1:
	case request.one("methodName").text == "system.multicall":
		request.walk("", func(_ string, v *value) bool {
			if v.key == "member" && v.one("name").text == "methodName" {
				calls = append(calls, e.method("methodName", v.one("value").text+v.one("value").one("string").text, v))
			}
			return true
		})
	case request.has("methodName"):
		calls = append(calls, e.method("methodName", request.one("methodName").text, request.one("params")))
	default:
		for _, operation := range document.one("Envelope").one("Body").items {
			calls = append(calls, e.method("", strings.TrimSuffix(operation.key, "Request"), operation))
		}
	}
	if len(calls) == 0 {
		return []call{unreadable("belay cannot understand what it sends")}
	}
	for i := range calls {
		calls[i].id = strings.TrimSpace(identity(outer) + " " + calls[i].id)
	}
	return calls
}
