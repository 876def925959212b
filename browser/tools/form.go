package tools

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"belay/browser/control"
	"belay/browser/page"
)

// longestSlowText bounds typing key by key, which takes a round trip for each.
const longestSlowText = 5000

// entry is an input into a field, and the value that it leaves there.
type entry struct {
	input
	edit page.Edit
}

type typeArgs struct {
	Target, Text   string
	Submit, Slowly bool
}

func typeText(ctx context.Context, b *page.Browser, args typeArgs) (*Step, error) {
	if args.Slowly && len(args.Text) > longestSlowText {
		return nil, fmt.Errorf("slowly takes at most %d characters. Leave it out", longestSlowText)
	}
	field, err := b.Find(ctx, args.Target, page.Want{Use: page.ToEdit})
	if err != nil {
		return nil, err
	}
	typed, err := typing(ctx, field, args.Text, args.Slowly)
	if typed.gesture.Arg = "text"; err != nil || !args.Submit {
		return inputs(b, typed.input), err
	}
	receiver, err := field.ForKey(ctx, []page.Edit{typed.edit})
	if err != nil {
		return nil, err
	}
	enter, err := page.ParseKey("Enter")
	return inputs(b, typed.input, pressing(receiver, enter)), err
}

func typing(ctx context.Context, field *page.Element, text string, slowly bool) (entry, error) {
	text, err := field.Fit(ctx, text)
	give := func(ctx context.Context, step *Step, g control.Gesture) error {
		if step.Fill != nil {
			if handled, err := step.Fill(ctx, g); handled || err != nil {
				return err
			}
		}
		return field.Type(ctx, g.Text, slowly)
	}
	return entry{
		input{gesture: control.Gesture{Verb: control.Type, Text: text}, on: field, give: give},
		page.Edit{Node: field.Facts.Node, Values: []string{text}, Append: slowly},
	}, err
}

type selectArgs struct {
	Target string
	Values []string
}

func selectOption(ctx context.Context, b *page.Browser, args selectArgs) (*Step, error) {
	list, err := b.Find(ctx, args.Target, page.Want{Use: page.ToChoose})
	if err != nil {
		return nil, err
	}
	chosen, err := selecting(ctx, list, args.Values)
	return inputs(b, chosen.input), err
}

func selecting(ctx context.Context, list *page.Element, wanted []string) (entry, error) {
	options, err := list.Options(ctx, wanted)
	labels, values := make([]string, len(options)), make([]string, len(options))
	for i, option := range options {
		labels[i], values[i] = option.Label, option.Value
	}
	give := giving(func(ctx context.Context) error { return list.Select(ctx, options) })
	if len(options) < len(wanted) {
		labels, values = wanted, wanted
		give = giving(func(ctx context.Context) error { return list.SelectByLabel(ctx, wanted) })
	}
	return entry{
		input{gesture: control.Gesture{Verb: control.Select, Text: strings.Join(labels, ", ")}, on: list, give: give},
		page.Edit{Node: list.Facts.Node, Values: values},
	}, err
}

type fieldArgs struct{ Target, Name, Type, Value string }

type formArgs struct {
	Fields []fieldArgs
	Submit string
}

func fillForm(ctx context.Context, b *page.Browser, args formArgs) (*Step, error) {
	var list []input
	var edits []page.Edit
	for i, field := range args.Fields {
		filled, err := filling(ctx, b, field, i > 0)
		if err != nil {
			return nil, fmt.Errorf("nothing was filled in, because of field %d: %w", i+1, err)
		}
		if filled.gesture.Verb == control.Type {
			filled.gesture.Arg = fmt.Sprintf("fields.%d.value", i)
		}
		list, edits = append(list, filled.input), append(edits, filled.edit)
	}
	if args.Submit != "" {
		submit, err := clicking(ctx, b, clickArgs{Target: args.Submit}, page.Want{Use: page.ToClick, Later: len(list) > 0, Edits: edits})
		if err != nil {
			return nil, fmt.Errorf("submit: %w", err)
		}
		list = append(list, submit)
	}
	if len(list) == 0 {
		return nil, errors.New("browser_fill_form needs at least one field")
	}
	return inputs(b, list...), nil
}

func filling(ctx context.Context, b *page.Browser, args fieldArgs, later bool) (entry, error) {
	isBox := args.Type == "checkbox" || args.Type == "radio"
	want := page.Want{Use: page.ToFill, Later: later}
	if isBox {
		want.Use = page.ToClick
	}
	field, err := b.Find(ctx, args.Target, want)
	switch {
	case err != nil:
		return entry{}, err
	case isBox:
		return checking(field, args.Value)
	case field.Facts.Tag == "select":
		return selecting(ctx, field, []string{args.Value})
	}
	filled, err := typing(ctx, field, args.Value, false)
	if field.Facts.Type == "range" {
		filled.gesture.Verb = control.Check
	}
	return filled, err
}

// checking refuses anything but a box: the gate takes a Check for less than the click that it is.
func checking(box *page.Element, value string) (entry, error) {
	checked, err := strconv.ParseBool(value)
	facts := box.Facts
	isNative := facts.Tag == "input" && (facts.Type == "checkbox" || facts.Type == "radio")
	switch {
	case err != nil:
		return entry{}, errors.New("the value of a checkbox or radio button is true or false")
	case facts.Submits || facts.Href != "" || (!isNative && facts.Attrs["aria-checked"] == "" && facts.Role != "checkbox" && facts.Role != "radio" && facts.Role != "switch"):
		return entry{}, errors.New("the target is not a checkbox or radio button. Use browser_click")
	}
	value = strconv.FormatBool(checked)
	give := giving(func(ctx context.Context) error { return box.SetChecked(ctx, checked) })
	return entry{
		input{gesture: control.Gesture{Verb: control.Check, Text: value}, on: box, give: give},
		page.Edit{Node: facts.Node, Values: []string{value}},
	}, nil
}
