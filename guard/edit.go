package guard

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"belay/credentials/redact"
	"belay/guard/cards"
	"belay/guard/policy"
	"belay/internal/exactjson"
	"belay/internal/lazy"
	"belay/internal/plain"
	"belay/internal/store"
)

// edit applies a person's edits: the call is described and judged anew, and the card is signed again.
func (pr *press) edit(ctx context.Context) error {
	args, told, err := pr.editedArgs()
	if err != nil || len(told) == 0 {
		return err
	}
	g, old := pr.g, pr.card
	if old.Durable && !bytes.Equal(g.redactJSON(args), args) {
		return Problemf(ErrInvalid, "an edit may not hold a saved secret")
	}
	action, err := pr.describe(ctx, Call{Connection: old.Connection, Tool: old.Tool, Args: args, InPage: pr.action.InPage})
	if err != nil {
		return Problemf(ErrInvalid, "the edited values are not valid: %s", withLabels(err.Error(), old.View.Fields))
	}
	v := pr.judge(action)
	if v.Ruling == policy.Refuse || v.Ruling == policy.Simulate {
		return Problemf(ErrInvalid, "the edited values are refused: %s", g.redact(v.Reason))
	}
	if err := pr.permitted(v); err != nil {
		return err
	}
	revised := &cards.Record{Terms: old.Terms, Daemon: old.Daemon}
	revised.Edited, revised.Proposed = slices.Concat(old.Edited, told), cmp.Or(old.Proposed, &old.View)
	if err := g.show(revised, action, v); err != nil {
		return Problemf(ErrInvalid, "the edited values are not valid: %v", err)
	}
	g.cards.Sign(revised)
	if err := pr.revise(ctx, revised, action); err != nil {
		return err
	}
	if !revised.Offers(pr.Choice) || surprises(old, revised) || pr.Parts != nil && !slices.Equal(old.View.Parts, revised.View.Parts) {
		return Problemf(ErrConflict, "with your edits it does something else than the card showed: look at it again")
	}
	return nil
}

// withLabels puts the card's labels in place of the arguments that an error names for the agent,
// as lines.0.amount, lines[0].amount or "amount".
func withLabels(message string, fields []Field) string {
	var pairs []string
	for _, field := range fields {
		if field.Arg == "" {
			continue
		}
		label, indexed := "“"+field.Label+"”", listIndex().ReplaceAllString(field.Arg, "[$1]")
		for _, name := range []string{field.Arg, indexed} {
			pairs = append(pairs, "argument "+strconv.Quote(name), label, strconv.Quote(name), label)
			if strings.Contains(field.Arg, ".") {
				pairs = append(pairs, name, label)
			}
		}
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

var listIndex = lazy.Regexp(`\.(\d+)`)

// surprises reports whether edits brought a risk that the person was not shown, such as an overwrite or a likely duplicate.
func surprises(old, revised *cards.Record) bool {
	return revised.Effect != old.Effect || revised.Account != old.Account || revised.View.Irreversible && !old.View.Irreversible ||
		hasNewWarning(old.View, revised.View)
}

func hasNewWarning(old, now View) bool {
	return slices.ContainsFunc(now.Warnings, func(warning string) bool { return !slices.Contains(old.Warnings, warning) })
}

func (pr *press) revise(ctx context.Context, revised *cards.Record, action *Action) error {
	commit := func() error { return pr.g.cards.Revise(ctx, pr.card, revised, pr.person.Name) }
	var err error
	if t := pr.awaited; t != nil {
		err = t.advance(waiting, func() error {
			err := commit()
			if err == nil {
				t.card, t.action = revised, action
			}
			return err
		})
	} else {
		err = commit()
	}
	if err != nil {
		return err
	}
	if pr.action.Drop != nil {
		replaced := withdrawal("a person edited it")
		replaced.Edited = true
		pr.action.Drop(replaced)
	}
	pr.card, pr.action = revised, action
	return nil
}

// editedArgs returns the call's arguments with the edits, and a line for the agent on each that changes something.
func (pr *press) editedArgs() (edited json.RawMessage, told []string, err error) {
	if len(pr.Edits) == 0 {
		return nil, nil, nil
	}
	var args map[string]any
	if exactjson.Unmarshal(pr.action.Args, &args) != nil || args == nil {
		args = map[string]any{}
	}
	fields := pr.card.View.Fields
	for _, name := range slices.Sorted(maps.Keys(pr.Edits)) {
		value := pr.Edits[name]
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Arg == name })
		if i < 0 || name == "" {
			return nil, nil, Problemf(ErrInvalid, "the card has no field %q to edit", name)
		}
		if text, ok := value.(string); ok && sameText(text, fields[i].Value) {
			continue
		} else if strings.Contains(text, redact.Mask) && strings.Contains(fields[i].Value, redact.Mask) {
			return nil, nil, Problemf(ErrInvalid, "%s hides a secret, and an edit would send %s in its place: take that out, or reject the card", fields[i].Label, redact.Mask)
		}
		if err := setArg(args, name, value); err != nil {
			return nil, nil, Problemf(ErrInvalid, "%s: %v", fields[i].Label, err)
		}
		told = append(told, fmt.Sprintf("Before it ran, %s changed “%s” to %s", pr.person.Name, fields[i].Label, plain.Clip(string(pr.g.redactJSON([]byte(store.JSON(value)))), 500)))
	}
	edited, err = canonical(args)
	return edited, told, err
}

// sameText ignores line ends, which a browser's form rewrites.
func sameText(a, b string) bool {
	return strings.ReplaceAll(a, "\r\n", "\n") == strings.ReplaceAll(b, "\r\n", "\n")
}

// setArg sets the argument with a name, or at a path such as lines.0.amount.
func setArg(within any, path string, value any) (err error) {
	step, rest, nested := strings.Cut(path, ".")
	switch parent := within.(type) {
	case map[string]any:
		if _, exact := parent[path]; nested && !exact {
			return setArg(parent[step], rest, value)
		}
		parent[path], err = like(parent[path], value)
		return err
	case []any:
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent) {
			if nested {
				return setArg(parent[i], rest, value)
			}
			parent[i], err = like(parent[i], value)
			return err
		}
	}
	return errors.New("the call has no such argument")
}

// like reads text from a form as the kind of value that it replaces.
func like(old, value any) (any, error) {
	text, isText := value.(string)
	if _, wasText := old.(string); !isText || wasText || old == nil {
		return value, nil
	}
	var parsed any
	if json.Valid([]byte(text)) && exactjson.Unmarshal([]byte(text), &parsed) == nil {
		return parsed, nil
	}
	if _, wasNumber := old.(json.Number); wasNumber {
		return text, nil // the tool says what is wrong with it, or takes it as a decimal
	}
	return nil, fmt.Errorf("write it as JSON, like %s", plain.Clip(store.JSON(old), 60))
}
