package page

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// pointer is the mouse in a tab, for the tools that work it a step at a time.
type pointer struct {
	at      point
	button  string   // the one that is held, if any
	pressed *Element // where it went down
}

// At returns the element at a point of the current tab's window, through frames. Input goes to that very spot of it.
func (b *Browser) At(ctx context.Context, x, y float64, use Use) (*Element, error) {
	t, err := b.tab()
	if err != nil {
		return nil, err
	}
	if size := locked(b, func() [2]int { return t.size }); x < 0 || y < 0 || x >= float64(size[0]) || y >= float64(size[1]) {
		return nil, fmt.Errorf("the point %v, %v is outside the window, which is %d by %d. Scroll with browser_mouse_wheel", x, y, size[0], size[1])
	}
	e := &Element{b: b, want: Want{Use: toDescribe}, name: fmt.Sprintf("The element at %v, %v", x, y)}
	if err := e.descend(ctx, t.main, query{At: &point{x, y}}); err != nil {
		return nil, err
	}
	e.want.Use = use
	return e, e.Look(ctx)
}

func (b *Browser) pointer() (*tab, pointer, error) {
	t, err := b.tab()
	if err != nil {
		return nil, pointer{}, err
	}
	return t, locked(b, func() pointer { return t.pointer }), nil
}

// UnderPointer returns the element that the pointer is over, and the one on which a button is held, or nil.
func (b *Browser) UnderPointer(ctx context.Context) (under, pressed *Element, err error) {
	_, p, err := b.pointer()
	if err != nil {
		return nil, nil, err
	}
	under, err = b.At(ctx, p.at.X, p.at.Y, ToPoint)
	return under, p.pressed, err
}

// MoveMouse moves the pointer, with any button that is held.
func (b *Browser) MoveMouse(ctx context.Context, x, y float64) error {
	t, p, err := b.pointer()
	if err != nil {
		return err
	}
	steps, button := 1, "none"
	if p.button != "" {
		steps, button = dragSteps, p.button
	}
	return b.pointerEvents(ctx, t, func() error {
		for step := 1; step <= steps; step++ {
			if err := b.dispatch(ctx, t, mouse("mouseMoved", p.at.towards(point{x, y}, float64(step)/float64(steps)), button, 0, 0)); err != nil {
				return err
			}
		}
		b.update(func() { t.pointer.at = point{x, y} })
		return nil
	})
}

// Wheel turns the mouse wheel where the pointer is.
func (b *Browser) Wheel(ctx context.Context, deltaX, deltaY float64) error {
	t, p, err := b.pointer()
	if err != nil {
		return err
	}
	if err := b.awaitDrawn(ctx, t); err != nil { // Chromium finds what to scroll by what it has drawn
		return err
	}
	return b.pointerEvents(ctx, t, func() error {
		err := b.dispatch(ctx, t, raw("Input.dispatchMouseEvent", params{"type": "mouseWheel", "x": p.at.X, "y": p.at.Y, "deltaX": deltaX, "deltaY": deltaY}))
		for range 2 { // one to scroll, and one to tell the page
			if err == nil {
				err = delivered(b.nextFrame(ctx, t))
			}
		}
		return err
	})
}

// pointerEvents follows the timers that events start which go to no element in particular.
func (b *Browser) pointerEvents(ctx context.Context, t *tab, give func() error) error {
	d, err := b.document(ctx, t.main)
	if err != nil {
		return err
	}
	return (&Element{b: b, doc: d, name: "The page"}).watched(ctx, give)
}

// MouseDown presses a button on the element and holds it.
func (e *Element) MouseDown(ctx context.Context, button string) error {
	t := e.doc.frame.tab
	_, err := e.guarded(ctx, nil, func(at point) error {
		e.b.update(func() { t.pointer, t.drag = pointer{at, button, e}, nil })
		return e.dispatch(ctx, mouse("mouseMoved", at, "none", 0, 0), mouse("mousePressed", at, button, 1, 0))
	})
	return err
}

// MouseUp lets go of a button on the element. If drops, it ends a drag that began on another.
func (e *Element) MouseUp(ctx context.Context, button string, drops bool) error {
	t, extra := e.doc.frame.tab, params{}
	if drops {
		extra["carrying"] = "element"
	}
	released := false
	outcome, err := e.guarded(ctx, extra, func(at point) error {
		if released {
			return &problem{Text: "moved or was covered as the button was let go", Kind: "lasting"}
		}
		released = true
		drag := locked(e.b, func() *dragData { return t.drag })
		e.b.update(func() { t.pointer, t.drag = pointer{at: at}, nil })
		if drag != nil && drops {
			return e.drop(ctx, at, drag)
		} else if drag != nil {
			e.b.conn.Send(t.session, raw("Input.cancelDragging", nil))
		}
		return e.dispatch(ctx, mouse("mouseReleased", at, button, 1, 0))
	})
	if err == nil && outcome.Missed && !drops {
		return errors.New(e.name + " was not clicked, because another element had come under the pointer")
	}
	return err
}

// HoldFor makes each click on the element keep its button down for a time.
func (e *Element) HoldFor(delay time.Duration) { e.holdTime = delay }

func (p point) towards(to point, part float64) point {
	return point{p.X + (to.X-p.X)*part, p.Y + (to.Y-p.Y)*part}
}
