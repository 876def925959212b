package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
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
	if list.Facts.Tag == "select" {
		chosen, err := selecting(ctx, list, args.Values)
		return inputs(b, chosen.input), err
	}
	if len(args.Values) == 0 {
		return nil, errors.New("a list that is no <select> cannot be emptied this way. Click its button that clears it")
	}
	var picks []input
	for _, label := range args.Values {
		picked, err := picking(ctx, list, label, false)
		if err != nil {
			return nil, err
		}
		for _, each := range picked {
			picks = append(picks, each.input)
		}
	}
	return inputs(b, picks...), nil
}

// picking chooses an option of a combobox that a script draws, after typing its label if that may be and can be done.
func picking(ctx context.Context, field *page.Element, label string, mayType bool) (entries []entry, err error) {
	list, err := field.Combobox(ctx, label, mayType)
	if err != nil {
		return nil, err
	}
	if field.Facts.Role != "combobox" && !list.TakesText { // Pick opens it with a click, which its label may make final
		entries = append(entries, entry{input: input{gesture: control.Gesture{Verb: control.Click}, on: field, give: giving(func(context.Context) error { return nil })}})
	}
	if list.TakesText {
		typed, err := typing(ctx, field, label, false)
		if entries = append(entries, typed); err != nil || label == "" {
			return entries, err
		}
	}
	give := giving(func(ctx context.Context) error { return list.Pick(ctx, label) })
	return append(entries, entry{input{gesture: control.Gesture{Verb: control.Select, Text: label}, on: field, give: give}, list.Edit}), nil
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
	attached := map[string][]*page.Upload{}
	for i, field := range args.Fields {
		entries, err := filling(ctx, b, field, i > 0, attached)
		if err != nil {
			return nil, fmt.Errorf("nothing was filled in, because of field %d: %w", i+1, err)
		}
		for _, filled := range entries {
			if filled.gesture.Verb == control.Type {
				filled.gesture.Arg = fmt.Sprintf("fields.%d.value", i)
			}
			if list = append(list, filled.input); filled.edit.Node != "" {
				edits = append(edits, filled.edit)
			}
		}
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

// filling gives the inputs for one field. attached holds what earlier ones give to each file field.
func filling(ctx context.Context, b *page.Browser, args fieldArgs, later bool, attached map[string][]*page.Upload) ([]entry, error) {
	use := cmp.Or(map[string]page.Use{"checkbox": page.ToClick, "radio": page.ToClick, "file": page.ToAttach}[args.Type], page.ToFill)
	field, err := b.Find(ctx, args.Target, page.Want{Use: use, Later: later})
	var filled entry
	switch {
	case err != nil:
	case use == page.ToClick:
		filled, err = checking(field, args.Value)
	case use == page.ToAttach:
		filled, err = attaching(ctx, b, field, args.Value, attached)
	case field.Facts.Tag == "select":
		filled, err = selecting(ctx, field, []string{args.Value})
	case args.Type == "combobox" && (field.Facts.Role == "combobox" || !field.Facts.Editable):
		return picking(ctx, field, args.Value, true)
	default:
		if filled, err = typing(ctx, field, args.Value, false); field.Facts.Type == "range" {
			filled.gesture.Verb = control.Check
		}
	}
	return []entry{filled}, err
}

// attaching adds a file to those that the call gives to a file field.
func attaching(ctx context.Context, b *page.Browser, field *page.Element, path string, attached map[string][]*page.Upload) (entry, error) {
	upload, err := b.Stage([]string{path})
	if err != nil {
		return entry{}, err
	}
	node := field.Facts.Node
	attached[node] = append(attached[node], upload)
	uploads, edit := attached[node], page.Edit{Node: node}
	for _, each := range uploads {
		edit.Values = append(edit.Values, filepath.Base(each.Files[0].Path))
	}
	give := giving(func(ctx context.Context) error {
		if len(uploads) < len(attached[node]) {
			return nil // the last gives them all, since a page may send each choice at once
		}
		return field.Attach(ctx, uploads...)
	})
	return entry{input{gesture: control.Gesture{Verb: control.Upload, Files: upload.Files}, on: field, give: give}, edit}, field.CheckFiles(ctx, len(uploads))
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
