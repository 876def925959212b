package protocol

import (
	"path"
	"slices"
	"strings"

	"belay/browser/shapes"
	"belay/browser/words"
)

var envelopeKeys = keys("jsonrpc", "id", "method", "params", "version", "context", "session", "auth", "apiversion")

const unknownProcedure = "belay cannot tell which procedure it calls"

// remoteCall reads a JSON-RPC call, and the calls inside one that only passes them on.
func remoteCall(v *Value) ([]Operation, bool) {
	if !v.Has("method") || !v.Has("jsonrpc") && (!v.Has("params") || !v.Only(envelopeKeys)) {
		return nil, false
	}
	if len(v.All("method")) > 1 || len(v.All("params")) > 1 {
		return unreadable(unknownProcedure), true
	}
	call := Operation{Shape: Procedure, Key: "method", Name: v.One("method").Text, Args: v.One("params"), Extra: !v.Only(envelopeKeys)}
	params := call.Args
	if call.Extra {
		call.Args = v
	}
	parts := words.Split(call.Name)
	if len(parts) == 0 || !shapes.PassesOn[parts[len(parts)-1]] {
		return []Operation{call}, true
	}
	var calls []Operation
	for _, inner := range wrapped(params) {
		calls = append(calls, Operation{
			Shape: Procedure, Key: "method", Name: inner.One("method").Text + inner.One("methodName").Text,
			Scope: inner.One("model").Text, Args: inner, Extra: call.Extra,
		})
	}
	switch {
	case len(calls) > 0:
		return calls, true
	case call.Name == "call" && params.Kind == Object: // the path names the procedure
		return []Operation{{Shape: Plain, Args: call.Args, Extra: call.Extra}}, true
	}
	return unreadable(quote(call.Name) + " can run any procedure"), true
}

// wrapped gives the calls in the arguments of a multicall, or nil if anything else is there.
func wrapped(params *Value) []*Value {
	for params.Kind == List && len(params.Items) == 1 && params.Items[0].Kind == List {
		params = params.Items[0]
	}
	calls := params.Items
	if params.Kind != List {
		calls = []*Value{params}
	}
	if slices.ContainsFunc(calls, func(v *Value) bool { return v.Has("method") == v.Has("methodName") }) {
		return nil
	}
	return calls
}

// xmlCalls reads XML-RPC and SOAP.
func xmlCalls(document *Value) []Operation {
	var calls []Operation
	add := func(key, name string, arguments *Value, extra bool) {
		calls = append(calls, Operation{Shape: Procedure, Key: key, Name: name, Args: arguments, Extra: extra})
	}
	request, envelope := document.One("methodCall"), document.One("Envelope")
	extra := !request.Only(keys("methodname", "params"))
	switch {
	case len(document.Items) != 1:
	case request.One("methodName").Text == "system.multicall":
		addNamed := func(call *Value) {
			for _, member := range call.All("member") {
				if member.One("name").Text == "methodName" {
					add("methodName", member.One("value").Text+member.One("value").One("string").Text, call, extra)
				}
			}
		}
		addNamed(request)
		request.Walk("", func(_ string, v *Value) bool {
			addNamed(v)
			return true
		})
	case request.Has("methodName"):
		add("methodName", request.One("methodName").Text, request, extra)
	default:
		for _, operation := range envelope.One("Body").Items {
			add("", strings.TrimSuffix(operation.Key, "Request"), operation, !envelope.Only(keys("header", "body")))
		}
	}
	if len(calls) == 0 {
		return unreadable("belay cannot understand what it sends")
	}
	return calls
}

// serializedCall reads the protocols that name a procedure beside its serialized arguments:
// GWT in the body, and gRPC-Web, Connect and Twirp in the path, as /shop.v1.Bills/GetBill.
func (p *Parsed) serializedCall(v *Value) Operation {
	media, _ := mediaType(p.Request)
	service, method := path.Split(p.Address.Path)
	switch {
	case media == gwtMedia:
		return Operation{Shape: Procedure, Name: v.One("method").Text, Scope: v.One("service").Text, Args: v.One("arguments")}
	case (strings.Contains(media, "grpc") || strings.Contains(media, "proto")) && strings.Contains(path.Base(service), ".") && method != strings.ToLower(method):
		return Operation{Shape: Procedure, Name: method, Args: v}
	}
	return Operation{Shape: Serialized, Args: v}
}
