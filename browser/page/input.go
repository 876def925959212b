package page

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/go-rod/rod/lib/proto"
)

// A drag moves once a frame. Scripts begin one only after a few moves, and some look where it is by a timer.
const dragSteps, restingSteps = 4, 5

// delivery is the guard's account of an input, from disarm in guard.js.
type delivery struct {
	Reached, Missed, Dropped, Opens bool
	Held                            *heldText // nil unless the input was typing, and its field can be read back
}

type dragData = proto.InputDragData

// guarded readies the element, gives it input at the point where it is, and tries again if the guard had to
// stop all of that input. Every other frame of the tab refuses input meanwhile.
func (e *Element) guarded(ctx context.Context, extra params, give func(at point) error) (outcome delivery, err error) {
	b := e.b
	request := params{"query": query{Node: e.node}, "use": e.want.Use, "expect": e.signature, "spot": e.spot}
	maps.Copy(request, extra)
	others := e.begin()
	err = e.retry(ctx, func() error {
		for _, d := range others {
			b.conn.Send(d.session, d.operation("arm", e.want.Use))
		}
		var ready struct {
			point
			Kind fieldKind
		}
		err := e.goneOr(b.run(ctx, e.doc, &ready, "aim", request))
		at := ready.point
		e.kind = ready.Kind
		if use := e.want.Use; err == nil && (use == ToClick || use == ToPoint || use == ToHover) {
			at, err = b.pointInTab(ctx, e.doc.frame, at, true)
			b.update(func() { e.doc.frame.tab.pointer.at = at })
		}
		if err == nil {
			err = give(at)
		}
		outcome = e.disarm(ctx, others)
		if err == nil && outcome.Missed && !outcome.Reached {
			return &problem{Text: "moved or was covered as the input came, so nothing was given it", Kind: "passing"}
		}
		return err
	})
	return outcome, err
}

// begin notes that e's frame is given input, and returns the tab's other documents.
func (e *Element) begin() (others []*document) {
	b, f := e.b, e.doc.frame
	b.update(func() {
		f.tab.dialogs, b.chooser = 0, nil
		b.action.frames = append(b.action.frames, f)
		b.action.onRow = b.action.onRow || e.Facts.MayActOnRow()
		others = f.otherDocuments()
	})
	return others
}

// disarm always reaches the guards, if late. A page that has gone on to something else got its input.
func (e *Element) disarm(ctx context.Context, others []*document) (outcome delivery) {
	b, d := e.b, e.doc
	var calls []*call
	for _, other := range append([]*document{d}, others...) {
		c := b.send(d.frame.tab, other.session, other.operation("disarm"))
		c.limit = frameWait
		calls = append(calls, c)
	}
	if e.want.Use == ToEdit || e.want.Use == ToFill {
		calls[0].limit = 0 // its answer says what the field holds, so a busy page is waited for
	}
	if b.collect(ctx, calls[0], &outcome) != nil {
		return delivery{Reached: true, Dropped: true}
	}
	for _, c := range calls[1:] {
		var other delivery
		if !outcome.Reached && b.collect(ctx, c, &other) == nil {
			outcome.Missed = outcome.Missed || other.Missed
		}
	}
	return outcome
}

// watched makes a change that is no input event, and follows the timers that it starts.
func (e *Element) watched(ctx context.Context, change func() error) error {
	e.begin()
	if err := e.named(e.goneOr(e.b.run(ctx, e.doc, nil, "watch"))); err != nil {
		return err
	}
	defer e.b.conn.Send(e.doc.session, e.doc.operation("endInput"))
	return delivered(change())
}

// delivered forgives what an input itself can cause: a dialog, a parked request, a navigation, a closed tab.
func delivered(err error) error {
	if interrupted(leftOr(err)) {
		return nil
	}
	return err
}

// dispatch sends input events together and waits for the last. A move alone is held until the next
// frame, but the press after it takes it along.
func (e *Element) dispatch(ctx context.Context, events ...proto.Request) error {
	return e.b.dispatch(ctx, e.doc.frame.tab, events...)
}

func (b *Browser) dispatch(ctx context.Context, t *tab, events ...proto.Request) error {
	if err := locked(b, func() error { return b.obstacle(t) }); err != nil {
		return err
	}
	for _, event := range events[:len(events)-1] {
		b.conn.Send(t.session, event)
	}
	return delivered(b.await(ctx, b.send(t, t.session, events[len(events)-1]), nil))
}

func mouse(kind string, at point, button string, clicks int, modifiers Modifiers) proto.Request {
	event := params{"type": kind, "x": at.X, "y": at.Y, "button": button, "clickCount": clicks, "modifiers": modifiers}
	if kind != "mouseReleased" && button != "none" {
		event["buttons"], event["force"] = map[string]int{"left": 1, "right": 2, "middle": 4}[button], 0.5
	}
	return raw("Input.dispatchMouseEvent", event)
}

// Click clicks once or more with the left, right or middle button. On an embedded file it saves the file.
func (e *Element) Click(ctx context.Context, button string, clicks int, modifiers Modifiers) error {
	if e.isFile && e.spot == nil {
		return e.saveEmbedded(ctx)
	}
	outcome, err := e.guarded(ctx, nil, func(at point) error {
		events := []proto.Request{mouse("mouseMoved", at, "none", 0, modifiers)}
		for n := 1; n <= clicks; n++ {
			if events = append(events, mouse("mousePressed", at, button, n, modifiers)); e.holdTime > 0 {
				if err := e.dispatch(ctx, events...); err != nil {
					return err
				}
				time.Sleep(e.holdTime)
				events = nil
			}
			events = append(events, mouse("mouseReleased", at, button, n, modifiers))
		}
		return e.dispatch(ctx, events...)
	})
	if err == nil && outcome.Missed && !outcome.Opens && button != "right" {
		return errors.New(e.name + " got the first press, but the rest was given up, because another element had come under the pointer. " +
			"Take a snapshot to see what the press did")
	}
	return err
}

func (e *Element) saveEmbedded(ctx context.Context) error {
	return e.watched(ctx, func() error {
		err := e.b.run(ctx, e.doc, nil, "aim", params{"query": query{Node: e.node}, "use": ToRead, "expect": e.signature})
		e.disarm(ctx, nil)
		if err == nil {
			err = e.run(ctx, nil, "saveEmbedded")
		}
		return e.named(err)
	})
}

// Hover moves the pointer over the element.
func (e *Element) Hover(ctx context.Context) error {
	_, err := e.guarded(ctx, nil, func(at point) error { return e.dispatch(ctx, mouse("mouseMoved", at, "none", 0, 0)) })
	return err
}

// SetChecked clicks a checkbox, radio button or switch unless it is in that state already.
func (e *Element) SetChecked(ctx context.Context, checked bool) error {
	var now bool
	if err := e.run(ctx, &now, "isChecked"); err != nil || now == checked {
		return e.named(err)
	}
	if e.Facts.Type == "radio" && !checked {
		return errors.New(e.name + " is a radio button, which cannot be set to false. Set another of its group to true")
	}
	if err := e.Click(ctx, "left", 1, 0); err != nil {
		return err
	}
	// A page may set the state only after a request or a timer, and may redraw the box meanwhile.
	return e.retry(ctx, func() error {
		if e.run(ctx, &now, "isChecked") == nil && now != checked {
			return &problem{Text: "did not change when it was clicked", Kind: "passing"}
		}
		return nil
	})
}

// DragTo drags the element onto another.
func (e *Element) DragTo(ctx context.Context, end *Element) error {
	b, t := e.b, e.doc.frame.tab
	b.update(func() { t.drag = nil })
	var from point
	if _, err := e.guarded(ctx, nil, func(at point) error {
		from = at
		return e.dispatch(ctx, mouse("mouseMoved", at, "none", 0, 0), mouse("mousePressed", at, "left", 1, 0))
	}); err != nil {
		return err
	}
	released := false
	// The drag must begin before the page scrolls to its end, and the end is found before what is dragged covers it.
	err := e.dispatch(ctx, mouse("mouseMoved", point{from.X + 6, from.Y + 6}, "left", 0, 0))
	if err == nil {
		_, err = end.guarded(ctx, params{"carrying": "element"}, func(to point) error {
			if released {
				return &problem{Text: "moved or was covered as the drag ended, so nothing was dropped", Kind: "lasting"}
			}
			released = true
			return end.finishDrag(ctx, from, to)
		})
	}
	if !released {
		b.conn.Send(t.session, raw("Input.cancelDragging", nil))
		b.conn.Send(t.session, mouse("mouseReleased", point{-1, -1}, "left", 0, 0))
	}
	return err
}

// finishDrag moves the pressed pointer and lets go, as a drag and drop if the page has made it one.
func (e *Element) finishDrag(ctx context.Context, from, to point) error {
	t := e.doc.frame.tab
	for step := 1; step <= dragSteps+restingSteps; step++ {
		if data := locked(e.b, func() *proto.InputDragData { return t.drag }); data != nil {
			return e.drop(ctx, to, data)
		}
		part := min(float64(step)/dragSteps, 1)
		if err := e.dispatch(ctx, mouse("mouseMoved", from.towards(to, part), "left", 0, 0)); err != nil {
			return err
		}
	}
	return e.dispatch(ctx, mouse("mouseReleased", to, "left", 1, 0))
}

func (e *Element) drop(ctx context.Context, at point, data *proto.InputDragData) error {
	for _, kind := range []proto.InputDispatchDragEventType{"dragEnter", "dragOver", "drop"} {
		if err := e.dispatch(ctx, proto.InputDispatchDragEvent{Type: kind, X: at.X, Y: at.Y, Data: data}); err != nil {
			return err
		}
	}
	return delivered(e.b.nextFrame(ctx, e.doc.frame.tab)) // Chromium answers before the page has the drop
}

// Drop drops files, and data by MIME type, on the element from outside the page.
func (e *Element) Drop(ctx context.Context, upload *Upload, items map[string]string) error {
	const copyOperation = 1
	data := &proto.InputDragData{Files: upload.copies, Items: []*proto.InputDragDataItem{}, DragOperationsMask: copyOperation}
	for kind, text := range items {
		data.Items = append(data.Items, &proto.InputDragDataItem{MIMEType: kind, Data: text})
	}
	var extra params
	if len(items) == 0 {
		extra = params{"carrying": "files"}
	}
	outcome, err := e.guarded(ctx, extra, func(at point) error { return e.drop(ctx, at, data) })
	if err == nil && !outcome.Dropped {
		return errors.New(e.name + " did not accept the drop")
	}
	return err
}

// Option is one choice of a <select>.
type Option struct {
	Index int    `json:"index"`
	Value string `json:"value"`
	Label string `json:"label"`
}

// Options finds a list's options by label or value. If earlier inputs may yet bring them, it gives none for now.
func (e *Element) Options(ctx context.Context, wanted []string) (options []Option, err error) {
	find := func() error { return e.run(ctx, &options, "findOptions", append([]string{}, wanted...), false) }
	if !e.want.Later {
		err = e.retry(ctx, find)
		return options, err
	}
	if err = find(); isPassing(err) {
		return nil, nil
	}
	return options, e.named(err)
}

// SelectByLabel waits for options that the list did not have at first, and chooses them.
func (e *Element) SelectByLabel(ctx context.Context, labels []string) error {
	var options []Option
	if err := e.retry(ctx, func() error { return e.run(ctx, &options, "findOptions", labels, true) }); err != nil {
		return err
	}
	return e.Select(ctx, options)
}

// Select chooses exactly those options.
func (e *Element) Select(ctx context.Context, options []Option) error {
	_, err := e.guarded(ctx, nil, func(point) error { return e.change(ctx, "choose", append([]Option{}, options...)) })
	return err
}

// change runs an operation that fires the page's handlers.
func (e *Element) change(ctx context.Context, name string, value any) error {
	return delivered(e.b.run(ctx, e.doc, nil, name, e.Facts.Node, value))
}
