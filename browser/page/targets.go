package page

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"belay/browser/outline"
)

const nearestControls = 3

// ErrNoTarget marks an error for a target that is not on the page.
var ErrNoTarget = errors.New("the target is not on the page")

// missingTarget is the error for a target that is not on the page.
type missingTarget struct{ text string }

func (m missingTarget) Error() string        { return m.text }
func (m missingTarget) Is(target error) bool { return target == ErrNoTarget }

// withNearest adds the controls that are most like a missing target, so that a renamed one is found at a glance.
func (b *Browser) withNearest(ctx context.Context, err error, target string) error {
	if number, isRef := parseRef(target); isRef {
		target = ""
		node := locked(b, func() outline.Node { return b.refs.nodes[number] })
		if view := b.reported.view; view != nil && node != 0 {
			if at := slices.IndexFunc(view.Lines, func(line outline.Line) bool { return line.Node == node }); at >= 0 {
				target = view.Lines[at].Head
			}
		}
	}
	view, failure := b.Read(ctx, ReadOptions{})
	if failure != nil {
		return err
	}
	var names []string
	for _, line := range outline.Nearest(view.Lines, target, nearestControls) {
		names = append(names, fmt.Sprintf("%s [ref=%s]", line.Head, b.Ref(line.Node)))
	}
	if len(names) == 0 {
		return err
	}
	return fmt.Errorf("%w. The nearest controls are: %s", err, strings.Join(names, ", "))
}

// Ref returns the element's reference.
func (e *Element) Ref() string { return e.b.Ref(e.outlineNode()) }

func (e *Element) outlineNode() outline.Node {
	_, digits, _ := strings.Cut(e.node, ":")
	id, _ := strconv.Atoi(digits) // the world wrote it
	return e.doc.node(id)
}

// uniqueSelector returns a selector that matches the element alone, in the page as the agent last read it, or "".
func (e *Element) uniqueSelector(ctx context.Context) string {
	b := e.b
	if b.completeReported(ctx); b.shows(b.reported.view) {
		if selector := outline.Selector(b.reported.view.Lines, e.outlineNode()); selector != "" {
			return selector
		}
	}
	var selector string
	if e.doc.frame.parent == nil { // one for a frame's element could match in the page first
		_ = b.run(ctx, e.doc, &selector, "uniqueCSS", e.node) // without one the element is still of use
	}
	if b.Options().Redact(selector) != selector {
		return ""
	}
	return selector
}

// NextControl finds the control that leads to a table's next page, in any frame. It returns nil if that is
// hidden or disabled, as on the last page.
func (b *Browser) NextControl(ctx context.Context, selector string) (*Element, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	e := &Element{b: b, name: "next"}
	err = errGone
	for _, f := range locked(b, t.main.tree) {
		if e.doc = b.reachable(f); e.doc == nil {
			continue
		}
		if err = e.named(b.run(ctx, e.doc, &e.node, "nextControl", parseSelector(selector))); !errors.Is(err, ErrNoTarget) {
			break
		}
	}
	if err != nil || e.node == "" {
		return nil, e.named(err)
	}
	return e, nil
}
