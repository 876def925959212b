package page

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"

	"github.com/go-rod/rod/lib/proto"
	quickjson "github.com/segmentio/encoding/json"

	"belay/browser/chromium"
)

const worldName = "belay"

var (
	//go:embed world/*.js hook/wrap.js hook/clock.js hook/activity.js hook/answers.js
	scriptFiles embed.FS
	//go:embed hook/evaluate.js
	evaluateScript string
)

// worldScript joins the files in the order of their names, which puts world.js last. A frame's first
// document passes its window on to the second, and then the script must not run again.
var worldScript = sync.OnceValue(func() string {
	names, _ := fs.Glob(scriptFiles, "world/*.js")
	return "typeof globalThis.belay?.call === 'function' || (() => {'use strict';\n" + joinScripts(names...) + "})()"
})

// hookScript runs in the page's own world. activity.js wraps the timers that clock.js has wrapped.
var hookScript = sync.OnceValue(func() string {
	return "(() => {\n" + joinScripts("hook/wrap.js", "hook/clock.js", "hook/activity.js", "hook/answers.js") + "})()"
})

func joinScripts(names ...string) string {
	var script strings.Builder
	for _, name := range names {
		source, _ := scriptFiles.ReadFile(name)
		script.Write(source)
	}
	return script.String()
}

// document is the isolated world of one document. Its fields above reading never change.
type document struct {
	id      uint32
	frame   *frame
	session string
	context int    // valid only in its process
	unique  string // never names another context

	reading
	ranAhead bool // its clock may be ahead of the real one; the browser's lock guards this
}

func (b *Browser) followDocuments() {
	type created struct {
		Context struct {
			ID             int
			UniqueID, Name string
			AuxData        struct{ FrameID string }
		}
	}
	on(b, "Runtime.executionContextCreated", func(_ *tab, session string, e *created) {
		if f := b.frames[e.Context.AuxData.FrameID]; f != nil && e.Context.Name == worldName {
			b.dropDocument(f.doc)
			b.lastDoc++
			f.session = session
			f.doc = &document{id: b.lastDoc, frame: f, session: session, context: e.Context.ID, unique: e.Context.UniqueID}
			b.documents[f.doc.id] = f.doc
			b.collectDrawings(f.doc)
		}
	})
	on(b, "Runtime.executionContextDestroyed", func(_ *tab, _ string, e *struct{ ExecutionContextUniqueID string }) {
		for _, d := range b.documents {
			if d.unique == e.ExecutionContextUniqueID {
				b.dropDocument(d)
			}
		}
	})
	on(b, "Runtime.executionContextsCleared", func(_ *tab, session string, _ *struct{}) { b.dropDocuments(session) })
}

// onBinding handles, under the lock, a world's calls of a binding. d is nil if their document has gone.
func (b *Browser) onBinding(name string, handle func(t *tab, d *document, payload string)) {
	type called struct {
		Name, Payload      string
		ExecutionContextID int
	}
	on(b, "Runtime.bindingCalled", func(t *tab, session string, e *called) {
		if t == nil || e.Name != name {
			return
		}
		var caller *document
		for _, d := range b.documents {
			if d.session == session && d.context == e.ExecutionContextID {
				caller = d
			}
		}
		handle(t, caller, e.Payload)
	})
}

func (b *Browser) dropDocuments(session string) {
	for _, d := range b.documents {
		if d.session == session {
			b.dropDocument(d)
		}
	}
}

func (b *Browser) dropDocument(d *document) {
	if d != nil {
		delete(b.documents, d.id)
		b.refs.forget(d.id)
		d.frame.doc = nil
	}
}

// document returns a frame's world, and makes one if Chromium has not: it skips some blank documents.
func (b *Browser) document(ctx context.Context, f *frame) (*document, error) {
	if d := locked(b, func() *document { return f.doc }); d != nil {
		return d, nil
	}
	session := locked(b, func() string { return f.session })
	b.conn.Send(session, proto.RuntimeEnable{}) // a shared browser has gone without until now
	create := proto.PageCreateIsolatedWorld{FrameID: proto.PageFrameID(f.id), WorldName: worldName}
	if err := b.call(ctx, f.tab, session, create, nil); err != nil {
		return nil, leftOr(err)
	}
	d := locked(b, func() *document { return f.doc })
	if d == nil {
		return nil, errLeft
	}
	return d, b.call(ctx, f.tab, d.session, proto.RuntimeEvaluate{Expression: worldScript(), UniqueContextID: d.unique}, nil)
}

// problem is the world's reason why an element cannot be used. It reads on from the element's name.
type problem struct {
	Text string `json:"problem"`
	Kind string `json:"kind"` // passing, absent, gone or lasting
}

func (p *problem) Error() string { return p.Text }

type evaluation struct {
	Result struct {
		Value    quickjson.RawMessage
		ObjectID string
	}
	ExceptionDetails *exception
}

type exception struct {
	Text, URL  string
	LineNumber int
	Exception  *remoteValue
}

func (e *exception) String() string {
	if e.Exception == nil {
		return e.Text
	}
	return e.Exception.String()
}

// operation is the request for one of the operations in world.js. Chromium compiles each argument as a script,
// so they go as one, and the name is in the function, whose code it keeps.
func (d *document) operation(name string, args ...any) proto.Request {
	source := "(args = []) => belay.call('" + name + "', args)"
	if len(args) == 0 {
		return d.function(source, true)
	}
	return d.function(source, true, args)
}

func (d *document) function(source string, byValue bool, args ...any) proto.Request {
	values := make([]params, len(args))
	for i, arg := range args {
		values[i] = params{"value": arg}
	}
	return raw("Runtime.callFunctionOn", params{
		"functionDeclaration": source, "arguments": values, "uniqueContextId": d.unique, "returnByValue": byValue, "awaitPromise": true,
	})
}

// run runs an operation and decodes its value into result, which may be nil.
func (b *Browser) run(ctx context.Context, d *document, result any, name string, args ...any) error {
	return b.collect(ctx, b.start(d.frame.tab, d.session, d.operation(name, args...)), result)
}

// collect waits for an operation that has been started.
func (b *Browser) collect(ctx context.Context, c *call, result any) error {
	var encoded string
	if _, err := b.evaluated(ctx, c, &encoded); err != nil {
		return err
	}
	reply := struct {
		problem
		Value any
	}{Value: result}
	if err := quickjson.Unmarshal([]byte(encoded), &reply); err != nil {
		return err
	}
	if reply.Text != "" {
		return &problem{b.Options().Redact(reply.Text), reply.Kind}
	}
	return nil
}

// evaluated waits for a script's value, or its handle, and turns what it throws into an error.
func (b *Browser) evaluated(ctx context.Context, c *call, value any) (objectID string, err error) {
	var reply evaluation
	switch err := b.await(ctx, c, &reply); {
	case err != nil:
		return "", leftOr(err)
	case reply.ExceptionDetails != nil:
		return "", fmt.Errorf("the script failed: %s", b.Options().Redact(reply.ExceptionDetails.String()))
	case value == nil || reply.Result.Value == nil:
		return reply.Result.ObjectID, nil
	}
	return reply.Result.ObjectID, quickjson.Unmarshal(reply.Result.Value, value)
}

// leftOr turns the ways in which Chromium says that a document has gone into errLeft. Its refusals
// share one or two codes, so only their words tell.
func leftOr(err error) error {
	var refusal *chromium.Error
	if errors.As(err, &refusal) {
		for _, words := range []string{"context", "navigated or closed", "was collected", "no frame", "session with given id"} {
			if strings.Contains(strings.ToLower(refusal.Message), words) {
				return errLeft
			}
		}
	}
	if errors.Is(err, chromium.ErrDetached) {
		return errLeft
	}
	return err
}

// Eval calls a function in a frame's isolated world, awaits it and decodes its value, unredacted, into result.
// There the global belay offers element(node), node(element), roots(), name, role, text, visible and secretFields.
func (b *Browser) Eval(ctx context.Context, frameID, function string, result any, args ...any) error {
	f := locked(b, func() *frame { return b.frames[frameID] })
	if f == nil {
		return errLeft
	}
	d, err := b.document(ctx, f)
	if err == nil {
		_, err = b.evaluated(ctx, b.start(f.tab, d.session, d.function(function, true, args...)), result)
	}
	return err
}

// adopt hands a node that only DevTools can see to a function of the world.
func (b *Browser) adopt(ctx context.Context, d *document, backendID int, function string, result any, args ...params) error {
	var resolved struct{ Object struct{ ObjectID string } }
	request := raw("DOM.resolveNode", params{"backendNodeId": backendID, "executionContextId": d.context})
	if err := b.call(ctx, d.frame.tab, d.session, request, &resolved); err != nil {
		return err
	}
	object := resolved.Object.ObjectID
	defer b.conn.Send(d.session, raw("Runtime.releaseObject", params{"objectId": object}))
	_, err := b.evaluated(ctx, b.start(d.frame.tab, d.session, raw("Runtime.callFunctionOn", params{
		"functionDeclaration": function, "uniqueContextId": d.unique, "returnByValue": true,
		"arguments": append([]params{{"objectId": object}}, args...),
	})), result)
	return err
}

// nextFrame waits until the page has drawn, and so has heard of a new size or a moved pointer.
func (b *Browser) nextFrame(ctx context.Context, t *tab) error {
	d, err := b.document(ctx, t.main)
	if err != nil {
		return err
	}
	return b.run(ctx, d, nil, "nextFrame")
}
