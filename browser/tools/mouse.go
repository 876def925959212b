package tools

import (
	"cmp"
	"context"
	"errors"
	"time"

	"belay/browser/control"
	"belay/browser/page"
)

// The mouse tools state the same gestures as browser_click and browser_drag, about the element under the point.

type clickXYArgs struct {
	X, Y, ClickCount, Delay float64
	Button                  string
}

func clickXY(ctx context.Context, b *page.Browser, args clickXYArgs) (*Step, error) {
	element, err := b.At(ctx, args.X, args.Y, page.ToClick)
	if err != nil {
		return nil, err
	}
	element.HoldFor(time.Duration(args.Delay * float64(time.Millisecond)))
	in, err := clickOn(element, args.Button, max(int(args.ClickCount), 1), nil)
	return inputs(b, in), err
}

func dragXY(ctx context.Context, b *page.Browser, args struct{ StartX, StartY, EndX, EndY float64 }) (*Step, error) {
	start, err := b.At(ctx, args.StartX, args.StartY, page.ToPoint)
	if err != nil {
		return nil, err
	}
	end, err := b.At(ctx, args.EndX, args.EndY, page.ToPoint)
	if err != nil {
		return nil, err
	}
	return inputs(b, dragging(start, end)), nil
}

func moveXY(_ context.Context, b *page.Browser, args struct{ X, Y float64 }) (*Step, error) {
	return acting(b, func(ctx context.Context) error { return b.MoveMouse(ctx, args.X, args.Y) }), nil
}

func wheel(_ context.Context, b *page.Browser, args struct{ DeltaX, DeltaY float64 }) (*Step, error) {
	return acting(b, func(ctx context.Context) error { return b.Wheel(ctx, args.DeltaX, args.DeltaY) }), nil
}

// acting is the step of an input that is no gesture.
func acting(b *page.Browser, input func(context.Context) error) *Step {
	return &Step{Do: func(ctx context.Context) error { return b.Act(ctx, input) }}
}

// mouseDown counts as a click, since a page may act on the press alone.
func mouseDown(ctx context.Context, b *page.Browser, args struct{ Button string }) (*Step, error) {
	under, _, err := b.UnderPointer(ctx)
	if err != nil {
		return nil, err
	}
	in, err := clickOn(under, args.Button, 1, nil)
	in.give = giving(func(ctx context.Context) error { return under.MouseDown(ctx, cmp.Or(args.Button, "left")) })
	return inputs(b, in), err
}

// mouseUp is a click where the button went down, and the end of a drag anywhere else.
func mouseUp(ctx context.Context, b *page.Browser, args struct{ Button string }) (*Step, error) {
	under, pressed, err := b.UnderPointer(ctx)
	if err != nil {
		return nil, err
	}
	if pressed == nil {
		return nil, errors.New("no mouse button is held. Call browser_mouse_down first")
	}
	in, err := clickOn(under, args.Button, 1, nil)
	drops := pressed.Facts.Node != under.Facts.Node
	if drops {
		in.gesture = control.Gesture{Verb: control.Drag, Text: pressed.Facts.Name, From: pressed.Facts}
	}
	in.give = giving(func(ctx context.Context) error { return under.MouseUp(ctx, cmp.Or(args.Button, "left"), drops) })
	return inputs(b, in), err
}
