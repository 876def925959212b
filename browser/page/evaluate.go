package page

import (
	"context"
	"errors"
	"fmt"
)

// Evaluate runs the agent's function or expression in the page's own world, and decodes its value into result.
// A function is given the element if withElement is set.
func (e *Element) Evaluate(ctx context.Context, code string, withElement bool, result any) error {
	b, t := e.b, e.doc.frame.tab
	own, err := e.handle(ctx, e.node)
	if err != nil {
		return e.named(err)
	}
	defer b.conn.Send(e.doc.session, raw("Runtime.releaseObject", params{"objectId": own}))
	var described struct{ Node struct{ BackendNodeID int } }
	var resolved struct{ Object struct{ ObjectID string } }
	if err := b.call(ctx, t, e.doc.session, raw("DOM.describeNode", params{"objectId": own}), &described); err != nil {
		return err
	}
	if err := b.call(ctx, t, e.doc.session, raw("DOM.resolveNode", params{"backendNodeId": described.Node.BackendNodeID}), &resolved); err != nil {
		return err
	}
	defer b.conn.Send(e.doc.session, raw("Runtime.releaseObject", params{"objectId": resolved.Object.ObjectID}))
	return e.watched(ctx, func() error {
		c := b.start(t, e.doc.session, raw("Runtime.callFunctionOn", params{
			"functionDeclaration": evaluateScript, "objectId": resolved.Object.ObjectID, "awaitPromise": true, "returnByValue": true,
			"arguments": []params{{"value": code}, {"value": withElement}}, "userGesture": true,
		}))
		c.scripted, c.limit = true, b.Options().HangLimit
		_, err := b.evaluated(ctx, c, result)
		if errors.Is(err, errSlow) {
			// If the script is spinning rather than waiting, this finds the page hung and stops it.
			return errors.Join(fmt.Errorf("the script did not finish in %v", c.limit), b.run(ctx, e.doc, nil, "endInput"))
		}
		return err
	})
}

// handle returns DevTools' id for an element of e's document. The caller releases it.
func (e *Element) handle(ctx context.Context, node string) (string, error) {
	id, err := e.b.evaluated(ctx, e.b.start(e.doc.frame.tab, e.doc.session, e.doc.function("(node) => belay.element(node)", false, node)), nil)
	if err == nil && id == "" {
		err = errGone
	}
	return id, e.goneOr(err)
}
