package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay/browser/control"
	"belay/browser/signin"
	"belay/browser/tools"
	"belay/credentials/redact"
	"belay/guard"
)

// secretInput is a placeholder for a password or code, and the field that it is typed in.
type secretInput struct {
	signin.Placeholder
	control *control.Facts
	field   signin.Field
	origins []string
}

// performWithSecrets is perform, with placeholders filled and the page's secrets kept from the step.
func (g *gate) performWithSecrets(ctx context.Context, call guard.Call, step *tools.Step) guard.Outcome {
	shown := g.withoutLiterals(ctx, call, step)
	inputs, names, err := g.placeholdersIn(ctx, step)
	if err == nil && len(inputs)+len(names) > 0 {
		step, err = g.replan(ctx, call, inputs, names)
	}
	if err == nil {
		err = g.keepSecrecy(ctx, call, step)
	}
	if err != nil {
		return outcomeOf(err)
	}
	return g.performAtDestinations(ctx, shown, step, inputs)
}

func misplaced(found signin.Placeholder) error {
	kind := map[signin.Part]string{signin.Password: "password", signin.Code: "one-time-code"}[found.Part]
	return refusal(fmt.Sprintf("%s must be the whole value of a %s field", found.Text, kind))
}

// checkUntyped names the real fault of a call that failed with a secret's placeholder in a tool that types none.
func checkUntyped(call guard.Call) error {
	for _, found := range signin.Placeholders(string(call.Args)) {
		if found.Part != signin.Username && call.Tool != "browser_type" && call.Tool != "browser_fill_form" {
			return misplaced(found)
		}
	}
	return nil
}

// isPlaceholder reports whether a text is one placeholder and nothing else.
func isPlaceholder(text string) bool {
	found := signin.Placeholders(text)
	return len(found) == 1 && found[0].Text == text
}

// placeholdersIn checks a step's placeholders. It returns those for secrets, and what those for user names stand for.
func (g *gate) placeholdersIn(ctx context.Context, step *tools.Step) (inputs []secretInput, names map[string]string, err error) {
	names = map[string]string{}
	for _, gesture := range step.Gestures {
		for _, found := range signin.Placeholders(gesture.Text) {
			if found.Part != signin.Username {
				input, err := g.secretInputOf(ctx, gesture, found)
				if err != nil {
					return nil, nil, err
				}
				inputs = append(inputs, input)
			} else if gesture.Verb == control.Type || gesture.Verb == control.Accept {
				saved, err := g.saved(ctx, found.Name)
				if err != nil {
					return nil, nil, err
				}
				names[found.Text] = saved.Username
			}
		}
	}
	return inputs, names, nil
}

func (g *gate) secretInputOf(ctx context.Context, gesture control.Gesture, found signin.Placeholder) (input secretInput, err error) {
	input = secretInput{Placeholder: found, control: gesture.Control}
	if gesture.Verb != control.Type || gesture.Text != found.Text || gesture.Control.Tag != "input" {
		return input, misplaced(found)
	}
	if input.field, err = g.secretsPage().Field(ctx, gesture.Control.Frame, gesture.Control.Node); err != nil {
		return input, err
	}
	if found.Part == signin.Password && input.field.Type != "password" || found.Part == signin.Code && !input.field.AcceptsCode() {
		return input, misplaced(found)
	}
	saved, err := g.usable(ctx, found.Name)
	if err != nil {
		return input, err
	}
	if found.Part == signin.Code && !saved.HasTOTP {
		return input, fmt.Errorf("the sign-in %q has no key for one-time codes", saved.Name)
	}
	input.origins, err = destinationsOf(gesture.Control.Frame, g.pages, input.field.Origin, input.field.Action)
	return input, err
}

// replan plans a step again as it will really be: with user names in place of their placeholders,
// so that the card shows them, and with secrets going from the vault to sealed fields.
func (g *gate) replan(ctx context.Context, call guard.Call, inputs []secretInput, names map[string]string) (*tools.Step, error) {
	for _, input := range inputs {
		if err := g.secretsPage().Seal(ctx, input.control.Frame, input.control.Node); err != nil {
			return nil, err
		}
	}
	var pairs []string
	for placeholder, name := range names {
		pairs = append(pairs, placeholder, name)
	}
	step, err := tools.Plan(ctx, g.pages, call.Tool, withTypedText(call.Args, strings.NewReplacer(pairs...).Replace))
	if err != nil {
		return nil, err
	}
	step.Fill = func(ctx context.Context, gesture control.Gesture) (bool, error) {
		i := slices.IndexFunc(inputs, func(in secretInput) bool { return in.Text == gesture.Text && in.control.Node == gesture.Control.Node })
		if i < 0 {
			return false, nil
		}
		saved, err := g.usable(ctx, inputs[i].Name)
		if err != nil {
			return true, err
		}
		g.signIns.typedIn, _ = g.look(ctx, true) // without it, any complaint counts as new
		return true, g.fill(ctx, saved, inputs[i].Part, gesture.Control.Frame, inputs[i].field, inputs[i].origins)
	}
	return step, nil
}

// performAtDestinations asks about each new destination, and then performs the step like any other.
func (g *gate) performAtDestinations(ctx context.Context, call guard.Call, step *tools.Step, inputs []secretInput) guard.Outcome {
	for i, input := range inputs {
		saved, err := g.usable(ctx, input.Name)
		if err != nil {
			return outcomeOf(err)
		}
		u := use{
			call: call, saved: saved, origins: input.origins, page: input.control.Page, frame: input.control.Frame,
			recheck: func(ctx context.Context) error { return g.lookAgain(ctx, &sight{step: step}) },
		}
		if len(u.unknown()) > 0 {
			return g.withDestinations(ctx, u, func(ctx context.Context) guard.Outcome {
				return g.performAtDestinations(ctx, call, step, inputs[i+1:])
			})
		}
	}
	return g.perform(ctx, call, step)
}

// withoutLiterals keeps a password that the agent spelt out itself off cards and receipts.
func (g *gate) withoutLiterals(ctx context.Context, call guard.Call, step *tools.Step) guard.Call {
	var literals []string
	for _, gesture := range step.Gestures {
		if gesture.Verb == control.Type && gesture.Control.Type == "password" && gesture.Text != "" && !isPlaceholder(gesture.Text) {
			literals = append(literals, gesture.Text)
			g.signIns.addLiteral(gesture.Control.Frame, gesture.Text)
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
	g.run.MaskArgs(ctx, call.Args)
	return call
}

func (s *signIns) addLiteral(frame, text string) {
	const most = 8
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.literals[frame]
	s.literals[frame] = append(known[max(0, len(known)+1-most):], text)
}

// hideSecrets has a request shown without its secrets. A password that the agent spelt out is masked
// only while its page lasts, and the card says so: otherwise the agent could blank any value on a card.
func (g *gate) hideSecrets(r *request, found *ruling) {
	s := &g.signIns
	s.mu.Lock()
	literals, given := slices.Concat(slices.Collect(maps.Values(s.literals))...), len(s.secrets) > 0
	s.mu.Unlock()
	if given {
		found.hide = g.vault().Redact
	}
	if literals == nil {
		return
	}
	typed := redact.New(literals...)
	if !signin.Carries(r.Request, typed) {
		return
	}
	found.hide = func(text string) string { return typed.Replace(g.vault().Redact(text)) }
	found.warning = "A value is masked here because the agent typed it into a password field."
	found.finding.Summary = typed.Replace(found.finding.Summary)
	for i, field := range found.finding.Fields {
		found.finding.Fields[i].Value = typed.Replace(field.Value)
	}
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
