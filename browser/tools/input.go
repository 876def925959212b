package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/page"
)

// input is one gesture, the elements that it is about, and the way to give it.
type input struct {
	gesture  control.Gesture
	on, from *page.Element
	give     func(context.Context, *Step, control.Gesture) error
}

func (in input) described() control.Gesture {
	g := in.gesture
	g.Control = in.on.Facts
	if in.from != nil {
		g.From = in.from.Facts
	}
	return g
}

// giving adapts a way to give an input that needs nothing of its step.
func giving(give func(context.Context) error) func(context.Context, *Step, control.Gesture) error {
	return func(ctx context.Context, _ *Step, _ control.Gesture) error { return give(ctx) }
}

// inputs is the step that gives inputs in turn and then settles once.
func inputs(b *page.Browser, list ...input) *Step {
	describe := func() (gestures []control.Gesture) {
		for _, in := range list {
			gestures = append(gestures, in.described())
		}
		return gestures
	}
	step := &Step{Gestures: describe()}
	step.Look = func(ctx context.Context) ([]control.Gesture, error) {
		for _, in := range list {
			for _, element := range []*page.Element{in.from, in.on} {
				if element == nil {
					continue
				}
				if err := element.Look(ctx); err != nil {
					return nil, err
				}
			}
		}
		return describe(), nil
	}
	step.Do = func(ctx context.Context) error {
		return b.Act(ctx, func(ctx context.Context) error {
			for i, in := range list {
				if err := in.give(ctx, step, in.described()); err != nil && i > 0 {
					return fmt.Errorf("stopped after %d of %d inputs: %w", i, len(list), err)
				} else if err != nil {
					return err
				}
			}
			return nil
		})
	}
	return step
}

type clickArgs struct {
	Target, Button string
	DoubleClick    bool
	Modifiers      []string
}

func click(ctx context.Context, b *page.Browser, args clickArgs) (*Step, error) {
	in, err := clicking(ctx, b, args, page.Want{Use: page.ToClick})
	if err != nil {
		return nil, err
	}
	return inputs(b, in), nil
}

func clicking(ctx context.Context, b *page.Browser, args clickArgs, want page.Want) (input, error) {
	element, err := b.Find(ctx, args.Target, want)
	if err != nil {
		return input{}, err
	}
	if args.DoubleClick {
		return clickOn(element, args.Button, 2, args.Modifiers)
	}
	return clickOn(element, args.Button, 1, args.Modifiers)
}

func clickOn(element *page.Element, button string, clicks int, held []string) (input, error) {
	modifiers, err := page.ParseModifiers(held)
	manner := held
	if clicks > 1 {
		manner = append(manner, "double")
	}
	if button == "right" || button == "middle" {
		manner = append(manner, button)
	}
	return input{gesture: control.Gesture{Verb: control.Click, Text: strings.Join(manner, "+")}, on: element, give: giving(func(ctx context.Context) error {
		return element.Click(ctx, cmp.Or(button, "left"), clicks, modifiers)
	})}, err
}

func hover(ctx context.Context, b *page.Browser, args struct{ Target string }) (*Step, error) {
	element, err := b.Find(ctx, args.Target, page.Want{Use: page.ToHover})
	return acting(b, element.Hover), err
}

func pressKey(ctx context.Context, b *page.Browser, args struct{ Key string }) (*Step, error) {
	key, err := page.ParseKey(args.Key)
	if err != nil {
		return nil, err
	}
	element, err := b.Focused(ctx)
	if err != nil {
		return nil, err
	}
	accessed, err := element.Accessed(ctx, key)
	if accessed == nil || err != nil {
		return inputs(b, pressing(element, key)), err
	}
	in := pressing(accessed, key)
	in.gesture = control.Gesture{Verb: control.Click} // which is what an access key does
	return inputs(b, in), nil
}

func pressing(element *page.Element, key page.Key) input {
	return input{gesture: control.Gesture{Verb: control.Press, Text: key.String()}, on: element, give: giving(func(ctx context.Context) error {
		return element.Press(ctx, key)
	})}
}

func drag(ctx context.Context, b *page.Browser, args struct{ StartTarget, EndTarget string }) (*Step, error) {
	start, err := b.Find(ctx, args.StartTarget, page.Want{Use: page.ToPoint})
	if err != nil {
		return nil, err
	}
	// A place to drop may show only once the drag has begun.
	end, err := b.Find(ctx, args.EndTarget, page.Want{Use: page.ToPoint, Later: true})
	if err != nil {
		return nil, err
	}
	return inputs(b, dragging(start, end)), nil
}

func dragging(start, end *page.Element) input {
	gesture := control.Gesture{Verb: control.Drag, Text: start.Facts.Name}
	return input{gesture, end, start, giving(func(ctx context.Context) error { return start.DragTo(ctx, end) })}
}

type dropArgs struct {
	Target string
	Paths  []string
	Data   map[string]string
}

func drop(ctx context.Context, b *page.Browser, args dropArgs) (*Step, error) {
	if len(args.Paths)+len(args.Data) == 0 {
		return nil, errors.New("browser_drop needs paths or data")
	}
	element, err := b.Find(ctx, args.Target, page.Want{Use: page.ToPoint})
	if err != nil {
		return nil, err
	}
	upload, err := b.Stage(args.Paths)
	if err != nil {
		return nil, err
	}
	var items []string
	for _, kind := range slices.Sorted(maps.Keys(args.Data)) {
		items = append(items, kind+": "+args.Data[kind])
	}
	gesture := control.Gesture{Verb: control.Drop, Text: strings.Join(items, "\n"), Files: upload.Files}
	return inputs(b, input{gesture: gesture, on: element, give: giving(func(ctx context.Context) error {
		return element.Drop(ctx, upload, args.Data)
	})}), nil
}

func fileUpload(ctx context.Context, b *page.Browser, args struct{ Paths []string }) (*Step, error) {
	field, err := b.Chooser(ctx, len(args.Paths))
	if err != nil {
		return nil, err
	}
	upload, err := b.Stage(args.Paths)
	if err != nil {
		return nil, err
	}
	choose := func(ctx context.Context) error { return field.Choose(ctx, upload) }
	if len(args.Paths) == 0 {
		return acting(b, choose), nil
	}
	return inputs(b, input{gesture: control.Gesture{Verb: control.Upload, Files: upload.Files}, on: field, give: giving(choose)}), nil
}

type dialogArgs struct {
	Accept     bool
	PromptText *string
}

func handleDialog(ctx context.Context, b *page.Browser, args dialogArgs) (*Step, error) {
	look := func(context.Context) ([]control.Gesture, error) {
		dialog := b.Dialog()
		if dialog == nil {
			return nil, errors.New("no dialog is open")
		}
		return []control.Gesture{{Verb: control.Accept, Text: *cmp.Or(args.PromptText, &dialog.Default), Dialog: dialog}}, nil
	}
	gestures, err := look(ctx)
	if err != nil {
		return nil, err
	}
	step := &Step{Do: func(ctx context.Context) error {
		return b.Answer(ctx, gestures[0].Dialog.ID, args.Accept, gestures[0].Text)
	}}
	if args.Accept {
		step.Gestures, step.Look = gestures, look
	}
	return step, nil
}

func evaluate(ctx context.Context, b *page.Browser, args struct{ Function, Target, Filename string }) (*Step, error) {
	element, err := b.Find(ctx, cmp.Or(args.Target, ":root"), page.Want{Use: page.ToRead})
	if err != nil {
		return nil, err
	}
	result := "undefined"
	step := inputs(b, input{gesture: control.Gesture{Verb: control.Script, Text: args.Function}, on: element, give: giving(func(ctx context.Context) error {
		return element.Evaluate(ctx, args.Function, args.Target != "", &result)
	})})
	step.Reply = func(ctx context.Context) (Reply, error) {
		text := b.Options().Redact(result)
		var reply Reply
		var err error
		if short := fitted(text, lineLimit); args.Filename == "" && short == text {
			reply, err = report(ctx, b, "Result: "+text+"\n")
		} else {
			reply, err = output(ctx, b, args.Filename, text)
		}
		_ = json.Unmarshal([]byte(text), &reply.Value) // undefined has no value
		return reply, err
	}
	return step, nil
}
