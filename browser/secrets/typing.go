package secrets

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/signin/forms"
	"belay/browser/tools"
	"belay/credentials/redact"
	"belay/guard"
)

// secretInput is a placeholder for a password or code, and the field that it is typed in.
type secretInput struct {
	placeholder
	control *control.Facts
	field   forms.Field
	origins []string
}

// Call plans a tool's step and has the gate perform it, with placeholders filled and the page's secrets kept from it.
func (w *Watch) Call(ctx context.Context, call guard.Call) guard.Outcome {
	if err := w.checkTargets(ctx, call); err != nil {
		return Outcome(err)
	}
	step, err := tools.Plan(ctx, w.Pages, call.Tool, call.Args)
	if err != nil {
		if misuse := checkUntyped(call); misuse != nil {
			return Outcome(misuse)
		}
		return w.Gate.Failure(err)
	}
	shown := w.withoutLiterals(ctx, call, step)
	inputs, names, err := w.placeholdersIn(ctx, step)
	if err == nil && len(inputs)+len(names) > 0 {
		step, err = w.replan(ctx, call, inputs, names)
	}
	if err == nil {
		err = w.KeepSecrecy(ctx, call, step)
	}
	if err != nil {
		return Outcome(err)
	}
	return w.performAtDestinations(ctx, shown, step, inputs)
}

func misplaced(found placeholder) error {
	kind := map[Part]string{Password: "password", Code: "one-time-code"}[found.Part]
	return refusal(fmt.Sprintf("%s must be the whole value of a %s field", found.Text, kind))
}

// checkUntyped names the real fault of a call that failed with a secret's placeholder in a tool that types none.
func checkUntyped(call guard.Call) error {
	for _, found := range placeholders(string(call.Args)) {
		if found.Part != Username && call.Tool != "browser_type" && call.Tool != "browser_fill_form" {
			return misplaced(found)
		}
	}
	return nil
}

// HasPlaceholder reports whether a text names a part of a saved sign-in.
func HasPlaceholder(text string) bool { return len(placeholders(text)) > 0 }

// IsPlaceholder reports whether a text is one placeholder and nothing else.
func IsPlaceholder(text string) bool {
	found := placeholders(text)
	return len(found) == 1 && found[0].Text == text
}

// placeholdersIn checks a step's placeholders. It returns those for secrets, and what those for user names stand for.
func (w *Watch) placeholdersIn(ctx context.Context, step *tools.Step) (inputs []secretInput, names map[string]string, err error) {
	names = map[string]string{}
	for _, gesture := range step.Gestures {
		for _, found := range placeholders(gesture.Text) {
			if found.Part != Username {
				input, err := w.secretInputOf(ctx, gesture, found)
				if err != nil {
					return nil, nil, err
				}
				inputs = append(inputs, input)
			} else if gesture.Verb == control.Type || gesture.Verb == control.Accept {
				saved, err := w.saved(ctx, found.Name)
				if err != nil {
					return nil, nil, err
				}
				names[found.Text] = saved.Username
			}
		}
	}
	return inputs, names, nil
}

func (w *Watch) secretInputOf(ctx context.Context, gesture control.Gesture, found placeholder) (input secretInput, err error) {
	input = secretInput{placeholder: found, control: gesture.Control}
	if gesture.Verb != control.Type || gesture.Text != found.Text || gesture.Control.Tag != "input" {
		return input, misplaced(found)
	}
	if input.field, err = w.script.Field(ctx, gesture.Control.Frame, gesture.Control.Node); err != nil {
		return input, err
	}
	if found.Part == Password && input.field.Type != "password" || found.Part == Code && !input.field.AcceptsCode() {
		return input, misplaced(found)
	}
	saved, err := w.Usable(ctx, found.Name)
	if err != nil {
		return input, err
	}
	if found.Part == Code && !saved.HasTOTP {
		return input, fmt.Errorf("the sign-in %q has no key for one-time codes", saved.Name)
	}
	input.origins, err = w.DestinationsOf(gesture.Control.Frame, input.field.Origin, input.field.Action)
	return input, err
}

// replan plans a step again as it will really be: with user names in place of their placeholders,
// so that the card shows them, and with secrets going from the vault to sealed fields.
func (w *Watch) replan(ctx context.Context, call guard.Call, inputs []secretInput, names map[string]string) (*tools.Step, error) {
	for _, input := range inputs {
		if err := w.script.Seal(ctx, input.control.Frame, input.control.Node); err != nil {
			return nil, err
		}
	}
	var pairs []string
	for placeholder, name := range names {
		pairs = append(pairs, placeholder, name)
	}
	step, err := tools.Plan(ctx, w.Pages, call.Tool, withTypedText(call.Args, strings.NewReplacer(pairs...).Replace))
	if err != nil {
		return nil, err
	}
	step.Fill = func(ctx context.Context, gesture control.Gesture) (bool, error) {
		i := slices.IndexFunc(inputs, func(in secretInput) bool { return in.Text == gesture.Text && in.control.Node == gesture.Control.Node })
		if i < 0 {
			return false, nil
		}
		saved, err := w.Usable(ctx, inputs[i].Name)
		if err != nil {
			return true, err
		}
		tab, _ := w.Look(ctx, true) // without it, any complaint counts as new
		w.mu.Lock()
		w.lastTyped = Typed{Part: inputs[i].Part, Before: tab}
		w.mu.Unlock()
		return true, w.Fill(ctx, saved, inputs[i].Part, Target{Frame: gesture.Control.Frame, Field: inputs[i].field, Origins: inputs[i].origins})
	}
	return step, nil
}

// Typed is a placeholder that was filled.
type Typed struct {
	Part   Part
	Before forms.Tab
}

// LastTyped returns the last such.
func (w *Watch) LastTyped() Typed {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.lastTyped
}

// performAtDestinations asks about each new destination, and then performs the step like any other.
func (w *Watch) performAtDestinations(ctx context.Context, call guard.Call, step *tools.Step, inputs []secretInput) guard.Outcome {
	for i, input := range inputs {
		saved, err := w.Usable(ctx, input.Name)
		if err != nil {
			return Outcome(err)
		}
		u := Use{
			Call: call, SignIn: saved, Origins: input.origins, Page: input.control.Page, Frame: input.control.Frame,
			Recheck: func(ctx context.Context) error { return w.Gate.Recheck(ctx, step) },
		}
		if len(unknownTo(saved, input.origins)) > 0 {
			return w.Allow(ctx, u, func(ctx context.Context) guard.Outcome {
				return w.performAtDestinations(ctx, call, step, inputs[i+1:])
			})
		}
	}
	return w.Gate.Perform(ctx, call, step)
}

// withoutLiterals keeps a password that the agent spelt out itself off cards and receipts.
func (w *Watch) withoutLiterals(ctx context.Context, call guard.Call, step *tools.Step) guard.Call {
	var literals []string
	for _, gesture := range step.Gestures {
		if gesture.Verb == control.Type && gesture.Control.Type == "password" && gesture.Text != "" && !IsPlaceholder(gesture.Text) {
			literals = append(literals, gesture.Text)
			w.addLiteral(gesture.Control.Frame, gesture.Text)
		}
	}
	if literals == nil {
		return call
	}
	call.Args = withTypedText(call.Args, func(text string) string {
		if slices.Contains(literals, text) {
			return redact.Mask
		}
		return text
	})
	w.Run.MaskArgs(ctx, call.Args)
	return call
}

func (w *Watch) addLiteral(frame, text string) {
	const most = 8
	w.mu.Lock()
	defer w.mu.Unlock()
	known := w.literals[frame]
	w.literals[frame] = append(known[max(0, len(known)+1-most):], text)
}

// withTypedText rewrites the texts that a tool's arguments would have typed.
func withTypedText(args json.RawMessage, rewrite func(string) string) json.RawMessage {
	var call map[string]any
	if json.Unmarshal(args, &call) != nil {
		return args
	}
	set := func(object map[string]any, key string) {
		if text, ok := object[key].(string); ok {
			object[key] = rewrite(text)
		}
	}
	set(call, "text")
	set(call, "promptText")
	fields, _ := call["fields"].([]any)
	for _, field := range fields {
		if object, ok := field.(map[string]any); ok {
			set(object, "value")
		}
	}
	rewritten, _ := json.Marshal(call) // it came from JSON
	return rewritten
}
