package page

import (
	"cmp"
	"context"
	"errors"

	"belay/browser/control"
)

// Combobox is a list that a script draws, such as react-select's.
type Combobox struct {
	*Element
	TakesText bool
	// Edit is what the choice will do to the hidden field behind it. Its Node is empty if none is known.
	Edit Edit
}

// Combobox readies the element for choosing an option. If no typing can bring more options, it checks now that
// the option is among those of the <select> behind it.
func (e *Element) Combobox(ctx context.Context, label string, mayType bool) (*Combobox, error) {
	var plan struct {
		List, Holder string
		TakesText    bool
	}
	if err := e.run(ctx, &plan, "planPick"); err != nil {
		return nil, e.named(err)
	}
	c := &Combobox{Element: e, TakesText: plan.TakesText && mayType}
	if plan.List == "" {
		c.Edit = Edit{Node: plan.Holder, Values: []string{label}, PickedIn: cmp.Or(e.Facts.Name, "Choice")}
		return c, nil
	}
	var options []Option
	switch err := e.b.run(ctx, e.doc, &options, "findOptions", plan.List, []string{label}, true); {
	case err == nil:
		c.Edit = Edit{Node: plan.List, Values: []string{options[0].Value}}
	case !c.TakesText && !e.want.Later:
		return nil, e.named(err)
	}
	return c, nil
}

// Pick clicks the option with a label, after opening the list unless that has been typed into.
// Text that matches no option is left in a field that keeps it.
func (c *Combobox) Pick(ctx context.Context, label string) error {
	var node string
	find := func() error { return c.run(ctx, &node, "shownOption", label) }
	c.b.Settle(ctx) // for the options that typing has asked for
	err := find()
	if c.TakesText && (isPassing(err) || err == nil && node == "") {
		var kept bool
		if c.run(ctx, &kept, "keepsText") == nil && kept {
			return nil
		}
		if err == nil {
			err = &problem{Text: "showed no option for the text, and did not keep it"}
		}
	} else if err == nil && node == "" {
		if err = c.click(ctx, c.Facts.Node); err != nil {
			return err
		}
		c.b.Settle(ctx)
		err = c.retry(ctx, func() error {
			if err := find(); err != nil || node != "" {
				return err
			}
			return &problem{Text: "shows no options when it is clicked. Take a snapshot and click the one that you want", Kind: "passing"}
		})
	}
	if err != nil {
		return c.named(err)
	}
	return c.click(ctx, node)
}

// click is for the parts of a combobox. Only the choice was judged, so none may be a link or send a form.
func (c *Combobox) click(ctx context.Context, node string) error {
	part := &Element{b: c.b, doc: c.doc, name: c.name, node: node, want: Want{Use: ToClick}}
	if err := part.Look(ctx); err != nil {
		return err
	}
	if part.Facts.Submits || part.Facts.Href != "" {
		return errors.New(c.name + " has links or buttons for options. Take a snapshot, and use browser_click")
	}
	return part.Click(ctx, "left", 1, 0)
}

// markPicked has a form show the chosen options' labels, in the place of ids that are not known yet.
func markPicked(form *control.Form, edits []Edit) {
	for _, edit := range edits {
		if form == nil || edit.PickedIn == "" {
			continue
		}
		for i, field := range form.Fields {
			if field.Node == edit.Node {
				form.Fields[i].Type, form.Fields[i].Label = "option", edit.PickedIn
			}
		}
	}
}
